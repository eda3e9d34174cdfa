//! `loopcast mix`. What it does to the sound is tested in `crates/mixer`.

use std::fs::{self, File};
use std::net::UdpSocket;
use std::process::{Child, Command, Stdio};

use loopcast_formats::wav::Reader;
use serde_json::Value;

use crate::jackd::{Server, sample, signal, wait_until};
use crate::{Folder, assert_says, fails, succeeds};

const TONE: &str = "version = 1\nmain.output = 'mix.wav'\n[channel.1]\nname = 'tone'\ninput = 'test:12000'\npan = -1\n";

fn with_console(text: &str) -> Folder {
    let folder = Folder::with("");
    folder.write("console.toml", text);
    folder
}

/// A mixer that is running, with its notes in a file.
struct Live<'a> {
    process: Child,
    folder: &'a Folder,
}

impl<'a> Live<'a> {
    fn start(folder: &'a Folder, command: &mut Command) -> Self {
        let [report, notes] = ["report", "notes"].map(|name| File::create(folder.path(name)).unwrap());
        Self { process: command.stdin(Stdio::null()).stdout(report).stderr(notes).spawn().unwrap(), folder }
    }

    /// Waits for some words, and gives the rest of their line.
    fn says(&mut self, words: &str) -> String {
        let notes = || String::from_utf8_lossy(&self.folder.read("notes")).into_owned();
        let rest = || Some(notes().split_once(words)?.1.split_once('\n')?.0.to_string());
        wait_until(words, || {
            assert_eq!(self.process.try_wait().unwrap(), None, "{}", notes());
            rest().is_some()
        });
        rest().unwrap()
    }

    /// Waits until the left side of the float WAV file that is being written ends at this peak.
    fn reaches(&self, level: f32) {
        wait_until(&format!("the mix is at {level}"), || {
            let files = self.folder.names().into_iter().map(|name| self.folder.read(&name));
            files.filter(|bytes| bytes.starts_with(b"RIFF")).any(|bytes| {
                let last = bytes.rchunks_exact(4).take(8).map(|it| f32::from_le_bytes(it.try_into().unwrap()).abs());
                (last.fold(0.0, f32::max) / level - 1.0).abs() < 1e-4
            })
        });
    }

