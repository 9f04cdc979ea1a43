//! A recording whose head was given up, in a ring or to free the disk, is read from its first checkpoint.

use clscope_core::recording::format::checkpoint::Checkpoint;
use clscope_core::recording::format::chunk::{self, Head};
use clscope_core::recording::format::field::{self, Body};
use clscope_core::recording::format::record;
use clscope_core::testing::Trace;
use clscope_core::{Flags, key};

use crate::synthetic::{
    ENQUEUE, FINISH, MS, Recorder, commands, device, file_of, long_record, notes, origin, read, tally,
};

const ROUNDS: i64 = 40;
/// Those of the thread, the device, two queues, the kernel, the stuck command, and each round's launch and result.
const RECORDS: i64 = 6 + 2 * ROUNDS;

fn queue(body: &mut Body, handle: u64) -> &mut Body {
    body.number(field::QUEUE, handle).number(field::DEVICE, 1)
}

fn kernel(body: &mut Body) -> &mut Body {
    body.number(field::KERNEL, 9).text(field::NAME, "blur")
}

fn launch(body: &mut Body, queue: u64, key: u64) -> &mut Body {
    body.number(field::QUEUE, queue).number(field::KERNEL, 9).number(field::COMMAND, key)
}

/// A run that launches a kernel each millisecond, beside one that never ends, and is killed while it waits.
fn service() -> Vec<(Head, Vec<u64>)> {
    let mut recorder = Recorder::new(1, 1);
    (1..3).for_each(|handle| recorder.record(0, record::QUEUE, 0, 0, |body| queue(body, handle)));
    recorder.record(0, record::KERNEL, 0, 0, kernel);
    recorder.record(0, ENQUEUE, 100, 200, |body| launch(body, 2, 2));
    let state = [
        long_record(record::THREAD, 0, 0, |body| body),
        long_record(record::DEVICE, 0, 0, |body| device(body, 1)),
        long_record(record::QUEUE, 0, 0, |body| queue(body, 1)),
        long_record(record::QUEUE, 0, 0, |body| queue(body, 2)),
        long_record(record::KERNEL, 0, 0, kernel),
        long_record(ENQUEUE, 100, 200, |body| launch(body, 2, 2)),
    ];
    for round in 1..=ROUNDS {
        let (at, key) = (round * MS, round as u64 * 8 + 2);
        recorder.record(0, ENQUEUE, at, at + 2000, |body| launch(body, 1, key));
        recorder.done(key, [1000, 1000, 3000, 8000].map(|ns| (at + ns) as u64), at + 20_000);
        recorder.sync(at + 30_000);
        if round % 5 == 0 {
            recorder.checkpoint(at + 40_000, &state);
        }
    }
    recorder.hang(0, FINISH, (ROUNDS + 1) * MS);
    recorder.gone(100 * MS);
    recorder.chunks()
}

fn start(fields: &Body) -> Vec<u8> {
    file_of(&[(Head::new(chunk::START, 0, 0), fields.0.clone())])
}

fn ring(capacity: usize) -> Vec<u8> {
    let (mut ring, mut position) = (vec![0; capacity], 0);
    for (head, payload) in service().into_iter().skip(1) {
        for byte in file_of(&[(Head { ring_position: position as u64, ..head }, payload)]) {
            ring[position % capacity] = byte;
            position += 1;
        }
    }
    [start(origin().number(field::RING, capacity as u64)), ring].concat()
}

/// Checks that the trace has the last rounds and what was stuck, and returns how many rounds.
fn rounds_in(trace: &Trace) -> i64 {
    let commands = commands(trace);
    assert!(commands.iter().all(|command| trace.cx.name(command.name) == "blur"));
    assert_eq!((commands[0].start_ns, commands[0].flags.contains(Flags::UNFINISHED)), (100, true));
    for (command, round) in commands[1..].iter().rev().zip((1..=ROUNDS).rev()) {
        assert_eq!((command.start_ns / MS, command.duration_ns()), (round, 5000));
    }
    assert_eq!(trace.slices().last(), Some(&("finish", (ROUNDS + 1) * MS, 100 * MS)));
    commands.len() as i64 - 1
}

#[test]
fn a_ring_gives_the_last_moments_wherever_its_seam_falls() {
    for capacity in (6000..9000).step_by(8 * 13) {
        let trace = read(&ring(capacity)).unwrap();
        let rounds = rounds_in(&trace);
        assert!((10..ROUNDS).contains(&rounds), "{rounds} rounds in {capacity} bytes");
        assert_eq!((tally(&trace, key::OVERWRITTEN), tally(&trace, key::LOST)), (RECORDS - 2 * rounds, 0));
        assert_eq!(notes(&trace).lines().filter(|note| !note.contains("killed")).count(), 1);
        assert!(notes(&trace).contains("only the end of the run"));
    }
}

#[test]
fn a_ring_that_is_not_full_has_everything_once() {
    let trace = read(&ring(1 << 16)).unwrap();
    assert_eq!((rounds_in(&trace), tally(&trace, key::OVERWRITTEN)), (ROUNDS, 0));
}

