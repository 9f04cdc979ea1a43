//! Commands that are no launches. The table of functions says which bytes they touch.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use clscope_evidence::{Action, Evidence, Fault};
use opencl_sys::*;

use super::allocations::{Allocations, Reach, Stretch, View};
use super::history::{Manner, Mapping, Use};
use super::order::{Bearing, Step};
use super::ranges::{Ranges, shift};
use super::read_back::{check_read_back, check_write_back};
use super::settle::{catch_up, make_way, seal, with_room};
use super::state::Sanitizer;
use super::watches::inner_byte;
use super::{callbacks, fragments};
use crate::api::signature::{Access, Region, Touch};
use crate::api::{DispatchTable, Function, Handle};
use crate::intrusive::call::Call;
use crate::intrusive::owned::Owned;
use crate::intrusive::patience::{PATIENCE, poll};
use crate::sys::memory::peek;
use crate::sys::sync::lock;
use crate::sys::watchpoint::Watchpoint;

/// A region with more rows than this is not valid, or too costly to follow.
const MAX_ROWS: usize = 1 << 22;

/// The memory that a command touches through one parameter.
struct Side {
    touch: Touch,
    /// The handle of a memory object, or else 0.
    object: u64,
    /// A pointer, or else 0.
    pointer: u64,
    view: View,
    /// In the order of the transfer, as bytes of the allocation.
    rows: Vec<Range<usize>>,
}

impl Side {
    fn bytes(&self) -> Ranges {
        self.rows.iter().cloned().collect()
    }

    fn writes(&self, maps_for_writing: bool) -> bool {
        self.touch == Touch::Stores || (self.touch == Touch::Maps && maps_for_writing)
    }

    /// Where the host finds the first byte of each row, if the side is a pointer.
    fn addresses(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().map(|row| self.pointer as usize + (row.start - self.view.offset))
    }
}

fn sides(call: &Call<'_>, allocations: &Allocations) -> Vec<Side> {
    let parameters = || call.function.signature().parameters.iter().zip(call.words);
    let pixel_bytes = parameters().find_map(|(_, word)| Some(allocations.object(*word)?.image?.pixel_bytes));
    let side = |(parameter, &word): (&crate::api::signature::Parameter, &u64)| {
        let Access::Touches(touch, region) = parameter.access else { return None };
        let (object, pointer) = if parameter.kind == "cl_mem" { (word, 0) } else { (0, word) };
        let view = if pointer == 0 { allocations.object(object)?.clone() } else { allocations.at(pointer) };
        let rows = rows(call.words, region, &view, pixel_bytes.unwrap_or(1))?;
        Some(Side { touch, object, pointer, view, rows })
    };
    parameters().filter_map(side).collect()
}

/// `None` if the arguments are such that the driver will refuse them.
fn rows(words: &[u64], region: Region, view: &View, pixel_bytes: usize) -> Option<Vec<Range<usize>>> {
    let number = |position: usize| words[position] as usize;
    let triple = |position: usize| {
        bytemuck::try_pod_read_unaligned::<[usize; 3]>(&peek(words[position], 24, false)).ok()
    };
    let in_bytes = |[x, y, z]: [usize; 3]| [x.saturating_mul(pixel_bytes), y, z];
    let (origin, [width, height, depth], row_pitch, slice_pitch) = match region {
        Region::Bytes { offset, size } => ([offset.map_or(0, number), 0, 0], [number(size), 1, 1], 0, 0),
        Region::Rectangle { origin, region, row_pitch, slice_pitch } => {
            (triple(origin)?, triple(region)?, number(row_pitch), number(slice_pitch))
        }
        Region::Pixels { origin, region } => {
            let [columns, rows, _] = view.image?.region;
            (
                in_bytes(triple(origin)?),
                in_bytes(triple(region)?),
                columns * pixel_bytes,
                rows * columns * pixel_bytes,
            )
        }
        Region::PackedPixels { offset, region } => ([number(offset), 0, 0], in_bytes(triple(region)?), 0, 0),
        Region::HostPixels { region, row_pitch, slice_pitch } => {
            ([0; 3], in_bytes(triple(region)?), number(row_pitch), number(slice_pitch))
        }
    };
    let row_pitch = if row_pitch == 0 { width } else { row_pitch };
    let slice_pitch = if slice_pitch == 0 { row_pitch.checked_mul(height)? } else { slice_pitch };
    let row = |index: usize| {
        let (y, z) = (origin[1].checked_add(index % height)?, origin[2].checked_add(index / height)?);
        let terms = [origin[0], y.checked_mul(row_pitch)?, z.checked_mul(slice_pitch)?];
        let start = terms.into_iter().try_fold(view.offset, usize::checked_add)?;
        Some(start..start.checked_add(width)?)
    };
    (0..height.checked_mul(depth).filter(|&count| count <= MAX_ROWS)?).map(row).collect()
}

