//! The bus: hands batches from a source to each plugin in turn.

use std::io::{Read, Seek};

use super::error::catch_panic;
use super::recipe::{Recipe, copies};
use super::sort::Sort;
use crate::{Batch, Context, Kind, Needs, Plugin, Result, key};

/// The name of the plugins that the bus adds itself.
const SORT: &str = "sort";

/// The bytes that a reader takes from its host.
pub trait Input: Read + Seek {}

impl<T: Read + Seek> Input for T {}

/// The front of a bus: a reader of recordings or traces.
pub trait Source {
    /// Appends about [`Batch::SIZE`] events, or fewer, and returns whether more may follow.
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool>;
}

/// Opens a run's input again, from its start.
pub type Reopen<'a> = dyn FnMut() -> Result<Box<dyn Source>> + 'a;

/// Takes what the last plugin has passed on.
type Take<'a> = dyn FnMut(&mut Batch, &mut Context) -> Result + 'a;

/// Plugins that are ready to run, and the context that they share.
pub struct Bus {
    plugins: Vec<(String, Box<dyn Plugin>)>,
    /// One for each entry of the pipeline, or none if its plugins cannot be built again.
    recipes: Vec<Option<Recipe>>,
    needs: Needs,
    context: Context,
    notes: Vec<String>,
}

impl Bus {
    /// A bus of these plugins, each with the name that its errors carry.
    pub(crate) fn new(list: Vec<(String, Box<dyn Plugin>)>, recipes: Vec<Option<Recipe>>) -> Self {
        let (mut plugins, mut needs) = (Vec::new(), Needs::empty());
        for (name, plugin) in list.into_iter().rev() {
            needs = plugin.needs(needs);
            plugins.push((name, plugin));
            if needs.contains(Needs::ORDER) {
                needs.remove(Needs::ORDER);
                plugins.push((SORT.into(), Box::new(Sort::default())));
            }
        }
        plugins.reverse();
        let (context, notes) = Default::default();
        Self { plugins, recipes, needs, context, notes }
    }

    /// What must be captured for these plugins.
    pub fn needs(&self) -> Needs {
        self.needs
    }

    /// The names and tracks of this run.
    pub fn context(&mut self) -> &mut Context {
        &mut self.context
    }

    /// Runs all of `source` through the plugins, and returns the notes for the user.
    pub fn run(mut self, source: &mut dyn Source) -> Result<Vec<String>> {
        self.push_all(source, &mut |_, _| Ok(()))?;
        self.finish(|_, _| {})
    }

    /// The same for an input that `open` can give again, should a plugin ask for a second reading.
    #[doc(hidden)]
    pub fn run_rereading(mut self, open: &mut Reopen<'_>) -> Result<Vec<String>> {
        self.push_all(&mut *open()?, &mut |_, _| Ok(()))?;
        self.finish_rereading(Some(open), |_, _| {})
    }

    fn push_all(&mut self, source: &mut dyn Source, passed_on: &mut Take<'_>) -> Result {
        let (mut batch, mut more) = (Batch::default(), true);
        while more {
            batch.clear();
            more = source.read(&mut batch, &mut self.context)?;
            self.push(&mut batch)?;
            passed_on(&mut batch, &mut self.context)?;
        }
        Ok(())
    }

    /// Runs one batch through the plugins. It then holds what the last of them passed on.
    pub fn push(&mut self, batch: &mut Batch) -> Result {
        self.push_from(0, batch)
    }

    /// Ends the run, shows `rest` what the plugins had held back, and returns the notes for the user.
    pub fn finish(&mut self, rest: impl FnMut(&Batch, &Context)) -> Result<Vec<String>> {
        self.finish_rereading(None, rest)
    }

    /// The same for an input that `reopen` may be able to give again.
    #[doc(hidden)]
    pub fn finish_rereading(
        &mut self,
        reopen: Option<&mut Reopen<'_>>,
        mut rest: impl FnMut(&Batch, &Context),
    ) -> Result<Vec<String>> {
        self.finish_each(reopen, &mut |piece, cx| {
            rest(piece, cx);
            Ok(())
        })
    }

    /// Gives `reader` a second reading of what the last plugin has passed on.
    #[doc(hidden)]
    pub fn reread(&self, reopen: &mut Reopen<'_>, reader: &mut dyn Plugin) -> Result {
        reread(&self.recipes, reopen, reader, &self.context)
    }

    fn finish_each(
        &mut self,
        mut reopen: Option<&mut Reopen<'_>>,
        rest: &mut Take<'_>,
    ) -> Result<Vec<String>> {
        let mut piece = Batch::default();
        for index in 0..self.plugins.len() {
            if let Some(reopen) = &mut reopen {
                self.offer_second_reading(index, reopen);
            }
            let (name, plugin) = &mut self.plugins[index];
            let mut held = Batch::default();
            blame(name, || plugin.finish(&mut held, &mut self.context))?;
            for events in held.events.chunks(Batch::SIZE) {
                piece.clear();
                events.iter().for_each(|event| piece.copy_from(&held, event));
                self.push_from(index + 1, &mut piece)?;
                rest(&mut piece, &mut self.context)?;
            }
        }
        self.plugins.clear();
        Ok(std::mem::take(&mut self.notes))
    }

    /// If it fails, the plugin still has what the first reading gave it, so the run goes on.
    fn offer_second_reading(&mut self, index: usize, reopen: &mut Reopen<'_>) {
        let entries_before = self.plugins[..index].iter().filter(|(name, _)| name != SORT).count();
        let (name, plugin) = &mut self.plugins[index];
        let (Some(mut reader), Some(front)) = (plugin.second_reader(), self.recipes.get(..entries_before))
        else {
            return;
        };
        if let Err(error) = catch_panic(|| reread(front, reopen, &mut *reader, &self.context)) {
            self.notes.push(format!("`{name}` could not read the run a second time: {error}"));
        }
    }

    fn push_from(&mut self, first: usize, batch: &mut Batch) -> Result {
        for (name, plugin) in &mut self.plugins[first..] {
            blame(name, || plugin.process(batch, &mut self.context))?;
        }
        let notes = batch.events.iter().filter(|event| event.kind == Kind::NOTE);
        self.notes.extend(notes.filter_map(|note| batch.fields.text(note, key::MESSAGE)).map(String::from));
        Ok(())
    }
}

/// Gives `reader` what copies of the `front` plugins make of a second reading, and finishes it.
fn reread(
    front: &[Option<Recipe>],
    reopen: &mut Reopen<'_>,
    reader: &mut dyn Plugin,
    cx: &Context,
) -> Result {
    let mut bus = Bus::new(copies(front)?, Vec::new());
    let mut source = reopen()?;
    // The reader knows tracks by the ids that they had in the first reading.
    bus.context = cx.reusing_tracks();
    let mut take = |batch: &mut Batch, cx: &mut Context| reader.process(batch, cx);
    bus.push_all(&mut *source, &mut take)?;
    bus.finish_each(None, &mut take)?;
    reader.finish(&mut Batch::default(), &mut bus.context)
}

/// Runs a plugin's code, and names the plugin in its error or panic.
fn blame(name: &str, work: impl FnOnce() -> Result) -> Result {
    catch_panic(work).map_err(|error| error.at(format_args!("plugin {name}")))
}
