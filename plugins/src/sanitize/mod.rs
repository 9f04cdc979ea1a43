//! The checks of `clscope sanitize`, and the plugin that lists what they find.
//!
//! A check is one file, which implements [`Check`](check::Check) and registers it. `clscope sanitize` runs every
//! plugin whose name starts with `check-`.

mod check;
mod coverage;
mod finding;
mod findings;
mod mismatches;
mod nans;
mod overflows;
mod races;
mod render;
mod suppressions;
mod uninitialised;

pub use suppressions::Suppression;
