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
const PACKAGE_FOLDERS: [&str; 10] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib-dynload/",
    "/registry/src/",
    "/git/checkouts/",
    "/rustlib/src/",
    "/include/c++/",
    "/include/python3",
    "/include/CL/",
    "/vcpkg_installed/",
];

/// The folders in which projects keep others' code, with a folder for each package. A program may be such a package.
const VENDOR_FOLDERS: [&str; 3] = ["/boost/", "/_deps/", "/third_party/"];

const HEADERS: [&str; 3] = [".h", ".hpp", ".ipp"];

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
            false if is_of_conda || is_installed(&path.to_string_lossy(), || "") => Self::Installed,
            false => Self::Local,
        }
    }

    /// `main_file` gives the source file of the module's `main`, or nothing.
    pub fn is_own<'a>(&self, frame: &StackFrame, main_file: impl Fn() -> &'a str) -> bool {
        match (self, frame.file.as_str()) {
            (Self::Installed, _) | (Self::Local, "") => false,
            (Self::Program, "") => !LIBRARY_FUNCTIONS.iter().any(|start| frame.function.starts_with(start)),
            (_, file) => !is_installed(file, main_file) && !BINDINGS.iter().any(|name| file.ends_with(name)),
        }
    }
}

fn is_installed<'a>(path: &str, main_file: impl Fn() -> &'a str) -> bool {
    let is_another_package = |(at, folder): (usize, &str)| {
        let inside = at + folder.len();
        let package = &path[..path[inside..].find('/').map_or(inside, |length| inside + length + 1)];
        // A `main` in a header is that of a test framework.
        !main_file().starts_with(package) || HEADERS.iter().any(|end| main_file().ends_with(end))
    };
    SYSTEM_FOLDERS.iter().any(|start| path.starts_with(start))
        || PACKAGE_FOLDERS.iter().any(|part| path.contains(part))
        || VENDOR_FOLDERS.iter().flat_map(|folder| path.match_indices(folder)).any(is_another_package)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_own(file: &str, main_file: &str) -> bool {
        Ownership::Program.is_own(&StackFrame { file: file.into(), ..StackFrame::default() }, || main_file)
    }

    #[test]
    fn a_folder_called_cl_may_have_the_programs_own_code() {
        assert!(is_own("/home/a/app/src/CL/blur.c", ""));
        assert!(!is_own("/home/a/app/CL/opencl.hpp", ""));
        assert!(!is_own("/home/a/sdk/include/CL/Utils/Context.hpp", ""));
    }

    #[test]
    fn of_the_packages_in_a_vendor_folder_the_one_with_main_is_the_program() {
        let main_file = "/a/third_party/app/src/main.c";
        assert!(is_own("/a/third_party/app/lib/blur.c", main_file));
        assert!(!is_own("/a/third_party/application/blur.c", main_file));
        assert!(!is_own("/a/third_party/app/third_party/blas/gemm.c", main_file));
        assert!(!is_own("/a/third_party/include/blas.h", "/a/third_party/include/doctest.h"));
    }
}
