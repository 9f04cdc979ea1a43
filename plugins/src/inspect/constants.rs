//! The names of OpenCL's enumerations and bit fields.

use std::sync::LazyLock;

use foldhash::HashMap;

/// Queries, properties and formats share one range of numbers.
static NAMES: LazyLock<HashMap<u64, &str>> = LazyLock::new(|| {
    let lines = include_str!("constants.txt").lines().filter_map(|line| line.split_once(' '));
    lines.filter_map(|(number, name)| Some((u64::from_str_radix(number, 16).ok()?, name))).collect()
});

/// The name of a core constant, or its number.
pub fn constant(number: u64) -> String {
    NAMES.get(&number).map_or_else(|| format!("{number:#x}"), |&name| name.into())
}

/// A value of the bit field with this C type; `None` for any other type.
pub fn flags(kind: &str, bits: u64) -> Option<String> {
    // The names of the bits, lowest first. A dash stands for one that has none.
    let (prefix, names) = match kind {
        "cl_device_type" if bits == 0xffff_ffff => return Some("CL_DEVICE_TYPE_ALL".into()),
        "cl_device_type" => ("CL_DEVICE_TYPE_", "DEFAULT CPU GPU ACCELERATOR CUSTOM"),
        "cl_mem_flags" | "cl_svm_mem_flags" => (
            "CL_MEM_",
            "READ_WRITE WRITE_ONLY READ_ONLY USE_HOST_PTR ALLOC_HOST_PTR COPY_HOST_PTR - HOST_WRITE_ONLY \
             HOST_READ_ONLY HOST_NO_ACCESS SVM_FINE_GRAIN_BUFFER SVM_ATOMICS KERNEL_READ_AND_WRITE",
        ),
        "cl_map_flags" => ("CL_MAP_", "READ WRITE WRITE_INVALIDATE_REGION"),
        "cl_mem_migration_flags" => ("CL_MIGRATE_MEM_OBJECT_", "HOST CONTENT_UNDEFINED"),
        "cl_command_queue_properties" => {
            ("CL_QUEUE_", "OUT_OF_ORDER_EXEC_MODE_ENABLE PROFILING_ENABLE ON_DEVICE ON_DEVICE_DEFAULT")
        }
        _ => return None,
    };
    let (mut parts, mut rest) = (Vec::new(), bits);
    for (bit, name) in names.split(' ').enumerate().filter(|&(bit, name)| bits >> bit & 1 == 1 && name != "-")
    {
        parts.push(format!("{prefix}{name}"));
        rest &= !(1 << bit);
    }
    parts.extend((rest != 0).then(|| format!("{rest:#x}")));
    Some(if bits == 0 { "0".into() } else { parts.join("|") })
}
