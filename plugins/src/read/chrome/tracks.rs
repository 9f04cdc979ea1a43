//! The track of each process and row of a file.

use clscope_core::{Context, Track, TrackId, TrackKind};
use foldhash::HashMap;

use super::dialect::Dialect;
use super::id::{Id, Row};
use super::survey::Survey;
use crate::write::FIRST_MADE_UP;

#[derive(Default)]
pub struct Tracks {
    pub processes: HashMap<Id, TrackId>,
    pub rows: HashMap<Row, TrackId>,
    /// The devices of each process, by name and key.
    devices: HashMap<TrackId, HashMap<(String, String), TrackId>>,
    made_up: i64,
}

impl Tracks {
    pub fn of_process(&mut self, pid: Id, survey: &Survey, cx: &mut Context) -> TrackId {
        *self.processes.entry(pid).or_insert_with(|| {
            let name = cx.intern(&survey.process_name(pid));
            let number = if let Id::Number(number) = pid { number } else { 0 };
            cx.add_track(Track::new(TrackKind::PROCESS, TrackId::ROOT, name, number))
        })
    }

    #[inline]
    pub fn of_row(
        &mut self,
        row: Row,
        survey: &Survey,
        dialect: &mut dyn Dialect,
        cx: &mut Context,
    ) -> TrackId {
        match self.rows.get(&row) {
            Some(track) => *track,
            None => self.add_row(row, survey, dialect, cx),
        }
    }

    #[cold]
    fn add_row(&mut self, row: Row, survey: &Survey, dialect: &mut dyn Dialect, cx: &mut Context) -> TrackId {
        let process = self.of_process(row.pid, survey, cx);
        let mut number = || match row.tid {
            Id::Number(number) => number,
            _ => {
                self.made_up += 1;
                FIRST_MADE_UP + self.made_up
            }
        };
        let track = match dialect.device_row(row, survey) {
            None => Track::new(TrackKind::THREAD, process, cx.intern(&survey.row_name(row)), number()),
            Some(found) => {
                let number = found.number.unwrap_or_else(number);
                let devices = self.devices.entry(process).or_default();
                let index = found.device_number.unwrap_or(devices.len() as i64);
                let device = Track::new(TrackKind::DEVICE, process, cx.intern(&found.device), index);
                let device =
                    *devices.entry((found.device, found.device_key)).or_insert_with(|| cx.add_track(device));
                Track {
                    flags: found.flags,
                    ..Track::new(TrackKind::QUEUE, device, cx.intern(&found.name), number)
                }
            }
        };
        *self.rows.entry(row).or_insert(cx.add_track(track))
    }
}