fn bearing(function: Function) -> Bearing {
    use Function::*;
    match function {
        clEnqueueMarker | clEnqueueMarkerWithWaitList => Bearing::Marker,
        clEnqueueBarrier | clEnqueueBarrierWithWaitList | clEnqueueWaitForEvents => Bearing::Barrier,
        clEnqueueWaitSemaphoresKHR
        | clEnqueueSignalSemaphoresKHR
        | clEnqueueWaitSignalAMD
        | clEnqueueWriteSignalAMD => Bearing::Semaphore,
        _ => Bearing::Plain,
    }
}

fn map_flags(call: &Call<'_>) -> cl_map_flags {
    call.argument("map_flags") | call.argument("flags")
}

fn reach(call: &Call<'_>, allocations: &Allocations, sides: &[Side]) -> Reach {
    let stretch =
        |view: &View, bytes, may_write| Stretch { serial: view.allocation.memory.serial, bytes, may_write };
    if let Some(unmapped) = allocations.object(call.argument("memobj")) {
        Reach::Only(vec![stretch(unmapped, 0..usize::MAX, true)])
    } else if sides.is_empty() && bearing(call.function) == Bearing::Plain {
        Reach::Anything
    } else {
        let of_side = |side: &Side| stretch(&side.view, side.bytes().hull(), side.touch != Touch::Loads);
        Reach::Only(sides.iter().map(of_side).collect())
    }
}

/// Takes any command but a kernel's launch through the call that enqueues it.
pub fn enqueue(sanitizer: Sanitizer, call: &mut Call<'_>, queue: u64) {
    let (command, is_blocking) = (sanitizer.command(), call.argument("blocking") as cl_bool != CL_FALSE);
    sanitizer.state().order.note_thread(queue, sanitizer.thread_number());
    let step = sanitizer.enqueue(call, queue, bearing(call.function), command);
    let sides = sides(call, &sanitizer.state().allocations);
    let reach = reach(call, &sanitizer.state().allocations, &sides);
    make_way(sanitizer, &step, &reach);
    let maps_for_writing = map_flags(call) & !CL_MAP_READ != 0;
    begin(sanitizer, call, &step, &sides, maps_for_writing);
    if matches!(reach, Reach::Anything) {
        sanitizer.state().allocations.doubt_all();
    }
    for side in sides.iter().filter(|side| side.writes(maps_for_writing) && !side.view.allocation.is_host()) {
        fragments::note_transfer(sanitizer, &step.command.name, &side.view.allocation, &side.bytes());
    }

    // Unless a transfer to or from the host is over, what the host's memory should hold is not known.
    let reaches_host = sides.iter().any(|side| side.view.allocation.is_host() || side.touch == Touch::Maps);
    let may_wait = !is_blocking && reaches_host && sanitizer.state().may_wait_for(&step, sanitizer.thread);
    if is_blocking || may_wait {
        seal(sanitizer);
    }
    let claim = sanitizer.claim(queue, &reach);
    let mut own_event: Handle = null_mut();
    let place = if call.argument("event") == 0 { &raw mut own_event } else { call.handle("event").cast() };
    if is_blocking {
        sanitizer.state().order.flush(queue);
    }
    with_room(sanitizer, call, |call| match may_wait {
        // SAFETY: the place for the event outlives the call.
        true => unsafe { call.proceed(&[("event", place as u64)]) },
        false => callbacks::enqueue(sanitizer, call, &step),
    });
    if !sanitizer.conclude(call, &step) {
        return;
    }
    drop(claim);
    // SAFETY: the driver has just written the event there.
    let is_over = is_blocking
        || (may_wait && poll(call.table, queue as Handle, unsafe { *place }, PATIENCE) == CL_COMPLETE);
    if !own_event.is_null() {
        drop(Owned::adopt(call.table, own_event, DispatchTable::clReleaseEvent));
    }
    if is_blocking {
        sanitizer.learn(&step.clock);
    } else if may_wait && !is_over {
        sanitizer.state().stalled = Some(step.clone());
    }
    if is_over {
        // The launches before it come first, as causes of what it has read.
        catch_up(sanitizer, 0);
    }
    follow_contents(sanitizer, call, &step, &sides, maps_for_writing, is_over);
    if !is_blocking && sanitizer.looks_for(Fault::Race) {
        watch_host_memory(sanitizer, call, &step, &sides, is_over);
    }
    if call.function.meaning().role == clscope_core::Role::LAUNCH {
        sanitizer.skip(&step.command.name, None, "what it runs is not known");
    } else {
        sanitizer.record(&Evidence::CheckedCommand);
    }
}

