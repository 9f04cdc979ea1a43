//! Where the floating-point numbers lie in an operand.

use std::ops::Range;

use crate::intrusive::declarations::Element;

/// The largest struct whose members are followed. Each of its words takes a bit.
pub const MAX_STRUCT_BYTES: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Typing {
    Declared,
    /// Bytes, which a kernel may cast to anything. They count as floats if what it writes looks like those.
    Bytes,
    /// A struct whose members are not known. Nothing in it counts as a float.
    Unknown,
}

/// A pattern that repeats. Each mask has a bit for each of its words.
#[derive(Clone, Copy)]
pub struct Floats {
    pub typing: Typing,
    /// In words.
    pub period: u32,
    pub singles: u32,
    /// The words that have the top of a double.
    pub doubles: u32,
    /// The words whose low half is one, and those whose high half is.
    pub halves: [u32; 2],
}

impl Floats {
    const NONE: Self = Self { typing: Typing::Declared, period: 1, singles: 0, doubles: 0, halves: [0; 2] };

    /// Any word may be a float.
    pub fn undeclared(typing: Typing) -> Self {
        Self { typing, singles: 1, ..Self::NONE }
    }

    /// The fourth lane of a vector of three is padding.
    pub fn of(element: Element, has_three_lanes: bool) -> Self {
        let fourth = u32::from(!has_three_lanes);
        match element.code {
            "f2" => Self { period: 2, halves: [0b11, 0b01 | fourth << 1], ..Self::NONE },
            "f4" => Self { period: 4, singles: 0b0111 | fourth << 3, ..Self::NONE },
            "f8" => Self { period: 8, doubles: 0b0010_1010 | fourth << 7, ..Self::NONE },
            _ => Self::NONE,
        }
    }

    /// From the words of a struct in which every member was set to 0.5, so that its integers are 0.
    pub fn of_struct(words: &[u32]) -> Self {
        const HALF: u32 = 0x3800;
        let mask =
            |holds: fn(u32) -> bool| words.iter().rfold(0, |bits, &it| bits << 1 | u32::from(holds(it)));
        Self {
            period: words.len() as u32,
            singles: mask(|word| word == 0.5f32.to_bits()),
            doubles: mask(|word| word == (0.5f64.to_bits() >> 32) as u32) & !1,
            halves: [mask(|word| word & 0xffff == HALF), mask(|word| word >> 16 == HALF)],
            ..Self::NONE
        }
    }

    /// The bytes of the number that this byte is a part of, if it is a part of one.
    pub fn number_at(&self, byte: usize) -> Option<Range<usize>> {
        let has = |mask: u32, byte: usize| mask >> (byte / 4 % self.period as usize) & 1 != 0;
        let sizes = [
            (8, has(self.doubles, byte | 4)),
            (4, has(self.singles, byte)),
            (2, has(self.halves[byte / 2 % 2], byte)),
        ];
        let (size, _) = sizes.into_iter().find(|&(_, is_there)| is_there)?;
        Some(byte / size * size..(byte / size + 1) * size)
    }
}

/// The bits of a scalar of any size.
pub fn bits(scalar: &[u8]) -> u64 {
    scalar.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Whether a word is an infinity, a NaN that hardware makes, or the top of such a double. See `if_special` in `scan.cl`.
pub fn is_special(word: u32) -> bool {
    word & 0x7fbf_ffff == 0x7f80_0000 || word & 0x7ff7_ffff == 0x7ff0_0000 || word == 0x7fff_ffff
}

/// The value of a half, a float or a double.
pub fn float(scalar: &[u8]) -> f64 {
    match scalar.len() {
        2 => {
            let (half, sign) = (bits(scalar) as u32, if scalar[1] >> 7 == 0 { 1.0 } else { -1.0 });
            // Moved into a float's place, the exponent is 112 too low, unless it stands for no finite number.
            let moved = (half & 0x7fff) << 13;
            let is_finite = half & 0x7c00 != 0x7c00;
            let magnitude = if is_finite {
                f32::from_bits(moved) * 2f32.powi(112)
            } else {
                f32::from_bits(moved | 0xff << 23)
            };
            sign * f64::from(magnitude)
        }
        4 => f32::from_bits(bits(scalar) as u32).into(),
        _ => f64::from_bits(bits(scalar)),
    }
}

#[test]
fn a_struct_has_numbers_of_each_size() {
    // Its members are a short, a half, a float and a double.
    let floats = Floats::of_struct(&[0x3800_0000, 0x3f00_0000, 0, 0x3fe0_0000]);
    assert_eq!(
        [16, 18, 20, 24].map(|byte| floats.number_at(byte)),
        [None, Some(18..20), Some(20..24), Some(24..32)]
    );
}
