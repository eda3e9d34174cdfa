//! Streams in a kernel that is launched once.

use serde_json::Value;

use super::answers::{FILTER, assert_as_compiled, filter_folder};
use super::{GAIN, eventually};
use crate::{Folder, assert_says, succeeds};

#[track_caller]
fn assert_persistent(report: &Value) {
    assert_eq!([&report["device"], &report["way"]], ["opencl:0", "persistent kernel"], "{}", report["notes"]);
    let launch = &report["launches"][0];
    assert_eq!([&launch["device"], &launch["times"]], [&report["device"], &report["blocks"]]);
}

#[test]
fn it_gives_the_compilers_bits() {
    for (block, frames) in [(1, 200), (32, 3207), (1000, 5500)] {
        assert_persistent(&assert_as_compiled(19, frames, block, "--on opencl"));
    }
}

#[test]
fn a_group_of_work_items_gives_the_same() {
    let folder = filter_folder(300, 1007);
    folder.ok(&format!("{FILTER} --block 32"));
    let expected = folder.read("out.wav");
    let mut command = folder.command(&format!("{FILTER} --block 32 --on opencl --json"));
    assert_persistent(&serde_json::from_str(&succeeds(command.env("LOOPCAST_SHAPES", "gpu"))).unwrap());
    assert!(folder.read("out.wav") == expected);
}

#[test]
fn a_function_that_cannot_stay_on_the_device_gets_launches_and_a_note() {
    let folder = Folder::with(
        "#include <math.h>
         void f(int frames, float decay, float out[frames]) {
           float gain = expf(decay);
           for (int t = 0; t < frames; t++) out[t] = gain * t;
         }",
    );
    let report = folder.json("stream f.c decay=0 --block 3 --blocks 2 -o out=out.wav --on opencl");
    assert_eq!(report["way"], "launches");
    assert_says(&report["notes"].to_string(), &["opencl:0 has no persistent kernel, since", "--math fast"]);
    assert_eq!(folder.sound("out.wav"), [0.0, 1.0, 2.0, 0.0, 1.0, 2.0]);
}

#[test]
fn an_interrupt_ends_the_kernel_and_leaves_a_valid_file() {
    let folder = Folder::with("void f(int frames, float out[frames]) { for (int t = 0; t < frames; t++) out[t] = t; }");
    let mut stream = folder.start("stream f.c --block 64 --paced -o out=out.wav --on opencl");
    eventually(|| folder.draft().is_some());
    stream.signal(libc::SIGINT);
    let output = stream.wait();
    assert_eq!(output.status.code(), Some(0));
    let (report, samples) = (serde_json::from_slice(&output.stdout).unwrap(), folder.sound("out.wav"));
    assert_persistent(&report);
    assert_eq!(report["frames"], samples.len());
    assert!(samples.iter().enumerate().all(|(at, sample)| *sample == (at % 64) as f32));
}

#[test]
fn a_stalled_device_is_noticed() {
    let folder = Folder::with(
        "void f(int frames, const float in[frames], float out[frames]) {
           float x = in[0];
           while (x > 1) x = x * 0.5f + 2;
           for (int t = 0; t < frames; t++) out[t] = x;
         }",
    );
    folder.write_sound("in.wav", 1, &[0.0, 0.0, 3.0, 3.0]);
    folder.fails("stream f.c in=in.wav -o out=out.wav --block 2 --on opencl", 1, &["opencl:0 has stalled", "block 1"]);
}

#[test]
fn signals_that_need_the_whole_device_get_launches() {
    let folder = Folder::with(GAIN);
    folder.write_sound("in.wav", 2, &[0.25; 8]);
    let report = folder.json("stream f.c gain=2 in=in.wav -o out=out.wav --block 300000 --on opencl");
    assert_eq!(report["way"], "launches");
    assert_says(&report["notes"].to_string(), &["over 4 MB"]);
    assert_eq!(folder.sound("out.wav"), [0.5; 8]);
}

#[test]
fn fast_maths_flushes_subnormals() {
    let folder = Folder::with(GAIN);
    folder.write_sound("in.wav", 1, &[f32::MIN_POSITIVE]);
    for (math, expected) in [("exact", f32::MIN_POSITIVE / 2.0), ("fast", 0.0)] {
        let report = folder.json(&format!("stream f.c gain=0.5 in=in.wav -o out=out.wav --on opencl --math {math}"));
        assert_eq!((&report["way"], folder.sound("out.wav")), (&"persistent kernel".into(), vec![expected]));
    }
}

#[test]
fn the_report_says_when_the_device_was_given_nothing() {
    let folder = Folder::with(
        "void f(int frames, float out[frames]) { for (int t = 1; t < frames; t++) out[t] = out[t - 1] + 1; }",
    );
    let report = folder.ok("stream f.c --blocks 1 -o out=out.wav --on opencl --launch-each-block");
    assert_says(&report, &["on opencl:0, which was given no loop"]);
}
