//! The program on OpenCL.

use serde_json::{Value, json};

use crate::{Folder, assert_says, fails, succeeds};

fn folder() -> Folder {
    let folder = Folder::with(
        "#include <math.h>
        void twice(int n, const int x[n], int y[n]) { for (int i = 0; i < n; i++) y[i] = 2 * x[i]; }
        void decay(int n, float y[n]) { for (int i = 0; i < n; i++) y[i] = expf(-y[i]); }
        void pick(int n, const int x[n], int y[n]) { for (int i = 0; i < n; i++) y[i] = x[x[i]]; }",
    );
    folder.write("x.csv", "1\n2\n3\n");
    folder
}

/// The category of each event in a timeline but those of builds, with its bytes, in order of time.
fn events(folder: &Folder, file: &str) -> Value {
    let trace: Value = serde_json::from_slice(&folder.read(file)).unwrap();
    let all = trace["traceEvents"].as_array().unwrap().iter();
    let mut events: Vec<_> = all.filter(|event| event["ph"] == "X" && event["cat"] != "compile").collect();
    assert!(events.iter().all(|event| event["dur"].as_f64().unwrap() >= 0.0));
    events.sort_by(|a, b| a["ts"].as_f64().unwrap().total_cmp(&b["ts"].as_f64().unwrap()));
    events.iter().map(|event| json!([event["cat"], event["args"]["bytes"]])).collect()
}

#[test]
fn a_loop_runs_on_the_device_that_the_option_or_else_the_variable_names() {
    let folder = folder();
    for (option, variable, device) in
        [("--on opencl", "cpu", "opencl:0"), ("", "opencl", "opencl:0"), ("--on cpu", "opencl", "cpu")]
    {
        let mut command = folder.command(&format!("run f.c --fn twice x=x.csv -o y=y.csv --json {option}"));
        let report: Value = serde_json::from_str(&succeeds(command.env("LOOPCAST_ON", variable))).unwrap();
        let [launch] = &report["launches"].as_array().unwrap()[..] else { panic!("{report}") };
        let facts = ["device", "line", "iterations", "fallback"].map(|name| &launch[name]);
        assert_eq!(json!(facts), json!([device, 2, 3, null]));
        assert_eq!(folder.lines("y.csv"), "2 4 6");
    }
}

#[test]
fn a_loop_that_stays_on_the_cpu_gets_a_note_or_if_strict_an_error() {
    let (folder, words) = (folder(), "run f.c --fn decay y=zeros:2 -o y=y.csv --on opencl");
    let why = ["f.c:3: this loop cannot run on opencl:0", "--math fast"];
    fails(folder.command(&format!("{words} --strict")).env_remove("LOOPCAST_STRICT"), 1, &why);
    folder.fails(words, 1, &why);

    let output = folder.command(&format!("{words} --json")).env_remove("LOOPCAST_STRICT").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_says(&String::from_utf8_lossy(&output.stderr), &["note: ", why[0], why[1]]);
    assert_says(report["launches"][0]["fallback"].as_str().unwrap(), &why[1..]);
    assert!(output.status.success() && report["launches"][0]["device"] == "cpu");
    assert_eq!(folder.lines("y.csv").split(' ').map(|it| it.parse().unwrap()).collect::<Vec<f32>>(), [1.0; 2]);
}

#[test]
fn the_timeline_has_each_transfer_and_kernel() {
    let folder = folder();
    let mut command = folder.command("run f.c --fn twice x=x.csv --on opencl --trace t.json");
    succeeds(command.env("LOOPCAST_SHARE_MEMORY", "0"));
    assert_eq!(events(&folder, "t.json"), json!([["upload", 12], ["kernel", null], ["download", 12]]));
    assert_eq!(folder.names(), ["f.c", "t.json", "x.csv"]);
    folder.fails("run f.c --fn twice x=x.csv --on opencl --trace none/t.json", 1, &["there is no folder none"]);
    folder.fails("run f.c --fn twice x=x.csv --trace y.csv -o y=y.csv", 2, &["named by two arguments"]);
}

