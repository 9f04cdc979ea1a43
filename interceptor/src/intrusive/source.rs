//! Reads a kernel's source as far as that is possible without expanding its macros.

use foldhash::HashSet;

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(is_in_word)
}

/// Words and single marks, without comments, literals of text and directives.
pub fn tokens(source: &str) -> Vec<&str> {
    let (mut rest, mut tokens, mut in_directive) = (source, Vec::new(), false);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest[2..].find(end).map_or(rest.len(), |at| 2 + at + end.len());
        let (length, is_token) = match first {
            '/' if rest.starts_with("/*") => (through("*/"), false),
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '\\' if rest[1..].starts_with(['\r', '\n']) => (rest.find('\n').map_or(1, |at| at + 1), false),
            '"' | '\'' => (literal_length(rest, first), false),
            '#' | '\n' => {
                in_directive = first == '#';
                (1, false)
            }
            _ if is_in_word(first) => (rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        tokens.extend((is_token && !in_directive).then_some(&rest[..length]));
        rest = &rest[length..];
    }
    tokens
}

/// A quote that is never closed, as in the text of an `#error`, ends with its line.
fn literal_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    for (at, letter) in text.char_indices().skip(1) {
        match letter {
            '\n' if !is_escaped => return at,
            _ if letter == quote && !is_escaped => return at + 1,
            _ => is_escaped = letter == '\\' && !is_escaped,
        }
    }
    text.len()
}

/// The tokens up to the bracket that closes the first, and those behind it.
fn split_brackets<'a, 'b>(tokens: &'a [&'b str]) -> (&'a [&'b str], &'a [&'b str]) {
    let mut depth = 0;
    let last = tokens.iter().position(|&token| {
        depth += i32::from(matches!(token, "(" | "[" | "{")) - i32::from(matches!(token, ")" | "]" | "}"));
        depth <= 0
    });
    tokens.split_at(last.map_or(tokens.len(), |last| last + 1))
}

/// Leaves out the branches that no OpenCL compiler takes, as in a header that the host's code includes too. It goes
/// by the macros that are certain to be defined.
pub fn without_dead_branches(source: &str) -> String {
    let mut defined = HashSet::from_iter(["__OPENCL_VERSION__", "__OPENCL_C_VERSION__"]);
    // For each open `#if`, whether its current branch is taken, if that is known.
    let mut branches: Vec<Option<bool>> = Vec::new();
    let mut kept = String::new();
    for line in source.split_inclusive('\n') {
        let words = line.trim_start().strip_prefix('#').map(tokens).unwrap_or_default();
        let words = Vec::from_iter(words.into_iter().filter(|word| !matches!(*word, "(" | ")")));
        let is_certain = branches.iter().all(|branch| *branch == Some(true));
        match (&words[..], branches.last_mut()) {
            (["define", name, ..], _) if is_certain => _ = defined.insert(name),
            (["undef", name], _) => _ = defined.remove(name),
            (["ifdef", name] | ["if", "defined", name], _) if defined.contains(name) => {
                branches.push(Some(true))
            }
            (["ifndef", name] | ["if", "!", "defined", name], _) if defined.contains(name) => {
                branches.push(Some(false))
            }
            (["if", "0"], _) => branches.push(Some(false)),
            (["if" | "ifdef" | "ifndef", ..], _) => branches.push(None),
            (["else" | "elif", ..], Some(branch)) => *branch = (*branch == Some(true)).then_some(false),
            (["endif", ..], _) => _ = branches.pop(),
            _ => {}
        }
        if !branches.contains(&Some(false)) {
            kept += line;
        }
    }
    kept
}

/// The parameters and the body of each definition of the function with this name, in their brackets.
fn definitions<'a, 'b>(tokens: &'a [&'b str], function: &str) -> impl Iterator<Item = [&'a [&'b str]; 2]> {
    (0..tokens.len()).filter(move |&at| tokens[at..].starts_with(&[function, "("])).filter_map(|at| {
        let (parameters, mut rest) = split_brackets(&tokens[at + 1..]);
        while let ["__attribute__", attribute @ ..] = rest {
            rest = split_brackets(attribute).1;
        }
        rest.starts_with(&["{"]).then(|| [parameters, split_brackets(rest).0])
    })
}

/// The tokens in the body of the function with this name.
pub fn body<'a>(tokens: &[&'a str], function: &str) -> Vec<&'a str> {
    definitions(tokens, function).flat_map(|[_, body]| body).copied().collect()
}

