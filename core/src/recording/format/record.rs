//! Records: one call, or one fact that the interceptor learned.
//!
//! The low 12 bits of the first word are the operation. A *short* record is that word alone: bit 12 is
//! clear, then come the ticks since the stream's last record ended (25 bits) and the duration (26).
//! A *long* one has bit 12 set and its length in the high half, then its start and end ticks, then
//! [fields](super::field).

/// Says nothing, but a short record after it counts from its end.
pub const BLANK: u16 = 0;
/// The stream now belongs to the thread with this `NUMBER` and `NAME`.
pub const THREAD: u16 = 1;
/// The `DEVICE` with this serial number has a `NAME`, a `DRIVER`, a timer resolution as `NUMBER`, and perhaps `IS_CPU`.
pub const DEVICE: u16 = 2;
/// The `QUEUE` handle is now a new queue on `DEVICE`, perhaps `OUT_OF_ORDER`.
pub const QUEUE: u16 = 3;
/// The `KERNEL` handle now stands for a kernel with this `NAME`, or a command buffer. Its launches get
/// the record's public fields.
pub const KERNEL: u16 = 4;
/// The commands with these `RESULTS` were over when the record ends.
pub const DONE: u16 = 5;
/// The clock of `DEVICE` read `NUMBER` between the record's start and end.
pub const TIMER: u16 = 6;
/// The thread spent the record's duration on the interceptor's own work.
pub const OVERHEAD: u16 = 7;
/// A message for the user, as `NAME`.
pub const NOTE: u16 = 8;
/// `COMMAND` had ended with an `ERROR` when the record ends. This comes before its results.
pub const FAILED: u16 = 9;
/// A callback tells the program that its `EVENT` is complete.
pub const SEEN: u16 = 10;
/// Totals of the process, as number fields whose keys name them.
pub const TOTALS: u16 = 11;
/// The thread is about to make the call whose operation is `NUMBER`, perhaps of a `KERNEL`. The call gets
/// the public fields as hidden ones.
pub const ENTER: u16 = 16;
/// The call that the thread entered last is over, and gets these hidden fields too.
pub const LEAVE: u16 = 17;
/// A detail, with the public fields as hidden ones, of the call whose operation is `NUMBER`.
pub const DETAIL: u16 = 18;
/// The process stops capturing calls and commands.
pub const PAUSE: u16 = 19;
/// It captures them again.
pub const RESUME: u16 = 20;
/// The thread opens a range with this `NAME`.
pub const RANGE_BEGIN: u16 = 21;
/// The thread closes its innermost range.
pub const RANGE_END: u16 = 22;
/// The program gives `QUEUE` a `NAME`.
pub const QUEUE_NAME: u16 = 23;
/// Commands were put in `QUEUE` untimed during the record. `COUNTS` has, for each `CLASS`, its number, its commands
/// and their bytes. They gave the program `EVENTS`, the last command `EVENT`, and may be `COMPLETE`.
pub const UNTIMED_COMMANDS: u16 = 24;
/// The thread with this `NUMBER` made calls that have no records. `COUNTS` has their operation and how many they
/// were. They took about as long as the record.
pub const UNTIMED_CALLS: u16 = 25;
/// `COUNTS` has the ticks of an enqueue call on `DEVICE` without an event, with one, and with profiling too.
pub const TIMING_COST: u16 = 26;
/// The program jumped out of the thread's innermost call, which lasted as long as the record. Its operation is `NUMBER`,
/// or 0 if that and its start are not known.
pub const ABANDONED: u16 = 27;
/// A call of the first function that the process listed; the others follow.
pub const FIRST_CALL: u16 = 32;
/// No call has this operation or a higher one. These, and the unused ones below [`FIRST_CALL`], are free for
/// further kinds of record, such as those of [stacks](super::stacks).
pub const END_OF_CALLS: u16 = 3072;

/// Untimed commands are told apart by this many of their thread's open ranges, from the outermost on.
pub const DEEPEST_COUNTED_RANGE: usize = 32;

const LONG: u64 = 1 << 12;
const GAP_BITS: u32 = 25;
const DURATION_BITS: u32 = 26;
pub(super) const GAP_SHIFT: u32 = 13;
pub(super) const DURATION_SHIFT: u32 = GAP_SHIFT + GAP_BITS;

/// The words in front of a long record's fields.
pub const HEAD_WORDS: usize = 3;

/// The short form of a record without fields, if its ticks fit.
#[inline]
pub fn short(op: u16, previous_end: u64, start: u64, end: u64) -> Option<u64> {
    let (gap, duration) = (start.wrapping_sub(previous_end), end.wrapping_sub(start));
    (gap >> GAP_BITS | duration >> DURATION_BITS == 0)
        .then_some(u64::from(op) | gap << GAP_SHIFT | duration << DURATION_SHIFT)
}

/// The head of a long record that is `words` long in all.
#[inline]
pub fn long(op: u16, start: u64, end: u64, words: usize) -> [u64; HEAD_WORDS] {
    [u64::from(op) | LONG | (words as u64) << 32, start, end]
}

/// Whether records with this operation are calls of the program.
#[inline]
pub fn is_call(op: u16) -> bool {
    (FIRST_CALL..END_OF_CALLS).contains(&op)
}

/// The operation of the record with this first word, and its length in words.
#[inline]
pub fn split_head(head: u64) -> (u16, usize) {
    ((head & (LONG - 1)) as u16, if head & LONG == 0 { 1 } else { (head >> 32) as usize })
}

/// Appends a whole long record to `out`.
pub fn push_long(out: &mut Vec<u64>, op: u16, (start, end): (u64, u64), fields: &super::field::Body) {
    out.extend(long(op, start, end, HEAD_WORDS + fields.0.len()));
    out.extend_from_slice(&fields.0);
}

/// A decoded record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// What it is.
    pub op: u16,
    /// The tick at which it began.
    pub start: u64,
    /// The tick at which it ended.
    pub end: u64,
    /// Its fields.
    pub body: &'a [u64],
    /// Its length in the stream.
    pub words: usize,
}

impl<'a> Record<'a> {
    /// The records in `words`, up to the first that is cut short or damaged.
    pub fn decode_all(mut words: &'a [u64], mut previous_end: u64) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let record = Self::decode(words, previous_end)?;
            (words, previous_end) = (&words[record.words..], record.end);
            Some(record)
        })
    }

    /// The record at the start of `words`, unless that is cut short or damaged.
    #[inline]
    pub fn decode(words: &'a [u64], previous_end: u64) -> Option<Self> {
        let head = *words.first()?;
        let op = (head & (LONG - 1)) as u16;
        if head & LONG == 0 {
            let start = previous_end.wrapping_add(head >> GAP_SHIFT & ((1 << GAP_BITS) - 1));
            return Some(Self {
                op,
                start,
                end: start.wrapping_add(head >> DURATION_SHIFT),
                body: &[],
                words: 1,
            });
        }
        let whole = words.get(..(head >> 32) as usize)?;
        let [_, start, end, body @ ..] = whole else { return None };
        Some(Self { op, start: *start, end: *end, body, words: whole.len() })
    }
}
