//! The AlmaIF driver, against a file that the test itself answers through. Every number here is the interface's own.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use loopcast_drivers::almaif::{self, Listing, Spacing};
use loopcast_drivers::{Driver, Fault, Memory, Operand, Signal};
use tempfile::NamedTempFile;

const DATA_BYTES: u64 = 0x1_0000;
const PATIENCE: Duration = Duration::from_millis(300);

/// Its data memory comes before its queue.
struct Mock {
    file: NamedTempFile,
    base: u64,
    data: u64,
    queue: u64,
    is_absolute: bool,
}

impl Mock {
    fn new(base: u64, slots: u64, is_absolute: bool, pointer_bytes: u64) -> Self {
        let (data, queue) = (base + 0x1000, base + 0x1000 + DATA_BYTES);
        let mock = Self { file: NamedTempFile::new().unwrap(), base, data, queue, is_absolute };
        mock.raw().write_all_at(&vec![0xEE; (DATA_BYTES + 64 * (slots + 1)) as usize], data).unwrap();
        let origin = if is_absolute { 0 } else { base };
        let registers = [
            (0x308, 3),
            (0x30C, 1),
            (0x310, 1024),
            (0x314, 64),
            (0x318, base + 0x800 - origin),
            (0x320, 64 * (slots + 1)),
        ];
        let more = [
            (0x328, queue - origin),
            (0x330, DATA_BYTES),
            (0x338, data - origin),
            (0x340, is_absolute.into()),
            (0x348, pointer_bytes),
        ];
        [(0x000, 5)].into_iter().chain(registers).chain(more).for_each(|(offset, value): (u64, u64)| {
            mock.raw().write_all_at(&value.to_le_bytes(), base + offset).unwrap()
        });
        mock
    }

    fn plain() -> Self {
        Self::new(0, 3, false, 4)
    }

    fn raw(&self) -> &File {
        self.file.as_file()
    }

    fn set(&self, address: u64, value: u32) {
        self.raw().write_all_at(&value.to_le_bytes(), address).unwrap();
    }

    fn bytes(&self, address: u64, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.raw().read_exact_at(&mut bytes, address).unwrap();
        bytes
    }

    fn get(&self, address: u64, bytes: usize) -> u64 {
        self.bytes(address, bytes).iter().rev().fold(0, |all, byte| all << 8 | u64::from(*byte))
    }

    /// The address that a pointer of the device's leads to.
    fn follow(&self, pointer: u64) -> u64 {
        let address = if self.is_absolute { pointer } else { self.data + pointer };
        assert!(pointer != 0 && (self.data..self.data + DATA_BYTES).contains(&address), "{pointer:#x}");
        address
    }

    fn slot(&self, number: u64) -> u64 {
        self.queue + 64 * (1 + number)
    }

    fn metadata(&self, slot: u64) -> u64 {
        self.follow(self.get(self.slot(slot) + 56, 8))
    }

    fn complete(&self, slot: u64, signal: u32) {
        self.set(self.metadata(slot), signal);
        self.raw().write_all_at(&[1, 0], self.slot(slot)).unwrap();
        self.set(self.queue + 48, self.get(self.queue + 48, 4) as u32 + 1);
    }

    fn listing(&self) -> Listing {
        Listing { offset: self.base, patience: PATIENCE, ..Listing::new(self.file.path().into(), vec![1]) }
    }

    fn claim(&self) -> Arc<dyn Driver> {
        claimed(self.listing())
    }
}

fn claimed(listing: Listing) -> Arc<dyn Driver> {
    let driver = almaif::open(listing).unwrap();
    driver.claim().unwrap();
    driver
}

fn array(memory: &dyn Memory, offset: u64, is_written: bool) -> Operand<'_> {
    Operand::Array { memory, offset, bytes: 16, is_written }
}

fn dispatch(driver: &dyn Driver, operands: &[Operand]) -> Result<Box<dyn Signal>, Fault> {
    driver.accelerator().unwrap().dispatch(1, &[4], operands)
}

#[track_caller]
fn assert_lost<T>(result: Result<T, Fault>, words: &str) {
    assert!(matches!(&result, Err(Fault::Lost(cause)) if cause.contains(words)), "{:?}", result.err());
}

#[test]
fn finding_a_device_writes_nothing_and_claiming_it_starts_it() {
    let (mock, firmware) = (Mock::plain(), NamedTempFile::new().unwrap());
    std::fs::write(&firmware, b"code").unwrap();
    let before = std::fs::read(&mock.file).unwrap();
    let driver = almaif::open(Listing { firmware: Some(firmware.path().into()), ..mock.listing() }).unwrap();
    assert!(std::fs::read(&mock.file).unwrap() == before);
    driver.claim().unwrap();
    assert_eq!((mock.get(0x200, 4), mock.bytes(0x800, 5)), (2, b"code\0".into()));
    assert_eq!([40, 48].map(|index| mock.get(mock.queue + index, 8)), [0, 0]);
    assert_eq!([0, 1, 2].map(|slot| mock.get(mock.slot(slot), 2)), [1; 3]);
    drop(driver);
    assert_eq!(mock.get(0x200, 4), 1);

    std::fs::write(&firmware, [0; 65]).unwrap();
    let driver = almaif::open(Listing { firmware: Some(firmware.path().into()), ..mock.listing() }).unwrap();
    assert!(driver.claim().unwrap_err().contains("has 65 bytes, and there is room for 64"));
}

