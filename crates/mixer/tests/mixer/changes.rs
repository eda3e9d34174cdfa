//! Controls that move while the mixer runs.

use loopcast_formats::Value;
use loopcast_stream::osc::Message;

use crate::{LEFT, RATE, Session, Studio, assert_near, assert_says, bus, column, decibels, peak};

pub fn message(address: &str, value: f64) -> Message {
    Message { address: address.into(), values: vec![Value::Double(value)], texts: Vec::new() }
}

impl Session {
    pub fn set(&self, address: &str, value: f64) {
        self.desk.obey(&[message(address, value)]).unwrap();
        self.desk.publish().unwrap();
    }

    fn edit(&self, text: &str) -> anyhow::Result<()> {
        self.desk.edit(format!("version = 1\n{text}"))?;
        Ok(self.desk.publish()?)
    }

    /// The level of the left side, once all has stopped gliding.
    fn settled(&mut self) -> f32 {
        self.run(RATE / 2);
        peak(&column(&self.run(RATE / 10), LEFT))
    }
}

#[test]
fn no_control_clicks() {
    let studio = Studio::new();
    studio.write(
        "gain.c",
        "void gain(int frames, float x[frames], float by) { for (int t = 0; t < frames; t++) x[t] *= by; }",
    );
    let moves = [
        ("/channel/1/fader", -40.0, 0.0),
        ("/channel/1/mute", 1.0, 0.0),
        ("/channel/2/solo", 1.0, 0.0),
        ("/channel/1/pan", 1.0, 0.0),
        ("/channel/1/trim", 20.0, 0.0),
        ("/channel/1/invert", 1.0, 0.0),
        ("/channel/1/input/1/trim", -20.0, 0.0),
        ("/channel/1/highpass", 2000.0, 0.0),
        ("/channel/1/eq/1/gain", -18.0, 6.0),
        ("/channel/1/eq/1/frequency", 15_000.0, 120.0),
        ("/channel/1/eq/1/q", 20.0, 0.7),
        ("/channel/1/eq/1/type", 2.0, 0.0),
        ("/channel/1/eq/1/bypass", 1.0, 0.0),
        ("/channel/1/compressor/threshold", -60.0, 0.0),
        ("/channel/1/compressor/makeup", 12.0, 0.0),
        ("/channel/1/parameters/by", 0.0, 1.0),
        ("/channel/1/send/1", 0.0, -20.0),
        ("/bus/1/fader", 20.0, 0.0),
        ("/main/mute", 1.0, 0.0),
    ];
    for block in [32, 256] {
        let mut session = studio.start(&format!(
            "block = {block}\n[bus.1]\nmain = true\n[channel.2]\n[channel.1]\ninput = 'test:101'\nsend.1 = -20\n\
             eq.1 = {{ frequency = 120, gain = 6, q = 0.7 }}\ncompressor.ratio = 4\ninsert = 'gain.c'\nparameters.by = 1"
        ));
        let mut sound = column(&session.run(RATE / 2), LEFT);
        for (address, value) in moves.into_iter().flat_map(|(address, to, back)| [(address, to), (address, back)]) {
            // The worst moment for a jump is near a crest.
            let level = peak(&sound[sound.len() - 500..]);
            while sound.last().unwrap().abs() < 0.8 * level {
                sound.extend(column(&session.run(1), LEFT));
            }
            let mut sound_before = sound.split_off(sound.len() - 500);
            session.set(address, value);
            sound_before.extend(column(&session.run(RATE), LEFT));
            sound = sound_before;
            let bends: Vec<_> = sound.windows(3).map(|it| it[0] - 2.0 * it[1] + it[2]).collect();
            assert!(
                peak(&bends) < 0.01 * peak(&sound),
                "{address} {value} at {block}: {}",
                peak(&bends) / peak(&sound)
            );
            let has_moved = (peak(&sound[sound.len() - 500..]) / level - 1.0).abs() > 0.1;
            assert!(has_moved || address.ends_with("invert"), "{address} {value} did nothing");
        }
    }
}

