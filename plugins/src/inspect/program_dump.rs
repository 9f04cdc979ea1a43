//! The `program-dump` plugin.

use clscope_core::{
    Batch, Context, Definition, Error, Folder, Host, Kind, Needs, Plugin, Result, Value, key, register,
};
use foldhash::HashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{hidden, not_recorded};
use crate::options::list;
use crate::units::counted;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Part {
    Source,
    Il,
    InputBinary,
    Options,
    Log,
    Binary,
}

/// Each part, its word in [`key::PART`], and the ending of its files.
const PARTS: [(Part, &str, &str); 6] = [
    (Part::Source, "source", "cl"),
    (Part::Il, "il", "spv"),
    (Part::InputBinary, "input-binary", "input.bin"),
    (Part::Options, "options", "options"),
    (Part::Log, "log", "log"),
    (Part::Binary, "binary", "bin"),
];

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Options {
    /// The folder to save them in. It is made if it is missing.
    folder: String,
    /// What to save. Some drivers compile again when they are asked for a `binary`.
    #[serde(deserialize_with = "list")]
    parts: Vec<Part>,
}

impl Default for Options {
    fn default() -> Self {
        Self { folder: "clscope-programs".into(), parts: PARTS.map(|part| part.0).into() }
    }
}

struct ProgramDump {
    options: Options,
    folder: Box<dyn Folder>,
    saved: HashSet<String>,
    /// The sources that were there already, with changes that the user has made for `--sources`.
    edited: HashSet<String>,
    saw_program: bool,
}

register!(ProgramDump);

impl Definition for ProgramDump {
    const NAME: &str = "program-dump";
    const ABOUT: &str =
        "Saves sources, SPIR-V, binaries, build options and build logs, named by their hashes";
    type Options = Options;

    fn new(options: Options, host: &mut dyn Host) -> Result<Self> {
        if options.parts.is_empty() {
            return Err(Error::option("parts", "name at least one"));
        }
        let folder = host.open_folder(&options.folder).map_err(|error| Error::option("folder", error))?;
        Ok(Self {
            options,
            folder,
            saved: HashSet::default(),
            edited: HashSet::default(),
            saw_program: false,
        })
    }
}

impl Plugin for ProgramDump {
    fn needs(&self, downstream: Needs) -> Needs {
        let need = |&part| if part == Part::Binary { Needs::BINARIES } else { Needs::PROGRAMS };
        downstream | self.options.parts.iter().map(need).collect()
    }

    fn process(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        for detail in batch.events.iter().filter(|event| event.kind == Kind::DETAIL) {
            let field = |key| hidden(&batch.fields, detail, key);
            let (Some(Value::Text(word)), Some(Value::List(hashes)), Some(Value::Bytes(content))) =
                (field(key::PART), field(key::HASHES), field(key::CONTENT))
            else {
                continue;
            };
            self.saw_program = true;
            let wanted = PARTS.iter().find(|part| part.1 == word && self.options.parts.contains(&part.0));
            let Some((part, _, ending)) = wanted else { continue };
            let mut words: Vec<_> = hashes.iter().take(3).map(|hash| format!("{hash:016x}")).collect();
            let device = field(key::DEVICE_NAME).and_then(Value::as_text).unwrap_or_default();
            let device = device.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            words.extend(device.take(4).map(|word| word[..word.len().min(16)].into()));
            let name = format!("{}.{ending}", words.join("-"));
            if self.saved.contains(&name) {
                continue;
            }
            if *part == Part::Source && self.folder.has_other(&name, content) {
                self.edited.insert(name);
            } else {
                self.folder.save(&name, content)?;
                self.saved.insert(name);
            }
        }
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        batch.note(&if self.saw_program {
            format!("saved {} in {}", counted(self.saved.len() as u64, "program file"), self.options.folder)
        } else {
            not_recorded(Self::NAME, "programs")
        });
        if !self.edited.is_empty() {
            let edited = counted(self.edited.len() as u64, "edited source");
            batch.note(&format!("kept {edited} there; delete a file to get its original back"));
        }
        Ok(())
    }
}
