//! The files that a process records to: the recording, and its slabs in the live folder beside that.
//!
//! The recording is only ever written to, never mapped, so nothing that is done to it can signal the program.
//! The files that are mapped are read-only, so that nobody shortens them by mistake.

use std::ffi::CString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use bytemuck::cast_slice;
use clscope_core::recording::format::field::Body;
use clscope_core::recording::format::live::{self, Entry, shut_out, slab};

use super::descriptor::{Descriptor, checked};
use super::file::{OnFork, SizeLimit, check_room, in_folder, map, page_size, write};
use super::reserve;
use super::ring::{self, RingWriter};

/// Whenever a plain recording would grow past a multiple of this, its disk is checked for room.
const ROOM_CHECK_BYTES: u64 = 1 << 20;

/// Under `--sample`, the first few slabs are large. A thread whose slab is full writes what the collector has not,
/// which takes about 80 µs in a virtual machine.
const LARGE_SLABS: u64 = 4;
const LARGE_BYTES: u64 = 8 * SLAB_BYTES;
const SLAB_BYTES: u64 = 8 * slab::WORDS as u64;
/// There are large slabs only within this part of the live folder's share or of a file's limit.
const LARGE_PART: u64 = 8;

/// What slabs are made of.
pub type Word = AtomicU64;

pub struct Storage {
    recording: Descriptor,
    ring: Option<RingWriter>,
    folder: PathBuf,
    /// `None` if the process may write the recording but not beside it. Its slabs are then in memory.
    slabs: Option<Descriptor>,
    /// How many bytes of that file are mapped.
    mapped: AtomicUsize,
    /// How many of its first bytes may go to large slabs.
    large_bytes: u64,
    /// Whether a slab has been refused. A later one would be taken for that one's stream.
    is_full: AtomicBool,
    /// Whether the recording is reached only through the [`reserve`].
    is_confined: bool,
}

impl Storage {
    /// Opens the recording, and creates the file for this process's slabs. A recording that is missing is
    /// created, as a ring with this `origin` if `ring_bytes` are given.
    pub fn open(
        path: &Path,
        process: u64,
        ring_bytes: Option<u64>,
        samples: bool,
        origin: &Body,
    ) -> io::Result<Self> {
        let large_bytes = if samples { LARGE_SLABS * LARGE_BYTES } else { 0 };
        let (mapped, is_full, folder) = (0.into(), false.into(), folder_of(path));
        if let Some(recording) = reserve::if_out_of_reach() {
            return Ok(Self {
                recording,
                ring: None,
                folder,
                slabs: None,
                mapped,
                large_bytes,
                is_full,
                is_confined: true,
            });
        }
        let ring = ring::find(path, ring_bytes, origin)?;
        let flags = if ring.is_some() { libc::O_WRONLY } else { libc::O_WRONLY | libc::O_APPEND };
        let recording = Descriptor::open(path.into(), flags)?;
        let has_launcher = || folder.join(live::LAUNCHER).exists();
        let ring = ring.map(|ring| RingWriter::open(ring, &recording, &folder, has_launcher())).transpose();
        let ring = ring.inspect_err(|_| recording.close())?;
        if let Some(ring) = ring.as_ref().filter(|_| !has_launcher()) {
            ring.sweep(&recording, &folder);
        }
        let slabs_path = folder.join(Entry::Slabs { process }.name());
        let slabs = match in_folder(&folder, || Descriptor::open_guarded(slabs_path.clone())) {
            Ok(slabs) => Some(slabs),
            Err(error)
                if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) =>
            {
                None
            }
            Err(error) => {
                recording.close();
                return Err(error);
            }
        };
        Ok(Self { recording, ring, folder, slabs, mapped, large_bytes, is_full, is_confined: false })
    }

    pub fn is_confined(&self) -> bool {
        self.is_confined
    }

    /// How many bytes all processes have written. This goes back if a plain recording is emptied.
    pub fn position(&self) -> io::Result<u64> {
        match &self.ring {
            Some(ring) => Ok(ring.position()),
            None => self.recording.with(|_, size| Ok(size)),
        }
    }

    /// After how many bytes a chunk is overwritten, if it ever is.
    pub fn capacity(&self) -> Option<u64> {
        self.ring.as_ref().map(|writer| writer.ring.capacity)
    }

    pub fn has_launcher(&self) -> bool {
        self.folder.join(live::LAUNCHER).exists()
    }

    /// Appends whole chunks in one write, so that no other process's come between them.
    pub fn append(&self, chunks: &mut [u64]) -> io::Result<()> {
        if let Some(ring) = &self.ring {
            return ring.append(&self.recording, chunks);
        }
        let limit = SizeLimit::now();
        self.recording.with(|fd, size| {
            let new_size = size + size_of_val(chunks) as u64;
            if new_size / ROOM_CHECK_BYTES != size / ROOM_CHECK_BYTES {
                check_room(fd)?;
            }
            write(fd, size, cast_slice(chunks), limit)
        })
    }

    /// Adds and maps, for good, the next slab. Once a ring's live folder is full, it has no further slabs for any
    /// process that has one.
    pub fn add_slab(&self) -> io::Result<Option<&'static [Word]>> {
        let Some(slabs) = self.slabs.as_ref().filter(|_| !self.is_full.load(Relaxed)) else {
            return Ok(None);
        };
        let offset = self.mapped.load(Relaxed);
        let (used, share) = match &self.ring {
            Some(writer) => (ring::folder_bytes(&self.folder), writer.ring.live_bytes),
            None => (0, u64::MAX),
        };
        if offset > 0 && used.saturating_add(SLAB_BYTES) > share {
            self.is_full.store(true, Relaxed);
            return Ok(None);
        }
        let (limit, large_end) = (SizeLimit::now(), offset as u64 + LARGE_BYTES);
        let is_large = large_end <= self.large_bytes
            && used.saturating_add(LARGE_BYTES) <= share / LARGE_PART
            && limit.check(large_end * LARGE_PART).is_ok();
        let mut empty = vec![0; if is_large { LARGE_BYTES } else { SLAB_BYTES } as usize / 8];
        empty[slab::FURTHER_WORDS] = (empty.len() - slab::WORDS) as u64;
        let slab = slabs.with(|fd, _| {
            // Writing it all reserves the disk space, so that a store to the mapping cannot fail.
            write(fd, offset as u64, cast_slice(&empty), limit)?;
            if offset == 0 {
                // The mapping keeps this lock until the process ends or execs, even if the descriptor is closed.
                // SAFETY: the call takes only integers.
                checked(unsafe { libc::flock(fd, libc::LOCK_EX | libc::LOCK_NB) })?;
            }
            map(fd, offset, empty.len(), OnFork::Omit)
        })?;
        self.mapped.store(offset + size_of_val(slab), Relaxed);
        Ok(Some(slab))
    }

    /// Takes the slabs out of the live folder, and removes that if no other process has any there.
    pub fn remove_slabs(&self) {
        if let Some(slabs) = &self.slabs {
            _ = fs::remove_file(slabs.path());
            _ = fs::remove_dir(&self.folder);
        }
    }

    /// Undoes [`open`](Self::open), for a process that cannot record after all.
    pub fn abandon(&self) {
        self.remove_slabs();
        self.close_inherited();
    }

    /// Closes the descriptors. Those that a forked child inherited would keep its parent's lock.
    pub fn close_inherited(&self) {
        self.recording.close();
        self.slabs.iter().for_each(Descriptor::close);
    }
}

