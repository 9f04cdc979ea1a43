// A check that judges the evidence of overflows as another kind: the word of eight letters in the variable KIND.
#include <stdlib.h>
#include <string.h>

#include "clscope_plugin.h"

#define PARTS (ClscopePart_DATA + 1)

static const char DESCRIPTION[] = "{\"name\": \"relabel\", \"about\": \"Gives overflows another kind\"}";
static const char KEY[] = "\"kind\":\"";
static const char MEMBER[] = "\"kind\":\"overflow";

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

void clscope_step(ClscopeInstance *instance, ClscopeFrame *frame) {
    (void)instance;
    if (frame->step == ClscopeStep_DESCRIBE) frame->text = (ClscopeSpan){(uintptr_t)DESCRIPTION, strlen(DESCRIPTION)};
    const char *kind = getenv("KIND");
    if (frame->step != ClscopeStep_PROCESS || !kind) return;
    char *data = CLSCOPE_ITEMS(char, frame->data);
    for (size_t at = 0; at + strlen(MEMBER) <= frame->data.count * sizeof(uint64_t); at++) {
        if (!memcmp(data + at, MEMBER, strlen(MEMBER))) memcpy(data + at + strlen(KEY), kind, strlen("overflow"));
    }
}
