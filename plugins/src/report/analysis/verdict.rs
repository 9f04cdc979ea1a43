//! The answer in a few lines: how long the run took, what bounded it, and what to do first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_core::{Role, key};

use super::critical_path::Share;
use super::findings::Findings;
use super::pointers::{self, at_stack, lines_of, with_lines};
use super::timeline::{Bound, Cause, Hang, Part, Phase};
use crate::units::{count, counted, percent, share, time};
use crate::work::{between, grow, sum};

/// How many names a verdict gives, and the least fraction of the time that each must have.
const NAMES: usize = 2;
const NOTABLE: f64 = 0.05;
/// How many further pieces of advice get a mention, if their lines are known.
const FURTHER_ADVICE: usize = 3;
/// A bound with less than this fraction of the time is told together with the next.
const DOMINANT: f64 = 0.5;
/// clscope's own work is worth a line from this fraction of the steady state on, and from this length.
const INTRUSIVE: f64 = 0.1;
const INTRUSIVE_NS: u64 = 5_000_000;

/// What bounded a period of the run.
pub struct Limit {
    pub bound: Bound,
    pub share: f64,
    /// The kernels, calls or stretches of code that matter most, with their fractions of the period.
    pub names: Vec<(String, f64)>,
    /// The line of the program for each name, if that is known.
    lines: Vec<Option<String>>,
    runner_up: Option<(Bound, f64)>,
    /// The bounds of which a notable part may be the cost of timing.
    in_doubt: Vec<Bound>,
}

pub struct Verdict {
    /// `None` if the run took no time.
    pub whole: Option<Limit>,
    /// `None` if it has no steady state.
    pub steady: Option<Limit>,

    pub lines: Vec<String>,
}

impl Verdict {
    pub fn of(findings: &Findings<'_>) -> Self {
        let wall_ns = findings.wall_ns;
        let whole = Limit::of(findings, |share| share.all.work.ns);
        let steady = Limit::of(findings, |share| share.ns_in(Phase::Steady));

        let is_whole_run = wall_ns == between(findings.timeline.first_ns, findings.timeline.last_ns);
        let subject = if is_whole_run { "The run" } else { "This part of the run" };
        let mut lines = vec![match &whole {
            Some(limit) => format!("{subject} took {}, {}.", time(wall_ns), limit.phrase()),
            None => format!("{subject} has no call or command that took any time."),
        }];
        lines.extend(steady.as_ref().and_then(|limit| steady_state(limit, findings)));
        lines.extend(findings.timeline.earlier_hang.map(|hang| {
            let (length, state) = (time(hang.span.ns()), stuck_state(&hang, findings));
            format!("An earlier process was cut off. For its last {length}, {state}.")
        }));
        let hang = findings.timeline.hang.filter(|_| findings.timeline.has_its_end());
        lines.extend(hang.map(|hang| ending(&hang, findings)));
        lines.extend(sampling(findings).or_else(|| own_cost(findings)));
        lines.extend(unmeasured_cost(findings));
        // Speed is beside the point until the program runs to its end.
        if whole.as_ref().is_some_and(|limit| limit.bound == Bound::Hang) {
            return Self { whole, steady, lines };
        }
        lines.extend(pointers::host_code(findings));
        let firm = Vec::from_iter(findings.advice.iter().filter(|advice| !advice.is_vague()));
        let best = match firm.first() {
            // Start-up dominates a short trial run, which must not hide what a real one would gain.
            Some(advice) if advice.is_about_startup() => 2,
            _ => 1,
        };
        lines.extend(firm.iter().take(best).map(|advice| {
            let [least, most] = [advice.breach.at_least_ns, advice.breach.at_most_ns].map(time);
            let title = with_lines(advice.rule.title, advice.lines(&findings.stacks));
            format!("{title}. {} That may save {least} to {most}.", advice.rule.remedy)
        }));
        let others = firm.iter().skip(best).filter_map(|advice| {
            Some(format!("{} ({}).", advice.rule.title, advice.lines(&findings.stacks)?))
        });
        let others = Vec::from_iter(others.take(FURTHER_ADVICE));
        lines.extend((!others.is_empty()).then(|| format!("Also: {}", others.join(" "))));
        Self { whole, steady, lines }
    }
}

