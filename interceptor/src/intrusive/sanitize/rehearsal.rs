//! Runs a launch again from given inputs, on any device, and touches nothing of the program's.

use std::ptr::null_mut;

use opencl_sys::*;

use super::programs::{SideEffects, options_of, source_of};
use super::ranges::shift;
use super::scan;
use super::subject::{Operand, Subject};
use super::workbench::{Scratch, Workbench};
use crate::api::{DispatchTable, Handle};
use crate::intrusive::launch::Value;
use crate::intrusive::memory::{Access, Image, Memory, Storage};
use crate::intrusive::owned::{Owned, Result};
use crate::sys::sync::lock;

/// The host holds several copies of a launch's memory, so larger ones are not run again.
const MAX_BYTES: usize = 512 << 20;
/// Keeps a kernel from printing a second time.
const SILENCE: &str = "#undef printf\n#define printf(...) 0\n";

/// What may end a kernel's search through floats, each also as a half. The finite ones are what `nans.rs` makes of
/// `INFINITY`. Their number is odd, so that a search with a stride of a power of two meets them all.
const SENTINELS: [(f64, u16); 7] = [
    (f64::NAN, 0x7e00),
    (f64::INFINITY, 0x7c00),
    (f64::NEG_INFINITY, 0xfc00),
    (6e4, 0x7b53),
    (-6e4, 0xfb53),
    (10., 0x4900),
    (-10., 0xc900),
];

/// The bytes of each operand.
pub type Contents = Vec<Vec<u8>>;

fn read(workbench: &Workbench, memory: &Memory) -> Result<Vec<u8>> {
    if let Storage::Buffer { buffer, start } = &memory.storage {
        return workbench.read(buffer, *start..start + memory.size);
    }
    let mut bytes = Vec::with_capacity(memory.size);
    workbench.access().read(memory, |piece| {
        bytes.extend_from_slice(piece);
        Ok(())
    })?;
    Ok(bytes)
}

/// Reads the operands from copies of ours, in which each begins at `start`.
pub fn download(subject: &Subject, copies: &[Scratch], start: fn(&Operand) -> usize) -> Result<Contents> {
    if subject.input_bytes() > MAX_BYTES {
        return Err("its memory is too large for it to run again".into());
    }
    let read_copy = |(operand, copy): (&Operand, &Scratch)| {
        subject.workbench.read(&copy.buffer, shift(&(0..operand.size()), start(operand)))
    };
    subject.operands.iter().zip(copies).map(read_copy).collect()
}

/// The operands as they were before the launch.
pub fn inputs(subject: &Subject) -> Result<Contents> {
    let copies = lock(&subject.inputs).clone().ok_or("its inputs were no longer kept")?;
    download(subject, &copies, |_| 0)
}

/// New buffers and images with these contents. Buffers have the same guard zones as in the launch itself.
pub fn upload(workbench: &Workbench, operands: &[Operand], contents: &[Vec<u8>]) -> Result<Vec<Memory>> {
    upload_with(workbench, operands, contents, false)
}

fn upload_with(
    workbench: &Workbench,
    operands: &[Operand],
    contents: &[Vec<u8>],
    has_sentinels: bool,
) -> Result<Vec<Memory>> {
    let upload_one = |(index, (operand, bytes)): (usize, (&Operand, &Vec<u8>))| {
        let storage = match operand.image {
            Some(image) => Storage::Image(new_image(workbench, image, bytes)?, image),
            None => {
                let mut words = vec![scan::guard(index); operand.padded_size() / 4];
                bytemuck::cast_slice_mut(&mut words)[shift(&(0..bytes.len()), operand.lead)]
                    .copy_from_slice(bytes);
                if has_sentinels && operand.holds_floats() {
                    put_sentinels(operand, bytemuck::cast_slice_mut(&mut words));
                }
                // NVIDIA keeps the sub-buffers of a buffer apart until a command has used that, as this one does.
                let buffer = workbench.access().new_buffer(operand.padded_size())?;
                workbench.write(&buffer, words)?;
                Storage::Buffer { buffer, start: operand.lead }
            }
        };
        Ok(Memory { storage, size: bytes.len(), flags: CL_MEM_READ_WRITE })
    };
    operands.iter().zip(contents).enumerate().map(upload_one).collect()
}

