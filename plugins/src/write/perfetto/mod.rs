//! The `perfetto-writer` plugin.

mod carried;
mod chunks;
mod events;
mod foreign;
mod proto;
mod tracks;

use std::cmp::Reverse;

use clscope_core::{
    Batch, Context, Definition, Event, Host, Kind, Needs, Place, Plugin, Result, Sink, TrackId, register,
};
use schemars::JsonSchema;
use serde::Deserialize;

use self::chunks::Chunks;
use self::events::Encoder;
use self::foreign::{Bindings, Flows};
use self::proto::{bundle, packet};
use super::args::Keys;
use super::facts::Facts;
use super::lanes::{Lanes, Packing};
use super::window::Window;
use crate::units::counted;
use crate::vocabulary::perfetto::FACT_PREFIX;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Options {
    /// The file to write.
    output: String,
}

impl Default for Options {
    fn default() -> Self {
        Self { output: "clscope.pftrace".into() }
    }
}

struct PerfettoWriter {
    chunks: Chunks,
    window: Window,
    lanes: Lanes,
    flows: Flows,
    encoder: Encoder,
    facts: Facts,
    left_out: LeftOut,
}

/// What the format could not carry.
#[derive(Default)]
struct LeftOut {
    early: u64,
    steps: u64,
    others: u64,
}

register!(PerfettoWriter);

impl Definition for PerfettoWriter {
    const NAME: &str = "perfetto-writer";
    const ABOUT: &str = "Writes the trace in Perfetto's own format, which is small and has nested tracks";
    const EXTENSIONS: &[&str] = &[".pftrace"];
    type Options = Options;

    fn new(options: Options, host: &mut dyn Host) -> Result<Self> {
        let mut encoder = Encoder::default();
        encoder.out.packet(|out| out.number(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED));
        let (window, lanes, flows, facts, left_out) = Default::default();
        let chunks = Chunks::new(host.open(Sink::File(&options.output))?);
        Ok(Self { chunks, window, lanes, flows, encoder, facts, left_out })
    }
}

impl Plugin for PerfettoWriter {
    fn needs(&self, downstream: Needs) -> Needs {
        downstream | Needs::TIMELINE
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.window.stacks.known.collect(batch);
        for event in &batch.events {
            self.facts.observe(event, &batch.fields, cx);
            if self.window.hold(batch, event, cx) {
                self.write_window(cx)?;
            }
        }
        for request in batch.events.iter_mut().filter(|event| event.kind == Kind::FLUSH) {
            self.write_window(cx)?;
            self.chunks.write(&mut self.encoder.out)?;
            self.chunks.flush()?;
            request.id += 1;
        }
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.write_window(cx)?;
        let LeftOut { early, steps, others } = self.left_out;
        let reasons = [
            (early, "event", "before time 0"),
            (steps, "flow step", "with no slice nearby"),
            (self.flows.late, "flow step", "after the end of the last flow with that id"),
            (self.flows.forgotten(), "flow step", "whose flow began over 65,536 flows earlier"),
            (others, "event", "of kinds that only JSON can hold"),
        ];
        for (count, noun, why) in reasons.into_iter().filter(|(count, ..)| *count > 0) {
            batch.note(&format!("the .pftrace file leaves out {} {why}", counted(count, noun)));
        }
        batch.events.iter().for_each(|note| self.facts.observe(note, &batch.fields, cx));
        let mut facts = self.facts.to_json(cx);
        facts.extend(self.window.stacks.facts());
        for (index, &device) in self.facts.clock_tracks.iter().enumerate() {
            if device != TrackId::ROOT && (device.0 as usize) < cx.tracks().len() {
                facts["clocks"][index]["track"] =
                    self.encoder.tracks.key(device, &mut self.encoder.out, cx).into();
            }
        }
        // Perfetto lists these on its page about the trace.
        self.encoder.out.packet(|out| {
            out.message(packet::CHROME_EVENTS, |out| {
                facts.iter().fold(out, |out, (name, value)| {
                    out.message(bundle::METADATA, |out| {
                        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
                        out.text(bundle::NAME, format!("{FACT_PREFIX}{name}")).text(bundle::STRING, text)
                    })
                })
            })
        });
        self.chunks.write(&mut self.encoder.out)?;
        self.chunks.flush()
    }
}

impl PerfettoWriter {
    fn write_window(&mut self, cx: &mut Context) -> Result {
        self.encoder.keys = Keys::new(cx);
        self.encoder.intern_stacks(&self.window.stacks);
        let mut window = std::mem::take(&mut self.window.batch);
        let Batch { events, fields } = &window;
        let mut lanes = vec![0; events.len()];
        for (index, lane) in self.lanes.assign(events, |_| Packing::Paired) {
            lanes[index as usize] = lane;
        }
        // Perfetto takes equal times in file order. This one closes before it opens, and opens parents first.
        let mut order: Vec<_> = (0..events.len() as u32).collect();
        order.sort_by_key(|&index| {
            let event = &events[index as usize];
            (event.start_ns, Reverse(event.end_ns), !event.is_slice())
        });
        let bind_id = self.encoder.keys.bind_id;
        let has_flow = |event: &Event| {
            event.kind == Kind::FLOW || fields.iter_at(event, Place::Outer).any(|(key, _)| key == bind_id)
        };
        let bindings = if events.iter().any(has_flow) {
            Bindings::new(&window, order.iter().copied(), &mut self.flows, cx)
        } else {
            Bindings::default()
        };
        self.left_out.steps += bindings.unbound;

        for index in order {
            let event = &events[index as usize];
            match event.kind {
                _ if event.start_ns < 0 => self.left_out.early += 1,
                Kind::SLICE | Kind::INSTANT => {
                    let steps = bindings.steps.get(&index).map_or(&[][..], Vec::as_slice);
                    self.encoder.slice(event, lanes[index as usize], steps, fields, cx);
                }
                Kind::FLOW => {}
                Kind::COUNTER => self.left_out.others += u64::from(!self.encoder.counter(event, fields, cx)),
                _ => self.left_out.others += u64::from(!self.encoder.foreign(event, fields, cx)),
            }
            if self.encoder.out.bytes.len() >= Chunks::BYTES {
                self.chunks.write(&mut self.encoder.out)?;
            }
        }
        window.clear();
        self.window.batch = window;
        Ok(())
    }
}