/// Enters a command's uses in the history, and ends the watches of host memory that it may rightly change.
fn begin(sanitizer: Sanitizer, call: &Call<'_>, step: &Arc<Step>, sides: &[Side], maps_for_writing: bool) {
    let mut guard = sanitizer.state();
    let state = &mut *guard;
    let mut changing: Vec<Ranges> = Vec::new();
    for side in sides {
        let writes = side.writes(maps_for_writing);
        let (allocation, manner) = (
            side.view.allocation.clone(),
            Manner::Declared(if writes { Action::Writes } else { Action::Reads }),
        );
        changing.extend((writes && allocation.is_host()).then(|| side.bytes()));
        let usage = Arc::new(Use { step: step.clone(), allocation, bytes: side.bytes(), manner });
        // Mapped SVM is the host's to use, also as the host's side of a transfer.
        let is_host_side = side.pointer != 0 && sides.len() > 1;
        if side.touch != Touch::Maps && !is_host_side {
            state.history.hold_against_mappings(&usage, &state.order);
        }
        state.history.add(usage, &state.order);
    }
    let unmapped = match call.function {
        Function::clEnqueueUnmapMemObject => Some((call.argument("memobj"), call.argument("mapped_ptr"))),
        Function::clEnqueueSVMUnmap | Function::clEnqueueSVMUnmapARM => Some((0, call.argument("svm_ptr"))),
        _ => None,
    };
    let mappings = &mut state.history.mappings;
    if let Some(index) =
        mappings.iter().position(|it| Some((it.object, it.addresses.start as u64)) == unmapped)
    {
        let Mapping { addresses, usage, .. } = mappings.remove(index);
        changing.push(addresses.into());
        if !usage.changed().is_empty() {
            let (allocation, bytes) = (usage.allocation.clone(), usage.bytes.clone());
            let usage =
                Use { step: step.clone(), allocation, bytes, manner: Manner::Declared(Action::Writes) };
            state.history.add(Arc::new(usage), &state.order);
        }
    }
    // A native kernel may write anywhere.
    changing.extend((call.function == Function::clEnqueueNativeKernel).then(|| (0..usize::MAX).into()));
    let mut evidence =
        state.watches.end(|watch| changing.iter().any(|it| !it.intersection(&watch.addresses).is_empty()));
    // The driver may read the source of an upload on this very thread.
    for side in sides.iter().filter(|side| side.view.allocation.is_host()) {
        evidence.extend(state.watches.end_watchpoints(&side.bytes().hull()));
    }
    drop(guard);
    evidence.iter().for_each(|evidence| sanitizer.record(evidence));
}

