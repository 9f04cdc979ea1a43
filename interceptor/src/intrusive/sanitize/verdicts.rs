//! Rations experiments: each situation is tried once, and its verdict then stands for its repeats.

use std::hash::{BuildHasher, Hash};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::intrusive::owned::Result;
use crate::sys::sync::lock;

pub const REPEATS: &str = "it repeats a launch that an experiment has cleared, with other data";
pub const NO_TIME: &str = "it is new, but experiments had already taken half of the time";

/// Past this many, all verdicts are forgotten, so that memory does not grow with the launches.
const MAX_VERDICTS: usize = 1 << 14;
/// An experiment may fail for a passing reason, so it is tried this often.
const MAX_FAILURES: u32 = 3;
/// A line of the program that is in a new situation each time gets this many experiments whatever they cost.
const GRANTED: u64 = 32;
const BYTES_PER_GRANT: usize = 256 << 10;

pub fn hash(parts: impl Hash) -> u64 {
    FixedState::default().hash_one(parts)
}

pub struct Verdict<T> {
    pub outcome: Result<T>,
    /// Whether it is that of an earlier experiment.
    pub is_recalled: bool,
}

/// What a verdict says of the launch at hand, or why that is unchecked. A fault that was found earlier stands for
/// its repeats, but an outcome that `is_clear` does not, since the data may differ.
pub fn conclusion<T>(verdict: Option<Verdict<T>>, is_clear: impl Fn(&T) -> bool) -> Result<T> {
    let Verdict { outcome, is_recalled } = verdict.ok_or(NO_TIME)?;
    let found = outcome?;
    if is_recalled && is_clear(&found) { Err(REPEATS.into()) } else { Ok(found) }
}

struct Known<T> {
    /// By situation, with how often that was tried.
    outcomes: HashMap<u64, (Result<T>, u32)>,
    /// How many experiments each site has had.
    counts: HashMap<u64, u64>,
    start: Instant,
    spent: Duration,
}

/// The answers to one sort of question.
pub struct Verdicts<T>(Mutex<Known<T>>);

impl<T> Default for Verdicts<T> {
    fn default() -> Self {
        let (outcomes, counts) = Default::default();
        Self(Mutex::new(Known { outcomes, counts, start: Instant::now(), spent: Duration::ZERO }))
    }
}

impl<T: Clone> Verdicts<T> {
    /// Runs `experiment` if this situation is new at this site. `None` if there is no time for it.
    pub fn ask(
        &self,
        site: impl Hash,
        situation: impl Hash,
        experiment: impl FnOnce() -> Result<T>,
    ) -> Option<Verdict<T>> {
        self.ask_by_size(site, situation, 0, experiment)
    }

    /// The same for a question that correct programs often raise. The more `bytes` its launch has, the fewer
    /// experiments are granted.
    pub fn ask_by_size(
        &self,
        site: impl Hash,
        situation: impl Hash,
        bytes: usize,
        experiment: impl FnOnce() -> Result<T>,
    ) -> Option<Verdict<T>> {
        let site = hash(site);
        let (key, mut known) = (hash((site, situation)), lock(&self.0));
        let tries = match known.outcomes.get(&key) {
            Some((outcome, tries)) if outcome.is_ok() || *tries >= MAX_FAILURES => {
                return Some(Verdict { outcome: outcome.clone(), is_recalled: true });
            }
            earlier => earlier.map_or(0, |(_, tries)| *tries),
        };
        let has_time = known.spent < known.start.elapsed() / 2;
        let count = known.counts.entry(site).or_default();
        if *count >= GRANTED && !has_time {
            return None;
        }
        *count += 1 + (bytes / BYTES_PER_GRANT) as u64;
        drop(known);

        let (start, outcome) = (Instant::now(), experiment());
        let mut known = lock(&self.0);
        known.spent += start.elapsed();
        if outcome.is_err() {
            // Mostly the kernel differs from run to run, and will in its next situation too.
            *known.counts.entry(site).or_default() += GRANTED / 2;
        }
        if known.outcomes.len() >= MAX_VERDICTS {
            known.outcomes.clear();
        }
        known.outcomes.insert(key, (outcome.clone(), tries + 1));
        Some(Verdict { outcome, is_recalled: false })
    }
}
