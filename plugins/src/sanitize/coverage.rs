//! What was checked and what could not be, so that silence means something.

use clscope_core::TrackId;
use clscope_evidence::{Command, Evidence, Fault};
use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::Deserialize;

/// What a run must have checked at least one of.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Requirement {
    Command,
    Launch,
    Comparison,
}

#[derive(Default)]
pub struct Coverage {
    /// The kernels that were launched, whether or not they were checked.
    kernels: HashSet<String>,
    pub launches: u64,
    pub other_commands: u64,
    /// The launches that ran on the reference device too.
    pub compared: u64,
    pub skipped: IndexMap<(Option<Fault>, String), Skipped>,
    /// The launches that have not been seen to end, oldest first, each with its process.
    pub running: Vec<(TrackId, Command)>,
    /// What the capture has to tell, such as why stacks lack their lines.
    pub notes: IndexSet<String>,
}

/// The commands that were not checked for one reason.
#[derive(Default)]
pub struct Skipped {
    pub count: u64,
    pub names: IndexSet<String>,
}

impl Coverage {
    pub fn add(&mut self, evidence: Evidence, process: TrackId) {
        match evidence {
            Evidence::Began(command) => {
                if !self.kernels.contains(&command.name) {
                    self.kernels.insert(command.name.clone());
                }
                self.running.push((process, command));
            }
            Evidence::Ended { name, launch } => {
                let has_ended = |(owner, command): &(TrackId, Command)| {
                    *owner == process && command.launch == Some(launch) && command.name == name
                };
                if let Some(index) = self.running.iter().position(has_ended) {
                    self.running.remove(index);
                }
            }
            Evidence::CheckedLaunch => self.launches += 1,
            Evidence::CheckedCommand => self.other_commands += 1,
            Evidence::Compared => self.compared += 1,
            Evidence::Skipped { name, fault, reason } => {
                let skipped = self.skipped.entry((fault, reason)).or_default();
                skipped.count += 1;
                skipped.names.insert(name);
            }
            _ => {}
        }
    }

    /// Why the run falls short of what is `required`, and of launching these `kernels`. A reason that follows from
    /// another is left out.
    pub fn shortfalls(&self, required: &[Requirement], kernels: &[String]) -> Vec<String> {
        let lacks = |requirement, count: u64| count == 0 && required.contains(&requirement);
        let checked = self.launches + self.other_commands;
        let absent = Vec::from_iter(kernels.iter().filter(|name| !self.kernels.contains(*name)));
        if lacks(Requirement::Command, checked) && self.kernels.is_empty() && self.skipped.is_empty() {
            vec!["there was no command to check".into()]
        } else if !absent.is_empty() {
            absent.iter().map(|name| format!("no kernel called `{name}` was launched")).collect()
        } else if lacks(Requirement::Launch, self.launches) {
            vec!["no launch was both chosen and checked".into()]
        } else if lacks(Requirement::Command, checked) {
            vec!["no command could be checked".into()]
        } else if lacks(Requirement::Comparison, self.compared) {
            vec!["no launch was compared with a reference device".into()]
        } else {
            Vec::new()
        }
    }
}