/// Follows poison and mappings through a command that the driver has accepted.
fn follow_contents(
    sanitizer: Sanitizer,
    call: &mut Call<'_>,
    step: &Arc<Step>,
    sides: &[Side],
    maps_for_writing: bool,
    is_over: bool,
) {
    let side = |touch| sides.iter().find(|side| side.touch == touch);
    let poisoned = |side: &&Side| !side.view.allocation.unwritten_in(&side.bytes().hull()).is_empty();
    let read_back = |source: &Side, addresses: Vec<usize>, is_meant_to_be_read| match is_over {
        true => check_read_back(
            sanitizer,
            &step.command,
            &source.view.allocation,
            source.rows.iter().cloned().zip(addresses),
            is_meant_to_be_read,
        ),
        false => sanitizer.skip(&step.command.name, Some(Fault::Uninitialised), "it could not be waited for"),
    };
    if let Some(source) = side(Touch::Loads).or(side(Touch::Maps)) {
        fragments::note_reading(sanitizer, &step.command.name, &source.view.allocation, &source.rows);
    }
    match (side(Touch::Loads).filter(poisoned), side(Touch::Stores)) {
        (Some(source), Some(target)) if target.view.allocation.is_host() => {
            read_back(source, target.addresses().collect(), true)
        }
        (Some(source), Some(target)) => {
            let written = transferred_along(source, target);
            target.view.allocation.add_unwritten(&target.bytes());
            target.view.allocation.add_transferred(&written);
            if may_hide_writes(sanitizer, source) {
                target.view.allocation.expose(&target.bytes());
            }
        }
        (None, Some(target)) => {
            if let Some(source) = side(Touch::Loads).filter(|source| source.view.allocation.is_host()) {
                let rows = target.rows.iter().cloned().zip(source.addresses());
                check_write_back(sanitizer, &target.view.allocation, rows);
            }
            let (allocation, bytes) = (&target.view.allocation, target.bytes());
            bytes.iter().for_each(|row| allocation.keep_unwritten(&row, 0..0));
            allocation.add_transferred(&bytes);
        }
        (_, None) => {}
    }
    if sides.iter().any(|side| side.writes(maps_for_writing) && side.view.allocation.limit_lists()) {
        let reason = "its memory is written in so many pieces that the gaps between them count as written";
        sanitizer.skip(&step.command.name, Some(Fault::Uninitialised), reason);
    }
    if let Some(mapped) = side(Touch::Maps) {
        let address = if mapped.object == 0 { mapped.pointer } else { call.finish().result } as usize;
        let is_staging = lock(&mapped.view.allocation.contents).is_staging;
        if map_flags(call) & CL_MAP_READ != 0 && poisoned(&mapped) {
            read_back(mapped, vec![address], !maps_for_writing && !is_staging);
        }
        let (allocation, bytes) = (mapped.view.allocation.clone(), mapped.bytes());
        if maps_for_writing {
            allocation.expose(&bytes);
        }
        let addresses = shift(&(0..bytes.hull().len()), address);
        let usage = Arc::new(Use {
            step: step.clone(),
            allocation,
            bytes,
            manner: Manner::Mapped { writes: maps_for_writing },
        });
        sanitizer.state().history.mappings.push(Mapping { object: mapped.object, addresses, usage });
    }
}

/// Whether the source of a copy may have written bytes of which we do not know, or not yet.
fn may_hide_writes(sanitizer: Sanitizer, source: &Side) -> bool {
    let (state, allocation, bytes) = (sanitizer.state(), &source.view.allocation, source.bytes().hull());
    let is_exposed = !state.allocations.exposed(allocation, &bytes).is_empty();
    let reading = Reach::Only(vec![Stretch { serial: allocation.memory.serial, bytes, may_write: false }]);
    let mut running = state.batches().flat_map(|batch| &batch.launches);
    is_exposed || running.any(|launch| launch.subject.reach.conflicts_with(&reading))
}

/// Where a copy puts the bytes that earlier transfers have written in its source.
fn transferred_along(source: &Side, target: &Side) -> Ranges {
    let contents = lock(&source.view.allocation.contents);
    let mut written = Ranges::default();
    for (from, to) in source.rows.iter().zip(&target.rows) {
        for bytes in contents.transferred.within(from).iter() {
            written.push(shift(&(bytes.start - from.start..bytes.end - from.start), to.start));
        }
    }
    written
}

fn watch_host_memory(sanitizer: Sanitizer, call: &Call<'_>, step: &Arc<Step>, sides: &[Side], is_over: bool) {
    for side in sides.iter().filter(|side| side.view.allocation.is_host()) {
        let (addresses, is_foreign) = (side.bytes(), call.objects.allocation_at(side.pointer).is_some());
        let mut state = sanitizer.state();
        // Kernels may rightly change what another allocator has made, and the memory behind a buffer.
        if is_foreign || state.allocations.is_lent(&addresses.hull()) || state.order.is_complete(step.point) {
            continue;
        }
        let is_settled = is_over || !state.history.is_being_written(&side.view.allocation, &addresses.hull());
        let is_download = is_over && side.touch == Touch::Stores;
        let watchpoint = inner_byte(&addresses).filter(|_| is_download).map(Watchpoint::on);
        let blind_spot = match &watchpoint {
            Some(Err(_)) => {
                Some("no hardware watchpoint was to be had, which would show the host reading it too early")
            }
            None if is_download => {
                Some("it is too small for a watchpoint, which would show the host reading it too early")
            }
            _ => None,
        };
        let watchpoint = watchpoint.and_then(Result::ok);
        let is_watched = is_settled && state.watches.add(step.clone(), addresses, watchpoint);
        let evidence = state.watches.end_surplus();
        drop(state);
        if let Some(reason) = blind_spot {
            sanitizer.skip(&step.command.name, Some(Fault::Race), reason);
        }
        if !is_watched {
            sanitizer.skip(&step.command.name, Some(Fault::Race), "its host memory could not be watched");
        }
        evidence.iter().for_each(|evidence| sanitizer.record(evidence));
    }
}
