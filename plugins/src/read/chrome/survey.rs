//! The first pass over a trace. It checks the whole file, and learns what later events say of earlier ones.

use std::collections::BTreeMap;

use clscope_core::Result;
use foldhash::{HashMap, HashSet};

use super::dialect::Signs;
use super::id::{Id, Row, Words};
use super::own::Described;
use crate::read::json::{Document, Member, Written};

/// The earliest start and the earliest end of some events, on the file's own clock.
#[derive(Clone, Copy)]
pub struct Earliest {
    pub start: i128,
    pub end: i128,
}

impl Earliest {
    const NONE: Self = Self { start: i128::MAX, end: i128::MAX };

    fn lower(&mut self, other: Self) {
        *self = Self { start: self.start.min(other.start), end: self.end.min(other.end) };
    }
}

/// Finds out whether every flow step is written next to a slice that starts with it, as the Intercept
/// Layer and Kineto do. Writers then need not remember every slice.
#[derive(Default)]
pub struct FlowPlaces {
    last_slice: Option<Spot>,
    /// A step that the next slice must match.
    unmatched: Option<Spot>,
    distant: bool,
}

/// A time, and the fingerprints of a `pid` and a `tid`.
type Spot = (i128, [u64; 2]);

impl FlowPlaces {
    #[inline]
    fn see(&mut self, event: Written<'_>, phase: u8, start: i128, is_slice: bool) {
        let spot = (start, [Member::Pid, Member::Tid].map(|id| event.get(id).fingerprint()));
        let earlier = if is_slice {
            self.last_slice = Some(spot);
            self.unmatched.take()
        } else if matches!(phase, b's' | b't' | b'f') && self.last_slice != Some(spot) {
            self.unmatched.replace(spot)
        } else {
            None
        };
        self.distant |= earlier.is_some_and(|earlier| earlier != spot);
    }

    pub fn are_distant(&self) -> bool {
        self.distant || self.unmatched.is_some()
    }
}

#[derive(Default)]
pub struct Survey {
    pub words: Words,
    pub process_names: HashMap<Id, String>,
    pub row_names: BTreeMap<Row, String>,
    pub signs: Signs,
    /// The tracks that clscope's own metadata lists, with the name and the row of each such event.
    pub described: Vec<(String, Row, Vec<Described>)>,
    /// `otherData.clscope`.
    pub facts: serde_json::Value,
    /// Rows whose `B` and `E` events are not in order of time.
    pub unsorted_rows: HashSet<Row>,
    /// For each block of events, the earliest times in it and in all later blocks.
    pub earliest_from: Vec<Earliest>,
    pub slices: u64,
    pub flows: FlowPlaces,
    /// The earliest and the latest time of all.
    pub span: Option<(i128, i128)>,
    /// The file's members other than `traceEvents`, as strict JSON.
    pub members: Vec<(String, String)>,
    pub notes: Vec<String>,
}

/// When an event starts and, if it is a slice with a usable duration, ends.
#[inline(always)]
pub fn times(event: Written<'_>, phase: u8) -> (Option<i128>, Option<i128>) {
    /// 73 years. Longer ones are negative durations that were printed as unsigned.
    const LONGEST_NS: i128 = 1 << 61;
    let start = if phase == b'M' { None } else { event.get(Member::Ts).nanoseconds() };
    let duration = if phase == b'X' { event.get(Member::Dur).nanoseconds() } else { None };
    (start, start.zip(duration.filter(|ns| (0..LONGEST_NS).contains(ns))).map(|(start, ns)| start + ns))
}

impl Survey {
    /// Reads `document` to its end, in blocks of `block` events.
    pub fn of(document: &mut Document, block: usize) -> Result<Self> {
        let mut survey = Self::default();
        let (mut earliest, mut latest, mut in_block) = (Earliest::NONE, i128::MIN, 0);
        let mut last_edges = HashMap::default();
        let (mut has_phases, mut stranger) = (false, None);
        while let Some(event) = document.next()? {
            let phase = event.phase();
            has_phases |= phase != 0;
            if !has_phases && stranger.is_none() {
                stranger = Some(event.error("this is not a trace: no event has a `ph`"));
            }
            if let (Some(start), end) = times(event, phase) {
                survey.slices += u64::from(end.is_some() || phase == b'B');
                survey.flows.see(event, phase, start, end.is_some());
                let end = end.unwrap_or(start);
                earliest.lower(Earliest { start, end });
                latest = latest.max(end);
                if matches!(phase, b'B' | b'E') {
                    let row = survey.words.row(event);
                    if last_edges.insert(row, start).is_some_and(|last| last > start) {
                        survey.unsorted_rows.insert(row);
                    }
                }
                survey.signs.see_timed(event, &mut survey.words);
            } else if phase == b'M' {
                survey.see_metadata(event);
            }
            in_block += 1;
            if in_block == block {
                survey.earliest_from.push(earliest);
                (earliest, in_block) = (Earliest::NONE, 0);
            }
        }
        if let Some(error) = stranger.filter(|_| !has_phases) {
            return Err(error);
        }
        survey.earliest_from.push(earliest);
        for block in survey.earliest_from.iter_mut().rev() {
            earliest.lower(*block);
            *block = earliest;
        }
        survey.span = (latest != i128::MIN).then_some((earliest.start, latest));
        survey.members = std::mem::take(&mut document.members);
        survey.facts = survey.member("otherData")["clscope"].clone();
        survey.signs.has_facts = survey.facts.is_object();
        survey.notes = std::mem::take(&mut document.notes);
        Ok(survey)
    }

    fn see_metadata(&mut self, event: Written<'_>) {
        let row = self.words.row(event);
        match (event.get(Member::Name).bare(), event.arg("name").filter(|name| name.raw() != "null")) {
            ("process_name", Some(name)) => self.process_names.insert(row.pid, name.text().into()),
            ("thread_name", Some(name)) => self.row_names.insert(row, name.text().into()),
            _ => None,
        };
        if let Some(path) = event.arg("tracks").and_then(|path| serde_json::from_str(path.raw()).ok()) {
            self.described.push((event.get(Member::Name).bare().into(), row, path));
        }
        self.signs.see_metadata(event, row);
    }

    /// The member of the file with this key.
    pub fn member(&self, key: &str) -> serde_json::Value {
        let found = self.members.iter().find(|(found, _)| found == key);
        found.and_then(|(_, json)| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    pub fn process_name(&self, pid: Id) -> String {
        self.process_names.get(&pid).cloned().unwrap_or_else(|| self.words.text(pid))
    }

    pub fn row_name(&self, row: Row) -> String {
        self.row_names.get(&row).cloned().unwrap_or_else(|| self.words.text(row.tid))
    }
}