#[test]
fn a_dispatch_packet_and_its_arguments_have_the_interface_s_bytes() {
    for (base, is_absolute, pointer_bytes) in [(0, false, 4), (0x3000, false, 8), (0x3000, true, 4), (1 << 32, true, 8)]
    {
        for spacing in [Spacing::Packed, Spacing::Strided] {
            let mock = Mock::new(base, 3, is_absolute, pointer_bytes);
            let driver = claimed(Listing { spacing, ..mock.listing() });
            let memory = driver.allocate(64).unwrap();
            driver.upload(&*memory, 8, b"data").unwrap();
            let number = |bits, bytes| Operand::Number { bits, bytes };
            let operands = [number(0xAB, 1), array(&*memory, 8, true), number(0xFFFF_FFFF_1234_5678, 4)];
            let end = driver.accelerator().unwrap().dispatch(0x8000, &[70_000, 9], &operands).unwrap();

            let field = |offset, bytes| mock.get(mock.slot(0) + offset, bytes);
            assert_eq!([0, 2, 4, 6, 8, 10].map(|offset| field(offset, 2)), [0x0104, 2, 1, 1, 1, 0]);
            assert_eq!([12, 16, 20, 24, 28].map(|offset| field(offset, 4)), [70_000, 9, 1, 0, 0]);
            assert_eq!([field(32, 8), field(48, 8), mock.get(mock.queue + 40, 8)], [0x8000, 0, 1]);
            let (metadata, arguments) = (mock.metadata(0), mock.follow(field(40, 8)));
            assert_eq!((mock.bytes(metadata, 32), arguments), (vec![0; 32], metadata + 32));
            let places = if spacing == Spacing::Packed { [0, 1, 1 + pointer_bytes] } else { [0, 128, 256] };
            let pointer = mock.get(arguments + places[1], pointer_bytes as usize);
            assert_eq!((mock.get(arguments, 1), mock.get(arguments + places[2], 4)), (0xAB, 0x1234_5678));
            assert_eq!((mock.bytes(mock.follow(pointer), 4), pointer % 64), (b"data".into(), 8));

            assert_eq!(end.has_ended(), Ok(false));
            mock.set(metadata + 8, 5000);
            mock.set(metadata + 16, 5100);
            mock.complete(0, 1);
            end.wait().unwrap();
            assert_eq!(end.times().map(|(start, end)| end - start), Some(Duration::from_nanos(100)));
        }
    }
}

#[test]
fn a_run_that_needs_unfinished_ones_follows_a_barrier_on_their_signals() {
    for is_absolute in [false, true] {
        let mock = Mock::new(0x3000, 5, is_absolute, 4);
        let driver = mock.claim();
        let memory = driver.allocate(64).unwrap();
        let run = |parts: &[(u64, bool)]| {
            dispatch(&*driver, &Vec::from_iter(parts.iter().map(|(offset, writes)| array(&*memory, *offset, *writes))))
                .unwrap()
        };
        let ends = [
            run(&[(0, false), (16, true)]),
            run(&[(0, false), (32, true)]),
            run(&[(16, false), (32, false), (48, true)]),
        ];
        assert_eq!([0, 1, 2, 3, 4].map(|slot| mock.get(mock.slot(slot), 2)), [0x0104, 0x0104, 0x0108, 0x0104, 1]);
        let fields = [8, 16, 24, 32, 40, 48].map(|offset| mock.get(mock.slot(2) + offset, 8));
        assert_eq!(fields, [mock.metadata(1), mock.metadata(0), 0, 0, 0, 2]);
        assert_eq!(
            (mock.get(mock.slot(2) + 2, 6), mock.get(mock.metadata(2), 4), mock.get(mock.queue + 40, 8)),
            (0, 0, 4)
        );

        // The barrier has not read these signals yet, so they must outlast their runs.
        [0, 1].into_iter().for_each(|slot| mock.complete(slot, 1));
        ends[1].wait().unwrap();
        let later = [run(&[(0, false)]), run(&[(0, false)])];
        assert_eq!([mock.get(fields[0], 4), mock.get(fields[1], 4)], [1, 1]);
        assert_eq!([4, 0, 1].map(|slot| mock.get(mock.slot(slot), 2)), [0x0104, 0x0104, 1]);
        [2, 3, 4, 0].into_iter().for_each(|slot| mock.complete(slot, 1));
        later[1].wait().unwrap();
    }
}

