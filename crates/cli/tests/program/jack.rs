//! `stream` with JACK's ports, on a server of its own.

use std::process::{Child, Command, Stdio};

use crate::jackd::{Probe, Server, sample, signal, wait_until};
use crate::{Folder, assert_says, fails};

const FUNCTIONS: &str = "#include <stdint.h>
    void gain(int frames, int channels, const float in[frames][channels], float out[frames][channels]) {
      for (int t = 0; t < frames; t++) for (int c = 0; c < channels; c++) out[t][c] = in[t][c] * (c % 3 + 1);
    }
    void planar(int frames, const double in[2][frames], int32_t out[2][frames]) {
      for (int c = 0; c < 2; c++) for (int t = 0; t < frames; t++) out[c][t] = in[c][t] * (c + 1) * 2147483648.0;
    }
    void facts(int frames, float rate, float out[frames][2]) {
      for (int t = 0; t < frames; t++) out[t][0] = frames, out[t][1] = rate;
    }
    void mono(int frames, float out[frames]) { for (int t = 0; t < frames; t++) out[t] = 0.5f; }
    void bytes(int frames, uint8_t out[frames]) { for (int t = 0; t < frames; t++) out[t] = 1; }
    void faulty(int frames, float out[frames], int count[1]) { out[0] = 100 / (5 - count[0]++); }";
const THROUGH: &str = "in=jack:source:out -o out=jack:sink:in";

/// `loopcast stream`, running.
struct Client(Option<Child>);

fn command(server: &Server, folder: &Folder, words: &str) -> Command {
    let mut command = folder.command(&format!("stream f.c --fn {words}"));
    server.invite(&mut command);
    command
}

impl Client {
    fn start(server: &Server, folder: &Folder, words: &str) -> Self {
        let mut command = command(server, folder, &format!("{words} --json"));
        Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    /// Its exit status, its report and its notes.
    fn end(mut self) -> (Option<i32>, serde_json::Value, String) {
        wait_until("the stream has ended", || self.0.as_mut().unwrap().try_wait().unwrap().is_some());
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        (output.status.code(), serde_json::from_slice(&output.stdout).expect(&said), said)
    }

    fn interrupt(self) -> (serde_json::Value, String) {
        signal(self.0.as_ref().unwrap(), "INT");
        let (status, report, said) = self.end();
        assert_eq!(status, Some(0), "{said}");
        (report, said)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|process| drop((process.kill(), process.wait())));
    }
}

/// What `gain` makes of the probe's frame.
fn gained(time: usize, channels: usize) -> Vec<f32> {
    (0..channels).map(|channel| sample(time, channel) * (channel % 3 + 1) as f32).collect()
}

#[track_caller]
fn assert_late_by(recording: &[(usize, Vec<f32>)], latency: usize) {
    assert!(!recording.is_empty());
    for (time, samples) in recording {
        assert_eq!(*samples, gained(time - latency, samples.len()), "at {time}");
    }
}

fn frames_of(folder: &Folder, wav: &str) -> Vec<Vec<f32>> {
    folder.write("table.c", "void table(int frames, int channels, float a[frames][channels]) {}");
    folder.ok(&format!("run table.c a={wav} -o a=frames.csv"));
    let frame = |line: &str| line.split(',').map(|number| number.parse().unwrap()).collect();
    folder.lines("frames.csv").split(' ').map(frame).collect()
}

/// Asserts that a file has what the probe has heard so far, with no gap.
#[track_caller]
fn assert_recorded(folder: &Folder, heard: &[(usize, Vec<f32>)]) {
    let frames = frames_of(folder, "out.wav");
    assert!(frames.len() >= heard.len());
    frames.iter().zip(heard[0].0..).for_each(|(frame, time)| assert_eq!(*frame, gained(time, 2), "at {time}"));
}

fn rig(period: usize, channels: usize) -> (Folder, Probe, Server) {
    let server = Server::start(48000, period);
    (Folder::with(FUNCTIONS), server.probe(channels, channels), server)
}

#[test]
fn hundreds_of_ports_carry_their_own_samples_within_the_cycle() {
    let server = Server::start(96000, 32);
    let (folder, probe) = (Folder::with(FUNCTIONS), server.probe(259, 259));
    let client = Client::start(&server, &folder, &format!("gain {THROUGH}"));
    probe.listen(1000);
    assert_late_by(&probe.recording(), 0);
    assert_says(
        &server.list(&["-c", "loopcast:"]),
        &["loopcast:in_259\n   source:out_259\n", "loopcast:out_1\n   sink:in_1\n"],
    );
    client.interrupt();
}

#[test]
fn a_block_that_does_not_divide_the_period_is_one_block_late() {
    for (words, latency) in
        [("planar", 0), ("gain --block 16", 0), ("gain --block 100", 100), ("planar --block 300", 300)]
    {
        let (folder, probe, server) = &rig(128, 2);
        let client = Client::start(server, folder, &format!("{words} {THROUGH}"));
        probe.listen(2000);
        assert_late_by(&probe.recording(), latency);
        assert_eq!(client.interrupt().1.contains("a block late"), latency > 0);
    }
}

#[test]
fn the_period_may_change_and_an_xrun_is_counted() {
    let (folder, probe, server) = &mut rig(128, 2);
    let client = Client::start(server, folder, &format!("gain {THROUGH}"));
    probe.listen(1000);
    // The driver finds that it is late.
    signal(&server.process, "STOP");
    std::thread::sleep(std::time::Duration::from_millis(100));
    signal(&server.process, "CONT");
    probe.listen(10_000);
    probe.set_period(512);
    probe.listen(2000);
    assert_late_by(&probe.recording(), 0);
    probe.set_period(32);
    probe.listen(2000);
    assert_late_by(probe.recording().last_chunk::<1000>().unwrap(), 128);
    let (report, said) = client.interrupt();
    assert!(report["lost"].as_u64().unwrap() > 0, "{report}");
    assert_says(&said, &["JACK's period of 32"]);
}

