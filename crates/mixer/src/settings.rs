//! Turns controls into the numbers that the signal path takes. All that needs `exp`, `pow` or `tan` is here.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_4, LN_10, PI, SQRT_2};

use crate::console::Console;
use crate::controls::{Control, Controls, Owner};
use crate::{BANDS, BUSES, OUTPUTS};

/// No filter is set higher than this share of the rate.
pub const HIGHEST_FREQUENCY: f64 = 0.49;

/// What the signal path calls a channel. A stereo channel has two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Strip {
    pub channel: usize,
    /// For a stereo channel, 0 for the left and 1 for the right.
    pub side: Option<usize>,
}

/// The row of a bus among the outputs. The first two are the main mix.
pub fn output_of(bus: usize) -> usize {
    bus + 1
}

/// The arrays of settings by their names in the signal path. Each has a column for each strip.
pub fn arrays(
    console: &Console,
    controls: &Controls,
    strips: &[Strip],
    inputs: usize,
    rate: f64,
) -> [(&'static str, Vec<f32>); 4] {
    let is_any_solo = console.channels.keys().any(|&number| controls.is_on(Owner::Channel(number), Control::Solo));
    let rows = |column: &dyn Fn(Owner, Option<usize>) -> Vec<f64>| {
        let columns: Vec<_> = strips.iter().map(|strip| column(Owner::Channel(strip.channel), strip.side)).collect();
        (0..columns[0].len()).flat_map(|row| columns.iter().map(move |column| column[row] as f32)).collect()
    };
    let routes = routes_to_main(console, controls);
    [
        ("trim", rows(&|owner, _| (1..=inputs).map(|input| trim(controls, owner, input)).collect())),
        ("filter", rows(&|owner, _| filters(controls, owner, rate))),
        ("compressor", rows(&|owner, _| compressor(controls, owner, rate).into())),
        ("send", rows(&|owner, side| sends(console, controls, owner, side, is_any_solo, &routes).into())),
    ]
}

fn amplitude(decibels: f64) -> f64 {
    // Far below this, products would be subnormal.
    if decibels < -200.0 { 0.0 } else { 10_f64.powf(decibels / 20.0) }
}

fn trim(controls: &Controls, owner: Owner, input: usize) -> f64 {
    let size = amplitude(controls.get(owner, Control::Trim) + controls.get(owner, Control::InputTrim(input)));
    if controls.is_on(owner, Control::Invert) == controls.is_on(owner, Control::InputInvert(input)) {
        size
    } else {
        -size
    }
}

/// Each is the cutoff, the damping, and the shares of the input, the band-pass and the low-pass.
fn filters(controls: &Controls, owner: Owner, rate: f64) -> Vec<f64> {
    let warped = |frequency: f64| (PI * (frequency / rate).min(HIGHEST_FREQUENCY)).tan();
    let mut all = match controls.get(owner, Control::Highpass) {
        0.0 => vec![warped(20.0), SQRT_2, 1.0, 0.0, 0.0],
        frequency => vec![warped(frequency), SQRT_2, 1.0, -SQRT_2, -1.0],
    };
    for band in 1..=BANDS {
        let get = |control: fn(usize) -> Control| controls.get(owner, control(band));
        let (g, k) = (warped(get(Control::Frequency)), 1.0 / get(Control::Q));
        let a = if get(Control::BandBypass) == 0.0 { amplitude(get(Control::Gain) / 2.0) } else { 1.0 };
        all.extend(match get(Control::Shape) {
            0.0 => [g, k / a, 1.0, k / a * (a * a - 1.0), 0.0],
            1.0 => [g / a.sqrt(), k, 1.0, k * (a - 1.0), a * a - 1.0],
            _ => [g * a.sqrt(), k, a * a, k * (1.0 - a) * a, 1.0 - a * a],
        });
    }
    all
}

fn compressor(controls: &Controls, owner: Owner, rate: f64) -> [f64; 5] {
    let logarithm = |control| controls.get(owner, control) * LN_10 / 20.0;
    let is_bypassed = controls.is_on(owner, Control::CompressorBypass);
    // The reduction must go as fast as the makeup does.
    let milliseconds = |control| if is_bypassed { 1.0 } else { controls.get(owner, control).abs() };
    let share = |control| -(-1000.0 / (milliseconds(control) * rate)).exp_m1();
    let on = f64::from(!is_bypassed);
    let slope = 1.0 - 1.0 / controls.get(owner, Control::Ratio);
    let makeup = logarithm(Control::Makeup);
    [logarithm(Control::Threshold), on * slope, on * makeup, share(Control::Attack), share(Control::Release)]
}

/// The gains to left and right. A mono signal keeps its power; a stereo one is balanced, and whole at the centre.
fn panned(pan: f64, side: Option<usize>) -> [f64; 2] {
    let [left, right] = [1.0 - pan, 1.0 + pan].map(|share| (share * FRAC_PI_4).sin());
    match side {
        None => [left, right],
        Some(0) => [if pan > 0.0 { left * SQRT_2 } else { 1.0 }, 0.0],
        Some(_) => [0.0, if pan < 0.0 { right * SQRT_2 } else { 1.0 }],
    }
}

fn level(controls: &Controls, owner: Owner) -> f64 {
    if controls.is_on(owner, Control::Mute) { 0.0 } else { amplitude(controls.get(owner, Control::Fader)) }
}

/// The outputs that also feed the main mix, each with its gains.
fn routes_to_main(console: &Console, controls: &Controls) -> Vec<(usize, [f64; 2])> {
    let mut routes = Vec::new();
    for bus in (1..=BUSES).filter(|&bus| controls.is_on(Owner::Bus(bus), Control::ToMain)) {
        let sides = if console.is_stereo(bus) { &[Some(0), Some(1)][..] } else { &[None] };
        let pan = controls.get(Owner::Bus(bus), Control::Pan);
        routes.extend(sides.iter().map(|&side| (output_of(bus) + side.unwrap_or(0), panned(pan, side))));
    }
    routes
}

/// The gain from a strip to each output.
fn sends(
    console: &Console,
    controls: &Controls,
    owner: Owner,
    side: Option<usize>,
    is_any_solo: bool,
    routes: &[(usize, [f64; 2])],
) -> [f64; OUTPUTS] {
    let mut gains = [0.0; OUTPUTS];
    if controls.is_on(owner, Control::Mute) {
        return gains;
    }
    let heard = f64::from(!is_any_solo || controls.is_on(owner, Control::Solo));
    let (fader, pan) = (heard * level(controls, owner), panned(controls.get(owner, Control::Pan), side));
    for bus in (1..=BUSES).filter(|&bus| controls.get(owner, Control::Send(bus)).is_finite()) {
        let tap = if controls.is_on(owner, Control::Pre(bus)) { 1.0 } else { fader };
        let gain = tap * amplitude(controls.get(owner, Control::Send(bus))) * level(controls, Owner::Bus(bus));
        if console.is_stereo(bus) {
            gains[output_of(bus)..][..2].copy_from_slice(&pan.map(|share| share * gain));
        } else {
            gains[output_of(bus)] = if side.is_some() { gain * FRAC_1_SQRT_2 } else { gain };
        }
    }
    for main in 0..2 {
        let direct = controls.get(owner, Control::ToMain) * fader * pan[main];
        let through_buses: f64 = routes.iter().map(|&(output, pan)| gains[output] * pan[main]).sum();
        gains[main] = (direct + heard * through_buses) * level(controls, Owner::Main);
    }
    gains.map(|gain| if gain < 1e-10 { 0.0 } else { gain })
}
