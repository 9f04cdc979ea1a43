//! JSON text, appended to a byte buffer.

use clscope_core::{Context, Name, Value};

use crate::by_id::ById;

/// The part of the file that is not written yet.
#[derive(Default)]
pub(super) struct Text {
    pub(super) bytes: Vec<u8>,
    /// Each name as a JSON string; empty until it is used.
    quoted: ById<Vec<u8>>,
}

impl Text {
    #[inline(always)]
    pub(super) fn raw(&mut self, text: &str) -> &mut Self {
        self.bytes.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub(super) fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    /// Nanoseconds as decimal microseconds, exactly.
    #[inline]
    pub(super) fn micros(&mut self, ns: i64) -> &mut Self {
        if ns < 0 {
            self.raw("-");
        }
        let (whole, part) = (ns.unsigned_abs() / 1000, ns.unsigned_abs() % 1000);
        let digit = |place: u64| b'0' + (part / place % 10) as u8;
        self.number(whole).bytes.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
        self
    }

    pub(super) fn json(&mut self, value: &(impl serde::Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.bytes, value).expect("plain values serialize into memory");
        self
    }

    #[inline]
    pub(super) fn name(&mut self, name: Name, cx: &Context) -> &mut Self {
        let quoted = self.quoted.at(if (name.0 as usize) < cx.name_count() { name.0 } else { 0 });
        if quoted.is_empty() {
            *quoted = serde_json::Value::from(cx.name(name)).to_string().into_bytes();
        }
        self.bytes.extend_from_slice(quoted);
        self
    }

    /// `"key":value,` with the comma, which [`close`](Self::close) takes back.
    #[inline]
    pub(super) fn member(&mut self, key: Name, value: Value<'_>, cx: &Context) -> &mut Self {
        self.name(key, cx).raw(":");
        match value {
            Value::Int(n) | Value::Time(n) => self.number(n),
            Value::Uint(n) => self.number(n),
            Value::Float(x) => self.json(&x),
            Value::Bool(flag) => self.json(&flag),
            Value::Text(text) => self.json(text),
            Value::Json(text) => self.raw(text),
            Value::List(list) => self.json(list),
            Value::Bytes(bytes) => self.json(&String::from_utf8_lossy(bytes)),
        }
        .raw(",")
    }

    /// Ends an object whose members each end in a comma.
    #[inline]
    pub(super) fn close(&mut self) -> &mut Self {
        self.bytes.pop_if(|last| *last == b',');
        self.raw("}")
    }

    /// Starts an element of `traceEvents`, on a line of its own.
    #[inline]
    pub(super) fn open_event(&mut self) -> &mut Self {
        if self.bytes.last() == Some(&b'[') { self.raw("\n{") } else { self.raw(",\n{") }
    }
}
