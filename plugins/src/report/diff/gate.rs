//! Decides what the changes mean: for each kernel, for the parts of the whole, and overall.

use super::change::{Change, Drift, Range, SEVERAL_RUNS, median};
use super::cost::Cost;
use super::drift::Machine;
use super::missing::{Missing, partial_sides};
use super::pairing::{Pair, pairs};
use super::processor_time::ProcessorTime;
use super::timings::{Kernel, Timings};

/// A change of less than this part of the run, from its first kernel on, is a trifle.
const TRIFLE: f64 = 0.01;
/// Other work on a GPU may cost a run this many times what its commands are seen to wait. It also interrupts long
/// launches, and slows the calls that set the device up.
const COST_PER_STALL: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Slower,
    Faster,
    /// Shown to be within the threshold.
    Same,
    Unclear,
    New,
    Gone,
    /// A run has only estimates of its times.
    Estimated,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        ["slower", "faster", "same", "unclear", "new", "gone", "estimated"][self as usize]
    }

    /// The verdict on these changes of one thing, of which the first that shows a direction decides.
    fn on(changes: &[Change], threshold: f64) -> Self {
        if !changes.is_empty() && changes.iter().all(|change| change.is_within(threshold)) {
            return Self::Same;
        }
        match changes.iter().find(|change| change.least > 0.0 || change.most < 0.0) {
            Some(change) if change.least > 0.0 => Self::Slower,
            Some(_) => Self::Faster,
            None => Self::Unclear,
        }
    }
}

/// Where a kernel stands with the threshold. The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Shown to be slower by more than the threshold.
    Beyond,
    /// It may be.
    Undecided,
    /// It grew or is new, but kernels that are gone make up for that.
    Offset,
    Passed,
    /// Whatever changed is too little to matter to the run.
    Trifling,
}

impl Standing {
    fn of(change: Change, threshold: f64) -> Self {
        match change {
            Change { least, .. } if least > threshold => Self::Beyond,
            Change { most, .. } if most > threshold => Self::Undecided,
            _ => Self::Passed,
        }
    }
}

pub struct JudgedKernel<'a> {
    pub pair: Pair<'a>,
    pub launch: Option<Change>,
    /// If launches are missing, it is there only if it shows a slowdown all the same.
    pub total: Option<Change>,
    /// Whether only the processor time shows that its total has grown by so much.
    pub is_shown_by_processor_time: bool,
    pub verdict: Verdict,
    pub standing: Standing,
}

/// A part of the whole, such as the transfers.
pub struct Part {
    pub name: &'static str,
    pub costs: [Vec<Cost>; 2],
    pub change: Change,
    pub verdict: Verdict,
}

pub struct Judgement<'a> {
    pub sides: [&'a [Timings]; 2],
    pub threshold: f64,
    /// Whether the user set the threshold as a limit.
    pub is_gate: bool,
    /// How much slower the machine itself was for each side.
    pub host_drift: Drift,
    /// A change of less than this does not matter to the run.
    trifle_ns: f64,
    pub kernels: Vec<JudgedKernel<'a>>,
    pub length: Part,
    pub kernel_time: Part,
    pub other_parts: [Part; 3],
}

/// What these kernels cost together in each run of each side.
fn pooled<'a>(pairs: impl IntoIterator<Item = &'a Pair<'a>>, sides: [&[Timings]; 2]) -> [Vec<Cost>; 2] {
    let mut costs = sides.map(|runs| vec![Cost::default(); runs.len()]);
    for pair in pairs {
        for (cost, kernel) in costs.iter_mut().flatten().zip(pair.runs.iter().flatten()) {
            *cost = kernel.map_or(*cost, |kernel| cost.plus(kernel.cost));
        }
    }
    costs
}

/// This cost of each run, with what other work on a GPU may have added to it beyond the other side's runs.
fn beside_rivals(sides: [&[Timings]; 2], cost: fn(&Timings) -> Cost) -> [Vec<Cost>; 2] {
    [(sides[0], sides[1]), (sides[1], sides[0])].map(|(runs, others)| {
        let usual_ns = median(others.iter().map(|run| run.stalled_ns));
        let added_ns = |run: &Timings| COST_PER_STALL * (run.stalled_ns - usual_ns).max(0.0);
        runs.iter()
            .map(|run| Cost { borrowed_ns: cost(run).borrowed_ns + added_ns(run), ..cost(run) })
            .collect()
    })
}

