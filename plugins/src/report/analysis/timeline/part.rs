//! What the time on a path is spent on.

use clscope_core::{Category, Context, Meaning, Name, Role, TrackId};

/// What a run can be bound by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    Kernels,
    Transfers,
    Launches,
    Builds,
    HostCode,
    Other,
    Hang,
    Tracer,
    Untimed,
    NotCaptured,
}

impl Bound {
    /// Its key, and its name in a sentence.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Kernels => ("kernels", "kernels"),
            Self::Transfers => ("transfers", "transfers"),
            Self::Launches => ("launches", "launches"),
            Self::Builds => ("builds", "builds"),
            Self::HostCode => ("host_code", "host code"),
            Self::Other => ("other", "other calls and commands"),
            Self::Hang => ("hang", "a hang"),
            Self::Tracer => ("tracer", "clscope's own work"),
            Self::Untimed => ("untimed", "gaps between untimed commands"),
            Self::NotCaptured => ("not_captured", "time that was not captured"),
        }
    }
}

/// The commands of a device between two snapshots of its `history`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Epoch {
    pub device: TrackId,
    pub index: u32,
}

/// What a link of a path is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Command {
        category: Category,
        name: Name,
        program: Option<u64>,
    },
    Call(Name, Meaning),
    /// What is left of a wait after the command that it awaited.
    Waking(Name),
    /// The program's own code, between two calls. A name is empty where there is no call.
    HostCode {
        after: Name,
        before: Name,
    },
    /// A command is ready, but its device runs others.
    Turn,
    /// From when a command could run to when it did. With an epoch, a long command that is yet to come may show that
    /// the device was busy meanwhile.
    Launch(Option<Epoch>),
    /// A long latency before the first launch of a kernel, which some drivers compile only then.
    FirstLaunch(Option<Epoch>),
    /// The end of the run, held up by this command or call or, without one, by a user event.
    Hang(Option<Name>),
    Tracer,
    /// Commands that sampling only counted may have run.
    Untimed,
    NotCaptured,
}

impl Part {
    /// Its kind and its name.
    pub fn describe(self, cx: &Context) -> (&'static str, &str) {
        match self {
            Self::Command { category, name, .. } => (category.label(), cx.name(name)),
            Self::Call(name, _) | Self::Waking(name) => (Category::CALL.label(), cx.name(name)),
            Self::HostCode { .. } => ("host", "the program's own code"),
            Self::Turn => ("launch", "waiting for a busy device"),
            Self::Launch(_) => ("launch", "launch latency"),
            Self::FirstLaunch(_) => ("launch", "preparing a kernel's first launch"),
            Self::Hang(name) => {
                ("hang", name.map_or("a user event that was never set", |name| cx.name(name)))
            }
            Self::Tracer => ("tracer", "clscope's own work"),
            Self::Untimed => ("unknown", "among untimed commands"),
            Self::NotCaptured => ("unknown", "not captured"),
        }
    }

    pub fn bound(self) -> Bound {
        match self {
            Self::Command { category: Category::KERNEL, .. } | Self::Turn => Bound::Kernels,
            Self::Command { category: Category::TRANSFER | Category::MAP, .. } => Bound::Transfers,
            Self::Command { .. } => Bound::Other,
            Self::Call(_, meaning) => match meaning.role {
                Role::BUILD | Role::INSPECT => Bound::Builds,
                Role::LAUNCH | Role::MARK | Role::FLUSH => Bound::Launches,
                Role::ENQUEUE => Bound::Transfers,
                _ => Bound::Other,
            },
            Self::Waking(_) | Self::Launch(_) => Bound::Launches,
            Self::HostCode { .. } => Bound::HostCode,
            Self::FirstLaunch(_) => Bound::Builds,
            Self::Hang(_) => Bound::Hang,
            Self::Tracer => Bound::Tracer,
            Self::Untimed => Bound::Untimed,
            Self::NotCaptured => Bound::NotCaptured,
        }
    }

    pub(super) fn on(self, track: TrackId) -> Stretch {
        Stretch { part: self, is_doubtful: false, track }
    }
}

/// A part, and where it was spent.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub part: Part,
    /// Whether the time may have gone to a command that the trace lacks. Only the end of the trace tells
    /// whether it lacks any.
    pub is_doubtful: bool,
    pub track: TrackId,
}

impl Stretch {
    pub fn doubtful_if(self, is_doubtful: bool) -> Self {
        Self { is_doubtful, ..self }
    }
}
