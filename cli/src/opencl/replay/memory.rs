//! A capture's memory on a device.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use clscope_core::{Error, Result};
use opencl_sys::{self as cl, cl_function_types as signature};

use super::arrays::PIECE_BYTES;
use crate::io::manifest::{Image, Memory, Storage, Value};
use crate::opencl::{Device, Info, Loader, Version, succeeded};

type Handle = *mut c_void;

/// A context and a profiling queue on one device.
#[derive(Clone, Copy)]
pub struct Context {
    pub loader: Loader,
    pub device: Device,
    pub id: cl::cl_context,
    pub queue: cl::cl_command_queue,
}

impl Context {
    pub fn new(device: Device) -> Result<Self> {
        let loader = device.platform.loader;
        let platform = [cl::CL_CONTEXT_PLATFORM, device.platform.id as isize, 0];
        let id = call!(new loader, clCreateContext: clCreateContext_t,
            platform.as_ptr(), 1, &raw const device.id, None, null_mut())?;
        let queue = call!(new loader, clCreateCommandQueue: clCreateCommandQueue_t,
            id, device.id, cl::CL_QUEUE_PROFILING_ENABLE)?;
        Ok(Self { loader, device, id, queue })
    }

    pub fn finish(self) -> Result {
        call!(status self.loader, clFinish: clFinish_t, self.queue)
    }

    fn has_svm(self) -> Result<bool> {
        let capabilities = || self.device.number(cl::CL_DEVICE_SVM_CAPABILITIES).unwrap_or(0);
        Ok(self.device.version()? >= Version(2, 0) && capabilities() != 0)
    }

    /// A function of an extension. `T` is its type.
    pub fn extension<T>(self, name: &CStr) -> Result<T> {
        let address = call!(self.loader, clGetExtensionFunctionAddressForPlatform:
            clGetExtensionFunctionAddressForPlatform_t, self.device.platform.id, name.as_ptr());
        if address.is_null() {
            return Err(Error::new(format!("the driver lacks {}", name.to_string_lossy())));
        }
        // SAFETY: each caller pairs the name with its type.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }
}

// The functions of `cl_intel_unified_shared_memory`.
type HostAlloc = unsafe extern "C" fn(Handle, *const u64, usize, u32, *mut i32) -> *mut u8;
type DeviceAlloc = unsafe extern "C" fn(Handle, Handle, *const u64, usize, u32, *mut i32) -> *mut u8;
type UsmCopy =
    unsafe extern "C" fn(Handle, u32, *mut u8, *const u8, usize, u32, *const Handle, *mut Handle) -> i32;
type SetUsmArgument = unsafe extern "C" fn(Handle, u32, *const u8) -> i32;

/// What an argument is set to.
pub enum Binding {
    Bytes(Vec<u8>),
    Local(usize),
    /// A sub-buffer that was made for it.
    Part(Handle),
    Sampler(Handle),
    Svm(*mut u8),
    Usm(*mut u8),
}

impl Binding {
    /// `memory` gives the launch's memory with an index.
    pub fn of<'a>(
        context: Context,
        value: &Value,
        memory: impl Fn(usize) -> &'a DeviceMemory,
    ) -> Result<Self> {
        match *value {
            Value::Bytes { ref bytes } => Ok(Self::Bytes(bytes.clone())),
            Value::Local { size } => Ok(Self::Local(size)),
            Value::Null => Ok(Self::handle(null_mut())),
            Value::Sampler { normalized, addressing, filter } => {
                call!(new context.loader, clCreateSampler: clCreateSampler_t,
                    context.id, normalized.into(), addressing, filter)
                .map(Self::Sampler)
            }
            Value::Memory { memory: index, offset, size } => memory(index).bind(offset, size),
        }
    }

    /// Call this once no kernel has it.
    pub fn release(self, context: Context) -> Result {
        match self {
            Self::Part(part) => call!(status context.loader, clReleaseMemObject: clReleaseMemObject_t, part),
            Self::Sampler(it) => call!(status context.loader, clReleaseSampler: clReleaseSampler_t, it),
            _ => Ok(()),
        }
    }

    fn handle(handle: Handle) -> Self {
        Self::Bytes((handle as usize).to_ne_bytes().into())
    }

    pub fn set(&self, context: Context, kernel: cl::cl_kernel, index: u32) -> Result {
        match self {
            Self::Bytes(bytes) => call!(status context.loader, clSetKernelArg: clSetKernelArg_t,
                kernel, index, bytes.len(), bytes.as_ptr().cast()),
            Self::Part(handle) | Self::Sampler(handle) => Self::handle(*handle).set(context, kernel, index),
            Self::Local(size) => {
                call!(status context.loader, clSetKernelArg: clSetKernelArg_t, kernel, index, *size, null())
            }
            Self::Svm(pointer) => {
                call!(status context.loader, clSetKernelArgSVMPointer: clSetKernelArgSVMPointer_t,
                kernel, index, pointer.cast())
            }
            Self::Usm(pointer) => {
                let set: SetUsmArgument = context.extension(c"clSetKernelArgMemPointerINTEL")?;
                // SAFETY: the kernel is valid, and the pointer is inside an allocation.
                succeeded("clSetKernelArgMemPointerINTEL", unsafe { set(kernel, index, *pointer) })
            }
        }
    }
}

