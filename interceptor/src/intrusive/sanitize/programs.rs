//! What is learnt once about each of the program's OpenCL programs, and our own kernels of it.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use opencl_sys::*;

use super::atomic_pointers::ProgramText;
use super::floats::{Floats, MAX_STRUCT_BYTES};
use super::workbench::Workbench;
use crate::api::{DispatchTable, Driver, Handle};
use crate::intrusive::launch::Launch;
use crate::intrusive::owned::{Owned, Result};
use crate::intrusive::source::{body, without_dead_branches};
use crate::intrusive::variables::{self, Variables};
use crate::sys::sync::lock;

const SPIRV_MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();

/// What a launch may do besides writing its arguments' memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SideEffects {
    None,
    /// It may call `printf`, or have a global variable that a macro hides. So it runs only once in the program's process.
    Possible,
    /// Global variables are part of a launch's input and result, but we can neither read nor restore them.
    HasGlobals,
    /// There is no source, and the binary may have global variables.
    Unknown,
}

pub fn contains(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|window| window == word)
}

pub fn source_of(launch: &Launch) -> Option<&[u8]> {
    launch.program.origin.source()
}

/// The options with which to build that text again, also with another vendor's compiler.
pub fn options_of(launch: &Launch) -> String {
    let options = launch.program.options.split(' ').filter(|option| !option.starts_with("-cl-nv-"));
    Vec::from_iter(options.chain(["-w"])).join(" ")
}

/// What the source says of one kernel.
pub struct KernelText {
    /// For each argument, whether it is used only for atomic updates.
    pub atomics: Vec<bool>,
    /// The range of such a function is the device's choice.
    pub calls_native_function: bool,
}

pub struct Study {
    pub side_effects: SideEffects,
    /// Whether a kernel may wait for what the host writes meanwhile. On a copy of its memory it would wait for ever.
    pub may_talk_with_host: bool,
    /// Whether a kernel may take the bits of integers for floats.
    pub may_reinterpret: bool,
    /// By the name of the type.
    structs: Mutex<HashMap<String, Option<Floats>>>,
    /// By the name of the kernel.
    texts: Mutex<HashMap<&'static str, Arc<KernelText>>>,
    /// By their names, kernels of ours that no thread is using. Their arguments are ours to set.
    twins: Mutex<HashMap<&'static str, Owned>>,
}

impl Study {
    pub fn take_twin(&self, workbench: &Workbench, launch: &Launch) -> Result<Owned> {
        let spare = lock(&self.twins).remove(&*launch.kernel.text);
        spare.map_or_else(|| workbench.kernel(&launch.program_handle, &launch.kernel.text), Ok)
    }

    pub fn give_back_twin(&self, launch: &Launch, twin: Owned) {
        let surplus = lock(&self.twins).insert(&launch.kernel.text, twin);
        drop(surplus);
    }

    pub fn text_of_kernel(&self, launch: &Launch) -> Arc<KernelText> {
        let read = || {
            let source =
                without_dead_branches(&String::from_utf8_lossy(source_of(launch).unwrap_or_default()));
            let (text, kernel) = (ProgramText::new(&source), &launch.kernel.text);
            let parameters = launch.arguments.iter().map(|it| it.declaration.name.as_str());
            Arc::new(KernelText {
                atomics: text.atomics(kernel, parameters),
                calls_native_function: body(&text.tokens, kernel)
                    .iter()
                    .any(|word| word.starts_with("native_")),
            })
        };
        lock(&self.texts).entry(&launch.kernel.text).or_insert_with(read).clone()
    }

    /// The floats in a struct. Learning them takes a build and a wait.
    pub fn members(
        &self,
        workbench: &Workbench,
        launch: &Launch,
        name: &str,
        may_wait: bool,
    ) -> Option<Floats> {
        let known = lock(&self.structs).get(name).copied();
        if known.is_some() || !may_wait {
            return known.flatten();
        }
        let learnt = probe(workbench, launch, name);
        lock(&self.structs).insert(name.into(), learnt);
        learnt
    }
}

/// By the program's handle.
#[derive(Default)]
pub struct Programs(Mutex<HashMap<u64, Arc<Study>>>);

impl Programs {
    pub fn study(&self, workbench: &Workbench, launch: &Launch) -> Arc<Study> {
        let handle = launch.program_handle.get() as u64;
        let known = lock(&self.0).get(&handle).cloned();
        known.unwrap_or_else(|| {
            let names_such_access =
                |source| ["volatile", "atomic", "atom_"].iter().any(|word| contains(source, word.as_bytes()));
            let new = Arc::new(Study {
                side_effects: side_effects(workbench, launch),
                may_talk_with_host: source_of(launch).is_none_or(names_such_access),
                may_reinterpret: source_of(launch).is_none_or(reinterprets),
                structs: Mutex::default(),
                texts: Mutex::default(),
                twins: Mutex::default(),
            });
            lock(&self.0).entry(handle).or_insert(new).clone()
        })
    }

