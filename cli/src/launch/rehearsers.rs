//! Starts a [rehearser](clscope_evidence::rehearsal) for each traced process that asks for one.
//!
//! They are our children, since a program would notice one of its own. Each ends with its connection.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;

use clscope_core::recording::format::PATH_VARIABLE;
use clscope_evidence::rehearsal::{Introduction, SOCKET, receive};

/// Makes the socket beside a recording.
pub fn listen(recording: &Path) -> io::Result<UnixListener> {
    // The path of a socket has at most 107 bytes, which the folder's own may exceed.
    let folder = File::open(recording.with_file_name(""))?;
    UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))
}

/// Answers from now on. Call this once the program has started, so that the rehearsers ignore its signals as we do.
pub fn serve(listener: UnixListener) {
    thread::spawn(move || {
        for connection in listener.incoming().map_while(Result::ok) {
            // The interceptor tells the user of a connection that comes to nothing.
            thread::spawn(|| run(connection));
        }
    });
}

fn run(connection: UnixStream) -> io::Result<ExitStatus> {
    let Introduction { variables, folder, library } = serde_json::from_slice(&receive(&connection)?)?;
    let mut rehearser = Command::new(std::env::current_exe()?)
        .args(["sanitize", "--rehearser", &library, "."])
        .current_dir(folder)
        .env_clear()
        .envs(variables)
        .env(PATH_VARIABLE, "")
        .stdin(OwnedFd::from(connection))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    rehearser.wait()
}
