//! The thread-local pointer to a thread's struct, which every hook reads first.
//!
//! In a shared library, a Rust thread-local costs a call into the dynamic linker. On x86-64 this one uses
//! the initial-exec model instead, which is two loads. Rust has no stable way to ask for that.

pub use self::slot::{get, set};

#[cfg(target_arch = "x86_64")]
mod slot {
    use std::arch::{asm, global_asm};

    use crate::thread::Thread;

    global_asm!(
        ".pushsection .tbss.clscope_thread, \"awT\", @nobits",
        ".balign 8",
        ".globl clscope_thread",
        ".hidden clscope_thread",
        "clscope_thread: .zero 8",
        ".popsection",
    );

    #[inline(always)]
    pub fn get() -> Option<&'static Thread> {
        let thread: *const Thread;
        // SAFETY: this loads the thread's copy of the word above, which is 0 or what `set` was given.
        unsafe {
            asm!(
                "mov {0}, [rip + clscope_thread@GOTTPOFF]",
                "mov {0}, fs:[{0}]",
                out(reg) thread,
                options(nostack, readonly, preserves_flags),
            );
            thread.as_ref()
        }
    }

    pub fn set(thread: Option<&'static Thread>) {
        // SAFETY: this stores to the thread's copy of the word above.
        unsafe {
            asm!(
                "mov {0}, [rip + clscope_thread@GOTTPOFF]",
                "mov fs:[{0}], {1}",
                out(reg) _,
                in(reg) thread.map_or(std::ptr::null(), std::ptr::from_ref),
                options(nostack, preserves_flags),
            );
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod slot {
    use std::cell::Cell;

    use crate::thread::Thread;

    thread_local! {
        static THREAD: Cell<Option<&'static Thread>> = const { Cell::new(None) };
    }

    #[inline(always)]
    pub fn get() -> Option<&'static Thread> {
        THREAD.get()
    }

    pub fn set(thread: Option<&'static Thread>) {
        THREAD.set(thread);
    }
}