    /// Releases our kernels of a program, which would keep it alive, and from being built again.
    pub fn forget(&self, program: u64) {
        let study = lock(&self.0).remove(&program);
        drop(study);
    }
}

/// Whether a source has a function or a cast by which integers become floats, bit for bit.
fn reinterprets(source: &[u8]) -> bool {
    let dense = Vec::from_iter(
        source.iter().copied().filter(|byte| !byte.is_ascii_whitespace() && !byte.is_ascii_digit()),
    );
    let signs = ["as_half", "as_float", "as_double", "half*)", "float*)", "double*)", "union"];
    signs.iter().any(|sign| contains(&dense, sign.as_bytes()))
}

fn side_effects(workbench: &Workbench, launch: &Launch) -> SideEffects {
    let (driver, program) = (workbench.driver(), launch.program_handle.get());
    let variables = variables::of(launch, workbench.access());
    let lacks_globals = matches!(variables, Variables::None);
    let allows_globals =
        ["-cl-std=CL2", "-cl-std=CL3"].iter().any(|option| launch.program.options.contains(option));
    let is_silent = || is_silent(driver, program, &launch.kernel.text);
    // An option can define a macro as `printf`, or bring in a file that we have not seen.
    let options_may_print = ["printf", "-include"].iter().any(|word| launch.program.options.contains(word));
    match source_of(launch) {
        _ if matches!(variables, Variables::Found(_)) => SideEffects::HasGlobals,
        // Many a source has it only in a comment, or for debugging.
        Some(source) if (options_may_print || contains(source, b"printf")) && !is_silent() => {
            SideEffects::Possible
        }
        Some(_) if allows_globals && !lacks_globals => SideEffects::Possible,
        Some(_) => SideEffects::None,
        None if lacks_globals && is_silent() => SideEffects::None,
        None if lacks_globals => SideEffects::Possible,
        None => SideEffects::Unknown,
    }
}

/// Whether a program's binaries show that it does not print: they have names in plain text, but not that one.
/// SPIR-V calls it by a number, and two names with `printf` are in every binary of PoCL.
fn is_silent(driver: Driver, program: Handle, kernel: &str) -> bool {
    let sizes = driver.list(DispatchTable::clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    let mut binaries: Vec<Vec<u8>> = sizes.into_iter().map(|size| vec![0; size]).collect();
    let mut places: Vec<_> =
        binaries.iter_mut().map(|it| if it.is_empty() { null_mut() } else { it.as_mut_ptr() }).collect();
    // SAFETY: each place has the room that the driver has asked for.
    let is_read =
        unsafe { driver.fill(DispatchTable::clGetProgramInfo, program, CL_PROGRAM_BINARIES, &mut places) };
    let all = binaries.concat();
    let calls_printf = |text: &[u8]| {
        text[1..].starts_with(b"printf")
            && !text.starts_with(b"_printf_buffer")
            && !text.starts_with(b"_printf_float")
    };
    is_read
        && contains(&all, kernel.as_bytes())
        && !contains(&all, &SPIRV_MAGIC)
        && !all.windows(14).any(calls_printf)
}

/// Has the compiler lay out a struct with 0.5 for each member, and a kernel hand that over with its size.
fn probe(workbench: &Workbench, launch: &Launch, name: &str) -> Option<Floats> {
    // Only the first member of a union would be set.
    let source = source_of(launch).filter(|source| !contains(source, b"union"))?;
    let (values, size) = (["0.5f"; MAX_STRUCT_BYTES].join(","), MAX_STRUCT_BYTES);
    let probe = format!(
        "\n__constant {name} clscope_sample = {{{values}}};
        __kernel void clscope_probe(__global uchar *clscope_out) {{
            *(__global uint *)clscope_out = sizeof clscope_sample;
            for (uint clscope_at = 0; clscope_at < sizeof clscope_sample && clscope_at < {size}; clscope_at++)
                clscope_out[4 + clscope_at] = ((__constant uchar *)&clscope_sample)[clscope_at];
        }}\n"
    );
    let program = workbench.program(&[source, probe.as_bytes()].concat(), &options_of(launch)).ok()?;
    let kernel = workbench.kernel(&program, "clscope_probe").ok()?;
    let buffer = workbench.access().new_buffer(4 + size).ok()?;
    workbench.set_object(&kernel, 0, buffer.get()).ok()?;
    workbench.run(&kernel, [&[], &[1], &[1]]).ok()?;
    let bytes = workbench.read(&buffer, 0..4 + size).ok()?;
    let words: Vec<u32> = bytes.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
    let length = words[0] as usize;
    ((1..=size).contains(&length) && length.is_multiple_of(4))
        .then(|| Floats::of_struct(&words[1..=length / 4]))
}
