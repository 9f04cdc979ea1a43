//! Stacks overlapping slices, so that each lane can be searched by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};

/// A slice, an instant or a counter's sample. package/timeline.ts reads this layout.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Mark {
    pub start_ns: f64,
    /// The duration in nanoseconds, or the counter's value.
    pub size: f64,
    /// What a call shares with its commands.
    pub id: u64,
    /// Where its own arguments start, if its look does not hold them.
    pub details_at: u32,
    pub details_bytes: u32,
    pub look: u32,
    /// Its row at first, then its lane in that row.
    pub place: u32,
}

// `decodeTimeline` in package/timeline.ts has these numbers too.
const _: () = {
    assert!(size_of::<Mark>() == 40);
    assert!(offset_of!(Mark, start_ns) == 0);
    assert!(offset_of!(Mark, size) == 8);
    assert!(offset_of!(Mark, id) == 16);
    assert!(offset_of!(Mark, details_at) == 24);
    assert!(offset_of!(Mark, details_bytes) == 28);
    assert!(offset_of!(Mark, look) == 32);
};

/// Sorts one row's slices into the fewest lanes, each in order of time, with a nested slice below the
/// one that holds it. Returns the length of each lane.
pub fn stack(slices: &mut [Mark]) -> Vec<usize> {
    slices.sort_unstable_by(|a, b| a.start_ns.total_cmp(&b.start_ns).then(b.size.total_cmp(&a.size)));
    let mut lengths = Vec::new();
    let (mut taken, mut free) = (BinaryHeap::new(), BinaryHeap::new());
    for slice in slices.iter_mut() {
        while let Some(&Reverse((end_ns, lane))) = taken.peek()
            && end_ns <= slice.start_ns as i64
        {
            taken.pop();
            free.push(Reverse(lane));
        }
        let lane = free.pop().map_or(lengths.len(), |Reverse(lane)| lane);
        lengths.resize(lengths.len().max(lane + 1), 0);
        lengths[lane] += 1;
        slice.place = lane as u32;
        taken.push(Reverse(((slice.start_ns + slice.size) as i64, lane)));
    }
    if lengths.len() > 1 {
        slices.sort_unstable_by(|a, b| a.place.cmp(&b.place).then(a.start_ns.total_cmp(&b.start_ns)));
    }
    lengths
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn marks(spans: &[(u8, u8)]) -> Vec<Mark> {
        let mark = |(&(start, size), look): (&(u8, u8), u32)| Mark {
            start_ns: start.into(),
            size: size.into(),
            look,
            ..Mark::default()
        };
        spans.iter().zip(0..).map(mark).collect()
    }

    #[test]
    fn a_nested_slice_lies_below_its_parent() {
        let mut slices = marks(&[(0, 2), (0, 9), (2, 3), (9, 1)]);
        assert_eq!(stack(&mut slices), [2, 2]);
        assert_eq!(Vec::from_iter(slices.iter().map(|slice| slice.look)), [1, 3, 0, 2]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn lanes_are_ordered_and_the_fewest(spans in prop::collection::vec((0..99u8, 1..30u8), 1..60)) {
            let mut slices = marks(&spans);
            let lengths = stack(&mut slices);
            let lanes = Vec::from_iter(slices.chunk_by(|a, b| a.place == b.place));
            prop_assert_eq!(&Vec::from_iter(lanes.iter().map(|lane| lane.len())), &lengths);
            for pair in lanes.iter().flat_map(|lane| lane.windows(2)) {
                prop_assert!(pair[0].start_ns + pair[0].size <= pair[1].start_ns);
            }
            let depth = |at| spans.iter().filter(|&&(start, size)| (start..start + size).contains(&at)).count();
            prop_assert_eq!((0..130).map(depth).max(), Some(lengths.len()));
        }
    }
}
