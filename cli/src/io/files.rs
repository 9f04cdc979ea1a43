//! The files that plugins write. An earlier file is replaced only by a complete new one.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use clscope_core::{Descriptor, Error, Folder, Host, Result, Sink, Window};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::draft::{Draft, folder_of, remove_abandoned};
use super::fifo::Fifo;
use super::names;
use super::rank::Rank;
use super::system::host_name;
use super::terminal::say;

/// Where a trace goes unless the user names a file.
pub const DEFAULT_OUTPUT: &str = "clscope.json";

/// The command line as a plugin host. Dropping it without [`commit`](Self::commit) leaves no trace.
#[derive(Default)]
pub struct Files {
    /// Whether standard output belongs to a traced program or carries a trace.
    pub stdout_taken: Rc<Cell<bool>>,
    /// Whether someone may be reading an output while it is written.
    pub live: bool,
    /// The rank that goes into every file's name.
    pub rank: Option<Rank>,
    /// What to capture; `None` unless a program is about to be recorded.
    pub window: Option<Window>,
    /// Whether a default output that is replaced stays, as `clscope.old.json` does.
    pub keep_previous: bool,
    drafts: Vec<Draft>,
    is_for_a_writer: bool,
    /// How many drafts there were when the last plugin that is no trace writer began.
    early_drafts: usize,
    used: bool,
}

/// A file that is in its place.
pub struct Written {
    pub name: String,
    /// Whether a trace writer wrote it. Its ending cannot tell, since reports are JSON too.
    pub is_trace: bool,
}

impl Files {
    /// Whether any plugin has asked for a place to write.
    pub fn is_used(&self) -> bool {
        self.used
    }

    /// The files that are being written.
    pub fn drafts(&self) -> &[Draft] {
        &self.drafts
    }

    /// A trace that holds what the pipeline's last plugin has passed on, and that clscope can read.
    pub fn final_trace(&self) -> Option<&Draft> {
        self.drafts[self.early_drafts..].iter().find(|draft| is_readable_trace(draft.name(), draft.is_trace))
    }

    /// Begins a file that the caller finishes, whatever becomes of the others. A pipe or device has no draft.
    pub fn open_apart(&mut self, name: &str) -> Result<(Box<dyn Write>, Option<Draft>)> {
        let others = self.drafts.len();
        let writer = self.open(Sink::File(name))?;
        Ok((writer, self.drafts.drain(others..).next()))
    }

    /// Puts every finished file in its place.
    pub fn commit(self) -> Result<Vec<Written>> {
        let commit = |draft: Draft| {
            let (name, is_trace) = (draft.name().to_owned(), draft.is_trace);
            let name = draft.commit(self.keep_previous).map_err(|error| cannot_write(&name, &error))?;
            Ok(Written { name, is_trace })
        };
        self.drafts.into_iter().map(commit).collect()
    }

    fn draft(&mut self, name: &str) -> io::Result<File> {
        if let Ok(earlier) = fs::metadata(name) {
            // This refuses folders and read-only files. Pipes and devices cannot be replaced.
            let file = File::options().write(true).open(name)?;
            if !earlier.is_file() {
                return Ok(file);
            }
        }
        let mut draft = Draft::new(name)?;
        draft.is_trace = self.is_for_a_writer;
        if self.drafts.iter().any(|other| other.target() == draft.target()) {
            return Err(io::Error::other("another plugin writes this file too"));
        }
        self.tidy(folder_of(draft.target()));
        let writer = draft.writer();
        self.drafts.push(draft);
        writer
    }

    fn tidy(&self, folder: &Path) {
        // Of a job that is starting, one rank does it for all, since a large folder is slow to list.
        let is_recording = self.window.is_some();
        if !is_recording || self.rank.is_none_or(|rank| rank.number == 0) {
            remove_abandoned(folder);
        }
    }
}

/// Whether clscope can read the file back, which it cannot for every writer's format.
pub fn is_readable_trace(file: &str, is_trace: bool) -> bool {
    is_trace && [".json", ".json.gz", ".pftrace"].iter().any(|ending| file.ends_with(ending))
}

fn cannot_write(name: &str, error: &io::Error) -> Error {
    Error::new(format!("cannot write {name}: {error}"))
}

