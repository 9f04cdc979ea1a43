//! What the first pass over a trace learns, since later events say things of earlier ones. This is data only.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use serde::Deserialize;

use super::id::{Id, Row, Words};
use crate::read::causality::Span;
use crate::read::long_slices::LongSlices;

/// The earliest start and the earliest end of some events, on the file's own clock.
#[derive(Clone, Copy)]
pub struct Earliest {
    pub start: i128,
    pub end: i128,
}

/// A track as clscope's own metadata describes it. It is nested in the one before it in its list.
#[derive(Deserialize)]
pub struct Described {
    pub key: i64,
    pub kind: String,
    pub name: String,
    pub number: i64,
    #[serde(default)]
    pub out_of_order: bool,
}

/// What the slices of a row have shown it to be.
#[derive(Clone, Copy)]
pub struct Evidence {
    /// The index of the first dialect that knew one of them.
    pub dialect: usize,
    pub of_host: bool,
    pub of_device: bool,
}

#[derive(Default)]
pub struct Survey {
    pub words: Words,
    pub process_names: HashMap<Id, String>,
    pub row_names: BTreeMap<Row, String>,
    pub evidence: IndexMap<Row, Evidence, foldhash::fast::RandomState>,
    /// The tracks that clscope's own metadata lists, with the name and the row of each such event.
    pub described: Vec<(String, Row, Vec<Described>)>,
    /// `otherData.clscope`.
    pub facts: serde_json::Value,
    /// Rows whose `B` and `E` events must be sorted before they are joined.
    pub unsorted_rows: HashSet<Row>,
    /// For each block of events, the earliest times in it and in all later blocks.
    pub earliest_from: Vec<Earliest>,
    pub slices: u64,
    pub long_slices: LongSlices<i128>,
    /// Whether any flow step is not written next to its slice.
    pub has_distant_flows: bool,
    /// From the earliest time of all to the latest.
    pub extent: Option<Span>,
    /// The file's members other than `traceEvents`, as strict JSON.
    pub members: Vec<(String, String)>,
    pub notes: Vec<String>,
}

impl Survey {
    /// The member of the file with this key.
    pub fn member(&self, key: &str) -> serde_json::Value {
        let found = self.members.iter().find(|(found, _)| found == key);
        found.and_then(|(_, json)| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    pub fn process_name(&self, pid: Id) -> String {
        self.process_names.get(&pid).cloned().unwrap_or_else(|| self.words.text(pid))
    }

    pub fn row_name(&self, row: Row) -> String {
        self.row_names.get(&row).cloned().unwrap_or_else(|| self.words.text(row.tid))
    }
}
