//! Reads and changes the symbols and relocations of a library that is loaded in this process.
//!
//! Reading allocates nothing, since it happens while the program's libraries are still starting.

use std::ffi::{CStr, c_int};
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clscope_stackwalk::Image;
use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym, PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD};

use super::memory::{BLOCK, peek_into};

// Tags of the dynamic section.
const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const DT_RELACOUNT: usize = 0x6fff_fff9;

const STT_FUNC: u8 = 2;
const SHN_UNDEF: u16 = 0;
const VERSYM_HIDDEN: u16 = 0x8000;
const WORD: usize = size_of::<usize>();

/// `Elf64_Rela`, the kind of relocation that x86-64 and aarch64 both use.
#[repr(C)]
struct Relocation {
    offset: usize,
    info: usize,
    addend: isize,
}

/// A loaded library, or the program itself. It stays loaded for `'a`.
#[derive(Clone, Copy)]
pub struct Library<'a> {
    /// Empty for the program.
    pub path: &'a CStr,
    base: usize,
    segments: &'a [Elf64_Phdr],
}

/// A function in a library's symbol table.
#[derive(Clone, Copy)]
pub struct Definition {
    /// What the dynamic linker gives to anyone who asks for it.
    pub address: usize,
    /// Whether this is an older version, kept for programs that were linked to it.
    pub outdated: bool,
    value_at: usize,
    base: usize,
}

/// A word in which the dynamic linker stores the address of a symbol, for a call or as a function pointer.
pub struct Slot<'a> {
    pub symbol: &'a CStr,
    pub value: usize,
    at: usize,
}

/// A change to one word of a library.
pub struct Patch {
    at: usize,
    value: usize,
}

impl Definition {
    /// Has the dynamic linker give out `address` from now on.
    pub fn point_to(self, address: usize) -> Patch {
        Patch { at: self.value_at, value: address.wrapping_sub(self.base) }
    }
}

impl Slot<'_> {
    pub fn point_to(&self, address: usize) -> Patch {
        Patch { at: self.at, value: address }
    }
}

impl<'a> Library<'a> {
    /// # Safety
    /// `info` comes from `dl_iterate_phdr`, and the library stays loaded for `'a`.
    pub unsafe fn new(info: &libc::dl_phdr_info) -> Self {
        // SAFETY: the name and the headers last as long as the library.
        unsafe {
            Self {
                path: CStr::from_ptr(info.dlpi_name),
                base: info.dlpi_addr as usize,
                segments: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            }
        }
    }

    /// The library that a stack walk has found, without the dynamic linker's help and so without its path.
    ///
    /// # Safety
    /// The image is of this process, and stays loaded for `'a`.
    pub unsafe fn of_image(image: &Image) -> Self {
        let (headers, count) = image.program_headers;
        // SAFETY: the image has read its headers there.
        let segments = unsafe { std::slice::from_raw_parts(headers as *const Elf64_Phdr, count.into()) };
        Self { path: c"", base: image.bias as usize, segments }
    }

    /// The library that is loaded with this bias, without its path. `None` unless its headers are at that address, as
    /// linkers put them.
    ///
    /// # Safety
    /// The bias is from the dynamic linker's list, and the library stays loaded for `'a`.
    pub unsafe fn at(base: usize) -> Option<Self> {
        let mut magic = [0; 4];
        if !peek_into(base as u64, &mut magic) || magic != *b"\x7fELF" {
            return None;
        }
        // SAFETY: the block at `base` is readable, and nothing beyond it is read.
        unsafe {
            let header = &*(base as *const Elf64_Ehdr);
            let (offset, count) = (header.e_phoff as usize, usize::from(header.e_phnum));
            (offset + count * size_of::<Elf64_Phdr>() <= BLOCK).then(|| {
                let segments = std::slice::from_raw_parts((base + offset) as *const Elf64_Phdr, count);
                Self { path: c"", base, segments }
            })
        }
    }

    /// A number that no other loaded library has.
    pub fn id(self) -> usize {
        self.segments.as_ptr().addr()
    }

    pub fn contains(self, address: usize) -> bool {
        self.segments_of(PT_LOAD).any(|(range, _)| range.contains(&address))
    }

