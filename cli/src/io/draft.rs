//! A file that is written beside its final place, and moved there once it is whole.
//!
//! It replaces only the file that was there when it was begun. If another run has put its own there in the
//! meantime, as the ranks of an unknown launcher do, it gets a name of its own. That needs no lasting lock,
//! so it also holds between hosts and after a run was killed.

use std::fs::{self, File, Metadata, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{FlockOperation, flock};
use rustix::process::geteuid;
use tempfile::{NamedTempFile, TempPath};

use super::system::host_name;
use super::terminal::say;
use super::{input, names};

const PREFIX: &str = ".clscope-";
/// The length of the random end of a draft's name.
const RANDOM_LETTERS: usize = 6;
/// Another host's locks may not be visible here, so its drafts count as abandoned only at this age.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
/// Moving a draft takes an instant, so a turn that lasts this long belongs to a run that was killed.
const LONGEST_TURN: Duration = Duration::from_secs(2);
/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;
/// No trace without slices is as large as this.
const EMPTY_TRACE_BYTES: u64 = 1 << 16;

pub struct Draft {
    /// Locked while this process lives, which tells [`remove_abandoned`] that it is in use.
    file: NamedTempFile,
    /// The final place as the user gave it.
    name: String,
    /// The same behind any symbolic links.
    target: PathBuf,
    /// What was there at the start.
    earlier: Option<Version>,
    /// Whether a trace writer writes it.
    pub is_trace: bool,
}

/// Tells one file at a path from its successor.
#[derive(PartialEq)]
struct Version {
    inode: u64,
    modified: SystemTime,
}

impl Draft {
    /// Begins a file that will be `name`, with the permissions of the one that is there now.
    pub fn new(name: &str) -> io::Result<Self> {
        let target = resolve(name)?;
        let earlier = fs::metadata(&target).ok();
        // A new file gets what the umask allows. A successor is private until it has its predecessor's rights.
        let mode = if earlier.is_some() { 0o600 } else { 0o666 };
        let file = create_locked(folder_of(&target), mode)?;
        if let Some(earlier) = &earlier {
            // Not every user may give a file away, and not every file system has permissions.
            let _ = fchown(&file, None, Some(earlier.gid()));
            let _ = file.as_file().set_permissions(earlier.permissions());
            let _ = fchown(&file, Some(earlier.uid()), None);
        }
        Ok(Self { file, name: name.into(), earlier: Version::at(&target), target, is_trace: false })
    }

    pub fn writer(&self) -> io::Result<File> {
        self.file.as_file().try_clone()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Where it is until it is whole.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Moves it to its place, whatever is there.
    pub fn overwrite(self) -> io::Result<()> {
        Ok(self.file.persist(&self.target).map(drop)?)
    }

    /// Moves it to its place or beside that, and returns the name that it got. With `keep_previous`, the
    /// default output that it replaces stays as `clscope.old.json` or the like.
    pub fn commit(self, keep_previous: bool) -> io::Result<String> {
        // Where many runs compete, the first check spares the late ones the wait for a turn.
        let turn = (!self.is_taken()).then(|| take_turn(&self.target));
        if turn.is_none() || self.is_taken() {
            return self.commit_aside("another run wrote it in the meantime");
        }
        if let Some(old) = names::previous(&self.name).filter(|_| keep_previous && self.target.exists())
            && let Err(error) = self.move_previous(&old)
        {
            return self.commit_aside(&format!("it cannot be kept as {old}: {error}"));
        }
        let name = self.name.clone();
        self.overwrite().map(|()| name)
    }

    fn is_taken(&self) -> bool {
        Version::at(&self.target).is_some_and(|now| Some(now) != self.earlier)
    }

    fn move_previous(&self, old: &str) -> io::Result<()> {
        // Runs that fail before they reach OpenCL must not push out the last good trace.
        if Path::new(old).is_file() && is_empty_trace(&self.name) && !is_empty_trace(old) {
            return Ok(());
        }
        match fs::rename(&self.target, resolve(old)?) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                let copy = Self::new(old)?;
                fs::copy(&self.target, copy.path())?;
                copy.overwrite()
            }
            moved => moved,
        }
    }

    fn commit_aside(self, reason: &str) -> io::Result<String> {
        let own_name = self.path().file_name().unwrap_or_default().to_string_lossy();
        let aside = names::tagged(&self.target.to_string_lossy(), own_name.trim_start_matches(PREFIX));
        self.file.persist(&aside)?;
        let here = std::env::current_dir().unwrap_or_default();
        let aside = Path::new(&aside).strip_prefix(here).unwrap_or(aside.as_ref()).display();
        say(format_args!("{} is left as it is, since {reason}; this run's is {aside}", self.name));
        Ok(aside.to_string())
    }
}

