//! Our own programs, kernels, buffers and queue for one device of one context.

use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use opencl_sys::*;

use super::scan;
use super::sequence::{Enqueue, Sequence, WorkSizes};
use crate::api::driver::version;
use crate::api::{DispatchTable, Driver, Handle};
use crate::intrusive::memory::Access;
use crate::intrusive::owned::{Owned, Result, check};
use crate::intrusive::patience::poll;
use crate::sys::sync::lock;

/// How long a command in our own queue may take.
const PATIENCE: Duration = Duration::from_secs(120);
/// A fill may have to wait for the program's kernels.
const FILL_PATIENCE: Duration = Duration::from_millis(20);
const MAX_SPARE_BUFFERS: usize = 1024;
const MAX_PROGRAMS: usize = 64;

/// A buffer of ours. Dropping it is safe while commands use it; recycling it is not.
pub struct Scratch {
    parts: Vec<(Range<usize>, Owned)>,
    pub buffer: Owned,
    pub size: usize,
    division: Division,
}

impl Drop for Scratch {
    /// NVIDIA's driver can crash as it releases sub-buffers that overlap, unless the newest goes first.
    fn drop(&mut self) {
        self.parts.reverse();
    }
}

/// A hash of the parts that a buffer is to have. It serves again only for the same ones, so that few overlap.
pub type Division = Option<u64>;

impl Scratch {
    /// A sub-buffer, which lives as long as this does.
    pub fn part(&mut self, workbench: &Workbench, bytes: Range<usize>) -> Result<Handle> {
        if let Some((_, known)) = self.parts.iter().find(|(range, _)| *range == bytes) {
            return Ok(known.get());
        }
        let new = workbench.part(&self.buffer, bytes.clone())?;
        let handle = new.get();
        self.parts.push((bytes, new));
        Ok(handle)
    }
}

pub struct Workbench {
    pub table: &'static DispatchTable,
    context: usize,
    device: usize,
    pub is_cpu: bool,
    /// Whether its OpenCL is older than 1.2. On such a CPU, one work-item does all of a scan: Clover's compiler
    /// aborts there on any atomic function, and on `vload16`.
    is_old: bool,
    pub group_size: usize,
    /// The origin of a sub-buffer is a multiple of this many bytes.
    pub alignment: usize,
    pub max_buffer_bytes: usize,
    pub memory_bytes: usize,
    /// By a hash of their source and options.
    programs: Mutex<HashMap<u64, Result<Arc<Owned>>>>,
    /// Each with the number of operands that it was last given.
    spare_scanners: Mutex<Vec<(Owned, usize)>>,
    /// The most recently used last.
    spare_buffers: Mutex<Vec<Scratch>>,
    late_fill: Mutex<Option<Arc<Owned>>>,
    /// It keeps the context and the device alive, and so is released last.
    queue: Owned,
}

