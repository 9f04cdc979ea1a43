//! The `require-checked` plugin.

use std::io::Write;

use clscope_core::{Batch, Context, Definition, Host, Plugin, Result, Sink, key, register};
use clscope_evidence::Evidence;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::evidence_of;
use crate::options::list;
use crate::units::printable;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Options {
    /// The kernels that must each be launched.
    #[serde(deserialize_with = "list")]
    kernels: Vec<String>,
    /// Whether a launch must be checked.
    launch: bool,
    /// Whether a launch must be compared with a reference device.
    comparison: bool,
}

struct RequireChecked {
    console: Box<dyn Write>,
    /// The requirements that no evidence has met so far.
    unmet: Options,
    has_seen_a_command: bool,
    has_checked_a_command: bool,
}

register!(RequireChecked);

impl Definition for RequireChecked {
    const NAME: &str = "require-checked";
    const ABOUT: &str = "Under `sanitize`, fails a run in which what was asked for could not be checked";
    type Options = Options;

    fn new(unmet: Options, host: &mut dyn Host) -> Result<Self> {
        Ok(Self {
            console: host.open(Sink::Console)?,
            unmet,
            has_seen_a_command: false,
            has_checked_a_command: false,
        })
    }
}

impl RequireChecked {
    /// Why the run does not answer what was asked. A reason that follows from another is left out.
    fn reasons(&self) -> Vec<String> {
        let Options { kernels, launch, comparison } = &self.unmet;
        if !self.has_seen_a_command {
            vec!["there was no command to check".into()]
        } else if !kernels.is_empty() {
            kernels.iter().map(|name| format!("no kernel called `{name}` was launched")).collect()
        } else if *launch {
            vec!["no launch was both chosen and checked".into()]
        } else if !self.has_checked_a_command {
            vec!["no command could be checked".into()]
        } else if *comparison {
            vec!["no launch was compared with a reference device".into()]
        } else {
            Vec::new()
        }
    }
}

impl Plugin for RequireChecked {
    fn process(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        for evidence in batch.events.iter().filter_map(|event| evidence_of(event, &batch.fields)) {
            self.has_checked_a_command |=
                matches!(evidence, Evidence::CheckedLaunch | Evidence::CheckedCommand);
            match evidence {
                Evidence::Began(launch) => self.unmet.kernels.retain(|name| *name != launch.name),
                Evidence::CheckedLaunch => self.unmet.launch = false,
                Evidence::Compared => self.unmet.comparison = false,
                Evidence::CheckedCommand | Evidence::Skipped { .. } => {}
                _ => continue,
            }
            self.has_seen_a_command = true;
        }
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        let reasons = self.reasons();
        batch.tally(key::UNMET_REQUIREMENTS, reasons.len() as u64);
        for reason in reasons {
            writeln!(self.console, "The check is incomplete: {}.", printable(&reason))?;
        }
        Ok(())
    }
}
