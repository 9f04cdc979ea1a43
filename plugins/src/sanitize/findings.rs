//! The `findings` plugin.

use std::collections::VecDeque;
use std::io::Write;

use clscope_core::{
    Batch, Context, Definition, Error, Host, Kind, Needs, Plugin, Result, Sink, StackFrame, StackId, Stacks,
    TrackId, key, register,
};
use clscope_evidence::{Evidence, Fault, Place};
use foldhash::HashMap;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::evidence_of;
use super::coverage::{Coverage, Requirement};
use super::finding::{Finding, Identity};
use super::render::{self, Listed, Outcome};
use super::suppressions::Suppression;
use crate::frames::site;
use crate::label::process_of;
use crate::options::list;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Options {
    /// A file to write the findings to as JSON. They go to the screen in any case.
    output: Option<String>,
    /// The only kinds to list, such as `nan`. Without any, all are listed.
    #[serde(deserialize_with = "list")]
    only: Vec<String>,
    /// Findings to leave out, each as a kind and a name, such as `nan blur`.
    #[serde(deserialize_with = "list")]
    suppress: Vec<String>,
    /// The run fails unless it has checked one of each of these.
    #[serde(deserialize_with = "list")]
    require: Vec<Requirement>,
    /// The run fails unless it has launched each of these kernels.
    #[serde(deserialize_with = "list")]
    require_kernels: Vec<String>,
}

const MAX_DOWNLOADS: usize = 256;

/// A command's name, and what else tells it from others: an argument's index, or a file and a line.
type Part = (String, String, u32);

struct Findings {
    console: Box<dyn Write>,
    json: Option<Box<dyn Write>>,
    /// The kinds that are listed.
    kinds: Vec<Fault>,
    suppressions: Vec<Suppression>,
    stacks: Stacks,
    /// What the numbers of each process's stacks stand for.
    stack_ids: HashMap<(TrackId, u64), StackId>,
    faults: IndexMap<(Fault, Vec<Part>), (TrackId, Listed)>,
    /// The latest downloads of unwritten memory, each with its process. They are no fault if they are written back.
    downloads: VecDeque<(TrackId, Finding)>,
    suppressed: u64,
    coverage: Coverage,
    required: Vec<Requirement>,
    required_kernels: Vec<String>,
}

register!(Findings);

impl Definition for Findings {
    const NAME: &str = "findings";
    const ABOUT: &str = "Under `sanitize`, lists each fault that the checks before it have found";
    type Options = Options;

    fn new(options: Options, host: &mut dyn Host) -> Result<Self> {
        let rules = options.suppress.iter().filter_map(|line| Suppression::parse(line).transpose());
        let only: Result<Vec<_>, _> = options.only.iter().map(|word| Fault::parse(word)).collect();
        let only = only.map_err(|error| Error::option("only", error))?;
        Ok(Self {
            kinds: if only.is_empty() { Fault::ALL.into() } else { only },
            suppressions: rules
                .collect::<Result<_, _>>()
                .map_err(|error| Error::option("suppress", error))?,
            console: host.open(Sink::Console)?,
            json: options.output.map(|file| host.open(Sink::File(&file))).transpose()?,
            stacks: Stacks::default(),
            stack_ids: HashMap::default(),
            faults: IndexMap::new(),
            downloads: VecDeque::new(),
            suppressed: 0,
            coverage: Coverage::default(),
            required: options.require,
            required_kernels: options.require_kernels,
        })
    }
}

impl Findings {
    fn frames(&self, process: TrackId, stack: Option<u64>) -> &[StackFrame] {
        let id = stack.and_then(|number| self.stack_ids.get(&(process, number)));
        id.map_or(&[], |&id| self.stacks.frames(id))
    }

    fn part(&self, process: TrackId, place: &Place, identity: Identity) -> Part {
        let name = place.command.name.clone();
        match identity {
            Identity::Kernel => (name, String::new(), 0),
            Identity::Argument => {
                (name, String::new(), place.argument.as_ref().map_or(0, |argument| argument.index))
            }
            Identity::Sites => match site(self.frames(process, place.command.stack)) {
                Some(frame) => (name, format!("{} {}", frame.file, frame.function), frame.line),
                None => (name, String::new(), 0),
            },
        }
    }

