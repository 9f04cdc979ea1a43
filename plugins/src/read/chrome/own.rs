//! Takes back what `chrome-writer` did, so that its files give the events that they were made from.

use clscope_core::{
    Category, Context, Error, Event, Fields, Flags, Kind, Name, Place, Result, Track, TrackFlags, TrackId,
    TrackKind, Value, key,
};
use foldhash::HashMap;
use serde::Deserialize;

use super::convert::Out;
use super::dialect::{self, Meanings};
use super::survey::Survey;
use super::tracks::Tracks;
use crate::read::json::{Json, Member, Written};
use crate::write::{REMARKS, TRACK_KINDS};

/// The metadata event that describes a track without a row.
pub const TRACK: &str = "clscope_track";

/// A track as the metadata describes it. It is nested in the one before it in its list.
#[derive(Deserialize)]
pub struct Described {
    key: i64,
    kind: String,
    name: String,
    number: i64,
    #[serde(default)]
    out_of_order: bool,
}

#[derive(Default)]
pub struct Own {
    by_key: HashMap<i64, TrackId>,
    meanings: Meanings,
    in_label: bool,
}

impl Own {
    pub fn of(survey: &Survey) -> Result<Option<Self>> {
        match survey.member("clscope").as_u64() {
            Some(2..) => Err(Error::new("a newer clscope wrote this trace; update clscope to read it")),
            _ => Ok((!survey.described.is_empty()).then(Self::default)),
        }
    }

    pub fn track(&self, key: i64) -> Option<TrackId> {
        self.by_key.get(&key).copied()
    }

    pub fn add_tracks(&mut self, survey: &Survey, tracks: &mut Tracks, cx: &mut Context) {
        for (kind, row, path) in survey
            .described
            .iter()
            .filter(|(kind, ..)| kind == "process_name")
            .chain(survey.described.iter().filter(|(kind, ..)| kind != "process_name"))
        {
            let process =
                if kind == "process_name" { TrackId::ROOT } else { tracks.of_process(row.pid, survey, cx) };
            let track = path.iter().fold(process, |parent, described| self.add_track(described, parent, cx));
            match kind.as_str() {
                "process_name" => tracks.processes.insert(row.pid, track),
                "thread_name" => tracks.rows.insert(*row, track),
                _ => None,
            };
        }
    }

    fn add_track(&mut self, described: &Described, parent: TrackId, cx: &mut Context) -> TrackId {
        *self.by_key.entry(described.key).or_insert_with(|| {
            let known = TRACK_KINDS.iter().find(|(_, word)| *word == described.kind);
            let kind = known.map_or(TrackKind::GROUP, |(kind, _)| *kind);
            let mut track = Track::new(kind, parent, cx.intern(&described.name), described.number);
            track.flags.set(TrackFlags::OUT_OF_ORDER, described.out_of_order);
            cx.add_track(track)
        })
    }

    /// Whether this async event is part of a pair that only names its lane.
    pub fn skips_label(&mut self, written: Written<'_>) -> bool {
        let begins = written.arg("track_label").is_some();
        std::mem::replace(&mut self.in_label, begins) || begins
    }

