//! Accelerators that are wrong, taken or dead.

use std::process::Stdio;

use loopcast::{Buffer, Function, Math};

use super::{Running, devices, read_index, wait_until};
use crate::{Folder, assert_says, fails, succeeds};

const STEPS: &str = "void f(int steps, int n, const int x[n], int y[n]) {
    for (int step = 0; step < steps; step++)
      for (int i = 0; i < n; i++) y[i] += x[i];
  }";

#[test]
fn a_list_gives_the_right_answer_though_the_emulator_is_killed_in_mid_run() {
    // In one part for each device, with the shares that speeds give, and in pieces.
    for (on, memory) in [("almaif=1,cpu=1", "64MiB"), ("almaif,cpu", "64MiB"), ("cpu=1,almaif=3", "256KiB")] {
        let folder = Folder::with(STEPS);
        let words = "run f.c steps=3000 x=random:200000 -o y=y.npy";
        folder.ok(words);
        let (expected, emulator) = (folder.read("y.npy"), Running::emulator(&folder, &format!("--memory {memory}")));
        let mut command = emulator.command(&folder, &format!("{words} --on {on} --json"));
        command.env("LOOPCAST_ALMAIF_TIMEOUT", "2").env_remove("LOOPCAST_STRICT");
        let run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| read_index(&folder) >= if on.contains('=') { 20 } else { 1 });
        drop(emulator);
        let output = run.wait_with_output().unwrap();
        let notes = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && folder.read("y.npy") == expected, "on {on}: {notes}");
        let report = serde_json::from_slice(&output.stdout).unwrap();
        assert!(devices(&report).contains(&"almaif:0") && devices(&report).contains(&"cpu"), "{report}");
        // By speed, it may have had no more parts to lose.
        assert!(
            !on.contains('=') || notes.contains("almaif:0: it was lost (kernel 1 gave no answer in 2 s"),
            "{notes}"
        );
    }
}

#[test]
fn a_call_on_a_dead_or_failing_device_runs_again_on_the_cpu_unless_it_is_strict() {
    let folder = Folder::with(STEPS);
    folder.write("x.csv", "101\n2\n");
    let check = |emulator: &Running, cause: &str| {
        for (words, answer) in
            [("f.c steps=3 x=x.csv -o y=y.csv", "303 6"), ("pocl.countred pixels=x.csv -o count=y.csv", "1")]
        {
            let run = |on: &str| {
                // A run that fails leaves its packets, and the next waits for those.
                let (file, queue) = (std::fs::File::options().write(true).open(folder.path("device")).unwrap(), 0x400);
                std::os::unix::fs::FileExt::write_all_at(&file, &[0; 16], queue + 40).unwrap();
                let mut command = emulator.command(&folder, &format!("run {words} --on {on}"));
                command.env("LOOPCAST_ALMAIF_TIMEOUT", if cause.contains("answer") { "0.2" } else { "60" });
                command
            };
            fails(&mut run("almaif"), 1, &["almaif:0", cause]);
            for on in ["almaif", "almaif=1,cpu=1"] {
                let output = run(on).env_remove("LOOPCAST_STRICT").output().unwrap();
                assert_says(&String::from_utf8_lossy(&output.stderr), &["note: ", cause]);
                assert_eq!((output.status.code(), &*folder.lines("y.csv")), (Some(0), answer));
                std::fs::remove_file(folder.path("y.csv")).unwrap();
            }
        }
    };
    let mut emulator = Running::emulator(&folder, "2");
    emulator.listing += ",1,4";
    check(&emulator, "signalled failure");
    emulator.signal(libc::SIGSTOP);
    check(&emulator, "gave no answer in 0.2 s; LOOPCAST_ALMAIF_TIMEOUT");
}

#[test]
fn results_that_only_a_dead_device_had_are_an_error_and_never_a_wrong_answer() {
    let folder = Folder::with("");
    let emulator = Running::emulator(&folder, "");
    let (runtime, add) = (emulator.runtime(2.0, |_| {}), Function::builtin("pocl.add.i32", Math::Exact).unwrap());
    let (device, sum) = (runtime.device("almaif").unwrap(), Buffer::from_slice(&[1, 2]).unwrap());
    let arguments = [2.into(), (&sum).into(), (&sum).into(), (&sum).into()];
    add.call(&device, &arguments).unwrap();
    drop(emulator);
    assert_says(&add.call(&device, &arguments).unwrap_err().to_string(), &["only copy", "almaif:0", "no answer"]);
    assert!(sum.to_vec().is_err());
}

#[test]
fn two_processes_cannot_claim_one_device() {
    let folder = Folder::with("");
    let (emulator, words) = (Running::emulator(&folder, "1"), "run pocl.add.i32 a=zeros:4 b=zeros:4 --on almaif");
    let held = emulator.runtime(60.0, |_| {}).device("almaif").unwrap();
    let in_the_same_process = emulator.runtime(60.0, |_| {}).device("almaif").unwrap();
    for words in [words, "almaif conform"] {
        fails(&mut emulator.command(&folder, words), 1, &["device: another process has claimed it"]);
    }
    let listed = emulator.json(&folder, "devices");
    let entry = listed["devices"].as_array().unwrap().last().unwrap();
    assert!(
        entry["id"] == "almaif:0"
            && entry["kernels"] == serde_json::json!(["pocl.add.i32"])
            && entry["software"] == true,
        "{entry}"
    );
    drop((held, in_the_same_process));
    succeeds(&mut emulator.command(&folder, words));
}

#[test]
fn a_listing_that_is_wrong_says_how() {
    let folder = Folder::with("");
    folder.write("zeros", [0; 8192]);
    let emulator = Running::emulator(&folder, "1");
    let cases = [
        (String::new(), "LOOPCAST_ALMAIF lists no accelerator"),
        ("zeros=1".into(), "zeros: its interface version is 0, not 3"),
        (
            "device@0x10000000=1".into(),
            "device@0x10000000: its control region at 0x10000000..0x10000400 is outside the mapping",
        ),
        ("device".into(), "`device` lists no kernels"),
        (format!("{},5", emulator.listing), "no kernel has the id 5"),
    ];
    for (listing, words) in cases {
        fails(
            folder.command("run pocl.add.i32 a=zeros:4 b=zeros:4 --on almaif,cpu").env("LOOPCAST_ALMAIF", &listing),
            1,
            &[words],
        );
        assert_says(&succeeds(folder.command("devices").env("LOOPCAST_ALMAIF", &listing)), &[words]);
    }
    assert!(folder.read("zeros") == [0; 8192]);
}
