//! Results, launches and `--check`.

use std::path::Path;

use serde_json::json;

use crate::{Folder, assert_says, succeeds};

fn examples() -> Folder {
    let folder = Folder::with("");
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").read_dir().unwrap() {
        let path = file.unwrap().path();
        if path.is_file() {
            folder.write(path.file_name().unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
        }
    }
    folder
}

#[test]
fn the_examples_run() {
    let folder = examples();
    let said = folder.ok("run blur.c in=picture.png -o out=soft.png --check");
    assert_says(&said, &["identical to the sequential function", "x over cc -O3 -march=native"]);
    let (sharp, soft) = (crate::pictures::decode(&folder, "picture.png"), crate::pictures::decode(&folder, "soft.png"));
    assert_eq!((soft.0.width, soft.0.height), (sharp.0.width, sharp.0.height));
    assert_ne!(soft.1, sharp.1);
    assert_says(&folder.ok("run fir.c x=random:48000 h=lowpass.csv -o y=y.wav --check"), &["identical"]);
}

#[test]
fn launches_are_reported() {
    let report = examples().json("run fir.c x=random:1000 h=lowpass.csv --check");
    let launch = &report["launches"][0];
    let seen = json!([launch["file"], launch["line"], launch["device"], launch["times"], launch["fallback"]]);
    assert_eq!(seen, json!(["fir.c", 3, "cpu", 1, null]));
    assert_eq!(launch["iterations"], 1000);
    assert_eq!((&report["result"], &report["check"]["identical"]), (&json!(null), &json!(true)));
    assert!(report["seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn results_keep_their_values() {
    let folder = Folder::with(
        "float single(float x) { return x; }
         unsigned long wide(unsigned long x) { return x; }
         signed char narrow(signed char x) { return x; }",
    );
    for (words, expected) in [
        ("single x=1.5", json!(1.5)),
        ("single x=nan", json!("nan")),
        ("single x=-inf", json!("-inf")),
        ("wide x=18446744073709551615", json!(u64::MAX)),
        ("narrow x=-128", json!(-128)),
    ] {
        assert_eq!(folder.json(&format!("run f.c --fn {words}"))["result"], expected);
    }
    assert_eq!(folder.ok("run f.c --fn single x=0.1"), "0.1\n");
}

#[test]
fn a_function_may_allocate_print_and_draw_random_numbers() {
    let folder = Folder::with(
        "#include <stdio.h>\n#include <stdlib.h>
         static int calls;
         int f(int n) {
           int *t = malloc(n * sizeof *t), sum = 0, seed = rand();
           for (int i = 0; i < n; i++) t[i] = i + seed;
           for (int i = 0; i < n; i++) sum += t[i] - seed;
           printf(\"hello\\n\");
           free(t);
           return sum + calls++;
         }",
    );
    let said = folder.ok("run f.c n=1000 --check");
    assert!(said.starts_with("hello\n499500\ncheck: identical"), "{said}");
    assert_eq!(said.matches("hello").count(), 1);
    let report = folder.json("run f.c n=1000");
    assert_eq!((&report["result"], &report["launches"][0]["line"]), (&json!(499500), &json!(6)));
}

#[test]
fn a_function_may_have_children() {
    let folder = Folder::with(
        "#include <signal.h>\n#include <stdlib.h>\n#include <sys/wait.h>\n#include <unistd.h>
         int f(void) {
           int left, killed;
           if (!fork()) exit(7);
           wait(&left);
           if (!fork()) raise(SIGTERM), _exit(0);
           wait(&killed);
           return WEXITSTATUS(left) == 7 && WIFSIGNALED(killed);
         }",
    );
    assert_eq!(folder.ok("run f.c"), "1\n");
}

#[test]
fn a_failed_check_names_the_first_difference_and_writes_nothing() {
    let folder = Folder::with("#include <stdlib.h>\nvoid f(double y[3]) { y[1] = drand48(); }");
    folder.fails("run f.c -o y=y.npy --check", 1, &["check failed: y[1] is", "1 of 3 differ"]);
}

#[test]
fn checking_does_not_change_what_is_saved() {
    let folder = Folder::with("void f(const int a[2]) { ++*(int *)a; }");
    folder.ok("run f.c a=zeros -o a=a.csv --check");
    assert_eq!(folder.lines("a.csv"), "1 0");
}

#[test]
fn fast_maths_is_checked_within_a_tolerance() {
    let folder = Folder::with(
        "float f(int n, const float x[n]) { float s = 0; for (int i = 0; i < n; i++) s += x[i]; return s; }",
    );
    let check = &folder.json("run f.c x=random:300000 --math fast --check")["check"];
    assert_eq!(check["identical"], false);
    assert!(check["largest_error"].as_f64().unwrap() < 1e-4);
}

#[test]
fn a_cached_start_only_preprocesses() {
    let folder = Folder::with("int f(int n) { return n + 1; }");
    folder.write("logged.sh", "echo \"$*\" >> log; exec cc \"$@\"");
    let run =
        || succeeds(folder.command("run f.c n=1").env("LOOPCAST_CC", "sh logged.sh").env("LOOPCAST_CACHE", "cache"));
    assert_eq!(run(), "2\n");
    folder.write("log", "");
    assert_eq!(run(), "2\n");
    assert_eq!(folder.lines("log"), "-E -x c f.c");
}
