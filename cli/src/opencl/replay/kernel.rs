//! Builds a captured kernel, and asks what it needs of the device.

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::time::Instant;

use clscope_core::{Error, Result};
use opencl_sys::{self as cl, cl_function_types as signature};
use serde::{Deserialize, Serialize};

use super::memory::{Binding, Context};
use crate::io::manifest::ProgramKind;
use crate::opencl::{Info, Version, succeeded};

const CL_KERNEL_SPILL_MEM_SIZE_INTEL: u32 = 0x4109;
const CL_KERNEL_REGISTER_COUNT_INTEL: u32 = 0x425b;

/// `clCreateProgramWithILKHR`.
type CreateWithIl = unsafe extern "C" fn(cl::cl_context, *const u8, usize, *mut i32) -> cl::cl_program;

/// What a built kernel needs, as far as the driver tells.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Resources {
    /// The most work-items in a group.
    pub work_group_size: usize,
    pub required_local: Option<[usize; 3]>,
    pub local_mem_bytes: Option<u64>,
    pub private_mem_bytes: Option<u64>,
    pub registers: Option<u64>,
    pub spill_bytes: Option<u64>,
}

/// A program that has been built.
pub struct Program {
    context: Context,
    id: cl::cl_program,
    log: String,
}

impl Program {
    pub(super) fn build(context: Context, (kind, code): (ProgramKind, &[u8]), options: &str) -> Result<Self> {
        let (id, options) = (create(context, kind, code)?, CString::new(options)?);
        let built = call!(status context.loader, clBuildProgram: clBuildProgram_t,
            id, 1, &raw const context.device.id, options.as_ptr(), None, null_mut());
        let log = build_log(context, id)?;
        built.map_err(|error| Error::new(format!("{error}\n{log}")))?;
        Ok(Self { context, id, log })
    }

    pub(super) fn release(self) -> Result {
        call!(status self.context.loader, clReleaseProgram: clReleaseProgram_t, self.id)
    }
}

pub struct Kernel {
    context: Context,
    id: cl::cl_kernel,
    pub resources: Resources,
}

#[derive(Serialize, Deserialize)]
pub struct Timing {
    pub ns: u64,
    /// Whether the host's clock had to stand in for the device's.
    pub is_from_host: bool,
}

/// A launch that has been enqueued.
pub struct Launched {
    context: Context,
    event: cl::cl_event,
    start: Instant,
}

impl Launched {
    pub fn wait(self) -> Result<Timing> {
        let (loader, event) = (self.context.loader, self.event);
        call!(status loader, clWaitForEvents: clWaitForEvents_t, 1, &raw const event)?;
        let host_ns = self.start.elapsed().as_nanos() as u64;
        let stamp = |name| -> Result<u64> {
            let mut value = 0u64;
            call!(loader, clGetEventProfilingInfo: clGetEventProfilingInfo_t,
                event, name, 8, (&raw mut value).cast(), null_mut());
            Ok(value)
        };
        let device_ns =
            stamp(cl::CL_PROFILING_COMMAND_END)?.saturating_sub(stamp(cl::CL_PROFILING_COMMAND_START)?);
        call!(status loader, clReleaseEvent: clReleaseEvent_t, event)?;
        // Rusticl's timestamps are always 0, 1, 2 and 3.
        let is_from_host = device_ns <= 1;
        Ok(Timing { ns: if is_from_host { host_ns } else { device_ns }, is_from_host })
    }
}

impl Kernel {
    /// One without arguments, whose resources are not known.
    pub(super) fn of(program: &Program, name: &str) -> Result<Self> {
        let (context, name) = (program.context, CString::new(name)?);
        let id = call!(new context.loader, clCreateKernel: clCreateKernel_t, program.id, name.as_ptr())?;
        Ok(Self { context, id, resources: Resources::default() })
    }

