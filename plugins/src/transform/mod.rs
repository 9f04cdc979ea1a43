//! Plugins that change events, or derive new ones from them.

mod coalesce;
mod counters;
mod rename;
