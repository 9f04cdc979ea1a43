//! Builds plugins again, for a second reading of a run. What those copies write is discarded.

use std::io::{self, Write};

use crate::{Descriptor, Error, Folder, Host, Options, Plugin, Result, Sink};

/// How to build a plugin again.
pub(crate) struct Recipe {
    pub descriptor: Descriptor,
    pub options: Options,
}

/// New plugins, with their names, that pass on what those of the `recipes` did.
pub(super) fn copies(recipes: &[Option<Recipe>]) -> Result<Vec<(String, Box<dyn Plugin>)>> {
    let mut plugins = Vec::new();
    for recipe in recipes {
        let Some(Recipe { descriptor, options }) = recipe else {
            return Err(Error::new("a third party's plugin comes before it, and runs only once"));
        };
        // A trace writer passes every event on as it is.
        if descriptor.extensions.is_empty() {
            let plugin = descriptor.build(options, &mut Discard).map_err(|faults| Error::join(&faults))?;
            plugins.push((descriptor.name.clone(), plugin));
        }
    }
    Ok(plugins)
}

/// A host whose files and folders keep nothing.
struct Discard;

impl Host for Discard {
    fn open(&mut self, _: Sink<'_>) -> Result<Box<dyn Write>> {
        Ok(Box::new(io::sink()))
    }

    fn open_folder(&mut self, _: &str) -> Result<Box<dyn Folder>> {
        Ok(Box::new(Self))
    }
}

impl Folder for Discard {
    fn save(&mut self, _: &str, _: &[u8]) -> Result {
        Ok(())
    }
}
