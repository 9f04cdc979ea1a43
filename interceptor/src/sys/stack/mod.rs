//! What it takes to walk the calling thread's stack. None of it takes a lock of the linker's or the interpreter's.

mod code;
mod interpreter;
mod memory;
mod registers;

pub use code::{LoadedCode, code_changes, code_changes_address, note_code_change};
pub use interpreter::{Interpreter, PythonThread};
pub use memory::{StackMemory, own_stack};
pub use registers::registers;
