//! Everything that a report says, gathered in one pass over the stream, or in two if a command came too late.

mod advice;
mod critical_path;
pub mod distribution;
mod findings;
pub mod labels;
pub mod namesakes;
mod pointers;
mod ranges;
mod ranks;
pub mod sites;
pub mod timeline;
pub mod totals;
mod verdict;

use clscope_core::{
    Batch, Category, Context, Error, Event, Fields, Flags, Kind, Meaning, ObjectKind, Plugin, Result, Role,
    Stacks, TrackId, key,
};
use foldhash::HashMap;

use self::critical_path::CriticalPath;
pub use self::findings::{Findings, LATE_COMMAND, MOVED};
use self::labels::{Labels, PlainNames};
use self::namesakes::BuildOptions;
use self::ranges::Ranges;
use self::timeline::{Clues, Order, Step, Sweep, Turn, Unfinished, Window};
use self::totals::Totals;
pub use self::verdict::Verdict;
use crate::frames::stack_of;
use crate::tally::Tally;
use crate::work::{Work, between, grow};

/// What an analysis is asked for.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub window: Window,
    pub by_work_size: bool,
    /// Whether the critical path keeps each piece, and so grows with the trace.
    pub keeps_path: bool,
}

#[derive(Default)]
pub struct Analysis {
    settings: Settings,
    names: PlainNames,
    tally: Tally,
    clues: Clues,
    options: BuildOptions,
    order: Order,
    ordered: Ordered,
}

/// The analyses that take steps in order of start, and those that they add to.
#[derive(Default)]
struct Ordered {
    window: Window,
    totals: Totals,
    sweep: Sweep,
    unfinished: Unfinished,
    ranges: Ranges,
    habits: advice::Watcher,
    stacks: Stacks,
    sites: sites::Gatherer,
}

impl Analysis {
    pub fn new(settings: Settings) -> Self {
        let Settings { window, by_work_size, keeps_path } = settings;
        let totals = Totals { by_work_size, ..Totals::default() };
        let ordered = Ordered { window, totals, sweep: Sweep::new(window, keeps_path), ..Ordered::default() };
        Self { settings, ordered, ..Self::default() }
    }

    pub fn add(&mut self, batch: &Batch, cx: &mut Context) {
        let fields = &batch.fields;
        self.ordered.stacks.collect(batch);
        for event in &batch.events {
            match event.kind {
                Kind::SLICE if !event.flags.contains(Flags::WAITING) => self.add_slice(event, fields, cx),
                Kind::PROGRESS => self.order.advance(event, |turn| self.ordered.take(turn, cx)),
                Kind::OPEN => self.order.checkpoints.expect(event),
                Kind::INSTANT if event.name == key::KILLED => {
                    self.ordered.unfinished.see_kill(event.start_ns)
                }
                Kind::SAMPLE => self.ordered.sites.sample(event, stack_of(event, fields)),
                Kind::ORIGIN => self.ordered.sweep.has_ranks |= fields.get(event, key::RANK).is_some(),
                Kind::TALLY => self.tally.add(event, fields),
                _ => {}
            }
        }
    }

    fn add_slice(&mut self, slice: &Event, fields: &Fields, cx: &mut Context) {
        let slice = &self.names.given(slice, cx);
        let work = Work::of(slice, fields);
        let count = work.map_or(1, |work| work.count);
        self.add_clues(slice, count);
        if slice.category == Category::KERNEL || slice.meaning.role == Role::BUILD {
            self.options.add(slice, fields);
        }
        let Ordered { window, totals, unfinished, ranges, .. } = &mut self.ordered;
        let counts = window.touches(slice.start_ns, slice.end_ns);
        if counts {
            self.tally.add_slice(slice, work, fields);
        }
        if counts && slice.error != 0 {
            totals.add_error(slice, stack_of(slice, fields));
        }
        if slice.flags.contains(Flags::UNFINISHED) && (slice.is_call() || slice.is_command()) {
            unfinished.add(slice, fields, cx);
        }
        let Some(work) = work else { return };
        let Some(mut step) = Step::new(slice, work, fields, cx) else { return };
        if counts && slice.is_command() {
            let row = *step.row.insert(totals.add_command(slice, work, fields, cx));
            if step.untimed
                && let Some(name) = fields.text(slice, key::RANGES)
            {
                ranges.add_untimed(name, &step, row);
            }
        } else if counts && slice.is_call() {
            totals.add_call(slice, work, fields);
        }
        if !(step.untimed && slice.is_call()) {
            self.order.push(step);
        }
    }

    fn add_clues(&mut self, slice: &Event, count: u64) {
        let clues = &mut self.clues;
        if slice.is_command() && slice.category != Category::SYNC {
            grow(&mut clues.commands, count);
        } else if slice.is_call() {
            clues.calls += 1;
            clues.queues += u64::from(slice.meaning == Meaning::on(Role::CREATE, ObjectKind::QUEUE));
            let has_succeeded = slice.error == 0 && !slice.flags.contains(Flags::UNFINISHED);
            if has_succeeded && matches!(slice.meaning.role, Role::LAUNCH | Role::ENQUEUE) {
                grow(&mut clues.enqueues, count);
            }
        }
    }

