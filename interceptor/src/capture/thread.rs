//! What the capture keeps for each thread. When a thread ends, the next new thread takes its struct over.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::panic::catch_unwind;
use std::sync::Mutex;

use super::counts::CallCounts;
use super::ranges::OpenRanges;
use super::session::Session;
use crate::api::Handle;
use crate::api::builds::Target;
use crate::config::CONFIG;
use crate::recorder::{Inside, Writer};
use crate::state::catalog::ProgramCache;
use crate::state::queues::{Queue, QueueCache};
use crate::state::sampler::ThreadSampler;
use crate::state::stacks::Walker;
use crate::sys::jumps::stack_address;
use crate::sys::sync::{PerProcess, lock};
use crate::sys::{race_detector, thread_word};

/// What every call needs comes first, and shares its cache line with no other thread's memory.
#[repr(C, align(64))]
pub struct Thread {
    pub session: &'static Session,
    pub writer: Writer,
    /// There are counts only under `--sample`.
    pub counts: Option<&'static CallCounts>,
    /// One more than the number of the stack that its last walk found, or 0.
    pub latest_stack: Cell<u64>,
    pub ranges: OpenRanges,
    /// How many objects the thread's last call put in an array. The program need not have asked.
    pub filled: Cell<usize>,
    /// What came of the thread's last build, if that is known and an observer wants it.
    pub last_build: Cell<Option<Vec<Target>>>,
    /// The outermost callback of the program that is running.
    pub(super) callback: Cell<Option<RunningCallback>>,
    pub walker: RefCell<Walker>,
    pub sampler: ThreadSampler,
    pub program_cache: ProgramCache,
    queue_cache: QueueCache,
    /// The last command's key, without its category. Its high bits are unique to this struct.
    command: Cell<u64>,
}

#[derive(Clone, Copy)]
pub(super) struct RunningCallback {
    pub stack_address: usize,
    /// What the thread was in before.
    pub outer: Inside,
}

/// A [`Thread`] that no thread is using.
struct Spare(&'static Thread);

// SAFETY: only one thread at a time holds it, and the pool's lock orders the handover.
unsafe impl Send for Spare {}

struct Pool {
    spare: Vec<Spare>,
    made: u64,
    in_use: u64,
    /// Its destructor returns a thread's struct. Unlike a Rust thread-local's, it does not run before
    /// the program's exit handlers, and it runs again after a later destructor has made a call.
    /// If the program has used up all keys, structs are not returned.
    key: Option<libc::pthread_key_t>,
}

static POOL: PerProcess<Mutex<Pool>> = PerProcess::new();

fn pool() -> &'static Mutex<Pool> {
    POOL.get_or_init(|| {
        let mut key = 0;
        // SAFETY: the pointer is to a local, and the destructor ignores its argument.
        let created = unsafe { libc::pthread_key_create(&mut key, Some(thread_ends)) } == 0;
        Pool { spare: Vec::new(), made: 0, in_use: 0, key: created.then_some(key) }.into()
    })
}

extern "C" fn thread_ends(_: *mut c_void) {
    if let Some(thread) = Thread::current() {
        let may_record = thread.check_end();
        if let Some(counts) = thread.counts.filter(|_| may_record) {
            thread.untraced(|| counts.write(&thread.writer));
        }
        thread_word::set(std::ptr::null());
        thread.writer.switch_to(Inside::NOTHING);
        thread.forget_callback();
        thread.writer.stream.close_call();
        race_detector::ignoring(|| {
            let mut pool = lock(pool());
            pool.in_use -= 1;
            // Work that is half done must not pass to another thread.
            if may_record {
                pool.spare.push(Spare(thread));
            }
        });
    }
}

