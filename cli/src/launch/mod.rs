//! Runs a program under a pipeline. Every command that starts a traced program does so through [`Launch`].

pub mod alterations;
pub mod capture;
mod contention;
pub mod environment;
pub mod flags;
mod follow;
mod gaps;
mod interrupts;
mod pace;
mod program;
mod recording;
mod recovery;
mod rehearsers;
mod ring;
mod sampler;
mod summary;
mod timing_costs;
mod trim;
pub mod unpack;
mod unreached;
mod yardstick;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;

use clscope_core::recording::format::{CONDITIONAL_VARIABLE, INTRUSION_VARIABLE};
use clscope_core::recording::is_recording;
use clscope_core::{Error, Needs, Pipeline, Registry, Result, Window, key};
use tempfile::TempPath;

use self::flags::SampleFlag;
use self::follow::{Extras, Followed};
use self::gaps::Gaps;
use self::program::Program;
use self::recording::{Recording, Retention};
use self::recovery::Recovery;
pub use self::summary::is_summary;
use self::trim::Trim;
use self::unreached::Lookout;
use crate::io::draft::Draft;
use crate::io::files::{DEFAULT_OUTPUT, Files, Written, is_readable_trace};
use crate::io::kept::{self, Kept};
use crate::io::rank::{self, Rank, Role, Selection};
use crate::io::system::now_ns;
use crate::io::terminal::{quoted, say};
use crate::io::{early_exit, live, signals};

/// Once a rank exits with a failure, `mpirun` kills the others. This gives them time to write their traces.
const FAILED_RANK_STAYS: Duration = Duration::from_secs(1);

/// One run of a program under a pipeline.
pub struct Launch {
    pub pipeline: Pipeline,
    /// The program and its arguments; not empty.
    pub program: Vec<OsString>,
    pub sample: SampleFlag,
    /// Whether the program turns the capture on and off by a variable in its environment.
    pub is_conditional: bool,
    /// Where to save the recording.
    pub keep_recording: Option<String>,
    /// The size of the ring to record into, if only the end of the run is wanted.
    pub ring_bytes: Option<u64>,
    /// What to capture beyond what the pipeline needs.
    pub needs: Needs,
    /// The ranks of a cluster job to trace, if not all.
    pub ranks: Option<Selection>,
    /// The arguments with which `reshape` does the same to the recording. Without any, the pipeline is
    /// saved beside a recording that is kept.
    pub reshape: Vec<OsString>,
    /// Whether to speak only of what went wrong.
    pub quiet: bool,
    /// Whether the interceptor may ask for processes that run launches again.
    pub has_rehearsers: bool,
}

/// How a run has ended.
pub struct Ending {
    /// How the program did.
    pub status: ExitStatus,
    /// Whether every output was written, and all that the pipeline requires was checked.
    pub is_complete: bool,
    /// How many distinct faults the pipeline has found.
    pub findings: u64,
}

impl Ending {
    /// Ends as the program did, unless that would report success for a run that is incomplete.
    pub fn exit(self) -> ExitCode {
        if self.status.success() && !self.is_complete {
            ExitCode::from(2)
        } else {
            signals::exit_like(self.status)
        }
    }
}

impl Launch {
    /// A run with none of `record`'s options, which speaks only of what went wrong.
    pub fn quiet(pipeline: Pipeline, program: Vec<OsString>) -> Self {
        Self {
            pipeline,
            program,
            sample: SampleFlag::default(),
            is_conditional: false,
            keep_recording: None,
            ring_bytes: None,
            needs: Needs::empty(),
            ranks: None,
            reshape: Vec::new(),
            quiet: true,
            has_rehearsers: false,
        }
    }

    /// Fails only before the program starts. Later failures are told to the user, and show in the ending.
    pub fn run(self, registry: &Registry) -> Result<Ending> {
        self.run_with(registry, None)
    }

