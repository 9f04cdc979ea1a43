//! Follows a thread that leaves a call without returning from it, so that its later calls are still recorded.
//!
//! This may run in a signal handler, so it allocates nothing unless the thread's slab is full.

use clscope_core::recording::format::{field, record};

use super::thread::Thread;
use crate::config::{CONFIG, complain};
use crate::recorder::Inside;
use crate::sys::clock;
use crate::sys::jumps::Jump;

impl Thread {
    /// Ends the calls and the callback that `jump` is about to abandon.
    pub fn follow_jump(&self, jump: Jump) {
        if !self.may_resume() {
            return;
        }
        if let Some(callback) = self.callback.get() {
            self.abandon_call(jump, callback.outer.in_callback());
            if !jump.leaves(callback.stack_address) {
                return;
            }
            self.callback.set(None);
            self.writer.in_event_callback.set(false);
            let is_in_a_call = callback.outer.forwarded_from().is_some();
            self.writer.inside.set(if is_in_a_call { callback.outer } else { Inside::NOTHING });
        }
        self.abandon_call(jump, Inside::NOTHING);
    }

    /// Has the calls of the exit handlers recorded, like those of a callback. The call that they are in stays open.
    pub fn follow_exit(&self) {
        if self.may_resume() {
            self.writer.inside.set(self.writer.inside.get().in_callback());
        }
    }

    /// Tells the user of the calls that a thread which is ending has lost. Says whether it may still append records.
    pub fn check_end(&self) -> bool {
        let inside = self.writer.inside.get();
        if inside.is_ours() {
            complain(
                "a signal handler left clscope's own code; any later calls of that thread are not in the trace",
            );
            return false;
        }
        let note = if inside.is_untraced() {
            "a thread left an OpenCL call in a way that clscope could not follow; any later calls of that thread are \
             not in the trace"
        } else if inside.has_open_call() && !self.is_in_callback() {
            "the program left an OpenCL call by `exit`; if a signal handler did that, any calls in the handler itself \
             are not in the trace"
        } else {
            return true;
        };
        self.untraced(|| self.writer.note(note));
        true
    }

    /// Work of ours that a signal has interrupted may hold a lock, and an intrusive tool has work half done in any call.
    fn may_resume(&self) -> bool {
        !self.writer.inside.get().is_ours() && CONFIG.intrusion.is_none()
    }

    /// Ends the innermost call, if `jump` leaves it. The thread was in `outer` before.
    fn abandon_call(&self, jump: Jump, outer: Inside) {
        let writer = &self.writer;
        if !writer.inside.get().forwarded_from().is_some_and(|address| jump.leaves(address)) {
            return;
        }
        // Only the outermost of the recorded calls is known by its operation and its start.
        let call = writer.stream.call().filter(|_| !outer.has_open_call());
        let end = clock::tick();
        let (op, start) = call.map_or((record::BLANK.into(), end), |call| (call.op, call.tick));
        let [head, start, end] = record::long(record::ABANDONED, start, end, record::HEAD_WORDS + 1);
        writer.append(&[head, start, end, field::small_number(field::NUMBER, op)], end);
        if call.is_some() {
            writer.stream.close_call();
        }
        writer.inside.set(outer);
    }
}
