//! `loopcast almaif conform`, on devices that are right and on devices with planted bugs.

use std::path::Path;
use std::process::Command;

use super::{Running, devices};
use crate::{Folder, assert_says, fails, succeeds};

/// Builds the example with some changes to its Verilog, and starts it.
fn verilog(folder: &Folder, changes: &[(&str, &str)]) -> Running {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/accelerator");
    let read = |name: &str| std::fs::read_to_string(example.join(name)).unwrap();
    let change =
        |text: String, (old, new): &(&str, &str)| (assert!(text.contains(old), "{old}"), text.replace(old, new)).1;
    folder.write("accelerator.v", changes.iter().fold(read("accelerator.v"), change));
    ["simulate.cpp", "Makefile"].iter().for_each(|name| folder.write(name, read(name)));
    succeeds(Command::new("make").arg("-C").arg(folder.path("")));
    let mut running = Running::start(Command::new(folder.path("build/simulate")).arg(folder.path("device")));
    running.listing = format!("{}=1,2", folder.path("device").display());
    running
}

#[test]
fn the_emulator_conforms_in_every_mode() {
    for mode in [
        "",
        "--absolute --slots 3",
        "--pointer-bytes 8 --stride-128 --slots 1",
        "--absolute --pointer-bytes 8 --memory 16KiB",
    ] {
        let folder = Folder::with("");
        let report = Running::emulator(&folder, mode).json(&folder, "almaif conform");
        let kernels = report["kernels"].as_array().unwrap();
        let untested: Vec<_> =
            kernels.iter().filter(|it| it["cases"].as_u64() < Some(3)).map(|it| &it["name"]).collect();
        assert!(report["conforms"] == true && kernels.len() == 16 && untested == ["pocl.ledblink"], "{mode}: {report}");
    }
}

#[test]
fn the_verilog_block_conforms_runs_loops_and_synthesises() {
    let folder =
        Folder::with("void f(int n, const unsigned x[n], unsigned y[n]) { for (int i = 0; i < n; i++) y[i] *= x[i]; }");
    let mut block = verilog(&folder, &[]);
    let printed = succeeds(&mut block.command(&folder, "almaif conform"));
    assert_says(&printed, &["pocl.add.i32 (id 1): all", "pocl.mul.i32 (id 2): all"]);
    // The arrays have more than twice its memory.
    assert_eq!(
        devices(&block.json(&folder, "run f.c x=random:300000 y=random:300000 --on almaif --check")),
        ["almaif:0"]
    );
    block.listing += ",12";
    fails(&mut block.command(&folder, "almaif conform 12 1"), 1, &["differs from the definition of pocl.add.i8"]);
    assert_says(&succeeds(Command::new("make").arg("-C").arg(folder.path("")).arg("synthesis")), &["DSP48E1"]);
}

#[test]
fn planted_bugs_in_the_verilog_are_found_and_described() {
    let folder = Folder::with("");
    let no_carry = ("result = a + b;", "result = {a[31:16] + b[31:16], a[15:0] + b[15:0]};");
    let one_too_many = ("items == 1 ?", "items == {31'b0, kernel == 1} ?");
    let output = verilog(&folder, &[no_carry, one_too_many]).command(&folder, "almaif conform").output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1), "{printed}");
    let (adder, multiplier) = printed.split_once("pocl.mul.i32").unwrap();
    assert_says(adder, &["DIFFER", "the first has n=", "out[", "and should be", "where a[", "elements differ"]);
    assert_says(multiplier, &["DIFFER", "the first has n=1\n", "writes at byte 4 of out, which has only 4"]);
}

#[test]
fn a_device_that_differs_only_in_rare_cases_fails() {
    let definition =
        |body: &str| format!("void f(int n, int a[n], int out[n]) {{ for (int i = 0; i < n; i++) {body}; }}");
    let bugs = [
        ("out[i] = a[i] + (i == 65536)", "out[65536] is"),
        ("out[i] = a[i] == -2147483647 - 1 ? 0 : a[i]", "is 0, and should be -2147483648"),
        ("out[i] = 0, out[i] += a[i]", "out in the place of a"),
        ("out[i] = a[i], a[i] = 0", "of a, which is an input"),
    ];
    for (bug, words) in bugs {
        let folder = Folder::with(&definition("out[i] = a[i]"));
        folder.write("bug.c", definition(bug));
        for name in ["f", "bug"] {
            folder.write(&format!("{name}.toml"), format!("[[kernel]]\nname = 'my.copy'\nid = 100\nfile = '{name}.c'"));
        }
        let device = Running::start(folder.command("almaif emulate device 100").env("LOOPCAST_KERNELS", "bug.toml"));
        let output = device.command(&folder, "almaif conform").env("LOOPCAST_KERNELS", "f.toml").output().unwrap();
        assert_says(&String::from_utf8_lossy(&output.stdout), &["DIFFER", words]);
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
#[ignore = "`cargo xtask rigs` runs it, in a guest that has the Verilog block's file as a PCI device"]
fn a_block_on_a_bus_conforms_through_uio_and_dev_mem() {
    let address = std::fs::read_to_string("/sys/class/uio/uio0/maps/map1/addr").unwrap();
    for place in ["/dev/uio0@4096".into(), format!("/dev/mem@{}", address.trim())] {
        let folder = Folder::with("");
        let run = |words| {
            succeeds(
                folder
                    .command(words)
                    .env("LOOPCAST_ALMAIF", format!("{place}=1,2"))
                    .env("LOOPCAST_ALMAIF_TIMEOUT", "60"),
            )
        };
        assert_says(&run("almaif conform"), &["pocl.add.i32 (id 1): all", "pocl.mul.i32 (id 2): all"]);
        folder.write("a.csv", "1\n2\n3\n");
        assert_says(&run("run pocl.mul.i32 a=a.csv b=a.csv -o out=out.csv --on almaif --json"), &["\"almaif:0\""]);
        assert_eq!(folder.lines("out.csv"), "1 4 9");
    }
}
