//! The contract between a plugin and whatever runs it.

use std::io::Write;
use std::rc::Rc;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::schema::{self, OptionInfo, Options};
use crate::{Batch, Context, Error, Needs, Result, Window};

/// One step of a pipeline. Whatever it leaves in a batch goes on to the next plugin.
///
/// Its output must not depend on where one batch ends and the next begins.
pub trait Plugin {
    /// What this plugin must be given, when those after it need `downstream`. Asked once.
    ///
    /// A filter removes what it drops, and a writer or report adds what it shows.
    fn needs(&self, downstream: Needs) -> Needs {
        downstream
    }

    /// Drops, changes, adds or holds back events.
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result;

    /// Called once after the last batch. Events put in the empty `batch` go on to the next plugin.
    fn finish(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        let _ = (batch, cx);
        Ok(())
    }

    /// Asked after the last batch. What it returns is given the same events again, if the host can read them twice,
    /// and is finished before this plugin is. The plugin ABI does not carry this.
    #[doc(hidden)]
    fn second_reader(&mut self) -> Option<Box<dyn Plugin + '_>> {
        None
    }
}

/// A plugin that a pipeline file can name, once it is [`register!`](crate::register)ed.
pub trait Definition: Plugin + Sized + 'static {
    /// Its name in pipeline files.
    const NAME: &str;
    /// One line on what it does.
    const ABOUT: &str;
    /// For a trace writer, the endings of its files, such as `.json`. It has an `output` option.
    const EXTENSIONS: &[&str] = &[];

    /// Its options. Their doc comments are shown to users, and unknown keys are refused.
    type Options: DeserializeOwned + JsonSchema;

    /// Builds the plugin, before any program starts. Refuse bad options with [`Error::option`].
    fn new(options: Self::Options, host: &mut dyn Host) -> Result<Self>;
}

/// The options of a plugin that has none.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct NoOptions {}

/// Where a plugin's bytes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sink<'a> {
    /// A file that appears, or replaces an earlier one, only when the whole run has succeeded.
    File(&'a str),
    /// A file or pipe that others read while it is being written.
    Live(&'a str),
    /// The user's screen: standard output, or standard error where that is taken.
    Console,
    /// The same screen, for lines that the user should see while the program runs. The bus then keeps up with the
    /// program, as it does for [`Live`](Self::Live).
    LiveConsole,
}

/// A folder that a plugin fills.
pub trait Folder {
    /// Writes a whole file, at once. `name` has no slash.
    fn save(&mut self, name: &str, content: &[u8]) -> Result;

    /// Whether it has a file of this name with other content.
    #[doc(hidden)]
    fn has_other(&self, _name: &str, _content: &[u8]) -> bool {
        false
    }
}

/// The surroundings of a plugin: the command line, the browser page or a test.
pub trait Host {
    /// Learns which plugin is built next, and so opens the sinks that follow.
    #[doc(hidden)]
    fn begin_plugin(&mut self, _: &Descriptor) {}

    /// Opens an unbuffered sink. Flush whatever you wrap it in from [`Plugin::finish`].
    fn open(&mut self, sink: Sink<'_>) -> Result<Box<dyn Write>>;

    /// Opens a folder for files whose names are known only later. It is made if it is missing.
    fn open_folder(&mut self, path: &str) -> Result<Box<dyn Folder>> {
        Err(Error::new("folders cannot be written here").at(path))
    }

    /// Asks for only a part of the run to be captured. Says whether there is a capture to limit.
    /// [`Window::ALL`] limits nothing, and only asks that.
    fn limit_capture(&mut self, window: Window) -> Result<bool> {
        let _ = window;
        Ok(false)
    }

    /// Loads the third-party plugin that a pipeline names by `path`.
    fn load(&mut self, path: &str) -> Result<Descriptor> {
        let _ = path;
        Err(Error::new("plugins cannot be loaded from files here"))
    }
}

type Build = dyn Fn(&Options, &mut dyn Host) -> Result<Box<dyn Plugin>>;

/// What is known of a plugin before it is built.
#[derive(Clone)]
pub struct Descriptor {
    /// Its name in pipeline files.
    pub name: String,
    /// One line on what it does.
    pub about: String,
    /// For a trace writer, the endings of its files.
    pub extensions: Vec<String>,
    /// Gives the JSON Schema of its options, without references. Making them all would delay every start.
    pub(crate) schema: Rc<dyn Fn() -> Value>,
    build: Rc<Build>,
}

impl Descriptor {
    /// Describes a plugin that `build` makes, such as one loaded from a file.
    pub fn new(
        name: &str,
        about: &str,
        schema: Value,
        build: impl Fn(&Options, &mut dyn Host) -> Result<Box<dyn Plugin>> + 'static,
    ) -> Self {
        let schema = Rc::new(move || schema.clone());
        Self { name: name.into(), about: about.into(), extensions: Vec::new(), schema, build: Rc::new(build) }
    }

    /// Describes a plugin by its type.
    pub fn of<P: Definition>() -> Self {
        let schema = Rc::new(|| {
            let generator = SchemaSettings::default().with(|s| s.inline_subschemas = true).into_generator();
            generator.into_root_schema_for::<P::Options>().to_value()
        });
        let described = Self::new(P::NAME, P::ABOUT, Value::Null, |options, host| {
            let options = serde_path_to_error::deserialize(options).map_err(|error| {
                match error.path().iter().next() {
                    Some(key) => Error::option(&key.to_string(), error.inner()),
                    None => Error::new(error.inner()),
                }
            })?;
            Ok(Box::new(P::new(options, host)?))
        });
        Self { extensions: P::EXTENSIONS.iter().map(|&ending| ending.into()).collect(), schema, ..described }
    }

    /// Its options, for help texts and forms.
    pub fn options(&self) -> Vec<OptionInfo> {
        schema::options(&(self.schema)())
    }

    /// Builds the plugin, or gives every fault found in the options.
    pub fn build(&self, options: &Options, host: &mut dyn Host) -> Result<Box<dyn Plugin>, Vec<Error>> {
        let faults = schema::misspellings(&self.options(), options);
        if !faults.is_empty() {
            return Err(faults);
        }
        super::catch_panic(|| (self.build)(options, host)).map_err(|error| vec![error])
    }
}
