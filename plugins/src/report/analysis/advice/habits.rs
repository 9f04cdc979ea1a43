//! Watches each process for the habits that the rules are about.

use std::collections::BTreeMap;

use clscope_core::{Category, Context, Name, ObjectKind, Role, StackId, TrackId};
use foldhash::{HashMap, HashSet};

use crate::frames::NO_STACK;
use crate::recent::Recent;
use crate::report::analysis::labels::process_of;
use crate::report::analysis::sites::ByStack;
use crate::report::analysis::timeline::{Cause, Causes, Launch, Step};
use crate::report::analysis::totals::Totals;
use crate::report::span::{Spent, Worst};
use crate::work::{Work, between, grow, sum};

/// A kernel shorter than this costs about as much to launch as to run.
pub const TINY_KERNEL_NS: u64 = 20_000;
const TINY_TRANSFER_BYTES: u64 = 4096;
/// Host code of up to this much on average may be only there to prepare a call, as in Python.
const PREPARATION_NS: u64 = 200_000;
/// More host code than this in one piece is other work, whatever the average.
const LONGEST_PREPARATION_NS: u64 = 10_000_000;

/// A tiny kernel's longer launches were only interrupted, if at most one in this many is longer.
const SELDOM: u64 = 20;
/// An interruption takes no longer than this.
const LONGEST_INTERRUPTION_NS: u64 = 10_000_000;
/// The C library takes an allocation of this size from the system each time. It recycles smaller ones as a rule.
const NEVER_RECYCLED_BYTES: u64 = 32 << 20;
/// Of the pages of those, one in this many may be new all the same.
const RECYCLED: u64 = 10;
/// A release that takes longer than this may have given its pages back to the system.
const SLOW_RELEASE_NS: u64 = 20_000;

/// The idle time before some commands, in the parts that a remedy may remove.
#[derive(Clone, Copy, Default)]
pub struct Idle {
    /// Returning from a wait, submitting the command and launch latency.
    pub driver_ns: u64,
    /// The program's own code and its calls, other than builds.
    pub host_ns: u64,
    /// clscope's own work, during which the program would have gone on.
    pub tracer_ns: u64,
}

impl Idle {
    fn before(launch: &Launch) -> Self {
        // A first launch may include compiling its kernel, which no habit causes.
        if launch.is_first { Self::default() } else { Self::of(&launch.gap) }
    }

    fn of(gaps: &Causes) -> Self {
        Self {
            driver_ns: gaps.of(&[Cause::HostWaking, Cause::NotSubmitted, Cause::Launch]),
            host_ns: gaps.of(&[Cause::HostCode, Cause::HostCall, Cause::HostTransfer]),
            tracer_ns: gaps[Cause::Tracer],
        }
    }

    fn with_host_up_to(self, limit_ns: u64) -> Self {
        Self { host_ns: self.host_ns.min(limit_ns), ..self }
    }

    fn add(&mut self, other: Self) {
        grow(&mut self.driver_ns, other.driver_ns);
        grow(&mut self.host_ns, other.host_ns);
        grow(&mut self.tracer_ns, other.tracer_ns);
    }

    /// Joins each part with that of `other`.
    fn joined(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            driver_ns: join(self.driver_ns, other.driver_ns),
            host_ns: join(self.host_ns, other.host_ns),
            tracer_ns: join(self.tracer_ns, other.tracer_ns),
        }
    }

    pub fn total_ns(self) -> u64 {
        sum([self.driver_ns, self.host_ns, self.tracer_ns])
    }

    /// Without the host time that is more than it takes to prepare this many calls.
    pub fn preparing(self, calls: u64) -> Self {
        self.with_host_up_to(PREPARATION_NS.saturating_mul(calls))
    }
}

/// The part of the run in which a habit shows.
#[derive(Clone, Copy, Default)]
pub struct Extent(Option<(i64, i64)>);

impl Extent {
    fn include(&mut self, start_ns: i64, end_ns: i64) {
        let (first_ns, last_ns) = self.0.unwrap_or((start_ns, end_ns));
        self.0 = Some((first_ns.min(start_ns), last_ns.max(end_ns)));
    }

    pub fn ns(self) -> u64 {
        self.0.map_or(0, |(first_ns, last_ns)| between(first_ns, last_ns))
    }
}

/// The commands that fit one rule.
#[derive(Default)]
pub struct Suspects {
    pub count: u64,
    /// The idle time before them that may go away with the habit.
    pub idle: Idle,
    /// What the driver's part of that is at least.
    pub sure_ns: u64,
    /// The time of the commands themselves.
    pub own_ns: u64,
    pub extent: Extent,
    pub by_name: HashMap<Name, u64>,
    /// How many each stack is to blame for.
    pub stacks: ByStack,
    pub worst: Worst,
}

