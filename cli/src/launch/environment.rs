//! Makes the environment that loads the interceptor into a program.

use std::env::var_os;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use clscope_core::recording::format::{
    ASAN_OPTION, LIBRARY_PREFIX, NEEDS_VARIABLE, PATH_VARIABLE, RING_VARIABLE, WINDOW_VARIABLE,
};
use clscope_core::{Needs, Result, Window};

use super::unpack::{layer_of, unpack};

/// The variables under which a program appends what `needs` asks for, within `window`, to `recording`.
/// If that does not exist yet, it becomes a ring of `ring_bytes`.
pub fn variables(
    recording: &Path,
    ring_bytes: Option<u64>,
    needs: Needs,
    window: &Window,
) -> Result<Vec<(&'static str, OsString)>> {
    let interceptor = unpack()?;
    Ok(vec![
        (PATH_VARIABLE, std::path::absolute(recording)?.into()),
        (RING_VARIABLE, ring_bytes.map(|bytes| bytes.to_string()).unwrap_or_default().into()),
        (NEEDS_VARIABLE, needs.bits().to_string().into()),
        (WINDOW_VARIABLE, window.to_string().into()),
        ("LD_PRELOAD", extended("LD_PRELOAD", interceptor.as_os_str())),
        ("OPENCL_LAYERS", extended("OPENCL_LAYERS", layer_of(&interceptor).as_os_str())),
        ("ASAN_OPTIONS", extended("ASAN_OPTIONS", ASAN_OPTION.as_ref())),
    ])
}

/// The variables that make OpenCV and PyOpenCL build from source, as far as the user has not set them. With
/// their caches they load binaries, which can be neither edited nor moved to another device.
pub fn without_binary_caches() -> impl Iterator<Item = (&'static str, &'static str)> {
    let settings = [("OPENCV_OPENCL_CACHE_ENABLE", "0"), ("PYOPENCL_NO_CACHE", "1")];
    settings.into_iter().filter(|(name, _)| var_os(name).is_none())
}

/// The user's list in this variable, followed by `item`. The libraries of any outer clscope are left out, since
/// they would record into the same file.
fn extended(variable: &str, item: &OsStr) -> OsString {
    let is_ours = |other: &OsStr| {
        let file_name = Path::new(other).file_name().unwrap_or_default();
        other == item || file_name.as_bytes().starts_with(LIBRARY_PREFIX.as_bytes())
    };
    let earlier = var_os(variable).unwrap_or_default();
    let is_separator = |&byte: &u8| byte == b':' || (byte == b' ' && variable == "LD_PRELOAD");
    let items = earlier.as_bytes().split(is_separator).map(OsStr::from_bytes);
    let items: Vec<_> = items.filter(|other| !other.is_empty() && !is_ours(other)).chain([item]).collect();
    items.join(OsStr::new(":"))
}
