//! A file descriptor of ours, which the program may close and reuse at any time.

use std::ffi::{CString, OsStr, c_int, c_void};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::signals::without_signals;

/// The stack of the task that works [`aside`].
const STACK_BYTES: usize = 64 << 10;

/// Our descriptor moves up to here, away from the numbers that programs expect `open` to give.
const HIGH: [RawFd; 3] = [900, 200, 3];

const READ_ONLY: libc::mode_t = 0o400;
const WRITABLE: libc::mode_t = 0o600;

unsafe extern "C" {
    /// The C library's second name for `clone`. ThreadSanitizer takes a call of the first for a fork, and aborts.
    fn __clone(
        run: extern "C" fn(*mut c_void) -> c_int,
        stack: *mut c_void,
        flags: c_int,
        argument: *mut c_void,
        ...
    ) -> c_int;
}

/// Which file a descriptor is open on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity(u64, u64);

impl Identity {
    pub fn of(fd: RawFd) -> Option<Self> {
        examine(fd).map(|(identity, _)| identity)
    }

    pub fn at(path: &CString) -> Option<Self> {
        let metadata = std::fs::metadata(OsStr::from_bytes(path.as_bytes())).ok()?;
        Some(Self(metadata.dev(), metadata.ino()))
    }
}

/// The identity and the size of an open file.
fn examine(fd: RawFd) -> Option<(Identity, u64)> {
    // SAFETY: zeroes are a valid `stat`, and the call only fills it.
    let status = unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(fd, &mut status) == 0).then_some(status)?
    };
    Some((Identity(status.st_dev, status.st_ino), status.st_size as u64))
}

/// The result of a system call, or the error that it stands for.
pub fn checked<T: PartialOrd + Default>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// How a file is opened.
#[derive(Clone, Copy)]
enum Access {
    Flags(c_int),
    /// For reading and writing, though the file stays read-only.
    Guarded,
}

pub struct Descriptor {
    path: CString,
    access: Access,
    identity: Identity,
    /// -1 once the program is known to have closed it. Its number is then never touched again.
    fd: AtomicI32,
}

impl Descriptor {
    /// Opens the file with these flags, and creates it if it is missing.
    pub fn open(path: PathBuf, flags: c_int) -> io::Result<Self> {
        Self::open_with(path, Access::Flags(flags))
    }

    /// Opens or creates a file that is to be mapped. It is read-only, since whoever shortened it would have the
    /// program killed by SIGBUS.
    pub fn open_guarded(path: PathBuf) -> io::Result<Self> {
        Self::open_with(path, Access::Guarded)
    }

    /// Takes over a descriptor that was opened on this file with these flags.
    pub fn adopt(fd: RawFd, path: CString, flags: c_int, identity: Identity) -> Self {
        Self { path, access: Access::Flags(flags), identity, fd: fd.into() }
    }

    fn open_with(path: PathBuf, access: Access) -> io::Result<Self> {
        let path = CString::new(path.into_os_string().into_vec())?;
        let low = access.open(&path, libc::O_CREAT)?;
        // Another thread may have closed and reused that number already, so the path says which file is ours.
        let Some(identity) = Identity::at(&path).or_else(|| Identity::of(low)) else {
            return Err(io::Error::last_os_error());
        };
        Ok(Self { path, access, identity, fd: move_high(low, identity).into() })
    }

    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.path.as_bytes()))
    }

    /// Does `work` with a descriptor that is open on the file, and the file's size. The work is done again if
    /// it finds the descriptor closed.
    pub fn with<T>(&self, work: impl Fn(RawFd, u64) -> io::Result<T>) -> io::Result<T> {
        let if_ours = |fd| {
            examine(fd).filter(|(identity, _)| *identity == self.identity).map(|(_, size)| work(fd, size))
        };
        match if_ours(self.fd.load(Relaxed)) {
            Some(Err(error)) if error.raw_os_error() == Some(libc::EBADF) => {}
            Some(result) => return result,
            None => {}
        }
        self.fd.store(-1, Relaxed);
        aside(&|| {
            let fd = self.access.open(&self.path, 0)?;
            let result = if_ours(fd);
            close_if(fd, self.identity);
            result.unwrap_or(Err(io::Error::from_raw_os_error(libc::ESTALE)))
        })
    }

    pub fn close(&self) {
        close_if(self.fd.swap(-1, Relaxed), self.identity);
    }
}

