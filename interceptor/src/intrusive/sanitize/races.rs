//! Settles whether two uses that nothing orders really meet in some byte.

use std::ops::Range;
use std::sync::Arc;

use clscope_evidence::{Action, Evidence, Fault, Place};

use super::experiments::{Effect, Experiment};
use super::history::{Manner, Meeting, Use};
use super::ranges::{Ranges, overlap};
use super::state::Sanitizer;
use super::verdicts::{NO_TIME, REPEATS, Verdict};
use crate::intrusive::owned::Result;

const ONLY_A_CALLBACK: &str = "only a completion callback orders it after another command on the same memory, \
    which is a race unless the program waits for that callback";

/// Records the race of a pair, if it has one, and says whether it has.
pub fn settle(sanitizer: Sanitizer, first: &Use, second: &Use) -> bool {
    if are_atomic(first, second) {
        return false;
    }
    let shared = first.bytes.intersection(&second.bytes);
    let writers = [(first, second), (second, first)].into_iter();
    for (writer, other) in writers.filter(|(writer, _)| may_write(writer, &shared)) {
        let is_seen_to_write = overlap(&writer.changed(), &shared.hull());
        let sites = [writer, other].map(|usage| (usage.step.command.name.clone(), usage.step.command.stack));
        let known = sanitizer.state().known_races.get(&sites).copied().filter(|_| is_seen_to_write);
        let found = match judge(sanitizer, (writer, other), &shared, &sites, is_seen_to_write) {
            Some(Verdict { outcome: Ok(Some(meeting)), .. }) => Ok(meeting),
            Some(Verdict { outcome: Ok(None), is_recalled: false }) => continue,
            Some(Verdict { outcome: Ok(None), .. }) => Err(REPEATS.into()),
            // A kernel that is given memory and changes none of it most likely reads it.
            Some(_)
                if known.is_none()
                    && writer.changed() == other.bytes.hull()
                    && other.changed().is_empty() =>
            {
                Ok((shared.hull(), Action::MayRead))
            }
            unsettled => {
                let reason = unsettled.and_then(|verdict| verdict.outcome.err()).unwrap_or(NO_TIME.into());
                known.map(|action| (shared.hull(), action)).ok_or(reason)
            }
        };
        let (hull, action) = match found {
            Ok(meeting) => meeting,
            Err(reason) => {
                if is_seen_to_write {
                    sanitizer.skip(&second.step.command.name, Some(Fault::Race), &reason);
                }
                continue;
            }
        };
        sanitizer.state().known_races.insert(sites, action);
        let side = |usage: &Use| {
            let action = match usage.manner {
                Manner::Declared(action) => action,
                Manner::Mapped { .. } => Action::Maps,
                Manner::Operand(..) if std::ptr::eq(usage, writer) => Action::Writes,
                Manner::Operand(..) => action,
            };
            (place(usage, hull.start), action)
        };
        let (memory, bytes) = (first.allocation.memory.clone(), hull.start as u64..hull.end as u64);
        sanitizer.record(&Evidence::Unordered { first: side(first), second: side(second), memory, bytes });
        return true;
    }
    false
}

/// Names the commands that only a callback orders after another use of their memory. That is no finding, since the
/// program may wait for the callback in ways that we cannot see.
pub fn settle_doubts(sanitizer: Sanitizer) {
    let is_scanned = |(first, second): &mut (Arc<Use>, Arc<Use>)| first.is_scanned() && second.is_scanned();
    let mut pairs: Vec<_> = sanitizer.state().history.doubts.extract_if(.., is_scanned).collect();
    let writes_in = |writer: &Use, other: &Use| other.bytes.overlaps(&writer.changed());
    pairs.retain(|(one, other)| (writes_in(one, other) || writes_in(other, one)) && !are_atomic(one, other));
    pairs.dedup_by_key(|(_, second)| second.step.point);
    for (_, second) in pairs {
        sanitizer.skip(&second.step.command.name, Some(Fault::Race), ONLY_A_CALLBACK);
    }
}

