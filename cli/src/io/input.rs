//! The traces and recordings that a command reads: files, pipes and standard input.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use clscope_core::{Batch, Context, Error, Input, Result, Source, recording};
use clscope_plugins::read;

use crate::io::live;
use crate::io::prefetcher::Prefetcher;
use crate::io::progress::Progress;
use crate::io::symbols::LocalFiles;

/// How many files stay open. The others are opened for each read, since descriptors are limited.
const KEPT_OPEN: usize = 64;

/// One timeline of all these inputs, where `-` is standard input. A long read shows a progress bar.
pub fn open(names: &[String]) -> Result<Box<dyn Source>> {
    read_all(&Stored::all(names)?)
}

/// The same for inputs that are open already. Each call gives the same events.
pub fn read_all(inputs: &[Stored]) -> Result<Box<dyn Source>> {
    read_until(inputs, Arc::new(|| false))
}

/// Says whether the user has asked to give a reading up.
pub type Stop = Arc<dyn Fn() -> bool + Send + Sync>;

/// The same for a reading that fails soon after `stop` holds, also in a trace's first pass, which gives no batches.
pub fn read_until(inputs: &[Stored], stop: Stop) -> Result<Box<dyn Source>> {
    let inputs = inputs.to_vec();
    Ok(Box::new(Prefetcher::new(move || read_here(inputs, stop))?))
}

fn check(stop: &Stop) -> io::Result<()> {
    if stop() { Err(io::Error::other("interrupted")) } else { Ok(()) }
}

/// Whether a small trace holds any call, command or range.
pub fn has_slices(name: &str) -> Result<bool> {
    let mut source = read_here(Stored::all(&[name.into()])?, Arc::new(|| false))?;
    let (mut batch, mut cx) = (Batch::default(), Context::default());
    while source.read(&mut batch, &mut cx)? {}
    Ok(batch.events.iter().any(|event| event.is_slice()))
}

fn read_here(inputs: Vec<Stored>, stop: Stop) -> Result<Box<dyn Source>> {
    let progress = Rc::new(Progress::new());
    let mut named: Vec<(String, Box<dyn Input>)> = Vec::new();
    for stored in inputs {
        progress.expect(stored.size * stored.passes);
        let name = shown_name(&stored.path).into();
        named.push((
            name,
            Box::new(Opened { stored, position: 0, progress: progress.clone(), stop: stop.clone() }),
        ));
    }
    Ok(Box::new(Shown { source: read::merge_with(named, Some(LocalFiles::symbolizer()))?, progress, stop }))
}

/// Takes the bar off the screen before plugins print their results.
struct Shown {
    source: Box<dyn Source>,
    progress: Rc<Progress>,
    stop: Stop,
}

impl Source for Shown {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        check(&self.stop)?;
        let more = self.source.read(batch, cx);
        if more != Ok(true) {
            self.progress.clear();
        }
        more
    }
}

/// An input that can be read again from its start, as the readers need. What is appended to its file later is left
/// out, so that every pass sees the same bytes.
#[derive(Clone)]
pub struct Stored {
    path: String,
    file: Option<Arc<File>>,
    size: u64,
    /// What is read before the file.
    preface: Arc<[u8]>,
    /// What is read after the file's `size` bytes: the records that are still beside a recording.
    tail: Arc<[u8]>,
    /// How often its reader goes through it.
    passes: u64,
}

impl Stored {
    /// The inputs with these names, where `-` is standard input.
    pub fn all(names: &[String]) -> Result<Vec<Self>> {
        if names.iter().filter(|name| *name == "-").count() > 1 {
            return Err(Error::new("standard input can be read only once, but `-` is given twice"));
        }
        let open = |(index, name): (usize, &String)| {
            Self::new(name, index < KEPT_OPEN).map_err(|error| Error::from(error).at(shown_name(name)))
        };
        names.iter().enumerate().map(open).collect()
    }

