//! Filters, the compressor, and input that is no sound.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use crate::{RATE, Studio, bus, column, decibels, peak};

/// A biquad's numerator and denominator, by the formulae of Robert Bristow-Johnson's Audio EQ Cookbook.
fn textbook(kind: &str, turn: f64, gain: f64, q: f64) -> [[f64; 3]; 2] {
    let (a, cos, alpha) = (10_f64.powf(gain / 40.0), turn.cos(), turn.sin() / (2.0 * q));
    let shelf = |sign: f64| {
        let (cos, edge) = (sign * cos, 2.0 * a.sqrt() * alpha);
        let (top, bottom) = (a + 1.0 - (a - 1.0) * cos, a + 1.0 + (a - 1.0) * cos);
        [
            [a * (top + edge), sign * 2.0 * a * (a - 1.0 - (a + 1.0) * cos), a * (top - edge)],
            [bottom + edge, sign * -2.0 * (a - 1.0 + (a + 1.0) * cos), bottom - edge],
        ]
    };
    match kind {
        "highpass" => [[0.5, -1.0, 0.5].map(|it| it * (1.0 + cos)), [1.0 + alpha, -2.0 * cos, 1.0 - alpha]],
        "bell" => [[1.0 + alpha * a, -2.0 * cos, 1.0 - alpha * a], [1.0 + alpha / a, -2.0 * cos, 1.0 - alpha / a]],
        "low-shelf" => shelf(1.0),
        _ => shelf(-1.0),
    }
}

/// The gain in dB of an impulse response, at so many radians a frame.
fn gain_at(response: impl Iterator<Item = f64>, turn: f64) -> f64 {
    let (step, mut phase, mut sum) = (turn.sin_cos(), (0.0, 1.0), (0.0, 0.0));
    for sample in response {
        sum = (sum.0 + sample * phase.0, sum.1 + sample * phase.1);
        phase = (phase.0 * step.1 + phase.1 * step.0, phase.1 * step.1 - phase.0 * step.0);
    }
    decibels(sum.0.hypot(sum.1))
}

