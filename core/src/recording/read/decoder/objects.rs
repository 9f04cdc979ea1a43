//! Turns the records of one process into events, and its handles into tracks and names.

use std::rc::Rc;

use foldhash::HashMap;

use super::overhead::Overhead;
use crate::recording::clock::Clock;
use crate::recording::format::record::{self, Record};
use crate::recording::format::{field, stacks};
use crate::recording::read::arguments::Arguments;
use crate::recording::read::commands::Commands;
use crate::recording::read::mapping::{Device, Devices, Waiting};
use crate::recording::read::model::{
    COMMAND_KEYS, ChunkFields, Command, DeviceModel, Kernel, Output, PrivateFields, Queue, Signal, cut_off,
    hide,
};
use crate::recording::read::ranges::Ranges;
use crate::recording::read::sampling::Sampling;
use crate::recording::read::stacks::CallStacks;
use crate::recording::read::tracks::Tracks;
use crate::{
    Category, Context, Event, Flags, Kind, Meaning, Name, Needs, Place, StackId, Track, TrackId, TrackKind,
    Value, key,
};

#[derive(Clone, Default)]
struct Thread {
    track: TrackId,
    overhead: Overhead,
}

/// What one process has made. Drivers reuse handles, so each stands for the last thing that had it.
#[derive(Default)]
pub struct Objects {
    pub process: TrackId,
    functions: Vec<(Name, Meaning)>,
    shows_calls: bool,
    /// The current owner of each stream.
    threads: Vec<Thread>,
    tracks: Tracks,
    devices: Devices,
    queues: HashMap<u64, Rc<Queue>>,
    kernels: HashMap<u64, Rc<Kernel>>,
    events: HashMap<u64, Rc<Signal>>,
    pub commands: Commands,
    pub waiting: Waiting,
    pub ranges: Ranges,
    pub sampling: Sampling,
    pub arguments: Arguments,
    pub stacks: CallStacks,
    /// Format 1 has no records that may be skipped, and its traces do not tell lost times from unusable ones.
    pub is_format_1: bool,
}

impl Objects {
    /// A process that has these fields in its first chunk.
    pub fn new(fields: ChunkFields<'_>, cx: &mut Context) -> Self {
        let (name, id) = (cx.intern(fields.text(field::NAME)), fields.number(field::NUMBER));
        let process = cx.add_track(Track::new(TrackKind::PROCESS, TrackId::ROOT, name, id as i64));
        let meanings: &[[u8; 2]] = match fields.get(field::MEANINGS) {
            Some(Value::Bytes(bytes)) => bytes.as_chunks().0,
            _ => &[],
        };
        let names = fields.text(field::FUNCTIONS).split(' ');
        let names = names.take(usize::from(record::END_OF_CALLS - record::FIRST_CALL));
        let functions = names.enumerate().map(|(index, name)| {
            // Format 1 does not declare meanings.
            let declared = meanings.get(index).map(|&bytes| bytemuck::cast(bytes));
            (cx.intern(name), declared.unwrap_or_else(|| Meaning::guess_from_opencl_name(name)))
        });
        Self {
            process,
            functions: functions.collect(),
            shows_calls: Needs::from_bits_retain(fields.number(field::NEEDS)).contains(Needs::CALLS),
            arguments: Arguments::new(fields.text(field::SIGNATURES)),
            ..Self::default()
        }
    }

    /// Makes room for the threads of this many streams.
    pub fn expect_streams(&mut self, count: usize) {
        self.threads.resize(count, Thread { track: self.process, ..Thread::default() });
    }

    /// The slice of a call with this operation on a stream's thread.
    #[inline]
    pub fn call(&self, stream: usize, op: u16, (start_ns, end_ns): (i64, i64)) -> Option<Event> {
        let (name, meaning) = *self.functions.get(usize::from(op.checked_sub(record::FIRST_CALL)?))?;
        Some(Event {
            meaning,
            ..Event::slice(Category::CALL, name, self.threads[stream].track, start_ns, end_ns)
        })
    }

