//! Takes a launch through its inspection, if it can have one.

use std::sync::{Arc, Mutex, OnceLock};

use clscope_evidence::{Command, Evidence};
use opencl_sys::*;

use super::allocations::{Reach, Ticket};
use super::atomics;
use super::batch::{Batch, Running};
use super::claims::Claim;
use super::history::{Manner, Use};
use super::inspection::{Inspection, Origin};
use super::operands::Surveyor;
use super::order::{Bearing, Step};
use super::programs::{SideEffects, Study};
use super::scan::Passes;
use super::scanner::Scanner;
use super::sequence::Sequence;
use super::settle::{self, catch_up, make_way, seal};
use super::state::Sanitizer;
use super::subject::{Operand, Subject};
use super::workbench::Workbench;
use crate::api::{DispatchTable, Handle};
use crate::intrusive::call::Call;
use crate::intrusive::launch::{Launch, Value};
use crate::intrusive::objects::{KernelName, Setting};
use crate::intrusive::owned::{Owned, Result};
use crate::intrusive::stand_ins;
use crate::sys::sync::lock;

/// Our kernel counts bytes in 32 bits.
const MAX_SHADOW_BYTES: usize = u32::MAX as usize - (4 << 20);
/// Each inspection that is not over holds copies of its memory.
const MAX_RUNNING: usize = 256;
/// This many launches of a kernel from one line are waited for at once. Most faults show there, and are then
/// recorded before the program can crash.
const FIRST_LAUNCHES: u64 = 4;
const LACKS_MEMORY: &str = "the device lacks the memory for two copies of its arguments";
const CONTESTED: &str = "another thread used its memory in the same queue at that moment";
const RAN_TWICE: &str = "it ran twice, since the driver held it up while another thread used its queue";

/// An inspection for which all is known.
struct Plan {
    launch: Launch,
    settings: Vec<Setting>,
    operands: Vec<Operand>,
    origins: Vec<Origin>,
    workbench: Arc<Workbench>,
    study: Arc<Study>,
    has_second_run: bool,
    tickets: Vec<Ticket>,
}

pub fn launch(sanitizer: Sanitizer, call: &mut Call<'_>, kernel: &'static KernelName, number: u64) {
    let (settings, queue) = (&sanitizer.shared.settings, call.argument("queue"));
    let is_chosen = (settings.kernels.is_empty() || settings.kernels.contains(&kernel.text))
        && settings.launches.contains(&number);
    sanitizer.state().order.note_thread(queue, sanitizer.thread_number());
    let plan = if is_chosen { plan(sanitizer, call, number) } else { Err("it was not chosen".into()) };
    let command =
        Command { name: kernel.text.clone(), launch: Some(number), queue: None, stack: sanitizer.stack() };
    sanitizer.record(&Evidence::Began(command.clone()));

    let step = sanitizer.enqueue(call, queue, Bearing::Plain, command);
    let admit = |plan: Plan| Ok(Plan { tickets: atomics::admit(sanitizer, &step, &plan.operands)?, ..plan });
    let plan = plan.and_then(|plan| plan.map(admit).transpose());
    let reach = match &plan {
        Ok(Some(plan)) => Reach::Only(plan.operands.iter().map(Operand::stretch).collect()),
        Ok(None) => Reach::NOTHING,
        Err(_) => Reach::Anything,
    };
    make_way(sanitizer, &step, &reach);
    let claim = sanitizer.claim(queue, &reach);
    let inspected = plan.and_then(|plan| {
        plan.map(|plan| inspect(sanitizer, call, plan, (step.clone(), reach), &claim)).transpose()
    });
    if inspected.is_err() {
        // Whatever became of the attempt, the program's own launch is still to be made.
        call.outcome = None;
        doubt_arguments(sanitizer, call);
        settle::with_room(sanitizer, call, |call| call.finish());
    }
    let has_succeeded = sanitizer.conclude(call, &step);
    drop(claim);
    match inspected {
        Ok(Some(batch)) => return go_on(sanitizer, batch, &step),
        _ if !has_succeeded => {}
        Ok(None) => sanitizer.record(&Evidence::CheckedLaunch),
        Err(reason) => sanitizer.skip(&kernel.text, None, &reason),
    }
    sanitizer.record(&Evidence::Ended { name: kernel.text.clone(), launch: number });
}

