/* A plugin that links the loader. It runs three kernels when asked, and two more from its destructor. */
#include "common.h"

static Lane lane;

static void run(int count) {
    for (int i = 0; i < count; i++) launch(lane, NULL);
    OK(clFinish(lane.queue));
}

void run_plugin(void) {
    setup();
    lane = new_lane("tiny", 0, 0);
    run(3);
}

__attribute__((destructor)) static void unload(void) {
    run(2);
    drop_lane(lane);
    puts("unloaded");
}
