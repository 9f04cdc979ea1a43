//! The live folder: where records wait until they are in the recording.
//!
//! A thread appends to a [slab], which is mapped from a file so that it outlives a crash. That file is not
//! the recording, because a store to a mapping whose file someone has cut short raises SIGBUS. Each process
//! has one in a folder beside the recording, and holds an exclusive `flock` on it until it ends or execs.

use std::ffi::CStr;
use std::path::{Path, PathBuf};

use bytemuck::cast_slice;

use super::chunk::{self, Head, OpenCall, Span};
use super::field::{self, Body};

/// The live folder of a recording, whose path has no symbolic link at its end.
pub fn folder(recording: &Path) -> PathBuf {
    let mut name = recording.as_os_str().to_owned();
    name.push(".live");
    name.into()
}

/// A launcher puts a file of this name in the folder. It then removes the others itself.
pub const LAUNCHER: &str = "launcher";

/// Stands for the `errno` of a process whose calls the interceptor could not get at. Linux has no error so high.
pub const OUT_OF_REACH: u64 = 4096;

/// Whether a library is a driver, by the functions that it defines. A process that uses one unseen is [`OUT_OF_REACH`].
///
/// A driver may stand in for the loader, and need not export the function that only drivers have.
pub fn is_driver(defines: impl Fn(&'static CStr) -> bool) -> bool {
    defines(c"clGetExtensionFunctionAddress")
        && (defines(c"clIcdGetPlatformIDsKHR") || !defines(c"clGetPlatformIDs"))
}

/// The words of the [`LAUNCHER`] file. A process maps them as it starts, so that it can still be counted once it
/// has shut itself out of the folder, as by changing its user or its root.
pub mod shut_out {
    /// How many processes could not record, and have left no [`Untraced`](super::Entry::Untraced) entry.
    pub const COUNT: usize = 0;
    /// What stopped the last of them.
    pub const ERRNO: usize = 1;
    /// The size of the whole.
    pub const WORDS: usize = 2;
}

/// A file that a process has put in the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// The slabs of a process, one for each stream, in the order of their numbers.
    Slabs {
        /// The process's id in the recording.
        process: u64,
    },
    /// An empty file, which can be made on a full disk, of a process that could not record.
    Untraced {
        /// The id that the process would have had.
        process: u64,
        /// What stopped it.
        errno: u64,
    },
}

impl Entry {
    /// The file's name.
    pub fn name(self) -> String {
        match self {
            Self::Slabs { process } => format!("{process:016x}"),
            Self::Untraced { process, errno } => format!("{process:016x}.untraced.{errno}"),
        }
    }

    /// The inverse of [`name`](Self::name).
    pub fn parse(name: &str) -> Option<Self> {
        let (process, rest) = name.split_at_checked(16)?;
        let process = u64::from_str_radix(process, 16).ok()?;
        if rest.is_empty() {
            return Some(Self::Slabs { process });
        }
        Some(Self::Untraced { process, errno: rest.strip_prefix(".untraced.")?.parse().ok()? })
    }
}

/// The memory that one thread at a time appends to. These are positions in it, in words.
pub mod slab {
    /// How many whole records it holds (high half), and how many words they take (low half).
    pub const FILL: usize = 0;
    /// How many words it may hold. With 0, each record goes straight to the recording.
    pub const LIMIT: usize = 1;
    /// The operation of the call that the thread is in, or 0.
    pub const CALL: usize = 2;
    /// The tick at which that call began.
    pub const CALL_TICK: usize = 3;
    /// How many records the stream had before those in the slab.
    pub const FIRST: usize = 4;
    /// The tick at which the last of those ended.
    pub const PREVIOUS_END: usize = 5;
    /// How many of the stream's records are in the recording.
    pub const WRITTEN: usize = 6;
    /// How many words it has beyond [`WORDS`].
    pub const FURTHER_WORDS: usize = 7;
    /// In the first slab: the system's id for the process. It is 0 until the process has locked the file.
    pub const PID: usize = 8;
    /// In the first slab: how many records of the process could not be kept.
    pub const LOST: usize = 9;
    /// In the first slab: the `errno` that stopped the capture, or 0.
    pub const ERRNO: usize = 10;
    /// In the first slab: 1 if the process has [`DEPARTED`](super::field::DEPARTED).
    pub const DEPARTED: usize = 11;
    /// The first word of the records.
    pub const DATA: usize = 16;
    /// The usual size of the whole, and the least.
    pub const WORDS: usize = 4096;

