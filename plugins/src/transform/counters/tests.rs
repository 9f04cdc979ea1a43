use clscope_core::Value;
use clscope_core::testing::Trace;

use super::*;

fn samples(trace: &Trace, counter: &str) -> Vec<(i64, f64)> {
    let Batch { events, fields } =
        trace.through::<Counters>(&format!("interval = '1us'\nshow = '{counter}'")).unwrap().batch;
    let sample = |event: &Event| match fields.get(event, key::VALUE)? {
        Value::Float(value) => Some((event.start_ns, value)),
        value => Some((event.start_ns, value.as_i64()? as f64)),
    };
    events.iter().filter_map(sample).collect()
}

#[test]
fn a_device_is_busy_once_however_many_commands_overlap() {
    let mut trace = Trace::default();
    let (first, second) = (trace.queue("gpu", 1), trace.queue("gpu", 2));
    trace.slice(Category::KERNEL, "k", first, 500, 1_000_000_250);
    trace.field(key::QUEUED_NS, Value::Time(100));
    trace.slice(Category::TRANSFER, "copy", second, 600, 1400);
    trace.field(key::BYTES, Value::Uint(8000));
    assert_eq!(samples(&trace, "in-flight"), [(100, 1.0), (600, 2.0), (1400, 1.0), (1_000_000_250, 0.0)]);
    assert_eq!(
        samples(&trace, "busy"),
        [(0, 50.0), (1000, 100.0), (1_000_000_000, 25.0), (1_000_001_000, 0.0)]
    );
    assert_eq!(samples(&trace, "transfer-rate"), [(0, 4000.0), (2000, 0.0)]);
}

#[test]
fn a_command_may_have_been_queued_before_a_progress_mark() {
    let mut trace = Trace::default();
    let queue = trace.queue("gpu", 1);
    trace.slice(Category::KERNEL, "k", queue, 200, 300);
    trace.batch.events.push(Event::progress(400, 400));
    trace.slice(Category::KERNEL, "k", queue, 500, 600);
    trace.field(key::QUEUED_NS, Value::Time(100));
    assert_eq!(samples(&trace, "in-flight"), [(100, 1.0), (200, 2.0), (300, 1.0), (600, 0.0)]);
    let events = trace.through::<Counters>("show = 'busy'").unwrap().batch.events;
    assert!(events.iter().all(|event| event.kind != Kind::NOTE));
}

#[test]
fn memory_lives_until_its_last_release() {
    let mut trace = Trace::default();
    let thread = trace.thread(1);
    let calls = [
        ("clCreateBuffer", 7, Some(100)),
        ("clSVMAlloc", 8, Some(5)),
        ("clRetainMemObject", 7, None),
        ("clReleaseMemObject", 7, None),
        ("clReleaseMemObject", 9, None),
        ("clReleaseMemObject", 7, None),
        ("clSVMFree", 8, None),
    ];
    for (step, (name, object, bytes)) in (0..).zip(calls) {
        trace.slice(Category::CALL, name, thread, 10 * step, 10 * step + 1);
        trace.field(key::OBJECT, Value::Uint(object));
        bytes.into_iter().for_each(|bytes| trace.field(key::BYTES, Value::Uint(bytes)));
    }
    assert_eq!(samples(&trace, "memory"), [(1, 100.0), (11, 105.0), (50, 5.0), (60, 0.0)]);
}

#[test]
fn shared_memory_counts_once_and_an_enqueue_can_free() {
    let mut trace = Trace::default();
    let thread = trace.thread(1);
    let (object, bytes) = (|handle| (key::OBJECT, Value::Uint(handle)), (key::BYTES, Value::Uint(100)));
    let calls: [(_, &[_]); 7] = [
        ("clCreateBuffer", &[object(7), bytes]),
        ("clCreateImage", &[object(8), bytes, (key::PARENT, Value::Uint(7))]),
        ("clHostMemAllocINTEL", &[object(9), bytes]),
        ("clReleaseMemObject", &[object(7)]),
        ("clReleaseMemObject", &[object(8)]),
        ("clSVMAlloc", &[object(5), bytes]),
        ("clEnqueueSVMFree", &[(key::OBJECT, Value::List(&[4, 5]))]),
    ];
    for (step, (name, fields)) in (0..).zip(calls) {
        trace.slice(Category::CALL, name, thread, 10 * step, 10 * step + 1);
        fields.iter().for_each(|&(key, value)| trace.field(key, value));
    }
    let renamed = trace.through_pipeline("[[plugin]]\nname='rename'\npattern='.+'\nreplacement='x'").unwrap();
    assert_eq!(samples(&renamed, "memory"), [(1, 100.0), (40, 0.0), (51, 100.0), (60, 0.0)]);
}
