//! One process of a recording: its records, and how far its events are known.

use super::cause::cause;
use super::objects::Objects;
use crate::recording::format::chunk::{OpenCall, Sync};
use crate::recording::format::field;
use crate::recording::format::record::{self, Record};
use crate::recording::read::container::Streams;
use crate::recording::read::model::{ChunkFields, Output, Ticks, cut_off};
use crate::{Context, TrackId, Value};

/// How long a record may be in coming after its slice has ended: the program's thread may be
/// descheduled before it appends, and a driver may report an end late.
const LATENESS_NS: i64 = 30_000_000;

/// A process that misses its syncs for this long is stopped, or has ended with no launcher to say so.
const SILENCE_NS: i64 = 2_000_000_000;

/// How long a process that has come to its exit handlers is kept, for the calls that those may make.
const EXIT_NS: i64 = 60_000_000_000;

/// What a process's slabs last told, beside their records.
#[derive(Default)]
pub struct Status {
    pub is_known: bool,
    pub lost: u64,
    /// The `errno` that stopped the capture, or 0.
    pub errno: u64,
    pub open_calls: Vec<OpenCall>,
    /// Whether the process came to its exit handlers.
    pub exited: bool,
    /// Whether it chose to end without them.
    pub departed: bool,
    /// Whether it is known to be running no more.
    pub ended: bool,
    /// Whether it is known to have been running when the recording was read.
    pub is_running: bool,
}

pub struct Process {
    objects: Objects,
    /// Whether it kept counts in its memory, and recorded them now and then.
    is_sampling: bool,
    pub streams: Streams,
    pub ticks: Ticks,
    pub status: Status,
    /// The sequence number that its next chunk should have.
    pub next_sequence: u64,
    /// What is added to its monotonic times, if the machine has been booted since the recording began.
    pub shift_ns: u64,
    /// The latest time of any record or sync.
    latest_ns: i64,
    /// When the oldest call or command that is still open began.
    open_ns: Option<i64>,
    /// The times of the last sync and of the collection before it; `None` while the process is quiet.
    synced_ns: Option<(i64, i64)>,
}

impl Process {
    pub fn new(fields: ChunkFields<'_>, now_ns: i64, cx: &mut Context) -> Self {
        Self {
            is_sampling: fields.has(field::SAMPLING),
            objects: Objects::new(fields, cx),
            streams: Streams::default(),
            ticks: Ticks::default(),
            status: Status::default(),
            next_sequence: 0,
            shift_ns: 0,
            latest_ns: now_ns,
            open_ns: None,
            synced_ns: Some((now_ns, now_ns)),
        }
    }

    /// Has the process read as one of format 1, whose status is in the file whatever became of it.
    pub fn set_format_1(&mut self) {
        self.objects.is_format_1 = true;
        self.status.is_known = true;
    }

    pub fn track(&self) -> TrackId {
        self.objects.process
    }

    /// Takes up the streams of a checkpoint that was written at `at_ns`, and returns how many records they had had.
    pub fn restore(
        &mut self,
        fields: ChunkFields<'_>,
        at_ns: i64,
        out: &mut Output,
        cx: &mut Context,
    ) -> u64 {
        let (mut skipped_in_all, mut start_ns) = (0u64, at_ns);
        for stream in fields.all(field::STREAM).filter_map(Value::as_list) {
            let [number, skipped, records @ ..] = stream else { continue };
            self.streams.restore(*number, *skipped, records);
            skipped_in_all = skipped_in_all.saturating_add(*skipped);
            let slices = Record::decode_all(records, 0)
                .filter(|it| it.op == record::RANGE_BEGIN || record::is_call(it.op));
            start_ns = slices.map(|record| self.ticks.ns(record.start)).fold(start_ns, i64::min);
        }
        // What is still open takes the trace back before the checkpoint, and that time must not pass for idle.
        if start_ns < at_ns {
            let gap = self.objects.ranges.not_captured(self.objects.process, start_ns..at_ns, cx);
            out.batch().events.push(gap);
        }
        skipped_in_all
    }

