//! Replaces every name in a trace with a numbered one, so that the trace can be shared.
//!
//! It keeps only what it knows to be harmless: times, sizes, ids and OpenCL's own words.

use clscope_core::{
    Batch, Category, Context, Definition, Event, Host, Kind, Name, NoOptions, Place, Plugin, Result, Track,
    TrackId, TrackKind, Value, key, register,
};
use foldhash::HashMap;

/// The fields that are kept if they hold numbers. Any other key could itself give something away.
const NUMBERS: [Name; 22] = [
    key::QUEUED_NS,
    key::SUBMIT_NS,
    key::DEVICE_NS,
    key::BYTES,
    key::GLOBAL,
    key::LOCAL,
    key::WAITS_FOR,
    key::BLOCKING,
    key::QUEUE,
    key::TRACER_NS,
    key::OBJECT,
    key::PARENT,
    key::USER_EVENT,
    key::VALUE,
    key::COUNT,
    key::BUSY_NS,
    key::ERROR_NS,
    key::MONOTONIC_NS,
    key::RANK,
    key::TIMING_NS,
    key::EXCESS_NS,
    key::IS_CPU,
];

/// The names by which reports know pauses, kills and totals.
const OWN_NAMES: [Name; 24] = [
    key::NOT_CAPTURED,
    key::KILLED,
    key::LOST,
    key::UNFINISHED,
    key::LEFT_AT_EXIT,
    key::ABRUPT_ENDS,
    key::DEPARTURES,
    key::FAILED_PROGRAMS,
    key::REFUSED_COMMANDS,
    key::OVERWRITTEN,
    key::TIMES_LOST,
    key::UNTRACED_FUNCTIONS,
    key::STILL_RUNNING,
    key::UNMEASURED_TIMING,
    key::CALL_FILTERS,
    key::COMMAND_FILTERS,
    key::TIME_FILTERS,
    key::CPU_NS,
    key::CPU_WAIT_NS,
    key::CPU_OTHERS_NS,
    key::WORKER_NS,
    key::WORKER_WAIT_NS,
    key::CORE_YARDSTICK_NS,
    key::MEMORY_YARDSTICK_NS,
];

/// The texts that are kept: clscope's own words for directions and clock methods.
const WORDS: [&str; 6] = ["to device", "to host", "on device", "timer", "fitted", "none"];

#[derive(Default)]
struct Anonymise {
    /// For each sort of thing, the stand-in for each name. They are numbered as they appear.
    stand_ins: HashMap<&'static str, HashMap<Name, Name>>,
    tracks: HashMap<TrackId, TrackId>,
    /// A number for each program's hash, by which someone who has the source could recognise it.
    programs: HashMap<u64, u64>,
    /// How many notes, and events that only another tool understands, were left out.
    dropped: usize,
}

register!(Anonymise);

impl Definition for Anonymise {
    const NAME: &str = "anonymise";
    const ABOUT: &str = "Replaces names with numbered ones, and drops call stacks and all other text";
    type Options = NoOptions;

    fn new(_: NoOptions, _: &mut dyn Host) -> Result<Self> {
        Ok(Self::default())
    }
}

impl Plugin for Anonymise {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        let input = std::mem::take(batch);
        for original in &input.events {
            let name = match original.kind {
                Kind::SLICE | Kind::INSTANT | Kind::COUNTER | Kind::TALLY => self.name(original, cx),
                Kind::PROGRESS | Kind::OPEN | Kind::ORIGIN | Kind::CLOCK => Name::EMPTY,
                // Stacks name files and functions. Their ids are hashes of those, so no event keeps one either.
                Kind::STACK | Kind::SAMPLE => continue,
                _ => {
                    self.dropped += 1;
                    continue;
                }
            };
            let mut event = Event::new(original.kind, name, original.start_ns);
            (event.end_ns, event.id, event.error) = (original.end_ns, original.id, original.error);
            (event.category, event.flags) = (original.category, original.flags);
            (event.track, event.source) = (self.track(original.track, cx), self.track(original.source, cx));
            for (place, key, value) in input.fields.iter(original) {
                if let Some(hash) = value.as_u64().filter(|_| key == key::PROGRAM) {
                    let next = self.programs.len() as u64 + 1;
                    let number = *self.programs.entry(hash).or_insert(next);
                    batch.fields.add(&mut event, place, key, Value::Uint(number));
                } else if place != Place::Outer && is_harmless(key, value) {
                    batch.fields.add(&mut event, place, key, value);
                }
            }
            batch.events.push(event);
        }
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        if self.dropped > 0 {
            batch.note(&format!(
                "notes and other tools' events left out, as they may hold names: {}",
                self.dropped
            ));
        }
        Ok(())
    }
}

