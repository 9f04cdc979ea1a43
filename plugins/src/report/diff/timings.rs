//! Reads one run into the few figures that a comparison needs.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use clscope_core::{
    Batch, Category, Context, Event, Fields, Flags, Kind, Name, Result, Source, TrackId, Value, key,
};
use foldhash::fast::{FixedState, RandomState};
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::compiling::Compiling;
use super::cost::{Cost, Launches, Load, Workers, Yardstick};
use super::coverage::Coverage;
use super::stalls::Stalls;
use crate::Tally;
use crate::report::analysis::labels::{PlainNames, device_of};
use crate::report::analysis::namesakes::{BuildOptions, program_of};
use crate::report::analysis::totals::Durations;
use crate::report::span::{Span, Worst};
use crate::units::counted;
use crate::work::{Work, between, grow, has_failed, sum};

/// How many work sizes of one kernel are kept apart. All further ones count as one more.
const WORK_SIZES: usize = 64;

/// One kernel of one program on one device, in one run.
pub(super) struct Kernel {
    pub name: Box<str>,
    /// An index into the run's devices.
    pub device: usize,
    pub is_on_cpu: bool,
    pub program: Option<u64>,
    /// A hash of its program's build options.
    pub options: Option<u64>,
    /// The median of its launches, and the sum of all of them, with those that are estimates.
    pub median_ns: u64,
    pub work: Work,
    /// Empty if all its times are estimates, or if no launch has finished.
    pub sizes: Vec<Launches>,
    pub cost: Cost,
    pub longest: Option<Span>,
}

impl Kernel {
    /// Whether it has finished launches, but a measured time for none.
    pub fn is_estimated(&self) -> bool {
        self.work.count > 0 && self.sizes.is_empty()
    }

    pub fn launches(&self, size: u64) -> Option<&Launches> {
        self.sizes.iter().find(|launches| launches.size == size)
    }
}

/// Something that may have cost a run some of its commands. It may also be the program's way, as with a pool that
/// kills its workers, or a tuner that tries sizes which do not fit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mishap {
    AbruptEnd,
    FailedProgram,
    RefusedCommand,
    Filter,
}

impl Mishap {
    pub fn description(self) -> &'static str {
        match self {
            Self::AbruptEnd => "a process ended without its exit handlers, so it may have crashed",
            Self::FailedProgram => "the program exited with a status other than 0",
            Self::RefusedCommand => "a call that enqueues a command failed",
            Self::Filter => "a filter may have removed commands",
        }
    }
}

/// What a comparison needs of one run.
pub struct Timings {
    /// In the order in which they first ran.
    pub(super) kernels: Vec<Kernel>,
    /// The name and the number of each device.
    pub(super) devices: Vec<(String, i64)>,
    pub(super) options: BuildOptions,
    pub(super) length: Cost,
    pub(super) transfers: Cost,
    pub(super) builds: Cost,
    /// The time in which no command ran and nothing was built.
    pub(super) host: Cost,
    /// How long its commands waited for other work on GPUs.
    pub(super) stalled_ns: f64,
    /// From the start of the first kernel to the end of the run.
    pub(super) working_ns: u64,
    pub(super) load: Option<Load>,
    pub(super) yardstick: Option<Yardstick>,
    /// Known only if all that those threads ran is among the kernels and transfers, with measured times.
    pub(super) workers: Option<Workers>,
    /// Whether any number of commands may be missing, so that all totals are lower bounds.
    pub(super) is_partial: bool,
    pub(super) mishaps: BTreeSet<Mishap>,
    /// Whether a process of it left by `_exit(0)` or `exec`.
    has_departure: bool,
    pub(super) notes: Vec<String>,
}

impl Timings {
    /// Whether it has this mishap, or may have escaped it only by chance: the workers of a Python pool race to `_exit`
    /// before the pool kills them.
    pub(super) fn may_have(&self, mishap: Mishap) -> bool {
        self.mishaps.contains(&mishap) || (mishap == Mishap::AbruptEnd && self.has_departure)
    }

    /// Reads all of a trace or a recording.
    pub fn read(source: &mut dyn Source) -> Result<Self> {
        let (mut batch, mut cx, mut seen) = (Batch::default(), Context::default(), Seen::default());
        loop {
            batch.clear();
            let more = source.read(&mut batch, &mut cx)?;
            batch.events.iter().for_each(|event| seen.add(event, &batch.fields, &mut cx));
            if !more {
                return Ok(seen.finish(&cx));
            }
        }
    }
}

/// The launches of one kernel so far.
#[derive(Default)]
struct Times {
    all: Durations,
    sizes: Vec<SizeTimes>,
    longest: Worst,
    unfinished: u64,
}

