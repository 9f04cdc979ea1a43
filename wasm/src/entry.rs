//! Pipeline entries on their way to and from JavaScript.

use clscope_core::{Error, Locator, Options, Result};
use serde::{Deserialize, Serialize};
use tsify::Tsify;

/// One `[[plugin]]` of a pipeline file. It has either a name or a path.
#[derive(Serialize, Deserialize, Tsify)]
pub struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    // JavaScript may leave it out, but always gets it. `serde(default)` would declare it optional both ways.
    #[tsify(type = "Record<string, Json>")]
    options: Option<Options>,
}

impl From<clscope_core::Entry> for Entry {
    fn from(entry: clscope_core::Entry) -> Self {
        let (name, path) = match entry.plugin {
            Locator::Name(name) => (Some(name), None),
            Locator::Path(path) => (None, Some(path)),
        };
        Self { name, path, options: Some(entry.options) }
    }
}

impl Entry {
    /// The entry as a pipeline holds it.
    pub fn checked(self) -> Result<clscope_core::Entry> {
        let mut entry = clscope_core::Entry::new(match (self.name, self.path) {
            (Some(name), None) => Locator::Name(name),
            (None, Some(path)) => Locator::Path(path),
            _ => return Err(Error::new("give an entry either a `name` or a `path`")),
        });
        entry.options = self.options.unwrap_or_default();
        Ok(entry)
    }
}
