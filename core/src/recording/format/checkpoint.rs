//! What a [`CHECKPOINT`](super::chunk::CHECKPOINT) says again: those of a process's records that still hold.
//!
//! They are picked from the records themselves, so the code that writes a record needs no second way to say it.

use foldhash::HashMap;

use super::field::{self, Body};
use super::record::{self, Record, is_call};
use super::stacks;
use crate::Value;

/// The operations of records that hold for good, since any later record may refer to them.
const DEFINITIONS: &[u16] = &[stacks::MODULE, stacks::FRAME, stacks::STACK, record::DEVICE];
/// The operations of records that hold until another one replaces or ends them, and of those others.
const CHANGES: &[u16] = &[
    record::THREAD,
    record::QUEUE,
    record::QUEUE_NAME,
    record::KERNEL,
    record::DONE,
    record::FAILED,
    record::NOTE,
    record::PAUSE,
    record::RESUME,
    record::RANGE_BEGIN,
    record::RANGE_END,
    record::TIMING_COST,
];

/// How many syncs give the clock, beside the first.
const RECENT_SYNCS: usize = 8;
/// Fewer new words than the first are not worth a pruning. More than the second would leave the processor's cache.
const PRUNE_WORDS: usize = 1 << 11;
const URGENT_PRUNE_WORDS: usize = 1 << 14;
/// How many calls of a thread are taken to be open at once, through callbacks.
const OPEN_CALLS: usize = 64;
/// How many open ranges of a thread are kept. A program that never ends its ranges would have ever more.
const DEEPEST: usize = 512;

/// Follows the records that a process writes.
pub struct Checkpoint {
    streams: Vec<Stream>,
    /// The tick and the monotonic time of the first sync and of the latest ones.
    clock: Vec<[u64; 2]>,
    /// How many words the records of pending commands may take. The oldest commands are kept.
    command_words: usize,
    /// How many words of records the streams have, and how many the last pruning left.
    words: usize,
    pruned_words: usize,
}

#[derive(Default)]
struct Stream {
    /// How many records it has had.
    count: u64,
    /// The long records among those that may still hold. A call's stack is straight in front of the call.
    records: Vec<u64>,
    /// The stack records whose calls have not returned, and for each the call's operation and where it starts.
    stack_words: Vec<u64>,
    open_calls: Vec<(u16, usize)>,
}

/// A record that may hold.
struct Candidate<'a> {
    stream: usize,
    record: Record<'a>,
    /// Its words, after those of its stack's record.
    words: &'a [u64],
}

impl Checkpoint {
    /// One that has seen no record yet, and keeps this many words of pending commands at most.
    pub fn new(command_words: usize) -> Self {
        Self { streams: Vec::new(), clock: Vec::new(), command_words, words: 0, pruned_words: 0 }
    }

    /// Adds the stream with the next number.
    pub fn add_stream(&mut self) {
        self.streams.push(Stream::default());
    }

    /// Whether the next `count` records of a stream, which take this many `words`, can change what holds.
    pub fn needs_words(&self, stream: usize, count: u64, words: usize) -> bool {
        let are_all_short = words as u64 == count;
        !are_all_short || !self.streams[stream].open_calls.is_empty()
    }

    /// Takes the next `count` records of a stream. Their `words` may be left out unless it [needs](Self::needs_words) them.
    pub fn follow(&mut self, stream: usize, count: u64, words: &[u64]) {
        self.streams[stream].count += count;
        if !self.needs_words(stream, count, words.len()) {
            return;
        }
        let stream = &mut self.streams[stream];
        let words_before = stream.records.len();
        stream.follow(words);
        self.words += stream.records.len() - words_before;
        if self.words > 3 * self.pruned_words + URGENT_PRUNE_WORDS {
            self.prune();
        }
    }

    /// Does at a convenient time the work that [`follow`](Self::follow) would soon have to do.
    pub fn tidy(&mut self) {
        if self.words > 2 * self.pruned_words + PRUNE_WORDS {
            self.prune();
        }
    }

    /// Takes a sync, which says that all records up to its tick have been followed.
    pub fn sync(&mut self, tick: u64, monotonic_ns: u64) {
        if self.clock.len() > RECENT_SYNCS {
            self.clock.remove(1);
        }
        self.clock.push([tick, monotonic_ns]);
    }

