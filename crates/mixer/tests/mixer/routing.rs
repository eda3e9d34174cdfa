//! What reaches each output.

use std::f32::consts::FRAC_1_SQRT_2 as HALF_POWER;

use loopcast_formats::wav::Reader;

use crate::{Frame, LEFT, RIGHT, Studio, assert_near, bus, column, peak};

/// In dB.
const HALF: &str = "-6.020599913";

/// The first frame of a console on steady stems: `1.wav` is 0.1, `2.wav` is 0.2, and `pair.wav` is 0.3 and 0.4.
fn mixed(console: &str) -> Frame {
    let studio = Studio::new();
    studio.stem("1.wav", 1, &[0.1]);
    studio.stem("2.wav", 1, &[0.2]);
    studio.stem("pair.wav", 2, &[0.3, 0.4]);
    studio.render(&console.replace("; ", "\n").replace("HALF", HALF))[0]
}

#[test]
fn pan_keeps_the_power_of_a_mono_channel_and_balances_a_stereo_one() {
    let main = |input, pan| mixed(&format!("[channel.1]; input = '{input}'; pan = {pan}"))[..2].to_vec();
    assert_near(&main("1.wav", -1.0), &[0.1, 0.0]);
    assert_near(&main("1.wav", 0.0), &[0.1 * HALF_POWER; 2]);
    assert_near(&main("1.wav", 0.5), &[0.038_268_3, 0.092_388]);
    assert_near(&main("pair.wav", 0.0), &[0.3, 0.4]);
    assert_near(&main("pair.wav", 1.0), &[0.0, 0.4]);
}

#[test]
fn trim_polarity_and_faders_multiply() {
    let left = |keys| mixed(&format!("[channel.1]; pan = -1; {keys}"))[LEFT];
    let found = [
        left("input = '2.wav'; trim = 20; fader = HALF"),
        left("input = '2.wav'; invert = true; [main]; fader = HALF"),
        left("input = '2.wav'; fader = -inf"),
        left("input = { from = 'pair.wav', channel = 2, trim = HALF, invert = true }; invert = true"),
    ];
    assert_near(&found, &[1.0, -0.1, 0.0, 0.2]);
}

#[test]
fn mute_silences_all_and_solo_spares_sends_before_the_fader() {
    let heard = |keys| {
        let all = "[channel.1-2]; input = '{n}.wav'; pan = -1; send.1 = 0; send.2 = { level = 0, pre = true }";
        let frame = mixed(&format!("{all}; {keys}"));
        [frame[LEFT], frame[bus(1)], frame[bus(2)]]
    };
    assert_near(&heard(""), &[0.3; 3]);
    assert_near(&heard("[channel.1]; mute = true"), &[0.2; 3]);
    assert_near(&heard("[channel.1]; solo = true"), &[0.1, 0.1, 0.3]);
    assert_near(&heard("solo = true"), &[0.3; 3]);
    assert_near(&heard("[channel.2]; fader = HALF"), &[0.2, 0.2, 0.3]);
    assert_near(&heard("[main]; mute = true; [bus.2]; mute = true"), &[0.0, 0.3, 0.0]);
}

#[test]
fn each_of_16_buses_has_its_own_send() {
    let sends: String = (1..=16).map(|bus| format!("; send.{bus} = -{bus}")).collect();
    let wanted: Vec<_> = (1..=16).map(|bus| 0.1 * 10_f32.powf(-bus as f32 / 20.0)).collect();
    assert_near(&mixed(&format!("[channel.1]; input = '1.wav'{sends}"))[bus(1)..], &wanted);
}

#[test]
fn a_stereo_bus_follows_the_pan_and_can_feed_the_main_mix() {
    let frame = mixed(
        "[bus.3]; name = 'drums'; stereo = true; main = true; fader = HALF; \
         [channel.1]; input = '2.wav'; pan = 1; main = false; send.drums = 0",
    );
    assert_near(&[LEFT, RIGHT, bus(3), bus(4)].map(|it| frame[it]), &[0.0, 0.1, 0.0, 0.1]);
}

