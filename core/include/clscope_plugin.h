// The clscope plugin ABI. A plugin defines the five functions at the end.
// Generated from core/src by `UPDATE=1 cargo test -p clscope-core`; do not edit.

#ifndef CLSCOPE_PLUGIN_H
#define CLSCOPE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

// The items of a span, as a pointer to `type`.
#define CLSCOPE_ITEMS(type, span) ((type *)(uintptr_t)(span).address)

typedef uint16_t ClscopeFlags;
#define ClscopeFlags_ESTIMATED UINT64_C(0x1)
#define ClscopeFlags_UNFINISHED UINT64_C(0x2)
#define ClscopeFlags_FLOW_OUT UINT64_C(0x4)
#define ClscopeFlags_FLOW_IN UINT64_C(0x8)
#define ClscopeFlags_WAITING UINT64_C(0x10)
#define ClscopeFlags_UNTIMED UINT64_C(0x20)

typedef uint32_t ClscopeTrackFlags;
#define ClscopeTrackFlags_OUT_OF_ORDER UINT64_C(0x1)

typedef uint64_t ClscopeNeeds;
#define ClscopeNeeds_ORDER UINT64_C(0x1)
#define ClscopeNeeds_CALLS UINT64_C(0x2)
#define ClscopeNeeds_KERNELS UINT64_C(0x4)
#define ClscopeNeeds_TRANSFERS UINT64_C(0x8)
#define ClscopeNeeds_MAPS UINT64_C(0x10)
#define ClscopeNeeds_SYNCS UINT64_C(0x20)
#define ClscopeNeeds_OTHERS UINT64_C(0x40)
#define ClscopeNeeds_ARGUMENTS UINT64_C(0x10000)
#define ClscopeNeeds_FAILURES UINT64_C(0x20000)
#define ClscopeNeeds_LIFETIMES UINT64_C(0x40000)
#define ClscopeNeeds_PROGRAMS UINT64_C(0x80000)
#define ClscopeNeeds_BINARIES UINT64_C(0x100000)
#define ClscopeNeeds_KERNEL_ARGUMENTS UINT64_C(0x200000)
#define ClscopeNeeds_KERNEL_RESOURCES UINT64_C(0x400000)
#define ClscopeNeeds_STACKS UINT64_C(0x800000)
#define ClscopeNeeds_MEMORY UINT64_C(0x10000000)
#define ClscopeNeeds_COMMANDS UINT64_C(0x7c)
#define ClscopeNeeds_TIMELINE UINT64_C(0x7e)

typedef uint64_t ClscopeFrameFlags;
#define ClscopeFrameFlags_OWN UINT64_C(0x1)
#define ClscopeFrameFlags_INLINED UINT64_C(0x2)
#define ClscopeFrameFlags_PYTHON UINT64_C(0x4)