    /// What reads the run again, if a command came after the steps beside it. It then takes this analysis's place.
    pub fn second_reader(&mut self) -> Option<Box<dyn Plugin + '_>> {
        let order = self.order.for_second_reading(self.ordered.stuck_kernels())?;
        let mut second = Self { order, ..Self::new(self.settings) };
        // A foreseen step has its turn before its slice has come and made its row.
        let rows = self.ordered.totals.commands.keys().map(|&command| (command, Box::default()));
        second.ordered.totals.commands.extend(rows);
        Some(Box::new(SecondReader { first: self, second }))
    }

    pub fn finish(mut self, cx: &Context) -> Findings<'_> {
        self.order.finish(self.ordered.stuck_kernels(), |turn| self.ordered.take(turn, cx));
        let Self { tally, mut clues, options, ordered, order, .. } = self;
        let has_late_command = order.late.has_command;
        drop(order);
        let Ordered { totals, sweep, mut unfinished, ranges, mut habits, stacks, sites, .. } = ordered;
        tally.totals().filter(|&(_, total)| total > 0).for_each(|(name, _)| clues.see_tally(name));
        if tally.total(key::STILL_RUNNING) > 0 {
            let longest = totals.commands.values().filter_map(|runs| runs.longest.span());
            unfinished.see_running(longest.map(|span| span.ns()).max().unwrap_or(0));
        }
        let blind_spots = clues.blind_spots();
        let timeline = sweep.finish(&unfinished, blind_spots);
        let path = CriticalPath::of(&timeline, &totals);
        habits.extend_to_untimed(&totals, cx);
        let devices =
            totals.commands.keys().map(|command| command.device).chain(timeline.devices.keys().copied());
        let labels = Labels::new(cx, devices);
        let [start_ns, end_ns] = timeline.bounds();
        Findings {
            cx,
            wall_ns: between(start_ns, end_ns),
            advice: advice::advise(&habits, &timeline, &path, &labels, &clues),
            variants: findings::variants(&totals, &options),
            ranges: ranges.finish(cx),
            sites: sites.finish(blind_spots),
            stacks,
            labels,
            tally,
            totals,
            timeline,
            path,
            unfinished,
            clues,
            has_late_command,
        }
    }
}

struct SecondReader<'a> {
    first: &'a mut Analysis,
    second: Analysis,
}

impl Plugin for SecondReader<'_> {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.second.add(batch, cx);
        Ok(())
    }

    fn finish(&mut self, _: &mut Batch, _: &mut Context) -> Result {
        if !self.second.order.late.repeats(&self.first.order.late) {
            return Err(Error::new("the input has changed meanwhile"));
        }
        // The first tally stays, since it also has what the launcher added to the recording's.
        std::mem::swap(&mut self.first.order, &mut self.second.order);
        std::mem::swap(&mut self.first.ordered, &mut self.second.ordered);
        Ok(())
    }
}

impl Ordered {
    /// The queue of each kernel that never ended, and when that was free for it as far as the steps so far show.
    fn stuck_kernels(&self) -> HashMap<TrackId, i64> {
        let kernels = self.unfinished.running_kernels();
        kernels.map(|(it, _)| (it.source, self.sweep.turn_on(it.source, it.start_ns))).collect()
    }

    fn take(&mut self, turn: Turn<'_>, cx: &Context) {
        match turn {
            Turn::Step(step) => self.step(step, cx),
            Turn::Checkpoint(at_ns) => {
                self.ranges.checkpoint(at_ns);
                self.sweep.checkpoint(at_ns);
            }
        }
    }

    fn step(&mut self, step: &Step, cx: &Context) {
        let counts = self.window.touches(step.start_ns, step.end_ns);
        self.ranges.step(step, counts);
        let launch = self.sweep.step(step, cx);
        let has_stacks = !self.stacks.is_empty();
        if launch.as_ref().and_then(|launch| launch.withdrawn).is_some_and(|gaps| gaps.total() > 0) {
            self.sites.forget_idle_time();
        }
        if let (Some(launch), Some(row)) = (&launch, step.row) {
            if has_stacks {
                self.sites.command(step, launch.delay);
            }
            self.habits.command(step, launch);
            // An estimated start says nothing about how long the command waited.
            if let Some(ns) = launch.latency_ns.filter(|_| !step.estimated) {
                self.totals.commands[row as usize].latencies.add(Work::one(ns));
            }
        } else if has_stacks && step.untimed && step.row.is_some() {
            self.sites.command(step, None);
        } else if step.category == Category::CALL {
            self.unfinished.see_call(step);
            if has_stacks {
                self.sites.call(step, counts);
            }
            if counts {
                self.habits.call(step);
            }
        }
    }
}
