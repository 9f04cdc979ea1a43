//! A descriptor of the recording that a process keeps in reserve when it is about to lose its way there.
//!
//! It only appends, so forked children can share it. It is closed by `exec`.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::descriptor::{Descriptor, Identity, copy_high, move_high, open};

const FLAGS: libc::c_int = libc::O_WRONLY | libc::O_APPEND;

static RECORDING: OnceLock<(CString, Identity)> = OnceLock::new();
static RESERVED: AtomicI32 = AtomicI32::new(-1);

/// Makes [`keep`] possible for this recording, which is no ring.
pub fn prepare(recording: &Path) {
    if let Ok(path) = CString::new(recording.as_os_str().as_bytes())
        && let Some(identity) = Identity::at(&path)
    {
        _ = RECORDING.set((path, identity));
    }
}

/// Opens the descriptor, unless it is open. It makes only system calls, so a signal handler or the child of a `vfork` may
/// call it.
pub fn keep() {
    if let Some((path, identity)) = RECORDING.get()
        && Identity::of(RESERVED.load(Relaxed)) != Some(*identity)
        && let Ok(low) = open(path, FLAGS, 0)
    {
        RESERVED.store(move_high(low, *identity), Relaxed);
    }
}

/// A copy of the descriptor, if there is one and the recording's path no longer leads to the recording.
pub fn if_out_of_reach() -> Option<Descriptor> {
    let (path, identity) = RECORDING.get().filter(|_| RESERVED.load(Relaxed) != -1)?;
    if Identity::at(path) == Some(*identity) {
        return None;
    }
    let copy = copy_high(RESERVED.load(Relaxed), *identity)?;
    Some(Descriptor::adopt(copy, path.clone(), FLAGS, *identity))
}
