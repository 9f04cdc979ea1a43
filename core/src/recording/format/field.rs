//! Fields of records and chunks.
//!
//! A field's first word holds its key (12 bits), its form (4 bits), and a small number or the length
//! in bytes of what follows. *Public* keys are those of [`key`](crate::key), and go on the event as
//! they are. The keys from 2048 on are for the reader. A form that is not known reads as bytes.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::{Name, Value, key};

/// A name or a message; for a process, its own.
pub const NAME: Name = Name(2048);
/// A number whose meaning the record gives; for a process, its id.
pub const NUMBER: Name = Name(2049);
/// An OpenCL error code, as 32 bits.
pub const ERROR: Name = Name(2050);
/// The serial number of a device.
pub const DEVICE: Name = Name(2051);
/// The handle of a queue.
pub const QUEUE: Name = Name(2052);
/// The handle of a kernel or a command buffer.
pub const KERNEL: Name = Name(2053);
/// The key of a command, unique in its process. Without a `CATEGORY`, the low three bits are its category.
pub const COMMAND: Name = Name(2054);
/// The handle of the event that a call returned.
pub const EVENT: Name = Name(2055);
/// The handles of the events that a call or its command waits for.
pub const EVENTS: Name = Name(2056);
/// For each of some commands, its key and then its queued, submit, start and end times as the driver gave them.
pub const RESULTS: Name = Name(2057);
/// On return, the call's command was complete; without one, its `EVENTS` or all of its `QUEUE` were.
pub const COMPLETE: Name = Name(2058);
/// The handle of the user event that a call completed.
pub const SIGNAL: Name = Name(2059);
/// The queue may run commands in any order.
pub const OUT_OF_ORDER: Name = Name(2060);
/// The names of a process's functions, separated by spaces.
pub const FUNCTIONS: Name = Name(2061);
/// The bits of the needs that a process captures.
pub const NEEDS: Name = Name(2062);
/// The signatures of a process's functions, one on a line.
pub const SIGNATURES: Name = Name(2080);
/// The words of a body whose public fields the record's command gets as hidden ones.
pub const HIDDEN: Name = Name(2081);
/// The [`Meaning`](crate::Meaning) of each of a process's functions, as two bytes: its role and its object.
pub const MEANINGS: Name = Name(2082);
/// The category of a command, for those that do not fit in its key.
pub const CATEGORY: Name = Name(2063);
/// How many records of a process could not be kept.
pub const LOST: Name = Name(2065);
/// The `errno` that stopped a process's capture, or 0.
pub const ERRNO: Name = Name(2066);
/// The words of an [`OpenCall`](super::chunk::OpenCall) for each thread that is in a call.
pub const OPEN_CALLS: Name = Name(2067);
/// The process has come to its exit handlers.
pub const EXITED: Name = Name(2068);
/// The process is no longer running.
pub const ENDED: Name = Name(2069);
/// The process has chosen to end without its exit handlers, by `_exit` with status 0 or by `exec`.
pub const DEPARTED: Name = Name(2091);
/// A launcher made the recording, which therefore ends with a [`FINISH`](super::chunk::FINISH).
pub const LAUNCHED: Name = Name(2070);
/// This many bytes after the first chunk are a ring. That makes the recording `TRIMMED`.
pub const RING: Name = Name(2071);
/// The oldest chunks may have been given up on purpose, and zeroes left in their place.
pub const TRIMMED: Name = Name(2072);
/// Two or more ticks, oldest first, each followed by `CLOCK_MONOTONIC` at that tick.
pub const CLOCK: Name = Name(2073);
/// Repeated: a stream's number, how many records it has had, and then those of them that
/// [still hold](super::checkpoint), all long.
pub const STREAM: Name = Name(2074);
/// The command is not timed, so no results will come for it.
pub const UNTIMED: Name = Name(2075);
/// How many bytes the live folder of a `RING` may hold.
pub const LIVE_BYTES: Name = Name(2076);
/// How many of a process's streams, from the first on, had their slabs in the live folder.
pub const SLABS: Name = Name(2077);
/// A number that tells one boot of the machine from another. A process has it with the public fields of an origin.
pub const BOOT: Name = Name(2078);
/// The note is about a function that may enqueue work, and that is not traced.
pub const UNTRACED_FUNCTION: Name = Name(2090);
/// The number that a timed command shares with the untimed ones that do the same work.
pub const CLASS: Name = Name(2140);
/// The commands of the class only have about the same size.
pub const MIXED_SIZES: Name = Name(2141);
/// The command was timed by chance, so it can stand for the untimed ones of its class.
pub const IN_BURST: Name = Name(2142);
/// Numbers whose meaning the record gives.
pub const COUNTS: Name = Name(2143);
/// The program itself has turned the queue's profiling on.
pub const OWN_PROFILING: Name = Name(2144);
/// The version of a device's driver.
pub const DRIVER: Name = Name(2145);
/// The command was timed for being unlike the others of its class, so it cannot stand for them.
pub const RARE: Name = Name(2146);
/// The process only counts some of its commands and calls.
pub const SAMPLING: Name = Name(2147);

