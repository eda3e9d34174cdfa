//! Streams that keep time: deadlines, OSC, Ctrl-C and the report.

use std::net::UdpSocket;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use serde_json::{Value, json};

use super::{GAIN, RATE, cores, eventually, floats, noise};
use crate::{Folder, assert_says, succeeds};

const LEVELS: &str = "void f(int frames, float a, const float b[2][2], float out[frames]) {
                        for (int t = 0; t < frames; t++) out[t] = a + b[1][0] + b[1][1];
                      }";

fn padded(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0; 4][text.len() % 4..]].concat()
}

fn message(address: &str, values: &[f32]) -> Vec<u8> {
    let numbers = values.iter().flat_map(|value| value.to_be_bytes()).collect();
    [padded(address), padded(&format!(",{}", "f".repeat(values.len()))), numbers].concat()
}

fn bundle(parts: &[Vec<u8>]) -> Vec<u8> {
    let sized = parts.iter().flat_map(|part| [&(part.len() as u32).to_be_bytes(), &part[..]].concat());
    [padded("#bundle"), 1_u64.to_be_bytes().into(), sized.collect()].concat()
}

#[test]
fn osc_changes_parameters_and_ctrl_c_ends_a_stream_that_has_no_end() {
    let folder = Folder::with(LEVELS);
    let mut stream = folder.start("stream f.c a=1 b=zeros -o out=out.wav --paced --osc 0");
    let port: u16 = stream.note("listening for OSC on 127.0.0.1:").parse().unwrap();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = |packet: Vec<u8>| socket.send_to(&packet, ("127.0.0.1", port)).unwrap();
    let reaches = |level: f32| eventually(|| folder.draft().is_some_and(|file| file.ends_with(&level.to_le_bytes())));
    reaches(1.0);
    let other = Folder::with(LEVELS);
    other.fails(&format!("stream f.c a=1 b=zeros -o out=out.wav --paced --osc {port}"), 1, &["cannot listen for OSC"]);
    for (packet, said) in [
        (b"junk".into(), "malformed"),
        (message("/c", &[1.0]), "no parameter `c`"),
        (message("/frames", &[1.0]), "the stream sets it"),
        (message("/out", &[1.0]), "it is a signal"),
        (message("/a", &[f32::NAN]), "finite"),
        (message("/b/2", &[1.0, 1.0]), "no part of"),
        (bundle(&[message("/a", &[9.0]), message("/b", &[1.0])]), "room for 4"),
        ((0..3000).fold(message("/a", &[]), |inner, _| bundle(&[inner])), ""),
    ] {
        send(packet);
        assert_says(&stream.note("an OSC packet was ignored"), &[said]);
    }
    send(bundle(&[message("/a", &[2.0]), message("/b/1", &[10.0, 100.0])]));
    reaches(112.0);
    send(message("/b/1/1", &[200.0]));
    reaches(212.0);

    // `timeout` sends two.
    stream.signal(libc::SIGINT);
    stream.signal(libc::SIGINT);
    let output = stream.wait();
    assert!(output.status.success());
    let (report, mut levels): (Value, _) = (serde_json::from_slice(&output.stdout).unwrap(), folder.sound("out.wav"));
    assert_eq!(report["frames"], levels.len());
    assert!(levels.chunks(256).all(|block| block.iter().all(|level| *level == block[0])));
    levels.dedup();
    assert_eq!(levels, [1.0, 112.0, 212.0]);
}

#[test]
fn a_stream_that_is_cut_short_leaves_a_valid_file_of_its_first_frames() {
    let (folder, samples) = (Folder::with(GAIN), noise(2 * 300 * RATE));
    folder.write_sound("in.wav", 2, &samples);
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let mut stream = folder.start("stream f.c in=in.wav gain=1 -o out=out.wav --paced");
        eventually(|| folder.draft().is_some());
        stream.signal(signal);
        let frames = stream.note("its files have the first ");
        assert_eq!(stream.wait().status.signal(), Some(signal));
        let kept = folder.sound("out.wav");
        assert_eq!(frames, format!("{} frames", kept.len() / 2));
        assert!(!kept.is_empty() && samples.starts_with(&kept));
        assert_eq!(folder.names(), ["f.c", "in.wav", "out.wav"]);
    }
}

