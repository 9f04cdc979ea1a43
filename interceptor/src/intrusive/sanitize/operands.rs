//! Describes the memory that a launch is given, or says why it cannot be inspected.

use clscope_evidence::Fault;
use opencl_sys::*;

use super::floats::{Floats, Typing};
use super::inspection::Origin;
use super::programs::Study;
use super::ranges::{Ranges, common};
use super::state::Sanitizer;
use super::subject::{Operand, arguments_in};
use super::workbench::Workbench;
use crate::api::{DispatchTable, Handle};
use crate::intrusive::declarations::Declaration;
use crate::intrusive::folder;
use crate::intrusive::launch::Launch;
use crate::intrusive::memory::{AllocationKind, Memory, Storage};
use crate::intrusive::objects::Setting;
use crate::intrusive::owned::{Owned, Result};
use crate::sys::sync::lock;

const LEAD_BYTES: usize = 4096;

pub struct Surveyor<'a> {
    pub sanitizer: Sanitizer,
    pub launch: &'a Launch,
    pub settings: &'a [Setting],
    pub workbench: &'a Workbench,
    pub study: &'a Study,
}

impl Surveyor<'_> {
    pub fn describe(&self, memory: Vec<Memory>) -> Result<(Vec<Operand>, Vec<Origin>)> {
        let atomics = &self.study.text_of_kernel(self.launch).atomics;
        let described =
            memory.into_iter().enumerate().map(|(index, memory)| self.operand(index, memory, atomics));
        let (operands, origins): (Vec<_>, Vec<_>) = described.collect::<Result<_>>()?;
        let may_hold_pointers =
            |operand: &Operand| operand.element.is_none_or(|it| matches!(it.code, "i8" | "u8"));
        if origins.iter().any(|origin| matches!(origin, Origin::Shared(_)))
            && operands.iter().any(may_hold_pointers)
        {
            return Err("its shared memory may hold pointers, which a copy would break".into());
        }
        Ok((operands, origins))
    }

    fn operand(&self, index: usize, memory: Memory, atomics: &[bool]) -> Result<(Operand, Origin)> {
        let alignment = self.workbench.alignment;
        let arguments: Vec<_> = arguments_in(self.launch, index).collect();
        let &(position, declaration, range) =
            arguments.iter().max_by_key(|(.., range)| range.len()).ok_or("it has no argument")?;
        let word = match &self.settings[position] {
            Setting::Bytes(bytes) => bytemuck::try_pod_read_unaligned(bytes).unwrap_or(0),
            Setting::Pointer(address) => *address,
            _ => 0,
        };
        let state = self.sanitizer.state();
        let view = state.allocations.object(word).cloned().unwrap_or_else(|| state.allocations.at(word));
        drop(state);
        let is_agreed = arguments.iter().all(|(_, other, other_range)| match declaration.element {
            Some(element) => other.element.is_some_and(|it| it.code == element.code),
            None => other.type_name == declaration.type_name && other_range.start == 0,
        });
        let has_three_lanes =
            declaration.element.is_some_and(|it| it.width == 4) && declaration.base_type().ends_with('3');
        let mut operand = Operand {
            range: 0..memory.size,
            image: None,
            flags: memory.flags,
            element: declaration.element.filter(|_| is_agreed),
            has_three_lanes,
            floats: Floats::undeclared(Typing::Unknown),
            is_const: arguments.iter().all(|(_, declaration, _)| declaration.is_const),
            is_atomic: arguments.iter().all(|&(position, ..)| atomics.get(position) == Some(&true)),
            lead: LEAD_BYTES.next_multiple_of(alignment)
                + (range.start.next_multiple_of(alignment) - range.start),
            allocation: view.allocation,
            unwritten: 0..0,
            version: 0,
            transferred: Ranges::default(),
            untouched: Ranges::default(),
            writers: 0,
        };
        let origin = match memory.storage {
            Storage::Buffer { buffer, start } => {
                operand.range = start..start + memory.size;
                // The parent of a sub-buffer may be in use on another device, so it is the second choice.
                if range.len() == memory.size && word as Handle != buffer.get() {
                    let (retain, release) =
                        (DispatchTable::clRetainMemObject, DispatchTable::clReleaseMemObject);
                    // SAFETY: the program has a reference to the sub-buffer.
                    Origin::Buffer(
                        unsafe { Owned::retain(self.workbench.table, word as Handle, retain, release) }?,
                        0,
                    )
                } else {
                    Origin::Buffer(buffer, start)
                }
            }
            Storage::Image(handle, image) => {
                (operand.image, operand.element, operand.lead) =
                    (Some(image), Some(folder::pixel(&image)), 0);
                Origin::Image(handle, image)
            }
            Storage::Allocation(allocation) => match allocation.kind {
                AllocationKind::Svm { flags } if flags & CL_MEM_SVM_ATOMICS != 0 => {
                    return Err("it shares atomics with the host".into());
                }
                AllocationKind::UsmHost | AllocationKind::UsmShared if self.study.may_talk_with_host => {
                    return Err("it may talk with the host through USM while it runs".into());
                }
                _ => Origin::Shared(allocation),
            },
        };
        let is_aligned = |start: usize| (operand.lead + start).is_multiple_of(alignment);
        if operand.allocation.is_host() {
            return Err("it uses memory of unknown origin".into());
        } else if !operand.lead.is_multiple_of(4)
            || !arguments.iter().all(|(.., range)| is_aligned(range.start))
        {
            return Err("its pointers into shared memory are not aligned alike".into());
        } else if matches!(origin, Origin::Buffer(_, start) if start / 4 > u32::MAX as usize) {
            return Err("it has overlapping sub-buffers beyond the first 16 GiB of a buffer".into());
        }
        if is_agreed {
            operand.floats = self.floats(&operand, declaration);
        }
        let mut contents = lock(&operand.allocation.contents);
        let (unwritten, version) = (common(&contents.unwritten, &operand.range), contents.version);
        operand.transferred = contents.transferred.within(&unwritten);
        let (start, untouched) = (operand.range.start, contents.untouched.within(&operand.range));
        operand.untouched = untouched.iter().map(|bytes| bytes.start - start..bytes.end - start).collect();
        if operand.may_write() {
            contents.untouched.remove(&operand.range.clone().into());
            contents.writers += 1;
        }
        operand.writers = contents.writers;
        drop(contents);
        if !unwritten.is_empty() {
            operand.unwritten = unwritten.start - operand.range.start..unwritten.end - operand.range.start;
        }
        operand.version = version;
        Ok((operand, origin))
    }

    fn floats(&self, operand: &Operand, declaration: &Declaration) -> Floats {
        let name = declaration.base_type();
        match operand.element {
            Some(element) if !operand.is_untyped() => Floats::of(element, operand.has_three_lanes),
            None if !matches!(name, "" | "void") => {
                let may_wait =
                    !self.sanitizer.thread.is_in_callback() && self.sanitizer.looks_for(Fault::Nan);
                let members = self.study.members(self.workbench, self.launch, name, may_wait);
                members.unwrap_or(Floats::undeclared(Typing::Unknown))
            }
            _ => Floats::undeclared(Typing::Bytes),
        }
    }
}
