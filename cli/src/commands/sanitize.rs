//! `clscope sanitize`.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clscope_core::{Entry, Error, Pipeline, Result};
use clscope_evidence::{Fault, Settings};
use clscope_plugins::Suppression;
use serde_json::json;

use crate::io::pipeline;
use crate::launch::Launch;
use crate::opencl::replay::rehearser;

const DEFAULT_CAPTURE: &str = "clscope-mismatch";

/// Run a program and find its races, NaNs, overflows and uninitialised memory
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clscope sanitize -- ./app --size 1024
  clscope sanitize --against pocl -o findings.json -- ./app")]
pub struct Sanitize {
    /// Also write the findings to this file, as JSON
    #[arg(short, long, value_name = "FILE.json")]
    output: Option<String>,
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = Fault::parse)]
    #[arg(help = format!("Look only for these: {}", Fault::ALL.map(Fault::label).join(", ")))]
    only: Vec<Fault>,
    /// Inspect only the kernels with these names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    kernel: Vec<String>,
    /// Inspect only these launches of each kernel, counted from 1, such as 7, 10-20 or 100-
    #[arg(long, value_name = "RANGE", value_parser = launches)]
    launch: Option<RangeInclusive<u64>>,
    /// Leave out the findings that this file lists, each on a line such as `nan blur`
    #[arg(long, value_name = "FILE")]
    suppress: Option<PathBuf>,
    /// Add a check or another plugin by name, or load one from a file; may be repeated
    #[arg(long, value_name = "NAME_OR_PATH")]
    plugin: Vec<String>,
    /// Run each launch again on the device that has this in its name or its platform's, and compare
    #[arg(long, value_name = "PATTERN")]
    against: Option<String>,
    /// By what fraction floats may differ on that device; 0 asks for the same bits
    #[arg(long, value_name = "FRACTION", default_value_t = 1e-3, value_parser = fraction, requires = "against")]
    tolerance: f64,
    /// The new folder in which to save the first launch that differs [default: clscope-mismatch]
    #[arg(long, value_name = "FOLDER", requires = "against")]
    capture: Option<PathBuf>,
    /// Be the helper process of another clscope, with this OpenCL library
    #[arg(long, hide = true)]
    rehearser: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

impl Sanitize {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(library) = &self.rehearser {
            return rehearser::serve(library).map(|()| ExitCode::SUCCESS);
        }
        let registry = clscope_plugins::registry();
        let faults = if self.only.is_empty() { Fault::ALL.into() } else { self.only.clone() };
        let rules = self.suppress.as_deref().map(read_rules).transpose()?.unwrap_or_default();
        let checks = registry.iter().filter(|plugin| plugin.name.starts_with("check-"));
        let mut entries: Vec<_> = checks.map(|plugin| Entry::named(&plugin.name)).collect();
        entries.extend(self.plugin.iter().map(|plugin| pipeline::entry(plugin)));
        let only = Vec::from_iter(faults.iter().map(|fault| fault.label()));
        let findings = Entry::named("findings").with("output", self.output);
        let findings = findings.with("only", only).with("suppress", rules);

        let settings = Settings {
            kernels: self.kernel,
            launches: self.launch.unwrap_or(1..=u64::MAX),
            against: self.against.filter(|_| faults.contains(&Fault::Mismatch)),
            tolerance: self.tolerance,
            capture: capture_folder(self.capture)?,
            faults,
        };
        let findings = findings.with("require", requirements(&settings, &self.only));
        entries.push(findings.with("require_kernels", settings.kernels.clone()));
        let launch = Launch { has_rehearsers: true, ..Launch::quiet(Pipeline { entries }, self.program) };
        let plan = json!({"tool": "sanitize", "settings": serde_json::to_value(settings)?});
        let ending = launch.run_with(&registry, Some(&plan))?;
        Ok(if ending.findings > 0 { ExitCode::FAILURE } else { ending.exit() })
    }
}

/// What the flags ask to have checked. A run that checks none of one of these must not pass.
fn requirements(settings: &Settings, only: &[Fault]) -> Vec<&'static str> {
    let picks_launches = !settings.kernels.is_empty() || settings.launches != (1..=u64::MAX);
    let compares = settings.against.is_some() || only.contains(&Fault::Mismatch);
    ["command"]
        .into_iter()
        .chain(picks_launches.then_some("launch"))
        .chain(compares.then_some("comparison"))
        .collect()
}

/// The folder that was given, or else the first free one with the default name. It is made only if it is needed.
fn capture_folder(given: Option<PathBuf>) -> Result<PathBuf> {
    let is_taken = |path: &Path| path.symlink_metadata().is_ok();
    if let Some(taken) = given.as_deref().filter(|path| is_taken(path)) {
        return Err(
            Error::new("this exists already; remove it, or choose another folder").at(taken.display())
        );
    }
    let numbered = (2..).map(|number| PathBuf::from(format!("{DEFAULT_CAPTURE}-{number}")));
    let mut candidates = given.into_iter().chain([DEFAULT_CAPTURE.into()]).chain(numbered);
    Ok(std::path::absolute(candidates.find(|path| !is_taken(path)).unwrap_or_default())?)
}

/// The lines of a suppression file, if all are valid.
fn read_rules(path: &Path) -> Result<Vec<String>> {
    let bytes = std::fs::read(path).map_err(|error| Error::from(error).at(path.display()))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let check = |(line, number): (&str, u64)| match Suppression::parse(line) {
        Ok(_) => Ok(line.to_owned()),
        Err(error) => Err(Error::new(error).at(format_args!("{}:{number}", path.display()))),
    };
    text.lines().zip(1..).map(check).collect()
}

fn launches(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let last = if last.trim().is_empty() { Ok(u64::MAX) } else { last.trim().parse() };
    match (first.trim().parse(), last) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give a launch or a range of them, counted from 1, such as 7, 10-20 or 100-"),
    }
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|it| (0.0..1.0).contains(it))
        .ok_or("give a number from 0 to below 1, such as 0.01")
}
