//! Each creation, retain and release that the program itself makes.

use clscope_core::key;
use opencl_sys::*;

use super::Seen;
use super::memory::words;
use super::shape::Effect;
use crate::driver::Handle;
use crate::way::Way;

impl Seen<'_> {
    /// The handles or addresses that the call has made. A link that fails may still make a program.
    pub fn made(&self) -> Vec<u64> {
        match self.shape.effect {
            Effect::Returns if self.result != 0 => vec![self.result],
            Effect::Fills(index) => words(self.output(index)),
            Effect::FreesLater => words(self.output(self.words.len() - 1)),
            _ => Vec::new(),
        }
    }

    /// The size of the memory object or allocation that the call has returned, if it has.
    pub fn size_made(&self) -> Option<u64> {
        match self.shape.result {
            "cl_mem" => self.driver.get(Way::clGetMemObjectInfo, self.result as Handle, CL_MEM_SIZE),
            "*mut c_void" if self.shape.effect == Effect::Returns => Some(self.argument("size")),
            _ => None,
        }
    }
}

pub fn after(seen: &Seen<'_>) {
    for object in seen.made() {
        let size = seen.size_made();
        let parent =
            || seen.driver.get(Way::clGetMemObjectInfo, object as Handle, CL_MEM_ASSOCIATED_MEMOBJECT);
        let parent = (seen.shape.result == "cl_mem").then(parent).flatten().filter(|&parent| parent != 0);
        seen.detail(|body| {
            size.map(|size| body.number(key::SIZE, size));
            parent.map(|parent| body.number(key::PARENT, parent));
            body.number(key::MADE, object)
        });
    }
    match seen.shape.effect {
        _ if seen.error != 0 => {}
        Effect::Retains => seen.detail(|body| body.number(key::RETAINED, seen.words[0])),
        Effect::Releases(index) => seen.detail(|body| body.number(key::RELEASED, seen.words[index])),
        // A function of the program's own frees the pointers with calls that we see.
        Effect::FreesLater if seen.argument("pfn_free_func") == 0 => {
            let pointers = seen.shape.position("svm_pointers").map(|index| seen.input(index, usize::MAX));
            for pointer in words(&pointers.unwrap_or_default()) {
                seen.detail(|body| body.number(key::RELEASED, pointer));
            }
        }
        _ => {}
    }
}