    /// Takes one record, whose start and end are `times`.
    #[inline]
    pub fn take(
        &mut self,
        stream: usize,
        record: Record<'_>,
        times: (i64, i64),
        out: &mut Output,
        cx: &mut Context,
    ) {
        let Some(mut call) = self.call(stream, record.op, times) else {
            return self.take_object(stream, record, times, out, cx);
        };
        let stack = self.stacks.close_call(stream, record.op, record.start);
        if !record.body.is_empty() {
            let fields = PrivateFields::of(record.body);
            self.take_details(&mut call, record.body, &fields, stack, out);
        }
        if self.shows_calls && !self.ranges.hides(&call) {
            let overhead_ns = self.threads[stream].overhead.take_before(times);
            if overhead_ns > 0 {
                out.batch().fields.add(&mut call, Place::Args, key::TRACER_NS, Value::Int(overhead_ns));
            }
            if let Some(stack) = stack {
                stack.attach(&mut call, &mut out.batch().fields);
            }
            if !self.arguments.hold(stream, &call, out.batch()) {
                out.batch().events.push(call);
            }
        }
    }

    /// Takes a record that is not a call.
    fn take_object(
        &mut self,
        stream: usize,
        record: Record<'_>,
        times: (i64, i64),
        out: &mut Output,
        cx: &mut Context,
    ) {
        let fields = PrivateFields::of(record.body);
        match (record.op, fields.queue.or(fields.kernel).or(fields.command)) {
            (record::THREAD, _) => {
                self.ranges.abandon(self.threads[stream].track, times.0, out);
                let track = self.tracks.thread(stream, self.process, &fields, out, cx);
                self.threads[stream] = Thread { track, ..Thread::default() };
                out.thread_tracks.insert(fields.number, track);
            }
            (record::DEVICE, _) => {
                let track =
                    Track::new(TrackKind::DEVICE, self.process, cx.intern(fields.name), fields.device as i64);
                let driver = ChunkFields(record.body).text(field::DRIVER).trim();
                let model = DeviceModel { name: fields.name.trim().into(), driver: driver.into() };
                // A driver for the CPU times a command by reading the clock, which costs next to nothing.
                let may_charge = !fields.is_cpu && !driver.is_empty();
                let device = Device {
                    track: cx.add_track(track),
                    clock: Clock::new(fields.number),
                    used: false,
                    is_cpu: fields.is_cpu,
                    error_ns: None,
                    timing_cost: if may_charge { out.timing_costs.of(model) } else { Rc::default() },
                };
                self.devices.insert(fields.device, device);
            }
            (record::QUEUE, Some(handle)) => {
                let Some(device) = self.devices.get(&fields.device) else { return out.lost += 1 };
                let (track, number) = self.tracks.queue(handle, device.track, fields.out_of_order, out, cx);
                let queue = Queue {
                    track: track.into(),
                    number,
                    device: fields.device,
                    in_order: !fields.out_of_order,
                    own_profiling: fields.own_profiling,
                    timing_cost: device.timing_cost.clone(),
                    unseen: Default::default(),
                    timeline: Default::default(),
                };
                self.queues.insert(handle, Rc::new(queue));
            }
            (record::KERNEL, Some(handle)) => {
                self.kernels.insert(
                    handle,
                    Rc::new(Kernel { name: cx.intern(fields.name), body: record.body.into() }),
                );
            }
            (record::DONE, _) => {
                fields
                    .results
                    .iter()
                    .for_each(|&[key, stamps @ ..]| self.commands.collect(key, stamps, 0, times.1));
            }
            (record::FAILED, Some(key)) => self.commands.collect(key, [0; 4], fields.error, times.1),
            (record::SEEN, _) => {
                let command = fields.event.and_then(|handle| self.events.get(&handle)?.command);
                self.commands.see(command, times.1);
                self.sampling.see(None, fields.event.as_slice(), times.0, times.1);
            }
            (record::TIMER, _) => {
                if let Some(device) = self.devices.get_mut(&fields.device) {
                    device.clock.timer_read(fields.number, times.0, times.1);
                }
            }
            (record::OVERHEAD, _) => self.threads[stream].overhead.add(times),
            (record::UNTIMED_COMMANDS, Some(handle)) => {
                // The handles may have been those of timed commands before.
                fields.events.iter().for_each(|handle| _ = self.events.remove(handle));
                match self.queues.get(&handle) {
                    Some(queue) => self.sampling.add_stretch(queue.clone(), &fields, times, cx),
                    None => out.lost += 1,
                }
            }
            (record::ABANDONED, _) => {
                let call = Record { op: fields.number as u16, body: &[], ..record };
                self.take_abandoned_call(stream, call, times, out, cx);
            }
            (record::UNTIMED_CALLS, _) => self.take_untimed_calls(stream, &fields, times, out, cx),
            (record::TIMING_COST, _) => {
                if let (Some(device), &[a, b, c]) = (self.devices.get(&fields.device), fields.counts) {
                    let ns_per_tick =
                        (times.1 - times.0) as f64 / record.end.wrapping_sub(record.start) as f64;
                    let times = [a, b, c].map(|ticks| (ticks as f64 * ns_per_tick) as u64);
                    device.timing_cost.times.set(Some(times.into()));
                }
            }
            (record::TOTALS, _) => {
                for (name, amount) in field::public(record.body) {
                    out.last.tally(name, amount.as_u64().unwrap_or_default());
                }
            }
            (record::NOTE, _) => {
                let is_new = out.notes.insert(fields.name.into());
                out.untraced_functions += u64::from(is_new && fields.untraced_function);
            }
            (stacks::MODULE..=stacks::CALL_STACK, _) => self.stacks.take(stream, record, times.0, out),
            _ => self.take_optional(stream, record, &fields, times.0, out, cx),
        }
    }

