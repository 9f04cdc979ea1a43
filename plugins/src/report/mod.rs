//! Plugins that answer questions about a trace.

mod summary;
pub(crate) mod units;
pub(crate) mod work;
