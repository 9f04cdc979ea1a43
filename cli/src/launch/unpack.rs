//! Puts the interceptor where programs can load it, and removes those of other versions that nobody uses.

use std::env::{temp_dir, var_os};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use clscope_core::recording::format::{LAYER_SUFFIX, LIBRARY_PREFIX};
use clscope_core::{Error, Result};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::geteuid;

use crate::io::system::{age, is_in_an_environment, touch};

const INTERCEPTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libclscope_interceptor.so"));
const LAYER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libclscope_layer.so"));

/// The ending of an empty file beside an interceptor, which says that it may be removed and when it was last used.
const LEASE: &str = "lease";
/// Other hosts may share the folder, so this is longer than their jobs last.
const UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

pub fn layer_of(interceptor: &Path) -> PathBuf {
    let mut path = interceptor.as_os_str().to_owned();
    path.push(LAYER_SUFFIX);
    path.into()
}

/// The interceptor as a file, with its layer beside it. They stay after the run, since the program's descendants may outlive us.
pub fn unpack() -> Result<PathBuf> {
    static UNPACKED: LazyLock<Result<PathBuf>> = LazyLock::new(unpack_somewhere);
    UNPACKED.clone()
}

fn unpack_somewhere() -> Result<PathBuf> {
    let cache = var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let temporary =
        [temp_dir(), "/tmp".into()].map(|folder| folder.join(format!("clscope-{}", geteuid().as_raw())));
    let mut causes = Vec::new();
    for folder in cache.map(|cache| cache.join("clscope")).into_iter().chain(temporary) {
        match unpack_in(&folder) {
            Ok(library) => return Ok(library),
            Err(error) => causes.push(format!("{}: {error}", folder.display())),
        }
    }
    Err(Error::new(format!(
        "no place for the interceptor; set XDG_CACHE_HOME or TMPDIR\n{}",
        causes.join("\n")
    )))
}

fn unpack_in(folder: &Path) -> io::Result<PathBuf> {
    let file_name = format!("{LIBRARY_PREFIX}{}.so", env!("INTERCEPTOR_HASH"));
    let interceptor = std::path::absolute(folder)?.join(file_name);
    if interceptor.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot name a path with a space, colon or dollar sign"));
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let status = fs::symlink_metadata(folder)?;
    if status.uid() != geteuid().as_raw() || status.mode() & 0o022 != 0 {
        return Err(io::Error::other("others can write there"));
    }
    if statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("code cannot run from there"));
    }
    let lease = interceptor.with_extension(LEASE);
    if interceptor.exists() {
        let _ = touch(&lease);
    } else {
        remove_unused(folder);
        File::create(lease)?;
    }
    for (path, content) in [(&interceptor, INTERCEPTOR), (&layer_of(&interceptor), LAYER)] {
        // Its name has its hash, and it appears whole.
        if !fs::metadata(path).is_ok_and(|file| file.len() == content.len() as u64) {
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(content)?;
            draft.as_file().sync_all()?;
            draft.persist(path)?;
        }
    }
    Ok(interceptor)
}

/// Keeps an interceptor for good, since its path may be saved in a service's settings.
pub fn pin(interceptor: &Path) {
    let _ = fs::remove_file(interceptor.with_extension(LEASE));
}

fn remove_unused(folder: &Path) {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    for lease in files.filter(|file| file.extension().is_some_and(|ending| ending == LEASE)) {
        let interceptor = lease.with_extension("so");
        if age(&lease) > Some(UNUSED_FOR) && !interceptor.file_name().is_some_and(is_in_an_environment) {
            let _ = [layer_of(&interceptor), interceptor, lease].map(fs::remove_file);
        }
    }
}
