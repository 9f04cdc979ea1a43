//! Other tools' flow steps, and their events that clscope only carries.

use clscope_core::{Context, Event, Fields, Name, Place, TrackId};

use super::events::Encoder;

impl Encoder {
    /// Writes the event's own members, after its place, time and name where it has them.
    pub(super) fn foreign(&mut self, event: &Event, lane: u32, fields: &Fields, cx: &Context) {
        if event.track == TrackId::ROOT {
            self.text.open_event();
        } else {
            self.rows.open_event(event.track, lane, &mut self.text, cx);
            self.text.raw(r#""ts":"#).micros(event.start_ns).raw(",");
        }
        if event.name != Name::EMPTY {
            self.text.raw(r#""name":"#).name(event.name, cx).raw(",");
        }
        for (key, value) in fields.iter_at(event, Place::Outer) {
            self.text.member(key, value, cx);
        }
        if fields.iter_at(event, Place::Args).next().is_some() {
            self.text.raw(r#""args":{"#);
            for (key, value) in fields.iter_at(event, Place::Args) {
                self.text.member(key, value, cx);
            }
            self.text.close();
        }
        self.text.close();
    }
}