#[test]
fn registers_that_make_no_sense_are_named() {
    let cases = [
        (0x308, 2, "interface version is 2, not 3"),
        (0x30C, 4, "core count is 4"),
        (0x310, 512, "control region has 512 bytes"),
        (0x348, 0, "pointer size, at 0x348, is 0"),
        (0x320, 64, "queue has 64 bytes"),
        (0x320, 0x1000, "queue at 0x11000..0x12000 is outside the mapping"),
        (0x330, 100, "data memory has 100 bytes"),
        (0x330, 0x1_0040, "data memory at 0x1000..0x11040 overlaps its queue"),
        (0x338, 0x200, "overlaps its control region"),
        (0x33C, 1, "data memory at 0x100001000..0x100011000 is outside the mapping"),
        (0x31C, u32::MAX, "firmware memory at"),
        (0x328, 0x402, "no multiple of 4"),
    ];
    for (offset, value, words) in cases {
        let mock = Mock::plain();
        mock.set(offset, value);
        let error = almaif::open(mock.listing()).err().expect(words);
        assert!(error.contains(words) && error.starts_with(mock.file.path().to_str().unwrap()), "{error}");
    }
    let (far, folder, empty) =
        (Mock::new(1 << 32, 3, true, 4), tempfile::tempdir().unwrap(), NamedTempFile::new().unwrap());
    let at = |path: &std::path::Path| Listing::new(path.into(), vec![1]);
    for (listing, words) in [
        (far.listing(), "beyond the reach of its 4-byte pointers"),
        (Listing { offset: u64::MAX - 7, ..far.listing() }, "outside the mapping"),
        (at(empty.path()), "control region at 0x0..0x400 is outside the mapping"),
        (at(folder.path()), "not /dev/mem, a UIO node or a plain file"),
        (at(&folder.path().join("absent")), "No such file"),
    ] {
        let error = almaif::open(listing).err().expect(words);
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_failure_or_a_silence_ends_the_device_and_resets_it() {
    for (signal, words) in [(2, "kernel 1 signalled failure"), (77, "signal 77"), (0, "no answer in 0.3 s")] {
        let mock = Mock::plain();
        let (driver, start) = (mock.claim(), Instant::now());
        let ends = [(); 3].map(|()| dispatch(&*driver, &[]).unwrap());
        [(0, 1), (1, signal), (2, 1)].into_iter().for_each(|(slot, signal)| mock.complete(slot, signal));
        assert_lost(ends[2].wait(), words);
        assert!(signal != 0 || start.elapsed() >= PATIENCE);
        assert_eq!((ends[0].wait(), mock.get(0x200, 4)), (Ok(()), 1));
        assert_lost(driver.allocate(1), words);
        // The claim has ended, though the driver lives.
        assert_eq!((dispatch(&*mock.claim(), &[]).is_ok(), mock.get(mock.queue + 40, 4)), (true, 1));
    }
}

#[test]
fn a_queue_that_stays_full_or_runs_ahead_is_an_error() {
    let mock = Mock::plain();
    let driver = mock.claim();
    for slot in 0..3 {
        dispatch(&*driver, &[]).unwrap();
        mock.set(mock.metadata(slot), 1);
    }
    assert_lost(dispatch(&*driver, &[]), "queue stayed full for 0.3 s");

    let driver = mock.claim();
    mock.set(mock.queue + 48, 9);
    assert_lost(dispatch(&*driver, &[]), "read index is 9, after 0 packets");
}

#[test]
fn a_device_that_is_still_busy_for_another_is_not_started() {
    let mock = Mock::plain();
    mock.set(0x000, 0);
    mock.set(mock.queue + 40, 1);
    assert!(almaif::open(mock.listing()).unwrap().claim().unwrap_err().contains("did not stop for a reset in 0.3 s"));
    // One that is idle need not have a status.
    mock.set(mock.queue + 48, 1);
    mock.claim();
}

#[test]
fn memory_is_handed_out_once_and_comes_back() {
    let mock = Mock::plain();
    let (driver, twin) = (mock.claim(), mock.claim());
    let all = driver.description().largest_allocation;
    let [first, second] = [&driver, &twin].map(|it| it.allocate(all / 2 - 64).unwrap());
    assert!(matches!(driver.allocate(256), Err(Fault::OutOfMemory(_))));
    driver.upload(&*first, 3, b"moved").unwrap();
    driver.copy((&*first, 3), (&*second, 0), 5).unwrap().wait().unwrap();
    let mut bytes = [0; 5];
    driver.download(&*second, 0, &mut bytes).unwrap();
    assert_eq!(&bytes, b"moved");
    assert!(matches!(driver.upload(&*first, all / 2 - 66, b"far"), Err(Fault::Refused(_))));
    drop((first, second));
    driver.allocate(all).unwrap();
}
