//! Both ends of the boundary, in one process.
#![allow(unsafe_code)]

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use schemars::JsonSchema;
use serde::Deserialize;

use super::export::{clscope_abi_version, clscope_free, clscope_new, clscope_room, clscope_step};
use super::frame::{Frame, Part, Step};
use super::{Export, Guest, load};
use crate::testing::{MemoryHost, Trace};
use crate::*;

/// The plugin's end, and something that may spoil each frame afterwards, as a faulty plugin in C could.
struct InProcess(fn(&mut Frame));

impl Guest for InProcess {
    fn call(&mut self, export: Export, arguments: &[usize]) -> Result<usize> {
        // SAFETY: the host keeps to the ABI.
        unsafe {
            match (export, arguments) {
                (Export::Version, []) => return Ok(clscope_abi_version() as usize),
                (Export::New, []) => return Ok(clscope_new() as usize),
                (Export::Room, &[plugin, part, size]) => {
                    return Ok(clscope_room(&mut *(plugin as *mut _), Part(part), size) as usize);
                }
                (Export::Step, &[plugin, frame]) => {
                    clscope_step(&mut *(plugin as *mut _), frame as *mut _);
                    self.0(&mut *(frame as *mut Frame));
                }
                (Export::Free, &[plugin]) => clscope_free(plugin as *mut _),
                _ => panic!("{export:?} with {arguments:?}"),
            }
        }
        Ok(0)
    }

    fn read(&mut self, address: usize, size: usize) -> Option<&[u8]> {
        // SAFETY: the plugin's end keeps to the ABI.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, size) })
    }

    fn write(&mut self, address: usize, bytes: &[u8]) -> Option<()> {
        // SAFETY: the plugin's end keeps to the ABI.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        Some(())
    }
}

#[derive(Deserialize, JsonSchema)]
struct ScriptOptions {
    /// What to do with each batch, in turn.
    acts: Vec<String>,
    output: Option<String>,
}

/// A plugin that can do everything, right or wrong.
struct Script {
    acts: Vec<String>,
    turn: usize,
    held: Batch,
    folder: Box<dyn Folder>,
    out: std::io::BufWriter<Box<dyn Write>>,
}

register!(Script);

const WINDOW: Window = Window { time_ns: 1..2, enqueues: 3..4 };

const GOOD_ACTS: [&str; 10] =
    ["save", "pass", "drop", "rename", "move", "field", "shift", "hold", "swap", "write"];

impl Definition for Script {
    const NAME: &str = "script";
    const ABOUT: &str = "Acts";
    const EXTENSIONS: &[&str] = &[".acts"];
    type Options = ScriptOptions;

    fn new(ScriptOptions { acts, output }: ScriptOptions, host: &mut dyn Host) -> Result<Self> {
        let sink = match acts[0].as_str() {
            "stray" => Sink::File("stray"),
            "live" => Sink::LiveConsole,
            _ => output.as_deref().map_or(Sink::Console, Sink::File),
        };
        let mut out = std::io::BufWriter::new(host.open(sink)?);
        if acts[0] == "limit" {
            write!(out, "{}", host.limit_capture(WINDOW)?)?;
        }
        let folder =
            host.open_folder(if acts[0] == "stray folder" { "clscope-x/.." } else { "clscope-x" })?;
        Ok(Self { out, folder, acts, turn: 0, held: Batch::default() })
    }
}

