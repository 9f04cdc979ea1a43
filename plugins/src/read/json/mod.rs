//! The events of a Chrome trace as they are written, one at a time, in either form of the file.

mod scan;
mod value;
mod window;

use std::fmt::Display;

use clscope_core::{Error, Input, Result};
use scan::{Form, Scanned, Token};
pub use value::Json;
use window::Window;

const NOT_A_TRACE: &str = "this is neither a Chrome JSON trace nor a clscope recording";

/// The members that most events have.
#[derive(Clone, Copy)]
pub enum Member {
    Ph,
    Name,
    Cat,
    Pid,
    Tid,
    Ts,
    Dur,
    Args,
}

impl Member {
    const KEYS: [(Self, &[u8]); 8] = [
        (Self::Ph, b"\"ph\":"),
        (Self::Pid, b"\"pid\":"),
        (Self::Tid, b"\"tid\":"),
        (Self::Name, b"\"name\":"),
        (Self::Ts, b"\"ts\":"),
        (Self::Dur, b"\"dur\":"),
        (Self::Args, b"\"args\":"),
        (Self::Cat, b"\"cat\":"),
    ];

    /// The member whose key and colon these eight bytes start with, and their length.
    #[inline(always)]
    fn starting(bytes: u64) -> Option<(Self, usize)> {
        let is = |index: usize| {
            let (member, key) = Self::KEYS[index];
            let mut padded = [0; 8];
            padded[..key.len()].copy_from_slice(key);
            (bytes & ((1 << (8 * key.len())) - 1) == u64::from_le_bytes(padded))
                .then_some((member, key.len()))
        };
        // Spelt out, so that each is a branch with constants.
        macro_rules! first_of {
            ($($index:literal)*) => { $(if let found @ Some(_) = is($index) { return found; })* };
        }
        first_of!(0 1 2 3 4 5 6 7);
        None
    }

    /// The member with this key, which is in quotes.
    fn named(quoted: &[u8]) -> Option<Self> {
        let found = Self::KEYS.iter().find(|(_, key)| key.strip_suffix(b":") == Some(quoted));
        found.map(|(member, _)| *member)
    }
}

/// The tokens of one event.
#[derive(Default)]
struct Tokens {
    start: usize,
    usual: [Token; 8],
    others: Vec<[Token; 2]>,
    args: Vec<[Token; 2]>,
}

impl Tokens {
    #[inline(always)]
    fn scan(&mut self, text: &[u8], start: usize) -> Scanned {
        (self.start, self.usual) = (start, Default::default());
        self.others.clear();
        self.args.clear();
        scan::object(text, start, |at| {
            let (member, after) = match Member::starting(scan::eight(text, at)) {
                Some((member, length)) => (member, at + length),
                None => {
                    let mut key = Token::default();
                    let after = scan::key(text, at, &mut key)?;
                    // Only a key with a space in front of its colon can still be one of them.
                    let spaced = after > key.end as usize + 1;
                    match spaced.then(|| Member::named(&text[at..key.end as usize])).flatten() {
                        Some(member) => (member, after),
                        None => return keep(&mut self.others, text, at),
                    }
                }
            };
            if !matches!(member, Member::Args) {
                return scan::value_into(text, after, 0, &mut self.usual[member as usize]);
            }
            let (b'{', start) = scan::peek(text, after) else { return keep(&mut self.others, text, at) };
            let end = scan::object(text, start, |at| keep(&mut self.args, text, at))?;
            self.usual[Member::Args as usize] = Token::new(Form::Nested, start, end);
            Ok(end)
        })
    }
}

/// Scans a key and its value onto the end of `members`.
#[inline]
fn keep(members: &mut Vec<[Token; 2]>, text: &[u8], at: usize) -> Scanned {
    let index = members.len();
    members.push(Default::default());
    let [key, value] = &mut members[index];
    scan::value_into(text, scan::key(text, at, key)?, 0, value)
}

/// One event as it is written.
#[derive(Clone, Copy)]
pub struct Written<'a> {
    window: &'a Window,
    tokens: &'a Tokens,
}

impl<'a> Written<'a> {
    #[inline]
    pub fn get(self, member: Member) -> Json<'a> {
        Json { window: &self.window.text, token: &self.tokens.usual[member as usize] }
    }

    /// The letter in `ph`, or 0.
    #[inline]
    pub fn phase(self) -> u8 {
        let Token { start, end, form, .. } = self.tokens.usual[Member::Ph as usize];
        if form == Form::Plain && end - start == 3 {
            self.window.text.as_bytes()[start as usize + 1]
        } else {
            0
        }
    }

    /// The keys and values in `args`.
    #[inline]
    pub fn args(self) -> impl DoubleEndedIterator<Item = (Json<'a>, Json<'a>)> {
        self.pairs(&self.tokens.args)
    }

    /// The keys and values of the members that are no [`Member`].
    #[inline]
    pub fn others(self) -> impl Iterator<Item = (Json<'a>, Json<'a>)> {
        self.pairs(&self.tokens.others)
    }

    #[inline(always)]
    pub fn arg(self, key: &str) -> Option<Json<'a>> {
        Self::find(self.args(), key)
    }

    #[inline]
    pub fn other(self, key: &str) -> Option<Json<'a>> {
        Self::find(self.others(), key)
    }

    #[inline(always)]
    fn find(pairs: impl Iterator<Item = (Json<'a>, Json<'a>)>, key: &str) -> Option<Json<'a>> {
        for (found, value) in pairs {
            if found.bare() == key {
                return Some(value);
            }
        }
        None
    }

    /// An error at the start of this event.
    pub fn error(self, cause: impl Display) -> Error {
        self.window.error(self.tokens.start, cause)
    }

    #[inline]
    fn pairs(self, pairs: &'a [[Token; 2]]) -> impl DoubleEndedIterator<Item = (Json<'a>, Json<'a>)> {
        let window = &self.window.text;
        pairs.iter().map(|[key, value]| (Json { window, token: key }, Json { window, token: value }))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Start,
    Members,
    Events,
    Closed,
    Done,
}

