//! Other tools' flow steps, and the events and members of their files that clscope only carries.

use clscope_core::{Context, Event, Fields, Name, Place, TrackId, TrackKind, Value};

use super::events::Encoder;
use super::flows::Binding;

impl Encoder {
    /// An event stays on the row that it came from, since nothing says that it may move. One that
    /// belongs to a process or to the whole trace has no time but what its fields hold.
    pub(super) fn foreign(&mut self, event: &Event, fields: &Fields, cx: &Context) {
        if event.source == TrackId::ROOT {
            self.text.open_event();
        } else if cx.track(event.source).kind == TrackKind::PROCESS {
            let pid = self.rows.pid(event.source, &mut self.text, cx);
            self.text.open_event().raw(r#""pid":"#).number(pid).raw(",");
        } else {
            self.rows.open_event(event.source, 0, &mut self.text, cx);
            self.text.raw(r#""ts":"#).micros(event.start_ns).raw(",");
        }
        self.members(event, false, fields, cx);
    }

    pub(super) fn flow_step(&mut self, step: &Event, binding: Binding, fields: &Fields, cx: &Context) {
        self.rows.open_event_from(binding.track, binding.lane, step.source, &mut self.text, cx);
        self.text.raw(r#""ts":"#).micros(binding.at_ns).raw(",");
        self.members(step, binding.make_enclosed, fields, cx);
    }

    fn members(&mut self, event: &Event, make_enclosed: bool, fields: &Fields, cx: &Context) {
        if event.name != Name::EMPTY {
            self.text.raw(r#""name":"#).name(event.name, cx).raw(",");
        }
        // Empty arguments are a member like any other, but always come last.
        let is_args = |key| cx.name(key) == "args";
        for (key, value) in fields.iter_at(event, Place::Outer).filter(|(key, _)| !is_args(*key)) {
            self.text.member(key, value, cx);
        }
        if make_enclosed {
            self.text.raw(r#""bp":"e","#);
        }
        if fields.iter_at(event, Place::Args).next().is_some() {
            self.text.raw(r#""args":{"#);
            for (key, value) in fields.iter_at(event, Place::Args) {
                self.text.member(key, value, cx);
            }
            self.text.close();
        } else if let Some((key, value)) = fields.iter_at(event, Place::Outer).find(|(key, _)| is_args(*key))
        {
            self.text.member(key, value, cx);
        }
        self.text.close();
    }
}

/// What another tool wrote beside `traceEvents`, as text in which each member ends in a comma.
#[derive(Default)]
pub(super) struct Carried {
    pub(super) members: String,
    pub(super) other_data: String,
}

impl Carried {
    pub(super) fn of(origin: &Event, fields: &Fields, cx: &Context) -> Self {
        let mut carried = Self::default();
        for (key, value) in fields.iter_at(origin, Place::Outer) {
            match (cx.name(key), value) {
                ("otherData", Value::Json(json)) => {
                    let inside = json.strip_prefix('{').and_then(|json| json.strip_suffix('}'));
                    carried.other_data = inside
                        .filter(|text| !text.is_empty())
                        .map_or_else(String::new, |text| format!("{text},"));
                }
                (key, Value::Json(json)) => {
                    carried.members += &format!("{}:{json},\n", serde_json::Value::from(key))
                }
                _ => {}
            }
        }
        carried
    }
}