impl Suspects {
    fn add(&mut self, command: &Step, stack: StackId, idle: Idle) {
        self.stacks.add(stack, command.work.count);
        grow(&mut self.count, command.work.count);
        self.idle.add(idle);
        grow(&mut self.sure_ns, idle.driver_ns);
        grow(&mut self.own_ns, command.work.ns);
        self.extent.include(command.start_ns.saturating_sub_unsigned(idle.total_ns()), command.end_ns);
        grow(self.by_name.entry(command.name).or_default(), command.work.count);
        self.worst.consider(idle.total_ns(), command.span());
    }

    fn add_tiny(&mut self, command: &Step, launch: &Launch) {
        let mut idle = Idle::before(launch).with_host_up_to(LONGEST_PREPARATION_NS);
        if self.count == 0 {
            // The wait before the first of them was for other work.
            idle.driver_ns = idle.driver_ns.saturating_sub(launch.gap[Cause::HostWaking]);
        }
        self.add(command, command.stack, idle);
    }

    /// Takes the untimed commands of this name to fit the rule as often as the timed ones, which are `weight` times
    /// fewer than all.
    fn extend(&mut self, name: Name, weight: f64) {
        let Some(count) = self.by_name.get_mut(&name) else { return };
        let added = (*count as f64 * (weight - 1.0)).round() as u64;
        let growth = added as f64 / self.count.max(1) as f64;
        grow(count, added);
        grow(&mut self.count, added);
        let Idle { driver_ns, host_ns, tracer_ns } = &mut self.idle;
        for ns in [driver_ns, host_ns, tracer_ns, &mut self.sure_ns, &mut self.own_ns] {
            grow(ns, (*ns as f64 * growth) as u64);
        }
    }
}

/// The creations and releases of one kind of object.
#[derive(Default)]
pub struct Churn {
    pub created: u64,
    /// The time of all creations and releases.
    pub ns: u64,
    /// Creations with a launch or a release since the one before. Those of a program's set-up are not.
    pub repeats: Spent,
    /// The size of the repeats that lived to see a command, and of those among them that are never recycled.
    used_bytes: u64,
    large_bytes: u64,
    /// The size of the latest repeat, until a command is enqueued.
    unused_bytes: u64,
    slow_releases: u64,
    pub extent: Extent,
    /// How many repeats each stack made.
    pub stacks: ByStack,
    /// The idle time before each first command after a repeat, and whether that command is still to come.
    pub idle: Idle,
    awaits_command: bool,
    is_used: bool,
}

#[derive(Default)]
pub struct Habits {
    pub launches: u64,
    pub transfers: u64,
    pub kernel_names: HashSet<Name>,
    pub after_wait: Suspects,
    pub tiny_kernels: Suspects,
    /// The longer launches of each kernel that has had a tiny one, with the idle time before them.
    not_tiny: HashMap<Name, Work>,
    pub tiny_transfers: Suspects,
    /// The builds after the first, by function and program.
    pub rebuilds: HashMap<(Name, u64), Spent>,
    pub build_ns: u64,
    /// The time of making and releasing programs, which goes with their builds.
    pub program_ns: u64,
    /// The time of each stack's first builds and first launches, and of its further builds.
    pub build_stacks: ByStack,
    pub rebuild_stacks: ByStack,
    pub buffers: Churn,
    pub queues: Churn,
    pub kernels: Churn,
    /// The idle time before all commands.
    idle: Idle,
    /// When the last command ended, the wait for it returned, and the latest wait returned.
    last_command_ns: Option<i64>,
    awaited_ns: Option<i64>,
    last_wait_ns: Option<i64>,
}

/// What a thread has enqueued since it last waited, and before that.
#[derive(Clone, Copy, Default, PartialEq)]
enum Rhythm {
    #[default]
    Nothing,
    OneLaunch,
    More,
    /// It waited for one launch alone, and has moved no data since.
    Waited,
}

impl Rhythm {
    fn after(self, call: &Step) -> Self {
        match (call.role(), self) {
            (Role::LAUNCH, Self::Nothing | Self::Waited) => Self::OneLaunch,
            (Role::LAUNCH, _) => Self::More,
            (Role::ENQUEUE, Self::OneLaunch | Self::More) if !call.blocking => Self::More,
            (Role::ENQUEUE, _) | (Role::WAIT, Self::More) => Self::Nothing,
            (Role::WAIT, Self::OneLaunch) => Self::Waited,
            _ => self,
        }
    }
}

#[derive(Default)]
pub struct Watcher {
    pub processes: HashMap<TrackId, Habits>,
    /// By thread, with the stack of its last launch, transfer or wait.
    rhythms: Recent<(Rhythm, StackId), 4096>,
    /// The ids of launches that followed a needless wait, with the stack of that wait, until they start.
    after_wait: Recent<StackId, 4096>,
}

