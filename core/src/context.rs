//! The names and tracks that events refer to by id.

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use indexmap::IndexSet;

use crate::{Name, key};

/// Writers walk up from a track by recursion, which this bounds.
const MAX_DEPTH: usize = 32;

/// The id of a [`Track`].
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
pub struct TrackId(pub u32);

impl TrackId {
    /// The trace as a whole: the parent of processes, and the track of events that have none.
    pub const ROOT: Self = Self(0);
}

/// A place where events are drawn. Slices on one track may overlap: writers lay them out.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Track {
    /// The process id, the thread id, or the count that tells devices or queues apart.
    pub number: i64,
    /// The thing's own name, which may be empty or shared with other tracks.
    pub name: Name,
    /// The track that this one is nested in.
    pub parent: TrackId,
    /// What it stands for.
    pub kind: TrackKind,
    /// Remarks on it.
    pub flags: TrackFlags,
}

impl Track {
    /// A track without flags.
    pub fn new(kind: TrackKind, parent: TrackId, name: Name, number: i64) -> Self {
        Self { number, name, parent, kind, flags: TrackFlags::empty() }
    }
}

/// What a track stands for. The set may grow.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
pub struct TrackKind(pub u32);

impl TrackKind {
    /// Any other row, such as one kernel's, under any parent.
    pub const GROUP: Self = Self(0);
    /// A process, under the root.
    pub const PROCESS: Self = Self(1);
    /// A host thread, under a process.
    pub const THREAD: Self = Self(2);
    /// All the host threads of its parent process, collapsed.
    pub const HOST: Self = Self(3);
    /// A device or sub-device, under a process. Collapsed commands are drawn on it.
    pub const DEVICE: Self = Self(4);
    /// A command queue, under a device.
    pub const QUEUE: Self = Self(5);
}

/// Remarks on a track.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct TrackFlags(u32);

bitflags::bitflags! {
    impl TrackFlags: u32 {
        /// A queue that may run its commands in any order.
        const OUT_OF_ORDER = 1;
        // Bits that a later clscope defines survive `!` in a plugin that is built today.
        const _ = !0;
    }
}

/// The names and tracks of one run. Both tables only grow, and their entries never change, so an id
/// stays good for every plugin. To rename a track, add another and move the events there.
///
/// Ids depend on what else is in the pipeline: keep them out of any output.
#[derive(Clone, Debug)]
pub struct Context {
    names: IndexSet<Box<str>, foldhash::fast::RandomState>,
    tracks: Vec<Track>,
    /// During a second reading, the ids from the first that have not been given out again, the next last.
    reusable: HashMap<Track, Vec<TrackId>>,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            names: key::ALL.iter().map(|(_, text)| Box::from(*text)).collect(),
            tracks: vec![Track::default()],
            reusable: HashMap::default(),
        }
    }
}

impl Context {
    /// The id of `text`, which is kept to the end of the run. Put one-off text in a field instead.
    pub fn intern(&mut self, text: &str) -> Name {
        let index = self.names.get_index_of(text);
        Name(index.unwrap_or_else(|| self.names.insert_full(text.into()).0) as u32)
    }

    /// The text of `name`; empty for an id that was never given out.
    pub fn name(&self, name: Name) -> &str {
        self.names.get_index(name.0 as usize).map_or("", |text| text)
    }

    /// How many names there are. Their ids count up from 0.
    pub fn name_count(&self) -> usize {
        self.names.len()
    }

    /// Adds a track, also if an equal one exists. An unknown parent becomes the root. Tracks nest 32 deep
    /// at most; a deeper one goes beside its parent.
    pub fn add_track(&mut self, mut track: Track) -> TrackId {
        if track.parent.0 as usize >= self.tracks.len() {
            track.parent = TrackId::ROOT;
        }
        let ancestors = std::iter::successors(Some(track.parent), |&id| Some(self.track(id).parent));
        if !ancestors.take(MAX_DEPTH).any(|id| id == TrackId::ROOT) {
            track.parent = self.track(track.parent).parent;
        }
        if let Some(id) = self.reusable.get_mut(&track).and_then(Vec::pop) {
            return id;
        }
        self.tracks.push(track);
        TrackId(self.tracks.len() as u32 - 1)
    }

    /// A copy for a second reading of the input, in which each track gets the id that it had in the first.
    #[cfg(feature = "bus")]
    pub(crate) fn reusing_tracks(&self) -> Self {
        let mut copy = self.clone();
        for (index, &track) in self.tracks.iter().enumerate().skip(1).rev() {
            copy.reusable.entry(track).or_default().push(TrackId(index as u32));
        }
        copy
    }

    /// The track with this id; the root for an id that was never given out.
    pub fn track(&self, id: TrackId) -> Track {
        self.tracks.get(id.0 as usize).copied().unwrap_or_default()
    }

    /// Every track, indexed by id. Parents come before their children.
    pub fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    /// The track itself or its nearest ancestor of this kind: a queue's device, a thread's process.
    pub fn enclosing(&self, mut id: TrackId, kind: TrackKind) -> Option<TrackId> {
        while id != TrackId::ROOT {
            let track = self.track(id);
            if track.kind == kind {
                return Some(id);
            }
            id = track.parent;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standard_keys_have_their_declared_ids() {
        let mut cx = Context::default();
        for (name, text) in key::ALL {
            assert_eq!(cx.intern(text), *name);
        }
    }

    #[test]
    fn tracks_nest_only_so_deep() {
        let mut cx = Context::default();
        let nest = |parent, _| cx.add_track(Track::new(TrackKind::GROUP, parent, Name::EMPTY, 0));
        let last = (0..100).fold(TrackId::ROOT, nest);
        assert_eq!(cx.track(last).parent, TrackId(31));
    }

    #[test]
    fn a_track_cannot_be_its_own_ancestor() {
        let mut cx = Context::default();
        let id = cx.add_track(Track::new(TrackKind::QUEUE, TrackId(1), Name::EMPTY, 0));
        assert_eq!(cx.enclosing(id, TrackKind::QUEUE), Some(id));
        assert_eq!(cx.enclosing(id, TrackKind::DEVICE), None);
    }
}
