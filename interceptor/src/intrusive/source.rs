//! Reads a kernel's source as far as that is possible without its macros.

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

/// The tokens in the body of the function with this name, with every branch of an `#if`.
pub fn body<'a>(source: &'a str, function: &str) -> Vec<&'a str> {
    let tokens = tokens(source);
    let uses = (0..tokens.len()).filter(|&at| tokens[at..].starts_with(&[function, "("]));
    let definitions =
        uses.map(|at| split_brackets(&tokens[at + 1..]).1).filter(|rest| rest.starts_with(&["{"]));
    definitions.flat_map(|rest| split_brackets(rest).0).copied().collect()
}

/// Whether some atomic function, or a macro that is named like one, is applied to what a pointer points to.
pub fn has_atomic_on(body: &[&str], pointer: &str) -> bool {
    (0..body.len().saturating_sub(1)).filter(|&at| body[at + 1] == "(").any(|at| {
        let name = body[at].to_lowercase();
        let mut target =
            split_brackets(&body[at + 1..]).0.iter().take_while(|&&token| !matches!(token, "," | "["));
        (name.starts_with("atomic") || name.starts_with("atom_")) && target.any(|&token| token == pointer)
    })
}

#[test]
fn an_atomic_counts_only_for_its_own_kernel_and_pointer() {
    let source = "kernel void a(global int *x, global int *y); void c(void) { a(0, 0); }\n\
        KERNEL void a(global int *x, global int *y) { if (1) { ATOMIC_ADD(&x[y[0]], *y); } /* atom_inc(y) */ }\n\
        kernel void b(global int *x, global int *y) { int atom = 0; x[atom] = atom_inc(y + 1); }";
    let found = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "y"), ("c", "x")]
        .map(|(kernel, pointer)| has_atomic_on(&body(source, kernel), pointer));
    assert_eq!(found, [true, false, false, true, false]);
}
