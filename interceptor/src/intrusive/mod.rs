//! The only code that may change the run: it reads device memory, holds launches back and replaces arguments.
//!
//! It runs only if the launcher has named a tool in [`INTRUSION_VARIABLE`], which no plugin can do. It stands
//! between the program and the hooks, so a trace shows the calls as the driver got them.
//!
//! [`INTRUSION_VARIABLE`]: clscope_core::recording::format::INTRUSION_VARIABLE

mod alter;
mod call;
mod capture;
mod declarations;
mod descriptions;
mod folder;
mod hold;
mod includes;
mod launch;
mod memory;
mod objects;
mod owned;
mod patience;
mod program;
mod sanitize;
mod session;
mod source;
mod stand_ins;
mod sub_buffers;
mod tool;
mod unaltered;
mod variables;

pub use call::Outcome;
pub use session::{finish, forget, intercept};