impl Workbench {
    /// The context and the device are alive.
    pub fn new(table: &'static DispatchTable, context: Handle, device: Handle) -> Result<Self> {
        let (table, driver) = (table.loader(), Driver::behind(table));
        let size = |name| driver.get(DispatchTable::clGetDeviceInfo, device, name).unwrap_or(0usize);
        let bits = driver.get(DispatchTable::clGetDeviceInfo, device, CL_DEVICE_MEM_BASE_ADDR_ALIGN);
        let is_cpu = size(CL_DEVICE_TYPE) as cl_device_type & CL_DEVICE_TYPE_CPU != 0;
        let is_old =
            version(&driver.text(DispatchTable::clGetDeviceInfo, device, CL_DEVICE_VERSION)) < (1, 2);
        let queue = Owned::make(table, "making a queue", DispatchTable::clReleaseCommandQueue, |status| {
            // SAFETY: see above.
            unsafe { table.clCreateCommandQueue(context, device, 0, status) }
        })?;
        Ok(Self {
            table,
            context: context as usize,
            device: device as usize,
            queue,
            is_cpu,
            is_old,
            late_fill: Mutex::default(),
            group_size: if is_cpu { 1 } else { size(CL_DEVICE_MAX_WORK_GROUP_SIZE).clamp(1, 128) },
            alignment: (bits.unwrap_or(0u32) as usize / 8).max(4),
            max_buffer_bytes: size(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            memory_bytes: size(CL_DEVICE_GLOBAL_MEM_SIZE),
            programs: Mutex::default(),
            spare_scanners: Mutex::default(),
            spare_buffers: Mutex::default(),
        })
    }

    pub fn access(&self) -> Access {
        Access {
            table: self.table,
            queue: self.queue.get(),
            context: self.context as _,
            device: self.device as _,
        }
    }

    pub fn driver(&self) -> Driver {
        Driver::behind(self.table)
    }

    /// How many bytes may lie idle as spare buffers. A graphics card takes long to allocate a large one.
    pub fn spare_bytes(&self) -> usize {
        if self.is_cpu { self.idle_bytes() } else { self.memory_bytes / 8 }
    }

    /// How many bytes the inputs of past launches may take.
    pub fn idle_bytes(&self) -> usize {
        (self.memory_bytes / 32).min(if self.is_cpu { 128 << 20 } else { 1 << 30 })
    }

    /// How many words of memory each work-group of our kernels takes.
    pub fn share(&self) -> usize {
        match (self.is_cpu, self.is_old) {
            (true, true) => 1 << 30,
            (true, false) => 16 << 10,
            (false, _) => 8 * self.group_size,
        }
    }

    /// The program of this source, which is built only once.
    pub fn program(&self, source: &[u8], options: &str) -> Result<Arc<Owned>> {
        let key =
            xxhash_rust::xxh3::xxh3_64_with_seed(source, xxhash_rust::xxh3::xxh3_64(options.as_bytes()));
        if let Some(known) = lock(&self.programs).get(&key) {
            return known.clone();
        }
        let built = self.build(source, options).map(Arc::new);
        let mut programs = lock(&self.programs);
        let evicted = (programs.len() >= MAX_PROGRAMS).then(|| std::mem::take(&mut *programs));
        let kept = programs.entry(key).or_insert_with(|| built.clone()).clone();
        drop(programs);
        drop(evicted);
        kept
    }

    fn build(&self, source: &[u8], options: &str) -> Result<Owned> {
        let Access { table, context, device, .. } = self.access();
        let options = CString::new(options).map_err(|error| error.to_string())?;
        // SAFETY: the context and the device are alive, and the source has the length given.
        unsafe {
            let program =
                Owned::make(table, "making a program", DispatchTable::clReleaseProgram, |status| {
                    table.clCreateProgramWithSource(
                        context,
                        1,
                        &mut source.as_ptr().cast(),
                        &source.len(),
                        status,
                    )
                })?;
            let status = table.clBuildProgram(program.get(), 1, &device, options.as_ptr(), None, null_mut());
            check("building the source", status).map(|()| program)
        }
    }

    /// A new kernel of a program that is alive.
    pub fn kernel(&self, program: &Owned, name: &str) -> Result<Owned> {
        let name = CString::new(name).map_err(|error| error.to_string())?;
        Owned::make(self.table, "making a kernel", DispatchTable::clReleaseKernel, |status| {
            // SAFETY: we hold the program.
            unsafe { self.table.clCreateKernel(program.get(), name.as_ptr(), status) }
        })
    }

    /// A new kernel of `scan.cl`.
    pub fn scan_kernel(&self) -> Result<Owned> {
        let manner = match (self.is_cpu, self.is_old) {
            (true, true) => "-DONE_WORK_ITEM",
            (true, false) => "-DIN_BLOCKS",
            (false, _) => "",
        };
        // PoCL warns of every vector of sixteen on a processor without AVX-512.
        let options = format!("-w -DPOISON={}u {manner}", scan::POISON);
        self.kernel(&*self.program(scan::SOURCE.as_bytes(), &options)?, scan::KERNEL)
    }

    pub fn take_scanner(&self) -> Option<(Owned, usize)> {
        lock(&self.spare_scanners).pop()
    }

    pub fn give_back_scanner(&self, scanner: (Owned, usize)) {
        lock(&self.spare_scanners).push(scanner);
    }

    /// Sizes are rounded up by at most a quarter, so that a buffer serves again.
    fn rounded(&self, size: usize) -> usize {
        size.next_multiple_of((size.next_power_of_two() / 8).max(4096)).min(self.max_buffer_bytes).max(size)
    }

    /// Takes a buffer of at least this size out of a list.
    pub fn scratch_among(
        &self,
        spares: &mut Vec<Scratch>,
        size: usize,
        division: Division,
    ) -> Option<Scratch> {
        let size = self.rounded(size);
        let index = spares.iter().rposition(|spare| (spare.size, spare.division) == (size, division))?;
        Some(spares.remove(index))
    }

    /// A buffer of at least this size.
    pub fn scratch(&self, size: usize, division: Division) -> Result<Scratch> {
        if let Some(spare) = self.scratch_among(&mut lock(&self.spare_buffers), size, division) {
            return Ok(spare);
        }
        let size = self.rounded(size);
        Ok(Scratch { parts: Vec::new(), buffer: self.access().new_buffer(size)?, size, division })
    }

    fn sequence(&self) -> Sequence {
        Sequence::new(self.table, self.queue.get(), false, Vec::new())
    }

    fn complete(&self, command: impl Enqueue) -> Result {
        let event = self.sequence().add_with_event(command)?;
        match poll(self.table, self.queue.get(), event.get(), PATIENCE) {
            CL_COMPLETE => Ok(()),
            1.. => Err("it did not end when it ran again".into()),
            error => Err(format!("running it again fails with error {error}")),
        }
    }

    /// Runs a kernel that has all its arguments to its end, in our own queue.
    pub fn run(&self, kernel: &Owned, sizes: WorkSizes<'_>) -> Result {
        self.complete(self.sequence().launch(kernel, sizes))
    }

    /// Reads from a buffer of ours, without a blocking call.
    pub fn read(&self, buffer: &Owned, range: Range<usize>) -> Result<Vec<u8>> {
        // Unless the read is seen to end, the driver may still write here.
        let mut bytes = ManuallyDrop::new(vec![0u8; range.len()]);
        let (table, queue, to) = (self.table, self.queue.get(), bytes.as_mut_ptr().cast());
        // SAFETY: we hold the buffer, and the bytes outlive the read.
        self.complete(|count, list, event| unsafe {
            table.clEnqueueReadBuffer(
                queue,
                buffer.get(),
                CL_FALSE,
                range.start,
                range.len(),
                to,
                count,
                list,
                event,
            )
        })?;
        Ok(ManuallyDrop::into_inner(bytes))
    }

    /// Writes to the start of a buffer of ours, without a blocking call.
    pub fn write(&self, buffer: &Owned, words: Vec<u32>) -> Result {
        // Unless the write is seen to end, the driver may still read these.
        let words = ManuallyDrop::new(words);
        let (table, queue, size, from) =
            (self.table, self.queue.get(), 4 * words.len(), words.as_ptr().cast());
        // SAFETY: we hold the buffer, and the words outlive the write.
        self.complete(|count, list, event| unsafe {
            table.clEnqueueWriteBuffer(queue, buffer.get(), CL_FALSE, 0, size, from, count, list, event)
        })?;
        drop(ManuallyDrop::into_inner(words));
        Ok(())
    }

    /// Whether the device has the command, and is not so busy that an earlier fill is still to come.
    pub fn can_fill(&self) -> bool {
        let late = lock(&self.late_fill).clone();
        !self.is_old && late.is_none_or(|event| self.driver().status(event.get()) <= CL_COMPLETE)
    }

    /// Sets each whole word of a buffer, and says whether that was done in time. If not, it may yet happen.
    pub fn fill(&self, buffer: &Owned, size: usize, word: u32) -> bool {
        let (table, queue, pattern) = (self.table, self.queue.get(), (&raw const word).cast());
        // SAFETY: we hold the buffer, and the driver copies the pattern before it returns.
        let fill = |count, list, event| unsafe {
            table.clEnqueueFillBuffer(queue, buffer.get(), pattern, 4, 0, size / 4 * 4, count, list, event)
        };
        let Ok(event) = self.sequence().add_with_event(fill) else { return false };
        let is_done = poll(table, queue, event.get(), FILL_PATIENCE) == CL_COMPLETE;
        let earlier = std::mem::replace(&mut *lock(&self.late_fill), (!is_done).then(|| Arc::new(event)));
        drop(earlier);
        is_done
    }

    /// Takes back buffers that no command uses any more.
    pub fn recycle(&self, buffers: impl IntoIterator<Item = Scratch>) {
        let mut spares = lock(&self.spare_buffers);
        spares.extend(buffers);
        let (mut count, mut bytes, spare_bytes) = (0, 0, self.spare_bytes());
        let first_surplus = spares.iter().rposition(|spare| {
            (count, bytes) = (count + 1, bytes + spare.size);
            count > MAX_SPARE_BUFFERS || bytes > spare_bytes
        });
        let surplus: Vec<_> = spares.drain(..first_surplus.map_or(0, |index| index + 1)).collect();
        drop(spares);
        drop(surplus);
    }

    pub fn release_spare_buffers(&self) {
        let spares = std::mem::take(&mut *lock(&self.spare_buffers));
        drop(spares);
    }

    /// A sub-buffer of one of our buffers.
    pub fn part(&self, buffer: &Owned, bytes: Range<usize>) -> Result<Owned> {
        let region = [bytes.start, bytes.len()];
        Owned::make(self.table, "making a sub-buffer", DispatchTable::clReleaseMemObject, |status| {
            // SAFETY: we hold the buffer, and the region has the layout of `cl_buffer_region`.
            unsafe {
                self.table.clCreateSubBuffer(
                    buffer.get(),
                    0,
                    CL_BUFFER_CREATE_TYPE_REGION,
                    region.as_ptr().cast(),
                    status,
                )
            }
        })
    }

    /// Sets an argument of a kernel of ours. A handle among the bytes is alive.
    pub fn set(&self, kernel: &Owned, index: usize, value: &[u8]) -> Result {
        // SAFETY: see above.
        let status = unsafe {
            self.table.clSetKernelArg(kernel.get(), index as u32, value.len(), value.as_ptr().cast())
        };
        check("setting an argument", status)
    }

    pub fn set_object(&self, kernel: &Owned, index: usize, object: Handle) -> Result {
        self.set(kernel, index, &(object as usize).to_ne_bytes())
    }

    /// Sets an argument that is local memory, or a null buffer.
    pub fn set_size(&self, kernel: &Owned, index: usize, size: usize) -> Result {
        // SAFETY: we hold the kernel.
        check("setting an argument", unsafe {
            self.table.clSetKernelArg(kernel.get(), index as u32, size, null())
        })
    }
}