impl Thread {
    /// This thread's struct, if it has one yet.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        // SAFETY: only this file sets the word, to null or to a leaked struct.
        unsafe { thread_word::get().cast::<Self>().as_ref() }
    }

    /// This thread's struct; `None` if the process or the thread is not being traced.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        Self::current().or_else(Self::acquire).filter(|thread| !thread.is_given_up())
    }

    /// Whether it has left work of ours half done, and must not begin any more.
    #[inline]
    pub fn is_given_up(&self) -> bool {
        self.writer.inside.get().is_given_up()
    }

    /// How many threads hold a struct.
    pub fn in_use() -> u64 {
        lock(pool()).in_use
    }

    /// Lets go of the parent's structs, in a forked child.
    pub fn forget_all() {
        if let Some(thread) = Self::current() {
            thread.writer.stream.detach();
        }
        thread_word::set(std::ptr::null());
        POOL.forget();
    }

    #[cold]
    fn acquire() -> Option<&'static Self> {
        let acquire = || {
            let thread = Self::take_from_pool(Session::get()?);
            thread_word::set(std::ptr::from_ref(thread).cast());
            thread.writer.introduce();
            if let Some(counts) = thread.counts {
                counts.take_over();
            }
            Some(thread)
        };
        race_detector::ignoring(|| catch_unwind(acquire)).ok()?
    }

    fn take_from_pool(session: &'static Session) -> &'static Self {
        let mut pool = lock(pool());
        if let Some(key) = pool.key {
            // SAFETY: the key is ours, and any value but null arms its destructor.
            unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        }
        pool.in_use += 1;
        if let Some(Spare(thread)) = pool.spare.pop() {
            thread.walker.borrow_mut().change_owner();
            thread.ranges.clear();
            return thread;
        }
        pool.made += 1;
        let stream = if pool.made == 1 { session.log.first } else { session.log.add_stream() };
        let counts = CONFIG.samples.then(|| &*Box::leak(Box::new(CallCounts::new())));
        lock(&session.call_counts).extend(counts);
        Box::leak(Box::new(Self {
            session,
            counts,
            writer: Writer::new(&session.log, stream),
            latest_stack: 0.into(),
            filled: 0.into(),
            last_build: None.into(),
            callback: None.into(),
            walker: RefCell::default(),
            ranges: OpenRanges::default(),
            sampler: ThreadSampler::default(),
            program_cache: ProgramCache::default(),
            queue_cache: QueueCache::default(),
            command: (pool.made << 43).into(),
        }))
    }

    /// Does work of our own. Its OpenCL calls are not recorded, and a panic only stops the capture.
    #[inline]
    pub fn untraced<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let result = self.writer.untraced(work);
        // The panic may have been caught further in, or by a plain call on another thread.
        if self.writer.has_panicked() {
            self.stop_capture();
        }
        result
    }

    /// The same for work that may take long, and is then shown as ours.
    pub fn own_work<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let _own = self.writer.own_work();
        self.untraced(work)
    }

    #[cold]
    fn stop_capture(&self) {
        self.writer.untraced(|| self.session.gate.fail(&self.writer, &self.session.state.queues));
    }

    /// Runs a callback of the program. Its calls are the program's, whoever has set it off.
    pub fn run_callback(callback: impl FnOnce()) {
        // The intrusive layer has to know of a callback even on a driver's thread that has made no call yet.
        let thread = if CONFIG.intrusion.is_some() { Self::get() } else { Self::current() };
        let Some(thread) = thread else { return callback() };
        let outer = thread.writer.switch_to(thread.writer.inside.get().in_callback());
        let enclosing = thread.callback.get();
        thread.callback.set(enclosing.or(Some(RunningCallback { stack_address: stack_address(), outer })));
        thread.writer.outside_own_work(callback);
        thread.callback.set(enclosing);
        thread.writer.switch_to(outer);
    }

    /// For a callback that will never return.
    pub(super) fn forget_callback(&self) {
        self.callback.set(None);
        self.writer.in_event_callback.set(false);
    }

    /// Whether a callback of the program is running. It must not block.
    pub fn is_in_callback(&self) -> bool {
        self.callback.get().is_some()
    }

    /// The queue with this handle, if we have seen it. Does not touch the handle.
    #[inline]
    pub fn queue(&self, handle: Handle) -> Option<&'static Queue> {
        self.session.state.queues.find(&self.queue_cache, handle)
    }

    /// Records the commands that were only counted, before a call that may see them end or may never return.
    #[inline]
    pub fn write_untimed_commands(&self) {
        if self.counts.is_some() {
            self.untraced(|| self.session.state.sampler.write_counts(&self.writer, None));
        }
    }

    /// A key for a new command, whose low three bits are free.
    #[inline]
    pub fn next_command(&self) -> u64 {
        self.command.set(self.command.get() + 8);
        self.command.get()
    }
}