impl Watcher {
    pub fn call(&mut self, call: &Step) {
        if call.failed || call.role() == Role::OTHER {
            return;
        }
        if matches!(call.role(), Role::LAUNCH | Role::ENQUEUE | Role::WAIT) {
            let thread = u64::from(call.source.0) + 1;
            let (rhythm, last_stack) =
                self.rhythms.get(thread).copied().unwrap_or((Rhythm::Nothing, NO_STACK));
            if rhythm == Rhythm::Waited && call.role() == Role::LAUNCH {
                self.after_wait.insert(call.id, last_stack);
            }
            self.rhythms.insert(thread, (rhythm.after(call), call.stack));
        }
        let habits = self.processes.entry(call.process).or_default();
        if call.role() == Role::WAIT {
            habits.add_wait(call);
        } else if call.enqueues_work() {
            habits.buffers.unused_bytes = 0;
        }
        match call.role() {
            Role::LAUNCH => {
                (habits.buffers.is_used, habits.queues.is_used, habits.kernels.is_used) = (true, true, true);
            }
            Role::BUILD => habits.add_build(call),
            Role::CREATE | Role::RELEASE => match call.meaning.object {
                ObjectKind::QUEUE => habits.queues.add(call),
                ObjectKind::PROGRAM => grow(&mut habits.program_ns, call.work.ns),
                ObjectKind::KERNEL => habits.kernels.add(call),
                object if object.is_memory() => habits.buffers.add(call),
                _ => {}
            },
            _ => {}
        }
    }

    /// Lets the timed commands of a sampled run stand for the others.
    pub fn extend_to_untimed(&mut self, totals: &Totals, cx: &Context) {
        let mut counts: BTreeMap<(TrackId, Category, Name), [u64; 2]> = BTreeMap::new();
        for (command, runs) in &totals.commands {
            let key = (process_of(command.device, cx), command.category, command.name);
            let [all, timed] = counts.entry(key).or_default();
            grow(all, runs.durations.work().count);
            grow(timed, runs.durations.timed().count);
        }
        for ((process, category, name), [all, timed]) in
            counts.into_iter().filter(|(_, [all, timed])| all > timed)
        {
            let (habits, weight) =
                (self.processes.entry(process).or_default(), all as f64 / timed.max(1) as f64);
            if category == Category::KERNEL {
                grow(&mut habits.launches, all - timed);
                habits.after_wait.extend(name, weight);
                habits.tiny_kernels.extend(name, weight);
            } else if category == Category::TRANSFER {
                grow(&mut habits.transfers, all - timed);
                habits.tiny_transfers.extend(name, weight);
            }
        }
    }

    pub fn command(&mut self, command: &Step, launch: &Launch) {
        let Step { work, category, .. } = *command;
        let habits = self.processes.entry(command.process).or_default();
        if let Some(gaps) = &launch.withdrawn {
            habits.withdraw(Idle::of(gaps), command.start_ns);
        }
        habits.idle.add(Idle::of(&launch.gap));
        let idle = Idle::before(launch);
        habits.add_command(command, idle, launch.gap[Cause::HostWaking] > 0);
        if category == Category::KERNEL {
            grow(&mut habits.launches, work.count);
            habits.kernel_names.extend(launch.is_first.then_some(command.name));
            if launch.is_first {
                habits.build_stacks.add(command.stack, launch.latency_ns.unwrap_or(0));
            }
            if let Some(wait) = self.after_wait.remove(command.id) {
                // Without the wait, the host's work would hide behind a kernel like this one. It would also be
                // quicker, since a thread that never slept has warm caches and no driver thread to wake.
                habits.after_wait.add(command, wait, idle.with_host_up_to(sum([work.ns, idle.driver_ns])));
            }
            if !command.estimated && work.mean_ns() < TINY_KERNEL_NS {
                habits.tiny_kernels.add_tiny(command, launch);
            } else if work.mean_ns() < LONGEST_INTERRUPTION_NS
                && habits.tiny_kernels.by_name.contains_key(&command.name)
            {
                let ns = sum([work.ns, idle.preparing(work.count).total_ns()]);
                habits.not_tiny.entry(command.name).or_default().add(Work { ns, ..work });
            }
        } else if category == Category::TRANSFER {
            grow(&mut habits.transfers, work.count);
            if command.bytes().is_some_and(|bytes| bytes / work.count <= TINY_TRANSFER_BYTES) {
                habits.tiny_transfers.add_tiny(command, launch);
            }
        }
    }
}

