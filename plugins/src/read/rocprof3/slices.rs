//! Turns the records of one process into slices.

use clscope_core::{
    Batch, Category, Context, Event, Kind, Name, Place, Track, TrackFlags, TrackId, TrackKind, Value, key,
};
use foldhash::HashMap;

use super::records::{Process, Sizes};
use crate::read::causality::{Check, Command, Repairs, Span};
use crate::read::hints::{Hints, drains_device};

const GPU: u32 = 2;

/// The tracks of one process.
struct Tracks<'a> {
    records: &'a Process,
    process: TrackId,
    threads: HashMap<i64, TrackId>,
    devices: HashMap<u64, TrackId>,
    /// By agent and queue. Copies have no queue.
    queues: HashMap<(u64, Option<u64>), TrackId>,
}

impl Tracks<'_> {
    fn thread(&mut self, id: i64, cx: &mut Context) -> TrackId {
        let track = Track::new(TrackKind::THREAD, self.process, Name::EMPTY, id);
        *self.threads.entry(id).or_insert_with(|| cx.add_track(track))
    }

    fn queue(&mut self, agent: u64, queue: Option<u64>, cx: &mut Context) -> TrackId {
        let (device_number, number) = (self.devices.len() as i64, self.queues.len() as i64 + 1);
        let device = *self.devices.entry(agent).or_insert_with(|| {
            let described = self.records.agents.iter().find(|it| it.id.handle == agent);
            let name = described
                .map_or("GPU", |it| if it.product_name.is_empty() { &it.name } else { &it.product_name });
            let track = Track::new(TrackKind::DEVICE, self.process, cx.intern(name), device_number);
            cx.add_track(track)
        });
        *self.queues.entry((agent, queue)).or_insert_with(|| {
            let mut track = Track::new(TrackKind::QUEUE, device, Name::EMPTY, number);
            if queue.is_none() {
                (track.name, track.flags) = (cx.intern("Copies"), TrackFlags::OUT_OF_ORDER);
            }
            cx.add_track(track)
        })
    }
}