    /// Each version of the function of this name that the library exports.
    pub fn functions(self, name: &'a CStr) -> impl Iterator<Item = Definition> {
        self.exports(name).filter(|(_, symbol)| symbol.st_info & 0xf == STT_FUNC).map(
            move |(index, symbol)| {
                // SAFETY: the table of versions has an entry for each symbol.
                let version =
                    self.table::<u16>(DT_VERSYM).map_or(0, |versions| unsafe { *versions.add(index) });
                Definition {
                    address: self.base.wrapping_add(symbol.st_value as usize),
                    outdated: version & VERSYM_HIDDEN != 0,
                    value_at: (&raw const symbol.st_value).expose_provenance(),
                    base: self.base,
                }
            },
        )
    }

    /// Whether the library exports a symbol of this name, of any type.
    pub fn defines(self, name: &'a CStr) -> bool {
        self.exports(name).next().is_some()
    }

    /// The slots that the dynamic linker has filled, or will fill at their first use.
    pub fn slots(self) -> impl Iterator<Item = Slot<'a>> {
        // The relocations at the start have no symbol, and a large library has very many of them.
        let without_symbol = self.entry(DT_RELACOUNT).unwrap_or(0);
        let data = self.relocations(DT_RELA, DT_RELASZ).iter().skip(without_symbol);
        let calls = self.relocations(DT_JMPREL, DT_PLTRELSZ);
        let symbol_at = self.symbol_reader();
        let slots_of = move |relocation: &Relocation| {
            let index = relocation.info >> 32;
            let start = self.base.wrapping_add(relocation.offset);
            let (symbol, name) = symbol_at(index).filter(|_| index != 0 && start.is_multiple_of(WORD))?;
            // A program gets a copy of each library variable that it uses, with any function pointers in it.
            let is_copy = self.path.is_empty() && symbol.st_value as usize == relocation.offset;
            let words = if is_copy { symbol.st_size as usize / WORD } else { 1 };
            Some((0..words).map(move |word| {
                let at = start + word * WORD;
                // SAFETY: the dynamic linker writes this word, so it is mapped.
                Slot { symbol: name, value: unsafe { word_at(at) }.load(Relaxed), at }
            }))
        };
        data.chain(calls).filter_map(slots_of).flatten()
    }

    /// Applies patches made from this library's own definitions and slots.
    pub fn apply(self, mut patches: Vec<Patch>) -> io::Result<()> {
        // SAFETY: this only asks for a number.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let protect = |page: usize, access: c_int| {
            // SAFETY: the page is the library's, and never gets less access than the dynamic linker gave it.
            let status = unsafe { libc::mprotect(page as *mut _, page_size, access) };
            if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
        };
        patches.sort_unstable_by_key(|patch| patch.at);
        for same_page in patches.chunk_by(|a, b| a.at / page_size == b.at / page_size) {
            let page = same_page[0].at / page_size * page_size;
            let access = self.access_at(same_page[0].at, page_size);
            protect(page, access | libc::PROT_WRITE)?;
            for patch in same_page {
                // SAFETY: the word is an aligned part of the library, and is now writable.
                unsafe { word_at(patch.at) }.store(patch.value, Relaxed);
            }
            protect(page, access)?;
        }
        Ok(())
    }

    /// The access that the dynamic linker has left on the page of `address`.
    fn access_at(self, address: usize, page_size: usize) -> c_int {
        // After relocation it makes this segment read-only, except for a last page that it only partly covers.
        let is_relro = self.segments_of(PT_GNU_RELRO).any(|(range, _)| {
            (range.start / page_size..range.end / page_size).contains(&(address / page_size))
        });
        let segment = self.segments_of(PT_LOAD).find(|(range, _)| range.contains(&address));
        let flags = segment.filter(|_| !is_relro).map_or(0, |(_, flags)| flags);
        let write = if flags & libc::PF_W != 0 { libc::PROT_WRITE } else { 0 };
        let execute = if flags & libc::PF_X != 0 { libc::PROT_EXEC } else { 0 };
        libc::PROT_READ | write | execute
    }

    /// The addresses and flags of the segments of one type.
    fn segments_of(self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(move |segment| {
            let start = self.base.wrapping_add(segment.p_vaddr as usize);
            (start..start + segment.p_memsz as usize, segment.p_flags)
        })
    }

    /// The value of an entry of the dynamic section.
    fn entry(self, tag: usize) -> Option<usize> {
        let (section, _) = self.segments_of(PT_DYNAMIC).next()?;
        // SAFETY: the section is mapped, and holds pairs of a tag and a value.
        let entries = section.step_by(2 * WORD).map(|at| unsafe { *(at as *const [usize; 2]) });
        entries.take_while(|&[found, _]| found != 0).find(|&[found, _]| found == tag).map(|[_, value]| value)
    }

    fn table<T>(self, tag: usize) -> Option<*const T> {
        // The dynamic linker makes these addresses absolute only where the section is writable.
        let value = self.entry(tag)?;
        Some(if self.contains(value) { value } else { self.base.wrapping_add(value) } as *const T)
    }

    fn relocations(self, tag: usize, size_tag: usize) -> &'a [Relocation] {
        let count = self.entry(size_tag).unwrap_or(0) / size_of::<Relocation>();
        // SAFETY: the dynamic section gives the table's place and size.
        self.table(tag).map_or(&[], |first| unsafe { std::slice::from_raw_parts(first, count) })
    }

    /// Gives a symbol and its name, for an index that comes from one of the library's own tables.
    fn symbol_reader(self) -> impl Fn(usize) -> Option<(&'a Elf64_Sym, &'a CStr)> {
        let tables = self.table::<Elf64_Sym>(DT_SYMTAB).zip(self.table::<libc::c_char>(DT_STRTAB));
        move |index| {
            // SAFETY: the dynamic linker trusts these same indices and offsets.
            tables.map(|(symbols, names)| unsafe {
                let symbol = &*symbols.add(index);
                (symbol, CStr::from_ptr(names.add(symbol.st_name as usize)))
            })
        }
    }

    fn exports(self, name: &'a CStr) -> impl Iterator<Item = (usize, &'a Elf64_Sym)> {
        let symbol_at = self.symbol_reader();
        self.candidates(name).filter_map(move |index| {
            let (symbol, found) = symbol_at(index)?;
            (found == name && symbol.st_shndx != SHN_UNDEF).then_some((index, symbol))
        })
    }

    /// The indices of the symbols that may have this name.
    fn candidates(self, name: &CStr) -> Range<usize> {
        if let Some(table) = self.table(DT_GNU_HASH) {
            // SAFETY: that is what the tag points to.
            return unsafe { gnu_hash_chain(table, name) };
        }
        // The older kind of hash table is rare enough to try every symbol.
        // SAFETY: its second number is the count of symbols.
        self.table::<u32>(DT_HASH).map_or(0..0, |table| 0..unsafe { *table.add(1) } as usize)
    }
}

/// The symbols in the name's bucket, which are next to each other.
///
/// # Safety
/// `table` is a GNU hash table: four numbers, a Bloom filter of 64-bit words, the buckets, and the chains.
unsafe fn gnu_hash_chain(table: *const u32, name: &CStr) -> Range<usize> {
    // SAFETY: each index below is one that the table itself gives.
    let number = |index: usize| unsafe { *table.add(index) } as usize;
    let (bucket_count, first_hashed, filter_words) = (number(0), number(1), number(2));
    let buckets = 4 + 2 * filter_words;
    let chains = buckets + bucket_count;

    let hash =
        name.to_bytes().iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
    let first = (hash as usize).checked_rem(bucket_count).map_or(0, |bucket| number(buckets + bucket));
    if first == 0 {
        return 0..0;
    }
    // The lowest bit marks a chain's last symbol.
    let others = (first..).take_while(|index| number(chains + index - first_hashed) & 1 == 0).count();
    first..first + others + 1
}

/// # Safety
/// The address is mapped and aligned. Other threads may be using the word.
unsafe fn word_at<'a>(address: usize) -> &'a AtomicUsize {
    // SAFETY: see above.
    unsafe { AtomicUsize::from_ptr(address as *mut usize) }
}
