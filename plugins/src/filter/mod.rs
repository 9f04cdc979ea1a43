//! Plugins that drop slices.

mod kernels_only;
