//! What is remembered of the callbacks that the program has given.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::slots::place_of;
use crate::api::builds::Target;
use crate::api::{Driver, Handle};
use crate::sys::sync::lock;
use crate::sys::thread;

/// The addresses of a callback's function and `user_data`.
pub type Identity = [usize; 2];

/// The bits that an address needs.
const ADDRESS_BITS: u32 = 48;
const ADDRESS: usize = (1 << ADDRESS_BITS) - 1;

/// Each has a function's address, and above that the top bits of a `user_data`. A forked child needs its parent's.
static PACKED: [AtomicUsize; 4096] = [const { AtomicUsize::new(0) }; _];

/// Makes one word of a callback, for a driver that may call it at any time, so that nothing could ever be freed.
///
/// The word is the `user_data`, with a place in [`PACKED`] for its top bits. Pointers and counters hardly differ in
/// those, so a function takes one place however many callbacks it has. `None` if all places are taken.
pub fn pack([function, data]: Identity) -> Option<usize> {
    if function > ADDRESS {
        return None;
    }
    let place = place_of(&PACKED, (data & !ADDRESS) | function)?;
    Some((place << ADDRESS_BITS) | (data & ADDRESS))
}

/// The callback of which [`pack`] has made this word.
pub fn unpack(word: usize) -> Identity {
    let rest = PACKED[(word >> ADDRESS_BITS) % PACKED.len()].load(SeqCst);
    [rest & ADDRESS, (rest & !ADDRESS) | (word & ADDRESS)]
}

#[derive(Default)]
pub struct Callbacks {
    /// Whether the program has ever set a callback on an event.
    pub any_on_events: AtomicBool,
    builds: Mutex<Builds>,
}

/// The builds that have a callback.
#[derive(Default)]
struct Builds {
    open: Vec<OpenBuild>,
    /// The programs whose call has returned, and whose callback is still to come. They may have been released.
    late: BTreeSet<usize>,
}

/// A build whose call has not returned yet.
struct OpenBuild {
    callback: Identity,
    /// 0 for a link, which makes its program.
    program: usize,
    thread: u64,
    driver: Driver,
    /// A link hears of every program that may turn out to be its own.
    answers: Vec<Answer>,
}

/// What had come of a program's build when a thread ran its callback.
struct Answer {
    program: usize,
    thread: u64,
    targets: Option<Vec<Target>>,
}

impl Builds {
    /// The open builds that a call of this callback may belong to. If a callback has released its program and builds
    /// another at the same address, only the newer build is meant.
    fn waiting_for(&mut self, callback: Identity, program: usize) -> impl Iterator<Item = &mut OpenBuild> {
        let is_known = self.late.contains(&program) || self.open.iter().any(|build| build.program == program);
        let (wanted, at_most) = if is_known { (program, 1) } else { (0, usize::MAX) };
        let newest_first = self.open.iter_mut().rev();
        newest_first.filter(move |build| build.callback == callback && build.program == wanted).take(at_most)
    }
}

impl Callbacks {
    /// Notes a build that the calling thread is about to ask for. A link has no program yet.
    pub fn open_build(&self, callback: Identity, program: Handle, driver: Driver) {
        let (program, thread) = (program.addr(), thread::system_id());
        lock(&self.builds).open.push(OpenBuild { callback, program, thread, driver, answers: Vec::new() });
    }

    /// The driver is calling back. If an open build waits for that, `ask` finds out what has come of it.
    pub fn answer_build(
        &self,
        callback: Identity,
        program: Handle,
        ask: impl FnOnce(Driver) -> Option<Vec<Target>>,
    ) {
        let (program, thread) = (program.addr(), thread::system_id());
        let driver = lock(&self.builds).waiting_for(callback, program).next().map(|build| build.driver);
        let targets = driver.and_then(ask);
        let builds = &mut *lock(&self.builds);
        for build in builds.waiting_for(callback, program) {
            build.answers.push(Answer { program, thread, targets: targets.clone() });
        }
        builds.late.remove(&program);
    }

    /// Ends the calling thread's newest build, and gives what had come of it at its callback, if that has run.
    pub fn close_build(&self, program: Handle, may_still_run: bool) -> Option<Vec<Target>> {
        let (program, thread) = (program.addr(), thread::system_id());
        let builds = &mut *lock(&self.builds);
        let build = builds.open.remove(builds.open.iter().rposition(|build| build.thread == thread)?);
        // A link that has failed may return no program, though its callback got one.
        let is_own = |it: &Answer| if program == 0 { it.thread == thread } else { it.program == program };
        let answer = build.answers.into_iter().rfind(is_own);
        if answer.is_none() && may_still_run {
            builds.late.insert(program);
        }
        answer?.targets
    }
}
