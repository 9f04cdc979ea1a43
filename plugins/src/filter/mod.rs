//! Plugins that drop slices.

mod kernels_only;
mod no_calls;
