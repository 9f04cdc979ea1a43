//! What defines a section.

use clscope_core::Needs;

use crate::report::analysis::Findings;
use crate::report::document::{Layout, Section};
use crate::report::table::{Column, Row, Table};

/// A row is a trifle if its time is less than the run's length divided by this.
const TRIFLE: u64 = 1000;

/// A section of the report. Every format draws it from this.
pub struct Descriptor {
    /// What users type after `--section`. As a member of the JSON, it has `_` in place of `-`.
    pub name: &'static str,
    /// Its heading.
    pub title: &'static str,
    /// A sentence on what it shows, which HTML has under the heading.
    pub about: &'static str,
    pub layout: Layout,
    /// What must be captured for it.
    pub needs: Needs,
    /// Groups of columns, side by side.
    pub columns: &'static [&'static [Column]],
    pub ranking: Ranking,
    /// Makes the rows, each with a cell for every column, in the order of the columns.
    pub rows: fn(&Findings<'_>) -> Vec<Row>,
}

/// The order of a section's rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Ranking {
    AsGiven,
    /// The greatest of this column first.
    By(&'static str),
    /// The greatest `total_ns` first, and people are not shown trifles.
    ByTimeWithoutTrifles,
}

impl Descriptor {
    pub fn section(&self, findings: &Findings<'_>) -> Section {
        let Self { name, title, about, layout, .. } = *self;
        let mut table = Table::new(self.columns, (self.rows)(findings));
        debug_assert!(
            table.rows.iter().all(|row| row.len() == table.columns.len()),
            "a row of `{name}` does not fit its columns"
        );
        let (key, trifle_ns) = match self.ranking {
            Ranking::AsGiven => (None, 0),
            Ranking::By(key) => (Some(key), 0),
            Ranking::ByTimeWithoutTrifles => (Some("total_ns"), findings.wall_ns / TRIFLE),
        };
        if let Some(key) = key {
            debug_assert!(table.column(key).is_some(), "`{name}` has no column `{key}` to be ranked by");
            table = table.ranked_by(key);
        }
        Section { name, title, about, layout, trifle_ns, table }
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use clscope_core::Context;

    use super::*;
    use crate::report::analysis::Analysis;
    use crate::report::sections::KERNELS;

    #[test]
    #[should_panic = "`kernels` has no column `total_ns`"]
    fn a_ranking_needs_its_column() {
        let descriptor =
            Descriptor { columns: &[&[Column::PLACE]], ranking: Ranking::ByTimeWithoutTrifles, ..KERNELS };
        descriptor.section(&Analysis::default().finish(&Context::default()));
    }
}