    pub fn describe(&mut self, written: Written<'_>, mut out: Out<'_>) {
        let (event, cx) = (&mut *out.event, &mut *out.cx);
        if let Some(source) = written.other("from_track").and_then(|key| self.track(key.whole()?)) {
            event.source = source;
        }
        if matches!(event.kind, Kind::FLOW | Kind::FOREIGN) {
            out.outer_members(written, written.get(Member::Cat), |key| key != "from_track");
            return out.args(written, usize::MAX, false);
        }
        let track = cx.track(event.track);
        if event.kind == Kind::COUNTER && track.kind == TrackKind::DEVICE {
            let name = written.get(Member::Name).text();
            event.name = cx.intern(name.strip_prefix(&format!("Device {} ", track.number)).unwrap_or(&name));
        }
        if event.is_slice() {
            event.category = dialect::labelled_category(written, dialect::is_on_device(event, cx));
        }
        let (count, source_cat) = take_last_args(written, event, cx.track(event.source));
        let is_async = matches!(written.phase(), b'b' | b'e');
        let cat = match source_cat {
            Some(cat) => cat,
            None if is_async || event.category != Category::UNKNOWN => Json::ABSENT,
            None => written.get(Member::Cat),
        };
        let binds = event.id != 0 && written.other("bind_id").and_then(Json::whole) == Some(event.id as i64);
        for (flag, name) in [(Flags::FLOW_OUT, "flow_out"), (Flags::FLOW_IN, "flow_in")] {
            event.flags.set(flag, binds && written.other(name).is_some());
        }
        out.outer_members(written, cat, |key| match key {
            "from_track" => false,
            "id2" => !is_async,
            "bind_id" | "flow_out" | "flow_in" => !binds,
            _ => true,
        });
        out.args(written, count, true);

        // Other tools' slices are written without what was worked out from their names.
        let is_foreign = |event: &Event| {
            let measured =
                [key::DEVICE_NS, key::BUSY_NS].iter().any(|key| out.fields.get(event, *key).is_some());
            (!measured || written.arg("DurationNs").is_some())
                && !event.flags.contains(Flags::ESTIMATED)
                && event.error == 0
        };
        if !is_async && (out.event.is_call() || out.event.is_command()) && is_foreign(out.event) {
            if out.event.id == 0 {
                out.event.id = dialect::id_in(written, "id");
            }
            self.meanings.of(out.event.name, out.cx).apply(out.event, out.fields);
        }
    }
}

/// Moves the arguments that the writer adds after an event's fields back into the event. Returns how
/// many come before them, and the `cat` that another tool gave the event.
fn take_last_args<'a>(written: Written<'a>, event: &mut Event, source: Track) -> (usize, Option<Json<'a>>) {
    let mut args = written.args().rev().peekable();
    let mut take = |name: &str, fits: &dyn Fn(Json<'_>) -> bool| {
        args.next_if(|(key, value)| key.bare() == name && fits(*value)).map(|(_, value)| value)
    };
    let cat = take("source_cat", &|_| event.is_slice());
    for (flag, name) in REMARKS.into_iter().rev() {
        if take(name, &|value| value.raw() == "true").is_some() {
            event.flags |= flag;
        }
    }
    let number = |value: Json<'_>| value.whole().filter(|number| *number != 0 && !value.is_string());
    if event.category != Category::UNKNOWN {
        let error = |value: Json<'_>| i32::try_from(number(value)?).ok();
        event.error = take("error", &|value| error(value).is_some()).and_then(error).unwrap_or(0);
    }
    let is_source = |value: Json<'_>| value.whole() == Some(source.number) && !value.is_string();
    take("queue", &|value| event.is_command() && source.kind == TrackKind::QUEUE && is_source(value));
    take("thread", &|value| event.is_call() && source.kind == TrackKind::THREAD && is_source(value));
    if event.category != Category::UNKNOWN || written.other("bind_id").is_some() {
        let id = |value: Json<'_>| u64::try_from(number(value)?).ok();
        event.id = take("id", &|value| id(value).is_some()).and_then(id).unwrap_or(0);
    }
    (args.count(), cat)
}

/// Whether this `b` or `e` event is half of a slice in the `one-row` encoding.
pub fn is_async_slice(written: Written<'_>) -> bool {
    let local = written.other("id2").and_then(|id| id.raw().split('"').nth(3)).unwrap_or_default();
    let mut parts = local.split(':');
    parts.by_ref().take(2).all(|part| part.parse::<u32>().is_ok())
        && parts.next() == Some(written.get(Member::Cat).bare())
}

/// Adds an argument as the time, list or fraction that it was written from.
#[inline]
pub fn add_typed(event: &mut Event, fields: &mut Fields, key: Name, value: Value<'_>) {
    let list: Vec<u64>;
    let typed = match (key, value) {
        (key::QUEUED_NS | key::SUBMIT_NS, _) => value.as_i64().map(Value::Time),
        (_, Value::Json(text)) if text.starts_with('[') => match serde_json::from_str(text) {
            Ok(numbers) => {
                list = numbers;
                Some(Value::List(&list))
            }
            Err(_) => None,
        },
        (_, Value::Json(text)) => {
            let is_same = |x: &f64| event.kind == Kind::COUNTER || serde_json::json!(x).to_string().eq(text);
            text.parse().ok().filter(|x: &f64| x.is_finite() && is_same(x)).map(Value::Float)
        }
        _ => None,
    };
    fields.add(event, Place::Args, key, typed.unwrap_or(value));
}
