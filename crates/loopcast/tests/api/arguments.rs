//! Sources, arguments and errors.

use loopcast::{Argument, Buffer, ErrorKind, Math, Number, Source};

use crate::{Rig, SOURCE, buffer, devices, function, numbers, pocl};

#[test]
fn a_source_that_is_wrong_names_the_place() {
    let error = Source::from_text("\u{feff}int f(void) {\n  return missing;\n}").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Source);
    assert!(error.to_string().contains("<source>:2:"), "{error}");
    // SAFETY: there is no such function.
    let error = unsafe { SOURCE.compile("ad", Math::Exact) }.unwrap_err();
    assert!(error.to_string().contains("no function `ad`; it has add, copy"), "{error}");
}

#[test]
fn arguments_that_do_not_fit_are_refused_before_anything_runs() {
    let (rig, copy) = (Rig::card(), function("copy"));
    let (x, mut y, floats) = (buffer(4, 1), buffer(4, 2), Buffer::<f32>::zeros(4).unwrap());
    let cases: [(Vec<Argument>, &str); 8] = [
        (vec![4.into(), (&x).into()], "but is given 2"),
        (vec![(1_i64 << 40).into(), (&x).into(), (&y).into()], "`int n` takes -2147483648 to 2147483647"),
        (vec![4.0.into(), (&x).into(), (&y).into()], "takes an integer, not 4.0"),
        (vec![(&x).into(), (&x).into(), (&y).into()], "takes a number, not a buffer"),
        (vec![4.into(), 0.into(), (&y).into()], "takes a buffer, not a number"),
        (vec![4.into(), (&floats).into(), (&y).into()], "takes a buffer of u32, not of f32"),
        (vec![4.into(), x.part(2..5), (&y).into()], "elements 2..5 of a buffer that has 4"),
        (vec![4.into(), x.part(..).in_rows(2), (&y).into()], "is not a table of pointers"),
    ];
    for (arguments, expected) in cases {
        let error = copy.call(&rig.device, &arguments).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(expected), "{error}");
        assert_eq!(copy.enqueue(&rig.device, &arguments, &[]).unwrap_err().to_string(), error.to_string());
    }
    assert_eq!(y.read().unwrap(), numbers(4, 2));
}

#[test]
fn an_absent_device_is_an_error() {
    let runtime = Rig::card().runtime;
    for (name, expected) in [
        ("opencl:1", "has opencl:0"),
        ("gpu", "use cpu, cuda"),
        ("cpu,cuda", "`cuda`, which is absent"),
        ("opencl,cpu,opencl:0", "opencl:0 twice"),
        ("cpu,", "takes one device"),
        ("cpu,auto", "takes one device"),
        ("cpu=1,opencl", "to all or to none"),
        ("cpu=1,opencl=0", "share `opencl=0`"),
        ("cpu=nan,opencl=1", "a positive number"),
    ] {
        assert!(runtime.device(name).unwrap_err().to_string().contains(expected), "{name}");
    }
}

#[test]
fn structs_rows_and_empty_buffers_are_arguments() {
    let rig = Rig::new(pocl().like_a_gpu(), |options| options.strict = false);
    let mut points = Buffer::from_slice(&[[1.0_f32, 2.0], [3.0, 4.0]]).unwrap();
    function("shift").call(&rig.device, &[2.into(), (&points).into(), 0.5.into(), false.into()]).unwrap();
    assert_eq!(points.read().unwrap(), [[1.5, 2.0], [3.5, 4.0]]);

    let mut table = Buffer::from_slice(&[1_u32, 2, 3, 4, 5, 6]).unwrap();
    function("doubled").call(&rig.device, &[2.into(), 3.into(), table.part(..).in_rows(2)]).unwrap();
    assert_eq!(table.read().unwrap(), [2, 4, 6, 8, 10, 12]);

    let mut empty = Buffer::<u32>::zeros(0).unwrap();
    assert_eq!(
        function("total").call(&rig.device, &[0.into(), (&empty).into()]).unwrap().result,
        Some(Number::Integer(7))
    );
    assert!(empty.read().unwrap().is_empty());
}

