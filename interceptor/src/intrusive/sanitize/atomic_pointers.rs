//! Tells from a program's text which pointers a kernel uses only for atomic updates. In doubt, it says no.

use std::collections::{BTreeMap, BTreeSet};

use crate::intrusive::source::{body, definitions, depth_change, is_word, macros, split_brackets, tokens};

/// Through how many calls and copies a pointer is followed. Those may go in a circle.
const MOST_STEPS: usize = 5;

pub struct ProgramText<'a> {
    pub tokens: Vec<&'a str>,
    /// The definitions of each macro, without its name.
    macros: BTreeMap<&'a str, Vec<Vec<&'a str>>>,
}

/// A function's body, and the definitions of the macros that it comes to.
struct Function<'a> {
    body: &'a [&'a str],
    macros: Vec<&'a Vec<&'a str>>,
}

impl Function<'_> {
    /// The body, followed by each macro that names the pointer, as `#define AT(i) x[i]` does with `x`.
    fn text_for(&self, pointer: &str) -> Vec<&str> {
        let mut text = self.body.to_vec();
        for definition in &self.macros {
            let is_member = |at: usize| matches!(definition[..at], [.., "."] | [.., "-", ">"]);
            if (0..definition.len()).any(|at| definition[at] == pointer && !is_member(at)) {
                text.push(";");
                text.extend(*definition);
            }
        }
        text
    }
}

impl<'a> ProgramText<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, definition) in macros(source) {
            by_name.entry(name).or_default().push(definition);
        }
        Self { tokens: tokens(source), macros: by_name }
    }

    /// For each of the pointers, whether a kernel uses it, and only as the target of atomic updates. The same must hold
    /// for its copies, and in the functions that get it.
    pub fn atomics<'b>(&self, kernel: &str, pointers: impl IntoIterator<Item = &'b str>) -> Vec<bool> {
        let body = body(&self.tokens, kernel);
        let kernel = self.function(&body);
        pointers.into_iter().map(|pointer| self.is_atomic_in(&kernel, pointer, MOST_STEPS)).collect()
    }

    fn function<'b>(&'b self, body: &'b [&'b str]) -> Function<'b> {
        let (mut words, mut seen, mut macros) = (body.to_vec(), BTreeSet::new(), Vec::new());
        while let Some(word) = words.pop() {
            for definition in self.macros.get(word).filter(|_| seen.insert(word)).into_iter().flatten() {
                // Words that are joined by `##` may name any macro.
                if definition.windows(2).any(|pair| pair == ["#", "#"]) {
                    return Function { body, macros: self.macros.values().flatten().collect() };
                }
                words.extend(definition);
                macros.push(definition);
            }
        }
        Function { body, macros }
    }

    fn is_atomic_in(&self, function: &Function<'_>, pointer: &str, steps_left: usize) -> bool {
        let text = &function.text_for(pointer);
        let is_use =
            |&at: &usize| text[at] == pointer && !is_set(text, at) && copy_of(text, at) != Some(pointer);
        let leads_to_updates = |at| match copy_of(text, at) {
            Some(copy) => steps_left > 0 && self.is_atomic_in(function, copy, steps_left - 1),
            None => Argument::at(text, at).is_some_and(|it| self.is_target(&it, steps_left)),
        };
        let mut uses = (0..text.len()).filter(is_use).peekable();
        uses.peek().is_some() && uses.all(leads_to_updates)
    }

    fn is_target(&self, argument: &Argument<'_>, steps_left: usize) -> bool {
        let definitions = Vec::from_iter(definitions(&self.tokens, argument.function));
        // An update of a float first reads the old value plainly, or is assembly. So there the name has to do.
        if is_named_like_an_update(argument.function) && argument.index == 0 {
            let may_be_atomic = |word: &&str| word.starts_with("atom") || word.contains("asm");
            return definitions.iter().all(|[_, body]| body.iter().any(may_be_atomic));
        }
        let keeps_it_atomic = |[parameters, body]: &[&[&str]; 2]| {
            let parameters = items(parameters);
            // If a directive hides some, the numbers differ.
            parameters.len() == argument.count
                && pointer_name(parameters[argument.index])
                    .is_some_and(|name| self.is_atomic_in(&self.function(body), name, steps_left - 1))
        };
        let is_function = !definitions.is_empty() && !self.macros.contains_key(argument.function);
        is_function && steps_left > 0 && definitions.iter().all(keeps_it_atomic)
    }
}

