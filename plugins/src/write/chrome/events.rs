//! Slices, instants and counters as Chrome events.

use clscope_core::{Category, Context, Event, Fields, Flags, Place, TrackId, TrackKind, Value};
use foldhash::HashSet;

use super::rows::Rows;
use super::text::Text;
use crate::label::label;
use crate::write::args::Keys;

/// Turns events into the elements of `traceEvents`.
#[derive(Default)]
pub(super) struct Encoder {
    pub(super) text: Text,
    pub(super) rows: Rows,
    pub(super) keys: Keys,
    /// The async lanes that have their label: a track, a lane and a category.
    labelled: HashSet<(TrackId, u32, Category)>,
}

impl Encoder {
    /// A slice as one complete event.
    #[inline]
    pub(super) fn slice(&mut self, slice: &Event, lane: u32, fields: &Fields, cx: &Context) {
        self.rows.open_event_from(slice.track, lane, slice.source, &mut self.text, cx);
        // Another tool's slice that begins and never ends stays so.
        if slice.flags.contains(Flags::UNFINISHED) && self.phase(slice, fields) == Some("B") {
            self.text.raw(r#""ph":"B","name":"#).name(slice.name, cx);
            self.text.raw(r#","ts":"#).micros(slice.start_ns).raw(",");
            return self.rest(slice, fields, cx, true);
        }
        self.text.raw(r#""ph":"X","name":"#).name(slice.name, cx);
        self.text
            .raw(r#","ts":"#)
            .micros(slice.start_ns)
            .raw(r#","dur":"#)
            .micros(slice.duration_ns())
            .raw(",");
        self.rest(slice, fields, cx, true);
    }

    /// A slice as a pair of async events.
    ///
    /// Perfetto names an async lane after its first slice, and draws lanes of one name as one row.
    /// So each lane opens with a slice that has the track's label and no length.
    pub(super) fn async_slice(&mut self, slice: &Event, lane: u32, fields: &Fields, cx: &Context) {
        if self.labelled.insert((slice.track, lane, slice.category)) {
            for (phase, args) in [("b", r#""args":{"track_label":true}"#), ("e", "")] {
                self.open_async(slice, lane, phase, slice.start_ns, cx).json(&label(cx, slice.track));
                self.text.raw(",").raw(args).close();
            }
        }
        self.open_async(slice, lane, "b", slice.start_ns, cx).name(slice.name, cx).raw(",");
        self.rest(slice, fields, cx, false);
        self.open_async(slice, lane, "e", slice.end_ns, cx).name(slice.name, cx).close();
    }

    /// Starts an async event, up to the value of its name.
    fn open_async(&mut self, slice: &Event, lane: u32, phase: &str, at_ns: i64, cx: &Context) -> &mut Text {
        self.rows.open_event_from(slice.track, 0, slice.source, &mut self.text, cx);
        let category = if slice.category.label().is_empty() { "slice" } else { slice.category.label() };
        self.text.raw(r#""ph":""#).raw(phase).raw(r#"","cat":""#).raw(category).raw(r#"","id2":{"local":""#);
        self.text.number(self.rows.key(slice.track)).raw(":").number(lane).raw(":").raw(category);
        self.text.raw(r#""},"ts":"#).micros(at_ns).raw(r#","name":"#)
    }

    pub(super) fn instant(&mut self, instant: &Event, fields: &Fields, cx: &Context) {
        self.rows.open_event_from(instant.track, 0, instant.source, &mut self.text, cx);
        let phase = self.phase(instant, fields).unwrap_or("i");
        self.text.raw(r#""ph":"#).json(phase).raw(r#","name":"#).name(instant.name, cx);
        self.text.raw(r#","ts":"#).micros(instant.start_ns).raw(",");
        self.rest(instant, fields, cx, true);
    }

    /// Viewers keep counters per process, so the name of a device's counter says which device.
    pub(super) fn counter(&mut self, counter: &Event, fields: &Fields, cx: &Context) {
        self.rows.open_event(counter.track, 0, &mut self.text, cx);
        self.text.raw(r#""ph":"C","name":"#);
        match cx.track(counter.track) {
            device if device.kind == TrackKind::DEVICE => {
                self.text.json(&format!("Device {} {}", device.number, cx.name(counter.name)))
            }
            _ => self.text.name(counter.name, cx),
        };
        self.text.raw(r#","ts":"#).micros(counter.start_ns).raw(",");
        self.rest(counter, fields, cx, true);
    }

    /// The `ph` that another tool gave the event.
    fn phase<'a>(&self, event: &Event, fields: &'a Fields) -> Option<&'a str> {
        fields.iter_at(event, Place::Outer).find(|(key, _)| *key == self.keys.ph)?.1.as_text()
    }

    /// The category, flow, further members and arguments, and the closing brace.
    #[inline]
    fn rest(&mut self, event: &Event, fields: &Fields, cx: &Context, with_category: bool) {
        let (text, keys) = (&mut self.text, &self.keys);
        let category = if with_category { event.category.label() } else { "" };
        // Another tool's category, where ours has taken its place.
        let mut source_cat = None;
        let mut flow =
            if event.id == 0 { Flags::empty() } else { event.flags & (Flags::FLOW_OUT | Flags::FLOW_IN) };
        for (key, value) in fields.iter_at(event, Place::Outer) {
            if key == keys.ph {
                continue;
            } else if key == keys.cat && !(with_category && category.is_empty()) {
                source_cat = Some(value).filter(|cat| *cat != Value::Text(event.category.label()));
                continue;
            } else if key == keys.bind_id {
                flow = Flags::empty();
            }
            text.member(key, value, cx);
        }
        if !category.is_empty() {
            text.raw(r#""cat":""#).raw(category).raw(r#"","#);
        }
        // A flow that is part of its slices binds in any lane, and needs no other end to be valid.
        if !flow.is_empty() {
            text.raw(r#""bind_id":"#).number(event.id).raw(",");
        }
        if flow.contains(Flags::FLOW_OUT) {
            text.raw(r#""flow_out":true,"#);
        }
        if flow.contains(Flags::FLOW_IN) {
            text.raw(r#""flow_in":true,"#);
        }
        self.args(event, source_cat, fields, cx);
        self.text.close();
    }

    #[inline]
    fn args(&mut self, event: &Event, source_cat: Option<Value<'_>>, fields: &Fields, cx: &Context) {
        let (text, keys) = (&mut self.text, &self.keys);
        let before = text.bytes.len();
        let empty = text.raw(r#""args":{"#).bytes.len();
        keys.args(event, fields, cx, |key, value| {
            text.member(key, value, cx);
        });
        if let Some(cat) = source_cat {
            text.member(keys.source_cat, cat, cx);
        }
        if text.bytes.len() == empty {
            text.bytes.truncate(before);
        } else {
            text.close();
        }
    }
}
