//! The few OpenCL calls that the command line makes itself, through a loader that is opened at run time.
//!
//! Only child processes use this, so little is ever released, and releasing consumes an object. Handles can be
//! made only here and therefore stay valid, which is what every driver call below relies on.
#![allow(unsafe_code)]

mod version;

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use clscope_core::{Error, Result};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use opencl_sys::{self as cl, cl_function_types as signature};
use serde::{Deserialize, Serialize};

pub use self::version::Version;
use crate::io::manifest::DeviceName;

/// Some work for the device: long enough to time, short enough for a simulator.
const KERNEL: &CStr = c"kernel void spin(global uint *p) {
    uint x = p[0];
    for (int i = 0; i < 2000; i++) x = x * x + i;
    p[0] = x;
}";

/// The contents of the one buffer.
static DATA: [u8; 4096] = [0; 4096];

/// Calls an OpenCL function. After `new`, it returns an object and has a last argument for its status.
macro_rules! call {
    ($loader:expr, $function:ident: $type:ident, $($argument:expr),*) => {{
        let function = $loader.function::<signature::$type>(stringify!($function))?;
        let function = function.ok_or_else(|| Error::new(concat!(stringify!($function), " is null")))?;
        // SAFETY: the handles are valid, and each caller's pointers cover the sizes that it gives.
        unsafe { function($($argument),*) }
    }};
    (status $loader:expr, $function:ident: $type:ident, $($argument:expr),*) => {
        succeeded(stringify!($function), call!($loader, $function: $type, $($argument),*))
    };
    (new $loader:expr, $function:ident: $type:ident, $($argument:expr),*) => {{
        let mut status = cl::CL_SUCCESS;
        let object = call!($loader, $function: $type, $($argument,)* &raw mut status);
        succeeded(stringify!($function), status).map(|()| object)
    }};
}

// These stand after the macro, which they use.
pub mod replay;
pub mod timing_cost;

fn succeeded(function: &str, status: cl::cl_int) -> Result {
    if status == cl::CL_SUCCESS {
        return Ok(());
    }
    let name = clscope_plugins::error_name(status).map(|name| format!(" ({name})")).unwrap_or_default();
    Err(Error::new(format!("{function} fails with {status}{name}")))
}

/// Opens a library for good, as a program or a loader would.
pub fn open_library(name: &str) -> Result<&'static Library> {
    // SAFETY: running a driver's constructors is the experiment; this process is expendable.
    let library = unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_GLOBAL) };
    let cause = |error| std::error::Error::source(&error).map_or(Error::new(&error), Error::new);
    Ok(Box::leak(Box::new(library.map_err(cause)?)))
}

/// The OpenCL loader that a program would get.
#[derive(Clone, Copy)]
pub struct Loader(&'static Library);

impl Loader {
    /// Finds functions by `dlsym` on the loader's handle.
    pub fn open() -> Result<Self> {
        open_library("libOpenCL.so.1").map(Self)
    }

    /// Finds functions as the dynamic linker does for a program that links the loader.
    pub fn linked() -> Result<Self> {
        Self::open().map(|_| Self(Box::leak(Box::new(Library::this()))))
    }

    fn function<T: Copy>(self, name: &str) -> Result<T> {
        // SAFETY: `call!` pairs each name with its type from `opencl-sys`, and the library stays loaded.
        let symbol = unsafe { self.0.get::<T>(name) };
        symbol.map(|symbol| *symbol).map_err(|_| Error::new(format!("the loader lacks {name}")))
    }

    /// The loader's file.
    pub fn path(self) -> Result<String> {
        let address = self.function::<*const c_void>("clGetPlatformIDs")?;
        // SAFETY: `Dl_info` is plain data, and on success its name is a C string that outlives this call.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(address, &raw mut info) == 0 {
                return Err(Error::new("the loader's file is unknown"));
            }
            Ok(CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned())
        }
    }

    pub fn platforms(self) -> Result<Vec<Platform>> {
        let ids = handles(cl::CL_PLATFORM_NOT_FOUND_KHR, "clGetPlatformIDs", |room, ids, count| {
            Ok(call!(self, clGetPlatformIDs: clGetPlatformIDs_t, room, ids, count))
        })?;
        Ok(ids.into_iter().map(|id| Platform { loader: self, id }).collect())
    }
}