/// The part of a run's length in which no command ran.
fn host_share(run: &Timings) -> f64 {
    ((run.host.work.ns as f64 + run.builds.work.ns as f64) / run.length.work.ns.max(1) as f64).min(1.0)
}

/// What a change is judged by, beside its own times.
#[derive(Clone, Copy)]
struct Evidence {
    drift: Drift,
    least_by_processor_time: Option<f64>,
    room_in_processor_time: Range,
}

impl<'a> Judgement<'a> {
    pub fn new(sides: [&'a [Timings]; 2], threshold: f64, is_gate: bool) -> Self {
        // A busy machine lengthens a run, and must not make a real change look small.
        let working_ns = |run: &Timings| run.working_ns as f64 / run.load.unwrap_or_default().stretch();
        let trifle_ns = TRIFLE * sides[0].iter().map(working_ns).reduce(f64::min).unwrap_or(0.0);
        let pairs = pairs(sides);
        let machine = Machine::new(sides, &pairs);
        let (all, host_drift) = (pooled(&pairs, sides), machine.for_host());
        let processor_time = ProcessorTime::new(sides, &pairs, &all, host_drift);
        let evidence = Vec::from_iter(pairs.iter().map(|pair| {
            let drift = machine.for_kernel(pair);
            let matters = pair.kernels(1).any(|kernel| kernel.work.ns as f64 >= trifle_ns);
            let processor_time = processor_time.as_ref().filter(|_| matters);
            Evidence {
                drift,
                least_by_processor_time: processor_time.and_then(|it| it.least_of_kernel(pair)),
                room_in_processor_time: processor_time
                    .map_or(Range::ANY, |it| it.room_for(std::slice::from_ref(pair))),
            }
        }));
        let drift = machine.for_kernels(&pairs);
        let of_kernels = Evidence {
            drift,
            least_by_processor_time: processor_time.as_ref().map(ProcessorTime::least_of_whole),
            room_in_processor_time: processor_time.map_or(Range::ANY, |it| it.room_for(&pairs)),
        };
        let of_part = |host_share| Evidence {
            drift: machine.for_part(&pairs, host_share),
            least_by_processor_time: None,
            room_in_processor_time: Range::ANY,
        };

        let part = |name, costs: [Vec<Cost>; 2], evidence: Evidence, missing| {
            let change = Change::of_total(&costs, evidence.drift, missing)
                .shown_within(evidence.room_in_processor_time)
                .at_least(evidence.least_by_processor_time);
            Part { name, costs, change, verdict: Verdict::on(&[change], threshold) }
        };
        let total = |name, costs, evidence| {
            let missing = Missing::of(&costs, sides);
            part(name, costs, evidence, missing)
        };
        // A partial run may have idled until it was stopped, and the commands that it lacks look like host time.
        let is_partial = partial_sides(sides).contains(&true);
        let missing_from_length = if is_partial { Missing::UNBOUNDED } else { Missing::Nothing };
        let of_runs = |cost: fn(&Timings) -> Cost| sides.map(|runs| runs.iter().map(cost).collect());
        let mut judgement = Self {
            sides,
            threshold,
            is_gate,
            host_drift,
            trifle_ns,
            kernels: Vec::new(),
            length: part(
                "length",
                beside_rivals(sides, |run| run.length),
                of_part(median(sides[0].iter().map(host_share))),
                missing_from_length,
            ),
            kernel_time: total("kernel time", all, of_kernels),
            other_parts: [
                total("transfers", of_runs(|run| run.transfers), of_part(0.0)),
                total("builds", of_runs(|run| run.builds), of_part(1.0)),
                part("host time", beside_rivals(sides, |run| run.host), of_part(1.0), missing_from_length),
            ],
        };
        if sides.iter().copied().flatten().flat_map(|run| &run.kernels).any(Kernel::is_estimated) {
            judgement.kernel_time.verdict = Verdict::Estimated;
        }
        judgement.kernels =
            pairs.into_iter().zip(evidence).map(|(pair, evidence)| judgement.judge(pair, evidence)).collect();
        judgement.weigh_replacements(drift);
        judgement
    }

    fn judge(&self, pair: Pair<'a>, evidence: Evidence) -> JudgedKernel<'a> {
        let trifle_ns = self.trifle_ns;
        let [before, after] = [0, 1].map(|side| Vec::from_iter(pair.kernels(side)));
        let [before_ns, after_ns] =
            [&before, &after].map(|side| median(side.iter().map(|it| it.work.ns as f64)));
        let unjudged = match (before.is_empty(), after.is_empty()) {
            (true, _) => Some((Verdict::New, Standing::Passed)),
            (_, true) => Some((Verdict::Gone, Standing::Passed)),
            _ if before.iter().chain(&after).any(|it| it.is_estimated()) => {
                Some((Verdict::Estimated, Standing::Undecided))
            }
            _ if before.iter().chain(&after).any(|it| it.work.count == 0) => {
                Some((Verdict::Unclear, Standing::Undecided))
            }
            _ => None,
        };
        if let Some((verdict, standing)) = unjudged {
            let standing = if before_ns.max(after_ns) < trifle_ns { Standing::Trifling } else { standing };
            return JudgedKernel {
                pair,
                launch: None,
                total: None,
                is_shown_by_processor_time: false,
                verdict,
                standing,
            };
        }

        let launch = Change::of_launch([&before, &after], evidence.drift);
        let costs = pooled([&pair], self.sides);
        let missing = Missing::of(&costs, self.sides);
        let by_durations = Some(Change::of_total(&costs, evidence.drift, missing))
            .filter(|total| missing == Missing::Nothing || total.least > 0.0);
        let [launch, by_durations] = [launch, by_durations]
            .map(|change| change.map(|it| it.shown_within(evidence.room_in_processor_time)));
        let total = by_durations.map(|total| total.at_least(evidence.least_by_processor_time));
        let is_beyond = |change: Option<Change>| change.is_some_and(|it| it.least > self.threshold);
        let is_shown_by_processor_time = is_beyond(total) && !is_beyond(by_durations) && !is_beyond(launch);
        let changes = Vec::from_iter(total.into_iter().chain(launch));
        let verdict = Verdict::on(&changes, self.threshold);
        // Fewer but longer launches are no regression if they take less in all.
        let gained = total.is_some_and(|total| total.most < 0.0);
        let standing_by = |change: &Change| match Standing::of(*change, self.threshold) {
            _ if change.least.abs().max(change.most.abs()) * before_ns < trifle_ns => Standing::Trifling,
            _ if gained || change.most * before_ns < trifle_ns => Standing::Passed,
            Standing::Beyond if change.observed.max(change.least) * before_ns < trifle_ns => {
                Standing::Undecided
            }
            standing => standing,
        };
        let [count_before, count_after] =
            [&before, &after].map(|side| median(side.iter().map(|it| it.work.count as f64)));
        let is_batched = count_after < count_before && total.is_some_and(|total| total.observed < -TRIFLE);
        let judged = total.iter().chain(launch.iter().filter(|_| !is_batched));
        let standing = judged.map(standing_by).min().unwrap_or(Standing::Undecided);
        JudgedKernel { pair, launch, total, is_shown_by_processor_time, verdict, standing }
    }

    /// Kernels that are fused, split or renamed can only be judged together: those that are gone, against those
    /// that are new or have grown. New ones that replace nothing are judged by the kernel time as a whole.
    fn weigh_replacements(&mut self, drift: Drift) {
        let matters = |kernel: &JudgedKernel, verdict| {
            kernel.verdict == verdict && kernel.standing != Standing::Trifling
        };
        let has_grown =
            |kernel: &JudgedKernel| kernel.verdict == Verdict::Slower && kernel.standing < Standing::Offset;
        // Each of many kernels may be a trifle while their sum is not.
        let gone = self.kernels.iter().filter(|kernel| kernel.verdict == Verdict::Gone);
        let gone_ns: f64 =
            gone.map(|kernel| median(kernel.pair.kernels(0).map(|it| it.work.ns as f64))).sum();
        let are_any_gone = gone_ns > 0.0 && gone_ns >= self.trifle_ns;
        let is_replaced = |kernel: &JudgedKernel| {
            matches!(kernel.verdict, Verdict::New | Verdict::Gone) || has_grown(kernel)
        };
        let replaced =
            pooled(self.kernels.iter().filter(|it| is_replaced(it)).map(|it| &it.pair), self.sides);
        let missing = Missing::of(&replaced, self.sides);
        let change =
            if are_any_gone { Change::of_total(&replaced, drift, missing) } else { self.kernel_time.change };
        let can_tell = self.kernel_time.verdict != Verdict::Estimated;
        let together = if can_tell { Standing::of(change, self.threshold) } else { Standing::Undecided };
        let together = if together == Standing::Passed && are_any_gone { Standing::Offset } else { together };
        for kernel in &mut self.kernels {
            // A kernel that seems gone may only be missing, and that doubt is too little to excuse slower launches.
            let has_slower_launches = kernel.launch.is_some_and(|launch| launch.least > self.threshold);
            let can_be_offset = can_tell && (missing == Missing::Nothing || !has_slower_launches);
            if matters(kernel, Verdict::New) {
                kernel.standing = together;
            } else if are_any_gone && can_be_offset && has_grown(kernel) {
                kernel.standing = kernel.standing.max(together);
            }
        }
    }

    pub fn standing(&self, standing: Standing) -> impl Iterator<Item = &JudgedKernel<'a>> {
        self.kernels.iter().filter(move |kernel| kernel.standing == standing)
    }

    /// Whether a part of the whole is shown to be slower by more than the threshold, and by more than a trifle.
    pub fn is_beyond(&self, part: &Part) -> bool {
        let before_ns = median(part.costs[0].iter().map(|cost| cost.work.ns as f64));
        let after_ns = median(part.costs[1].iter().map(|cost| cost.work.ns as f64));
        let growth_ns = (after_ns - before_ns).max(part.change.least * before_ns);
        part.verdict == Verdict::Slower && part.change.least > self.threshold && growth_ns >= self.trifle_ns
    }

    /// Whether the run's length can fail the gate. A single run may just have found the caches cold.
    pub fn judges_length(&self) -> bool {
        self.sides.iter().all(|runs| runs.len() >= SEVERAL_RUNS)
    }

    /// The parts of the whole that fail the gate, though no kernel does by itself.
    pub fn failing_parts(&self) -> Vec<&Part> {
        let is_explained = self.standing(Standing::Beyond).next().is_some();
        let judged = [Some(&self.kernel_time), self.judges_length().then_some(&self.length)];
        judged
            .into_iter()
            .flatten()
            .filter(|part| self.is_gate && !is_explained && self.is_beyond(part))
            .collect()
    }

    /// The names of what fails the gate.
    pub fn regressions(&self) -> Vec<&'a str> {
        let kernels = self.standing(Standing::Beyond).filter(|_| self.is_gate).map(|kernel| kernel.pair.name);
        kernels.chain(self.failing_parts().into_iter().map(|part| part.name)).collect()
    }

