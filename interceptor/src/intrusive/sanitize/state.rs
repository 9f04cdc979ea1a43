//! What the tool knows of the program, and how it records evidence.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use clscope_core::key;
use clscope_core::recording::format::{field, record, stacks};
use clscope_evidence::{Action, Command, Evidence, Fault, Settings};
use foldhash::{HashMap, HashSet};

use super::allocations::{Allocations, Reach};
use super::batch::{Batch, Sealed};
use super::claims::{Claim, Claims};
use super::devices::Device;
use super::history::{History, Meeting};
use super::order::{Bearing, Clock, News, Order, Step};
use super::programs::Programs;
use super::rehearser::Rehearser;
use super::subject::{NonFinite, Subject};
use super::verdicts::Verdicts;
use super::watches::Watches;
use super::workbench::Workbench;
use crate::api::{DispatchTable, Function, Handle};
use crate::capture::{self, Thread};
use crate::intrusive::call::Call;
use crate::intrusive::owned::Result;
use crate::intrusive::sub_buffers::UsedBuffers;
use crate::sys::sync::lock;

#[derive(Default)]
pub struct State {
    pub order: Order,
    pub history: History,
    pub watches: Watches,
    pub allocations: Allocations,
    /// By context and device.
    pub workbenches: HashMap<(u64, u64), Arc<Workbench>>,
    /// How many references the program has to each context.
    pub contexts: HashMap<u64, u32>,
    /// How often each kernel has been launched from each stack.
    pub launches_by_site: HashMap<(String, Option<u64>), u64>,
    /// The kernels that the program has allowed to follow pointers.
    pub indirect_kernels: HashSet<u64>,
    /// The batch that the next launch may join. A thread takes it out while it adds to it.
    pub open: Option<Batch>,
    /// The batches that have not been settled, oldest first.
    pub sealed: VecDeque<Sealed>,
    /// The launches that still have their inputs, oldest first.
    pub kept: VecDeque<Arc<Subject>>,
    /// A command that was not over in time. Waiting for those behind it would be in vain.
    pub stalled: Option<Arc<Step>>,
    /// For a writer and another command that were found to race, by their names and stacks, what the other did.
    pub known_races: HashMap<[(String, Option<u64>); 2], Action>,
    /// For each thread that is in a callback, what that shows to be complete.
    pub callbacks: HashMap<usize, Clock>,
    stacks: HashSet<u64>,
}

impl State {
    pub fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.sealed.iter().map(|sealed| &sealed.batch).chain(&self.open)
    }

    /// Whether the program's thread may wait a while for a command that it has just enqueued.
    pub fn may_wait_for(&self, step: &Step, thread: &Thread) -> bool {
        self.may_try_waiting_for(step, thread) && !self.order.may_be_gated(step)
    }

    /// The same where a result depends on the wait. Whether the driver holds the command back is then tried out, once.
    pub fn may_try_waiting_for(&self, step: &Step, thread: &Thread) -> bool {
        let holds_it_up = |stalled: &Arc<Step>| {
            let are_both_held = self.order.may_be_gated(stalled) && self.order.may_be_gated(step);
            (step.clock.has(stalled.point) || are_both_held) && !self.order.is_complete(stalled.point)
        };
        !(thread.is_in_callback()
            || self.order.is_gated(step)
            || self.stalled.as_ref().is_some_and(holds_it_up))
    }
}

pub struct Shared {
    pub settings: Settings,
    pub state: Mutex<State>,
    pub claims: Claims,
    pub programs: Programs,
    pub used_buffers: UsedBuffers,
    /// Where two uses that nothing orders meet.
    pub meetings: Verdicts<Option<Meeting>>,
    /// The evidence that a launch's result depends on poison.
    pub dependences: Verdicts<Vec<Evidence>>,
    /// What a launch still makes if its source names no NaN or infinity.
    pub non_finite: Verdicts<Option<NonFinite>>,
    /// What a launch makes beside the NaNs and infinities that it inherits.
    pub heirs: Verdicts<Option<NonFinite>>,
    /// What a launch makes beside those that it has from the bits of integers.
    pub from_integers: Verdicts<Option<NonFinite>>,
    pub rehearser: Rehearser,
    pub reference: Mutex<Option<Result<Arc<Device>>>>,
    /// The kernels that have not ended on that device.
    pub endless: Mutex<HashSet<String>>,
}

impl Shared {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            state: Mutex::default(),
            claims: Claims::default(),
            programs: Programs::default(),
            used_buffers: UsedBuffers::default(),
            meetings: Verdicts::default(),
            dependences: Verdicts::default(),
            non_finite: Verdicts::default(),
            heirs: Verdicts::default(),
            from_integers: Verdicts::default(),
            rehearser: Rehearser::new(),
            endless: Mutex::default(),
            reference: Mutex::default(),
        }
    }
}

/// The tool, as one thread uses it during one call.
#[derive(Clone, Copy)]
pub struct Sanitizer {
    pub shared: &'static Shared,
    pub thread: &'static Thread,
    pub function: Function,
}