impl Limit {
    /// The limit of the period whose part of each share is `ns_of`.
    fn of(findings: &Findings<'_>, ns_of: fn(&Share) -> u64) -> Option<Self> {
        let mut bounds =
            Vec::from_iter(findings.path.breakdown.iter().map(|(&bound, it)| (bound, ns_of(it))));
        bounds.sort_by_key(|&(_, ns)| Reverse(ns));
        let total_ns = sum(bounds.iter().map(|&(_, ns)| ns));
        let mut ranked =
            bounds.into_iter().filter(|&(_, ns)| ns > 0).map(|(bound, ns)| (bound, share(ns, total_ns)));
        let (bound, bound_share) = ranked.next()?;

        let mut by_name: BTreeMap<String, (Part, u64)> = BTreeMap::new();
        for (&part, it) in findings.path.parts.iter().filter(|(part, _)| part.bound() == bound) {
            if let Some(name) = name_of(part, findings).filter(|_| !may_be_timing(part, findings)) {
                grow(&mut by_name.entry(name).or_insert((part, 0)).1, ns_of(it));
            }
        }
        let mut names = Vec::from_iter(by_name);
        names.sort_by_key(|&(_, (_, ns))| Reverse(ns));
        // The name of a stretch of host code is a phrase, and two would bury the rest of the line.
        let wanted = if bound == Bound::HostCode { 1 } else { NAMES };
        names.truncate(wanted);
        names.retain(|&(_, (_, ns))| share(ns, total_ns) >= NOTABLE);
        let doubtful = doubtful_ns(findings, ns_of).into_iter();
        Some(Self {
            in_doubt: doubtful
                .filter(|&(_, ns)| share(ns, total_ns) >= NOTABLE)
                .map(|(bound, _)| bound)
                .collect(),
            bound,
            share: bound_share,
            lines: names.iter().map(|&(_, (part, _))| lines_of(part, findings)).collect(),
            names: names.into_iter().map(|(name, (_, ns))| (name, share(ns, total_ns))).collect(),
            runner_up: ranked.next().filter(|_| bound_share < DOMINANT),
        })
    }

    /// Such as `bound by kernels (91%): blur 60%, sobel 25%`.
    fn phrase(&self) -> String {
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        let words = |bound: Bound| {
            let doubt = if self.in_doubt.contains(&bound) { " or clscope's timing of them" } else { "" };
            format!("{}{doubt}", bound.words().1)
        };
        let mut phrase = match self.bound {
            Bound::NotCaptured => format!("of which {} was not captured", percent(self.share)),
            bound => format!("bound by {} ({})", words(bound), percent(self.share)),
        };
        let names = self.names.iter().zip(self.lines.clone());
        let names = Vec::from_iter(
            names.map(|((name, share), lines)| format!("{} {}", with_lines(name, lines), percent(*share))),
        );
        if !names.is_empty() {
            phrase += &format!(": {}", names.join(", "));
        }
        if let Some((bound, share)) = self.runner_up {
            phrase += &format!("; then {} ({})", words(bound), percent(share));
        }
        phrase
    }
}

/// What a reader can look for in the program, if there is anything.
fn name_of(part: Part, findings: &Findings<'_>) -> Option<String> {
    let cx = findings.cx;
    match part {
        Part::Command { name, program, .. } => Some(findings.full_name(name, program)),
        Part::HostCode { after, before } => match (cx.name(after), cx.name(before)) {
            ("", "") => None,
            ("", before) => Some(format!("before {before}")),
            (after, "") => Some(format!("after {after}")),
            (after, before) => Some(format!("between {after} and {before}")),
        },
        Part::Tracer | Part::Untimed | Part::NotCaptured => None,
        _ => Some(part.describe(cx).1.into()),
    }
}

/// Tells the steady state from the rest, unless it is nearly the whole run.
fn steady_state(limit: &Limit, findings: &Findings<'_>) -> Option<String> {
    let [startup_ns, steady_ns] = [Phase::StartUp, Phase::Steady].map(|phase| findings.path.ns_in(phase));
    let startup =
        if startup_ns > 0 { format!("After {} of start-up, the", time(startup_ns)) } else { "The".into() };
    let line = format!("{startup} steady state took {}, {}.", time(steady_ns), limit.phrase());
    (share(steady_ns, findings.wall_ns) <= 1.0 - NOTABLE).then_some(line)
}

/// Owns up to the cost of tracing, if that has changed the run.
fn own_cost(findings: &Findings<'_>) -> Option<String> {
    let own = findings.path.breakdown.get(&Bound::Tracer)?;
    let steady_share = share(own.ns_in(Phase::Steady), findings.path.ns_in(Phase::Steady));
    (steady_share >= INTRUSIVE && own.all.work.ns >= INTRUSIVE_NS).then(|| {
        format!(
            "Timing every command cost {}, {} of the steady state. Record with --sample to avoid most of that.",
            time(own.all.work.ns),
            percent(steady_share)
        )
    })
}

