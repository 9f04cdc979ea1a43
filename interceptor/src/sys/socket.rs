//! A connection of ours. It raises no signal, waits only for a while, and stops once the program has closed its descriptor.

use std::ffi::c_short;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::ptr::null;
use std::time::Duration;

use super::descriptor::{Identity, checked, close_if, move_high};

pub struct Socket {
    fd: RawFd,
    identity: Identity,
    /// How much longer it may wait. The kernel counts that down, and leaves out the time in which we are stopped.
    left: libc::timespec,
}

impl Socket {
    /// Connects to the socket with this name in a folder.
    pub fn connect(folder: &Path, name: &str) -> io::Result<Self> {
        // The path of a socket has at most 107 bytes, which the folder's own may exceed.
        let folder = File::open(folder)?;
        let low = UnixStream::connect(format!("/proc/thread-self/fd/{}/{name}", folder.as_raw_fd()))?;
        let low = low.into_raw_fd();
        let identity = Identity::of(low).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { fd: move_high(low, identity), identity, left: libc::timespec { tv_sec: 0, tv_nsec: 0 } })
    }

    /// Lets reading and writing wait for this long in all.
    pub fn allow(&mut self, time: Duration) {
        self.left = libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
    }

    /// Whether the program has left its descriptor alone.
    fn is_open(&self) -> bool {
        Identity::of(self.fd) == Some(self.identity)
    }

    /// Tells the other side that no more will come, even if a forked child has the descriptor too.
    pub fn hang_up(&self) {
        if self.is_open() {
            // SAFETY: the descriptor is ours.
            unsafe { libc::shutdown(self.fd, libc::SHUT_WR) };
        }
    }

    /// Makes `sendto` or `recvfrom` move some bytes. Bare system calls are no cancellation points.
    ///
    /// # Safety
    /// The call may use `length` bytes from `start`.
    unsafe fn transfer(
        &mut self,
        (call, event): (libc::c_long, c_short),
        start: *const u8,
        length: usize,
    ) -> io::Result<usize> {
        let (flags, none) = (libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL, null::<u8>());
        while self.is_open() {
            // SAFETY: see above.
            match checked(unsafe { libc::syscall(call, self.fd, start, length, flags, none, none) }) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                done => return done.map(|count| count as usize),
            }
            let mut wanted = libc::pollfd { fd: self.fd, events: event, revents: 0 };
            // SAFETY: the pointers are to a local and a field.
            if unsafe { libc::syscall(libc::SYS_ppoll, &raw mut wanted, 1, &raw mut self.left, none, none) }
                == 0
            {
                return Err(ErrorKind::TimedOut.into());
            }
        }
        Err(io::Error::other("the program has closed the connection"))
    }
}

impl Read for Socket {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the slice may be written.
        unsafe { self.transfer((libc::SYS_recvfrom, libc::POLLIN), bytes.as_mut_ptr(), bytes.len()) }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the slice is only read.
        unsafe { self.transfer((libc::SYS_sendto, libc::POLLOUT), bytes.as_ptr(), bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        close_if(self.fd, self.identity);
    }
}
