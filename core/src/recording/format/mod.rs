//! The layout of a recording, shared by the interceptor, the launcher and the reader.
//!
//! Everything is made of little-endian 64-bit words. The file is a run of [chunks](chunk), some chunks
//! hold [records](record), and both hold [fields](field). Numbers given out here never change. Readers skip
//! the chunks, records and fields that they do not know, so new ones need no new version.

pub mod checkpoint;
pub mod chunk;
pub mod field;
pub mod live;
pub mod packed;
pub mod record;
pub mod ring;
pub mod stacks;
pub mod version1;

/// The variable that names the recording to which a process appends.
pub const PATH_VARIABLE: &str = "CLSCOPE_RECORDING";
/// The variable that holds the bits of the [`Needs`](crate::Needs) to capture, in decimal.
pub const NEEDS_VARIABLE: &str = "CLSCOPE_NEEDS";
/// The variable that holds the [`Window`](crate::Window) to capture.
pub const WINDOW_VARIABLE: &str = "CLSCOPE_WINDOW";
/// The variable that holds, in decimal, the size in bytes of the [ring] that a new recording is to be.
pub const RING_VARIABLE: &str = "CLSCOPE_RING";
/// The variable that is `1` if frequent, short commands and calls are to be timed only now and then.
pub const SAMPLE_VARIABLE: &str = "CLSCOPE_SAMPLE";
/// The variable that is `1` if a process is captured only while it has set [`CONDITION_VARIABLE`].
pub const CONDITIONAL_VARIABLE: &str = "CLSCOPE_CONDITIONAL";
/// What programs that are written for the Intercept Layer set, to anything but `0`, around the work to be timed.
pub const CONDITION_VARIABLE: &str = "CLI_ENABLE_PERFORMANCE_TIMING";
/// The variable by which a command asks for a tool that may change the run. It is JSON, or empty for none.
pub const INTRUSION_VARIABLE: &str = "CLSCOPE_INTRUSION";
/// Every variable that steers the capture. The interceptor hands them on to children that lack them.
pub const CAPTURE_VARIABLES: &[&str] = &[
    PATH_VARIABLE,
    NEEDS_VARIABLE,
    WINDOW_VARIABLE,
    SAMPLE_VARIABLE,
    RING_VARIABLE,
    CONDITIONAL_VARIABLE,
    INTRUSION_VARIABLE,
];
/// How the file names of the interceptor and its layer begin, in every version of clscope.
pub const LIBRARY_PREFIX: &str = "libclscope-";
/// The path of the interceptor's layer is the interceptor's own with this added.
pub const LAYER_SUFFIX: &str = ".layer";
/// Without this in `ASAN_OPTIONS`, AddressSanitizer refuses to start behind a preloaded library.
pub const ASAN_OPTION: &str = "verify_asan_link_order=0";
