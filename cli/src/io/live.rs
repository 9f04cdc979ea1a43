//! Reads the live folder beside a recording, where its processes keep their latest records.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytemuck::{cast_slice, cast_slice_mut};
use clscope_core::recording::format::live::{self, Entry, shut_out, slab};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::system::now_ns;

/// A stray write of the program could make their count anything.
const MOST_SHUT_OUT: u64 = 1 << 20;

/// The words in front of a slab's records.
type SlabHead = [u64; slab::DATA];

/// A process that has a file in the live folder.
pub struct Process {
    path: PathBuf,
    entry: Entry,
    /// The system's id for it; 0 if it could not record.
    pub pid: u64,
    pub is_running: bool,
}

/// The processes whose part of the recording at `recording` is not complete, in the order of their ids.
pub fn processes(recording: &Path) -> Vec<Process> {
    let listing = fs::read_dir(folder_of(recording));
    let mut paths: Vec<_> = listing.into_iter().flatten().flatten().map(|file| file.path()).collect();
    paths.sort();
    paths.into_iter().filter_map(Process::at).collect()
}

/// The chunks that complete a recording for now. Take them before the recording's size, so that no record
/// can move from the folder to the file unseen.
pub fn tail(recording: &Path) -> Vec<u8> {
    let mut chunks = Vec::new();
    processes(recording).iter().for_each(|process| process.salvage(&mut chunks));
    if let Ok(words) = read_shut_out(recording) {
        // These processes have no ids. A reader counts each number once, however often it comes.
        for number in 0..words[shut_out::COUNT].min(MOST_SHUT_OUT) {
            live::untraced(number, words[shut_out::ERRNO], now_ns(), &mut chunks);
        }
    }
    cast_slice(&chunks).to_vec()
}

/// Counts as lost a process that cannot leave word of that itself.
pub fn mark_unreached(recording: &Path) {
    // A process's id in the recording is a time, which no other has.
    let entry = Entry::Untraced { process: now_ns(), errno: live::OUT_OF_REACH };
    let _ = File::create(folder_of(recording).join(entry.name()));
}

fn folder_of(recording: &Path) -> PathBuf {
    live::folder(&fs::canonicalize(recording).unwrap_or_else(|_| recording.into()))
}

fn read_shut_out(recording: &Path) -> io::Result<[u64; shut_out::WORDS]> {
    let mut words = [0; shut_out::WORDS];
    File::open(folder_of(recording).join(live::LAUNCHER))?.read_exact(cast_slice_mut(&mut words))?;
    Ok(words)
}

/// The whole of a recording as it is now, with its [`tail`].
pub fn open_whole(recording: &Path) -> io::Result<impl Read + use<>> {
    let (tail, file) = (tail(recording), File::open(recording)?);
    let size = file.metadata()?.len();
    Ok(file.take(size).chain(io::Cursor::new(tail)))
}

impl Process {
    /// The process of a file, unless that is another sort of file or its process is still starting.
    fn at(path: PathBuf) -> Option<Self> {
        let entry = Entry::parse(path.file_name()?.to_str()?)?;
        if let Entry::Untraced { .. } = entry {
            return Some(Self { path, entry, pid: 0, is_running: false });
        }
        let file = File::open(&path).ok()?;
        let pid = heads(&file).next().map(|head| head[slab::PID]).filter(|&pid| pid != 0)?;
        let is_running = flock(&file, FlockOperation::NonBlockingLockShared) == Err(Errno::WOULDBLOCK);
        Some(Self { path, entry, pid, is_running })
    }

    /// Its id in the recording.
    pub fn id(&self) -> u64 {
        let (Entry::Slabs { process } | Entry::Untraced { process, .. }) = self.entry;
        process
    }

    /// Whether one of its threads is inside an OpenCL call.
    pub fn is_in_call(&self) -> bool {
        self.is_running
            && File::open(&self.path).is_ok_and(|file| heads(&file).any(|head| head[slab::CALL] != 0))
    }

    /// Appends the chunks that the recording lacks of this process. If its file cannot be read, the reader
    /// will say that the process's last moments are missing.
    pub fn salvage(&self, chunks: &mut Vec<u64>) {
        match self.entry {
            Entry::Untraced { process, errno } => live::untraced(process, errno, now_ns(), chunks),
            Entry::Slabs { process } => {
                let slabs = File::open(&self.path).and_then(|file| read_slabs(&file)).unwrap_or_default();
                live::salvage(process, &slabs, !self.is_running, now_ns(), chunks);
            }
        }
    }

    /// Removes its file, once that is [salvaged](Self::salvage).
    pub fn remove(self) {
        let _ = fs::remove_file(self.path);
    }
}

/// The head of each whole slab.
fn heads(file: &File) -> impl Iterator<Item = SlabHead> {
    let (mut offset, file_bytes) = (0, file.metadata().map_or(0, |file| file.len()));
    std::iter::from_fn(move || {
        let mut head = SlabHead::default();
        file.read_exact_at(cast_slice_mut(&mut head), offset).ok()?;
        offset = offset.saturating_add((slab::length(&head) as u64).saturating_mul(8));
        (offset <= file_bytes).then_some(head)
    })
}

/// Copies the slabs of a process that may be running. One that started again meanwhile is given as empty,
/// since its copy may be torn and its records are in the recording.
fn read_slabs(file: &File) -> io::Result<Vec<u64>> {
    let before: Vec<_> = heads(file).collect();
    let mut slabs = vec![0; before.iter().map(slab::length).sum()];
    file.read_exact_at(cast_slice_mut(&mut slabs), 0)?;
    let mut start = 0;
    for (before, after) in before.iter().zip(heads(file)) {
        let copy = &mut slabs[start..][..slab::DATA];
        copy.copy_from_slice(before);
        if after[slab::FIRST] != before[slab::FIRST] || after[slab::FILL] < before[slab::FILL] {
            (copy[slab::FILL], copy[slab::CALL]) = (0, 0);
        }
        start += slab::length(before);
    }
    Ok(slabs)
}
