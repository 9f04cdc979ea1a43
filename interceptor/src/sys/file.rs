//! Writes and maps our files, in ways that cannot signal or cancel a thread of the program.

use std::fs::DirBuilder;
use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use super::descriptor::checked;

/// How often a process tries to put a file in the live folder, which an exiting process may remove.
const TRIES: usize = 8;
/// With this much left on its disk, a recording of any size may grow.
const RESERVE_BYTES: u64 = 1 << 30;

/// Makes a file in the live folder, and the folder first if that is missing.
pub fn in_folder<T>(folder: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..TRIES {
        match create() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            result => return result,
        }
        match DirBuilder::new().mode(0o700).create(folder) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    create()
}

/// How large the process may make a file. Going past that would kill the program with SIGXFSZ.
#[derive(Clone, Copy)]
pub struct SizeLimit(u64);

impl SizeLimit {
    pub fn now() -> Self {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the pointer is to a local.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        Self(limit.rlim_cur)
    }

    pub fn check(self, size: u64) -> io::Result<()> {
        if size > self.0 { Err(io::Error::from_raw_os_error(libc::EFBIG)) } else { Ok(()) }
    }
}

/// Refuses to let a file take the last of its disk, which the program may need. It must leave a quarter of what it
/// takes, or [`RESERVE_BYTES`] if that is less.
pub fn check_room(fd: RawFd) -> io::Result<()> {
    // SAFETY: zeroes are valid for both structs, and the calls only fill them.
    let (file, disk) = unsafe {
        let (mut file, mut disk): (libc::stat, libc::statvfs) = std::mem::zeroed();
        libc::fstat(fd, &mut file);
        libc::fstatvfs(fd, &mut disk);
        (file, disk)
    };
    let reserve = RESERVE_BYTES.min(file.st_blocks as u64 * 512 / 4);
    // A file system that does not know its size has no blocks, and so has one that gave no answer.
    let is_short = disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < reserve;
    if is_short { Err(io::Error::from_raw_os_error(libc::ENOSPC)) } else { Ok(()) }
}

/// Writes at `offset`, or at the end of a file that is open for appending.
pub fn write(fd: RawFd, offset: u64, bytes: &[u8], limit: SizeLimit) -> io::Result<()> {
    limit.check(offset + bytes.len() as u64)?;
    // SAFETY: the pointer and length are a slice's. Unlike `pwrite`, the bare call is no cancellation point.
    let written =
        checked(unsafe { libc::syscall(libc::SYS_pwrite64, fd, bytes.as_ptr(), bytes.len(), offset) })?;
    if written as usize == bytes.len() { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::ENOSPC)) }
}

/// Lengthens a file to `size` and keeps what it has. Reserves the disk space, where the file system can.
pub fn allocate(fd: RawFd, size: u64) -> io::Result<()> {
    SizeLimit::now().check(size)?;
    // SAFETY: the calls take only integers.
    unsafe {
        match checked(libc::syscall(libc::SYS_fallocate, fd, 0, 0u64, size)) {
            Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => {
                checked(libc::ftruncate(fd, size as _)).map(drop)
            }
            result => result.map(drop),
        }
    }
}

/// Whether a forked child has a mapping too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFork {
    Inherit,
    /// The child makes its own.
    Omit,
}

/// Maps some words of a file for good.
pub fn map(fd: RawFd, offset: usize, words: usize, on_fork: OnFork) -> io::Result<&'static [AtomicU64]> {
    let lead = offset % page_size();
    let (length, access) = (lead + 8 * words, libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the mapping is new, aligned, inside the file and never removed.
    unsafe {
        let pages =
            libc::mmap(std::ptr::null_mut(), length, access, libc::MAP_SHARED, fd, (offset - lead) as _);
        if pages == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        if on_fork == OnFork::Omit {
            libc::madvise(pages, length, libc::MADV_DONTFORK);
        }
        Ok(std::slice::from_raw_parts(pages.byte_add(lead).cast(), words))
    }
}

pub fn page_size() -> usize {
    // SAFETY: the call takes only an integer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
