//! Sets the interceptor's linker flags.

fn main() {
    // Loaders unload their layers at exit, while our thread and exit handler still need the code.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
