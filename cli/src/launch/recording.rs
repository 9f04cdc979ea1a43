//! The launcher's side of a recording: it opens the file, and completes it as each process goes.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use bytemuck::cast_slice;
use clscope_core::recording::format::chunk::{self, Head};
use clscope_core::recording::format::field::{self, Body};
use clscope_core::recording::format::live as format;
use clscope_core::recording::format::ring::Ring;
use clscope_core::{Name, key};
use rustix::time::ClockId;
use tempfile::TempDir;

use super::ring::RingWriter;
use crate::io::live;
use crate::io::rank::{Rank, job_name};
use crate::io::system::{check_size_limit, clock_ns, host_name, now_ns};

/// A recording in a private folder, which goes when this does unless it is kept.
pub struct Recording {
    pub path: PathBuf,
    pub retention: Retention,
    /// The length of its first chunk.
    pub start_bytes: u64,
    ring: Option<RingWriter>,
    folder: TempDir,
}

/// How much of the run a recording keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retention {
    Whole,
    /// If it grows long, what the launcher has written out is [given up](super::trim).
    UntilRead,
    /// As much of the end as fits in this size.
    Ring {
        bytes: u64,
    },
}

/// Appends the launcher's own chunks.
pub struct Marker {
    path: PathBuf,
    file: File,
    ring: Option<RingWriter>,
    /// Whether an append has failed. From then on the live folder keeps what it has.
    is_full: bool,
}

/// How the program ended.
pub struct Ending {
    pub pid: u64,
    pub end_ns: u64,
    /// Whether any of its descendants still runs.
    pub has_survivors: bool,
    /// The signal that killed it.
    pub signal: Option<i32>,
}

impl Recording {
    /// Starts a recording whose origin is now.
    pub fn create(rank: Option<Rank>, retention: Retention) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("clscope-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let path = folder.path().join("run.clrec");
        let file = File::options().append(true).create_new(true).mode(0o600).open(&path)?;
        let mut origin = Body::default();
        let (before_ns, unix_ns, after_ns) = (now_ns(), clock_ns(ClockId::Realtime), now_ns());
        origin
            .number(key::MONOTONIC_NS, before_ns)
            .number(key::UNIX_NS, unix_ns)
            .number(key::ERROR_NS, after_ns - before_ns)
            .text(key::HOST, &host_name());
        if let Some(rank) = rank {
            origin.number(key::RANK, rank.number.into());
            rank.size.map(|size| origin.number(key::RANKS, size.into()));
            job_name().map(|name| origin.text(key::JOB, &name));
        }
        origin.flag(field::LAUNCHED, true).flag(field::TRIMMED, retention == Retention::UntilRead);
        let (mut start, mut ring) = (Vec::new(), None);
        if let Retention::Ring { bytes } = retention {
            let (layout, first_chunk) = Ring::new(bytes, origin, before_ns);
            check_size_limit(layout.end())?;
            (start, ring) = (first_chunk, Some(layout));
        } else {
            Head::new(chunk::START, 0, before_ns).build(&mut start, &origin.0);
        }
        append(&file, &start)?;
        fs::create_dir(format::folder(&path))?;
        let launcher_file = format::folder(&path).join(format::LAUNCHER);
        let launcher_file = File::options().write(true).create_new(true).mode(0o400).open(launcher_file)?;
        append(&launcher_file, &[0; format::shut_out::WORDS])?;
        let ring = ring.map(|ring| RingWriter::create(ring, &path)).transpose()?;
        Ok(Self { path, retention, start_bytes: 8 * start.len() as u64, ring, folder })
    }

    pub fn marker(&self) -> io::Result<Marker> {
        let file = File::options().write(true).append(self.ring.is_none()).open(&self.path)?;
        Ok(Marker { path: self.path.clone(), file, ring: self.ring, is_full: false })
    }

    /// Leaves the file in place.
    pub fn keep(self) -> PathBuf {
        let _ = self.folder.keep();
        self.path
    }
}

impl Marker {
    /// Counts as lost a process that cannot leave word of that itself.
    pub fn mark_unreached(&self) {
        live::mark_unreached(&self.path);
    }

    /// Moves into the recording what the processes that had ended by `at_ns` left in the live folder.
    /// Returns the system's ids for the others.
    pub fn mark_gone(&mut self, at_ns: impl Fn() -> u64) -> Vec<u64> {
        let mut running = Vec::new();
        for process in live::processes(&self.path) {
            if process.is_running {
                running.push(process.pid);
            } else if !self.is_full {
                let mut chunks = Vec::new();
                process.salvage(&mut chunks);
                Head::new(chunk::GONE, process.id(), at_ns()).build(&mut chunks, &[]);
                if self.try_append(&chunks) {
                    process.remove();
                }
            }
        }
        running
    }

    /// Ends the recording with the totals of the whole run. Returns the chunks that the file lacks: the latest
    /// records of processes that are still running, and what a full disk had no room for.
    pub fn finish(&mut self, ending: &Ending, totals: &[(Name, u64)]) -> Vec<u8> {
        let (mut chunks, mut fields) = (Vec::new(), Body::default());
        for &(name, amount) in totals {
            fields.number(name, amount);
        }
        Head::new(chunk::TOTALS, 0, ending.end_ns).build(&mut chunks, &fields.0);

        let mut fields = Body::default();
        fields.number(field::NUMBER, ending.pid).flag(field::ENDED, !ending.has_survivors);
        if let Some(signal) = ending.signal {
            let name = signal_hook::low_level::signal_name(signal);
            fields.text(key::SIGNAL, &name.map_or_else(|| format!("signal {signal}"), String::from));
        }
        Head::new(chunk::FINISH, 0, ending.end_ns).build(&mut chunks, &fields.0);

        let mut tail = live::tail(&self.path);
        if !self.try_append(&chunks) {
            tail.extend_from_slice(cast_slice(&chunks));
        }
        tail
    }

    /// Appends whole chunks, and says whether that worked.
    pub fn try_append(&mut self, chunks: &[u64]) -> bool {
        let write = || match self.ring {
            Some(ring) => ring.append(&self.file, chunks),
            None => append(&self.file, chunks),
        };
        self.is_full = self.is_full || write().is_err();
        !self.is_full
    }
}

fn append(mut file: &File, chunks: &[u64]) -> io::Result<()> {
    check_size_limit(file.metadata()?.len() + size_of_val(chunks) as u64)?;
    file.write_all(cast_slice(chunks))
}
