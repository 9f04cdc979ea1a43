//! The rules: when each is broken, and what its remedy may save.
//!
//! The most that a remedy saves is the sum of all that can go away with the habit: its calls and commands, the
//! host code that prepares them, and the time in which they leave the device idle. It is never more than the time
//! that the remedy touches, which leaves out the work of other commands. The least is a part of the time that the
//! habit surely causes on the way to the end of the run.
//!
//! The benchmark's `advice` section checks both against measured savings.

use std::cmp::Reverse;

use clscope_core::{Context, Meaning, ObjectKind, Role};

use super::habits::{Churn, Habits, Idle, Suspects, TINY_KERNEL_NS};
use crate::report::analysis::critical_path::CriticalPath;
use crate::report::analysis::sites::ByStack;
use crate::report::analysis::timeline::{Bound, Part};
use crate::report::span::{Spent, Worst};
use crate::units::{count, counted, time};
use crate::work::{HOST_SPREAD, Work, sum};

/// This many tiny commands are many.
const MANY: u64 = 200;
/// This many repeats are a loop.
const LOOP: u64 = 20;
/// Builds are costly from this time on, if they also take this fraction of the run.
const COSTLY_BUILDS_NS: u64 = 100_000_000;
const COSTLY_BUILDS_SHARE: f64 = 0.1;
/// The part of the sure cost that is promised. What replaces the habit has a cost of its own.
const PROMISED: f64 = 0.25;
/// The first use of a new buffer faults its pages in. A fault takes less than 10 µs, even in a virtual machine.
const FIRST_USE_NS_PER_BYTE: f64 = 10_000.0 / 4096.0;

pub struct Rule {
    pub key: &'static str,
    pub title: &'static str,
    pub remedy: &'static str,
    /// The stacks that are to blame.
    pub stacks: fn(&Habits) -> &ByStack,
    pub check: fn(&Case<'_>) -> Option<Breach>,
}

/// One process, and the run that it is part of.
pub struct Case<'a> {
    pub habits: &'a Habits,
    /// How many devices it used.
    pub devices: u64,
    pub path: &'a CriticalPath,
    pub wall_ns: u64,
    /// Whether the trace has all that happened between two commands.
    pub has_true_gaps: bool,
    pub cx: &'a Context,
}

impl Case<'_> {
    fn bound_by_ns(&self, bound: Bound) -> u64 {
        self.path.breakdown.get(&bound).map_or(0, |share| share.all.work.ns)
    }

    /// The run without its builds, which no change to a loop shortens.
    fn without_builds_ns(&self) -> u64 {
        self.wall_ns.saturating_sub(self.bound_by_ns(Bound::Builds))
    }
}

/// How a rule is broken.
pub struct Breach {
    pub count: u64,
    pub at_least_ns: u64,
    pub at_most_ns: u64,
    pub evidence: String,
    pub worst: Worst,
}

impl Breach {
    fn new(count: u64, [sure_ns, possible_ns]: [u64; 2], worst: Worst, evidence: String) -> Self {
        Self { count, at_least_ns: scaled(sure_ns, PROMISED), at_most_ns: possible_ns, evidence, worst }
    }

    /// No remedy saves more than the time that it touches.
    fn within(self, touched_ns: u64) -> Self {
        Self { at_most_ns: self.at_most_ns.min(touched_ns), ..self }
    }
}

/// The one rule that is about start-up, not about what a program does again and again.
pub const COSTLY_BUILDS: &str = "costly-builds";

