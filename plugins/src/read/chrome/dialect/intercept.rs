//! The OpenCL Intercept Layer.
//!
//! Host threads have whole ids. A command's `tid` is `QUEUE.1` in the plain form (`-QUEUE` in old
//! versions), `COUNT.QUEUE` in stages, and its own name per kernel.

use std::collections::BTreeSet;

use clscope_core::{Category, Flags, Name, TrackFlags, Value};

use super::{DeviceRow, Dialect, Meanings, Signs, Slice};
use crate::read::chrome::id::{Id, Row};
use crate::read::chrome::survey::Survey;
use crate::read::json::{Member, Written};

pub fn see_metadata(signs: &mut Signs, event: Written<'_>) {
    let name = event.get(Member::Name).bare();
    signs.intercept |= name.starts_with("clintercept_")
        || event.arg("name").is_some_and(|name| queue_named(&name.text()).is_some());
    if name == "clintercept_start_time" {
        let start = event.arg("start_time").and_then(|start| start.nanoseconds());
        signs.monotonic_ns = start.and_then(|ns| ns.try_into().ok());
    }
}

/// Whether this is one of its commands, in a file that has lost its metadata.
pub fn is_sign(event: Written<'_>) -> bool {
    let (name, tid) = (event.get(Member::Name).bare(), event.get(Member::Tid));
    name.starts_with("clEnqueue") && (tid.dotted().is_some() || name == tid.bare())
}

/// Reads `IOQ 0x7f08.0.1 Some GPU (CL_DEVICE_TYPE_GPU)`, where `0.1` is the device's index.
fn queue_named(name: &str) -> Option<DeviceRow> {
    let (order @ ("IOQ" | "OOQ"), rest) = name.split_once(' ')? else { return None };
    let (handle, rest) = rest.split_once(' ').unwrap_or((rest, "Device"));
    let index = handle.split_once('.').map_or("", |(_, index)| index);
    let device = rest.split_once(" (CL_DEVICE_TYPE").map_or(rest, |(device, _)| device);
    Some(DeviceRow {
        device_key: index.into(),
        flags: if order == "OOQ" { TrackFlags::OUT_OF_ORDER } else { TrackFlags::empty() },
        ..DeviceRow::queue(device.into(), name.into())
    })
}

pub struct Intercept {
    /// The process, index and name of each device.
    devices: BTreeSet<(Id, String, String)>,
    meanings: Meanings,
    /// The stages just read, which the file has in front of their command: its id, a key and a time.
    stages: Vec<(u64, Name, i64)>,
}

impl Intercept {
    pub fn new(survey: &Survey) -> Self {
        let queues = survey.row_names.iter().filter_map(|(row, name)| Some((row.pid, queue_named(name)?)));
        let devices = queues.map(|(pid, queue)| (pid, queue.device_key, queue.device)).collect();
        Self { devices, meanings: Meanings::default(), stages: Vec::new() }
    }

    /// A row that does not say which device it is on.
    fn on_some_device(&self, pid: Id, name: String) -> DeviceRow {
        let mut devices =
            self.devices.range((pid, String::new(), String::new())..).take(2).filter(|d| d.0 == pid);
        match (devices.next(), devices.next()) {
            (Some((_, key, device)), None) => {
                DeviceRow { device_key: key.clone(), ..DeviceRow::queue(device.clone(), name) }
            }
            _ => DeviceRow::queue("Unknown device".into(), name),
        }
    }
}

impl Dialect for Intercept {
    fn regroup(&self, row: Row, event: Written<'_>) -> Row {
        match row.tid {
            Id::Dotted(_, queue) if is_stage(event.get(Member::Name).bare()) => {
                Row { tid: Id::Dotted(queue, 1), ..row }
            }
            _ => row,
        }
    }

    fn reads_ids(&self) -> bool {
        true
    }

    fn device_row(&mut self, row: Row, survey: &Survey) -> Option<DeviceRow> {
        let named = |row| queue_named(survey.row_names.get(&row)?);
        let number = match row.tid {
            Id::Dotted(queue, _) => queue,
            Id::Number(id) if id < 0 || named(row).is_some() => id.saturating_abs(),
            Id::Number(_) => return None,
            // The file does not say which queue ran a kernel, so its row stands in for one.
            Id::Word(_) => return Some(self.on_some_device(row.pid, survey.row_name(row))),
        };
        let queue = named(row).or_else(|| named(Row { tid: Id::Number(number.saturating_neg()), ..row }));
        Some(DeviceRow {
            number: Some(number),
            ..queue.unwrap_or_else(|| self.on_some_device(row.pid, String::new()))
        })
    }

    fn recognise(&mut self, mut slice: Slice<'_>) {
        let meaning = self.meanings.of(slice.event.name, slice.cx);
        slice.take_id("id");
        slice.event.category = if slice.on_device { meaning.category } else { Category::CALL };
        if slice.on_device {
            self.stages.retain(|stage| stage.0 == slice.event.id && Some(stage.1) != meaning.waits_from);
            if let Some(key) = meaning.waits_from {
                slice.event.flags |= Flags::WAITING;
                self.stages.push((slice.event.id, key, slice.event.start_ns));
            } else {
                self.stages.drain(..).for_each(|(_, key, at)| slice.show(key, Value::Time(at)));
            }
        }
        meaning.apply(slice.event, slice.fields);
    }
}

fn is_stage(name: &str) -> bool {
    name.ends_with(" (Queued)") || name.ends_with(" (Submitted)") || name.ends_with(" (Execution)")
}
