//! Changes to a pipeline file that touch nothing but the thing edited.
//!
//! The file is a list of steps. A step that is switched off stays in it, with `#~` before each line.

mod option;
mod steps;
#[cfg(test)]
mod tests;

use clscope_core::{Error, Pipeline, Result};
use serde::{Deserialize, Serialize};
use tsify::Tsify;

use self::steps::{OFF, Span};
use crate::entry::Entry;

/// A `[[plugin]]` in its place in a file. One that is switched off has `#~` before each line.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// Null if it is off and names no plugin.
    entry: Option<Entry>,
    on: bool,
    /// Counted from 1. Both are 0 in a file that has `plugin = […]`.
    first_line: usize,
    last_line: usize,
    /// Why a step that is off cannot be read.
    mistake: Option<String>,
}

/// A change to the step at the position `at`, counted from 0. `add` puts the new step in front of it, or at the end.
/// `set` with null leaves the option out.
#[derive(Deserialize, Tsify)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Edit {
    Add {
        at: usize,
        entry: Entry,
    },
    Remove {
        at: usize,
    },
    Swap {
        at: usize,
        with: usize,
    },
    Switch {
        at: usize,
        on: bool,
    },
    Set {
        at: usize,
        key: String,
        #[tsify(type = "Json")]
        value: serde_json::Value,
    },
}

/// The steps of a pipeline file, with those that are switched off.
pub fn list(file: &str, text: &str) -> Result<Vec<Step>> {
    let pipeline = Pipeline::parse(file, text)?;
    if steps::inline_list(text)?.is_some() {
        let step = |entry| Step { entry: Some(entry), on: true, first_line: 0, last_line: 0, mistake: None };
        return Ok(pipeline.entries.into_iter().map(Entry::from).map(step).collect());
    }
    let lines = Vec::from_iter(text.lines());
    let describe = |span: Span| {
        let body = switched_on(&lines, &span);
        let parse = |lines: &[String]| Pipeline::parse(file, &lines.join("\n"));
        let whole = parse(&body);
        // A step that is off may hold a mistake. Its first lines still tell which plugin it is.
        let readable = whole.clone().ok().or_else(|| parse(body.get(..2)?).ok());
        Step {
            entry: readable.and_then(|pipeline| pipeline.entries.into_iter().next()).map(Entry::from),
            on: span.on,
            first_line: span.body.start + 1,
            last_line: span.body.end,
            mistake: whole.err().map(|error| without_place(&error, file)),
        }
    };
    Ok(steps::find(text)?.into_iter().map(describe).collect())
}

/// The message without its `file:line: `, which counts from the step and not from the file.
fn without_place(error: &Error, file: &str) -> String {
    let message = error.to_string();
    let rest = message.strip_prefix(file).and_then(|rest| rest.split_once(": "));
    rest.map_or(message.as_str(), |(_, cause)| cause).into()
}

/// The text of a pipeline file after a change.
pub fn apply(file: &str, text: &str, edit: Edit) -> Result<String> {
    let pipeline = Pipeline::parse(file, text)?;
    let text = &with_headers(text, &pipeline)?;
    let spans = steps::find(text)?;
    let span = |at: usize| spans.get(at).ok_or_else(|| Error::new(format!("there is no step {}", at + 1)));
    let old = Vec::from_iter(text.lines());
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    match edit {
        Edit::Add { at, entry } => {
            let new = Pipeline { entries: vec![entry.checked()?] }.to_toml()?;
            let new = new.lines().map(String::from);
            if let Some(next) = spans.get(at) {
                lines.splice(next.whole.start..next.whole.start, new.chain([String::new()]));
            } else {
                let needs_gap = old.last().is_some_and(|line| !is_blank(line));
                lines.extend(needs_gap.then(String::new).into_iter().chain(new));
            }
        }
        Edit::Remove { at } => {
            let mut gone = span(at)?.whole.clone();
            let blank_above = gone.start > 0 && is_blank(old[gone.start - 1]);
            // One of the empty lines around the step goes with it, so that no gap grows.
            match old.get(gone.end) {
                Some(below) if is_blank(below) && (blank_above || gone.start == 0) => gone.end += 1,
                None if blank_above => gone.start -= 1,
                _ => {}
            }
            lines.drain(gone);
        }
        Edit::Swap { at, with } => {
            let (upper, lower) = (span(at.min(with))?.whole.clone(), span(at.max(with))?.whole.clone());
            let (upper_lines, lower_lines) = (lines[upper.clone()].to_vec(), lines[lower.clone()].to_vec());
            lines.splice(lower, upper_lines);
            lines.splice(upper, lower_lines);
        }
        Edit::Switch { at, on } => {
            let span = span(at)?;
            lines.splice(span.body.clone(), switched(switched_on(&old, span), on));
        }
        Edit::Set { at, key, value } => {
            let span = span(at)?;
            let body = option::set(&(switched_on(&old, span).join("\n") + "\n"), &key, &value)?;
            lines.splice(span.body.clone(), switched(body.lines().map(String::from).collect(), span.on));
        }
    }
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    Ok(lines.into_iter().map(|line| line + line_end).collect())
}

/// Writes `plugin = [{…}, …]` as a `[[plugin]]` for each, which is the form whose steps have lines of their own.
fn with_headers(text: &str, pipeline: &Pipeline) -> Result<String> {
    let Some(list) = steps::inline_list(text)? else { return Ok(text.into()) };
    if text[list.clone()].contains('#') {
        return Err(Error::new(
            "the forms would lose this list's comments; start each plugin with `[[plugin]]`",
        ));
    }
    let tables = if pipeline.entries.is_empty() { String::new() } else { pipeline.to_toml()? };
    Ok([&text[..list.start], tables.trim_end(), &text[list.end..]].concat())
}

/// The lines of a step as they are when it is on.
fn switched_on(lines: &[&str], span: &Span) -> Vec<String> {
    let restore = |line: &&str| steps::without_mark(line).filter(|_| !span.on).unwrap_or(line).to_owned();
    lines[span.body.clone()].iter().map(restore).collect()
}

/// Comments are marked too, because a line that looks like one may be part of a string.
fn switched(lines: Vec<String>, on: bool) -> Vec<String> {
    let mark = |line: String| if line.is_empty() { OFF.into() } else { format!("{OFF} {line}") };
    if on { lines } else { lines.into_iter().map(mark).collect() }
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}
