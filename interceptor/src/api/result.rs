//! What OpenCL functions return, and the errors that they report.

use super::function::Function;
use super::types::*;

/// What an OpenCL function returns.
pub trait Returned: Copy {
    /// The result of a function that no library has.
    fn missing(function: Function) -> Self;

    /// The error that the result itself shows.
    fn error(self) -> cl_int {
        0
    }
}

impl Returned for cl_int {
    #[cold]
    #[inline(never)]
    fn missing(function: Function) -> Self {
        const CL_PLATFORM_NOT_FOUND_KHR: cl_int = -1001;
        if function == Function::clGetPlatformIDs { CL_PLATFORM_NOT_FOUND_KHR } else { CL_INVALID_OPERATION }
    }

    #[inline(always)]
    fn error(self) -> cl_int {
        self
    }
}

impl Returned for *mut c_void {
    fn missing(_: Function) -> Self {
        std::ptr::null_mut()
    }
}

impl Returned for () {
    fn missing(_: Function) {}
}

/// An `errcode_ret` of our own, since the program's may be null.
pub struct ErrorSlot(pub cl_int);

impl ErrorSlot {
    pub const UNSET: Self = Self(cl_int::MAX);

    /// Hands the code on, if the driver gave one and the program wants it.
    ///
    /// # Safety
    /// `wanted` is the program's `errcode_ret`.
    pub unsafe fn deliver(self, wanted: *mut cl_int) -> cl_int {
        if self.0 == Self::UNSET.0 {
            return 0;
        }
        // SAFETY: the driver would have written there too.
        if let Some(wanted) = unsafe { wanted.as_mut() } {
            *wanted = self.0;
        }
        self.0
    }
}
