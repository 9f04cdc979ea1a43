//! Runs a growing recording through the bus.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Seek;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use clscope_core::recording::Reader;
use clscope_core::{Batch, Bus, Context, Error, Result, Source, key};
use clscope_plugins::Tally;
use rustix::process::{Pid, getpriority_process, setpriority_process};

use super::contention::Contention;
use super::gaps::Gaps;
use super::pace::Pace;
use super::program::Program;
use super::recording::{Ending, Marker, Recording, Retention};
use super::sampler::Sampler;
use super::summary::Summary;
use super::timing_costs;
use super::trim::{Settled, Trim};
use super::unreached::Lookout;
use crate::io::files::Files;
use crate::io::input::{self, Stop, Stored};
use crate::io::prefetcher::Prefetcher;
use crate::io::symbols::LocalFiles;
use crate::io::system::now_ns;

const POLL: Duration = Duration::from_millis(10);
/// How long the trace waits for processes that outlive the program.
const GRACE_NS: u64 = 2_000_000_000;

/// What is done beside running the bus.
#[derive(Clone, Copy)]
pub struct Extras {
    /// Whether the program's threads are sampled for their stacks.
    pub samples_host: bool,
    /// Whether to find out afterwards what timing costs on a device whose enqueue calls are slow.
    pub may_measure: bool,
    /// Whether a [`Summary`] gets what the bus passes on.
    pub sums_up: bool,
}

/// What is left when the whole recording has gone through the bus.
pub struct Followed {
    /// Messages for the user.
    pub notes: Vec<String>,
    pub gaps: Gaps,
    /// The chunks that store the names of call stacks' frames, and the costs of timing.
    pub preface: Vec<u8>,
    /// The totals that the plugins gave as they finished.
    pub totals: Tally,
}

/// Follows `recording` until the program and its traced descendants have ended.
/// Unless someone reads one of the `files` live, this gives way to the program for the processor.
pub fn follow(
    mut bus: Bus,
    recording: &Recording,
    program: &Program,
    lookout: Lookout,
    extras: Extras,
    files: &Files,
    trim: &mut Trim,
) -> Result<Followed> {
    let live = files.live;
    let sampler = extras.samples_host.then(|| Sampler::start(recording)).transpose()?;
    let contention = Contention::watch(program.pid());
    let unreached = lookout.watch(program.clone());
    let niceness = getpriority_process(None)?;
    if !live {
        setpriority_process(None, (niceness + 10).min(19))?;
    }
    let (path, marker, followed) = (recording.path.clone(), recording.marker()?, program.clone());
    let file = File::options().read(true).write(true).open(&path)?;
    let is_ring = matches!(recording.retention, Retention::Ring { .. });
    let (read_file, must_hurry) = (file.try_clone()?, trim.has_begun.clone());
    let (result, outcome) = channel();
    let (positions, batch_positions) = channel();
    let mut source = Prefetcher::new(move || {
        let reader = Reader::growing(&path.to_string_lossy(), Box::new(read_file.try_clone()?))
            .with_symbolizer(Some(LocalFiles::symbolizer()))
            .with_timing_costs(timing_costs::recall);
        Ok(Box::new(Follower {
            file: read_file,
            settled: Settled::default(),
            positions,
            reader,
            may_measure: extras.may_measure,
            is_live: live,
            sampler,
            is_ring,
            must_hurry,
            marker,
            program: followed,
            contention,
            unreached,
            unreached_notes: BTreeSet::new(),
            pace: (!live).then(Pace::new),
            niceness,
            checked_ns: 0,
            over: false,
            has_opencl_process: false,
            gaps: Gaps::default(),
            size: 0,
            tail: Vec::new(),
            result,
        }))
    })?;
    let mut summary = extras.sums_up.then(Summary::start).transpose()?;
    let (mut batch, mut more, mut position) = (Batch::default(), true, 0);
    while more {
        trim.step(&file, position, &mut bus, files.drafts())?;
        batch.clear();
        more = source.read(&mut batch, bus.context())?;
        bus.push(&mut batch)?;
        if let Some(summary) = &mut summary {
            summary.take(&mut batch, bus.context());
        }
        position = batch_positions.recv()?;
    }
    // The reader of a ring holds all of it, and a second one may follow.
    drop(source);
    let Outcome { gaps, preface, size, tail } = outcome.recv()?;
    let stored = [Stored::recording(&recording.path, file, size, &preface, &tail)];
    let stop = stop_of_rereading(program.clone());
    let read_again = |inputs: &[Stored]| input::read_until(inputs, stop.clone());
    let mut open_trace = || {
        let trace =
            files.final_trace().ok_or_else(|| Error::new("none that it can read ends the pipeline"))?;
        read_again(&Stored::all(&[trace.path().to_string_lossy().into()])?)
    };
    let mut reopen = || {
        if trim.is_freeing() {
            return Err(Error::new(
                "the older part of the recording is freed, which --keep-recording would prevent",
            ));
        }
        read_again(&stored)
    };
    let mut totals = Tally::default();
    let notes = bus.finish_rereading(Some(&mut reopen), |rest, cx| {
        totals.add_batch(rest);
        if let Some(summary) = &mut summary {
            summary.take(&mut rest.clone(), cx);
        }
    })?;
    summary.map(|summary| summary.finish(&mut bus, &mut reopen, &mut open_trace)).transpose()?;
    Ok(Followed { notes, gaps, preface, totals })
}

