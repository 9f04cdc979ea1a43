//! The library inside the traced program. It forwards OpenCL calls and appends records of them.
//!
//! The program must not be able to tell, so everything here keeps to these rules:
//!
//! - Our own work runs under `Thread::own`, where a panic stops the capture only.
//! - No lock is held across a driver call, since the driver may call back into the program.
//! - What the program's pointers point to is read only once the driver has accepted them, or through
//!   the kernel, which refuses a bad address.
//! - A plain call takes no lock and allocates nothing; an enqueue locks only its own queue.

#![expect(unsafe_code, reason = "this crate is the boundary between a C program and a C driver")]

mod annotate;
mod attach;
mod background;
mod call;
mod clock;
mod current;
mod device;
mod driver;
mod gate;
mod hooks;
mod queue;
mod roles;
mod session;
mod settings;
mod store;
mod table;
mod thread;
mod watch;
mod way;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex. After a panic the capture has stopped, so what it guards need not be exact.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
