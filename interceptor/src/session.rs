//! The capture of one process image. A forked child starts its own, and never touches its parent's locks.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, OnceLock};

use clscope_core::Needs;
use clscope_core::recording::format::field::{self, Body};

use crate::background::Background;
use crate::device::Devices;
use crate::gate::{self, Gate};
use crate::queue::Queues;
use crate::roles::Catalog;
use crate::settings::{SETTINGS, complain};
use crate::store::Log;
use crate::thread::{Pool, Thread};
use crate::watch::{self, Known};
use crate::{clock, table};

pub struct Session {
    pub needs: Needs,
    pub log: Log,
    pub threads: Mutex<Pool>,
    pub devices: Devices,
    pub queues: Queues,
    pub catalog: Catalog,
    pub background: Background,
    pub gate: Gate,
    pub known: Known,
}

/// Null, or a leaked slot.
static CURRENT: AtomicPtr<OnceLock<Option<Session>>> = AtomicPtr::new(std::ptr::null_mut());

impl Session {
    /// This process's session, which the first call starts; `None` if it is not being traced.
    pub fn get() -> Option<&'static Self> {
        let path = SETTINGS.path.as_deref()?;
        if CURRENT.load(Acquire).is_null() {
            let _ = CURRENT.compare_exchange(
                std::ptr::null_mut(),
                Box::into_raw(Box::default()),
                AcqRel,
                Acquire,
            );
        }
        let explain = |error: &io::Error| {
            complain(&format!("process {} runs untraced: {}: {error}", std::process::id(), path.display()));
        };
        slot()?.get_or_init(|| Self::start(path).inspect_err(explain).ok()).as_ref()
    }

    /// This process's session, if it has started.
    pub fn running() -> Option<&'static Self> {
        slot()?.get()?.as_ref()
    }

    fn start(path: &'static Path) -> io::Result<Self> {
        static PREPARED: AtomicBool = AtomicBool::new(false);
        if !PREPARED.swap(true, Relaxed) {
            // This is our own copy of the standard library, so the program's hook is not affected.
            std::panic::set_hook(Box::new(|panic| {
                complain(&format!("internal error, records are lost: {panic}"))
            }));
            clock::choose();
            // SAFETY: the handler does only what is allowed between `fork` and `exec`.
            unsafe { libc::pthread_atfork(None, None, Some(forked)) };
        }
        let command_line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        let program =
            Path::new(OsStr::from_bytes(command_line.split(|&byte| byte == 0).next().unwrap_or_default()));
        let functions: Vec<_> = table::NAMES.iter().map(|name| name.to_string_lossy()).collect();
        let mut fields = Body::default();
        fields
            .number(field::NUMBER, std::process::id().into())
            .text(field::NAME, &program.file_name().unwrap_or_default().to_string_lossy())
            .number(field::NEEDS, SETTINGS.needs.bits())
            .text(field::FUNCTIONS, &functions.join(" "));
        if SETTINGS.needs.intersects(watch::LOGS) {
            fields.text(field::SIGNATURES, &table::SIGNATURES.join("\n"));
        }
        let log = Log::begin(path, &fields)?;
        Ok(Self {
            needs: SETTINGS.needs,
            threads: Pool::new(log.first)?.into(),
            log,
            devices: Devices::default(),
            queues: Queues::default(),
            catalog: Catalog::default(),
            background: Background::default(),
            gate: Gate::default(),
            known: Known::default(),
        })
    }
}

fn slot() -> Option<&'static OnceLock<Option<Session>>> {
    // SAFETY: slots are leaked, so the pointer is null or valid for ever.
    unsafe { CURRENT.load(Acquire).as_ref() }
}

extern "C" fn forked() {
    if let Some(session) = Session::running() {
        session.log.disown();
        Thread::forget_current();
        gate::prepare(session.needs, &SETTINGS.window);
    }
    CURRENT.store(std::ptr::null_mut(), Release);
}
