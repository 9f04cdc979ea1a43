//! The helper process in which `sanitize` [runs launches again](clscope_evidence::rehearsal).

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use clscope_core::{Error, Result};
use clscope_evidence::rehearsal::{receive, send};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Signal, getpid, kill_process};
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::kernel::{Kernel, Program};
use super::memory::{Binding, Context, DeviceMemory};
use crate::io::manifest::{DeviceName, ProgramKind, Storage, Value};
use crate::io::system::become_expendable;
use crate::opencl::{Loader, open_library};

const MAX_PROGRAMS: usize = 64;

#[derive(Deserialize)]
struct Launch {
    device: DeviceId,
    kernel: String,
    kind: ProgramKind,
    options: String,
    global: Vec<usize>,
    local: Option<Vec<usize>>,
    offset: Option<Vec<usize>>,
    arguments: Vec<Value>,
    memory: Vec<Memory>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct DeviceId {
    #[serde(flatten)]
    name: DeviceName,
    /// Its place in its platform's list, which tells twins apart.
    position: usize,
}

/// Only its `size` bytes from `start` on are sent back. The rest are guard zones.
#[derive(Deserialize)]
struct Memory {
    #[serde(flatten)]
    storage: Storage,
    start: usize,
    size: usize,
}

/// Serves the connection that is this process's standard input, through the OpenCL library in this file.
pub fn serve(library: &str) -> Result {
    become_expendable()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    std::thread::spawn(|| {
        // The main thread may be in a kernel that never ends.
        let _ = retry_on_intr(|| poll(&mut [PollFd::new(&io::stdin(), PollFlags::RDHUP)], None));
        die()
    });
    let own = Some(library).filter(|file| !file.is_empty()).and_then(|file| open_library(file).ok());
    let loader = own.map_or_else(Loader::open, |library| Ok(Loader(library)));
    let mut rehearser = Rehearser { loader, contexts: HashMap::new(), programs: HashMap::new() };
    while rehearser.rehearse(&socket).is_ok() {}
    die()
}

/// Ends without the driver's exit handlers, which may wait for a kernel.
fn die() -> ! {
    let _ = kill_process(getpid(), Signal::KILL);
    std::process::abort()
}

struct Rehearser {
    loader: Result<Loader>,
    contexts: HashMap<DeviceId, Context>,
    /// By their device, a hash of their code, and their options.
    programs: HashMap<(DeviceId, u64, String), Result<Program>>,
}

impl Rehearser {
    /// Serves one launch. A kernel that fails ends this process, since it breaks a GPU's context.
    fn rehearse(&mut self, socket: &UnixStream) -> Result {
        let (launch, code): (Launch, _) = (serde_json::from_slice(&receive(socket)?)?, receive(socket)?);
        let mut contents = launch.memory.iter().map(|_| receive(socket)).collect::<io::Result<Vec<_>>>()?;
        let refuse = |error: Error| Ok(send(socket, error.to_string().as_bytes())?);
        let mut objects = Objects::default();
        let kernel = match self.set_up(&launch, &code, &contents, &mut objects) {
            Ok(kernel) => kernel,
            Err(error) => return refuse(error),
        };
        send(socket, b"")?;
        match kernel.enqueue(launch.offset.as_deref(), &launch.global, launch.local.as_deref()) {
            Ok(launched) => launched.wait().unwrap_or_else(|_| die()),
            Err(error) => return refuse(error),
        };
        send(socket, b"")?;
        for ((described, memory), bytes) in launch.memory.iter().zip(&objects.memory).zip(&mut contents) {
            let result = &mut bytes[..described.size];
            memory.read(described.start, result)?;
            send(socket, result)?;
        }
        Ok(())
    }

    fn set_up<'a>(
        &mut self,
        launch: &Launch,
        code: &[u8],
        contents: &[Vec<u8>],
        objects: &'a mut Objects,
    ) -> Result<&'a Kernel> {
        let context = match self.contexts.entry(launch.device.clone()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => *place.insert(open(self.loader.clone()?, &launch.device)?),
        };
        if self.programs.len() > MAX_PROGRAMS {
            self.programs.drain().flat_map(|(_, program)| program).try_for_each(Program::release)?;
        }
        let build = || Program::build(context, (launch.kind, code), &launch.options);
        let key = (launch.device.clone(), xxh3_64(code), launch.options.clone());
        let program = self.programs.entry(key).or_insert_with(build).as_ref().map_err(Error::clone)?;
        for (described, bytes) in launch.memory.iter().zip(contents) {
            objects.memory.push(match described.storage {
                Storage::Image(image) => DeviceMemory::image(context, image, bytes.len())?,
                _ => DeviceMemory::buffer(context, bytes.len())?,
            });
        }
        // NVIDIA keeps the sub-buffers of a buffer apart until a command has used that, so they come after this.
        objects.memory.iter().zip(contents).try_for_each(|(memory, bytes)| memory.write(0, bytes))?;
        for value in &launch.arguments {
            objects.bindings.push((context, Binding::of(context, value, |index| &objects.memory[index])?));
        }
        let kernel = objects.kernel.insert(Kernel::of(program, &launch.kernel)?);
        kernel.bind(objects.bindings.iter().map(|(_, binding)| binding))?;
        Ok(kernel)
    }
}

/// A context for this device, or else for a twin of it.
fn open(loader: Loader, wanted: &DeviceId) -> Result<Context> {
    let lists = loader.platforms()?.into_iter().map(|platform| platform.devices().unwrap_or_default());
    let twins = lists
        .flat_map(|devices| devices.into_iter().enumerate())
        .filter(|(_, device)| device.name().is_ok_and(|name| name == wanted.name));
    let (_, device) = twins
        .min_by_key(|(position, _)| *position != wanted.position)
        .ok_or_else(|| Error::new("a second process does not see the device"))?;
    Context::new(device).map_err(|error| error.at("a second process cannot use the device"))
}

/// What one launch has made.
#[derive(Default)]
struct Objects {
    memory: Vec<DeviceMemory>,
    bindings: Vec<(Context, Binding)>,
    kernel: Option<Kernel>,
}

impl Drop for Objects {
    /// NVIDIA's driver can crash as it releases sub-buffers that overlap, unless the newest goes first.
    fn drop(&mut self) {
        let _ = self.kernel.take().map(Kernel::release);
        self.bindings.drain(..).rev().for_each(|(context, binding)| _ = binding.release(context));
        self.memory.drain(..).for_each(|memory| _ = memory.release());
    }
}
