//! The whole run: its processes, how far their events are known, and how it ended.

use indexmap::IndexMap;

use super::boots::Boots;
use super::process::Process;
use crate::recording::format::chunk::Sync;
use crate::recording::format::field;
use crate::recording::read::model::{ChunkFields, Output, since};
use crate::recording::read::stacks::Samples;
use crate::{Batch, Context, Event, Kind, Name, TrackId, Value, key};

/// How many events may wait for a process or a command that is late. Beyond that the oldest go on, and
/// the latecomers follow out of order.
const MAX_HELD: usize = 200_000;

/// What is left to do once a chunk has been let go of, because it needs the file.
pub enum Then {
    Nothing,
    /// Ends a process of format 1, which was gone at this time.
    ReadSlabs {
        process: u64,
        gone_ns: i64,
    },
    /// Goes on with the chunks in a ring of this many bytes.
    UnrollRing(u64),
    /// Takes the bytes that came before the chunk for a head that was given up, and not for damage.
    ExcuseDamage,
}

#[derive(Default)]
pub struct Run {
    pub processes: IndexMap<u64, Process>,
    pub out: Output,
    /// The events that follow those which are due in `out`.
    pub ready: Batch,
    /// Time 0 on `CLOCK_MONOTONIC`, once the first chunk has given it.
    origin_ns: Option<u64>,
    pub boots: Boots,
    /// The latest time that any process has told of.
    pub now_ns: i64,
    /// A process and its sync, in the middle of which reading has paused.
    pub paused_sync: Option<(u64, Sync)>,
    samples: Samples,
    /// The last progress mark: no later slice starts before the first time, or ends before the second.
    progress: (i64, i64),
    /// The marks that go between the batches of the events that are due, last first.
    pub marks: Vec<Event>,
    /// How many processes were still running at the end of the recording.
    pub still_running: u64,
    /// Whether a process has ended with nothing to say what its slabs still held.
    pub lacks_an_ending: bool,
    /// When and where a process was last killed, and the signal if that is known.
    pub killed: Option<(i64, TrackId, Option<String>)>,
}

impl Run {
    pub fn has_origin(&self) -> bool {
        self.origin_ns.is_some()
    }

    /// Starts the trace with the public fields of `fields`, and its time 0 at `monotonic_ns`.
    pub fn set_origin(&mut self, fields: ChunkFields<'_>, monotonic_ns: u64) {
        self.ready.push(Event::new(Kind::ORIGIN, Name::EMPTY, 0), field::public(fields.0));
        self.origin_ns = Some(monotonic_ns);
        self.boots = Boots::new(fields);
    }

    /// A time on `CLOCK_MONOTONIC`, counted from the origin.
    pub fn ns(&self, monotonic_ns: u64) -> i64 {
        since(self.origin_ns.unwrap_or_default(), monotonic_ns)
    }

    pub fn begin_process(&mut self, id: u64, fields: ChunkFields<'_>, cx: &mut Context) {
        self.processes.insert(id, Process::new(fields, self.now_ns, cx));
    }

    /// Turns all that a process's sync covers into events.
    pub fn sync(&mut self, id: u64, sync: Sync, cx: &mut Context) {
        let now_ns = self.ns(sync.monotonic_ns);
        self.processes[&id].sync(sync, now_ns, &mut self.out, cx);
        if self.out.timing_costs.wants_a_pause {
            self.paused_sync = Some((id, sync));
        } else {
            self.advance(now_ns, cx);
        }
    }

    /// Takes a chunk of samples, which was written at `monotonic_ns`.
    pub fn take_samples(&mut self, payload: &[u64], monotonic_ns: u64) {
        let (origin_ns, now_ns) = (self.origin_ns.unwrap_or_default(), self.ns(monotonic_ns));
        self.samples.take(payload, origin_ns, now_ns, &mut self.out);
        self.samples.release(now_ns, &mut self.out);
    }

    pub fn process_ids(&self) -> Vec<u64> {
        self.processes.keys().copied().collect()
    }

    /// Settles what is left of a process, which was gone at `gone_ns` if that is known.
    pub fn end_process(&mut self, id: u64, gone_ns: Option<i64>, cx: &mut Context) {
        let Some(process) = self.processes.shift_remove(&id) else { return };
        self.lacks_an_ending |= !process.status.is_known;
        self.still_running += u64::from(process.status.is_running && gone_ns.is_none());
        let track = process.track();
        if let Some(killed_ns) = process.end(gone_ns, &mut self.out, cx)
            && self.killed.as_ref().is_none_or(|(.., signal)| signal.is_none())
        {
            self.killed = Some((killed_ns, track, None));
        }
    }