#[test]
fn stems_may_differ_in_length_and_channels() {
    let studio = Studio::new();
    studio.stem("mono.wav", 1, &[0.5; 3]);
    studio.stem("stereo.wav", 2, &[0.1, 0.2].repeat(1001));
    studio.stem("three.wav", 3, &[0.01, 0.02, 0.03].repeat(300));
    studio.stem("empty.wav", 1, &[]);
    let mut session = studio.start(
        "[channel.1]\ninput = 'mono.wav'\npan = -1\n[channel.2]\ninput = 'stereo.wav'\n\
         [channel.3]\ninput = 'three.wav'\npan = 1\n[channel.4]\ninput = 'empty.wav'\n\
         [main]\noutput = ['mix.wav', { to = 'cd.wav', bits = 16 }]",
    );
    let mix = session.run(usize::MAX);
    assert_eq!(mix.len(), 1001);
    assert_near(&[2, 3, 300, 1000].map(|at| &mix[at][..2]).concat(), &[0.6, 0.26, 0.1, 0.26, 0.1, 0.2, 0.1, 0.2]);
    assert!(session.finish().notes[0].contains("channel 3 sums the 3 channels of"));
    for (name, bits) in [("mix.wav", None), ("cd.wav", Some(16))] {
        let file = Reader::new(std::fs::File::open(studio.path(name)).unwrap()).unwrap();
        assert_eq!((file.channels, file.frames, file.rate, file.integer_bits()), (2, 1001, 48_000, bits));
    }
}

#[test]
fn stems_of_different_rates_are_refused_by_name() {
    let studio = Studio::new();
    studio.stem("a.wav", 1, &[0.0]);
    studio.stem_at(44_100, "b.wav", 1, &[0.0]);
    let console = "[channel.1]\ninput = 'a.wav'\n[channel.2]\ninput = 'b.wav'";
    studio.refuses(console, &["console.toml:5:", "b.wav is at 44100 Hz", "a.wav is at 48000 Hz"]);
    studio.refuses(&format!("rate = 96000\n{console}"), &["console.toml:4:", "a.wav is at 48000 Hz", "96000"]);
}

#[test]
fn every_input_of_300_channels_reaches_the_mix() {
    const CHANNELS: usize = 300;
    let studio = Studio::new();
    // Each input has a frame to itself, and a level of its own.
    let level = |frame: usize| (frame + 1) as f32 / 4096.0;
    for input in 0..7 {
        let mut samples = vec![0.0; 7 * CHANNELS * CHANNELS];
        (0..CHANNELS).for_each(|at| samples[(7 * at + input) * CHANNELS + at] = level(7 * at + input));
        studio.stem(&format!("{input}.wav"), CHANNELS, &samples);
    }
    let inputs: Vec<_> = (0..7).map(|input| format!("{input}.wav")).collect();
    let mix = studio.render(&format!("[channel.1-300]\ninput = {inputs:?}\npan = -1\n[channel.300]\nsend.16 = 0"));
    assert_near(&column(&mix, LEFT), &(0..7 * CHANNELS).map(level).collect::<Vec<_>>());
    assert_eq!(column(&mix, bus(16)).iter().position(|&it| it != 0.0), Some(7 * 299));
}

#[test]
fn test_signals_do_not_depend_on_the_block() {
    let console = "[channel.1-2]\ninput = 'test:noise'\n[channel.1]\nsend.1 = 0\n[channel.2]\nsend.2 = 0\n\
                   [channel.3]\ninput = 'test:12000'\nsend.3 = 0";
    let [small, large] = [1, 500].map(|block| Studio::new().start(&format!("block = {block}\n{console}")).run(1000));
    assert!(small == large && column(&small, bus(1)) != column(&small, bus(2)));
    assert!((0.09..=0.1).contains(&peak(&column(&small, bus(1)))));
    assert_near(&column(&small[996..], bus(3)), &[0.0, 0.1, 0.0, -0.1]);
}