/// The tokens before the one `at`, without the brackets, casts and `&` that belong to it.
fn before_operand<'a, 'b>(body: &'a [&'b str], at: usize) -> Option<&'a [&'b str]> {
    let mut before = &body[..at];
    loop {
        before = match before {
            [.., name, "("] if is_word(name) => return Some(before),
            [rest @ .., "(" | "&"] => rest,
            [rest @ .., "*", ")"] => &rest[..rest.iter().rposition(|&token| token == "(")?],
            _ => return Some(before),
        };
    }
}

/// Whether the pointer `at` is only declared or moved there, as by `int *p = …` or `p += 4`.
fn is_set(body: &[&str], at: usize) -> bool {
    let is_qualifier = |token: &&str| ["const", "restrict", "__restrict", "volatile"].contains(token);
    let before =
        body[..at].iter().rposition(|token| !is_qualifier(token)).map_or(&[][..], |last| &body[..=last]);
    match (before, &body[at + 1..]) {
        ([.., kind, "*"], ["=" | ";", ..]) => is_word(kind) && !["else", "do", "return"].contains(kind),
        ([.., ";" | "{" | "}"], ["=", next, ..]) => *next != "=",
        ([.., ";" | "{" | "}"], ["+" | "-", "=", ..]) => true,
        _ => false,
    }
}

/// The pointer that is set to the one `at`, or to a place in its memory, as by `p = x + 4` or `p = &x[4]`.
fn copy_of<'a>(body: &[&'a str], at: usize) -> Option<&'a str> {
    let before @ [.., copy, "="] = before_operand(body, at)? else { return None };
    let is_read =
        matches!(body[at + 1..], ["[", ..] | ["-", ">", ..]) && !body[before.len()..at].contains(&"&");
    (is_set(body, before.len() - 2) && !is_read).then_some(copy)
}

/// One of the `count` arguments of a call.
struct Argument<'a> {
    function: &'a str,
    index: usize,
    count: usize,
}

impl<'a> Argument<'a> {
    /// The one that starts with the token `at`.
    fn at(body: &[&'a str], at: usize) -> Option<Self> {
        let before = before_operand(body, at)?;
        if !matches!(before, [.., "(" | ","]) {
            return None;
        }
        let mut depth = 0;
        let opening = before.iter().rposition(|token| {
            depth += depth_change(token);
            depth > 0
        })?;
        let (function, arguments) =
            (body[opening.checked_sub(1)?], items(split_brackets(&body[opening..]).0));
        let index = items(&body[opening..=at]).len() - 1;
        (index < arguments.len()).then_some(Self { function, index, count: arguments.len() })
    }
}

/// Splits a list that starts with its bracket, at its own commas.
fn items<'a, 'b>(list: &'a [&'b str]) -> Vec<&'a [&'b str]> {
    let mut depth = 0;
    let is_own_comma = |token: &&str| {
        depth += depth_change(token);
        *token == "," && depth == 1
    };
    list.split(is_own_comma).collect()
}

/// The name of a parameter, if that is a pointer or an array.
fn pointer_name<'a>(parameter: &[&'a str]) -> Option<&'a str> {
    let name = parameter.iter().take_while(|&&token| token != "[").filter(|token| is_word(token)).last()?;
    (parameter.contains(&"*") || parameter.contains(&"[")).then_some(name)
}

fn is_named_like_an_update(function: &str) -> bool {
    let name = function.to_lowercase();
    // The order of two of these decides the result.
    let replaces = ["_xchg", "_exchange", "_store", "_init"].iter().any(|word| name.contains(word));
    (name.starts_with("atomic") || name.starts_with("atom_")) && (!replaces || name.contains("compare"))
}