impl Habits {
    /// The time of the tiny kernels' launches that an interruption made longer, with the idle time before them.
    pub fn interrupted_ns(&self) -> u64 {
        let tiny_count = |name| self.tiny_kernels.by_name.get(name).copied().unwrap_or(0);
        let seldom = self.not_tiny.iter().filter(|&(name, work)| work.count <= tiny_count(name) / SELDOM);
        sum(seldom.map(|(_, work)| work.ns))
    }

    /// If the last command is one of these, how much later the wait for it returned. No gap has that time.
    pub fn last_return_ns(&self, suspects: &Suspects) -> u64 {
        let end_ns =
            suspects.extent.0.map(|(_, end_ns)| end_ns).filter(|&ns| Some(ns) == self.last_command_ns);
        end_ns.zip(self.awaited_ns).map_or(0, |(end_ns, awaited_ns)| between(end_ns, awaited_ns))
    }

    /// Takes back idle time since `from_ns`, in which a long command turns out to have run. Which habits it was booked
    /// to is not known. So each may have lost all of it, and none keeps more than is left.
    fn withdraw(&mut self, withdrawn: Idle, from_ns: i64) {
        self.idle = self.idle.joined(withdrawn, u64::saturating_sub);
        for suspects in [&mut self.after_wait, &mut self.tiny_kernels, &mut self.tiny_transfers] {
            if suspects.extent.0.is_some_and(|(_, end_ns)| end_ns > from_ns) {
                suspects.sure_ns = suspects.sure_ns.saturating_sub(withdrawn.driver_ns);
                suspects.idle = suspects.idle.joined(self.idle, u64::min);
            }
        }
        for churn in [&mut self.buffers, &mut self.queues, &mut self.kernels] {
            churn.idle = churn.idle.joined(self.idle, u64::min);
        }
    }

    fn add_command(&mut self, command: &Step, idle: Idle, follows_wait: bool) {
        self.last_command_ns = self.last_command_ns.max(Some(command.end_ns));
        self.awaited_ns = self.last_wait_ns.filter(|&ns| Some(ns) >= self.last_command_ns);
        // After a wait the device has to be woken in any case. Only a new queue can make that slower.
        let for_objects = if follows_wait { Idle { driver_ns: 0, ..idle } } else { idle };
        for (churn, idle) in
            [(&mut self.buffers, for_objects), (&mut self.kernels, for_objects), (&mut self.queues, idle)]
        {
            if std::mem::take(&mut churn.awaits_command) {
                churn.idle.add(idle);
            }
        }
    }

    fn add_wait(&mut self, wait: &Step) {
        self.last_wait_ns = Some(wait.end_ns);
        if self.last_command_ns.is_some_and(|ns| between(ns, wait.start_ns) <= LONGEST_PREPARATION_NS) {
            self.awaited_ns.get_or_insert(wait.end_ns);
        }
    }

    fn add_build(&mut self, build: &Step) {
        grow(&mut self.build_ns, build.work.ns);
        let is_rebuild = build.program().is_some_and(|it| self.rebuilds.contains_key(&(build.name, it)));
        let stacks = if is_rebuild { &mut self.rebuild_stacks } else { &mut self.build_stacks };
        stacks.add(build.stack, build.work.ns);
        if let Some(program) = build.program() {
            let entry = self.rebuilds.entry((build.name, program));
            entry.and_modify(|rebuilds| rebuilds.add(&build.spent())).or_default();
        }
    }
}

impl Churn {
    /// How much of the repeats' memory may have been new from the system when a command first used it.
    pub fn fresh_bytes(&self) -> u64 {
        let mean_bytes = self.used_bytes / self.repeats.work.count.max(1);
        let returned_bytes = mean_bytes.saturating_mul(self.slow_releases);
        self.large_bytes.max(returned_bytes).max(self.used_bytes / RECYCLED).min(self.used_bytes)
    }

    fn add(&mut self, call: &Step) {
        let creates = call.role() == Role::CREATE;
        if creates && self.is_used && self.created > 0 {
            self.repeats.add(&Spent::new(Work::one(call.work.ns), call.span()));
            self.stacks.add(call.stack, 1);
            self.awaits_command = true;
            self.extent.include(call.start_ns, call.end_ns);
            self.unused_bytes = call.bytes().unwrap_or(0);
            grow(&mut self.used_bytes, self.unused_bytes);
            if self.unused_bytes >= NEVER_RECYCLED_BYTES {
                grow(&mut self.large_bytes, self.unused_bytes);
            }
        } else if !creates {
            self.used_bytes = self.used_bytes.saturating_sub(std::mem::take(&mut self.unused_bytes));
            self.slow_releases += u64::from(call.work.mean_ns() > SLOW_RELEASE_NS);
        }
        self.created += u64::from(creates);
        self.is_used = !creates;
        grow(&mut self.ns, call.work.ns);
    }
}
