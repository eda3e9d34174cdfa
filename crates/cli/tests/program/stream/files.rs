//! Files as sources and sinks.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{GAIN, RATE, data_of, floats, noise};
use crate::sound::{FLOAT, PCM, wav};
use crate::{Folder, assert_says, fails, succeeds};

const ADD: &str = "void add(int frames, const float a[frames], const float b[frames], float out[frames]) {
                     for (int t = 0; t < frames; t++) out[t] = a[t] + b[t];
                   }";

#[test]
fn the_longest_source_gives_the_length_and_silence_follows_the_others() {
    let folder = Folder::with(ADD);
    folder.write_sound("a.wav", 1, &[1.0, 2.0, 3.0]);
    folder.write("b.wav", wav(PCM, 1, 16, &[0, 64].repeat(5)));
    folder.write_sound("empty.wav", 1, &[]);
    let sum = |words: &str| {
        folder.ok(&format!("stream f.c {words} --block 2 -o out=out.wav"));
        folder.sound("out.wav")
    };
    assert_eq!(sum("a=a.wav b=b.wav"), [1.5, 2.5, 3.5, 0.5, 0.5]);
    assert_eq!(sum("a=a.wav b=b.wav --blocks 1"), [1.5, 2.5]);
    assert_eq!(sum("a=a.wav b=empty.wav"), [1.0, 2.0, 3.0]);
    assert_eq!(sum("a=empty.wav b=empty.wav"), [0.0; 0]);
    assert_eq!(sum(&format!("a=a.wav b=a.wav --seconds {}", 5.0 / RATE as f64)), [2.0, 4.0, 6.0, 0.0, 0.0]);
}

#[test]
fn sources_that_disagree_are_refused_by_name() {
    let folder = Folder::with(ADD);
    let mut other = wav(FLOAT, 1, 32, &[0; 4]);
    other[24..32].copy_from_slice(&[8000_u32, 32_000].map(u32::to_le_bytes).concat());
    folder.write("b.wav", other);
    folder.write_sound("a.wav", 1, &[1.0]);
    folder.write_sound("stereo.wav", 2, &[1.0, 2.0]);
    folder.fails("stream f.c a=a.wav b=b.wav -o out=out.wav", 1, &["a=a.wav is at 22050 Hz", "b=b.wav is at 8000 Hz"]);
    folder.fails("stream f.c a=a.wav b=stereo.wav -o out=out.wav", 1, &["b=stereo.wav", "2 channels"]);
}

#[test]
fn wrong_usage_names_the_cause() {
    let folder = Folder::with(GAIN);
    folder.write_sound("in.wav", 1, &[1.0]);
    for (words, said) in [
        ("in=in.wav", "`float gain` has no value"),
        ("in=in.wav gain=1 gain=2", "given twice"),
        ("in=in.wav gian=1", "did you mean `gain`"),
        ("in=zeros gain=1 channels=1 -o out=out.wav", "never end"),
        ("in=in.wav gain=1 --block 0", "at least one frame"),
        ("in=in.wav gain=1 frames=3 --block 4", "--block 4"),
        ("in=in.wav gain=1 -o out=in.wav", "over its source"),
        ("in=in.wav gain=1 -o out=out.mp3", "no sink"),
        ("in=in.wav gain=1 -o gain=out.wav", "is a number"),
        ("in=in.wav gain=1 --cores 0,0", "twice"),
        ("in=in.wav gain=1 --cores 9999", "no core 9999"),
        ("in=in.wav gain=1 --seconds 0", "give a time"),
        ("in=in.wav gain=1 --osc here", "give a port"),
        ("in=in.wav gain=1 --plot times.png", ".svg"),
    ] {
        folder.fails(&format!("stream f.c {words}"), 2, &[said]);
    }
    folder.fails("stream f.c in=in.wav gain=1 out=out.wav", 1, &["write -o out=out.wav"]);
    folder.fails("stream f.c in=zeros channels=100000 gain=1 --block 1000000000 --blocks 1", 1, &["memory"]);
    folder.write("f.c", "void f(int n, float a[n]) {}");
    folder.fails("stream f.c a=in.wav", 2, &["no dimension `frames`"]);
}

