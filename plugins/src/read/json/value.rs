//! What a scanned value means. Times never pass through a float.

use std::borrow::Cow;

use clscope_core::Value;

use super::scan::{self, Form, Token};

/// A scanned value, or the absence of one.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    pub(super) window: &'a str,
    pub(super) token: &'a Token,
}

impl<'a> Json<'a> {
    pub const ABSENT: Self =
        Self { window: "", token: &Token { start: 0, end: 0, digits: 0, decimals: 0, form: Form::Absent } };

    #[inline]
    pub fn is_present(self) -> bool {
        self.token.form != Form::Absent
    }

    /// The value as it was written.
    #[inline]
    pub fn raw(self) -> &'a str {
        &self.window[self.token.start as usize..self.token.end as usize]
    }

    /// The same without a string's quotes. Enough to compare it with a known word.
    #[inline(always)]
    pub fn bare(self) -> &'a str {
        let quote = usize::from(self.is_string());
        &self.window[self.token.start as usize + quote..self.token.end as usize - quote]
    }

    #[inline]
    pub fn is_string(self) -> bool {
        matches!(self.token.form, Form::Plain | Form::Escaped)
    }

    /// A string's text, or any other value as it was written.
    #[inline(always)]
    pub fn text(self) -> Cow<'a, str> {
        if self.token.form == Form::Escaped { unescape(self.bare()).into() } else { self.bare().into() }
    }

    /// A number that is the same for values that are written the same, and seldom for others.
    #[inline]
    pub fn fingerprint(self) -> u64 {
        match self.token.form {
            Form::Decimal => self.token.digits ^ u64::from(self.token.decimals) << 56,
            _ => self.raw().bytes().fold(0, |sum, byte| sum.wrapping_mul(257) ^ u64::from(byte)),
        }
    }

    /// A whole number, in quotes or not. Table tools write `7.0`.
    #[inline(always)]
    pub fn whole(self) -> Option<i64> {
        match *self.token {
            Token { form: Form::Decimal, decimals: 0, digits, .. } => digits.try_into().ok(),
            Token { form: Form::Decimal, digits, .. } if digits % 10 != 0 => None,
            Token { form: Form::Absent | Form::Nested, .. } => None,
            _ => self.bare().parse().ok().or_else(|| self.plain_number()?.parse().ok()),
        }
    }

    /// A number without an exponent or zeros after its last decimal, unless that would change it.
    #[cold]
    fn plain_number(self) -> Option<String> {
        let number: f64 = self.raw().parse().ok()?;
        (number.abs() < 2f64.powi(53)).then(|| number.to_string())
    }

    /// The numbers before and after the point of `12.3`.
    #[inline]
    pub fn dotted(self) -> Option<(i64, i64)> {
        match *self.token {
            Token { form: Form::Decimal, decimals: 1, digits, .. } => {
                Some(((digits / 10) as i64, (digits % 10) as i64))
            }
            Token { form: Form::Decimal, decimals: 0, .. } => None,
            _ => {
                let split =
                    |text: &str| text.split_once('.').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
                split(self.bare()).or_else(|| split(&self.plain_number()?))
            }
        }
    }

    /// Microseconds, in quotes or not, as the nearest nanosecond.
    #[inline(always)]
    pub fn nanoseconds(self) -> Option<i128> {
        match *self.token {
            Token { form: Form::Decimal, decimals: decimals @ ..=3, digits, .. } => {
                Some(i128::from(digits) * [1000, 100, 10, 1][usize::from(decimals)])
            }
            Token { form: Form::Absent, .. } => None,
            _ => thousandths(self.bare()),
        }
    }

    /// The value of a field that is written out as this value. `spare` holds any text that it needs.
    #[inline]
    pub fn value<'s>(self, spare: &'s mut String) -> Value<'s>
    where
        'a: 's,
    {
        match (self.token.form, self.token.decimals) {
            (Form::Decimal, 0) => Value::Uint(self.token.digits),
            (Form::Decimal, _) => Value::Json(self.raw()),
            (Form::Plain, _) => Value::Text(self.bare()),
            (Form::Escaped, _) => {
                *spare = unescape(self.bare());
                Value::Text(spare)
            }
            (Form::Nested, _) => {
                *spare = self.strict();
                Value::Json(spare)
            }
            _ => match self.raw() {
                word @ ("true" | "false") => Value::Bool(word == "true"),
                word if scan::is_not_finite(word.as_bytes()) => Value::Text(word),
                "-0" => Value::Json("-0"),
                word => word
                    .parse()
                    .map(Value::Int)
                    .or(word.parse().map(Value::Uint))
                    .unwrap_or(Value::Json(word)),
            },
        }
    }

    /// The value as strict JSON without white space.
    pub fn strict(self) -> String {
        let (text, mut at) = (self.window.as_bytes(), self.token.start as usize);
        let mut out = String::with_capacity(self.raw().len());
        while at < self.token.end as usize {
            let (byte, start) = scan::peek(text, at);
            if b"{}[]:,".contains(&byte) {
                if byte != b',' || !matches!(scan::peek(text, start + 1).0, b']' | b'}') {
                    out.push(byte.into());
                }
                at = start + 1;
                continue;
            }
            let Ok(token) = scan::value(text, start, 0) else { break };
            let part = Json { window: self.window, token: &token };
            let raw = part.raw();
            if token.form == Form::Escaped
                || raw.bytes().any(|b| b < b' ')
                || scan::is_not_finite(raw.as_bytes())
            {
                out.push_str(&serde_json::Value::from(part.text()).to_string());
            } else {
                out.push_str(raw);
            }
            at = token.end as usize;
        }
        out
    }
}

