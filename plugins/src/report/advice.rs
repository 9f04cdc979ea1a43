//! Habits that cost time, with the evidence for each.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_core::{Category, Context, Name, TrackId};
use foldhash::{HashMap, HashSet};

use super::labels::{Labels, process_of};
use super::table::{Table, row};
use super::timeline::{Cause, Launch, Object, Role, Step, Sweep};
use crate::units::{count, counted, time};
use crate::work::{Work, grow, sum};

/// A kernel shorter than this costs about as much to launch as to run.
const TINY_KERNEL_NS: u64 = 20_000;
const TINY_TRANSFER_BYTES: u64 = 4096;
/// This many tiny commands are many.
const MANY: u64 = 200;
/// This many repeats are a loop.
const LOOP: u64 = 20;
/// Advice on commands must be worth at least the devices' busy time divided by this.
const NEGLIGIBLE: u64 = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    WaitAfterLaunch,
    TinyKernels,
    TinyTransfers,
    RepeatedBuild,
    BuffersInLoop,
    QueuesInLoop,
    KernelsInLoop,
}

impl Rule {
    /// Its key, its title and its remedy.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::WaitAfterLaunch => [
                "wait-after-launch",
                "A wait after every launch",
                "Enqueue ahead and wait once: an in-order queue keeps the order by itself.",
            ],
            Self::TinyKernels => {
                ["tiny-kernels", "Many tiny kernels", "Give each launch more work, or fuse the kernels."]
            }
            Self::TinyTransfers => {
                ["tiny-transfers", "Many tiny transfers", "Gather the data and move it in one transfer."]
            }
            Self::RepeatedBuild => [
                "repeated-build",
                "The same program is built again",
                "Build it once and keep the cl_program.",
            ],
            Self::BuffersInLoop => {
                ["buffers-in-loop", "Buffers are created in a loop", "Create them once and reuse them."]
            }
            Self::QueuesInLoop => {
                ["queues-in-loop", "Queues are created in a loop", "Keep a few queues and reuse them."]
            }
            Self::KernelsInLoop => [
                "kernels-in-loop",
                "Kernels are created in a loop",
                "Create each once and only set its arguments.",
            ],
        }
    }
}

/// How often one kernel or kind of transfer ran, and the runs that fit each rule with the time that they cost.
#[derive(Default)]
struct Suspect {
    runs: u64,
    after_wait: Work,
    tiny: Work,
}

/// The creations and releases of one kind of object.
#[derive(Default)]
struct Churn {
    created: u64,
    ns: u64,
    /// Creations with a launch or a release since the one before. Those of a program's set-up are not.
    repeats: u64,
    used: bool,
}

#[derive(Default)]
struct Habits {
    suspects: HashMap<(Category, Name), Suspect>,
    /// By function and program: the first build's time, and all builds.
    builds: HashMap<(Name, u64), (u64, Work)>,
    churn: [Churn; 3],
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

#[derive(Default)]
pub struct Advice {
    processes: HashMap<TrackId, Habits>,
    threads: HashMap<TrackId, Rhythm>,
    /// The ids of launches that followed a needless wait, until they start.
    after_wait: HashSet<u64>,
}

impl Advice {
    pub fn call(&mut self, call: &Step) {
        if call.failed || matches!(call.role, Role::Other | Role::Mark | Role::Poll | Role::Signal) {
            return;
        }
        let habits = self.processes.entry(call.process).or_default();
        let rhythm = self.threads.entry(call.source).or_default();
        match call.role {
            Role::Launch => {
                if *rhythm == Rhythm::Waited {
                    self.after_wait.insert(call.id);
                }
                let is_first = matches!(rhythm, Rhythm::Nothing | Rhythm::Waited);
                *rhythm = if is_first { Rhythm::OneLaunch } else { Rhythm::More };
                habits.churn.iter_mut().for_each(|churn| churn.used = true);
            }
            Role::Move if *rhythm == Rhythm::OneLaunch && !call.blocking => *rhythm = Rhythm::More,
            Role::Move if *rhythm != Rhythm::More || call.blocking => *rhythm = Rhythm::Nothing,
            Role::Wait if *rhythm == Rhythm::More => *rhythm = Rhythm::Nothing,
            Role::Wait if *rhythm == Rhythm::OneLaunch => *rhythm = Rhythm::Waited,
            Role::Build => {
                if let Some(program) = call.detail {
                    let builds =
                        habits.builds.entry((call.name, program)).or_insert((call.work.ns, Work::default()));
                    builds.1.add(call.work);
                }
            }
            Role::Create(object) | Role::Release(object) => {
                let churn = &mut habits.churn[object as usize];
                let creates = call.role == Role::Create(object);
                churn.repeats += u64::from(creates && churn.used && churn.created > 0);
                churn.created += u64::from(creates);
                churn.used = !creates;
                grow(&mut churn.ns, call.work.ns);
            }
            _ => {}
        }
    }

