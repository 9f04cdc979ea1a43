//! The host's side of the kernel in `scan.cl`: what it is told of an operand, and what it finds there.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::floats::{Floats, Typing};

pub const SOURCE: &str = include_str!("scan.cl");
pub const KERNEL: &str = "clscope_inspect";
/// How many operands one run of the kernel takes.
pub const MAX_OPERANDS: usize = 8;
pub type Words = [u32; 20];

/// What every word of a new buffer holds. It is finite, large and unlikely as a float of any size.
pub const POISON: u32 = 0xc7a5_d3b9;

/// What the guard zones of an operand hold. It differs between operands, so that a copy from one to another shows.
pub fn guard(operand: usize) -> u32 {
    0xbe9d_b6c1 + 0x0101_0101 * (operand as u32 % 32)
}

/// The scans that were enqueued over some stretch of time. Each has a number of its own, which it leaves among its
/// results. So a scan that has never run shows, whatever the driver says of its event.
pub struct Passes(Range<u64>);

static PASSES: AtomicU64 = AtomicU64::new(0);

impl Passes {
    /// The number for another scan.
    pub fn next() -> u32 {
        Self::number(PASSES.fetch_add(1, Relaxed))
    }

    /// The kernel has other uses for 0 and for the largest number, and a new buffer may well hold a small one.
    fn number(count: u64) -> u32 {
        0x3d5a_91c7 + (count % (1 << 31)) as u32
    }

    /// Those from now until they are closed.
    pub fn open() -> Self {
        Self(PASSES.load(Relaxed)..u64::MAX)
    }

    pub fn close(self) -> Self {
        Self(self.0.start..PASSES.load(Relaxed))
    }

    pub fn have_written(&self, words: &Words) -> bool {
        self.0.clone().any(|count| Self::number(count) == words[19])
    }
}

/// One operand, in bytes.
pub struct Layout {
    pub index: usize,
    /// Where it starts in the program's buffer.
    pub start: usize,
    pub size: usize,
    pub lead: usize,
    pub padded_size: usize,
    /// Where its second shadow starts; 0 if it has none.
    pub second: usize,
    pub unwritten: Range<usize>,
    pub floats: Floats,
    pub is_image: bool,
    /// Whether a command has made the copy from before the launch already.
    pub is_copied: bool,
    pub may_have_padding: bool,
    /// Whether a launch that writes one byte of a word has written all four.
    pub has_whole_words: bool,
}

impl Layout {
    /// The kernel's argument, for an operand that starts at this work-group.
    pub fn words(&self, first_group: usize) -> [u32; 16] {
        let guesses = self.floats.typing != Typing::Declared;
        let flags = [self.is_image, self.is_copied, guesses, self.may_have_padding, self.has_whole_words];
        [
            first_group as u32,
            (self.start / 4) as u32,
            self.size as u32,
            (self.lead / 4) as u32,
            (self.padded_size / 4) as u32,
            (self.second / 4) as u32,
            guard(self.index),
            flags.iter().rfold(0, |bits, &flag| bits << 1 | u32::from(flag)),
            self.unwritten.start as u32,
            self.unwritten.end as u32,
            self.floats.period,
            self.floats.singles,
            self.floats.doubles,
            self.floats.halves[0],
            self.floats.halves[1],
            0,
        ]
    }
}

/// Bytes are counted from the start of the operand, and a range reaches from the first such byte to the last.
pub struct Scan {
    pub changed: Range<usize>,
    pub was_given_poison: bool,
    pub poison_left: Range<usize>,
    /// Whether the launch has written only a part of some word of poison.
    pub has_split_word: bool,
    /// Whether it has written to a word among the unwritten ones, and left that looking like poison.
    pub has_written_poison: bool,
    /// The guard bytes that changed, counted from the start of the first guard.
    pub trespass: Range<usize>,
    pub infinity_made: Option<usize>,
    pub nan_made: Option<usize>,
    /// How many NaNs and infinities it had before the launch, and how many after.
    pub non_finite_before: u32,
    pub non_finite_after: u32,
    pub was_given_infinity: bool,
    pub was_given_nan: bool,
    /// Whether the run with zeroes in place of poison gave another result.
    pub has_moved: bool,
    /// For memory without a declared type, whether nearly all that the launch wrote looks like floats.
    pub looks_like_floats: bool,
}

impl Scan {
    pub fn read(words: &Words) -> Self {
        let first = |index: usize| (words[index] != u32::MAX).then_some(words[index] as usize);
        let range = |index: usize| first(index).map_or(0..0, |start| start..!words[index + 1] as usize + 1);
        let (like_floats, unlike_floats) = (!words[15], !words[16]);
        Self {
            changed: range(0),
            was_given_poison: first(2).is_some(),
            poison_left: range(3),
            has_split_word: first(13).is_some(),
            has_written_poison: first(14).is_some(),
            trespass: range(5),
            infinity_made: first(7),
            nan_made: first(8),
            non_finite_before: !words[17],
            non_finite_after: !words[18],
            was_given_infinity: first(9).is_some(),
            was_given_nan: first(10).is_some(),
            has_moved: first(11).is_some(),
            looks_like_floats: like_floats >= 8 && unlike_floats <= like_floats / 16 && first(12).is_none(),
        }
    }
}
