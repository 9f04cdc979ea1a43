//! The host as a plugin behind the ABI sees it. A plugin never calls out, so what it asks for is collected
//! here and handed over when the step ends.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use super::frame::{Frame, Outlet, OutletKind, SavedFile, Span};
use crate::{Folder, Host, Result, Sink, Window};

#[derive(Default)]
pub(super) struct Requests {
    /// Whether a program is about to be captured.
    pub capturing: bool,
    window: Option<Window>,
    sinks: Vec<OpenSink>,
    // What the last answer points at.
    outlets: Vec<Outlet>,
    saved_files: Vec<SavedFile>,
}

struct OpenSink {
    kind: OutletKind,
    name: String,
    pending: Pending,
    handed_over: Written,
}

/// What has gone to one sink during a step.
#[derive(Default)]
struct Written {
    bytes: Vec<u8>,
    files: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, Default)]
struct Pending(Rc<RefCell<Written>>);

impl Requests {
    /// Puts all that was asked for during this step into its frame.
    pub(super) fn hand_over(&mut self, frame: &mut Frame) {
        self.outlets.clear();
        self.saved_files.clear();
        for (index, OpenSink { kind, name, pending, handed_over }) in (0..).zip(&mut self.sinks) {
            handed_over.bytes.clear();
            handed_over.files.clear();
            std::mem::swap(handed_over, &mut pending.0.borrow_mut());
            self.outlets.push(Outlet {
                kind: *kind,
                file: span(name.as_bytes()),
                bytes: span(&handed_over.bytes),
            });
            for (name, content) in &handed_over.files {
                self.saved_files.push(SavedFile {
                    sink: index,
                    name: span(name.as_bytes()),
                    bytes: span(content),
                });
            }
        }
        frame.sinks = span(&self.outlets);
        frame.saved_files = span(&self.saved_files);
        if let Some(window) = self.window.take() {
            frame.window = window.into();
        }
    }

    fn add_sink(&mut self, kind: OutletKind, name: &str) -> Box<Pending> {
        let pending = Pending::default();
        self.sinks.push(OpenSink {
            kind,
            name: name.into(),
            pending: pending.clone(),
            handed_over: Written::default(),
        });
        Box::new(pending)
    }
}

impl Host for Requests {
    fn open(&mut self, sink: Sink<'_>) -> Result<Box<dyn Write>> {
        Ok(match sink {
            Sink::File(file) => self.add_sink(OutletKind::FILE, file),
            Sink::Live(file) => self.add_sink(OutletKind::LIVE, file),
            Sink::Console => self.add_sink(OutletKind::CONSOLE, ""),
            Sink::LiveConsole => self.add_sink(OutletKind::LIVE_CONSOLE, ""),
        })
    }

    fn open_folder(&mut self, path: &str) -> Result<Box<dyn Folder>> {
        Ok(self.add_sink(OutletKind::FOLDER, path))
    }

    fn limit_capture(&mut self, window: Window) -> Result<bool> {
        if window != Window::ALL {
            self.window = Some(window);
        }
        Ok(self.capturing)
    }
}

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Folder for Pending {
    fn save(&mut self, name: &str, content: &[u8]) -> Result {
        self.0.borrow_mut().files.push((name.into(), content.into()));
        Ok(())
    }
}

pub(super) fn span<T>(items: &[T]) -> Span {
    Span { address: items.as_ptr() as usize as u64, count: items.len() as u64 }
}
