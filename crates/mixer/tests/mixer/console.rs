//! The console file.

use std::fs;

use loopcast_mixer::Console;

use crate::inserts::ECHO;
use crate::{LEFT, RATE, RIGHT, Studio, assert_says, bus, column, decibels, peak};

#[test]
fn a_stored_file_of_version_1_mixes_as_it_always_has() {
    let studio = Studio::new();
    let tone = |at: usize| (std::f32::consts::TAU * (at / 2 % 48) as f32 / 48.0).sin() * [0.5, 0.25][at % 2];
    studio.stem("pair.wav", 2, &(0..2 * RATE).map(tone).collect::<Vec<_>>());
    studio.write("echo.c", ECHO);
    let mut session = studio.start(&include_str!("version-1.toml").replace("version = 1", ""));
    let mix = session.run(usize::MAX);
    let levels = [LEFT, RIGHT, bus(1), bus(2), bus(3), bus(4)].map(|it| decibels(peak(&column(&mix[RATE / 2..], it))));
    assert_eq!(format!("{levels:.1?}"), "[-19.7, -23.0, -16.0, -19.3, -28.9, -inf]");
    session.finish();
    assert!(["mix.wav", "cd.wav", "wedge03.wav", "wedge04.wav"].iter().all(|name| studio.path(name).exists()));
}

#[test]
fn a_mistake_is_named_by_its_line() {
    let studio = Studio::new();
    studio.stem("a.wav", 1, &[0.0]);
    for (last, reason) in [
        ("fader = \"loud\"", "`fader` must be a number from -inf to 20 (dB), not the text \"loud\""),
        ("fader = 21", "not 21"),
        ("fader = nan", "not NaN"),
        ("fader = -3,5", "not TOML"),
        ("fader = [1, 2]", "takes one value"),
        ("mute = 'yes'", "true or false"),
        ("name = 'again'", "duplicate key"),
        ("high_pass = 80", "did you mean `highpass`?"),
        ("eq = [{}, {}, {}, {}, { gain = 1 }]", "no band `5`"),
        ("eq.1.type = 'notch'", "\"low-shelf\""),
        ("compressor.ratio = 0.5", "from 1 to inf"),
        ("eq.9 = {}", "no band `9`"),
        ("send.nowhere = {}", "no bus `nowhere`"),
        ("compressor.knee = []", "`knee`"),
        ("send.17 = 0", "no bus 17"),
        ("send.reverb = 0", "no bus `reverb`"),
        ("input = ['a.wav', 'a.wav', 'a.wav', 'a.wav', 'a.wav', 'a.wav', 'a.wav', 'a.wav']", "no input `8`"),
        ("input = 'absent.wav'", "absent.wav"),
        ("input = 'console.toml'", "not a WAV file"),
        ("input = '{x}.wav'", "a brace must begin"),
        ("input = \"stems\\new.wav\"", "backslash"),
        ("input = 'test:pink'", "test:noise"),
        ("input = { from = 'a.wav', channel = 2 }", "has no channel 2"),
        ("[channel.0]", "from 1 to 4096"),
        ("[channel.9-2]", "lower number"),
        ("[channel.kick]", "goes by its number"),
        ("[bus.16]\tstereo = true", "not TOML"),
        ("[chanel.2]", "did you mean `channel`?"),
    ] {
        studio.refuses(&format!("[channel.1]\nname = 'one'\n{last}"), &["console.toml:4:", reason]);
    }
    for (output, reason) in [
        ("'a.wav'", "cannot write over its source"),
        ("'mix.mp3'", "no sink"),
        ("['mix.wav', 'mix.wav']", "two outputs"),
        ("{ to = 'mix.wav', bits = 20 }", "16, 24 or 32"),
        ("'jack:system:playback_1'", "in pairs"),
    ] {
        studio.refuses(&format!("channel.1.input = 'a.wav'\n[main]\noutput = {output}"), &["console.toml:4:", reason]);
    }
}

#[test]
fn the_version_is_required_and_a_newer_one_is_refused() {
    let refusal = |text: &str| Console::parse("c.toml".as_ref(), text.into()).unwrap_err().to_string();
    assert_says(&refusal("[channel.1]"), &["c.toml:1:", "version = 1"]);
    assert_says(&refusal("\nversion = 2\nnovelty = true"), &["c.toml:2:", "needs a newer loopcast"]);
    assert_says(&refusal("version = 1"), &["no channels"]);
    assert_says(&refusal(&format!("version = 1\nx = {}", "[".repeat(100_000))), &["c.toml:2:"]);
}

#[test]
fn a_file_may_be_saved_as_windows_saves_it() {
    let (studio, text) = (Studio::new(), "\u{feff}version = 1\r\n[channel.1]\r\nname = 'Flöte'\r\nfader = 99\r\n");
    for bytes in [text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()] {
        fs::write(studio.path("c.toml"), bytes).unwrap();
        assert_says(&Console::read(&studio.path("c.toml")).unwrap_err().to_string(), &["c.toml:4:", "not 99"]);
    }
}
