//! Describes the parts of a launch to another process, in the terms of a capture's manifest.

use std::borrow::Cow;

use opencl_sys::*;
use serde_json::{Value as Json, json};

use super::launch::{Launch, Value};
use super::memory::{Access, Image};
use super::owned::Result;
use super::program::Origin;
use crate::api::builds::targets;
use crate::api::{DispatchTable, Driver, Handle};

pub fn describe_device(driver: Driver, device: Handle) -> Json {
    let text = |name| driver.text(DispatchTable::clGetDeviceInfo, device, name);
    let platform: Handle =
        driver.get(DispatchTable::clGetDeviceInfo, device, CL_DEVICE_PLATFORM).unwrap_or_default();
    json!({
        "name": text(CL_DEVICE_NAME).trim(),
        "platform": driver.text(DispatchTable::clGetPlatformInfo, platform, CL_PLATFORM_NAME).trim(),
        "driver": text(CL_DRIVER_VERSION).trim(),
    })
}

/// A local size or an offset, which the program need not give.
pub fn describe_sizes(sizes: &[usize]) -> Json {
    json!((!sizes.is_empty()).then_some(sizes))
}

pub fn describe_value(value: &Value) -> Result<Json> {
    Ok(match value {
        Value::Bytes(bytes) => json!({"kind": "value", "bytes": bytes}),
        Value::Local(size) => json!({"kind": "local", "size": size}),
        Value::Null => json!({"kind": "null"}),
        Value::Sampler { normalized, addressing, filter } => {
            json!({"kind": "sampler", "normalized": normalized, "addressing": addressing, "filter": filter})
        }
        Value::Memory { index, range } => {
            json!({"kind": "memory", "memory": index, "offset": range.start, "size": range.len()})
        }
        Value::Unknown(reason) => return Err(reason.clone()),
    })
}

pub fn describe_image(image: &Image) -> Json {
    json!({
        "kind": "image",
        "image_type": image.kind,
        "channel_order": image.channel_order,
        "channel_type": image.channel_type,
        "region": image.region,
    })
}

/// The kind and the bytes of what its program can be built from again.
pub fn code(launch: &Launch, access: Access) -> Result<(&'static str, Cow<'_, [u8]>)> {
    match &launch.program.origin {
        origin @ Origin::Source(_) => Ok(("source", origin.source().unwrap_or_default().into())),
        Origin::Il(module) => Ok(("il", module[..].into())),
        Origin::BuiltIn => Err("it is built into the device".into()),
        Origin::Other(reason) => {
            let (driver, program) = (Driver::behind(access.table), launch.program_handle.get());
            let devices = driver.list(DispatchTable::clGetProgramInfo, program, CL_PROGRAM_DEVICES);
            let ours = devices.iter().position(|&device| device == access.device as usize).unwrap_or(0);
            let binary = targets(driver, program, true).into_iter().nth(ours).map(|target| target.binary);
            let missing = || format!("{reason}, and the driver gives no binary for it");
            Ok(("binary", binary.filter(|it| !it.is_empty()).ok_or_else(missing)?.into()))
        }
    }
}
