//! What a thread is in the middle of, by which a hook knows the calls that are not the program's.

use crate::sys::jumps::stack_address;

/// Three flags, in the low bits of the stack address at which the innermost forwarding or work of ours began.
#[derive(Clone, Copy)]
pub struct Inside(usize);

impl Inside {
    /// The program's own code is running, and has made no call that is still open.
    pub const NOTHING: Self = Self(0);
    /// The thread has left work of ours half done. It counts as forwarding for good, from above every frame.
    pub const GIVEN_UP: Self = Self(!(Self::OURS | Self::OPEN_CALL));
    /// A recorded call has not returned yet.
    const OPEN_CALL: usize = 1;
    /// The code that is running is a loader's, a layer's or a driver's, to which we have forwarded a call.
    const FORWARDING: usize = 2;
    /// The code that is running is ours, or answers a query of ours.
    const OURS: usize = 4;

    /// The state while the calling function forwards a call that it records.
    #[inline(always)]
    pub fn recorded_call() -> Self {
        Self(stack_address() | Self::FORWARDING | Self::OPEN_CALL)
    }

    /// The same for a call that gets no record.
    #[inline(always)]
    pub fn unrecorded_call(self) -> Self {
        Self(stack_address() | Self::FORWARDING | (self.0 & Self::OPEN_CALL))
    }

    /// The state while the calling function does work of our own.
    #[inline(always)]
    pub fn ours(self) -> Self {
        Self(stack_address() | Self::OURS | (self.0 & Self::OPEN_CALL))
    }

    /// The state while a callback of the program runs.
    pub fn in_callback(self) -> Self {
        if self.is_given_up() { self } else { Self(self.0 & Self::OPEN_CALL) }
    }

    pub fn is_given_up(self) -> bool {
        self.0 == Self::GIVEN_UP.0
    }

    /// Whether a call that is made now is not the program's, and so is only to be forwarded.
    #[inline(always)]
    pub fn is_untraced(self) -> bool {
        self.0 & (Self::FORWARDING | Self::OURS) != 0
    }

    #[inline(always)]
    pub fn has_open_call(self) -> bool {
        self.0 & Self::OPEN_CALL != 0
    }

    #[inline(always)]
    pub fn is_ours(self) -> bool {
        self.0 & Self::OURS != 0
    }

    /// Where on the stack the untraced code began, if any is running.
    pub fn stack_address(self) -> Option<usize> {
        self.is_untraced().then_some(self.0 & !(Self::OPEN_CALL | Self::FORWARDING | Self::OURS))
    }
}
