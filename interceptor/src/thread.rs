//! What a thread needs to append records. When the thread ends, the next new thread takes it over.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use clscope_core::recording::format::field::{self, Body};
use clscope_core::recording::format::record;

use crate::call::Inside;
use crate::queue::QueueCache;
use crate::session::Session;
use crate::store::Stream;
use crate::{clock, current, lock};

pub struct Thread {
    pub session: &'static Session,
    pub stream: Stream,
    pub inside: Cell<Inside>,
    pub queues: QueueCache,
    /// The end of the stream's last record.
    previous_end: Cell<u64>,
    /// Memory in which long records are put together.
    scratch: Cell<Body>,
    /// The last command's key, without its category. Its high bits are unique to this struct.
    command: Cell<u64>,
}

/// A [`Thread`] that no thread is using.
struct Spare(&'static Thread);

// SAFETY: only one thread at a time holds it, and the pool's lock orders the handover.
unsafe impl Send for Spare {}

pub struct Pool {
    spare: Vec<Spare>,
    unused_stream: Option<Stream>,
    made: u64,
    /// Its destructor returns a thread's struct. Unlike a Rust thread-local's, it does not run before
    /// the program's exit handlers, and it runs again after a later destructor has made a call.
    key: libc::pthread_key_t,
}

impl Pool {
    pub fn new(first: Stream) -> io::Result<Self> {
        let mut key = 0;
        // SAFETY: the pointer is to a local, and the destructor ignores its argument.
        match unsafe { libc::pthread_key_create(&mut key, Some(thread_ends)) } {
            0 => Ok(Self { spare: Vec::new(), unused_stream: Some(first), made: 0, key }),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    /// How many threads hold a struct.
    pub fn in_use(&self) -> u64 {
        self.made - self.spare.len() as u64
    }
}

extern "C" fn thread_ends(_: *mut c_void) {
    if let Some(thread) = current::get() {
        current::set(None);
        thread.inside.set(Inside::NOTHING);
        thread.stream.close_call();
        lock(&thread.session.threads).spare.push(Spare(thread));
    }
}

impl Thread {
    /// This thread's struct; `None` if the process is not being traced.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        current::get().or_else(Self::acquire)
    }

    /// Lets go of the parent's struct, in a forked child.
    pub fn forget_current() {
        current::get().inspect(|thread| thread.stream.detach());
        current::set(None);
    }

    #[cold]
    fn acquire() -> Option<&'static Self> {
        catch_unwind(|| {
            let thread = Self::take_from(Session::get()?);
            current::set(Some(thread));
            thread.introduce();
            thread.session.background.start();
            Some(thread)
        })
        .ok()?
    }

    fn take_from(session: &'static Session) -> &'static Self {
        let mut pool = lock(&session.threads);
        // SAFETY: the key is ours, and any value but null arms its destructor.
        unsafe { libc::pthread_setspecific(pool.key, std::ptr::dangling()) };
        if let Some(Spare(thread)) = pool.spare.pop() {
            return thread;
        }
        pool.made += 1;
        Box::leak(Box::new(Self {
            session,
            stream: pool.unused_stream.take().unwrap_or_else(|| session.log.add_stream()),
            inside: Inside::NOTHING.into(),
            queues: QueueCache::default(),
            previous_end: 0.into(),
            scratch: Cell::default(),
            command: (pool.made << 43).into(),
        }))
    }

    fn introduce(&self) {
        let mut name = [0u8; 16];
        // SAFETY: a thread's name is at most 16 bytes with its terminator.
        let id = unsafe {
            libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
            libc::syscall(libc::SYS_gettid)
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        self.fact(record::THREAD, |body| body.number(field::NUMBER, id as u64).text(field::NAME, &name));
    }

    /// Does work of our own. Its OpenCL calls are not recorded, and a panic costs only its records.
    #[inline]
    pub fn own<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let outer = self.inside.replace(Inside::OWN_WORK);
        let result = catch_unwind(AssertUnwindSafe(work));
        self.inside.set(outer);
        result.inspect_err(|_| self.session.log.count_loss()).ok()
    }

    /// A key for a new command, whose low three bits are free.
    #[inline]
    pub fn next_command(&self) -> u64 {
        self.command.set(self.command.get() + 8);
        self.command.get()
    }

    /// Appends a record without fields.
    #[inline]
    pub fn bare(&self, op: u16, start: u64, end: u64) {
        match record::short(op, self.previous_end.get(), start, end) {
            Some(word) => self.append(&[word], end),
            None => self.append(&record::long(op, start, end, record::HEAD_WORDS), end),
        }
    }

    /// Appends a record with the fields that `fill` gives it.
    #[inline]
    pub fn record(&self, op: u16, start: u64, end: u64, fill: impl FnOnce(&mut Body) -> &mut Body) {
        let mut body = self.scratch.take();
        body.0.clear();
        body.0.extend([0; record::HEAD_WORDS]);
        let head = record::long(op, start, end, fill(&mut body).0.len());
        body.0[..record::HEAD_WORDS].copy_from_slice(&head);
        self.append(&body.0, end);
        self.scratch.set(body);
    }

    /// Appends a record of something that is true from now on.
    pub fn fact(&self, op: u16, fill: impl FnOnce(&mut Body) -> &mut Body) {
        let now = clock::tick();
        self.record(op, now, now, fill);
    }

    /// Tells the user something at the end of the run. Repeats are dropped there.
    pub fn note(&self, message: &str) {
        self.fact(record::NOTE, |body| body.text(field::NAME, message));
    }

    #[inline]
    fn append(&self, words: &[u64], end: u64) {
        if self.stream.try_append(words) || self.append_after_flush(words) {
            self.previous_end.set(end);
        }
    }

    #[cold]
    fn append_after_flush(&self, words: &[u64]) -> bool {
        self.own(|| self.session.log.append_after_flush(self.stream, words)) == Some(true)
    }
}
