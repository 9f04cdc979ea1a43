//! Tells the compiler which way a hook usually takes.
//!
//! A driver's call pushes our code out of the processor's nearest caches. So a hook's time goes by how many lines of
//! code it touches and how often it jumps, and its usual way should run straight through.

/// Marks the branch that calls it as seldom taken, like `std::hint::cold_path` of later versions of Rust. The call
/// itself is optimised away, but if it were inlined the mark would go first.
#[cold]
#[inline(never)]
pub fn seldom() {}

/// The condition, which is seldom true.
#[inline(always)]
pub fn is_seldom(condition: bool) -> bool {
    if condition {
        seldom();
    }
    condition
}
