//! What the environment asks for. It is read when the library loads, before the program can change it.

use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clscope_core::Needs;
use clscope_core::recording::format::{NEEDS_VARIABLE, PATH_VARIABLE};

use crate::store::descriptor::Identity;

pub struct Settings {
    /// The recording; without one, every call is only forwarded.
    pub path: Option<PathBuf>,
    pub needs: Needs,
    stderr: Option<Identity>,
}

static RECORDS_CALLS: AtomicBool = AtomicBool::new(true);

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let path = std::env::var_os(PATH_VARIABLE).and_then(|path| std::path::absolute(path).ok());
    let bits = std::env::var(NEEDS_VARIABLE).ok().and_then(|bits| bits.parse().ok());
    let needs = bits.map_or(Needs::TIMELINE, Needs::from_bits_retain);
    RECORDS_CALLS.store(path.is_some() && needs.contains(Needs::CALLS), Relaxed);
    Settings { path, needs, stderr: Identity::of(libc::STDERR_FILENO) }
});

#[used]
// SAFETY: the section holds functions that the dynamic linker calls, and this is one.
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        LazyLock::force(&SETTINGS);
    }
    on_load
};

/// Whether calls matter in themselves. If not, most hooks only forward.
#[inline]
pub fn records_calls() -> bool {
    RECORDS_CALLS.load(Relaxed)
}

/// Tells the user what cannot go in the recording, unless the program has since redirected its errors.
pub fn complain(message: &str) {
    if SETTINGS.stderr.is_some() && SETTINGS.stderr == Identity::of(libc::STDERR_FILENO) {
        let _ = std::io::stderr().write_all(format!("clscope: {message}\n").as_bytes());
    }
}
