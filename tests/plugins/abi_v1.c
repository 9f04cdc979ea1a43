/* A plugin written against version 1 of the ABI, with that version's layouts spelt out. It stands for plugins that
 * are already built: when its test fails, change clscope, never this file.
 *
 * It drops all kernels but the last, and passes that on at the end with a new name, track and field.
 * It writes the name of each kernel to the screen. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifndef VERSION
#define VERSION 1
#endif

typedef struct {
    uint64_t address, count;
} Span;

typedef struct {
    uint64_t step, needs;
    Span text, events, fields, data;
    uint64_t same_fields, same_data;
    Span names, tracks, added_names, added_tracks, sinks, error, option;
} Frame;

typedef struct {
    int64_t start_ns, end_ns;
    uint64_t id;
    uint32_t name, track, source;
    int32_t error;
    uint8_t kind, category;
    uint16_t flags;
    uint32_t first_field, field_count, reserved;
} Event;

typedef struct {
    uint32_t key;
    uint16_t tag, place;
    uint64_t value;
} Field;

typedef struct {
    int64_t number;
    uint32_t name, parent, kind, flags;
} Track;

typedef struct {
    uint64_t kind;
    Span file, bytes;
} Outlet;

enum { DESCRIBE, START, NEEDS, PROCESS, FINISH };
enum { PARTS = 7, SLICE = 0, KERNEL = 2, NEEDS_KERNELS = 4, KEY_BYTES = 4, TAG_UINT = 1, GROUP = 0, CONSOLE = 2 };
enum { MAX_NAMES = 1024, MAX_NAME = 64 };

#define ITEMS(type, span) ((type *)(uintptr_t)(span).address)
#define SPAN(items, count) ((Span){(uintptr_t)(items), count})
#define TEXT(text) SPAN(text, strlen(text))

typedef struct {
    void *rooms[PARTS];
    char names[MAX_NAMES][MAX_NAME], screen[1 << 16];
    uint32_t last_name, last_track;
    Event held;
    Field field;
    Span name;
    Track track;
    Outlet outlet;
} Plugin;

uint32_t clscope_abi_version(void) { return VERSION; }

void *clscope_new(void) { return calloc(1, sizeof(Plugin)); }

void *clscope_room(Plugin *plugin, size_t part, size_t size) {
    if (part >= PARTS) abort();
    free(plugin->rooms[part]);
    return plugin->rooms[part] = malloc(size);
}

void clscope_free(Plugin *plugin) {
    for (int part = 0; part < PARTS; part++) free(plugin->rooms[part]);
    free(plugin);
}

static void learn(Plugin *plugin, const Frame *frame) {
    for (uint64_t i = 0; i < frame->names.count; i++) {
        Span name = ITEMS(Span, frame->names)[i];
        if (++plugin->last_name < MAX_NAMES && name.count < MAX_NAME)
            memcpy(plugin->names[plugin->last_name], ITEMS(char, name), name.count);
    }
    plugin->last_track += frame->tracks.count;
}

static void process(Plugin *plugin, Frame *frame) {
    Event *events = ITEMS(Event, frame->events);
    uint64_t kept = 0;
    char *end = plugin->screen;
    for (uint64_t i = 0; i < frame->events.count; i++) {
        if (events[i].kind == SLICE && events[i].category == KERNEL) {
            plugin->held = events[i];
            for (const char *letter = plugin->names[events[i].name]; *letter; letter++) *end++ = *letter;
            *end++ = '\n';
        } else {
            events[kept++] = events[i];
        }
    }
    frame->events.count = kept;
    plugin->outlet.bytes = SPAN(plugin->screen, end - plugin->screen);
    frame->sinks = SPAN(&plugin->outlet, 1);
}

static void finish(Plugin *plugin, Frame *frame) {
    plugin->name = TEXT("last kernel");
    plugin->track = (Track){.name = ++plugin->last_name, .parent = plugin->held.track, .kind = GROUP};
    plugin->field = (Field){.key = KEY_BYTES, .tag = TAG_UINT, .value = 42};
    plugin->held.name = plugin->last_name;
    plugin->held.track = ++plugin->last_track;
    plugin->held.first_field = 0;
    plugin->held.field_count = 1;
    frame->added_names = SPAN(&plugin->name, 1);
    frame->added_tracks = SPAN(&plugin->track, 1);
    frame->events = SPAN(&plugin->held, 1);
    frame->fields = SPAN(&plugin->field, 1);
}

void clscope_step(Plugin *plugin, Frame *frame) {
    learn(plugin, frame);
    switch (frame->step) {
    case DESCRIBE:
        frame->text = TEXT("{\"name\": \"first\", \"options\": {\"properties\": {\"fail\": {\"type\": \"boolean\"}}}}");
        break;
    case START:
        if (frame->text.count > strlen("{}")) {
            frame->error = TEXT("asked to fail");
            frame->option = TEXT("fail");
        }
        plugin->outlet.kind = CONSOLE;
        frame->sinks = SPAN(&plugin->outlet, 1);
        break;
    case NEEDS: frame->needs |= NEEDS_KERNELS; break;
    case PROCESS: process(plugin, frame); break;
    case FINISH: finish(plugin, frame); break;
    default: abort();
    }
}
