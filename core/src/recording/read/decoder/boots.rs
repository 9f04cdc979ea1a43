//! Puts the processes that ran after a reboot on the recording's timeline.
//!
//! The monotonic clock starts again with each boot, so only the wall clock can bridge the gap.

use foldhash::HashMap;

use crate::key;
use crate::recording::format::field;
use crate::recording::read::model::{ChunkFields, since};

/// For each boot of the machine, what its monotonic clock is behind that of the recording's origin.
#[derive(Default)]
pub struct Boots {
    shifts_ns: HashMap<u64, u64>,
    /// The monotonic and the wall clock at the origin, if the recording has both.
    origin_ns: Option<(u64, u64)>,
}

impl Boots {
    /// Starts with the fields of the recording's first chunk.
    pub fn new(origin: ChunkFields<'_>) -> Self {
        let origin_ns = (origin.number(key::MONOTONIC_NS), origin.number(key::UNIX_NS));
        let origin_ns = origin.has(key::UNIX_NS).then_some(origin_ns);
        let mut boots = Self { shifts_ns: HashMap::default(), origin_ns };
        boots.set_origins_boot(origin);
        boots
    }

    /// Takes the boot that these fields name for the origin's own. Until one is, the wall clock places them all.
    pub fn set_origins_boot(&mut self, fields: ChunkFields<'_>) {
        self.shifts_ns.insert(fields.number(field::BOOT), 0);
    }

    /// What to add, wrapping, to the monotonic times of the process with these fields. It wrote them at
    /// `written_ns` on its own clock, and after all that the recording has up to `latest_ns`.
    pub fn shift_ns(&mut self, process: ChunkFields<'_>, written_ns: u64, latest_ns: i64) -> u64 {
        let boot = process.number(field::BOOT);
        let Some((origin_ns, origin_unix_ns)) = self.origin_ns.filter(|_| boot != 0) else { return 0 };
        *self.shifts_ns.entry(boot).or_insert_with(|| {
            let began_ns = since(origin_unix_ns, process.number(key::UNIX_NS));
            let age_ns = since(process.number(key::MONOTONIC_NS), written_ns);
            // The wall clock may not have been set yet.
            let at_ns = (began_ns + age_ns).max(latest_ns);
            origin_ns.wrapping_add_signed(at_ns).wrapping_sub(written_ns)
        })
    }
}