/// Appends the slices of a process, on the tool's own clock and in no order. Its ids follow `last_id`.
pub fn append(records: &Process, last_id: u64, out: &mut Batch, cx: &mut Context) {
    let process =
        cx.add_track(Track::new(TrackKind::PROCESS, TrackId::ROOT, Name::EMPTY, records.metadata.pid));
    let mut tracks = Tracks {
        records,
        process,
        threads: HashMap::default(),
        devices: HashMap::default(),
        queues: HashMap::default(),
    };
    let operation = |kind: usize, operation: usize, otherwise| {
        let name = records.strings.buffer_records.get(kind).and_then(|kind| kind.operations.get(operation));
        name.map_or(otherwise, String::as_str)
    };
    let slice = |category, name, track, [start, end]: [u64; 2], id: u64| {
        let [start_ns, end_ns] = [start, end.max(start)].map(|ns| ns.try_into().unwrap_or(i64::MAX));
        let mut slice = Event::slice(category, name, track, start_ns, end_ns);
        slice.id = if id == 0 { 0 } else { id.saturating_add(last_id) };
        slice
    };

    let all = &records.buffer_records;
    for call in all.hip_api.iter().chain(&all.hsa_api).chain(&all.rccl_api) {
        let name = cx.intern(operation(call.kind, call.operation, "unknown call"));
        let (thread, times) = (tracks.thread(call.thread_id, cx), [call.start_timestamp, call.end_timestamp]);
        out.events.push(slice(Category::CALL, name, thread, times, call.correlation_id.internal));
    }

    let messages: HashMap<_, _> =
        records.strings.marker_api.iter().map(|message| (message.key, message.value.as_str())).collect();
    for marker in &all.marker_api {
        let (function, id) =
            (operation(marker.kind, marker.operation, "unknown call"), marker.correlation_id.internal);
        let message = messages.get(&id).copied();
        let name = cx.intern(message.unwrap_or(function));
        let (thread, times) =
            (tracks.thread(marker.thread_id, cx), [marker.start_timestamp, marker.end_timestamp]);
        // A range gets no id. If HIP is not traced, the kernels inside it have its id, but it did not enqueue them.
        let range = slice(Category::RANGE, name, thread, times, 0);
        out.events.push(if function == "roctxMarkA" {
            let mut mark = Event::new(Kind::INSTANT, name, range.start_ns);
            (mark.track, mark.source) = (thread, thread);
            mark
        } else if message.is_some() || function.contains("Range") {
            range
        } else {
            // ROCTx has plain functions too, such as `roctxProfilerPause`.
            slice(Category::CALL, name, thread, times, id)
        });
    }

    let symbols: HashMap<_, _> =
        records.kernel_symbols.iter().map(|symbol| (symbol.kernel_id, symbol)).collect();
    for dispatch in &all.kernel_dispatch {
        let (info, times) = (&dispatch.dispatch_info, [dispatch.start_timestamp, dispatch.end_timestamp]);
        let name = symbols.get(&info.kernel_id).map_or("unknown kernel", |symbol| {
            if symbol.formatted_kernel_name.is_empty() {
                &symbol.kernel_name
            } else {
                &symbol.formatted_kernel_name
            }
        });
        let queue = tracks.queue(info.agent_id.handle, Some(info.queue_id.handle), cx);
        let mut kernel =
            slice(Category::KERNEL, cx.intern(name), queue, times, dispatch.correlation_id.internal);
        for (key, sizes) in [(key::GLOBAL, info.grid_size), (key::LOCAL, info.workgroup_size)] {
            if let Some(Sizes { x, y, z }) = sizes {
                out.fields.add(&mut kernel, Place::Args, key, Value::List(&[x, y, z]));
            }
        }
        out.events.push(kernel);
    }

    let gpus: Vec<_> =
        records.agents.iter().filter(|agent| agent.kind == GPU).map(|gpu| gpu.id.handle).collect();
    for copy in &all.memory_copy {
        let agent =
            if gpus.contains(&copy.dst_agent_id.handle) { copy.dst_agent_id } else { copy.src_agent_id };
        let name = cx.intern(operation(copy.kind, copy.operation, "MEMORY_COPY"));
        let (queue, times) =
            (tracks.queue(agent.handle, None, cx), [copy.start_timestamp, copy.end_timestamp]);
        let transfer = slice(Category::TRANSFER, name, queue, times, copy.correlation_id.internal);
        out.push(transfer, copy.bytes.map(|bytes| (key::BYTES, Value::Uint(bytes))));
    }
}

/// Replaces impossible times, adds what names tell, and moves time 0 to the first slice, whose time it returns.
pub fn settle(slices: &mut Batch, cx: &Context) -> (i64, Repairs) {
    let (mut check, mut extent) = (Check::default(), None);
    for (position, slice) in (0..).zip(&slices.events) {
        let span = Span { start: slice.start_ns.into(), end: slice.end_ns.into() };
        // That is a thread's process, or a queue's device.
        let parent = cx.track(slice.track).parent.0.into();
        if slice.is_command() {
            check
                .command(Command { position, id: slice.id, queue: slice.track.0.into(), span }, Some(parent));
            continue;
        }
        span.widen(&mut extent);
        if !slice.is_call() {
            // The program names its ranges and marks, so their names tell nothing.
            continue;
        }
        match drains_device(cx.name(slice.name)) {
            true => check.wait(parent, span),
            false => check.call(parent, slice.id, span, false),
        }
    }
    let (mut repairs, mut hints) = (check.finish(), Hints::default());
    if let Some(commands) = repairs.extent {
        commands.widen(&mut extent);
    }
    let origin_ns = extent.map_or(0, |extent| extent.start as i64);
    for (position, slice) in (0..).zip(&mut slices.events) {
        (slice.start_ns, slice.end_ns) = (slice.start_ns - origin_ns, slice.end_ns - origin_ns);
        repairs.apply(position, origin_ns.into(), slice, &mut slices.fields);
        let hint = hints.of(slice.name, cx);
        hint.add_fields(slice, &mut slices.fields, Place::Args);
        if slice.is_call() {
            slice.meaning = hint.meaning;
        }
    }
    (origin_ns, repairs)
}
