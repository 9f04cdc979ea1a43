//! Slices reduced to what the analyses need, in order of start time.

use clscope_core::{Category, Context, Event, Fields, Flags, Name, TrackId, Value, key};

use crate::report::labels::{device_of, process_of};
use crate::report::totals::program_of;
use crate::work::Work;

/// Something that a program should create once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Buffer,
    Queue,
    Kernel,
}

/// What a call or a range means, going by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Build,
    /// Enqueues a kernel.
    Launch,
    /// Enqueues a marker or a barrier.
    Mark,
    /// Enqueues any other command.
    Move,
    Wait,
    Poll,
    Signal,
    Create(Object),
    Release(Object),
    /// A range in which nothing was captured.
    Pause,
    Other,
}

impl Role {
    fn of(id: Name, cx: &Context) -> Self {
        let name = cx.name(id);
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            _ if id == key::NOT_CAPTURED => Self::Pause,
            "clBuildProgram" | "clCompileProgram" | "clLinkProgram" => Self::Build,
            "clFinish" | "clWaitForEvents" => Self::Wait,
            "clGetEventInfo" => Self::Poll,
            "clSetUserEventStatus" => Self::Signal,
            "clCreateKernel" => Self::Create(Object::Kernel),
            "clReleaseKernel" => Self::Release(Object::Kernel),
            "clReleaseCommandQueue" => Self::Release(Object::Queue),
            "clReleaseMemObject" | "clSVMFree" | "clMemFreeINTEL" | "clMemBlockingFreeINTEL" => {
                Self::Release(Object::Buffer)
            }
            _ if starts(&["clCreateCommandQueue"]) => Self::Create(Object::Queue),
            _ if starts(&["clCreateBuffer", "clCreateImage", "clSVMAlloc"])
                || name.ends_with("MemAllocINTEL") =>
            {
                Self::Create(Object::Buffer)
            }
            _ if starts(&[
                "clEnqueueNDRange",
                "clEnqueueTask",
                "clEnqueueNative",
                "clEnqueueCommandBuffer",
            ]) =>
            {
                Self::Launch
            }
            _ if starts(&["clEnqueueMarker", "clEnqueueBarrier", "clEnqueueWait"]) => Self::Mark,
            _ if starts(&["clEnqueue"]) => Self::Move,
            _ if !is_other_runtime(name) => Self::Other,
            _ if name.contains("Synchronize") || starts(&["hsa_signal_wait", "hsa_amd_signal_wait"]) => {
                Self::Wait
            }
            _ if name.contains("Launch") && name.contains("Kernel") || name.contains("GraphLaunch") => {
                Self::Launch
            }
            _ if name.contains("Memcpy") || name.contains("Memset") => Self::Move,
            _ => Self::Other,
        }
    }
}

/// Whether this is a function of CUDA, HIP or HSA, in another tool's trace.
pub fn is_other_runtime(name: &str) -> bool {
    ["cu", "hip", "hsa_"].iter().any(|prefix| name.starts_with(prefix))
}

/// A finished call, command or range.
#[derive(Clone, Debug)]
pub struct Step {
    /// A marker or barrier starts when it ends: drivers disagree on its start.
    pub start_ns: i64,
    pub end_ns: i64,
    pub id: u64,
    pub work: Work,
    pub name: Name,
    pub category: Category,
    pub role: Role,
    pub failed: bool,
    pub estimated: bool,
    pub blocking: bool,
    /// Its thread or queue.
    pub source: TrackId,
    pub device: TrackId,
    pub process: TrackId,
    /// A command's index among the totals.
    pub row: u32,
    /// By role: a build's program, a wait's queue or a signal's user event. For a transfer, its bytes.
    pub detail: Option<u64>,
    pub tracer_ns: u32,
    pub queued_ns: Option<i64>,
    pub submit_ns: Option<i64>,
    pub waits_for: Box<[u64]>,
}

impl Step {
    pub fn is_command(&self) -> bool {
        !matches!(self.category, Category::CALL | Category::RANGE)
    }

    /// Of steps that start together, ranges come first, the widest in front, and then calls.
    fn turn(&self) -> (i64, u8, i64, u64) {
        match self.category {
            Category::RANGE => (self.start_ns, 0, !self.end_ns, 0),
            _ => (self.start_ns, 1 + u8::from(self.is_command()), self.end_ns, self.id),
        }
    }
}

/// Holds steps until no earlier one can come.
#[derive(Default)]
pub struct Order {
    held: Vec<Step>,
    /// How many steps the last release left behind.
    kept: usize,
    roles: Vec<Role>,
}

impl Order {
    /// Takes a slice that has this `work`, if it is a call, a command or a range.
    pub fn push(&mut self, slice: &Event, work: Work, row: usize, fields: &Fields, cx: &Context) {
        if !(slice.is_call() || slice.is_command() || slice.category == Category::RANGE) {
            return;
        }
        while self.roles.len() < cx.name_count() {
            self.roles.push(Role::of(Name(self.roles.len() as u32), cx));
        }
        let is_command = slice.is_command();
        let role =
            self.roles.get(slice.name.0 as usize).filter(|_| !is_command).map_or(Role::Other, |role| *role);
        let end_ns = slice.end_ns.max(slice.start_ns);
        let mut step = Step {
            start_ns: if slice.category == Category::SYNC { end_ns } else { slice.start_ns },
            end_ns,
            id: slice.id,
            work,
            name: slice.name,
            category: slice.category,
            role,
            failed: slice.error != 0,
            estimated: slice.flags.contains(Flags::ESTIMATED),
            blocking: false,
            source: slice.source,
            device: if is_command { device_of(slice, cx) } else { TrackId::ROOT },
            process: process_of(slice.source, cx),
            row: row as u32,
            detail: if role == Role::Build { program_of(slice, fields) } else { None },
            tracer_ns: 0,
            queued_ns: None,
            submit_ns: None,
            waits_for: Box::default(),
        };
        for (_, key, value) in fields.iter(slice) {
            match key {
                key::QUEUED_NS => step.queued_ns = value.as_i64(),
                key::SUBMIT_NS => step.submit_ns = value.as_i64(),
                key::WAITS_FOR => step.waits_for = value.as_list().unwrap_or_default().into(),
                key::BLOCKING => step.blocking = value == Value::Bool(true),
                key::TRACER_NS => step.tracer_ns = value.as_u64().unwrap_or(0).try_into().unwrap_or(u32::MAX),
                key::BYTES if is_command => step.detail = value.as_u64(),
                key::QUEUE | key::USER_EVENT if matches!(role, Role::Wait | Role::Signal) => {
                    step.detail = value.as_u64();
                }
                _ => {}
            }
        }
        self.held.push(step);
    }

    /// Hands over the steps that start before a progress mark, or all that are left if there is `None`.
    pub fn release(&mut self, before_ns: Option<i64>, take: impl FnMut(&Step)) {
        // Skipping marks until the backlog has doubled keeps the total work linear.
        if before_ns.is_some() && self.held.len() < 2 * self.kept {
            return;
        }
        let mut turns: Vec<_> = (self.held.iter().enumerate())
            .filter(|(_, step)| before_ns.is_none_or(|ns| step.start_ns < ns))
            .map(|(index, step)| (step.turn(), index))
            .collect();
        turns.sort();
        turns.iter().map(|&(_, index)| &self.held[index]).for_each(take);
        self.held.retain(|step| before_ns.is_some_and(|ns| step.start_ns >= ns));
        self.kept = self.held.len();
    }
}