/// Those that are measured and have one work size.
struct SizeTimes {
    size: u64,
    is_parallel: bool,
    times: Durations,
}

#[derive(Default)]
struct Seen {
    names: PlainNames,
    tally: Tally,
    options: BuildOptions,
    /// A device is its name and number, so the processes of one run share it.
    devices: IndexMap<(Name, i64), TrackId, RandomState>,
    kernels: IndexMap<(Name, usize, Option<u64>), Times, RandomState>,
    cpu_devices: HashSet<TrackId>,
    stalls: HashMap<TrackId, Stalls>,
    compiling: Compiling,
    transfers: Work,
    longest_transfer_ns: u64,
    unfinished_transfers: u64,
    /// From the first enqueue of a command that never finished to the end of its process.
    in_flight_ns: Option<(i64, i64)>,
    builds: Work,
    busy: Coverage,
    /// The estimated time of the commands that were only counted.
    untimed_ns: u64,
    span_ns: Option<(i64, i64)>,
    first_kernel_ns: Option<i64>,
    failed_kernels: u64,
    mishaps: BTreeSet<Mishap>,
    was_cut: bool,
    notes: Vec<String>,
}

/// Makes a stretch of time cover an event too.
fn widen(span_ns: &mut Option<(i64, i64)>, event: &Event) {
    let (first_ns, last_ns) = span_ns.unwrap_or((event.start_ns, event.end_ns));
    *span_ns = Some((first_ns.min(event.start_ns), last_ns.max(event.end_ns)));
}

impl Seen {
    fn add(&mut self, event: &Event, fields: &Fields, cx: &mut Context) {
        self.tally.add(event, fields);
        self.options.add(event, fields);
        self.was_cut |= [key::NOT_CAPTURED, key::KILLED].contains(&event.name) && !event.is_command();
        match event.kind {
            Kind::SLICE if event.category != Category::UNKNOWN => self.add_slice(event, fields, cx),
            Kind::INSTANT if event.name == key::KILLED => self.include(event),
            Kind::PROGRESS => self.busy.advance(event.start_ns),
            Kind::CLOCK if fields.get(event, key::IS_CPU).is_some() => {
                _ = self.cpu_devices.insert(event.track)
            }
            Kind::NOTE => self.notes.extend(fields.text(event, key::MESSAGE).map(String::from)),
            _ => {}
        }
    }

    /// Counts an event's time as a part of the run.
    fn include(&mut self, event: &Event) {
        widen(&mut self.span_ns, event);
    }

    fn add_slice(&mut self, slice: &Event, fields: &Fields, cx: &mut Context) {
        if slice.flags.contains(Flags::UNFINISHED) && slice.is_command() {
            return self.add_unfinished(slice, fields, cx);
        }
        self.include(slice);
        self.failed_kernels += u64::from(slice.category == Category::KERNEL && has_failed(slice));
        // Another tool's trace has no total of these.
        if slice.category == Category::CALL && slice.error != 0 && slice.meaning.role.enqueues() {
            self.mishaps.insert(Mishap::RefusedCommand);
        }
        let Some(work) = Work::of(slice, fields) else { return };
        match slice.category {
            Category::KERNEL => self.add_kernel(slice, work, fields, cx),
            Category::TRANSFER | Category::MAP => {
                self.transfers.add(work);
                self.longest_transfer_ns = self.longest_transfer_ns.max(work.mean_ns());
                self.stalls.entry(device_of(slice, cx)).or_default().add(slice, fields, false);
            }
            Category::CALL if work.is_compiling(slice.meaning.role) => self.builds.add(work),
            _ => return,
        }
        if slice.flags.contains(Flags::UNTIMED) {
            grow(&mut self.untimed_ns, work.ns);
        } else {
            self.busy.add(slice.start_ns, slice.end_ns);
        }
    }

    fn add_unfinished(&mut self, command: &Event, fields: &Fields, cx: &mut Context) {
        widen(&mut self.in_flight_ns, command);
        match command.category {
            _ if command.flags.contains(Flags::WAITING) => {}
            Category::KERNEL => {
                let kernel = self.kernel_of(command, fields, cx);
                self.kernels[kernel].unfinished += 1;
            }
            Category::TRANSFER | Category::MAP => self.unfinished_transfers += 1,
            _ => {}
        }
    }

    /// The index of a launch's kernel, which is added if it is new.
    fn kernel_of(&mut self, launch: &Event, fields: &Fields, cx: &mut Context) -> usize {
        let (name, track) = (self.names.given(launch, cx).name, device_of(launch, cx));
        let (device, _) = self.devices.insert_full((cx.track(track).name, cx.track(track).number), track);
        let entry = self.kernels.entry((name, device, program_of(launch, fields)));
        let index = entry.index();
        entry.or_default();
        index
    }