#[test]
fn channels_may_be_interleaved_planar_flat_or_structs() {
    let samples = noise(2 * 7);
    let swapped: Vec<_> = samples.chunks(2).flat_map(|frame| [frame[1], frame[0]]).collect();
    for (parameters, swap) in [
        ("const float in[2][frames], float out[frames][2]", "out[t][0] = in[1][t], out[t][1] = in[0][t]"),
        ("const float in[2 * frames], float out[2][frames]", "out[0][t] = in[2 * t + 1], out[1][t] = in[2 * t]"),
        ("int channels, const float *in, float *out", "out[2 * t] = in[channels * t + 1], out[2 * t + 1] = in[2 * t]"),
        ("const pair in[frames], pair out[frames]", "out[t].l = in[t].r, out[t].r = in[t].l"),
    ] {
        let function = format!("void f(int frames, {parameters}) {{ for (int t = 0; t < frames; t++) {swap}; }}");
        let folder = Folder::with(&format!("typedef struct {{ float l, r; }} pair;\n{function}"));
        folder.write_sound("in.wav", 2, &samples);
        folder.ok("stream f.c in=in.wav -o out=out.wav --block 3");
        assert_eq!(folder.sound("out.wav"), swapped, "{parameters}");
    }
}

#[test]
fn integer_samples_pass_through_in_place() {
    let folder = Folder::with("void f(int frames, int a[frames]) { for (int t = 0; t < frames; t++) a[t] += 1; }");
    folder.write("a.wav", wav(PCM, 1, 24, &[0, 0, 128, 1, 2, 3, 255, 255, 255]));
    folder.ok("stream f.c a=a.wav -o a=b.wav --block 2");
    assert_eq!(data_of(&folder.read("b.wav")), [1, 0, 128, 2, 2, 3, 0, 0, 0]);
}

#[test]
fn a_wav_file_that_blocks_do_not_run_along_is_a_parameter() {
    let folder = Folder::with(
        "void f(int frames, int taps, const float in[frames], const float h[taps], float out[frames]) {
           for (int t = 0; t < frames; t++) out[t] = in[t] * h[taps - 1];
         }",
    );
    folder.write_sound("in.wav", 1, &[1.0, 2.0]);
    folder.write_sound("h.wav", 1, &[0.0, 0.0, 0.5]);
    folder.ok("stream f.c in=in.wav h=h.wav -o out=out.wav");
    assert_eq!(folder.sound("out.wav"), [0.5, 1.0]);
}

#[test]
fn a_npy_sink_has_every_frame_or_a_row_for_each_block() {
    let folder = Folder::with(&format!(
        "{}\nvoid f(int frames, const float in[frames][2], float rows[2][frames], int count[2]) {{
           for (int t = 0; t < frames; t++) rows[0][t] = in[t][0], rows[1][t] = in[t][1];
           count[0] += 1, count[1] += frames;
         }}",
        crate::TAKERS
    ));
    folder.write_sound("in.wav", 2, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    folder.ok("stream f.c --fn f in=in.wav --block 2 -o in=in.npy -o rows=rows.npy -o count=count.npy");
    assert_eq!(folder.received("table", "in.npy"), "1.0,2.0 3.0,4.0 5.0,6.0");
    assert_eq!(folder.received("table", "rows.npy"), "1.0,3.0,5.0 2.0,4.0,6.0");
    assert_eq!(folder.received("counts", "count.npy"), "1,2 2,3");
}

/// An RF64 file of one channel that starts with 0.5, and is a hole from there on.
fn write_long(folder: &Folder, name: &str, bytes: u64) {
    let plain = wav(FLOAT, 1, 32, &0.5_f32.to_le_bytes());
    let sizes = [bytes + 72, bytes, bytes / 4].map(u64::to_le_bytes).concat();
    let (format, unknown) = (&plain[12..36], &[255; 4][..]);
    let header = [b"RF64", unknown, b"WAVEds64\x1c\0\0\0", &sizes, &[0; 4], format, b"data", unknown].concat();
    let file = File::create(folder.path(name)).unwrap();
    file.write_all_at(&[&header, &plain[plain.len() - 4..]].concat(), 0).unwrap();
    file.set_len(header.len() as u64 + bytes).unwrap();
}

