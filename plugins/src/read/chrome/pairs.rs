//! Joins the events that begin and end a slice.

use std::collections::BTreeMap;

use clscope_core::{Batch, Context, Event, Flags, Kind, Place, Value, key};

use super::id::Row;

/// How far below the innermost open slice an end looks for its name.
const NAME_SEARCH: usize = 64;

/// A `B` or an `E` event, in a batch of its own.
pub struct Edge {
    pub begins: bool,
    pub held: Batch,
    /// Its position in the file, until its slice has been announced.
    pub unannounced_at: Option<u64>,
}

impl Edge {
    fn at(&self) -> i64 {
        self.held.events[0].start_ns
    }
}

#[derive(Default)]
pub struct Pairs {
    /// The open slices of each row that has any, outermost first.
    open: BTreeMap<Row, Vec<Edge>>,
    open_count: usize,
    /// The edges of rows that are out of order, which are joined at the end.
    unsorted: Vec<(Row, Edge)>,
    earliest_unsorted: Option<i64>,
}

impl Pairs {
    /// Takes the next edge of a row, and appends any slice that it ends.
    pub fn add(&mut self, row: Row, edge: Edge, batch: &mut Batch, cx: &mut Context) {
        if edge.begins {
            self.open_count += 1;
            return self.open.entry(row).or_insert_with(|| Vec::with_capacity(1)).push(edge);
        }
        let Some(stack) = self.open.get_mut(&row) else {
            return emit_alone(edge, batch);
        };
        let name = edge.held.events[0].name;
        let depth = stack.iter().rev().take(NAME_SEARCH).position(|open| open.held.events[0].name == name);
        join(stack.remove(stack.len() - 1 - depth.unwrap_or(0)), &edge, batch, cx);
        self.open_count -= 1;
        if stack.is_empty() {
            self.open.remove(&row);
        }
    }

    /// Gives notice of the open slices that began before this position in the file.
    pub fn announce_before(&mut self, position: u64, batch: &mut Batch) {
        for stack in self.open.values_mut() {
            let announced = stack.partition_point(|edge| edge.unannounced_at.is_none());
            for edge in stack[announced..].iter_mut().take_while(|edge| edge.unannounced_at < Some(position))
            {
                edge.unannounced_at = None;
                batch.events.push(Event::open(edge.at()));
            }
        }
    }

    pub fn open_count(&self) -> usize {
        self.open_count
    }

    /// Takes an edge of a row whose edges are not in order of time.
    pub fn add_unsorted(&mut self, row: Row, edge: Edge) {
        self.earliest_unsorted = Some(edge.at().min(self.earliest_unsorted.unwrap_or(i64::MAX)));
        self.unsorted.push((row, edge));
    }

    /// The earliest start and end that the edges taken so far can still give.
    pub fn earliest(&self) -> (i64, i64) {
        let end = self.earliest_unsorted.unwrap_or(i64::MAX);
        (self.open.values().map(|stack| stack[0].at()).fold(end, i64::min), end)
    }

    /// Appends what is left. Slices that never end last until `end_ns`.
    pub fn finish(&mut self, end_ns: i64, batch: &mut Batch, cx: &mut Context) {
        let mut unsorted = std::mem::take(&mut self.unsorted);
        unsorted.sort_by_key(|(_, edge)| edge.at());
        unsorted.into_iter().for_each(|(row, edge)| self.add(row, edge, batch, cx));
        let mut open: Vec<_> = std::mem::take(&mut self.open).into_values().flatten().rev().collect();
        open.sort_by_key(|edge| std::cmp::Reverse(edge.at()));
        for mut edge in open {
            let event = &mut edge.held.events[0];
            event.end_ns = end_ns;
            event.flags |= Flags::UNFINISHED;
            emit_alone(edge, batch);
        }
    }
}

/// Appends an edge without a partner, which keeps its phase.
fn emit_alone(Edge { begins, held, .. }: Edge, batch: &mut Batch) {
    let mut event = held.events[0];
    event.kind = if begins { Kind::SLICE } else { Kind::FOREIGN };
    batch.copy_from(&held, &event);
}

/// The end's arguments win over the beginning's, as in viewers.
fn join(Edge { mut held, .. }: Edge, end: &Edge, batch: &mut Batch, cx: &mut Context) {
    let mut event = held.events[0];
    event.end_ns = end.at();
    let [phase, category, thread_time, thread_duration] =
        ["ph", "cat", "tts", "tdur"].map(|key| cx.intern(key));
    for (place, key, value) in end.held.fields.iter(&end.held.events[0]) {
        let earlier = held.fields.iter(&event).find(|field| (field.0, field.1) == (place, key));
        match earlier.map(|(_, _, value)| value) {
            None if place != Place::Hidden && key != category => {
                held.fields.add(&mut event, place, key, value)
            }
            Some(earlier) if place == Place::Args && earlier != value => {
                held.fields.set(&mut event, key, value)
            }
            Some(earlier) if key == thread_time => {
                if let Some(spent) = value.as_u64().zip(earlier.as_u64()).and_then(|(a, b)| a.checked_sub(b))
                {
                    held.fields.add(&mut event, place, thread_duration, Value::Uint(spent));
                }
            }
            _ => {}
        }
    }
    held.fields.retain(&mut event, |key, value| (key, value) != (phase, Value::Text("B")));
    // What was worked out from the beginning alone had no length.
    if held.fields.iter_at(&event, Place::Hidden).any(|field| field == (key::DEVICE_NS, Value::Int(0))) {
        held.fields.retain(&mut event, |key, _| key != key::DEVICE_NS);
    }
    batch.copy_from(&held, &event);
}
