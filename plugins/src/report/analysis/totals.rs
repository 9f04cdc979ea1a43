//! The totals that need no order: commands, transfers, calls and errors.

use clscope_core::{
    Category, Context, Event, Fields, Flags, Name, StackId, TrackFlags, TrackId, TrackKind, Value, key,
};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::distribution::Distribution;
use super::labels::device_of;
use super::namesakes::program_of;
use crate::report::span::{Span, Worst};
use crate::work::{Work, between, grow, sum};

/// How many work sizes of one kernel get a row of their own.
const WORK_SIZES: usize = 64;

/// How many queues of one kernel are told apart.
const QUEUES: usize = 64;

/// A command in a burst finds the driver's code for timing cold, and may read this much longer than in a full trace.
const COLD_TIMING_NS: u64 = 400;

/// The upper ends of the size classes of transfers.
const SIZE_CLASSES: [(u64, &str); 5] = [
    (4 << 10, "up to 4 KiB"),
    (64 << 10, "up to 64 KiB"),
    (1 << 20, "up to 1 MiB"),
    (16 << 20, "up to 16 MiB"),
    (u64::MAX, "over 16 MiB"),
];

/// What makes commands the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub device: TrackId,
    pub category: Category,
    pub name: Name,
    pub program: Option<u64>,
}

/// Durations, of which some may be estimates.
#[derive(Default)]
pub struct Durations {
    measured: Distribution,
    estimated: Option<Box<Distribution>>,
    /// What sampling only counted, and the square of the error of its total.
    pub untimed: Work,
    squared_error: f64,
    /// How much longer those may have run, if a few were long. No burst need have met such a one.
    pub excess_ns: u64,
}

impl Durations {
    pub fn add(&mut self, slice: &Event, work: Work, fields: &Fields) {
        if slice.flags.contains(Flags::UNTIMED) {
            self.untimed.add(work);
            self.squared_error += (fields.number(slice, key::ERROR_NS).unwrap_or(0) as f64).powi(2);
            let excess_ns = fields.get(slice, key::EXCESS_NS).and_then(Value::as_u64);
            grow(&mut self.excess_ns, excess_ns.unwrap_or(0));
        } else if !work.is_measured(slice, fields) {
            self.estimated.get_or_insert_default().add(work);
        } else {
            self.measured.add(work);
        }
    }

    /// The count and the total of all of them.
    pub fn work(&self) -> Work {
        let mut work = self.timed();
        work.add(self.untimed);
        work
    }

    /// How far the total may be off for the sake of the untimed ones.
    pub fn error_ns(&self) -> u64 {
        self.squared_error.sqrt().ceil() as u64
    }

    /// The least and the most that the total may be, by the samples alone.
    fn total_range_ns(&self) -> [u64; 2] {
        let (total_ns, error_ns) = (self.work().ns, self.error_ns());
        let high_ns = total_ns.saturating_add(error_ns).saturating_add(self.excess_ns);
        let bias_ns = self.untimed.count.saturating_mul(COLD_TIMING_NS);
        let at_quickest_ns = self.untimed.count.saturating_mul(self.measured.min_ns);
        let low_ns = total_ns
            .saturating_sub(error_ns)
            .max(self.timed().ns.saturating_add(at_quickest_ns).min(total_ns));
        [low_ns.saturating_sub(bias_ns).max(self.timed().ns), high_ns]
    }

    pub fn timed(&self) -> Work {
        let mut work = self.measured.work;
        work.add(self.estimates());
        work
    }

    pub fn estimates(&self) -> Work {
        self.estimated.as_ref().map(|estimated| estimated.work).unwrap_or_default()
    }

    /// How they are spread. An estimate says little of one run, so estimates serve only if there is nothing else.
    pub fn spread(&self) -> &Distribution {
        self.estimated.as_deref().filter(|_| self.measured.work.count == 0).unwrap_or(&self.measured)
    }
}

/// The runs of one kernel, or one kind of command, on one device.
#[derive(Default)]
pub struct Runs {
    pub durations: Durations,
    pub longest: Worst,
    /// From when it could run to when it did.
    pub latencies: Distribution,
    /// From when it entered its queue to when it ran.
    pub queued: Distribution,
    pub sizes: Option<Box<WorkSizes>>,
    room: Room,
}

impl Runs {
    /// The least and the most that the total may be, in a run that ended at `end_ns`.
    pub fn total_range_ns(&self, end_ns: i64) -> [u64; 2] {
        let [low_ns, high_ns] = self.durations.total_range_ns();
        // Commands that nobody waited for count too, so the estimate itself may not fit in.
        [low_ns, high_ns.min(self.room.ns(end_ns).max(self.durations.work().ns))]
    }
}

/// The time that some commands can have had. An in-order queue runs one at a time.
#[derive(Default)]
struct Room {
    /// Their queues, each with the earliest start of one of them there.
    queues: Vec<(TrackId, i64)>,
    /// Whether there is no telling how many ran at once.
    is_unbounded: bool,
}

impl Room {
    fn add(&mut self, command: &Event, work: Work, cx: &Context) {
        // The parts of a merged slice may be from several queues.
        self.is_unbounded |= work.count > 1 && !command.flags.contains(Flags::UNTIMED);
        if self.is_unbounded {
            return;
        }
        if let Some((_, first_ns)) = self.queues.iter_mut().find(|(queue, _)| *queue == command.source) {
            *first_ns = command.start_ns.min(*first_ns);
            return;
        }
        let track = cx.track(command.source);
        let is_in_order = track.kind == TrackKind::QUEUE && !track.flags.contains(TrackFlags::OUT_OF_ORDER);
        self.is_unbounded = !is_in_order || self.queues.len() == QUEUES;
        self.queues.push((command.source, command.start_ns));
    }