#[test]
fn a_bad_index_is_reported_as_on_the_cpu_and_leaves_only_the_timeline() {
    let folder = folder();
    let [expected, found] = ["cpu", "opencl --trace t.json"]
        .map(|on| folder.command(&format!("run f.c --fn pick x=x.csv -o y=y.csv --on {on}")).output().unwrap());
    assert_says(&String::from_utf8_lossy(&found.stderr), &["f.c:4: index 3 is out of bounds for `x`", "when i = 2"]);
    assert!(found.status.code() == Some(1) && found == expected);
    assert_eq!(folder.names(), ["f.c", "t.json", "x.csv"]);
    assert!(events(&folder, "t.json").as_array().unwrap().contains(&json!(["kernel", null])));
}

#[test]
fn devices_are_listed_and_so_is_what_to_install_for_a_missing_kind() {
    let folder = folder();
    let listed = folder.json("devices");
    let device = listed["devices"].as_array().unwrap().iter().find(|it| it["id"] == "opencl:0").unwrap();
    assert!(device["memory_bytes"].as_u64().unwrap() > 0 && device["doubles"].is_boolean());
    assert_says(&folder.ok("devices"), &["opencl:0", device["name"].as_str().unwrap()]);

    let without = |words: &str| {
        let mut command = folder.command(words);
        command.env("OCL_ICD_VENDORS", folder.path("")).env_remove("OCL_ICD_FILENAMES");
        command
    };
    let listed: Value = serde_json::from_str(&succeeds(&mut without("devices --json"))).unwrap();
    let missing = listed["missing"].as_array().unwrap().iter().find(|it| it["kind"] == "opencl").unwrap();
    let reason = missing["reason"].as_str().unwrap();
    assert_says(reason, &["install", "pocl-opencl-icd"]);
    assert_says(&succeeds(&mut without("devices")), &[&format!("none: {reason}")]);
    fails(&mut without("run f.c --fn twice x=x.csv --on opencl"), 1, &["`opencl`, which is absent", reason]);
}

#[test]
fn a_wrong_value_of_a_variable_is_an_error() {
    let folder = folder();
    for (name, value, advice) in [
        ("LOOPCAST_WAIT", "sleep", "give spin, yield or block"),
        ("LOOPCAST_DEVICE_MEMORY", "-5", "give a size"),
        ("LOOPCAST_SHARE_MEMORY", "no", "give 0 or 1"),
        ("LOOPCAST_STRICT", "true", "give 0 or 1"),
        ("LOOPCAST_ON", "opencl:99", "this machine has opencl:0"),
    ] {
        fails(folder.command("run f.c --fn twice x=x.csv").env(name, value), 1, &[name, value, advice]);
    }
}

#[test]
fn a_list_shares_a_loop_among_its_devices() {
    let folder = folder();
    folder.ok("run f.c --fn twice x=random:100000 -o y=expected.npy --on cpu");
    for (list, ids) in [
        ("cpu,opencl", &["cpu", "opencl:0"][..]),
        ("opencl:0,opencl:1", &["opencl:0", "opencl:1"]),
        ("cpu,opencl:0,gles", &["cpu", "gles:0", "opencl:0"]),
    ] {
        let mut command = folder.command(&format!("run f.c --fn twice x=random:100000 -o y=y.npy --json --on {list}"));
        let report: Value = serde_json::from_str(&succeeds(command.env("POCL_DEVICES", "pthread pthread"))).unwrap();
        let launches = report["launches"].as_array().unwrap();
        let iterations =
            |id: &&str| launches.iter().find(|it| it["device"] == *id).unwrap()["iterations"].as_u64().unwrap();
        assert!(
            ids.iter().all(|id| iterations(id) > 0) && ids.iter().map(iterations).sum::<u64>() == 100_000,
            "{report}"
        );
        assert!(folder.read("y.npy") == folder.read("expected.npy"), "{list}");
    }
}
