//! Maps a device's clock onto the host's.
//!
//! A command is queued between the entry to and the return from its enqueue call, and ends before it is
//! seen to be complete. A reading of the device's timer lies between two readings of ours. These
//! brackets leave a set of possible offsets and drifts: its middle maps the times, and its extent bounds
//! the error. Brackets that no line can satisfy mean that the clock jumped, and the fit starts again.

mod fit;
mod stamps;

use std::collections::VecDeque;

use fit::{Bracket, Fit, Side};
use stamps::{Judge, Quality};

/// How far the drift may wander from a straight line. Brackets loosen at this rate as they age.
const WANDER: f64 = 2e-6;
/// Room for the error of our own clock readings.
const SLACK_NS: i64 = 200;
const HISTORY: usize = 64;
const TIMER_READINGS: usize = 8;
/// How often the timer may contradict the commands, or the commands the history, before it is dropped.
const STRIKES: u32 = 3;

/// What is known of one finished command.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub call_start_ns: i64,
    pub call_end_ns: i64,
    /// When it was first known to be complete.
    pub seen_ns: i64,
    /// Queued, submit, start and end, on the device's clock.
    pub stamps: [u64; 4],
    /// Whether it does work, so that a fine timer must advance.
    pub takes_time: bool,
}

/// A sample's timestamps on the host's clock.
#[derive(Clone, Copy, Debug)]
pub struct Mapped {
    /// Queued, submit, start and end.
    pub times: [i64; 4],
    /// Whether only the start and the end are the driver's.
    pub partial: bool,
    pub error_ns: i64,
}

/// The estimator for one device.
#[derive(Debug, Default)]
pub struct Clock {
    judge: Judge,
    /// The tightest brackets of earlier windows, oldest first.
    history: Vec<[Bracket; 2]>,
    timer: VecDeque<[Bracket; 2]>,
    timer_strikes: u32,
    history_strikes: u32,
    fitted: bool,
    /// The largest error of any mapped time; `None` while nothing has been mapped.
    error_ns: Option<i64>,
}

impl Clock {
    pub fn new(reported_step_ns: u64) -> Self {
        Self { judge: Judge::new(reported_step_ns), ..Self::default() }
    }

    /// Takes a reading of the device's timer, made between two host times.
    pub fn timer_read(&mut self, device_ns: u64, before_ns: i64, after_ns: i64) {
        if self.timer.len() == TIMER_READINGS {
            self.timer.pop_front();
        }
        self.timer.push_back(self.between(device_ns, before_ns, device_ns, after_ns));
    }

    /// The method by which every time so far was mapped, and the bound on their error.
    pub fn verdict(&self) -> (&'static str, Option<i64>) {
        let method = if self.fitted { "fitted" } else { "timer" };
        (if self.error_ns.is_some() { method } else { "none" }, self.error_ns)
    }

    /// Whether the device's timer has contradicted its commands.
    pub fn timer_lied(&self) -> bool {
        self.timer_strikes > 0
    }

    /// Maps a window of samples, given in order of enqueue. `None` is a sample without usable times.
    pub fn map(&mut self, window: &[Sample]) -> Vec<Option<Mapped>> {
        window.iter().for_each(|sample| self.judge.observe(sample));
        let mut mapped = Vec::with_capacity(window.len());
        let mut fit = window.first().and_then(|first| self.recall(first.call_start_ns));
        // For each sample that is not mapped yet: by how much it misses its own enqueue call.
        let (mut misses, mut last_jump) = (Vec::new(), 0);
        while let Some(sample) = window.get(mapped.len() + misses.len()) {
            if self.judge.quality(sample) != Quality::Sound {
                misses.push(None);
                continue;
            }
            let [entered, seen, returned] = self.brackets(sample);
            let (index, fresh) = (mapped.len() + misses.len(), fit.is_none());
            let current = fit.get_or_insert_with(|| Fit::near(entered));
            if current.cut_both([entered, seen]) || fresh {
                // A driver may stamp QUEUED late, so this bracket alone does not show a jump.
                misses.push(Some(current.cut(returned).err().unwrap_or(0.)));
                continue;
            }
            // The clock has jumped, and the misses just before were its first sign.
            while mapped.len() + misses.len() > last_jump && misses.pop_if(|miss| *miss != Some(0.)).is_some()
            {
            }
            last_jump = index;
            self.close(fit.take(), &window[mapped.len()..], &misses, false, &mut mapped);
            misses.clear();
            self.history.clear();
        }
        self.close(fit, &window[mapped.len()..], &misses, true, &mut mapped);
        mapped
    }

    /// A timer that counts in steps shows a time up to one step after the clock reached it.
    fn between(&self, early_ns: u64, after_ns: i64, late_ns: u64, before_ns: i64) -> [Bracket; 2] {
        let after = Bracket { device_ns: early_ns, host_ns: after_ns, side: Side::After };
        let before = Bracket { device_ns: late_ns, host_ns: before_ns, side: Side::Before };
        [after.loosened(SLACK_NS + self.judge.step_ns()), before.loosened(SLACK_NS)]
    }

