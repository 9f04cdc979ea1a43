//! Plugins that drop slices.

mod by_rule;
mod kernels_only;
mod no_calls;
mod time_window;
