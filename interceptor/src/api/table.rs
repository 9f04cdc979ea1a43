//! The table of every function that is traced. It is the one place that says what a function means.
//!
//! ```text
//! #[Purpose]
//! name(parameter: Type = access, …; errcode_ret) -> Result as ROLE(OBJECT)
//!     [swapped, …] => handler(…);
//! ```
//!
//! Only the name, the parameters and the result are required.
//!
//! - `ROLE` and `OBJECT` are the function's [`Meaning`](clscope_core::Meaning).
//! - `access` says what the call does with a parameter. [`Access`](super::signature::Access) has the list.
//! - [`Purpose`](super::function::Purpose) says when the hook is needed, if the role does not imply that.
//! - The handler is given the call, the `swapped` arguments, a closure that forwards the call with
//!   replacements for those, and then its own arguments from the table.

/// Hands the table to the macro `$expand`. It has no imports: names in it mean what they do where it expands.
///
/// `dispatch` has the functions of a loader's dispatch table, and `extensions` all others.
#[rustfmt::skip]
macro_rules! with_functions { ($expand:ident) => { $expand! {
    dispatch {
        clGetPlatformIDs(num_entries: cl_uint, platforms: *mut cl_platform_id = writes(num_entries, num_platforms), num_platforms: *mut cl_uint = writes(1)) -> cl_int;
        clGetPlatformInfo(platform: cl_platform_id, param_name: cl_platform_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        clGetDeviceIDs(platform: cl_platform_id, device_type: cl_device_type, num_entries: cl_uint, devices: *mut cl_device_id = writes(num_entries, num_devices), num_devices: *mut cl_uint = writes(1)) -> cl_int;
        clGetDeviceInfo(device: cl_device_id, param_name: cl_device_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        #[Upkeep]
        clCreateContext(properties: *const cl_context_properties = properties, num_devices: cl_uint, devices: *const cl_device_id = reads(num_devices), pfn_notify: OnError, user_data: *mut c_void; errcode_ret) -> cl_context as CREATE(CONTEXT)
            [pfn_notify, user_data] => create_context();
        #[Upkeep]
        clCreateContextFromType(properties: *const cl_context_properties = properties, device_type: cl_device_type, pfn_notify: OnError, user_data: *mut c_void; errcode_ret) -> cl_context as CREATE(CONTEXT)
            [pfn_notify, user_data] => create_context();
        clRetainContext(context: cl_context = retained) -> cl_int as RETAIN(CONTEXT);
        #[Upkeep]
        clReleaseContext(context: cl_context = released) -> cl_int as RELEASE(CONTEXT)
            => release_context();
        #[Wait]
        clGetContextInfo(context: cl_context, param_name: cl_context_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int
            => counted(param_name == CL_CONTEXT_REFERENCE_COUNT);
        #[Hiding]
        clCreateCommandQueue(context: cl_context, device: cl_device_id, properties: cl_command_queue_properties; errcode_ret) -> cl_command_queue as CREATE(QUEUE)
            [properties] => create_queue();
        clRetainCommandQueue(queue: cl_command_queue = retained) -> cl_int as RETAIN(QUEUE);
        #[Upkeep]
        clReleaseCommandQueue(queue: cl_command_queue = released) -> cl_int as RELEASE(QUEUE)
            => release_queue(queue);
        #[Hiding]
        clGetCommandQueueInfo(queue: cl_command_queue, param_name: cl_command_queue_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int
            [queue] => queue_info(param_name, Answer::new(param_value_size, param_value, param_value_size_ret));
        #[Hiding]
        clSetCommandQueueProperty(queue: cl_command_queue, properties: cl_command_queue_properties, enable: cl_bool, old_properties: *mut cl_command_queue_properties) -> cl_int
            [properties] => set_queue_property((queue, enable != CL_FALSE, Answer::new(8, old_properties.cast(), null_mut())));
        clCreateBuffer(context: cl_context, flags: cl_mem_flags, size: usize, host_ptr: *mut c_void; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated(new, size));
        #[Upkeep]
        clCreateImage2D(context: cl_context, flags: cl_mem_flags, image_format: *const cl_image_format = reads(1), image_width: usize, image_height: usize, image_row_pitch: usize, host_ptr: *mut c_void; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateImage3D(context: cl_context, flags: cl_mem_flags, image_format: *const cl_image_format = reads(1), image_width: usize, image_height: usize, image_depth: usize, image_row_pitch: usize, image_slice_pitch: usize, host_ptr: *mut c_void; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        clRetainMemObject(memobj: cl_mem = retained) -> cl_int as RETAIN(MEMORY)
            => described(|it, _| it.object(memobj));
        clReleaseMemObject(memobj: cl_mem = released) -> cl_int as RELEASE(MEMORY)
            => described(|it, _| it.object(memobj));
        clGetSupportedImageFormats(context: cl_context, flags: cl_mem_flags, image_type: cl_mem_object_type, num_entries: cl_uint, image_formats: *mut cl_image_format, num_image_formats: *mut cl_uint = writes(1)) -> cl_int;
        #[Wait]
        clGetMemObjectInfo(memobj: cl_mem, param_name: cl_mem_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int
            => counted(param_name == CL_MEM_REFERENCE_COUNT);
        clGetImageInfo(image: cl_mem, param_name: cl_image_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        clCreateSampler(context: cl_context, normalized_coords: cl_bool, addressing_mode: cl_addressing_mode, filter_mode: cl_filter_mode; errcode_ret) -> cl_sampler as CREATE(SAMPLER);
        clRetainSampler(sampler: cl_sampler = retained) -> cl_int as RETAIN(SAMPLER);
        clReleaseSampler(sampler: cl_sampler = released) -> cl_int as RELEASE(SAMPLER);
        clGetSamplerInfo(sampler: cl_sampler, param_name: cl_sampler_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        #[Upkeep]
        clCreateProgramWithSource(context: cl_context, count: cl_uint, strings: *mut *const c_char, lengths: *const usize = reads(count); errcode_ret) -> cl_program as CREATE(PROGRAM)
            => described(|it, new| it.program(new, sources(count, strings, lengths)));
        #[Upkeep]
        clCreateProgramWithBinary(context: cl_context, num_devices: cl_uint, device_list: *const cl_device_id = reads(num_devices), lengths: *const usize = reads(num_devices), binaries: *mut *const c_uchar, binary_status: *mut cl_int; errcode_ret) -> cl_program as CREATE(PROGRAM)
            => described(|it, new| it.program(new, sources(num_devices, binaries.cast(), lengths)));
        clRetainProgram(program: cl_program = retained) -> cl_int as RETAIN(PROGRAM);
        clReleaseProgram(program: cl_program = released) -> cl_int as RELEASE(PROGRAM);
        #[Upkeep]
        clBuildProgram(program: cl_program, num_devices: cl_uint, device_list: *const cl_device_id = reads(num_devices), options: *const c_char = text, pfn_notify: OnObject, user_data: *mut c_void) -> cl_int as BUILD
            [pfn_notify, user_data] => build(program, options);
        clUnloadCompiler() -> cl_int;
        #[Wait]
        clGetProgramInfo(program: cl_program, param_name: cl_program_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int as INSPECT
            => counted(param_name == CL_PROGRAM_REFERENCE_COUNT);
        clGetProgramBuildInfo(program: cl_program, device: cl_device_id, param_name: cl_program_build_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        #[Upkeep]
        clCreateKernel(program: cl_program, kernel_name: *const c_char = text; errcode_ret) -> cl_kernel as CREATE(KERNEL)
            => create_kernel(program, || text(kernel_name, 0));
        #[Upkeep]
        clCreateKernelsInProgram(program: cl_program, num_kernels: cl_uint, kernels: *mut cl_kernel = makes(num_kernels), num_kernels_ret: *mut cl_uint = writes(1)) -> cl_int as CREATE(KERNEL)
            [num_kernels_ret] => created(Array::new(num_kernels, kernels), |it, new| it.kernels(new));
        clRetainKernel(kernel: cl_kernel = retained) -> cl_int as RETAIN(KERNEL);
        clReleaseKernel(kernel: cl_kernel = released) -> cl_int as RELEASE(KERNEL);
        clSetKernelArg(kernel: cl_kernel, arg_index: cl_uint, arg_size: usize, arg_value: *const c_void = reads(arg_size)) -> cl_int;
        #[Wait]
        clGetKernelInfo(kernel: cl_kernel, param_name: cl_kernel_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int
            => counted(param_name == CL_KERNEL_REFERENCE_COUNT);
        clGetKernelWorkGroupInfo(kernel: cl_kernel, device: cl_device_id, param_name: cl_kernel_work_group_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        clWaitForEvents(num_events: cl_uint, event_list: *const cl_event = reads(num_events)) -> cl_int as WAIT
            => wait(Array::new(num_events, event_list));
        clGetEventInfo(event: cl_event, param_name: cl_event_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int as POLL
            => event_info(event, param_name, Answer::new(param_value_size, param_value, param_value_size_ret));
        clRetainEvent(event: cl_event = retained) -> cl_int as RETAIN(EVENT);
        clReleaseEvent(event: cl_event = released) -> cl_int as RELEASE(EVENT);
        #[Hiding]
        clGetEventProfilingInfo(event: cl_event, param_name: cl_profiling_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int
            => profiling_info(event);
        clFlush(queue: cl_command_queue) -> cl_int as FLUSH
            => flush(queue);
        clFinish(queue: cl_command_queue) -> cl_int as WAIT
            => finish(queue);
        clEnqueueReadBuffer(queue: cl_command_queue, buffer: cl_mem = loads(offset, size), blocking: cl_bool, offset: usize, size: usize, ptr: *mut c_void = stores(size), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).download().blocking(blocking));
        clEnqueueWriteBuffer(queue: cl_command_queue, buffer: cl_mem = stores(offset, size), blocking: cl_bool, offset: usize, size: usize, ptr: *const c_void = loads(size), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).upload().blocking(blocking));
        clEnqueueCopyBuffer(queue: cl_command_queue, src_buffer: cl_mem = loads(src_offset, size), dst_buffer: cl_mem = stores(dst_offset, size), src_offset: usize, dst_offset: usize, size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).on_device());
        clEnqueueReadImage(queue: cl_command_queue, image: cl_mem = loads(pixels, origin, region), blocking: cl_bool, origin: *const usize = reads(3), region: *const usize = reads(3), row_pitch: usize, slice_pitch: usize, ptr: *mut c_void = stores(host_pixels, region, row_pitch, slice_pitch), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |call| Work::pixels(call, image, Array::new(3, region)).download().blocking(blocking));
        clEnqueueWriteImage(queue: cl_command_queue, image: cl_mem = stores(pixels, origin, region), blocking: cl_bool, origin: *const usize = reads(3), region: *const usize = reads(3), input_row_pitch: usize, input_slice_pitch: usize, ptr: *const c_void = loads(host_pixels, region, input_row_pitch, input_slice_pitch), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |call| Work::pixels(call, image, Array::new(3, region)).upload().blocking(blocking));
        clEnqueueCopyImage(queue: cl_command_queue, src_image: cl_mem = loads(pixels, src_origin, region), dst_image: cl_mem = stores(pixels, dst_origin, region), src_origin: *const usize = reads(3), dst_origin: *const usize = reads(3), region: *const usize = reads(3), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |call| Work::pixels(call, src_image, Array::new(3, region)).on_device());
        clEnqueueCopyImageToBuffer(queue: cl_command_queue, src_image: cl_mem = loads(pixels, src_origin, region), dst_buffer: cl_mem = stores(packed_pixels, dst_offset, region), src_origin: *const usize = reads(3), region: *const usize = reads(3), dst_offset: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |call| Work::pixels(call, src_image, Array::new(3, region)).on_device());
        clEnqueueCopyBufferToImage(queue: cl_command_queue, src_buffer: cl_mem = loads(packed_pixels, src_offset, region), dst_image: cl_mem = stores(pixels, dst_origin, region), src_offset: usize, dst_origin: *const usize = reads(3), region: *const usize = reads(3), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |call| Work::pixels(call, dst_image, Array::new(3, region)).on_device());
        clEnqueueMapBuffer(queue: cl_command_queue, buffer: cl_mem = maps(offset, size), blocking: cl_bool, map_flags: cl_map_flags, offset: usize, size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1); errcode_ret) -> *mut c_void as ENQUEUE
            [event] => enqueue((queue, Category::MAP, Array::new(num_events, wait_list)), |_| Work::bytes(size).blocking(blocking).mapping(buffer));
        clEnqueueMapImage(queue: cl_command_queue, image: cl_mem = maps(pixels, origin, region), blocking: cl_bool, map_flags: cl_map_flags, origin: *const usize = reads(3), region: *const usize = reads(3), image_row_pitch: *mut usize = writes(1), image_slice_pitch: *mut usize = writes(1), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1); errcode_ret) -> *mut c_void as ENQUEUE
            [event] => enqueue((queue, Category::MAP, Array::new(num_events, wait_list)), |call| Work::pixels(call, image, Array::new(3, region)).blocking(blocking).mapping(image));
        clEnqueueUnmapMemObject(queue: cl_command_queue, memobj: cl_mem, mapped_ptr: *mut c_void, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::MAP, Array::new(num_events, wait_list)), |_| Work::default().mapping(memobj));
        clEnqueueNDRangeKernel(queue: cl_command_queue, kernel: cl_kernel, work_dim: cl_uint, global_work_offset: *const usize = reads(work_dim), global_work_size: *const usize = reads(work_dim), local_work_size: *const usize = reads(work_dim), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as LAUNCH
            [event] => enqueue((queue, Category::KERNEL, Array::new(num_events, wait_list)), |_| Work::kernel(kernel, Array::new(work_dim, global_work_size).get(), Array::new(work_dim, local_work_size).get()));
        clEnqueueTask(queue: cl_command_queue, kernel: cl_kernel, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as LAUNCH
            [event] => enqueue((queue, Category::KERNEL, Array::new(num_events, wait_list)), |_| Work::kernel(kernel, &[1], &[1]));
        clEnqueueNativeKernel(queue: cl_command_queue, user_func: NativeKernel, args: *mut c_void, cb_args: usize, num_mem_objects: cl_uint, mem_list: *const cl_mem = reads(num_mem_objects), args_mem_loc: *mut *const c_void, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as LAUNCH
            [user_func, event] => enqueue_native(queue, Array::new(num_events, wait_list));
        clEnqueueMarker(queue: cl_command_queue, event: *mut cl_event = makes(1)) -> cl_int as MARK
            [event] => enqueue_marker(queue);
        clEnqueueWaitForEvents(queue: cl_command_queue, num_events: cl_uint, event_list: *const cl_event = reads(num_events)) -> cl_int as MARK
            => described(|it, _| it.queue_waits(queue, Array::new(num_events, event_list).get()));
        clEnqueueBarrier(queue: cl_command_queue) -> cl_int as MARK
            => described(|it, _| it.queue(queue));
        #[Upkeep]
        clGetExtensionFunctionAddress(func_name: *const c_char = text) -> *mut c_void
            => extension(null_mut(), func_name, HOOKS);
        #[Upkeep]
        clCreateFromGLBuffer(context: cl_context, flags: cl_mem_flags, bufobj: cl_GLuint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromGLTexture2D(context: cl_context, flags: cl_mem_flags, target: cl_GLenum, miplevel: cl_GLint, texture: cl_GLuint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromGLTexture3D(context: cl_context, flags: cl_mem_flags, target: cl_GLenum, miplevel: cl_GLint, texture: cl_GLuint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromGLRenderbuffer(context: cl_context, flags: cl_mem_flags, renderbuffer: cl_GLuint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        clGetGLObjectInfo(memobj: cl_mem, gl_object_type: *mut cl_gl_object_type, gl_object_name: *mut cl_GLuint) -> cl_int;
        clGetGLTextureInfo(memobj: cl_mem, param_name: cl_gl_texture_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        clEnqueueAcquireGLObjects(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueReleaseGLObjects(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clGetGLContextInfoKHR(properties: *const cl_context_properties = properties, param_name: cl_gl_context_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        #[Upkeep]
        clSetEventCallback(event: cl_event, command_exec_callback_type: cl_int, pfn_notify: OnEvent, user_data: *mut c_void) -> cl_int
            [pfn_notify, user_data] => on_event();
        clCreateSubBuffer(buffer: cl_mem, flags: cl_mem_flags, buffer_create_type: cl_buffer_create_type, buffer_create_info: *const c_void = reads(16); errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.part_of(new, buffer));
        #[Upkeep]
        clSetMemObjectDestructorCallback(memobj: cl_mem, pfn_notify: OnObject, user_data: *mut c_void) -> cl_int
            [pfn_notify, user_data] => on_destruction();
        clCreateUserEvent(context: cl_context; errcode_ret) -> cl_event as CREATE(EVENT)
            => described(|it, new| it.user_event(new));
        clSetUserEventStatus(event: cl_event, execution_status: cl_int) -> cl_int as SIGNAL
            => described(|it, _| it.signal(event, execution_status));
        clEnqueueReadBufferRect(queue: cl_command_queue, buffer: cl_mem = loads(rectangle, buffer_origin, region, buffer_row_pitch, buffer_slice_pitch), blocking: cl_bool, buffer_origin: *const usize = reads(3), host_origin: *const usize = reads(3), region: *const usize = reads(3), buffer_row_pitch: usize, buffer_slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, ptr: *mut c_void = stores(rectangle, host_origin, region, host_row_pitch, host_slice_pitch), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::rect(Array::new(3, region)).download().blocking(blocking));
        clEnqueueWriteBufferRect(queue: cl_command_queue, buffer: cl_mem = stores(rectangle, buffer_origin, region, buffer_row_pitch, buffer_slice_pitch), blocking: cl_bool, buffer_origin: *const usize = reads(3), host_origin: *const usize = reads(3), region: *const usize = reads(3), buffer_row_pitch: usize, buffer_slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, ptr: *const c_void = loads(rectangle, host_origin, region, host_row_pitch, host_slice_pitch), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::rect(Array::new(3, region)).upload().blocking(blocking));
        clEnqueueCopyBufferRect(queue: cl_command_queue, src_buffer: cl_mem = loads(rectangle, src_origin, region, src_row_pitch, src_slice_pitch), dst_buffer: cl_mem = stores(rectangle, dst_origin, region, dst_row_pitch, dst_slice_pitch), src_origin: *const usize = reads(3), dst_origin: *const usize = reads(3), region: *const usize = reads(3), src_row_pitch: usize, src_slice_pitch: usize, dst_row_pitch: usize, dst_slice_pitch: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::rect(Array::new(3, region)).on_device());
        #[Upkeep]
        clCreateSubDevicesEXT(in_device: cl_device_id, properties: *const cl_device_partition_property_ext = properties, num_entries: cl_uint, out_devices: *mut cl_device_id = makes(num_entries), num_devices: *mut cl_uint = writes(1)) -> cl_int as CREATE(DEVICE)
            [num_devices] => created(Array::new(num_entries, out_devices), |it, new| it.sub_devices(new));
        clRetainDeviceEXT(device: cl_device_id = retained) -> cl_int as RETAIN(DEVICE);
        clReleaseDeviceEXT(device: cl_device_id = released) -> cl_int as RELEASE(DEVICE);
        clCreateEventFromGLsyncKHR(context: cl_context, sync: cl_GLsync; errcode_ret) -> cl_event as CREATE(EVENT)
            => described(|it, new| it.event(new));
        #[Upkeep]
        clCreateSubDevices(in_device: cl_device_id, properties: *const cl_device_partition_property = properties, num_devices: cl_uint, out_devices: *mut cl_device_id = makes(num_devices), num_devices_ret: *mut cl_uint = writes(1)) -> cl_int as CREATE(DEVICE)
            [num_devices_ret] => created(Array::new(num_devices, out_devices), |it, new| it.sub_devices(new));
        clRetainDevice(device: cl_device_id = retained) -> cl_int as RETAIN(DEVICE);
        clReleaseDevice(device: cl_device_id = released) -> cl_int as RELEASE(DEVICE);
        #[Upkeep]
        clCreateImage(context: cl_context, flags: cl_mem_flags, image_format: *const cl_image_format = reads(1), image_desc: *const cl_image_desc = reads(1), host_ptr: *mut c_void; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateProgramWithBuiltInKernels(context: cl_context, num_devices: cl_uint, device_list: *const cl_device_id = reads(num_devices), kernel_names: *const c_char = text; errcode_ret) -> cl_program as CREATE(PROGRAM)
            => described(|it, new| it.program(new, [text(kernel_names, 0)]));
        #[Upkeep]
        clCompileProgram(program: cl_program, num_devices: cl_uint, device_list: *const cl_device_id = reads(num_devices), options: *const c_char = text, num_input_headers: cl_uint, input_headers: *const cl_program = reads(num_input_headers), header_include_names: *mut *const c_char, pfn_notify: OnObject, user_data: *mut c_void) -> cl_int as BUILD
            [pfn_notify, user_data] => build(program, options);
        #[Upkeep]
        clLinkProgram(context: cl_context, num_devices: cl_uint, device_list: *const cl_device_id = reads(num_devices), options: *const c_char = text, num_input_programs: cl_uint, input_programs: *const cl_program = reads(num_input_programs), pfn_notify: OnObject, user_data: *mut c_void; errcode_ret) -> cl_program as BUILD(PROGRAM)
            [pfn_notify, user_data] => link(Array::new(num_input_programs, input_programs), options);
        clUnloadPlatformCompiler(platform: cl_platform_id) -> cl_int;
        clGetKernelArgInfo(kernel: cl_kernel, arg_index: cl_uint, param_name: cl_kernel_arg_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        clEnqueueFillBuffer(queue: cl_command_queue, buffer: cl_mem = stores(offset, size), pattern: *const c_void = reads(pattern_size), pattern_size: usize, offset: usize, size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).on_device());
        clEnqueueFillImage(queue: cl_command_queue, image: cl_mem = stores(pixels, origin, region), fill_color: *const c_void = reads(4), origin: *const usize = reads(3), region: *const usize = reads(3), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |call| Work::pixels(call, image, Array::new(3, region)).on_device());
        clEnqueueMigrateMemObjects(queue: cl_command_queue, num_mem_objects: cl_uint, mem_objects: *const cl_mem = reads(num_mem_objects), flags: cl_mem_migration_flags, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |call| Work::objects(call, Array::new(num_mem_objects, mem_objects)).migrating(flags));
        clEnqueueMarkerWithWaitList(queue: cl_command_queue, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as MARK
            [event] => enqueue((queue, Category::SYNC, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueBarrierWithWaitList(queue: cl_command_queue, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as MARK
            [event] => enqueue((queue, Category::SYNC, Array::new(num_events, wait_list)), |_| Work::default());
        #[Upkeep]
        clGetExtensionFunctionAddressForPlatform(platform: cl_platform_id, func_name: *const c_char = text) -> *mut c_void
            => extension(platform, func_name, HOOKS);
        #[Upkeep]
        clCreateFromGLTexture(context: cl_context, flags: cl_mem_flags, target: cl_GLenum, miplevel: cl_GLint, texture: cl_GLuint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromEGLImageKHR(context: cl_context, egldisplay: Handle, eglimage: Handle, flags: cl_mem_flags, properties: *const isize = properties; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        clEnqueueAcquireEGLObjectsKHR(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueReleaseEGLObjectsKHR(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clCreateEventFromEGLSyncKHR(context: cl_context, sync: Handle, display: Handle; errcode_ret) -> cl_event as CREATE(EVENT)
            => described(|it, new| it.event(new));
        #[Hiding]
        clCreateCommandQueueWithProperties(context: cl_context, device: cl_device_id, properties: *const cl_queue_properties = properties; errcode_ret) -> cl_command_queue as CREATE(QUEUE)
            [properties] => create_queue_with_list();
        #[Upkeep]
        clCreatePipe(context: cl_context, flags: cl_mem_flags, pipe_packet_size: cl_uint, pipe_max_packets: cl_uint, properties: *const cl_pipe_properties = properties; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        clGetPipeInfo(pipe: cl_mem, param_name: cl_pipe_info, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        clSVMAlloc(context: cl_context, flags: cl_svm_mem_flags, size: usize, alignment: cl_uint) -> *mut c_void as CREATE(ALLOCATION)
            => described(|it, new| it.allocated(new, size));
        clSVMFree(context: cl_context, svm_pointer: *mut c_void = released) -> () as RELEASE(ALLOCATION)
            => described(|it, ()| it.object(svm_pointer));
        clEnqueueSVMFree(queue: cl_command_queue, num_svm_pointers: cl_uint, svm_pointers: *mut *mut c_void = frees(num_svm_pointers), pfn_free_func: FreeSvm, user_data: *mut c_void, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE(ALLOCATION)
            [pfn_free_func, user_data, event] => enqueue_svm_free(queue, Array::new(num_events, wait_list), Array::new(num_svm_pointers, svm_pointers));
        clEnqueueSVMMemcpy(queue: cl_command_queue, blocking: cl_bool, dst_ptr: *mut c_void = stores(size), src_ptr: *const c_void = loads(size), size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).blocking(blocking));
        clEnqueueSVMMemFill(queue: cl_command_queue, svm_ptr: *mut c_void = stores(size), pattern: *const c_void = reads(pattern_size), pattern_size: usize, size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).on_device());
        clEnqueueSVMMap(queue: cl_command_queue, blocking: cl_bool, flags: cl_map_flags, svm_ptr: *mut c_void = maps(size), size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::MAP, Array::new(num_events, wait_list)), |_| Work::bytes(size).blocking(blocking).mapping(svm_ptr));
        clEnqueueSVMUnmap(queue: cl_command_queue, svm_ptr: *mut c_void, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::MAP, Array::new(num_events, wait_list)), |_| Work::default().mapping(svm_ptr));
        clCreateSamplerWithProperties(context: cl_context, sampler_properties: *const cl_sampler_properties = properties; errcode_ret) -> cl_sampler as CREATE(SAMPLER);
        clSetKernelArgSVMPointer(kernel: cl_kernel, arg_index: cl_uint, arg_value: *const c_void) -> cl_int;
        clSetKernelExecInfo(kernel: cl_kernel, param_name: cl_kernel_exec_info, param_value_size: usize, param_value: *const c_void = reads(param_value_size)) -> cl_int;
        clGetKernelSubGroupInfoKHR(in_kernel: cl_kernel, in_device: cl_device_id, param_name: cl_kernel_sub_group_info, input_value_size: usize, input_value: *const c_void = reads(input_value_size), param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        #[Upkeep]
        clCloneKernel(source_kernel: cl_kernel; errcode_ret) -> cl_kernel as CREATE(KERNEL)
            => described(|it, new| it.kernels(&[new]));
        #[Upkeep]
        clCreateProgramWithIL(context: cl_context, il: *const c_void, length: usize; errcode_ret) -> cl_program as CREATE(PROGRAM)
            => described(|it, new| it.program(new, [text(il.cast(), length)]));
        clEnqueueSVMMigrateMem(queue: cl_command_queue, num_svm_pointers: cl_uint, svm_pointers: *mut *const c_void = reads(num_svm_pointers), sizes: *const usize = reads(num_svm_pointers), flags: cl_mem_migration_flags, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::parts(Array::new(num_svm_pointers, sizes)).migrating(flags));
        clGetDeviceAndHostTimer(device: cl_device_id, device_timestamp: *mut cl_ulong = writes(1), host_timestamp: *mut cl_ulong = writes(1)) -> cl_int;
        clGetHostTimer(device: cl_device_id, host_timestamp: *mut cl_ulong = writes(1)) -> cl_int;
        clGetKernelSubGroupInfo(kernel: cl_kernel, device: cl_device_id, param_name: cl_kernel_sub_group_info, input_value_size: usize, input_value: *const c_void = reads(input_value_size), param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        clSetDefaultDeviceCommandQueue(context: cl_context, device: cl_device_id, queue: cl_command_queue) -> cl_int;
        #[Upkeep]
        clSetProgramReleaseCallback(program: cl_program, pfn_notify: OnObject, user_data: *mut c_void) -> cl_int
            [pfn_notify, user_data] => on_destruction();
        clSetProgramSpecializationConstant(program: cl_program, spec_id: cl_uint, spec_size: usize, spec_value: *const c_void = reads(spec_size)) -> cl_int;
        clCreateBufferWithProperties(context: cl_context, properties: *const cl_mem_properties = properties, flags: cl_mem_flags, size: usize, host_ptr: *mut c_void; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated(new, size));
        #[Upkeep]
        clCreateImageWithProperties(context: cl_context, properties: *const cl_mem_properties = properties, flags: cl_mem_flags, image_format: *const cl_image_format = reads(1), image_desc: *const cl_image_desc = reads(1), host_ptr: *mut c_void; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clSetContextDestructorCallback(context: cl_context, pfn_notify: OnObject, user_data: *mut c_void) -> cl_int
            [pfn_notify, user_data] => on_destruction();
        clGetKernelSuggestedLocalWorkSize(queue: cl_command_queue, kernel: cl_kernel, work_dim: cl_uint, global_work_offset: *const usize = reads(work_dim), global_work_size: *const usize = reads(work_dim), suggested_local_work_size: *mut usize = writes(work_dim)) -> cl_int;
    }

    extensions {
        #[Upkeep]
        clCreateCommandBufferKHR(num_queues: cl_uint, queues: *const cl_command_queue = reads(num_queues), properties: *const u64 = properties; errcode_ret) -> Handle as CREATE(COMMAND_BUFFER)
            => described(|it, new| it.command_buffer(new, Array::new(num_queues, queues).get(), None));
        #[Upkeep]
        clFinalizeCommandBufferKHR(command_buffer: Handle) -> cl_int
            => described(|it, _| it.finalized(command_buffer));
        clRetainCommandBufferKHR(command_buffer: Handle = retained) -> cl_int as RETAIN(COMMAND_BUFFER);
        clReleaseCommandBufferKHR(command_buffer: Handle = released) -> cl_int as RELEASE(COMMAND_BUFFER);
        clEnqueueCommandBufferKHR(num_queues: cl_uint, queues: *mut cl_command_queue = reads(num_queues), command_buffer: Handle, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as LAUNCH
            [event] => replay((Array::new(num_queues, queues), command_buffer, Array::new(num_events, wait_list)));
        #[Upkeep]
        clCommandNDRangeKernelKHR(command_buffer: Handle, queue: cl_command_queue, properties: *const u64 = properties, kernel: cl_kernel, work_dim: cl_uint, global_work_offset: *const usize = reads(work_dim), global_work_size: *const usize = reads(work_dim), local_work_size: *const usize = reads(work_dim), num_sync_points_in_wait_list: cl_uint, sync_point_wait_list: *const cl_uint = reads(num_sync_points_in_wait_list), sync_point: *mut cl_uint = writes(1), mutable_handle: *mut Handle) -> cl_int
            => described(|it, _| it.recorded_launch(command_buffer, kernel));
        clGetCommandBufferInfoKHR(command_buffer: Handle, param_name: cl_uint, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        #[Upkeep]
        clRemapCommandBufferKHR(command_buffer: Handle, automatic: cl_bool, num_queues: cl_uint, queues: *const cl_command_queue = reads(num_queues), num_handles: cl_uint, handles: *const Handle = reads(num_handles), handles_ret: *mut Handle; errcode_ret) -> Handle as CREATE(COMMAND_BUFFER)
            => described(|it, new| it.command_buffer(new, Array::new(num_queues, queues).get(), Some(command_buffer)));
        clGetMutableCommandInfoKHR(command: Handle, param_name: cl_uint, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        #[Upkeep]
        clCreateProgramWithILKHR(context: cl_context, il: *const c_void, length: usize; errcode_ret) -> cl_program as CREATE(PROGRAM)
            => described(|it, new| it.program(new, [text(il.cast(), length)]));
        clGetKernelSuggestedLocalWorkSizeKHR(queue: cl_command_queue, kernel: cl_kernel, work_dim: cl_uint, global_work_offset: *const usize = reads(work_dim), global_work_size: *const usize = reads(work_dim), suggested_local_work_size: *mut usize = writes(work_dim)) -> cl_int;
        clEnqueueAcquireExternalMemObjectsKHR(queue: cl_command_queue, num_mem_objects: cl_uint, mem_objects: *const cl_mem = reads(num_mem_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueReleaseExternalMemObjectsKHR(queue: cl_command_queue, num_mem_objects: cl_uint, mem_objects: *const cl_mem = reads(num_mem_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clGetSemaphoreHandleForTypeKHR(sema_object: Handle, device: cl_device_id, handle_type: cl_uint, handle_size: usize, handle_ptr: *mut c_void, handle_size_ret: *mut usize = writes(1)) -> cl_int;
        clReImportSemaphoreSyncFdKHR(sema_object: Handle, reimport_props: *mut u64, fd: c_int) -> cl_int;
        clCreateSemaphoreWithPropertiesKHR(context: cl_context, sema_props: *const u64 = properties; errcode_ret) -> Handle as CREATE(SEMAPHORE);
        clEnqueueWaitSemaphoresKHR(queue: cl_command_queue, num_sema_objects: cl_uint, sema_objects: *const Handle = reads(num_sema_objects), sema_payload_list: *const u64 = reads(num_sema_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as MARK
            [event] => enqueue((queue, Category::SYNC, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueSignalSemaphoresKHR(queue: cl_command_queue, num_sema_objects: cl_uint, sema_objects: *const Handle = reads(num_sema_objects), sema_payload_list: *const u64 = reads(num_sema_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as MARK
            [event] => enqueue((queue, Category::SYNC, Array::new(num_events, wait_list)), |_| Work::default());
        clGetSemaphoreInfoKHR(sema_object: Handle, param_name: cl_uint, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        clReleaseSemaphoreKHR(sema_object: Handle = released) -> cl_int as RELEASE(SEMAPHORE);
        clRetainSemaphoreKHR(sema_object: Handle = retained) -> cl_int as RETAIN(SEMAPHORE);
        clHostMemAllocINTEL(context: cl_context, properties: *const u64 = properties, size: usize, alignment: cl_uint; errcode_ret) -> *mut c_void as CREATE(HOST_ALLOCATION)
            => described(|it, new| it.allocated(new, size));
        clDeviceMemAllocINTEL(context: cl_context, device: cl_device_id, properties: *const u64 = properties, size: usize, alignment: cl_uint; errcode_ret) -> *mut c_void as CREATE(ALLOCATION)
            => described(|it, new| it.allocated(new, size));
        clSharedMemAllocINTEL(context: cl_context, device: cl_device_id, properties: *const u64 = properties, size: usize, alignment: cl_uint; errcode_ret) -> *mut c_void as CREATE(ALLOCATION)
            => described(|it, new| it.allocated(new, size));
        clMemFreeINTEL(context: cl_context, ptr: *mut c_void = released) -> cl_int as RELEASE(ALLOCATION)
            => described(|it, _| it.object(ptr));
        clMemBlockingFreeINTEL(context: cl_context, ptr: *mut c_void = released) -> cl_int as RELEASE(ALLOCATION)
            => described(|it, _| it.object(ptr));
        clGetMemAllocInfoINTEL(context: cl_context, ptr: *const c_void, param_name: cl_uint, param_value_size: usize, param_value: *mut c_void = writes(param_value_size, param_value_size_ret), param_value_size_ret: *mut usize = writes(1)) -> cl_int;
        clSetKernelArgMemPointerINTEL(kernel: cl_kernel, arg_index: cl_uint, arg_value: *const c_void) -> cl_int;
        clEnqueueMemFillINTEL(queue: cl_command_queue, dst_ptr: *mut c_void = stores(size), pattern: *const c_void = reads(pattern_size), pattern_size: usize, size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).on_device());
        clEnqueueMemcpyINTEL(queue: cl_command_queue, blocking: cl_bool, dst_ptr: *mut c_void = stores(size), src_ptr: *const c_void = loads(size), size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).blocking(blocking));
        clEnqueueMemAdviseINTEL(queue: cl_command_queue, ptr: *const c_void, size: usize, advice: cl_uint, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueMigrateMemINTEL(queue: cl_command_queue, ptr: *const c_void, size: usize, flags: cl_mem_migration_flags, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).migrating(flags));
        clEnqueueMemsetINTEL(queue: cl_command_queue, dst_ptr: *mut c_void = stores(size), value: cl_int, size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).on_device());
        clCreateBufferWithPropertiesINTEL(context: cl_context, properties: *const u64 = properties, flags: cl_mem_flags, size: usize, host_ptr: *mut c_void; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated(new, size));
        #[Hiding]
        clCreateCommandQueueWithPropertiesKHR(context: cl_context, device: cl_device_id, properties: *const u64 = properties; errcode_ret) -> cl_command_queue as CREATE(QUEUE)
            [properties] => create_queue_with_list();

        // Shared virtual memory, by Arm, Khronos and PoCL.
        clSVMAllocARM(context: cl_context, flags: cl_svm_mem_flags, size: usize, alignment: cl_uint) -> *mut c_void as CREATE(ALLOCATION)
            => described(|it, new| it.allocated(new, size));
        clSVMFreeARM(context: cl_context, svm_pointer: *mut c_void = released) -> () as RELEASE(ALLOCATION)
            => described(|it, ()| it.object(svm_pointer));
        clEnqueueSVMFreeARM(queue: cl_command_queue, num_svm_pointers: cl_uint, svm_pointers: *mut *mut c_void = frees(num_svm_pointers), pfn_free_func: FreeSvm, user_data: *mut c_void, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE(ALLOCATION)
            [pfn_free_func, user_data, event] => enqueue_svm_free(queue, Array::new(num_events, wait_list), Array::new(num_svm_pointers, svm_pointers));
        clEnqueueSVMMemcpyARM(queue: cl_command_queue, blocking: cl_bool, dst_ptr: *mut c_void = stores(size), src_ptr: *const c_void = loads(size), size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).blocking(blocking));
        clEnqueueSVMMemFillARM(queue: cl_command_queue, svm_ptr: *mut c_void = stores(size), pattern: *const c_void = reads(pattern_size), pattern_size: usize, size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).on_device());
        clEnqueueSVMMapARM(queue: cl_command_queue, blocking: cl_bool, flags: cl_map_flags, svm_ptr: *mut c_void = maps(size), size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::MAP, Array::new(num_events, wait_list)), |_| Work::bytes(size).blocking(blocking).mapping(svm_ptr));
        clEnqueueSVMUnmapARM(queue: cl_command_queue, svm_ptr: *mut c_void, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::MAP, Array::new(num_events, wait_list)), |_| Work::default().mapping(svm_ptr));
        clSetKernelArgSVMPointerARM(kernel: cl_kernel, arg_index: cl_uint, arg_value: *const c_void) -> cl_int;
        clSetKernelExecInfoARM(kernel: cl_kernel, param_name: cl_kernel_exec_info, param_value_size: usize, param_value: *const c_void = reads(param_value_size)) -> cl_int;
        clSVMAllocWithPropertiesKHR(context: cl_context, properties: *const u64 = properties, svm_type_index: cl_uint, size: usize; errcode_ret) -> *mut c_void as CREATE(ALLOCATION)
            => described(|it, new| it.allocated(new, size));
        clSVMFreeWithPropertiesKHR(context: cl_context, properties: *const u64, flags: cl_bitfield, ptr: *mut c_void = released) -> cl_int as RELEASE(ALLOCATION)
            => described(|it, _| it.object(ptr));
        clSetKernelArgDevicePointerEXT(kernel: cl_kernel, arg_index: cl_uint, arg_value: cl_ulong) -> cl_int;
        clEnqueueSVMMemcpyRectPOCL(queue: cl_command_queue, blocking: cl_bool, dst_ptr: *mut c_void = stores(rectangle, dst_origin, region, dst_row_pitch, dst_slice_pitch), src_ptr: *const c_void = loads(rectangle, src_origin, region, src_row_pitch, src_slice_pitch), dst_origin: *const usize = reads(3), src_origin: *const usize = reads(3), region: *const usize = reads(3), dst_row_pitch: usize, dst_slice_pitch: usize, src_row_pitch: usize, src_slice_pitch: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::rect(Array::new(3, region)).blocking(blocking));
        clEnqueueSVMMemFillRectPOCL(queue: cl_command_queue, svm_ptr: *mut c_void = stores(rectangle, origin, region, row_pitch, slice_pitch), origin: *const usize = reads(3), region: *const usize = reads(3), row_pitch: usize, slice_pitch: usize, pattern: *const c_void = reads(pattern_size), pattern_size: usize, size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::rect(Array::new(3, region)).on_device());

        // Other memory of one vendor.
        clCreateBufferNV(context: cl_context, flags: cl_mem_flags, flags_nv: cl_bitfield, size: usize, host_ptr: *mut c_void; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated(new, size));
        #[Upkeep]
        clImportMemoryARM(context: cl_context, flags: cl_mem_flags, properties: *const isize = properties, memory: *mut c_void, size: usize; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clSetMemObjectDestructorAPPLE(memobj: cl_mem, pfn_notify: OnObject, user_data: *mut c_void) -> cl_int
            [pfn_notify, user_data] => on_destruction();
        clEnqueueMigrateMemObjectEXT(queue: cl_command_queue, num_mem_objects: cl_uint, mem_objects: *const cl_mem = reads(num_mem_objects), flags: cl_mem_migration_flags, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |call| Work::objects(call, Array::new(num_mem_objects, mem_objects)).migrating(flags));
        clEnqueueReadHostPipeINTEL(queue: cl_command_queue, program: cl_program, pipe_symbol: *const c_char = text, blocking: cl_bool, ptr: *mut c_void = stores(size), size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).download().blocking(blocking));
        clEnqueueWriteHostPipeINTEL(queue: cl_command_queue, program: cl_program, pipe_symbol: *const c_char = text, blocking: cl_bool, ptr: *const c_void = loads(size), size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).upload().blocking(blocking));
        clEnqueueGenerateMipmapIMG(queue: cl_command_queue, src_image: cl_mem, dst_image: cl_mem, mipmap_filter_mode: cl_uint, array_region: *const usize = reads(2), mip_region: *const usize = reads(2), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueCopyBufferP2PAMD(queue: cl_command_queue, src_buffer: cl_mem = loads(src_offset, size), dst_buffer: cl_mem = stores(dst_offset, size), src_offset: usize, dst_offset: usize, size: usize, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::TRANSFER, Array::new(num_events, wait_list)), |_| Work::bytes(size).on_device());
        clEnqueueWaitSignalAMD(queue: cl_command_queue, memobj: cl_mem, value: cl_uint, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as MARK
            [event] => enqueue((queue, Category::SYNC, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueWriteSignalAMD(queue: cl_command_queue, memobj: cl_mem, value: cl_uint, offset: cl_ulong, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as MARK
            [event] => enqueue((queue, Category::SYNC, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueMakeBuffersResidentAMD(queue: cl_command_queue, num_mem_objects: cl_uint, mem_objects: *const cl_mem = reads(num_mem_objects), blocking: cl_bool, bus_addresses: *mut c_void, num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default().blocking(blocking));

        // Memory that is shared with graphics and video APIs.
        #[Upkeep]
        clCreateFromVA_APIMediaSurfaceINTEL(context: cl_context, flags: cl_mem_flags, surface: *mut c_void, plane: cl_uint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromD3D10BufferKHR(context: cl_context, flags: cl_mem_flags, resource: *mut c_void; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromD3D10Texture2DKHR(context: cl_context, flags: cl_mem_flags, resource: *mut c_void, subresource: cl_uint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromD3D10Texture3DKHR(context: cl_context, flags: cl_mem_flags, resource: *mut c_void, subresource: cl_uint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromD3D11BufferKHR(context: cl_context, flags: cl_mem_flags, resource: *mut c_void; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromD3D11Texture2DKHR(context: cl_context, flags: cl_mem_flags, resource: *mut c_void, subresource: cl_uint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromD3D11Texture3DKHR(context: cl_context, flags: cl_mem_flags, resource: *mut c_void, subresource: cl_uint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromDX9MediaSurfaceKHR(context: cl_context, flags: cl_mem_flags, adapter_type: cl_uint, surface_info: *mut c_void, plane: cl_uint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        #[Upkeep]
        clCreateFromDX9MediaSurfaceINTEL(context: cl_context, flags: cl_mem_flags, resource: *mut c_void, shared_handle: *mut c_void, plane: cl_uint; errcode_ret) -> cl_mem as CREATE(MEMORY)
            => described(|it, new| it.allocated_object(new));
        clEnqueueAcquireVA_APIMediaSurfacesINTEL(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueReleaseVA_APIMediaSurfacesINTEL(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueAcquireGrallocObjectsIMG(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueReleaseGrallocObjectsIMG(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueAcquireD3D10ObjectsKHR(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueReleaseD3D10ObjectsKHR(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueAcquireD3D11ObjectsKHR(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueReleaseD3D11ObjectsKHR(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueAcquireDX9MediaSurfacesKHR(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueReleaseDX9MediaSurfacesKHR(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueAcquireDX9ObjectsINTEL(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());
        clEnqueueReleaseDX9ObjectsINTEL(queue: cl_command_queue, num_objects: cl_uint, mem_objects: *const cl_mem = reads(num_objects), num_events: cl_uint, wait_list: *const cl_event = reads(num_events), event: *mut cl_event = makes(1)) -> cl_int as ENQUEUE
            [event] => enqueue((queue, Category::OTHER, Array::new(num_events, wait_list)), |_| Work::default());

        // The signatures of these changed while the extension was provisional. Whole words, as many as the
        // longest version has, forward any version unharmed.
        clCommandBarrierWithWaitListKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize, word5: usize, word6: usize, word7: usize) -> cl_int;
        clCommandCopyBufferKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize, word5: usize, word6: usize, word7: usize, word8: usize, word9: usize, word10: usize, word11: usize, word12: usize) -> cl_int;
        clCommandCopyBufferRectKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize, word5: usize, word6: usize, word7: usize, word8: usize, word9: usize, word10: usize, word11: usize, word12: usize, word13: usize, word14: usize, word15: usize, word16: usize) -> cl_int;
        clCommandCopyBufferToImageKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize, word5: usize, word6: usize, word7: usize, word8: usize, word9: usize, word10: usize, word11: usize, word12: usize) -> cl_int;
        clCommandCopyImageKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize, word5: usize, word6: usize, word7: usize, word8: usize, word9: usize, word10: usize, word11: usize, word12: usize) -> cl_int;
        clCommandCopyImageToBufferKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize, word5: usize, word6: usize, word7: usize, word8: usize, word9: usize, word10: usize, word11: usize, word12: usize) -> cl_int;
        clCommandFillBufferKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize, word5: usize, word6: usize, word7: usize, word8: usize, word9: usize, word10: usize, word11: usize, word12: usize) -> cl_int;
        clCommandFillImageKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize, word5: usize, word6: usize, word7: usize, word8: usize, word9: usize, word10: usize, word11: usize) -> cl_int;
        clCommandSVMMemcpyKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize, word5: usize, word6: usize, word7: usize, word8: usize, word9: usize, word10: usize) -> cl_int;
        clCommandSVMMemFillKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize, word5: usize, word6: usize, word7: usize, word8: usize, word9: usize, word10: usize, word11: usize) -> cl_int;
        clUpdateMutableCommandsKHR(command_buffer: Handle, word2: usize, word3: usize, word4: usize) -> cl_int;
    }
} } }

pub(crate) use with_functions;