// The ids of the standard names.
#define ClscopeKey_QUEUED_NS 1
#define ClscopeKey_SUBMIT_NS 2
#define ClscopeKey_DEVICE_NS 3
#define ClscopeKey_BYTES 4
#define ClscopeKey_GLOBAL 5
#define ClscopeKey_LOCAL 6
#define ClscopeKey_WAITS_FOR 7
#define ClscopeKey_DIRECTION 8
#define ClscopeKey_PROGRAM 9
#define ClscopeKey_KERNELS 10
#define ClscopeKey_BLOCKING 11
#define ClscopeKey_QUEUE 12
#define ClscopeKey_TRACER_NS 13
#define ClscopeKey_OBJECT 14
#define ClscopeKey_USER_EVENT 15
#define ClscopeKey_VALUE 16
#define ClscopeKey_COUNT 17
#define ClscopeKey_BUSY_NS 18
#define ClscopeKey_MESSAGE 19
#define ClscopeKey_METHOD 20
#define ClscopeKey_ERROR_NS 21
#define ClscopeKey_MONOTONIC_NS 22
#define ClscopeKey_UNIX_NS 23
#define ClscopeKey_HOST 24
#define ClscopeKey_RANK 25
#define ClscopeKey_LOST 26
#define ClscopeKey_UNFINISHED 27
#define ClscopeKey_SIGNATURE 28
#define ClscopeKey_ARGUMENTS 29
#define ClscopeKey_POINTEE 30
#define ClscopeKey_RESULT 31
#define ClscopeKey_BUILD_LOG 32
#define ClscopeKey_DECLARATION 33
#define ClscopeKey_RESOURCES 34
#define ClscopeKey_CONTENT 35
#define ClscopeKey_POINTER 36
#define ClscopeKey_SIZE 37
#define ClscopeKey_MADE 38
#define ClscopeKey_RETAINED 39
#define ClscopeKey_RELEASED 40
#define ClscopeKey_PARENT 41
#define ClscopeKey_PART 42
#define ClscopeKey_HASHES 43
#define ClscopeKey_DEVICE_NAME 44
#define ClscopeKey_NOT_CAPTURED 45
#define ClscopeKey_RANKS 46
#define ClscopeKey_JOB 47
#define ClscopeKey_KILLED 48
#define ClscopeKey_SIGNAL 49
#define ClscopeKey_OVERWRITTEN 50
#define ClscopeKey_TIMES_LOST 51
#define ClscopeKey_CPU_NS 52
#define ClscopeKey_CPU_WAIT_NS 53
#define ClscopeKey_IS_CPU 54
#define ClscopeKey_OPTIONS 55
#define ClscopeKey_UNTRACED_FUNCTIONS 56
#define ClscopeKey_CALL_FILTERS 57
#define ClscopeKey_COMMAND_FILTERS 58
#define ClscopeKey_TIME_FILTERS 59
#define ClscopeKey_STACK_ID 60
#define ClscopeKey_FRAME_FUNCTION 61
#define ClscopeKey_FRAME_FILE 62
#define ClscopeKey_FRAME_LINE 63
#define ClscopeKey_FRAME_MODULE 64
#define ClscopeKey_FRAME_FLAGS 65
#define ClscopeKey_CPU_OTHERS_NS 66
#define ClscopeKey_TIMING_NS 67
#define ClscopeKey_EVIDENCE 68
#define ClscopeKey_FINDING 69
#define ClscopeKey_EXCESS_NS 70
#define ClscopeKey_WORKER_NS 71
#define ClscopeKey_WORKER_WAIT_NS 72
#define ClscopeKey_RANGES 73
#define ClscopeKey_STILL_RUNNING 74
#define ClscopeKey_CORE_YARDSTICK_NS 75
#define ClscopeKey_MEMORY_YARDSTICK_NS 76
#define ClscopeKey_UNMET_REQUIREMENTS 77
#define ClscopeKey_UNMEASURED_TIMING 78
#define ClscopeKey_LEFT_AT_EXIT 79
#define ClscopeKey_ABRUPT_ENDS 80
#define ClscopeKey_FAILED_PROGRAMS 81
#define ClscopeKey_DEPARTURES 82
#define ClscopeKey_REFUSED_COMMANDS 83

#define ClscopeTag_INT 0

#define ClscopeTag_UINT 1

#define ClscopeTag_FLOAT 2

#define ClscopeTag_BOOL 3

#define ClscopeTag_TIME 4

#define ClscopeTag_TEXT 5

#define ClscopeTag_JSON 6

#define ClscopeTag_LIST 7

#define ClscopeTag_BYTES 8

// How many events a source aims to put in a batch, so that it stays in the cache.
#define ClscopeBatch_SIZE 2048

// The newest version of the ABI. A host loads plugins of this version and of every earlier one.
//
// A later version may add steps, parts, and members at the end of the frame. It changes nothing
// else, and a plugin is only given the steps and parts of its own version.
#define ClscopeAbi_VERSION 2

// The state of one use of a plugin. Its members are the plugin's own business.
typedef struct ClscopeInstance ClscopeInstance;

