//! A launch that is being inspected, and what its scan has found.

use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use clscope_evidence::{self as evidence, Place};
use opencl_sys::*;

use super::allocations::{Allocation, Reach, Stretch};
use super::floats::{Floats, Typing};
use super::order::Step;
use super::programs::SideEffects;
use super::ranges::Ranges;
use super::rehearser::Rehearser;
use super::scan::Scan;
use super::sequence::WorkSizes;
use super::workbench::{Scratch, Workbench};
use crate::intrusive::declarations::{Declaration, Element};
use crate::intrusive::launch::{Launch, Value};
use crate::intrusive::memory::Image;
use crate::sys::sync::lock;

/// One stretch of the memory that a launch is given. Arguments that overlap share one.
pub struct Operand {
    pub allocation: Arc<Allocation>,
    /// Its bytes in the allocation.
    pub range: Range<usize>,
    pub image: Option<Image>,
    /// The `CL_MEM_…` flags of its buffer or image.
    pub flags: u64,
    /// Its type, if all its arguments agree on one.
    pub element: Option<Element>,
    /// Whether that is a vector of three, whose fourth lane is padding.
    pub has_three_lanes: bool,
    pub floats: Floats,
    /// Whether all its arguments are `const`.
    pub is_const: bool,
    /// Whether the kernel uses them for nothing but atomic updates.
    pub is_atomic: bool,
    /// The bytes of guard in front of its copy, which align each of its arguments.
    pub lead: usize,
    /// Its own bytes that might hold poison when the launch was enqueued, and the version of that knowledge.
    pub unwritten: Range<usize>,
    pub version: u64,
    /// The bytes of its allocation that transfers had written by then, among those.
    pub transferred: Ranges,
    /// Its own bytes that nothing had written for certain by then, and the allocation's count of writers.
    pub untouched: Ranges,
    pub writers: u64,
}

impl Operand {
    pub fn size(&self) -> usize {
        self.range.len()
    }

    /// The bytes of guard behind its copy. A larger buffer is overrun by more.
    pub fn trail(&self) -> usize {
        if self.image.is_some() { 0 } else { self.size().clamp(8 << 10, 1 << 20).next_multiple_of(4) }
    }

    /// The size of its copy with both guards.
    pub fn padded_size(&self) -> usize {
        self.lead + self.size().next_multiple_of(4) + self.trail()
    }

    pub fn scalar_bytes(&self) -> usize {
        self.element.map_or(1, Element::scalar_bytes)
    }

    pub fn holds_floats(&self) -> bool {
        self.element.is_some_and(is_float)
    }

    /// Whether its type says nothing of what it holds: a struct, or bytes that the kernel may cast.
    pub fn is_untyped(&self) -> bool {
        self.image.is_none() && self.scalar_bytes() == 1
    }

    pub fn may_have_padding(&self) -> bool {
        self.element.is_none() || self.has_three_lanes
    }

    pub fn is_write_only(&self) -> bool {
        self.flags & CL_MEM_WRITE_ONLY != 0
    }

    pub fn is_read_only(&self) -> bool {
        self.flags & CL_MEM_READ_ONLY != 0
    }

    pub fn may_write(&self) -> bool {
        !self.is_const && !self.is_read_only()
    }

    pub fn stretch(&self) -> Stretch {
        let may_write = self.may_write();
        Stretch { serial: self.allocation.memory.serial, bytes: self.range.clone(), may_write }
    }

    /// The size of the struct that it is an array of, if that is known.
    fn struct_bytes(&self) -> Option<usize> {
        (self.element.is_none() && self.floats.typing == Typing::Declared)
            .then_some(4 * self.floats.period as usize)
    }
}

/// A NaN or an infinity that a launch has written.
#[derive(Clone, Copy, Hash, PartialEq)]
pub struct NonFinite {
    pub operand: usize,
    pub byte: usize,
    pub is_nan: bool,
}

pub fn is_float(element: Element) -> bool {
    element.code.starts_with('f')
}

/// The arguments of a launch that point into an operand: the index and declaration of each, and its bytes there.
pub fn arguments_in(
    launch: &Launch,
    operand: usize,
) -> impl Iterator<Item = (usize, &Declaration, &Range<usize>)> {
    launch.arguments.iter().enumerate().filter_map(move |(position, argument)| match &argument.value {
        Value::Memory { index, range } if *index == operand => Some((position, &argument.declaration, range)),
        _ => None,
    })
}