    fn ns(&self, end_ns: i64) -> u64 {
        if self.is_unbounded {
            return u64::MAX;
        }
        sum(self.queues.iter().map(|&(_, first_ns)| between(first_ns, end_ns)))
    }
}

/// A kernel's durations by its global size, a 0, and its local size. The empty key is for all further sizes.
#[derive(Default)]
pub struct WorkSizes {
    totals: HashMap<Vec<u64>, Slices>,
    key: Vec<u64>,
}

impl WorkSizes {
    pub fn add(&mut self, kernel: &Event, work: Work, fields: &Fields) {
        let list = |key| fields.get(kernel, key).and_then(Value::as_list).unwrap_or_default();
        self.key.clear();
        self.key.extend(list(key::GLOBAL).iter().chain(&[0]).chain(list(key::LOCAL)));
        if let Some(launches) = self.totals.get_mut(&self.key) {
            return launches.add(kernel, work, fields);
        }
        let key = if self.totals.len() < WORK_SIZES { self.key.clone() } else { Vec::new() };
        self.totals.entry(key).or_default().add(kernel, work, fields);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u64], &Slices)> {
        self.totals.iter().map(|(size, launches)| (size.as_slice(), launches))
    }
}

/// What makes transfers alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TransferKind {
    pub device: TrackId,
    pub direction: Name,
    /// `None` if the trace does not tell their bytes.
    size_class: Option<usize>,
}

impl TransferKind {
    pub fn size(self) -> Option<&'static str> {
        self.size_class.map(|class| SIZE_CLASSES[class].1)
    }
}

#[derive(Default)]
pub struct Transfers {
    pub work: Work,
    pub bytes: u64,
    pub longest: Worst,
}

/// The calls of one function, or the launches of one work size.
#[derive(Default)]
pub struct Slices {
    pub durations: Durations,
    pub longest: Worst,
}

impl Slices {
    fn add(&mut self, slice: &Event, work: Work, fields: &Fields) {
        self.durations.add(slice, work, fields);
        consider(&mut self.longest, slice, work);
    }
}

#[derive(Default)]
pub struct Totals {
    pub by_work_size: bool,
    pub commands: IndexMap<Identity, Box<Runs>, foldhash::fast::RandomState>,
    pub transfers: HashMap<TransferKind, Transfers>,
    pub calls: HashMap<Name, Slices>,
    /// How often each function or command failed with each code from each stack, and where it first did.
    pub errors: HashMap<(Name, Category, i32, StackId), (u64, Worst)>,
}

/// Keeps the longest slice that was timed.
fn consider(longest: &mut Worst, slice: &Event, work: Work) {
    if !slice.flags.contains(Flags::UNTIMED) {
        longest.consider(work.mean_ns(), Span::of(slice));
    }
}

impl Totals {
    pub fn add_call(&mut self, call: &Event, work: Work, fields: &Fields) {
        let timing_ns = fields.get(call, key::TIMING_NS).and_then(Value::as_u64).unwrap_or(0);
        let work = Work { ns: work.ns.saturating_sub(timing_ns), ..work };
        self.calls.entry(call.name).or_default().add(call, work, fields);
    }

    /// Returns the command's index in [`commands`](Self::commands).
    pub fn add_command(&mut self, command: &Event, work: Work, fields: &Fields, cx: &mut Context) -> u32 {
        let Event { category, name, .. } = *command;
        let device = device_of(command, cx);
        if category == Category::TRANSFER {
            self.add_transfer(command, device, work, fields, cx);
        }
        let entry =
            self.commands.entry(Identity { device, category, name, program: program_of(command, fields) });
        let (index, runs) = (entry.index(), entry.or_default());
        runs.durations.add(command, work, fields);
        runs.room.add(command, work, cx);
        consider(&mut runs.longest, command, work);

        if let Some(queued_ns) = fields.number(command, key::QUEUED_NS) {
            runs.queued.add(Work::one(between(queued_ns, command.start_ns)));
        }
        if self.by_work_size && category == Category::KERNEL {
            runs.sizes.get_or_insert_default().add(command, work, fields);
        }
        index as u32
    }

    fn add_transfer(
        &mut self,
        transfer: &Event,
        device: TrackId,
        work: Work,
        fields: &Fields,
        cx: &mut Context,
    ) {
        let direction = cx.intern(fields.text(transfer, key::DIRECTION).unwrap_or("unknown"));
        let bytes = fields.get(transfer, key::BYTES).and_then(Value::as_u64);
        let size_class =
            bytes.map(|bytes| SIZE_CLASSES.partition_point(|class| class.0 < bytes / work.count));
        let total = self.transfers.entry(TransferKind { device, direction, size_class }).or_default();
        total.work.add(work);
        consider(&mut total.longest, transfer, work);
        grow(&mut total.bytes, bytes.unwrap_or(0));
    }

    pub fn add_error(&mut self, slice: &Event, stack: StackId) {
        let (count, first) = self.errors.entry((slice.name, slice.category, slice.error, stack)).or_default();
        *count += 1;
        first.consider(1, Span::of(slice));
    }
}