    /// Appends the fields that a checkpoint has beyond those of its process's beginning.
    pub fn describe(&mut self, fields: &mut Body) {
        self.prune();
        fields.list(field::CLOCK, self.clock.as_flattened().iter().copied());
        for (number, stream) in (0..).zip(&self.streams) {
            let words = [&[number, stream.count], &stream.records[..], &stream.stack_words[..]].concat();
            fields.list(field::STREAM, words.into_iter());
        }
    }

    /// Drops the records that no longer held at the last sync. Later ones may have gaps between them, so of those
    /// only finished commands and plain calls go.
    fn prune(&mut self) {
        let until = self.clock.last().map_or(0, |[tick, _]| *tick);
        let (candidates, finished_events) = self.candidates(until);
        let end_of = |index: &usize| candidates[*index].record.end;
        let mut by_time = Vec::from_iter((0..candidates.len()).filter(|index| end_of(index) <= until));
        by_time.sort_by_key(end_of);

        let mut replay = Replay {
            is_kept: candidates.iter().map(|candidate| candidate.record.end > until).collect(),
            command_words: self.command_words,
            ..Replay::default()
        };
        by_time.iter().for_each(|&index| replay.take(index, &candidates));
        for (handle, tick) in finished_events {
            let user_event = Subject::UserEvent(handle);
            if replay.latest.get(&user_event).is_some_and(|index| end_of(index) <= tick) {
                replay.latest.remove(&user_event);
            }
        }

        let mut kept = vec![Vec::new(); self.streams.len()];
        for (candidate, _) in candidates.iter().zip(replay.finish()).filter(|(_, is_kept)| *is_kept) {
            kept[candidate.stream].extend_from_slice(candidate.words);
        }
        self.words = kept.iter().map(Vec::len).sum();
        self.pruned_words = self.words;
        for (stream, kept) in self.streams.iter_mut().zip(kept) {
            stream.records = kept;
        }
    }

    /// Leaves out what most records are, which takes no order to tell: finished commands, their results, and calls
    /// that nothing refers to. Also gives the event and the tick of each command that is left out.
    fn candidates(&self, until: u64) -> (Vec<Candidate<'_>>, Vec<(u64, u64)>) {
        let records = self.streams.iter().flat_map(|stream| Record::decode_all(&stream.records, 0));
        let mut finished = Finished::of(records);
        let (mut candidates, mut finished_events) = (Vec::new(), Vec::new());
        for (number, stream) in self.streams.iter().enumerate() {
            let (mut start, mut end) = (0, 0);
            for record in Record::decode_all(&stream.records, 0) {
                end += record.words;
                let may_hold = match record.op {
                    stacks::CALL_STACK => continue,
                    record::DONE | record::FAILED => record.end > until,
                    op if is_call(op) => {
                        let ids = Ids::of(record.body);
                        let is_over = ids.command.is_some_and(|key| ids.is_untimed || finished.claim(key));
                        if let (true, Some(event)) = (is_over, ids.event) {
                            finished_events.push((event, record.end));
                        }
                        !is_over && ids.command.or(ids.event).or(ids.signal).is_some()
                    }
                    _ => true,
                };
                if may_hold {
                    candidates.push(Candidate { stream: number, record, words: &stream.records[start..end] });
                }
                start = end;
            }
        }
        // A result that came after the sync may be that of a command whose own record is yet to come.
        candidates.retain(|Candidate { record, .. }| {
            !matches!(record.op, record::DONE | record::FAILED)
                || keys_of(record).any(|key| !finished.is_claimed(key))
        });
        (candidates, finished_events)
    }
}

/// The keys of the commands that a record has results for.
fn keys_of<'a>(result: &Record<'a>) -> impl Iterator<Item = u64> + use<'a> {
    field::decode(result.body).flat_map(|field| {
        let (results, failed) = match field {
            (field::RESULTS, Value::List(results)) => (results, None),
            (field::COMMAND, Value::Uint(key)) => (&[][..], Some(key)),
            _ => (&[][..], None),
        };
        results.iter().step_by(5).copied().chain(failed)
    })
}

