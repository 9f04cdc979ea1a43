//! The steps that came too late for their turn in one reading of a run, so that a second can take them in time.

use clscope_core::{Name, TrackId};
use foldhash::HashMap;

use super::step::Step;

/// How many are kept. Any others are late in the second reading too.
const MAX_KEPT: usize = 1 << 16;

/// What tells a step from the others, in each reading.
type Identity = (i64, i64, u64, Name, TrackId);

fn identity(step: &Step) -> Identity {
    (step.start_ns, step.end_ns, step.id, step.name, step.source)
}

#[derive(Default)]
pub struct Late {
    pub steps: Vec<Step>,
    /// Whether a command was late. A range or a call can take its place afterwards.
    pub has_command: bool,
    /// How many steps of each identity were known from the first reading, and have not come in this one.
    foreseen: HashMap<Identity, u32>,
    /// A sum over all steps, late or not, which tells whether two readings were of the same run.
    checksum: u64,
}

impl Late {
    /// The state at the start of a second reading.
    pub fn foreseeing(steps: &[Step]) -> Self {
        let mut late = Self::default();
        steps.iter().for_each(|step| *late.foreseen.entry(identity(step)).or_default() += 1);
        late
    }

    /// Takes each step as it comes, and says whether it was known already.
    #[inline]
    pub fn was_foreseen(&mut self, step: &Step) -> bool {
        let parts =
            [step.start_ns as u64, step.end_ns as u64, step.id, step.name.0.into(), step.source.0.into()];
        self.checksum = parts.into_iter().fold(self.checksum, u64::wrapping_add);
        if self.foreseen.is_empty() {
            return false;
        }
        let count = self.foreseen.get_mut(&identity(step)).filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_some()
    }

    pub fn keep(&mut self, step: &Step) {
        self.has_command |= step.is_command();
        if self.steps.len() < MAX_KEPT {
            self.steps.push(step.clone());
        }
    }

    /// Whether this reading was given the same steps as the `first`.
    pub fn repeats(&self, first: &Self) -> bool {
        self.checksum == first.checksum && self.foreseen.values().all(|&count| count == 0)
    }
}