    pub fn command(&mut self, command: &Step, launch: &Launch) {
        let Step { work, category, .. } = *command;
        let habits = self.processes.entry(command.process).or_default();
        let suspect = habits.suspects.entry((category, command.name)).or_default();
        grow(&mut suspect.runs, work.count);
        let gap = &launch.gap;
        if command.id != 0 && self.after_wait.remove(&command.id) {
            let own = sum([Cause::HostWaking, Cause::NotSubmitted, Cause::Launch].map(|cause| gap[cause]));
            // Without the wait, the host's work would hide behind a kernel like this one.
            let hidden = sum([gap[Cause::HostCode], gap[Cause::HostCall]]).min(work.ns);
            suspect.after_wait.add(Work::one(sum([own, hidden])));
        }
        let overhead_ns = launch.call_ns.max(sum([gap[Cause::NotSubmitted], gap[Cause::Launch]]));
        if category == Category::KERNEL && !command.estimated && work.mean_ns() < TINY_KERNEL_NS {
            suspect.tiny.add(Work { ns: overhead_ns, ..work });
        } else if category == Category::TRANSFER
            && command.detail.is_some_and(|bytes| bytes / work.count <= TINY_TRANSFER_BYTES)
        {
            suspect.tiny.add(Work { ns: overhead_ns.max(work.ns), ..work });
        }
    }

    /// One row for each rule that is broken, about the process where it costs the most.
    pub fn table(&self, sweep: &Sweep, labels: &Labels<'_>) -> Table {
        let mut devices: HashMap<TrackId, Work> = HashMap::default();
        for (track, device) in sweep.devices() {
            devices.entry(process_of(track, labels.cx)).or_default().add(Work::one(device.busy.ns));
        }
        let mut broken: BTreeMap<Rule, Vec<_>> = BTreeMap::new();
        for (process, habits) in &self.processes {
            let devices = devices.get(process).copied().unwrap_or_default();
            for (rule, work, evidence) in habits.findings(devices, labels.cx) {
                broken.entry(rule).or_default().push((
                    Reverse(work.ns),
                    labels.of(*process),
                    work.count,
                    evidence,
                ));
            }
        }
        let rows = broken.into_iter().filter_map(|(rule, found)| {
            let others = found.len() as u64 - 1;
            let (Reverse(ns), process, times, mut evidence) = found.into_iter().min()?;
            if others > 0 {
                evidence += &format!(" That is in {process}; {} more do the same.", count(others));
            }
            let [key, title, remedy] = rule.words();
            Some(row![key, title, ns, times, process, evidence, remedy])
        });
        let columns = ["rule", "title", "at_stake_ns", "count", "process", "evidence", "remedy"];
        Table::new(&[&columns.map(|key| (key, ""))], rows).ranked_by("at_stake_ns")
    }
}

impl Habits {
    /// Each broken rule, with how often it was broken, the time at stake and the evidence.
    fn findings(&self, devices: Work, cx: &Context) -> Vec<(Rule, Work, String)> {
        let mut findings = Vec::new();
        let short = format!("ran for less than {}", time(TINY_KERNEL_NS));
        for (rule, category, least, what) in [
            (Rule::WaitAfterLaunch, Category::KERNEL, LOOP, "came straight after a wait for the one before"),
            (Rule::TinyKernels, Category::KERNEL, MANY, &short),
            (Rule::TinyTransfers, Category::TRANSFER, MANY, "moved 4 KiB or less"),
        ] {
            let (mut found, mut runs, mut names) = (Work::default(), 0, Vec::new());
            for (&(_, name), suspect) in self.suspects.iter().filter(|(key, _)| key.0 == category) {
                let work = if rule == Rule::WaitAfterLaunch { suspect.after_wait } else { suspect.tiny };
                found.add(work);
                grow(&mut runs, suspect.runs);
                names.push((Reverse(work.count), cx.name(name)));
            }
            if let Some((Reverse(most), name)) = names.into_iter().min()
                && found.count >= least
                && found.ns >= devices.ns / NEGLIGIBLE
            {
                let (all, most) = (counted(runs, category.label()), count(most));
                findings.push((
                    rule,
                    found,
                    format!("{} of {all} {what}; {most} of those are {name}.", count(found.count)),
                ));
            }
        }
        findings.extend(self.repeated_builds(devices.count.max(1)));
        findings.extend(self.loops());
        findings
    }

    /// A program may be built once for each device.
    fn repeated_builds(&self, devices: u64) -> Option<(Rule, Work, String)> {
        let (mut needless, mut most) = (Work::default(), (0, 0));
        for (&(_, program), (first_ns, all)) in self.builds.iter().filter(|(_, (_, all))| all.count > devices)
        {
            let count = all.count - devices;
            needless.add(Work { count, ns: (all.ns - first_ns) / (all.count - 1) * count });
            most = most.max((all.count, program));
        }
        let evidence = format!(
            "{} had the source and options of an earlier one; program {:016x} was built {} times.",
            counted(needless.count, "build"),
            most.1,
            count(most.0)
        );
        (needless.count > 0).then_some((Rule::RepeatedBuild, needless, evidence))
    }

    fn loops(&self) -> impl Iterator<Item = (Rule, Work, String)> {
        let kernels = self.suspects.keys().filter(|key| key.0 == Category::KERNEL).count() as u64;
        let kinds = [
            (Rule::BuffersInLoop, Object::Buffer, "buffer", 0),
            (Rule::QueuesInLoop, Object::Queue, "queue", 0),
            (Rule::KernelsInLoop, Object::Kernel, "kernel object", kernels),
        ];
        kinds.into_iter().filter_map(|(rule, object, noun, needed)| {
            let Churn { created, ns, repeats, .. } = self.churn[object as usize];
            let (all, late) = (counted(created, noun), count(repeats));
            let evidence =
                format!("{late} of {all} were created between launches or straight after a release.");
            (repeats >= LOOP + needed)
                .then(|| (rule, Work { count: repeats, ns: ns / created * repeats }, evidence))
        })
    }
}
