//! The program's live objects, as far as the capture has to know them.

pub mod callbacks;
pub mod catalog;
pub mod devices;
pub mod kernels;
pub mod pending;
pub mod profiling;
pub mod queues;
pub mod sampler;
pub mod slots;
pub mod stacks;
pub mod workers;

#[derive(Default)]
pub struct State {
    pub devices: devices::Devices,
    pub queues: queues::Queues,
    pub catalog: catalog::Catalog,
    pub kernels: kernels::Kernels,
    pub callbacks: callbacks::Callbacks,
    pub stacks: stacks::Stacks,
    pub sampler: sampler::Sampler,
}
