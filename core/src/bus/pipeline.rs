//! A list of plugins with their options, and how it becomes a bus.

use std::collections::BTreeMap;

use super::recipe::Recipe;
use super::schema;
use crate::{Bus, Descriptor, Error, Host, Options, Plugin, Registry, Result};

/// How an entry names its plugin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Locator {
    /// A plugin in the [`Registry`].
    Name(String),
    /// A third-party plugin that the [`Host`] loads.
    Path(String),
}

/// One plugin of a pipeline.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Which plugin.
    pub plugin: Locator,
    /// Its options.
    pub options: Options,
    /// `file:line` of each key, if the entry was read from a file.
    pub(super) places: BTreeMap<String, String>,
    /// The endings of a third-party trace writer's files, once [`Pipeline::find_writers`] has asked it.
    pub(super) loaded_extensions: Vec<String>,
}

impl Entry {
    /// An entry without options.
    pub fn new(plugin: Locator) -> Self {
        Self { plugin, options: Options::new(), places: BTreeMap::new(), loaded_extensions: Vec::new() }
    }

    /// An entry for a registered plugin.
    pub fn named(name: &str) -> Self {
        Self::new(Locator::Name(name.into()))
    }

    /// Sets an option.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.options.insert(key.into(), value.into());
        self
    }

    /// The plugin that it names.
    #[doc(hidden)]
    pub fn find(&self, registry: &Registry, host: &mut dyn Host) -> Result<Descriptor> {
        match &self.plugin {
            Locator::Name(name) => registry.get(name).cloned(),
            Locator::Path(path) => host.load(path).map_err(|e| e.at(format_args!("plugin {path}"))),
        }
    }

    /// The name of its plugin and the plugin, or every fault in the entry.
    fn build(
        &self,
        registry: &Registry,
        host: &mut dyn Host,
    ) -> Result<(String, Box<dyn Plugin>), Vec<Error>> {
        let descriptor = self.find(registry, host).map_err(|error| vec![error])?;
        let reword =
            |fault| schema::in_plain_words(fault, &descriptor.options(), &self.options).at(&descriptor.name);
        host.begin_plugin(&descriptor);
        match descriptor.build(&self.options, host) {
            Ok(plugin) => Ok((descriptor.name, plugin)),
            Err(faults) => Err(faults.into_iter().map(reword).collect()),
        }
    }

    /// How to build its plugin again. A third party's may do more than write to its sinks, so it has none.
    fn recipe(&self, registry: &Registry) -> Option<Recipe> {
        let Locator::Name(name) = &self.plugin else { return None };
        Some(Recipe { descriptor: registry.get(name).ok()?.clone(), options: self.options.clone() })
    }

    /// The key that names the plugin, and its value.
    pub(super) fn head(&self) -> (&'static str, &str) {
        match &self.plugin {
            Locator::Name(name) => ("name", name),
            Locator::Path(path) => ("path", path),
        }
    }

    /// Puts the line of the faulty option in front of an error, or else the line that names the plugin.
    fn locate(&self, error: Error) -> Error {
        let option = error.option.as_ref().and_then(|key| self.places.get(key));
        match option.or_else(|| self.places.get(self.head().0)) {
            Some(place) => error.at(place),
            None => error,
        }
    }

    /// The endings of its files, if it is a trace writer.
    fn extensions<'a>(&'a self, registry: &'a Registry) -> &'a [String] {
        match &self.plugin {
            Locator::Name(name) => registry.get(name).map_or(&[], |plugin| &plugin.extensions),
            Locator::Path(_) => &self.loaded_extensions,
        }
    }

    /// Whether its plugin is a trace writer.
    fn is_writer(&self, registry: &Registry) -> bool {
        !self.extensions(registry).is_empty()
    }

    fn redirect(&mut self, file: &str) {
        self.places.remove("output");
        self.options.insert("output".into(), file.into());
    }
}

/// Whether the name of `file` has one of these endings.
fn has_ending(file: &str, endings: &[String]) -> bool {
    endings.iter().any(|ending| file.to_lowercase().ends_with(&ending.to_lowercase()))
}

/// Plugins, in the order in which they run.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    /// The plugins.
    pub entries: Vec<Entry>,
}

impl Pipeline {
    /// Asks the third-party plugins whether they are trace writers, so that they count as such from now on.
    /// One that does not load is left for [`build`](Self::build) to report.
    pub fn find_writers(&mut self, host: &mut dyn Host) {
        for entry in &mut self.entries {
            if let Locator::Path(path) = &entry.plugin {
                entry.loaded_extensions = host.load(path).map(|plugin| plugin.extensions).unwrap_or_default();
            }
        }
    }

    /// The position of the first trace writer. Filters and layouts belong in front of it.
    #[doc(hidden)]
    pub fn first_writer(&self, registry: &Registry) -> Option<usize> {
        self.entries.iter().position(|entry| entry.is_writer(registry))
    }

    /// Sends the trace to `file`, in the format that its ending picks; `-` is Chrome JSON.
    ///
    /// A third-party writer of that format gets the file. Otherwise this redirects the last trace writer, or
    /// adds one if there is none.
    pub fn write_to(&mut self, file: &str, registry: &Registry) -> Result {
        if let Some(writer) =
            self.entries.iter_mut().rfind(|entry| has_ending(file, &entry.loaded_extensions))
        {
            writer.redirect(file);
            return Ok(());
        }
        let is_stream = file == "-" || (file.starts_with("/dev/") && !file.contains('.'));
        let wanted = if is_stream { ".json" } else { file };
        let Some(writer) = registry.iter().find(|plugin| has_ending(wanted, &plugin.extensions)) else {
            let built_in = registry.iter().flat_map(|plugin| plugin.extensions.clone());
            let loaded = self.entries.iter().flat_map(|entry| entry.loaded_extensions.clone());
            let endings: Vec<_> = built_in.chain(loaded).collect();
            return Err(Error::new(format!("the name must end in one of {}", endings.join(", "))).at(file));
        };
        let fresh = Entry::named(&writer.name).with("output", file);
        match self.entries.iter_mut().rfind(|entry| entry.is_writer(registry)) {
            // A stream's name picks no format, so the pipeline's own writer stays.
            Some(last) if is_stream || last.plugin == fresh.plugin => last.redirect(file),
            Some(last) => *last = fresh,
            None => self.entries.push(fresh),
        }
        Ok(())
    }

    /// Builds every plugin. The error has a line for each mistake, with its place in the file.
    pub fn build(&self, registry: &Registry, host: &mut dyn Host) -> Result<Bus> {
        let (mut plugins, mut errors) = (Vec::new(), Vec::new());
        for entry in &self.entries {
            match entry.build(registry, host) {
                Ok(named_plugin) => plugins.push(named_plugin),
                Err(faults) => errors.extend(faults.into_iter().map(|fault| entry.locate(fault))),
            }
        }
        if !errors.is_empty() {
            return Err(Error::join(&errors));
        }
        Ok(Bus::new(plugins, self.entries.iter().map(|entry| entry.recipe(registry)).collect()))
    }
}
