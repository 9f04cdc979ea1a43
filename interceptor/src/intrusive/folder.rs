//! Saves a launch as a folder, in the format that `docs/replaying.md` describes.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use opencl_sys::*;
use serde_json::{Value as Json, json};
use xxhash_rust::xxh3::Xxh3;

use super::declarations::Element;
use super::descriptions::{code, describe_device, describe_image, describe_sizes, describe_value};
use super::launch::{Argument, Launch, Value};
use super::memory::{Access, Allocation, AllocationKind, Image, Memory, Storage};
use super::owned::Result;
use super::program::Origin;
use super::sub_buffers::Parts;
use super::variables::{self, Variables};
use crate::api::Driver;

const VERSION: u32 = 1;
const MANIFEST: &str = "manifest.json";

/// What the rest of the program means for the saving of a launch.
#[derive(Default)]
pub struct Surroundings {
    /// The program's SVM and USM, in order of address.
    pub allocations: Vec<Allocation>,
    /// Whether it has declared that a kernel follows pointers that are stored in memory. If not, what looks like one
    /// in a buffer is left over from an earlier use of those bytes.
    pub stores_pointers: bool,
    /// Memory that has no parts here is read as a whole.
    pub parts: Parts,
}

/// A folder that holds a launch and its input, and can be replayed as it is.
pub struct Folder {
    path: PathBuf,
    manifest: Json,
    surroundings: Surroundings,
    written: Vec<PathBuf>,
}

impl Folder {
    /// Saves a launch that has not started in the existing folder `path`. After an error, that is as it was.
    pub fn save_input(
        path: &Path,
        launch: &Launch,
        access: Access,
        surroundings: Surroundings,
    ) -> Result<Self> {
        let mut folder = Self { path: path.into(), manifest: Json::Null, surroundings, written: Vec::new() };
        let saved =
            folder.describe(launch, access).and_then(|()| folder.save_memory(launch, access, "before"));
        match saved {
            Ok(()) => Ok(folder),
            Err(error) => {
                folder.discard();
                Err(error)
            }
        }
    }

    /// Adds what the launch has left in memory, and how long it took.
    pub fn save_output(&mut self, launch: &Launch, access: Access, device_ns: Option<u64>) -> Result {
        self.manifest["device_ns"] = json!(device_ns);
        self.save_memory(launch, access, "after")
    }

    /// Removes what has been saved.
    pub fn discard(self) {
        self.written.iter().for_each(|file| _ = fs::remove_file(file));
    }

    fn describe(&mut self, launch: &Launch, access: Access) -> Result {
        let arguments = launch.arguments.iter().enumerate().map(|(index, argument)| {
            self.argument(argument).map_err(|reason| format!("{}: {reason}", label(index, argument)))
        });
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let memory = (0..launch.memory.len()).map(|index| describe_memory(launch, index));
        let memory = memory.collect::<Result<Vec<_>>>()?;
        let variables = variables::of(launch, access);
        if let Variables::Found(variable) = &variables {
            return Err(format!("it has {variable} at program scope, whose value cannot be read"));
        }
        self.manifest = json!({
            "format": "clscope-capture",
            "version": VERSION,
            "kernel": launch.kernel.text,
            "launch": launch.number,
            "device": describe_device(Driver::behind(access.table), access.device),
            "program": self.save_program(launch, access)?,
            "global": launch.global,
            "local": describe_sizes(&launch.local),
            "offset": describe_sizes(&launch.offset),
            "arguments": arguments,
            "memory": memory,
        });
        self.manifest["program"]["may_have_variables"] = json!(matches!(variables, Variables::Possible));
        Ok(())
    }

    fn argument(&self, Argument { declaration, value }: &Argument) -> Result<Json> {
        if matches!(value, Value::Bytes(bytes) if self.holds_pointer(bytes)) {
            return Err("it holds a pointer into shared memory, which would be wrong in a replay".into());
        }
        let mut json = describe_value(value)?;
        json["name"] = json!(declaration.name);
        json["type"] = json!(declaration.type_name);
        Ok(json)
    }

    fn holds_pointer(&self, bytes: &[u8]) -> bool {
        let allocations = &self.surroundings.allocations;
        let points_inside = |word: u64| {
            let following = allocations.partition_point(|allocation| allocation.address <= word);
            allocations[..following].last().is_some_and(|it| word - it.address < it.size as u64)
        };
        !allocations.is_empty() && bytes.chunks_exact(8).map(bytemuck::pod_read_unaligned).any(points_inside)
    }

    fn save_program(&mut self, launch: &Launch, access: Access) -> Result<Json> {
        let (kind, code) = code(launch, access)?;
        let (file, reason) = match launch.program.origin {
            Origin::Source(_) => ("kernel.cl", None),
            Origin::Other(reason) => ("kernel.bin", Some(reason)),
            _ => ("kernel.spv", None),
        };
        self.write(file, &code)?;
        Ok(json!({"kind": kind, "file": file, "options": launch.program.options, "why_binary": reason}))
    }

