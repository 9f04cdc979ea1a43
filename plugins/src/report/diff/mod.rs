//! Compares runs from before and after a change, and tells a difference from noise.
//!
//! Each run is read into [`Timings`]. `pairing` finds the same kernel in every run, `change` bounds how its
//! time changed, `gate` decides what that means, and `present` makes a document of it. For work on the host's
//! processors, `drift` widens those bounds and `processor_time` narrows them. `missing` widens those of a total
//! that lacks commands.

mod change;
mod compiling;
mod cost;
mod coverage;
mod drift;
mod gate;
mod missing;
mod pairing;
mod present;
mod processor_time;
mod stalls;
#[cfg(test)]
mod tests;
mod timings;

use std::io::{self, Write};

use serde::Serialize;

use self::gate::Judgement;
pub use self::timings::Timings;
use super::document::Document;
use super::render;

/// How much two sides may differ and be the same, where the user sets no limit.
const DEFAULT_THRESHOLD: f64 = 0.1;

/// The comparison of two sets of runs.
#[derive(Serialize)]
pub struct Comparison {
    #[serde(flatten)]
    document: Document,
    /// The names of the kernels that are beyond the limit, or else of such parts of the whole. Without a limit
    /// there are none.
    pub regressions: Vec<String>,
    /// Whether both sides have measured kernels, and either share one or show a gain or a regression.
    #[serde(skip)]
    pub is_comparable: bool,
}

impl Comparison {
    /// Compares the runs of one version with those of another. Each side needs at least one.
    pub fn new(before: &[Timings], after: &[Timings], limit_percent: Option<f64>) -> Self {
        let threshold = limit_percent.map_or(DEFAULT_THRESHOLD, |percent| percent / 100.0);
        let judgement = Judgement::new([before, after], threshold, limit_percent.is_some());
        Self {
            document: present::document(&judgement),
            regressions: judgement.regressions().into_iter().map(String::from).collect(),
            is_comparable: judgement.is_comparable(),
        }
    }

    /// The verdict, the whole and the kernels, in the form of a report.
    pub fn document(self) -> Document {
        self.document
    }

    /// The comparison for people, with at most this many kernels beside the regressions; 0 is all.
    pub fn text(&self, rows: usize) -> String {
        let limit = if rows == 0 { 0 } else { (rows + self.regressions.len()).max(present::WHOLE_ROWS) };
        render::text::render(&self.document, limit)
    }

    /// Writes the comparison as JSON.
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        render::json::write(self, out)
    }
}
