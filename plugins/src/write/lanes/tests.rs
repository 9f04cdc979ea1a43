use clscope_core::{Category, Name};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const TRACK: TrackId = TrackId(1);

fn slice(category: Category, source: u32, start: i64, end: i64) -> Event {
    let mut slice = Event::slice(category, Name::EMPTY, TRACK, start, end);
    slice.source = TrackId(source);
    slice
}

/// The lane of each slice, when they are laid out `window` at a time.
fn lay_out(slices: &[Event], window: usize, packing: Packing) -> Vec<u32> {
    let mut lanes = Lanes::default();
    let each = slices.chunks(window).flat_map(|events| {
        let mut placed = lanes.assign(events, |_| packing);
        placed.sort();
        placed.into_iter().map(|(_, lane)| lane)
    });
    each.collect()
}

fn count(lanes: &[u32]) -> usize {
    lanes.iter().max().map_or(0, |last| *last as usize + 1)
}

fn slices(lengths: std::ops::Range<i64>) -> impl Strategy<Value = Vec<Event>> {
    let one = (any::<bool>(), 1..4u32, 0..60i64, lengths).prop_map(|(call, source, start, length)| {
        slice(if call { Category::CALL } else { Category::KERNEL }, source, start, start + length)
    });
    prop::collection::vec(one, 0..60)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn slices_in_a_lane_are_apart_or_nested_in_any_order(slices in slices(0..20), window in 1..70usize) {
        for packing in [Packing::Nested, Packing::Paired, Packing::Sequential] {
            let lanes = lay_out(&slices, window, packing);
            for (i, j) in (0..slices.len()).flat_map(|j| (0..j).map(move |i| (i, j))) {
                let (a, b) = (slices[i], slices[j]);
                if lanes[i] != lanes[j] {
                    continue;
                }
                let inside = |a: Event, b: Event| b.start_ns <= a.start_ns && a.end_ns <= b.end_ns;
                let nested = (inside(a, b) || inside(b, a)) && a.source == b.source && (a.is_call() || b.is_call());
                let apart = a.end_ns <= b.start_ns || b.end_ns <= a.start_ns;
                prop_assert!(apart || nested && packing != Packing::Sequential);
                if packing == Packing::Paired && i / window < j / window && a.duration_ns() > 0 {
                    prop_assert!(a.start_ns != b.start_ns && a.start_ns != b.end_ns);
                }
            }
        }
    }

    #[test]
    fn commands_take_the_fewest_lanes(mut slices in slices(1..20), window in 1..70usize) {
        slices.iter_mut().for_each(|slice| slice.category = Category::KERNEL);
        let running = |at| slices.iter().filter(|slice| (slice.start_ns..slice.end_ns).contains(&at)).count();
        let fewest = (0..80).map(running).max().unwrap();
        prop_assert_eq!(count(&lay_out(&slices, 100, Packing::Nested)), fewest);
        slices.sort_by_key(|slice| slice.end_ns);
        prop_assert_eq!(count(&lay_out(&slices, window, Packing::Nested)), fewest);
        slices.sort_by_key(|slice| (slice.start_ns, Reverse(slice.end_ns)));
        prop_assert_eq!(count(&lay_out(&slices, window, Packing::Nested)), fewest);
    }
}

#[test]
fn nested_calls_share_a_lane_whichever_comes_first() {
    let mut calls =
        [(1, 2), (2, 3), (1, 4), (5, 5), (0, 9), (9, 10)].map(|(s, e)| slice(Category::CALL, 1, s, e));
    for window in 1..4 {
        assert_eq!(count(&lay_out(&calls, window, Packing::Nested)), 1);
        calls.reverse();
        assert_eq!(count(&lay_out(&calls, window, Packing::Nested)), 1);
    }
}

#[test]
fn forgotten_slices_are_not_drawn_over() {
    let end = 2 * MEMORY as i64;
    let mut calls: Vec<_> = (0..MEMORY as i64).map(|n| slice(Category::CALL, 1, 2 * n, 2 * n + 2)).collect();
    calls.extend([slice(Category::CALL, 1, -1, end), slice(Category::CALL, 1, 1, end + 1)]);
    assert!(lay_out(&calls, 1 << 12, Packing::Nested).ends_with(&[0, 0, 1]));
}

#[test]
fn a_pile_of_empty_slices_stays_shallow() {
    let markers = vec![slice(Category::SYNC, 1, 5, 5); 1000];
    let lanes = lay_out(&markers, 1000, Packing::Nested);
    assert_eq!(count(&lanes), 1000 / usize::from(MAX_DEPTH));
}
