//! The first pass over a trace. It checks the whole file, fills the survey, and shows the dialects their evidence.

use clscope_core::Result;

use super::dialect::{Clue, Dialects};
use super::layout::{EdgeOrder, FlowPlaces};
use super::survey::{Earliest, Evidence, Survey};
use crate::read::causality::{Check, Command, Repairs, Span};
use crate::read::json::{Document, Member, Written};
use crate::read::limits;

const NEVER: Earliest = Earliest { start: i128::MAX, end: i128::MAX };

/// All that the second pass needs.
pub struct Findings {
    pub survey: Survey,
    pub dialects: Dialects,
    pub repairs: Repairs,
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

/// Reads `document` to its end, in blocks of `block` events.
pub fn read(document: &mut Document, block: usize) -> Result<Findings> {
    let mut pass = Pass::default();
    let (mut earliest, mut in_block) = (NEVER, 0);
    let (mut has_phases, mut stranger) = (false, None);
    while let Some(event) = document.next()? {
        let phase = event.phase();
        has_phases |= phase != 0;
        if !has_phases && stranger.is_none() {
            stranger = Some(event.error("this is not a trace: no event has a `ph`"));
        }
        if let (Some(start), end) = times(event, phase) {
            lower(&mut earliest, start, end.unwrap_or(start));
            pass.see_timed(event, phase, start, end).map_err(|error| event.error(error))?;
        } else if phase == b'M' {
            pass.see_metadata(event);
        }
        pass.position += 1;
        in_block += 1;
        if in_block == block {
            pass.survey.earliest_from.push(earliest);
            (earliest, in_block) = (NEVER, 0);
            pass.check_limits().map_err(|error| event.error(error))?;
        }
    }
    if let Some(error) = stranger.filter(|_| !has_phases) {
        return Err(error);
    }
    pass.survey.earliest_from.push(earliest);
    pass.survey.members = std::mem::take(&mut document.members);
    pass.survey.notes = std::mem::take(&mut document.notes);
    Ok(pass.finish(block))
}

#[inline]
fn lower(earliest: &mut Earliest, start: i128, end: i128) {
    *earliest = Earliest { start: earliest.start.min(start), end: earliest.end.min(end) };
}

#[derive(Default)]
struct Pass {
    survey: Survey,
    dialects: Dialects,
    causality: Check,
    edges: EdgeOrder,
    flows: FlowPlaces,
    /// How many events came before the present one.
    position: u64,
    process_labels: usize,
    /// The extent of the commands as they are written.
    unrepaired: Option<Span>,
}

impl Pass {
    #[inline]
    fn see_timed(&mut self, event: Written<'_>, phase: u8, start: i128, end: Option<i128>) -> Result {
        let span = Span { start, end: end.unwrap_or(start) };
        self.survey.slices += u64::from(end.is_some() || phase == b'B');
        if end.is_some() || phase.eq_ignore_ascii_case(&b'B') {
            self.survey.long_slices.see(start, end);
        }
        self.flows.see(event, phase, start, end.is_some());
        let is_own = !self.survey.described.is_empty();
        let mut is_checked = false;
        match phase {
            b'B' | b'E' => {
                self.edges.see(event, self.survey.words.row(event), start)?;
                is_checked = !is_own && phase == b'B' && self.see_slice(event, None);
            }
            _ if is_own => {}
            b'X' if end.is_some() => is_checked = self.see_slice(event, Some(span)),
            b's' | b't' | b'f' => {
                self.dialects.see_flow_step(event, self.survey.words.row(event), start);
                // A step at 0 belongs to a command that has no time, or else lies within a slice.
                is_checked = start == 0;
            }
            _ => {}
        }
        span.widen(if is_checked { &mut self.unrepaired } else { &mut self.survey.extent });
        Ok(())
    }

    /// Notes what a slice shows of its row. Returns whether it is a command whose times will be checked.
    #[inline]
    fn see_slice(&mut self, event: Written<'_>, span: Option<Span>) -> bool {
        let row = self.survey.words.row(event);
        let Some((dialect, row, clue)) = self.dialects.see_slice(event, row) else { return false };
        let entry = self.survey.evidence.entry(row);
        let queue = entry.index() as u64;
        let evidence = entry.or_insert(Evidence { dialect, of_host: false, of_device: false });
        evidence.of_device |= clue.is_on_device();
        evidence.of_host |= !clue.is_on_device();
        let Some(span) = span else { return false };
        match clue {
            Clue::Call { id: id @ 1.., blocking } => self.causality.call(row.pid.bits(), id, span, blocking),
            Clue::Wait => self.causality.wait(row.pid.bits(), span),
            Clue::Command { id, device } => {
                let command = Command { position: self.position, id, queue, span };
                self.causality.command(command, device.map(|device| device.bits()));
                return true;
            }
            _ => {}
        }
        false
    }

    fn see_metadata(&mut self, event: Written<'_>) {
        let survey = &mut self.survey;
        let (row, kind) = (survey.words.row(event), event.get(Member::Name).bare());
        match (kind, event.arg("name").filter(|name| name.raw() != "null")) {
            ("process_name", Some(name)) => survey.process_names.insert(row.pid, name.text().into()),
            ("thread_name", Some(name)) => survey.row_names.insert(row, name.text().into()),
            _ => None,
        };
        if let Some(path) = event.arg("tracks").and_then(|path| serde_json::from_str(path.raw()).ok()) {
            survey.described.push((kind.into(), row, path));
        }
        self.process_labels += usize::from(kind == "process_labels");
        self.dialects.see_metadata(event, row);
    }

    fn check_limits(&self) -> Result {
        let Survey { words, process_names, row_names, evidence, described, .. } = &self.survey;
        limits::NAME_BYTES.check(words.bytes())?;
        let tables = [words.count(), process_names.len(), row_names.len(), evidence.len(), described.len()];
        tables.into_iter().chain([self.process_labels]).try_for_each(|rows| limits::ROWS.check(rows))
    }

    fn finish(self, block: usize) -> Findings {
        let Self { mut survey, mut dialects, .. } = self;
        survey.facts = survey.member("otherData")["clscope"].clone();
        survey.unsorted_rows = self.edges.unsorted_rows();
        survey.has_distant_flows = self.flows.are_distant();
        dialects.settle(&survey);

        // What clscope wrote was checked then.
        let is_checked = dialects.is_labelled() || !survey.described.is_empty();
        let repairs = if is_checked { Repairs::default() } else { self.causality.finish() };
        let commands = if repairs.by_position.is_empty() { self.unrepaired } else { repairs.extent };
        if let Some(commands) = commands {
            commands.widen(&mut survey.extent);
        }
        for (&position, repair) in &repairs.by_position {
            let block = &mut survey.earliest_from[(position / block as u64) as usize];
            lower(block, repair.span.start, repair.span.end);
        }
        let mut earliest = NEVER;
        for block in survey.earliest_from.iter_mut().rev() {
            lower(&mut earliest, block.start, block.end);
            *block = earliest;
        }
        Findings { survey, dialects, repairs }
    }
}
