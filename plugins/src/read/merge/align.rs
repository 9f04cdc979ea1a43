//! Puts the origins of several inputs on one clock.

use std::collections::{BTreeMap, BTreeSet};

use clscope_core::{Batch, Context, Error, Event, Kind, Name, Place, Result, Value, key};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::vocabulary::{DISTANT_FLOWS, SOURCE_NS};

/// What an input says of its time 0. The merged trace lists these.
#[derive(Clone, Default, Serialize)]
pub struct Origin {
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<i64>,
    #[serde(skip)]
    pub ranks: Option<i64>,
    #[serde(skip)]
    pub job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unix_ns: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_ns: Option<i64>,
    /// Where its time 0 is on the merged timeline.
    shift_ns: i64,
    /// What another tool wrote beside the events.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    members: BTreeMap<String, Box<RawValue>>,
    /// Time 0 on the wall clock, or else on the clock that the input came with.
    #[serde(skip)]
    zero_ns: i128,
    #[serde(skip)]
    distant_flows: Option<u64>,
}

impl Origin {
    /// The origin among the first events of an input.
    pub fn of(file: &str, first: &Batch, cx: &mut Context) -> Self {
        let event = first.events.iter().find(|event| event.kind == Kind::ORIGIN).copied().unwrap_or_default();
        let number = |key| first.fields.number(&event, key);
        let source_ns = match first.fields.get(&event, cx.intern(SOURCE_NS)) {
            Some(Value::Text(digits)) => digits.parse().ok(),
            other => other.and_then(Value::as_i64).map(i128::from),
        };
        let distant_flows = first.fields.get(&event, cx.intern(DISTANT_FLOWS)).and_then(Value::as_u64);
        let members = first.fields.iter(&event).filter_map(|field| match field {
            (Place::Outer, key, Value::Json(json)) => {
                Some((cx.name(key).into(), RawValue::from_string(json.into()).ok()?))
            }
            _ => None,
        });
        Self {
            file: file.into(),
            host: first.fields.text(&event, key::HOST).map(String::from),
            rank: number(key::RANK),
            ranks: number(key::RANKS),
            job: first.fields.text(&event, key::JOB).map(String::from),
            unix_ns: number(key::UNIX_NS),
            error_ns: number(key::ERROR_NS),
            shift_ns: 0,
            distant_flows,
            members: members.collect(),
            zero_ns: number(key::UNIX_NS)
                .or(number(key::MONOTONIC_NS))
                .map(i128::from)
                .or(source_ns)
                .unwrap_or(0),
        }
    }
}

/// Appends the merged origin and a note on how far to trust it, and returns each input's shift.
///
/// Inputs with a wall-clock time are aligned by it. The others are taken to share some other clock.
pub fn align(origins: &[Origin], batch: &mut Batch, cx: &mut Context) -> Result<Vec<i64>> {
    let (dated, undated): (Vec<_>, Vec<_>) = origins.iter().partition(|origin| origin.unix_ns.is_some());
    let earliest = |group: &[&Origin]| group.iter().map(|origin| origin.zero_ns).min().unwrap_or(0);
    let (dated_zero_ns, undated_zero_ns) = (earliest(&dated), earliest(&undated));
    let mut listed = origins.to_vec();
    for origin in &mut listed {
        let merged_zero_ns = if origin.unix_ns.is_some() { dated_zero_ns } else { undated_zero_ns };
        let shift = origin.zero_ns.saturating_sub(merged_zero_ns);
        origin.shift_ns = shift.try_into().map_err(|_| {
            Error::new("its clock is more than 292 years ahead of another input's").at(&origin.file)
        })?;
    }

    let error_ns = dated.iter().filter_map(|origin| origin.error_ns).max();
    let list = serde_json::to_string(&listed)?;
    let fields = [
        (key::UNIX_NS, dated.iter().filter_map(|origin| origin.unix_ns).min().map(Value::Int)),
        (key::ERROR_NS, error_ns.map(Value::Int)),
        (cx.intern("inputs"), Some(Value::Json(&list))),
    ];
    let known = fields.into_iter().filter_map(|(key, value)| Some((key, value?)));
    let mut event = Event::new(Kind::ORIGIN, Name::EMPTY, 0);
    known.for_each(|(key, value)| batch.fields.add(&mut event, Place::Args, key, value));
    if let Some(slices) = origins.iter().filter_map(|origin| origin.distant_flows).reduce(|a, b| a + b) {
        batch.fields.add(&mut event, Place::Hidden, cx.intern(DISTANT_FLOWS), Value::Uint(slices));
    }
    batch.events.push(event);
    batch.note(&describe(&dated, &undated, error_ns));
    Ok(listed.iter().map(|origin| origin.shift_ns).collect())
}

/// Tells the user how the inputs were aligned, and how far to trust that.
fn describe(dated: &[&Origin], undated: &[&Origin], error_ns: Option<i64>) -> String {
    let mut note = format!("merged {} inputs", dated.len() + undated.len());
    if dated.len() > 1 {
        let hosts: BTreeSet<_> = dated.iter().map(|origin| origin.host.as_deref()).collect();
        note += "; aligned by wall clock, with an uncertainty of ";
        note += &match error_ns {
            Some(ns) => format!("{ns} ns for reading it"),
            None => "each tool's own timing error".into(),
        };
        if hosts.len() > 1 || hosts.contains(&None) {
            note += ", plus the offset between the hosts' clocks, which traces do not show \
                     (often milliseconds under NTP)";
        }
    }
    if dated.is_empty() {
        note += "; none has a wall-clock time, so they are aligned only if their timestamps share a clock";
    } else if let [first, rest @ ..] = undated {
        let others = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        note +=
            &format!("; not aligned with the rest, for lack of a wall-clock time: {}{others}", first.file);
    }
    note
}