    /// Takes a call that the program jumped out of. It has no slice if its operation is not known.
    fn take_abandoned_call(
        &mut self,
        stream: usize,
        call: Record<'_>,
        times: (i64, i64),
        out: &mut Output,
        cx: &mut Context,
    ) {
        let slice = self.call(stream, call.op, times);
        let name = slice.map_or("an OpenCL call", |slice| cx.name(slice.name));
        out.note(&format!(
            "the program left {name} by `longjmp`; the trace lacks that call's result, any command that it made, \
             and any calls in a signal handler that interrupted it"
        ));
        if slice.is_some() {
            self.take(stream, call, times, out, cx);
        }
        self.arguments.leave(stream, &[], out.batch());
    }

    /// Takes the count of one thread's calls of one function, which another thread may have recorded.
    fn take_untimed_calls(
        &mut self,
        stream: usize,
        fields: &PrivateFields<'_>,
        (start_ns, end_ns): (i64, i64),
        out: &mut Output,
        cx: &mut Context,
    ) {
        let &[op, count] = fields.counts else { return out.lost += 1 };
        let Some(call) = self.call(stream, op as u16, (end_ns, end_ns)).filter(|_| self.shows_calls) else {
            return;
        };
        let mut threads = self.threads.iter().map(|thread| thread.track);
        let source =
            threads.find(|&track| track != self.process && cx.track(track).number == fields.number as i64);
        let slice = Event {
            track: self.sampling.track(self.process, cx),
            source: source.unwrap_or(self.process),
            flags: Flags::UNTIMED | Flags::ESTIMATED,
            ..call
        };
        let busy_ns = end_ns.abs_diff(start_ns);
        out.batch().push(slice, [(key::COUNT, Value::Uint(count)), (key::BUSY_NS, Value::Uint(busy_ns))]);
    }

