//! PyTorch's Kineto. Each GPU is a process whose rows are its streams, and `cat` says what a slice is.

use clscope_core::{Category, Value, key};

use super::{DeviceRow, Dialect, Meanings, Signs, Slice};
use crate::read::chrome::id::{Id, Row, Words};
use crate::read::chrome::survey::Survey;
use crate::read::json::{Member, Written};

/// Early versions wrote the capitalised words.
fn category(cat: &str) -> Category {
    match cat {
        "kernel" | "Kernel" => Category::KERNEL,
        "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => Category::TRANSFER,
        "cuda_sync" => Category::SYNC,
        "cuda_runtime" | "cuda_driver" | "xpu_runtime" | "Runtime" => Category::CALL,
        _ => Category::UNKNOWN,
    }
}

pub fn see_metadata(signs: &mut Signs, event: Written<'_>, row: Row) {
    if let Some(label) = event.arg("labels").filter(|label| label.bare().starts_with("GPU ")) {
        signs.gpus.insert(row.pid, label.text().into());
    }
}

#[inline]
pub fn see_timed(signs: &mut Signs, event: Written<'_>, words: &mut Words) {
    let category = category(event.get(Member::Cat).bare());
    if category != Category::UNKNOWN && event.arg("correlation").or_else(|| event.arg("stream")).is_some() {
        signs.kineto = true;
        if category != Category::CALL {
            signs.gpus.entry(words.row(event).pid).or_default();
        }
    }
}

pub struct Kineto {
    properties: serde_json::Value,
    meanings: Meanings,
}

impl Kineto {
    pub fn new(survey: &Survey) -> Self {
        Self { properties: survey.member("deviceProperties"), meanings: Meanings::default() }
    }
}

impl Dialect for Kineto {
    fn device_row(&mut self, row: Row, survey: &Survey) -> Option<DeviceRow> {
        let label = survey.signs.gpus.get(&row.pid)?.strip_prefix("GPU ");
        let pid = if let Id::Number(number) = row.pid { Some(number) } else { None };
        let index = label.and_then(|index| index.parse().ok()).or(pid);
        let described =
            self.properties.as_array().into_iter().flatten().find(|gpu| gpu["id"].as_i64() == index);
        let model = described.and_then(|gpu| gpu["name"].as_str()).unwrap_or("GPU");
        Some(DeviceRow { device_number: index, ..DeviceRow::queue(model.into(), survey.row_name(row)) })
    }

    fn recognise(&mut self, mut slice: Slice<'_>) {
        let category = category(slice.written.get(Member::Cat).bare());
        if category == Category::UNKNOWN || slice.on_device == (category == Category::CALL) {
            return;
        }
        slice.event.category = category;
        slice.take_id("correlation");
        if category == Category::KERNEL
            && let (Some(grid), Some(block)) = (sizes(&slice, "grid"), sizes(&slice, "block"))
        {
            slice.hide(
                key::GLOBAL,
                Value::List(&[0, 1, 2].map(|axis| grid[axis].saturating_mul(block[axis]))),
            );
            slice.hide(key::LOCAL, Value::List(&block));
        }
        self.meanings.of(slice.event.name, slice.cx).apply(slice.event, slice.fields);
    }
}

fn sizes(slice: &Slice<'_>, arg: &str) -> Option<[u64; 3]> {
    serde_json::from_str(slice.written.arg(arg)?.raw()).ok()
}