// Which of the host's inputs a piece of the plugin's memory is for.
typedef size_t ClscopePart;
// The frame itself.
#define ClscopePart_FRAME 0
// The frame's `text`, or the text of its `names`.
#define ClscopePart_TEXT 1
// The frame's `names`.
#define ClscopePart_NAMES 2
// The frame's `tracks`.
#define ClscopePart_TRACKS 3
// The frame's `events`.
#define ClscopePart_EVENTS 4
// The frame's `fields`.
#define ClscopePart_FIELDS 5
// The frame's `data`.
#define ClscopePart_DATA 6

// What the host asks for. The steps come in the order of their numbers.
typedef uint64_t ClscopeStep;
// Set `text` to a JSON object with `name`, `about` and, if there are any, the JSON Schema of
// the `options`. Its `known_names` says how many of the standard names the host need not send, and
// `known_needs` which bits of `Needs` the plugin decides on, if not those of version 1. A trace writer
// lists the `extensions` of its files, such as `.csv`, and has the option `output`.
#define ClscopeStep_DESCRIBE 0
// Read the options from `text`, a JSON object. A plugin may set `sinks` and narrow `window`.
#define ClscopeStep_START 1
// Change `needs` from what later plugins need to what this one must be given.
#define ClscopeStep_NEEDS 2
// Drop, change, add or hold back `events`. This step comes once for each batch.
#define ClscopeStep_PROCESS 3
// Set `events`, `fields` and `data` to what was held back.
#define ClscopeStep_FINISH 4

// An array in the plugin's memory.
typedef struct ClscopeSpan {
  // Where its first item is; unused if there is none.
  uint64_t address;
  // How many items it has. Text is UTF-8, counted in bytes, without a closing zero.
  uint64_t count;
} ClscopeSpan;

// The part of a run to capture: where both ranges hold. Each leaves out its end.
typedef struct ClscopeCaptureWindow {
  // The start, in nanoseconds since a process started.
  uint64_t start_ns;
  // The end, likewise.
  uint64_t end_ns;
  // The first enqueue, counted from 0.
  uint64_t start_enqueue;
  // The enqueue after the last.
  uint64_t end_enqueue;
} ClscopeCaptureWindow;

// One step's input and answer. A frame that is left as it came passes its events on.
//
// The plugin may change items in place, lower a count, or point a span at other memory of its own,
// which must stay valid until the host's next call.
typedef struct ClscopeFrame {
  // In: what to do.
  ClscopeStep step;
  // In and out: bits of `Needs`. Keep those that you do not know.
  uint64_t needs;
  // In and out, text: JSON, as the step says.
  struct ClscopeSpan text;
  // In and out, `Event`s.
  struct ClscopeSpan events;
  // In and out, `Field`s. Each event owns a range of them.
  struct ClscopeSpan fields;
  // In and out, 64-bit words: the texts and lists of the fields.
  struct ClscopeSpan data;
  // Out: how many of the first fields are as they came, and need not be read back. It may stay 0.
  uint64_t same_fields;
  // Out: the same for words of data.
  uint64_t same_data;
  // In, `Span`s of text: the names that are new since the last step. Ids count on from 1.
  struct ClscopeSpan names;
  // In, `Track`s: the tracks that are new since the last step. Ids count on from 1.
  struct ClscopeSpan tracks;
  // Out, `Span`s of text: names that take the next ids. None may equal a name that has an id.
  struct ClscopeSpan added_names;
  // Out, `Track`s: tracks that take the next ids.
  struct ClscopeSpan added_tracks;
  // Out, `Outlet`s: those opened at the start, in the same order, or none if nothing is written.
  struct ClscopeSpan sinks;
  // Out, text: why the step failed. That ends the run.
  struct ClscopeSpan error;
  // Out, text: the key of the option that `error` is about, if any.
  struct ClscopeSpan option;
  // Out, `SavedFile`s. This member and those below exist from version 2.
  struct ClscopeSpan saved_files;
  // In, at the start: 1 if a program is about to be captured, and 0 if a trace is being read.
  uint64_t capturing;
  // In and out, at the start: what to capture. It comes as the whole run.
  struct ClscopeCaptureWindow window;
} ClscopeFrame;

