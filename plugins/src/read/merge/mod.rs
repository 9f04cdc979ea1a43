//! Merges several sources into one timeline, always reading from the one that is furthest behind.

mod align;
mod job;
mod promises;
mod rename;

use std::collections::BTreeSet;

use align::Origin;
use clscope_core::{Batch, Context, Event, Kind, Result, Source};
use promises::Promises;
use rename::{Renamer, Shared};

pub struct Merge {
    parts: Vec<Part>,
    /// The promised start and the promised end of each part that has more to give, with its index.
    starts: BTreeSet<(i64, usize)>,
    ends: BTreeSet<(i64, usize)>,
    shared: Shared,
    piece: Batch,
    batch_size: usize,
    begun: bool,
}

struct Part {
    name: String,
    /// Dropped at its end, to free its buffers.
    source: Option<Box<dyn Source>>,
    /// What was read to find its origin.
    first: Option<Batch>,
    shift_ns: i64,
    promises: Promises,
    renamer: Renamer,
}

impl Part {
    fn read(&mut self, piece: &mut Batch, cx: &mut Context) -> Result {
        piece.clear();
        if let Some(first) = self.first.take() {
            *piece = first;
        } else if let Some(source) = &mut self.source
            && !source.read(piece, cx)?
        {
            self.source = None;
        }
        Ok(())
    }
}

impl Merge {
    pub fn new(sources: Vec<(String, Box<dyn Source>)>, batch_size: usize) -> Self {
        let part = |(name, source)| Part {
            name,
            source: Some(source),
            first: None,
            shift_ns: 0,
            promises: Promises::default(),
            renamer: Renamer::default(),
        };
        let parts: Vec<_> = sources.into_iter().map(part).collect();
        let behind: BTreeSet<_> = (0..parts.len()).map(|index| (i64::MIN, index)).collect();
        Self {
            parts,
            starts: behind.clone(),
            ends: behind,
            shared: Shared::default(),
            piece: Batch::default(),
            batch_size,
            begun: false,
        }
    }

    fn begin(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        let mut origins = Vec::new();
        for part in &mut self.parts {
            let mut first = Batch::default();
            while first.events.is_empty() && part.source.is_some() {
                part.read(&mut first, cx)?;
            }
            origins.push(Origin::of(&part.name, &first, cx));
            part.first = Some(first);
        }
        let shifts = align::align(&origins, batch, cx)?;
        job::faults(&origins).iter().for_each(|fault| batch.note(fault));
        for (index, part) in self.parts.iter_mut().enumerate() {
            part.shift_ns = shifts[index];
            part.renamer = Renamer::new(&origins[index], index, origins.len());
        }
        Ok(())
    }
}

impl Source for Merge {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        if !std::mem::replace(&mut self.begun, true) {
            self.begin(batch, cx)?;
        }
        while batch.events.len() < self.batch_size {
            let Some((_, index)) = self.ends.pop_first() else { return Ok(false) };
            let part = &mut self.parts[index];
            self.starts.remove(&(part.promises.start_ns(), index));
            part.read(&mut self.piece, cx)?;
            self.piece.fields.shift_times(part.shift_ns);
            for at in 0..self.piece.events.len() {
                let mut event = self.piece.events[at];
                event.start_ns = event.start_ns.saturating_add(part.shift_ns);
                event.end_ns = event.end_ns.saturating_add(part.shift_ns);
                part.promises.see(&event);
                match event.kind {
                    Kind::ORIGIN | Kind::PROGRESS => {}
                    _ => {
                        part.renamer.rename(&mut event, &mut self.piece.fields, &mut self.shared, cx);
                        batch.copy_from(&self.piece, &event);
                    }
                }
            }
            if part.source.is_some() {
                self.starts.insert((part.promises.start_ns(), index));
                self.ends.insert((part.promises.end_ns(), index));
            }
        }
        if let Some((start, end)) = self.starts.first().zip(self.ends.first()) {
            batch.events.push(Event::progress(start.0, end.0));
        }
        Ok(true)
    }
}
