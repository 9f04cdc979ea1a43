//! A plugin behind the ABI, as the bus sees it.

use std::cell::RefCell;
use std::io::Write;

use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};

use super::accept;
use super::frame::{Frame, Outlet, OutletKind, Part, Span, Step};
use super::link::{Guest, Link};
use crate::{
    Batch, Context, Descriptor, Error, Event, Host, Name, Needs, Options, Plugin, Result, Sink, Track, key,
};

/// The most sinks that one plugin may open.
const MAX_SINKS: u64 = 16;

/// The most bytes of names and tracks that one plugin may have the host keep.
const MAX_ADDED_BYTES: u64 = 1 << 30;

/// The answer to [`Step::DESCRIBE`].
#[derive(Deserialize, Serialize)]
pub(super) struct Description {
    pub name: String,
    #[serde(default)]
    pub about: String,
    #[serde(default)]
    pub options: serde_json::Value,
    #[serde(default)]
    pub known_names: usize,
}

/// Describes the plugin in a library or module. `instantiate` is called once for that, and once more
/// each time the plugin is built.
pub fn load(instantiate: impl Fn() -> Result<Box<dyn Guest>> + 'static) -> Result<Descriptor> {
    let mut link = Link::new(instantiate()?)?;
    let answer = link.step(Frame { step: Step::DESCRIBE, ..Frame::default() })?;
    let Description { name, about, options, known_names } = serde_json::from_str(link.text(answer.text)?)
        .map_err(|error| Error::from(error).at("its description"))?;
    if known_names > key::ALL.len() {
        return Err(Error::new("it was built with a newer clscope; update clscope or rebuild the plugin"));
    }
    Ok(Descriptor::new(&name, &about, options, move |options, host| {
        let link = RefCell::new(Link::new(instantiate()?)?);
        let (names, tracks) = (known_names.max(1), 1);
        let mut remote =
            Remote { link, names, tracks, added_bytes: 0, sinks: Vec::new(), failure: RefCell::new(None) };
        remote.start(options, host)?;
        Ok(Box::new(remote))
    }))
}

struct Remote {
    link: RefCell<Link>,
    /// How many names the plugin has seen.
    names: usize,
    /// How many tracks the plugin has seen.
    tracks: usize,
    added_bytes: u64,
    sinks: Vec<Box<dyn Write>>,
    /// A failure in [`Plugin::needs`], which has no way to report one.
    failure: RefCell<Option<Error>>,
}

impl Remote {
    fn start(&mut self, options: &Options, host: &mut dyn Host) -> Result {
        let link = self.link.get_mut();
        let text = link.send(Part::TEXT, &serde_json::to_vec(options)?)?;
        let answer = link.step(Frame { step: Step::START, text, ..Frame::default() })?;
        if answer.sinks.count > MAX_SINKS {
            return Err(Error::new(format!("it may write to {MAX_SINKS} places at most")));
        }
        for outlet in link.fetch::<Outlet>(answer.sinks)? {
            let file = link.text(outlet.file)?;
            let allowed = options.iter().any(|(key, value)| key.ends_with("output") && value == file);
            self.sinks.push(host.open(match outlet.kind {
                OutletKind::CONSOLE => Sink::Console,
                OutletKind::FILE if allowed => Sink::File(file),
                OutletKind::LIVE if allowed => Sink::Live(file),
                _ => {
                    return Err(Error::new(format!(
                        "it may not write {file:?}: no `output` option names it"
                    )));
                }
            })?);
        }
        self.write(&answer)
    }

    fn exchange(&mut self, step: Step, batch: &mut Batch, cx: &mut Context) -> Result {
        self.failure.take().map_or(Ok(()), Err)?;
        let names = self.send_names(cx)?;
        let link = self.link.get_mut();
        let frame = Frame {
            step,
            names,
            tracks: link.send(Part::TRACKS, &cx.tracks()[self.tracks..])?,
            events: link.send(Part::EVENTS, &batch.events)?,
            fields: link.send(Part::FIELDS, &batch.fields.table)?,
            data: link.send(Part::DATA, &batch.fields.data)?,
            ..Frame::default()
        };
        let answer = link.step(frame)?;
        // Comparing is quicker than copying and checking, and many plugins only look.
        let untouched = answer.fields.count >= frame.fields.count
            && link.bytes::<Event>(answer.events)? == cast_slice::<Event, u8>(&batch.events);
        if !untouched {
            link.fetch_into(answer.events, 0, &mut batch.events)?;
        }
        link.fetch_into(answer.fields, answer.same_fields, &mut batch.fields.table)?;
        link.fetch_into(answer.data, answer.same_data, &mut batch.fields.data)?;
        self.fetch_additions(&answer, cx)?;
        if !untouched {
            accept::events(batch, cx)?;
        }
        accept::fields(&batch.fields, answer.same_fields as usize, cx)?;
        self.write(&answer)
    }

    fn send_names(&mut self, cx: &Context) -> Result<Span> {
        let link = self.link.get_mut();
        let names = (self.names..cx.name_count()).map(|id| cx.name(Name(id as u32)));
        let mut end = link.send(Part::TEXT, names.clone().collect::<String>().as_bytes())?.address;
        let place = |name: &str| {
            let span = Span { address: end, count: name.len() as u64 };
            end += span.count;
            span
        };
        link.send(Part::NAMES, &names.map(place).collect::<Vec<_>>())
    }

    fn fetch_additions(&mut self, answer: &Frame, cx: &mut Context) -> Result {
        let link = self.link.get_mut();
        let names: Vec<Span> = link.fetch(answer.added_names)?;
        let tracks: Vec<Track> = link.fetch(answer.added_tracks)?;
        let sizes = names.iter().map(|name| name.count).chain([size_of_val(&*tracks) as u64]);
        self.added_bytes = sizes.fold(self.added_bytes, u64::saturating_add);
        if self.added_bytes > MAX_ADDED_BYTES {
            return Err(Error::new("it added more than 1 GiB of names and tracks"));
        }
        names.into_iter().try_for_each(|name| accept::name(link.text(name)?, cx))?;
        tracks.into_iter().try_for_each(|track| accept::track(track, cx))?;
        (self.names, self.tracks) = (cx.name_count(), cx.tracks().len());
        Ok(())
    }

    fn write(&mut self, answer: &Frame) -> Result {
        if answer.sinks.count > self.sinks.len() as u64 {
            return Err(Error::new("it wrote to a sink that it did not open at the start"));
        }
        let link = self.link.get_mut();
        for (outlet, sink) in link.fetch::<Outlet>(answer.sinks)?.into_iter().zip(&mut self.sinks) {
            sink.write_all(link.bytes::<u8>(outlet.bytes)?)?;
            sink.flush()?;
        }
        Ok(())
    }
}

impl Plugin for Remote {
    fn needs(&self, downstream: Needs) -> Needs {
        let frame = Frame { step: Step::NEEDS, needs: downstream.bits(), ..Frame::default() };
        match self.link.borrow_mut().step(frame) {
            Ok(answer) => Needs::from_bits_truncate(answer.needs),
            Err(error) => {
                self.failure.replace(Some(error));
                downstream
            }
        }
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.exchange(Step::PROCESS, batch, cx)
    }

    fn finish(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.exchange(Step::FINISH, batch, cx)
    }
}
