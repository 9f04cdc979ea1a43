//! This machine's name, clocks, processes and limits.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::process::{Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit};
use rustix::time::{ClockId, clock_gettime};

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Prepares this process for work that may hang or crash it: it dies with its parent, and leaves no core file.
pub fn become_expendable() -> io::Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    Ok(setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?)
}

/// The time on `CLOCK_MONOTONIC`.
pub fn now_ns() -> u64 {
    clock_ns(ClockId::Monotonic)
}

pub fn clock_ns(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The ids of all processes.
pub fn processes() -> impl Iterator<Item = i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The id that was last given to a process or a thread.
pub fn newest_process() -> Option<i32> {
    std::fs::read_to_string("/proc/loadavg").ok()?.split_whitespace().last()?.parse().ok()
}

/// The state and the parent of the process or thread in this folder of `/proc`.
pub fn state_and_parent(folder: &Path) -> Option<(char, i32)> {
    let text = String::from_utf8_lossy(&std::fs::read(folder.join("stat")).ok()?).into_owned();
    let mut after_name = text.rsplit_once(") ")?.1.split(' ');
    Some((after_name.next()?.chars().next()?, after_name.next()?.parse().ok()?))
}

/// Whether some process of this machine has this text in its environment.
pub fn is_in_an_environment(text: &OsStr) -> bool {
    let mut environments = processes().filter_map(|pid| std::fs::read(format!("/proc/{pid}/environ")).ok());
    environments.any(|environment| environment.windows(text.len()).any(|part| part == text.as_bytes()))
}

/// How long ago a file was last changed.
pub fn age(file: &Path) -> Option<Duration> {
    std::fs::metadata(file).ok()?.modified().ok()?.elapsed().ok()
}

/// Has a file that exists count as changed now.
pub fn touch(file: &Path) -> std::io::Result<()> {
    std::fs::File::open(file)?.set_modified(SystemTime::now())
}

/// Making a file larger than the limit would kill us with SIGXFSZ.
pub fn check_size_limit(size: u64) -> io::Result<()> {
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| size > limit) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(())
}
