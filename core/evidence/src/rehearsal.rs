//! How the interceptor has a launch run again in a *rehearser*: a helper process, whose crash or hang harms nothing.
//!
//! The interceptor connects to the launcher's [`SOCKET`], and the launcher hands the connection to a new rehearser.
//! Each of these is one message:
//!
//! | From | Message |
//! |---|---|
//! | The interceptor, once | An [`Introduction`] as JSON. |
//! | The interceptor | The launch as JSON, in the terms of a capture's manifest. Its code. The contents of each memory. |
//! | The rehearser | An *answer*, once the launch is ready to run. |
//! | The rehearser | An answer, once it has run. The contents of each memory. |
//!
//! An answer is empty, or says why this launch goes no further.

use std::ffi::OsString;
use std::io::{Read, Result, Write};

use serde::{Deserialize, Serialize};

/// Its name in the recording's private folder.
pub const SOCKET: &str = "rehearsers";

/// What a rehearser needs to reach the same devices as a traced process.
#[derive(Clone, Serialize, Deserialize)]
pub struct Introduction {
    /// The process's environment.
    pub variables: Vec<(OsString, OsString)>,
    /// Its working folder.
    pub folder: OsString,
    /// Its limit on the size of a stack, which a CPU device's threads take over.
    pub stack_bytes: u64,
    /// The file of its OpenCL library, or nothing for the usual one.
    pub library: String,
}

/// Sends a message, behind its length.
pub fn send(mut to: impl Write, message: &[u8]) -> Result<()> {
    to.write_all(&message.len().to_ne_bytes())?;
    to.write_all(message)
}

/// Receives a message, and nothing beyond it.
pub fn receive(mut from: impl Read) -> Result<Vec<u8>> {
    let mut length = [0; size_of::<usize>()];
    from.read_exact(&mut length)?;
    let (mut message, length) = (Vec::new(), usize::from_ne_bytes(length));
    // A kernel that has overwritten the sender's memory could make it send any length.
    message.try_reserve_exact(length)?;
    message.resize(length, 0);
    from.read_exact(&mut message).map(|()| message)
}