pub const RULES: [Rule; 8] = [
    Rule {
        key: "wait-after-launch",
        title: "A wait after every launch",
        remedy: "Enqueue ahead and wait once: an in-order queue keeps the order by itself.",
        stacks: |habits| &habits.after_wait.stacks,
        check: |case| {
            let what = "came straight after a wait for the one before";
            let all = counted(case.habits.launches, "kernel");
            let suspects = &case.habits.after_wait;
            commands(case, suspects, LOOP, suspects.idle, 0, &all, what)
        },
    },
    Rule {
        key: "tiny-kernels",
        title: "Many tiny kernels",
        remedy: "Give each launch more work, or fuse the kernels.",
        stacks: |habits| &habits.tiny_kernels.stacks,
        check: |case| {
            let what = format!("ran for less than {}", time(TINY_KERNEL_NS));
            let (suspects, all) = (&case.habits.tiny_kernels, counted(case.habits.launches, "kernel"));
            let own_ns = sum([suspects.own_ns, case.habits.interrupted_ns()]);
            commands(case, suspects, MANY, suspects.idle.preparing(suspects.count), own_ns, &all, &what)
        },
    },
    Rule {
        key: "tiny-transfers",
        title: "Many tiny transfers",
        remedy: "Gather the data and move it in one transfer.",
        stacks: |habits| &habits.tiny_transfers.stacks,
        check: |case| {
            let (suspects, all) = (&case.habits.tiny_transfers, counted(case.habits.transfers, "transfer"));
            let idle = suspects.idle.preparing(suspects.count);
            commands(case, suspects, MANY, idle, suspects.own_ns, &all, "moved 4 KiB or less")
        },
    },
    Rule {
        key: "repeated-build",
        title: "The same program is built again",
        remedy: "Build it once and keep the cl_program.",
        stacks: |habits| &habits.rebuild_stacks,
        check: repeated_builds,
    },
    Rule {
        key: COSTLY_BUILDS,
        title: "Builds take much of the run",
        remedy: "Keep the driver's kernel cache between runs, or save and load the programs' binaries.",
        stacks: |habits| &habits.build_stacks,
        check: costly_builds,
    },
    Rule {
        key: "buffers-in-loop",
        title: "Buffers are created in a loop",
        remedy: "Create them once and reuse them.",
        stacks: |habits| &habits.buffers.stacks,
        check: |case| in_loop(case, &case.habits.buffers, "buffer", 0, ObjectKind::is_memory),
    },
    Rule {
        key: "queues-in-loop",
        title: "Queues are created in a loop",
        remedy: "Keep a few queues and reuse them.",
        stacks: |habits| &habits.queues.stacks,
        check: |case| in_loop(case, &case.habits.queues, "queue", 0, |object| object == ObjectKind::QUEUE),
    },
    Rule {
        key: "kernels-in-loop",
        title: "Kernels are created in a loop",
        remedy: "Create each once and only set its arguments.",
        stacks: |habits| &habits.kernels.stacks,
        check: |case| {
            let needed = case.habits.kernel_names.len() as u64;
            in_loop(case, &case.habits.kernels, "kernel object", needed, |object| {
                object == ObjectKind::KERNEL
            })
        },
    },
];

fn scaled(ns: u64, factor: f64) -> u64 {
    (ns as f64 * factor) as u64
}

/// A rule that `suspects` break if there are at least `least` of them. Its remedy may remove this `idle` time, and
/// `own_ns` of the commands themselves.
fn commands(
    case: &Case<'_>,
    suspects: &Suspects,
    least: u64,
    idle: Idle,
    own_ns: u64,
    all: &str,
    what: &str,
) -> Option<Breach> {
    let names = suspects.by_name.iter().map(|(&name, &count)| (Reverse(count), case.cx.name(name)));
    let (Reverse(most), name) = names.min().filter(|_| case.has_true_gaps && suspects.count >= least)?;
    let evidence = format!("{} of {all} {what}; {} of those are {name}.", count(suspects.count), count(most));
    let return_ns = case.habits.last_return_ns(suspects);
    let cost_ns = [suspects.sure_ns, sum([idle.total_ns(), own_ns, return_ns])];
    let other_kernels_ns = case.bound_by_ns(Bound::Kernels).saturating_sub(own_ns.max(suspects.own_ns));
    let loop_ns = sum([suspects.extent.ns(), return_ns]);
    let touched_ns = loop_ns.min(case.without_builds_ns().saturating_sub(other_kernels_ns));
    Some(Breach::new(suspects.count, cost_ns, suspects.worst, evidence).within(touched_ns))
}

/// The part of `ns` that is on the critical path, if that has its fair share of these calls' `total_ns`.
fn on_path(case: &Case<'_>, ns: u64, total_ns: u64, wanted: impl Fn(Meaning) -> bool) -> u64 {
    scaled(ns, crate::units::share(case.path.calls_ns(wanted), total_ns).min(1.0))
}

/// The builds beyond one for each device, and the count and the hash of the program with the most.
fn needless_builds(case: &Case<'_>) -> (Spent, (u64, u64)) {
    let (mut needless, mut most) = (Spent::default(), (0, 0));
    for (&(_, program), rebuilds) in &case.habits.rebuilds {
        let count = (rebuilds.work.count + 1).saturating_sub(case.devices.max(1));
        if count > 0 {
            needless.add(&Spent { work: Work { count, ns: rebuilds.work.mean_ns() * count }, ..*rebuilds });
            most = most.max((rebuilds.work.count + 1, program));
        }
    }
    (needless, most)
}