/// Asks for the length of a list and then for the list. The status `none` is an empty list.
fn handles(
    none: cl::cl_int,
    function: &str,
    query: impl Fn(u32, *mut *mut c_void, *mut u32) -> Result<cl::cl_int>,
) -> Result<Vec<*mut c_void>> {
    let mut count = 0;
    match query(0, null_mut(), &raw mut count)? {
        status if status == none => return Ok(Vec::new()),
        status => succeeded(function, status)?,
    }
    let mut ids = vec![null_mut(); count as usize];
    if count > 0 {
        succeeded(function, query(count, ids.as_mut_ptr(), null_mut())?)?;
    }
    Ok(ids)
}

/// An object that answers `clGet…Info`.
pub trait Info {
    /// Fills `value` with the answer.
    fn info(&self, name: u32, value: &mut [u8]) -> Result;

    fn text(&self, name: u32) -> Result<String> {
        let mut value = [0; 1024];
        self.info(name, &mut value)?;
        Ok(CStr::from_bytes_until_nul(&value)?.to_string_lossy().trim().into())
    }

    fn number(&self, name: u32) -> Result<u64> {
        let mut value = [0; 8];
        self.info(name, &mut value).map(|()| u64::from_ne_bytes(value))
    }
}

#[derive(Clone, Copy)]
pub struct Platform {
    loader: Loader,
    id: cl::cl_platform_id,
}

impl Info for Platform {
    fn info(&self, name: u32, value: &mut [u8]) -> Result {
        call!(status self.loader, clGetPlatformInfo: clGetPlatformInfo_t,
            self.id, name, value.len(), value.as_mut_ptr().cast(), null_mut())
    }
}

impl Platform {
    pub fn devices(self) -> Result<Vec<Device>> {
        let ids = handles(cl::CL_DEVICE_NOT_FOUND, "clGetDeviceIDs", |room, ids, count| {
            Ok(call!(self.loader, clGetDeviceIDs: clGetDeviceIDs_t,
                self.id, cl::CL_DEVICE_TYPE_ALL, room, ids, count))
        })?;
        Ok(ids.into_iter().map(|id| Device { platform: self, id }).collect())
    }
}

#[derive(Clone, Copy)]
pub struct Device {
    pub platform: Platform,
    id: cl::cl_device_id,
}

impl Info for Device {
    fn info(&self, name: u32, value: &mut [u8]) -> Result {
        call!(status self.platform.loader, clGetDeviceInfo: clGetDeviceInfo_t,
            self.id, name, value.len(), value.as_mut_ptr().cast(), null_mut())
    }
}

impl Device {
    pub fn name(self) -> Result<DeviceName> {
        let (name, driver) = (self.text(cl::CL_DEVICE_NAME)?, self.text(cl::CL_DRIVER_VERSION)?);
        Ok(DeviceName { name, platform: self.platform.text(cl::CL_PLATFORM_NAME)?, driver })
    }

    /// The newest version that both the device and its platform have. Newer functions may hang.
    pub fn version(self) -> Result<Version> {
        let (device, platform) =
            (self.text(cl::CL_DEVICE_VERSION)?, self.platform.text(cl::CL_PLATFORM_VERSION)?);
        Ok(Version::parse(&device).min(Version::parse(&platform)))
    }

    pub fn has_extension(self, name: &str) -> bool {
        let mut names = vec![0; 1 << 16];
        self.info(cl::CL_DEVICE_EXTENSIONS, &mut names).is_ok()
            && names.split(|byte| b" \0".contains(byte)).any(|listed| listed == name.as_bytes())
    }

    /// The device's and the host's timestamp, from `clGetDeviceAndHostTimer`.
    pub fn timers(self) -> Result<(u64, u64)> {
        let (mut device, mut host) = (0, 0);
        call!(status self.platform.loader, clGetDeviceAndHostTimer: clGetDeviceAndHostTimer_t,
            self.id, &raw mut device, &raw mut host)?;
        Ok((device, host))
    }

    /// A new context with this device alone.
    fn context(self) -> Result<cl::cl_context> {
        let platform = [cl::CL_CONTEXT_PLATFORM, self.platform.id as isize, 0];
        call!(new self.platform.loader, clCreateContext: clCreateContext_t,
            platform.as_ptr(), 1, &raw const self.id, None, null_mut())
    }