static SHUT_OUT: OnceLock<&[AtomicU64]> = OnceLock::new();

/// Maps the launcher's file, if there is one, while the process can still reach it. Keeps no descriptor.
pub fn map_launcher_file(recording: &Path) {
    let path = folder_of(recording).join(live::LAUNCHER);
    let is_whole = fs::metadata(&path).is_ok_and(|file| file.len() == 8 * shut_out::WORDS as u64);
    if is_whole && let Ok(file) = Descriptor::open_guarded(path) {
        _ = file.with(|fd, _| map(fd, 0, shut_out::WORDS, OnFork::Inherit)).map(|words| SHUT_OUT.set(words));
        file.close();
    }
}

pub fn has_had_launcher() -> bool {
    SHUT_OUT.get().is_some()
}

/// Leaves word that a process could not record. That takes neither disk space nor a descriptor.
pub fn mark_untraced(recording: &Path, process: u64, errno: u64) {
    let folder = folder_of(recording);
    let marker = folder.join(Entry::Untraced { process, errno }.name());
    if in_folder(&folder, || create_empty(marker.clone())).is_err() {
        count_untraced(errno);
    }
}

/// Adds this process to the launcher's count of those that could not record, if there is a launcher.
pub fn count_untraced(errno: u64) {
    if let Some(words) = SHUT_OUT.get() {
        words[shut_out::ERRNO].store(errno, Relaxed);
        words[shut_out::COUNT].fetch_add(1, Relaxed);
    }
}

/// Takes it out of that count again.
pub fn uncount_untraced() {
    if let Some(words) = SHUT_OUT.get() {
        words[shut_out::COUNT].fetch_sub(1, Relaxed);
    }
}

/// Puts an empty file of this name in the live folder, if a launcher is there to take it. It fails if the process
/// has had a launcher, and cannot reach it.
pub fn tell_launcher(recording: &Path, name: &str) -> io::Result<()> {
    let folder = folder_of(recording);
    if has_had_launcher() || folder.join(live::LAUNCHER).exists() {
        create_empty(folder.join(name))
    } else {
        Ok(())
    }
}

fn create_empty(path: PathBuf) -> io::Result<()> {
    let path = CString::new(path.into_os_string().into_vec())?;
    // SAFETY: the path is terminated.
    checked(unsafe { libc::mknod(path.as_ptr(), libc::S_IFREG | 0o600, 0) }).map(drop)
}

/// A slab that is in no file.
pub fn private_slab() -> &'static [Word] {
    Box::leak((0..slab::WORDS).map(|_| AtomicU64::new(0)).collect())
}

/// Puts private memory where a mapped slab was, in a forked child.
pub fn replace_in_child(slab: *const Word, words: usize) {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let lead = slab.addr() % page_size();
    let pages = slab.wrapping_byte_sub(lead).cast_mut().cast();
    // SAFETY: without `MAP_FIXED` the address is only a wish, granted where the child has a hole.
    unsafe { libc::mmap(pages, lead + 8 * words, access, kind, -1, 0) };
}

fn folder_of(recording: &Path) -> PathBuf {
    live::folder(&fs::canonicalize(recording).unwrap_or_else(|_| recording.into()))
}