/// Opens a file that others read while it grows. One that another run is still writing is left to that.
fn open_live(name: &str) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(name)?;
    if names::is_stream(name) {
        return Ok(file);
    }
    if flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK) {
        let aside = names::tagged(name, &format!("{}-{}", host_name(), std::process::id()));
        say(format_args!("{name} is being written already; this output goes to {aside}"));
        return open_live(&aside);
    }
    file.set_len(0).map(|()| file)
}

impl Host for Files {
    fn begin_plugin(&mut self, plugin: &Descriptor) {
        self.is_for_a_writer = !plugin.extensions.is_empty();
        if !self.is_for_a_writer {
            self.early_drafts = self.drafts.len();
        }
    }

    fn open(&mut self, sink: Sink<'_>) -> Result<Box<dyn Write>> {
        self.used = true;
        let is_live = matches!(sink, Sink::Live(_) | Sink::LiveConsole);
        self.live |= is_live;
        let (Sink::File(name) | Sink::Live(name)) = sink else {
            return Ok(Box::new(Console { stdout_taken: self.stdout_taken.clone() }));
        };
        if name == "-" {
            if self.stdout_taken.replace(true) {
                return Err(Error::new("standard output is taken; name a file in place of `-`"));
            }
            return Ok(Box::new(io::stdout()));
        }
        let name = self.rank.map_or_else(|| name.into(), |rank| rank.file(name));
        let file = if !is_live {
            self.draft(&name)
        } else if let Some(fifo) = Fifo::open(&name) {
            return Ok(Box::new(fifo));
        } else {
            open_live(&name)
        };
        let file = file.map_err(|error| cannot_write(&name, &error))?;
        Ok(Box::new(Named { file, name }))
    }

    fn open_folder(&mut self, path: &str) -> Result<Box<dyn Folder>> {
        self.used = true;
        fs::create_dir_all(path)
            .and_then(|()| tempfile::tempfile_in(path))
            .map_err(|error| Error::new(format!("cannot write in {path}: {error}")))?;
        self.tidy(Path::new(path));
        Ok(Box::new(SharedFolder(path.into())))
    }

    fn limit_capture(&mut self, window: Window) -> Result<bool> {
        self.window.as_mut().map_or(Ok(false), |current| limit(current, window))
    }

    fn load(&mut self, path: &str) -> Result<Descriptor> {
        crate::io::load::load(Path::new(path))
    }
}

/// Sets the window of a capture, which has only one.
pub fn limit(current: &mut Window, window: Window) -> Result<bool> {
    if window != Window::ALL && std::mem::replace(current, window) != Window::ALL {
        return Err(Error::new("the capture has a window already; give all its limits in one place"));
    }
    Ok(true)
}

/// A folder that other runs and ranks may be filling too, so each file appears whole.
struct SharedFolder(PathBuf);

impl Folder for SharedFolder {
    fn save(&mut self, name: &str, content: &[u8]) -> Result {
        let name = self.0.join(name).to_string_lossy().into_owned();
        let saved = Draft::new(&name).and_then(|draft| {
            draft.writer()?.write_all(content)?;
            draft.overwrite()
        });
        saved.map_err(|error| cannot_write(&name, &error))
    }

    fn has_other(&self, name: &str, content: &[u8]) -> bool {
        fs::read(self.0.join(name)).is_ok_and(|found| found != content)
    }
}

/// The screen. It is chosen at each write, since a later plugin may yet take standard output.
struct Console {
    stdout_taken: Rc<Cell<bool>>,
}

impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.stdout_taken.get() { io::stderr().write(bytes) } else { io::stdout().write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// A file whose errors say which file it is.
struct Named {
    file: File,
    name: String,
}

impl Write for Named {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let named =
            |error: io::Error| io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name));
        self.file.write(bytes).map_err(named)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn of_the_plugins_on_the_screen_only_error_log_is_live_by_default() {
    use clscope_core::{Entry, Pipeline};

    let is_live = |entry| {
        let mut files = Files::default();
        Pipeline { entries: vec![entry] }.build(&clscope_plugins::registry(), &mut files).unwrap();
        files.live
    };
    assert!(is_live(Entry::named("error-log")));
    assert!(is_live(Entry::named("call-log").with("live", true)));
    assert!(!is_live(Entry::named("error-log").with("output", "/dev/null")));
    assert!(!is_live(Entry::named("call-log")) && !is_live(Entry::named("summary")));
}
