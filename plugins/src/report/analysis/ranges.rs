//! The program's own ranges, and the commands that were enqueued inside them.
//!
//! A very long range comes after the steps inside it (see `timeline::Order`). So from the first checkpoint on,
//! totals are kept for each thread and each stretch between checkpoints, and such a range claims its stretches
//! at the end. Untimed commands have no enqueue calls, and name their ranges themselves.

use std::cmp::Reverse;

use clscope_core::{Category, Context, Name, TrackId};
use foldhash::HashMap;
use indexmap::IndexSet;

use super::timeline::Step;
use crate::report::span::Spent;
use crate::work::{Work, grow};

/// Ranges inside this many others count as the range around them.
pub const DEEPEST: usize = 32;
/// What stands between the names of nested ranges.
const SEPARATOR: &str = " / ";

/// The index of a name together with the names of the ranges around it.
type Nesting = usize;

/// Where a range began, or a command was enqueued.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Origin {
    /// The innermost range that had come by then.
    range: Option<Nesting>,
    stretch: Option<(usize, TrackId)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    /// The range itself.
    Range,
    /// A range that is too deep for a row of its own.
    TooDeep,
    /// Commands, by their index among the totals.
    Commands(Category, u32),
}

/// The starts of the first and the last step between two checkpoints.
struct Stretch {
    first_ns: i64,
    last_ns: i64,
}

#[derive(Default)]
pub struct Ranges {
    nestings: IndexSet<(Option<Nesting>, Name), foldhash::fast::RandomState>,
    /// The end of each thread's open ranges, the innermost last.
    open: HashMap<TrackId, Vec<(i64, Nesting)>>,
    /// The commands that are enqueued and have not started, and the last that has: a graph starts several.
    enqueued: HashMap<u64, Origin>,
    started: Option<(u64, Origin)>,
    totals: HashMap<(Origin, Item), Spent>,
    stretches: Vec<Stretch>,
    /// The times at which a new stretch is due.
    cuts_ns: Vec<i64>,
    /// The ranges that came after steps inside them.
    late: Vec<Step>,
    /// The untimed commands, by the full name of their innermost range.
    untimed: HashMap<(String, Category, u32), Work>,
}

/// All the ranges that share a name, and the names around them.
#[derive(Default)]
pub struct Range {
    pub name: String,
    pub own: Spent,
    pub commands: u64,
    pub kernel_ns: u64,
    pub transfer_ns: u64,
    /// By index among the totals.
    pub kernels: HashMap<u32, Spent>,
    /// Whether one began between two checkpoints, and so lacks the commands up to the next.
    pub lacks_first_commands: bool,
    /// Whether ranges inside it are too deep for rows of their own.
    pub hides_others: bool,
}

/// The late ranges by thread and start, each with the index of the one around it.
struct Late(Vec<(Step, Option<usize>)>);

impl Late {
    fn new(mut ranges: Vec<Step>) -> Self {
        ranges.sort_by_key(|range| (range.source, range.start_ns, Reverse(range.end_ns)));
        let mut late = Self(Vec::new());
        for range in ranges {
            let holds = |&index: &usize| {
                late.0[index].0.source == range.source && late.0[index].0.end_ns >= range.end_ns
            };
            let outer = late.outwards(late.0.len().checked_sub(1)).find(holds);
            late.0.push((range, outer));
        }
        late
    }

    fn outwards(&self, from: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(from, |&index| self.0[index].1)
    }

    /// The names of a thread's ranges at a moment, the innermost first.
    fn names_at(&self, thread: TrackId, at_ns: i64) -> impl Iterator<Item = Name> {
        let begun = self.0.partition_point(|(range, _)| (range.source, range.start_ns) <= (thread, at_ns));
        let ranges = self.outwards(begun.checked_sub(1)).map(|index| &self.0[index].0);
        ranges.filter(move |range| range.source == thread && at_ns < range.end_ns).map(|range| range.name)
    }
}

impl Ranges {
    pub fn checkpoint(&mut self, at_ns: i64) {
        self.cuts_ns.push(at_ns);
    }

    /// Takes a step that `counts` if it is in the report's window.
    pub fn step(&mut self, step: &Step, counts: bool) {
        let is_late = self.stretches.last().is_some_and(|stretch| step.start_ns < stretch.last_ns);
        self.follow_stretches(step.start_ns);
        if step.is_command() {
            if let Some((origin, row)) = self.origin_of_command(step.id).zip(step.row) {
                self.totals
                    .entry((origin, Item::Commands(step.category, row)))
                    .or_default()
                    .add(&step.spent());
            }
        } else if step.category == Category::CALL {
            if step.id != 0 && (!self.open.is_empty() || !self.stretches.is_empty()) {
                let origin = self.origin(step);
                self.enqueued.insert(step.id, origin);
            }
        } else if counts && is_late && !step.is_pause() {
            self.cuts_ns.push(step.end_ns);
            self.late.push(step.clone());
        } else if !step.is_pause() {
            self.open_range(step, counts);
        }
    }

    /// Takes untimed commands that were enqueued in the range with this full name, and are in this row of the totals.
    pub fn add_untimed(&mut self, name: &str, commands: &Step, row: u32) {
        self.untimed.entry((name.into(), commands.category, row)).or_default().add(commands.work);
    }

