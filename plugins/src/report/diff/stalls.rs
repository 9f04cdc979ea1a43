//! Notices that other work takes turns on a device, from how long commands waited for it while it seemed free.

use clscope_core::{Event, Fields, Flags, Value, key};

use crate::work::{COMPILING_NS, Work, between, grow, sum};

/// A free device starts a command in less time than this.
const STALL_NS: u64 = 128_000;
/// Fewer stalls than this may be chance.
const SEVERAL: u64 = 5;
/// Stalls that are shorter than the usual one make up less than the time of all divided by this.
const SHORTER: u64 = 10;

/// The stalls of one device.
#[derive(Default)]
pub struct Stalls {
    /// When its last command ended.
    free_from_ns: Option<i64>,
    /// By the power of two of their length.
    by_length: Vec<Work>,
    /// The waits that were long enough for the driver to compile a kernel.
    pub compiling_ns: u64,
}

impl Stalls {
    /// Takes the next command. Its wait does not count if it `may_compile`.
    pub fn add(&mut self, command: &Event, fields: &Fields, may_compile: bool) {
        let free_from_ns = self.free_from_ns.unwrap_or(i64::MIN);
        self.free_from_ns = Some(free_from_ns.max(command.end_ns));
        let Some(Value::Time(submit_ns)) = fields.get(command, key::SUBMIT_NS) else { return };
        let waited_ns = between(submit_ns.max(free_from_ns), command.start_ns);
        if waited_ns > COMPILING_NS {
            grow(&mut self.compiling_ns, waited_ns);
        }
        if waited_ns >= STALL_NS && !may_compile && !command.flags.contains(Flags::ESTIMATED) {
            let power = (waited_ns / STALL_NS).ilog2() as usize;
            self.by_length.resize(self.by_length.len().max(power + 1), Work::default());
            self.by_length[power].add(Work::one(waited_ns));
        }
    }

    /// How long the device's commands waited for other work in all.
    pub fn waited_ns(&self) -> u64 {
        self.turn_ns().map_or(0, |_| sum(self.by_length.iter().map(|stalls| stalls.ns)))
    }

    /// How long other work keeps the device, as a rule, once it has it. `None` if there is no sign of any.
    pub fn turn_ns(&self) -> Option<f64> {
        let mut all = Work::default();
        self.by_length.iter().for_each(|stalls| all.add(*stalls));
        let mut so_far = Work::default();
        let usual = self.by_length.iter().find(|stalls| {
            so_far.add(**stalls);
            so_far.ns > all.ns / SHORTER
        });
        usual.filter(|_| all.count >= SEVERAL).map(|stalls| stalls.mean_ns() as f64)
    }
}
