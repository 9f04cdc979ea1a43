//! The `kernel-details` plugin.

use clscope_core::{
    Batch, Category, Context, Definition, Error, Event, Fields, Host, Needs, Place, Plugin, Result, Value,
    key, register,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::value::{address, typed, untyped};
use super::{hidden, not_recorded};

/// What the items of [`key::RESOURCES`] are called in traces.
const RESOURCES: [&str; 4] =
    ["work_group_size", "work_group_multiple", "local_mem_bytes", "private_mem_bytes"];

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Options {
    /// Whether to show the value of each argument.
    arguments: bool,
    /// Whether to show the largest work-group, its preferred multiple, and the local and private memory.
    resources: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { arguments: true, resources: true }
    }
}

struct KernelDetails {
    options: Options,
    saw_launch: bool,
    saw_details: bool,
}

register!(KernelDetails);

impl Definition for KernelDetails {
    const NAME: &str = "kernel-details";
    const ABOUT: &str = "Shows each launch's arguments, work-group size, and local and private memory";
    type Options = Options;

    fn new(options: Options, _: &mut dyn Host) -> Result<Self> {
        if !options.arguments && !options.resources {
            return Err(Error::option("resources", "without `arguments` too, there is nothing to show"));
        }
        Ok(Self { options, saw_launch: false, saw_details: false })
    }
}

impl Plugin for KernelDetails {
    fn needs(&self, mut downstream: Needs) -> Needs {
        if self.options.arguments {
            downstream |= Needs::KERNEL_ARGUMENTS;
        }
        if self.options.resources {
            downstream |= Needs::KERNEL_RESOURCES;
        }
        downstream
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        let Batch { events, fields } = batch;
        for launch in events.iter_mut().filter(|event| event.is_slice() && event.category == Category::KERNEL)
        {
            let resources = hidden(fields, launch, key::RESOURCES).and_then(Value::as_list);
            let resources = resources.filter(|_| self.options.resources).unwrap_or_default().to_vec();
            let arguments = if self.options.arguments { arguments(launch, fields) } else { Vec::new() };
            self.saw_launch = true;
            self.saw_details |= !resources.is_empty() || !arguments.is_empty();
            for (name, number) in
                RESOURCES.into_iter().zip(resources).filter(|&(_, number)| number != u64::MAX)
            {
                fields.add(launch, Place::Args, cx.intern(name), Value::Uint(number));
            }
            for (index, argument) in arguments.iter().enumerate() {
                fields.add(launch, Place::Args, cx.intern(&format!("arg{index}")), Value::Text(argument));
            }
        }
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        if self.saw_launch && !self.saw_details {
            batch.note(&not_recorded(Self::NAME, "details of kernels"));
        }
        Ok(())
    }
}

#[derive(Default)]
struct Argument<'a> {
    /// Such as `local float* tile`; empty if the driver does not tell.
    declaration: &'a str,
    content: Option<&'a [u8]>,
    pointer: Option<u64>,
    size: Option<u64>,
}

impl Argument<'_> {
    fn describe(&self) -> String {
        let kind = self.declaration.rsplit_once(' ').unwrap_or_default().0;
        let value = match (self.content, self.pointer, self.size) {
            (Some([0, 0, 0, 0, 0, 0, 0, 0]), ..) if kind.ends_with('*') => address(0),
            (Some(bytes), ..) => typed(kind, bytes).unwrap_or_else(|| untyped(bytes)),
            (_, Some(pointer), Some(size)) => format!("{} ({size} bytes)", address(pointer)),
            (_, Some(pointer), None) => address(pointer),
            // No value, with the size of a handle, is also how a program passes no buffer.
            (.., Some(8)) if kind.is_empty() => "NULL, or 8 bytes of local memory".into(),
            (.., Some(8)) if !kind.starts_with("local ") => address(0),
            (.., Some(size)) => format!("{size} bytes of local memory"),
            (None, None, None) => "not set".into(),
        };
        if kind.is_empty() { value } else { format!("{} = {value}", self.declaration) }
    }
}

fn arguments(launch: &Event, fields: &Fields) -> Vec<String> {
    let mut arguments = Vec::<Argument<'_>>::new();
    for field in fields.iter_at(launch, Place::Hidden) {
        match (field, arguments.last_mut()) {
            ((key::DECLARATION, Value::Text(declaration)), _) => {
                arguments.push(Argument { declaration, ..Argument::default() });
            }
            ((key::CONTENT, Value::Bytes(bytes)), Some(last)) => last.content = Some(bytes),
            ((key::POINTER, value), Some(last)) => last.pointer = value.as_u64(),
            ((key::SIZE, value), Some(last)) => last.size = value.as_u64(),
            _ => {}
        }
    }
    arguments.iter().map(Argument::describe).collect()
}