enum Object {
    Buffer(cl::cl_mem),
    Image(cl::cl_mem, [usize; 3]),
    Svm(*mut u8),
    Usm(*mut u8),
}

pub struct DeviceMemory {
    context: Context,
    object: Object,
    size: usize,
}

impl DeviceMemory {
    /// On a device that lacks USM, SVM stands in for it, and a buffer for SVM.
    pub fn new(context: Context, memory: &Memory) -> Result<Self> {
        let (size, flags) = (memory.size, memory.access_flags());
        let object = match memory.storage {
            Storage::Image(image) => Object::Image(new_image(context, image, size, flags)?, image.region),
            Storage::UsmDevice | Storage::UsmHost | Storage::UsmShared
                if context.device.has_extension("cl_intel_unified_shared_memory") =>
            {
                Object::Usm(new_usm(context, memory.storage, size)?)
            }
            storage if storage != Storage::Buffer && context.has_svm()? => {
                let start = call!(context.loader, clSVMAlloc: clSVMAlloc_t, context.id, cl::CL_MEM_READ_WRITE, size, 0);
                if start.is_null() {
                    return Err(Error::new(format!("the device has no room for {size} bytes of SVM")));
                }
                Object::Svm(start.cast())
            }
            _ if memory.is_on_host() => {
                Object::Buffer(new_buffer(context, size, flags | cl::CL_MEM_ALLOC_HOST_PTR)?)
            }
            _ => Object::Buffer(new_buffer(context, size, flags)?),
        };
        Ok(Self { context, object, size })
    }

    pub fn buffer(context: Context, size: usize) -> Result<Self> {
        Ok(Self { context, object: Object::Buffer(new_buffer(context, size, cl::CL_MEM_READ_WRITE)?), size })
    }

    pub fn image(context: Context, image: Image, size: usize) -> Result<Self> {
        let object = Object::Image(new_image(context, image, size, cl::CL_MEM_READ_WRITE)?, image.region);
        Ok(Self { context, object, size })
    }

    /// Releases a buffer or an image, once no kernel has it.
    pub fn release(self) -> Result {
        let (Object::Buffer(object) | Object::Image(object, _)) = self.object else { return Ok(()) };
        call!(status self.context.loader, clReleaseMemObject: clReleaseMemObject_t, object)
    }

    /// How much is moved at once. An image goes as a whole.
    pub fn piece_bytes(&self) -> usize {
        if let Object::Image(..) = self.object { self.size } else { PIECE_BYTES }
    }

    /// The argument for a range of this memory.
    pub fn bind(&self, origin: usize, size: usize) -> Result<Binding> {
        Ok(match self.object {
            Object::Buffer(buffer) if size < self.size => {
                let region = cl::cl_buffer_region { origin, size };
                Binding::Part(call!(new self.context.loader, clCreateSubBuffer: clCreateSubBuffer_t,
                    buffer, 0, cl::CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast())?)
            }
            Object::Buffer(object) | Object::Image(object, _) => Binding::handle(object),
            Object::Svm(start) => Binding::Svm(start.wrapping_add(origin)),
            Object::Usm(start) => Binding::Usm(start.wrapping_add(origin)),
        })
    }

    /// Writes a piece, which has [`piece_bytes`](Self::piece_bytes) unless it is the last.
    pub fn write(&self, offset: usize, piece: &[u8]) -> Result {
        let (Context { loader, queue, .. }, from) = (self.context, piece.as_ptr());
        match self.object {
            Object::Buffer(buffer) => call!(status loader, clEnqueueWriteBuffer: clEnqueueWriteBuffer_t,
                queue, buffer, cl::CL_TRUE, offset, piece.len(), from.cast(), 0, null(), null_mut()),
            Object::Image(image, region) => call!(status loader, clEnqueueWriteImage: clEnqueueWriteImage_t,
                queue, image, cl::CL_TRUE, [0; 3].as_ptr(), region.as_ptr(), 0, 0, from as _, 0, null(), null_mut()),
            Object::Svm(start) | Object::Usm(start) => {
                self.copy(start.wrapping_add(offset), from, piece.len())
            }
        }
    }