// An interned string; see `Context::intern`.
typedef uint32_t ClscopeName;
// The empty string.
#define ClscopeName_EMPTY 0

// The id of a `Track`.
typedef uint32_t ClscopeTrackId;
// The trace as a whole: the parent of processes, and the track of events that have none.
#define ClscopeTrackId_ROOT 0

// What sort of event this is. The set may grow: pass on what you do not know.
typedef uint8_t ClscopeKind;
// A span of time on a track.
#define ClscopeKind_SLICE 0
// A moment on a track.
#define ClscopeKind_INSTANT 1
// A sample of the counter `name` on `track`, with the field `VALUE`.
#define ClscopeKind_COUNTER 2
// A promise that no later slice starts before `start_ns` or ends before `end_ns`.
//
// A plugin that holds slices back, or adds earlier ones, lowers or drops these marks. A driver
// that reports a command very late can break the promise, so do not rely on it for safety.
#define ClscopeKind_PROGRESS 3
// The first event of a trace. Its fields, such as `UNIX_NS`, say when
// and where time 0 was.
#define ClscopeKind_ORIGIN 4
// How the clock of the device `track` was aligned: `METHOD` and
// `ERROR_NS`.
#define ClscopeKind_CLOCK 5
// Adds `COUNT` to the total called `name`, such as
// `LOST`.
#define ClscopeKind_TALLY 6
// A `MESSAGE` that the user should see.
#define ClscopeKind_NOTE 7
// A step of another tool's flow arrow, which binds to the slice at its time and track.
#define ClscopeKind_FLOW 8
// An event of another tool that clscope only carries, in its fields.
#define ClscopeKind_FOREIGN 9
// What the function `name` did to an object or a program, in hidden fields. Traces do not show it,
// and it comes also while the capture is paused.
#define ClscopeKind_DETAIL 10
// Defines the call stack `STACK_ID`, before any event has it. Its frames follow,
// innermost first, each from a `FRAME_FUNCTION` on.
#define ClscopeKind_STACK 11
// The thread `source` was seen in the stack `STACK_ID`. That stands for what it did
// from `start_ns` to `end_ns`. A thread's samples do not overlap, and may fall inside its calls.
#define ClscopeKind_SAMPLE 12
// Asks the writers to write all that they hold, since the source is about to give it up. Each one whose output
// can then be read adds 1 to `id`. A plugin that holds events back until the end drops this.
#define ClscopeKind_FLUSH 13
// A notice that a slice began at `start_ns`, and comes only after many that began later. With it, a plugin can
// stop waiting for that slice, and still tell what lay inside. `end_ns` is its end, or its start if that is unknown.
#define ClscopeKind_OPEN 14

// What sort of work a slice stands for. The set may grow.
typedef uint8_t ClscopeCategory;
// Not known to be any of the others.
#define ClscopeCategory_UNKNOWN 0
// A call on the host.
#define ClscopeCategory_CALL 1
// A kernel, or the replay of a command buffer.
#define ClscopeCategory_KERNEL 2
// A read, write, copy, fill or migration.
#define ClscopeCategory_TRANSFER 3
// A map or unmap.
#define ClscopeCategory_MAP 4
// A marker, barrier or semaphore operation.
#define ClscopeCategory_SYNC 5
// Any other device command.
#define ClscopeCategory_OTHER 6
// A range that the program marked itself.
#define ClscopeCategory_RANGE 7

