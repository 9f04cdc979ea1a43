//! A quarter-size form for runs of very quick calls. Without it, many threads in such a loop append
//! faster than one file can grow, and wait for each other.
//!
//! Words become 16-bit units. A short record with the operation of the word before it, and a gap and a
//! duration below 256 ticks, is one unit. Any other word is a unit of 0 and its own four. Zeroes pad the end.

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::record::{DURATION_SHIFT, GAP_SHIFT};

const OPERATION: u64 = (1 << GAP_SHIFT) - 1;
const QUICK: u64 = 0xff << GAP_SHIFT | 0xff << DURATION_SHIFT;

/// Packs `words` into the start of `room`, and returns that part; `None` if it would not hold them.
#[inline]
pub fn pack(words: impl Iterator<Item = u64>, room: &mut [u64]) -> Option<&[u64]> {
    let units: &mut [u16] = cast_slice_mut(room);
    let (mut used, mut operation) = (0, 0);
    for word in words {
        let unit = (word >> GAP_SHIFT | word >> (DURATION_SHIFT - 8)) as u16;
        if word & !QUICK == operation && unit != 0 {
            *units.get_mut(used)? = unit;
            used += 1;
        } else {
            let [a, b, c, d] = cast(word);
            units.get_mut(used..used + 5)?.copy_from_slice(&[0, a, b, c, d]);
            (used, operation) = (used + 5, word & OPERATION);
        }
    }
    units[used..used.next_multiple_of(4)].fill(0);
    Some(&room[..used.div_ceil(4)])
}

/// The inverse of [`pack`].
pub fn unpack(packed: &[u64]) -> impl Iterator<Item = u64> {
    let (mut units, mut operation) = (cast_slice::<u64, u16>(packed), 0);
    std::iter::from_fn(move || match u64::from(*units.split_off_first()?) {
        0 => {
            let word: u64 = bytemuck::pod_read_unaligned(cast_slice(units.split_off(..4)?));
            operation = word & OPERATION;
            Some(word)
        }
        unit => Some(operation | (unit & 0xff) << GAP_SHIFT | unit >> 8 << DURATION_SHIFT),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::record::short;
    use super::*;

    #[test]
    fn a_quick_loop_shrinks_to_a_quarter() {
        let words = vec![short(40, 0, 30, 90).unwrap(); 400];
        assert_eq!(pack(words.iter().copied(), &mut [0; 400]).map(<[u64]>::len), Some(101));
        assert_eq!(pack(words.into_iter(), &mut [0; 100]), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_words_come_back(words in prop::collection::vec(prop_oneof![
            any::<u64>(),
            Just(0),
            (40..42u16, 0..300u64, 0..300u64).prop_map(|(op, gap, length)| short(op, 0, gap, gap + length).unwrap()),
        ], 0..40)) {
            let mut room = [u64::MAX; 64];
            prop_assert_eq!(unpack(pack(words.iter().copied(), &mut room).unwrap()).collect::<Vec<_>>(), words);
        }
    }
}