    /// Saves the memory as it is now, and then the manifest that names it.
    fn save_memory(&mut self, launch: &Launch, access: Access, moment: &str) -> Result {
        for (index, memory) in launch.memory.iter().enumerate() {
            let user = users(launch, index).next();
            let name = format!("arg{}.{moment}.npy", user.map_or(0, |(number, _)| number));
            let (mut file, mut checksum) = (self.create(&name)?, Xxh3::new());
            let mut append = |bytes: &[u8]| file.write_all(bytes).map_err(|error| format!("{name}: {error}"));
            append(&array_header(element(launch, index), memory))?;
            let is_shared = matches!(memory.storage, Storage::Allocation(_));
            let may_link = moment == "before" && (is_shared || self.surroundings.stores_pointers);
            let mut take = |piece: &[u8]| {
                if may_link && self.holds_pointer(piece) {
                    return Err(
                        "its memory holds pointers into shared memory, which would be wrong in a replay"
                            .into(),
                    );
                }
                checksum.update(piece);
                append(piece)
            };
            let parts =
                self.surroundings.parts.get(&index).map_or(std::slice::from_ref(memory), Vec::as_slice);
            let read = parts.iter().try_for_each(|part| access.read(part, &mut take));
            let user = user.map(|(number, argument)| label(number, argument)).unwrap_or_default();
            read.map_err(|reason| format!("{user}: {reason}"))?;
            self.manifest["memory"][index][moment] =
                json!({"file": name, "xxh3": format!("{:016x}", checksum.digest())});
        }
        self.manifest["finished"] = json!(moment == "after");
        let draft = format!("{MANIFEST}.{moment}");
        self.write(&draft, format!("{:#}\n", self.manifest).as_bytes())?;
        self.written.push(self.path.join(MANIFEST));
        fs::rename(self.path.join(draft), self.path.join(MANIFEST))
            .map_err(|error| format!("{MANIFEST}: {error}"))
    }

    fn create(&mut self, name: &str) -> Result<File> {
        let path = self.path.join(name);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        file.inspect(|_| self.written.push(path)).map_err(|error| format!("{name}: {error}"))
    }

    fn write(&mut self, name: &str, content: &[u8]) -> Result {
        self.create(name)?.write_all(content).map_err(|error| format!("{name}: {error}"))
    }
}

fn label(index: usize, argument: &Argument) -> String {
    match argument.declaration.name.as_str() {
        "" => format!("argument {index}"),
        name => format!("argument {index} ({name})"),
    }
}

/// The arguments that reach the memory with this index, with their numbers.
fn users(launch: &Launch, memory: usize) -> impl Iterator<Item = (usize, &Argument)> {
    let reaches =
        move |argument: &Argument| matches!(argument.value, Value::Memory { index, .. } if index == memory);
    launch.arguments.iter().enumerate().filter(move |(_, argument)| reaches(argument))
}

/// The type of the items in the memory with this index. It is bytes unless all who use it agree.
fn element(launch: &Launch, index: usize) -> Element {
    let memory = &launch.memory[index];
    if let Storage::Image(_, image) = &memory.storage {
        return pixel(image);
    }
    let mut declared = users(launch, index).map(|(_, argument)| argument.declaration.element);
    let first = declared.next().flatten().unwrap_or(Element::BYTE);
    let is_agreed = declared.all(|other| other.is_some_and(|other| other.code == first.code));
    if is_agreed && memory.size.is_multiple_of(first.scalar_bytes()) { first } else { Element::BYTE }
}

/// The type of an image's pixels.
pub fn pixel(image: &Image) -> Element {
    let code = match image.channel_type {
        CL_FLOAT => "f4",
        CL_HALF_FLOAT => "f2",
        CL_SNORM_INT8 | CL_SIGNED_INT8 => "i1",
        CL_SNORM_INT16 | CL_SIGNED_INT16 => "i2",
        CL_SIGNED_INT32 => "i4",
        CL_UNORM_INT16 | CL_UNSIGNED_INT16 => "u2",
        CL_UNSIGNED_INT32 => "u4",
        _ => "u1",
    };
    Element { code, width: image.pixel_bytes / Element { code, width: 1 }.scalar_bytes() }
}

fn describe_memory(launch: &Launch, index: usize) -> Result<Json> {
    let (memory, element) = (&launch.memory[index], element(launch, index));
    let mut json = match &memory.storage {
        Storage::Buffer { .. } => json!({"kind": "buffer"}),
        Storage::Image(_, image) => describe_image(image),
        Storage::Allocation(allocation) => match allocation.kind {
            AllocationKind::Svm { flags } if flags & CL_MEM_SVM_ATOMICS != 0 => {
                return Err(
                    "it uses SVM with atomics, through which the host can steer it while it runs".into()
                );
            }
            AllocationKind::Svm { .. } | AllocationKind::Other(_) => json!({"kind": "svm"}),
            AllocationKind::UsmDevice => json!({"kind": "usm-device"}),
            AllocationKind::UsmHost => json!({"kind": "usm-host"}),
            AllocationKind::UsmShared => json!({"kind": "usm-shared"}),
        },
    };
    json["size"] = json!(memory.size);
    json["flags"] = json!(memory.flags);
    json["scalar"] = json!(element.code);
    json["width"] = json!(element.width);
    Ok(json)
}

/// The start of a file in version 1.0 of NumPy's format.
fn array_header(element: Element, memory: &Memory) -> Vec<u8> {
    let shape = match &memory.storage {
        Storage::Image(_, Image { region: [width, height, 1], .. }) => {
            format!("{height}, {width}, {}", element.width)
        }
        Storage::Image(_, Image { region: [width, height, depth], .. }) => {
            format!("{depth}, {height}, {width}, {}", element.width)
        }
        _ => format!("{},", memory.size / element.scalar_bytes()),
    };
    let description =
        format!("{{'descr': '<{}', 'fortran_order': False, 'shape': ({shape}), }}", element.code);
    // The data starts at byte 128, which is aligned as NumPy asks.
    [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{description:<117}\n").as_bytes()].concat()
}