    /// A profiling queue with these further properties, and a kernel and a buffer for it.
    pub fn queue(self, properties: cl::cl_command_queue_properties) -> Result<Queue> {
        let (loader, context) = (self.platform.loader, self.context()?);
        let id = call!(new loader, clCreateCommandQueue: clCreateCommandQueue_t,
            context, self.id, properties | cl::CL_QUEUE_PROFILING_ENABLE)?;
        let buffer = call!(new loader, clCreateBuffer: clCreateBuffer_t,
            context, cl::CL_MEM_COPY_HOST_PTR, DATA.len(), DATA.as_ptr().cast_mut().cast())?;
        let program = call!(new loader, clCreateProgramWithSource: clCreateProgramWithSource_t,
            context, 1, [KERNEL.as_ptr()].as_mut_ptr(), null())?;
        call!(status loader, clBuildProgram: clBuildProgram_t,
            program, 1, &raw const self.id, c"".as_ptr(), None, null_mut())?;
        let kernel = call!(new loader, clCreateKernel: clCreateKernel_t, program, c"spin".as_ptr())?;
        call!(status loader, clSetKernelArg: clSetKernelArg_t,
            kernel, 0, size_of::<cl::cl_mem>(), (&raw const buffer).cast())?;
        Ok(Queue { loader, version: self.version()?, id, kernel, buffer, mapped: null_mut() })
    }
}

#[derive(Clone, Copy)]
pub struct Event(cl::cl_event);

/// A command that a [`Queue`] can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    Kernel,
    Write,
    Map,
    Unmap,
    Marker,
    Barrier,
}

impl Operation {
    /// Whether it does nothing but wait for other commands.
    pub fn only_waits(self) -> bool {
        matches!(self, Self::Marker | Self::Barrier)
    }
}

pub struct Queue {
    loader: Loader,
    version: Version,
    id: cl::cl_command_queue,
    kernel: cl::cl_kernel,
    buffer: cl::cl_mem,
    mapped: *mut c_void,
}

impl Queue {
    /// Enqueues a command that waits for `after`. There is none if the device is too old for it.
    pub fn enqueue(&mut self, operation: Operation, after: Option<Event>) -> Result<Option<Event>> {
        let (count, list) = after.as_ref().map_or((0, null()), |event| (1, &raw const event.0));
        let (loader, mut event) = (self.loader, null_mut());
        let out = &raw mut event;
        let old = self.version < Version(1, 2);
        match operation {
            Operation::Kernel => call!(status loader, clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
                self.id, self.kernel, 1, null(), [1].as_ptr(), [1].as_ptr(), count, list, out)?,
            Operation::Write => call!(status loader, clEnqueueWriteBuffer: clEnqueueWriteBuffer_t,
                self.id, self.buffer, cl::CL_FALSE, 0, DATA.len(), DATA.as_ptr().cast(), count, list, out)?,
            Operation::Map => {
                self.mapped = call!(new loader, clEnqueueMapBuffer: clEnqueueMapBuffer_t,
                    self.id, self.buffer, cl::CL_FALSE, cl::CL_MAP_READ | cl::CL_MAP_WRITE, 0, DATA.len(),
                    count, list, out)?;
            }
            Operation::Unmap => call!(status loader, clEnqueueUnmapMemObject: clEnqueueUnmapMemObject_t,
                self.id, self.buffer, self.mapped, count, list, out)?,
            Operation::Marker if old => {
                call!(status loader, clEnqueueMarker: clEnqueueMarker_t, self.id, out)?;
            }
            Operation::Barrier if old => return Ok(None),
            Operation::Marker => {
                call!(status loader, clEnqueueMarkerWithWaitList: clEnqueueMarkerWithWaitList_t,
                    self.id, count, list, out)?;
            }
            Operation::Barrier => {
                call!(status loader, clEnqueueBarrierWithWaitList: clEnqueueBarrierWithWaitList_t,
                    self.id, count, list, out)?;
            }
        }
        Ok(Some(Event(event)))
    }

    pub fn finish(&self) -> Result {
        call!(status self.loader, clFinish: clFinish_t, self.id)
    }

    /// One of a command's timestamps.
    pub fn timestamp(&self, event: Event, name: cl::cl_profiling_info) -> Result<u64> {
        let mut value = 0u64;
        call!(status self.loader, clGetEventProfilingInfo: clGetEventProfilingInfo_t,
            event.0, name, 8, (&raw mut value).cast(), null_mut())?;
        Ok(value)
    }
}