#[test]
fn a_pointer_is_atomic_only_if_its_kernel_does_nothing_else_with_it() {
    const HELPERS: &str = "
        #define SAFE 1
        #define AT(i) \\
            bin[i]
        #define FIRST AT(0)
        #define TALLY(i) atomic_inc(&x[i])
        #define SQUARE(x) ((x) * (x))
        #define WIDTH size.x
        #define BINS (x)
        #define OLD (*(x))
        #define KEEP(n) old##n = x[n]
        #define CLEAR /* All of them,
            in time. */ x[0] = 0
        #define JOIN(a, b) a##b
        #define POINT(bin) { bin = x; }
        #define COUNT(i) atomic_inc( \\
            &x[i])
        void k(int *x); void other(int *x) { k(x); *x = 1; }
        void count(int p[4], int i) { atomic_inc(&p[i]); }
        void both(int *a, int *b) { *a = 1; count(b, 0); }
        void again(int *p) { again(p); }
        void bump(int i, int *p) { atomic_inc(i + p); }
        void atomic_dec_at(int i, int *p) { atomic_dec(p + i); }
        void atomic_add_float(float *p, float v) { float old = *p; atomic_cmpxchg(p, old, old + v); }
        void atomic_add_plain(int *p) { *p += 1; }
        int ticket(int *p) { atomic_inc(p); return *p; }
        int is_last(int *p) { atomic_inc(p); return *p == 64; }
        #ifdef STATS
        void add(int *p) { atomic_inc(p); }
        #else
        #define add(p) ++*(p)
        #endif
        void shifted(
        #ifdef STATS
            int *stats,
        #endif
            int *p) { atomic_inc(stats); *p += 1; }";
    let is_atomic = |code: &str| {
        let source = format!("{HELPERS}\nKERNEL void k(int *x) __attribute__((a(1))) {{ {code} }}");
        ProgramText::new(&crate::intrusive::source::without_dead_branches(&source)).atomics("k", ["x"])[0]
    };
    for code in [
        "if (1) { ATOMIC_ADD(&x[y[0]], *y); } /* x[0] = 1; */",
        "atom_inc(x + 1); atomic_cmpxchg((volatile global uint *)&(x[2]), 0, 1);",
        "count(x, 1); both(y + max(1, 2), (global int *)x);",
        "atomic_add(x, SQUARE(WIDTH));",
        "TALLY(1);",
        "COUNT(1);",
        "atomic_dec(x); TALLY(1);",
        "atomic_dec_at(1, x); atomic_add_float(x, 1);",
        "global int *bin = x + y[0]; atomic_inc(bin);",
        "volatile global uint *const bin = (global uint *)&x[2]; count(bin, 0);",
        "global int *row; row = x + 4; global int *bin = &row[1]; atomic_inc(bin);",
        "global int *bin; bin = x; bin += 4; atomic_inc(bin);",
        "x += 256 * y[0]; x = x + 1; atomic_inc(x);",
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
        "atomic_add_plain(x);",
        "y[0] = ticket(x);",
        "y[0] = is_last(x);",
        "add(x);",
        "shifted(x);",
        "bump(x[0], y);",
        "int i, x;",
        "x += 4;",
        "global int *bin = x + 1; atomic_inc(bin); *bin = 0;",
        "global int *bin = x; atomic_inc(bin); if (y) y++; else *bin = 0;",
        "global int *bin = x; atomic_inc(x); y[0] = 2 * *bin;",
        "global int *bin = x; atomic_inc(bin); *(global int *)bin += 1;",
        "global int *bin = x[0] + h; atomic_inc(bin);",
        "global int *bin = h + x[0]; atomic_inc(bin);",
        "global int *a = x; global int *b = a; a = b; atomic_inc(a); b[0] = 1;",
        "global int *bin; y = bin = x; atomic_inc(bin); *y = 1;",
        "global int *bin = x; atomic_inc(bin); AT(1) += 5;",
        "global int *bin = x; atomic_inc(bin); FIRST = 5;",
        "TALLY(x[0]);",
        "atomic_inc(x); BINS[0] = 1;",
        "atomic_inc(x); y[0] = OLD;",
        "atomic_inc(x); KEEP(0);",
        "atomic_inc(x); CLEAR;",
        "atomic_inc(x); JOIN(BI, NS)[0] = 1;",
        "global int *bin = x; atomic_inc(bin); POINT(y); *y = 1;",
        "s.bin = x; atomic_inc(bin);",
        "x += x[0]; atomic_inc(x);",
        "\n#ifdef FAST\natomic_inc(x);\n#else\n++*x;\n#endif\n",
    ] {
        assert!(!is_atomic(code), "{code}");
    }
}
