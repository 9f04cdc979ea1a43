//! Calls that make or change objects which the trace has to know.

use std::sync::atomic::Ordering::Relaxed;

use clscope_core::key;
use clscope_core::recording::format::field::{self, Body};
use clscope_core::recording::format::record;
use opencl_sys::*;
use xxhash_rust::xxh3::Xxh3;

use crate::api::{Array, DispatchTable, Handle};
use crate::capture::{Call, Forward, needs};
use crate::state::catalog::{Catalog, LISTED_LAUNCHES, Program, hash};
use crate::state::sampler::Kernel;
use crate::sys::sync::lock;

/// A call of which `describe`, given its result, says more if it succeeds.
pub fn described<R: Copy>(
    call: &mut Call,
    forward: impl Forward<(), R>,
    describe: impl FnOnce(&mut Details<'_>, R),
) -> R {
    let result = forward(call, ());
    if call.error != CL_SUCCESS {
        call.record();
        return result;
    }
    call.thread.untraced(|| {
        call.record_with(|body| {
            describe(&mut Details { call, body }, result);
            body
        });
    });
    result
}

/// A call that fills `objects` and may be asked how many it made.
pub fn created(
    call: &mut Call,
    wanted: *mut cl_uint,
    forward: impl Forward<*mut cl_uint, cl_int>,
    objects: Array<Handle>,
    describe: impl FnOnce(&mut Details<'_>, &[Handle]),
) -> cl_int {
    let mut count = 0;
    // Without a place for the objects, a missing place for the count may be an error that must show.
    let place = if wanted.is_null() && !objects.is_null() { &raw mut count } else { wanted };
    described(
        call,
        |call: &mut Call, ()| forward(call, place),
        |details, _| {
            // SAFETY: the driver has just written there.
            let count = unsafe { place.as_ref() }.map_or(0, |&count| count as usize);
            details.call.thread.filled.set(count);
            describe(details, objects.get().get(..count).unwrap_or_default());
        },
    )
}

/// `clCreateKernel`. `name` runs if the driver accepts it. OpenCV and CLBlast make a kernel for every launch, so this
/// asks the driver nothing.
pub fn create_kernel<'a>(
    call: &mut Call,
    forward: impl Forward<(), Handle>,
    program: Handle,
    name: impl FnOnce() -> &'a [u8],
) -> Handle {
    let kernel = forward(call, ());
    call.record();
    if call.error == CL_SUCCESS {
        call.thread.untraced(|| add_kernel(call, kernel, program, name()));
    }
    kernel
}

/// The record of a call that succeeded.
pub struct Details<'a> {
    call: &'a Call,
    body: &'a mut Body,
}

