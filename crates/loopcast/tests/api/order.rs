//! Fences, and the order of calls.

use loopcast::{Argument, Buffer, ErrorKind, Fence, Wait};

use crate::{Rig, buffer, devices, function, numbers, pocl};

fn three<'a>(count: usize, x: Argument<'a>, y: Argument<'a>) -> [Argument<'a>; 3] {
    [count.into(), x, y]
}

#[test]
fn a_call_waits_for_those_that_it_conflicts_with_and_for_no_others() {
    let (rig, copy) = (Rig::card(), function("copy"));
    let (x, mut y, mut z, other) = (buffer(100, 1), buffer(200, 2), buffer(100, 3), buffer(100, 4));
    let enqueue = |from, to, after: &[&Fence]| copy.enqueue(&rig.device, &three(100, from, to), after).unwrap();
    let (gate, opened) = Fence::gated();
    let held = enqueue(x.part(..), y.part(..100), &[&opened]);
    let reads_its_output = enqueue(y.part(50..150), z.part(..), &[]);
    let writes_its_input = enqueue(other.part(..), x.part(..), &[]);

    let spare = buffer(100, 5);
    let elsewhere = copy.enqueue(&rig.device, &three(50, other.part(..50), y.part(150..)), &[]).unwrap();
    let only_reads_too = enqueue(other.part(..), spare.part(..), &[]);
    assert!([elsewhere, only_reads_too].iter().all(|fence| devices(&fence.wait().unwrap()) == ["opencl:0"]));
    assert!(![&held, &reads_its_output, &writes_its_input].iter().any(|fence| fence.is_reached()));

    gate.open();
    assert_eq!(z.read().unwrap()[..50], numbers(100, 1)[50..]);
    assert_eq!(y.read().unwrap()[0], numbers(100, 1)[0] ^ 5);
    assert!(writes_its_input.wait().is_ok() && writes_its_input.is_reached() && held.is_reached());
}

#[test]
fn a_long_chain_over_two_devices_keeps_its_order_in_every_way_of_waiting() {
    for wait in [Wait::Spin, Wait::Yield, Wait::Block] {
        let (rig, add) = (Rig::new(pocl().like_a_gpu(), |options| options.wait = wait), function("add"));
        let (buffers, mut model) = ([buffer(64, 1), buffer(64, 2)], [numbers(64, 1)[9], numbers(64, 2)[9]]);
        let mut fences = Vec::new();
        for step in 0..200_u32 {
            let (from, to) = (step as usize % 2, 1 - step as usize % 2);
            let arguments = [64.into(), step.into(), (&buffers[from]).into(), (&buffers[to]).into()];
            fences.push(add.enqueue(if step % 23 == 0 { &rig.cpu } else { &rig.device }, &arguments, &[]).unwrap());
            model[to] = model[to].wrapping_add(step.wrapping_mul(model[from]).wrapping_add(1));
        }
        assert_eq!(devices(&fences[199].wait().unwrap()), ["opencl:0"]);
        assert_eq!(buffers.map(|buffer| buffer.to_vec().unwrap()[9]), model, "{wait:?}");
    }
}

#[test]
fn a_failure_reaches_all_that_depends_on_it() {
    let (rig, copy) = (Rig::card(), function("copy"));
    let [x, y, z, w] = [1, 2, 3, 4].map(|seed| buffer(100, seed));
    let overruns = copy.enqueue(&rig.device, &three(101, x.part(..), y.part(..)), &[]).unwrap();
    let by_data = copy.enqueue(&rig.cpu, &three(100, y.part(..), z.part(..)), &[]).unwrap();
    let by_fence = copy.enqueue(&rig.device, &three(100, x.part(..), w.part(..)), &[&overruns]).unwrap();
    let kinds = [overruns, by_data, by_fence].map(|fence| fence.wait().unwrap_err().kind());
    assert_eq!(kinds, [ErrorKind::Check, ErrorKind::Spoilt, ErrorKind::Check]);
    assert_eq!([x, y, z, w].map(|buffer| buffer.to_vec().is_ok()), [true, false, false, false]);
}

#[test]
fn a_call_outlives_its_function_its_device_and_its_other_buffers() {
    let (gate, opened) = Fence::gated();
    let mut y = Buffer::<u32>::zeros(100).unwrap();
    let (rig, x) = (Rig::card(), buffer(100, 1));
    function("copy").enqueue(&rig.device, &three(100, x.part(..), y.part(..)), &[&opened]).unwrap();
    drop((rig, x, gate));
    assert_eq!(y.read().unwrap()[99], numbers(100, 1)[99] ^ 5);
}

#[test]
fn threads_share_a_device_that_is_short_of_room() {
    let (rig, x) =
        (Rig::new(pocl().like_a_gpu().with_memory(300_000), |options| options.strict = false), buffer(10_000, 1));
    std::thread::scope(|scope| {
        for seed in 2..6 {
            let (rig, x) = (&rig, &x);
            scope.spawn(move || {
                let (add, buffers) = (function("add"), [0, 1, 2].map(|_| buffer(10_000, seed)));
                for y in buffers.iter().cycle().take(30) {
                    add.call(&rig.device, &[10_000.into(), 0.into(), x.into(), y.into()]).unwrap();
                }
                let expected: Vec<_> = numbers(10_000, seed).iter().map(|bits| bits.wrapping_add(10)).collect();
                assert!(buffers.iter().all(|y| y.to_vec().unwrap() == expected));
            });
        }
    });
    assert!(rig.moved().1 > 12 * 40_000);
}

#[test]
fn calls_that_share_only_a_static_variable_keep_their_order() {
    let (rig, draw, (gate, opened)) = (Rig::card(), function("draw"), Fence::gated());
    let [x, y, z] = [1, 2, 3].map(|seed| buffer(4, seed));
    draw.enqueue(&rig.device, &[4.into(), (&x).into()], &[&opened]).unwrap();
    draw.enqueue(&rig.device, &[4.into(), (&y).into()], &[]).unwrap();
    function("stepped").enqueue(&rig.device, &[4.into(), (&z).into()], &[]).unwrap().wait().unwrap();
    gate.open();
    assert_eq!([x, y].map(|buffer| buffer.to_vec().unwrap()[0]), [3, 9]);
}