/// Whether two uses are atomic updates on one device. Between devices those are not atomic.
fn are_atomic(one: &Use, other: &Use) -> bool {
    let device = |usage: &Use| match &usage.manner {
        Manner::Operand(subject, index) if subject.operands[*index].is_atomic => {
            Some(subject.workbench.access().device)
        }
        _ => None,
    };
    device(one).is_some_and(|it| Some(it) == device(other))
}

/// Where the two meet, from an experiment if they need one and their situation is new.
fn judge(
    sanitizer: Sanitizer,
    (writer, other): (&Use, &Use),
    shared: &Ranges,
    sites: &[(String, Option<u64>); 2],
    is_seen_to_write: bool,
) -> Option<Verdict<Option<Meeting>>> {
    let meeting = || Ok(meeting(writer, other, shared)?.map(|(bytes, action)| (bytes.hull(), action)));
    let launches = [writer, other].map(|usage| match &usage.manner {
        Manner::Operand(subject, index) => Some((subject, index)),
        _ => None,
    });
    if launches.iter().all(Option::is_none) {
        return Some(Verdict { outcome: meeting(), is_recalled: false });
    }
    // Whether a launch that changes nothing writes all the same is asked once for each line and operand.
    let situation =
        launches.map(|launch| launch.map(|(it, index)| (index, is_seen_to_write.then(|| it.shape()))));
    let words = |bytes: Range<usize>| bytes.start / 4..bytes.end.div_ceil(4);
    let extents =
        [writer, other].map(|usage| (usage.bytes.hull(), usage.bytes.bytes(), words(usage.changed())));
    sanitizer.shared.meetings.ask(sites, (situation, is_seen_to_write.then_some(extents)), meeting)
}

fn place(usage: &Use, byte: usize) -> Place {
    match &usage.manner {
        Manner::Operand(subject, index) => subject.place(*index, (byte - usage.bytes.hull().start) as i64),
        _ => Place { command: usage.step.command.clone(), ..Place::default() },
    }
}

/// A launch may have written floats without changing them, which only an experiment shows.
fn may_write(usage: &Use, bytes: &Ranges) -> bool {
    let may_write_unseen = match &usage.manner {
        Manner::Operand(subject, index) => {
            let operand = &subject.operands[*index];
            operand.holds_floats() && operand.may_write()
        }
        _ => false,
    };
    may_write_unseen || overlap(&usage.changed(), &bytes.hull())
}

/// The bytes among `shared` that `writer` writes and `other` touches, and how that touches them.
fn meeting(writer: &Use, other: &Use, shared: &Ranges) -> Result<Option<(Ranges, Action)>> {
    let written = match written(writer) {
        Ok(written) => written.intersection(shared),
        Err(reason) => {
            // The first and the last byte that changed are known without an experiment.
            let changed = writer.changed();
            let ends = [changed.start, changed.end.saturating_sub(1)].map(|byte| byte..byte + 1);
            let ends = Ranges::from_iter(ends).intersection(shared);
            if changed.is_empty() || ends.is_empty() || matches!(other.manner, Manner::Operand(..)) {
                return Err(reason);
            }
            ends
        }
    };
    if written.is_empty() {
        return Ok(None);
    }
    let Manner::Operand(subject, index) = &other.manner else { return Ok(Some((written, Action::Reads))) };
    if overlap(&other.changed(), &written.hull()) {
        let both = self::written(other)?.intersection(&written);
        if !both.is_empty() {
            return Ok(Some((both, Action::Writes)));
        }
    }
    let start = other.bytes.hull().start;
    let suspects = [(*index, written.iter().map(|range| range.start - start..range.end - start).collect())];
    Ok(match Experiment::new(subject)?.alter(&suspects)? {
        Effect::Reads(..) => Some((written, Action::Reads)),
        Effect::Overwrites => Some((written, Action::Writes)),
        Effect::None => None,
    })
}

/// Exactly the bytes that a use writes.
fn written(usage: &Use) -> Result<Ranges> {
    let Manner::Operand(subject, index) = &usage.manner else { return Ok(usage.bytes.clone()) };
    if let Some(known) = subject.written[*index].get() {
        return Ok(known.clone());
    }
    let written = Experiment::new(subject)?.written(*index)?;
    Ok(subject.written[*index].get_or_init(|| written).clone())
}