const SMALL: u64 = 0;
const LARGE: u64 = 1;
const FLAG: u64 = 2;
const LIST: u64 = 3;
const TEXT: u64 = 4;
const BYTES: u64 = 5;

#[inline]
fn head(key: Name, form: u64, payload: u64) -> u64 {
    u64::from(key.0) | form << 12 | payload << 16
}

/// The one word of a field whose number has at most 48 bits.
#[inline]
pub fn small_number(key: Name, number: u64) -> u64 {
    head(key, SMALL, number)
}

/// Words to which fields are appended.
#[derive(Clone, Debug, Default)]
pub struct Body(pub Vec<u64>);

impl Body {
    #[inline]
    fn head(&mut self, key: Name, form: u64, payload: u64) -> &mut Self {
        self.0.push(head(key, form, payload));
        self
    }

    /// Appends a number.
    #[inline]
    pub fn number(&mut self, key: Name, number: u64) -> &mut Self {
        if number >> 48 == 0 {
            return self.head(key, SMALL, number);
        }
        self.head(key, LARGE, 8).0.push(number);
        self
    }

    /// Appends a flag, if it is set.
    #[inline]
    pub fn flag(&mut self, key: Name, set: bool) -> &mut Self {
        if set { self.head(key, FLAG, 1) } else { self }
    }

    /// Appends a list, unless it is empty.
    #[inline]
    pub fn list(&mut self, key: Name, list: impl ExactSizeIterator<Item = u64>) -> &mut Self {
        if list.len() > 0 {
            self.head(key, LIST, 8 * list.len() as u64).0.extend(list);
        }
        self
    }

    /// Appends text.
    pub fn text(&mut self, key: Name, text: &str) -> &mut Self {
        self.padded(key, TEXT, text.as_bytes())
    }

    /// Appends the contents of a file.
    pub fn bytes(&mut self, key: Name, bytes: &[u8]) -> &mut Self {
        self.padded(key, BYTES, bytes)
    }

    fn padded(&mut self, key: Name, form: u64, bytes: &[u8]) -> &mut Self {
        let start = self.head(key, form, bytes.len() as u64).0.len();
        self.0.resize(start + bytes.len().div_ceil(8), 0);
        cast_slice_mut(&mut self.0[start..])[..bytes.len()].copy_from_slice(bytes);
        self
    }
}

/// The fields of a body, up to the first damaged one.
#[inline]
pub fn decode(mut body: &[u64]) -> impl Iterator<Item = (Name, Value<'_>)> {
    std::iter::from_fn(move || {
        let head = *body.split_off_first()?;
        let (key, form, payload) = (Name(head as u32 & 0xfff), head >> 12 & 0xf, head >> 16);
        let value = match form {
            SMALL => Value::Uint(payload),
            FLAG => Value::Bool(payload != 0),
            _ => {
                let length = usize::try_from(payload).ok()?;
                let words = body.split_off(..length.div_ceil(8))?;
                let bytes = &cast_slice::<u64, u8>(words)[..length];
                match form {
                    LARGE => Value::Uint(*words.first()?),
                    LIST => Value::List(words),
                    TEXT => Value::Text(str::from_utf8(bytes).ok()?),
                    _ => Value::Bytes(bytes),
                }
            }
        };
        Some((key, value))
    })
}

/// The public fields of a body, without those whose keys only a later version knows.
#[inline]
pub fn public(body: &[u64]) -> impl Iterator<Item = (Name, Value<'_>)> {
    decode(body).filter(|(name, _)| (name.0 as usize) < key::ALL.len())
}
