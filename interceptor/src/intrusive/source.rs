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
    let all = all_tokens(source);
    let lines = all.split(|&token| token == "\n");
    lines.flat_map(|line| line.iter().copied().take_while(|&token| token != "#")).collect()
}

/// What stands for each parameter in the definition of a macro.
const PARAMETER: &str = "__parameter";

/// Each macro's name, and the rest of its definition. Parameters lose their names, which mean nothing outside it.
pub fn macros(source: &str) -> Vec<(&str, Vec<&str>)> {
    let all = all_tokens(source);
    let macros = all.split(|&token| token == "\n").filter_map(|line| {
        let ["#", "define", name, rest @ ..] = line else { return None };
        // After a space, a bracket is a part of what the macro stands for.
        let touches_name = |token: &str| token.as_ptr() == name.as_bytes().as_ptr_range().end;
        let has_parameters = rest.first().is_some_and(|&next| next == "(" && touches_name(next));
        let list = if has_parameters { split_brackets(rest).0 } else { &[] };
        let renamed = rest.iter().map(|&it| if is_word(it) && list.contains(&it) { PARAMETER } else { it });
        Some((*name, renamed.collect()))
    });
    macros.collect()
}

/// Words, single marks and the ends of lines, without comments and literals of text.
fn all_tokens(source: &str) -> Vec<&str> {
    let (mut rest, mut tokens) = (source, Vec::new());
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest[2..].find(end).map_or(rest.len(), |at| 2 + at + end.len());
        let (length, is_token) = match first {
            '/' if rest.starts_with("/*") => (through("*/"), false),
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '\\' if rest[1..].starts_with(['\r', '\n']) => (rest.find('\n').map_or(1, |at| at + 1), false),
            '"' | '\'' => (literal_length(rest, first), false),
            '\n' => (1, true),
            _ if is_in_word(first) => (rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        tokens.extend(is_token.then_some(&rest[..length]));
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

/// What a token adds to the depth of brackets.
pub fn depth_change(token: &str) -> i32 {
    i32::from(matches!(token, "(" | "[" | "{")) - i32::from(matches!(token, ")" | "]" | "}"))
}

/// The tokens up to the bracket that closes the first, and those behind it.
pub fn split_brackets<'a, 'b>(tokens: &'a [&'b str]) -> (&'a [&'b str], &'a [&'b str]) {
    let mut depth = 0;
    let last = tokens.iter().position(|&token| {
        depth += depth_change(token);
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
pub fn definitions<'a, 'b>(
    tokens: &'a [&'b str],
    function: &str,
) -> impl Iterator<Item = [&'a [&'b str]; 2]> {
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