/// Notes which memory an unchecked launch may write. Through shared memory, it may reach any.
fn doubt_arguments(sanitizer: Sanitizer, call: &Call<'_>) {
    let handle = call.argument("kernel");
    let kernel = call.objects.kernel(handle);
    let mut state = sanitizer.state();
    let Some(kernel) = kernel.filter(|_| !state.indirect_kernels.contains(&handle)) else {
        return state.allocations.doubt_all();
    };
    for setting in &kernel.settings {
        match setting {
            Setting::Bytes(bytes) => {
                let object = bytemuck::try_pod_read_unaligned(bytes).unwrap_or(0);
                if let Some(view) = state.allocations.object(object) {
                    view.allocation.doubt();
                }
            }
            Setting::Size(_) => {}
            Setting::Pointer(_) | Setting::Unset => state.allocations.doubt_all(),
        }
    }
}

/// Leaves a batch open for the next launch, or seals it, and waits as far as need be.
fn go_on(sanitizer: Sanitizer, batch: Batch, step: &Step) {
    let mut state = sanitizer.state();
    let count = state.launches_by_site.entry((step.command.name.clone(), step.command.stack)).or_default();
    *count += 1;
    let is_urgent = *count <= FIRST_LAUNCHES
        || sanitizer.shared.settings.against.is_some()
        || batch.bytes() > batch.workbench.idle_bytes();
    let is_last = is_urgent
        || batch.is_full()
        || state.order.is_out_of_order(step.queue)
        || !state.may_wait_for(step, sanitizer.thread);
    drop(state);
    if is_last {
        settle::seal_batch(sanitizer, batch);
        // While the host waits for the batch before, this one keeps the device busy.
        catch_up(sanitizer, usize::from(!is_urgent));
    } else {
        settle::leave_open(sanitizer, batch);
    }
}

/// `None` for a launch without memory, which has nothing to inspect.
fn plan(sanitizer: Sanitizer, call: &Call<'_>, number: u64) -> Result<Option<Plan>> {
    let handle = call.argument("kernel");
    let mut launch = Launch::of(call, number)?;
    let settings = call.objects.kernel(handle).ok_or("the kernel has been released")?.settings;
    for (index, argument) in launch.arguments.iter().enumerate() {
        if let Value::Unknown(reason) = &argument.value {
            return Err(format!("argument {index} cannot be followed: {reason}"));
        }
    }
    sanitizer.shared.used_buffers.check_overlaps(call, &launch)?;
    let memory = std::mem::take(&mut launch.memory);
    if sanitizer.state().indirect_kernels.contains(&handle) {
        return Err("it follows pointers into shared memory".into());
    } else if memory.is_empty() {
        return Ok(None);
    }
    let workbench = workbench(sanitizer, call)?;
    let study = sanitizer.shared.programs.study(&workbench, &launch);
    // The inspection of such a launch cannot be called off, so other threads would keep having to wait for it.
    let must_run_once = study.side_effects != SideEffects::None;
    if must_run_once && sanitizer.state().order.has_several_threads(call.argument("queue")) {
        return Err("its program may print or have global variables, and threads share its queue".into());
    }
    let surveyor =
        Surveyor { sanitizer, launch: &launch, settings: &settings, workbench: &workbench, study: &study };
    let (operands, origins) = surveyor.describe(memory)?;
    check_room(sanitizer, &workbench, &operands, 1)?;
    // A launch runs on the program's own images.
    let can_run_twice = |operand: &Operand| {
        operand.image.is_none() || (operand.is_read_only() && operand.unwritten.is_empty())
    };
    let has_second_run = operands.iter().any(|operand| !operand.unwritten.is_empty())
        && study.side_effects == SideEffects::None
        && operands.iter().all(can_run_twice)
        && check_room(sanitizer, &workbench, &operands, 2).is_ok();
    Ok(Some(Plan {
        launch,
        settings,
        operands,
        origins,
        workbench,
        study,
        has_second_run,
        tickets: Vec::new(),
    }))
}