    /// The size of the slab that begins with these words.
    pub fn length(head: &[u64; DATA]) -> usize {
        usize::try_from(head[FURTHER_WORDS]).map_or(usize::MAX, |further| further.saturating_add(WORDS))
    }

    /// The records and the words of a [`FILL`].
    #[inline]
    pub fn split_fill(fill: u64) -> (u64, usize) {
        (fill >> 32, fill as u32 as usize)
    }

    /// What one more record of this many words adds to a [`FILL`].
    #[inline]
    pub fn fill_of_record(words: usize) -> u64 {
        1 << 32 | words as u64
    }
}

/// Appends to `out` the chunks that bring a recording up to date with a process's file of slabs.
pub fn salvage(process: u64, mut file: &[u64], ended: bool, now_ns: u64, out: &mut Vec<u64>) {
    let slabs: Vec<_> = std::iter::from_fn(|| file.split_off(..slab::length(file.first_chunk()?))).collect();
    let Some(first_slab) = slabs.first() else { return };
    let mut open_calls = Vec::new();
    for (stream, slab) in (0..).zip(&slabs) {
        let (count, words) = slab::split_fill(slab[slab::FILL]);
        let span = Span { stream, first: slab[slab::FIRST], count, previous_end: slab[slab::PREVIOUS_END] };
        let records = span.first.saturating_add(count).max(slab[slab::WRITTEN]);
        if records > slab[slab::WRITTEN] {
            Head::new(chunk::RECORDS, process, now_ns).build_with(out, |out| {
                out.extend_from_slice(cast_slice(&[span]));
                out.extend_from_slice(slab[slab::DATA..].get(..words).unwrap_or_default());
            });
        }
        if slab[slab::CALL] != 0 {
            open_calls.push(OpenCall { stream, records, op: slab[slab::CALL], tick: slab[slab::CALL_TICK] });
        }
    }
    let mut fields = status(first_slab[slab::LOST], first_slab[slab::ERRNO], &open_calls);
    fields.number(field::SLABS, slabs.len() as u64).flag(field::ENDED, ended);
    fields.flag(field::DEPARTED, first_slab[slab::DEPARTED] != 0);
    Head::new(chunk::STATUS, process, now_ns).build(out, &fields.0);
}

/// Appends to `out` the chunk that stands for an [`Entry::Untraced`].
pub fn untraced(process: u64, errno: u64, now_ns: u64, out: &mut Vec<u64>) {
    Head::new(chunk::UNTRACED, process, now_ns).build(out, &Body::default().number(field::ERRNO, errno).0);
}

/// The fields that every [`STATUS`](chunk::STATUS) has.
pub fn status(lost: u64, errno: u64, open_calls: &[OpenCall]) -> Body {
    let mut fields = Body::default();
    fields.number(field::LOST, lost).number(field::ERRNO, errno);
    fields.list(field::OPEN_CALLS, cast_slice(open_calls).iter().copied());
    fields
}

#[test]
fn the_name_of_an_entry_gives_it_back() {
    for entry in [Entry::Slabs { process: 7 }, Entry::Untraced { process: u64::MAX, errno: 28 }] {
        assert_eq!(Entry::parse(&entry.name()), Some(entry));
    }
    assert_eq!(Entry::parse(LAUNCHER), None);
}

#[test]
fn slabs_of_different_sizes_are_each_salvaged() {
    let slab = |further_words: usize, record: u64| {
        let mut slab = vec![0; slab::WORDS + further_words];
        (slab[slab::FURTHER_WORDS], slab[slab::FILL]) = (further_words as u64, slab::fill_of_record(1));
        slab[slab::DATA] = record;
        slab
    };
    let mut file = [slab(3 * slab::WORDS, 1001), slab(0, 1002), slab(0, 1003)].concat();
    let salvaged = |file: &[u64]| {
        let mut chunks = Vec::new();
        salvage(7, file, true, 0, &mut chunks);
        chunks.into_iter().filter(|word| (1001..=1003).contains(word)).collect::<Vec<_>>()
    };
    assert_eq!(salvaged(&file), [1001, 1002, 1003]);
    file[5 * slab::WORDS + slab::FURTHER_WORDS] = u64::MAX;
    assert_eq!(salvaged(&file), [1001, 1002]);
}