impl Plugin for Script {
    fn needs(&self, downstream: Needs) -> Needs {
        assert_ne!(self.acts[0], "needy");
        downstream | Needs::KERNELS
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.turn += 1;
        let Some(first) = batch.events.first_mut() else { return Ok(()) };
        let name = cx.intern(&format!("{}é{}", cx.name(first.name), self.turn % 3));
        match self.acts[self.turn % self.acts.len()].as_str() {
            "drop" => batch.events.truncate(1),
            "rename" => first.name = name,
            "move" => first.track = cx.add_track(Track::new(TrackKind::GROUP, first.track, name, 0)),
            "field" => batch.fields.set(first, name, Value::Text(cx.name(name))),
            "shift" => batch.fields.shift_times(5),
            "hold" => {
                batch.events.iter().for_each(|event| self.held.copy_from(batch, event));
                batch.clear();
                batch.note("held");
            }
            "swap" => std::mem::swap(batch, &mut self.held),
            "write" => writeln!(self.out, "{}", cx.name(name))?,
            "save" => self.folder.save("saved", cx.name(name).as_bytes())?,
            "bad file" => self.folder.save("../saved", b"")?,
            "bad name" => first.name = Name(u32::MAX),
            "bad track" => first.source = TrackId(u32::MAX),
            "bad key" => batch.fields.set(first, Name(u32::MAX), Value::Int(0)),
            "bad json" => batch.fields.set(first, name, Value::Json("{")),
            "bad range" => batch.fields = Fields::default(),
            "bad time" => first.end_ns = -1,
            "error" => return Err(Error::new("it went wrong")),
            "panic" => panic!("at a loss"),
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        std::mem::swap(batch, &mut self.held);
        Ok(())
    }
}

/// Takes out the marks of a filter, which only a loaded plugin gets from its host.
struct Unmark;

impl Plugin for Unmark {
    fn process(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        batch.events.retain(|event| event.kind != Kind::TALLY);
        Ok(())
    }
}

fn loaded() -> Descriptor {
    spoilt(|_| {})
}

fn spoilt(spoil: fn(&mut Frame)) -> Descriptor {
    load(move || Ok(Box::new(InProcess(spoil)))).unwrap()
}

/// Runs `count` kernels through two scripts, and spells out all that comes of it.
fn run(plugin: &Descriptor, acts: &[Vec<&str>; 2], count: i64) -> Result<Vec<String>> {
    let mut trace = Trace::default();
    for index in 0..count {
        let queue = trace.queue("gpu", index % 3);
        trace.slice(Category::KERNEL, &format!("k{}", index % 4), queue, index, index + 2);
        trace.field(key::QUEUED_NS, Value::Time(index));
        trace.field(key::GLOBAL, Value::List(&[index as u64, 2]));
    }
    let mut files = MemoryHost::default();
    let entries = [Entry::named("").with("output", "file"), Entry::named("")];
    let mut plugins = Vec::new();
    for (entry, acts) in entries.into_iter().zip(acts) {
        let built = plugin.build(&entry.with("acts", acts.clone()).options, &mut files);
        plugins.push((plugin.name.clone(), built.map_err(|faults| Error::join(&faults))?));
        plugins.push((String::new(), Box::new(Unmark)));
    }
    let bus = Bus::new(plugins, Vec::new());
    let needs = format!("{:?}", bus.needs());
    let Trace { cx, batch, files } = trace.run(bus, files)?;
    let events = batch.events.iter().map(|event| {
        let fields: Vec<_> = batch.fields.iter(event).map(|(_, key, value)| (cx.name(key), value)).collect();
        format!("{} {} {:?} {fields:?}", cx.name(event.name), event.start_ns, cx.track(event.track))
    });
    Ok(events.chain([needs, files.text("file"), files.text(""), files.text("clscope-x/saved")]).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn a_loaded_plugin_does_what_a_linked_one_does(
        acts in prop::array::uniform2(prop::collection::vec(prop::sample::select(&GOOD_ACTS[..]), 1..6)),
        count in 0..40i64,
    ) {
        let linked = run(&Descriptor::of::<Script>(), &acts, count).unwrap();
        prop_assert_eq!(run(&loaded(), &acts, count).unwrap(), linked);
    }
}

#[test]
fn each_fault_is_laid_at_the_plugins_door() {
    for (act, message) in [
        ("bad name", "has an unknown name"),
        ("bad track", "is on an unknown track"),
        ("bad key", "has an unknown key"),
        ("bad json", "is not JSON"),
        ("bad range", "has fields outside its batch"),
        ("bad time", "ends before it starts"),
        ("bad file", "that is no plain file name"),
        ("error", "it went wrong"),
        ("panic", "panicked: at a loss"),
        ("needy", "panicked: assertion"),
    ] {
        let error = run(&loaded(), &[vec![act], vec!["pass"]], 1).unwrap_err().to_string();
        assert!(error.starts_with("plugin script: ") && error.contains(message), "{act}: {error}");
    }
}

#[test]
fn a_plugin_writes_only_where_the_user_said() {
    let error = run(&loaded(), &[vec!["stray"], vec!["pass"]], 1).unwrap_err();
    assert_eq!(error.to_string(), "it may not write \"stray\": no `output` option names it");
    let error = run(&loaded(), &[vec!["stray folder"], vec!["pass"]], 1).unwrap_err();
    assert_eq!(error.to_string(), "it may not write \"clscope-x/..\": no `folder` option names it");
}

#[test]
fn options_are_described_and_refused_as_for_a_linked_plugin() {
    let (linked, loaded) = (Descriptor::of::<Script>(), loaded());
    assert_eq!(loaded.options(), linked.options());
    assert_eq!(loaded.extensions, [".acts"]);
    let options = Entry::named("").with("acts", 3).options;
    let faults = |plugin: &Descriptor| plugin.build(&options, &mut MemoryHost::default()).err().unwrap();
    assert_eq!(faults(&loaded), faults(&linked));
}

#[test]
fn fields_that_are_called_unchanged_are_checked_when_their_data_is_not() {
    let plugin = spoilt(|frame| (frame.same_data, frame.data.count) = (0, 0));
    let error = run(&plugin, &[vec!["pass"], vec!["pass"]], 1).unwrap_err();
    assert_eq!(error.to_string(), "plugin script: its field \"global\" has a value that cannot be read");
}

#[test]
fn a_plugin_limits_the_capture() {
    struct Capture(MemoryHost, Vec<Window>);

    impl Host for Capture {
        fn open(&mut self, sink: Sink<'_>) -> Result<Box<dyn Write>> {
            self.0.open(sink)
        }

        fn open_folder(&mut self, path: &str) -> Result<Box<dyn Folder>> {
            self.0.open_folder(path)
        }

        fn limit_capture(&mut self, window: Window) -> Result<bool> {
            self.1.extend(Some(window).filter(|window| *window != Window::ALL));
            Ok(true)
        }
    }

    let (options, mut host) = (
        Entry::named("").with("acts", ["limit"].as_slice()).options,
        Capture(MemoryHost::default(), Vec::new()),
    );
    let mut plugin = loaded().build(&options, &mut host).unwrap();
    plugin.finish(&mut Batch::default(), &mut Context::default()).unwrap();
    assert_eq!((host.0.text(""), host.1), ("true".into(), vec![WINDOW]));
}

#[test]
fn a_plugin_opens_the_live_console() {
    struct LiveOnly;

    impl Host for LiveOnly {
        fn open(&mut self, sink: Sink<'_>) -> Result<Box<dyn Write>> {
            assert_eq!(sink, Sink::LiveConsole);
            Err(Error::new("the host was asked"))
        }
    }

    let options = Entry::named("").with("acts", ["live"].as_slice()).options;
    let faults = loaded().build(&options, &mut LiveOnly).err().unwrap();
    assert!(faults[0].to_string().ends_with("the host was asked"));
}

#[test]
fn a_plugin_neither_drops_nor_adds_needs_that_it_does_not_know() {
    let later = Needs::from_bits_retain(1 << 62);
    let plugin = spoilt(|frame| {
        if frame.step == Step::NEEDS {
            frame.needs = Needs::MAPS.bits() | 1 << 63;
        }
    });
    let options = Entry::named("").with("acts", ["pass"].as_slice()).options;
    let needs = plugin.build(&options, &mut MemoryHost::default()).unwrap().needs(Needs::CALLS | later);
    assert_eq!(needs, Needs::MAPS | later);
}

#[test]
fn clearing_one_flag_keeps_those_of_a_later_version() {
    assert_eq!((Flags::from_bits_retain(1 << 15) & !Flags::WAITING).bits(), 1 << 15);
    assert_eq!((TrackFlags::from_bits_retain(1 << 31) & !TrackFlags::OUT_OF_ORDER).bits(), 1 << 31);
    assert_eq!((Needs::from_bits_retain(1 << 63) & !Needs::MAPS).bits(), 1 << 63);
}
