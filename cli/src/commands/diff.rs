//! `clscope diff`.

use std::io::{BufWriter, ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use clscope_core::{Error, Result};
use clscope_plugins::report::{Comparison, Timings};

use crate::io::files::DEFAULT_OUTPUT;
use crate::io::input;

/// Where `record` keeps the trace that it replaces.
const PREVIOUS_OUTPUT: &str = "clscope.old.json";

/// Tell whether a change made a program faster or slower
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clscope diff
  clscope diff main.json branch.json --fail-above 10
  clscope diff --before main-*.json --after branch-*.json")]
pub struct Diff {
    /// The trace or recording of the earlier run
    #[arg(value_name = "BEFORE", default_value = PREVIOUS_OUTPUT)]
    earlier: String,
    /// That of the later run
    #[arg(value_name = "AFTER", default_value = DEFAULT_OUTPUT)]
    later: String,
    /// Several earlier runs, a file each
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "after", conflicts_with = "earlier")]
    before: Vec<String>,
    /// Several later runs
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "before", conflicts_with = "earlier")]
    after: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit with status 1 if a kernel, all kernels together or the run is shown to be slower by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    fail_above: Option<f64>,
    /// How many kernels text shows beside the regressions; 0 is all
    #[arg(long, value_name = "N", default_value_t = 20)]
    rows: usize,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("give a number from 0 up, such as 10 or 7.5")
}

impl Diff {
    pub fn run(self) -> Result<ExitCode> {
        let (before, after) = if self.before.is_empty() {
            (vec![self.earlier], vec![self.later])
        } else {
            (self.before, self.after)
        };
        if before == [PREVIOUS_OUTPUT] && !Path::new(PREVIOUS_OUTPUT).exists() {
            return Err(Error::new(format!(
                "there is no {PREVIOUS_OUTPUT}; run `clscope record` before and after your change, or name two traces"
            )));
        }
        let comparison = Comparison::new(&read_each(&before)?, &read_each(&after)?, self.fail_above);
        let mut out = BufWriter::new(std::io::stdout().lock());
        let written = match self.json {
            true => comparison.write_json(&mut out),
            false => out.write_all(comparison.text(self.rows).as_bytes()),
        };
        // A reader such as `head` may have seen enough.
        if let Err(error) = written.and_then(|()| out.flush())
            && error.kind() != ErrorKind::BrokenPipe
        {
            return Err(error.into());
        }
        if self.fail_above.is_some() && !comparison.is_comparable {
            let (before, after) = (before.join(", "), after.join(", "));
            return Err(Error::new(format!(
                "no kernel has measured times in both {before} and {after}, so the gate cannot pass; \
                 check the baseline, or record it again if kernels were renamed"
            )));
        }
        Ok(ExitCode::from(u8::from(!comparison.regressions.is_empty())))
    }
}

fn read_each(names: &[String]) -> Result<Vec<Timings>> {
    names.iter().map(|name| Timings::read(&mut *input::open(std::slice::from_ref(name))?)).collect()
}