/// What the [`Follower`] knows once it has read everything.
struct Outcome {
    gaps: Gaps,
    preface: Vec<u8>,
    /// How much of the file it has read, and the chunks that followed.
    size: u64,
    tail: Vec<u8>,
}

/// Lets one Ctrl-C skip all further readings, without losing the outputs.
fn stop_of_rereading(program: Program) -> Stop {
    let is_given_up = AtomicBool::new(false);
    Arc::new(move || {
        if program.take_interrupt() {
            is_given_up.store(true, Relaxed);
        }
        is_given_up.load(Relaxed)
    })
}

/// Gives all our threads this priority back, which only a privileged user can do.
fn restore_priority(niceness: i32) {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    for thread in threads.filter_map(|thread| Pid::from_raw(thread.file_name().to_str()?.parse().ok()?)) {
        let _ = setpriority_process(Some(thread), niceness);
    }
}

struct Follower {
    reader: Reader,
    /// It shares its position with the reader's file.
    file: File,
    settled: Settled,
    /// Gets the settled position after each batch. By the time the bus takes the batch, the reader may be far ahead.
    positions: Sender<u64>,
    /// A ring is read once, when it is complete.
    is_ring: bool,
    is_live: bool,
    must_hurry: Arc<AtomicBool>,
    /// Whether the cost of timing may still be measured. One failure, in this run or a recent one, ends that.
    may_measure: bool,
    marker: Marker,
    program: Program,
    contention: Contention,
    /// A note for each descendant that the interceptor has not reached.
    unreached: Receiver<String>,
    /// Many processes of one program share a note.
    unreached_notes: BTreeSet<String>,
    sampler: Option<Sampler>,
    /// `None` once there is no program to give way to, or the recording is too long to wait on the disk.
    pace: Option<Pace>,
    /// The priority to go back to then.
    niceness: i32,
    checked_ns: u64,
    /// Whether the recording is taken to be complete.
    over: bool,
    /// Whether a process that has used OpenCL is running.
    has_opencl_process: bool,
    gaps: Gaps,
    /// As in the [`Outcome`], once the recording is complete.
    size: u64,
    tail: Vec<u8>,
    result: Sender<Outcome>,
}

