//! Finds which native stack a thread is in, and unwinds it only if it is not a remembered one.

use std::ops::Range;

use clscope_stackwalk::{MAX_FRAMES, Memory, Number, Registers, Saved, mix};
use foldhash::HashMap;

use super::remembered::{NativeStack, Remembered};
use super::shape::{Inputs, Shape};
use super::shared::{NativeFrame, Stacks};
use crate::recorder::Writer;
use crate::sys::stack::StackMemory;

#[derive(Default)]
pub struct NativeWalker {
    frames: HashMap<u64, NativeFrame>,
    remembered: Remembered,
    /// The latest stack that could not be remembered.
    passing: NativeStack,
}

impl NativeWalker {
    /// The stack that begins at `start`. `own` is the memory of the thread's own stack.
    #[inline(always)]
    pub fn stack_at(
        &mut self,
        start: Registers,
        own: &Range<u64>,
        stacks: &Stacks,
        writer: &Writer,
    ) -> &mut NativeStack {
        match self.remembered.find(start, own) {
            Some(index) => self.remembered.enter(index),
            None => self.unwind_and_remember(start, own, stacks, writer),
        }
    }

    /// The frames of that stack which are not ours, with their stack pointers, innermost first.
    pub fn frames_at(&mut self, start: Registers, own: &Range<u64>, stacks: &Stacks) -> Vec<(Number, u64)> {
        let mut frames = Vec::with_capacity(32);
        self.walk(start, own, stacks, |frame, at| frames.extend(frame.number.map(|number| (number, at.sp))));
        frames
    }

    /// Shapes have addresses in one thread's stack, and so are of no use to another.
    pub fn forget_shapes(&mut self) {
        self.remembered = Remembered::default();
    }

    #[cold]
    fn unwind_and_remember(
        &mut self,
        start: Registers,
        own: &Range<u64>,
        stacks: &Stacks,
        writer: &Writer,
    ) -> &mut NativeStack {
        let _own = writer.own_work();
        let mut stack = NativeStack::default();
        let inputs = self.walk(start, own, stacks, |frame, at| {
            stack.hash = mix(stack.hash, at.pc);
            stack.interpreter = frame.interpreter.or(stack.interpreter);
        });
        if let Some(shape) = inputs.and_then(|inputs| Shape::new(start, &inputs, own))
            && let Some(fingerprint) = shape.fingerprint(start, &StackMemory::new(own, start.sp))
        {
            let index = self.remembered.insert(stack, shape, fingerprint);
            return self.remembered.enter(index);
        }
        self.passing = stack;
        &mut self.passing
    }

    /// Visits each frame with its registers, from the innermost outwards. Returns what decided the walk, unless
    /// it came to an address without code.
    fn walk(
        &mut self,
        mut registers: Registers,
        own: &Range<u64>,
        stacks: &Stacks,
        mut visit: impl FnMut(&NativeFrame, Registers),
    ) -> Option<Inputs> {
        let memory = StackMemory::new(own, registers.sp);
        let mut inputs = Inputs { addresses: Vec::with_capacity(32), ..Inputs::default() };
        // Most code uses the frame pointer's register for its data, so a saved one counts only once a rule needs it.
        let mut frame_pointer_saved_at = None;
        for depth in 0..MAX_FRAMES {
            // Code may yet come to an address that has none.
            let frame = self.frame_at(registers.pc, stacks)?;
            visit(&frame, registers);
            let Some(rule) = frame.rule else { break };
            inputs.has_link_register |= depth == 0 && rule.uses_link_register();
            if rule.uses_frame_pointer() {
                inputs.addresses.extend(frame_pointer_saved_at);
                inputs.has_frame_pointer |= frame_pointer_saved_at.is_none();
            }
            let caller = rule.caller_by(registers, |saved, address| {
                match saved {
                    Saved::FramePointer => frame_pointer_saved_at = Some(address),
                    Saved::StackPointer | Saved::ReturnAddress => inputs.addresses.push(address),
                }
                let word = memory.word(address, 0);
                inputs.is_incomplete |= word.is_none();
                word
            });
            let Some(caller) = caller else { break };
            registers = caller;
        }
        Some(inputs)
    }

    #[inline]
    fn frame_at(&mut self, address: u64, stacks: &Stacks) -> Option<NativeFrame> {
        if let Some(&known) = self.frames.get(&address) {
            return Some(known);
        }
        let frame = stacks.native_frame(address)?;
        self.frames.insert(address, frame);
        Some(frame)
    }
}
