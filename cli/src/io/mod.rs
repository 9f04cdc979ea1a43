//! What every command needs of the world: inputs, outputs, plugin files, signals and the terminal.

pub mod draft;
pub mod early_exit;
mod fifo;
pub mod files;
pub mod input;
pub mod kept;
pub mod lab;
pub mod live;
pub mod load;
pub mod manifest;
pub mod names;
pub mod offline;
pub mod orphans;
pub mod pipeline;
pub mod prefetcher;
pub mod progress;
pub mod rank;
pub mod relay;
pub mod signals;
pub mod sizes;
pub mod symbols;
pub mod system;
pub mod terminal;
