//! `clscope plugins`.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::ExitCode;

use clscope_core::{OptionInfo, Result};

/// List the plugins and their options
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clscope plugins")]
pub struct Plugins {}

impl Plugins {
    pub fn run(self) -> Result<ExitCode> {
        let mut text = String::new();
        for plugin in clscope_plugins::registry().iter() {
            writeln!(text, "{}\n    {}", plugin.name, plugin.about)?;
            for option in plugin.options() {
                writeln!(text, "    {} = {}\n        {}", option.key, takes(&option), option.about)?;
            }
            text.push('\n');
        }
        std::io::stdout().write_all(text.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

fn takes(option: &OptionInfo) -> String {
    let value =
        if option.choices.is_empty() { option.value_type.clone() } else { option.choices.join(" | ") };
    let value = if option.list { format!("[{value}, …]") } else { value };
    match &option.default {
        Some(default) => format!("{value}  (default: {default})"),
        None if option.required => format!("{value}  (required)"),
        None => value,
    }
}
