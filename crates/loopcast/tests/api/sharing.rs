//! One loop on several devices.

use std::collections::BTreeMap;
use std::sync::Arc;

use loopcast::internal::runtime_with_drivers;
use loopcast::{Argument, Buffer, ErrorKind, Math, Options, Outcome, Runtime, Source};
use loopcast_drivers::Driver;
use loopcast_drivers::testing::{Faulty, Operation, Trouble};

use crate::{buffer, cache, events, function, numbers, pocl};

const LENGTH: usize = 10_000;

/// `opencl:0` shares the host's memory, and `opencl:1` is a card.
fn two_devices(change: impl FnOnce(&mut Options)) -> (Runtime, [Arc<Faulty>; 2]) {
    let (mut options, drivers) = (Options::default(), [pocl(), pocl().like_a_gpu()].map(Arc::new));
    change(&mut options);
    (runtime_with_drivers(options, cache(), drivers.iter().map(|it| it.clone() as Arc<dyn Driver>).collect()), drivers)
}

fn iterations(outcome: &Outcome) -> Vec<(&str, u64)> {
    let mut all = BTreeMap::new();
    outcome.launches.iter().for_each(|it| *all.entry(it.device.as_str()).or_default() += it.iterations);
    Vec::from_iter(all)
}

/// Calls a function of a length and some fresh arrays, which must end as they do on the CPU.
fn checked(runtime: &Runtime, list: &str, name: &str, count: usize, lengths: &[usize]) -> loopcast::Result<Outcome> {
    let [expected, found] = ["cpu", list].map(|device| {
        let buffers: Vec<_> = lengths.iter().zip(count as u64..).map(|(length, seed)| buffer(*length, seed)).collect();
        let arguments: Vec<_> = [count.into()].into_iter().chain(buffers.iter().map(Argument::from)).collect();
        let outcome = function(name).call(&runtime.device(device).unwrap(), &arguments)?;
        Ok::<_, loopcast::Error>((buffers.iter().map(Buffer::to_vec).collect::<Result<Vec<_>, _>>()?, outcome))
    });
    let (expected, found) = (expected.unwrap(), found?);
    assert!(found.0 == expected.0 && found.1.result == expected.1.result, "{name} of {count} on {list}");
    Ok(found.1)
}

#[test]
fn each_device_gets_its_share_and_only_the_data_for_that() {
    let (runtime, drivers) = two_devices(|options| options.strict = true);
    let outcome = checked(&runtime, "cpu=5,opencl:0=2,opencl:1=3", "copy", LENGTH, &[LENGTH; 2]).unwrap();
    assert_eq!(iterations(&outcome), [("cpu", 5000), ("opencl:0", 2000), ("opencl:1", 3000)]);
    let moved = drivers.map(|it| [Operation::Upload, Operation::Download].map(|way| it.bytes(way)));
    assert_eq!(moved, [[8000; 2], [12_000; 2]]);
}

#[test]
fn every_named_device_is_tried_and_each_iteration_runs_once() {
    let (runtime, _) = two_devices(|options| options.strict = true);
    for list in ["cpu,opencl:0", "opencl:0,opencl:1", "opencl:1,cpu,opencl:0"] {
        let outcome = checked(&runtime, list, "odd_ones", LENGTH, &[LENGTH; 2]).unwrap();
        let all = iterations(&outcome);
        assert!(all.len() == list.split(',').count() && all.iter().all(|(_, count)| *count > 0), "{all:?}");
        assert_eq!(all.iter().map(|(_, count)| count).sum::<u64>(), LENGTH as u64);
    }
}

#[test]
fn sums_choices_and_histograms_are_merged_as_the_source_would() {
    let (runtime, _) = two_devices(|options| options.strict = true);
    for (count, list) in (200..212).zip(["cpu=1,opencl:0=1,opencl:1=1", "opencl:1=1,opencl:0=1,cpu=1"].iter().cycle()) {
        let outcome = checked(&runtime, list, "summary", count, &[count, 16, 5]).unwrap();
        assert!(
            outcome.launches.len() >= 9
                && outcome.launches.iter().all(|it| it.iterations.abs_diff(count as u64 / 3) <= 1)
        );
    }
}

