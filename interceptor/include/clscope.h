/* Lets a C or C++ program name its queues, mark its own ranges, and pause clscope's capture.
 *
 * There is nothing to link. Where the program runs untraced, these functions do nothing. Define CLSCOPE_DISABLE to
 * compile them away. Names are UTF-8, and are copied.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef CLSCOPE_H
#define CLSCOPE_H

struct _cl_command_queue;

#if defined(__linux__) && defined(__GNUC__) && !defined(CLSCOPE_DISABLE)
#include <dlfcn.h>

/* These are weak, so that a C library which keeps them in libdl needs no -ldl. */
static void *clscope_dlsym_(void *, const char *) __attribute__((weakref("dlsym")));
static char *clscope_dlerror_(void) __attribute__((weakref("dlerror")));

typedef void (*clscope_function_)(int, const void *, const char *);

static __inline__ void clscope_ignore_(int action, const void *object, const char *name) {
    (void)action, (void)object, (void)name;
}

static __inline__ void clscope_send_(int action, const void *object, const char *name) {
    static clscope_function_ known;
    clscope_function_ function = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!function) {
        void *everywhere = 0, *found = clscope_dlsym_ ? clscope_dlsym_(everywhere, "clscope_annotate") : everywhere;
        __builtin_memcpy(&function, &found, sizeof function);
        if (!function) {
            function = clscope_ignore_;
            if (clscope_dlerror_) clscope_dlerror_();
        }
        __atomic_store_n(&known, function, __ATOMIC_RELAXED);
    }
    function(action, object, name);
}
#else
#define clscope_send_(action, object, name) ((void)(object), (void)(name))
#endif

#if defined(__GNUC__)
#define CLSCOPE_FUNCTION_ static __inline__ void
#else
#define CLSCOPE_FUNCTION_ static __inline void
#endif

/* Names the track of the commands that are enqueued in `queue` from now on. */
CLSCOPE_FUNCTION_ clscope_name_queue(struct _cl_command_queue *queue, const char *name) {
    clscope_send_(1, queue, name);
}

/* Opens a range on this thread. Ranges nest. */
CLSCOPE_FUNCTION_ clscope_range_begin(const char *name) { clscope_send_(2, 0, name); }

/* Closes the range that this thread opened last. */
CLSCOPE_FUNCTION_ clscope_range_end(void) { clscope_send_(3, 0, 0); }

/* Stops capturing calls and commands, on all threads. Commands that are already enqueued are still captured. */
CLSCOPE_FUNCTION_ clscope_pause(void) { clscope_send_(4, 0, 0); }

/* Captures them again, however often the program has paused. */
CLSCOPE_FUNCTION_ clscope_resume(void) { clscope_send_(5, 0, 0); }

#ifdef __cplusplus
/* A range that lasts as long as this object. */
class ClscopeRange {
  public:
    explicit ClscopeRange(const char *name) { clscope_range_begin(name); }
    ~ClscopeRange() { clscope_range_end(); }

  private:
    ClscopeRange(const ClscopeRange &);
    ClscopeRange &operator=(const ClscopeRange &);
};
#endif

#endif