    /// Reads such a piece.
    pub fn read(&self, offset: usize, piece: &mut [u8]) -> Result {
        let (Context { loader, queue, .. }, to) = (self.context, piece.as_mut_ptr());
        match self.object {
            Object::Buffer(buffer) => call!(status loader, clEnqueueReadBuffer: clEnqueueReadBuffer_t,
                queue, buffer, cl::CL_TRUE, offset, piece.len(), to.cast(), 0, null(), null_mut()),
            Object::Image(image, region) => call!(status loader, clEnqueueReadImage: clEnqueueReadImage_t,
                queue, image, cl::CL_TRUE, [0; 3].as_ptr(), region.as_ptr(), 0, 0, to.cast(), 0, null(), null_mut()),
            Object::Svm(start) | Object::Usm(start) => self.copy(to, start.wrapping_add(offset), piece.len()),
        }
    }

    /// Enqueues a copy on the device from a twin, which was made from the same description.
    pub fn copy_from(&self, twin: &Self) -> Result {
        let (Context { loader, queue, .. }, origin) = (self.context, [0; 3]);
        match (&self.object, &twin.object) {
            (&Object::Buffer(to), &Object::Buffer(from)) => {
                call!(status loader, clEnqueueCopyBuffer: clEnqueueCopyBuffer_t,
                queue, from, to, 0, 0, self.size, 0, null(), null_mut())
            }
            (&Object::Image(to, region), &Object::Image(from, _)) => {
                call!(status loader, clEnqueueCopyImage: clEnqueueCopyImage_t,
                queue, from, to, origin.as_ptr(), origin.as_ptr(), region.as_ptr(), 0, null(), null_mut())
            }
            (&Object::Svm(to), &Object::Svm(from)) | (&Object::Usm(to), &Object::Usm(from))
                if self.size == twin.size =>
            {
                self.copy(to, from, self.size)
            }
            _ => Err(Error::new("memory is copied from another kind")),
        }
    }

    fn copy(&self, to: *mut u8, from: *const u8, length: usize) -> Result {
        let Context { loader, queue, .. } = self.context;
        if let Object::Svm(_) = self.object {
            return call!(status loader, clEnqueueSVMMemcpy: clEnqueueSVMMemcpy_t,
                queue, cl::CL_TRUE, to.cast(), from.cast(), length, 0, null(), null_mut());
        }
        let copy: UsmCopy = self.context.extension(c"clEnqueueMemcpyINTEL")?;
        // SAFETY: each side is a piece or inside an allocation, and the copy blocks.
        succeeded("clEnqueueMemcpyINTEL", unsafe {
            copy(queue, cl::CL_TRUE, to, from, length, 0, null(), null_mut())
        })
    }
}

fn new_buffer(context: Context, size: usize, flags: u64) -> Result<cl::cl_mem> {
    call!(new context.loader, clCreateBuffer: clCreateBuffer_t, context.id, flags, size, null_mut())
}

fn new_image(context: Context, image: Image, size: usize, flags: u64) -> Result<cl::cl_mem> {
    let [width, height, depth] = image.region;
    let format = cl::cl_image_format {
        image_channel_order: image.channel_order,
        image_channel_data_type: image.channel_type,
    };
    let is_over_buffer = image.image_type == cl::CL_MEM_OBJECT_IMAGE1D_BUFFER;
    let shape = cl::cl_image_desc {
        image_type: image.image_type,
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size: if image.image_type == cl::CL_MEM_OBJECT_IMAGE1D_ARRAY { height } else { depth },
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: if is_over_buffer { new_buffer(context, size, flags)? } else { null_mut() },
    };
    let made = call!(new context.loader, clCreateImage: clCreateImage_t,
        context.id, flags, &raw const format, &raw const shape, null_mut())?;
    if is_over_buffer {
        // The image keeps it alive.
        call!(status context.loader, clReleaseMemObject: clReleaseMemObject_t, shape.buffer)?;
    }
    let mut pixel_bytes = 0usize;
    call!(status context.loader, clGetImageInfo: clGetImageInfo_t,
        made, cl::CL_IMAGE_ELEMENT_SIZE, size_of::<usize>(), (&raw mut pixel_bytes).cast(), null_mut())?;
    // Transfers go by the region, so it must not describe more bytes than there are.
    if pixel_bytes * width * height * depth != size {
        return Err(Error::new("the size of an image does not suit its format"));
    }
    Ok(made)
}

fn new_usm(context: Context, storage: Storage, size: usize) -> Result<*mut u8> {
    let mut status = cl::CL_SUCCESS;
    // SAFETY: the context and the device are valid.
    let start = unsafe {
        if storage == Storage::UsmHost {
            context.extension::<HostAlloc>(c"clHostMemAllocINTEL")?(
                context.id,
                null(),
                size,
                0,
                &raw mut status,
            )
        } else {
            let name = if storage == Storage::UsmDevice {
                c"clDeviceMemAllocINTEL"
            } else {
                c"clSharedMemAllocINTEL"
            };
            context.extension::<DeviceAlloc>(name)?(
                context.id,
                context.device.id,
                null(),
                size,
                0,
                &raw mut status,
            )
        }
    };
    succeeded("allocating USM", status).map(|()| start)
}
