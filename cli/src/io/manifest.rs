//! The manifest of a captured launch. `docs/replaying.md` describes the format, and the interceptor writes it.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path};

use clscope_core::{Error, Result};
use opencl_sys as cl;
use serde::{Deserialize, Serialize};

const FILE: &str = "manifest.json";
const FORMAT: &str = "clscope-capture";
const VERSION: u64 = 1;
const MOST_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
pub struct Manifest {
    pub kernel: String,
    pub launch: u64,
    pub device: DeviceName,
    pub program: Program,
    pub global: Vec<usize>,
    pub local: Option<Vec<usize>>,
    pub offset: Option<Vec<usize>>,
    pub arguments: Vec<Argument>,
    pub memory: Vec<Memory>,
    /// Whether the launch ran to its end, so that all memory has an `after`.
    pub finished: bool,
    /// How long it took in the program.
    pub device_ns: Option<u64>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DeviceName {
    pub name: String,
    pub platform: String,
    pub driver: String,
}

#[derive(Deserialize)]
pub struct Program {
    pub kind: ProgramKind,
    pub file: String,
    pub options: String,
    pub why_binary: Option<String>,
    /// Whether variables at program scope could not be ruled out.
    #[serde(default)]
    pub may_have_variables: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProgramKind {
    Source,
    Il,
    Binary,
}

#[derive(Deserialize)]
pub struct Argument {
    /// Empty if the driver does not tell it.
    #[serde(default)]
    pub name: String,
    #[serde(flatten)]
    pub value: Value,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Value {
    #[serde(rename = "value")]
    Bytes {
        bytes: Vec<u8>,
    },
    Local {
        size: usize,
    },
    Null,
    Sampler {
        normalized: bool,
        addressing: u32,
        filter: u32,
    },
    Memory {
        memory: usize,
        offset: usize,
        size: usize,
    },
}

#[derive(Deserialize)]
pub struct Memory {
    #[serde(flatten)]
    pub storage: Storage,
    pub size: usize,
    flags: u64,
    pub scalar: Scalar,
    /// How many scalars make an element.
    pub width: usize,
    pub before: Array,
    pub after: Option<Array>,
}

impl Memory {
    /// The flags that say what kernels may do with it.
    pub fn access_flags(&self) -> u64 {
        self.flags & (cl::CL_MEM_READ_WRITE | cl::CL_MEM_WRITE_ONLY | cl::CL_MEM_READ_ONLY)
    }

