//! What crosses to JavaScript as JSON.

use std::collections::BTreeMap;

use serde::Serialize;
use tsify::Tsify;

/// A timeline without its marks.
#[derive(Serialize, Tsify)]
pub struct Outline {
    pub rows: Vec<Row>,
    pub looks: Vec<Look>,
    /// The longest total first.
    pub kernels: Vec<Kernel>,
    pub counts: Counts,
    pub undrawn: Vec<Undrawn>,
}

/// A track, or one counter on a track.
#[derive(Serialize, Tsify)]
pub struct Row {
    /// The name of its process; empty if it has none.
    pub process: String,
    pub pid: Option<i64>,
    pub name: String,
    pub counter: bool,
    /// How many marks each of its lanes has. A lane's marks are in order of time, and do not overlap.
    pub lanes: Vec<usize>,
}

/// What marks have in common.
#[derive(Serialize, Tsify)]
pub struct Look {
    pub name: String,
    /// `call`, `kernel`, `transfer`, `map`, `sync`, `other`, `range`, or empty.
    pub category: &'static str,
    /// Such as `estimated`, `unfinished` or `error -5`.
    pub remarks: Vec<String>,
    /// The thread or queue that it ran on, if a plugin moved it to another track.
    pub source: Option<String>,
    /// Its arguments as `key: value` lines; null if the trace has too many different ones. See `detailsOf`.
    pub details: Option<Box<str>>,
}

/// The finished runs of one kernel, and the sum of their durations.
#[derive(Serialize, Tsify)]
pub struct Kernel {
    pub name: String,
    pub count: u64,
    pub ns: u64,
}

#[derive(Serialize, Tsify)]
pub struct Counts {
    /// Slices, instants and counter samples.
    pub events: u64,
    pub kernels: u64,
    /// Device commands other than kernels.
    pub commands: u64,
    pub calls: u64,
    /// Events past the limit on marks, which are counted but have no mark.
    pub undrawn: u64,
    /// The trace's own totals, such as `lost` and `unfinished`.
    pub totals: BTreeMap<String, u64>,
}

/// The events of one name on one row that are past the limit on marks.
#[derive(Serialize, Tsify)]
pub struct Undrawn {
    /// An index into `rows`.
    pub row: usize,
    pub name: String,
    pub category: &'static str,
    pub count: u64,
}