/// The function and the index of the argument that starts right behind these tokens, apart from brackets, casts and `&`.
fn argument_behind<'a>(mut before: &[&'a str]) -> Option<(&'a str, usize)> {
    loop {
        before = match before {
            [.., name, "("] if is_word(name) => return Some((name, 0)),
            [.., ","] => break,
            [rest @ .., "(" | "&"] => rest,
            [rest @ .., "*", ")"] => &rest[..rest.iter().rposition(|&token| token == "(")?],
            _ => return None,
        };
    }
    let (mut depth, mut index) = (0, 0);
    for pair in before.windows(2).rev() {
        match pair[1] {
            ")" | "]" | "}" => depth += 1,
            "(" | "[" | "{" if depth == 0 => return Some((pair[0], index)),
            "(" | "[" | "{" => depth -= 1,
            "," if depth == 0 => index += 1,
            _ => {}
        }
    }
    None
}

/// Whether it is an atomic update, or a macro that is named like one.
fn is_atomic_update(function: &str) -> bool {
    let name = function.to_lowercase();
    // The order of two of these decides the result.
    let replaces = ["_xchg", "_exchange", "_store", "_init"].iter().any(|word| name.contains(word));
    (name.starts_with("atomic") || name.starts_with("atom_")) && (!replaces || name.contains("compare"))
}

/// Whether a function uses a pointer, and only as the target of atomic updates, also in the functions that it calls.
pub fn is_only_updated_atomically(tokens: &[&str], function: &str, pointer: &str) -> bool {
    /// A function that calls itself is not valid, but may be in a branch that is never compiled.
    const MOST_NESTED_CALLS: usize = 3;

    fn is_so_in(tokens: &[&str], body: &[&str], pointer: &str, calls_left: usize) -> bool {
        let is_target = |at: usize| match argument_behind(&body[..at]) {
            Some((callee, index)) if is_atomic_update(callee) => index == 0,
            Some((callee, index)) if calls_left > 0 => {
                let mut verdicts = definitions(tokens, callee).map(|[parameters, body]| {
                    let parameter = parameters.split(|&token| token == ",").nth(index);
                    let name = parameter.and_then(|tokens| tokens.iter().rfind(|token| is_word(token)));
                    name.is_some_and(|name| is_so_in(tokens, body, name, calls_left - 1))
                });
                verdicts.next() == Some(true) && verdicts.all(|is_so| is_so)
            }
            _ => false,
        };
        body.contains(&pointer) && (0..body.len()).filter(|&at| body[at] == pointer).all(is_target)
    }
    is_so_in(tokens, &body(tokens, function), pointer, MOST_NESTED_CALLS)
}

#[test]
fn a_pointer_is_atomic_only_if_its_kernel_does_nothing_else_with_it() {
    let is_atomic = |code: &str| {
        let source = format!(
            "#define SAFE 1\nvoid k(int *x); void other(int *x) {{ k(x); *x = 1; }}\n\
             void count(int *p, int i) {{ atomic_inc(&p[i]); }} void both(int *a, int *b) {{ *a = 1; count(b, 0); }}\n\
             void again(int *p) {{ again(p); }}\n\
             KERNEL void k(int *x) __attribute__((a(1))) {{ {code} }}"
        );
        is_only_updated_atomically(&tokens(&without_dead_branches(&source)), "k", "x")
    };
    for code in [
        "if (1) { ATOMIC_ADD(&x[y[0]], *y); } /* x[0] = 1; */",
        "atom_inc(x + 1); atomic_cmpxchg((volatile global uint *)&(x[2]), 0, 1);",
        "count(x, 1); both(y + max(1, 2), (global int *)x);",
        "\n#ifdef SAFE\natomic_inc(x);\n#else\n++*x;\n#endif\n",
    ] {
        assert!(is_atomic(code), "{code}");
    }
    for code in [
        "",
        "atomic_inc(x); x[1] = 2;",
        "atomic_inc(h + x[0]);",
        "atomic_xchg(x, 1);",
        "atomic_add(h, x[0]);",
        "both(x, y);",
        "count(y, x[0]);",
        "again(x);",
        "undefined(x);",
        "\n#ifdef FAST\natomic_inc(x);\n#else\n++*x;\n#endif\n",
    ] {
        assert!(!is_atomic(code), "{code}");
    }
}
