//! This process's part of the recording: its streams, and when they are written out.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use bytemuck::cast_slice;
use clscope_core::key;
use clscope_core::recording::format::chunk::{self, Head, OpenCall, Sync};
use clscope_core::recording::format::field::{self, Body};
use clscope_core::recording::format::live::{self, slab};

use super::chunks::{Chunks, pack};
use super::stream::Stream;
use crate::sys::clock;
use crate::sys::storage::{self, Storage};
use crate::sys::sync::{Mutex, MutexGuard, lock, lock_or_give_up, lock_soon};

/// A sync falls due after this many full slabs, so the reader must buffer twice as many at most.
const SLABS_PER_SYNC: u32 = 24;
/// Enough idle syncs for the reader to have released the last events.
const QUIET_AFTER: u32 = 3;

/// The state of the process at a sync's moment.
struct Moment {
    sync: Sync,
    open_calls: Vec<OpenCall>,
}

/// All that the log's lock guards.
struct Progress {
    chunks: Chunks,
    streams: Vec<Stream>,
    /// For each stream, whether all that it had at the last sync's moment is written.
    is_current: Vec<bool>,
    slabs_since_sync: u32,
    /// Whether a thread has written a part of its slab since the last sync.
    has_flushed: bool,
    /// A sync that is not written yet, since some records before it may still be in their slabs.
    due: Option<Moment>,
    collected_tick: u64,
    /// The ticks of the first sync and of the last.
    synced_ticks: Option<(u64, u64)>,
    /// How many syncs in a row had nothing to say.
    idle_syncs: u32,
    /// Whether the slabs are no longer in the live folder, so that records must not wait in them.
    writes_through: bool,
    /// Whether the recording says that the process has departed.
    has_told_departure: bool,
}

pub struct Log {
    storage: &'static Storage,
    progress: Mutex<Progress>,
    /// Whether a thread may have left with that lock held.
    is_lock_distrusted: AtomicBool,
    stopped: AtomicBool,
    /// The tick up to which the syncs so far give the time well.
    clock_known_until: AtomicU64,
    pub(super) has_panicked: AtomicBool,
    /// The stream whose slab counts this process's losses.
    pub first: Stream,
}

impl Log {
    /// Joins the recording as a new process with these fields. If that fails, the process counts as lost.
    /// With `ring_bytes`, a recording that does not exist yet becomes a ring of that size.
    pub fn begin(
        path: &'static Path,
        ring_bytes: Option<u64>,
        samples: bool,
        fields: &Body,
    ) -> io::Result<Self> {
        let now_ns = clock::now_ns(libc::CLOCK_MONOTONIC);
        let process = xxhash_rust::xxh3::xxh3_64_with_seed(cast_slice(&fields.0), now_ns);
        let mut origin = Body::default();
        origin.number(key::MONOTONIC_NS, now_ns).number(key::UNIX_NS, clock::now_ns(libc::CLOCK_REALTIME));
        origin.number(field::BOOT, clock::boot_id());
        // By its own reading of the clocks, a reader can place a process that ran after a reboot.
        let fields = Body([&fields.0[..], &origin.0].concat());
        let begin_in = |storage| {
            let storage: &Storage = Box::leak(Box::new(storage));
            write_start(storage, now_ns, &origin).inspect_err(|_| storage.abandon())?;
            Self::begin_in(storage, process, &fields)
        };
        Storage::open(path, process, ring_bytes, samples, &origin)
            .and_then(begin_in)
            .inspect_err(|error| storage::mark_untraced(path, process, errno(error)))
    }

