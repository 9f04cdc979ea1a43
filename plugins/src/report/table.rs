//! The tables of a report, before they are given a format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A part of the report. Each is one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Section {
    Run,
    Devices,
    Kernels,
    WorkSizes,
    Commands,
    Transfers,
    Idle,
    Calls,
    Errors,
    Ranges,
    RangeKernels,
    Ranks,
    CriticalPath,
    Advice,
}

impl Section {
    /// Every section, in the report's order, with its key in JSON and its title in text.
    pub const ALL: [(Self, &str, &str); 14] = [
        (Self::Run, "run", "Run"),
        (Self::Devices, "devices", "Devices"),
        (Self::Kernels, "kernels", "Kernels"),
        (Self::WorkSizes, "work_sizes", "Kernels by work size"),
        (Self::Commands, "commands", "Other commands"),
        (Self::Transfers, "transfers", "Transfers"),
        (Self::Idle, "idle", "Idle time"),
        (Self::Calls, "calls", "Host calls"),
        (Self::Errors, "errors", "Errors"),
        (Self::Ranges, "ranges", "Ranges"),
        (Self::RangeKernels, "range_kernels", "Kernels by range"),
        (Self::Ranks, "ranks", "Processes"),
        (Self::CriticalPath, "critical_path", "Critical path"),
        (Self::Advice, "advice", "Advice"),
    ];

    pub fn key(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn title(self) -> &'static str {
        Self::ALL[self as usize].2
    }
}

/// A key for JSON and CSV, whose ending gives the unit, and a heading for text. Text leaves out a column
/// without a heading.
pub type Column = (&'static str, &'static str);

/// The first columns of a table that text shows device by device.
pub const PER_DEVICE: [Column; 2] = [("device", ""), ("process", "")];

#[derive(Clone)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Value>>,
}

/// The cells of a row.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$(serde_json::Value::from($cell)),*] };
}
pub(super) use row;

impl Table {
    pub fn new(columns: &[&[Column]], rows: impl IntoIterator<Item = Vec<Value>>) -> Self {
        Self { columns: columns.concat(), rows: rows.into_iter().collect() }
    }

    pub fn column(&self, key: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.0 == key)
    }

    /// Puts the greatest `key` first. Equal rows are ordered by their text, never by how they were found.
    pub fn ranked_by(mut self, key: &str) -> Self {
        let at = self.column(key);
        self.rows.sort_by_cached_key(|row| {
            let rank = at.and_then(|at| row[at].as_u64());
            (std::cmp::Reverse(rank), row.iter().map(Value::to_string).collect::<Vec<_>>())
        });
        self
    }

    /// The rows as JSON objects.
    pub fn objects(&self) -> Vec<Value> {
        let keys = || self.columns.iter().map(|column| column.0);
        self.rows.iter().map(|row| keys().zip(row.iter().cloned()).collect()).collect()
    }
}