fn workbench(sanitizer: Sanitizer, call: &Call<'_>) -> Result<Arc<Workbench>> {
    let ask =
        |name| call.driver().get::<Handle>(DispatchTable::clGetCommandQueueInfo, call.handle("queue"), name);
    let (context, device) =
        ask(CL_QUEUE_CONTEXT).zip(ask(CL_QUEUE_DEVICE)).ok_or("its queue is not valid")?;
    sanitizer.workbench(call.table, context, device)
}

/// Whether the device has room for a copy of each operand, and this many shadows.
fn check_room(sanitizer: Sanitizer, workbench: &Workbench, operands: &[Operand], shadows: usize) -> Result {
    let state = sanitizer.state();
    let shadow_size =
        |operand: &Operand| shadows * operand.padded_size().next_multiple_of(workbench.alignment);
    let new: usize = operands.iter().map(|operand| operand.size() + shadow_size(operand)).sum();
    let copies = new + state.batches().map(Batch::bytes).sum::<usize>();
    let is_too_large =
        |operand: &Operand| shadow_size(operand) > workbench.max_buffer_bytes.min(MAX_SHADOW_BYTES);
    let is_crowded = state.allocations.bytes() + copies + workbench.idle_bytes() + workbench.spare_bytes()
        > workbench.memory_bytes;
    // Small copies fit in any case.
    if operands.iter().any(is_too_large) || (copies > workbench.idle_bytes() && is_crowded) {
        Err(LACKS_MEMORY.into())
    } else if state.batches().map(|batch| batch.launches.len()).sum::<usize>() >= MAX_RUNNING {
        Err("too many launches were held back at once".into())
    } else {
        Ok(())
    }
}

/// Enqueues the inspection in place of the launch, and gives the batch that it has joined.
fn inspect(
    sanitizer: Sanitizer,
    call: &mut Call<'_>,
    plan: Plan,
    (step, reach): (Arc<Step>, Reach),
    claim: &Claim<'_>,
) -> Result<Batch> {
    let Plan { launch, settings, operands, origins, workbench, study, has_second_run, tickets } = plan;
    let subject = Arc::new(Subject {
        written: operands.iter().map(|_| OnceLock::new()).collect(),
        rehearser: &sanitizer.shared.rehearser,
        side_effects: study.side_effects,
        calls_native_function: study.text_of_kernel(&launch).calls_native_function,
        may_reinterpret: study.may_reinterpret,
        inputs: Mutex::default(),
        scans: OnceLock::new(),
        step,
        reach,
        launch,
        operands,
        workbench,
        has_second_run,
    });
    let (queue, count) = (call.handle("queue"), subject.operands.len());
    let fitting = sanitizer.state().open.take_if(|open| open.has_room(queue, count));
    let mut batch = fitting.map_or_else(
        || {
            seal(sanitizer);
            Batch::new(subject.workbench.clone(), queue, count)
        },
        Ok,
    )?;
    let enqueued = study.take_twin(&subject.workbench, &subject.launch).and_then(|twin| {
        let mut inspection = Inspection::new(subject.clone(), origins, &mut batch)?;
        inspection.set_arguments(&twin, &settings)?;
        enqueue(sanitizer, call, (&subject, inspection, &twin), (claim, tickets), &mut batch)?;
        // On rusticl a kernel keeps its arguments alive, and the twin's images are the program's own.
        if subject.operands.iter().all(|operand| operand.image.is_none()) {
            study.give_back_twin(&subject.launch, twin);
        }
        Ok(())
    });
    if let Err(reason) = enqueued {
        settle::seal_batch(sanitizer, batch);
        return Err(reason);
    }
    let state = &mut *sanitizer.state();
    for (index, operand) in subject.operands.iter().enumerate() {
        let usage = Arc::new(Use {
            step: subject.step.clone(),
            allocation: operand.allocation.clone(),
            bytes: operand.range.clone().into(),
            manner: Manner::Operand(subject.clone(), index),
        });
        state.history.hold_against_mappings(&usage, &state.order);
        state.history.add(usage, &state.order);
    }
    Ok(batch)
}

