//! `#[loopcast::kernel]`.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{built, command, fails, files_in, marks, root, succeeds, write};

/// The crate `loopcast`, as the original programs see it.
const NO_ATTRIBUTE: &str = "extern crate proc_macro;
    use proc_macro::TokenStream;
    #[proc_macro_attribute]
    pub fn kernel(_: TokenStream, item: TokenStream) -> TokenStream { item }";

pub const RELEASE: &str = "-Copt-level=1";
pub const CHECKED: &str = "-Coverflow-checks";

/// Builds with other features may have left older ones.
fn newest_library() -> PathBuf {
    let files = built().read_dir().unwrap().map(|entry| entry.unwrap());
    let is_ours = |name: &str| name.starts_with("libloopcast-") && name.ends_with(".rlib");
    let ours = files.filter(|it| is_ours(&it.file_name().to_string_lossy()));
    ours.max_by_key(|it| it.metadata().unwrap().modified().unwrap()).unwrap().path()
}

fn rustc(source: &Path, library: &Path, program: &Path) -> Command {
    let mut rustc = command("rustc");
    rustc.args(["--edition=2024", "-Dwarnings", &format!("--extern=loopcast={}", library.display()), "-L"]);
    rustc.arg(built()).arg(source).arg("-o").arg(program);
    rustc
}

/// `marked` are the files whose marks hold.
pub fn agrees(main: &Path, marked: &[PathBuf], flag: &str) {
    let folder = TempDir::new().unwrap();
    let [stand_in, original, ours] = ["libloopcast.so", "original", "ours"].map(|it| folder.path().join(it));
    let source = write(folder.path(), "loopcast.rs", NO_ATTRIBUTE);
    succeeds(command("rustc").arg("--crate-type=proc-macro").arg(source).arg("-o").arg(&stand_in));
    succeeds(rustc(main, &stand_in, &original).arg(flag));
    succeeds(rustc(main, &newest_library(), &ours).arg(flag));
    marks::compare(&mut command(original), || command(&ours), marked);
}

fn folder_agrees(name: &str, flag: &str) {
    let folder = format!("tests/cases/rust/{name}");
    agrees(&root().join(&folder).join("main.rs"), &files_in(&folder), flag);
}

#[test]
fn the_speed_cases_agree() {
    agrees(&root().join("tests/cases/rust/speed/main.rs"), &[root().join("benches/rust/src/kernels.rs")], RELEASE);
}

#[test]
fn the_answer_cases_agree() {
    folder_agrees("answers", RELEASE);
}

#[test]
fn iterators_patterns_and_panics_agree() {
    folder_agrees("language", RELEASE);
}

#[test]
fn they_agree_with_overflow_checks_too() {
    folder_agrees("language", CHECKED);
}

#[test]
fn the_example_runs_with_no_c_compiler_and_enqueues_on_a_device() {
    let folder = TempDir::new().unwrap();
    let program = folder.path().join("julia");
    succeeds(rustc(&root().join("examples/rust/src/main.rs"), &newest_library(), &program).arg(RELEASE));
    for device in ["cpu", "opencl"] {
        let mut example = command(&program);
        example.env("LOOPCAST_ON", device).env("LOOPCAST_LOG", "info").env("LOOPCAST_CC", "absent");
        let log = succeeds(&mut example).1;
        assert_eq!(log.matches(&format!("main.rs:10:5: 800 iterations on {device}")).count(), 2, "{log}");
    }
}

#[test]
fn what_is_not_supported_is_an_error_on_its_own_span() {
    let source = r#"#![allow(unused, non_upper_case_globals)]
mod other { pub const N: u32 = 3; pub const low: u32 = 1; pub fn far(x: f32) -> f32 { x } }
fn again(x: u32) -> u32 { if x > 0 { again(x - 1) } else { 0 } }
#[loopcast::kernel] fn prints(x: &[f32]) { for v in x { println!("{v}"); } }
#[loopcast::kernel] fn owns(x: Vec<f32>) {}
#[loopcast::kernel] fn sorts(x: &mut [u32]) { x.sort(); }
#[loopcast::kernel] fn generic<T>(x: &[T]) {}
#[loopcast::kernel] fn calls(x: &mut [f32]) { x[0] = other::far(1.0); }
#[loopcast::kernel] fn recurses(x: &mut [u32]) { x[0] = again(3); }
#[loopcast::kernel(quick)] fn optional() {}
#[loopcast::kernel] struct Thing;
#[loopcast::kernel] fn resumes(n: u32) -> usize { let mut it = 0..n; it.any(|v| v == 2); it.count() }
#[loopcast::kernel] fn narrows() -> u8 { let k = 100; u8::from(k + k) }
#[loopcast::kernel] fn idle(n: u32) { let f = |i: u32| i; }
#[loopcast::kernel] fn late(n: usize) -> usize { let x; loop { x = [n, 2]; break; } x[n] }
#[loopcast::kernel] fn foreign(n: u32) -> u32 { use other::*; match n { N => 1, _ => 2 } }
#[loopcast::kernel] fn lowly(n: u32) -> u32 { use other::*; match (n, n) { (low, _) => 1, _ => 2 } }
#[loopcast::kernel] fn counts(n: u32) -> u32 { let mut s = n; (0..n).map(move |x| { s += x; s }).sum() }
fn main() { prints(&[]) }"#;
    let folder = TempDir::new().unwrap();
    let mut rustc = rustc(&write(folder.path(), "bad.rs", source), &newest_library(), &folder.path().join("bad"));
    fails(
        rustc.arg("--error-format=short"),
        &[
            "bad.rs:4:57: error: `prints` cannot be a kernel: the macro `println!` is not supported",
            "bad.rs:5:32: error: `owns` cannot be a kernel",
            "bad.rs:6:49: error: `sorts` cannot be a kernel: the method `sort` of a slice",
            "bad.rs:7:32: error: `generic` cannot be a kernel: generic functions",
            "bad.rs:8:54: error: `calls` cannot be a kernel: it calls `other::far`",
            "bad.rs:9:57: error: `recurses` cannot be a kernel",
            "bad.rs:10:20: error: the only option",
            "bad.rs:11:1: error: only a function",
            "bad.rs:12:70: error: `resumes` cannot be a kernel: it leaves an iterator partly used",
            "bad.rs:13:55: error: `narrows` cannot be a kernel: the types of this conversion",
            "bad.rs:14:47: error: `idle` cannot be a kernel: a closure is never called",
            "bad.rs:15:64: error: `late` cannot be a kernel: in a loop, an array",
            "bad.rs:16:73: error: `foreign` cannot be a kernel: `N` is not a constant",
            "bad.rs:17:76: error: `lowly` cannot be a kernel: `(low, _)` has no constant",
            "bad.rs:18:85: error: `counts` cannot be a kernel: it assigns to something",
            "due to 15 previous errors",
        ],
    );
}

#[test]
fn a_missing_c_compiler_is_named() {
    let folder = TempDir::new().unwrap();
    let mut rustc = rustc(&root().join("examples/rust/src/main.rs"), &newest_library(), &folder.path().join("julia"));
    fails(rustc.env("LOOPCAST_CC", "absent"), &["cannot compile the kernel `julia`", "`absent`"]);
    // `cargo check` needs none.
    succeeds(rustc.arg("--emit=metadata"));
}