/// The commands whose results have come.
struct Finished {
    /// In order, each key and whether its command has claimed the result.
    keys: Vec<(u64, bool)>,
    /// Commands mostly come in the order of their keys, so a search begins after the last one found.
    next: usize,
}

impl Finished {
    fn of<'a>(records: impl Iterator<Item = Record<'a>>) -> Self {
        let mut keys = Vec::new();
        for result in records.filter(|record| matches!(record.op, record::DONE | record::FAILED)) {
            keys_of(&result).for_each(|key| keys.push((key, false)));
        }
        keys.sort();
        keys.dedup();
        Self { keys, next: 0 }
    }

    #[inline]
    fn find(&mut self, key: u64) -> Option<&mut bool> {
        let is_next = self.keys.get(self.next).is_some_and(|(other, _)| *other == key);
        let index = if is_next { self.next } else { self.keys.binary_search_by_key(&key, |it| it.0).ok()? };
        self.next = index + 1;
        Some(&mut self.keys[index].1)
    }

    /// Says whether the command has a result, which is then its own.
    fn claim(&mut self, key: u64) -> bool {
        self.find(key).map(|is_claimed| *is_claimed = true).is_some()
    }

    fn is_claimed(&mut self, key: u64) -> bool {
        self.find(key).is_some_and(|is_claimed| *is_claimed)
    }
}

impl Stream {
    fn follow(&mut self, mut rest: &[u64]) {
        self.records.reserve(rest.len());
        while let Some(&head) = rest.first() {
            let (op, length) = record::split_head(head);
            let Some(words) = rest.split_off(..length.max(1)) else { return };
            if is_call(op) {
                let has_fields = length > record::HEAD_WORDS;
                if let Some(index) = self.open_calls.iter().rposition(|(open, _)| *open == op) {
                    self.close_call(index, has_fields);
                }
                if has_fields {
                    self.records.extend_from_slice(words);
                }
            } else if op == stacks::CALL_STACK {
                self.open_call(words);
            } else if length > 1 && (CHANGES.contains(&op) || DEFINITIONS.contains(&op)) {
                self.records.extend_from_slice(words);
            }
        }
    }

    fn open_call(&mut self, stack_record: &[u64]) {
        // So many are of calls that were not recorded after all.
        if self.open_calls.len() == OPEN_CALLS {
            self.close_call(0, false);
        }
        let mut fields = field::decode(stack_record.get(record::HEAD_WORDS..).unwrap_or_default());
        if let Some((_, Value::Uint(op))) = fields.find(|(name, _)| *name == field::NUMBER) {
            self.open_calls.push((op as u16, self.stack_words.len()));
            self.stack_words.extend_from_slice(stack_record);
        }
    }

    /// Forgets an open call and those inside it. Its stack may go among the records, for the call to follow.
    fn close_call(&mut self, index: usize, keeps_stack: bool) {
        let start = self.open_calls[index].1;
        let end = self.open_calls.get(index + 1).map_or(self.stack_words.len(), |(_, start)| *start);
        if keeps_stack {
            self.records.extend_from_slice(&self.stack_words[start..end]);
        }
        self.open_calls.truncate(index);
        self.stack_words.truncate(start);
    }
}

/// What a record is about. Only the latest record about a subject holds.
#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Thread { stream: usize },
    Queue(u64),
    QueueName(u64),
    Kernel(u64),
    UserEvent(u64),
    TimingCost { device: Option<u64> },
    Pause,
    Note(Vec<u64>),
}

/// Goes through records in order of time, and finds by their indices those that hold at the end.
#[derive(Default)]
struct Replay {
    is_kept: Vec<bool>,
    latest: HashMap<Subject, usize>,
    /// The open ranges of each stream.
    ranges: HashMap<usize, Vec<usize>>,
    /// How many more words of pending commands may be kept, with those that name their kernels.
    command_words: usize,
}

