//! Plugins, and what finds, configures and runs them.

mod error;
mod pipeline;
mod pipeline_file;
mod plugin;
mod recipe;
mod registry;
mod run;
mod schema;
pub(crate) mod sort;
mod syntax;
pub mod testing;

pub(crate) use error::catch_panic;
pub use error::{Error, Result};
pub use pipeline::{Entry, Locator, Pipeline};
pub use plugin::{Definition, Descriptor, Folder, Host, NoOptions, Plugin, Sink};
pub use registry::Registry;
pub use run::{Bus, Input, Source};
pub use schema::{OptionInfo, Options};
#[doc(hidden)]
pub use {inventory, registry::Registration, run::Reopen};
