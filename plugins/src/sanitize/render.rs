//! Findings as text and as JSON.

use clscope_core::StackFrame;
use clscope_evidence::{Fault, Place};
use serde_json::{Value, json};

use super::coverage::Coverage;
use super::finding::{self, Finding};
use crate::frames::site;
use crate::units::{counted, printable};

/// How many names of commands a line of text gives for one reason to skip them.
const NAMES_SHOWN: usize = 3;

/// One distinct fault.
pub struct Listed {
    pub finding: Finding,
    /// How often it showed.
    pub count: u64,
    /// The frames of each of the finding's places.
    pub stacks: Vec<Vec<StackFrame>>,
    pub memory_stack: Vec<StackFrame>,
}

pub struct Outcome<'a> {
    pub findings: Vec<&'a Listed>,
    pub suppressed: u64,
    pub coverage: &'a Coverage,
    /// Why the run does not answer what was asked.
    pub shortfalls: Vec<String>,
}

/// Such as `    at app.c:12 in main`, for the site and the program's own frame that called it.
fn source_lines(frames: &[StackFrame]) -> impl Iterator<Item = String> {
    let caller = frames.iter().filter(|frame| frame.is_own() && frame.line != 0).nth(1);
    let line = |(word, frame): (&str, &StackFrame)| match frame.line {
        0 => format!("    {word} {}", frame.function),
        line => format!("    {word} {}:{line} in {}", frame.file, frame.function),
    };
    ["at", "from"].into_iter().zip(site(frames).into_iter().chain(caller)).map(line)
}

fn finding_lines(Listed { finding, count, stacks, memory_stack }: &Listed) -> Vec<String> {
    let doubt = if finding.certain { "" } else { " (not certain)" };
    let times = if *count > 1 { format!(" ({})", counted(*count, "time")) } else { String::new() };
    let mut lines = vec![format!("{}{doubt}: {}{times}", finding.kind.label(), finding.message)];
    for (place, frames) in finding.places().zip(stacks) {
        let queue = place.command.queue.filter(|_| finding.other.is_some());
        let queue = queue.map(|queue| format!(", on queue {queue}")).unwrap_or_default();
        let element =
            place.argument.as_ref().map(|_| format!(": {}", finding::element(place))).unwrap_or_default();
        lines.push(format!("  {}{queue}{element}", finding::command(&place.command)));
        lines.extend(source_lines(frames));
    }
    if let Some(memory) = &finding.memory {
        lines.push(format!("  {}", finding::memory(memory)));
        lines.extend(source_lines(memory_stack).take(1));
    }
    lines.extend(finding.details.iter().chain([&finding.advice]).map(|line| format!("  {line}")));
    lines.push(String::new());
    lines
}

pub fn text(Outcome { findings, suppressed, coverage, shortfalls }: &Outcome<'_>) -> String {
    let mut lines: Vec<_> = findings.iter().flat_map(|listed| finding_lines(listed)).collect();
    let mut found =
        if findings.is_empty() { "No findings".into() } else { counted(findings.len() as u64, "finding") };
    if *suppressed > 0 {
        found += &format!(", and {} suppressed", counted(*suppressed, "occurrence"));
    }
    let launches = counted(coverage.launches, "kernel run");
    let mut checked = format!("Checked {launches} and {}", counted(coverage.other_commands, "other command"));
    if coverage.compared > 0 {
        checked += &format!("; compared {} with the reference", counted(coverage.compared, "run"));
    }
    lines.push(format!("{found}. {checked}."));
    if coverage.launches + coverage.other_commands == 0
        && coverage.skipped.is_empty()
        && coverage.running.is_empty()
    {
        lines.push("No OpenCL command was seen, so this says nothing about the program.".into());
    }
    for ((fault, reason), skipped) in &coverage.skipped {
        let what = fault.map(|fault| format!(" for {}", fault.label())).unwrap_or_default();
        let mut names: Vec<_> = skipped.names.iter().take(NAMES_SHOWN).map(String::as_str).collect();
        names.extend((skipped.names.len() > NAMES_SHOWN).then_some("…"));
        let times = counted(skipped.count, "time");
        lines.push(format!("Not checked{what}, {times} ({}): {reason}.", names.join(", ")));
    }
    if let Some((_, first)) = coverage.running.first() {
        let (count, first) = (counted(coverage.running.len() as u64, "kernel run"), finding::command(first));
        lines.push(format!("Not checked, since the program ended first: {count}, from {first}."));
        lines.push("If it crashed, look there for a wild index or one that was never set.".into());
    }
    lines.extend(coverage.notes.iter().map(|note| format!("Note: {note}")));
    lines.extend(shortfalls.iter().map(|reason| format!("The check is incomplete: {reason}.")));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn stack(frames: &[StackFrame]) -> Value {
    let frame =
        |frame: &StackFrame| json!({"function": frame.function, "file": frame.file, "line": frame.line});
    frames.iter().map(frame).collect()
}

fn place(Place { command, argument, element }: &Place, frames: &[StackFrame]) -> Value {
    json!({
        "name": command.name,
        "kernel": command.launch.map(|_| &command.name),
        "launch": command.launch,
        "argument": argument.as_ref().map(|argument| argument.index),
        "element": element,
        "queue": command.queue,
        "stack": stack(frames),
    })
}

fn finding_object(Listed { finding, count, stacks, memory_stack }: &Listed) -> Value {
    let mut places = finding.places().zip(stacks).map(|(at, frames)| place(at, frames));
    let (own, other) = (places.next(), places.next());
    let memory = (finding.memory.as_ref())
        .map(|memory| json!({"type": memory.noun, "bytes": memory.size, "stack": stack(memory_stack)}));
    let mut object = json!({
        "kind": finding.kind,
        "certain": finding.certain,
        "count": count,
        "message": finding.message,
        "details": finding.details,
        "advice": finding.advice,
        "capture": finding.capture,
        "memory": memory,
        "other": other,
    });
    if let (Value::Object(members), Some(Value::Object(own))) = (&mut object, own) {
        members.extend(own);
    }
    object
}

pub fn json(Outcome { findings, suppressed, coverage, .. }: &Outcome<'_>) -> Value {
    let unchecked = coverage.skipped.iter().map(|((fault, reason), skipped)| {
        let names = Vec::from_iter(&skipped.names);
        json!({"kind": fault.map(Fault::label), "reason": reason, "count": skipped.count, "names": names})
    });
    let ended_in =
        coverage.running.iter().map(|(_, command)| json!({"kernel": command.name, "launch": command.launch}));
    json!({
        "findings": Value::from_iter(findings.iter().map(|listed| finding_object(listed))),
        "suppressed": suppressed,
        "checked": {
            "launches": coverage.launches,
            "other_commands": coverage.other_commands,
            "compared": coverage.compared,
        },
        "unchecked": Value::from_iter(unchecked),
        "ended_in": Value::from_iter(ended_in),
        "notes": Vec::from_iter(&coverage.notes),
    })
}