    fn begin_in(storage: &'static Storage, process: u64, fields: &Body) -> io::Result<Self> {
        let mut progress = Progress::new(Chunks::new(storage, process, fields.clone()));
        let begun = progress.add_stream(storage).and_then(|first| {
            first.set(slab::PID, std::process::id().into());
            progress.chunks.write_begin()?;
            if storage.is_confined() {
                // No slab can tell the launcher that this process runs.
                progress.chunks.write(chunk::STATUS, &live::status(0, 0, &[]).0, None)?;
            }
            Ok(first)
        });
        let first = begun.inspect_err(|_| storage.abandon())?;
        let log = Self {
            storage,
            progress: Mutex::new(progress),
            is_lock_distrusted: false.into(),
            stopped: false.into(),
            clock_known_until: 0.into(),
            has_panicked: false.into(),
            first,
        };
        // Two syncs give the reader a rough rate of the ticks, however soon the process dies.
        (0..2).for_each(|_| log.sync(None, true));
        Ok(log)
    }

    /// A further stream. If the disk is full, it is one that keeps nothing.
    pub fn add_stream(&self) -> Stream {
        let progress = self.progress(lock);
        let added = progress.and_then(|mut progress| self.attempt(|| progress.add_stream(self.storage)));
        added.unwrap_or_else(|| Stream::new(usize::MAX, None))
    }

    /// Empties the calling thread's slab, whose last record ended at `previous_end`, and appends a record
    /// that did not fit. Says whether the record is kept, and counts it if not.
    #[cold]
    pub fn append_after_flush(&self, stream: Stream, previous_end: u64, record: &[u64]) -> bool {
        let quarter_of_ring = self.storage.capacity().map_or(usize::MAX, |bytes| bytes as usize / 4 / 8);
        let fits_a_chunk =
            record.len() <= quarter_of_ring.min(chunk::MAX_WORDS - size_of::<chunk::Span>() / 8);
        let is_kept = fits_a_chunk && !self.is_stopped() && {
            // Packing comes before the lock, so that threads do it side by side.
            let fill = stream.fill();
            let packed = pack(stream.words(0..fill.words), fill.records);
            let Some(mut progress) = self.progress(lock_soon) else {
                self.count_loss();
                return false;
            };
            let appended = self.attempt(|| {
                progress.chunks.empty(stream, previous_end, packed)?;
                progress.is_current[stream.number] = true;
                if stream.try_append(record) {
                    Ok(())
                } else {
                    progress.chunks.write_past_slab(stream, record)
                }
            });
            self.attempt(|| progress.count_full_slab());
            appended.is_some()
        };
        if !is_kept {
            self.count_loss();
        }
        is_kept
    }

    /// Writes what the calling thread's slab has gained.
    #[cold]
    pub fn flush(&self, stream: Stream) {
        let Some(mut progress) = self.progress(lock_soon) else { return };
        progress.has_flushed = true;
        self.attempt(|| {
            progress.chunks.flush(stream)?;
            if progress.chunks.is_checkpoint_due(true)? { progress.sync(true) } else { Ok(()) }
        });
    }

    pub fn count_loss(&self) {
        self.first.count_loss();
    }

    /// Writes out every stream and a sync, unless the process has long been idle, and a checkpoint if one is due.
    pub fn sync(&self, collected_tick: Option<u64>, busy: bool) {
        let Some(mut progress) = self.progress(lock) else { return };
        progress.collected_tick = collected_tick.unwrap_or(progress.collected_tick);
        self.attempt(|| progress.sync(busy));
        let (first, last) = progress.synced_ticks.unwrap_or_default();
        self.clock_known_until.store(last + last.saturating_sub(first), Relaxed);
    }

    /// Does work that would otherwise fall to a thread of the program whose slab is full.
    pub fn tidy(&self) {
        if let Some(mut progress) = self.progress(lock) {
            progress.chunks.tidy();
        }
    }

    /// Syncs if the process has doubled its age since the last sync, as a young one does or one that was long idle.
    ///
    /// After a crash, the reader dates the last records by carrying on the rate between the first sync and the last.
    /// If those are microseconds apart, it is off by parts in a thousand, and the device's clock would seem wrong.
    pub fn keep_clock_known(&self) {
        if clock::tick() > self.clock_known_until.load(Relaxed) && !self.is_stopped() {
            self.sync(None, true);
        }
    }

