//! Collects the orphans that we have adopted. They cannot be told from our own children, which others wait for.

use std::sync::{PoisonError, RwLock};

use rustix::io::{Result, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, WaitStatus, wait, waitid};

static REAPING: RwLock<()> = RwLock::new(());

/// Keeps [`reap`] from collecting any child until the result is dropped. Take it before starting one to wait for.
#[must_use]
pub fn pause_reaping() -> impl Sized {
    REAPING.read().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for any child to end, and collects it. Fails once there are none.
pub fn reap() -> Result<(Pid, WaitStatus)> {
    loop {
        retry_on_intr(|| waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT))?;
        let _reaping = REAPING.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(ended) = wait(WaitOptions::NOHANG)? {
            return Ok(ended);
        }
    }
}