// What a call does. The set may grow: treat what you do not know as `OTHER`.
typedef uint8_t ClscopeRole;
// None of the others, such as a query.
#define ClscopeRole_OTHER 0
// Builds, compiles or links a program.
#define ClscopeRole_BUILD 1
// Enqueues a kernel or a command buffer.
#define ClscopeRole_LAUNCH 2
// Enqueues a marker or a barrier.
#define ClscopeRole_MARK 3
// Enqueues any other command, such as a transfer or a map.
#define ClscopeRole_ENQUEUE 4
// Waits for commands or events.
#define ClscopeRole_WAIT 5
// Asks about an event without waiting for it.
#define ClscopeRole_POLL 6
// Completes a user event.
#define ClscopeRole_SIGNAL 7
// Hands a queue's commands to its device.
#define ClscopeRole_FLUSH 8
// Creates an object or allocates memory.
#define ClscopeRole_CREATE 9
// Adds a reference to an object.
#define ClscopeRole_RETAIN 10
// Gives up a reference to an object, or frees memory.
#define ClscopeRole_RELEASE 11
// Asks about a program. Some drivers compile when they are asked for its binaries.
#define ClscopeRole_INSPECT 12

// A sort of object that a program creates and releases. The set may grow.
typedef uint8_t ClscopeObjectKind;
// No object.
#define ClscopeObjectKind_NONE 0
// A sub-device.
#define ClscopeObjectKind_DEVICE 1
// A context.
#define ClscopeObjectKind_CONTEXT 2
// A command queue.
#define ClscopeObjectKind_QUEUE 3
// A buffer, an image or a pipe.
#define ClscopeObjectKind_MEMORY 4
// Shared or device memory that the program holds by a pointer.
#define ClscopeObjectKind_ALLOCATION 5
// Host memory that the driver allocates.
#define ClscopeObjectKind_HOST_ALLOCATION 6
// A sampler.
#define ClscopeObjectKind_SAMPLER 7
// A program.
#define ClscopeObjectKind_PROGRAM 8
// A kernel.
#define ClscopeObjectKind_KERNEL 9
// An event.
#define ClscopeObjectKind_EVENT 10
// A command buffer.
#define ClscopeObjectKind_COMMAND_BUFFER 11
// A semaphore.
#define ClscopeObjectKind_SEMAPHORE 12

// What a call does, and to which sort of object. Renaming a call does not change it.
typedef struct ClscopeMeaning {
  // What it does.
  ClscopeRole role;
  // What it creates, retains or releases. An enqueue that has one frees it.
  ClscopeObjectKind object;
} ClscopeMeaning;

// One thing that happened, or one fact about the trace. Its `Kind` says which members apply.
//
// Times are nanoseconds from the trace's origin (see `Kind::ORIGIN`). Further details are
// `Fields` in the event's batch, so an event moves to another batch only through
// `Batch::copy_from`.
typedef struct ClscopeEvent {
  // When it began.
  int64_t start_ns;
  // When it ended; equal to `start_ns` for an event without duration.
  int64_t end_ns;
  // Shared by a command and the call that enqueued it, and otherwise unique. 0 is no id.
  uint64_t id;
  // The kernel's name for a kernel, the API function's name for other calls and commands.
  ClscopeName name;
  // Where it is drawn. Layout plugins change this.
  ClscopeTrackId track;
  // The thread or queue that it happened on, whatever its track is now.
  ClscopeTrackId source;
  // The OpenCL error of a failed call or command, or 0.
  int32_t error;
  // What sort of event this is.
  ClscopeKind kind;
  // What sort of work a slice stands for.
  ClscopeCategory category;
  // Remarks on a slice.
  ClscopeFlags flags;
  // Where its range of the batch's fields starts.
  uint32_t first_field;
  uint32_t field_count;
  // What the function behind a call or a detail does.
  struct ClscopeMeaning meaning;
  uint16_t reserved;
} ClscopeEvent;
// A slice may get a `Kind::OPEN` notice if it comes after this many events that began within it.
#define ClscopeEvent_LONG 1024
// Beyond this many slices, readers give that notice wherever they know the start.
#define ClscopeEvent_LONGEST_UNANNOUNCED (3 * ClscopeEvent_LONG)

