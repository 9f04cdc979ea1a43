//! Plugins that answer questions about a trace.

mod summary;
mod units;
pub(crate) mod work;
