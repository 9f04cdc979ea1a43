//! Tests from trace to report. Their times are in microseconds.

mod long_runs;
mod properties;
mod second_reading;
mod sites;
mod tables;
mod timeline;
mod unseen;
mod verdict;

use std::collections::BTreeMap;

use clscope_core::testing::Trace;
use clscope_core::{Category, TrackId, Value, key};
use serde_json::Value as Json;

use super::plugin::Report;

pub const US: i64 = 1000;

/// The thread and the two queues that every run has.
pub const MAIN: TrackId = TrackId(2);
pub const GPU: TrackId = TrackId(4);
pub const CPU: TrackId = TrackId(6);

/// A trace being written as a program would make it.
pub struct Run {
    pub trace: Trace,
    pub thread: TrackId,
    ids: u64,
}

impl Run {
    pub fn new() -> Self {
        let mut trace = Trace::default();
        assert_eq!([trace.thread(1), trace.queue("gpu", 1), trace.queue("cpu", 2)], [MAIN, GPU, CPU]);
        Self { trace, thread: MAIN, ids: 0 }
    }

    pub fn slice(
        &mut self,
        category: Category,
        name: &str,
        track: TrackId,
        [from, to]: [i64; 2],
    ) -> &mut Self {
        self.trace.slice(category, name, track, from * US, to * US);
        self
    }

    pub fn call(&mut self, name: &str, times: [i64; 2]) -> &mut Self {
        self.slice(Category::CALL, name, self.thread, times)
    }

    pub fn with(&mut self, key: clscope_core::Name, value: Value<'_>) -> &mut Self {
        self.trace.field(key, value);
        self
    }

    pub fn last(&mut self) -> &mut clscope_core::Event {
        self.trace.batch.events.last_mut().unwrap()
    }

    /// A call of 1 µs and, last, its command. Ids count from 1.
    pub fn enqueue(
        &mut self,
        category: Category,
        name: &str,
        queue: TrackId,
        at: i64,
        runs: [i64; 2],
    ) -> &mut Self {
        self.ids += 1;
        let function = if category == Category::KERNEL { "clEnqueueNDRangeKernel" } else { name };
        self.call(function, [at, at + 1]).last().id = self.ids;
        self.slice(category, name, queue, runs).last().id = self.ids;
        self.with(key::QUEUED_NS, Value::Time(at * US))
    }

    pub fn launch(&mut self, name: &str, at: i64, runs: [i64; 2]) -> &mut Self {
        self.enqueue(Category::KERNEL, name, GPU, at, runs)
    }

    /// A blocking read and, last, its command.
    pub fn read(&mut self, call: [i64; 2], runs: [i64; 2]) -> &mut Self {
        self.ids += 1;
        self.call("clEnqueueReadBuffer", call).with(key::BLOCKING, Value::Bool(true)).last().id = self.ids;
        self.slice(Category::TRANSFER, "clEnqueueReadBuffer", GPU, runs).last().id = self.ids;
        self.with(key::QUEUED_NS, Value::Time(call[0] * US))
    }

    pub fn finish(&mut self, queue: TrackId, times: [i64; 2]) -> &mut Self {
        let number = self.trace.cx.track(queue).number;
        self.call("clFinish", times).with(key::QUEUE, Value::Int(number))
    }

    pub fn output(&self, options: &str) -> String {
        self.trace.through::<Report>(options).unwrap().files.text("")
    }

    pub fn report(&self) -> Json {
        self.report_with("by_work_size = true")
    }

    pub fn report_with(&self, options: &str) -> Json {
        serde_json::from_str(&self.output(&format!("format = 'json'\n{options}"))).unwrap()
    }

    /// Some columns of a table, a row to a string.
    pub fn table(&self, section: &str, columns: &str) -> Vec<String> {
        pick(&self.report()[section], columns)
    }

    /// The start and end of the place that each row leads to.
    pub fn places(&self, section: &str) -> Vec<String> {
        let report = self.report();
        let places = report[section].as_array().unwrap().iter().map(|row| row["place"].clone());
        pick(&places.collect(), "start_ns end_ns")
    }

    /// Checks a table's `total_ns` by `key`.
    #[track_caller]
    pub fn assert_times(&self, section: &str, key: &str, expected: &[(&str, i64)]) {
        let report = self.report();
        let rows = report[section].as_array().unwrap().iter();
        let found: BTreeMap<_, _> =
            rows.map(|row| (row[key].as_str().unwrap(), row["total_ns"].as_i64().unwrap() / US)).collect();
        assert_eq!(found, expected.iter().copied().collect());
    }
}

pub fn pick(rows: &Json, columns: &str) -> Vec<String> {
    let cells =
        |row: &Json| Vec::from_iter(columns.split(' ').map(|key| row[key].to_string().replace('"', "")));
    rows.as_array().unwrap().iter().map(|row| cells(row).join(" ")).collect()
}
