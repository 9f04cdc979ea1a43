//! The life of the process: load, fork and exit.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{children, collector, confinement, dlmopen, hidden, leaving, symbols};
use crate::capture::{Session, Thread, gate};
use crate::config::CONFIG;
use crate::intrusive;
use crate::sys::{exit, libraries, race_detector, storage};

#[used]
// SAFETY: the section holds functions that the dynamic linker calls, and this is one.
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    race_detector::find();
    // Another library's constructor may have made the first call already.
    if Session::running().is_none() {
        gate::prepare();
    }
    CONFIG.path.iter().for_each(|path| storage::map_launcher_file(path));
    if libraries::we_are_preloaded() {
        symbols::on_load();
        children::on_load();
        confinement::on_load();
        dlmopen::on_load();
        leaving::on_load();
    }
    if CONFIG.path.is_some() {
        exit::set_handler(collector::stop);
        // SAFETY: the handler does only what is allowed between `fork` and `exec`.
        unsafe { libc::pthread_atfork(None, None, Some(forked)) };
    }
}

#[used]
// SAFETY: as above. The linker calls these after the program's exit handlers.
#[unsafe(link_section = ".fini_array")]
static ON_UNLOAD: extern "C" fn() = on_unload;

extern "C" fn on_unload() {
    hidden::report();
    intrusive::finish();
    // The exit handler is registered only once the process has used a device.
    collector::stop();
    if let Some(session) = Session::running() {
        if Thread::current().is_none_or(Thread::check_end) {
            write_last_records(session);
        }
        race_detector::ignoring(|| _ = catch_unwind(AssertUnwindSafe(|| session.log.close())));
    }
}

fn write_last_records(session: &Session) {
    if let Some(thread) = CONFIG.samples.then(Thread::get).flatten() {
        thread.untraced(|| session.write_counts(&thread.writer));
    }
    let workers = &session.state.devices.workers;
    if let Some(thread) = workers.are_known().then(Thread::get).flatten() {
        thread.untraced(|| workers.write(&thread.writer));
    }
}

extern "C" fn forked() {
    Session::forget();
    Thread::forget_all();
    collector::forget();
    hidden::forget();
    intrusive::forget();
}