    /// Releases the events that no process can precede any more.
    pub fn advance(&mut self, now_ns: i64, cx: &mut Context) {
        self.now_ns = self.now_ns.max(now_ns);
        let long_gone = self.processes.iter().filter(|(_, process)| process.is_long_gone(self.now_ns));
        for id in long_gone.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.end_process(id, None, cx);
        }
        let sampled_ns = self.samples.release(self.now_ns, &mut self.out).min(self.now_ns);
        let (mut start_ns, mut end_ns) = (sampled_ns, sampled_ns);
        for process in self.processes.values() {
            let (earliest_start_ns, earliest_end_ns) = process.progress(self.now_ns);
            (start_ns, end_ns) = (start_ns.min(earliest_start_ns), end_ns.min(earliest_end_ns));
        }
        let held_start_ns = self.out.sort.release(end_ns, MAX_HELD);
        let unfinished = self.out.last.events.iter().filter(|event| event.is_slice());
        let start_ns = unfinished.map(|event| event.start_ns).fold(start_ns.min(held_start_ns), i64::min);
        let progress = (start_ns.max(self.progress.0), end_ns.max(self.progress.1));
        self.mark_batches(progress);
        if std::mem::replace(&mut self.progress, progress) != progress {
            self.ready.events.push(Event::progress(progress.0, progress.1));
        }
    }

    /// Makes a mark for each batch of due events but the last, which the mark `last` follows. With those, a plugin
    /// that waits for marks holds so few events that they stay in the processor's cache.
    fn mark_batches(&mut self, last: (i64, i64)) {
        let (mut start_ns, end_ns) = last;
        self.marks.clear();
        for next in self.out.sort.due().chunks(Batch::SIZE).skip(1).rev() {
            start_ns = next.iter().map(|event| event.start_ns).fold(start_ns, i64::min);
            let end_ns = end_ns.min(next[0].end_ns);
            self.marks.push(Event::progress(start_ns.max(self.progress.0), end_ns.max(self.progress.1)));
        }
    }

    /// Releases all events, and adds those that end the trace.
    pub fn end(&mut self) {
        self.samples.release(self.now_ns, &mut self.out);
        let Self { out, ready, .. } = self;
        out.sort.release(i64::MAX, 0);
        out.last.events.sort_by_key(|event| (!event.is_slice(), event.end_ns, event.start_ns));
        out.last.events.iter().for_each(|event| ready.copy_from(&out.last, event));
        if let Some((at_ns, track, signal)) = &self.killed {
            let event =
                Event { track: *track, source: *track, ..Event::new(Kind::INSTANT, key::KILLED, *at_ns) };
            ready.push(event, signal.as_deref().map(|signal| (key::SIGNAL, Value::Text(signal))));
            out.note(&match signal {
                Some(signal) => format!("the program was killed by {signal}"),
                None => {
                    "a process was killed, or ended without exiting, while it was in an OpenCL call".into()
                }
            });
        }
        if out.overwritten > 0 {
            let count = out.overwritten;
            out.note(&format!(
                "the recording holds only the end of the run; earlier records given up: {count}"
            ));
        }
        if out.times_lost > 0 {
            out.note(&format!(
                "commands whose timestamps did not reach the recording, so that their times are estimated: {}",
                out.times_lost
            ));
        }
        let unmeasured = out.timing_costs.notes();
        let unmeasured_count = unmeasured.len() as u64;
        out.notes.extend(unmeasured);
        ready.tally(key::LOST, out.lost);
        ready.tally(key::UNFINISHED, out.unfinished);
        for (name, count) in [
            (key::ABRUPT_ENDS, out.abrupt_ends),
            (key::DEPARTURES, out.departures),
            (key::LEFT_AT_EXIT, out.left_at_exit),
            (key::OVERWRITTEN, out.overwritten),
            (key::REFUSED_COMMANDS, out.refused_commands),
            (key::STILL_RUNNING, self.still_running),
            (key::TIMES_LOST, out.times_lost),
            (key::UNMEASURED_TIMING, unmeasured_count),
            (key::UNTRACED_FUNCTIONS, out.untraced_functions),
        ] {
            if count > 0 {
                ready.tally(name, count);
            }
        }
        out.notes.iter().for_each(|message| ready.note(message));
    }
}
