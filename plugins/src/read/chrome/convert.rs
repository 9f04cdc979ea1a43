//! Turns the events of a file into clscope's, and keeps what it does not understand as fields.

use clscope_core::{Batch, Category, Context, Event, Fields, Flags, Kind, Name, Place, Result, TrackId};

use super::dialect::{Dialects, Slice};
use super::facts;
use super::fields::{Out, labelled_category};
use super::first_pass::{Findings, times};
use super::id::Row;
use super::own::{self, Own};
use super::pairs::{Edge, Pairs};
use super::survey::Survey;
use super::tracks::{Home, Tracks};
use crate::read::causality::Repairs;
use crate::read::hints::Hints;
use crate::read::json::{Json, Member, Written};
use crate::read::limits;
use crate::read::own::push_closing;
use crate::read::stacks::StackIds;
use crate::units::counted;
use crate::vocabulary::TRACK_METADATA;

pub struct Converter {
    survey: Survey,
    dialects: Dialects,
    repairs: Repairs,
    /// Time 0 on the file's own clock.
    origin_ns: i128,
    /// Present if clscope wrote the file.
    own: Option<Own>,
    state: State,
}

/// What builds up during the second pass.
#[derive(Default)]
struct State {
    tracks: Tracks,
    pairs: Pairs,
    hints: Hints,
    /// The time of the last event that had one, which those without are given.
    now_ns: i64,
    /// The track, the old start and the new start of the last command that was repaired.
    moved: Option<(TrackId, i64, i64)>,
    unknown: Unknown,
    spare: String,
}

/// The slices that their dialect did not understand.
#[derive(Default)]
struct Unknown {
    /// The tool and the name of the first.
    first: Option<(&'static str, Name)>,
    count: u64,
}

impl Unknown {
    fn add(&mut self, tool: &'static str, name: Name) {
        self.first.get_or_insert((tool, name));
        self.count += 1;
    }

    fn note(&self, cx: &Context) -> Option<String> {
        let (tool, name) = self.first?;
        let (slices, name) = (counted(self.count, "slice"), cx.name(name));
        Some(format!(
            "this trace of {tool} is only partly understood: no total has {slices}, the first being `{name}`"
        ))
    }
}

impl Converter {
    pub fn new(Findings { survey, dialects, repairs }: Findings) -> Result<Self> {
        let own = Own::of(&survey)?;
        let origin_ns = facts::origin_ns(&survey, own.is_some())?;
        Ok(Self { survey, dialects, repairs, origin_ns, own, state: State::default() })
    }

    pub fn begin(&mut self, batch: &mut Batch, cx: &mut Context) {
        if let Some(own) = &mut self.own {
            own.add_tracks(&self.survey, &mut self.state.tracks, cx);
        }
        facts::push_origin(&self.survey, self.origin_ns, self.dialects.monotonic_origin_ns(), batch, cx);
        if let Some(own) = &mut self.own {
            own.stacks = StackIds::define(&self.survey.facts, batch);
        }
        self.survey.long_slices.announce(|ns| self.shifted(ns), batch);
    }

    /// Gives notice of the slices that have begun long before the event at `position`, and not ended.
    pub fn announce_long(&mut self, position: u64, batch: &mut Batch) {
        self.state.pairs.announce_before(position.saturating_sub(Event::LONG), batch);
    }

    /// The earliest start and end of the slices that are still to come, from this block of events on.
    pub fn promise(&self, block: usize) -> Option<(i64, i64)> {
        let unread = self.survey.earliest_from.get(block)?;
        let (held_start_ns, held_end_ns) = self.state.pairs.earliest();
        // A slice that never ends is drawn up to the last event.
        let held_end_ns = held_end_ns.min(self.last_ns());
        Some((self.shifted(unread.start).min(held_start_ns), self.shifted(unread.end).min(held_end_ns)))
    }

    /// The first pass counts `B` events, but not the async events that clscope writes in their place.
    #[inline]
    pub fn check_open_slices(&self) -> Result {
        limits::OPEN_SLICES.check(self.state.pairs.open_count())
    }

    pub fn finish(&mut self, file: &str, batch: &mut Batch, cx: &mut Context) {
        self.state.pairs.finish(self.last_ns(), batch, cx);
        push_closing(&self.survey.facts, |key| self.own.as_ref()?.track(key), batch, cx);
        let unknown = self.state.unknown.note(cx);
        for note in self.survey.notes.iter().cloned().chain(unknown).chain(self.repairs.notes(cx)) {
            batch.note(&format!("{file}: {note}"));
        }
    }

