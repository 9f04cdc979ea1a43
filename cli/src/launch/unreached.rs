//! Looks from outside for descendants that have loaded a driver but not the interceptor, and so cannot count themselves
//! as lost. One that lives only between two looks is missed, and so is one whose memory map we may not read.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use clscope_core::recording::format::{self, LIBRARY_PREFIX, PATH_VARIABLE};
use clscope_stackwalk::Mapping;
use memchr::memmem;
use object::{Object, ObjectSection, ObjectSymbol};
use rustix::time::ClockId;

use super::program::Program;
use crate::io::live;
use crate::io::symbols::files::{Elf, inspect, path_of};
use crate::io::system::{clock_ns, newest_process, processes, state_and_parent};

/// Looks are apart by this part of the time since a process has last started or been undecided.
const LOOKS_PER_CALM: u32 = 10;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// However many processes there are, looking takes this much processor time and then a hundredth of the run at most.
const ALLOWANCE: Duration = Duration::from_millis(20);
const AGE_PER_COST: u32 = 100;

/// The kernel's auxiliary vector of a process. It changes with `exec` but not with `fork`, so it tells us when
/// another program has started.
type Image = Vec<u8>;

pub struct Lookout {
    recording: PathBuf,
    /// For each process of the machine, whether it is the launcher or has descended from it during the run.
    is_ours: HashMap<i32, bool>,
    /// The running programs that need no further look.
    settled: HashSet<Image>,
    /// Whether the last look found one that may yet load a driver.
    has_undecided: bool,
    /// For the path of each library of a process without the interceptor, whether it is a driver.
    is_driver: HashMap<Vec<u8>, bool>,
}

impl Lookout {
    /// Call this before the program starts. The processes that exist by then are never looked at.
    pub fn new(recording: &Path) -> Self {
        let is_ours = processes().map(|pid| (pid, pid == launcher())).collect();
        let recording = std::path::absolute(recording).unwrap_or_else(|_| recording.into());
        Self { recording, is_ours, settled: HashSet::new(), has_undecided: false, is_driver: HashMap::new() }
    }

    /// Looks until the run is over, and sends a note for each unreached process. It takes a thread, since reading
    /// the map of a stuck process can block.
    pub fn watch(mut self, program: Program) -> Receiver<String> {
        let ((sender, found), started) = (channel(), Instant::now());
        std::thread::spawn(move || {
            let (mut newest, mut stirred, mut looked) = (None, started, started);
            while program.has_descendants() {
                if std::mem::replace(&mut newest, newest_process()) != newest || self.has_undecided {
                    stirred = Instant::now();
                }
                if looked.elapsed() >= LONGEST_PAUSE.min(stirred.elapsed() / LOOKS_PER_CALM) {
                    looked = Instant::now();
                    self.look().into_iter().for_each(|note| _ = sender.send(note));
                }
                let cost = Duration::from_nanos(clock_ns(ClockId::ThreadCPUTime));
                let until_paid =
                    (cost.saturating_sub(ALLOWANCE) * AGE_PER_COST).saturating_sub(started.elapsed());
                std::thread::sleep(SHORTEST_PAUSE.max(until_paid));
            }
        });
        found
    }

    /// The notes for the unreached processes that no earlier look has found.
    fn look(&mut self) -> Vec<String> {
        let traced: HashSet<_> =
            live::processes(&self.recording).iter().filter(|it| it.is_running).map(|it| it.pid).collect();
        let (mut found, mut running) = (Vec::new(), HashSet::new());
        for pid in self.descendants().into_iter().filter(|&pid| !traced.contains(&(pid as u64))) {
            let Some(image) = read(pid, "auxv") else { continue };
            running.insert(image.clone());
            if self.settled.contains(&image) {
                continue;
            }
            match self.examine(pid, &image) {
                Finding::Undecided => continue,
                Finding::NoLoss => {}
                Finding::Unreached(note) => found.push(note),
            }
            self.settled.insert(image);
        }
        self.settled.retain(|image| running.contains(image));
        self.has_undecided = self.settled.len() < running.len();
        found
    }

    /// Not every kernel lists a process's children, so each new process is asked once for its parent.
    fn descendants(&mut self) -> Vec<i32> {
        // If a parent ends while we ask, there is no answer until the next look.
        let is_ours = |pid| lineage(pid).find_map(|pid| self.is_ours.get(&pid).copied());
        self.is_ours = processes().filter_map(|pid| Some((pid, is_ours(pid)?))).collect();
        self.is_ours
            .iter()
            .filter(|&(&pid, &is_ours)| is_ours && pid != launcher())
            .map(|(&pid, _)| pid)
            .collect()
    }

