//! Independent calls that want one device.

use loopcast::{Buffer, Device, Fence, Math};
use serde_json::Value;

use crate::{Rig, SOURCE, buffer, function, numbers, pocl};

const LENGTH: usize = 1 << 16;

fn traced_rigs() -> [(Rig, Device); 3] {
    [(pocl(), false), (pocl(), true), (pocl().like_a_gpu(), true)].map(|(driver, is_on_device)| {
        let rig = Rig::new(driver, |options| options.trace = true);
        let device = if is_on_device { rig.device.clone() } else { rig.cpu.clone() };
        (rig, device)
    })
}

fn number(event: &Value, name: &str) -> f64 {
    event.get(name).unwrap_or(&event["args"][name]).as_f64().unwrap()
}

#[test]
fn long_loops_run_in_slices_that_cover_them_and_show_their_times() {
    let functions = [(); 3].map(|()| function("churn"));
    let expected = buffer(LENGTH, 1);
    functions[0].call(&Rig::card().cpu, &[LENGTH.into(), 2000.into(), (&expected).into()]).unwrap();
    for (rig, device) in traced_rigs() {
        for _ in 0..3 {
            let (buffers, (gate, opened)) = ([(); 3].map(|()| buffer(LENGTH, 1)), Fence::gated());
            for (churn, y) in functions.iter().zip(&buffers) {
                churn.enqueue(&device, &[LENGTH.into(), 2000.into(), y.into()], &[&opened]).unwrap();
            }
            gate.open();
            assert!(buffers.iter().all(|y| y.to_vec().unwrap() == expected.to_vec().unwrap()));
        }
        let (slices, pairs) = (rig.events("slice"), rig.events("pair"));
        let starts = slices.iter().filter(|it| number(it, "first_group") == 0.0).count();
        assert!(starts == 9 && slices.len() > starts, "{slices:?}");
        assert!(slices.iter().any(|it| it["args"]["reason"] == "profile"));
        assert!(
            slices.iter().all(|it| it["args"]["busy"]["arithmetic"].as_f64() > it["args"]["busy"]["memory"].as_f64())
        );
        assert!(!pairs.is_empty(), "{device:?} never had a choice");
        assert!(
            pairs.iter().chain(&slices).all(|it| number(it, "predicted_us") > 0.0 && number(it, "measured_us") > 0.0)
        );
    }
}

#[test]
fn an_urgent_call_runs_between_two_slices_even_of_its_own_function() {
    for (rig, device) in traced_rigs() {
        let (churn, long, short) = (function("churn"), buffer(LENGTH, 1), buffer(LENGTH, 2));
        let call_urgently = || churn.call(&device.urgent(), &[LENGTH.into(), 200.into(), (&short).into()]).unwrap();
        call_urgently();
        let running = churn.enqueue(&device, &[LENGTH.into(), 20_000.into(), (&long).into()], &[]).unwrap();
        while !running.is_reached() {
            call_urgently();
        }
        // The slices of the two never overlap, and an urgent one is never passed over twice.
        let mut slices = rig.events("slice");
        slices.sort_by(|a, b| number(a, "ts").total_cmp(&number(b, "ts")));
        let is_urgent: Vec<_> = slices.iter().map(|it| it["args"]["reason"] == "urgent").collect();
        let turns = is_urgent.windows(2).filter(|pair| pair == &[false, true]).count();
        assert!(turns >= 3, "{device:?}: {is_urgent:?}");
        assert!(slices.windows(2).all(|it| number(&it[0], "ts") + number(&it[0], "dur") <= number(&it[1], "ts") + 0.2));
    }
}

#[test]
fn slices_change_no_bit_of_a_float_sum() {
    // SAFETY: all of it is checked.
    let energy = unsafe { SOURCE.compile("energy", Math::Fast) }.unwrap();
    let x = buffer(LENGTH, 1);
    let arguments = [LENGTH.into(), 1000.into(), (&x).into()];
    for (rig, device) in traced_rigs() {
        let whole = energy.call(&device, &arguments).unwrap().result;
        assert_eq!(energy.enqueue(&device.urgent(), &arguments, &[]).unwrap().wait().unwrap().result, whole);
        assert!(rig.events("slice").len() > 1, "{device:?}");
    }
    let sums = [None, Some(1), Some(2), Some(3)].map(|seed| {
        let rig = Rig::new(pocl().like_a_gpu(), |options| options.shuffle = seed);
        energy.call(&rig.device, &arguments).unwrap().result
    });
    assert_eq!(sums, [sums[0]; 4]);
}

/// Anything that searched the waiting tasks would take hours here.
#[test]
fn a_hundred_thousand_tasks_can_wait_at_once() {
    const EACH: usize = 25_000;
    let (cpu, copy, add, (gate, opened)) = (Rig::card().cpu, function("copy"), function("add"), Fence::gated());
    let (x, y, sum, copies) = (buffer(EACH, 1), buffer(EACH, 2), Buffer::<u32>::zeros(1).unwrap(), buffer(2 * EACH, 3));
    let enqueue_copy = |from, to, after: &[&Fence]| copy.enqueue(&cpu, &[1.into(), from, to], after).unwrap();
    (0..EACH).for_each(|at| drop(enqueue_copy(x.part(at..=at), y.part(at..=at), &[&opened])));
    (0..EACH).for_each(|at| drop(enqueue_copy(y.part(..), copies.part(at..=at), &[])));
    (0..EACH)
        .for_each(|at| drop(add.enqueue(&cpu, &[1.into(), 1.into(), y.part(at..=at), (&sum).into()], &[]).unwrap()));
    // These are free, behind all those that wait.
    let last =
        (0..EACH).map(|at| enqueue_copy(x.part(at..), copies.part(EACH + at..=EACH + at), &[])).reduce(|_, last| last);
    last.unwrap().wait().unwrap();
    gate.open();
    let flipped: Vec<_> = numbers(EACH, 1).into_iter().map(|x| x ^ 5).collect();
    assert_eq!(sum.to_vec().unwrap(), [flipped.iter().fold(EACH as u32, |sum, y| sum.wrapping_add(*y))]);
    assert!(copies.to_vec().unwrap() == [vec![flipped[0] ^ 5; EACH], flipped].concat());
}