impl Follower {
    /// Marks the processes that have ended, and sees whether the run is over.
    fn check(&mut self) -> Result {
        self.checked_ns = now_ns();
        // Asked before the live folder is read, so that no process can begin unseen.
        let (end_ns, has_descendants) = (self.program.end_ns(), self.program.has_descendants());
        for note in self.unreached.try_iter() {
            self.marker.mark_unreached();
            self.unreached_notes.insert(note);
        }
        let gone_ns = || self.program.end_ns().unwrap_or_else(now_ns);
        let running = self.marker.mark_gone(gone_ns);
        self.has_opencl_process = !running.is_empty();
        self.gaps.survivors = self.has_opencl_process || has_descendants;
        self.contention.add(running.into_iter());
        let must_hurry = self.must_hurry.load(Relaxed);
        if (must_hurry || end_ns.is_some()) && self.pace.take().is_some() {
            restore_priority(self.niceness);
        }
        let Some(end_ns) = end_ns else { return Ok(()) };
        let is_interrupted = self.gaps.survivors && self.program.take_interrupt();
        self.over = !self.gaps.survivors || self.checked_ns > end_ns + GRACE_NS || is_interrupted;
        if !self.over {
            return Ok(());
        }
        // Its last samples belong in front of the recording's end.
        drop(self.sampler.take());
        let (status, _) = self.program.clone().wait();
        // The experiment and a process that still has the device would disturb each other.
        self.may_measure &= !self.has_opencl_process && !is_interrupted;
        let has_survivors = self.gaps.survivors;
        let ending = Ending { pid: self.program.pid(), end_ns, has_survivors, signal: status.signal() };
        let mut totals = self.contention.totals();
        totals.extend(status.code().is_some_and(|code| code != 0).then_some((key::FAILED_PROGRAMS, 1)));
        self.tail = self.marker.finish(&ending, &totals);
        self.size = self.file.metadata()?.len();
        self.reader.stop_growing(self.tail.clone())
    }

    /// Measures the cost of timing if that is due. Says whether reading should wait until it can be.
    fn awaits_timing_cost(&mut self) -> bool {
        let Some(model) = self.reader.unmeasured_device() else { return false };
        self.may_measure = self.may_measure && !timing_costs::has_failed(model);
        if !self.may_measure {
            return false;
        }
        if !self.over {
            return !self.is_live && !self.must_hurry.load(Relaxed);
        }
        match timing_costs::measure(model, &self.program) {
            Some(times) => self.reader.add_timing_cost(model.clone(), times),
            None => self.may_measure = false,
        }
        false
    }
}

impl Source for Follower {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        if self.over && self.program.take_interrupt() {
            return Err(Error::new("interrupted"));
        }
        let may_read = !self.awaits_timing_cost()
            && if self.is_ring { self.over } else { self.pace.as_mut().is_none_or(Pace::allows) };
        let more = !may_read || self.reader.read(batch, cx)?;
        self.gaps.observe(batch);
        if !more {
            self.unreached_notes.iter().for_each(|note| batch.note(note));
        }
        if !more && self.gaps.survivors {
            // A helper such as a compiler's server must not make every run a partial one.
            let is_counted = self.gaps.has_running_process();
            if is_counted || self.has_opencl_process {
                if !is_counted {
                    batch.tally(key::STILL_RUNNING, 1);
                }
                batch.note("the program left processes running, whose later work is missing");
            } else {
                batch.note("the program left processes running, which have not used OpenCL so far");
            }
        }
        self.positions.send(self.settled.after(batch, self.file.stream_position()?, self.reader.now_ns()))?;
        if !more {
            let (gaps, preface, tail) =
                (self.gaps.clone(), self.reader.preface(), std::mem::take(&mut self.tail));
            self.result.send(Outcome { gaps, preface, size: self.size, tail })?;
        } else if !self.over
            && (batch.events.is_empty() || now_ns() > self.checked_ns + POLL.as_nanos() as u64)
        {
            self.check()?;
            if !self.over && batch.events.is_empty() {
                self.program.pause(POLL);
            }
        }
        Ok(more)
    }
}
