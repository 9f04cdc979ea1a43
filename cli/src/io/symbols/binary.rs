//! The functions and lines of one module.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use addr2line::Loader;
use clscope_core::recording::Callee;
use clscope_core::recording::format::stacks::Module;
use clscope_core::{Error, FrameFlags, Result, StackFrame};

use super::call_sites::CallSites;
use super::files::{ModuleFiles, inspect, path_of};
use super::ownership::Ownership;
use super::table::Symbols;
use super::tail_calls::Search;
use super::{names, python_methods};

pub struct Binary {
    files: ModuleFiles,
    dwarf: Option<Loader>,
    ownership: Ownership,
    main_file: OnceCell<String>,
    call_sites: OnceCell<Option<RefCell<CallSites>>>,
    /// These two are for the addresses of which the DWARF says nothing.
    symbols: OnceCell<Symbols>,
    python_methods: OnceCell<HashMap<u64, String>>,
}

impl Binary {
    /// `room_bytes` is the most that it may take for a copy of its debug information.
    pub fn open(module: &Module, room_bytes: u64) -> Result<Self> {
        let files = ModuleFiles::find(module)?.kept_as_they_are(room_bytes);
        let load = |debug: &PathBuf| {
            Loader::new_with_sup(debug, files.supplement.as_ref())
                .map_err(|error| Error::new(error.to_string()).at(path_of(&module.path).display()))
        };
        let dwarf = files.debug.as_ref().map(load).transpose()?;
        let (main_file, call_sites, symbols, python_methods) = Default::default();
        Ok(Self {
            files,
            dwarf,
            ownership: Ownership::of(module),
            main_file,
            call_sites,
            symbols,
            python_methods,
        })
    }

    /// The frames at an address, inlined ones first.
    pub fn frames_at(&self, address: u64, function_start: u64) -> Vec<StackFrame> {
        let mut frames = self.dwarf_frames(address);
        if frames.is_empty() {
            frames.push(StackFrame::default());
        }
        if let [inlined @ .., outermost] = &mut frames[..] {
            inlined.iter_mut().for_each(|frame| frame.flags |= FrameFlags::INLINED);
            if outermost.function.is_empty() {
                outermost.function = self.function_at(address, function_start).unwrap_or_default();
            }
        }
        for frame in &mut frames {
            frame.flags.set(FrameFlags::OWN, self.ownership.is_own(frame, || self.main_file()));
        }
        frames
    }

    /// The frames that tail calls have left out between the call at `address` and `callee`, if every way from the
    /// one to the other has the same.
    pub fn tail_callers(&self, address: u64, callee: &Callee) -> Option<Vec<StackFrame>> {
        let open = || CallSites::open(self.files.debug.as_ref()?).map(RefCell::new);
        let sites = &mut *self.call_sites.get_or_init(open).as_ref()?.borrow_mut();
        let ways = Search::new(sites, self.symbols(), callee).ways_from_call(address)?;
        let mut candidates =
            ways.iter().map(|way| Vec::from_iter(way.iter().flat_map(|&jump| self.frames_at(jump, 0))));
        let frames = candidates.next()?;
        candidates.all(|other| other == frames).then_some(frames)
    }

    pub fn copied_bytes(&self) -> u64 {
        self.files.copied_bytes()
    }

    fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| Symbols::read(&self.files))
    }

    /// Empty if the module has no `main`, or no lines for it.
    fn main_file(&self) -> &str {
        let find = || Some(self.dwarf_frames(self.symbols().address_of("main")?).pop()?.file);
        self.main_file.get_or_init(|| find().unwrap_or_default())
    }

    fn dwarf_frames(&self, address: u64) -> Vec<StackFrame> {
        let mut frames = Vec::new();
        let Some(Ok(mut found)) = self.dwarf.as_ref().map(|dwarf| dwarf.find_frames(address)) else {
            return frames;
        };
        while let Ok(Some(frame)) = found.next() {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let (file, line) = frame.location.map_or((None, None), |location| (location.file, location.line));
            frames.push(StackFrame {
                function: name.map(|name| names::readable(&name)).unwrap_or_default(),
                file: file.map(without_dots).unwrap_or_default(),
                line: line.unwrap_or(0),
                ..StackFrame::default()
            });
        }
        frames
    }

    fn function_at(&self, address: u64, function_start: u64) -> Option<String> {
        match self.symbols().name_at(address, function_start) {
            Some(name) => Some(names::readable(name)),
            None => {
                let read = || inspect(self.files.binary.as_ref()?, python_methods::by_address);
                self.python_methods.get_or_init(|| read().unwrap_or_default()).get(&function_start).cloned()
            }
        }
    }
}

/// A build in a folder of its own names its sources like `/project/build/../main.c`.
fn without_dots(path: &str) -> String {
    let mut plain = PathBuf::new();
    for part in Path::new(path).components() {
        match (part, plain.file_name()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(_)) => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain.to_string_lossy().into()
}