/// Writes the sentinels at the far ends of both guard zones.
fn put_sentinels(operand: &Operand, padded: &mut [u8]) {
    const COUNT: usize = 128;
    let size = operand.scalar_bytes();
    let scalars = &mut padded[operand.lead % size..];
    let length = scalars.len() / size;
    for at in (0..COUNT).chain(length - COUNT..length) {
        let (value, half) = SENTINELS[at % SENTINELS.len()];
        let bits = match size {
            2 => half.into(),
            4 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        scalars[at * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }
}

fn new_image(workbench: &Workbench, image: Image, pixels: &[u8]) -> Result<Owned> {
    let Access { table, context, .. } = workbench.access();
    let format = cl_image_format {
        image_channel_order: image.channel_order,
        image_channel_data_type: image.channel_type,
    };
    let [width, height, depth] = image.region;
    let layers = if image.kind == CL_MEM_OBJECT_IMAGE1D_ARRAY { height } else { depth };
    // SAFETY: zeroes are valid for every member, and the driver copies the pixels before it returns.
    Owned::make(table, "making an image", DispatchTable::clReleaseMemObject, |status| unsafe {
        let description = cl_image_desc {
            image_type: image.kind,
            image_width: width,
            image_height: height,
            image_depth: depth,
            image_array_size: layers,
            ..std::mem::zeroed()
        };
        let flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        table.clCreateImage(context, flags, &format, &description, pixels.as_ptr().cast_mut().cast(), status)
    })
}

pub struct Rehearsal<'a> {
    subject: &'a Subject,
    workbench: &'a Workbench,
    kernel: Owned,
    has_sentinels: bool,
}

impl<'a> Rehearsal<'a> {
    pub fn new(subject: &'a Subject, workbench: &'a Workbench) -> Result<Self> {
        Self::with_prefix(subject, workbench, "")
    }

    /// `prefix` is put in front of the kernel's source.
    fn with_prefix(subject: &'a Subject, workbench: &'a Workbench, prefix: &str) -> Result<Self> {
        let launch = &subject.launch;
        let silence = match subject.side_effects {
            SideEffects::HasGlobals => {
                return Err("its program has global variables, so it cannot run again".into());
            }
            SideEffects::Prints => SILENCE,
            _ => "",
        };
        let is_own_build_fit = subject.side_effects == SideEffects::None
            && prefix.is_empty()
            && std::ptr::eq(workbench, &*subject.workbench);
        let kernel = if is_own_build_fit {
            workbench.kernel(&launch.program_handle, subject.name())?
        } else {
            let source = source_of(launch).ok_or("its source is not known, so it cannot run again")?;
            let text = [silence.as_bytes(), prefix.as_bytes(), b"#line 1\n", source].concat();
            workbench.kernel(&*workbench.program(&text, &options_of(launch))?, subject.name())?
        };
        Ok(Self { subject, workbench, kernel, has_sentinels: false })
    }

    /// For runs without the NaNs and infinities of the inputs or of the source. A kernel that searches up to such a
    /// sentinel would leave its memory and crash, so it finds one in the guard zones.
    pub fn with_sentinels(subject: &'a Subject, prefix: &str) -> Result<Self> {
        Ok(Self { has_sentinels: true, ..Self::with_prefix(subject, &subject.workbench, prefix)? })
    }

    /// What the operands hold after the launch.
    pub fn run(&self, inputs: &[Vec<u8>]) -> Result<Contents> {
        let memory = upload_with(self.workbench, &self.subject.operands, inputs, self.has_sentinels)?;
        let _held = self.set_arguments(&memory)?;
        self.workbench.run(&self.kernel, self.subject.work_sizes())?;
        memory.iter().map(|memory| read(self.workbench, memory)).collect()
    }

    /// Gives the sub-buffers and samplers that it has made, newest first, since NVIDIA's driver needs that order.
    fn set_arguments(&self, memory: &[Memory]) -> Result<Vec<Owned>> {
        let (workbench, kernel, mut made) = (self.workbench, &self.kernel, Vec::new());
        let Access { table, context, .. } = workbench.access();
        let mut hold = |object: Owned| -> Handle {
            let handle = object.get();
            made.insert(0, object);
            handle
        };
        for (position, argument) in self.subject.launch.arguments.iter().enumerate() {
            match &argument.value {
                Value::Bytes(bytes) => workbench.set(kernel, position, bytes),
                Value::Local(size) => workbench.set_size(kernel, position, *size),
                Value::Null => workbench.set_object(kernel, position, null_mut()),
                Value::Unknown(reason) => Err(reason.clone()),
                &Value::Sampler { normalized, addressing, filter } => {
                    // SAFETY: the context is alive.
                    let make = |status| unsafe {
                        table.clCreateSampler(context, normalized.into(), addressing, filter, status)
                    };
                    let sampler =
                        Owned::make(table, "making a sampler", DispatchTable::clReleaseSampler, make)?;
                    workbench.set_object(kernel, position, hold(sampler))
                }
                Value::Memory { index, range } => {
                    let object = match &memory[*index].storage {
                        Storage::Buffer { buffer, start } => {
                            hold(workbench.part(buffer, shift(range, *start))?)
                        }
                        Storage::Image(image, _) => image.get(),
                        Storage::Allocation(_) => unreachable!("`upload` makes only buffers and images"),
                    };
                    workbench.set_object(kernel, position, object)
                }
            }?;
        }
        Ok(made)
    }
}
