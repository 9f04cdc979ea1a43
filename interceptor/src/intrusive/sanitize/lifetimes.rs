//! Follows the calls that make, retain and release the program's objects.

use std::sync::Arc;

use clscope_core::ObjectKind;
use clscope_evidence::{Action, Fault};
use opencl_sys::*;

use super::allocations::{Allocation, Contents, View};
use super::history::{Manner, Use};
use super::order::Step;
use super::poison::{self, Poisoning};
use super::settle::{catch_up, seal, settle, with_room};
use super::state::Sanitizer;
use crate::api::{DispatchTable, Function, Handle};
use crate::intrusive::call::Call;
use crate::intrusive::memory::{AllocationKind, Image};
use crate::sys::sync::lock;

pub fn create(sanitizer: Sanitizer, call: &mut Call<'_>, kind: ObjectKind) {
    let is_buffer =
        matches!(call.function, Function::clCreateBuffer | Function::clCreateBufferWithProperties);
    let poisoning = if is_buffer { poison::create_buffer(sanitizer, call) } else { None };
    if matches!(kind, ObjectKind::MEMORY | ObjectKind::ALLOCATION) {
        with_room(sanitizer, call, |call| call.finish());
    }
    let made = call.finish().result;
    match kind {
        _ if made == 0 || call.finish().error != CL_SUCCESS => {}
        ObjectKind::CONTEXT => _ = sanitizer.state().contexts.insert(made, 1),
        ObjectKind::QUEUE => {
            let properties =
                call.driver().get(DispatchTable::clGetCommandQueueInfo, made as Handle, CL_QUEUE_PROPERTIES);
            let is_out_of_order = properties.unwrap_or(0u64) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
            sanitizer.state().order.add_queue(made, is_out_of_order);
        }
        ObjectKind::EVENT if call.function == Function::clCreateUserEvent => {
            sanitizer.state().order.add_user_event(made)
        }
        ObjectKind::KERNEL if call.function == Function::clCloneKernel => {
            let indirect = &mut sanitizer.state().indirect_kernels;
            if indirect.contains(&call.words[0]) {
                indirect.insert(made);
            }
        }
        ObjectKind::MEMORY => add_object(sanitizer, call, made, poisoning),
        ObjectKind::ALLOCATION | ObjectKind::HOST_ALLOCATION => add_shared(sanitizer, call, made),
        _ => {}
    }
}

fn add_shared(sanitizer: Sanitizer, call: &Call<'_>, address: u64) {
    let kind = AllocationKind::made_by(call.function, call.argument("flags"));
    let (noun, is_fine_grained) = match kind {
        AllocationKind::Svm { flags } => ("SVM allocation", flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0),
        AllocationKind::UsmDevice => ("USM allocation", false),
        AllocationKind::UsmHost | AllocationKind::UsmShared => ("USM allocation", true),
        AllocationKind::Other(_) => return,
    };
    let is_poisoned = poison::fill_shared(sanitizer, call, kind, address);
    if is_fine_grained && is_poisoned {
        let name = call.function.name().to_string_lossy();
        sanitizer.skip(&name, Some(Fault::Uninitialised), poison::HOST_UNSEEN);
    }
    let size = call.argument("size") as usize;
    let allocation = Allocation { is_fine_grained, ..new_allocation(sanitizer, noun, size, is_poisoned) };
    sanitizer.state().allocations.add_shared(address, allocation);
}

fn new_allocation(sanitizer: Sanitizer, noun: &str, size: usize, is_poisoned: bool) -> Allocation {
    let stack = sanitizer.stack();
    let unwritten = 0..if is_poisoned { size } else { 0 };
    let contents = Contents { untouched: unwritten.clone().into(), unwritten, ..Contents::default() };
    Allocation {
        memory: sanitizer.state().allocations.describe(noun, size, stack),
        contents: contents.into(),
        ..Allocation::default()
    }
}

fn add_object(sanitizer: Sanitizer, call: &Call<'_>, made: u64, poisoning: Option<Poisoning>) {
    let (driver, handle) = (call.driver(), made as Handle);
    let ask = |name| driver.get(DispatchTable::clGetMemObjectInfo, handle, name).unwrap_or(0usize);
    let kind = driver.get(DispatchTable::clGetMemObjectInfo, handle, CL_MEM_TYPE).unwrap_or(0);
    let image = if kind == CL_MEM_OBJECT_BUFFER { None } else { Image::of(driver, handle, kind).ok() };
    let (size, host_pointer) = (ask(CL_MEM_SIZE), call.argument("host_ptr") as usize);
    let parent = sanitizer.state().allocations.object(call.argument("buffer")).cloned();
    let view = if let Some(parent) = parent {
        View { offset: ask(CL_MEM_OFFSET), ..parent }
    } else {
        let name = call.function.name().to_string_lossy();
        if kind != CL_MEM_OBJECT_BUFFER
            && let Some(parent) = driver.parent_of(handle)
        {
            if let Some(view) = sanitizer.state().allocations.object(parent as u64) {
                view.allocation.doubt();
            }
            sanitizer.skip(
                &name,
                Some(Fault::Race),
                "an image is not held against the memory that it was made from",
            );
        } else if image.is_some() && host_pointer == 0 {
            sanitizer.skip(&name, Some(Fault::Uninitialised), "new images are not filled with poison");
        }
        let noun = if image.is_some() { "image" } else { "buffer" };
        let allocation = Allocation {
            hides_copy_flag: poisoning == Some(Poisoning::Copied),
            ..new_allocation(sanitizer, noun, size, poisoning.is_some())
        };
        lock(&allocation.contents).is_staging = call.argument("flags") & CL_MEM_ALLOC_HOST_PTR != 0;
        View { allocation: Arc::new(allocation), offset: 0, image }
    };
    let allocations = &mut sanitizer.state().allocations;
    allocations.add_object(made, view);
    if call.argument("flags") & CL_MEM_USE_HOST_PTR != 0 {
        allocations.lent.insert(made, host_pointer..host_pointer + size);
    }
}

