//! This process's connection to its [rehearser](clscope_evidence::rehearsal).

use std::io::{self, ErrorKind};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clscope_evidence::rehearsal::{Introduction, SOCKET, receive, send};
use clscope_stackwalk::Mapping;
use serde_json::Value as Json;

use crate::api::DispatchTable;
use crate::config::CONFIG;
use crate::intrusive::owned::Result;
use crate::intrusive::patience::PATIENCE;
use crate::sys::memory::{own_mappings, stack_limit};
use crate::sys::socket::Socket;
use crate::sys::sync::lock;

/// How long anything but the launch itself may take. Some kernels compile for minutes.
const SETTING_UP: Duration = Duration::from_secs(600);

const CRASHED: &str = "it crashed when it ran again in a helper process";
pub const ENDLESS: &str = "it did not end when it ran again in a helper process";

/// The bytes of each operand.
pub type Contents = Vec<Vec<u8>>;

/// One run of a launch.
pub struct Request<'a> {
    /// The way to the program's devices.
    pub table: &'static DispatchTable,
    pub launch: &'a Json,
    pub code: &'a [u8],
    /// How many memory objects it has.
    pub count: usize,
    /// The contents of one of those, with its guard zones.
    pub memory: &'a dyn Fn(usize) -> Vec<u8>,
    /// How long the launch may take.
    pub patience: Duration,
}

/// It is started when it is first needed, and again after it has failed. Threads take turns, which is safe since it
/// waits for nothing in this process.
pub struct Rehearser {
    connection: Mutex<Option<Socket>>,
    /// All but the library.
    introduction: Introduction,
}

impl Rehearser {
    /// Call this at the first OpenCL call, when the drivers read their variables. The program may change those later.
    pub fn new() -> Self {
        let introduction = Introduction {
            variables: std::env::vars_os().collect(),
            folder: std::env::current_dir().unwrap_or_default().into(),
            stack_bytes: stack_limit(),
            library: String::new(),
        };
        Self { connection: Mutex::default(), introduction }
    }

    /// What the memory holds after the launch, and how long that took.
    pub fn run(&self, request: &Request<'_>) -> Result<(Contents, Duration)> {
        let mut connection = lock(&self.connection);
        loop {
            let used = connection.take();
            let is_new = used.is_none();
            let mut socket = used.map_or_else(|| self.connect(request.table), Ok).map_err(unavailable)?;
            match converse(&mut socket, request) {
                Ok(outcome) => {
                    *connection = Some(socket);
                    return outcome;
                }
                Err(reason) => {
                    end(socket);
                    // An earlier kernel may have damaged a used one, or the program closed its descriptor.
                    if is_new || reason == ENDLESS {
                        return Err(reason);
                    }
                }
            }
        }
    }

    /// Frees the memory that it takes on the devices.
    pub fn dismiss(&self) {
        if let Some(socket) = lock(&self.connection).take() {
            end(socket);
        }
    }

    fn connect(&self, table: &'static DispatchTable) -> io::Result<Socket> {
        let folder = CONFIG.path.as_ref().and_then(|path| path.parent()).ok_or(ErrorKind::NotFound)?;
        let mappings = Mapping::parse_all(&own_mappings()?);
        let holds_loader =
            |it: &&Mapping| table.library().is_some_and(|at| it.addresses.contains(&(at as u64)));
        let library = mappings.iter().find(holds_loader).map(|it| String::from_utf8_lossy(&it.path).into());
        let introduction = Introduction { library: library.unwrap_or_default(), ..self.introduction.clone() };
        let mut socket = Socket::connect(folder, SOCKET)?;
        socket.allow(SETTING_UP);
        send(&mut socket, &serde_json::to_vec(&introduction)?).map(|()| socket)
    }
}

fn unavailable(error: io::Error) -> String {
    format!("no helper process could run it again: {error}")
}

/// The outer error means that the rehearser is of no more use.
fn converse(socket: &mut Socket, request: &Request<'_>) -> Result<Result<(Contents, Duration)>> {
    let lost = |error: io::Error| if error.kind() == ErrorKind::TimedOut { ENDLESS } else { CRASHED };
    socket.allow(SETTING_UP);
    send(&mut *socket, request.launch.to_string().as_bytes()).map_err(unavailable)?;
    send(&mut *socket, request.code).map_err(unavailable)?;
    for index in 0..request.count {
        send(&mut *socket, &(request.memory)(index)).map_err(unavailable)?;
    }
    let (mut answer, start) = (receive(&mut *socket).map_err(unavailable)?, Instant::now());
    if answer.is_empty() {
        socket.allow(request.patience);
        answer = receive(&mut *socket).map_err(lost)?;
    }
    // The rest of a refusal may be a build's log.
    if let Some(refusal) = String::from_utf8_lossy(&answer).lines().next() {
        return Ok(Err(format!("it cannot run again: {refusal}")));
    }
    let time = start.elapsed();
    socket.allow(SETTING_UP);
    let contents =
        (0..request.count).map(|_| receive(&mut *socket)).collect::<io::Result<_>>().map_err(lost)?;
    Ok(Ok((contents, time)))
}

/// Has a rehearser end, and waits a while until it has.
fn end(mut socket: Socket) {
    socket.hang_up();
    socket.allow(PATIENCE);
    _ = io::copy(&mut socket, &mut io::sink());
}