impl Details<'_> {
    fn catalog(&self) -> &'static Catalog {
        &self.call.thread.session.state.catalog
    }

    /// The call retains or releases memory.
    pub fn object(&mut self, object: Handle) {
        self.body.number(key::OBJECT, object as u64);
    }

    pub fn allocated(&mut self, object: Handle, bytes: usize) {
        if !object.is_null() {
            self.body.number(key::OBJECT, object as u64).number(key::BYTES, bytes as u64);
        }
    }

    /// The call makes a memory object that uses the memory of `parent`.
    pub fn part_of(&mut self, object: Handle, parent: Handle) {
        self.body.number(key::OBJECT, object as u64).number(key::PARENT, parent as u64);
    }

    /// The call makes an image, a pipe or an imported object, whose size the driver knows.
    pub fn allocated_object(&mut self, object: Handle) {
        let driver = self.call.driver();
        if let Some(bytes) = driver.pixel_bytes(object) {
            lock(&self.catalog().pixel_bytes).insert(object as usize, bytes);
        }
        if let Some(parent) = driver.parent_of(object) {
            return self.part_of(object, parent);
        }
        self.allocated(
            object,
            driver.get(DispatchTable::clGetMemObjectInfo, object, CL_MEM_SIZE).unwrap_or(0),
        );
    }

    pub fn queue(&mut self, queue: Handle) {
        self.body.number(field::QUEUE, queue as u64);
    }

    /// The call makes later commands of a queue wait for these events.
    pub fn queue_waits(&mut self, queue: Handle, events: &[Handle]) {
        self.body.list(field::EVENTS, events.iter().map(|&event| event as u64));
        self.queue(queue);
        let thread = self.call.thread;
        thread.queue(queue).inspect(|queue| queue.linked.store(true, Relaxed));
    }

    /// The call makes an event that belongs to no command.
    pub fn event(&mut self, event: Handle) {
        self.body.number(field::EVENT, event as u64);
    }

    pub fn user_event(&mut self, event: Handle) {
        self.event(event);
        self.call.thread.session.state.sampler.user_events.add(event);
    }

    /// The call sets the status of a user event.
    pub fn signal(&mut self, event: Handle, status: cl_int) {
        self.body.number(field::SIGNAL, event as u64);
        if status == CL_COMPLETE {
            self.call.thread.session.state.sampler.user_events.remove(event);
        }
    }

    pub fn sub_devices(&mut self, devices: &[Handle]) {
        self.call.thread.session.state.devices.forget(devices);
    }

    /// The call makes a program from these pieces of source, binaries or names.
    pub fn program<'p>(&mut self, program: Handle, pieces: impl IntoIterator<Item = &'p [u8]>) {
        let mut whole = Xxh3::new();
        pieces.into_iter().for_each(|piece| whole.update(piece));
        let source = hash(whole.digest(), &[]);
        self.catalog().set_program(program, Program { source, built: source });
    }

    /// The call makes kernels that its arguments do not name.
    pub fn kernels(&mut self, kernels: &[Handle]) {
        let driver = self.call.driver();
        for &kernel in kernels {
            let name = driver.text(DispatchTable::clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
            let program = driver.get(DispatchTable::clGetKernelInfo, kernel, CL_KERNEL_PROGRAM);
            add_kernel(self.call, kernel, program.unwrap_or_default(), name.as_bytes());
        }
    }

    /// The call makes a command buffer, which is empty or a finished copy of `original`.
    pub fn command_buffer(&mut self, buffer: Handle, queues: &[Handle], original: Option<Handle>) {
        let mut buffers = lock(&self.catalog().buffers);
        let mut new =
            original.and_then(|original| buffers.get(&(original as usize))).cloned().unwrap_or_default();
        new.queue = queues.first().map_or(new.queue, |&queue| queue as usize);
        buffers.insert(buffer as usize, new);
        drop(buffers);
        self.finalized(buffer);
    }

    pub fn recorded_launch(&mut self, buffer: Handle, kernel: Handle) {
        let name = self.call.driver().text(DispatchTable::clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
        let mut buffers = lock(&self.catalog().buffers);
        let kernels = &mut buffers.entry(buffer as usize).or_default().kernels;
        if kernels.len() < LISTED_LAUNCHES || !kernels.contains(&name) {
            kernels.push(name);
        }
    }

    pub fn finalized(&mut self, buffer: Handle) {
        let (thread, buffers) = (self.call.thread, lock(&self.catalog().buffers));
        let kernels = buffers.get(&(buffer as usize)).map(|it| it.kernels.join(", ")).unwrap_or_default();
        drop(buffers);
        if thread.counts.is_some() {
            let kernel = Kernel::new(kernels.as_bytes(), 0, Some(self.call.end));
            thread.session.state.sampler.add_kernel(&thread.sampler, buffer, kernel);
        }
        thread.writer.fact(record::KERNEL, |body| {
            body.number(field::KERNEL, buffer as u64).text(key::KERNELS, &kernels)
        });
    }
}

/// Notes a kernel that the call has made. Under `--sample`, the recording learns only of those that it has a launch of.
#[inline(always)]
fn add_kernel(call: &Call, handle: Handle, program: Handle, name: &[u8]) {
    let (thread, state) = (call.thread, &call.thread.session.state);
    let built = state.catalog.built(&thread.program_cache, program);
    let is_put_off = thread.counts.is_some() && !needs::logs(thread.session.needs);
    if thread.counts.is_some() {
        let kernel = Kernel::new(name, built, (!is_put_off).then_some(call.end));
        state.sampler.add_kernel(&thread.sampler, handle, kernel);
    }
    if !is_put_off {
        record_kernel(call, handle, name, built);
    }
}

/// Records that the handle stands for this kernel, from the end of the call on.
#[inline(never)]
pub fn record_kernel(call: &Call, handle: Handle, name: &[u8], program: u64) {
    call.thread.writer.record(record::KERNEL, call.end, call.end, |body| {
        body.number(field::KERNEL, handle as u64)
            .text(field::NAME, &String::from_utf8_lossy(name))
            .number(key::PROGRAM, program)
    });
}