impl Replay {
    fn take(&mut self, index: usize, candidates: &[Candidate<'_>]) {
        let Candidate { stream, record, .. } = candidates[index];
        let ids = Ids::of(record.body);
        match (record.op, ids.queue.or(ids.kernel)) {
            (record::THREAD, _) => {
                self.ranges.remove(&stream);
                self.latest.insert(Subject::Thread { stream }, index);
            }
            (record::QUEUE, Some(handle)) => {
                self.latest.remove(&Subject::QueueName(handle));
                self.latest.insert(Subject::Queue(handle), index);
            }
            (record::QUEUE_NAME, Some(handle)) => _ = self.latest.insert(Subject::QueueName(handle), index),
            (record::KERNEL, Some(handle)) => _ = self.latest.insert(Subject::Kernel(handle), index),
            (record::NOTE, _) => _ = self.latest.insert(Subject::Note(record.body.into()), index),
            (record::TIMING_COST, _) => {
                _ = self.latest.insert(Subject::TimingCost { device: ids.device }, index)
            }
            (record::PAUSE, _) => _ = self.latest.insert(Subject::Pause, index),
            (record::RESUME, _) => _ = self.latest.remove(&Subject::Pause),
            (record::RANGE_BEGIN, _) => self.ranges.entry(stream).or_default().push(index),
            (record::RANGE_END, _) => _ = self.ranges.entry(stream).or_default().pop(),
            (op, _) if is_call(op) => self.take_call(index, candidates, &ids),
            (op, _) => self.is_kept[index] = DEFINITIONS.contains(&op),
        }
    }

    fn take_call(&mut self, index: usize, candidates: &[Candidate<'_>], ids: &Ids) {
        let Candidate { stream, words, .. } = candidates[index];
        // A user event is over once it is signalled, or its handle goes to another event.
        for handle in ids.signal.into_iter().chain(ids.event) {
            self.latest.remove(&Subject::UserEvent(handle));
        }
        if let (Some(handle), None) = (ids.event, ids.queue) {
            self.latest.insert(Subject::UserEvent(handle), index);
            self.keep_latest(Some(Subject::Thread { stream }));
        }
        let kernel = ids.kernel.and_then(|handle| self.latest.get(&Subject::Kernel(handle)));
        let unkept_kernel = kernel.filter(|&&kernel| !self.is_kept[kernel]);
        let words = words.len() + unkept_kernel.map_or(0, |&kernel| candidates[kernel].words.len());
        if ids.command.is_some() && words <= self.command_words {
            self.command_words -= words;
            self.is_kept[index] = true;
            // Its thread, queue and kernel stay, even if others take their place.
            self.keep_latest(Some(Subject::Thread { stream }));
            self.keep_latest(ids.queue.map(Subject::Queue));
            self.keep_latest(ids.kernel.map(Subject::Kernel));
        }
    }

    fn keep_latest(&mut self, subject: Option<Subject>) {
        if let Some(&index) = subject.and_then(|subject| self.latest.get(&subject)) {
            self.is_kept[index] = true;
        }
    }

    /// For each record, whether it holds.
    fn finish(mut self) -> Vec<bool> {
        let open_ranges = self.ranges.values().flat_map(|ranges| ranges.iter().take(DEEPEST));
        for &index in self.latest.values().chain(open_ranges) {
            self.is_kept[index] = true;
        }
        self.is_kept
    }
}

/// The fields by which records refer to each other.
#[derive(Default)]
struct Ids {
    device: Option<u64>,
    queue: Option<u64>,
    kernel: Option<u64>,
    command: Option<u64>,
    event: Option<u64>,
    signal: Option<u64>,
    is_untimed: bool,
}

impl Ids {
    #[inline]
    fn of(body: &[u64]) -> Self {
        let mut ids = Self::default();
        for field in field::decode(body) {
            match field {
                (field::DEVICE, Value::Uint(serial)) => ids.device = Some(serial),
                (field::QUEUE, Value::Uint(handle)) => ids.queue = Some(handle),
                (field::KERNEL, Value::Uint(handle)) => ids.kernel = Some(handle),
                (field::COMMAND, Value::Uint(key)) => ids.command = Some(key),
                (field::EVENT, Value::Uint(handle)) => ids.event = Some(handle),
                (field::SIGNAL, Value::Uint(handle)) => ids.signal = Some(handle),
                (field::UNTIMED, _) => ids.is_untimed = true,
                _ => {}
            }
        }
        ids
    }
}