impl Version {
    fn at(path: &Path) -> Option<Self> {
        // Opening a file makes NFS ask its server, where a plain `stat` may be answered from a cache.
        let file = File::open(path).and_then(|file| file.metadata()).or_else(|_| fs::metadata(path)).ok()?;
        Some(Self { inode: file.ino(), modified: file.modified().ok()? })
    }
}

/// Deletes the drafts in `folder` whose runs were killed.
pub fn remove_abandoned(folder: &Path) {
    let own_prefix = own_prefix();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some((start, random)) = name.strip_prefix(PREFIX).and_then(|_| name.rsplit_once('-')) else {
            continue;
        };
        let is_draft = |file: &Metadata| file.is_file() && file.uid() == geteuid().as_raw();
        let Some(status) =
            entry.metadata().ok().filter(|file| is_draft(file) && random.len() == RANDOM_LETTERS)
        else {
            continue;
        };
        let age = status.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
        if (start == own_prefix || age > ABANDONED_AFTER)
            && let Ok(file) = File::options().write(true).open(entry.path())
            && flock(&file, FlockOperation::NonBlockingLockExclusive).is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// How the names of this host's drafts start.
fn own_prefix() -> String {
    format!("{PREFIX}{}", host_name().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"))
}

fn create_locked(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    loop {
        let file = tempfile::Builder::new()
            .prefix(&format!("{}-", own_prefix()))
            .rand_bytes(RANDOM_LETTERS)
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        // Where the file system has no locks, no draft is ever taken to be abandoned.
        let _ = flock(&file, FlockOperation::LockExclusive);
        // Another run may have deleted it before it was locked.
        if file.path().exists() {
            return Ok(file);
        }
    }
}

/// Keeps other runs from replacing `target` until the result is dropped.
fn take_turn(target: &Path) -> Option<TempPath> {
    let mut hasher = DefaultHasher::new();
    target.file_name().hash(&mut hasher);
    let lock = target.with_file_name(format!("{PREFIX}{:016x}.lock", hasher.finish()));
    let start = Instant::now();
    while File::create_new(&lock).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
        && start.elapsed() < LONGEST_TURN
    {
        std::thread::sleep(Duration::from_millis(5));
    }
    TempPath::try_from_path(lock).ok()
}

/// The absolute path of the file that `name` leads to, which need not exist yet.
fn resolve(name: &str) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(name)?;
    for _ in 0..MAX_LINKS {
        match (fs::read_link(&path), path.file_name()) {
            (Ok(link), _) => path = folder_of(&path).join(link),
            (Err(_), Some(file)) if !name.ends_with('/') => {
                return Ok(folder_of(&path).canonicalize()?.join(file));
            }
            (Err(_), _) => return Err(ErrorKind::IsADirectory.into()),
        }
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new("/"))
}

fn is_empty_trace(name: &str) -> bool {
    fs::metadata(name).is_ok_and(|file| file.len() < EMPTY_TRACE_BYTES)
        && input::has_slices(name) == Ok(false)
}