    /// Whether nothing more is written, as after a failure.
    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Whether the reader has been told not to expect more syncs.
    pub fn is_quiet(&self) -> bool {
        self.progress(lock).is_none_or(|progress| progress.idle_syncs >= QUIET_AFTER)
    }

    /// Completes the recording as the process exits, so that it needs no live folder. Later records are kept too.
    pub fn close(&self) {
        let Some(mut progress) = lock_or_give_up(&self.progress) else { return };
        self.attempt(|| {
            // A launcher reads the slabs once the process has gone, and removes them then.
            progress.writes_through = !self.storage.has_launcher();
            progress.streams.iter().for_each(|stream| stream.set_open(!progress.writes_through));
            progress.sync(true)?;
            let mut status = live::status(self.first.get(slab::LOST), 0, &progress.open_calls());
            progress.chunks.write(chunk::STATUS, &status.flag(field::EXITED, true).0, None)?;
            if progress.writes_through {
                self.storage.remove_slabs();
            }
            Ok(())
        });
    }

    /// Notes whether the process is about to end by its own choice, though without its exit handlers.
    pub fn set_departed(&self, is_departing: bool) {
        // The child of a `vfork` shares this memory, but is another process.
        if self.first.get(slab::PID) == u64::from(std::process::id()) {
            self.first.set(slab::DEPARTED, is_departing.into());
        }
    }

    /// Writes that into the recording, if no slab can tell it. A signal handler may depart, so the collector does this.
    pub fn tell_departure(&self) {
        let has_departed = self.first.get(slab::DEPARTED) != 0;
        if self.storage.is_confined()
            && let Some(mut progress) = self.progress(lock)
            && progress.has_told_departure != has_departed
        {
            progress.has_told_departure = has_departed;
            let mut status = live::status(self.first.get(slab::LOST), 0, &progress.open_calls());
            status.flag(field::DEPARTED, has_departed);
            self.attempt(|| progress.chunks.write(chunk::STATUS, &status.0, None));
        }
    }

    /// Gives up the parent's recording, in a forked child.
    pub fn disown(&self) {
        self.stopped.store(true, Relaxed);
        self.storage.close_inherited();
        self.first.detach();
    }

    /// Keeps other threads from waiting for ever for a lock that the calling one may never release.
    pub fn distrust_lock(&self) {
        self.is_lock_distrusted.store(true, Relaxed);
    }

    /// Takes the lock by `wait`, unless the log has stopped. It stops if a distrusted lock does not come free.
    fn progress(
        &self,
        wait: fn(&Mutex<Progress>) -> MutexGuard<'_, Progress>,
    ) -> Option<MutexGuard<'_, Progress>> {
        if self.is_stopped() {
            return None;
        }
        if !self.is_lock_distrusted.load(Relaxed) {
            return Some(wait(&self.progress));
        }
        let progress = lock_or_give_up(&self.progress);
        if progress.is_none() {
            self.stopped.store(true, Relaxed);
        }
        progress
    }

    /// Writes, unless an earlier write has failed. The slabs keep what they hold, and the reason.
    fn attempt<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Option<T> {
        if self.is_stopped() {
            return None;
        }
        let stop = |error: &io::Error| {
            self.stopped.store(true, Relaxed);
            self.first.set(slab::ERRNO, errno(error));
        };
        work().inspect_err(stop).ok()
    }
}

impl Progress {
    fn new(chunks: Chunks) -> Self {
        Self {
            chunks,
            streams: Vec::new(),
            is_current: Vec::new(),
            slabs_since_sync: 0,
            has_flushed: false,
            due: None,
            collected_tick: clock::tick(),
            synced_ticks: None,
            idle_syncs: 0,
            writes_through: false,
            has_told_departure: false,
        }
    }