pub fn retain(sanitizer: Sanitizer, handle: u64, kind: ObjectKind) {
    let mut state = sanitizer.state();
    match kind {
        ObjectKind::CONTEXT => *state.contexts.entry(handle).or_default() += 1,
        ObjectKind::QUEUE => state.order.retain_queue(handle),
        ObjectKind::EVENT => state.order.retain_event(handle),
        _ => {}
    }
}

/// Forgets an object before the driver can give its handle to another, and lets go of ours that keep it alive.
pub fn release(sanitizer: Sanitizer, call: &mut Call<'_>, kind: ObjectKind) {
    let handle = call.words[0];
    let is_gone = || call.objects.kind_of(handle).is_none();
    let is_final = match kind {
        ObjectKind::QUEUE => sanitizer.state().order.is_last_reference(handle),
        ObjectKind::CONTEXT => sanitizer.state().contexts.get(&handle) == Some(&1),
        _ => kind == ObjectKind::ALLOCATION,
    };
    if is_final {
        // This may be the program's last call, and a scan must not write to memory that is gone.
        seal(sanitizer);
        catch_up(sanitizer, 0);
    }
    match kind {
        ObjectKind::QUEUE => sanitizer.state().order.release_queue(handle),
        ObjectKind::PROGRAM if is_gone() => sanitizer.shared.programs.forget(handle),
        ObjectKind::EVENT => sanitizer.state().order.release_event(handle),
        ObjectKind::CONTEXT => release_context(sanitizer, handle),
        ObjectKind::KERNEL if is_gone() => {
            sanitizer.state().indirect_kernels.remove(&handle);
            let program =
                call.driver().get(DispatchTable::clGetKernelInfo, handle as Handle, CL_KERNEL_PROGRAM);
            if let Some(released) = program.filter(|&program| call.objects.kind_of(program).is_none()) {
                sanitizer.shared.programs.forget(released);
            }
        }
        ObjectKind::MEMORY if is_gone() => {
            let mut state = sanitizer.state();
            state.allocations.remove_object(handle);
            state.history.mappings.retain(|mapping| mapping.object != handle);
        }
        ObjectKind::ALLOCATION if call.function == Function::clMemBlockingFreeINTEL => {
            free_after_waiting(sanitizer, call)
        }
        ObjectKind::ALLOCATION => free_shared(sanitizer, call.argument("svm_pointer") | call.argument("ptr")),
        _ => {}
    }
}

fn release_context(sanitizer: Sanitizer, context: u64) {
    let mut state = sanitizer.state();
    let Some(references) = state.contexts.get_mut(&context) else { return };
    *references -= 1;
    if *references == 0 {
        state.contexts.remove(&context);
        let workbenches: Vec<_> = state.workbenches.extract_if(|key, _| key.0 == context).collect();
        let called_back = state.history.take_called_back();
        drop(state);
        drop((called_back, workbenches));
    }
}

/// Such a free tells the host that every command on that memory is complete.
fn free_after_waiting(sanitizer: Sanitizer, call: &mut Call<'_>) {
    let Some(allocation) = sanitizer.state().allocations.remove_shared(call.words[1]) else { return };
    if call.finish().error == CL_SUCCESS {
        let users = sanitizer.state().history.users_of(&allocation);
        sanitizer.learn(&users);
    }
}

/// Any other waits for nothing, so it races with every command on that memory that the host has not waited for.
fn free_shared(sanitizer: Sanitizer, address: u64) {
    let step = Arc::new(Step::of_host(sanitizer.command()));
    let mut guard = sanitizer.state();
    let state = &mut *guard;
    let Some(allocation) = state.allocations.remove_shared(address) else { return };
    state.history.mappings.retain(|mapping| !Arc::ptr_eq(&mapping.usage.allocation, &allocation));
    let bytes = (0..allocation.memory.size as usize).into();
    state.history.add(
        Arc::new(Use { step, allocation, bytes, manner: Manner::Declared(Action::Frees) }),
        &state.order,
    );
    drop(guard);
    settle(sanitizer);
}
