//! Runs a launch again from given inputs, on any device, and touches nothing of the program's.

use std::borrow::Cow;
use std::cell::Cell;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::devices::Device;
use super::programs::{SideEffects, options_of, source_of};
use super::ranges::shift;
use super::rehearser::{Contents, Request};
use super::scan;
use super::subject::{Operand, Subject};
use super::workbench::Scratch;
use crate::intrusive::descriptions::{code, describe_image, describe_sizes, describe_value};
use crate::intrusive::launch::Value;
use crate::intrusive::owned::Result;
use crate::intrusive::patience::PATIENCE;
use crate::sys::sync::lock;

/// How long a launch may take with the inputs that the program gave it.
const FIRST_PATIENCE: Duration = Duration::from_secs(120);
/// With others, it may take this many times as long as it did then, and [`PATIENCE`] more.
const SLOWDOWN: u32 = 10;
/// Some drivers finish compiling a kernel in its first launch.
const COMPILING: Duration = Duration::from_secs(10);

/// The host holds several copies of a launch's memory, so larger ones are not run again.
const MAX_BYTES: usize = 512 << 20;
const NO_SOURCE: &str = "its source is not known, so it cannot run again";

/// What may end a kernel's search through floats, each also as a half. The finite ones are what `nans.rs` makes of
/// `INFINITY`. Their number is odd, so that a search with a stride of a power of two meets them all.
const SENTINELS: [(f64, u16); 7] = [
    (f64::NAN, 0x7e00),
    (f64::INFINITY, 0x7c00),
    (f64::NEG_INFINITY, 0xfc00),
    (6e4, 0x7b53),
    (-6e4, 0xfb53),
    (10., 0x4900),
    (-10., 0xc900),
];

/// Reads the operands from copies of ours, in which each begins at `start`.
pub fn download(subject: &Subject, copies: &[Scratch], start: fn(&Operand) -> usize) -> Result<Contents> {
    if subject.input_bytes() > MAX_BYTES {
        return Err("its memory is too large for it to run again".into());
    }
    let read_copy = |(operand, copy): (&Operand, &Scratch)| {
        subject.workbench.read(&copy.buffer, shift(&(0..operand.size()), start(operand)))
    };
    subject.operands.iter().zip(copies).map(read_copy).collect()
}

/// The operands as they were before the launch.
pub fn inputs(subject: &Subject) -> Result<Contents> {
    let copies = lock(&subject.inputs).clone().ok_or("its inputs were no longer kept")?;
    download(subject, &copies, |_| 0)
}

/// Writes the sentinels at the far ends of both guard zones.
fn put_sentinels(operand: &Operand, padded: &mut [u8]) {
    const COUNT: usize = 128;
    let size = operand.scalar_bytes();
    let scalars = &mut padded[operand.lead % size..];
    let length = scalars.len() / size;
    for at in (0..COUNT).chain(length - COUNT..length) {
        let (value, half) = SENTINELS[at % SENTINELS.len()];
        let bits = match size {
            2 => half.into(),
            4 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        scalars[at * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }
}

/// Its first run should have the program's own inputs, since that sets how long the others may take.
pub struct Rehearsal<'a> {
    subject: &'a Subject,
    /// All but its code and the contents of its memory.
    launch: Json,
    code: Cow<'a, [u8]>,
    has_sentinels: bool,
    patience: Cell<Duration>,
}

impl<'a> Rehearsal<'a> {
    /// On the launch's own device.
    pub fn new(subject: &'a Subject) -> Result<Self> {
        Self::on(subject, &Device::of(subject.workbench.access()))
    }

    pub fn on(subject: &'a Subject, device: &Device) -> Result<Self> {
        let (launch, access) = (&subject.launch, subject.workbench.access());
        let is_own = device.is_that_of(access);
        if subject.side_effects == SideEffects::HasGlobals {
            return Err("its program has global variables, so it cannot run again".into());
        } else if subject.side_effects == SideEffects::Unknown || (source_of(launch).is_none() && !is_own) {
            return Err(NO_SOURCE.into());
        }
        // With the program's own code and options, the build comes from the driver's cache.
        let (kind, code) = code(launch, access)?;
        let options = if is_own { launch.program.options.clone() } else { options_of(launch) };
        let argument = |value: &Value| match value {
            Value::Memory { index, range } => describe_value(&Value::Memory {
                index: *index,
                range: shift(range, subject.operands[*index].lead),
            }),
            other => describe_value(other),
        };
        let memory = subject.operands.iter().map(|operand| {
            let mut memory = operand.image.as_ref().map_or_else(|| json!({"kind": "buffer"}), describe_image);
            (memory["start"], memory["size"]) = (json!(operand.lead), json!(operand.size()));
            memory
        });
        let launch = json!({
            "device": device.description,
            "kernel": subject.name(),
            "kind": kind,
            "options": options,
            "global": launch.global,
            "local": describe_sizes(&launch.local),
            "offset": describe_sizes(&launch.offset),
            "arguments": launch.arguments.iter().map(|it| argument(&it.value)).collect::<Result<Json>>()?,
            "memory": Json::from_iter(memory),
        });
        Ok(Self { subject, launch, code, has_sentinels: false, patience: FIRST_PATIENCE.into() })
    }

    /// For runs without the NaNs and infinities of the inputs or of the source. A kernel that searches up to such a
    /// sentinel would leave its memory and settle nothing, so it finds one in the guard zones.
    pub fn with_sentinels(subject: &'a Subject) -> Result<Self> {
        Ok(Self { has_sentinels: true, ..Self::new(subject)? })
    }

    /// The same with `prefix` in front of the kernel's source. Call this after the first run.
    pub fn with_prefix(&self, prefix: &str) -> Result<Self> {
        let source = source_of(&self.subject.launch).ok_or(NO_SOURCE)?;
        let mut launch = self.launch.clone();
        launch["options"] = json!(options_of(&self.subject.launch));
        let code = [prefix.as_bytes(), b"#line 1\n", source].concat().into();
        Ok(Self { launch, code, patience: (self.patience.get() + COMPILING).into(), ..*self })
    }

    /// What the operands hold after the launch.
    pub fn run(&self, inputs: &[Vec<u8>]) -> Result<Contents> {
        let (result, time) = self.subject.rehearser.run(&Request {
            table: self.subject.workbench.table,
            launch: &self.launch,
            code: &self.code,
            count: inputs.len(),
            memory: &|index| self.padded(index, &inputs[index]),
            patience: self.patience.get(),
        })?;
        if !result.iter().map(Vec::len).eq(inputs.iter().map(Vec::len)) {
            return Err("it damaged the helper process in which it ran again".into());
        }
        self.patience.set(self.patience.get().min(PATIENCE + SLOWDOWN * time));
        Ok(result)
    }

    /// The bytes of an operand. Those of a buffer lie between the same guard zones as in the launch itself.
    fn padded(&self, index: usize, bytes: &[u8]) -> Vec<u8> {
        let operand = &self.subject.operands[index];
        if operand.image.is_some() {
            return bytes.into();
        }
        let mut padded = scan::guard(index).to_ne_bytes().repeat(operand.padded_size() / 4);
        padded[operand.lead..][..bytes.len()].copy_from_slice(bytes);
        if self.has_sentinels && operand.holds_floats() {
            put_sentinels(operand, &mut padded);
        }
        padded
    }
}