    fn add_kernel(&mut self, launch: &Event, work: Work, fields: &Fields, cx: &mut Context) {
        self.first_kernel_ns =
            Some(self.first_kernel_ns.map_or(launch.start_ns, |ns| ns.min(launch.start_ns)));
        let number = self.kernel_of(launch, fields, cx);
        let kernel = &mut self.kernels[number];
        self.stalls.entry(device_of(launch, cx)).or_default().add(launch, fields, kernel.sizes.is_empty());
        kernel.all.add(launch, work, fields);
        if !launch.flags.contains(Flags::UNTIMED) {
            kernel.longest.consider(work.mean_ns(), Span::of(launch));
        }
        if !work.is_measured(launch, fields) && !launch.flags.contains(Flags::UNTIMED) {
            return;
        }
        let [global, local] = [key::GLOBAL, key::LOCAL]
            .map(|key| fields.get(launch, key).and_then(Value::as_list).unwrap_or_default());
        let size = FixedState::default().hash_one((global, local));
        let known = kernel.sizes.iter().position(|it| it.size == size);
        let index = known.unwrap_or(kernel.sizes.len().min(WORK_SIZES));
        if index == kernel.sizes.len() {
            let is_one_group =
                !global.is_empty() && (global == local || global.iter().all(|&items| items == 1));
            let size = if index == WORK_SIZES { 0 } else { size };
            // Most kernels have one size, and a trace can have a great many kernels.
            kernel.sizes.reserve_exact(1);
            kernel.sizes.push(SizeTimes { size, is_parallel: !is_one_group, times: Durations::default() });
        }
        kernel.sizes[index].times.add(launch, work, fields);
        if work.count == 1 && !launch.flags.contains(Flags::ESTIMATED) {
            self.compiling.add((number, kernel.sizes[index].size), launch, fields);
        }
    }