    /// Queued after the call began; ended before it was seen; queued before the call returned.
    fn brackets(&self, sample: &Sample) -> [Bracket; 3] {
        let [queued, _, _, end] = sample.stamps;
        let [entered, seen] = self.between(queued, sample.call_start_ns, end, sample.seen_ns);
        let [_, returned] = self.between(queued, sample.call_start_ns, queued, sample.call_end_ns);
        [entered, seen, returned]
    }

    /// The fit that the history gives, as far back as it agrees with itself.
    fn recall(&self, now_ns: i64) -> Option<Fit> {
        let mut fit = Fit::near(self.history.last()?[0]);
        (cut_by_aged(&mut fit, self.history.iter(), now_ns) > 0).then_some(fit)
    }

    /// Maps the samples that `fit` covers: as many as there are `misses`.
    fn close(
        &mut self,
        fit: Option<Fit>,
        samples: &[Sample],
        misses: &[Option<f64>],
        current: bool,
        out: &mut Vec<Option<Mapped>>,
    ) {
        let samples = &samples[..misses.len()];
        let (Some(mut fit), Some(last)) = (fit, samples.last()) else {
            return out.extend(samples.iter().map(|_| None));
        };
        self.remember(&fit, samples, misses);
        let mut timed = false;
        if current && self.timer_strikes < STRIKES && !self.timer.is_empty() {
            timed = cut_by_aged(&mut fit, self.timer.iter(), last.call_start_ns) > 0;
            if !timed {
                self.timer_strikes += 1;
                self.timer.clear();
            }
        }
        let (line, half_step_ns) = (fit.middle(), self.judge.step_ns() / 2);
        for (sample, miss) in samples.iter().zip(misses) {
            let times = sample.stamps.map(|stamp| fit.host_ns(line, stamp).saturating_add(half_step_ns));
            let spread = fit.error_ns(line, sample.stamps[2]).max(fit.error_ns(line, sample.stamps[3]));
            // A miss is the driver's lateness or our error; without a timer, nothing tells which.
            let doubt = miss.filter(|&miss| miss > 0. && !timed);
            let doubt = doubt.map_or(0., |miss| miss + (sample.call_end_ns - sample.call_start_ns) as f64);
            let error_ns = ((spread + doubt).ceil() as i64).saturating_add(half_step_ns + 1);
            let room =
                (sample.call_start_ns - error_ns.min(1_000_000))..=(sample.seen_ns + error_ns.min(1_000_000));
            let usable = match self.judge.quality(sample) {
                Quality::Sound => true,
                Quality::Partial => room.contains(&times[2]) && room.contains(&times[3]),
                Quality::Useless => false,
            };
            if usable {
                self.fitted |= !timed;
                self.error_ns = self.error_ns.max(Some(error_ns));
            }
            out.push(usable.then_some(Mapped { times, partial: miss.is_none(), error_ns }));
        }
    }

    /// Adds the tightest brackets of these samples to the history, which thins out with age.
    fn remember(&mut self, fit: &Fit, samples: &[Sample], misses: &[Option<f64>]) {
        let line = fit.middle();
        let mut tightest: [Option<(f64, Bracket)>; 2] = [None; 2];
        for (sample, miss) in samples.iter().zip(misses) {
            let Some(miss) = miss else { continue };
            for &bracket in &self.brackets(sample)[..if *miss > 0. { 2 } else { 3 }] {
                let (margin, best) = (fit.margin(bracket)(line), &mut tightest[bracket.side as usize]);
                if best.is_none_or(|(least, _)| margin < least) {
                    *best = Some((margin, bracket));
                }
            }
        }
        let [Some((_, after)), Some((_, before))] = tightest else { return };
        self.history_strikes = if misses.contains(&Some(0.)) { 0 } else { self.history_strikes + 1 };
        if self.history_strikes == STRIKES {
            self.history_strikes = 0;
            self.history.clear();
        }
        if self.history.len() == HISTORY {
            let mut index = 0..;
            self.history.retain(|_| index.next().is_some_and(|index| index >= HISTORY / 2 || index % 2 == 0));
        }
        self.history.push([after, before]);
    }
}

/// Cuts by pairs from the newest back to the first that contradicts the fit, and says how many did cut.
fn cut_by_aged<'a>(
    fit: &mut Fit,
    pairs: impl DoubleEndedIterator<Item = &'a [Bracket; 2]>,
    now_ns: i64,
) -> usize {
    let aged = |bracket: Bracket| bracket.loosened((now_ns.abs_diff(bracket.host_ns) as f64 * WANDER) as i64);
    pairs.rev().take_while(|pair| fit.cut_both(pair.map(aged))).count()
}
