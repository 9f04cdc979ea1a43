//! What the rows and slices of each known tool stand for.

mod intercept;
mod kineto;
mod names;
mod rocprof;

use clscope_core::{Category, Context, Event, Fields, Name, Place, TrackFlags, TrackKind, Value};
use foldhash::HashMap;
pub use names::Meanings;

use super::id::{Id, Row, Words};
use super::survey::Survey;
use crate::read::json::{Member, Written};
use crate::write::REMARKS;

/// Stands for another tool's id 0, since 0 means no id.
const ZERO_ID: u64 = (1 << 40) - 1;

/// A row that shows a queue of a device.
pub struct DeviceRow {
    pub device: String,
    /// Tells apart devices that share a name.
    pub device_key: String,
    /// The tool's own number for the device.
    pub device_number: Option<i64>,
    pub name: String,
    /// The queue's number, if that is not the row's id.
    pub number: Option<i64>,
    pub flags: TrackFlags,
}

impl DeviceRow {
    fn queue(device: String, name: String) -> Self {
        let flags = TrackFlags::empty();
        Self { device, device_key: String::new(), device_number: None, name, number: None, flags }
    }
}

/// A slice that is being read.
pub struct Slice<'a> {
    pub written: Written<'a>,
    pub row: Row,
    pub on_device: bool,
    pub event: &'a mut Event,
    pub fields: &'a mut Fields,
    pub cx: &'a Context,
}

impl Slice<'_> {
    /// Tells plugins something without changing the event that is written.
    fn hide(&mut self, key: Name, value: Value<'_>) {
        self.fields.add(self.event, Place::Hidden, key, value);
    }

    /// Adds an argument that could not be worked out again from the event that is written.
    fn show(&mut self, key: Name, value: Value<'_>) {
        self.fields.set(self.event, key, value);
    }

    fn number(&self, arg: &str) -> Option<i64> {
        self.written.arg(arg)?.whole()
    }

    fn take_id(&mut self, arg: &str) {
        self.event.id = id_in(self.written, arg);
    }
}

/// The id that this argument gives an event.
#[inline]
pub fn id_in(written: Written<'_>, arg: &str) -> u64 {
    let id = written.arg(arg).and_then(|id| u64::try_from(id.whole()?).ok());
    id.map_or(0, |id| if id == 0 { ZERO_ID } else { id })
}

#[inline]
pub fn is_on_device(event: &Event, cx: &Context) -> bool {
    cx.enclosing(event.source, TrackKind::DEVICE).is_some()
}

/// The category that `cat` names in clscope's words. Only devices run commands: elsewhere `kernel`
/// or `sync` means something else.
#[inline]
pub fn labelled_category(written: Written<'_>, on_device: bool) -> Category {
    let category = Category::from_label(written.get(Member::Cat).bare());
    if on_device || !Category::COMMANDS.contains(&category) { category } else { Category::UNKNOWN }
}

pub trait Dialect {
    /// The row that an event belongs on, where the tool spreads one row over many ids.
    fn regroup(&self, row: Row, _: Written<'_>) -> Row {
        row
    }

    /// Whether every slice's `args.id` becomes its id.
    fn reads_ids(&self) -> bool {
        false
    }

    /// What a row stands for, unless it is a host thread. Asked once for each row.
    fn device_row(&mut self, row: Row, survey: &Survey) -> Option<DeviceRow>;

    /// Gives a slice its category, and whatever else the tool recorded of it.
    fn recognise(&mut self, slice: Slice<'_>);
}

/// What gives away the tool that wrote a trace.
#[derive(Default)]
pub struct Signs {
    intercept: bool,
    rocprof: bool,
    kineto: bool,
    /// Whether the file has `otherData.clscope`.
    pub has_facts: bool,
    /// The Intercept Layer's time 0 on the monotonic clock.
    pub monotonic_ns: Option<i64>,
    /// Kineto's processes that stand for a GPU, and their labels.
    gpus: HashMap<Id, String>,
    /// Rows with commands that are marked as clscope marks them, and their queues.
    queues: HashMap<Row, i64>,
}

impl Signs {
    /// Whether events have clscope's categories and arguments.
    pub fn is_labelled(&self) -> bool {
        self.has_facts || !self.queues.is_empty()
    }

    pub fn see_metadata(&mut self, event: Written<'_>, row: Row) {
        intercept::see_metadata(self, event);
        kineto::see_metadata(self, event, row);
        self.rocprof |= rocprof::is_sign(event);
    }

    #[inline]
    pub fn see_timed(&mut self, event: Written<'_>, words: &mut Words) {
        if event.get(Member::Cat).is_present() {
            kineto::see_timed(self, event, words);
            if Category::COMMANDS.contains(&Category::from_label(event.get(Member::Cat).bare()))
                && let Some(queue) = event.arg("queue").and_then(|queue| queue.whole())
            {
                self.queues.insert(words.row(event), queue);
            }
        } else if !self.intercept {
            self.intercept = intercept::is_sign(event);
        }
    }
}

/// The dialect of a trace whose time 0 is at `origin_ns` on its own clock.
pub fn of(survey: &Survey, origin_ns: i128) -> Box<dyn Dialect> {
    match survey.signs {
        _ if survey.signs.is_labelled() => Box::new(Plain { labelled: true }),
        Signs { kineto: true, .. } => Box::new(kineto::Kineto::new(survey)),
        Signs { rocprof: true, .. } => Box::new(rocprof::Rocprof::new(survey, origin_ns)),
        Signs { intercept: true, .. } => Box::new(intercept::Intercept::new(survey)),
        _ => Box::new(Plain { labelled: false }),
    }
}

/// No known tool; or clscope's own labels in a file that has lost its list of tracks.
struct Plain {
    labelled: bool,
}

impl Dialect for Plain {
    fn device_row(&mut self, row: Row, survey: &Survey) -> Option<DeviceRow> {
        let number = Some(*survey.signs.queues.get(&row)?);
        Some(DeviceRow { number, ..DeviceRow::queue("Device".into(), survey.row_name(row)) })
    }

    fn recognise(&mut self, mut slice: Slice<'_>) {
        if self.labelled {
            slice.take_id("id");
            for (flag, name) in REMARKS {
                if slice.written.arg(name).is_some_and(|value| value.raw() == "true") {
                    slice.event.flags |= flag;
                }
            }
            slice.fields.retain(slice.event, |key, value| {
                value != Value::Bool(true) || REMARKS.iter().all(|(_, name)| *name != slice.cx.name(key))
            });
            slice.event.error = slice.number("error").and_then(|code| code.try_into().ok()).unwrap_or(0);
        }
    }
}
