//! Raw values as people read them.

/// How many items of a list are shown.
const SHOWN: usize = 16;

/// A handle or an address.
pub fn address(word: u64) -> String {
    if word == 0 { "NULL".into() } else { format!("{word:#x}") }
}

/// The number in up to eight bytes.
pub fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn signed(bytes: &[u8]) -> i64 {
    let unused = 64 - 8 * bytes.len() as u32;
    (unsigned(bytes).unbounded_shl(unused) as i64).unbounded_shr(unused)
}

/// Items of `size` bytes each, in brackets.
pub fn list(bytes: &[u8], size: usize, show: impl Fn(&[u8]) -> String) -> String {
    let mut items: Vec<_> = bytes.chunks(size).take(SHOWN).map(show).collect();
    items.extend((bytes.len() > SHOWN * size).then(|| "…".into()));
    format!("[{}]", items.join(", "))
}

/// A string in quotes, on one line. One without a terminator was cut short.
pub fn quoted(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    format!("{:?}{}", String::from_utf8_lossy(text), if text.len() == bytes.len() { "…" } else { "" })
}

/// Bytes of an unknown type. A small integer is nothing else in practice; other bits are shown as they are,
/// with the numbers that they may be.
pub fn untyped(bytes: &[u8]) -> String {
    let (bits, whole) = (unsigned(&bytes[..bytes.len().min(8)]), signed(&bytes[..bytes.len().min(8)]));
    match bytes.len() {
        1 | 2 => bits.to_string(),
        4 if whole.unsigned_abs() < 1 << 23 => whole.to_string(),
        4 => format!("{bits:#x} ({whole} or {:?})", f32::from_bits(bits as u32)),
        8 if whole.unsigned_abs() < 1 << 32 => whole.to_string(),
        8 if f64::from_bits(bits).is_normal() => format!("{bits:#x} ({whole} or {:?})", f64::from_bits(bits)),
        8 => address(bits),
        _ => list(bytes, 4, |word| format!("{:#x}", unsigned(word))),
    }
}

/// A value of a scalar or vector type of OpenCL C; `None` for any other type, or bytes that do not fit it.
pub fn typed(kind: &str, bytes: &[u8]) -> Option<String> {
    let scalar = kind.trim_end_matches(|c: char| c.is_ascii_digit());
    let count: usize = if scalar == kind { 1 } else { kind[scalar.len()..].parse::<u8>().ok()?.into() };
    let size = match scalar.trim_start_matches('u') {
        "char" => 1,
        "short" => 2,
        "int" | "float" => 4,
        "long" | "double" => 8,
        _ => return None,
    };
    let show = |bytes: &[u8]| match scalar {
        "float" => format!("{:?}", f32::from_bits(unsigned(bytes) as u32)),
        "double" => format!("{:?}", f64::from_bits(unsigned(bytes))),
        _ if scalar.starts_with('u') => unsigned(bytes).to_string(),
        _ => signed(bytes).to_string(),
    };
    // A vector of three takes the room of four.
    let fits = bytes.len() == size * count.next_power_of_two();
    fits.then(|| if count == 1 { show(bytes) } else { list(&bytes[..size * count], size, show) })
}

/// The answer to a query, whose type only the specification knows.
pub fn answer(bytes: &[u8]) -> String {
    let length = bytes.iter().take_while(|byte| matches!(byte, b' '..=b'~' | b'\n')).count();
    let ends_with_text = length + 1 == bytes.len() && bytes[length] == 0;
    match bytes.len() {
        _ if ends_with_text => quoted(bytes),
        4 => signed(bytes).to_string(),
        8 => number_or_address(bytes),
        _ if length >= 3 && bytes.get(length).is_none_or(|&byte| byte == 0) => quoted(bytes),
        _ => list(bytes, 8, number_or_address),
    }
}

fn number_or_address(bytes: &[u8]) -> String {
    let word = unsigned(bytes);
    if word >> 44 == 0 { word.to_string() } else { address(word) }
}