    pub(super) fn bind<'a>(&self, bindings: impl IntoIterator<Item = &'a Binding>) -> Result {
        (0..).zip(bindings).try_for_each(|(index, binding)| {
            binding
                .set(self.context, self.id, index)
                .map_err(|error| error.at(format_args!("argument {index}")))
        })
    }

    pub(super) fn release(self) -> Result {
        call!(status self.context.loader, clReleaseKernel: clReleaseKernel_t, self.id)
    }

    /// One with its arguments and its resources.
    pub(super) fn build(
        context: Context,
        code: (ProgramKind, &[u8]),
        options: &str,
        name: &str,
        bindings: &[Binding],
    ) -> Result<Self> {
        let (loader, device) = (context.loader, context.device);
        // This only adds to the log, which is the one place where NVIDIA tells of registers.
        let verbose = if device.has_extension("cl_nv_compiler_options") { " -cl-nv-verbose" } else { "" };
        let program = Program::build(context, code, &format!("{options}{verbose}"))?;
        let kernel = Self::of(&program, name)?;
        kernel.bind(bindings)?;

        let ask = |name| -> Result<[usize; 3]> {
            let mut answer = [0; 3];
            call!(status loader, clGetKernelWorkGroupInfo: clGetKernelWorkGroupInfo_t,
                kernel.id, device.id, name, size_of_val(&answer), answer.as_mut_ptr().cast(), null_mut())?;
            Ok(answer)
        };
        let number = |name| ask(name).ok().map(|answer| answer[0] as u64);
        let intel =
            |name| device.has_extension("cl_intel_required_subgroup_size").then(|| number(name)).flatten();
        let section =
            program.log.split_once(&format!("Function properties for {name}\n")).map_or("", |(_, rest)| rest);
        let logged = |unit| section.split_once(unit)?.0.split_whitespace().last()?.parse().ok();
        let resources = Resources {
            work_group_size: ask(cl::CL_KERNEL_WORK_GROUP_SIZE)?[0],
            required_local: ask(cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE).ok().filter(|sizes| sizes[0] != 0),
            local_mem_bytes: number(cl::CL_KERNEL_LOCAL_MEM_SIZE),
            private_mem_bytes: number(cl::CL_KERNEL_PRIVATE_MEM_SIZE),
            registers: logged(" registers").or_else(|| intel(CL_KERNEL_REGISTER_COUNT_INTEL)),
            spill_bytes: logged(" bytes spill stores").or_else(|| intel(CL_KERNEL_SPILL_MEM_SIZE_INTEL)),
        };
        Ok(Self { resources, ..kernel })
    }

    pub(super) fn enqueue(
        &self,
        offset: Option<&[usize]>,
        global: &[usize],
        local: Option<&[usize]>,
    ) -> Result<Launched> {
        if offset.into_iter().chain(local).any(|sizes| sizes.len() != global.len()) {
            return Err(Error::new("the local size or the offset has other dimensions than the global size"));
        }
        let (context, mut event, start) = (self.context, null_mut(), Instant::now());
        let pointer = |sizes: Option<&[usize]>| sizes.map_or(null(), <[usize]>::as_ptr);
        call!(status context.loader, clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t, context.queue, self.id,
            global.len() as u32, pointer(offset), global.as_ptr(), pointer(local), 0, null(), &raw mut event)?;
        Ok(Launched { context, event, start })
    }
}

fn create(context: Context, kind: ProgramKind, code: &[u8]) -> Result<cl::cl_program> {
    let Context { loader, device, id, .. } = context;
    let (mut start, length) = (code.as_ptr(), code.len());
    match kind {
        _ if code.is_empty() => Err(Error::new("the kernel's file is empty")),
        ProgramKind::Source => call!(new loader, clCreateProgramWithSource: clCreateProgramWithSource_t,
            id, 1, (&raw mut start).cast(), &raw const length),
        ProgramKind::Il if device.has_extension("cl_khr_il_program") => {
            let create: CreateWithIl = context.extension(c"clCreateProgramWithILKHR")?;
            let mut status = cl::CL_SUCCESS;
            // SAFETY: the context is valid, and the module has the length given.
            let program = unsafe { create(id, start, length, &raw mut status) };
            succeeded("clCreateProgramWithILKHR", status).map(|()| program)
        }
        ProgramKind::Il
            if device.version()? < Version(2, 1) || device.text(cl::CL_DEVICE_IL_VERSION)?.is_empty() =>
        {
            Err(Error::new("this device takes no SPIR-V; give a source with --source"))
        }
        ProgramKind::Il => {
            call!(new loader, clCreateProgramWithIL: clCreateProgramWithIL_t, id, start.cast(), length)
        }
        ProgramKind::Binary => call!(new loader, clCreateProgramWithBinary: clCreateProgramWithBinary_t,
            id, 1, &raw const device.id, &raw const length, &raw mut start, null_mut())
        .map_err(|error| {
            error.at("the capture holds a binary for the captured device; give a source with --source")
        }),
    }
}

fn build_log(context: Context, program: cl::cl_program) -> Result<String> {
    let ask = |log: &mut [u8]| -> Result<usize> {
        let (mut size, place) = (0, if log.is_empty() { null_mut() } else { log.as_mut_ptr().cast() });
        call!(context.loader, clGetProgramBuildInfo: clGetProgramBuildInfo_t,
            program, context.device.id, cl::CL_PROGRAM_BUILD_LOG, log.len(), place, &raw mut size);
        Ok(size)
    };
    let mut log = vec![0; ask(&mut [])?];
    ask(&mut log)?;
    Ok(String::from_utf8_lossy(&log).trim_end_matches('\0').trim().into())
}
