//! Starts a [rehearser](clscope_evidence::rehearsal) for each traced process that asks for one.
//!
//! They are our children, since a program would notice one of its own. Each ends with its connection.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;

use clscope_core::recording::format::PATH_VARIABLE;
use clscope_evidence::rehearsal::{Introduction, SOCKET, receive};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// How the variables begin that a rehearser does not get. Under them it would write over the program's logs, or wait
/// for a debugger's commands.
const LOGGING: [&str; 4] = ["OPENCL_LAYERS", "OCLGRIND_LOG", "OCLGRIND_INTERACTIVE", "POCL_TRACING"];

/// Makes the socket beside a recording.
pub fn listen(recording: &Path) -> io::Result<UnixListener> {
    // The path of a socket has at most 107 bytes, which the folder's own may exceed.
    let folder = File::open(recording.with_file_name(""))?;
    UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))
}

/// Answers from now on. Call this once the program has started, so that the rehearsers inherit our blocking of its
/// signals, such as Ctrl-C.
pub fn serve(listener: UnixListener) {
    thread::spawn(move || {
        for connection in listener.incoming().map_while(Result::ok) {
            // The interceptor tells the user of a connection that comes to nothing.
            thread::spawn(|| run(connection));
        }
    });
}

fn run(connection: UnixStream) -> io::Result<ExitStatus> {
    let Introduction { variables, folder, stack_bytes, library } =
        serde_json::from_slice(&receive(&connection)?)?;
    // This is our own binary even if its file has been replaced. The last argument stands for the program.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("clscope").args(["sanitize", "--rehearser", &library, "."]);
    let is_wanted = |name: &OsStr| !LOGGING.iter().any(|start| name.as_bytes().starts_with(start.as_bytes()));
    command.env_clear().envs(variables.into_iter().filter(|(name, _)| is_wanted(name)));
    // It is not to be traced itself.
    command.env(PATH_VARIABLE, "");
    if Path::new(&folder).is_dir() {
        command.current_dir(folder);
    }
    let stack = Rlimit { current: Some(stack_bytes), ..getrlimit(Resource::Stack) };
    #[expect(unsafe_code, reason = "the C library reads the limit before `main`")]
    // SAFETY: the closure makes one system call.
    unsafe {
        command.pre_exec(move || setrlimit(Resource::Stack, stack).or(Ok(())))
    };
    let mut rehearser =
        command.stdin(OwnedFd::from(connection)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    // This closes our copy of the connection, so that the interceptor sees the rehearser's end.
    drop(command);
    rehearser.wait()
}
