//! Makes slices of the commands that were only counted.
//!
//! A *stretch* is what one queue was given untimed between two records. It waits until its end is known. Then each
//! class in it waits for the next burst, and becomes one slice with a count and an estimated busy time.
//!
//! Bursts can miss the few long commands of a short class. Those show only in how long their queue takes to drain.
//! They can also meet more than their share, so no estimate may exceed the time in which its commands could have run.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::estimator::{Estimator, Reason};
use super::model::{Command, Kernel, Output, PrivateFields, Queue};
use super::room::Room;
use crate::recording::format::field;
use crate::recording::format::record::DEEPEST_COUNTED_RANGE;
use crate::{Context, Event, Flags, Name, Role, StackId, Track, TrackId, TrackKind, Value, key};

/// How long a stretch waits to be seen complete, and a slice for the next burst.
const PATIENCE_NS: i64 = 500_000_000;
/// A call that has lasted this long may be a wait.
const BLOCKED_NS: i64 = 30_000_000;
/// A queue drains each short command within twice its typical time and this much for the launch.
const LAUNCH_NS: f64 = 20_000.;
/// It may take this much longer for the host to see that.
const WAKING_NS: f64 = 200_000.;
/// Commands go untimed only if their class is shorter than this.
const SHORT_NS: f64 = 100_000.;
/// The errors with which drivers tell a later call that a command has failed: memory could not be allocated, out of
/// resources, an awaited event failed, the queue is no longer valid, and NVIDIA's code for a bad access.
const ERRORS_OF_EARLIER_COMMANDS: [i32; 5] = [-4, -5, -14, -36, -9999];

struct Stretch {
    start_ns: i64,
    /// When all its commands had been enqueued.
    enqueued_ns: i64,
    seen_ns: Option<i64>,
    /// When the wait began that saw it complete.
    awaited_ns: Option<i64>,
    last_event: Option<u64>,
    /// For each class, its number, its commands and their bytes.
    counts: Rc<[[u64; 3]]>,
}

struct Lane {
    queue: Rc<Queue>,
    stretches: VecDeque<Stretch>,
}

/// Commands of one class and queue, with no burst between them.
struct Run {
    slice: Event,
    burst: u64,
    count: u64,
    bytes: u64,
    excess_ns: u64,
    /// The most that they can have run for.
    room_ns: u64,
}

#[derive(Default)]
struct Class {
    /// The slice of a timed command, its enqueue record and its kernel, which say what the class does.
    model: (Event, Box<[u64]>, Option<Rc<Kernel>>),
    stack: Option<StackId>,
    ranges: Box<[Name]>,
    has_mixed_sizes: bool,
    /// Whether any of its commands has gone untimed, and whether one may have failed.
    has_untimed: bool,
    may_have_failed: bool,
    estimator: Estimator,
    runs: Vec<Run>,
    room: Room,
}

#[derive(Default)]
pub struct Sampling {
    /// The queues that have stretches, by number.
    lanes: BTreeMap<u64, Lane>,
    classes: BTreeMap<u64, Class>,
    /// For each event of an untimed command, the counts of its stretch.
    events: HashMap<u64, Rc<[[u64; 3]]>>,
    /// The classes whose latest commands have their slices but were not seen to finish, each with its queue.
    unconfirmed: BTreeMap<u64, u64>,
    /// How many commands of bursts there have been.
    bursts: u64,
    /// When the latest wait began. The record of a blocking command follows that of its call.
    wait_start_ns: i64,
    /// Whether a thread is in a long call, which may yet see stretches complete.
    is_blocked: bool,
    /// The row for untimed slices under each device or process.
    tracks: HashMap<TrackId, TrackId>,
}

impl Sampling {
    /// The row under `parent` that keeps untimed slices apart from measured ones.
    pub fn track(&mut self, parent: TrackId, cx: &mut Context) -> TrackId {
        *self.tracks.entry(parent).or_insert_with(|| {
            let name = cx.intern("Not timed");
            cx.add_track(Track::new(TrackKind::GROUP, parent, name, 0))
        })
    }

