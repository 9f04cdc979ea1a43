//! The tool of `clscope sanitize`. It gathers [evidence](clscope_evidence), which plugins judge.
//!
//! - [`order`] and [`history`] follow the ordering that the program asks for. Races are found from that alone, so
//!   our own waiting hides none.
//! - An [`inspection`] runs a launch on padded copies of its memory, scans those on the device, and copies the
//!   changes back. The program's own objects are never resized, so it cannot see the guard zones. Other threads'
//!   commands are kept from spoiling it by [`claims`], and other queues' updates from being lost by [`atomics`].
//! - The scans' results are read a [`batch`] at a time, and [settled](settle) during a later call.
//! - [`experiments`] run a launch again with some bytes altered, to settle a suspicion. Their [`verdicts`] are kept.
//!   They also tell new NaNs from [`heirs`] and from [`reinterpreted`] integers, follow the unwritten [`fragments`] of
//!   partly written words, and weigh the [`doubts`] about poison that the program may have written itself.
//!   Each run is a [`rehearsal`] in another process, the [`rehearser`], since altered inputs may crash a kernel.
//!
//! Nothing here waits without [a limit](super::patience) for a command of the program.

mod against;
mod allocations;
mod atomic_pointers;
mod atomics;
mod batch;
mod callbacks;
mod calls;
mod claims;
mod dependences;
mod devices;
mod doubts;
mod experiments;
mod floats;
mod fragments;
mod heirs;
mod history;
mod inspection;
mod launches;
mod lifetimes;
mod nans;
mod operands;
mod order;
mod poison;
mod programs;
mod races;
mod ranges;
mod read_back;
mod rehearsal;
mod rehearser;
mod reinterpreted;
mod saving;
mod scan;
mod scanner;
mod sequence;
mod settle;
mod state;
mod subject;
mod transfers;
mod verdicts;
mod watches;
mod workbench;

pub use calls::Sanitize;