impl Anonymise {
    fn name(&mut self, event: &Event, cx: &mut Context) -> Name {
        match event.category {
            Category::KERNEL => self.stand_in("kernel", event.name, cx),
            _ if OWN_NAMES.contains(&event.name) => event.name,
            Category::UNKNOWN | Category::RANGE => self.stand_in("event", event.name, cx),
            _ if is_api_function(cx.name(event.name)) => event.name,
            other => self.stand_in(other.label(), event.name, cx),
        }
    }

    /// The copy of a track, and of its ancestors, under stand-in names.
    fn track(&mut self, id: TrackId, cx: &mut Context) -> TrackId {
        if id == TrackId::ROOT {
            return id;
        }
        if let Some(&copy) = self.tracks.get(&id) {
            return copy;
        }
        let track = cx.track(id);
        let sort = match track.kind {
            TrackKind::PROCESS => "process",
            TrackKind::THREAD => "thread",
            TrackKind::DEVICE => "device",
            _ => "track",
        };
        let (parent, name) = (self.track(track.parent, cx), self.stand_in(sort, track.name, cx));
        let copy = cx.add_track(Track { parent, name, ..track });
        self.tracks.insert(id, copy);
        copy
    }

    fn stand_in(&mut self, sort: &'static str, name: Name, cx: &mut Context) -> Name {
        if name == Name::EMPTY {
            return name;
        }
        let known = self.stand_ins.entry(sort).or_default();
        let number = known.len() + 1;
        *known.entry(name).or_insert_with(|| cx.intern(&format!("{sort}_{number}")))
    }
}

fn is_harmless(key: Name, value: Value<'_>) -> bool {
    match value {
        Value::Text(text) => [key::DIRECTION, key::METHOD].contains(&key) && WORDS.contains(&text),
        Value::Json(_) | Value::Bytes(_) => false,
        _ => NUMBERS.contains(&key),
    }
}

/// Whether this is like `clFinish`, without the kernel's name that some tracers append.
fn is_api_function(name: &str) -> bool {
    name.strip_prefix("cl").is_some_and(|rest| {
        rest.starts_with(|first: char| first.is_ascii_uppercase())
            && rest.chars().all(|letter| letter.is_ascii_alphanumeric())
    })
}

#[cfg(test)]
mod tests {
    use clscope_core::testing::Trace;

    use super::*;

    #[test]
    fn equal_names_stay_equal_and_api_functions_stay() {
        let mut trace = Trace::default();
        let (thread, queue) = (trace.thread(1), trace.queue("gpu", 1));
        trace.slice(Category::CALL, "clFinish", thread, 0, 1);
        trace.slice(Category::CALL, "clEnqueueNDRangeKernel( secret )", thread, 1, 2);
        for name in ["secret", "clSecret", "secret"] {
            trace.slice(Category::KERNEL, name, queue, 2, 3);
        }
        let out = trace.through::<Anonymise>("").unwrap();
        let names: Vec<_> = out.slices().iter().map(|slice| slice.0).collect();
        assert_eq!(names, ["clFinish", "call_1", "kernel_1", "kernel_2", "kernel_1"]);
    }

    #[test]
    fn no_track_field_or_note_keeps_a_name() {
        let mut trace = Trace::default();
        let (queue, own_key) = (trace.queue("secret", 1), trace.cx.intern("secret"));
        trace.slice(Category::KERNEL, "secret", queue, 0, 1);
        trace.field(key::BYTES, Value::Uint(8));
        trace.field(key::KERNELS, Value::Text("secret"));
        trace.field(own_key, Value::Uint(1));
        let frame = clscope_core::StackFrame { function: "secret".into(), ..Default::default() };
        let stack = clscope_core::Stacks::default().define(vec![frame], &mut trace.batch);
        stack.attach(&mut trace.batch.events[0], &mut trace.batch.fields);
        trace.batch.note("secret failed");

        let Trace { batch, cx, .. } = trace.through::<Anonymise>("").unwrap();
        let [kernel, note] = &batch.events[..] else { panic!("{batch:?}") };
        assert_eq!(
            batch.fields.iter(kernel).collect::<Vec<_>>(),
            [(Place::Args, key::BYTES, Value::Uint(8))]
        );
        assert_eq!(cx.name(cx.track(cx.track(kernel.source).parent).name), "device_1");
        assert!(!batch.fields.text(note, key::MESSAGE).unwrap().contains("secret"));
    }
}