#[test]
fn a_time_loop_moves_only_halos() {
    // SAFETY: all of it is checked.
    let heat =
        unsafe { Source::read("../../tests/cases/kernels/heat.c").unwrap().compile("heat", Math::Exact) }.unwrap();
    let (n, steps) = (200, 30);
    let start: Vec<f32> = numbers(n * n, 1).into_iter().map(|bits| (bits % 1000) as f32).collect();
    for (list, borders) in [("cpu=1,opencl:0=1", [1, 0]), ("cpu=1,opencl:0=2,opencl:1=1", [2, 1])] {
        let (runtime, drivers) = two_devices(|options| options.strict = true);
        let [expected, found] = ["cpu", list].map(|name| {
            let (u, next) = (Buffer::from_slice(&start).unwrap(), Buffer::<f32>::zeros(n * n).unwrap());
            let run = |steps: usize| {
                heat.call(&runtime.device(name).unwrap(), &[steps.into(), n.into(), (&u).into(), (&next).into()])
            };
            let moved =
                || drivers.each_ref().map(|it| [Operation::Upload, Operation::Download].map(|way| it.bytes(way)));
            let (before, outcome) = (run(2).map(|_| moved()).unwrap(), run(steps).unwrap());
            let each_step =
                [0, 1].map(|device| [0, 1].map(|way| (moved()[device][way] - before[device][way]) / steps as u64));
            (u.to_vec().unwrap(), each_step, outcome.launches.len())
        });
        assert!(found.0 == expected.0);
        assert_eq!(found.1, borders.map(|rows| [rows * 4 * (n as u64 - 2); 2]), "{list}");
        assert_eq!(found.2, 2 * list.split(',').count());
    }
}

#[test]
fn a_loop_that_cannot_be_divided_goes_to_the_first_device() {
    let (runtime, _) = two_devices(|options| options.strict = true);
    for (list, first) in [("opencl:1,cpu", "opencl:1"), ("cpu,opencl:1", "cpu")] {
        assert_eq!(iterations(&checked(&runtime, list, "turn", 100, &[LENGTH; 2]).unwrap()), [(first, 100)]);
    }
}

#[test]
fn a_nest_that_the_cpu_has_interchanged_is_never_cut() {
    let (runtime, _) = two_devices(|options| options.shuffle = Some(1));
    assert_eq!(
        iterations(&checked(&runtime, "cpu,opencl:1", "by_columns", 100, &[LENGTH; 2]).unwrap()),
        [("cpu", 100)]
    );
}

#[test]
fn a_device_that_cannot_take_a_loop_leaves_it_to_the_others_and_says_why() {
    for strict in [false, true] {
        let (runtime, drivers) = two_devices(|options| options.strict = strict);
        drivers[1].fail_from(Operation::Load, 1, Trouble::Build);
        match checked(&runtime, "opencl:0=1,opencl:1=1", "copy", LENGTH, &[LENGTH; 2]) {
            Ok(outcome) if !strict => {
                assert_eq!(iterations(&outcome), [("opencl:0", LENGTH as u64)]);
                assert!(
                    outcome.launches[0].fallback.as_ref().unwrap().contains("cannot run on opencl:1: its compiler")
                );
            }
            ended => assert!(ended.unwrap_err().to_string().contains("cannot run on opencl:1")),
        }
    }
}

