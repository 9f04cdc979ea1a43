//! One process of a recording: its frames, and how far its events are known.

use super::Output;
use super::facts::Facts;
use super::frames::Frames;
use super::objects::{Objects, cut_off};
use super::streams::Streams;
use super::ticks::Ticks;
use crate::recording::format::frame::{Sync, slab};
use crate::{Context, Result};

/// How long a record may be in coming after its slice has ended: the program's thread may be
/// descheduled before it appends, and a driver may report an end late.
const LATENESS_NS: i64 = 30_000_000;

/// A process that misses its syncs for this long is stopped, or has ended with no launcher to say so.
const SILENCE_NS: i64 = 2_000_000_000;

pub struct Process {
    objects: Objects,
    pub streams: Streams,
    /// Where each stream's slab is in the file.
    slabs: Vec<u64>,
    ticks: Ticks,
    /// The latest time of any record or sync.
    latest_ns: i64,
    /// When the oldest call or command that is still open began.
    open_ns: Option<i64>,
    /// The times of the last sync and of the collection before it; `None` while the process is quiet.
    synced_ns: Option<(i64, i64)>,
}

impl Process {
    pub fn new(payload: &[u64], now_ns: i64, cx: &mut Context) -> Self {
        Self {
            objects: Objects::new(&Facts::of(payload), cx),
            streams: Streams::default(),
            slabs: Vec::new(),
            ticks: Ticks::default(),
            latest_ns: now_ns,
            open_ns: None,
            synced_ns: Some((now_ns, now_ns)),
        }
    }

    pub fn add_slab(&mut self, offset: u64) {
        self.slabs.push(offset);
        self.streams.add();
        self.objects.add_stream();
    }

    /// Turns all that the sync, made at `now_ns`, covers into events.
    pub fn sync(&mut self, sync: Sync, now_ns: i64, out: &mut Output, cx: &mut Context) {
        self.ticks.add(sync.tick, now_ns);
        self.drain(sync.tick, out, cx);
        self.latest_ns = self.latest_ns.max(now_ns);
        let finished = self.objects.commands.take_collected();
        let call_ns = (sync.oldest_call_tick != u64::MAX).then(|| self.ticks.ns(sync.oldest_call_tick));
        self.open_ns = call_ns.into_iter().chain(self.objects.commands.oldest_ns()).min();
        self.objects.place(&finished, self.open_ns.unwrap_or(now_ns), out);
        let open = [self.open_ns, self.objects.marks.oldest_ns(), self.objects.watched.oldest_ns()];
        self.open_ns = open.into_iter().flatten().min();
        self.synced_ns = (sync.quiet == 0).then(|| (now_ns, self.ticks.ns(sync.collected_tick)));
    }

    /// Times before which no further slice of this process starts, and ends.
    pub fn progress(&self, now_ns: i64) -> (i64, i64) {
        let heard = self.synced_ns.filter(|(synced_ns, _)| now_ns - synced_ns < SILENCE_NS);
        let (synced_ns, collected_ns) = heard.unwrap_or((now_ns - LATENESS_NS, now_ns));
        let start_ns = self.open_ns.map_or(synced_ns, |open_ns| open_ns.min(synced_ns));
        (start_ns, start_ns.max(collected_ns - LATENESS_NS))
    }

    /// Recovers what the slabs still hold, and settles the rest. The process was gone at `gone_ns`.
    pub fn end(
        mut self,
        gone_ns: Option<i64>,
        frames: &mut Frames,
        out: &mut Output,
        cx: &mut Context,
    ) -> Result {
        let mut words = vec![0; slab::WORDS];
        let mut calls = Vec::new();
        for (stream, &offset) in self.slabs.iter().enumerate() {
            frames.reread(offset, &mut words)?;
            let length = usize::try_from(words[slab::END].wrapping_sub(words[slab::BASE])).ok();
            let data = length.and_then(|length| words[slab::DATA..].get(..length));
            self.streams.take(stream as u64, words[slab::BASE], data.unwrap_or_default());
            calls.push((stream, words[slab::CALL] as u16, self.ticks.ns(words[slab::CALL_TICK])));
            out.lost = out.lost.saturating_add(words[slab::LOST].min(1 << 48));
            if words[slab::ERRNO] != 0 {
                let cause = std::io::Error::from_raw_os_error(words[slab::ERRNO] as i32);
                out.note(&format!(
                    "capture stopped early, since the recording could not be written: {cause}"
                ));
            }
        }
        self.drain(u64::MAX, out, cx);
        out.lost = out.lost.saturating_add(self.streams.lost);
        let end_ns = self.latest_ns.max(gone_ns.unwrap_or_default());
        calls.retain(|&(stream, ..)| !self.objects.watched.is_in_call(stream));
        for (stream, op, start_ns) in calls.into_iter().filter(|_| self.objects.shows_calls()) {
            let call = self.objects.call(stream, op, (start_ns, start_ns));
            out.last.events.extend(call.map(|call| cut_off(call, end_ns)));
        }
        self.objects.end(end_ns, out, cx);
        Ok(())
    }

    fn drain(&mut self, until: u64, out: &mut Output, cx: &mut Context) {
        self.streams.drain(until, |stream, record| {
            let start_ns = self.ticks.ns(record.start);
            let end_ns = self.ticks.ns(record.end).max(start_ns);
            self.latest_ns = self.latest_ns.max(end_ns);
            self.objects.take(stream, record, (start_ns, end_ns), out, cx);
        });
    }
}
