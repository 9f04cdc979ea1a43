//! The parts of the output of `rocprofv3 --output-format json` that make a timeline.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

#[derive(Deserialize)]
pub struct File {
    #[serde(rename = "rocprofiler-sdk-tool")]
    pub processes: Vec<Process>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Process {
    pub metadata: Metadata,
    pub agents: Vec<Agent>,
    pub kernel_symbols: Vec<Symbol>,
    pub strings: Strings,
    pub buffer_records: Records,
    /// Only its `unread` is used: it has the values of hardware counters.
    pub callback_records: Records,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub pid: i64,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Handle {
    pub handle: u64,
}

/// A processor.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub id: Handle,
    /// 1 for a CPU, and 2 for a GPU.
    #[serde(rename = "type")]
    pub kind: u32,
    pub name: String,
    pub product_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Symbol {
    pub kernel_id: u64,
    pub kernel_name: String,
    pub formatted_kernel_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Strings {
    /// Indexed by a record's `kind`.
    pub buffer_records: Vec<Operations>,
    pub marker_api: Vec<Message>,
}

/// The text of a ROCTx range or mark.
#[derive(Deserialize)]
pub struct Message {
    /// The correlation id of its record.
    pub key: u64,
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Operations {
    /// Indexed by a record's `operation`.
    pub operations: Vec<String>,
}

#[derive(Default)]
pub struct Records {
    pub hip_api: Vec<Call>,
    pub hsa_api: Vec<Call>,
    pub kernel_dispatch: Vec<Dispatch>,
    pub memory_copy: Vec<MemoryCopy>,
    /// ROCTx. A range is one record: the tool has paired the calls that begin and end it.
    pub marker_api: Vec<Call>,
    pub rccl_api: Vec<Call>,
    /// The length of every other table, by name.
    pub unread: BTreeMap<String, usize>,
}

// `#[serde(flatten)]` would hold the unread tables in memory, and those of samples can be the largest.
impl<'de> Deserialize<'de> for Records {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Records {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("tables of records")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut tables: A) -> Result<Self, A::Error> {
        while let Some(name) = tables.next_key::<String>()? {
            match name.as_str() {
                "hip_api" => self.hip_api = tables.next_value()?,
                "hsa_api" => self.hsa_api = tables.next_value()?,
                "kernel_dispatch" => self.kernel_dispatch = tables.next_value()?,
                "memory_copy" => self.memory_copy = tables.next_value()?,
                "marker_api" => self.marker_api = tables.next_value()?,
                "rccl_api" => self.rccl_api = tables.next_value()?,
                _ => _ = self.unread.insert(name, tables.next_value::<Vec<IgnoredAny>>()?.len()),
            }
        }
        Ok(self)
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Correlation {
    pub internal: u64,
}

#[derive(Deserialize)]
pub struct Call {
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    pub kind: usize,
    pub operation: usize,
    pub thread_id: i64,
    #[serde(default)]
    pub correlation_id: Correlation,
}

#[derive(Deserialize)]
pub struct Dispatch {
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    pub dispatch_info: DispatchInfo,
    #[serde(default)]
    pub correlation_id: Correlation,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DispatchInfo {
    pub agent_id: Handle,
    pub queue_id: Handle,
    pub kernel_id: u64,
    /// In work-items, as OpenCL's global size is.
    pub grid_size: Option<Sizes>,
    pub workgroup_size: Option<Sizes>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Sizes {
    pub x: u64,
    pub y: u64,
    pub z: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct MemoryCopy {
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    pub kind: usize,
    pub operation: usize,
    pub correlation_id: Correlation,
    pub src_agent_id: Handle,
    pub dst_agent_id: Handle,
    pub bytes: Option<u64>,
}
