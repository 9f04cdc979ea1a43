//! Damaged recordings give what they still hold, and say so.

use clscope_core::key;
use clscope_core::recording::format::frame;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::synthetic::{MS, PLAIN, Recorder, notes, read, seeded, tally};
use crate::timeline::{run, steps};

/// Two calls, each in a frame of its own, and where the first of those frames starts.
fn two_calls() -> (Vec<u8>, usize) {
    let start = {
        let mut recorder = Recorder::new(2, 1);
        recorder.sync(1);
        recorder.bytes().len()
    };
    let mut recorder = Recorder::new(2, 1);
    recorder.sync(1);
    (0..2).for_each(|thread| recorder.record(thread, PLAIN, MS, 2 * MS, |body| body));
    recorder.sync(3 * MS);
    (recorder.bytes(), start)
}

#[test]
fn a_torn_frame_costs_only_its_own_records() {
    let (mut bytes, start) = two_calls();
    assert_eq!(read(&bytes).unwrap().slices().len(), 2);
    bytes.drain(start + 32..start + 56);
    let trace = read(&bytes).unwrap();
    assert_eq!((trace.slices().len(), tally(&trace, key::LOST)), (1, 1));
    assert!(notes(&trace).contains(&format!("damaged at byte {start}")));
}

#[test]
fn another_file_or_a_later_format_is_refused() {
    assert_eq!(read(&[b'{'; 64]).unwrap_err().to_string(), "run.clrec: this is not a clscope recording");
    let (mut bytes, _) = two_calls();
    bytes[8..10].copy_from_slice(&(frame::VERSION + 1).to_le_bytes());
    assert!(read(&bytes).unwrap_err().to_string().contains("needs a newer clscope"));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_file_cut_short_gives_no_more_than_the_whole(steps in steps(), words in 1..400usize, odd in 1..8usize) {
        let (bytes, _) = run(&steps);
        let cut = read(&bytes[..bytes.len() - 8 * words - odd]).unwrap();
        prop_assert!(cut.slices().len() <= read(&bytes).unwrap().slices().len());
        prop_assert!(notes(&cut).contains("cut short"));
    }

    #[test]
    fn changed_words_give_well_formed_slices(steps in steps(), changes in vec((any::<Index>(), 0..64u32, any::<bool>()), 1..12)) {
        let mut words: Vec<u64> = run(&steps).0.chunks(8).map(bytemuck::pod_read_unaligned).collect();
        let used: Vec<_> = (2..words.len()).filter(|&index| words[index] != 0).collect();
        for (place, bit, all_higher) in changes {
            words[*place.get(&used)] ^= (if all_higher { u64::MAX } else { 1 }) << bit;
        }
        for event in read(bytemuck::cast_slice(&words)).unwrap().batch.events {
            prop_assert!(!event.is_slice() || event.start_ns <= event.end_ns);
        }
    }
}
