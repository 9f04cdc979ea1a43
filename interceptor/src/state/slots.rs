//! Arrays in which each handle has a place that it may share with others, so that finding it takes no lock.

use crate::api::Handle;

#[inline(always)]
pub fn slot<T, const N: usize>(slots: &[T; N], handle: Handle) -> &T {
    // Handles differ mostly in their middle bits. All of those change the high bits of this product.
    let hash = (handle.addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    &slots[(hash >> (u64::BITS - N.ilog2())) as usize]
}