pub struct Subject {
    pub step: Arc<Step>,
    /// Without its memory, which the program must be free to destroy.
    pub launch: Launch,
    pub operands: Vec<Operand>,
    pub reach: Reach,
    pub workbench: Arc<Workbench>,
    pub rehearser: &'static Rehearser,
    pub side_effects: SideEffects,
    pub calls_native_function: bool,
    pub may_reinterpret: bool,
    /// Whether it also runs on shadows that have zeroes in place of poison.
    pub has_second_run: bool,
    /// A copy of each operand from before the launch, for experiments. Only recent launches keep theirs.
    pub inputs: Mutex<Option<Arc<Vec<Scratch>>>>,
    /// One for each operand once the launch is over, or none if it has failed.
    pub scans: OnceLock<Vec<Scan>>,
    /// For each operand, the bytes of its allocation that the launch writes, if an experiment has told.
    pub written: Vec<OnceLock<Ranges>>,
}

impl Subject {
    pub fn name(&self) -> &str {
        &self.launch.kernel.text
    }

    /// Which kernel it is, and where the program launches it.
    pub fn site(&self) -> impl Hash {
        (self.name(), self.step.command.stack, &self.launch.program.options)
    }

    /// All but the data that decides which bytes it touches: its sizes, and the arguments that are no floats.
    pub fn shape(&self) -> impl Hash {
        let arguments = self.launch.arguments.iter().map(|argument| match &argument.value {
            Value::Bytes(bytes) if !argument.declaration.element.is_some_and(is_float) => (&bytes[..], None),
            Value::Memory { index, range } => (&[][..], Some((index, range))),
            _ => (&[][..], None),
        });
        (self.work_sizes(), Vec::from_iter(arguments))
    }

    pub fn work_sizes(&self) -> WorkSizes<'_> {
        [&self.launch.offset, &self.launch.global, &self.launch.local]
    }

    /// Where an operand's second shadow starts, behind its first; 0 if it has none.
    pub fn second_shadow(&self, operand: &Operand) -> usize {
        let has_one = self.has_second_run && operand.image.is_none();
        if has_one { operand.padded_size().next_multiple_of(self.workbench.alignment) } else { 0 }
    }

    /// Whether an operand may hold floats that its type does not tell of.
    pub fn may_hide_floats(&self, operand: &Operand) -> bool {
        operand.floats.typing != Typing::Declared || self.may_reinterpret(operand)
    }

    /// Whether an operand holds integers that the kernel may take for floats.
    pub fn may_reinterpret(&self, operand: &Operand) -> bool {
        let holds_integers = operand.element.is_some_and(|it| !is_float(it));
        self.may_reinterpret && holds_integers && operand.floats.typing == Typing::Declared
    }

    pub fn input_bytes(&self) -> usize {
        self.operands.iter().map(Operand::size).sum()
    }

    pub fn forget_inputs(&self) {
        let inputs = lock(&self.inputs).take();
        if let Some(inputs) = inputs.and_then(Arc::into_inner) {
            self.workbench.recycle(inputs);
        }
    }

    /// The argument and the element of a byte, which is counted from the start of an operand and may lie outside.
    pub fn place(&self, operand: usize, byte: i64) -> Place {
        let distance =
            |range: &Range<usize>| (range.start as i64 - byte).max(byte + 1 - range.end as i64).max(0);
        // Of two arguments that have the byte, one that is not `const` is the likelier to have written it.
        let nearest = arguments_in(&self.launch, operand)
            .min_by_key(|(_, declaration, range)| (distance(range), declaration.is_const));
        let mut place = Place { command: self.step.command.clone(), argument: None, element: None };
        if let Some((index, declaration, range)) = nearest {
            let pixel_bytes = self.operands[operand].image.map(|image| image.pixel_bytes);
            let element_bytes = pixel_bytes.or(declaration.element.map(|it| it.scalar_bytes() * it.width));
            let element_bytes = element_bytes.or(self.operands[operand].struct_bytes());
            let unit = element_bytes.unwrap_or(1);
            place.element = Some((byte - range.start as i64).div_euclid(unit as i64));
            place.argument = Some(evidence::Argument {
                index: index as u32,
                name: declaration.name.clone(),
                elements: (range.len() / unit) as u64,
                counts_bytes: element_bytes.is_none(),
            });
        }
        place
    }
}