/// One pass over a trace file.
pub struct Document {
    window: Window,
    tokens: Tokens,
    state: State,
    in_object: bool,
    has_events: bool,
    is_empty: bool,
    /// The file's members other than `traceEvents`, as strict JSON.
    pub members: Vec<(String, String)>,
    /// What the user should know about the state of the file.
    pub notes: Vec<String>,
}

impl Document {
    /// Starts at the beginning of `input`, and reads `chunk` bytes at a time.
    pub fn new(input: Box<dyn Input>, chunk: usize) -> Result<Self> {
        Ok(Self {
            window: Window::new(input, chunk)?,
            tokens: Tokens::default(),
            state: State::Start,
            in_object: false,
            has_events: false,
            is_empty: true,
            members: Vec::new(),
            notes: Vec::new(),
        })
    }

    pub fn into_input(self) -> Box<dyn Input> {
        self.window.into_input()
    }

    /// The next event that is not empty.
    pub fn next(&mut self) -> Result<Option<Written<'_>>> {
        while self.state != State::Done {
            let (byte, at) = scan::peek(self.window.text.as_bytes(), self.window.at);
            self.window.at = at;
            match (self.state, byte) {
                (State::Events, b'{') => match self.window.scan(|text, at| self.tokens.scan(text, at))? {
                    Some(end) => {
                        self.window.at = end;
                        let Tokens { usual, others, .. } = &self.tokens;
                        if usual.iter().any(|token| token.form != Form::Absent) || !others.is_empty() {
                            self.is_empty = false;
                            return Ok(Some(Written { window: &self.window, tokens: &self.tokens }));
                        }
                    }
                    None if self.is_empty => {
                        return Err(self
                            .window
                            .error(self.window.at, "the file ends inside its first event"));
                    }
                    None => self.end(Some("the last event is cut short and was left out"))?,
                },
                (State::Events | State::Members, b',') => self.window.at += 1,
                _ => self.frame(byte)?,
            }
        }
        Ok(None)
    }

    /// Takes a step through what surrounds the events.
    #[cold]
    fn frame(&mut self, byte: u8) -> Result {
        let at = self.window.at;
        if at == self.window.text.len() {
            // The array form needs no closing bracket.
            let whole = self.state == State::Closed || !self.in_object;
            return if self.window.slide()? { Ok(()) } else { self.end((!whole).then_some(CUT)) };
        }
        self.state = match (self.state, byte) {
            (State::Start, b'[') => State::Events,
            (State::Start, b'{') => State::Members,
            (State::Start, _) => return Err(self.window.error(at, NOT_A_TRACE)),
            (State::Members, b'}') => State::Closed,
            (State::Members, _) => return self.member(),
            (State::Events, b']') if self.in_object => State::Members,
            (State::Events, b']') => State::Closed,
            (State::Events, _) => {
                return Err(self.window.error(at, "expected an event, which starts with `{`"));
            }
            _ => return Err(self.window.error(at, "there is more text after the end of the trace")),
        };
        self.in_object |= self.state == State::Members;
        self.has_events |= self.state == State::Events;
        self.window.at += 1;
        Ok(())
    }

    fn member(&mut self) -> Result {
        let found = self.window.scan(|text, at| {
            let mut key = Token::default();
            let after = scan::key(text, at, &mut key)?;
            match (&text[key.start as usize..key.end as usize], scan::peek(text, after)) {
                (b"\"traceEvents\"", (b'[', at)) => Ok((key, Token::new(Form::Absent, at, at + 1))),
                (b"\"traceEvents\"", (_, at)) => {
                    Err(scan::Stop { at, cause: &"expected an array of events" })
                }
                _ => Ok((key, scan::value(text, after, 0)?)),
            }
        })?;
        let Some((key, value)) = found else { return self.end(Some(CUT)) };
        if value.form == Form::Absent {
            (self.state, self.has_events) = (State::Events, true);
        } else {
            let json = |token| Json { window: &self.window.text, token };
            self.members.push((json(&key).text().into(), json(&value).strict()));
        }
        self.window.at = value.end as usize;
        Ok(())
    }

    #[cold]
    fn end(&mut self, damage: Option<&str>) -> Result {
        let here = |cause: &str| self.window.error(self.window.at, cause);
        match self.state {
            State::Start => return Err(here("the file is empty")),
            _ if !self.has_events => {
                return Err(here(&format!("no `traceEvents` up to here, so {NOT_A_TRACE}")));
            }
            _ => self
                .notes
                .extend(damage.or(self.window.torn.then_some(CUT)).map(|damage| here(damage).to_string())),
        }
        if self.window.replaced {
            self.notes.push("some text is not UTF-8; its bad bytes were replaced".into());
        }
        self.state = State::Done;
        Ok(())
    }
}

const CUT: &str = "the file is cut short; the events up to here were kept";