    /// Takes a timed command of this class, when it is enqueued in these ranges.
    pub fn introduce(
        &mut self,
        class: u64,
        has_mixed_sizes: bool,
        command: &Command,
        ranges: impl Iterator<Item = Name>,
    ) {
        self.classes.entry(class).or_insert_with(|| Class {
            model: (command.event, command.body.clone(), command.kernel.clone()),
            stack: command.stack,
            ranges: ranges.take(DEEPEST_COUNTED_RANGE).collect(),
            has_mixed_sizes,
            ..Class::default()
        });
    }

    /// Takes a record of untimed commands.
    pub fn add_stretch(
        &mut self,
        queue: Rc<Queue>,
        fields: &PrivateFields<'_>,
        times: (i64, i64),
        cx: &mut Context,
    ) {
        self.track(cx.track(queue.track.get()).parent, cx);
        let free_ns = queue.timeline.borrow().busy_until_ns.filter(|_| queue.in_order);
        let counts: Rc<[[u64; 3]]> = fields.counts.as_chunks().0.into();
        self.events.extend(fields.events.iter().map(|&event| (event, counts.clone())));
        let lane = self.lanes.entry(queue.number).or_insert(Lane { queue, stretches: VecDeque::new() });
        lane.stretches.push_back(Stretch {
            start_ns: free_ns.map_or(times.0, |free_ns| free_ns.max(times.0)),
            enqueued_ns: times.1,
            seen_ns: None,
            awaited_ns: None,
            last_event: fields.event,
            counts,
        });
        if fields.complete {
            self.unconfirmed.retain(|_, queue| *queue != lane.queue.number);
            lane.see(lane.stretches.len(), self.wait_start_ns, times.1);
        }
    }

    /// Notes that all which was enqueued in `queue` by `enqueued_ns`, and these events, were complete at `at_ns`.
    pub fn see(&mut self, queue: Option<&Queue>, events: &[u64], enqueued_ns: i64, at_ns: i64) {
        self.wait_start_ns = enqueued_ns;
        self.unconfirmed.retain(|_, number| queue.is_none_or(|queue| queue.number != *number));
        for (&number, lane) in &mut self.lanes {
            let is_covered = |stretch: &Stretch| {
                queue.is_some_and(|queue| queue.number == number) && stretch.enqueued_ns <= enqueued_ns
                    || stretch.last_event.is_some_and(|event| events.contains(&event))
            };
            let unseen = lane.stretches.iter().enumerate().rev().take_while(|(_, it)| it.seen_ns.is_none());
            if let Some(last) =
                unseen.filter(|(_, stretch)| is_covered(stretch)).map(|(index, _)| index).next()
            {
                lane.see(last + 1, enqueued_ns, at_ns);
            }
        }
    }

    /// Notes that the handle now stands for an event that is not an untimed command's.
    pub fn forget_event(&mut self, event: u64) {
        if !self.events.is_empty() {
            self.events.remove(&event);
        }
    }

    /// Takes a call that made no command and saw none complete. If it has `events`, one of those has failed.
    pub fn see_outcome(&mut self, call: &Event, events: &[u64]) {
        let blames_queue = events.is_empty()
            && matches!(call.meaning.role, Role::WAIT | Role::FLUSH | Role::LAUNCH | Role::ENQUEUE)
            && ERRORS_OF_EARLIER_COMMANDS.contains(&call.error);
        let unseen = if blames_queue { self.unseen_classes() } else { Vec::new() };
        let of_events = events.iter().filter_map(|event| self.events.get(event)).flat_map(|it| it.iter());
        for number in unseen.into_iter().chain(of_events.map(|&[number, ..]| number)) {
            if let Some(class) = self.classes.get_mut(&number) {
                class.may_have_failed = true;
            }
        }
    }

    /// The classes that have untimed commands which were not seen to finish.
    fn unseen_classes(&self) -> Vec<u64> {
        let stretches = self.lanes.values().flat_map(|lane| &lane.stretches);
        let counts = stretches.filter(|stretch| stretch.seen_ns.is_none()).flat_map(|it| it.counts.iter());
        counts.map(|&[number, ..]| number).chain(self.unconfirmed.keys().copied()).collect()
    }