#[test]
fn a_block_that_never_ends_does_not_cost_the_recording() {
    let folder = Folder::with(
        "#include <stdio.h>
         #include <unistd.h>
         void f(int frames, int count[1], float out[frames]) {
           if ((out[0] = ++*count) == 100) for (fputs(\"stuck\\n\", stderr);;) pause();
         }",
    );
    let mut stream = folder.start("stream f.c -o out=out.wav --paced");
    stream.note("stuck");
    eventually(|| folder.draft().is_some());
    eventually(|| {
        stream.signal(libc::SIGINT);
        stream.child.as_mut().unwrap().try_wait().unwrap().is_some()
    });
    let draft = std::fs::read(stream.note("its output so far is in ")).unwrap();
    assert_eq!(floats(&draft[draft.windows(4).position(|it| it == b"data").unwrap() + 8..])[256], 2.0);
}

#[test]
fn missed_deadlines_are_counted_and_the_stream_goes_on() {
    let folder = Folder::with(
        "#include <unistd.h>
         void f(int frames, int count[1], float out[frames]) { usleep(3000), out[0] = ++*count; }",
    );
    // A block sleeps for three periods, so it cannot be in time.
    let report = folder.json("stream f.c --rate 1000 --block 1 --seconds 0.02 --paced -o out=out.wav");
    assert_eq!([&report["blocks"], &report["missed"]], [20, 20]);
    assert!(report["lost"].as_u64().unwrap() >= 38 && report["block_time"]["median"].as_f64().unwrap() > 0.0029);
    assert_says(&report["advice"].to_string(), &["too slow"]);
    assert_eq!(folder.sound("out.wav"), (1..=20).map(|count| count as f32).collect::<Vec<_>>());
}

#[test]
fn the_report_has_the_times_beside_the_machines_own() {
    let (folder, core) = (Folder::with(LEVELS), cores()[0]);
    let words = format!("stream f.c a=1 b=random --seconds 0.1 --block 48 --cores {core} --plot times.svg");
    let text = folder.ok(&format!("{words} --paced"));
    assert_says(&text, &["100 blocks of 48 frames at 48000 Hz", "deadlines missed", "median", "99.9%", "worst", "█"]);
    assert_says(&text, &["machine's jitter", "initramfs", &format!("core {core}")]);
    assert_says(&folder.lines("times.svg"), &["<svg", "block time: median", "machine's jitter: median", "deadline"]);

    for (flag, clock) in [("--paced", "timer"), ("", "none")] {
        let report = folder.json(&format!("{words} {flag}"));
        assert_eq!(
            json!([report["clock"], report["period"], report["block_time"]["count"]]),
            json!([clock, 1e-3, 100])
        );
        for times in [&report["block_time"], &report["jitter"]] {
            let figures = ["median", "p999", "worst"].map(|name| times[name].as_f64().unwrap());
            assert!(figures.is_sorted() && figures[2] > 0.0, "{times}");
            let bins = times["histogram"].as_array().unwrap().iter();
            assert_eq!(bins.map(|bin| bin["count"].as_u64().unwrap()).sum::<u64>(), times["count"]);
        }
    }
}

/// The function says how the system treats its thread.
const WITNESS: &str = "#define _GNU_SOURCE
    #include <sched.h>
    void f(int frames, float out[frames]) {
      cpu_set_t set;
      struct sched_param priority;
      sched_getaffinity(0, sizeof set, &set), sched_getparam(0, &priority);
      out[0] = CPU_COUNT(&set), out[1] = sched_getcpu(), out[2] = priority.sched_priority;
    }";

#[test]
fn blocks_run_where_and_how_the_report_says() {
    let (folder, core) = (Folder::with(WITNESS), *cores().last().unwrap());
    let words = format!("stream f.c --rate 300 --block 3 --seconds 0.01 --paced --cores {core} -o out=out.wav --json");
    let report: Value = serde_json::from_str(&folder.ok(&words)).unwrap();
    assert_eq!(folder.sound("out.wav"), [1.0, core as f32, report["priority"].as_f64().unwrap_or(0.0) as f32]);

    let mut command = folder.command(&words);
    let give_up_rights = || {
        const CAP_IPC_LOCK: libc::c_ulong = 14;
        const CAP_SYS_NICE: libc::c_ulong = 23;
        for (limit, capability) in [(libc::RLIMIT_MEMLOCK, CAP_IPC_LOCK), (libc::RLIMIT_RTPRIO, CAP_SYS_NICE)] {
            // SAFETY: both only lower this process's own rights. Only root has, and can drop, the capability.
            unsafe {
                libc::setrlimit(limit, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                libc::prctl(libc::PR_CAPBSET_DROP, capability);
            }
        }
        Ok(())
    };
    // SAFETY: it makes only system calls.
    let report: Value = serde_json::from_str(&succeeds(unsafe { command.pre_exec(give_up_rights) })).unwrap();
    assert_eq!(json!([report["priority"], report["locked"]]), json!([null, false]));
    assert_says(&report["notes"].to_string(), &["real-time priority is not allowed", "locking memory is not allowed"]);
    assert_eq!(folder.sound("out.wav"), [1.0, core as f32, 0.0]);
}

#[test]
fn a_block_that_does_not_return_is_named() {
    let folder = Folder::with(
        "void f(int frames, float x[frames]) { float y = x[0]; while (y > 1) y = y * 0.5f + 2; x[0] = y; }",
    );
    folder.write_sound("in.wav", 1, &[0.0, 3.0]);
    let mut stream = folder.start("stream f.c x=in.wav -o x=out.wav --block 1");
    assert!(stream.note("`f` has been in block ").starts_with("1 for 4 s"));
}
