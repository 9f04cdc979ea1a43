//! The `clscope` binary.

fn main() -> std::process::ExitCode {
    clscope::main()
}
