//! The sweep: one pass over a run's calls and commands in order of start, which finds what each had to wait for.
//!
//! It answers two questions, each with a tool of its own:
//!
//! - **What bounded the run?** Every thread and every command has a *path*: the chain of things, back to the start
//!   of the run, that it had to wait for. A call extends its thread's path. A command continues the path of
//!   whichever came last, its enqueue call or a command that it waited for. A wait that really waited swaps its
//!   thread's path for the awaited command's. The path of the work that ends last is the critical path.
//! - **Why did a device idle?** The *gap* before a command is split among the stages that the command was in
//!   meanwhile. For the stage before its enqueue, the thread's *ledger* tells how much went to which kind of call.
//!
//! A launch followed by `clFinish` goes through these files:
//!
//! 1. `calls` enters the enqueue call, and keeps an `Enqueue` with the thread's path and ledger.
//! 2. `commands` starts the kernel from that, and keeps an `Outcome`, which others can wait for.
//! 3. `gaps` explains the idle time before the kernel.
//! 4. `waits` returns from `clFinish`, and gives the thread the outcome's path.
//! 5. `ending` picks the critical path, once all steps are taken. If work never finished, `hangs` tells whether the
//!    path ends in that.
//!
//! Time in which a command may have run that the trace lacks is *doubtful*. Only the end of the trace tells whether
//! it lacks any, and so whether that time keeps its cause.

mod actors;
mod calls;
mod commands;
mod ending;
mod gaps;
mod hangs;
mod open_calls;
mod outcomes;
mod state;
mod waits;

use clscope_core::{Category, Context};

use self::actors::Pause;
pub use self::commands::{Delay, Launch};
pub use self::ending::Timeline;
pub use self::state::Sweep;
use super::part::Part;
use super::step::Step;

impl Sweep {
    /// Takes the next step in order of start. Returns what is known of it, if it is a command.
    pub fn step(&mut self, step: &Step, cx: &Context) -> Option<Launch> {
        if self.first_ns.is_none() {
            (self.first_ns, self.last_ns) = (Some(step.start_ns), step.start_ns);
        }
        if Some(step.start_ns) < self.lead.map(|(start_ns, _)| start_ns).or(self.first_ns) {
            self.lead = Some((step.start_ns, step.own_part().on(step.source)));
        }
        // A wait that returns at the very moment at which a marker ends has waited for it, so the marker goes first.
        let returned_by_ns = if step.is_command() { step.start_ns.saturating_sub(1) } else { step.start_ns };
        self.return_from_calls(returned_by_ns);
        self.tidy();
        if step.category == Category::RANGE {
            if step.is_pause() {
                self.add_pause(step, Part::NotCaptured);
            }
            return None;
        }
        self.last_ns = self.last_ns.max(step.end_ns);
        if step.untimed {
            self.periods.see_commands(step.work, step.category == Category::KERNEL, step.end_ns);
            self.add_pause(step, Part::Untimed);
            return None;
        }
        if step.is_command() {
            return Some(self.start_command(step, cx));
        }
        self.enter_call(step);
        None
    }

    fn add_pause(&mut self, step: &Step, part: Part) {
        let pause = Pause { start_ns: step.start_ns, end_ns: step.end_ns, part };
        self.processes.entry(step.process).or_default().add_pause(pause);
    }

    /// Has the devices remember their accounts, for a long command that has begun but comes later.
    pub fn checkpoint(&mut self, at_ns: i64) {
        self.checkpoint_ns = self.checkpoint_ns.max(Some(at_ns));
    }
}
