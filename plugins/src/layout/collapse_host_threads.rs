//! The `collapse-host-threads` plugin.

use clscope_core::{
    Batch, Context, Definition, Host, Name, NoOptions, Plugin, Result, Track, TrackKind, register,
};

use super::{Moves, Tracks};

#[derive(Default)]
struct CollapseHostThreads {
    moves: Moves,
    hosts: Tracks,
}

register!(CollapseHostThreads);

impl Definition for CollapseHostThreads {
    const NAME: &str = "collapse-host-threads";
    const ABOUT: &str = "Draws all threads of a process on one track";
    type Options = NoOptions;

    fn new(_: NoOptions, _: &mut dyn Host) -> Result<Self> {
        Ok(Self::default())
    }
}

impl Plugin for CollapseHostThreads {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        for event in &mut batch.events {
            self.moves.merge(event, cx, TrackKind::THREAD, |cx, thread| {
                let host = Track::new(TrackKind::HOST, cx.track(thread).parent, Name::EMPTY, 0);
                Some(self.hosts.get(cx, host))
            });
        }
        Ok(())
    }
}
