//! All that an analysis has found, which the sections draw from.

use clscope_core::{Context, Name, Stacks, key};
use foldhash::HashMap;

use super::advice::Advice;
use super::critical_path::CriticalPath;
use super::labels::Labels;
use super::namesakes::BuildOptions;
use super::ranges::{DEEPEST, Range};
use super::ranks::Ranks;
use super::sites::Sites;
use super::timeline::{Clues, Timeline, Unfinished};
use super::totals::Totals;
use crate::tally::Tally;
use crate::units::{counted, time};
use crate::work::between;

/// What is said of commands that have a sound duration, but other timestamps that do not fit the host's clock.
pub const MOVED: &str = "had an estimated start; the durations are the driver's own";
/// What is said if a command came after those beside it, and no second reading has put that right.
pub const LATE_COMMAND: &str = "a command ran beside tens of thousands of others, and no second reading put \
    it in its place, so the advice and the steady state are less precise, and lines have only the idle time \
    after its end";

pub struct Findings<'a> {
    pub cx: &'a Context,
    pub labels: Labels<'a>,
    /// The length of the run, within the window.
    pub wall_ns: u64,
    /// The counts within the window.
    pub tally: Tally,
    pub totals: Totals,
    pub timeline: Timeline,
    pub path: CriticalPath,
    pub unfinished: Unfinished,
    pub ranges: Vec<Range>,
    /// Both are empty for a run without `--stacks`.
    pub stacks: Stacks,
    pub sites: Sites,
    /// The best first.
    pub advice: Vec<Advice>,
    /// Whether [`LATE_COMMAND`] applies.
    pub has_late_command: bool,
    pub(super) clues: Clues,
    pub(super) variants: Variants,
}

/// What tells each kernel from its namesakes, by its name and program.
pub(super) type Variants = HashMap<(Name, u64), String>;

pub(super) fn variants(totals: &Totals, options: &BuildOptions) -> Variants {
    let mut programs: HashMap<Name, Vec<u64>> = HashMap::default();
    for (name, program) in totals.commands.keys().filter_map(|it| Some((it.name, it.program?))) {
        programs.entry(name).or_default().push(program);
    }
    let mut variants = Variants::default();
    for (name, mut programs) in programs {
        programs.sort_unstable();
        programs.dedup();
        if programs.len() > 1 {
            variants.extend(programs.iter().map(|&program| (name, program)).zip(options.variants(&programs)));
        }
    }
    variants
}

impl Findings<'_> {
    /// What tells a kernel from others of its name, if there are any.
    pub fn variant(&self, name: Name, program: Option<u64>) -> Option<&str> {
        self.variants.get(&(name, program?)).map(String::as_str)
    }

    /// A kernel's name, followed by its variant.
    pub fn full_name(&self, name: Name, program: Option<u64>) -> String {
        let variant = self.variant(name, program).map(|variant| format!(" [{variant}]"));
        format!("{}{}", self.cx.name(name), variant.unwrap_or_default())
    }

    pub fn ranks(&self) -> Ranks<'_> {
        Ranks::new(&self.timeline, &self.labels)
    }

    /// The commands whose durations were inferred because their driver's were unusable.
    pub fn estimated_for_driver(&self) -> u64 {
        (self.tally.estimated - self.tally.moved).saturating_sub(self.tally.total(key::TIMES_LOST))
    }

    /// What a reader must know to trust the findings.
    pub fn notes(&self) -> Vec<String> {
        let Self { tally, clues, .. } = self;
        let long_ranges = self.ranges.iter().filter(|range| range.lacks_first_commands).count() as u64;
        let unfinished = match tally.total(key::STILL_RUNNING) {
            0 => "never finished; the totals leave them out",
            _ => "had not finished yet; the totals leave them out",
        };
        let counts = [
            (
                self.estimated_for_driver(),
                "command",
                "had unusable driver timestamps; their estimated times count here",
            ),
            (tally.moved, "command", MOVED),
            (
                tally.estimated - tally.moved - self.estimated_for_driver(),
                "command",
                "lost their timestamps; their estimated times count here",
            ),
            (
                tally.untimed,
                "command",
                "went untimed; they count in totals, but not in quantiles or a device's busy and idle time",
            ),
            (tally.failed_commands, "command", "failed; the totals leave them out"),
            (tally.unfinished(), "command", unfinished),
            (tally.lost(), "record", "lost: the totals are too low"),
            (
                clues.missing_commands(),
                "enqueue call",
                "without a command in the trace; where those may have run, the time is unseen",
            ),
            (
                long_ranges,
                "row",
                "of very long ranges may lack the first commands of each, since their starts came too late",
            ),
        ];
        let counts = counts.iter().filter(|(count, ..)| *count > 0);
        let mut notes =
            Vec::from_iter(counts.map(|(count, noun, remark)| format!("{} {remark}", counted(*count, noun))));

        let is_filtered = clues.was_filtered() || clues.has_time_filter;
        let remarks = [
            (
                is_filtered,
                "the trace was filtered; time that may have gone to what was removed is given no cause",
            ),
            (
                clues.has_untraced_functions,
                "the program had functions that clscope cannot trace; what looks like idle time may be their work, and is given no cause",
            ),
            (
                tally.untimed > 0 && !self.stacks.is_empty(),
                "lines and sites count all commands, but only the timed enqueue calls and the idle time before those",
            ),
            (
                self.ranges.iter().any(|range| range.hides_others),
                &format!("ranges inside {DEEPEST} others count as the range around them"),
            ),
            (self.has_late_command, LATE_COMMAND),
            (
                self.totals.commands.is_empty(),
                "no device command finished in the time that this report covers",
            ),
        ];
        notes.extend(remarks.iter().filter(|(applies, _)| *applies).map(|(_, remark)| remark.to_string()));
        let misplaced_ns = self.timeline.misplaced_ns;
        if misplaced_ns > 0 {
            notes.push(format!(
                "the start of a very long command came too late, so its device's figures may lack up to {} of it; \
                 `clscope report` on the trace has all of it",
                time(misplaced_ns)
            ));
        }
        if self.wall_ns == 0 && self.timeline.first_ns < self.timeline.last_ns {
            let [first, last] =
                [self.timeline.first_ns, self.timeline.last_ns].map(|ns| time(between(0, ns)));
            notes.push(format!("nothing lies between `from` and `to`: the run goes from {first} to {last}"));
        }
        notes
    }
}
