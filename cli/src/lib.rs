//! The `clscope` command line. A crate that registers plugins of its own and calls [`main`] is a
//! `clscope` with those plugins built in.

mod ahead;
mod check;
mod cliloader;
mod completions;
mod diff;
mod fifo;
mod files;
mod header;
mod input;
mod load;
mod pipeline;
mod plugins;
mod progress;
mod rank;
mod record;
mod report;
mod reshape;
mod scaffold;
mod signals;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Shows what an OpenCL program did on the host and on its devices.
#[derive(Parser)]
#[command(name = "clscope", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Record(record::Record),
    Reshape(reshape::Reshape),
    Report(report::Report),
    Diff(diff::Diff),
    Check(check::Check),
    Plugins(plugins::Plugins),
    Env(record::Env),
    Cliloader(cliloader::Cliloader),
    Header(header::Header),
    Completions(completions::Completions),
}

/// Runs the command that this process's arguments give. A failure of clscope's own is status 2.
pub fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Record(command) => command.run(),
        Command::Env(command) => command.run(),
        Command::Reshape(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Diff(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Plugins(command) => command.run(),
        Command::Cliloader(command) => command.run(),
        Command::Header(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    result.unwrap_or_else(|error| {
        say(error);
        ExitCode::from(2)
    })
}

/// Tells the user something on standard error, which may be closed.
fn say(message: impl ToString) {
    let who = rank::speaker().map(|rank| format!("rank {rank}: ")).unwrap_or_default();
    let lines: String = message.to_string().lines().map(|line| format!("clscope: {who}{line}\n")).collect();
    let _ = std::io::stderr().write_all(lines.as_bytes());
}