#[test]
fn the_server_gives_the_rate_and_the_block_and_one_channel_feeds_every_port() {
    let (folder, probe, server) = &rig(256, 2);
    for (words, frame) in [("facts", [256.0, 48000.0]), ("mono", [0.5, 0.5])] {
        let client = Client::start(server, folder, &format!("{words} -o out=jack:sink:in"));
        wait_until("it is heard", || probe.recording().last().is_some_and(|(_, last)| *last == frame));
        client.interrupt();
    }
}

#[test]
fn a_whole_name_is_one_port_and_no_pattern_connects_nothing() {
    let (folder, _probe, server) = &rig(256, 12);
    let client = Client::start(server, folder, "gain in=jack:source:out_1 -o out=jack:");
    wait_until("it is connected", || {
        server.list(&["-c", "loopcast:"]) == "loopcast:in_1\n   source:out_1\nloopcast:out_1\n"
    });
    client.interrupt();
}

#[test]
fn a_file_is_played_from_its_first_sample_to_its_last() {
    for block in [128, 300] {
        let (folder, probe, server) = &rig(128, 2);
        folder.ok("run f.c --fn gain in=random:3001x2 -o in=in.wav");
        let client = Client::start(server, folder, &format!("gain --block {block} in=in.wav -o out=jack:sink:in"));
        assert_eq!(client.end().0, Some(0));
        probe.listen(1000);
        let wanted = frames_of(folder, "in.wav").into_iter().map(|frame| vec![frame[0], 2.0 * frame[1]]);
        let (recording, silence) = (probe.recording(), std::iter::repeat(vec![0.0; 2]));
        assert!(recording.len() > 3001);
        recording
            .into_iter()
            .zip(wanted.chain(silence))
            .for_each(|((time, heard), wanted)| assert_eq!(heard, wanted, "at {time}"));
    }
}

#[test]
fn a_recording_is_whole_however_it_ends() {
    for (ending, words) in [("INT", ""), ("TERM", "has stopped"), ("KILL", "has stopped"), ("STOP", "has run no cycle")]
    {
        let (folder, probe, server) = &rig(256, 2);
        let client = Client::start(server, folder, &format!("gain {THROUGH} -o out=out.wav"));
        probe.listen(3000);
        let heard = probe.recording();
        if ending == "INT" {
            client.interrupt();
        } else {
            signal(&server.process, ending);
            let (status, _, said) = client.end();
            assert_eq!(status, Some(1), "{said}");
            assert_says(&said, &[&format!("the JACK server {words}")]);
        }
        assert_recorded(folder, &heard);
    }
}

#[test]
fn mistakes_are_named() {
    let (folder, server) = (Folder::with(FUNCTIONS), Server::start(44100, 256));
    folder.ok("run f.c --fn gain in=random:10x2 -o in=in.wav");
    let cases: [(_, _, &[_]); 7] = [
        (
            "gain in=jack:nothing -o out=jack:",
            1,
            &["in=jack:nothing", "no JACK port to read from matches", "system:capture_2"],
        ),
        ("gain in=jack:( -o out=jack:", 1, &["no JACK port to read from matches `(`"]),
        ("mono -o out=jack:system:capture_1", 1, &["no JACK port to play to", "system:playback_1"]),
        ("gain in=jack: -o out=jack:", 2, &["give the sizes of `const float in[frames][channels]`"]),
        ("bytes -o out=jack:", 2, &["JACK cannot carry `uint8_t out[frames]`"]),
        ("gain in=in.wav -o out=jack:", 1, &["in.wav", "48000", "JACK", "44100"]),
        ("faulty -o out=jack:", 1, &["f.c:13", "zero"]),
    ];
    for (words, status, parts) in cases {
        fails(&mut command(&server, &folder, words), status, parts);
    }
}

#[test]
fn no_server_is_started_and_a_missing_library_is_named() {
    let folder = Folder::with(FUNCTIONS);
    let mut command = folder.command("stream f.c --fn mono -o out=jack:");
    command.env("JACK_START_SERVER", "1").env("HOME", folder.path(""));
    // This is how JACK would start one.
    folder.write(".jackdrc", format!("/usr/bin/touch -- {}\n", folder.path("started").display()));
    let said = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(said.contains("no JACK server named `loopcast-absent` is running") && said.lines().count() == 1, "{said}");
    assert!(!folder.path("started").exists());
    folder.write("libjack.so.0", "");
    fails(command.env("LD_LIBRARY_PATH", folder.path("")), 1, &["cannot load JACK", "install jackd2"]);
}

#[test]
fn files_are_waited_for_while_the_server_freewheels() {
    let server = Server::start(48000, 1024);
    let folder = Folder::with(
        "void count(int frames, int next[1], float out[frames][2]) {
           for (int t = 0; t < frames; t++) out[t][0] = out[t][1] = next[0]++ % 1000 + 1;
         }",
    );
    let client = Client::start(&server, &folder, "count -o out=jack:system:playback -o out=out.npy --seconds 100");
    // JACK tells only the clients that are active, and connections come after that.
    wait_until("it is connected", || server.list(&["-c", "loopcast:out_2"]).contains("system:playback_2"));
    assert!(server.command("jack_freewheel").arg("y").status().unwrap().success());
    let (status, report, said) = client.end();
    assert_eq!((status, &report["frames"], &report["dropouts"]), (Some(0), &4_800_000.into(), &0.into()), "{said}");
}
