//! Trace writers.

mod chrome;
mod facts;
mod lanes;
#[cfg(feature = "parquet")]
mod parquet;
mod window;

use clscope_core::Flags;

/// The flags that traces show, and the name of the argument that is `true` for each.
const REMARKS: [(Flags, &str); 3] =
    [(Flags::ESTIMATED, "estimated"), (Flags::UNFINISHED, "unfinished"), (Flags::WAITING, "waiting")];
