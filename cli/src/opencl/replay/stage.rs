//! A captured launch, set up on a device and ready to run again and again.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use clscope_core::{Error, Result, device_matches};
use opencl_sys as cl;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::compare::{Comparison, Difference, Tolerance};
use super::kernel::{Kernel, Launched, Timing};
use super::memory::{Binding, Context};
use super::slot::Slot;
use super::sweeper::Sweeper;
use crate::io::manifest::{DeviceName, Manifest, ProgramKind};
use crate::opencl::{Device, Info, Loader};

/// Memory is restored from a copy on the device if there is no more of it than this, and than a quarter of the device's.
const MOST_COPIED_BYTES: u64 = 512 << 20;
/// In this time a processor's threads go to sleep, and a GPU begins to save power.
const IDLING: Duration = Duration::from_millis(20);

/// The device that a stage is on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Venue {
    pub device: DeviceName,
    /// The largest local size in each dimension.
    pub work_item_sizes: [usize; 3],
    pub is_cpu: bool,
}

/// What comes just before a launch.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Condition {
    /// Its memory has been restored, and the device has finished with that.
    Usual,
    /// The same launch and the restoring are still in the queue.
    BehindAnother,
    AfterIdling,
    ColdCaches,
}

/// What a run has left in memory.
#[derive(Serialize, Deserialize)]
pub struct Check {
    /// A hash of it all.
    pub digest: u64,
    pub is_exact: bool,
    pub difference: Option<Difference>,
}

pub struct Stage {
    pub venue: Venue,
    manifest: Manifest,
    context: Context,
    code: (ProgramKind, Vec<u8>),
    slots: Vec<Slot>,
    bindings: Vec<Binding>,
    /// By their build options.
    kernels: HashMap<String, Kernel>,
    /// It is built when it is first needed.
    sweeper: Option<Sweeper>,
}

impl Stage {
    /// `pattern` chooses the device, and `source` is a file that takes the place of the captured program.
    pub fn new(folder: &Path, pattern: Option<&str>, source: Option<&Path>) -> Result<Self> {
        let manifest = Manifest::read(folder)?;
        let code = manifest.code(folder, source)?;
        let (device, name) = choose(pattern, &manifest.device)?;
        let context = Context::new(device)?;
        let total_bytes: u64 = manifest.memory.iter().map(|memory| memory.size as u64).sum();
        let has_room =
            total_bytes <= MOST_COPIED_BYTES.min(device.number(cl::CL_DEVICE_GLOBAL_MEM_SIZE)? / 4);
        let slots = manifest.memory.iter().map(|memory| Slot::new(context, folder, memory, has_room));
        let slots = slots.collect::<Result<Vec<_>>>()?;
        let bindings = manifest.arguments.iter().enumerate().map(|(index, argument)| {
            Binding::of(context, &argument.value, |index| &slots[index].memory)
                .map_err(|error| error.at(format_args!("argument {index}")))
        });
        let bindings = bindings.collect::<Result<_>>()?;
        let mut limits = [0usize; 16];
        device.info(cl::CL_DEVICE_MAX_WORK_ITEM_SIZES, bytemuck::cast_slice_mut(&mut limits))?;
        let is_cpu = device.number(cl::CL_DEVICE_TYPE)? & cl::CL_DEVICE_TYPE_CPU != 0;
        let venue = Venue { device: name, is_cpu, work_item_sizes: [limits[0], limits[1], limits[2]] };
        Ok(Self { venue, manifest, context, code, slots, bindings, kernels: HashMap::new(), sweeper: None })
    }

    /// The kernel as it is built with these options.
    pub fn kernel(&mut self, options: &str) -> Result<&Kernel> {
        if !self.kernels.contains_key(options) {
            let code = (self.code.0, &self.code.1[..]);
            let kernel = Kernel::build(self.context, code, options, &self.manifest.kernel, &self.bindings)?;
            self.kernels.insert(options.into(), kernel);
        }
        Ok(&self.kernels[options])
    }

    /// Puts memory back as it was before the launch. Without `all`, that leaves out what no check has found written,
    /// which is right as long as only settings that have been checked run.
    pub fn restore(&mut self, all: bool) -> Result {
        self.enqueue_restoring(all)?;
        self.context.finish()
    }

    fn enqueue_restoring(&mut self, all: bool) -> Result {
        self.slots.iter_mut().filter(|slot| all || slot.is_written).try_for_each(Slot::restore)
    }

    /// Launches on memory that has been restored.
    pub fn launch(&mut self, options: &str, local: Option<&[usize]>, condition: Condition) -> Result<Timing> {
        match condition {
            Condition::Usual => {}
            Condition::AfterIdling => std::thread::sleep(IDLING),
            Condition::ColdCaches => self.sweeper()?.empty_caches()?,
            Condition::BehindAnother => {
                let earlier = self.enqueue(options, local)?;
                self.enqueue_restoring(false)?;
                let timing = self.enqueue(options, local)?.wait();
                return earlier.wait().and(timing);
            }
        }
        self.enqueue(options, local)?.wait()
    }

    fn enqueue(&mut self, options: &str, local: Option<&[usize]>) -> Result<Launched> {
        self.kernel(options)?;
        self.kernels[options].enqueue(self.manifest.offset.as_deref(), &self.manifest.global, local)
    }

    pub fn shortest_launch(&mut self) -> Result<Timing> {
        self.sweeper()?.shortest_launch()
    }

    fn sweeper(&mut self) -> Result<&Sweeper> {
        let sweeper = self.sweeper.take().map_or_else(|| Sweeper::new(self.context), Ok)?;
        Ok(self.sweeper.insert(sweeper))
    }

    /// Reads all memory back, and compares it with the captured result if there is one.
    pub fn check(&mut self, tolerance: Tolerance) -> Result<Check> {
        let (mut comparison, mut whole) = (Comparison::new(&self.manifest, tolerance), Xxh3::new());
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let digest =
                slot.check(|offset, expected, found| comparison.add(index, offset, expected, found))?;
            whole.update(&digest.to_le_bytes());
        }
        if comparison.difference.is_some() {
            // A kernel that goes wrong may have written anywhere.
            self.slots.iter_mut().for_each(Slot::distrust_copy);
        }
        Ok(Check { digest: whole.digest(), is_exact: comparison.is_exact, difference: comparison.difference })
    }
}

/// The device that `pattern` names. Without one, it is the one that is most like the captured device.
fn choose(pattern: Option<&str>, captured: &DeviceName) -> Result<(Device, DeviceName)> {
    let (mut devices, mut named) = (Vec::new(), Vec::new());
    for platform in Loader::open()?.platforms()? {
        let version = platform.text(cl::CL_PLATFORM_VERSION)?;
        for device in platform.devices().unwrap_or_default() {
            let it = device.name()?;
            if device_matches(pattern.unwrap_or_default(), [&it.name, &it.platform, &version]) {
                named.push((device, it.clone()));
            }
            devices.push(it);
        }
    }
    let unlikeness = |it: &DeviceName| {
        (it.name != captured.name, it.platform != captured.platform, it.driver != captured.driver)
    };
    let chosen = named.iter().min_by_key(|(_, name)| unlikeness(name));
    chosen.cloned().ok_or_else(|| {
        let list: String = devices.iter().map(|it| format!("\n  {} ({})", it.name, it.platform)).collect();
        Error::new(match pattern {
            Some(pattern) if !devices.is_empty() => {
                format!("no device or platform has {pattern:?} in its name:{list}")
            }
            _ => "there is no OpenCL device; `clscope check` tells more".into(),
        })
    })
}
