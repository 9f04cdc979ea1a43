//! The operating system and the processor. A port adds files here and in `entry` only.

pub mod clock;
pub mod descriptor;
pub mod elf;
pub mod exit;
pub mod file;
pub mod hint;
pub mod jumps;
pub mod libraries;
pub mod memory;
pub mod namespaces;
pub mod race_detector;
pub mod reserve;
pub mod ring;
pub mod scratch;
pub mod signals;
pub mod socket;
pub mod stack;
pub mod storage;
pub mod sync;
pub mod tasks;
pub mod thread;
pub mod thread_word;
pub mod trampolines;
pub mod watchpoint;
