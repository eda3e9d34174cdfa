//! A stream's output is that of calling the function block after block.

use std::process::Command;

use serde_json::{Value, json};

use super::{RATE, cores, data_of, noise};
use crate::{Folder, succeeds};

pub const FILTER: &str = "stream f.c in=in.wav k=k.csv release=0.01 -o out=out.wav";

pub fn filter_folder(channels: usize, frames: usize) -> Folder {
    let folder = Folder::with(include_str!("filter.c"));
    folder.write("k.csv", "0.2,0.4,0.2,-0.4,0.2\n");
    folder.write_sound("in.wav", channels as u16, &noise(channels * frames));
    folder
}

/// Gives the report.
pub fn assert_as_compiled(channels: usize, frames: usize, block: usize, flags: &str) -> Value {
    let folder = filter_folder(channels, frames);
    folder.write("in.raw", data_of(&folder.read("in.wav")));
    folder.cc(&format!("-O1 -ffp-contract=off -fwrapv -fno-builtin -DBLOCK={block} -DCHANNELS={channels} f.c -lm"));
    succeeds(Command::new(folder.path("a.out")).current_dir(folder.path("")));
    let report = folder.json(&format!("{FILTER} --block {block} {flags}"));
    assert!(data_of(&folder.read("out.wav")) == folder.read("out.raw"), "blocks of {block}, {flags}");
    let counts = json!([report["blocks"], report["frames"], report["block"], report["rate"]]);
    assert_eq!(counts, json!([frames.div_ceil(block), frames, block, RATE]));
    report
}

#[test]
fn the_cpu_gives_the_compilers_bits() {
    for block in [1, 32, 1000] {
        // This goes round the rings more than once.
        let report = assert_as_compiled(19, 5 * RATE + 7, block, "--on cpu");
        assert_eq!([&report["device"], &report["way"]], ["cpu", "threads"]);
    }
}

#[test]
fn workers_give_the_compilers_bits() {
    let cores: Vec<_> = cores().into_iter().take(2).collect();
    let report = assert_as_compiled(600, 4500, 1000, &format!("--cores {},{}", cores[0], cores[1]));
    assert_eq!(report["cores"], json!(cores));
    assert_eq!(report["launches"][0]["threads"], 2);
}

#[test]
fn launches_for_each_block_give_the_compilers_bits() {
    for (block, frames) in [(1, 20), (32, 327), (1000, 2500)] {
        let report = assert_as_compiled(19, frames, block, "--on opencl --launch-each-block");
        assert_eq!([&report["device"], &report["way"]], ["opencl:0", "launches"]);
        let launch = &report["launches"][0];
        assert_eq!([&launch["device"], &launch["times"]], [&report["device"], &report["blocks"]]);
    }
}

#[test]
fn static_variables_are_kept_and_see_no_trial_block() {
    let folder = Folder::with(
        "void f(int frames, float out[frames]) { static float n; for (int t = 0; t < frames; t++) out[t] = n++; }",
    );
    folder.ok("stream f.c --rate 10 --seconds 0.5 --block 2 -o out=out.wav");
    assert_eq!(folder.sound("out.wav"), [0.0, 1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn only_fast_maths_flushes_subnormals() {
    let folder = Folder::with(
        "void decay(int frames, int channels, float z[channels], float out[frames][channels]) {
           for (int c = 0; c < channels; c++)
             for (int t = 0; t < frames; t++) out[t][c] = z[c] = 0.5f * z[c];
         }",
    );
    folder.write("z.csv", "1\n".repeat(4000));
    let cores = cores();
    for (math, subnormals) in [("exact", 23 * 4000), ("fast", 0)] {
        let flags = format!("--block 1000 --math {math} --cores {},{}", cores[0], cores[1]);
        let report = folder.json(&format!("stream f.c z=z.csv --blocks 1 -o out=out.wav {flags}"));
        let samples = folder.sound("out.wav");
        assert_eq!(samples.iter().filter(|sample| sample.is_subnormal()).count(), subnormals);
        assert_eq!(samples.iter().filter(|sample| sample.is_normal()).count(), 126 * 4000);
        assert_eq!(report["launches"][0]["threads"], 2);
    }
}

#[test]
fn a_failed_check_names_its_line_and_block() {
    let folder = Folder::with(
        "void f(int frames, const float in[frames], const float table[4], float out[frames]) {
           for (int t = 0; t < frames; t++)
             out[t] = table[(int)in[t]];
         }",
    );
    folder.write_sound("in.wav", 1, &[0.0, 1.0, 2.0, 3.0, 3.0, 7.0, 0.0]);
    folder.write("out.wav", "old");
    for on in ["cpu", "opencl"] {
        let words = format!("stream f.c in=in.wav table=zeros -o out=out.wav --block 2 --on {on}");
        folder.fails(&words, 1, &["f.c:3", "table", "block 2", "frame 4"]);
    }
    assert_eq!(folder.read("out.wav"), b"old");
}

#[test]
fn a_crash_is_an_error_that_leaves_no_file() {
    let folder = Folder::with("#include <stdlib.h>\nvoid f(int frames, float out[frames]) { abort(); }");
    folder.fails("stream f.c --seconds 1 -o out=out.wav", 1, &["`f` aborted"]);
}
