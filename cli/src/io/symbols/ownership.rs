//! Tells the program's own native code from that of its libraries.

use clscope_core::StackFrame;
use clscope_core::recording::format::stacks::Module;

use super::files::path_of;

/// How the paths of the system's libraries and headers begin, and those of Rust's standard library.
const SYSTEM_FOLDERS: [&str; 9] = [
    "/lib/",
    "/lib64/",
    "/usr/lib",
    "/usr/include/",
    "/usr/local/lib",
    "/usr/local/include/",
    "/nix/store/",
    "/rustc/",
    "/rust/deps/",
];

/// Parts of the paths of packages and of wrappers that are only headers, wherever they are kept.
const PACKAGE_FOLDERS: [&str; 13] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib-dynload/",
    "/registry/src/",
    "/git/checkouts/",
    "/rustlib/src/",
    "/include/c++/",
    "/include/python3",
    "/include/CL/",
    "/boost/",
    "/_deps/",
    "/third_party/",
    "/vcpkg_installed/",
];

/// The C++ bindings of OpenCL, which projects often copy.
const BINDINGS: [&str; 3] = ["/cl.hpp", "/cl2.hpp", "/opencl.hpp"];

/// How the names of library functions begin that are compiled into a program, for frames that have no file.
const LIBRARY_FUNCTIONS: [&str; 8] = ["_start", "std::", "core::", "alloc::", "cl::", "boost::", "__", "<"];

/// Whose code a module has.
pub enum Ownership {
    /// The executable, which is the program wherever it is installed.
    Program,
    /// A library that no package manager seems to have installed. Those parts are the user's that have lines.
    Local,
    Installed,
}

impl Ownership {
    pub fn of(module: &Module) -> Self {
        let path = path_of(&module.path);
        let is_of_conda = path.ancestors().nth(2).is_some_and(|prefix| prefix.join("conda-meta").is_dir());
        match module.is_program {
            true => Self::Program,
            false if is_of_conda || is_installed(&path.to_string_lossy()) => Self::Installed,
            false => Self::Local,
        }
    }

    pub fn is_own(&self, frame: &StackFrame) -> bool {
        match (self, frame.file.as_str()) {
            (Self::Installed, _) | (Self::Local, "") => false,
            (Self::Program, "") => !LIBRARY_FUNCTIONS.iter().any(|start| frame.function.starts_with(start)),
            (_, file) => !is_installed(file) && !BINDINGS.iter().any(|name| file.ends_with(name)),
        }
    }
}

fn is_installed(path: &str) -> bool {
    SYSTEM_FOLDERS.iter().any(|start| path.starts_with(start))
        || PACKAGE_FOLDERS.iter().any(|part| path.contains(part))
}

#[test]
fn a_folder_called_cl_may_have_the_programs_own_code() {
    let is_own =
        |file: &str| Ownership::Program.is_own(&StackFrame { file: file.into(), ..StackFrame::default() });
    assert!(is_own("/home/a/app/src/CL/blur.c"));
    assert!(!is_own("/home/a/app/CL/opencl.hpp") && !is_own("/home/a/sdk/include/CL/Utils/Context.hpp"));
}
