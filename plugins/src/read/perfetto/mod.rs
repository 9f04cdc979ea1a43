//! The reader of the `.pftrace` files that `perfetto-writer` makes.
//!
//! It goes through the file twice, because the origin comes first on the bus and last in the file.

mod chunks;
mod events;
mod messages;
mod tracks;

use clscope_core::{Batch, Context, Error, Event, Input, Kind, Name, Result, Source};
use prost::bytes::Bytes;
use serde_json::Value as Json;

use self::chunks::{Chunks, NOT_OURS, PACKET_TAG, take_packet};
use self::events::Decoder;
use self::messages::Outline;
use super::long_slices::LongSlices;
use super::own::{add_origin, push_closing};
use super::stacks::StackIds;
use crate::units::counted;
use crate::vocabulary::perfetto::{BEGIN, FACT_PREFIX};

const NEVER: (i64, i64) = (i64::MAX, i64::MAX);

/// Whether a file that starts with these bytes is in Perfetto's format. JSON can start with a line feed too.
pub fn is_perfetto(head: &[u8]) -> bool {
    let is_binary = |byte: &u8| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace();
    head.first() == Some(&PACKET_TAG) && head.iter().take(8).any(is_binary)
}

pub struct Reader {
    name: String,
    chunks: Chunks,
    /// What is left of the present chunk.
    packets: Bytes,
    decoder: Decoder,
    /// As `otherData.clscope` in JSON.
    facts: Json,
    /// For each chunk that is still to come, last first, the earliest start and end in it and in all later ones.
    earliest_from: Vec<(i64, i64)>,
    long_slices: LongSlices<i64>,
    piece: usize,
    begun: bool,
}

impl Reader {
    /// Checks the whole of `input`, so that a bad file is refused before anything is written.
    pub fn new(name: &str, input: Box<dyn Input>, piece: usize) -> Result<Self> {
        let mut reader = Self {
            name: name.into(),
            chunks: Chunks::new(input),
            packets: Bytes::new(),
            decoder: Decoder::default(),
            facts: Json::Null,
            earliest_from: Vec::new(),
            long_slices: LongSlices::default(),
            piece,
            begun: false,
        };
        let is_ours = reader.survey().map_err(|error| reader.placed(error))?;
        if !is_ours {
            return Err(Error::new(if reader.chunks.is_cut { "the file is cut short" } else { NOT_OURS }));
        }
        reader.chunks.rewind()?;
        Ok(reader)
    }

    /// The first pass. Returns whether clscope wrote the file.
    fn survey(&mut self) -> Result<bool> {
        let (mut has_own_tracks, mut begun_ns) = (false, None);
        while let Some(mut packets) = self.chunks.next()? {
            let mut earliest = NEVER;
            while !packets.is_empty() {
                let outline: Outline = take_packet(&mut packets)?;
                has_own_tracks |= outline.own_track.is_some();
                if let Some((event, at_ns)) = outline.event.zip(outline.timestamp) {
                    let at_ns = at_ns.try_into().unwrap_or(i64::MAX);
                    if event.kind == BEGIN {
                        begun_ns = Some(at_ns);
                    } else {
                        let start_ns = begun_ns.take().unwrap_or(at_ns);
                        earliest = lower(earliest, (start_ns, at_ns));
                        self.long_slices.see(start_ns, Some(at_ns));
                    }
                }
                for fact in outline.bundle.into_iter().flat_map(|bundle| bundle.metadata) {
                    if let Some(name) = fact.name.strip_prefix(FACT_PREFIX) {
                        self.facts[name] =
                            serde_json::from_str(&fact.text).unwrap_or(Json::String(fact.text));
                    }
                }
            }
            self.earliest_from.push(earliest);
        }
        self.earliest_from.reverse();
        let mut earliest = NEVER;
        for chunk in &mut self.earliest_from {
            earliest = lower(earliest, *chunk);
            *chunk = earliest;
        }
        Ok(has_own_tracks || self.facts.is_object())
    }

    fn placed(&self, error: Error) -> Error {
        error.at(format!("the chunk at byte {}", self.chunks.offset))
    }

    /// Appends a piece of events, and says whether the file has more.
    fn read_piece(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        if self.packets.is_empty() {
            let Some(packets) = self.chunks.next()? else { return Ok(false) };
            self.packets = packets;
            let promise = self.earliest_from.pop().filter(|times| *times != NEVER);
            batch.events.extend(promise.map(|(start_ns, end_ns)| Event::progress(start_ns, end_ns)));
        }
        let full = batch.events.len() + self.piece;
        while !self.packets.is_empty() && batch.events.len() < full {
            self.decoder.take(take_packet(&mut self.packets)?, batch, cx)?;
        }
        Ok(true)
    }

    fn finish(&self, batch: &mut Batch, cx: &mut Context) {
        push_closing(&self.facts, |key| self.decoder.tracks.with_key(key.try_into().ok()?), batch, cx);
        if self.chunks.is_cut || !self.facts.is_object() {
            let (name, offset) = (&self.name, self.chunks.offset);
            batch.note(&format!("{name}: the file is cut short; the events up to byte {offset} were kept"));
        }
        if self.decoder.left_out > 0 {
            let left_out = counted(self.decoder.left_out, "flow step or async event");
            batch.note(&format!(
                "{}: another tool's arrows are read back only from JSON; left out: {left_out}",
                self.name
            ));
        }
    }
}

fn lower(a: (i64, i64), b: (i64, i64)) -> (i64, i64) {
    (a.0.min(b.0), a.1.min(b.1))
}

impl Source for Reader {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        if !std::mem::replace(&mut self.begun, true) {
            let mut origin = Event::new(Kind::ORIGIN, Name::EMPTY, 0);
            add_origin(&self.facts, &mut origin, batch, cx);
            batch.events.push(origin);
            self.decoder.stacks = StackIds::define(&self.facts, batch);
            self.long_slices.announce(|ns| ns, batch);
            return Ok(true);
        }
        let more = self.read_piece(batch, cx).map_err(|error| self.placed(error))?;
        if !more {
            self.finish(batch, cx);
        }
        Ok(more)
    }
}