impl Sanitizer {
    /// No driver is called while this is held.
    pub fn state(self) -> MutexGuard<'static, State> {
        lock(&self.shared.state)
    }

    pub fn looks_for(self, fault: Fault) -> bool {
        self.shared.settings.faults.contains(&fault)
    }

    pub fn record(self, evidence: &Evidence) {
        self.record_in(evidence, None);
    }

    fn record_in(self, evidence: &Evidence, stack: Option<u64>) {
        let json = serde_json::to_string(evidence).unwrap_or_default();
        self.thread.writer.fact(record::DETAIL, |body| {
            if let Some(stack) = stack {
                body.number(stacks::IN_STACK, stack);
            }
            body.number(field::NUMBER, self.function.op().into()).text(key::EVIDENCE, &json)
        });
    }

    pub fn skip(self, name: &str, fault: Option<Fault>, reason: &str) {
        if fault.is_none_or(|fault| self.looks_for(fault)) {
            self.record(&Evidence::Skipped { name: name.into(), fault, reason: reason.into() });
        }
    }

    /// The number of the stack that the call is made from.
    pub fn stack(self) -> Option<u64> {
        let number = capture::stacks::current(self.thread)?;
        let mut state = self.state();
        if state.stacks.insert(number) {
            self.record_in(&Evidence::Stack(number), Some(number));
        }
        Some(number)
    }

    /// The call as a command that is no launch.
    pub fn command(self) -> Command {
        Command {
            name: self.function.name().to_string_lossy().into(),
            stack: self.stack(),
            ..Command::default()
        }
    }

    /// The context and the device are alive.
    pub fn workbench(
        self,
        table: &'static DispatchTable,
        context: Handle,
        device: Handle,
    ) -> Result<Arc<Workbench>> {
        let key = (context as u64, device as u64);
        if let Some(known) = self.state().workbenches.get(&key) {
            return Ok(known.clone());
        }
        let new = Arc::new(Workbench::new(table, context, device)?);
        let mut state = self.state();
        // One for a context that the program has released would never be released itself.
        if state.contexts.contains_key(&key.0) {
            return Ok(state.workbenches.entry(key).or_insert_with(|| new.clone()).clone());
        }
        Ok(new)
    }

    /// Tells this thread from the others.
    pub fn thread_number(self) -> usize {
        std::ptr::from_ref(self.thread) as usize
    }

    /// Commands that are enqueued at the same moment in an out-of-order queue are not ordered, so those need none.
    pub fn claim(self, queue: u64, reach: &Reach) -> Claim<'static> {
        let is_out_of_order = self.state().order.is_out_of_order(queue);
        self.shared.claims.lay(queue, if is_out_of_order { Reach::NOTHING } else { reach.clone() })
    }

    /// Gives the command of a call its place in the ordering.
    pub fn enqueue(self, call: &Call<'_>, queue: u64, bearing: Bearing, command: Command) -> Arc<Step> {
        self.trust_callback();
        let wait_list = call.wait_list();
        self.flush_awaited(call, queue, &wait_list);
        self.state().order.enqueue(queue, &wait_list, bearing, command)
    }

    /// Makes the call, unless it has been made, and notes its event. Says whether it has succeeded.
    pub fn conclude(self, call: &mut Call<'_>, step: &Arc<Step>) -> bool {
        let has_succeeded = call.finish().error == 0;
        let place = call.handle("event").cast::<u64>();
        let mut state = self.state();
        if !has_succeeded {
            state.history.withdraw(|point| point == step.point);
        } else if !place.is_null() {
            // SAFETY: the event has just been written there.
            state.order.add_event(unsafe { place.read() }, step.clone());
        }
        let has_overflowed = std::mem::take(&mut state.order.has_overflowed)
            | std::mem::take(&mut state.history.has_overflowed);
        drop(state);
        if has_overflowed {
            let reason = "so many commands were in flight that it was held only against the latest";
            self.skip(&step.command.name, Some(Fault::Race), reason);
        }
        has_succeeded
    }

    /// Flushes the other queues whose commands a new one in `queue` waits for. We may wait for that one before the
    /// program gets to flush them. Races are found from the program's own flushes, so this hides none.
    fn flush_awaited(self, call: &Call<'_>, queue: u64, wait_list: &[u64]) {
        let state = self.state();
        let awaited = wait_list.iter().filter_map(|&event| state.order.step_of(event));
        let needs_flush =
            |it: &Arc<Step>| state.order.is_unflushed(it) && state.may_wait_for(it, self.thread);
        let queues: BTreeSet<_> = awaited.filter(needs_flush).map(|it| it.queue).collect();
        drop(state);
        for other in queues.into_iter().filter(|&other| other != queue) {
            // SAFETY: the program has not released this queue, and holds one of its events during this call.
            unsafe { call.table.loader().clFlush(other as Handle) };
        }
    }

    /// The host has awaited these commands.
    pub fn learn(self, clock: &Clock) {
        self.learn_by(clock, News::Awaited);
    }

    /// A callback that enqueues a command or sets a user event is plainly meant to order that after its own command.
    pub fn trust_callback(self) {
        if !self.thread.is_in_callback() {
            return;
        }
        let complete = self.state().callbacks.get(&self.thread_number()).cloned();
        if let Some(complete) = complete {
            self.learn(&complete);
        }
    }

    /// The host now knows that these commands are complete.
    pub fn learn_by(self, clock: &Clock, news: News) {
        let mut guard = self.state();
        let State { order, history, watches, .. } = &mut *guard;
        let unflushed = order.learn(clock, news).into_iter().map(|(waiter, awaited)| Evidence::Unflushed {
            waiter: waiter.command.clone(),
            awaited: awaited.command.clone(),
        });
        history.retire(order);
        // The lock keeps another thread from returning from its wait, and reusing the memory, before it is checked.
        let evidence: Vec<_> =
            unflushed.chain(watches.end(|watch| order.is_complete(watch.step.point))).collect();
        drop(guard);
        if self.looks_for(Fault::Race) {
            evidence.iter().for_each(|evidence| self.record(evidence));
        }
    }
}
