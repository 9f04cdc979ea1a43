//! Takes the chunks of format 2, and works out which are missing and why.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::cause::cause;
use super::run::{Run, Then};
use crate::recording::format::chunk::{self, Head, OpenCall, Span, Sync};
use crate::recording::format::{field, packed, stacks};
use crate::recording::read::container::Chunk;
use crate::recording::read::model::ChunkFields;
use crate::{Context, TrackId, Value, key};

#[derive(Default)]
pub struct Format2 {
    /// Whether the oldest chunks may have been given up on purpose.
    is_trimmed: bool,
    /// Whether the next chunk is the first after such a head.
    follows_trimmed_head: bool,
    /// Whether a launcher has begun the recording and not yet finished it.
    awaits_finish: bool,
    lacks_start: bool,
    lacks_chunks: bool,
    /// The track of each process that has begun, by its id in the operating system.
    tracks: HashMap<u64, TrackId>,
    /// For each process whose beginning has not come, how many records each of its streams has had.
    headless: HashMap<u64, BTreeMap<u64, u64>>,
    /// The processes that could not record, by the `errno` that stopped them.
    untraced: BTreeMap<u64, BTreeSet<u64>>,
    /// Memory for unpacking.
    unpacked: Vec<u64>,
}

impl Format2 {
    pub fn take(&mut self, chunk: &Chunk<'_>, run: &mut Run, cx: &mut Context) -> Then {
        let (head, fields) = (chunk.head, ChunkFields(chunk.payload));
        if head.kind == stacks::SYMBOLS {
            run.out.symbols.restore(chunk.payload);
            return Then::Nothing;
        }
        if head.kind == chunk::TIMING_COST {
            run.out.timing_costs.restore(fields);
            return Then::Nothing;
        }
        if !run.has_origin() {
            if head.kind == chunk::START {
                return self.start(fields, run);
            }
            run.set_origin(ChunkFields(&[]), head.monotonic_ns);
            self.lacks_start = true;
        }
        match head.kind {
            chunk::UNTRACED => {
                _ = self.untraced.entry(fields.number(field::ERRNO)).or_default().insert(head.process)
            }
            chunk::TOTALS => {
                for (name, amount) in field::public(chunk.payload) {
                    run.out.last.tally(name, amount.as_u64().unwrap_or_default());
                }
            }
            stacks::SAMPLES => run.take_samples(chunk.payload, head.monotonic_ns),
            chunk::FINISH => self.finish(head, fields, run),
            _ if run.processes.contains_key(&head.process) => self.take_of_known_process(chunk, run, cx),
            chunk::BEGIN | chunk::CHECKPOINT => self.begin(head, fields, run, cx),
            // Slabs that were left over from an earlier recording of the same name are no loss of this one.
            chunk::RECORDS | chunk::PACKED if head.sequence != chunk::UNNUMBERED => {
                if let Some((span, _)) = chunk::split::<Span>(chunk.payload) {
                    let streams = self.headless.entry(head.process).or_default();
                    streams.insert(span.stream, span.first.saturating_add(span.count));
                }
            }
            _ => {}
        }
        if std::mem::take(&mut self.follows_trimmed_head) { Then::ExcuseDamage } else { Then::Nothing }
    }

    fn start(&mut self, fields: ChunkFields<'_>, run: &mut Run) -> Then {
        run.set_origin(fields, fields.number(key::MONOTONIC_NS));
        self.awaits_finish = fields.has(field::LAUNCHED);
        self.follows_trimmed_head = fields.has(field::TRIMMED) && !fields.has(field::RING);
        self.is_trimmed = fields.has(field::TRIMMED) || fields.has(field::RING);
        if fields.has(field::RING) { Then::UnrollRing(fields.number(field::RING)) } else { Then::Nothing }
    }

    /// Takes up a process at its beginning, or at a checkpoint.
    fn begin(&mut self, head: Head, fields: ChunkFields<'_>, run: &mut Run, cx: &mut Context) {
        run.begin_process(head.process, fields, cx);
        if self.awaits_finish {
            // A launcher does not outlast its boot.
            run.boots.set_origins_boot(fields);
        }
        let shift_ns = run.boots.shift_ns(fields, head.monotonic_ns, run.now_ns);
        let ns = |monotonic_ns: u64| run.ns(monotonic_ns.wrapping_add(shift_ns));
        let clock = fields.list(field::CLOCK).as_chunks().0.iter();
        let clock: Vec<_> = clock.map(|&[tick, monotonic_ns]| (tick, ns(monotonic_ns))).collect();
        let at_ns = ns(head.monotonic_ns);
        let process = &mut run.processes[&head.process];
        (process.next_sequence, process.shift_ns) = (head.sequence.wrapping_add(1), shift_ns);
        clock.into_iter().for_each(|(tick, ns)| process.ticks.add(tick, ns));
        self.tracks.insert(fields.number(field::NUMBER), process.track());

        let skipped = process.restore(fields, at_ns, &mut run.out, cx);
        self.headless.remove(&head.process);
        self.count_missing_head(skipped, run);
    }

