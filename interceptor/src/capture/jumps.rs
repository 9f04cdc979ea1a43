//! Follows a thread that leaves a call without returning from it, so that its later calls are still recorded.
//!
//! This may run in a signal handler, so it allocates nothing unless the thread's slab is full.

use clscope_core::recording::format::{field, record};

use super::thread::Thread;
use crate::config::complain;
use crate::recorder::Inside;
use crate::sys::clock;
use crate::sys::jumps::Jump;

impl Thread {
    /// Ends the calls and the callback that `jump` is about to abandon.
    pub fn follow_jump(&self, jump: Jump) {
        let writer = &self.writer;
        if self.is_given_up() {
            return;
        }
        if writer.inside.get().is_ours() {
            if self.is_left_by(jump) {
                self.give_up();
            }
            return;
        }
        if let Some(callback) = self.callback.get() {
            self.abandon_call(jump, callback.outer.in_callback());
            if !jump.leaves(callback.stack_address) {
                return;
            }
            self.forget_callback();
            // Work of ours holds no lock across a callback, so the thread can go on without it.
            writer.inside.set(if callback.outer.is_ours() { Inside::NOTHING } else { callback.outer });
        }
        self.abandon_call(jump, Inside::NOTHING);
        // A signal may have come between a call's return and its record.
        if !writer.inside.get().has_open_call() {
            writer.stream.close_call();
        }
    }

    /// Has the calls of the exit handlers recorded, like those of a callback. The call that they are in stays open.
    pub fn follow_exit(&self) {
        match self.writer.inside.get() {
            inside if inside.is_ours() => self.give_up(),
            inside => self.writer.inside.set(inside.in_callback()),
        }
    }

    /// For a signal handler that leaves work of ours. That may hold a lock, so the thread stays untraced.
    fn give_up(&self) {
        // ThreadSanitizer has stopped ignoring the thread for the handler, and would abort if told to once more.
        self.writer.inside.set(Inside::GIVEN_UP);
        self.session.log.distrust_lock();
        self.session.log.count_loss();
        self.writer.stream.close_call();
    }

    /// Tells the user of the calls that a thread which is ending has lost. Says whether it may still append records.
    pub fn check_end(&self) -> bool {
        let inside = self.writer.inside.get();
        if inside.is_ours() || inside.is_given_up() {
            complain(
                "a thread left clscope's own code without returning, as a signal handler can; any later calls of that \
                 thread are not in the trace",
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

    /// Whether `jump` leaves the untraced code that is running.
    fn is_left_by(&self, jump: Jump) -> bool {
        self.writer.inside.get().stack_address().is_some_and(|address| jump.leaves(address))
    }

    /// Ends the innermost call, if `jump` leaves it. The thread was in `outer` before.
    fn abandon_call(&self, jump: Jump, outer: Inside) {
        let writer = &self.writer;
        if !self.is_left_by(jump) {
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