    fn add(&mut self, process: TrackId, finding: Finding) {
        let is_suppressed = finding.places().any(|Place { command, .. }| {
            let frames = self.frames(process, command.stack);
            self.suppressions.iter().any(|rule| rule.covers(finding.kind, &command.name, frames))
        });
        if is_suppressed {
            self.suppressed += 1;
            return;
        }
        let mut parts: Vec<_> =
            finding.places().map(|place| self.part(process, place, finding.identity)).collect();
        parts.sort();
        let key = (finding.kind, parts);
        let earlier = self.faults.get_mut(&key).map(|(_, listed)| listed);
        let count = earlier.as_ref().map_or(0, |listed| listed.count) + 1;
        if let Some(listed) = earlier.filter(|listed| listed.finding.certain || !finding.certain) {
            listed.count = count;
            return;
        }
        let frames = |stack| self.frames(process, stack).to_vec();
        let listed = Listed {
            stacks: finding.places().map(|place| frames(place.command.stack)).collect(),
            memory_stack: frames(finding.memory.as_ref().and_then(|memory| memory.stack)),
            finding,
            count,
        };
        self.faults.insert(key, (process, listed));
    }

    /// Takes all but the `spared` latest downloads for faults.
    fn add_downloads(&mut self, spared: usize) {
        while self.downloads.len() > spared
            && let Some((process, finding)) = self.downloads.pop_front()
        {
            self.add(process, finding);
        }
    }

    fn forgive_download(&mut self, process: TrackId, serial: u64) {
        let is_it = |(its_process, finding): &(TrackId, Finding)| {
            *its_process == process && finding.memory.as_ref().is_some_and(|memory| memory.serial == serial)
        };
        if let Some(index) = self.downloads.iter().rposition(is_it) {
            self.downloads.remove(index);
        }
    }

    /// The faults in the order in which they first showed, which puts causes first.
    fn distinct(&self) -> Vec<&Listed> {
        let mut listed: Vec<&(TrackId, Listed)> = self.faults.values().collect();
        listed.retain(|(process, effect)| {
            !self
                .faults
                .values()
                .any(|(other, cause)| other == process && explains(&cause.finding, &effect.finding))
        });
        listed.into_iter().map(|(_, listed)| listed).collect()
    }
}

/// Whether `effect` is only another sign of the fault that `cause` names.
fn explains(cause: &Finding, effect: &Finding) -> bool {
    let is_same_launch = cause.place.command == effect.place.command;
    let is_same_memory = cause.memory.is_some() && cause.memory == effect.memory;
    match (cause.kind, effect.kind) {
        // The reader may simply have won the race.
        (Fault::Race, Fault::Uninitialised) => is_same_memory && cause.certain,
        (Fault::Uninitialised, Fault::Nan) => is_same_launch,
        _ => false,
    }
}

impl Plugin for Findings {
    fn needs(&self, downstream: Needs) -> Needs {
        downstream | Needs::STACKS
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.stacks.collect(batch);
        for event in &batch.events {
            if event.kind == Kind::NOTE {
                self.coverage.notes.extend(batch.fields.text(event, key::MESSAGE).map(String::from));
            }
            let Some(evidence) = evidence_of(event, &batch.fields) else { continue };
            let process = process_of(event.source, cx);
            if let (Evidence::Stack(number), Some(id)) = (&evidence, StackId::of(event, &batch.fields)) {
                self.stack_ids.insert((process, *number), id);
            }
            if let Evidence::WrittenBack { serial } = evidence {
                self.forgive_download(process, serial);
            }
            let is_download = matches!(evidence, Evidence::ReadUnwritten { .. });
            self.coverage.add(evidence, process);
            for (_, _, json) in batch.fields.iter(event).filter(|(_, name, _)| *name == key::FINDING) {
                let finding: Finding = serde_json::from_str(json.as_text().unwrap_or_default())?;
                // Evidence that was gathered for one kind may lead a check to another.
                if !self.kinds.contains(&finding.kind) {
                    continue;
                }
                if is_download {
                    self.downloads.push_back((process, finding));
                    self.add_downloads(MAX_DOWNLOADS);
                } else {
                    // They may be its causes, and so come first.
                    self.add_downloads(0);
                    self.add(process, finding);
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        self.add_downloads(0);
        let outcome = Outcome {
            findings: self.distinct(),
            suppressed: self.suppressed,
            coverage: &self.coverage,
            shortfalls: self.coverage.shortfalls(&self.required, &self.required_kernels),
        };
        batch.tally(key::FINDING, outcome.findings.len() as u64);
        batch.tally(key::UNMET_REQUIREMENTS, outcome.shortfalls.len() as u64);
        let (text, json) = (render::text(&outcome), render::json(&outcome));
        if let Some(file) = &mut self.json {
            file.write_all(format!("{json:#}\n").as_bytes())?;
        }
        Ok(self.console.write_all(text.as_bytes())?)
    }
}
