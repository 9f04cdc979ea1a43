//! What drivers charge an enqueue call for timing its command.
//!
//! A full recording cannot tell that, since it has no untimed call to compare with. It only shows on which devices
//! the cost may matter. The figures come from the launcher, which measures them outside the program.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::fields::ChunkFields;
use crate::recording::format::chunk::{self, Head};
use crate::recording::format::field::{self, Body};

/// A quicker enqueue call has no cost of timing that is worth measuring.
const SLOW_CALL_NS: u64 = 6000;
/// A device is slow once it has had this many slow calls. Each quick one takes back the second number of them.
const SLOW_CALLS: u32 = 64;
const QUICK_CALL_WEIGHT: u32 = 8;

/// A device as another process can recognise it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DeviceModel {
    /// Its name.
    pub name: String,
    /// Its driver's version.
    pub driver: String,
}

/// The typical length of an enqueue call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EnqueueTimes {
    /// Without an event.
    pub plain_ns: u64,
    /// With an event, on a queue without profiling.
    pub with_event_ns: u64,
    /// With an event and profiling.
    pub timed_ns: u64,
}

impl From<[u64; 3]> for EnqueueTimes {
    fn from([plain_ns, with_event_ns, timed_ns]: [u64; 3]) -> Self {
        Self { plain_ns, with_event_ns, timed_ns }
    }
}

/// What is known of one model.
#[derive(Default)]
pub struct TimingCost {
    pub times: Cell<Option<EnqueueTimes>>,
    slow_calls: Cell<u32>,
    /// The calls that came before the times were known, less a tenth of those after.
    missed_calls: Cell<f64>,
}

impl TimingCost {
    /// The part of an enqueue call of `call_ns` that went to timing, as far as that has been measured.
    pub fn charge(&self, call_ns: u64, program_has_event: bool) -> u64 {
        let Some(times) = self.times.get() else { return 0 };
        self.missed_calls.set(self.missed_calls.get() - 0.1);
        let untraced_ns = if program_has_event { times.with_event_ns } else { times.plain_ns };
        times.timed_ns.saturating_sub(untraced_ns).min(call_ns)
    }

    fn is_slow(&self) -> bool {
        self.slow_calls.get() == SLOW_CALLS
    }
}

/// Looks up what an earlier run has measured on a model.
type Recall = fn(&DeviceModel) -> Option<EnqueueTimes>;

#[derive(Default)]
pub struct TimingCosts {
    /// Asked once about each model that the recording has.
    pub recall: Option<Recall>,
    /// Whether a device has just proved slow. The reader then stops, so that the launcher can measure it before
    /// further calls are read.
    pub wants_a_pause: bool,
    /// What the launcher has measured, also for models that the recording does not have.
    measured: BTreeMap<DeviceModel, EnqueueTimes>,
    used: BTreeMap<DeviceModel, Rc<TimingCost>>,
}

impl TimingCosts {
    /// The cost on a device that the recording has.
    pub fn of(&mut self, model: DeviceModel) -> Rc<TimingCost> {
        if !self.used.contains_key(&model)
            && let Some(times) = self.recall.and_then(|recall| recall(&model))
        {
            self.measured.insert(model.clone(), times);
        }
        let times = self.measured.get(&model).copied().into();
        self.used.entry(model).or_insert_with(|| Rc::new(TimingCost { times, ..Default::default() })).clone()
    }

    /// Takes the length of a timed enqueue call that did not block.
    pub fn see_call(&mut self, cost: &TimingCost, call_ns: u64) {
        if cost.times.get().is_some() {
            return;
        }
        cost.missed_calls.set(cost.missed_calls.get() + 1.);
        if !cost.is_slow() {
            let (before, is_slow) = (cost.slow_calls.get(), call_ns >= SLOW_CALL_NS);
            cost.slow_calls.set(if is_slow { before + 1 } else { before.saturating_sub(QUICK_CALL_WEIGHT) });
            self.wants_a_pause |= cost.is_slow() && self.recall.is_some();
        }
    }

    /// Takes a measurement, which holds for all calls that are yet to be read.
    pub fn add(&mut self, model: DeviceModel, times: EnqueueTimes) {
        if let Some(cost) = self.used.get(&model) {
            cost.times.set(Some(times));
        }
        self.measured.insert(model, times);
    }

    /// A model whose calls have proved slow, and that has not been measured.
    pub fn wanted(&self) -> Option<&DeviceModel> {
        let mut used = self.used.iter();
        used.find(|(_, cost)| cost.is_slow() && cost.times.get().is_none()).map(|(model, _)| model)
    }

    /// A message for each model on which many calls may hide a cost.
    pub fn notes(&self) -> Vec<String> {
        let is_missed = |cost: &TimingCost| {
            cost.is_slow()
                && cost.missed_calls.get() > 0.
                && cost.times.get() != Some(EnqueueTimes::default())
        };
        let missed = self.used.iter().filter(|(_, cost)| is_missed(cost));
        let note = |name| {
            format!(
                "enqueue calls on {name} include what its driver charges for timing; --sample avoids most of that"
            )
        };
        missed.map(|(model, _)| note(&model.name)).collect()
    }

    /// Takes the payload of a [`TIMING_COST`](chunk::TIMING_COST) chunk.
    pub fn restore(&mut self, fields: ChunkFields<'_>) {
        if let Ok(times) = <[u64; 3]>::try_from(fields.list(field::COUNTS)) {
            let (name, driver) = (fields.text(field::NAME).into(), fields.text(field::DRIVER).into());
            self.add(DeviceModel { name, driver }, times.into());
        }
    }

    /// The chunks that store the measurements for the recording's devices.
    pub fn chunks(&self) -> Vec<u64> {
        let mut chunks = Vec::new();
        for (model, times) in self.measured.iter().filter(|(model, _)| self.used.contains_key(model)) {
            let mut body = Body::default();
            body.text(field::NAME, &model.name)
                .text(field::DRIVER, &model.driver)
                .list(field::COUNTS, [times.plain_ns, times.with_event_ns, times.timed_ns].into_iter());
            Head::new(chunk::TIMING_COST, 0, 0).build(&mut chunks, &body.0);
        }
        chunks
    }
}