    /// Many programs link a loader and never call it, so only a driver counts. A loader opens those at the first call.
    fn examine(&mut self, pid: i32, image: &Image) -> Finding {
        let libraries = code_files(pid);
        if has_library(&libraries, LIBRARY_PREFIX) {
            return Finding::NoLoss;
        }
        if libraries.iter().all(|path| self.is_driver.get(path) == Some(&false)) {
            return Finding::Undecided;
        }
        // A driver may be preloaded in front of the interceptor. The C library is mapped after all preloads.
        let has_c_library =
            ["libc.so", "libc-2.", "ld-musl"].iter().any(|name| has_library(&libraries, name));
        if !has_c_library && names_our_library(pid, "LD_PRELOAD") {
            return Finding::Undecided;
        }
        // The process may soon be gone, so it is asked before its libraries are.
        let (is_excused, note) = (self.is_excused(pid), describe(pid));
        // An exit or an `exec` in the meantime would have cut short what we have read.
        let now = code_files(pid);
        if now.is_empty() || has_library(&now, LIBRARY_PREFIX) || read(pid, "auxv").as_ref() != Some(image) {
            return Finding::Undecided;
        }
        if is_excused {
            return Finding::NoLoss;
        }
        let is_driver = |path| *self.is_driver.entry(path).or_insert_with_key(|path| is_driver(pid, path));
        if libraries.into_iter().any(is_driver) { Finding::Unreached(note) } else { Finding::Undecided }
    }

    /// Whether it is no loss that this process lacks the interceptor.
    fn is_excused(&self, pid: i32) -> bool {
        // Our helpers are clscope itself, and another clscope answers for its own descendants.
        let own_binary = fs::read_link("/proc/self/exe").ok();
        let is_clscope =
            |pid| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| Some(it) == own_binary);
        let has_opted_out = |pid| {
            variable(pid, PATH_VARIABLE).is_some_and(|path| path != self.recording.as_os_str().as_bytes())
        };
        // Without the preloading, the layer brings the interceptor in at the first call.
        let awaits_layer = names_our_library(pid, "OPENCL_LAYERS") && !names_our_library(pid, "LD_PRELOAD");
        let mut family = lineage(pid).take_while(|&pid| pid != launcher());
        awaits_layer || family.any(|pid| is_clscope(pid) || has_opted_out(pid))
    }
}

/// What a look at one process has shown.
enum Finding {
    NoLoss,
    /// It has a driver but not the interceptor, which this note tells.
    Unreached(String),
    /// It is still starting, has no driver so far, or may not be read.
    Undecided,
}

/// The paths of a process's program and libraries.
fn code_files(pid: i32) -> Vec<Vec<u8>> {
    let mappings = Mapping::parse_all(&read(pid, "maps").unwrap_or_default());
    mappings.into_iter().filter(|mapping| mapping.is_executable).map(|mapping| mapping.path).collect()
}

fn has_library(libraries: &[Vec<u8>], start: &str) -> bool {
    let mut names = libraries.iter().filter_map(|path| path_of(path).file_name());
    names.any(|name| name.as_bytes().starts_with(start.as_bytes()))
}

/// Whether a library of this process is a driver.
fn is_driver(pid: i32, library: &[u8]) -> bool {
    let by_exports = |elf: &Elf<'_>| {
        // To read the name of each symbol is slow, so the table of all names is searched first.
        let names = elf.section_by_name(".dynstr")?.data().ok()?;
        Some(format::live::is_driver(|name| {
            let mut defined = elf.dynamic_symbols().filter(ObjectSymbol::is_definition);
            memmem::find(names, name.to_bytes_with_nul()).is_some()
                && defined.any(|symbol| symbol.name_bytes() == Ok(name.to_bytes()))
        }))
    };
    // In a container, the path leads to the library only from the process's own root.
    let from_its_root = [format!("/proc/{pid}/root").as_bytes(), library].concat();
    inspect(path_of(&from_its_root), by_exports)
        .or_else(|| inspect(path_of(library), by_exports))
        .unwrap_or(false)
}

/// Names the process's program, and says what to do.
fn describe(pid: i32) -> String {
    let advice = if names_our_library(pid, "LD_PRELOAD") {
        "it could not load the interceptor, as after a change of user or root. Run clscope as that user"
    } else {
        "it was started without clscope's variables. Pass the environment on to it, or run clscope on it directly"
    };
    let name = read(pid, "comm").unwrap_or_default();
    let name = String::from_utf8_lossy(name.trim_ascii_end());
    format!("`{name}` loaded an OpenCL driver but was not traced: {advice}")
}

/// Our id as `/proc` has it, which may belong to another namespace than we do.
fn launcher() -> i32 {
    static ID: LazyLock<Option<i32>> =
        LazyLock::new(|| fs::read_link("/proc/self").ok()?.to_str()?.parse().ok());
    ID.unwrap_or_default()
}

/// A process, its parent, and so on.
fn lineage(pid: i32) -> impl Iterator<Item = i32> {
    // Unlike `successors`, this reads no parent before it is asked for.
    let mut child = pid;
    std::iter::once(pid).chain(std::iter::from_fn(move || {
        (_, child) = state_and_parent(format!("/proc/{child}").as_ref())?;
        Some(child)
    }))
}

fn names_our_library(pid: i32, name: &str) -> bool {
    variable(pid, name).is_some_and(|list| String::from_utf8_lossy(&list).contains(LIBRARY_PREFIX))
}

/// The value with which a process was started.
fn variable(pid: i32, name: &str) -> Option<Vec<u8>> {
    let environment = read(pid, "environ")?;
    let mut entries = environment.split(|&byte| byte == 0);
    entries.find_map(|entry| Some(entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?.to_vec()))
}

fn read(pid: i32, file: &str) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{pid}/{file}")).ok()
}
