//! Runs a launch again on the reference device, and saves the first one whose result differs.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use clscope_evidence::{Evidence, Fault};
use opencl_sys::*;

use super::batch::Running;
use super::experiments::differences;
use super::floats::{bits, float};
use super::rehearsal::{self, Contents, Rehearsal};
use super::state::Sanitizer;
use super::subject::{Operand, Subject};
use super::workbench::Workbench;
use crate::api::{DispatchTable, Driver, Handle};
use crate::config::complain;
use crate::intrusive::declarations::Element;
use crate::intrusive::folder::Folder;
use crate::intrusive::launch::Launch;
use crate::intrusive::owned::{Owned, Result};
use crate::sys::sync::lock;

const MAX_HANDLES: usize = 64;

pub fn compare(sanitizer: Sanitizer, running: &Running, pattern: &str) {
    if let Err(reason) = try_to_compare(sanitizer, running, pattern) {
        sanitizer.skip(running.subject.name(), Some(Fault::Mismatch), &reason);
    }
}

fn try_to_compare(sanitizer: Sanitizer, running: &Running, pattern: &str) -> Result {
    let (subject, tolerance) = (&*running.subject, sanitizer.shared.settings.tolerance);
    let known = lock(&sanitizer.shared.reference).clone();
    let reference = known.unwrap_or_else(|| {
        let opened =
            open_reference(&subject.workbench, pattern).map(Arc::new).inspect_err(|reason| complain(reason));
        if opened.as_ref().is_ok_and(|it| it.access().device == subject.workbench.access().device) {
            sanitizer
                .thread
                .writer
                .note("only the program's own device matches --against, so it is compared with itself");
        }
        lock(&sanitizer.shared.reference).get_or_insert_with(|| opened.clone()).clone()
    })?;
    if running.shadows.is_empty() {
        return Err("another thread used its memory in the same queue at that moment".into());
    }
    let inputs = rehearsal::inputs(subject)?;
    let result = rehearsal::download(subject, &running.shadows, |operand| operand.lead)?;
    let expected = Rehearsal::new(subject, &reference).and_then(|rehearsal| rehearsal.run(&inputs));
    let expected = expected.map_err(|reason| format!("on the reference device, {reason}"))?;
    sanitizer.record(&Evidence::Compared);

    let mismatch = |other: &Contents| {
        let differing = |index: usize| {
            beyond(tolerance, &subject.operands[index], &inputs[index], &result[index], &other[index])
        };
        (0..inputs.len()).map(|index| (index, differing(index))).find(|(_, bytes)| !bytes.is_empty())
    };
    let Some((index, bytes)) = mismatch(&expected) else { return Ok(()) };
    let again = Rehearsal::new(subject, &subject.workbench).and_then(|rehearsal| rehearsal.run(&inputs));
    let folder = &sanitizer.shared.settings.capture;
    // Of all the program's threads and processes, the one that makes the folder saves its launch.
    let is_first = DirBuilder::new().mode(0o700).create(folder).is_ok();
    let saved = is_first.then(|| save(sanitizer, subject, &inputs, &result));
    if let Some(Err(reason)) = &saved {
        _ = std::fs::remove_dir(folder);
        sanitizer.thread.writer.note(&format!("a launch of {} could not be saved: {reason}", subject.name()));
    }
    let show = |contents: &Contents| {
        let element = subject.operands[index].element.unwrap_or(Element::BYTE);
        show(element, &contents[index][bytes[0]..][..element.scalar_bytes()])
    };
    sanitizer.record(&Evidence::Differs {
        place: subject.place(index, bytes[0] as i64),
        count: bytes.len() as u64,
        value: show(&result),
        reference: show(&expected),
        device: reference.driver().text(
            DispatchTable::clGetDeviceInfo,
            reference.access().device,
            CL_DEVICE_NAME,
        ),
        is_repeatable: again.is_ok_and(|again| mismatch(&again).is_none()),
        capture: matches!(saved, Some(Ok(()))).then(|| folder.to_string_lossy().into()),
    });
    Ok(())
}

