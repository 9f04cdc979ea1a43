//! Bodies for naked functions, which do what stable Rust cannot express.
//!
//! - `pass_return_address!(target)` calls `target(address)`, with the address to which it will return.
//!   In a function of one argument, `pass_return_address!(argument, target)` calls `target(argument, address)`.
//! - `pass_argument_list!(target)` is a C function `(first, ...)` of pointers. It calls `target(first, rest)`,
//!   having stored those that came in registers just below those that came on the stack, to make one array.
//! - `jump_to_result!(target)` calls `target`, and jumps to the address that this returns. Both find the first three
//!   arguments as they came, and the function at that address the return address too.

#[cfg(target_arch = "x86_64")]
macro_rules! pass_return_address {
    ($target:path) => {
        std::arch::naked_asm!("mov rdi, [rsp]", "jmp {}", sym $target)
    };
    ($argument:ident, $target:path) => {
        std::arch::naked_asm!("mov rsi, [rsp]", "jmp {}", sym $target)
    };
}

#[cfg(target_arch = "x86_64")]
macro_rules! pass_argument_list {
    ($target:path) => {
        std::arch::naked_asm!(
            // The return address lies in between, and moves below the array for the time of the call.
            "pop r11",
            "push r9", "push r8", "push rcx", "push rdx", "push rsi",
            "mov rsi, rsp",
            "push r11",
            "call {}",
            "pop r11",
            "add rsp, 40",
            "push r11",
            "ret",
            sym $target,
        )
    };
}

#[cfg(target_arch = "x86_64")]
macro_rules! jump_to_result {
    ($target:path) => {
        std::arch::naked_asm!(
            "push rdi", "push rsi", "push rdx",
            "call {}",
            "pop rdx", "pop rsi", "pop rdi",
            "jmp rax",
            sym $target,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! pass_return_address {
    ($target:path) => {
        std::arch::naked_asm!("mov x0, x30", "b {}", sym $target)
    };
    ($argument:ident, $target:path) => {
        std::arch::naked_asm!("mov x1, x30", "b {}", sym $target)
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! pass_argument_list {
    ($target:path) => {
        std::arch::naked_asm!(
            "stp x6, x7, [sp, #-16]!",
            "stp x4, x5, [sp, #-16]!",
            "stp x2, x3, [sp, #-16]!",
            "stp x30, x1, [sp, #-16]!",
            "add x1, sp, #8",
            "bl {}",
            "ldr x30, [sp], #64",
            "ret",
            sym $target,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump_to_result {
    ($target:path) => {
        std::arch::naked_asm!(
            "stp x0, x1, [sp, #-16]!",
            "stp x2, x30, [sp, #-16]!",
            "bl {}",
            "mov x16, x0",
            "ldp x2, x30, [sp], #16",
            "ldp x0, x1, [sp], #16",
            "br x16",
            sym $target,
        )
    };
}

pub(crate) use {jump_to_result, pass_argument_list, pass_return_address};
