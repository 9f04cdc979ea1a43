//! The capture of one process image. A forked child starts its own, and never touches its parent's locks.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clscope_core::Needs;
use clscope_core::recording::format::field::{self, Body};

use super::counts::CallCounts;
use super::gate::{self, Gate};
use super::needs;
use crate::api::function;
use crate::config::{CONFIG, complain};
use crate::recorder::{Log, Writer};
use crate::state::State;
use crate::sys::clock;
use crate::sys::sync::{PerProcess, lock};

pub struct Session {
    pub needs: Needs,
    pub log: Log,
    pub gate: Gate,
    pub state: State,
    /// The counts of every thread, under `--sample`.
    pub(super) call_counts: Mutex<Vec<&'static CallCounts>>,
}

static CURRENT: PerProcess<Option<Session>> = PerProcess::new();

impl Session {
    /// This process's session, which the first call starts; `None` if it is not being traced.
    pub fn get() -> Option<&'static Self> {
        let path = CONFIG.path.as_deref()?;
        let explain = |error: &io::Error| {
            complain(&format!("process {} runs untraced: {}: {error}", std::process::id(), path.display()));
        };
        CURRENT.get_or_init(|| Self::start(path).inspect_err(explain).ok()).as_ref()
    }

    /// This process's session, if it has started.
    pub fn running() -> Option<&'static Self> {
        CURRENT.get()?.as_ref()
    }

    /// Gives up the parent's session, in a forked child.
    pub fn forget() {
        if let Some(session) = Self::running() {
            session.log.disown();
            gate::prepare();
        }
        CURRENT.forget();
    }

    /// Records all the commands and calls that were only counted so far.
    pub fn write_counts(&self, writer: &Writer) {
        self.state.sampler.write_counts(writer, None);
        let all = lock(&self.call_counts).clone();
        all.iter().for_each(|counts| counts.write(writer));
    }

    fn start(path: &'static Path) -> io::Result<Self> {
        static PREPARED: AtomicBool = AtomicBool::new(false);
        if !PREPARED.swap(true, Relaxed) {
            // This is our own copy of the standard library, so the program's hook is not affected.
            std::panic::set_hook(Box::new(|panic| {
                complain(&format!("internal error, records are lost: {panic}"))
            }));
            clock::choose();
        }
        let command_line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        let program =
            Path::new(OsStr::from_bytes(command_line.split(|&byte| byte == 0).next().unwrap_or_default()));
        let functions: Vec<_> = function::NAMES.iter().map(|name| name.to_string_lossy()).collect();
        let mut fields = Body::default();
        fields
            .number(field::NUMBER, std::process::id().into())
            .text(field::NAME, &program.file_name().unwrap_or_default().to_string_lossy())
            .number(field::NEEDS, CONFIG.needs.bits())
            .flag(field::SAMPLING, CONFIG.samples)
            .text(field::FUNCTIONS, &functions.join(" "))
            .bytes(field::MEANINGS, bytemuck::cast_slice(&function::MEANINGS));
        if CONFIG.needs.intersects(needs::LOGS) {
            let signatures: Vec<_> = function::ALL.iter().map(|it| it.signature().to_string()).collect();
            fields.text(field::SIGNATURES, &signatures.join("\n"));
        }
        let log = Log::begin(path, CONFIG.ring_bytes, CONFIG.samples, &fields)?;
        gate::prepare();
        Ok(Self {
            needs: CONFIG.needs,
            log,
            gate: Gate::default(),
            state: State::default(),
            call_counts: Mutex::default(),
        })
    }
}
