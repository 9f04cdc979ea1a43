//! Plugins that answer questions about a trace, and the comparison of two traces.

mod advice;
mod analysis;
mod critical_path;
mod diff;
mod distribution;
mod labels;
mod plugin;
mod ranges;
mod ranks;
mod render;
mod summary;
mod table;
mod task_times;
#[cfg(test)]
mod tests;
mod timeline;
mod totals;

pub use diff::{Diff, Timings};
