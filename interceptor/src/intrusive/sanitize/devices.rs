//! The devices on which a launch can run again.

use std::ptr::null_mut;

use opencl_sys::*;
use serde_json::{Value as Json, json};

use crate::api::{DispatchTable, Driver, Handle};
use crate::intrusive::descriptions::describe_device;
use crate::intrusive::memory::Access;
use crate::intrusive::owned::Result;

const MAX_HANDLES: usize = 64;

pub struct Device {
    handle: usize,
    /// What another process knows it by.
    pub description: Json,
}

impl Device {
    /// The device of a queue.
    pub fn of(access: Access) -> Self {
        Self::new(access.table, access.device)
    }

    fn new(table: &'static DispatchTable, device: Handle) -> Self {
        let driver = Driver::behind(table);
        let platform = driver.get(DispatchTable::clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
        let position = platform.and_then(|it| devices(table, it).iter().position(|&other| other == device));
        let mut description = describe_device(driver, device);
        description["position"] = json!(position.unwrap_or(0));
        Self { handle: device as usize, description }
    }

    /// The device whose name, or whose platform's, has `pattern` in it. That of `own` is the last choice.
    pub fn matching(pattern: &str, own: Access) -> Result<Self> {
        let (table, driver) = (own.table, Driver::behind(own.table));
        // SAFETY: the list has the room that the driver is told of.
        let platforms =
            list(|handles, count| unsafe { table.clGetPlatformIDs(MAX_HANDLES as u32, handles, count) });
        let matching = platforms.into_iter().flat_map(|platform| {
            devices(table, platform).into_iter().filter(move |&device| {
                let platform = |name| driver.text(DispatchTable::clGetPlatformInfo, platform, name);
                let device = driver.text(DispatchTable::clGetDeviceInfo, device, CL_DEVICE_NAME);
                let names = [device, platform(CL_PLATFORM_NAME), platform(CL_PLATFORM_VERSION)];
                clscope_core::device_matches(pattern, names.each_ref().map(String::as_str))
            })
        });
        let device = matching.min_by_key(|&device| device == own.device);
        let device =
            device.ok_or_else(|| format!("the program can reach no device that matches `{pattern}`"))?;
        Ok(Self::new(table, device))
    }

    pub fn is_that_of(&self, access: Access) -> bool {
        self.handle == access.device as usize
    }

    pub fn name(&self) -> &str {
        self.description["name"].as_str().unwrap_or_default()
    }
}

fn devices(table: &'static DispatchTable, platform: Handle) -> Vec<Handle> {
    // SAFETY: the list has the room that the driver is told of.
    list(|handles, count| unsafe {
        table.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_HANDLES as u32, handles, count)
    })
}

fn list(ask: impl Fn(*mut Handle, *mut u32) -> cl_int) -> Vec<Handle> {
    let (mut handles, mut count) = (vec![null_mut(); MAX_HANDLES], 0);
    let has_succeeded = ask(handles.as_mut_ptr(), &mut count) == CL_SUCCESS;
    handles.truncate(if has_succeeded { count as usize } else { 0 });
    handles
}