    fn finish(mut self, cx: &Context) -> Timings {
        let [running_ns, waiting_ns, others_ns] =
            [key::CPU_NS, key::CPU_WAIT_NS, key::CPU_OTHERS_NS].map(|name| self.tally.total(name));
        let load = Load { running_ns, waiting_ns, others_ns };
        let load = (load.running_ns > 0).then_some(load);
        let is_on_cpu = |device: usize| self.cpu_devices.contains(&self.devices[device]);
        let [worker_ns, worker_wait_ns] =
            [key::WORKER_NS, key::WORKER_WAIT_NS].map(|name| self.tally.total(name) as f64);
        let (first_ns, last_ns) = self.span_ns.unwrap_or_default();
        let length_ns = between(first_ns, last_ns);
        let compilations = self.compiling.finish(|kernel| {
            self.kernels.get_index(kernel).is_some_and(|(&(_, device, _), _)| is_on_cpu(device))
        });
        let kernels =
            self.kernels.into_iter().enumerate().map(|(number, ((name, device, program), times))| {
                let Times { all, sizes, longest, unfinished } = times;
                let is_on_cpu = is_on_cpu(device);
                let is_parallel = sizes.iter().any(|it| it.is_parallel);
                let load = load.filter(|load| is_on_cpu && !load.is_quiet(length_ns));
                let load = load.map(|load| if is_parallel { load } else { load.of_others() });
                let turn_ns = self.stalls.get(&self.devices[device]).and_then(Stalls::turn_ns);
                let launches = |it: &SizeTimes| {
                    let held = compilations.held_up((number, it.size));
                    Launches::new(it.size, &it.times, it.is_parallel, load, turn_ns, held)
                };
                let mut sizes =
                    Vec::from_iter(sizes.iter().filter(|it| it.times.timed().count > 0).map(launches));
                sizes.sort_by_key(|launches| launches.size);
                let mut cost = Cost::of_kernel(all.work().count, &sizes, load);
                (cost.unfinished, cost.longest_ns) = (unfinished, longest.ns());
                if !is_on_cpu {
                    cost.turn_ns = turn_ns.unwrap_or(0.0);
                } else if is_parallel {
                    cost.crowding = worker_wait_ns / worker_ns.max(1.0);
                }
                if sizes.is_empty() {
                    // Estimates decide nothing, but they are the best figure to show.
                    cost.work.ns = all.work().ns;
                }
                let options =
                    program.and_then(|it| self.options.of(it)).map(|it| FixedState::default().hash_one(it));
                Kernel {
                    name: cx.name(name).into(),
                    device,
                    is_on_cpu,
                    program,
                    options,
                    median_ns: all.spread().median(),
                    work: all.work(),
                    sizes,
                    cost,
                    longest: longest.span(),
                }
            });
        let kernels: Vec<Kernel> = kernels.collect();
        // An unfinished command may have run for all of its time in flight, or not at all.
        let (in_flight_from_ns, in_flight_to_ns) = self.in_flight_ns.unwrap_or((last_ns, last_ns));
        let unsampled_ns: f64 = kernels.iter().map(|kernel| kernel.cost.excess_ns).sum();
        let gpus = self.stalls.iter().filter(|(device, _)| !self.cpu_devices.contains(device));
        let stalled_ns = sum(gpus.map(|(_, stalls)| stalls.waited_ns())) as f64;
        let borrowed_ns = unsampled_ns + between(in_flight_from_ns, last_ns) as f64;

        let is_partial = self.was_cut
            || self.failed_kernels > 0
            || self.tally.unfinished() > self.tally.total(key::LEFT_AT_EXIT)
            || [key::LOST, key::OVERWRITTEN, key::STILL_RUNNING, key::TIME_FILTERS]
                .iter()
                .any(|&name| self.tally.total(name) > 0);
        let counted_mishaps = [
            (key::ABRUPT_ENDS, Mishap::AbruptEnd),
            (key::FAILED_PROGRAMS, Mishap::FailedProgram),
            (key::REFUSED_COMMANDS, Mishap::RefusedCommand),
            (key::COMMAND_FILTERS, Mishap::Filter),
        ];
        let happened = counted_mishaps.into_iter().filter(|&(name, _)| self.tally.total(name) > 0);
        self.mishaps.extend(happened.map(|(_, mishap)| mishap));
        if self.tally.untimed > 0 {
            self.notes.push(format!(
                "{} went untimed, so totals are estimates",
                counted(self.tally.untimed, "command")
            ));
        }
        if self.failed_kernels > 0 {
            self.notes.push(format!("{} left out", counted(self.failed_kernels, "failed kernel")));
        }
        if self.tally.lost() > 0 {
            self.notes.push(format!("{} lost", counted(self.tally.lost(), "record")));
        }
        if self.tally.unfinished() > 0 {
            self.notes.push(format!("{} unfinished", counted(self.tally.unfinished(), "command")));
        }

        let has_all_their_work = !is_partial
            && kernels.iter().all(|kernel| kernel.cost.unfinished == 0)
            && self.devices.values().all(|device| self.cpu_devices.contains(device))
            && sum([self.tally.untimed, self.tally.estimated, self.tally.total(key::COMMAND_FILTERS)]) == 0;
        let unfinished_transfer_ns =
            if self.unfinished_transfers > 0 { between(in_flight_from_ns, in_flight_to_ns) } else { 0 };
        let compiling_ns = sum(self.stalls.values().map(|it| it.compiling_ns)).max(compilations.total_ns());
        let other_work_ns = sum([compiling_ns, self.transfers.ns, unfinished_transfer_ns]);
        let workers = Workers { running_ns: worker_ns, other_work_ns: other_work_ns as f64 };

        let [core_ns, memory_ns] =
            [key::CORE_YARDSTICK_NS, key::MEMORY_YARDSTICK_NS].map(|name| self.tally.total(name) as f64);

        let load = load.map(Load::of_others);
        Timings {
            kernels,
            devices: self.devices.keys().map(|&(name, number)| (cx.name(name).into(), number)).collect(),
            options: self.options,
            length: Cost {
                excess_ns: between(last_ns, in_flight_to_ns) as f64,
                ..Cost::plain(Work::one(length_ns), load)
            },
            transfers: Cost {
                unfinished: self.unfinished_transfers,
                longest_ns: self.longest_transfer_ns,
                ..Cost::plain(self.transfers, load.filter(|_| !self.cpu_devices.is_empty()))
            },
            builds: Cost::plain(self.builds, load),
            host: Cost {
                borrowed_ns,
                ..Cost::plain(
                    Work::one(length_ns.saturating_sub(self.busy.finish()).saturating_sub(self.untimed_ns)),
                    load,
                )
            },
            stalled_ns,
            working_ns: between(self.first_kernel_ns.unwrap_or(first_ns), last_ns),
            load,
            yardstick: (core_ns > 0.0 && memory_ns > 0.0).then_some(Yardstick { core_ns, memory_ns }),
            workers: (has_all_their_work && worker_ns > 0.0).then_some(workers),
            is_partial,
            mishaps: self.mishaps,
            has_departure: self.tally.total(key::DEPARTURES) > 0,
            notes: self.notes,
        }
    }
}