    /// Whether the gate's answer means something. Runs without a measured kernel in common may be of unrelated
    /// programs, so they pass only with a proven gain.
    pub fn is_comparable(&self) -> bool {
        let is_shared = |kernel: &JudgedKernel| {
            let is_measured = kernel.pair.runs.iter().flatten().flatten().all(|it| !it.sizes.is_empty());
            is_measured && !matches!(kernel.verdict, Verdict::New | Verdict::Gone)
        };
        let is_decided = || self.verdict() == Verdict::Faster || !self.regressions().is_empty();
        self.are_all_runs_measured() && (self.kernels.iter().any(is_shared) || is_decided())
    }

    fn are_all_runs_measured(&self) -> bool {
        let is_measured = |run: &Timings| run.kernels.iter().any(|kernel| !kernel.sizes.is_empty());
        self.sides.iter().copied().flatten().all(is_measured)
    }

    /// The verdict on the change as a whole.
    pub fn verdict(&self) -> Verdict {
        if self.standing(Standing::Beyond).next().is_some()
            || self.is_beyond(&self.length)
            || self.is_beyond(&self.kernel_time)
        {
            Verdict::Slower
        } else if self.standing(Standing::Undecided).next().is_some()
            || self.length.verdict == Verdict::Slower
            || !self.are_all_runs_measured()
        {
            Verdict::Unclear
        } else {
            match self.kernel_time.verdict {
                Verdict::Same if self.length.verdict == Verdict::Faster => Verdict::Faster,
                Verdict::Estimated => Verdict::Unclear,
                verdict => verdict,
            }
        }
    }
}
