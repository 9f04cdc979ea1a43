//! Host calls in the replay: what a thread continues from, and what its waits end with.

use std::rc::Rc;

use clscope_core::Category;

use super::{Outcome, Sweep, Ticket};
use crate::report::timeline::thread::{Ledger, Thread};
use crate::report::timeline::{Cause, Part, Role, Step};

impl Sweep {
    pub(super) fn enter_call(&mut self, call: &Step) {
        let origin = self.origin();
        self.last_call = (call.process, call.name);
        let process = self.processes.entry(call.process).or_default();
        // A trace does not show threads being started and joined. A new thread continues from the call that
        // returned last, and so does one that was silent since before that call's thread began.
        let silent_from = self.threads.get(&call.source).map(|thread| (thread.path.end_ns, thread.in_call));
        let others = process.neighbours.iter().flatten().filter(|&&other| other != call.source);
        let parent = (others.filter_map(|other| self.threads.get(other)))
            .filter(|other| {
                silent_from.is_none_or(|(ns, in_call)| !in_call && !other.in_call && other.first_ns >= ns)
            })
            .max_by_key(|other| (!other.in_call, other.path.end_ns))
            .map(|parent| (parent.path.clone(), parent.ledger.clone()));
        process.neighbours[0].get_or_insert(call.source);
        let thread = self.threads.entry(call.source).or_insert_with(|| {
            let mut path = origin;
            path.extend(Part::NotCaptured, call.start_ns);
            Thread {
                path,
                ledger: Ledger::default(),
                first_ns: call.start_ns,
                in_call: false,
                polled_ns: None,
            }
        });
        let is_nested = std::mem::replace(&mut thread.in_call, true);
        if !is_nested {
            if let Some((path, ledger)) = parent {
                thread.path = path;
                if silent_from.is_none() {
                    thread.ledger = ledger;
                }
            }
            let free_ns = thread.path.end_ns.saturating_add(call.tracer_ns.into()).min(call.start_ns);
            thread.ledger.book(Cause::Tracer, thread.path.end_ns, free_ns, &process.idle_from);
            thread.path.extend(Part::Tracer, free_ns);
            process.bridge(&mut thread.path, Part::HostCode, call.start_ns);
            self.calls.insert((call.end_ns, self.steps), call.clone());
        }
        if let (Role::Signal, Some(id)) = (call.role, call.detail) {
            let blocker = (call.start_ns, Cause::UserEvent);
            let outcome = Outcome { path: thread.path.clone(), blocker, is_kernel: false, is_sync: true };
            self.outcomes.insert(id, Rc::new(outcome));
        } else if call.id != 0 && !call.failed {
            let Step { source, process, name, start_ns, end_ns, blocking, .. } = *call;
            let (path, spent) = (thread.path.clone(), thread.ledger.spent);
            self.tickets.insert(
                call.id,
                Ticket { path, spent, thread: source, process, name, start_ns, end_ns, blocking },
            );
        }
    }

    /// Ends the calls that have returned by `now_ns`.
    pub(super) fn return_from_calls(&mut self, now_ns: i64) {
        while let Some(first) = self.calls.first_entry().filter(|first| first.key().0 <= now_ns) {
            let call = first.remove();
            self.return_from(&call);
        }
    }

    fn return_from(&mut self, call: &Step) {
        let (Some(process), Some(thread)) =
            (self.processes.get_mut(&call.process), self.threads.get_mut(&call.source))
        else {
            return;
        };
        let anything = || process.commands.ended_by(call.end_ns);
        let (awaited, since_ns) = match call.role {
            Role::Wait if !call.waits_for.is_empty() => {
                let listed = call.waits_for.iter().filter_map(|&id| self.outcomes.get(id));
                (listed.max_by_key(|outcome| outcome.path.end_ns), call.start_ns)
            }
            Role::Wait => {
                let queue = |number| self.queues.get(process.queues.get(&number)?)?.ended_by(call.end_ns);
                (call.detail.map_or_else(anything, queue), call.start_ns)
            }
            Role::Poll => {
                (thread.polled_ns.and_then(|_| anything()), thread.polled_ns.unwrap_or(call.start_ns))
            }
            _ if call.id == 0 => (None, call.start_ns),
            _ => (self.outcomes.get(call.id).filter(|own| !own.is_kernel), call.start_ns),
        };
        let awaited = awaited.filter(|it| since_ns < it.path.end_ns && it.path.end_ns <= call.end_ns);

        let mut from_ns = call.start_ns;
        if let Some(awaited) = awaited {
            thread.path = awaited.path.clone();
            if call.role == Role::Wait {
                from_ns = awaited.blocker.0.clamp(call.start_ns, call.end_ns);
                thread.ledger.book(awaited.blocker.1, call.start_ns, from_ns, &process.idle_from);
            }
        }
        let cause = match call.role {
            Role::Build => Cause::HostBuild,
            Role::Wait => Cause::HostWaking,
            _ if call.blocking => Cause::HostTransfer,
            _ => Cause::HostCall,
        };
        thread.ledger.book(cause, from_ns, call.end_ns, &process.idle_from);
        thread.path.extend(Part::HostCode, call.start_ns);
        thread.path.extend(Part::Slice(Category::CALL, call.name), call.end_ns);
        (thread.in_call, thread.polled_ns) = (false, (call.role == Role::Poll).then_some(call.start_ns));
        if process.neighbours[1] != Some(call.source) {
            process.neighbours[2] = process.neighbours[1].replace(call.source);
        }
        Self::consider(&mut self.longest, &thread.path, call.process);
    }
}
