//! The libraries in the namespaces that `dlmopen` has made, which [`libraries`] passes over.
//!
//! Before glibc 2.35 nothing lists those namespaces. So the kernel tells where there is code, and the dynamic linker
//! whose code that is.

use std::collections::BTreeSet;
use std::ffi::c_int;

use clscope_stackwalk::Mapping;
use libc::Lmid_t;

use super::elf::Library;
use super::libraries;
use super::memory::{own_mappings, peek_into};

const RTLD_DL_LINKMAP: c_int = 2;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    namespace: Lmid_t,
    bias: usize,
}

/// Whether `test` holds for the libraries of a namespace other than the program's.
///
/// A forked child must do without the lock on the linker's lists, which a thread that it lacks may be holding.
pub fn any(is_forked: bool, test: impl Fn(&[Library<'_>]) -> bool) -> bool {
    let mappings = Mapping::parse_all(&own_mappings().unwrap_or_default());
    let code = mappings.iter().filter(|mapping| mapping.is_executable);
    let members: BTreeSet<_> = code.filter_map(|mapping| member_at(mapping.addresses.end - 1)).collect();
    let members = Vec::from_iter(members);
    let search = || {
        members.chunk_by(|a, b| a.namespace == b.namespace).any(|namespace| {
            // SAFETY: the biases are the linker's, and it unloads nothing while `find_map` runs.
            test(&Vec::from_iter(namespace.iter().filter_map(|member| unsafe { Library::at(member.bias) })))
        })
    };
    if is_forked { search() } else { libraries::find_map(|_| Some(search())) == Some(true) }
}

/// The library that holds this address, unless it is in the program's own namespace.
///
/// This takes only the lock that `exit` takes too, and that `fork` resets.
fn member_at(address: u64) -> Option<Member> {
    // The linker would read the library's symbols, which faults if its file has been truncated.
    if !peek_into(address, &mut [0]) {
        return None;
    }
    let (mut link_map, mut namespace) = (std::ptr::null_mut(), libc::LM_ID_BASE);
    // SAFETY: the results go to locals of the right types. A `link_map` serves as a handle, and begins with the bias.
    unsafe {
        let mut info = std::mem::zeroed();
        if libc::dladdr1(address as *const _, &mut info, &mut link_map, RTLD_DL_LINKMAP) == 0 {
            return None;
        }
        libc::dlinfo(link_map, libc::RTLD_DI_LMID, (&raw mut namespace).cast());
        (namespace != libc::LM_ID_BASE).then(|| Member { namespace, bias: *link_map.cast() })
    }
}