#[test]
fn damage_in_a_ring_is_not_taken_for_its_seam() {
    let mut bytes = ring(1 << 16);
    bytes[5000] ^= 1;
    assert!(notes(&read(&bytes).unwrap()).contains("damaged"));
}

#[test]
fn a_missing_head_is_lost_unless_it_was_given_up() {
    let mut rest = file_of(&service()[1..]);
    rest[..8192].fill(0);
    let freed = read(&[start(origin().flag(field::TRIMMED, true)), rest.clone()].concat()).unwrap();
    let missing = RECORDS - 2 * rounds_in(&freed);
    assert_eq!((tally(&freed, key::OVERWRITTEN), tally(&freed, key::LOST)), (missing, 0));
    assert!(!notes(&freed).contains("damaged"));

    let damaged = read(&[start(&origin()), rest].concat()).unwrap();
    assert_eq!((tally(&damaged, key::OVERWRITTEN), tally(&damaged, key::LOST)), (0, missing));
    assert!(notes(&damaged).contains("damaged"));
}

#[test]
fn a_checkpoint_keeps_a_kernel_whose_handle_was_reused_only_while_its_command_is_pending() {
    let named = |name, at| {
        long_record(record::KERNEL, at, at, |body| body.number(field::KERNEL, 9).text(field::NAME, name))
    };
    let (blur, sharpen) = (named("blur", 100), named("sharpen", 300));
    let pending = long_record(ENQUEUE, 200, 210, |body| launch(body, 1, 2));
    let done =
        long_record(record::DONE, 400, 400, |body| body.list(field::RESULTS, [2, 1, 1, 1, 1].into_iter()));
    let mut checkpoint = Checkpoint::new(100);
    (0..2).for_each(|_| checkpoint.add_stream());
    // The streams are written in another order than that of their records' times.
    checkpoint.follow(1, 1, &sharpen);
    checkpoint.follow(0, 2, &[&blur[..], &pending].concat());
    assert_eq!(kept_after(&mut checkpoint, &sharpen), [&blur[..], &pending, &sharpen].concat());
    // The result is later than the last sync.
    checkpoint.follow(1, 1, &done);
    assert_eq!(kept_after(&mut checkpoint, &sharpen), sharpen);
}

#[test]
fn the_names_of_pending_commands_count_towards_their_limit() {
    let mut checkpoint = Checkpoint::new(1000);
    checkpoint.add_stream();
    let mut last = Vec::new();
    for at in (10..).step_by(10).take(100) {
        let name = "k".repeat(800);
        let named = long_record(record::KERNEL, at, at, |body| {
            body.number(field::KERNEL, 9).text(field::NAME, &name)
        });
        last = long_record(ENQUEUE, at + 1, at + 2, |body| launch(body, 1, at as u64));
        checkpoint.follow(0, 2, &[&named[..], &last].concat());
    }
    // The last kernel with the handle is kept in any case.
    assert!((900..1200).contains(&kept_after(&mut checkpoint, &last).len()));
}

/// The records of a checkpoint that follows a sync at the end of `last`.
fn kept_after(checkpoint: &mut Checkpoint, last: &[u64]) -> Vec<u64> {
    checkpoint.sync(last[2], 0);
    let mut fields = Body::default();
    checkpoint.describe(&mut fields);
    let streams = field::decode(&fields.0).filter(|(name, _)| *name == field::STREAM);
    streams.flat_map(|(_, stream)| stream.as_list().unwrap()[2..].to_vec()).collect()
}

#[test]
fn a_checkpoint_keeps_a_result_whose_command_has_not_been_written_yet() {
    let done = long_record(record::DONE, 400, 400, |body| body.list(field::RESULTS, [2; 5].into_iter()));
    let mut checkpoint = Checkpoint::new(100);
    (0..2).for_each(|_| checkpoint.add_stream());
    checkpoint.follow(1, 1, &done);
    assert_eq!(kept_after(&mut checkpoint, &long_record(ENQUEUE, 0, 100, |body| body)), done);
    checkpoint.follow(0, 1, &long_record(ENQUEUE, 200, 210, |body| launch(body, 1, 2)));
    assert!(kept_after(&mut checkpoint, &done).is_empty());
}

#[test]
fn a_user_event_is_forgotten_once_a_finished_command_has_had_its_handle() {
    let user_event = |at| long_record(FINISH, at, at, |body| body.number(field::EVENT, 7));
    let command = long_record(ENQUEUE, 200, 210, |body| launch(body, 1, 2).number(field::EVENT, 7));
    let done = long_record(record::DONE, 400, 400, |body| body.list(field::RESULTS, [2; 5].into_iter()));
    for (at, kept) in [(100, vec![]), (300, user_event(300))] {
        let mut checkpoint = Checkpoint::new(100);
        (0..2).for_each(|_| checkpoint.add_stream());
        checkpoint.follow(0, 2, &[&command[..], &done].concat());
        checkpoint.follow(1, 1, &user_event(at));
        assert_eq!(kept_after(&mut checkpoint, &done), kept);
    }
}
