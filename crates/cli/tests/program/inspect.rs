//! `explain` and `emit`.

use std::process::Command;

use serde_json::json;

use crate::{Folder, assert_says, succeeds};

const LOOPS: &str = "#include <stdio.h>
void scale(int n, float a[n]) {
  for (int i = 0; i < n; i++) a[i] *= 2;
}
void carry(int n, int step, float a[n]) {
  for (int i = 1; i < n; i++)
    a[i] = a[i - 1] + 1;
  for (int i = 0; i < n - step; i++)
    a[i + step] = a[i] + 1;
}
void show(int n, float a[n]) {
  for (int i = 0; i < n; i++) printf(\"%g\", a[i]);
}
void jump(int n) {
again:
  if (n--) goto again;
}";

#[test]
fn every_function_is_explained() {
    let report = Folder::with(LOOPS).json("explain f.c");
    let first = |at: usize| &report["functions"][at]["loops"][0];
    let verdicts: Vec<_> = (0..3).map(|at| json!([first(at)["line"], first(at)["verdict"]])).collect();
    assert_eq!(verdicts, [json!([3, "parallel"]), json!([6, "sequential"]), json!([12, "sequential"])]);
    assert_says(first(2)["reason"].as_str().unwrap(), &["printf"]);
    assert_says(report["functions"][3]["skipped"].as_str().unwrap(), &["goto"]);
}

#[test]
fn the_text_shows_the_source_and_what_was_done() {
    let folder = Folder::with(LOOPS);
    assert_says(&folder.ok("explain f.c --fn scale"), &["parallel: ", "f.c:3:3", "a[i] *= 2;", "= done: "]);
    let text = folder.ok("explain f.c --fn carry");
    assert_says(&text, &["sequential: ", "a[i] = a[i - 1] + 1;", " -------- "]);
    assert!(!text.contains("scale"));
}

#[test]
fn values_specialise_the_verdicts() {
    let folder = Folder::with(LOOPS);
    let verdict = |values: &str| {
        folder.json(&format!("explain f.c --fn carry {values}"))["functions"][0]["loops"][1]["verdict"].clone()
    };
    assert_eq!(verdict("step=1"), "sequential");
    assert_eq!(verdict("step=50 a=zeros:100"), "parallel");
}

#[test]
fn the_ir_is_printed_after_each_pass() {
    let folder = Folder::with(LOOPS);
    let (last, all) =
        (folder.ok("emit f.c --fn scale --target ir"), folder.ok("emit f.c --fn scale --target ir --passes"));
    assert_says(&last, &["scale"]);
    assert_says(&all, &["// after the front end", "// after analysis", &last]);
    folder.fails("emit f.c --fn scale --target c --passes", 2, &["--target ir"]);
}

#[test]
fn kernels_are_printed_or_else_why_there_are_none() {
    let folder = Folder::with(
        "#include <math.h>
         void grow(int n, float x[n]) {
           for (int i = 0; i < n; i++) x[i] = expf(x[i]);
         }",
    );
    assert_says(&folder.ok("emit f.c --target opencl --math fast"), &["line 3", "__kernel", "lc_grid"]);
    assert_says(&folder.ok("emit f.c --target cuda --math fast"), &["__global__", "lc_grid"]);
    assert_says(&folder.ok("emit f.c --target cuda"), &["line 3 stays on the CPU", "`--math fast`"]);
}

#[test]
fn emitted_c_replaces_the_source_file() {
    // The runtime has an `i32`, a `scratch` and a `launch` of its own, and the C library an `index` and a `time`.
    let folder = Folder::with(
        "#include <math.h>\n#include <stdio.h>
         typedef long long i32;
         static float scratch[100000], time, signal; enum { ABSENT };
         static float index(int i) { return i * 0.1f + 0.3f; }
         void launch(int n) {
           for (int i = 0; i < n; i++) scratch[i] = sqrtf(index(i) + time + signal);
         }
         int main(void) { launch(100000); for (int i = 0; i < 100000; i += 97) printf(\"%a\\n\", scratch[i]); }",
    );
    folder.write("fast.c", folder.ok("emit f.c --target c"));
    let native = if cfg!(target_arch = "x86_64") { "-march=native" } else { "-mcpu=native" };
    let build = |arguments: &[&str]| {
        succeeds(
            Command::new("cc").current_dir(folder.path("")).args(arguments).args(["-o", "program", "-pthread", "-lm"]),
        );
        Command::new(folder.path("program")).env("LOOPCAST_LOG", "info").output().unwrap()
    };
    let (plain, fast) = (build(&["f.c"]), build(&["-O2", native, "fast.c"]));
    assert!(!plain.stdout.is_empty() && plain.stdout == fast.stdout);
    assert_says(&String::from_utf8_lossy(&fast.stderr), &["f.c:7", "100000 iterations on cpu"]);
}

#[test]
fn a_call_is_profiled() {
    let folder = Folder::with(
        "void f(int n, const int to[n], const float x[n], float a[n]) {
           for (int i = 0; i < n; i++) {
             float own[2] = {x[i], 1};
             if (i % 64 < 36) own[i % 2] = 2;
             a[to[i]] = a[i] + own[to[i] % 2];
           }
         }",
    );
    let to = (0..128).map(|i| if i == 5 || i == 7 { 9 } else { i });
    folder.write("to.csv", to.map(|it| format!("{it}\n")).collect::<String>());
    let profile = &folder.json("explain f.c to=to.csv x=random:128")["functions"][0]["loops"][0]["profile"];
    let conflict = |kind, count, example: [u32; 2]| json!({"kind": kind, "count": count, "example": example});
    assert_eq!(
        profile["conflicts"],
        json!([conflict("read after write", 1, [7, 9]), conflict("write after write", 2, [5, 7])])
    );
    // Every second warp has lanes on both sides, and so has one vector in 64 lanes, unless it ends just there.
    let (lanes, branch) = (profile["lanes"]["vector"].as_f64().unwrap(), &profile["branches"][0]);
    let vector = if lanes > 4.0 { lanes / 64.0 } else { 0.0 };
    assert_eq!(
        (&branch["text"], &branch["divergence"]),
        (&json!("i % 64 < 36"), &json!({"vector": vector, "warp": 0.5}))
    );
    assert!(
        (0.8..1.0).contains(&profile["live"]["warp"].as_f64().unwrap()) && profile["iterations"] == 128,
        "{profile}"
    );
    assert_says(
        &folder.ok("explain f.c to=to.csv x=random:128"),
        &["profile: write after write: 2, the first between iterations 5 and 7"],
    );

    folder.write("to.csv", "0\n2\n");
    folder.fails("explain f.c to=to.csv x=random:2", 1, &["index 2 is out of bounds for `a`", "i = 1"]);
}

#[test]
fn a_loop_that_tests_last_has_its_last_iteration_profiled() {
    let folder = Folder::with("void f(int n, int a[n]) { int i = 0; do if (i == 63) a[i] = 1; while (++i < n); }");
    let profile = &folder.json("explain f.c a=zeros:64")["functions"][0]["loops"][0]["profile"];
    assert_eq!((&profile["iterations"], &profile["branches"][0]["divergence"]["warp"]), (&json!(64), &json!(0.5)));
}

#[test]
fn a_devices_kernels_are_listed_with_their_memory() {
    let folder =
        Folder::with("int f(int n, const int x[n]) { int s = 0; for (int i = 0; i < n; i++) s += x[i]; return s; }");
    let kernels = &folder.json("explain f.c --on opencl")["functions"][0]["loops"][0]["kernels"];
    assert!(kernels[0]["name"].as_str().unwrap().starts_with("lc_") && kernels[0]["local_bytes"].is_u64(), "{kernels}");
}
