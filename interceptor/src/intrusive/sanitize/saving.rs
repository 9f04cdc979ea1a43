//! Saves an inspected launch as a capture.

use std::path::Path;

use opencl_sys::*;

use super::rehearser::Contents;
use super::subject::{Operand, Subject};
use super::workbench::Workbench;
use crate::api::DispatchTable;
use crate::intrusive::folder::Folder;
use crate::intrusive::launch::Launch;
use crate::intrusive::memory::{Access, Image, Memory, Storage};
use crate::intrusive::owned::{Owned, Result};

pub fn save(path: &Path, subject: &Subject, inputs: &Contents, result: &Contents) -> Result {
    let (workbench, launch) = (&subject.workbench, &subject.launch);
    let (retain, release) = (DispatchTable::clRetainProgram, DispatchTable::clReleaseProgram);
    let mut copy = Launch {
        kernel: launch.kernel,
        number: launch.number,
        program: launch.program.clone(),
        // SAFETY: we hold the program.
        program_handle: unsafe {
            Owned::retain(workbench.table, launch.program_handle.get(), retain, release)
        }?,
        global: launch.global.clone(),
        local: launch.local.clone(),
        offset: launch.offset.clone(),
        arguments: launch.arguments.clone(),
        memory: upload(workbench, &subject.operands, inputs)?,
    };
    let mut folder = Folder::save_input(path, &copy, workbench.access(), Default::default())?;
    copy.memory = upload(workbench, &subject.operands, result)?;
    folder.save_output(&copy, workbench.access(), None)
}

/// New buffers and images with these contents.
fn upload(workbench: &Workbench, operands: &[Operand], contents: &Contents) -> Result<Vec<Memory>> {
    let upload_one = |(operand, bytes): (&Operand, &Vec<u8>)| {
        let storage = match operand.image {
            Some(image) => Storage::Image(new_image(workbench.access(), image, bytes)?, image),
            None => {
                let mut words = vec![0; bytes.len().div_ceil(4)];
                bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
                let buffer = workbench.access().new_buffer(4 * words.len())?;
                workbench.write(&buffer, words)?;
                Storage::Buffer { buffer, start: 0 }
            }
        };
        Ok(Memory { storage, size: bytes.len(), flags: CL_MEM_READ_WRITE })
    };
    operands.iter().zip(contents).map(upload_one).collect()
}

fn new_image(access: Access, image: Image, pixels: &[u8]) -> Result<Owned> {
    let Access { table, context, .. } = access;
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
