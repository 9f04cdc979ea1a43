//! Names the frames of call stacks, from files on this machine only.

mod binary;
mod call_sites;
pub mod files;
mod names;
mod ownership;
mod python_methods;
mod table;
mod tail_calls;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use clscope_core::recording::format::stacks::Module;
use clscope_core::recording::{Callee, Symbolizer};
use clscope_core::{Result, StackFrame};

use self::binary::Binary;

/// How many modules stay open. A program may load a library for each kernel that it compiles.
const KEPT_OPEN: usize = 256;

/// Opens each module when its first address is asked for.
#[derive(Default)]
pub struct LocalFiles(RefCell<HashMap<Module, Result<Binary>>>);

impl LocalFiles {
    pub fn symbolizer() -> Rc<dyn Symbolizer> {
        Rc::new(Self::default())
    }

    fn with_binary<T>(&self, module: &Module, look: impl FnOnce(&Binary) -> T) -> Result<T> {
        let mut binaries = self.0.borrow_mut();
        if binaries.len() > KEPT_OPEN {
            binaries.clear();
        }
        if !binaries.contains_key(module) {
            let copied_bytes = binaries.values().flatten().map(Binary::copied_bytes).sum();
            let room_bytes = files::LARGEST_HELD_BYTES.saturating_sub(copied_bytes);
            binaries.insert(module.clone(), Binary::open(module, room_bytes));
        }
        binaries[module].as_ref().map(look).map_err(Clone::clone)
    }
}

impl Symbolizer for LocalFiles {
    fn resolve(&self, module: &Module, address: u64, function_start: u64) -> Result<Vec<StackFrame>> {
        // The kernel's own library, `[vdso]`, has no file to miss.
        if module.path.starts_with(b"[") {
            return Ok(vec![StackFrame::default()]);
        }
        self.with_binary(module, |binary| binary.frames_at(address, function_start))
    }

    fn tail_callers(&self, module: &Module, address: u64, callee: &Callee) -> Vec<StackFrame> {
        self.with_binary(module, |binary| binary.tail_callers(address, callee))
            .ok()
            .flatten()
            .unwrap_or_default()
    }
}
