//! The `critical-path` plugin.

use clscope_core::{
    Batch, Category, Context, Definition, Event, Host, Kind, Needs, NoOptions, Plugin, Result, Track,
    TrackKind, Value, register,
};

use super::analysis::{Analysis, Settings};

const TITLE: &str = "Critical path";

pub struct CriticalPath {
    analysis: Analysis,
}

register!(CriticalPath);

impl Definition for CriticalPath {
    const NAME: &str = "critical-path";
    const ABOUT: &str = "Adds a track with the chain of calls, commands and gaps that bounded the run";
    type Options = NoOptions;

    fn new(_: NoOptions, _: &mut dyn Host) -> Result<Self> {
        Ok(Self { analysis: Analysis::new(Settings { keeps_path: true, ..Settings::default() }) })
    }
}

impl Plugin for CriticalPath {
    fn needs(&self, downstream: Needs) -> Needs {
        downstream | Needs::TIMELINE
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.analysis.add(batch, cx);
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

    fn second_reader(&mut self) -> Option<Box<dyn Plugin + '_>> {
        self.analysis.second_reader()
    }

    fn finish(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        let timeline = std::mem::take(&mut self.analysis).finish(cx).timeline;
        let (title, kind_key) = (cx.intern(TITLE), cx.intern("part"));
        let track = cx.add_track(Track::new(TrackKind::GROUP, timeline.process, title, 0));
        for (part, start_ns, end_ns) in timeline.pieces() {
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