    fn take_of_known_process(&mut self, chunk: &Chunk<'_>, run: &mut Run, cx: &mut Context) {
        let (head, id) = (chunk.head, chunk.head.process);
        let process = &mut run.processes[&id];
        if head.sequence != chunk::UNNUMBERED {
            self.lacks_chunks |= head.sequence != process.next_sequence;
            process.next_sequence = head.sequence + 1;
        }
        match head.kind {
            chunk::RECORDS | chunk::PACKED => match chunk::split::<Span>(chunk.payload) {
                Some((span, words)) if head.kind == chunk::RECORDS => process.streams.take(span, words),
                Some((span, words)) => {
                    self.unpacked.clear();
                    self.unpacked.extend(packed::unpack(words));
                    process.streams.take(span, &self.unpacked);
                }
                None => run.out.lose(1),
            },
            chunk::SYNC => match chunk::split::<Sync>(chunk.payload) {
                Some((sync, fields)) => {
                    process.status.open_calls = open_calls(ChunkFields(fields));
                    let monotonic_ns = sync.monotonic_ns.wrapping_add(process.shift_ns);
                    run.sync(id, Sync { monotonic_ns, ..sync }, cx);
                }
                None => run.out.lose(1),
            },
            chunk::STATUS => {
                let (fields, status) = (ChunkFields(chunk.payload), &mut process.status);
                status.is_known = true;
                status.lost = fields.number(field::LOST);
                status.errno = fields.number(field::ERRNO);
                // Of the threads that had no slab in the live folder, the last sync has the latest news.
                let slabs = fields.get(field::SLABS).and_then(Value::as_u64).unwrap_or(u64::MAX);
                status.open_calls.retain(|call| call.stream >= slabs);
                status.open_calls.extend(open_calls(fields));
                status.exited |= fields.has(field::EXITED);
                status.departed = fields.has(field::DEPARTED);
                status.ended |= fields.has(field::ENDED);
                status.is_running = !status.exited && !status.departed && !status.ended;
                if status.ended && !status.exited && process.streams.len() as u64 > slabs {
                    run.out.note(
                        "the live folder had no room for some threads, whose last calls may be missing, though \
                         no command is; a larger ring has room for more",
                    );
                }
            }
            chunk::GONE => {
                let gone_ns = run.ns(head.monotonic_ns);
                run.end_process(id, Some(gone_ns), cx);
                run.advance(gone_ns, cx);
            }
            _ => {}
        }
    }

    fn finish(&mut self, head: Head, fields: ChunkFields<'_>, run: &mut Run) {
        self.awaits_finish = false;
        if fields.has(field::ENDED) {
            // The launcher could not see a process end that has no file in the live folder.
            for status in run.processes.values_mut().map(|process| &mut process.status) {
                status.ended |= status.is_running || status.departed;
                if std::mem::take(&mut status.is_running) {
                    run.out.note(
                        "a process that had changed its user or its root ended without its exit handlers; if it \
                         was killed, its last calls may be missing, though no command is",
                    );
                }
            }
        }
        // The program may be a script, whose children made the calls.
        let track = self.tracks.get(&fields.number(field::NUMBER)).or(self.tracks.values().max());
        if let (Some(&track), true) = (track, fields.has(key::SIGNAL)) {
            run.killed = Some((run.ns(head.monotonic_ns), track, Some(fields.text(key::SIGNAL).into())));
        }
    }

    fn count_missing_head(&self, records: u64, run: &mut Run) {
        if self.is_trimmed {
            run.out.overwritten = run.out.overwritten.saturating_add(records);
        } else {
            run.out.lose(records);
        }
    }

    /// Counts and explains what the recording lacks. Damaged bytes have been told of, and explain any gap.
    pub fn end(&mut self, run: &mut Run, has_damage: bool) {
        for records in self.headless.values().flat_map(BTreeMap::values) {
            self.count_missing_head(*records, run);
        }
        for (&errno, processes) in &self.untraced {
            let cause = cause(errno);
            run.out.lose(processes.len() as u64);
            run.out.note(&format!(
                "processes that could not record, each counted as one lost record: {} ({cause})",
                processes.len()
            ));
        }
        if has_damage {
            return;
        }
        if self.lacks_start || (!self.is_trimmed && !self.headless.is_empty()) {
            run.out.note("the beginning of the recording is missing; was it emptied while the program ran?");
        }
        if self.lacks_chunks {
            run.out.note("the recording is damaged: parts of it are missing; the rest was read");
        }
        // A running process explains the missing end, and has been read up to now.
        if self.awaits_finish && run.still_running == 0 {
            run.out.note(
                "the recording ends before its run does: it is cut short, or `record` was killed or still runs",
            );
        } else if run.lacks_an_ending {
            run.out.note(
                "the last moments of a process are missing: the recording is cut short, or was read without \
                 the `.live` folder that a running or killed process has beside it",
            );
        }
    }
}

fn open_calls(fields: ChunkFields<'_>) -> Vec<OpenCall> {
    fields.list(field::OPEN_CALLS).as_chunks::<4>().0.iter().map(|&words| bytemuck::cast(words)).collect()
}