    /// Takes timed commands in order of enqueue. Their slices are those of the batch from `first_slice` on.
    pub fn add_placed(&mut self, commands: &[Command], first_slice: usize, out: &mut Output, cx: &Context) {
        if self.classes.is_empty() {
            return;
        }
        let slices: HashMap<u64, Event> =
            out.batch().events[first_slice..].iter().map(|it| (it.id, *it)).collect();
        for command in commands {
            let Some(slice) = slices.get(&command.event.id) else { continue };
            let queue = &command.queue;
            let over_ns = if queue.in_order { slice.start_ns } else { slice.end_ns };
            self.settle(
                queue.number,
                (queue.in_order.then_some(command.event.start_ns), over_ns),
                |stretch| stretch.enqueued_ns <= command.event.start_ns,
                out,
                cx,
            );
            self.unconfirmed.retain(|_, number| !queue.in_order || *number != queue.number);
            if queue.in_order
                && let Some(next) =
                    self.lanes.get_mut(&queue.number).and_then(|lane| lane.stretches.front_mut())
            {
                next.start_ns = next.start_ns.max(slice.end_ns);
            }
            let fields = PrivateFields::of(&command.body);
            self.bursts += u64::from(fields.in_burst);
            let class = fields.class.and_then(|class| self.classes.get_mut(&class));
            let Some(class) = class else { continue };
            class.may_have_failed |= slice.error != 0;
            if let Some([_, _, start, end]) = command.stamps.filter(|_| slice.error == 0) {
                let is_measured = !slice.flags.contains(Flags::ESTIMATED);
                let ns = if is_measured { end.saturating_sub(start) } else { slice.duration_ns() as u64 };
                let reason = if fields.in_burst {
                    Reason::Chance
                } else if fields.rare || class.runs.is_empty() {
                    Reason::NewOrRare
                } else {
                    Reason::Watch
                };
                class.estimator.add_timed(ns, reason);
            }
        }
    }

    /// Takes the start of the oldest call that has not returned by `now_ns`.
    pub fn see_open_call(&mut self, start_ns: Option<i64>, now_ns: i64) {
        self.is_blocked = start_ns.is_some_and(|start_ns| now_ns.saturating_sub(start_ns) > BLOCKED_NS);
    }

    /// Lets go of everything, since the process has ended. If it was blocked, or left timed commands unfinished, this
    /// names the untimed ones that may not have run.
    pub fn finish(&mut self, end_ns: i64, has_unfinished: bool, out: &mut Output, cx: &Context) {
        let classes = self.unseen_classes().into_iter().filter_map(|number| self.classes.get(&number));
        let names: BTreeSet<&str> = classes.map(|class| cx.name(class.model.0.name)).collect();
        if (self.is_blocked || has_unfinished) && !names.is_empty() {
            let names = Vec::from_iter(names).join(", ");
            out.note(&format!(
                "these untimed commands were not seen to finish, and one may be stuck: {names}"
            ));
        }
        self.is_blocked = false;
        self.advance(end_ns, None, true, out, cx);

        let failed = self.classes.values().filter(|class| class.has_untimed && class.may_have_failed);
        let names: BTreeSet<&str> = failed.map(|class| cx.name(class.model.0.name)).collect();
        if !names.is_empty() {
            let names = Vec::from_iter(names).join(", ");
            out.note(&format!(
                "a command failed, and these untimed ones count as finished but may have too: {names}"
            ));
        }
    }

    /// Lets go of what need not or may not wait any longer at `now_ns`. The oldest timed command that is not
    /// placed yet was enqueued at `open_ns`. When the process is quiet, only what a call may be blocked on waits.
    pub fn advance(
        &mut self,
        now_ns: i64,
        open_ns: Option<i64>,
        is_quiet: bool,
        out: &mut Output,
        cx: &Context,
    ) {
        let is_overdue = |ns: i64| is_quiet || ns < now_ns.saturating_sub(PATIENCE_NS);
        let is_blocked = self.is_blocked;
        let is_due = |stretch: &Stretch| {
            let has_its_turn = open_ns.is_none_or(|open_ns| open_ns > stretch.enqueued_ns);
            match stretch.seen_ns {
                Some(seen_ns) => has_its_turn || is_overdue(seen_ns),
                None if is_blocked => false,
                None => is_quiet || (open_ns.is_none() && is_overdue(stretch.enqueued_ns)),
            }
        };
        for number in Vec::from_iter(self.lanes.keys().copied()) {
            self.settle(number, (None, now_ns), is_due, out, cx);
        }
        self.lanes.retain(|_, lane| !lane.stretches.is_empty());
        for class in self.classes.values_mut() {
            if class.runs.first().is_some_and(|run| is_overdue(run.slice.start_ns)) {
                class.emit(out, cx);
            }
        }
    }