/// A backslash that starts no escape, as in a Windows path, stands for itself.
fn unescape(mut rest: &str) -> String {
    fn unit(text: &str) -> Option<u16> {
        let hex = text.strip_prefix("\\u")?.get(..4)?;
        u16::from_str_radix(hex, 16).ok().filter(|_| !hex.starts_with('+'))
    }
    let mut out = String::with_capacity(rest.len());
    while let Some(at) = rest.find('\\') {
        out.push_str(&rest[..at]);
        rest = &rest[at..];
        if unit(rest).is_some() {
            let units = std::iter::from_fn(|| unit(rest).inspect(|_| rest = &rest[6..]));
            out.extend(char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
            continue;
        }
        let known = rest.as_bytes().get(1).and_then(|byte| b"\"\\/bfnrt".iter().position(|b| b == byte));
        out.push(known.map_or('\\', |index| b"\"\\/\x08\x0c\n\r\t"[index].into()));
        rest = &rest[1 + usize::from(known.is_some())..];
    }
    out + rest
}

/// A thousand times any decimal number, rounded; `None` for other text and from 10^30 on.
#[inline(never)]
fn thousandths(text: &str) -> Option<i128> {
    let text = text.trim();
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    // One digit more than is kept, to round by.
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + 4;
    let mut padded = digits().chain(std::iter::repeat(b'0')).take(kept.max(0) as usize);
    let tenths = padded.try_fold(0, |sum: i128, digit| {
        Some(sum * 10 + i128::from(digit - b'0')).filter(|sum| *sum < 10i128.pow(31))
    })?;
    Some(sign * ((tenths + 5) / 10))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with<T>(text: &str, read: impl Fn(Json<'_>) -> T) -> T {
        let window = format!("{text},");
        read(Json { window: &window, token: &scan::value(window.as_bytes(), 0, 0).unwrap() })
    }

    #[test]
    fn times_are_exact() {
        for (text, ns) in [
            ("0", Some(0)),
            ("12345678", Some(12_345_678_000)),
            ("1695835542514261.123", Some(1_695_835_542_514_261_123)),
            ("1695835542514261123", Some(1_695_835_542_514_261_123_000)),
            ("\"533384871630\"", Some(533_384_871_630_000)),
            ("1.5e3", Some(1_500_000)),
            ("25E-4", Some(3)),
            ("-0.0014999", Some(-1)),
            ("0.30000000000000004", Some(300)),
            ("1e400", None),
            ("\"soon\"", None),
            ("null", None),
        ] {
            assert_eq!(with(text, |json| json.nanoseconds()), ns, "{text}");
        }
    }

    #[test]
    fn ids_are_read_in_any_spelling() {
        for text in ["70", "\"70\"", "70.0", "7e1"] {
            assert_eq!(with(text, |json| json.whole()), Some(70), "{text}");
        }
        for (text, parts) in [("7.1", (7, 1)), ("7.10", (7, 10)), ("\"7.1\"", (7, 1)), ("71e-1", (7, 1))] {
            assert_eq!(with(text, |json| (json.whole(), json.dotted())), (None, Some(parts)), "{text}");
        }
    }

    #[test]
    fn loose_json_becomes_strict() {
        let loose = "{ \"a\" : [1, NaN, -1.50,],\r\n \"C:\\dir\\n\": \"\\ud83d\\ude00\\ud83d\t\", }";
        assert_eq!(with(loose, |json| json.strict()), r#"{"a":[1,"NaN",-1.50],"C:\\dir\n":"😀�\t"}"#);
    }

    #[test]
    fn malformed_numbers_are_refused() {
        for text in ["01,", "1.,", "1.2.3,", "1x,", "-,", "+1,", "tru,"] {
            assert_eq!(scan::value(text.as_bytes(), 0, 0).unwrap_err().at, 0, "{text}");
        }
    }
}
