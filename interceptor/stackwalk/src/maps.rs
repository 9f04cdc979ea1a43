//! The text of `/proc/PID/maps`.

use std::ops::Range;

/// One line of `/proc/PID/maps`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mapping {
    /// Where it is.
    pub addresses: Range<u64>,
    /// Whether it may hold code.
    pub is_executable: bool,
    /// Where it starts in its file.
    pub offset: u64,
    /// Empty for memory that has no file and no name.
    pub path: Vec<u8>,
    /// Whether the file has since been removed or replaced.
    pub is_deleted: bool,
}

impl Mapping {
    /// The mappings of files and of code, in order of address.
    pub fn parse_all(maps: &[u8]) -> Vec<Self> {
        let all = maps.split(|&byte| byte == b'\n').filter_map(Self::parse);
        all.filter(|mapping| mapping.is_executable || !mapping.path.is_empty()).collect()
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let mut columns = line.splitn(6, |&byte| byte == b' ');
        let mut next = || str::from_utf8(columns.next()?).ok();
        let (addresses, access, offset, _device, _inode) = (next()?, next()?, next()?, next()?, next()?);
        let (start, end) = addresses.split_once('-')?;
        let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
        let name = columns.next().unwrap_or_default().trim_ascii_start();
        let deleted_path = name.strip_suffix(b" (deleted)");
        Some(Self {
            addresses: hexadecimal(start)?..hexadecimal(end)?,
            is_executable: access.contains('x'),
            offset: hexadecimal(offset)?,
            path: deleted_path.unwrap_or(name).into(),
            is_deleted: deleted_path.is_some(),
        })
    }

    /// The part of the file that it shows.
    pub fn offsets(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.addresses.end - self.addresses.start)
    }
}

#[test]
fn paths_keep_their_spaces_and_plain_data_is_left_out() {
    let maps = b"1000-3000 r-xp 00002000 08:01 77     /a b/lib.so (deleted)\n\
                 3000-4000 rw-p 00000000 00:00 0 \n\
                 4000-5000 rwxp 00000000 00:00 0 \n";
    let [library, generated] = &Mapping::parse_all(maps)[..] else { panic!() };
    assert_eq!((&library.path[..], library.is_deleted), (&b"/a b/lib.so"[..], true));
    assert_eq!(library.offsets(), 0x2000..0x4000);
    assert!(generated.is_executable && generated.path.is_empty());
}
