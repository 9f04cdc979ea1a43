use clscope_core::testing::Trace;
use clscope_core::{Category, Flags, Value, key};
use serde_json::json;

use super::*;

fn written(trace: &Trace) -> serde_json::Value {
    serde_json::from_slice(&trace.through::<ChromeWriter>("").unwrap().files.bytes("clscope.json")).unwrap()
}

#[test]
fn an_empty_trace_is_valid() {
    let file = written(&Trace::default());
    assert_eq!(file["traceEvents"], json!([]));
    assert_eq!([&file["otherData"]["clscope"]["lost"], &file["otherData"]["clscope"]["unfinished"]], [0, 0]);
}

#[test]
fn a_command_has_exact_times_and_its_arguments() {
    let mut trace = Trace::default();
    let queue = trace.queue("gpu", 3);
    let kernel = trace.slice(Category::KERNEL, "a \"b\"\n", queue, 1_000_000_001, 1_000_000_021);
    (kernel.id, kernel.error, kernel.flags) = (9, -5, Flags::FLOW_IN | Flags::ESTIMATED);
    trace.field(key::GLOBAL, Value::List(&[4, 2]));
    trace.batch.tally(key::LOST, 2);
    let file = written(&trace);
    assert_eq!(
        file["traceEvents"].as_array().unwrap().last().unwrap(),
        &json!({
            "pid": 1, "tid": 6_000_000, "ph": "X", "name": "a \"b\"\n", "ts": 1_000_000.001, "dur": 0.02,
            "cat": "kernel", "bind_id": 9, "flow_in": true,
            "args": { "global": [4, 2], "id": 9, "queue": 3, "error": -5, "estimated": true },
        })
    );
    assert_eq!(file["otherData"]["clscope"]["lost"], 2);
}