fn repeated_builds(case: &Case<'_>) -> Option<Breach> {
    let (needless, (times, program)) = needless_builds(case);
    let Work { count: builds, ns } = needless.work;
    let evidence = format!(
        "{} had the source and options of an earlier one; program {program:016x} was built {} times.",
        counted(builds, "build"),
        count(times)
    );
    let sure_ns = on_path(case, ns, case.habits.build_ns, |meaning| meaning.role == Role::BUILD);
    // This remedy saves just the builds, so their top must allow for a run in which they take longer.
    let [possible_ns, touched_ns] =
        [scaled(ns, 1.0 + HOST_SPREAD), case.habits.build_ns].map(|ns| sum([ns, case.habits.program_ns]));
    (builds > 0)
        .then(|| Breach::new(builds, [sure_ns, possible_ns], needless.longest, evidence).within(touched_ns))
}

fn costly_builds(case: &Case<'_>) -> Option<Breach> {
    let builds =
        case.path.spent_on(|part| matches!(part, Part::Call(_, meaning) if meaning.role == Role::BUILD));
    let build_ns = builds.work.ns.min(case.habits.build_ns).saturating_sub(needless_builds(case).0.work.ns);
    let first_launches = case.path.spent_on(|part| matches!(part, Part::FirstLaunch(_)));
    let binaries =
        case.path.spent_on(|part| matches!(part, Part::Call(_, meaning) if meaning.role == Role::INSPECT));
    let all_ns = sum([build_ns, binaries.work.ns, first_launches.work.ns]);
    if all_ns < COSTLY_BUILDS_NS.max(scaled(case.wall_ns, COSTLY_BUILDS_SHARE)) {
        return None;
    }
    let mut evidence =
        format!("The run waited {} for {}", time(builds.work.ns), counted(builds.work.count, "build"));
    if binaries.work.ns > 0 {
        evidence += &format!(", {} for binaries", time(binaries.work.ns));
    }
    if first_launches.work.ns > 0 {
        let kernels = counted(first_launches.work.count, "kernel");
        evidence += &format!(", and {} for the first launch of {kernels}", time(first_launches.work.ns));
    }
    let mut worst = builds.longest;
    worst.merge(binaries.longest);
    worst.merge(first_launches.longest);
    let possible_ns = sum([all_ns, case.habits.program_ns]);
    Some(Breach::new(builds.work.count, [build_ns, possible_ns], worst, evidence + "."))
}

/// A rule about objects of which a program may create `needed` as it goes.
fn in_loop(
    case: &Case<'_>,
    churn: &Churn,
    noun: &str,
    needed: u64,
    is_such: fn(ObjectKind) -> bool,
) -> Option<Breach> {
    let repeats = churn.repeats.work.count;
    if repeats < LOOP + needed {
        return None;
    }
    let calls_ns = churn.ns / churn.created * repeats;
    let sure_ns = on_path(case, calls_ns, churn.ns, |meaning| is_such(meaning.object));
    let in_commands = case
        .path
        .spent_on(|part| matches!(part.bound(), Bound::Kernels | Bound::Transfers | Bound::Launches));
    let first_use_ns = scaled(churn.fresh_bytes(), FIRST_USE_NS_PER_BYTE).min(in_commands.work.ns);
    // The idle time holds these calls too, as far as they kept the device waiting. The rest of it may go to
    // preparing each creation and release, to setting a new kernel's arguments, and to waking the device again.
    let beside_calls = Idle { host_ns: churn.idle.host_ns.saturating_sub(calls_ns), ..churn.idle };
    let possible_ns = sum([calls_ns, beside_calls.preparing(2 * repeats).total_ns(), first_use_ns]);
    let all = counted(churn.created, noun);
    let evidence =
        format!("{} of {all} were created between launches or straight after a release.", count(repeats));
    // The last object is used and released after the last creation, which takes one more round.
    let loop_ns = sum([churn.extent.ns(), churn.extent.ns() / (repeats - 1)]);
    let breach = Breach::new(repeats, [sure_ns, possible_ns], churn.repeats.longest, evidence);
    Some(breach.within(loop_ns.min(case.without_builds_ns())))
}