// A field as it is stored, and as it crosses the plugin ABI. `Fields` decodes it.
typedef struct ClscopeField {
  ClscopeName key;
  // The variant of `Value`, counted from 0.
  uint16_t tag;
  // The variant of `Place`: 0 for arguments, 1 for outer members, 2 for hidden fields.
  uint16_t place;
  // The value; from `TEXT` on, its length in bytes (high half) and first data word (low half).
  uint64_t value;
} ClscopeField;

// What a track stands for. The set may grow.
typedef uint32_t ClscopeTrackKind;
// Any other row, such as one kernel's, under any parent.
#define ClscopeTrackKind_GROUP 0
// A process, under the root.
#define ClscopeTrackKind_PROCESS 1
// A host thread, under a process.
#define ClscopeTrackKind_THREAD 2
// All the host threads of its parent process, collapsed.
#define ClscopeTrackKind_HOST 3
// A device or sub-device, under a process. Collapsed commands are drawn on it.
#define ClscopeTrackKind_DEVICE 4
// A command queue, under a device.
#define ClscopeTrackKind_QUEUE 5

// A place where events are drawn. Slices on one track may overlap: writers lay them out.
typedef struct ClscopeTrack {
  // The process id, the thread id, or the count that tells devices or queues apart.
  int64_t number;
  // The thing's own name, which may be empty or shared with other tracks.
  ClscopeName name;
  // The track that this one is nested in.
  ClscopeTrackId parent;
  // What it stands for.
  ClscopeTrackKind kind;
  // Remarks on it.
  ClscopeTrackFlags flags;
} ClscopeTrack;

// Where an outlet leads.
typedef uint64_t ClscopeOutletKind;
// A file that appears only when the whole run has succeeded.
#define ClscopeOutletKind_FILE 0
// A file or pipe that others read while it is being written.
#define ClscopeOutletKind_LIVE 1
// The user's screen.
#define ClscopeOutletKind_CONSOLE 2
// A folder, which takes the frame's `saved_files` and no `bytes`. From version 2.
#define ClscopeOutletKind_FOLDER 3
// The user's screen, for lines that should be seen while the program runs. From version 2.
#define ClscopeOutletKind_LIVE_CONSOLE 4

// A sink that the host writes to on the plugin's behalf.
typedef struct ClscopeOutlet {
  // Where it leads.
  ClscopeOutletKind kind;
  // Text: the file or folder. The user must have named it in an option whose key ends in `output` or
  // `folder`, unless it lies in the current folder and its name starts with `clscope-`.
  struct ClscopeSpan file;
  // Bytes: what to append after this step.
  struct ClscopeSpan bytes;
} ClscopeOutlet;

// A whole file, for the host to save in a folder.
typedef struct ClscopeSavedFile {
  // The index of its folder among the `sinks`.
  uint64_t sink;
  // Text: its name, without a slash.
  struct ClscopeSpan name;
  // Bytes: its content.
  struct ClscopeSpan bytes;
} ClscopeSavedFile;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the `VERSION` that the plugin was written against. The host calls this first.
uint32_t clscope_abi_version(void);

// Returns a new instance, or null. A pipeline may use several at once, all on one thread.
struct ClscopeInstance *clscope_new(void);

// Returns `size` bytes, aligned to 8, for the host to fill, or null. They must stay valid through
// the next step, and replace the earlier room for the same part.
uint8_t *clscope_room(struct ClscopeInstance *instance, ClscopePart part, size_t size);

// Does what the frame asks, and leaves the answer in it.
//
// # Safety
//
// The frame and each of its spans lie in the latest room for their part, which the host has filled.
void clscope_step(struct ClscopeInstance *instance, struct ClscopeFrame *frame);

// Ends an instance, at any point between steps.
//
// # Safety
//
// The instance came from `clscope_new`, and is not used again.
void clscope_free(struct ClscopeInstance *instance);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CLSCOPE_PLUGIN_H */
