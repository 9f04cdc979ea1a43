//! Plugins that move events to other tracks.

mod collapse_host_threads;
mod collapse_per_device;
mod per_kernel;
mod stages;
#[cfg(test)]
mod tests;

use clscope_core::{Context, Event, Track, TrackId, TrackKind};
use foldhash::HashMap;

use crate::by_id::ById;

/// Finds tracks by their members, so that plugins which ask for the same track share it.
#[derive(Default)]
struct Tracks {
    ids: HashMap<Track, TrackId>,
    seen: usize,
}

impl Tracks {
    /// The track with these members, which is added if there is none.
    fn get(&mut self, cx: &mut Context, track: Track) -> TrackId {
        for (index, known) in cx.tracks().iter().enumerate().skip(self.seen) {
            self.ids.entry(*known).or_insert(TrackId(index as u32));
        }
        self.seen = cx.tracks().len();
        *self.ids.entry(track).or_insert_with(|| cx.add_track(track))
    }
}

/// Where a collapse sends the events of each track.
#[derive(Default)]
struct Moves {
    targets: ById<Option<TrackId>>,
    tracks: Tracks,
}

impl Moves {
    /// Moves an event from a track of this kind to the one that `merged` gives for it. A group under
    /// such a track becomes a group under the merged one.
    #[inline]
    fn merge(
        &mut self,
        event: &mut Event,
        cx: &mut Context,
        kind: TrackKind,
        merged: impl FnOnce(&mut Context, TrackId) -> Option<TrackId>,
    ) {
        let from = event.track;
        if from.0 as usize >= cx.tracks().len() {
            return;
        }
        event.track = *self.targets.at(from.0).get_or_insert_with(|| {
            let Some(found) = cx.enclosing(from, kind) else { return from };
            match merged(cx, found) {
                Some(parent) if found != from => self.tracks.get(cx, Track { parent, ..cx.track(from) }),
                target => target.unwrap_or(from),
            }
        });
    }
}