    #[inline]
    fn shifted(&self, ns: i128) -> i64 {
        ns.saturating_sub(self.origin_ns).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    fn last_ns(&self) -> i64 {
        self.survey.extent.map_or(0, |extent| self.shifted(extent.end))
    }

    #[inline]
    pub fn convert(&mut self, written: Written<'_>, position: u64, batch: &mut Batch, cx: &mut Context) {
        let phase = written.phase();
        let (Some(start), end) = times(written, phase) else {
            return self.convert_untimed(written, batch, cx);
        };
        let row = self.survey.words.row(written);
        let home = self.state.tracks.of_event(written, row, &self.survey, &mut self.dialects, cx);
        let name = cx.intern(&written.get(Member::Name).text());
        let (start_ns, end_ns) = (self.shifted(start), self.shifted(end.unwrap_or(start)));
        let mut event = Event::slice(Category::UNKNOWN, name, home.track, start_ns, end_ns);
        self.state.now_ns = end_ns;

        let is_own = self.own.is_some();
        let is_edge = match phase {
            b'B' | b'E' => !is_own,
            b'b' | b'e' => is_own && own::is_async_slice(written),
            _ => false,
        };
        event.kind = match phase {
            _ if is_edge || end.is_some() => Kind::SLICE,
            b'B' => {
                (event.end_ns, event.flags) = (self.last_ns(), Flags::UNFINISHED);
                Kind::SLICE
            }
            b'i' | b'I' | b'R' => Kind::INSTANT,
            b'C' => Kind::COUNTER,
            b's' | b't' | b'f' => Kind::FLOW,
            _ => Kind::FOREIGN,
        };
        if !is_edge {
            self.describe(written, row, home, &mut event, &mut batch.fields, cx);
            if !is_own {
                self.repair(written, position, home, &mut event, &mut batch.fields, cx);
            }
            return batch.events.push(event);
        }
        if is_own && self.own.as_mut().is_some_and(|own| own.skips_label(written)) {
            return;
        }
        let mut fields = Fields::default();
        self.describe(written, row, home, &mut event, &mut fields, cx);
        let held = Batch { events: vec![event], fields };
        let edge = Edge { begins: phase.eq_ignore_ascii_case(&b'B'), held, unannounced_at: Some(position) };
        if self.survey.unsorted_rows.contains(&row) && !is_own {
            self.state.pairs.add_unsorted(row, edge);
        } else {
            self.state.pairs.add(row, edge, batch, cx);
        }
    }

    /// Gives a timed event its fields and its meaning.
    #[inline]
    fn describe(
        &mut self,
        written: Written<'_>,
        row: Row,
        home: Home,
        event: &mut Event,
        fields: &mut Fields,
        cx: &mut Context,
    ) {
        let mut out = Out { event, fields, cx, spare: &mut self.state.spare };
        if let Some(own) = &mut self.own {
            return own.describe(written, out, &mut self.state.hints);
        }
        out.outer_members(written, written.get(Member::Cat), |_| true);
        let is_labelled = self.dialects.is_labelled();
        let dialect = home.dialect.filter(|_| out.event.is_slice()).map(|index| self.dialects.get(index));
        // The Intercept Layer's one argument needs no field, since the event holds it.
        let is_id =
            |(key, id): (Json<'_>, Json<'_>)| key.bare() == "id" && !id.is_string() && id.whole() > Some(0);
        let has_only_its_id =
            dialect.as_ref().is_some_and(|dialect| dialect.reads_ids()) && written.args().all(is_id);
        if !has_only_its_id {
            out.args(written, usize::MAX, is_labelled);
        }
        if !event.is_slice() {
            return;
        }
        let (hint, on_device) = (self.state.hints.of(event.name, cx), home.on_device);
        let mut slice = Slice { written, row, on_device, origin_ns: self.origin_ns, hint, event, fields, cx };
        if let Some(dialect) = dialect
            && !dialect.recognise(&mut slice)
            && written.phase() != b'E'
        {
            self.state.unknown.add(dialect.tool(), slice.event.name);
        }
        if slice.event.category == Category::UNKNOWN {
            match labelled_category(written, on_device) {
                Category::CALL => slice.make_call(),
                category => slice.event.category = category,
            }
        }
        hint.add_fields(event, fields, Place::Args);
    }

    /// Gives a command whose times were impossible its new ones. The flow step that follows it moves along.
    #[inline]
    fn repair(
        &mut self,
        written: Written<'_>,
        position: u64,
        home: Home,
        event: &mut Event,
        fields: &mut Fields,
        cx: &mut Context,
    ) {
        let written_ns = event.start_ns;
        if self.repairs.apply(position, self.origin_ns, event, fields) {
            self.state.moved = Some((event.track, written_ns, event.start_ns));
            for (key, member) in [("source_ts", Member::Ts), ("source_dur", Member::Dur)] {
                fields.set(event, cx.intern(key), written.get(member).value(&mut self.state.spare));
            }
        } else if let Some((track, old_ns, new_ns)) = self.state.moved
            && (event.kind, event.track, written_ns) == (Kind::FLOW, track, old_ns)
        {
            (event.start_ns, event.end_ns) = (new_ns, new_ns);
        } else if let Some(dialect) = home.dialect.filter(|_| home.on_device)
            && event.kind == Kind::FOREIGN
            && written.phase() == b'X'
        {
            // Its duration is missing or negative, so it is only carried.
            self.state.unknown.add(self.dialects.get(dialect).tool(), event.name);
        }
    }

    /// Metadata that has become tracks is dropped, since writers make their own. The rest is carried.
    #[cold]
    fn convert_untimed(&mut self, written: Written<'_>, batch: &mut Batch, cx: &mut Context) {
        let name = written.get(Member::Name).text();
        let makes_tracks =
            matches!(&*name, "process_name" | "thread_name" | "thread_sort_index" | TRACK_METADATA);
        if makes_tracks && written.phase() == b'M' {
            return;
        }
        let mut event = Event::new(Kind::FOREIGN, cx.intern(&name), self.state.now_ns);
        if written.get(Member::Pid).is_present() {
            event.track = self.state.tracks.of_process(self.survey.words.row(written).pid, &self.survey, cx);
            event.source = event.track;
        }
        let mut out = Out { event: &mut event, fields: &mut batch.fields, cx, spare: &mut self.state.spare };
        out.outer("tid", written.get(Member::Tid));
        out.outer("ts", written.get(Member::Ts));
        out.outer_members(written, written.get(Member::Cat), |_| true);
        out.args(written, usize::MAX, false);
        batch.events.push(event);
    }
}