    /// Takes a record that only a plugin's need or the program itself brings about.
    fn take_optional(
        &mut self,
        stream: usize,
        record: Record<'_>,
        fields: &PrivateFields<'_>,
        at_ns: i64,
        out: &mut Output,
        cx: &mut Context,
    ) {
        let (thread, op) = (self.threads[stream].track, fields.number as u16);
        match (record.op, self.call(stream, op, (at_ns, at_ns))) {
            (record::ENTER, Some(call)) => {
                let kernel = fields.kernel.and_then(|handle| self.kernels.get(&handle));
                self.arguments.enter(
                    stream,
                    op,
                    call,
                    kernel.map(|kernel| cx.name(kernel.name)),
                    self.stacks.of_open_call(stream, op, record.start),
                    record.body,
                );
            }
            (record::LEAVE, _) => self.arguments.leave(stream, record.body, out.batch()),
            (record::DETAIL, Some(call)) => {
                let mut detail = Event { kind: Kind::DETAIL, category: Category::UNKNOWN, ..call };
                if let Some(stack) = self.stacks.of_detail(record.body, at_ns, out) {
                    stack.attach(&mut detail, &mut out.batch().fields);
                }
                out.batch().events.push(detail);
                hide(record.body, out.batch());
            }
            (record::PAUSE, _) => self.ranges.pause(self.process, at_ns, cx),
            (record::RESUME, _) => {
                self.ranges.resume(at_ns, out);
                // These handles may since have gone to commands that were not captured.
                self.events.clear();
            }
            (record::RANGE_BEGIN, _) => self.ranges.begin(thread, fields.name, at_ns, out, cx),
            (record::RANGE_END, _) => self.ranges.end(thread, at_ns, out),
            (record::QUEUE_NAME, _) => match fields.queue.and_then(|handle| self.queues.get(&handle)) {
                Some(queue) => {
                    let (name, track) = (cx.intern(fields.name), cx.track(queue.track.get()));
                    if name != track.name {
                        queue.track.set(cx.add_track(Track { name, ..track }));
                    }
                }
                None => out.note(&format!("the program gave the name `{}` to no known queue", fields.name)),
            },
            (record::QUEUE | record::KERNEL | record::FAILED | record::ENTER | record::DETAIL, _) => {
                out.lost += 1;
            }
            _ => out.lost += u64::from(self.is_format_1),
        }
    }

    /// Gives a call its fields, and follows what it did to commands and events.
    fn take_details(
        &mut self,
        call: &mut Event,
        body: &[u64],
        fields: &PrivateFields<'_>,
        stack: Option<StackId>,
        out: &mut Output,
    ) {
        call.error = fields.error;
        out.refused_commands += u64::from(call.error != 0 && call.meaning.role.enqueues());
        let queue = fields.queue.and_then(|handle| self.queues.get(&handle).cloned());
        if fields.command.is_none() && !fields.complete {
            self.sampling.see_outcome(call, fields.events);
        }
        let waits_for: Vec<_> =
            fields.events.iter().filter_map(|handle| self.events.get(handle).cloned()).collect();
        if fields.command.is_some() || fields.event.is_some() {
            out.ids += 1;
            call.id = out.ids;
        }
        let signal = fields.event.map(|handle| {
            let signal = Rc::new(Signal { id: call.id, command: fields.command, ..Signal::default() });
            self.events.insert(handle, signal.clone());
            self.sampling.forget_event(handle);
            signal
        });
        let signalled = fields.signal.and_then(|handle| self.events.get(&handle));
        if let Some(signal) = signalled {
            signal.end_ns.set(Some(call.start_ns));
        }

        let call_ns = call.duration_ns() as u64;
        let mut add = |name, value| {
            if self.shows_calls {
                let place = if name == key::BUILD_LOG { Place::Hidden } else { Place::Args };
                out.batch().fields.add(call, place, name, value);
            }
        };
        field::public(body)
            .filter(|(name, _)| fields.command.is_none() || !COMMAND_KEYS.contains(name))
            .for_each(|(name, value)| add(name, value));
        if let Some(signal) = signalled {
            add(key::USER_EVENT, Value::Uint(signal.id));
        }

        let Some(key) = fields.command else {
            let ids: Vec<_> = waits_for.iter().map(|signal| signal.id).collect();
            if let Some(queue) = &queue {
                add(key::QUEUE, Value::Uint(queue.number));
            }
            if !ids.is_empty() {
                add(key::WAITS_FOR, Value::List(&ids));
            }
            if fields.complete {
                self.commands.see(waits_for.iter().filter_map(|signal| signal.command), call.end_ns);
                self.sampling.see(queue.as_deref(), fields.events, call.start_ns, call.end_ns);
                if let Some(queue) = &queue {
                    self.commands.see_queue(queue, call.start_ns, call.end_ns);
                }
            }
            return;
        };
        let Some(queue) = queue else { return out.lost += 1 };
        let program_has_event = fields.event.is_some();
        let is_timed_for_us = !(fields.untimed || program_has_event && queue.own_profiling);
        if is_timed_for_us {
            let timing_ns = queue.timing_cost.charge(call_ns, program_has_event);
            if timing_ns > 0 {
                add(key::TIMING_NS, Value::Uint(timing_ns));
            }
            // Under `--sample`, the recording has the cost itself.
            if !fields.blocking && fields.class.is_none() {
                out.timing_costs.see_call(&queue.timing_cost, call_ns);
            }
        }
        let kernel = fields.kernel.and_then(|handle| self.kernels.get(&handle).cloned());
        let name = kernel.as_ref().map(|kernel| kernel.name).filter(|name| *name != Name::EMPTY);
        let category = Category(fields.category.unwrap_or(key & 7) as u8);
        let mut event =
            Event::slice(category, name.unwrap_or(call.name), queue.track.get(), call.start_ns, call.end_ns);
        event.id = call.id;
        event.flags.set(Flags::FLOW_IN, self.shows_calls);
        call.flags |= Flags::FLOW_OUT;
        let command = Command {
            event,
            queue,
            kernel,
            body: body.into(),
            hidden: fields.hidden.into(),
            stack,
            waits_for,
            signal,
            seen_ns: None,
            is_timed: !fields.untimed,
            stamps: None,
        };
        if let Some(class) = fields.class {
            self.sampling.introduce(class, fields.mixed_sizes, &command, self.ranges.open_names(call.source));
        }
        self.commands.enqueue(key, command);
        if fields.complete {
            self.commands.see([key], call.end_ns);
        }
    }

