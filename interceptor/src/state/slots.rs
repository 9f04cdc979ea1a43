//! Arrays in which finding a place takes no lock.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::api::Handle;

/// The place of a handle, which it may share with others.
#[inline(always)]
pub fn slot<T, const N: usize>(slots: &[T; N], handle: Handle) -> &T {
    // Handles differ mostly in their middle bits. All of those change the high bits of this product.
    let hash = (handle.addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    &slots[(hash >> (u64::BITS - N.ilog2())) as usize]
}

/// The index of the place that holds `value`, which takes a free one for good if it is new. A free place holds 0.
pub fn place_of(places: &[AtomicUsize], value: usize) -> Option<usize> {
    places.iter().position(|place| match place.load(SeqCst) {
        0 => place.compare_exchange(0, value, SeqCst, SeqCst).err().is_none_or(|other| other == value),
        held => held == value,
    })
}

/// How many values of a kind, such as callbacks, can have a wrapper of their own. That finds its value by its slot.
pub const SLOTS: usize = 16;

/// The index of the slot that holds `value`, which takes a free one for good if it is new.
#[inline]
pub fn slot_of<T: Copy + PartialEq>(slots: &[OnceLock<T>; SLOTS], value: T) -> Option<usize> {
    slots.iter().position(|slot| *slot.get_or_init(|| value) == value)
}

/// Is `$wrapper::<SLOT>` for the slot of `$value` among `$slots`, if it has or gets one.
macro_rules! own_wrapper {
    ($value:expr, $slots:ident, $wrapper:ident) => {
        own_wrapper!($value, $slots, $wrapper, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($value:expr, $slots:ident, $wrapper:ident, $($slot:literal)*) => {
        $crate::state::slots::slot_of(&$slots, $value).map(|slot| (&const { [$($wrapper::<$slot>),*] })[slot])
    };
}
pub(crate) use own_wrapper;
