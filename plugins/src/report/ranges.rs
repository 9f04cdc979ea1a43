//! The program's own ranges, and the commands that were enqueued inside them.

use clscope_core::{Category, Context, Name, TrackId};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::labels::Labels;
use super::table::{PER_DEVICE, Table, row};
use super::timeline::{Role, Step};
use super::totals::Totals;
use crate::work::{Work, grow};

/// Ranges inside this many others count as the range around them.
const DEEPEST: usize = 32;

#[derive(Default)]
struct Range {
    own: Work,
    commands: u64,
    kernel_ns: u64,
    transfer_ns: u64,
}

#[derive(Default)]
pub struct Ranges {
    /// By the index of the range around it, and its name.
    ranges: IndexMap<(Option<usize>, Name), Range, foldhash::fast::RandomState>,
    /// The end and index of each thread's open ranges, the innermost last.
    open: HashMap<TrackId, Vec<(i64, usize)>>,
    /// The innermost range of each command that is enqueued and has not started.
    enqueued: HashMap<u64, usize>,
    /// By range, and index among the totals.
    kernels: HashMap<(usize, u32), Work>,
}

impl Ranges {
    pub fn step(&mut self, step: &Step) {
        if step.category == Category::RANGE && step.role != Role::Pause {
            let around = self.innermost(step);
            let open = self.open.entry(step.source).or_default();
            if open.len() < DEEPEST {
                let entry = self.ranges.entry((around, step.name));
                open.push((step.end_ns, entry.index()));
                entry.or_default().own.add(step.work);
            }
        } else if step.is_command() {
            let mut next = if self.enqueued.is_empty() { None } else { self.enqueued.remove(&step.id) };
            while let Some((index, (&(around, _), range))) =
                next.and_then(|at| Some((at, self.ranges.get_index_mut(at)?)))
            {
                grow(&mut range.commands, step.work.count);
                if step.category == Category::KERNEL {
                    grow(&mut range.kernel_ns, step.work.ns);
                    self.kernels.entry((index, step.row)).or_default().add(step.work);
                } else if step.category == Category::TRANSFER {
                    grow(&mut range.transfer_ns, step.work.ns);
                }
                next = around;
            }
        } else if step.id != 0
            && let Some(range) = self.innermost(step)
        {
            self.enqueued.insert(step.id, range);
        }
    }

    fn innermost(&mut self, step: &Step) -> Option<usize> {
        let open = self.open.get_mut(&step.source)?;
        open.retain(|&(end_ns, _)| end_ns > step.start_ns);
        open.last().map(|&(_, index)| index)
    }

    /// The name of each range, after those of the ranges around it.
    fn names(&self, cx: &Context) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for &(around, name) in self.ranges.keys() {
            names.push(
                around.map_or_else(String::new, |index| format!("{} / ", names[index])) + cx.name(name),
            );
        }
        names
    }

    pub fn table(&self, cx: &Context) -> Table {
        let rows = self.names(cx).into_iter().zip(self.ranges.values()).map(|(name, range)| {
            row![name, range.own.count, range.own.ns, range.commands, range.kernel_ns, range.transfer_ns]
        });
        let columns = [
            ("name", "range"),
            ("count", "count"),
            ("total_ns", "total"),
            ("commands", "commands"),
            ("kernel_ns", "kernels"),
            ("transfer_ns", "transfers"),
        ];
        Table::new(&[&columns], rows).ranked_by("total_ns")
    }

    pub fn kernels(&self, totals: &Totals, labels: &Labels<'_>) -> Table {
        let (names, kernel_name) = (self.names(labels.cx), totals.namer(labels.cx));
        let rows = self.kernels.iter().filter_map(|(&(range, row), work)| {
            let (kernel, _) = totals.commands.get_index(row as usize)?;
            let cells =
                [row![names[range].as_str()], kernel_name(kernel), row![work.count, work.ns, work.mean_ns()]];
            Some(labels.row(kernel.device, cells.concat()))
        });
        let columns = [
            ("range", "range"),
            ("name", "kernel"),
            ("program", "program"),
            ("count", "count"),
            ("total_ns", "total"),
            ("mean_ns", "mean"),
        ];
        Table::new(&[&PER_DEVICE, &columns], rows).ranked_by("total_ns")
    }
}