#[test]
fn moves_that_cancel_give_no_burst_and_no_hole() {
    for block in [32, 256] {
        let mut session = Studio::new().start(&format!("block = {block}\n{TONE}"));
        for moves in [
            &[("trim", 40.0), ("fader", -40.0)][..],
            &[("trim", 0.0), ("fader", 0.0)],
            &[("compressor/makeup", 40.0), ("fader", -40.0)],
            &[("compressor/makeup", 0.0), ("fader", 0.0)],
        ] {
            moves.iter().for_each(|(key, value)| session.set(&format!("/channel/1/{key}"), *value));
            let highest = decibels(peak(&column(&session.run(RATE / 2), LEFT)));
            assert!(highest < -20.0 + 6.0, "{moves:?} at {block}: {highest}");
        }
        let squeezed = "compressor = { threshold = -40, ratio = inf, release = 5000, makeup = 20 }";
        session.edit(&format!("block = {block}\n{TONE}{squeezed}")).unwrap();
        session.run(RATE / 2);
        session.set("/channel/1/compressor/bypass", 1.0);
        session.run(RATE / 10);
        let level = decibels(peak(&column(&session.run(100), LEFT)));
        assert!((level + 20.0).abs() < 0.1, "{level}");
    }
}

const TONE: &str = "[channel.1]\nname = 'tone'\ninput = 'test:12000'\npan = -1\n";

#[test]
fn an_edit_moves_only_what_it_changes() {
    let mut session = Studio::new().start(&format!("{TONE}fader = -20\n"));
    session.set("/channel/tone/trim", 20.0);
    let mut levels = vec![session.settled()];
    for keys in ["fader = -20\n# a remark", "fader = 0", "mute = true", "", "trim = -20"] {
        session.edit(&format!("{TONE}{keys}")).unwrap();
        levels.push(session.settled());
    }
    assert_near(&levels, &[0.1, 0.1, 1.0, 0.0, 1.0, 0.01]);
}

#[test]
fn a_wrong_edit_leaves_the_old_settings_in_force() {
    let mut session = Studio::new().start(TONE);
    for (rest, parts) in [
        ("fadr = 3", &["console.toml:7:", "did you mean `fader`?"][..]),
        ("fader = ", &["console.toml:7:", "not TOML"]),
        ("parameters.level = 1", &["console.toml:7:", "has no insert"]),
        ("[channel.2]", &["console.toml:7:", "adds channel 2", "start the mixer again"]),
    ] {
        let error = session.edit(&format!("{TONE}mute = true\n{rest}")).unwrap_err();
        assert_says(&error.to_string(), parts);
    }
    session.desk.publish().unwrap();
    assert_near(&[session.settled()], &[0.1]);
}

#[test]
fn a_bundle_with_a_wrong_message_changes_nothing() {
    let mut session = Studio::new().start(TONE);
    for (address, value, reason) in [
        ("/channel/2/fader", 0.0, "no channel `2`"),
        ("/channel/1/fader", f64::NAN, "must be a number"),
        ("/channel/1/pan", 2.0, "from -1 to 1"),
        ("/channel/1/eq/5/gain", 0.0, "no band `5`"),
        ("/channel/1/insert", 0.0, "cannot change"),
        ("/channel/1", 0.0, "needs one of the keys"),
        ("/bus/17/fader", 0.0, "no bus 17"),
        ("", 0.0, "begins with /channel/N"),
    ] {
        let error = session.desk.obey(&[message("/main/mute", 1.0), message(address, value)]).unwrap_err();
        assert_says(&error.to_string(), &[address, reason]);
    }
    session.set("/channel/all/send/2", 0.0);
    assert_near(&[session.settled(), peak(&column(&session.run(4), bus(2)))], &[0.1; 2]);
    let meters = session.desk.meters();
    assert_near(&[&meters.channels[0], &meters.buses[0], &meters.main].map(|it| (it.peak / 100.0) as f32), &[-0.2; 3]);
}
