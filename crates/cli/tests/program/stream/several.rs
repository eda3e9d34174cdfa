//! Streams on several devices.

use std::process::Command;

use serde_json::Value;

use super::noise;
use crate::{Folder, fails, succeeds};

const MIX: &str = "
    void mix(int frames, int channels, const float levels[2], const float in[channels][frames], float out[channels][frames]) {
      for (int c = 0; c < channels; c++)
        for (int t = 0; t < frames; t++) out[c][t] = levels[0] * in[c][t] + levels[1] * in[channels - 1 - c][t] + t;
    }";
const BOTH: &str = "--on opencl:0,opencl:1";

fn on_two_devices(folder: &Folder, words: &str) -> Command {
    let mut command = folder.command(words);
    command.env("POCL_DEVICES", "pthread pthread");
    command
}

#[test]
fn a_list_shares_the_loops_of_each_block_and_their_state() {
    let folder = Folder::with(
        "void f(int frames, const float in[frames], float echo[32], float out[frames]) {
           for (int t = 0; t < frames; t++) out[t] = echo[t] = 0.5f * echo[t] + in[t];
         }",
    );
    folder.write_sound("in.wav", 1, &noise(1007));
    let words = "stream f.c in=in.wav -o out=out.wav --block 32";
    folder.ok(words);
    let (expected, report) = (folder.read("out.wav"), folder.json(&format!("{words} --on cpu=1,opencl=1")));
    assert!(folder.read("out.wav") == expected);
    let devices: Vec<_> = report["launches"].as_array().unwrap().iter().map(|it| &it["device"]).collect();
    assert!(devices.contains(&&"cpu".into()) && devices.contains(&&"opencl:0".into()), "{report}");
}

#[test]
fn blocks_whose_indices_are_checked_as_they_run_may_alternate() {
    let folder = Folder::with(
        "void f(int frames, const float in[frames], float out[frames]) {
           for (int t = 0; t < frames; t++) out[t] = in[(int)(in[t] * 4 + 8)];
         }",
    );
    folder.write_sound("in.wav", 1, &noise(320));
    let words = "stream f.c in=in.wav -o out=out.wav --block 32";
    folder.ok(words);
    let expected = folder.read("out.wav");
    succeeds(&mut on_two_devices(&folder, &format!("{words} {BOTH} --alternate")));
    assert!(folder.read("out.wav") == expected);
}

#[test]
fn two_devices_take_alternate_blocks_and_the_file_is_the_same() {
    let folder = Folder::with(MIX);
    folder.write("levels.csv", "0.3\n0.6\n");
    for (frames, blocks) in [(20, [1, 0]), (64, [1, 1]), (1007, [16, 16]), (1030, [17, 16])] {
        folder.write_sound("in.wav", 3, &noise(3 * frames));
        let words = "stream f.c levels=levels.csv in=in.wav -o out=out.wav --block 32";
        folder.ok(words);
        let expected = folder.read("out.wav");
        let printed = succeeds(&mut on_two_devices(&folder, &format!("{words} {BOTH} --alternate --json")));
        let report: Value = serde_json::from_str(&printed).unwrap();
        assert!(folder.read("out.wav") == expected, "{frames} frames");
        let launches = report["launches"].as_array().unwrap();
        let mut times = ["opencl:0", "opencl:1"]
            .map(|id| launches.iter().find(|it| it["device"] == id).map_or(0, |it| it["times"].as_u64().unwrap()));
        times.sort_by(|a, b| b.cmp(a));
        assert_eq!((&report["way"], &report["frames"], times), (&"alternating".into(), &frames.into(), blocks));
    }
}

#[test]
fn blocks_that_need_each_other_do_not_alternate() {
    let looping = |parameters: &str, value: &str| {
        Folder::with(&format!(
            "void f(int frames, {parameters}float out[frames]) {{ for (int t = 0; t < frames; t++) {value}; }}"
        ))
    };
    for (folder, on, status, cause) in [
        (looping("float sum[64], ", "out[t] = sum[t] += t"), BOTH, 2, "each needs the `sum` of the one before"),
        (looping("", "out[t] += t"), BOTH, 1, "one may need the outputs of the one before"),
        (looping("", "if (t % 3) out[t] = t"), BOTH, 1, "must write all of each output"),
        (looping("", "out[t] = t"), "--on cpu,opencl", 2, "name two or more GPUs"),
    ] {
        let words = format!("stream f.c --block 64 --blocks 5 -o out=out.wav --alternate {on}");
        fails(&mut on_two_devices(&folder, &words), status, &["blocks cannot alternate", cause]);
        assert_eq!(folder.names(), ["f.c"]);
    }
}
