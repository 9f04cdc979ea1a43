//! Finds the launches that a driver's compiler may have held up.
//!
//! PoCL compiles a kernel at its first launch of each work size. The launches of other queues cannot end meanwhile, so
//! their durations depend on whether its cache was warm.

use std::ops::Range;

use clscope_core::{Event, Fields, TrackId, Value, key};
use foldhash::HashMap;

use crate::work::{COMPILING_NS, Work, between, sum};

/// The index of a kernel, and the hash of a work size.
type Shape = (usize, u64);

#[derive(Default)]
pub struct Compiling {
    /// When each queue's last launch ended.
    queue_ends_ns: HashMap<TrackId, i64>,
    /// From when the first launch of each shape could have run, to when it did.
    first_waits: HashMap<Shape, Range<i64>>,
    /// The launches that lasted long enough to have sat out a compilation.
    long_launches: HashMap<Shape, Vec<Range<i64>>>,
}

impl Compiling {
    pub fn add(&mut self, shape: Shape, launch: &Event, fields: &Fields) {
        let Some(Value::Time(submit_ns)) = fields.get(launch, key::SUBMIT_NS) else { return };
        let queue_end_ns = self.queue_ends_ns.insert(launch.source, launch.end_ns);
        let wait = submit_ns.max(queue_end_ns.unwrap_or(i64::MIN))..launch.start_ns;
        let first = self.first_waits.entry(shape).or_insert(wait.clone());
        if wait.start < first.start {
            *first = wait;
        }
        if between(launch.start_ns, launch.end_ns) > COMPILING_NS {
            self.long_launches.entry(shape).or_default().push(launch.start_ns..launch.end_ns);
        }
    }

    /// Only the kernels of CPU devices count.
    pub fn finish(mut self, is_on_cpu: impl Fn(usize) -> bool) -> Compilations {
        self.first_waits.retain(|&(kernel, _), _| is_on_cpu(kernel));
        self.long_launches.retain(|&(kernel, _), _| is_on_cpu(kernel));
        let mut waits = Vec::from_iter(self.first_waits.into_values().filter(|it| length(it) > COMPILING_NS));
        waits.sort_by_key(|wait| wait.start);
        // A first launch may also wait for a long one of another queue. A cold cache shows in a wait before any of those.
        let first_long_ns = self.long_launches.values().flatten().map(|launch| launch.start).min();
        if waits.first().zip(first_long_ns).is_some_and(|(wait, ns)| between(wait.start, ns) <= COMPILING_NS)
        {
            waits.clear();
        }
        waits.dedup_by(|next, last| {
            let overlaps = next.start <= last.end;
            if overlaps {
                last.end = last.end.max(next.end);
            }
            overlaps
        });
        Compilations { times: waits, long_launches: self.long_launches }
    }
}

pub struct Compilations {
    /// When the driver may have compiled. They are apart, and in order.
    times: Vec<Range<i64>>,
    long_launches: HashMap<Shape, Vec<Range<i64>>>,
}

impl Compilations {
    pub fn total_ns(&self) -> u64 {
        sum(self.times.iter().map(length))
    }

    /// How many launches of a shape may have been held up, and for how long in all.
    pub fn held_up(&self, shape: Shape) -> Work {
        let mut held = Work::default();
        for launch in self.long_launches.get(&shape).into_iter().flatten() {
            let later = &self.times[self.times.partition_point(|time| time.end <= launch.start)..];
            let meanwhile = later.iter().take_while(|time| time.start < launch.end);
            let overlaps =
                meanwhile.map(|time| between(time.start.max(launch.start), time.end.min(launch.end)));
            let ns = sum(overlaps);
            if ns > COMPILING_NS {
                held.add(Work::one(ns));
            }
        }
        held
    }
}

fn length(time: &Range<i64>) -> u64 {
    between(time.start, time.end)
}
