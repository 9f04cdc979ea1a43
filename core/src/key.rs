//! Names that every [`Context`](crate::Context) knows: the keys of standard fields, totals and ranges.
//!
//! Their ids are part of the plugin ABI and of the recording format, so the list only grows.

use crate::Name;

macro_rules! keys {
    ($($(#[$doc:meta])* $name:ident = $id:literal $text:literal;)*) => {
        $($(#[$doc])* pub const $name: Name = Name($id);)*
        pub(crate) const ALL: &[(Name, &str)] = &[(Name::EMPTY, ""), $(($name, $text)),*];
    };
}

keys! {
    /// Command, time: when it entered its queue.
    QUEUED_NS = 1 "queued_ns";
    /// Command, time: when the driver handed it to the device.
    SUBMIT_NS = 2 "submit_ns";
    /// Command, number: the driver's own duration. Reports use it unless the slice is estimated.
    DEVICE_NS = 3 "device_ns";
    /// Number: what a command moves or maps, or a call allocates.
    BYTES = 4 "bytes";
    /// Kernel, list: the global work size.
    GLOBAL = 5 "global";
    /// Kernel, list: the local work size, if the program gave one.
    LOCAL = 6 "local";
    /// List: the ids of the commands and user events that a command or a call waits for.
    WAITS_FOR = 7 "waits_for";
    /// Transfer, text: `to device`, `to host` or `on device`, where the API tells.
    DIRECTION = 8 "direction";
    /// Number: a hash of a program's source and build options. It tells apart kernels that share a
    /// name, and shows which builds repeat.
    PROGRAM = 9 "program";
    /// Command buffer, text: the kernels that it replays, separated by commas.
    KERNELS = 10 "kernels";
    /// Call, flag: an enqueue that waits for its own command.
    BLOCKING = 11 "blocking";
    /// Call, number: the queue that it finishes, flushes or puts a barrier in.
    QUEUE = 12 "queue";
    /// Call, number: what clscope itself spent on this thread straight after the previous call.
    TRACER_NS = 13 "tracer_ns";
    /// Call, number: the handle that it creates, retains or releases. Drivers reuse handles.
    OBJECT = 14 "object";
    /// Call, number: the id of the user event that it completes, which is that of its creation.
    USER_EVENT = 15 "user_event";
    /// Counter, number: the sample.
    VALUE = 16 "value";
    /// Number: what a tally adds, or how many slices a merged one stands for.
    COUNT = 17 "count";
    /// Merged slice, number: the summed duration of its parts.
    BUSY_NS = 18 "busy_ns";
    /// Note, text: what to tell the user.
    MESSAGE = 19 "message";
    /// Clock, text: `timer`, `fitted` or `none`.
    METHOD = 20 "method";
    /// Clock or origin, number: the bound on the error of its times. For untimed commands it is that of their
    /// [`BUSY_NS`], and such errors add up as their squares do.
    ERROR_NS = 21 "error_ns";
    /// Origin, number: time 0 on `CLOCK_MONOTONIC`.
    MONOTONIC_NS = 22 "monotonic_ns";
    /// Origin, number: time 0 on the wall clock.
    UNIX_NS = 23 "unix_ns";
    /// Origin, text: the machine's name.
    HOST = 24 "host";
    /// Origin, number: the rank in a cluster job.
    RANK = 25 "rank";
    /// Total: records that could not be kept.
    LOST = 26 "lost";
    /// Total: commands enqueued whose end was never seen.
    UNFINISHED = 27 "unfinished";
    /// Call, hidden text: its parameters and result, as `name: type, … -> type` with Rust's pointer types.
    SIGNATURE = 28 "signature";
    /// Call, hidden list: the bits of each parameter in its signature.
    ARGUMENTS = 29 "arguments";
    /// Call, hidden bytes, repeated: the index of a pointer parameter, then the start of what it points to.
    POINTEE = 30 "pointee";
    /// Call, hidden number: the bits of its result.
    RESULT = 31 "result";
    /// Failed build, hidden text, repeated: a device's name, and on further lines its build log.
    BUILD_LOG = 32 "build_log";
    /// Kernel, hidden text, repeated: begins an argument, and declares it if the driver knows how.
    /// [`CONTENT`], [`POINTER`] and [`SIZE`] follow where they apply.
    DECLARATION = 33 "declaration";
    /// Kernel, hidden list: its largest work-group, the preferred multiple of that size, and its bytes of
    /// local and private memory. `u64::MAX` stands for what the driver does not tell.
    RESOURCES = 34 "resources";
    /// Hidden bytes: the value of a kernel's argument, or a part of a program.
    CONTENT = 35 "content";
    /// Kernel, hidden number: an argument that is a memory object or a shared allocation.
    POINTER = 36 "pointer";
    /// Hidden number: the bytes of a memory object, an allocation or a local argument.
    SIZE = 37 "size";
    /// Detail, hidden number: the handle or address that a call made.
    MADE = 38 "made";
    /// Detail, hidden number: the handle that a call retained.
    RETAINED = 39 "retained";
    /// Detail, hidden number: the handle or address that a call released.
    RELEASED = 40 "released";
    /// Detail, hidden number: the memory object whose memory the new one uses.
    PARENT = 41 "parent";
    /// Detail, hidden text: which part of a program its [`CONTENT`] is: `source`, `il`, `input-binary`,
    /// `options`, `log` or `binary`.
    PART = 42 "part";
    /// Detail, hidden list: hashes of a program's input, then of its build ([`PROGRAM`]), then of the content.
    HASHES = 43 "hashes";
    /// Detail, hidden text: the device that a part of a program is for.
    DEVICE_NAME = 44 "device_name";
    /// Range: the name of a period in which its process was not captured.
    NOT_CAPTURED = 45 "not captured";
    /// Origin, number: how many ranks the job has.
    RANKS = 46 "ranks";
    /// Origin, text: the launcher's name for the job.
    JOB = 47 "job";
    /// Instant: the name of the moment at which its process was killed.
    KILLED = 48 "killed";
    /// Killed, text: the signal that did it, such as `SIGKILL`, if a launcher saw that.
    SIGNAL = 49 "signal";
    /// Total: records that the recording gave up on purpose, to stay within its size. They are not lost.
    OVERWRITTEN = 50 "overwritten";
    /// Total: estimated commands whose timestamps never reached the recording. Their driver is not at fault.
    TIMES_LOST = 51 "times_lost";
    /// Total: how long the program's threads ran on processors.
    CPU_NS = 52 "cpu_ns";
    /// Total: how long they were ready to run, but had to wait for a processor.
    CPU_WAIT_NS = 53 "cpu_wait_ns";
    /// Clock, flag: the device runs its commands on the host's processors.
    IS_CPU = 54 "is_cpu";
    /// Build or kernel, text: the options that its program was built with.
    OPTIONS = 55 "options";
    /// Total: the functions that the program was given and that clscope cannot trace.
    UNTRACED_FUNCTIONS = 56 "untraced_functions";
    /// Total: the filters that may have removed calls. A plugin that drops any adds 1, so that a report does not
    /// take their time for the program's own code.
    CALL_FILTERS = 57 "call_filters";
    /// Total: the filters that may have removed commands, whose time a report must not take for idle.
    COMMAND_FILTERS = 58 "command_filters";
    /// Total: the filters that have cut off the start or the end of the run.
    TIME_FILTERS = 59 "time_filters";
    /// Call, command, detail, sample or stack, hidden number: a [`StackId`](crate::StackId).
    STACK_ID = 60 "stack_id";
    /// Stack, hidden text, repeated: begins a [frame](crate::StackFrame), and names its function.
    FRAME_FUNCTION = 61 "frame_function";
    /// Stack, hidden text, repeated: the frame's source file.
    FRAME_FILE = 62 "frame_file";
    /// Stack, hidden number, repeated: the frame's line.
    FRAME_LINE = 63 "frame_line";
    /// Stack, hidden text, repeated: the frame's executable or library.
    FRAME_MODULE = 64 "frame_module";
    /// Stack, hidden number, repeated: the frame's [`FrameFlags`](crate::FrameFlags).
    FRAME_FLAGS = 65 "frame_flags";
    /// Total: how long other processes ran on the program's processors meanwhile.
    CPU_OTHERS_NS = 66 "cpu_others_ns";
    /// Enqueue call, number: how much of it the driver took only because clscope times its command.
    TIMING_NS = 67 "timing_ns";
    /// Detail, hidden text: something that `clscope sanitize` has seen, as the JSON of `clscope-evidence`.
    EVIDENCE = 68 "evidence";
    /// Detail, hidden text, repeated: a fault that a check has found, as JSON. As a total, the distinct faults.
    FINDING = 69 "finding";
    /// Untimed commands, number: how much longer they may have run, since their queue was too slow for short ones.
    EXCESS_NS = 70 "excess_ns";
    /// Total: how long the threads on which a CPU driver runs its commands ran on processors.
    WORKER_NS = 71 "worker_ns";
    /// Total: how long those threads had to wait for a processor.
    WORKER_WAIT_NS = 72 "worker_wait_ns";
    /// Untimed commands, text: the names of the ranges in which they were enqueued, joined by ` / `.
    RANGES = 73 "ranges";
    /// Total: the processes that were still running when their recording was read.
    STILL_RUNNING = 74 "still_running";
    /// Total: how long a fixed piece of work within a core usually took during the run.
    CORE_YARDSTICK_NS = 75 "core_yardstick_ns";
    /// Total: the same for a fixed read from memory.
    MEMORY_YARDSTICK_NS = 76 "memory_yardstick_ns";
    /// Total: what `clscope sanitize` was asked to check and could not.
    UNMET_REQUIREMENTS = 77 "unmet_requirements";
    /// Total: the models of device whose enqueue calls may hide a cost of timing that they do not state.
    UNMEASURED_TIMING = 78 "unmeasured_timing";
    /// Total: the unfinished commands of processes that exited by themselves, with no thread in a call.
    LEFT_AT_EXIT = 79 "left_at_exit";
    /// Total: the processes that ended without their exit handlers: by a signal, or by `_exit` with a status other than 0.
    ABRUPT_ENDS = 80 "abrupt_ends";
    /// Total: the launched programs that exited with a status other than 0.
    FAILED_PROGRAMS = 81 "failed_programs";
    /// Total: the processes that chose to end without their exit handlers: by `_exit` with status 0, or by `exec`.
    DEPARTURES = 82 "departures";
    /// Total: the calls that failed to enqueue a command, also those that the trace has no slice of.
    REFUSED_COMMANDS = 83 "refused_commands";
}