/// Makes the launch of `call` with `twin` in the place of its kernel, between the copy and the scan.
fn enqueue(
    sanitizer: Sanitizer,
    call: &mut Call<'_>,
    (subject, mut inspection, twin): (&Arc<Subject>, Inspection, &Owned),
    (claim, tickets): (&Claim<'_>, Vec<Ticket>),
    batch: &mut Batch,
) -> Result {
    let (queue, wait_list, place) =
        (call.handle("queue"), call.valid_wait_list()?, call.handle("event").cast::<Handle>());
    let state = sanitizer.state();
    // A user event may be set to an error, and PoCL 3 aborts when that fails a command whose event nobody holds.
    let is_chained = state.order.is_out_of_order(queue as u64) || state.order.is_gated(&subject.step);
    drop(state);
    let mut sequence = Sequence::new(subject.workbench.table, queue, is_chained, wait_list);
    let mut scanner = Scanner::take(&subject.workbench)?;
    if !claim.is_alone() {
        scanner.give_back();
        return Err(CONTESTED.into());
    }
    inspection.enqueue_copies(&mut sequence, &mut scanner)?;
    let must_run_once = subject.side_effects != SideEffects::None;
    if must_run_once && !claim.insist() {
        return Err(CONTESTED.into());
    }
    let launch = |count: u32, list: *const Handle, event: *mut Handle| {
        let replacements = [
            ("kernel", twin.get() as u64),
            ("num_events", count.into()),
            ("wait_list", list as u64),
            ("event", event as u64),
        ];
        // SAFETY: the twin has all its arguments, and the list and the place for the event outlive the call.
        unsafe { call.proceed(&replacements) }.error
    };
    let event = match place.is_null() {
        true => sequence.add(launch).map(|()| None),
        false => sequence.add_with_event(launch).map(Some),
    }?;
    if subject.has_second_run {
        inspection.enqueue_second_run(&mut sequence, twin)?;
    }
    let (inspection, passes) = (Arc::new(inspection), Passes::open());
    if !claim.commit(&inspection) {
        return Err(if must_run_once { RAN_TWICE } else { CONTESTED }.into());
    }
    let end = inspection.enqueue_scan(&mut sequence, &mut scanner, true);
    let was_helped = claim.conclude();
    batch.was_helped |= was_helped;
    let end = end?;
    scanner.give_back();

    if let Some(event) = event {
        // Until the changes are copied back, the launch's own event must not tell the program that they are there.
        // SAFETY: this is the program's place for the event, where the driver would have written too.
        unsafe { place.write(stand_ins::make(call.table, &end, event)) };
    }
    *lock(&subject.inputs) = Some(inspection.inputs.clone());
    let first_slot = inspection.first_slot;
    let mut shadows =
        Arc::into_inner(inspection).filter(|_| !was_helped).map(|it| it.shadows).unwrap_or_default();
    if sanitizer.shared.settings.against.is_none() {
        batch.spare_shadows.append(&mut shadows);
    }
    batch.launches.push(Running {
        subject: subject.clone(),
        end,
        _events: sequence.events,
        _tickets: tickets,
        first_slot,
        passes: passes.close(),
        shadows,
    });
    Ok(())
}