#[test]
fn a_bad_index_is_the_same_error_as_on_the_cpu_and_spoils_what_was_written() {
    let (rig, gather) = (Rig::card(), function("gather"));
    let mut index: Vec<i32> = (0..1000).collect();
    (index[700], index[900]) = (1000, -1);
    let (index, mut x, mut y) = (Buffer::from_slice(&index).unwrap(), buffer(1000, 1), buffer(1000, 2));
    let mut errors = Vec::new();
    for device in [&rig.cpu, &rig.device] {
        y.overwrite().fill(0);
        let arguments = [1000.into(), 1000.into(), (&index).into(), (&x).into(), (&y).into()];
        let error = gather.call(device, &arguments).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Check);
        errors.push(error.to_string());
        assert_eq!(gather.call(device, &arguments).unwrap_err().kind(), ErrorKind::Spoilt);
        assert!(y.read().unwrap_err().to_string().contains("a call of `gather` failed"));
    }
    assert!(errors[0] == errors[1] && errors[0].contains("700"), "{errors:?}");
    assert!(rig.moved().0 > 0 && x.read().is_ok());
}

#[test]
fn a_loop_that_the_device_cannot_keep_exact_runs_on_the_cpu_unless_strict() {
    let (decay, y) = (function("decay"), Buffer::from_slice(&[1.0_f32; 100]).unwrap());
    let lenient = Rig::new(pocl(), |options| options.strict = false);
    let outcome = decay.call(&lenient.device, &[100.into(), (&y).into()]).unwrap();
    assert_eq!(devices(&outcome), ["cpu"]);
    assert!(outcome.launches[0].fallback.as_ref().unwrap().contains("--math fast"));
    let error = decay.call(&Rig::card().device, &[100.into(), (&y).into()]).unwrap_err();
    assert!(error.kind() == ErrorKind::Device && error.to_string().contains("cannot run on opencl:0"), "{error}");
}

#[test]
fn a_function_that_allocates_still_has_its_loops_on_the_device() {
    let (rig, on_heap, mut y) = (Rig::card(), function("on_heap"), Buffer::from_slice(&[0_u32; 500]).unwrap());
    assert!(on_heap.unchecked().is_some());
    function("add").call(&rig.device, &[500.into(), 0.into(), (&buffer(500, 1)).into(), (&y).into()]).unwrap();
    let outcome = on_heap.call(&rig.device, &[500.into(), (&y).into()]).unwrap();
    assert_eq!((devices(&outcome), outcome.result), (vec!["opencl:0"; 2], Some(Number::Integer(2))));
    assert_eq!(y.read().unwrap(), [vec![2; 499], vec![0]].concat());
}

#[test]
fn bytes_must_be_aligned_for_their_parameter() {
    let (rig, bytes, records) = (Rig::card(), Buffer::<u8>::zeros(64).unwrap(), Buffer::<[u8; 8]>::zeros(8).unwrap());
    let (total, shift) = (function("total"), function("shift"));
    let sum = |start| total.call(&rig.device, &[2.into(), bytes.part(start..).untyped()]);
    let moved = |points| shift.call(&rig.device, &[2.into(), points, 1.0.into(), true.into()]);
    assert!(sum(4).is_ok() && moved(bytes.part(4..).untyped()).is_ok() && moved(records.part(1..)).is_ok());
    for error in [sum(2).unwrap_err(), moved(bytes.part(2..).untyped()).unwrap_err()] {
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains("multiple of 4 bytes"), "{error}");
    }
}

#[test]
fn static_variables_keep_their_values_from_call_to_call() {
    let (rig, ones, y) = (Rig::card(), Buffer::from_slice(&[1_u32; 4]).unwrap(), buffer(4, 1));
    let (draw, remember) = (function("draw"), function("remember"));
    for (device, count) in [&rig.cpu, &rig.device, &rig.device, &rig.cpu].into_iter().zip(1..) {
        let drawn = draw.call(device, &[4.into(), (&y).into()]).unwrap();
        assert_eq!(
            (devices(&drawn).contains(&"opencl:0"), drawn.result),
            (device.name() != "cpu", Some(Number::Integer(3_i128.pow(count))))
        );
        assert_eq!(remember.call(device, &[(&ones).into()]).unwrap().result, Some(Number::Integer(count.into())));
    }
    assert!(draw.unchecked().unwrap().contains("`seed`, which keeps its value"));
    assert_eq!(function("stepped").unchecked(), None);
}
