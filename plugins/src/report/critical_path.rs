//! The `critical-path` plugin.

use clscope_core::{
    Batch, Category, Context, Definition, Event, Host, Kind, Needs, NoOptions, Plugin, Result, Track,
    TrackKind, Value, register,
};

use super::labels::PlainNames;
use super::timeline::{Order, Sweep};
use crate::work::Work;

const TITLE: &str = "Critical path";

#[derive(Default)]
pub struct CriticalPath {
    names: PlainNames,
    order: Order,
    sweep: Sweep,
}

register!(CriticalPath);

impl Definition for CriticalPath {
    const NAME: &str = "critical-path";
    const ABOUT: &str = "Adds a track with the chain of calls, commands and gaps that bounded the run";
    type Options = NoOptions;

    fn new(_: NoOptions, _: &mut dyn Host) -> Result<Self> {
        let mut plugin = Self::default();
        plugin.sweep.keeps_links = true;
        Ok(plugin)
    }
}

impl CriticalPath {
    fn replay(&mut self, before_ns: Option<i64>, cx: &Context) {
        self.order.release(before_ns, |step| _ = self.sweep.step(step, cx));
    }
}

impl Plugin for CriticalPath {
    fn needs(&self, downstream: Needs) -> Needs {
        downstream | Needs::TIMELINE
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        for event in &batch.events {
            if event.kind == Kind::PROGRESS {
                self.replay(Some(event.start_ns), cx);
            } else if let Some(work) = Work::of(event, &batch.fields) {
                self.order.push(&self.names.given(event, cx), work, 0, &batch.fields, cx);
            }
        }
        // The path is known only at the end, and reaches back to the start. It replaces an earlier one.
        let title = cx.intern(TITLE);
        batch.events.retain(|event| {
            let track = cx.track(event.track);
            let is_old =
                event.category == Category::UNKNOWN && track.kind == TrackKind::GROUP && track.name == title;
            event.kind != Kind::PROGRESS && !is_old
        });
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.replay(None, cx);
        let (path, process) = self.sweep.finish();
        let (title, kind_key) = (cx.intern(TITLE), cx.intern("part"));
        let track = cx.add_track(Track::new(TrackKind::GROUP, process, title, 0));
        for (part, start_ns, end_ns) in path.pieces() {
            let (kind, name) = part.describe(cx);
            let name = cx.intern(&String::from(name));
            // Without a category, these slices count in no total.
            batch.push(
                Event::slice(Category::UNKNOWN, name, track, start_ns, end_ns),
                [(kind_key, Value::Text(kind))],
            );
        }
        batch.events.reverse();
        Ok(())
    }
}