    fn follow_stretches(&mut self, now_ns: i64) {
        if self.cuts_ns.iter().any(|&ns| ns <= now_ns) {
            self.cuts_ns.retain(|&ns| ns > now_ns);
            let first_ns = self.stretches.last().map_or(now_ns, |stretch| stretch.last_ns.max(now_ns));
            self.stretches.push(Stretch { first_ns, last_ns: first_ns });
        } else if let Some(stretch) = self.stretches.last_mut() {
            stretch.last_ns = stretch.last_ns.max(now_ns);
        }
    }

    fn origin_of_command(&mut self, id: u64) -> Option<Origin> {
        if !self.enqueued.is_empty()
            && let Some(origin) = self.enqueued.remove(&id)
        {
            self.started = Some((id, origin));
        }
        self.started.filter(|started| started.0 == id).map(|(_, origin)| origin)
    }

    fn origin(&mut self, step: &Step) -> Origin {
        let range = self.open.get_mut(&step.source).and_then(|open| {
            open.retain(|&(end_ns, _)| end_ns > step.start_ns);
            open.last().map(|&(_, nesting)| nesting)
        });
        Origin { range, stretch: self.stretches.len().checked_sub(1).map(|index| (index, step.source)) }
    }

    fn open_range(&mut self, range: &Step, counts: bool) {
        let around = self.origin(range);
        let open = self.open.entry(range.source).or_default();
        if open.len() < DEEPEST {
            let nesting = self.nestings.insert_full((around.range, range.name)).0;
            open.push((range.end_ns, nesting));
            if counts {
                let origin = Origin { range: Some(nesting), ..around };
                self.totals.entry((origin, Item::Range)).or_default().add(&range.spent());
            }
        } else if counts {
            self.totals.entry((around, Item::TooDeep)).or_default();
        }
    }

    /// The names of the ranges around an origin, the outermost first.
    fn names_around(&self, origin: Origin, late: &Late) -> Vec<Name> {
        let outwards = std::iter::successors(origin.range, |&nesting| self.nestings[nesting].0);
        let mut names = Vec::from_iter(outwards.map(|nesting| self.nestings[nesting].1));
        if let Some((stretch, thread)) = origin.stretch {
            names.extend(late.names_at(thread, self.stretches[stretch].first_ns));
        }
        names.reverse();
        names
    }

    /// Whether steps of one stretch began both before and after this time.
    fn is_within_a_stretch(&self, ns: i64) -> bool {
        let earlier = &self.stretches[..self.stretches.partition_point(|it| it.first_ns < ns)];
        earlier.last().is_some_and(|it| ns <= it.last_ns)
    }

    pub fn finish(mut self, cx: &Context) -> Vec<Range> {
        let late = Late::new(std::mem::take(&mut self.late));
        let late_ranges = late.0.iter().enumerate().map(|(index, (step, _))| {
            let mut names = Vec::from_iter(late.outwards(Some(index)).map(|index| late.0[index].0.name));
            names.reverse();
            (names, Item::Range, step.spent(), self.is_within_a_stretch(step.start_ns))
        });
        let others = (self.totals.iter())
            .map(|(&(origin, item), &spent)| (self.names_around(origin, &late), item, spent, false));
        let mut ranges: HashMap<Vec<Name>, Range> = HashMap::default();
        for (mut names, item, spent, lacks_first_commands) in late_ranges.chain(others) {
            let has_a_row = names.len() <= DEEPEST;
            names.truncate(DEEPEST);
            match item {
                Item::Range if has_a_row => {
                    let range = ranges.entry(names).or_default();
                    range.own.add(&spent);
                    range.lacks_first_commands |= lacks_first_commands;
                }
                Item::Range | Item::TooDeep => ranges.entry(names).or_default().hides_others = true,
                Item::Commands(category, row) => {
                    for depth in 1..=names.len() {
                        ranges.entry(names[..depth].into()).or_default().add_commands(category, row, &spent);
                    }
                }
            }
        }
        let named = ranges.into_iter().map(|(names, range)| Range {
            name: Vec::from_iter(names.into_iter().map(|name| cx.name(name))).join(SEPARATOR),
            ..range
        });
        let mut named = Vec::from_iter(named);
        let places: HashMap<String, usize> = named.iter().map(|range| range.name.clone()).zip(0..).collect();
        for ((name, category, row), work) in self.untimed {
            let outer_names = name.match_indices(SEPARATOR).map(|(end, _)| &name[..end]);
            for &place in outer_names.chain([name.as_str()]).filter_map(|name| places.get(name)) {
                named[place].add_commands(category, row, &Spent { work, ..Spent::default() });
            }
        }
        named
    }
}

impl Range {
    fn add_commands(&mut self, category: Category, row: u32, spent: &Spent) {
        let work = spent.work;
        grow(&mut self.commands, work.count);
        if category == Category::KERNEL {
            grow(&mut self.kernel_ns, work.ns);
            self.kernels.entry(row).or_default().add(spent);
        } else if category == Category::TRANSFER {
            grow(&mut self.transfer_ns, work.ns);
        }
    }
}