impl Access {
    fn open(self, path: &CString, more_flags: c_int) -> io::Result<RawFd> {
        /// Each failure means that another process has just opened the file.
        const TRIES: usize = 1000;
        // SAFETY: the path is terminated.
        let set_mode = |mode| checked(unsafe { libc::chmod(path.as_ptr(), mode) });
        let Self::Flags(flags) = self else {
            let mut opened = open(path, libc::O_RDWR | more_flags, READ_ONLY);
            for _ in 0..TRIES {
                let is_refused =
                    opened.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::EACCES));
                if !is_refused || set_mode(WRITABLE).is_err() {
                    break;
                }
                opened = open(path, libc::O_RDWR, READ_ONLY);
                _ = set_mode(READ_ONLY);
            }
            return opened;
        };
        open(path, flags | more_flags, WRITABLE)
    }
}

// The bare system calls below, unlike the C library's, are no cancellation points.

pub fn open(path: &CString, flags: c_int, mode: libc::mode_t) -> io::Result<RawFd> {
    let flags = flags | libc::O_CLOEXEC;
    // SAFETY: the path is terminated.
    checked(unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags, mode) } as RawFd)
}

/// Copies a descriptor of this file to a [high](HIGH) number, unless the program has closed it meanwhile.
pub fn copy_high(fd: RawFd, identity: Identity) -> Option<RawFd> {
    // SAFETY: the command takes an integer, and gives a new descriptor.
    let copy_from = |&least: &RawFd| checked(unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, least) }).ok();
    if Identity::of(fd) == Some(identity) { HIGH.iter().find_map(copy_from) } else { None }
}

/// The same, and closes the first. Gives -1 in place of no copy.
pub fn move_high(low: RawFd, identity: Identity) -> RawFd {
    let high = copy_high(low, identity);
    close_if(low, identity);
    high.unwrap_or(-1)
}

/// Closes a descriptor if it is open on this file.
pub fn close_if(fd: RawFd, identity: Identity) {
    if Identity::of(fd) == Some(identity) {
        // SAFETY: the descriptor is ours, and nothing uses it after this.
        unsafe { libc::syscall(libc::SYS_close, fd) };
    }
}

/// Does `work` in a task with a table of descriptors to itself. A file opened in the program's table would take
/// a number that the program expects next, or be closed and replaced while we use it. Only if no such task can
/// be had is the work done in the program's table after all.
///
/// The task is made by a bare `clone`, because starting a thread may take the dynamic linker's lock. As in
/// `posix_spawn`, it borrows the caller's thread-local storage while the caller waits.
pub fn aside<T>(work: &dyn Fn() -> io::Result<T>) -> io::Result<T> {
    extern "C" fn run(job: *mut c_void) -> c_int {
        // SAFETY: both calls affect only this task; kernels before 5.9 lack the first. The pointer is to the
        // job below, whose owner is suspended until this task has ended.
        unsafe {
            if libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) == 0
                || libc::unshare(libc::CLONE_FILES) == 0
            {
                (*job.cast::<&mut dyn FnMut()>())();
            }
        }
        0
    }

    let mut result = None;
    let mut job: &mut dyn FnMut() = &mut || result = Some(work());
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let stack_top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let as_a_thread =
        libc::CLONE_VM | libc::CLONE_FS | libc::CLONE_FILES | libc::CLONE_SIGHAND | libc::CLONE_THREAD;
    // The kernel clears this word when the task ends. `CLONE_VFORK` would be simpler, but Valgrind aborts on it.
    let is_running = AtomicI32::new(1);
    let flags = as_a_thread | libc::CLONE_SYSVSEM | libc::CLONE_CHILD_CLEARTID;
    let (job, none) = ((&raw mut job).cast(), std::ptr::null_mut::<c_void>());
    // SAFETY: the stack is aligned, and it, the job and the word outlive the task, since we wait for its end.
    without_signals(|| unsafe {
        let task = __clone(run, stack_top.cast(), flags, job, none, none, is_running.as_ptr());
        while task != -1 && is_running.load(Acquire) == 1 {
            libc::syscall(libc::SYS_futex, is_running.as_ptr(), libc::FUTEX_WAIT, 1, none);
        }
    });
    result.unwrap_or_else(work)
}
