// A plugin in C: of the device commands, it keeps kernels and transfers of at least 1 MiB.
//   cc -shared -fPIC -I core/include plugins/examples/c/big_transfers.c -o big_transfers.so
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "clscope_plugin.h"

#define BIG_BYTES (1 << 20)
#define PARTS (ClscopePart_DATA + 1)

static const char DESCRIPTION[] =
    "{\"name\": \"big-transfers\", \"about\": \"Keeps kernels, and transfers of at least 1 MiB\"}";

struct ClscopeInstance {
    void *rooms[PARTS];
};

uint32_t clscope_abi_version(void) { return 1; }

ClscopeInstance *clscope_new(void) { return calloc(1, sizeof(ClscopeInstance)); }

uint8_t *clscope_room(ClscopeInstance *instance, ClscopePart part, size_t size) {
    free(instance->rooms[part]);
    return instance->rooms[part] = malloc(size);
}

void clscope_free(ClscopeInstance *instance) {
    for (int part = 0; part < PARTS; part++) free(instance->rooms[part]);
    free(instance);
}

static uint64_t bytes_moved(const ClscopeFrame *frame, const ClscopeEvent *event) {
    for (uint32_t i = 0; i < event->field_count; i++) {
        const ClscopeField *field = CLSCOPE_ITEMS(ClscopeField, frame->fields) + event->first_field + i;
        bool is_number = field->tag == ClscopeTag_INT || field->tag == ClscopeTag_UINT;
        if (field->key == ClscopeKey_BYTES && is_number) return field->value;
    }
    return 0;
}

static bool keep(const ClscopeFrame *frame, const ClscopeEvent *event) {
    if (event->kind != ClscopeKind_SLICE) return true;
    switch (event->category) {
    case ClscopeCategory_TRANSFER: return bytes_moved(frame, event) >= BIG_BYTES;
    case ClscopeCategory_MAP:
    case ClscopeCategory_SYNC:
    case ClscopeCategory_OTHER: return false;
    default: return true;
    }
}

static void process(ClscopeFrame *frame) {
    ClscopeEvent *events = CLSCOPE_ITEMS(ClscopeEvent, frame->events);
    uint64_t kept = 0;
    for (uint64_t i = 0; i < frame->events.count; i++) {
        if (keep(frame, &events[i])) events[kept++] = events[i];
    }
    frame->events.count = kept;
    frame->same_fields = frame->fields.count;
    frame->same_data = frame->data.count;
}

void clscope_step(ClscopeInstance *instance, ClscopeFrame *frame) {
    (void)instance;
    switch (frame->step) {
    case ClscopeStep_DESCRIBE: frame->text = (ClscopeSpan){(uintptr_t)DESCRIPTION, strlen(DESCRIPTION)}; break;
    case ClscopeStep_NEEDS: frame->needs &= ~(ClscopeNeeds_MAPS | ClscopeNeeds_SYNCS | ClscopeNeeds_OTHERS); break;
    case ClscopeStep_PROCESS: process(frame); break;
    default: break;
    }
}
