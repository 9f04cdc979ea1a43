//! The arguments of each launch, and what it takes of the device.

use std::sync::Mutex;

use clscope_core::recording::format::field::{self, Body};
use clscope_core::{Needs, key};
use foldhash::HashMap;
use opencl_sys::*;

use super::Seen;
use super::shape::{Effect, Shape};
use crate::call::Call;
use crate::device::version;
use crate::driver::{Driver, Handle};
use crate::lock;
use crate::table::Function;
use crate::way::Way;

/// How many bytes of a value are kept: those of the widest vector.
const VALUE_LIMIT: usize = 128;

#[derive(Clone, Default)]
struct Argument {
    declaration: String,
    /// The fields that give its value.
    value: Body,
}

#[derive(Default)]
pub struct Kernels {
    arguments: Mutex<HashMap<u64, Vec<Argument>>>,
    /// The sizes of memory objects and allocations.
    sizes: Mutex<HashMap<u64, u64>>,
}

fn sets_argument(shape: &Shape) -> bool {
    use Function::*;
    matches!(shape.function, clSetKernelArg | clSetKernelArgSVMPointer | clSetKernelArgMemPointerINTEL)
}

fn makes_kernels(shape: &Shape) -> bool {
    shape.result == "cl_kernel" || shape.function == Function::clCreateKernelsInProgram
}

pub fn concerns(shape: &Shape) -> bool {
    let allocates = shape.effect == Effect::Returns && matches!(shape.result, "cl_mem" | "*mut c_void");
    sets_argument(shape) || makes_kernels(shape) || allocates
}

/// Follows a successful call that this module [`concerns`].
pub fn after(seen: &Seen<'_>) {
    let Kernels { arguments, sizes } = &seen.thread.session.known.kernels;
    if sets_argument(seen.shape) {
        let value = value(seen, sizes);
        let mut arguments = lock(arguments);
        let list = arguments.get_mut(&seen.argument("kernel"));
        if let Some(argument) = list.and_then(|list| list.get_mut(seen.argument("arg_index") as usize)) {
            argument.value = value;
        }
    } else if makes_kernels(seen.shape) {
        for kernel in seen.made() {
            let cloned = lock(arguments).get(&seen.argument("source_kernel")).cloned();
            let list = cloned.unwrap_or_else(|| declared(seen.driver, kernel as Handle));
            lock(arguments).insert(kernel, list);
        }
    } else if seen.result != 0
        && let Some(size) = seen.size_made()
    {
        lock(sizes).insert(seen.result, size);
    }
}

/// The value that a call gives an argument.
fn value(seen: &Seen<'_>, sizes: &Mutex<HashMap<u64, u64>>) -> Body {
    let (address, size, mut value) = (seen.argument("arg_value"), seen.argument("arg_size"), Body::default());
    let size_of = |pointer| lock(sizes).get(&pointer).copied();
    if seen.shape.function != Function::clSetKernelArg {
        value.number(key::POINTER, address);
        size_of(address).map(|size| value.number(key::SIZE, size));
    } else if address == 0 {
        value.number(key::SIZE, size);
    } else {
        // SAFETY: the driver has just copied the value from there.
        let bytes =
            unsafe { std::slice::from_raw_parts(address as *const u8, VALUE_LIMIT.min(size as usize)) };
        match bytemuck::try_pod_read_unaligned(bytes).ok().and_then(|word| Some((word, size_of(word)?))) {
            Some((object, size)) => value.number(key::POINTER, object).number(key::SIZE, size),
            None => value.bytes(key::CONTENT, bytes),
        };
    }
    value
}

/// A new kernel's arguments. Most drivers declare them only if it was built with `-cl-kernel-arg-info`.
fn declared(driver: Driver, kernel: Handle) -> Vec<Argument> {
    let context = driver.get(Way::clGetKernelInfo, kernel, CL_KERNEL_CONTEXT).unwrap_or_default();
    let can_ask =
        driver.list(Way::clGetContextInfo, context, CL_CONTEXT_DEVICES).first().is_some_and(|&device| {
            version(&driver.text(Way::clGetDeviceInfo, device as Handle, CL_DEVICE_VERSION)) >= (1, 2)
        });
    let declaration = |index| {
        let query = |name| {
            // SAFETY: the kernel is alive, and the driver writes at most the size given.
            move |way: &Way, size, value, ret| unsafe {
                way.clGetKernelArgInfo(kernel, index, name, size, value, ret)
            }
        };
        let space = match driver.ask(query(CL_KERNEL_ARG_ADDRESS_QUALIFIER))[..] {
            [CL_KERNEL_ARG_ADDRESS_LOCAL] => "local ",
            _ => "",
        };
        let [kind, name] =
            [CL_KERNEL_ARG_TYPE_NAME, CL_KERNEL_ARG_NAME].map(|name| driver.ask_text(query(name)));
        (!kind.is_empty() && !name.is_empty()).then(|| [space, &kind, " ", &name].concat())
    };
    let count: cl_uint = driver.get(Way::clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS).unwrap_or(0);
    let declarations =
        (0..count).map(|index| can_ask.then(|| declaration(index)).flatten().unwrap_or_default());
    declarations.map(|declaration| Argument { declaration, value: Body::default() }).collect()
}

/// Adds the details of a launch that the driver has accepted to its record.
#[cold]
pub fn describe_launch(call: &Call, queue: Handle, kernel: Handle, body: &mut Body) {
    let (session, driver, mut hidden) = (call.thread.session, call.driver(), Body::default());
    if session.needs.contains(Needs::KERNEL_RESOURCES) {
        let device = driver.get(Way::clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE).unwrap_or_default();
        let resource = |name| {
            // SAFETY: the kernel and the device are alive, and the driver writes at most the size given.
            let answer = driver.ask(|way, size, value, ret| unsafe {
                way.clGetKernelWorkGroupInfo(kernel, device, name, size, value, ret)
            });
            answer.first().copied().unwrap_or(u64::MAX)
        };
        let names = [
            CL_KERNEL_WORK_GROUP_SIZE,
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
            CL_KERNEL_LOCAL_MEM_SIZE,
            CL_KERNEL_PRIVATE_MEM_SIZE,
        ];
        hidden.list(key::RESOURCES, names.into_iter().map(resource));
    }
    for argument in lock(&session.known.kernels.arguments).get(&(kernel as u64)).into_iter().flatten() {
        hidden.text(key::DECLARATION, &argument.declaration).0.extend(&argument.value.0);
    }
    body.list(field::HIDDEN, hidden.0.into_iter());
}