    fn add_stream(&mut self, storage: &Storage) -> io::Result<Stream> {
        let number = self.streams.len();
        let slab = if self.writes_through { None } else { storage.add_slab()? };
        let stream = Stream::new(number, slab);
        stream.set_open(!self.writes_through);
        self.streams.push(stream);
        self.is_current.push(true);
        self.chunks.add_stream();
        Ok(stream)
    }

    fn open_calls(&self) -> Vec<OpenCall> {
        self.streams.iter().filter_map(|stream| stream.call()).collect()
    }

    /// A sync of this moment. The streams must be flushed before it is written.
    fn moment(&mut self) -> Moment {
        let (tick, monotonic_ns) = clock::pair();
        let open_calls = self.open_calls();
        let oldest_call_tick = open_calls.iter().map(|call| call.tick).min().unwrap_or(u64::MAX);
        self.is_current.fill(false);
        self.slabs_since_sync = 0;
        let sync =
            Sync { tick, monotonic_ns, collected_tick: self.collected_tick, oldest_call_tick, quiet: 0 };
        Moment { sync, open_calls }
    }

    /// Now and then writes the sync that was due, and makes the next one due. Busy threads have emptied their
    /// slabs since, so unlike a sync of this moment it seldom keeps them waiting for the lock.
    fn count_full_slab(&mut self) -> io::Result<()> {
        self.slabs_since_sync += 1;
        if self.chunks.is_checkpoint_due(true)? {
            return self.sync(true);
        }
        if self.slabs_since_sync < SLABS_PER_SYNC {
            return Ok(());
        }
        if let Some(moment) = self.due.take() {
            self.flush_streams()?;
            self.write_sync(&moment)?;
        }
        (self.due, self.idle_syncs) = (Some(self.moment()), 0);
        Ok(())
    }

    fn sync(&mut self, mut busy: bool) -> io::Result<()> {
        busy |= self.due.take().is_some() || self.slabs_since_sync > 0;
        busy |= std::mem::take(&mut self.has_flushed);
        let mut moment = self.moment();
        busy |= self.flush_streams()? || !moment.open_calls.is_empty();
        self.idle_syncs = if busy { 0 } else { self.idle_syncs.saturating_add(1) };
        let is_checkpoint_due = self.chunks.is_checkpoint_due(busy)?;
        moment.sync.quiet = (self.idle_syncs >= QUIET_AFTER).into();
        if is_checkpoint_due {
            self.write_sync(&moment)?;
            self.chunks.write_checkpoint()
        } else if self.idle_syncs <= QUIET_AFTER {
            self.write_sync(&moment)
        } else {
            Ok(())
        }
    }

    /// Writes what the last moment covers, and says whether there was anything.
    fn flush_streams(&mut self) -> io::Result<bool> {
        let mut has_written = false;
        for (&stream, _) in self.streams.iter().zip(&self.is_current).filter(|(_, is_current)| !**is_current)
        {
            has_written |= self.chunks.flush(stream)?;
        }
        Ok(has_written)
    }

    fn write_sync(&mut self, moment: &Moment) -> io::Result<()> {
        let tick = moment.sync.tick;
        self.synced_ticks = Some((self.synced_ticks.map_or(tick, |(first, _)| first), tick));
        let mut fields = Body::default();
        fields.list(field::OPEN_CALLS, cast_slice(&moment.open_calls).iter().copied());
        self.chunks.write_sync(moment.sync, fields)
    }
}

/// Gives a recording that has no launcher its origin, if this is its first process.
fn write_start(storage: &Storage, now_ns: u64, origin: &Body) -> io::Result<()> {
    if storage.position()? > 0 {
        return Ok(());
    }
    let mut start = Vec::new();
    Head::new(chunk::START, 0, now_ns).build(&mut start, &origin.0);
    storage.append(&mut start)
}

fn errno(error: &io::Error) -> u64 {
    error.raw_os_error().unwrap_or(libc::EIO) as u64
}
