//! A kernel of `scan.cl` that one thread is using, and its arguments.

use std::ptr::null_mut;

use super::scan::{Layout, MAX_OPERANDS};
use super::sequence::WorkSizes;
use super::workbench::Workbench;
use crate::api::Handle;
use crate::intrusive::memory::Allocation;
use crate::intrusive::owned::{Owned, Result};

/// The positions of the kernel's arguments.
const RESULTS: usize = 0;
const PASS: usize = 1;
const SIZES: usize = 2;
const LAYOUTS: usize = 3;
const MEMORY: usize = LAYOUTS + MAX_OPERANDS;

/// How the program's memory is given to the kernel.
pub enum Source {
    Buffer(Handle),
    Shared(Allocation),
}

pub struct Scanner<'a> {
    workbench: &'a Workbench,
    pub kernel: Owned,
    /// The operands from this one on are null, which costs NVIDIA's driver the least. Any other may have been
    /// released since, so it must not be left in place.
    used: usize,
    /// NVIDIA's driver refuses a kernel that has a buffer where it once had a pointer, so such a one is not kept.
    has_had_pointer: bool,
    global: [usize; 1],
    local: [usize; 1],
}

impl<'a> Scanner<'a> {
    pub fn take(workbench: &'a Workbench) -> Result<Self> {
        let new = || -> Result<_> {
            let kernel = workbench.scan_kernel()?;
            (LAYOUTS..MEMORY).try_for_each(|position| workbench.set(&kernel, position, &[0; 64]))?;
            Ok((kernel, MAX_OPERANDS))
        };
        let (kernel, used) = workbench.take_scanner().map_or_else(new, Ok)?;
        Ok(Self {
            workbench,
            kernel,
            used,
            has_had_pointer: false,
            global: [0],
            local: [workbench.group_size],
        })
    }

    /// On rusticl a kernel keeps its arguments alive, so a spare one must have none of the program's memory.
    pub fn give_back(self) {
        let Self { workbench, kernel, used, has_had_pointer, .. } = self;
        let unbind = |operand| workbench.set_object(&kernel, MEMORY + 3 * operand, null_mut());
        if !has_had_pointer && (0..used).try_for_each(unbind).is_ok() {
            workbench.give_back_scanner((kernel, used));
        }
    }

    pub fn work_sizes(&self) -> WorkSizes<'_> {
        [&[], &self.global, &self.local]
    }

    pub fn set_pass(&self, pass: u32) -> Result {
        self.workbench.set(&self.kernel, PASS, &pass.to_ne_bytes())
    }

    /// Each operand comes with its copy from before the launch, and its shadow.
    pub fn bind(
        &mut self,
        results: &Owned,
        first_slot: usize,
        operands: impl Iterator<Item = (Layout, Source, [Handle; 2])>,
    ) -> Result {
        if self.has_had_pointer {
            *self = Self::take(self.workbench)?;
        }
        let (workbench, kernel, share) = (self.workbench, &self.kernel, self.workbench.share());
        let (mut count, mut groups) = (0, 0);
        for (layout, source, [input, shadow]) in operands {
            let position = MEMORY + 3 * count;
            workbench.set(kernel, LAYOUTS + count, bytemuck::bytes_of(&layout.words(groups)))?;
            match source {
                Source::Buffer(handle) => workbench.set_object(kernel, position, handle)?,
                Source::Shared(allocation) => {
                    self.has_had_pointer = true;
                    workbench.access().set_pointer(kernel, position, &allocation)?
                }
            }
            workbench.set_object(kernel, position + 1, input)?;
            workbench.set_object(kernel, position + 2, shadow)?;
            (count, groups) = (count + 1, groups + (layout.padded_size / 4).div_ceil(share));
        }
        for position in MEMORY + 3 * count..MEMORY + 3 * self.used {
            workbench.set_object(kernel, position, null_mut())?;
        }
        (self.used, self.global) = (count, [groups * workbench.group_size]);
        workbench.set_object(kernel, RESULTS, results.get())?;
        workbench.set(kernel, SIZES, bytemuck::bytes_of(&[first_slot, count, share, 0].map(|it| it as u32)))
    }
}
