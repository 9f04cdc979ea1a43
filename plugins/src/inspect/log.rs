//! What `call-log` and `error-log` share: their options, and the lines of a call.

use std::io::{self, ErrorKind, Write};

use clscope_core::{
    Batch, Category, Context, Event, Flags, Host, Place, Result, Sink, Stacks, TrackKind, Value, key,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{call, hidden, not_recorded, seconds};
use crate::frames::{short, site, stack_of, with_function};
use crate::units::{printable, time};

/// How many of the program's own callers a call that failed or never returned gets.
const CALLERS: usize = 8;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The file to write. Without it, the log goes to the screen.
    pub output: Option<String>,
    /// Whether the log keeps up with the program. If not, a file appears when the program has ended.
    pub live: bool,
}

pub struct Log {
    sink: Box<dyn Write>,
    lines: Vec<u8>,
    stacks: Stacks,
    /// Whether calls were logged, and whether any had its arguments.
    logged: bool,
    decoded: bool,
}

impl Log {
    pub fn new(options: Options, host: &mut dyn Host) -> Result<Self> {
        let sink = host.open(match options.output.as_deref() {
            Some(file) if options.live => Sink::Live(file),
            Some(file) => Sink::File(file),
            None if options.live => Sink::LiveConsole,
            None => Sink::Console,
        })?;
        Ok(Self { sink, lines: Vec::new(), stacks: Stacks::default(), logged: false, decoded: false })
    }

    /// Logs the batch's calls that are `wanted`, and the periods in which calls were not captured.
    pub fn write(&mut self, batch: &Batch, cx: &Context, wanted: impl Fn(&Event) -> bool) -> Result {
        self.lines.clear();
        self.stacks.collect(batch);
        for event in batch.events.iter().filter(|event| event.is_slice()) {
            let text = if event.is_call() && wanted(event) {
                self.logged = true;
                self.decoded |= hidden(&batch.fields, event, key::SIGNATURE).is_some();
                call::describe(event, &batch.fields, cx)
            } else if event.category == Category::RANGE && event.name == key::NOT_CAPTURED {
                format!("not captured for {}", time(event.duration_ns().max(0) as u64))
            } else {
                continue;
            };
            let number =
                |kind| cx.enclosing(event.source, kind).map(|track| cx.track(track).number.to_string());
            let who: Vec<_> =
                [TrackKind::PROCESS, TrackKind::THREAD].into_iter().filter_map(number).collect();
            let frames = self.stacks.frames(stack_of(event, &batch.fields));
            let line = site(frames).map(|frame| format!(" at {}", printable(&short(frame))));
            let (at, who) = (seconds(event.start_ns), who.join(":"));
            writeln!(self.lines, "{at} [{who}] {text}{}", line.unwrap_or_default())?;
            // The line that failed is often in a wrapper that the whole program shares.
            if event.error != 0 || event.flags.contains(Flags::UNFINISHED) {
                for caller in frames.iter().filter(|frame| frame.is_own()).skip(1).take(CALLERS) {
                    writeln!(self.lines, "  called from {}", printable(&with_function(caller)))?;
                }
            }
            for field in batch.fields.iter_at(event, Place::Hidden) {
                if let (key::BUILD_LOG, Value::Text(log)) = field {
                    let mut lines = log.lines().map(|line| printable(&line.replace('\t', " ")));
                    writeln!(self.lines, "  build log for {}:", lines.next().unwrap_or_default())?;
                    lines.try_for_each(|line| writeln!(self.lines, "    {line}"))?;
                }
            }
        }
        let written = write_lines(&mut self.sink, &self.lines);
        match written.and_then(|()| self.sink.flush()) {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.sink = Box::new(io::sink()),
            written => written?,
        }
        Ok(())
    }

    pub fn finish(&self, plugin: &str, batch: &mut Batch) {
        if self.logged && !self.decoded {
            batch.note(&not_recorded(plugin, "arguments"));
        }
    }
}

/// Writes whole lines in pieces that a pipe does not split, so that the program's own output, or another
/// rank's, cannot land inside a line.
fn write_lines(sink: &mut dyn Write, mut lines: &[u8]) -> io::Result<()> {
    const PIPE_BUF: usize = 4096;
    while !lines.is_empty() {
        let last = memchr::memrchr(b'\n', &lines[..lines.len().min(PIPE_BUF)]);
        let (piece, rest) = lines.split_at(last.map_or(lines.len().min(PIPE_BUF), |last| last + 1));
        sink.write_all(piece)?;
        lines = rest;
    }
    Ok(())
}
