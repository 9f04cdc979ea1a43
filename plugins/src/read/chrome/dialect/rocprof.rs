//! AMD's rocprof. Each API, each GPU and the copy engine is a process, known by its name.

use clscope_core::{Category, Value, key};
use foldhash::HashMap;

use super::{DeviceRow, Dialect, Meanings, Slice};
use crate::read::chrome::id::{Id, Row};
use crate::read::chrome::survey::Survey;
use crate::read::json::{Member, Written};

/// The category of most slices in the process of this name.
fn category(process: &str) -> Option<Category> {
    match process {
        "COPY" => Some(Category::TRANSFER),
        "Markers and Ranges" => Some(Category::RANGE),
        _ if process.starts_with("CPU ") && process.ends_with(" API") => Some(Category::CALL),
        _ => process.strip_prefix("GPU")?.parse::<u32>().ok().map(|_| Category::KERNEL),
    }
}

pub fn is_sign(event: Written<'_>) -> bool {
    let category = event.arg("name").and_then(|name| category(name.bare()));
    event.get(Member::Name).bare() == "process_name"
        && category.is_some_and(|category| category == Category::CALL || event.other("sort_index").is_some())
}

pub struct Rocprof {
    categories: HashMap<Id, Category>,
    origin_ns: i128,
    meanings: Meanings,
}

impl Rocprof {
    pub fn new(survey: &Survey, origin_ns: i128) -> Self {
        let known = survey.process_names.iter().filter_map(|(pid, name)| Some((*pid, category(name)?)));
        Self { categories: known.collect(), origin_ns, meanings: Meanings::default() }
    }
}

impl Dialect for Rocprof {
    fn device_row(&mut self, row: Row, survey: &Survey) -> Option<DeviceRow> {
        let is_device = Category::COMMANDS.contains(self.categories.get(&row.pid)?);
        is_device.then(|| DeviceRow::queue(survey.process_name(row.pid), survey.row_name(row)))
    }

    fn recognise(&mut self, mut slice: Slice<'_>) {
        let Some(&usual) = self.categories.get(&slice.row.pid) else { return };
        slice.event.category = match slice.cx.name(slice.event.name) {
            _ if !slice.on_device => usual,
            "Marker" | "<barrier packet>" => Category::SYNC,
            "FillBuffer" | "CopyHostToDevice" | "CopyDeviceToHost" | "CopyDeviceToDevice" => {
                Category::TRANSFER
            }
            _ => usual,
        };
        if slice.on_device {
            // `dur` is cut to whole microseconds.
            if let Some(ns) = slice.number("DurationNs") {
                slice.show(key::DEVICE_NS, Value::Int(ns));
            }
            let queued = slice.number("DispatchNs").map(|ns| i128::from(ns) - self.origin_ns);
            if let Some(ns) = queued.and_then(|ns| i64::try_from(ns).ok()) {
                slice.show(key::QUEUED_NS, Value::Time(ns.min(slice.event.start_ns)));
            }
        }
        self.meanings.of(slice.event.name, slice.cx).apply(slice.event, slice.fields);
    }
}
