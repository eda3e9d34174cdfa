//! The emulator, as another host sees it. Every number here is the interface's own.

use std::os::unix::fs::FileExt;

use super::{Running, number_at, read_index, wait_until};
use crate::Folder;

#[test]
fn it_runs_packets_that_were_written_by_hand() {
    for (mode, is_absolute, pointer_bytes) in [("", false, 4), ("--absolute --pointer-bytes 8", true, 8)] {
        let folder = Folder::with("");
        let _emulator = Running::emulator(&folder, &format!("--slots 3 --memory 64KiB {mode}"));
        let (get, file) = (
            |at, bytes| number_at(&folder, "device", at, bytes),
            std::fs::File::options().write(true).open(folder.path("device")),
        );
        let (file, (queue, data)) = (file.unwrap(), (get(0x328, 8), get(0x338, 8)));
        let set =
            |at: u64, value: u64, bytes: u64| file.write_all_at(&value.to_le_bytes()[..bytes as usize], at).unwrap();
        let registers =
            [0x000, 0x308, 0x30C, 0x310, 0x314, 0x320, 0x330, 0x340, 0x348, queue + 24].map(|at| get(at, 4));
        assert_eq!(registers, [5, 3, 1, 1024, 0, 256, 65536, is_absolute.into(), pointer_bytes, 3]);

        let (pointer, slot) =
            (|offset| if is_absolute { data + offset } else { offset }, |number: u64| queue + 64 * (1 + number));
        (0..3).for_each(|number| set(slot(number), 1, 2));
        set(0x200, 2, 4);
        (0..7).for_each(|index| (set(data + 0x400 + 4 * index, index, 4), set(data + 0x500 + 4 * index, 10, 4)).1);
        (0..)
            .zip([0x400, 0x500, 0x600])
            .for_each(|(place, at)| set(data + 0x120 + place * pointer_bytes, pointer(at), pointer_bytes));
        // A barrier as PoCL sends it, with no metadata.
        set(slot(0) + 16, data + 0x80, 8);
        set(slot(0), 0x0108, 2);
        for (number, kernel, metadata) in [(1, 2, 0x100), (2, 77, 0x200)] {
            // The third size does not count.
            [
                (2, 2, 2),
                (12, 3, 4),
                (16, 2, 4),
                (20, 9, 4),
                (32, kernel, 8),
                (40, pointer(0x120), 8),
                (56, pointer(metadata), 8),
                (0, 0x0104, 2),
            ]
            .into_iter()
            .for_each(|(offset, value, bytes)| set(slot(number) + offset, value, bytes));
        }
        wait_until(|| get(0x000, 4) == 0);
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert_eq!((read_index(&folder), get(data + 0x100, 4)), (0, 0));
        set(data + 0x80, 1, 4);
        wait_until(|| read_index(&folder) == 3);
        assert_eq!([0, 1, 2, 3, 4, 5, 6].map(|index| get(data + 0x600 + 4 * index, 4)), [0, 10, 20, 30, 40, 50, 0]);
        assert_eq!([get(data + 0x100, 4), get(data + 0x200, 4), get(slot(0), 2), get(slot(2), 2)], [1, 2, 1, 1]);
        assert!((1..=get(data + 0x110, 8)).contains(&get(data + 0x108, 8)));
        set(0x200, 4, 4);
        wait_until(|| get(0x000, 4) == 3);
    }
}

#[test]
fn it_takes_only_a_file_that_is_its_own_and_removes_that() {
    let folder = Folder::with("precious");
    folder.fails("almaif emulate f.c", 1, &["f.c: it exists, and is not an emulator's file"]);
    folder.fails("almaif emulate device pocl.add.i33", 2, &["`pocl.add.i32`"]);
    folder.fails("almaif emulate device --memory 10", 1, &["its memory must have 4096 to"]);
    folder.fails("almaif emulate nowhere/device", 1, &["cannot be made"]);
    assert_eq!(folder.read("f.c"), b"precious");

    let first = Running::emulator(&folder, "pocl.add.i32 32768");
    assert!(first.listing.ends_with("/device=1,32768"), "{}", first.listing);
    folder.fails("almaif emulate device", 1, &["another emulator is using it"]);
    drop(first);
    let mut second = Running::emulator(&folder, "");
    second.signal(libc::SIGTERM);
    second.process.wait().unwrap();
    assert_eq!(folder.names(), ["f.c"]);
}
