//! Data that is larger than its device.

use loopcast::{Buffer, ErrorKind};
use loopcast_drivers::testing::{Operation, Trouble};

use crate::{Rig, buffer, devices, function, numbers, pocl};

const ROOM: u64 = 200_000;
const N: usize = 100_003;

fn small_card() -> Rig {
    Rig::new(pocl().like_a_gpu().with_memory(ROOM), |options| options.trace = true)
}

#[test]
fn maps_stencils_and_reductions_run_in_pieces() {
    let rig = small_card();
    let [expected, found] = [&rig.cpu, &rig.device].map(|device| {
        let (x, y) = (buffer(N, 1), buffer(N, 2));
        function("smooth").call(device, &[N.into(), (&x).into(), (&y).into()]).unwrap();
        function("odd_ones").call(device, &[N.into(), (&y).into(), (&x).into()]).unwrap();
        let total = function("total").call(device, &[N.into(), (&x).into()]).unwrap();
        assert_eq!(devices(&total), [device.name()]);
        (total.result, x.to_vec().unwrap(), y.to_vec().unwrap())
    });
    assert!(found == expected && rig.driver.calls(Operation::Launch) >= 20);
}

#[test]
fn what_all_pieces_read_is_uploaded_once() {
    let (rig, n) = (small_card(), 500);
    let [expected, found] = [&rig.cpu, &rig.device].map(|device| {
        let (a, x, y) = (buffer(n * n, 1), buffer(n, 2), buffer(n, 3));
        function("product").call(device, &[n.into(), (&a).into(), (&x).into(), (&y).into()]).unwrap();
        y.to_vec().unwrap()
    });
    assert_eq!((found, rig.transfers("upload").iter().sum()), (expected, 4 * (n * n + n) as u64));
}

#[test]
fn the_next_piece_is_uploaded_before_the_last_is_waited_for() {
    let (rig, x, y) = (small_card(), buffer(N, 1), buffer(N, 2));
    function("copy").call(&rig.device, &[N.into(), (&x).into(), (&y).into()]).unwrap();
    let starts = |category| Vec::from_iter(rig.events(category).iter().map(|event| event["ts"].as_f64().unwrap()));
    let (uploads, downloads) = (starts("upload"), starts("download"));
    assert!(downloads.len() > 2 && downloads.iter().zip(&uploads[1..]).all(|(result, next_input)| next_input < result));
}

#[test]
fn a_bad_index_in_a_late_piece_is_reported_as_on_the_cpu() {
    let rig = small_card();
    let mut index: Vec<i32> = (0..N as i32).map(|k| k % 100).collect();
    index[N - 5] = 100;
    let [expected, found] = [&rig.cpu, &rig.device].map(|device| {
        let (index, x, y) = (Buffer::from_slice(&index).unwrap(), buffer(100, 1), buffer(N, 2));
        function("gather").call(device, &[N.into(), 100.into(), (&index).into(), (&x).into(), (&y).into()]).unwrap_err()
    });
    assert_eq!((found.kind(), found.to_string()), (ErrorKind::Check, expected.to_string()));
    assert!(rig.driver.calls(Operation::Launch) > 2);
}

#[test]
fn a_loop_of_which_no_piece_fits_says_so() {
    let (rig, index, x, y) = (small_card(), Buffer::<i32>::zeros(9).unwrap(), buffer(N, 1), buffer(9, 2));
    let arguments = [9.into(), N.into(), (&index).into(), (&x).into(), (&y).into()];
    let error = function("gather").call(&rig.device, &arguments).unwrap_err();
    assert!(error.to_string().contains("even its smallest piece needs 390."), "{error}");
}

#[test]
fn buffers_of_earlier_calls_make_way_and_keep_their_values() {
    let (rig, copy, n) = (small_card(), function("copy"), 15_000);
    let buffers: Vec<_> = (0..7).map(|seed| buffer(n, seed)).collect();
    for pair in buffers.windows(2) {
        copy.call(&rig.device, &[n.into(), (&pair[0]).into(), (&pair[1]).into()]).unwrap();
    }
    assert_eq!(rig.driver.calls(Operation::Launch), 6);
    for (number, buffer) in buffers.iter().enumerate() {
        let expected = numbers(n, 0).into_iter().map(|bits| if number % 2 == 1 { bits ^ 5 } else { bits });
        assert!(expected.eq(buffer.to_vec().unwrap()), "{number}");
    }
}

/// Adds 1 to each number in place, which cannot be begun again once a piece has run.
fn assert_counts_up(rig: &Rig, seed: u64, times: u32) {
    let (add, x, y) = (function("add"), buffer(N, 1), buffer(N, seed));
    for _ in 0..times {
        add.call(&rig.device, &[N.into(), 0.into(), (&x).into(), (&y).into()]).unwrap();
    }
    assert!(numbers(N, seed).into_iter().map(|bits| bits.wrapping_add(times)).eq(y.to_vec().unwrap()));
}

#[test]
fn pieces_get_smaller_when_memory_runs_out_midway() {
    let rig = small_card();
    rig.driver.fail(Operation::Launch, 3, Trouble::OutOfMemory);
    assert_counts_up(&rig, 2, 1);
    assert_eq!(rig.driver.faults(), 1);
}

#[test]
fn other_threads_do_not_take_the_room_between_two_pieces() {
    let rig = &Rig::new(pocl().like_a_gpu().with_memory(ROOM), |options| options.strict = false);
    std::thread::scope(|scope| {
        for seed in 2..6 {
            scope.spawn(move || assert_counts_up(rig, seed, 10));
        }
    });
    assert!(rig.driver.calls(Operation::Launch) > 40);
}
