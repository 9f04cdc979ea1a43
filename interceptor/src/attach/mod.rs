//! The three ways into a program: preloaded symbols, answers to `dlsym`, and a layer of the loader.

#[cfg(target_arch = "x86_64")]
mod dlsym;
mod layer;
mod libraries;

pub use libraries::{behind_exports, is_ours, symbol};