    /// Whether the program asked for it to be in the host's memory, which some devices reach more slowly.
    pub fn is_on_host(&self) -> bool {
        self.flags & (cl::CL_MEM_USE_HOST_PTR | cl::CL_MEM_ALLOC_HOST_PTR) != 0
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Storage {
    Buffer,
    Image(Image),
    Svm,
    UsmDevice,
    UsmHost,
    UsmShared,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub struct Image {
    pub image_type: u32,
    pub channel_order: u32,
    pub channel_type: u32,
    pub region: [usize; 3],
}

/// NumPy's code for a type: signed, unsigned or floating, and its bytes.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scalar {
    I1,
    I2,
    I4,
    I8,
    U1,
    U2,
    U4,
    U8,
    F2,
    F4,
    F8,
}

impl Scalar {
    pub fn bytes(self) -> usize {
        match self {
            Self::I1 | Self::U1 => 1,
            Self::I2 | Self::U2 | Self::F2 => 2,
            Self::I4 | Self::U4 | Self::F4 => 4,
            Self::I8 | Self::U8 | Self::F8 => 8,
        }
    }
}

#[derive(Deserialize)]
pub struct Array {
    pub file: String,
    /// The hash of its data. One who edits the array removes this.
    pub xxh3: Option<String>,
}

impl Manifest {
    pub fn is_in(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    /// Whether the launch left all memory as it was, as one does that writes an earlier launch's result again. A
    /// kernel that does nothing then matches too.
    pub fn changed_nothing(&self) -> bool {
        let is_same = |memory: &Memory| {
            memory
                .after
                .as_ref()
                .is_some_and(|after| after.xxh3.is_some() && after.xxh3 == memory.before.xxh3)
        };
        self.finished && self.memory.iter().all(is_same)
    }

    /// Reads a folder's manifest, and checks that it makes sense.
    pub fn read(folder: &Path) -> Result<Self> {
        if !folder.is_dir() || !Self::is_in(folder) {
            let problem = if folder.exists() { "it has no manifest.json" } else { "there is no such folder" };
            return Err(Error::new(format!("this is not a whole capture: {problem}")).at(folder.display()));
        }
        let mut bytes = Vec::new();
        open_inside(folder, FILE)?.take(MOST_BYTES).read_to_end(&mut bytes)?;
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|error| error.at(folder.join(FILE).display()))
    }

    /// The captured program, or else the file `source` that takes its place.
    pub fn code(&self, folder: &Path, source: Option<&Path>) -> Result<(ProgramKind, Vec<u8>)> {
        let (kind, file) = match source {
            Some(source) => {
                (ProgramKind::Source, File::open(source).map_err(|it| Error::from(it).at(source.display())))
            }
            None => (self.program.kind, open_inside(folder, &self.program.file)),
        };
        let path = source.map_or_else(|| folder.join(&self.program.file), Path::to_owned);
        let mut code = Vec::new();
        file?.read_to_end(&mut code).map_err(|error| Error::from(error).at(path.display()))?;
        // An editor may have saved a source with a byte order mark, which compilers do not all take.
        if kind == ProgramKind::Source && encoding_rs::Encoding::for_bom(&code).is_some() {
            code = encoding_rs::UTF_8.decode(&code).0.into_owned().into();
        }
        Ok((kind, code))
    }

    fn parse(text: &str) -> Result<Self> {
        let head: serde_json::Value = serde_json::from_str(text)?;
        match (head["format"].as_str(), head["version"].as_u64()) {
            (Some(FORMAT), Some(VERSION)) => {}
            (Some(FORMAT), Some(other)) => {
                return Err(Error::new(format!(
                    "it has version {other}, and this clscope reads version {VERSION}"
                )));
            }
            _ => return Err(Error::new("this is not the manifest of a capture")),
        }
        let manifest: Self = serde_json::from_str(text)?;
        manifest.check().map_err(Error::new).map(|()| manifest)
    }

    /// The driver is given these sizes together with pointers, so they have to agree.
    fn check(&self) -> Result<(), String> {
        let dimensions = self.global.len();
        if !(1..=3).contains(&dimensions)
            || self.local.iter().chain(&self.offset).any(|it| it.len() != dimensions)
        {
            return Err("`global`, `local` and `offset` must have the same 1 to 3 dimensions".into());
        }
        if self.local.iter().flatten().any(|&size| size == 0) {
            return Err("`local` has a size of 0".into());
        }
        for (index, argument) in self.arguments.iter().enumerate() {
            if let Value::Memory { memory, offset, size } = argument.value
                && self.memory.get(memory).is_none_or(|it| offset.saturating_add(size) > it.size)
            {
                return Err(format!("argument {index} is not inside its memory"));
            }
        }
        for (index, memory) in self.memory.iter().enumerate() {
            let scalar_bytes = memory.scalar.bytes();
            let is_whole = match memory.storage {
                Storage::Image(image) => {
                    let factors = image.region.into_iter().chain([scalar_bytes, memory.width]);
                    factors.fold(1, usize::saturating_mul) == memory.size
                }
                _ => memory.size.is_multiple_of(scalar_bytes),
            };
            if !is_whole || memory.size == 0 || !(1..=16).contains(&memory.width) {
                return Err(format!("the size of memory {index} does not suit its elements"));
            } else if self.finished && memory.after.is_none() {
                return Err(format!("memory {index} has no `after`"));
            }
        }
        Ok(())
    }
}

/// Opens a file that a manifest names. A capture may come from anyone, so that must be a plain file in its folder.
pub fn open_inside(folder: &Path, name: &str) -> Result<File> {
    if !matches!(Path::new(name).components().collect::<Vec<_>>()[..], [Component::Normal(_)]) {
        return Err(
            Error::new(format!("its manifest names {name}, which is outside it")).at(folder.display())
        );
    }
    let path = folder.join(name);
    let open = || -> Result<File> {
        if !path.symlink_metadata()?.is_file() {
            return Err(Error::new("it is a link or a special file, which may lead outside the capture"));
        }
        Ok(File::open(&path)?)
    };
    open().map_err(|error| error.at(path.display()))
}
