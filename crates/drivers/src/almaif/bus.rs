//! The file through which a device's addresses are reached: `/dev/mem`, a UIO node, or a plain one.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use memmap2::MmapOptions;

use super::window::Window;

/// The device numbers of `/dev/mem`.
const PHYSICAL_MEMORY: (u32, u32) = (1, 1);
/// A UIO node has no more maps.
const MOST_MAPS: u64 = 5;

/// Addresses that can be mapped.
struct Stretch {
    addresses: Range<u64>,
    /// For a UIO map, the offset that selects it. It is mapped from its start. Any other address is its own offset.
    selector: Option<u64>,
}

/// An open file. In a plain one, an address is an offset.
pub struct Bus {
    file: File,
    stretches: Vec<Stretch>,
    /// The address of the registers.
    pub base: u64,
    /// Whether a program stands behind it, and no hardware.
    pub is_plain: bool,
    /// What tells one device from another, whatever path leads to it.
    pub identity: (u64, u64, u64),
}

/// Who may hold a lock, on one byte each of a device's registers.
#[derive(Clone, Copy)]
pub enum Role {
    Host,
    Device,
}

fn page_bytes() -> u64 {
    // SAFETY: it only answers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// The maps that a folder of sysfs describes, each with the address of its first byte, which may be inside a page.
fn uio_maps(folder: &Path) -> Vec<(Stretch, u64)> {
    let map = |number: u64| {
        let value = |name: &str| {
            let text = fs::read_to_string(folder.join(format!("map{number}/{name}"))).ok()?;
            u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
        };
        let (address, page) = (value("addr")?, page_bytes());
        let addresses = address - address % page..address.checked_add(value("size")?)?;
        let first = address.max(addresses.start + value("offset")?);
        Some((Stretch { addresses, selector: Some(number * page) }, first))
    };
    (0..MOST_MAPS).map_while(map).collect()
}

impl Bus {
    /// `offset` is what `mmap` would take to reach the registers.
    pub fn open(path: &Path, offset: u64) -> Result<Self, String> {
        let cannot = |cause: io::Error| format!("it cannot be opened: {cause}");
        let facts = fs::metadata(path).map_err(cannot)?;
        let numbers = (libc::major(facts.rdev()), libc::minor(facts.rdev()));
        let all_up_to = |end| (vec![Stretch { addresses: 0..end, selector: None }], offset);
        let maps = || uio_maps(Path::new(&format!("/sys/dev/char/{}:{}/maps", numbers.0, numbers.1)));
        let (stretches, base) = match facts.file_type() {
            kind if kind.is_file() => all_up_to(facts.len()),
            kind if kind.is_char_device() && numbers == PHYSICAL_MEMORY => all_up_to(i64::MAX as u64),
            kind if kind.is_char_device()
                && let maps @ [_, ..] = &mut maps()[..] =>
            {
                Self::in_maps(maps, offset)?
            }
            _ => return Err("it is not /dev/mem, a UIO node or a plain file".into()),
        };
        // Without `O_SYNC`, `/dev/mem` may be mapped through the caches.
        let file = File::options().read(true).write(true).custom_flags(libc::O_SYNC).open(path).map_err(cannot)?;
        Ok(Self { file, stretches, base, is_plain: facts.is_file(), identity: (facts.dev(), facts.ino(), offset) })
    }

    fn in_maps(maps: &[(Stretch, u64)], offset: u64) -> Result<(Vec<Stretch>, u64), String> {
        let (number, within) = (offset / page_bytes(), offset % page_bytes());
        let absent = || format!("the offset selects map {number} of the node, which has {}", maps.len());
        let base = maps.get(number as usize).ok_or_else(absent)?.1 + within;
        Ok((maps.iter().map(|(it, _)| Stretch { addresses: it.addresses.clone(), ..*it }).collect(), base))
    }

    /// Maps a region. An error reads on from its name.
    pub fn map(&self, region: &Range<u64>) -> Result<Window, String> {
        let holds = |it: &&Stretch| it.addresses.start <= region.start && region.end <= it.addresses.end;
        let Some(Stretch { addresses, selector }) = self.stretches.iter().find(holds) else {
            let known: Vec<_> = self.stretches.iter().map(|it| format!("{:#x?}", it.addresses)).collect();
            return Err(format!("at {region:#x?} is outside the mapping, which has {}", known.join(" and ")));
        };
        if !region.start.is_multiple_of(4) {
            return Err(format!("starts at {:#x}, which is no multiple of 4", region.start));
        }
        let (offset, first) = selector.map_or((region.start, region.start), |selector| (selector, addresses.start));
        let bytes = usize::try_from(region.end - first).map_err(io::Error::other);
        let map = bytes.and_then(|bytes| MmapOptions::new().offset(offset).len(bytes).map_raw(&self.file));
        let map = map.map_err(|cause| format!("at {region:#x?} cannot be mapped: {cause}"))?;
        Ok(Window::new(map, (region.start - first) as usize, self.is_plain))
    }

    /// Says whether no other has the role. The lock ends with the process and its forks, however they end.
    pub fn lock(&self, role: Role) -> io::Result<bool> {
        match self.set_lock(role, libc::F_WRLCK) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
            other => other.map(|()| true),
        }
    }

    pub fn unlock(&self, role: Role) {
        // It can only fail if there is no lock.
        let _ = self.set_lock(role, libc::F_UNLCK);
    }

    fn set_lock(&self, role: Role, kind: i32) -> io::Result<()> {
        let start = (self.identity.2 + role as u64) as i64;
        let lock =
            libc::flock64 { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: start, l_len: 1, l_pid: 0 };
        // The system's call takes this wide a lock on every processor, where the C library's may not.
        #[cfg(target_pointer_width = "32")]
        const FCNTL: libc::c_long = libc::SYS_fcntl64;
        #[cfg(target_pointer_width = "64")]
        const FCNTL: libc::c_long = libc::SYS_fcntl;
        // SAFETY: the file is open, and the lock is only read.
        let result = unsafe { libc::syscall(FCNTL, self.file.as_raw_fd(), libc::F_OFD_SETLK, &raw const lock) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_selects_a_map_of_a_uio_node() {
        let (folder, page) = (tempfile::tempdir().unwrap(), page_bytes());
        for (number, values) in [[0x4000_0000, 0x1_0000, 0], [0x4100_0000, 0x2_0000, 0x400]].iter().enumerate() {
            let map = folder.path().join(format!("map{number}"));
            fs::create_dir(&map).unwrap();
            for (name, value) in ["addr", "size", "offset"].iter().zip(values) {
                fs::write(map.join(name), format!("{value:#018x}\n")).unwrap();
            }
        }
        let maps = uio_maps(folder.path());
        assert_eq!(Bus::in_maps(&maps, 0).unwrap().1, 0x4000_0000);
        let (stretches, base) = Bus::in_maps(&maps, page).unwrap();
        assert_eq!(
            (base, &stretches[1].addresses, stretches[1].selector),
            (0x4100_0400, &(0x4100_0000..0x4102_0000), Some(page))
        );
        assert_eq!(Bus::in_maps(&maps, 2 * page).err().unwrap(), "the offset selects map 2 of the node, which has 2");
    }
}