    /// When the oldest untimed command that has no slice yet may have begun.
    pub fn oldest_ns(&self) -> Option<i64> {
        let stretches = self.lanes.values().flat_map(|lane| &lane.stretches).map(|stretch| stretch.start_ns);
        let runs = self.classes.values().flat_map(|class| &class.runs).map(|run| run.slice.start_ns);
        stretches.chain(runs).min()
    }

    /// Hands a queue's first stretches to their classes, while they are `due`. They were over at `over_ns`.
    /// If a command that started then had to wait for them, `followed_ns` is when that was enqueued.
    fn settle(
        &mut self,
        queue: u64,
        (followed_ns, over_ns): (Option<i64>, i64),
        due: impl Fn(&Stretch) -> bool,
        out: &mut Output,
        cx: &Context,
    ) {
        let Some(Lane { queue, stretches }) = self.lanes.get_mut(&queue) else { return };
        let source = queue.track.get();
        let track = self.tracks.get(&cx.track(source).parent).copied().unwrap_or(source);
        let count = stretches.iter().take_while(|stretch| due(stretch)).count();
        let mut earliest_ns = i64::MIN;
        let settled = Vec::from_iter(stretches.drain(..count));
        let end_of = |stretch: &Stretch| stretch.seen_ns.map_or(over_ns, |seen_ns| seen_ns.min(over_ns));
        for together in settled.chunk_by(|one, next| end_of(one) == end_of(next)) {
            let (start_ns, end_ns) = (earliest_ns.max(together[0].start_ns), end_of(&together[0]));
            let awaited_ns = together[0].awaited_ns.into_iter().chain(followed_ns).min();
            let waited_ns = awaited_ns.map_or(0, |ns| end_ns.saturating_sub(ns.max(start_ns)));
            let Work { commands, typical_ns, least_ns } = Work::of(together, &self.classes);
            let is_seen = together[0].seen_ns.is_some() || followed_ns.is_some();
            // Commands that ran side by side, or are not known to be over, need not have fitted in.
            let beyond_ns = if queue.in_order && is_seen { 0 } else { (commands * SHORT_NS) as u64 };
            let window_ns = (end_ns.saturating_sub(start_ns).max(0) as u64).saturating_add(beyond_ns);
            // The clocks may be a little off, so there is always room for each command at its quickest.
            let spare_ns = window_ns.saturating_sub(least_ns);
            // Any one class may have had all the spare time, once.
            let mut has_spare: HashSet<u64> = HashSet::default();
            let is_slow = waited_ns as f64 > WAKING_NS + 2. * typical_ns + commands * LAUNCH_NS;
            let unexplained_ns = end_ns.abs_diff(start_ns).saturating_sub(typical_ns as u64);
            // Any of the kernels may have had the long commands, so each gets all of that time, once.
            let mut suspects: HashSet<Name> = HashSet::default();
            for stretch in together {
                earliest_ns = earliest_ns.max(stretch.start_ns);
                for &[number, count, bytes] in stretch.counts.iter() {
                    // In a recording whose head is gone, nothing may say what the class is.
                    let Some(class) = self.classes.get_mut(&number) else {
                        out.overwritten = out.overwritten.saturating_add(count);
                        continue;
                    };
                    let Event { category, name, .. } = class.model.0;
                    let slice = Event {
                        track,
                        ..Event::slice(category, name, source, earliest_ns.min(end_ns), end_ns)
                    };
                    let excess_ns = if is_slow && suspects.insert(name) { unexplained_ns } else { 0 };
                    let own_ns = count.saturating_mul(class.estimator.shortest_ns());
                    let room_ns = own_ns.saturating_add(if has_spare.insert(number) { spare_ns } else { 0 });
                    class.add(Run { slice, burst: self.bursts, count, bytes, excess_ns, room_ns }, out, cx);
                    if !is_seen {
                        self.unconfirmed.insert(number, queue.number);
                    }
                }
            }
        }
    }
}

