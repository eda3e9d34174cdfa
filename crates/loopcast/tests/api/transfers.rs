//! What crosses to a device, and when.

use loopcast::{Buffer, Math, Source};
use loopcast_drivers::testing::Operation;

use crate::{Rig, buffer, devices, function, numbers, pocl};

fn traced_card() -> Rig {
    Rig::new(pocl().like_a_gpu(), |options| options.trace = true)
}

#[test]
fn the_arrays_of_a_time_loop_cross_once_each_way() {
    let source = Source::read("../../tests/cases/kernels/heat.c").unwrap();
    // SAFETY: all of it is checked.
    let heat = unsafe { source.compile("heat", Math::Exact) }.unwrap();
    let (rig, n) = (traced_card(), 64);
    let start: Vec<f32> = numbers(n * n, 1).into_iter().map(|bits| (bits % 1000) as f32).collect();
    let [expected, found] = [&rig.cpu, &rig.device].map(|device| {
        let (u, next) = (Buffer::from_slice(&start).unwrap(), Buffer::<f32>::zeros(n * n).unwrap());
        heat.call(device, &[50.into(), n.into(), (&u).into(), (&next).into()]).unwrap();
        [u.to_vec().unwrap(), next.to_vec().unwrap()]
    });
    assert_eq!(found, expected);
    assert_eq!(rig.events("kernel").len(), 100);
    for direction in ["upload", "download"] {
        let sizes = rig.transfers(direction);
        assert!(sizes.len() == 2 && sizes.iter().all(|&bytes| bytes <= (4 * n * n) as u64), "{direction}: {sizes:?}");
    }
}

#[test]
fn an_output_is_not_uploaded_and_an_input_is_not_downloaded() {
    let (rig, copy, mut x, mut y) = (traced_card(), function("copy"), buffer(1000, 1), buffer(1000, 2));
    copy.call(&rig.device, &[600.into(), (&x).into(), (&y).into()]).unwrap();
    assert_eq!((rig.transfers("upload"), rig.transfers("download")), (vec![2400], vec![]));
    copy.call(&rig.device, &[1000.into(), (&x).into(), (&y).into()]).unwrap();
    assert_eq!(y.read().unwrap()[999], x.read().unwrap()[999] ^ 5);
    y.read().unwrap();
    assert_eq!((rig.transfers("upload"), rig.transfers("download")), (vec![2400, 1600], vec![4000]));
}

#[test]
fn a_write_on_the_host_reaches_the_device_and_a_read_does_not_disturb_it() {
    let (rig, total, mut x) = (traced_card(), function("total"), Buffer::from_slice(&[1_u32; 1000]).unwrap());
    let sum = |x: &Buffer<u32>| total.call(&rig.device, &[1000.into(), x.into()]).unwrap().result.unwrap().to_f64();
    assert_eq!(sum(&x), 1007.0);
    x.read().unwrap();
    assert_eq!((sum(&x), rig.transfers("upload").len()), (1007.0, 1));
    x.write().unwrap()[5] = 2;
    assert_eq!((sum(&x), rig.transfers("upload").len()), (1008.0, 2));
}

#[test]
fn a_column_of_long_rows_moves_without_them() {
    let (rig, h, w) = (traced_card(), 8, 50_000);
    let (a, mut out) = (buffer(h * w, 1), buffer(h, 2));
    function("column").call(&rig.device, &[h.into(), w.into(), (&a).into(), (&out).into()]).unwrap();
    assert_eq!(out.read().unwrap()[7], numbers(h * w, 1)[7 * w + 3].wrapping_add(1));
    assert_eq!(rig.transfers("upload"), [4; 8]);
}

#[test]
fn host_code_between_launches_fetches_only_what_it_touches() {
    let rig = traced_card();
    let [expected, found] = [&rig.cpu, &rig.device].map(|device| {
        let (x, y) = (buffer(1000, 1), buffer(1000, 2));
        function("mixed").call(device, &[1000.into(), (&x).into(), (&y).into()]).unwrap();
        [x.to_vec().unwrap(), y.to_vec().unwrap()]
    });
    assert_eq!(found, expected);
    let (uploads, downloads) = (rig.transfers("upload"), rig.transfers("download"));
    assert!(uploads.iter().sum::<u64>() <= 8008 && downloads.iter().sum::<u64>() <= 8020, "{uploads:?} {downloads:?}");
}

#[test]
fn shared_memory_is_never_copied() {
    let (rig, add, x, mut y) = (Rig::new(pocl(), |_| {}), function("add"), buffer(1000, 1), buffer(1000, 2));
    for round in 0..3 {
        y.write().unwrap()[0] = round;
        let outcome = add.call(&rig.device, &[1000.into(), 0.into(), (&x).into(), (&y).into()]).unwrap();
        assert_eq!((devices(&outcome), y.read().unwrap()[0]), (vec!["opencl:0"], round + 1));
    }
    assert_eq!((rig.moved(), rig.driver.calls(Operation::Share)), ((0, 0), 2));
}

#[test]
fn a_buffer_that_is_dropped_frees_its_copy() {
    let (rig, copy) = (Rig::card(), function("copy"));
    let in_use = (0..3).map(|seed| {
        let (x, y) = (buffer(100_000, seed), buffer(100_000, 9));
        copy.call(&rig.device, &[100_000.into(), (&x).into(), (&y).into()]).unwrap();
        rig.driver.bytes_in_use()
    });
    assert!(Vec::from_iter(in_use).iter().all(|bytes| (800_000..900_000).contains(bytes)));
    assert!(rig.driver.bytes_in_use() < 100_000);
}
