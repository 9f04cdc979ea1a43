//! The files and folders that the host writes for a plugin. It opens only those that the user agreed to,
//! since a WebAssembly module is trusted to reach nothing else.

use std::io::Write;

use super::frame::{Frame, Outlet, OutletKind, SavedFile};
use super::link::Link;
use crate::{Error, Folder, Host, Options, Result, Sink};

/// The most sinks that one plugin may open.
const MAX_SINKS: u64 = 16;

/// A plugin needs no option for a name that starts like this, so that its options can have defaults.
const FREE_PREFIX: &str = "clscope-";

enum Opened {
    Stream(Box<dyn Write>),
    Folder(Box<dyn Folder>),
}

pub(super) struct Outlets(Vec<Opened>);

impl Outlets {
    /// Opens what a plugin asks for in its answer to the first step.
    pub(super) fn open(
        answer: &Frame,
        link: &mut Link,
        options: &Options,
        host: &mut dyn Host,
    ) -> Result<Self> {
        if answer.sinks.count > MAX_SINKS {
            return Err(Error::new(format!("it may write to {MAX_SINKS} places at most")));
        }
        let mut opened = Vec::new();
        for outlet in link.fetch::<Outlet>(answer.sinks)? {
            let name = link.text(outlet.file)?;
            let allowed = |key_ending| allowed(name, key_ending, options);
            opened.push(match outlet.kind {
                OutletKind::CONSOLE => Opened::Stream(host.open(Sink::Console)?),
                OutletKind::LIVE_CONSOLE => Opened::Stream(host.open(Sink::LiveConsole)?),
                OutletKind::FILE => Opened::Stream(host.open(Sink::File(allowed("output")?))?),
                OutletKind::LIVE => Opened::Stream(host.open(Sink::Live(allowed("output")?))?),
                OutletKind::FOLDER => {
                    Opened::Folder(host.open_folder(allowed("output").or(allowed("folder"))?)?)
                }
                OutletKind(kind) => {
                    return Err(Error::new(format!("it asked for a sink of the unknown kind {kind}")));
                }
            });
        }
        Ok(Self(opened))
    }

    /// Writes the bytes and saves the files of one answer.
    pub(super) fn write(&mut self, answer: &Frame, link: &mut Link) -> Result {
        if answer.sinks.count > self.0.len() as u64 {
            return Err(Error::new("it wrote to a sink that it did not open at the start"));
        }
        for (outlet, opened) in link.fetch::<Outlet>(answer.sinks)?.into_iter().zip(&mut self.0) {
            match opened {
                Opened::Stream(stream) => {
                    stream.write_all(link.bytes::<u8>(outlet.bytes)?)?;
                    stream.flush()?;
                }
                Opened::Folder(_) if outlet.bytes.count == 0 => {}
                Opened::Folder(_) => return Err(Error::new("it appended bytes to a folder")),
            }
        }
        for file in link.fetch::<SavedFile>(answer.saved_files)? {
            let opened = usize::try_from(file.sink).ok().and_then(|index| self.0.get_mut(index));
            let Some(Opened::Folder(folder)) = opened else {
                return Err(Error::new("it saved a file in a folder that it did not open at the start"));
            };
            let name = link.text(file.name)?.to_owned();
            if !is_plain_name(&name) {
                return Err(Error::new(format!("it may not save {name:?}: that is no plain file name")));
            }
            folder.save(&name, link.bytes::<u8>(file.bytes)?)?;
        }
        Ok(())
    }
}

/// Gives `name` back if the plugin may write there.
fn allowed<'a>(name: &'a str, key_ending: &str, options: &Options) -> Result<&'a str> {
    let is_named = options.iter().any(|(key, value)| key.ends_with(key_ending) && value == name);
    if is_named || (name.starts_with(FREE_PREFIX) && is_plain_name(name)) {
        Ok(name)
    } else {
        Err(Error::new(format!("it may not write {name:?}: no `{key_ending}` option names it")))
    }
}

/// Whether this names an entry of a folder, and cannot lead out of it.
fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\\', '\0'])
}
