//! Finds variables at program scope. They keep their values between launches, and OpenCL cannot read them.
//!
//! Drivers cannot be relied on for this. PoCL 3 and rusticl compile such variables and report none, and Intel's
//! driver counts constants among them. So the driver only says whether to look at the program's own code.

use foldhash::HashSet;
use opencl_sys::*;

use super::launch::Launch;
use super::memory::Access;
use super::program::Origin;
use super::source::{is_word, tokens, without_dead_branches};
use crate::api::driver::version;
use crate::api::{DispatchTable, Driver};

pub enum Variables {
    None,
    /// None was found, but one may hide in a macro or a binary.
    Possible,
    /// The first, by a name such as `the variable count`.
    Found(String),
}

pub fn of(launch: &Launch, access: Access) -> Variables {
    let found = match &launch.program.origin {
        Origin::Il(module) => return in_spirv(module),
        _ if !are_possible(launch, access) => return Variables::None,
        Origin::Source(source) => in_source(&without_dead_branches(&String::from_utf8_lossy(source))),
        Origin::BuiltIn | Origin::Other(_) => None,
    };
    found.map_or(Variables::Possible, |name| Variables::Found(format!("the variable {name}")))
}

fn are_possible(launch: &Launch, access: Access) -> bool {
    let (driver, options) = (Driver::behind(access.table), &launch.program.options);
    if version(&driver.text(DispatchTable::clGetDeviceInfo, access.device, CL_DEVICE_VERSION)) < (2, 0) {
        return false;
    }
    let room = driver.get(DispatchTable::clGetDeviceInfo, access.device, CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE);
    if room.unwrap_or(0usize) == 0 {
        // It claims to have none, which does not keep its compiler from taking them in OpenCL C 2.0 and later.
        return options.contains("-cl-std=") && !options.contains("-cl-std=CL1");
    }
    let (program, name) = (launch.program_handle.get(), CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE);
    // SAFETY: the program and the device are alive, and the driver writes at most the size given.
    let sizes: Vec<usize> = driver.ask(|table, size, value, ret| unsafe {
        table.clGetProgramBuildInfo(program, access.device, name, size, value, ret)
    });
    sizes.iter().any(|&size| size > 0)
}

/// Looks for a variable in global memory that is neither constant nor one of OpenCL's own.
fn in_spirv(module: &[u8]) -> Variables {
    const HEADER_WORDS: usize = 5;
    const OP_VARIABLE: u32 = 59;
    const OP_DECORATE: u32 = 71;
    const BUILT_IN: u32 = 11;
    const CONSTANT: u32 = 22;
    const GLOBAL_MEMORY: u32 = 5;

    let words: Vec<u32> = module.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
    let (mut rest, mut unchanging) = (words.get(HEADER_WORDS..).unwrap_or_default(), HashSet::default());
    while let Some(&head) = rest.first()
        && let Some((instruction, following)) = rest.split_at_checked((head as usize >> 16).max(1))
    {
        // A module has its decorations in front of its variables.
        match (head & 0xffff, &instruction[1..]) {
            (OP_DECORATE, &[id, BUILT_IN | CONSTANT, ..]) => _ = unchanging.insert(id),
            (OP_VARIABLE, &[_, id, GLOBAL_MEMORY, ..]) if !unchanging.contains(&id) => {
                return Variables::Found("a variable".into());
            }
            _ => {}
        }
        rest = following;
    }
    Variables::None
}

/// The name of the first variable that is declared outside functions, or as `static` inside one. Macros are not
/// expanded.
fn in_source(source: &str) -> Option<String> {
    // The statement so far, with each outermost pair of brackets reduced to its first.
    let (mut outer, mut depth) = (Vec::new(), 0usize);
    let tokens = tokens(source);
    for (index, &token) in tokens.iter().enumerate() {
        let declared = match token {
            "(" | "[" | "{" => {
                outer.extend((depth == 0).then_some(token));
                depth += 1;
                None
            }
            ")" | "]" | "}" => {
                depth = depth.saturating_sub(1);
                let is_end_of_function = depth == 0 && outer.ends_with(&["(", "{"]) && !outer.contains(&"=");
                if is_end_of_function {
                    outer.clear();
                }
                None
            }
            "static" if depth > 0 && tokens[index - 1] != "[" => {
                // Qualifiers may stand on either side of the word.
                let start = tokens[..index].iter().rposition(|it| !is_word(it)).map_or(0, |at| at + 1);
                variable_in(tokens[start..].split(|&it| it == ";").next().unwrap_or_default())
            }
            ";" if depth == 0 => variable_in(&std::mem::take(&mut outer)),
            _ => {
                outer.extend((depth == 0).then_some(token));
                None
            }
        };
        if declared.is_some() {
            return declared;
        }
    }
    None
}

/// The name that a statement declares, unless that is of a type, a function or a constant.
fn variable_in(statement: &[&str]) -> Option<String> {
    let mut head = statement.split(|&token| matches!(token, "=" | "[" | ",")).next()?;
    while let [start @ .., "__attribute__", "("] = head {
        head = start;
    }
    let [qualifiers @ .., name] = head else { return None };
    // Portable sources spell `constant` by macros such as `CONSTANT_AS`.
    let is_unchanging =
        |word: &&str| matches!(*word, "typedef" | "sampler_t") || word.to_lowercase().contains("const");
    let names_type = matches!(qualifiers.last(), None | Some(&("struct" | "union" | "enum")));
    (is_word(name) && !names_type && !qualifiers.iter().any(is_unchanging)).then(|| (*name).into())
}

#[test]
fn variables_are_told_from_constants_types_and_functions() {
    let harmless = "#define X \\\n int x;\n// int a;\n/* int b; */ typedef struct { int c; } T; struct S { int d; };\n\
        struct S; enum { E }; constant float t[2] = {1, 2}; CONSTANT_AS int u = 1; const sampler_t s = 0;\n\
        int f(int e); static inline int g(int h[static 4]) { int i; const static int j = 1; printf(\"}\"); }\n";
    assert_eq!(in_source(harmless), None);
    for variable in [
        "global int n;",
        "int n = 1;",
        "volatile __global atomic_int n = ATOMIC_VAR_INIT(0);",
        "float n[4] __attribute__((aligned(16)));",
        "struct { int a; } n;",
        "global float *n, *m;",
        "kernel void k(void) { static global int n; }",
    ] {
        assert_eq!(in_source(&format!("{harmless}{variable}")).as_deref(), Some("n"), "{variable}");
    }
}

#[test]
fn variables_that_only_the_host_has_do_not_count() {
    let found = |source: &str| in_source(&without_dead_branches(source));
    assert_eq!(found("#ifndef __OPENCL_VERSION__\n#if A\nint a;\n#endif\nint b;\n#endif\n"), None);
    assert_eq!(found("#if defined(__OPENCL_C_VERSION__) // device\n#else\nint a;\n#endif\n"), None);
    assert_eq!(found("#if 0\nint a;\n#else\nint n;\n#endif\n").as_deref(), Some("n"));
    assert_eq!(found("#ifndef GUARD\nint n;\n#endif\n").as_deref(), Some("n"));
}
