//! The parts of Perfetto's messages that `perfetto-writer` uses, and the fields that clscope adds to them.

use prost::bytes::Bytes;
use prost::{Message, Oneof};

/// `TracePacket`
#[derive(Message)]
pub struct Packet {
    #[prost(message, optional, tag = "5")]
    pub bundle: Option<Bundle>,
    #[prost(uint64, tag = "8")]
    pub timestamp: u64,
    #[prost(message, optional, tag = "11")]
    pub event: Option<TrackEvent>,
    #[prost(message, optional, tag = "12")]
    pub interned: Option<InternedData>,
    #[prost(message, optional, tag = "60")]
    pub descriptor: Option<TrackDescriptor>,
    /// clscope's category, where another tool's has taken its place.
    #[prost(uint32, optional, tag = "997")]
    pub own_category: Option<u32>,
    /// The key of the thread or queue that a plugin moved the event from.
    #[prost(uint64, optional, tag = "998")]
    pub own_source: Option<u64>,
    #[prost(message, optional, tag = "999")]
    pub own_track: Option<OwnTrack>,
}

/// What the first pass reads of a `TracePacket`.
#[derive(Message)]
pub struct Outline {
    #[prost(message, optional, tag = "5")]
    pub bundle: Option<Bundle>,
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(message, optional, tag = "11")]
    pub event: Option<EventOutline>,
    #[prost(message, optional, tag = "999")]
    pub own_track: Option<()>,
}

/// As much of a `TrackEvent` as the first pass needs.
#[derive(Message)]
pub struct EventOutline {
    #[prost(uint64, tag = "9")]
    pub kind: u64,
}

/// A `TracePacket` that holds others.
#[derive(Message)]
pub struct Chunk {
    #[prost(bytes = "bytes", optional, tag = "50")]
    pub compressed: Option<Bytes>,
}

/// `ChromeEventBundle`
#[derive(Message)]
pub struct Bundle {
    #[prost(message, repeated, tag = "2")]
    pub metadata: Vec<Metadata>,
}

#[derive(Message)]
pub struct Metadata {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub text: String,
}

#[derive(Message)]
pub struct TrackEvent {
    #[prost(uint64, tag = "3")]
    pub category_iid: u64,
    #[prost(message, repeated, tag = "4")]
    pub annotations: Vec<Annotation>,
    #[prost(uint64, tag = "9")]
    pub kind: u64,
    #[prost(uint64, tag = "10")]
    pub name_iid: u64,
    #[prost(uint64, tag = "11")]
    pub track_uuid: u64,
    #[prost(string, optional, tag = "22")]
    pub source_category: Option<String>,
    #[prost(int64, optional, tag = "30")]
    pub counter_value: Option<i64>,
    #[prost(double, tag = "44")]
    pub double_counter_value: f64,
    #[prost(fixed64, repeated, tag = "47")]
    pub flows: Vec<u64>,
    #[prost(fixed64, repeated, tag = "48")]
    pub terminating_flows: Vec<u64>,
}

/// `DebugAnnotation`
#[derive(Message)]
pub struct Annotation {
    #[prost(uint64, tag = "1")]
    pub name_iid: u64,
    #[prost(oneof = "Scalar", tags = "2, 3, 4, 5, 6, 9")]
    pub value: Option<Scalar>,
    #[prost(message, repeated, tag = "12")]
    pub items: Vec<Item>,
}

#[derive(Oneof)]
pub enum Scalar {
    #[prost(bool, tag = "2")]
    Bool(bool),
    #[prost(uint64, tag = "3")]
    Uint(u64),
    #[prost(int64, tag = "4")]
    Int(i64),
    #[prost(double, tag = "5")]
    Double(f64),
    #[prost(string, tag = "6")]
    Text(String),
    #[prost(string, tag = "9")]
    Json(String),
}

#[derive(Message)]
pub struct Item {
    #[prost(uint64, tag = "3")]
    pub number: u64,
}

#[derive(Message)]
pub struct InternedData {
    #[prost(message, repeated, tag = "1")]
    pub categories: Vec<InternedText>,
    #[prost(message, repeated, tag = "2")]
    pub event_names: Vec<InternedText>,
    #[prost(message, repeated, tag = "3")]
    pub annotation_names: Vec<InternedText>,
}

#[derive(Message)]
pub struct InternedText {
    #[prost(uint64, tag = "1")]
    pub iid: u64,
    #[prost(string, tag = "2")]
    pub text: String,
}

#[derive(Message)]
pub struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, optional, tag = "3")]
    pub process: Option<Task>,
    #[prost(message, optional, tag = "4")]
    pub thread: Option<Task>,
    #[prost(uint64, tag = "5")]
    pub parent_uuid: u64,
    #[prost(message, optional, tag = "8")]
    pub counter: Option<()>,
    #[prost(int64, tag = "12")]
    pub rank: i64,
    #[prost(string, tag = "16")]
    pub merge_key: String,
    /// The key of the track that this is a lane of.
    #[prost(uint64, optional, tag = "999")]
    pub own_key: Option<u64>,
}

/// `ProcessDescriptor` or `ThreadDescriptor`
#[derive(Message)]
pub struct Task {
    #[prost(int64, tag = "1")]
    pub pid: i64,
    #[prost(int64, tag = "2")]
    pub tid: i64,
    #[prost(string, tag = "5")]
    pub thread_name: String,
    #[prost(string, tag = "6")]
    pub process_name: String,
}

/// A track as clscope has it. Their keys count up from 1, and 0 is the root.
#[derive(Message)]
pub struct OwnTrack {
    #[prost(uint64, tag = "1")]
    pub parent_key: u64,
    #[prost(uint32, tag = "2")]
    pub kind: u32,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(int64, tag = "4")]
    pub number: i64,
    #[prost(uint32, tag = "5")]
    pub flags: u32,
}
