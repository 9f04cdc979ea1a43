//! What the driver says about a program's build.

use super::dispatch::DispatchTable;
use super::driver::Driver;
use super::types::*;

/// A program's build for one of its devices.
#[derive(Clone)]
pub struct Target {
    /// The device's name.
    pub name: String,
    pub status: cl_build_status,
    pub log: String,
    /// Empty unless it was asked for.
    pub binary: Vec<u8>,
}

/// Whether a build, compile or link that gave this error had its arguments accepted.
pub fn compiler_ran(error: cl_int) -> bool {
    matches!(
        error,
        CL_SUCCESS
            | CL_BUILD_PROGRAM_FAILURE
            | CL_COMPILE_PROGRAM_FAILURE
            | CL_LINK_PROGRAM_FAILURE
            | CL_INVALID_BUILD_OPTIONS
            | CL_INVALID_COMPILER_OPTIONS
            | CL_INVALID_LINKER_OPTIONS
    )
}

/// The state of a program's build on each of its devices.
pub fn targets(driver: Driver, program: Handle, with_binaries: bool) -> Vec<Target> {
    let target = |device: usize| {
        let query = |name| {
            // SAFETY: the program and its device are alive, and the driver writes at most the size given.
            move |table: &DispatchTable, size, value, ret| unsafe {
                table.clGetProgramBuildInfo(program, device as Handle, name, size, value, ret)
            }
        };
        Target {
            name: driver.text(DispatchTable::clGetDeviceInfo, device as Handle, CL_DEVICE_NAME),
            status: driver.ask(query(CL_PROGRAM_BUILD_STATUS)).first().copied().unwrap_or(CL_BUILD_NONE),
            log: driver.ask_text(query(CL_PROGRAM_BUILD_LOG)),
            binary: Vec::new(),
        }
    };
    let devices = driver.list(DispatchTable::clGetProgramInfo, program, CL_PROGRAM_DEVICES);
    let mut targets: Vec<_> = devices.into_iter().map(target).collect();
    let any_has = |status| targets.iter().any(|target| target.status == status);
    if with_binaries && any_has(CL_BUILD_SUCCESS) && !any_has(CL_BUILD_IN_PROGRESS) {
        for (target, binary) in targets.iter_mut().zip(binaries(driver, program)) {
            target.binary = binary;
        }
    }
    targets
}

/// The binary for each of a program's devices.
fn binaries(driver: Driver, program: Handle) -> Vec<Vec<u8>> {
    let sizes = driver.list(DispatchTable::clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    let mut binaries: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
    let place =
        |binary: &mut Vec<u8>| if binary.is_empty() { std::ptr::null_mut() } else { binary.as_mut_ptr() };
    let mut places: Vec<_> = binaries.iter_mut().map(place).collect();
    // SAFETY: each place is null, or has the room that the driver asked for.
    let filled =
        unsafe { driver.fill(DispatchTable::clGetProgramInfo, program, CL_PROGRAM_BINARIES, &mut places) };
    if filled { binaries } else { Vec::new() }
}
