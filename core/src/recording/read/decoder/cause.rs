//! Words for the `errno` that kept a process from recording.

use crate::recording::format::live::OUT_OF_REACH;

pub fn cause(errno: u64) -> String {
    if errno == OUT_OF_REACH {
        "out of the interceptor's reach".into()
    } else if cfg!(target_os = "linux") {
        std::io::Error::from_raw_os_error(errno as i32).to_string()
    } else {
        // In a browser, the standard library calls every error a success.
        format!("error {errno} of Linux")
    }
}