/// A context of ours for the device whose name, or whose platform's, has `pattern` in it. The program's own device
/// is the last choice.
fn open_reference(own: &Workbench, pattern: &str) -> Result<Workbench> {
    let (table, driver) = (own.table, Driver::behind(own.table));
    let list = |ask: &dyn Fn(*mut Handle, *mut u32) -> cl_int| {
        let (mut handles, mut count) = (vec![null_mut(); MAX_HANDLES], 0);
        let has_succeeded = ask(handles.as_mut_ptr(), &mut count) == CL_SUCCESS;
        handles.truncate(if has_succeeded { count as usize } else { 0 });
        handles
    };
    let mut matching = Vec::new();
    // SAFETY: the list has the room that the driver is told of.
    let ask = |handles, count| unsafe { table.clGetPlatformIDs(MAX_HANDLES as u32, handles, count) };
    for platform in list(&ask) {
        // SAFETY: the same.
        let ask = |handles, count| unsafe {
            table.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_HANDLES as u32, handles, count)
        };
        matching.extend(list(&ask).into_iter().filter(|&device| {
            let platform = |name| driver.text(DispatchTable::clGetPlatformInfo, platform, name);
            let device = driver.text(DispatchTable::clGetDeviceInfo, device, CL_DEVICE_NAME);
            let names = [device, platform(CL_PLATFORM_NAME), platform(CL_PLATFORM_VERSION)];
            clscope_core::device_matches(pattern, names.each_ref().map(String::as_str))
        }));
    }
    let device = matching.into_iter().min_by_key(|&device| device == own.access().device);
    let device = device.ok_or_else(|| format!("the program can reach no device that matches `{pattern}`"))?;
    let context = Owned::make(table, "making a context", DispatchTable::clReleaseContext, |status| {
        // SAFETY: the driver has just listed the device.
        unsafe { table.clCreateContext(null(), 1, &device, None, null_mut(), status) }
    })?;
    Workbench::new(table, context.hand_over(), device)
}

fn save(sanitizer: Sanitizer, subject: &Subject, inputs: &Contents, result: &Contents) -> Result {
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
        memory: rehearsal::upload(workbench, &subject.operands, inputs)?,
    };
    let mut folder = Folder::save_input(
        &sanitizer.shared.settings.capture,
        &copy,
        workbench.access(),
        Default::default(),
    )?;
    copy.memory = rehearsal::upload(workbench, &subject.operands, result)?;
    folder.save_output(&copy, workbench.access(), None)
}

fn show(element: Element, scalar: &[u8]) -> String {
    let unused_bits = 64 - 8 * scalar.len();
    match element.code {
        "f8" => format!("{:?}", float(scalar)),
        "f2" | "f4" => format!("{:?}", float(scalar) as f32),
        "i1" | "i2" | "i4" | "i8" => ((bits(scalar) << unused_bits) as i64 >> unused_bits).to_string(),
        _ => bits(scalar).to_string(),
    }
}

/// The first byte of each number in which two results differ by more than rounding explains.
fn beyond(tolerance: f64, operand: &Operand, input: &[u8], ours: &[u8], theirs: &[u8]) -> Vec<usize> {
    let size = operand.scalar_bytes();
    let mut differing: Vec<_> = differences(ours, theirs).map(|byte| byte / size * size).collect();
    differing.dedup();
    differing.retain(|&at| at + size <= ours.len() && !(operand.has_three_lanes && at / size % 4 == 3));
    // Memory without a telling type may hold floats, or pixels that were rounded from floats.
    let float_bytes = if operand.is_untyped() { 4 } else { size };
    if differing.is_empty() || tolerance == 0.0 || !(operand.holds_floats() || size == 1) {
        return differing;
    }
    // A sum that cancels is small, but has the error of its terms. The typical result stands in for those.
    let results =
        ours.chunks_exact(float_bytes).zip(input.chunks_exact(float_bytes)).filter(|(new, old)| new != old);
    let mut magnitudes: Vec<_> =
        results.map(|(new, _)| float(new).abs()).filter(|it| it.is_normal()).collect();
    let middle = magnitudes.len() / 2;
    let typical = if magnitudes.is_empty() {
        0.0
    } else {
        *magnitudes.select_nth_unstable_by(middle, f64::total_cmp).1
    };
    let is_close = |at: usize| {
        let number = at / float_bytes * float_bytes..(at / float_bytes + 1) * float_bytes;
        let Some((one, other)) = ours.get(number.clone()).map(float).zip(theirs.get(number).map(float))
        else {
            return false;
        };
        let error = (one - other).abs();
        (one.is_nan() && other.is_nan())
            || (error.is_finite() && error <= tolerance * (one.abs().max(other.abs()) + typical))
    };
    let is_rounded_pixel = |at: usize| size == 1 && ours[at].abs_diff(theirs[at]) == 1;
    differing.retain(|&at| !(is_rounded_pixel(at) || (float_bytes > 1 && is_close(at))));
    differing
}
