//! Writes into a recording that is a [ring](clscope_core::recording::format::ring), and keeps its live folder small.
//!
//! What needs a descriptor for a moment is done [`aside`], out of the program's sight.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::{cast_slice, cast_slice_mut};
use clscope_core::recording::format::field::Body;
use clscope_core::recording::format::live::{self, Entry, slab};
use clscope_core::recording::format::ring::{self, Ring};

use super::clock;
use super::descriptor::{Descriptor, aside, checked};
use super::file::{self, OnFork, SizeLimit};

/// How much of a ring is searched at a time.
const BLOCK_BYTES: usize = 1 << 20;

pub struct RingWriter {
    pub ring: Ring,
    /// The recording's first chunk, which is written again if someone empties the file.
    first_chunk: Vec<u64>,
    cursor: &'static AtomicU64,
}

/// The ring at `path` with its first chunk, or a new one of `size` if the file is empty or missing.
pub fn find(path: &Path, size: Option<u64>, origin: &Body) -> io::Result<Option<(Ring, Vec<u64>)>> {
    let is_empty = fs::metadata(path).map_or(true, |file| file.len() == 0);
    if is_empty {
        return Ok(size.map(|size| Ring::new(size, origin.clone(), clock::now_ns(libc::CLOCK_MONOTONIC))));
    }
    let words = aside(&|| {
        let mut words = vec![0; ring::MAX_START_BYTES / 8];
        File::open(path)?.read(cast_slice_mut(&mut words)).map(|_| words)
    });
    let words = words.unwrap_or_default();
    match Ring::of(&words) {
        Some(ring) => Ok(Some((ring, words[..ring.start as usize / 8].into()))),
        None if size.is_some() => Err(io::Error::other("a ring was asked for, but this file is none")),
        None => Ok(None),
    }
}

impl RingWriter {
    pub fn open(
        (ring, first_chunk): (Ring, Vec<u64>),
        recording: &Descriptor,
        folder: &Path,
        has_launcher: bool,
    ) -> io::Result<Self> {
        let file = file::in_folder(folder, || Descriptor::open_guarded(folder.join(ring::CURSOR)))?;
        let mapped =
            file.with(|fd, _| file::allocate(fd, 16).and_then(|()| file::map(fd, 0, 2, OnFork::Omit)));
        file.close();
        let words = mapped?;
        let (cursor, boot) = (&words[0], &words[1]);
        let writer = Self { ring, first_chunk, cursor };
        let is_new = recording.with(|fd, size| {
            // The cursor of a new ring is set first, so that no other process searches the ring for it.
            if size < ring.end() {
                cursor.fetch_max(ring.capacity, Relaxed);
                writer.lay_out(fd)?;
            }
            Ok(size < ring.end())
        })?;
        // A machine that went down may not have saved the cursor's last value.
        let this_boot = clock::boot_id();
        let has_rebooted = !has_launcher && boot.load(Acquire) != this_boot;
        if !is_new && (writer.position() == 0 || has_rebooted) {
            cursor.fetch_max(aside(&|| end_of_last_chunk(recording.path(), ring))?, Relaxed);
        }
        boot.store(this_boot, Release);
        Ok(writer)
    }

    /// How many bytes all processes have put into the ring.
    pub fn position(&self) -> u64 {
        self.cursor.load(Relaxed)
    }

    pub fn append(&self, recording: &Descriptor, chunks: &mut [u64]) -> io::Result<()> {
        let length = size_of_val(chunks) as u64;
        if length > self.ring.capacity / 2 {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        let limit = SizeLimit::now();
        let pieces = self.ring.place(self.cursor.fetch_add(length, Relaxed), chunks);
        recording.with(|fd, size| {
            if size < self.ring.end() {
                // Someone has emptied the file. Skipping a lap makes every process write a checkpoint.
                self.cursor.fetch_add(self.ring.capacity, Relaxed);
                self.lay_out(fd)?;
            }
            let mut pieces = pieces.iter().filter(|(_, bytes)| !bytes.is_empty());
            pieces.try_for_each(|(offset, bytes)| file::write(fd, *offset, bytes, limit))
        })
    }

    /// Moves into the ring what dead processes have left in the live folder, as a launcher would.
    pub fn sweep(&self, recording: &Descriptor, folder: &Path) {
        let listing = aside(&|| Ok(fs::read_dir(folder)?.flatten().map(|it| it.path()).collect::<Vec<_>>()));
        for path in listing.unwrap_or_default() {
            if let Ok(Some(mut chunks)) = aside(&|| take_if_dead(&path)) {
                _ = self.append(recording, &mut chunks);
            }
        }
    }

    fn lay_out(&self, fd: libc::c_int) -> io::Result<()> {
        file::write(fd, 0, cast_slice(&self.first_chunk), SizeLimit::now())?;
        file::allocate(fd, self.ring.end())
    }
}

/// How much the live folder holds. One that cannot be listed counts as full.
pub fn folder_bytes(folder: &Path) -> u64 {
    let sizes = || Ok(fs::read_dir(folder)?.flatten().flat_map(|it| it.metadata()).map(|it| it.len()).sum());
    aside(&sizes).unwrap_or(u64::MAX)
}

/// Where to go on in a ring whose cursor is gone or stale, as when it was moved without its live folder.
fn end_of_last_chunk(path: &Path, ring: Ring) -> io::Result<u64> {
    let (file, mut end) = (File::open(path)?, ring.capacity);
    // Blocks overlap, so that each head is whole in one of them.
    let mut block = vec![0; BLOCK_BYTES + ring::MAX_START_BYTES];
    for offset in (0..ring.capacity).step_by(BLOCK_BYTES) {
        let length = file.read_at(&mut block, ring.start + offset)?;
        end = ring::claims(&block[..length], offset, ring.capacity).map(|it| it.end).fold(end, u64::max);
    }
    Ok(end)
}

/// Removes a file of the live folder if its process is dead, and returns the chunks that stand for it.
fn take_if_dead(path: &Path) -> io::Result<Option<Vec<u64>>> {
    let (now_ns, mut chunks) = (clock::now_ns(libc::CLOCK_MONOTONIC), Vec::new());
    match path.file_name().and_then(|name| Entry::parse(name.to_str()?)) {
        Some(Entry::Untraced { process, errno }) => live::untraced(process, errno, now_ns, &mut chunks),
        Some(Entry::Slabs { process }) => {
            let (file, mut head) = (File::open(path)?, [0u64; slab::DATA]);
            file.read_exact_at(cast_slice_mut(&mut head), 0)?;
            let is_starting = head[slab::PID] == 0;
            if is_starting {
                return Ok(None);
            }
            // SAFETY: the call takes only integers. It fails while the process lives.
            checked(unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_SH | libc::LOCK_NB) })?;
            let mut slabs = vec![0; file.metadata()?.len() as usize / 8];
            file.read_exact_at(cast_slice_mut(&mut slabs), 0)?;
            live::salvage(process, &slabs, true, now_ns, &mut chunks);
        }
        None => return Ok(None),
    }
    // Of two processes that sweep at once, only one succeeds here.
    fs::remove_file(path)?;
    Ok(Some(chunks))
}