    /// The first `size` bytes of a recording, between the chunks that its file lacks.
    pub fn recording(path: &Path, file: File, size: u64, preface: &[u8], tail: &[u8]) -> Self {
        let path = path.to_string_lossy().into();
        Self { path, file: Some(file.into()), size, preface: preface.into(), tail: tail.into(), passes: 1 }
    }

    fn new(path: &str, keep_open: bool) -> io::Result<Self> {
        let file = open_file(path)?;
        let mut head = [0; 16];
        let count = file.read_at(&mut head, 0)?;
        let can_reopen = path != "-" && Path::new(path).is_file();
        let has_folder = can_reopen && recording::is_recording(&head);
        let tail = if has_folder { live::tail(path.as_ref()) } else { Vec::new() };
        let size = file.metadata()?.len();
        let file = (keep_open || !can_reopen).then(|| file.into());
        let passes = read::passes(&head[..count]);
        Ok(Self { path: path.into(), file, size, preface: Arc::default(), tail: tail.into(), passes })
    }

    fn len(&self) -> u64 {
        self.preface.len() as u64 + self.size + self.tail.len() as u64
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        let Some(position) = position.checked_sub(self.preface.len() as u64) else {
            return (&self.preface[position as usize..]).read(buffer);
        };
        if let Some(position) = position.checked_sub(self.size) {
            return self.tail.get(position as usize..).unwrap_or_default().read(buffer);
        }
        let wanted = (self.size - position).min(buffer.len() as u64) as usize;
        match &self.file {
            Some(file) => file.read_at(&mut buffer[..wanted], position),
            None => File::open(&self.path)?.read_at(&mut buffer[..wanted], position),
        }
    }
}

/// A reading position in an input.
struct Opened {
    stored: Stored,
    position: u64,
    progress: Rc<Progress>,
    stop: Stop,
}

/// What messages call the input with this name.
pub fn shown_name(name: &str) -> &str {
    if name == "-" { "standard input" } else { name }
}

/// The input with this name, as a file that can be read any number of times from its start.
pub fn open_file(name: &str) -> io::Result<File> {
    let mut file = match name {
        "-" => File::from(io::stdin().as_fd().try_clone_to_owned()?),
        _ => File::open(name)?,
    };
    if file.metadata()?.is_dir() {
        return Err(io::Error::other("this is a folder; name the files in it"));
    }
    let is_stream = !file.metadata()?.is_file() || file.stream_position()? != 0;
    if is_stream { spool(file) } else { Ok(file) }
}

/// Copies a pipe to a temporary file without a name.
fn spool(mut stream: File) -> io::Result<File> {
    let copy = tempfile::tempfile().and_then(|mut file| io::copy(&mut stream, &mut file).map(|_| file));
    copy.map_err(|error| {
        let folder = std::env::temp_dir();
        io::Error::other(format!("cannot keep a copy in {} (set TMPDIR): {error}", folder.display()))
    })
}

impl Read for Opened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        check(&self.stop)?;
        let count = self.stored.read_at(buffer, self.position)?;
        self.position += count as u64;
        self.progress.advance(count as u64);
        Ok(count)
    }
}

impl Seek for Opened {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
            SeekFrom::End(by) => self.stored.len().checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[test]
fn a_reading_can_be_given_up_in_the_first_pass_over_a_trace() {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    let mut trace = tempfile::NamedTempFile::new().unwrap();
    let events = vec![r#"{"ph":"X","name":"k","pid":1,"tid":1,"ts":1,"dur":1}"#; 100_000];
    io::Write::write_all(&mut trace, format!("[{}]", events.join(",")).as_bytes()).unwrap();
    let inputs = Stored::all(&[trace.path().to_string_lossy().into()]).unwrap();
    let asked = AtomicU32::new(0);
    let first_batch = read_until(&inputs, Arc::new(move || asked.fetch_add(1, Relaxed) >= 3))
        .and_then(|mut source| source.read(&mut Batch::default(), &mut Context::default()));
    assert!(first_batch.unwrap_err().to_string().ends_with("interrupted"));
}