#[test]
fn filters_match_their_textbook_responses_within_a_tenth_of_a_decibel() {
    type Filter = (&'static str, f64, f64, f64);
    let highpass = |frequency| ("highpass", frequency, 0.0, FRAC_1_SQRT_2);
    let strips: [&[Filter]; 14] = [
        &[highpass(20.0)],
        &[highpass(120.0)],
        &[highpass(5000.0)],
        &[("bell", 20.0, 12.0, 1.0)],
        &[("bell", 1000.0, -30.0, 0.1)],
        &[("bell", 1000.0, 30.0, 30.0)],
        &[("bell", 50.0, -24.0, 10.0)],
        &[("bell", 19_000.0, 9.0, 2.0)],
        &[("low-shelf", 30.0, 15.0, 0.7)],
        &[("low-shelf", 400.0, -18.0, 2.0)],
        &[("high-shelf", 12_000.0, 6.0, 0.7)],
        &[("high-shelf", 200.0, -30.0, 0.4)],
        &[("high-shelf", 3000.0, 0.0, 5.0)],
        &[
            highpass(80.0),
            ("low-shelf", 150.0, 3.0, 0.7),
            ("bell", 700.0, -5.0, 3.0),
            ("bell", 3000.0, 4.0, 1.0),
            ("high-shelf", 9000.0, -2.0, 0.7),
        ],
    ];
    let mut text = "block = 32\n".to_string();
    for (filters, n) in strips.iter().zip(1..) {
        text += &format!("[channel.{n}]\ninput = 'click.wav'\nsend.{n} = 0\n");
        for (at, (kind, frequency, gain, q)) in filters.iter().enumerate() {
            text += &match (*kind, (at + n) % 4 + 1) {
                ("highpass", _) => format!("highpass = {frequency}\n"),
                (_, band) => {
                    format!("eq.{band} = {{ type = '{kind}', frequency = {frequency}, gain = {gain}, q = {q} }}\n")
                }
            };
        }
    }
    for rate in [44_100, 96_000] {
        let (studio, mut click) = (Studio::new(), vec![0.0; 3 * rate]);
        click[0] = 1.0;
        studio.stem_at(rate, "click.wav", 1, &click);
        let mix = studio.render(&text);
        for (filters, n) in strips.iter().zip(1..) {
            let (response, turn) = (column(&mix, bus(n)), |frequency: f64| TAU * frequency / rate as f64);
            let thirds = (0..=30).map(|step| 20.0 * 10_f64.powf(f64::from(step) / 10.0));
            for frequency in thirds.chain(filters.iter().map(|it| it.1)) {
                let own = |&(kind, centre, gain, q): &Filter| {
                    let [top, bottom] = textbook(kind, turn(centre), gain, q);
                    gain_at(top.into_iter(), turn(frequency)) - gain_at(bottom.into_iter(), turn(frequency))
                };
                let wanted: f64 = filters.iter().map(own).sum();
                let found = gain_at(response.iter().map(|&it| it.into()), turn(frequency));
                assert!((found - wanted).abs() < 0.1, "{filters:?} at {frequency} of {rate} Hz: {found}, not {wanted}");
            }
        }
    }
}

/// A square wave, whose level is the same in every frame.
fn square(level: f32, frames: usize) -> impl Iterator<Item = f32> {
    (0..frames).map(move |frame| if frame % 2 == 0 { 1.0 } else { -1.0 } * 10_f32.powf(level / 20.0))
}

#[test]
fn the_compressor_follows_its_curve() {
    let studio = Studio::new();
    studio.stem("a.wav", 1, &square(0.0, RATE / 2).collect::<Vec<_>>());
    let cases = [
        (-30, "threshold = -20, ratio = 4", -30.0),
        (-8, "threshold = -20, ratio = 4", -17.0),
        (0, "threshold = -20, ratio = 2, makeup = 6", -4.0),
        (10, "threshold = -40, ratio = inf, attack = 0", -40.0),
        (-50, "threshold = -60, ratio = 5, makeup = 40", -18.0),
        (-8, "threshold = -20, ratio = 4, makeup = 6, bypass = true", -8.0),
    ];
    let table = |((level, keys, _), n)| {
        format!("[channel.{n}]\ninput = 'a.wav'\ntrim = {level}\ncompressor = {{ {keys} }}\nsend.{n} = 0\n")
    };
    let last = *studio.render(&cases.into_iter().zip(1..).map(table).collect::<String>()).last().unwrap();
    for ((level, keys, wanted), n) in cases.into_iter().zip(1..) {
        assert!((decibels(last[bus(n)]) - wanted).abs() < 0.1, "{level} dB, {keys}: {}", decibels(last[bus(n)]));
    }
}

#[test]
fn attack_and_release_are_time_constants() {
    let studio = Studio::new();
    studio.stem("a.wav", 1, &square(0.0, RATE).chain(square(-40.0, RATE)).collect::<Vec<_>>());
    let mut session = studio.start(
        "[channel.1]\ninput = 'a.wav'\nsend.1 = 0\ncompressor = { threshold = -20, ratio = 2, attack = 2, release = 200 }",
    );
    let mut mix = session.run(RATE / 2);
    assert!((session.desk.meters().channels[0].reduction - 10.0).abs() < 0.1);
    mix.extend(session.run(usize::MAX));
    let level = |milliseconds: usize| decibels(mix[milliseconds * RATE / 1000 - 1][bus(1)]);
    let left = (-1_f64).exp();
    assert!((level(2) + 10.0 * (1.0 - left)).abs() < 0.1, "{}", level(2));
    assert!((level(1200) + 40.0 + 10.0 * left).abs() < 0.1, "{}", level(1200));
}

#[test]
fn a_sample_that_is_no_number_is_silenced_and_counted() {
    let (studio, clean) = (Studio::new(), square(-6.0, 4000).collect::<Vec<_>>());
    let (mut spoilt, mut silenced) = (clean.clone(), clean.clone());
    for (frame, sample) in [(100, f32::NAN), (300, f32::INFINITY), (301, -f32::MAX), (900, 1e20)] {
        (spoilt[frame], silenced[frame]) = (sample, 0.0);
    }
    studio.stem("b.wav", 1, &clean);
    let console = "[channel.1]\ninput = 'a.wav'\n[channel.2]\ninput = 'b.wav'\n\
                   [channel.all]\nhighpass = 80\neq.1.gain = 6\ncompressor = { threshold = -20, ratio = 3 }\nsend.1 = 0";
    studio.stem("a.wav", 1, &silenced);
    let wanted = studio.render(console);
    studio.stem("a.wav", 1, &spoilt);
    let mut session = studio.start(console);
    assert!(session.run(usize::MAX) == wanted && peak(&column(&wanted[3000..], bus(1))) > 0.1);
    assert_eq!(session.desk.meters().channels.iter().map(|it| it.faults).collect::<Vec<_>>(), [4, 0]);
}

#[test]
fn a_decay_leaves_no_subnormal_in_the_state() {
    let (studio, mut click) = (Studio::new(), vec![0.0; 4 * RATE]);
    click[0] = 1.0;
    studio.stem("a.wav", 1, &click);
    let console = "[channel.1-4]\ninput = 'a.wav'\nhighpass = 300\ncompressor = { threshold = -40, ratio = 4, release = 5 }\n\
                   eq = [{ gain = 6 }, { gain = -9, q = 8 }, { type = 'low-shelf', gain = 3 }, { frequency = 20000 }]";
    let (mixer, names) = (studio.mixer(console).unwrap(), ["band", "low", "held", "reduction", "signal", "meter"]);
    let positions = names.map(|name| mixer.setup.position(name).unwrap());
    let mut session = studio.start(console);
    for _ in 0..4 * RATE / 256 {
        let mix = session.run(256);
        assert!(!mix.as_flattened().iter().any(|it| it.is_subnormal()));
        for (position, name) in positions.into_iter().zip(names) {
            let state: &[f32] = bytemuck::cast_slice(session.block.arrays().engine().array(position, 0));
            assert!(!state.iter().any(|it| it.is_subnormal()), "`{name}` is {state:?}");
        }
    }
}