/// How many commands some stretches have, and how long those take if they are all like the typical timed one, or
/// like the quickest.
#[derive(Default)]
struct Work {
    commands: f64,
    typical_ns: f64,
    least_ns: u64,
}

impl Work {
    fn of(stretches: &[Stretch], classes: &BTreeMap<u64, Class>) -> Self {
        let mut work = Self::default();
        for &[number, count, _] in stretches.iter().flat_map(|stretch| stretch.counts.iter()) {
            work.commands += count as f64;
            if let Some(Class { estimator, .. }) = classes.get(&number) {
                work.typical_ns += count as f64 * estimator.typical_ns();
                work.least_ns = work.least_ns.saturating_add(count.saturating_mul(estimator.shortest_ns()));
            }
        }
        work
    }
}

impl Lane {
    fn see(&mut self, count: usize, awaited_ns: i64, at_ns: i64) {
        let unseen = self.stretches.range_mut(..count).rev().take_while(|stretch| stretch.seen_ns.is_none());
        for stretch in unseen {
            (stretch.awaited_ns, stretch.seen_ns) = (Some(awaited_ns), Some(at_ns));
        }
    }
}

impl Class {
    fn add(&mut self, run: Run, out: &mut Output, cx: &Context) {
        self.has_untimed = true;
        if self.estimator.has_news() {
            self.emit(out, cx);
        }
        let mut since_burst = self.runs.iter_mut().rev().take_while(|known| known.burst == run.burst);
        match since_burst.find(|known| known.slice.source == run.slice.source) {
            Some(known) => {
                let overlap_ns = known.slice.end_ns.saturating_sub(run.slice.start_ns).max(0) as u64;
                let least_ns = run.count.saturating_mul(self.estimator.shortest_ns());
                let room_ns = run.room_ns.saturating_sub(overlap_ns).max(least_ns);
                known.slice.end_ns = known.slice.end_ns.max(run.slice.end_ns);
                known.count = known.count.saturating_add(run.count);
                known.bytes = known.bytes.saturating_add(run.bytes);
                known.excess_ns = known.excess_ns.saturating_add(run.excess_ns);
                known.room_ns = known.room_ns.saturating_add(room_ns);
            }
            None => self.runs.push(run),
        }
    }

    fn emit(&mut self, out: &mut Output, cx: &Context) {
        let total = self.runs.iter().fold(0, |total: u64, run| total.saturating_add(run.count));
        let (mean_ns, error_ns) = self.estimator.estimate(total);
        let (_, body, kernel) = &self.model;
        let ranges = Vec::from_iter(self.ranges.iter().map(|&name| cx.name(name))).join(" / ");
        for Run { slice, count, bytes, excess_ns, room_ns, .. } in self.runs.drain(..) {
            let own_error_ns = error_ns * (count as f64 / total as f64).sqrt();
            let (busy_ns, error_ns) = self.room.fit(mean_ns * count as f64, own_error_ns, room_ns);
            let estimate = [(key::COUNT, count), (key::BUSY_NS, busy_ns), (key::ERROR_NS, error_ns)];
            let own = field::public(body).filter_map(|(name, value): (Name, Value<'_>)| match name {
                key::BYTES => Some((name, Value::Uint(bytes))),
                key::GLOBAL | key::LOCAL if !self.has_mixed_sizes => Some((name, value)),
                key::DIRECTION => Some((name, value)),
                _ => None,
            });
            let fields = (estimate.into_iter().map(|(name, number)| (name, Value::Uint(number))))
                .chain((excess_ns > 0).then_some((key::EXCESS_NS, Value::Uint(excess_ns))))
                .chain((!self.ranges.is_empty()).then_some((key::RANGES, Value::Text(&ranges))))
                .chain(own)
                .chain(kernel.iter().flat_map(|kernel| field::public(&kernel.body)));
            let mut slice = Event { flags: Flags::UNTIMED | Flags::ESTIMATED, ..slice };
            if let Some(stack) = self.stack {
                stack.attach(&mut slice, &mut out.batch().fields);
            }
            out.batch().push(slice, fields);
        }
    }
}
