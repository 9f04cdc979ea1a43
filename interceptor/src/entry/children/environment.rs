//! Puts the variables that load the interceptor back into an environment that lacks them.
//!
//! This runs between `fork` or `vfork` and `exec`, and in signal handlers, so it uses neither locks nor the heap.

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use clscope_core::recording::format::{ASAN_OPTION, CAPTURE_VARIABLES, LAYER_SUFFIX, PATH_VARIABLE};

use crate::sys::libraries;
use crate::sys::scratch::with_scratch;

/// An array of C strings that ends with null, such as `argv` or `envp`.
pub type Strings = *const *const c_char;

/// What a child needs in order to be traced.
struct Inheritance {
    interceptor: CString,
    recording: Vec<u8>,
    variables: Vec<Variable>,
}

struct Variable {
    name: &'static str,
    value: Vec<u8>,
    /// Whether the value is one item of a list, to which the program may add its own.
    is_item: bool,
}

static INHERITANCE: OnceLock<Inheritance> = OnceLock::new();

/// Notes the variables, before the program can change them.
pub fn remember() {
    let Some(recording) = std::env::var_os(PATH_VARIABLE) else { return };
    let Some(interceptor) = libraries::containing(libraries::ourselves(), |ours| ours.path.to_owned()) else {
        return;
    };
    let item = |name, value: &[u8]| Variable { name, value: value.into(), is_item: true };
    let mut variables = vec![
        item("LD_PRELOAD", interceptor.to_bytes()),
        item("OPENCL_LAYERS", &[interceptor.to_bytes(), LAYER_SUFFIX.as_bytes()].concat()),
        item("ASAN_OPTIONS", ASAN_OPTION.as_bytes()),
    ];
    for &name in CAPTURE_VARIABLES {
        let setting = std::env::var_os(name).map(OsStringExt::into_vec);
        variables.extend(setting.map(|value| Variable { name, value, is_item: false }));
    }
    _ = INHERITANCE.set(Inheritance { interceptor, recording: recording.into_vec(), variables });
}

/// The three lists, and the settings.
const MOST_VARIABLES: usize = 3 + CAPTURE_VARIABLES.len();

/// An entry that an environment lacks.
#[derive(Clone, Copy)]
pub struct Addition<'a> {
    name: &'static str,
    /// The program's own items of the list; may be empty.
    theirs: &'a [u8],
    ours: &'static [u8],
}

impl Addition<'_> {
    /// The bytes of `NAME=value`.
    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        let separator: &[u8] = if self.theirs.is_empty() { b"" } else { b":" };
        [self.name.as_bytes(), b"=", self.theirs, separator, self.ours].into_iter().flatten().copied()
    }
}

/// The environment that the program has given for a child.
#[derive(Clone, Copy)]
pub struct Environment<'a>(&'a [*const c_char]);

impl<'a> Environment<'a> {
    /// # Safety
    /// `envp` is null, which stands for no variables, or is valid for `'a`.
    pub unsafe fn new(envp: Strings) -> Self {
        if envp.is_null() {
            return Self(&[]);
        }
        // SAFETY: see above.
        Self(unsafe { std::slice::from_raw_parts(envp, length(envp)) })
    }

    fn entries(self) -> impl DoubleEndedIterator<Item = &'a CStr> {
        // SAFETY: `new` was promised valid strings.
        self.0.iter().map(|&entry| unsafe { CStr::from_ptr(entry) })
    }

    /// If there are several, the dynamic linker takes the last.
    fn value(self, name: &str) -> Option<&'a [u8]> {
        self.entries().rev().find_map(|entry| value_in(entry, name))
    }

    /// What must be set for the child to be traced.
    pub fn additions(self) -> impl Iterator<Item = Addition<'a>> {
        let inheritance = INHERITANCE.get().filter(|inheritance| {
            // Another recording is a deliberate choice, as of a second `clscope record` inside this one.
            let same_run = self.value(PATH_VARIABLE).is_none_or(|path| path == inheritance.recording);
            // After a change of root or of user, the dynamic linker would complain of the missing library.
            // SAFETY: the path is terminated.
            same_run && unsafe { libc::access(inheritance.interceptor.as_ptr(), libc::R_OK) } == 0
        });
        inheritance.into_iter().flat_map(|inheritance| &inheritance.variables).filter_map(move |variable| {
            let theirs = self.value(variable.name);
            let has_ours =
                |list: &[u8]| list.split(|byte| b": ".contains(byte)).any(|it| it == variable.value);
            let is_missing = theirs.is_none_or(|theirs| variable.is_item && !has_ours(theirs));
            let theirs = theirs.unwrap_or_default();
            is_missing.then_some(Addition { name: variable.name, theirs, ours: &variable.value })
        })
    }

    /// Calls `start` with this environment and its additions; `None` if there are none, or no memory for them.
    pub fn with_additions<T>(self, start: impl FnOnce(Strings) -> T) -> Option<T> {
        let mut found = self.additions();
        let found: [_; MOST_VARIABLES] = std::array::from_fn(|_| found.next());
        let additions = found.iter().flatten();
        let count = additions.clone().count();
        if count == 0 {
            return None;
        }
        let pointer_count = self.0.len() + count + 1;
        let text_size: usize = additions.clone().map(|addition| addition.bytes().count() + 1).sum();
        with_scratch(pointer_count + text_size.div_ceil(size_of::<usize>()), |scratch| {
            // The memory starts as zeroes, which end each string and the array.
            let (pointers, text) = scratch.split_at_mut(pointer_count);
            let mut text: &mut [u8] = bytemuck::cast_slice_mut(text);
            let added = additions.clone().map(|addition| {
                let (entry, rest) = std::mem::take(&mut text).split_at_mut(addition.bytes().count() + 1);
                text = rest;
                entry.iter_mut().zip(addition.bytes()).for_each(|(place, byte)| *place = byte);
                entry.as_ptr().cast()
            });
            let is_kept = |entry: &&CStr| additions.clone().all(|it| value_in(entry, it.name).is_none());
            let kept = self.entries().filter(is_kept).map(CStr::as_ptr);
            for (place, entry) in pointers.iter_mut().zip(kept.chain(added)) {
                *place = entry.expose_provenance();
            }
            start(pointers.as_ptr().cast())
        })
    }
}

fn value_in<'a>(entry: &'a CStr, name: &str) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

/// The number of strings before the null.
///
/// # Safety
/// `strings` is valid.
pub unsafe fn length(strings: Strings) -> usize {
    // SAFETY: this reads no further than the null.
    (0..).take_while(|&index| unsafe { !(*strings.add(index)).is_null() }).count()
}