    /// Puts finished commands on the timeline. None that comes later began before `settled_ns`.
    /// If `now_ns` is given, another sync will follow, for which they may wait.
    pub fn place(
        &mut self,
        commands: Vec<Command>,
        settled_ns: i64,
        now_ns: Option<i64>,
        out: &mut Output,
        cx: &Context,
    ) {
        for (serial, device) in &mut self.devices {
            let mut own = commands.iter().filter(|command| command.queue.device == *serial);
            device.used |= own.any(|command| command.stamps.is_some() || self.is_format_1);
        }
        if !self.is_format_1 {
            out.times_lost +=
                commands.iter().filter(|command| command.is_timed && command.stamps.is_none()).count() as u64;
        }
        self.waiting.add(commands, settled_ns, &mut self.devices);
        self.waiting.place(now_ns, &mut self.devices, out, |commands, first_slice, out| {
            self.sampling.add_placed(commands, first_slice, out, cx);
        });
    }

    /// Settles all that is left when the process has ended at `end_ns`. If its records have gaps, a command
    /// without a result may well have finished, so that counts as lost and not as hung.
    pub fn end(mut self, end_ns: i64, has_gaps: bool, out: &mut Output, cx: &Context) {
        self.ranges.finish(end_ns, out);
        self.arguments.finish(end_ns, self.shows_calls, out);
        let (over, mut unfinished): (Vec<_>, Vec<_>) =
            self.commands.take_all().into_iter().partition(|command| command.seen_ns.is_some());
        self.place(over, end_ns, None, out, cx);
        self.sampling.finish(end_ns, !unfinished.is_empty(), out, cx);
        if has_gaps {
            out.lost = out.lost.saturating_add(std::mem::take(&mut unfinished).len() as u64);
        }
        out.unfinished += unfinished.len() as u64;
        for command in unfinished {
            let queued = Some((key::QUEUED_NS, Value::Time(command.event.start_ns)));
            command.emit(cut_off(command.event, end_ns), &[queued], &mut out.last);
        }
        for device in self.devices.values().filter(|device| device.used) {
            let method = if device.error_ns.is_some() { device.clock.method() } else { "none" };
            let fields = [
                Some((key::METHOD, Value::Text(method))),
                device.error_ns.map(|ns| (key::ERROR_NS, Value::Int(ns))),
                device.is_cpu.then_some((key::IS_CPU, Value::Bool(true))),
            ];
            let event = Event { track: device.track, ..Event::new(Kind::CLOCK, Name::EMPTY, 0) };
            out.last.push(event, fields.into_iter().flatten());
            if device.clock.timer_lied() {
                let name = cx.name(cx.track(device.track).name);
                out.note(&format!(
                    "the host timer of {name} contradicts its commands, so its clock was fitted"
                ));
            }
        }
    }

    /// Whether calls are part of the trace, and not only recorded to date commands.
    pub fn shows_calls(&self) -> bool {
        self.shows_calls
    }
}
