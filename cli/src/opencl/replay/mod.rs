//! Captured launches: their folders, and running them without their program.

pub mod arrays;
pub mod compare;
pub mod kernel;
mod memory;
pub mod rehearser;
mod slot;
pub mod stage;
mod sweeper;
