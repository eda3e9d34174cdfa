//! Floats under fast maths, and the errors that the manual gives.

use loopcast::Math;

use crate::{Rig, function, random};

fn evenly(from: f32, to: f32) -> Vec<f32> {
    (0..50_000).map(|step| from + (to - from) * step as f32 / 50_000.0).collect()
}

/// What the device and the CPU's C library give.
fn both(rig: &Rig, name: &str, x: &[f32], y: &[f32]) -> impl Iterator<Item = (f32, f32)> + use<> {
    let [found, expected] = [(Math::Fast, 0), (Math::Exact, 1)].map(|(math, side)| {
        let device = [&rig.gles, &rig.cpu][side];
        let buffers = [x, y, x].map(|values| loopcast::Buffer::from_slice(values).unwrap());
        let arguments: Vec<_> = [x.len().into()].into_iter().chain(buffers.iter().map(Into::into)).collect();
        function(name, math).call(device, &arguments).unwrap();
        buffers[2].to_vec().unwrap()
    });
    found.into_iter().zip(expected)
}

#[test]
fn every_kind_of_float_survives_packing() {
    let specials = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::MIN_POSITIVE];
    let x: Vec<f32> = random::<f32>(100_000, 1).into_iter().filter(|x| !x.is_subnormal()).chain(specials).collect();
    for (found, expected) in both(&Rig::new(), "add", &x, &vec![-0.0; x.len()]) {
        assert!(
            found.to_bits() == expected.to_bits() || (found.is_nan() && expected.is_nan()),
            "{found} for {expected}"
        );
    }
}

#[test]
fn functions_keep_to_their_bounds() {
    let (rig, powers) = (Rig::new(), evenly(-8.0, 8.0).into_iter().rev().collect::<Vec<_>>());
    // Errors are relative, but for results below `floor`.
    for (name, x, bound, floor) in [
        ("exp_of", evenly(-80.0, 80.0), 1e-5, 0.0),
        ("log_of", evenly(1e-6, 4.0), 1e-6, 0.0),
        ("log_of", evenly(1.0, 1e30), 1e-6, 0.0),
        ("pow_of", evenly(0.01, 100.0), 1e-5, 0.0),
        ("sin_of", evenly(-100.0, 100.0), 1e-6, 1.0),
        ("cos_of", evenly(-100.0, 100.0), 1e-6, 1.0),
        ("tanh_of", evenly(-12.0, 12.0), 2e-6, 0.0),
        ("erf_of", evenly(-5.0, 5.0), 2e-6, 0.0),
        ("round_of", evenly(-6250.0, 6250.0), 0.0, 1.0),
    ] {
        let error = |(found, expected): (f32, f32)| {
            if found == expected { 0.0 } else { (found - expected).abs() / expected.abs().max(floor) }
        };
        let worst = both(&rig, name, &x, &powers).map(error).max_by(f32::total_cmp).unwrap();
        println!("{name}: {worst:e}");
        assert!(worst <= bound, "{name} is off by {worst:e}");
    }
}

#[test]
fn functions_keep_infinities_and_nans() {
    let values = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, 1.0, -1.0, -2.0, 0.5];
    let [x, y] = [0, 1].map(|side| Vec::from_iter(values.iter().flat_map(|&a| values.map(|b| [a, b][side]))));
    let rig = Rig::new();
    for name in ["exp_of", "log_of", "pow_of", "sin_of", "tanh_of", "erf_of", "cancelling", "unordered", "signed_zero"]
    {
        for (at, (found, expected)) in both(&rig, name, &x, &y).enumerate() {
            let is_right =
                found == expected || (found - expected).abs() < 1e-5 || (found.is_nan() && expected.is_nan());
            assert!(is_right, "{name} of {} and {}: {found}, not {expected}", x[at], y[at]);
        }
    }
}
