//! Other tools' flows. In this format a flow is part of its slices.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hasher};

use clscope_core::{Batch, Context, Event, Fields, Kind, Place, TrackId, Value};
use foldhash::HashMap;

use crate::recent::Recent;

/// A flow's visit to a slice.
pub(super) struct Step {
    pub(super) flow: u64,
    pub(super) last: bool,
}

/// How many flows are remembered at least.
const KEPT: usize = 65_536;

/// Tells apart flows that use one id in turn. Perfetto would join them in a slice that ends one and starts the next.
#[derive(Default)]
pub(super) struct Flows {
    /// By hash: the id of the flow that started last, and whether it has ended.
    latest: Recent<(u64, bool), KEPT>,
    /// How many steps came after the end of that flow, and so get no arrow.
    pub(super) late: u64,
    started: usize,
    /// How many flows have an id other than their hash, and have not been seen to end.
    open_renumbered: u64,
    /// How many steps had no known flow, at a time when flows may have been forgotten.
    unmatched: u64,
}

impl Flows {
    fn step(&mut self, hash: u64, first: bool, last: bool) -> Step {
        let previous = self.latest.get(hash).copied();
        self.started += usize::from(first);
        let flow = match previous {
            Some((id, _)) if first => id.wrapping_add(1),
            Some((id, has_ended)) => {
                self.late += u64::from(has_ended);
                id
            }
            None if first => hash,
            // Its start has been forgotten or, in an unsorted trace, may be yet to come.
            None => {
                self.unmatched += u64::from(self.started > KEPT);
                return Step { flow: hash, last };
            }
        };
        let is_open_renumbered = |(id, has_ended): (u64, bool)| id != hash && !has_ended;
        self.open_renumbered -= u64::from(previous.is_some_and(is_open_renumbered));
        self.open_renumbered += u64::from(is_open_renumbered((flow, last)));
        self.latest.insert(hash, (flow, last));
        Step { flow, last }
    }

    /// At the end of the trace: how many steps got no arrow because their flow had been forgotten.
    ///
    /// Such a step takes the hash as its id, which is wrong only for a flow that was renumbered. So each loss
    /// leaves both an open renumbered flow and an unmatched step. Either alone is harmless, and a trace that
    /// has both for other reasons is overcounted.
    pub(super) fn forgotten(&self) -> u64 {
        self.open_renumbered.min(self.unmatched)
    }
}

/// The steps of a window's slices, by index, and how many steps found no slice.
#[derive(Default)]
pub(super) struct Bindings {
    pub(super) steps: HashMap<u32, Vec<Step>>,
    pub(super) unbound: u64,
}

impl Bindings {
    /// Binds steps as viewers do: to the innermost slice around them, and an end without `bp` to the next
    /// slice. `order` lists the window's events by start, and longer ones first.
    pub(super) fn new(
        window: &Batch,
        order: impl Iterator<Item = u32>,
        flows: &mut Flows,
        cx: &Context,
    ) -> Self {
        let mut all = Self::default();
        // For each thread or queue: the slices that have begun, and the steps that wait for the next one.
        let mut sources: HashMap<TrackId, (Vec<u32>, Vec<Step>)> = HashMap::default();
        for index in order {
            let event = &window.events[index as usize];
            let members = Members { event, fields: &window.fields, cx };
            let (open, waiting) = sources.entry(event.source).or_default();
            while open.pop_if(|last| window.events[*last as usize].end_ns < event.start_ns).is_some() {}
            if event.is_slice() {
                open.push(index);
                if members.get("bind_id").is_some() {
                    let [arrives, leaves] = ["flow_in", "flow_out"]
                        .map(|name| members.get(name).is_some_and(|flag| flag != "false"));
                    waiting.push(flows.step(members.hash("", &["bind_id"]), leaves && !arrives, !leaves));
                }
                if !waiting.is_empty() {
                    all.steps.entry(index).or_default().append(waiting);
                }
            } else if event.kind == Kind::FLOW {
                let phase = members.get("ph").unwrap_or_default();
                let hash = members.hash(cx.name(event.name), &["name", "cat", "id", "id2"]);
                let last = phase == "f";
                let step = flows.step(hash, phase == "s", last);
                let around = open.last().copied();
                let starts_here =
                    around.is_some_and(|at| window.events[at as usize].start_ns == event.start_ns);
                match around {
                    _ if last && members.get("bp").is_none() && !starts_here => waiting.push(step),
                    Some(slice) => all.steps.entry(slice).or_default().push(step),
                    None => all.unbound += 1,
                }
            }
        }
        all.unbound += sources.values().map(|(_, waiting)| waiting.len() as u64).sum::<u64>();
        all
    }
}

/// The members that another tool wrote beside `name` and `ts`.
pub(super) struct Members<'a> {
    pub(super) event: &'a Event,
    pub(super) fields: &'a Fields,
    pub(super) cx: &'a Context,
}

impl<'a> Members<'a> {
    pub(super) fn get(&self, name: &str) -> Option<Cow<'a, str>> {
        let mut members = self.fields.iter_at(self.event, Place::Outer);
        members.find(|(key, _)| self.cx.name(*key) == name).map(|(_, value)| text(value))
    }

    pub(super) fn hash(&self, prefix: &str, names: &[&str]) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write(prefix.as_bytes());
        for name in names {
            hasher.write(self.get(name).unwrap_or_default().as_bytes());
            hasher.write(&[0xff]);
        }
        hasher.finish()
    }
}

/// A member's value, whether it was written as a string or not.
pub(super) fn text(value: Value<'_>) -> Cow<'_, str> {
    match value {
        Value::Text(text) => text.into(),
        Value::Json(json) => serde_json::from_str::<String>(json).map_or(json.into(), Cow::from),
        Value::Int(n) | Value::Time(n) => n.to_string().into(),
        Value::Uint(n) => n.to_string().into(),
        Value::Float(x) => x.to_string().into(),
        Value::Bool(flag) => flag.to_string().into(),
        Value::List(_) | Value::Bytes(_) => "".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts flow 1 `starts` times, then `others` flows, and then ends flow `ended`.
    fn forgotten(starts: usize, others: usize, ended: u64) -> u64 {
        let mut flows = Flows::default();
        for hash in std::iter::repeat_n(1, starts).chain((10..).take(others)) {
            flows.step(hash, true, false);
        }
        flows.step(ended, false, true);
        flows.forgotten()
    }

    #[test]
    fn only_a_forgotten_flow_that_reuses_an_id_is_counted() {
        assert_eq!(forgotten(3, 2 * KEPT, 1), 1);
        assert_eq!(forgotten(3, KEPT, 1), 0);
        assert_eq!(forgotten(1, 2 * KEPT, 1), 0);
    }

    #[test]
    fn flows_without_a_start_or_an_end_are_not_counted_in_a_short_trace() {
        assert_eq!(forgotten(2, 100, 2), 0);
    }
}
