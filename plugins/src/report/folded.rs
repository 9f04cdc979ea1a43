//! The `folded-writer` plugin.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use clscope_core::{Batch, Context, Definition, Host, Needs, Plugin, Result, Sink, StackId, register};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::analysis::sites::Cost;
use crate::frames::with_function;
use crate::units::printable;
use crate::work::grow;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The file to write.
    output: String,
    /// What each stack's nanoseconds are: its commands' time on the `device`, its time `blocked`, the `idle` time
    /// on the way to it, or the idle time in which it was sampled as `host-code`.
    weight: Weight,
}

impl Default for Options {
    fn default() -> Self {
        Self { output: "clscope.folded".into(), weight: Weight::Device }
    }
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Weight {
    Device,
    Blocked,
    Idle,
    HostCode,
}

pub struct FoldedWriter {
    sink: Box<dyn Write>,
    weight: Weight,
    analysis: Analysis,
}

register!(FoldedWriter);

impl Definition for FoldedWriter {
    const NAME: &str = "folded-writer";
    const ABOUT: &str = "Writes call stacks as folded text, which speedscope and flame graph tools open";
    const EXTENSIONS: &[&str] = &[".folded"];
    type Options = Options;

    fn new(options: Options, host: &mut dyn Host) -> Result<Self> {
        let sink = host.open(Sink::File(&options.output))?;
        Ok(Self { sink, weight: options.weight, analysis: Analysis::default() })
    }
}

impl Plugin for FoldedWriter {
    fn needs(&self, downstream: Needs) -> Needs {
        downstream | Needs::TIMELINE | Needs::STACKS
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.analysis.add(batch, cx);
        Ok(())
    }

    fn second_reader(&mut self) -> Option<Box<dyn Plugin + '_>> {
        self.analysis.second_reader()
    }

    fn finish(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        let findings = std::mem::take(&mut self.analysis).finish(cx);
        let of_sites = |ns: fn(&Cost) -> u64| {
            let costs = findings.sites.costs.iter();
            Vec::from_iter(costs.map(|(site, cost)| (site.stack, Some(cx.name(site.name)), ns(cost))))
        };
        let weighed: Vec<(StackId, Option<&str>, u64)> = match self.weight {
            Weight::Device => of_sites(|cost| cost.commands.work.ns),
            Weight::Blocked => of_sites(|cost| cost.blocked_ns),
            Weight::Idle => of_sites(|cost| cost.idle_ns),
            Weight::HostCode => findings.sites.host_code.iter().map(|(id, ns)| (id, None, ns)).collect(),
        };
        let mut lines = BTreeMap::<String, u64>::new();
        for (stack, leaf, ns) in weighed.into_iter().filter(|&(.., ns)| ns > 0) {
            let frames = findings.stacks.frames(stack).iter().rev().map(with_function);
            // The format has no escapes, and a Rust array's type has a semicolon.
            let names = frames.chain(leaf.map(String::from)).map(|name| printable(&name).replace(';', ","));
            grow(lines.entry(Vec::from_iter(names).join(";")).or_default(), ns);
        }
        if findings.stacks.is_empty() {
            batch.note("`folded-writer` has nothing to write: record the program with --stacks");
        }
        let mut out = BufWriter::new(&mut self.sink);
        lines.iter().try_for_each(|(stack, ns)| writeln!(out, "{stack} {ns}"))?;
        Ok(out.flush()?)
    }
}
