//! Runs a source on a thread of its own, so that reading and the plugins' work overlap.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use clscope_core::{Batch, Context, Error, Name, Result, Source, Track, TrackId};

/// How many batches may wait. Writers work in bursts, which this evens out.
const WAITING: usize = 32;

/// A batch, with the names and tracks that its source has added since the last one.
#[derive(Default)]
struct Parcel {
    batch: Batch,
    names: Vec<String>,
    tracks: Vec<Track>,
    more: bool,
}

pub struct Ahead {
    /// Declared first, so that the thread is told to stop before it is waited for.
    parcels: Receiver<Result<Parcel>>,
    _thread: Joined,
    /// The bus's id for each of the thread's.
    names: Vec<Name>,
    tracks: Vec<TrackId>,
}

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl Ahead {
    /// Returns once `open` has made the source.
    pub fn new(open: impl FnOnce() -> Result<Box<dyn Source>> + Send + 'static) -> Result<Self> {
        let (sender, parcels) = sync_channel(WAITING);
        let thread = thread::Builder::new().spawn(move || {
            if let Err(error) = open().and_then(|source| send_all(source, &sender)) {
                let _ = sender.send(Err(error));
            }
        })?;
        let ahead =
            Self { parcels, _thread: Joined(Some(thread)), names: Vec::new(), tracks: vec![TrackId::ROOT] };
        ahead.receive().map(|_| ahead)
    }

    fn receive(&self) -> Result<Parcel> {
        self.parcels.recv().map_err(|_| Error::new("the reader has stopped"))?
    }
}

fn send_all(mut source: Box<dyn Source>, sender: &SyncSender<Result<Parcel>>) -> Result {
    let mut cx = Context::default();
    let (mut names_sent, mut tracks_sent) = (0, 1);
    let mut parcel = Parcel { more: true, ..Parcel::default() };
    loop {
        let more = parcel.more;
        if sender.send(Ok(std::mem::take(&mut parcel))).is_err() || !more {
            return Ok(());
        }
        parcel.batch.events.reserve(Batch::SIZE + 1);
        parcel.more = source.read(&mut parcel.batch, &mut cx)?;
        parcel.names.extend((names_sent..cx.name_count()).map(|id| cx.name(Name(id as u32)).into()));
        parcel.tracks.extend(&cx.tracks()[tracks_sent..]);
        (names_sent, tracks_sent) = (cx.name_count(), cx.tracks().len());
    }
}

impl Source for Ahead {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        let Parcel { batch: mut fresh, names, tracks, more } = self.receive()?;
        self.names.extend(names.iter().map(|name| cx.intern(name)));
        let name = |name: Name| self.names.get(name.0 as usize).copied().unwrap_or_default();
        let track = |tracks: &[TrackId], id: TrackId| tracks.get(id.0 as usize).copied().unwrap_or_default();
        for new in tracks {
            self.tracks.push(cx.add_track(Track {
                name: name(new.name),
                parent: track(&self.tracks, new.parent),
                ..new
            }));
        }
        fresh.fields.map_keys(name);
        for event in &mut fresh.events {
            event.name = name(event.name);
            (event.track, event.source) =
                (track(&self.tracks, event.track), track(&self.tracks, event.source));
        }
        if batch.events.is_empty() {
            *batch = fresh;
        } else {
            fresh.events.iter().for_each(|event| batch.copy_from(&fresh, event));
        }
        Ok(more)
    }
}
