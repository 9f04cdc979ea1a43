//! What is known of each call stack.

use clscope_core::{Name, StackId};
use foldhash::HashMap;

use crate::frames::NO_STACK;
use crate::report::span::{Span, Spent, Worst};
use crate::work::grow;

/// A stack, and the kernel that it launched or the function that it called.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub stack: StackId,
    pub name: Name,
    /// The hash of a kernel's program.
    pub program: Option<u64>,
}

/// What a site cost. A transfer is both a call and a command.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub commands: Spent,
    pub calls: Spent,
    /// The time of the calls that waited for a device or for a build.
    pub blocked_ns: u64,
    /// How long devices idled while the host was on its way here, or in the call.
    pub idle_ns: u64,
    pub is_build: bool,
}

impl Cost {
    /// The commands or the calls, whichever took longer.
    pub fn longer(&self) -> &Spent {
        if self.calls.work.ns > self.commands.work.ns { &self.calls } else { &self.commands }
    }

    /// How often it happened, also if a filter took the calls or the commands.
    pub fn count(&self) -> u64 {
        self.calls.work.count.max(self.commands.work.count)
    }
}

/// The costs of a whole run.
#[derive(Default)]
pub struct Sites {
    pub costs: HashMap<Site, Cost>,
    /// How long devices idled while the thread that they waited for was in each stack, outside OpenCL.
    pub host_code: ByStack,
    /// How many samples each of those times rests on.
    pub host_samples: ByStack,
    /// The longest stretch between two calls in which each of those stacks was sampled.
    pub host_longest: HashMap<StackId, Worst>,
    /// All such time, whether it was sampled or not.
    pub host_ns: u64,
}

impl Sites {
    /// Where the host is best seen running any of these stacks.
    pub fn host_place(&self, stacks: &[StackId]) -> Option<Span> {
        let mut longest = Worst::default();
        stacks.iter().filter_map(|stack| self.host_longest.get(stack)).for_each(|it| longest.merge(*it));
        longest.span()
    }
}

/// A count or a time for each stack.
#[derive(Clone, Default)]
pub struct ByStack(HashMap<StackId, u64>);

impl ByStack {
    #[inline]
    pub fn add(&mut self, stack: StackId, weight: u64) {
        if stack != NO_STACK && weight > 0 {
            grow(self.0.entry(stack).or_default(), weight);
        }
    }

    pub fn get(&self, stack: StackId) -> u64 {
        self.0.get(&stack).copied().unwrap_or(0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (StackId, u64)> {
        self.0.iter().map(|(&stack, &weight)| (stack, weight))
    }

    pub fn heaviest(&self) -> Option<StackId> {
        self.iter().max_by_key(|&(stack, weight)| (weight, stack)).map(|(stack, _)| stack)
    }
}
