//! The files that plugins write. An earlier file is replaced only by a complete new one.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clscope_core::{Descriptor, Error, Host, Result, Sink};
use tempfile::TempPath;

use crate::fifo::Fifo;
use crate::rank::Rank;

/// The command line as a plugin host. Dropping it without [`commit`](Self::commit) leaves no trace.
#[derive(Default)]
pub struct Files {
    /// Whether standard output belongs to a traced program or carries a trace.
    pub stdout_taken: bool,
    /// Whether someone may be reading a file while it is written.
    pub live: bool,
    /// The rank that goes into every file's name.
    pub rank: Option<Rank>,
    drafts: Vec<Draft>,
}

/// A file that is being written beside its final place.
struct Draft {
    temporary: TempPath,
    target: PathBuf,
    as_given: String,
}

impl Files {
    /// Puts every finished file in its place, and returns their names.
    pub fn commit(self) -> Result<Vec<String>> {
        let persist = |draft: Draft| match draft.temporary.persist(&draft.target) {
            Ok(()) => Ok(draft.as_given),
            Err(failure) => Err(Error::from(failure.error).at(draft.as_given)),
        };
        self.drafts.into_iter().map(persist).collect()
    }

    fn draft(&mut self, name: &str) -> io::Result<File> {
        let path = Path::new(name);
        let earlier = fs::metadata(path).ok();
        if let Some(earlier) = &earlier {
            // This refuses folders and read-only files. Pipes and devices cannot be replaced.
            let file = File::options().write(true).open(path)?;
            if !earlier.is_file() {
                return Ok(file);
            }
        }
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        if self.drafts.iter().any(|draft| draft.target == target) {
            return Err(io::Error::other("another plugin writes this file too"));
        }
        let folder = target.parent().unwrap_or(Path::new("/"));
        fs::metadata(folder)?;
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".clscope-")
            .permissions(earlier.map_or(Permissions::from_mode(0o666), |earlier| earlier.permissions()))
            .tempfile_in(folder)?
            .into_parts();
        self.drafts.push(Draft { temporary, target, as_given: name.into() });
        Ok(file)
    }
}

impl Host for Files {
    fn open(&mut self, sink: Sink<'_>) -> Result<Box<dyn Write>> {
        self.live |= matches!(sink, Sink::Live(_));
        let (name, file) = match sink {
            Sink::File("-") | Sink::Live("-") if self.stdout_taken => {
                return Err(Error::new("standard output is taken; name a file in place of `-`"));
            }
            Sink::File("-") | Sink::Live("-") => {
                self.stdout_taken = true;
                return Ok(Box::new(io::stdout()));
            }
            Sink::File(name) | Sink::Live(name) => {
                let name = self.rank.map_or_else(|| name.into(), |rank| rank.file(name));
                let file = match sink {
                    Sink::File(_) => self.draft(&name),
                    _ => match Fifo::open(&name) {
                        Some(fifo) => return Ok(Box::new(fifo)),
                        None => File::create(&name),
                    },
                };
                (name, file)
            }
            _ if self.stdout_taken => return Ok(Box::new(io::stderr())),
            _ => return Ok(Box::new(io::stdout())),
        };
        let file = file.map_err(|error| Error::new(format!("cannot write {name}: {error}")))?;
        Ok(Box::new(Named { file, name }))
    }

    fn load(&mut self, path: &str) -> Result<Descriptor> {
        crate::load::load(Path::new(path))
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