    fn interrupt(mut self) -> Value {
        signal(&self.process, "INT");
        wait_until("the mixer has ended", || self.process.try_wait().unwrap().is_some());
        assert_eq!(self.process.wait().unwrap().code(), Some(0), "{}", self.folder.lines("notes"));
        serde_json::from_slice(&self.folder.read("report")).unwrap()
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn osc(address: &str, value: f32) -> Vec<u8> {
    [address.as_bytes(), &[0; 4][address.len() % 4..], b",f\0\0", &value.to_be_bytes()].concat()
}

#[test]
fn more_stems_than_the_usual_limit_of_files_are_rendered() {
    let folder = with_console(TONE);
    folder.ok("mix console.toml --seconds 0.1");
    (1..=100).for_each(|n| _ = fs::copy(folder.path("mix.wav"), folder.path(&format!("{n:03}.wav"))).unwrap());
    folder.write("all.toml", "version = 1\nmain.output = 'all.wav'\n[channel.1-100]\ninput = '{n:03}.wav'\n");
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -Sn 64 && exec "$0" mix all.toml --json"#, env!("CARGO_BIN_EXE_loopcast")]);
    limited.envs(folder.command("").get_envs().filter_map(|(name, value)| Some((name, value?))));
    let report: Value = serde_json::from_str(&succeeds(limited.current_dir(folder.path("")))).unwrap();
    assert_eq!((&report["frames"], &report["meters"]["channels"][99]["name"]), (&4800.into(), &"100".into()));
    assert!((report["meters"]["main"]["peak"].as_f64().unwrap() - 20.0).abs() < 0.001);
    assert_says(&report["notes"].to_string(), &["the main mix peaked at +20.0 dB"]);
}

#[test]
fn a_mix_that_cannot_start_leaves_no_file() {
    let folder = with_console(TONE);
    folder.fails("mix console.toml", 2, &["--seconds"]);
    folder.fails("mix absent.toml", 1, &["cannot read absent.toml"]);
    folder.write("console.toml", format!("{TONE}fader = 30"));
    folder.fails("mix console.toml --seconds 1", 1, &["console.toml:7:", "fader = 30"]);
}

#[test]
fn the_example_and_the_soak_console_run() {
    let (folder, root) = (Folder::with(""), format!("{}/../..", env!("CARGO_MANIFEST_DIR")));
    for file in ["examples/mixer/console.toml", "examples/mixer/drive.c", "benches/mixer/soak.toml"] {
        fs::copy(format!("{root}/{file}"), folder.path(file.rsplit('/').next().unwrap())).unwrap();
    }
    for (words, channels) in [("console.toml", 4), ("soak.toml --paced", 256)] {
        let meters = &folder.json(&format!("mix {words} --seconds 0.1"))["meters"];
        assert_eq!(meters["channels"].as_array().unwrap().len(), channels);
        assert!((-30.0..0.0).contains(&meters["main"]["peak"].as_f64().unwrap()), "{meters}");
    }
}

#[test]
fn a_live_mix_follows_osc_and_its_file_until_it_is_interrupted() {
    let folder = with_console(TONE);
    let mut live = Live::start(&folder, &mut folder.command("mix console.toml --paced --osc 0 --json"));
    let address = live.says("listening for OSC on ");
    assert!(address.starts_with("127.0.0.1:"));
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    live.reaches(0.1);
    socket.send_to(&osc("/channel/tone/fader", -20.0), &address).unwrap();
    live.reaches(0.01);
    socket.send_to(&osc("/channel/9/fader", 0.0), &address).unwrap();
    live.says("there is no channel `9`");

    folder.write("console.toml", format!("{TONE}trim = -20\n"));
    live.reaches(0.001);
    folder.write("console.toml", format!("{TONE}mute = true\nfader = 'up'\n"));
    assert_says(&live.says("the old settings stay in force"), &["console.toml:8:"]);
    socket.send_to(&osc("/main/fader", -20.0), &address).unwrap();
    live.reaches(0.0001);

    let report = live.interrupt();
    assert_eq!(report["frames"], Reader::new(File::open(folder.path("mix.wav")).unwrap()).unwrap().frames);
}

#[test]
fn a_terminal_shows_meters() {
    let folder = with_console(TONE);
    let mut script = Command::new("script");
    script.args(["-qefc", r#"stty cols 80 rows 24; exec "$PROGRAM" mix console.toml --paced"#, "notes"]);
    script.envs(folder.command("").get_envs().filter_map(|(name, value)| Some((name, value?))));
    script.env("PROGRAM", env!("CARGO_BIN_EXE_loopcast")).env("TERM", "xterm").env("SHELL", "/bin/sh");
    let live = Live::start(&folder, script.current_dir(folder.path("")));
    let shown = || String::from_utf8_lossy(&folder.read("notes")).into_owned();
    wait_until("the meters are drawn", || shown().contains("     1 tone         ██████████████······ -20"));
    drop(live);
}

#[test]
fn it_is_a_jack_client_with_256_inputs() {
    let server = Server::start(48_000, 256);
    let probe = server.probe(256, 3);
    let text = "version = 1\nclient = 'desk'\nmain.output = ['jack:sink:in_1', 'jack:sink:in_2']\n\
                bus.5.output = 'jack:sink:in_3'\n[channel.1-256]\ninput = 'jack:source:out_{n}'\n\
                [channel.1-128]\npan = -1\n[channel.129-256]\npan = 1\n[channel.256]\nsend.5 = 0\n";
    let folder = with_console(text);
    let live = Live::start(&folder, server.invite(&mut folder.command("mix console.toml --json")));
    probe.listen(4096);
    assert_eq!(server.list(&["desk:"]).lines().count(), 256 + 3);
    let recording = probe.recording();
    for (time, heard) in &recording[..4096] {
        let side = |first: usize| (first..first + 128).map(|channel| sample(*time, channel)).sum::<f32>();
        assert_eq!(heard[..], [side(0), side(128), sample(*time, 255)], "at {time}");
    }
    assert_says(live.interrupt()["clock"].as_str().unwrap(), &["JACK, as desk"]);

    for (wrong, parts) in [
        (text.replace("1-256", "1-257"), ["console.toml:6:", "source:out_257"]),
        (text.replace("client", "rate = 44100\nclient"), ["44100 Hz", "JACK"]),
    ] {
        folder.write("console.toml", wrong);
        fails(server.invite(&mut folder.command("mix console.toml")), 1, &parts);
    }
}
