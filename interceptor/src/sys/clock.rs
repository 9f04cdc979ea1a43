//! The host's clocks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static COUNTS_CYCLES: AtomicBool = AtomicBool::new(false);

/// Switches to the cycle counter if the kernel keeps time by it, which it does only while the counter
/// is steady and agrees between cores.
pub fn choose() {
    let source = std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    COUNTS_CYCLES.store(source.is_ok_and(|name| name == b"tsc\n"), Relaxed);
}

/// The cycle counter, or the monotonic clock where that is unsound.
#[inline]
pub fn tick() -> u64 {
    #[cfg(target_arch = "x86_64")]
    if COUNTS_CYCLES.load(Relaxed) {
        // SAFETY: every x86-64 processor has the instruction, and the kernel uses it too.
        return unsafe { std::arch::x86_64::_rdtsc() };
    }
    monotonic_tick()
}

/// Where there is a cycle counter, the hooks' code should run straight through its reading.
#[cfg_attr(target_arch = "x86_64", cold, inline(never))]
fn monotonic_tick() -> u64 {
    now_ns(libc::CLOCK_MONOTONIC)
}

#[inline(never)]
pub fn now_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The monotonic time as of the kernel's last timer interrupt, which is quicker to read than the cycle counter.
#[inline(always)]
pub fn coarse_ns() -> u64 {
    now_ns(libc::CLOCK_MONOTONIC_COARSE)
}

/// The step of [`coarse_ns`], 1 to 10 ms.
pub fn coarse_step_ns() -> u64 {
    let mut step = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &mut step) };
    step.tv_nsec as u64
}

/// A number that changes when the machine is booted, and the monotonic clock starts again; 0 if there is none.
pub fn boot_id() -> u64 {
    std::fs::read("/proc/sys/kernel/random/boot_id").map_or(0, |id| xxhash_rust::xxh3::xxh3_64(&id))
}

/// A tick and the monotonic time at it: the closest of a few tries, since one may be interrupted.
pub fn pair() -> (u64, u64) {
    let tries = [(); 3].map(|()| (tick(), now_ns(libc::CLOCK_MONOTONIC), tick()));
    let closest = tries.into_iter().min_by_key(|(before, _, after)| after.wrapping_sub(*before));
    closest.map_or((0, 0), |(before, ns, after)| (before.midpoint(after), ns))
}
