//! `run`, `explain` and `emit` on Java and Rust.

use std::fs;

use tempfile::TempDir;

use crate::{assert_says, fails, loopcast, succeeds, write};

const JAVA: &str = "class Scale {
    static long scale(int by, int[] x, int[] y) {
        long sum = 0;
        for (int i = 0; i < x.length; i++) sum += y[i] = x[i] << by;
        return sum;
    }
}";
const RUST: &str = "// The same.
pub fn scale(by: u32, x: &[i32], y: &mut [i32]) -> i64 {
    let mut sum = 0;
    for i in 0..x.len() { y[i] = x[i].wrapping_shl(by); sum += y[i] as i64; }
    sum
}";

fn each_language(test: impl Fn(&dyn Fn(&str) -> std::process::Command, &TempDir, &str)) {
    for (name, source) in [("Scale.java", JAVA), ("scale.rs", RUST)] {
        let folder = TempDir::new().unwrap();
        write(folder.path(), name, source);
        write(folder.path(), "x.csv", "1\n2\n-3\n");
        let command = |words: &str| {
            let mut command = loopcast();
            command.args(words.replace("FILE", name).split(' ')).current_dir(folder.path());
            command
        };
        test(&command, &folder, name);
    }
}

#[test]
fn a_function_runs_by_the_rules_of_its_language() {
    each_language(|command, folder, name| {
        for device in ["cpu", "opencl"] {
            let words = format!("run FILE by=33 x=x.csv y=zeros:3 -o y=y.csv --check --json --on {device}");
            let report: serde_json::Value = serde_json::from_str(&succeeds(&mut command(&words)).0).unwrap();
            assert_eq!(fs::read_to_string(folder.path().join("y.csv")).unwrap(), "2\n4\n-6\n");
            assert_says(&report["launches"][0].to_string(), &[device, "\"line\":4"]);
        }
        fails(&mut command("run FILE by=1 x=x.csv y=zeros:2"), &[&format!("{name}:4"), "out of bounds"]);
    });
}

#[test]
fn loops_are_explained_and_emitted() {
    each_language(|command, _, name| {
        assert_says(&succeeds(&mut command("explain FILE")).0, &["reduction", &format!("{name}:4:"), "threads"]);
        assert_says(&succeeds(&mut command("emit FILE --target opencl")).0, &["__kernel"]);
    });
}

#[test]
fn a_bad_source_is_refused_with_its_place() {
    each_language(|command, folder, name| {
        let source = fs::read_to_string(folder.path().join(name)).unwrap();
        write(folder.path(), name, source.replace("sum = 0", "sum = = 0"));
        fails(&mut command("explain FILE"), &[&format!("{name}:3")]);
        write(folder.path(), name, Vec::from_iter(source.encode_utf16().flat_map(u16::to_le_bytes)));
        fails(&mut command("explain FILE"), &[name, "UTF-8"]);
        write(
            folder.path(),
            name,
            source.replace("sum = 0", &format!("sum = {}0{}", "-(".repeat(1000), ")".repeat(1000))),
        );
        fails(&mut command("run FILE by=1 x=x.csv y=zeros:3"), &[name, "nest"]);
    });
}