    /// The same with one of the interceptor's tools that may change the run. The member `tool` of `intrusion`
    /// names it, and the others are its settings.
    pub fn run_with(mut self, registry: &Registry, intrusion: Option<&serde_json::Value>) -> Result<Ending> {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]);
        let Role::Traced { rank, quiet } = rank::take_role(self.ranks.as_ref()) else {
            return Ok(self.cannot_run(&command.exec()));
        };
        self.quiet |= quiet;
        self.pipeline.entries.retain(|entry| !(self.quiet && is_summary(entry)));
        let mut files = Files::default();
        files.rank = rank;
        files.keep_previous = true;
        files.stdout_taken.set(true);
        files.window = Some(Window::ALL);
        let mut others = self.pipeline.clone();
        let sums_up = others.entries.pop_if(|last| is_summary(last) && last.options.is_empty()).is_some();
        let bus = others.build(registry, &mut files)?;
        let copy = self.keep_recording.as_deref().map(|name| files.open_apart(name)).transpose()?;
        copy.iter().flat_map(|(_, draft)| draft).try_for_each(check_replaceable)?;
        kept::remove_unneeded();
        let retention = match self.ring_bytes {
            Some(bytes) => Retention::Ring { bytes },
            None if copy.is_some() => Retention::Whole,
            None => Retention::UntilRead,
        };
        let recording = Recording::create(rank, retention)
            .map_err(|error| Error::from(error).at("cannot start a recording in TMPDIR"))?;
        // Without it, the interceptor names each launch that it could not run again.
        let listener = self.has_rehearsers.then(|| rehearsers::listen(&recording.path).ok()).flatten();
        let window = files.window.take().unwrap_or(Window::ALL);
        let needs = bus.needs() | self.needs;
        command.envs(environment::variables(&recording.path, self.ring_bytes, needs, &window)?);
        command.envs([self.sample.variable()]);
        if self.is_conditional {
            command.env(CONDITIONAL_VARIABLE, "1");
        } else {
            command.env_remove(CONDITIONAL_VARIABLE);
        }
        // It is set even when empty, so that a plain run never inherits a tool.
        command.env(INTRUSION_VARIABLE, intrusion.map(ToString::to_string).unwrap_or_default());
        command.envs(intrusion.iter().flat_map(|_| environment::without_binary_caches()));

        // If we are killed, these are how the user finds the recording.
        let recovery = Recovery::new(&recording.path, &self.reshape, &self.pipeline, rank);
        let kept = Kept::register(&recording.path, &recovery.arguments);
        let pointer =
            rank.and(files.drafts().first()).map(|trace| recovery.leave_pointer(trace.name())).transpose()?;
        let copy_draft = copy.as_ref().and_then(|(_, draft)| draft.as_ref());
        early_exit::prepare(files.drafts().iter().chain(copy_draft), &recovery.advice());
        if !self.quiet {
            say(format_args!("recording to {}", recording.path.display()));
        }
        let lookout = Lookout::new(&recording.path);
        let program = match Program::start(command) {
            Ok((program, requests)) => {
                interrupts::watch(requests, program.clone(), recording.path.clone());
                listener.into_iter().for_each(rehearsers::serve);
                program
            }
            Err(error) => return Ok(self.cannot_run(&error)),
        };

        let mut trim = Trim::new((retention == Retention::UntilRead).then_some(recording.start_bytes));
        // Other ranks may still be using the device, and a tool's run says nothing of the program's speed.
        let may_measure = rank.is_none() && intrusion.is_none();
        let extras = Extras { samples_host: needs.contains(Needs::STACKS), may_measure, sums_up };
        let followed = follow::follow(bus, &recording, &program, lookout, extras, &files, &mut trim);
        let preface = followed.as_ref().map(|followed| followed.preface.clone()).unwrap_or_default();
        let [findings, unmet] = [key::FINDING, key::UNMET_REQUIREMENTS]
            .map(|name| followed.as_ref().map_or(0, |followed| followed.totals.total(name)));
        let length = kept.settled_length();
        let traced = followed.and_then(|Followed { notes, gaps, .. }| Ok((notes, gaps, files.commit()?)));
        early_exit::withdraw_advice();
        match &traced {
            Ok((notes, gaps, written)) => {
                drop(pointer);
                trim.remove_partials();
                self.sum_up(notes, gaps, written, rank);
            }
            Err(error) => {
                pointer.map(TempPath::keep);
                say(error);
                say(recovery.advice());
                trim.advice().into_iter().for_each(say);
            }
        }
        let has_survivors = traced.as_ref().is_ok_and(|(_, gaps, _)| gaps.survivors);
        // A pipeline may fail early, and the copy is to hold the whole run.
        let (status, end_ns) = program.wait();
        let is_copied =
            copy.is_none_or(|(writer, draft)| self.copy(&preface, &recording.path, writer, draft));
        let is_complete = traced.is_ok() && is_copied;
        if has_survivors {
            kept.mark_written(length.filter(|_| is_complete));
            // The command writes the same files again, which have all that the recording has given up.
            let advice = if trim.is_freeing() {
                "the recording has only the end of this long run, so move its outputs elsewhere and then run"
            } else {
                "for their whole trace, run later"
            };
            say(format_args!(
                "processes that the program started are still running; {advice}: {}",
                recovery.command
            ));
        }
        if has_survivors || !is_complete {
            recording.keep();
        } else {
            drop(recording);
        }
        let is_complete = is_complete && unmet == 0;
        if rank.is_some() && !(status.success() && is_complete && findings == 0) {
            std::thread::sleep(FAILED_RANK_STAYS.saturating_sub(Duration::from_nanos(now_ns() - end_ns)));
        }
        Ok(Ending { status, is_complete, findings })
    }

    fn sum_up(&self, notes: &[String], gaps: &Gaps, written: &[Written], rank: Option<Rank>) {
        if !self.pipeline.entries.iter().any(is_summary) {
            gaps.lines().for_each(say);
        }
        if !self.quiet || gaps.has_losses() {
            notes.iter().for_each(say);
        }
        if !self.quiet {
            written.iter().for_each(|file| announce(&file.name, file.is_trace));
            let trace = written.iter().find(|file| is_readable_trace(&file.name, file.is_trace));
            rank.iter().for_each(|rank| say(rank.others(trace.map(|file| file.name.as_str()))));
        }
    }

    /// Saves the recording for `--keep-recording`, behind its `preface`, and says whether that worked.
    fn copy(
        &self,
        preface: &[u8],
        recording: &Path,
        mut writer: Box<dyn Write>,
        draft: Option<Draft>,
    ) -> bool {
        let copied = live::open_whole(recording)
            .and_then(|file| io::copy(&mut preface.chain(file), &mut writer))
            .and_then(|_| draft.map(|draft| draft.commit(true)).transpose());
        match &copied {
            Ok(Some(name)) if !self.quiet => announce(name, false),
            Ok(_) => {}
            Err(error) => say(format_args!(
                "{error}\nthe recording was not copied, but is kept as {}",
                recording.display()
            )),
        }
        copied.is_ok()
    }

    fn cannot_run(&self, error: &io::Error) -> Ending {
        say(format_args!("cannot run {}: {error}", self.program[0].display()));
        let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
        Ending { status: ExitStatus::from_raw(code << 8), is_complete: false, findings: 0 }
    }
}

fn announce(file: &str, is_trace: bool) {
    match file {
        _ if !is_readable_trace(file, is_trace) => say(format_args!("wrote {file}")),
        DEFAULT_OUTPUT => say(format_args!("wrote {file}; to see it, run: clscope view")),
        _ => say(format_args!("wrote {file}; to see it, run: clscope view {}", quoted(file.as_ref()))),
    }
}

/// Refuses to put a recording in place of another sort of file, such as the program after a forgotten file name.
fn check_replaceable(draft: &Draft) -> Result {
    let mut start = Vec::new();
    if let Ok(earlier) = std::fs::File::open(draft.target()) {
        earlier.take(8).read_to_end(&mut start)?;
    }
    if start.is_empty() || is_recording(&start) {
        return Ok(());
    }
    Err(Error::new(format!(
        "{} is no recording; give --keep-recording a new file, such as run.clrec",
        draft.name()
    )))
}