    /// Turns all that the sync, made at `now_ns`, covers into events. After a pause, it must be given the sync again.
    pub fn sync(&mut self, sync: Sync, now_ns: i64, out: &mut Output, cx: &mut Context) {
        self.ticks.add(sync.tick, now_ns);
        self.drain(sync.tick, out, cx);
        if out.timing_costs.wants_a_pause {
            return;
        }
        self.latest_ns = self.latest_ns.max(now_ns);
        let may_wait = sync.quiet == 0;
        let finished = self.objects.commands.take_collected(may_wait.then_some(now_ns));
        let call_ns = (sync.oldest_call_tick != u64::MAX).then(|| self.ticks.ns(sync.oldest_call_tick));
        let work_ns = call_ns.into_iter().chain(self.objects.commands.oldest_ns()).min();
        self.objects.place(finished, work_ns.unwrap_or(now_ns), may_wait.then_some(now_ns), out, cx);
        let unplaced_ns = self.objects.waiting.oldest_ns();
        self.objects.sampling.see_open_call(call_ns, now_ns);
        if unplaced_ns.is_none() {
            self.objects.sampling.advance(now_ns, self.objects.commands.oldest_ns(), !may_wait, out, cx);
        }
        self.objects.ranges.announce_long(out);
        let waiting_ns = unplaced_ns.into_iter().chain(self.objects.sampling.oldest_ns()).min();
        let open = [work_ns, waiting_ns, self.objects.ranges.oldest_ns(), self.objects.arguments.oldest_ns()];
        self.open_ns = open.into_iter().flatten().min();
        let collected_ns = self.ticks.ns(sync.collected_tick).min(waiting_ns.unwrap_or(i64::MAX));
        self.synced_ns = (sync.quiet == 0).then_some((now_ns, collected_ns));
    }

    /// Times before which no further slice of this process starts, and ends.
    pub fn progress(&self, now_ns: i64) -> (i64, i64) {
        let heard = self.synced_ns.filter(|(synced_ns, _)| now_ns - synced_ns < SILENCE_NS);
        let (synced_ns, collected_ns) = heard.unwrap_or((now_ns - LATENESS_NS, now_ns));
        let start_ns = self.open_ns.map_or(synced_ns, |open_ns| open_ns.min(synced_ns));
        (start_ns, start_ns.max(collected_ns - LATENESS_NS))
    }

    /// Whether it exited long ago, with no launcher to say when it had gone.
    pub fn is_long_gone(&self, now_ns: i64) -> bool {
        self.status.exited && now_ns - self.latest_ns > EXIT_NS
    }

    /// Settles what is left of the process, which was gone at `gone_ns` if that is known. Returns when it
    /// ended, if it was killed in the middle of a call.
    pub fn end(mut self, gone_ns: Option<i64>, out: &mut Output, cx: &mut Context) -> Option<i64> {
        self.drain(u64::MAX, out, cx);
        let Status { lost, errno, open_calls, exited, departed, ended, .. } = self.status;
        out.lose(lost);
        out.lose(self.streams.lost);
        if errno != 0 {
            let cause = cause(errno);
            out.note(&format!("capture stopped early, since the recording could not be written: {cause}"));
        }
        if self.is_sampling && ended && !exited {
            out.note(
                "a sampled process ended abruptly, so the counts may lack untimed calls and commands of its last 20 ms",
            );
        }
        let end_ns = self.latest_ns.max(gone_ns.unwrap_or_default());
        let mut was_in_a_call = false;
        for OpenCall { stream, records, op, tick } in open_calls {
            let Some(stream) = self.streams.index_if_at(stream, records) else { continue };
            self.objects.expect_streams(self.streams.len());
            was_in_a_call = true;
            // A call whose arguments were recorded is cut off together with those.
            if self.objects.shows_calls() && !self.objects.arguments.is_in_call(stream) {
                let start_ns = self.ticks.ns(tick);
                let Some(mut call) = self.objects.call(stream, op as u16, (start_ns, start_ns)) else {
                    continue;
                };
                if let Some(stack) = self.objects.stacks.of_open_call(stream, op as u16, tick) {
                    stack.attach(&mut call, &mut out.last.fields);
                }
                out.last.events.push(cut_off(call, end_ns));
            }
        }
        let has_gaps = !self.objects.is_format_1 && (errno != 0 || self.streams.lost > 0);
        let unfinished_before = out.unfinished;
        self.objects.end(end_ns, has_gaps, out, cx);
        // A process that exits while a thread is in a call may have given up on a hang.
        if exited && !was_in_a_call {
            out.left_at_exit += out.unfinished - unfinished_before;
        }
        out.abrupt_ends += u64::from(ended && !exited && !departed);
        out.departures += u64::from(departed && !exited);
        (ended && !exited && was_in_a_call).then_some(end_ns)
    }

    fn drain(&mut self, until: u64, out: &mut Output, cx: &mut Context) {
        self.objects.expect_streams(self.streams.len());
        self.streams.drain(until, |stream, record| {
            let (start_ns, end_ns) = times(&self.ticks, &record);
            self.latest_ns = self.latest_ns.max(end_ns);
            self.objects.take(stream, record, (start_ns, end_ns), out, cx);
            until == u64::MAX || !out.timing_costs.wants_a_pause
        });
    }
}

#[inline]
fn times(ticks: &Ticks, record: &Record<'_>) -> (i64, i64) {
    let start_ns = ticks.ns(record.start);
    (start_ns, ticks.ns(record.end).max(start_ns))
}
