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

/// The tokens in the body of the function with this name.
pub fn body<'a>(source: &'a str, function: &str) -> Vec<&'a str> {
    let (tokens, mut body) = (tokens(source), Vec::new());
    for at in (0..tokens.len()).filter(|&at| tokens[at..].starts_with(&[function, "("])) {
        let mut rest = split_brackets(&tokens[at + 1..]).1;
        while let ["__attribute__", attribute @ ..] = rest {
            rest = split_brackets(attribute).1;
        }
        if rest.starts_with(&["{"]) {
            body.extend(split_brackets(rest).0);
        }
    }
    body
}

/// Whether a pointer is used, and only as the target of atomic updates, or of macros that are named like those.
pub fn is_only_updated_atomically(body: &[&str], pointer: &str) -> bool {
    let is_update = |name: &str| {
        let name = name.to_lowercase();
        // The order of two of these decides the result.
        let replaces = ["_xchg", "_exchange", "_store", "_init"].iter().any(|word| name.contains(word));
        (name.starts_with("atomic") || name.starts_with("atom_")) && (!replaces || name.contains("compare"))
    };
    let is_target = |at: usize| {
        let mut before = &body[..at];
        loop {
            before = match before {
                [.., name, "("] if is_word(name) => return is_update(name),
                [rest @ .., "(" | "&"] => rest,
                [rest @ .., "*", ")"] => &rest[..rest.iter().rposition(|&token| token == "(").unwrap_or(0)],
                _ => return false,
            };
        }
    };
    body.contains(&pointer) && (0..body.len()).filter(|&at| body[at] == pointer).all(is_target)
}

#[test]
fn a_pointer_is_atomic_only_if_its_kernel_does_nothing_else_with_it() {
    let is_atomic = |code: &str| {
        let source = format!(
            "#define SAFE 1\nvoid k(int *x); void other(int *x) {{ k(x); *x = 1; }}\n\
             KERNEL void k(int *x) __attribute__((a(1))) {{ {code} }}"
        );
        is_only_updated_atomically(&body(&without_dead_branches(&source), "k"), "x")
    };
    for code in [
        "if (1) { ATOMIC_ADD(&x[y[0]], *y); } /* x[0] = 1; */",
        "atom_inc(x + 1); atomic_cmpxchg((volatile global uint *)&(x[2]), 0, 1);",
        "\n#ifdef SAFE\natomic_inc(x);\n#else\n++*x;\n#endif\n",
    ] {
        assert!(is_atomic(code), "{code}");
    }
    for code in [
        "",
        "atomic_inc(x); x[1] = 2;",
        "atomic_inc(h + x[0]);",
        "atomic_xchg(x, 1);",
        "\n#ifdef FAST\natomic_inc(x);\n#else\n++*x;\n#endif\n",
    ] {
        assert!(!is_atomic(code), "{code}");
    }
}