/// Whether the part is an enqueue call, in a run whose calls do not say what timing cost them.
fn may_be_timing(part: Part, findings: &Findings<'_>) -> bool {
    matches!(part, Part::Call(_, meaning) if matches!(meaning.role, Role::LAUNCH | Role::ENQUEUE | Role::MARK))
        && findings.tally.total(key::UNMEASURED_TIMING) > 0
}

/// The time of each bound that [may be timing](may_be_timing), in the period whose part of each share is `ns_of`.
fn doubtful_ns(findings: &Findings<'_>, ns_of: fn(&Share) -> u64) -> BTreeMap<Bound, u64> {
    let mut bounds = BTreeMap::new();
    for (part, it) in findings.path.parts.iter().filter(|(part, _)| may_be_timing(**part, findings)) {
        grow(bounds.entry(part.bound()).or_default(), ns_of(it));
    }
    bounds
}

/// Owns up to what tracing may have cost, if that is not known.
fn unmeasured_cost(findings: &Findings<'_>) -> Option<String> {
    let (mut all_ns, mut steady_ns) = (0, 0);
    for (_, it) in findings.path.parts.iter().filter(|(part, _)| may_be_timing(**part, findings)) {
        grow(&mut all_ns, it.all.work.ns);
        grow(&mut steady_ns, it.ns_in(Phase::Steady));
    }
    let steady_share = share(steady_ns, findings.path.ns_in(Phase::Steady));
    (steady_share.max(share(all_ns, findings.wall_ns)) >= NOTABLE).then(|| {
        format!(
            "Enqueue calls took {}, of which an unknown part is what the driver charges for timing. \
             Record with --sample to tell the two apart.",
            time(all_ns)
        )
    })
}

/// Says how much of a sampled run was timed, and why its devices idled in those parts.
fn sampling(findings: &Findings<'_>) -> Option<String> {
    let (all, untimed) = (findings.tally.commands, findings.tally.untimed);
    if untimed == 0 {
        return None;
    }
    let timed = count(all.saturating_sub(untimed));
    let mut line = format!("{timed} of {} were timed, so times are estimates.", counted(all, "command"));
    let idle_ns = |cause| sum(findings.timeline.devices.values().map(|device| device.gaps.ns[cause]));
    let causes = Cause::ALL.iter().filter(|(cause, ..)| !matches!(cause, Cause::Tracer | Cause::NotCaptured));
    let causes = Vec::from_iter(causes.map(|&(cause, _, words)| (idle_ns(cause), words)));
    if let Some(&(ns, words)) = causes.iter().max().filter(|(ns, _)| *ns > 0) {
        let of_all = percent(share(ns, sum(causes.iter().map(|(ns, _)| *ns))));
        line += &format!(" Of the idle time between those, {of_all} was: {words}.");
    }
    let excesses = findings.totals.commands.values().map(|runs| {
        let [_, high_ns] = runs.total_range_ns(findings.timeline.last_ns);
        runs.durations.excess_ns.min(high_ns - runs.durations.work().ns)
    });
    let excess_ns = excesses.max().unwrap_or(0);
    if share(excess_ns, findings.wall_ns) >= NOTABLE {
        line += &format!(
            " Long waits suggest that the others ran up to {} longer: record without --sample to see.",
            time(excess_ns)
        );
    }
    Some(line)
}

/// Says what the run was doing when it ended.
fn ending(hang: &Hang, findings: &Findings<'_>) -> String {
    let length = time(hang.span.ns());
    if !hang.is_under_way {
        return format!("For its last {length}, {}.", stuck_state(hang, findings));
    }
    let command = hang.command.map(|command| at_stack(command, hang.command_stack, findings));
    let work =
        command.or(hang.call.map(|call| at_stack(call, hang.call_stack, findings))).unwrap_or_default();
    format!("The program was still running, with {work} under way for {length}.")
}

/// Such as `blur was unfinished and clFinish did not return`.
fn stuck_state(hang: &Hang, findings: &Findings<'_>) -> String {
    let command = hang.command.map(|command| at_stack(command, hang.command_stack, findings));
    let call = hang.call.map(|call| format!("{} did not return", at_stack(call, hang.call_stack, findings)));
    let cause = match (command, hang.awaits_user_event) {
        (Some(command), true) => Some(format!("{command} waited for a user event that was never set")),
        (Some(command), false) => Some(format!("{command} was unfinished")),
        (None, true) => Some("a user event was never set".into()),
        (None, false) => None,
    };
    Vec::from_iter(cause.into_iter().chain(call)).join(" and ")
}
