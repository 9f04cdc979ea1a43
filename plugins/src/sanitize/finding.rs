//! A fault as a check describes it, and the words that all checks use.

use clscope_evidence::{Argument, Command, Fault, Memory, Place};
use serde::{Deserialize, Serialize};

use crate::units::{count, counted};

/// One occurrence of a fault. Those with the same kind and `identity` are shown as one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Fault,
    pub certain: bool,
    /// Where it shows.
    pub place: Place,
    /// The other command that has a part in it.
    pub other: Option<Place>,
    pub memory: Option<Memory>,
    pub identity: Identity,
    /// One line on what is wrong.
    pub message: String,
    /// Lines on what was seen.
    pub details: Vec<String>,
    pub advice: String,
    /// The folder in which the launch was saved.
    pub capture: Option<String>,
}

/// What makes two findings the same fault.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Identity {
    /// The same kernel, wherever it is launched: the fault lies in its code or in its sizes.
    Kernel,
    /// The same argument of the same kernel.
    Argument,
    /// The same commands, from the same lines.
    Sites,
}

impl Finding {
    /// A certain finding without details.
    pub fn new(kind: Fault, place: Place, identity: Identity, message: String, advice: &str) -> Self {
        Self {
            kind,
            certain: true,
            place,
            other: None,
            memory: None,
            identity,
            message,
            details: Vec::new(),
            advice: advice.into(),
            capture: None,
        }
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        std::iter::once(&self.place).chain(&self.other)
    }
}

/// The place of a command as a whole.
pub fn whole(command: Command) -> Place {
    Place { command, argument: None, element: None }
}

/// Such as `blur, launch 3`.
pub fn command(command: &Command) -> String {
    match command.launch {
        Some(launch) => format!("{}, launch {}", command.name, count(launch)),
        None => command.name.clone(),
    }
}

/// Such as `element 7 of argument 1 (out)`.
pub fn element(place: &Place) -> String {
    let Some(Argument { index, name, counts_bytes, .. }) = &place.argument else { return String::new() };
    let name = if name.is_empty() { String::new() } else { format!(" ({name})") };
    let unit = if *counts_bytes { "byte" } else { "element" };
    let part = place.element.map(|element| format!("{unit} {element} of ")).unwrap_or_default();
    format!("{part}argument {index}{name}")
}

/// Such as `buffer of 4,096 bytes`.
pub fn memory(memory: &Memory) -> String {
    match memory.serial {
        0 => memory.noun.clone(),
        _ => format!("{} of {}", memory.noun, counted(memory.size, "byte")),
    }
}
