//! What a program was made from, and how it was built.

use std::sync::{Arc, Mutex};

use super::declarations::{self, Declaration, Declarations};
use super::includes;
use crate::api::{DispatchTable, Handle};
use crate::sys::sync::lock;

pub const BUILT_APART: &str = "it was built for some devices with other options than for others";

#[derive(Clone)]
pub enum Origin {
    Source(Arc<[u8]>),
    Il(Arc<[u8]>),
    BuiltIn,
    /// Only the driver's binary can stand for it, for this reason.
    Other(&'static str),
}

impl Origin {
    /// The text, without the terminator that some programs count into its length.
    pub fn source(&self) -> Option<&[u8]> {
        let Self::Source(source) = self else { return None };
        Some(source.strip_suffix(b"\0").unwrap_or(source))
    }
}

pub struct Program {
    /// As the program gave it.
    given: Origin,
    /// The same with the files that the source included when it was built, which may be gone by now.
    pub origin: Origin,
    pub options: String,
    /// The devices of its last build, as bytes, or none for all. `None` before the first build.
    devices: Option<Vec<u8>>,
    declarations: Mutex<Option<Arc<Declarations>>>,
}

impl Program {
    pub fn new(origin: Origin) -> Self {
        Self {
            given: origin.clone(),
            origin,
            options: String::new(),
            devices: None,
            declarations: None.into(),
        }
    }

    pub fn built_with(&self, options: &str, devices: Vec<u8>) -> Self {
        let leaves_others = self.devices.as_ref().is_some_and(|earlier| *earlier != devices);
        let is_apart =
            matches!(self.origin, Origin::Other(BUILT_APART)) || leaves_others && options != self.options;
        let origin = match &self.given {
            _ if is_apart && !devices.is_empty() => Origin::Other(BUILT_APART),
            Origin::Source(source) => includes::inline(source, options)
                .map_or_else(Origin::Other, |whole| Origin::Source(whole.into())),
            other => other.clone(),
        };
        Self { origin, options: options.into(), devices: Some(devices), ..Self::new(self.given.clone()) }
    }

    /// The declarations of a kernel's arguments; none if they cannot be learnt. The first use may compile.
    ///
    /// `handle` is this program, alive and built for `device`.
    pub fn declarations(
        &self,
        table: &'static DispatchTable,
        handle: Handle,
        device: Handle,
        kernel: &str,
    ) -> Vec<Declaration> {
        let known = lock(&self.declarations).clone();
        let all = known.unwrap_or_else(|| {
            let source = self.origin.source();
            let learnt = Arc::new(declarations::learn(table, handle, device, source, &self.options));
            lock(&self.declarations).insert(learnt).clone()
        });
        all.get(kernel).cloned().unwrap_or_default()
    }
}

#[test]
fn a_source_does_not_stand_for_builds_with_different_options() {
    let first = Program::new(Origin::Source(Arc::default())).built_with("-DN=1", vec![1]);
    let has_source =
        |options, devices| matches!(first.built_with(options, devices).origin, Origin::Source(_));
    assert!(has_source("-DN=1", vec![2]) && has_source("-DN=2", vec![1]) && has_source("-DN=2", vec![]));
    assert!(!has_source("-DN=2", vec![2]));
    let apart = first.built_with("-DN=2", vec![2]);
    assert!(matches!(apart.built_with("-DN=2", vec![2]).origin, Origin::Other(_)));
    assert!(matches!(apart.built_with("-DN=3", vec![]).origin, Origin::Source(_)));
}