#[test]
fn the_share_of_a_device_that_fails_is_done_again_elsewhere() {
    let mut faults = 0;
    for (name, list) in
        [("odd_ones", "cpu=1,opencl:1=1"), ("copy", "opencl:0=1,opencl:1=1"), ("total", "opencl:1,opencl:0")]
    {
        for operation in [Operation::Allocate, Operation::Upload, Operation::Launch, Operation::Wait] {
            for (nth, trouble) in [(1, Trouble::Lost), (2, Trouble::Lost), (1, Trouble::Refused)] {
                let (runtime, drivers) = two_devices(|_| {});
                drivers[1].fail(operation, nth, trouble);
                let lengths = &[LENGTH; 2][..if name == "total" { 1 } else { 2 }];
                let outcome = checked(&runtime, list, name, LENGTH, lengths).unwrap();
                let notes: Vec<_> = outcome.launches.iter().filter_map(|it| it.fallback.as_ref()).collect();
                assert_eq!(
                    notes.iter().any(|note| note.contains("told to fail")),
                    drivers[1].faults() > 0,
                    "{outcome:?}"
                );
                assert!(!notes.iter().any(|note| note.contains("ran again")), "{notes:?}");
                assert_eq!(iterations(&outcome).iter().map(|(_, count)| count).sum::<u64>(), LENGTH as u64);
                faults += drivers[1].faults();
            }
        }
    }
    assert!(faults >= 24, "only {faults} calls failed");
}

#[test]
fn results_that_are_lost_on_their_way_home_are_made_again_if_their_inputs_are_there() {
    for name in ["copy", "odd_ones"] {
        let (runtime, drivers) = two_devices(|_| {});
        drivers[1].fail(Operation::Download, 1, Trouble::Lost);
        let (x, y) = (buffer(LENGTH, 1), buffer(LENGTH, 2));
        let manner = loopcast::internal::Manner { until: loopcast::internal::Until::Home, report_every_launch: true };
        let (device, arguments) =
            (runtime.device("cpu=1,opencl:1=1").unwrap(), [LENGTH.into(), (&x).into(), (&y).into()]);
        match loopcast::internal::call_in_manner(&function(name), &device, &arguments, manner) {
            Ok(_) => assert!(
                name == "copy" && y.to_vec().unwrap().into_iter().eq(numbers(LENGTH, 1).into_iter().map(|x| x ^ 5))
            ),
            Err(error) => {
                assert!(name == "odd_ones" && error.to_string().contains("only copy of some data was on opencl:1"))
            }
        }
    }
}

#[test]
fn a_device_that_is_lost_with_the_only_copy_of_its_inputs_is_named() {
    let (runtime, drivers) = two_devices(|_| {});
    let (add, device, x, y) =
        (function("add"), runtime.device("cpu=1,opencl:1=1").unwrap(), buffer(LENGTH, 1), buffer(LENGTH, 2));
    let arguments = [LENGTH.into(), 3.into(), (&x).into(), (&y).into()];
    add.call(&device, &arguments).unwrap();
    drivers[1].fail(Operation::Wait, 1, Trouble::Lost);
    let error = add.call(&device, &arguments).unwrap_err();
    assert!(error.kind() == ErrorKind::Device && error.to_string().contains("opencl:1"), "{error}");
    assert_eq!(y.to_vec().unwrap_err().kind(), ErrorKind::Spoilt);
}

#[test]
fn an_index_out_of_bounds_in_any_part_gives_the_message_of_the_cpu() {
    let (runtime, _) = two_devices(|_| {});
    for wrong in [10, LENGTH / 2, LENGTH - 1] {
        let index: Vec<_> = (0..LENGTH).map(|at| if at == wrong { 100 } else { at as i32 % 100 }).collect();
        let [expected, found] = ["cpu", "opencl:0=1,cpu=1,opencl:1=1"].map(|list| {
            let (index, x, y) = (Buffer::from_slice(&index).unwrap(), buffer(100, 1), buffer(LENGTH, 2));
            let arguments = [LENGTH.into(), 100.into(), (&index).into(), (&x).into(), (&y).into()];
            function("gather").call(&runtime.device(list).unwrap(), &arguments).unwrap_err().to_string()
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn the_timeline_shows_each_division() {
    let (runtime, _) = two_devices(|options| options.trace = true);
    checked(&runtime, "cpu=3,opencl:1=1", "copy", LENGTH, &[LENGTH; 2]).unwrap();
    let [split] = &events(&runtime, "split")[..] else { panic!() };
    assert_eq!(split["args"]["iterations"], serde_json::json!({"cpu": 7500, "opencl:1": 2500}));
}