#[test]
fn memory_does_not_grow_with_the_length() {
    let folder = Folder::with(
        "#include <stdio.h>
         void f(int frames, const float in[frames], int peak[1], float out[frames]) {
           char line[256];
           FILE *status = fopen(\"/proc/self/status\", \"r\");
           while (fgets(line, sizeof line, status)) sscanf(line, \"VmHWM: %d\", peak);
           fclose(status);
           out[0] = *peak;
         }",
    );
    write_long(&folder, "in.wav", 64 << 20);
    folder.ok("stream f.c in=in.wav -o out=out.wav --block 16384");
    let kilobytes: Vec<_> = folder.sound("out.wav").into_iter().step_by(16384).collect();
    assert_eq!(kilobytes.len(), 1024);
    assert!(kilobytes[100] > 0.0 && kilobytes[1023] - kilobytes[100] < 4096.0, "{kilobytes:?}");
}

/// The writer's own test takes such a file past 4 GiB.
#[test]
fn an_output_that_may_pass_4_gib_has_room_to_become_rf64() {
    let folder = Folder::with(GAIN);
    write_long(&folder, "in.wav", 5 << 30);
    let mut stream = folder.start("stream f.c in=in.wav gain=2 -o out=out.wav --paced");
    super::eventually(|| folder.draft().is_some());
    stream.signal(libc::SIGINT);
    stream.wait();
    let file = folder.read("out.wav");
    assert_eq!(&file[12..20], b"JUNK\x1c\0\0\0");
    assert_eq!(floats(data_of(&file))[..2], [1.0, 0.0]);
}

#[test]
fn a_full_disk_is_an_error_that_keeps_the_old_file() {
    let folder = Folder::with(GAIN);
    write_long(&folder, "in.wav", 64 << 20);
    folder.write("out.wav", "old");
    let limited = ["sh", "-c", "ulimit -f 8000; exec \"$@\"", "sh"];
    fails(&mut folder.under(&limited, "stream f.c in=in.wav gain=1 -o out=out.wav"), 1, &["cannot write out.wav"]);
    assert_eq!(folder.names(), ["f.c", "in.wav", "out.wav"]);
    assert_eq!(folder.read("out.wav"), b"old");
}

#[test]
fn a_source_that_is_bad_further_on_names_the_frame() {
    let folder = Folder::with("void f(int frames, short a[frames]) {}");
    folder.write("a.wav", wav(PCM, 1, 24, &[vec![0; 3 * 100_000], vec![0, 0, 1]].concat()));
    folder.fails("stream f.c a=a.wav -o a=b.wav", 1, &["a=a.wav", "frame 100000 has 65536"]);
}

#[test]
fn what_the_function_prints_stays_out_of_the_json() {
    let folder = Folder::with("#include <stdio.h>\nvoid f(int frames) { printf(\"got %d\\n\", frames); }");
    assert_says(&succeeds(&mut folder.command("stream f.c --seconds 0.001")), &["got 48\nf: 1 block "]);
    assert_eq!(folder.json("stream f.c --seconds 0.001")["frames"], 48);
}

#[test]
fn a_short_file_for_a_bare_pointer_gets_a_note() {
    let folder = Folder::with(
        "void f(int frames, const float *in, const float *ir, float *out) {
           for (int t = 0; t < frames; t++) out[t] = in[t] * ir[0];
         }",
    );
    folder.write_sound("in.wav", 1, &[1.0; 4]);
    folder.write_sound("ir.wav", 1, &[0.5]);
    let notes = folder.json("stream f.c in=in.wav ir=ir.wav -o out=out.wav --block 2")["notes"].to_string();
    assert!(notes.contains("as in ir[taps]") && !notes.contains("in[taps]"), "{notes}");
}

#[test]
fn the_trial_block_is_the_first_of_the_file_and_rows_of_an_output_are_left_alone() {
    let folder = Folder::with(
        "void f(int frames, const float in[frames], float out[2][frames]) {
           float peak = in[0];
           while (peak < 1) peak *= 2;
           for (int c = 0; c < 2; c++) for (int t = 0; t < frames; t++) out[c][t] += peak;
         }",
    );
    folder.write_sound("in.wav", 1, &[0.25; 3]);
    folder.ok("stream f.c in=in.wav -o out=out.wav --block 2");
    assert_eq!(folder.sound("out.wav"), [1.0, 1.0, 1.0, 1.0, 2.0, 2.0]);
}
