//! What a trace does not show, and so must not be given a cause.

use clscope_core::{Name, Role, key};

use super::part::Part;

/// The signs that a trace is incomplete, gathered while it is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clues {
    pub calls: u64,
    pub queues: u64,
    /// The calls that enqueued work, and the commands that are work, however they ended.
    pub enqueues: u64,
    pub commands: u64,
    pub has_lost_records: bool,
    pub has_call_filter: bool,
    pub has_command_filter: bool,
    pub has_time_filter: bool,
    pub has_untraced_functions: bool,
}

impl Clues {
    /// Takes a total that is more than 0.
    pub fn see_tally(&mut self, name: Name) {
        match name {
            key::LOST => self.has_lost_records = true,
            key::CALL_FILTERS => self.has_call_filter = true,
            key::COMMAND_FILTERS => self.has_command_filter = true,
            key::TIME_FILTERS => self.has_time_filter = true,
            key::UNTRACED_FUNCTIONS => self.has_untraced_functions = true,
            _ => {}
        }
    }

    /// How many enqueue calls have no command in the trace.
    pub fn missing_commands(&self) -> u64 {
        self.enqueues.saturating_sub(self.commands)
    }

    /// Whether a filter took calls or commands from between the others.
    pub fn was_filtered(&self) -> bool {
        self.has_call_filter || self.has_command_filter && (self.calls == 0 || self.missing_commands() > 0)
    }

    pub fn blind_spots(&self) -> BlindSpots {
        let lacks_calls = self.has_call_filter || self.calls == 0;
        let is_missing = self.missing_commands() > 0;
        // With one queue, a removed command ran just before the next one that was enqueued. With several, or
        // without the calls, it may have run at any time.
        let is_anywhere = self.has_command_filter && (lacks_calls || is_missing && self.queues > 1);
        let every_gap = is_anywhere || self.has_untraced_functions;
        BlindSpots {
            host: lacks_calls,
            doubtful_gaps: every_gap || is_missing || self.has_command_filter || self.has_lost_records,
            every_gap,
            every_wait: every_gap || self.has_time_filter,
        }
    }
}

/// The times at which something may have run that the trace does not show.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlindSpots {
    /// Between two calls of a thread.
    pub host: bool,
    /// Gaps and waits that follow an enqueue whose command had not been seen.
    pub doubtful_gaps: bool,
    pub every_gap: bool,
    every_wait: bool,
}

impl BlindSpots {
    /// The part as far as it is known.
    pub fn resolve(&self, part: Part, is_doubtful: bool) -> Part {
        let is_unseen = match part {
            _ if is_doubtful && self.doubtful_gaps => true,
            Part::HostCode { .. } => self.host,
            Part::Launch(_) | Part::FirstLaunch(_) | Part::Turn => self.every_gap,
            Part::Waking(_) => self.every_wait,
            Part::Call(_, meaning) => meaning.role == Role::WAIT && self.every_wait,
            _ => false,
        };
        if is_unseen { Part::NotCaptured } else { part }
    }
}
