//! Shapes of loops, sizes of arrays, and what stays on the CPU.

use loopcast::{Buffer, ErrorKind, Math};
use loopcast_drivers::testing::{Operation, Trouble};

use crate::{Rig, function, random};

#[test]
fn arrays_may_have_any_length() {
    let rig = Rig::new();
    for n in [1, 1025, 2049, 5_000_003] {
        rig.assert_exact::<u32>("mirror", &[n], &[&random(n, 1), &random(n, 2)]);
    }
}

#[test]
fn a_gather_reaches_every_byte_of_several_textures() {
    let (n, m) = (10_000, 40_000_004);
    let index: Vec<u32> = random::<u32>(n, 1).into_iter().map(|at| at % m as u32).collect();
    Rig::new().assert_exact("gather", &[n, m], &[&index, &random(m / 4, 2), &random(n / 4, 3)]);
}

#[test]
fn loops_of_any_length_and_depth_run_to_their_ends() {
    Rig::new().assert_exact::<u32>("wander", &[100], &[&random(100, 1), &[0; 100]]);
}

#[test]
fn sums_of_64_bits_and_the_place_of_an_extreme_are_exact() {
    let rig = Rig::new();
    for n in [1, 9000, 1_000_003] {
        rig.assert_exact::<i32>("summary", &[n], &[&random(n, 4)]);
    }
}

#[test]
fn fields_of_several_arrays_are_updated_in_place() {
    Rig::new().assert_exact::<u32>("swap_and_mark", &[3001], &[&random(3001, 1), &random(3001, 2)]);
}

#[test]
fn a_chain_stays_on_the_device_and_other_sizes_share_its_shader() {
    let (rig, mirror) = (Rig::new(), function("mirror", Math::Exact));
    let buffers = [1, 2, 3].map(|seed| Buffer::<u32>::from_slice(&random(9000, seed)).unwrap());
    for (step, n) in [9000, 8999, 8001, 7777].into_iter().enumerate() {
        mirror
            .enqueue(&rig.gles, &[n.into(), (&buffers[step % 3]).into(), (&buffers[(step + 1) % 3]).into()], &[])
            .unwrap();
    }
    buffers[1].to_vec().unwrap();
    assert_eq!([Operation::Launch, Operation::Download].map(|it| rig.driver.calls(it)), [4, 1]);
    assert!(rig.driver.bytes(Operation::Upload) <= 3 * 36_000);
    assert_eq!(rig.driver.sources().len(), 1);
}

#[test]
fn a_bad_index_is_the_same_error_as_on_the_cpu() {
    let (rig, mut index) = (Rig::new(), vec![3_u32; 5000]);
    index[4321] = 10;
    let [found, expected] = [&rig.gles, &rig.cpu].map(|device| {
        let (index, x, y) =
            (Buffer::from_slice(&index).unwrap(), Buffer::<u8>::zeros(10).unwrap(), Buffer::<u8>::zeros(5000).unwrap());
        function("gather", Math::Exact)
            .call(device, &[5000.into(), 10.into(), (&index).into(), (&x).into(), (&y).into()])
            .unwrap_err()
    });
    assert_eq!((found.kind(), found.to_string()), (ErrorKind::Check, expected.to_string()));
    assert_eq!(rig.driver.calls(Operation::Launch), 1);
}

#[test]
fn what_a_shader_cannot_do_is_refused_with_the_reason() {
    let rig = Rig::new();
    for (name, math, sizes, arrays, reason) in [
        ("add", Math::Exact, 1, 3, "`--math fast` allows that"),
        ("in_double", Math::Fast, 1, 3, "`double`"),
        ("count", Math::Exact, 1, 2, "places that the data picks"),
        ("running", Math::Exact, 2, 1, "need each other"),
        ("rounds", Math::Exact, 2, 1, "same iteration"),
        ("blocked", Math::Exact, 1, 2, "as one loop"),
    ] {
        let buffers: Vec<_> = (0..arrays).map(|_| Buffer::<u32>::zeros(10_000).unwrap()).collect();
        let arguments: Vec<_> =
            vec![100.into(); sizes].into_iter().chain(buffers.iter().map(|it| it.part(..).untyped())).collect();
        let error = function(name, math).call(&rig.gles, &arguments).unwrap_err().to_string();
        assert!(error.contains("cannot run on gles:0") && error.contains(reason), "{error}");
    }
}

#[test]
fn a_lost_device_leaves_no_stale_values() {
    let (rig, x, y) = (Rig::new(), Buffer::<u32>::zeros(100).unwrap(), Buffer::<u32>::zeros(100).unwrap());
    function("mirror", Math::Exact).call(&rig.gles, &[100.into(), (&x).into(), (&y).into()]).unwrap();
    rig.driver.fail(Operation::Download, 1, Trouble::Lost);
    assert_eq!(y.to_vec().unwrap_err().kind(), ErrorKind::Spoilt);
}
