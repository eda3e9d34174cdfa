//! `loopcast javac`, and the jar.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{assert_says, built, command, fails, files_in, jar, loopcast, marks, root, succeeds, write};

const DOUBLING: &str = "public class Main {
    public static void main(String[] arguments) {
        int[] a = new int[100000];
        for (int i = 0; i < a.length; i++) a[i] = 2 * i;
        System.out.println(a[99999]);
    }
}";

fn packed_jar(repository: &Path) -> PathBuf {
    jar::pack(&root().join("bindings/java/java"), &built().join("libloopcast_jar.so"), repository).unwrap()
}

fn java(class_path: &[&Path], class: &str) -> Command {
    let mut java = command("java");
    java.arg("-cp").arg(std::env::join_paths(class_path).unwrap()).arg(class);
    java
}

/// The sources have a class `Main`.
pub fn agrees(sources: &[PathBuf]) {
    let folder = TempDir::new().unwrap();
    let (original, ours) = (folder.path().join("original"), folder.path().join("ours"));
    let sources = [sources, &[root().join("tests/cases/java/Data.java")]].concat();
    succeeds(command("javac").arg("-d").arg(&original).args(&sources));
    assert_eq!(succeeds(loopcast().args(["javac", "-d"]).arg(&ours).args(&sources)).1, "");
    let jar = packed_jar(folder.path());
    marks::compare(&mut java(&[&original], "Main"), || java(&[&ours, &jar], "Main"), &sources);
}

#[test]
fn the_speed_cases_agree() {
    agrees(&[root().join("benches/java/Kernels.java"), root().join("tests/cases/java/speed/Main.java")]);
}

#[test]
fn the_answer_cases_agree() {
    agrees(&files_in("tests/cases/java/answers"));
}

#[test]
fn fields_jumps_rows_and_exceptions_agree() {
    agrees(&files_in("tests/cases/java/language"));
}

fn compiled(source: impl AsRef<[u8]>, options: &[&str]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("it's \"é\" ").tempdir().unwrap();
    let source = write(folder.path(), "Main.java", source);
    succeeds(loopcast().arg("javac").args(options).arg(source).env("LC_ALL", "C.UTF-8"));
    folder
}

fn logged(folder: &TempDir) -> Command {
    let mut java = java(&[folder.path()], "Main");
    java.env("LOOPCAST_LOG", "info").env("LC_ALL", "C.UTF-8");
    java
}

#[test]
fn the_original_loops_run_where_the_native_ones_cannot() {
    let folder = compiled(DOUBLING, &[]);
    let (printed, log) = succeeds(&mut logged(&folder));
    assert_eq!(printed, "199998\n");
    assert_says(&log, &["Main.java:4:9: 100000 iterations on cpu"]);

    let (printed, log) = succeeds(logged(&folder).env("JAVA_TOOL_OPTIONS", "-Xcheck:jni"));
    assert_says(&(printed + &log), &["199998", "copies of arrays", "the original ones run"]);
    let (printed, log) = succeeds(logged(&folder).env("LOOPCAST_ON", "opencl"));
    assert_says(&(printed + &log), &["199998", "libloopcast", "iterations on cpu"]);

    std::fs::remove_file(folder.path().join("Main$$Loops.so")).unwrap();
    let (printed, log) = succeeds(&mut logged(&folder));
    assert_says(&(printed + &log), &["199998", "cannot be loaded", "the original ones run"]);
    assert_eq!(succeeds(logged(&folder).env_remove("LOOPCAST_LOG")), ("199998\n".into(), String::new()));
    fails(logged(&folder).env("LOOPCAST_STRICT", "1"), &["cannot be loaded"]);
}

#[test]
fn a_small_loop_never_leaves_java() {
    let folder = compiled(DOUBLING.replace("100000", "arguments.length + 10").replace("99999", "9"), &[]);
    std::fs::remove_file(folder.path().join("Main$$Loops.so")).unwrap();
    assert_eq!(succeeds(logged(&folder).env("LOOPCAST_STRICT", "1")), ("18\n".into(), String::new()));
}

#[test]
fn sources_are_read_as_javac_reads_them() {
    let text = format!("// é \u{1f600} \\u0041\n{DOUBLING}// no newline").replace('\n', "\r\n");
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for (bytes, encoding) in [(text.as_bytes(), "UTF-8"), (&utf16, "UTF-16LE")] {
        let folder = compiled(bytes, &["-encoding", encoding, "-g", "-Xlint:all", "-Werror", "--release", "8"]);
        assert_says(&succeeds(&mut logged(&folder)).1, &["Main.java:5:9: 100000 iterations on cpu"]);
    }
}

#[test]
fn messages_and_statuses_are_those_of_javac() {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "Main.java", DOUBLING.replace("2 * i", "2.5 * i"));
    for arguments in [&["Main.java"][..], &["Absent.java"], &["--no-such-option"], &["--version"], &[]] {
        let ending = |javac: &mut Command| javac.args(arguments).current_dir(folder.path()).output().unwrap();
        assert_eq!(ending(loopcast().arg("javac")), ending(&mut command("javac")));
    }
}

#[test]
fn an_argument_file_may_be_a_pipe() {
    for script in ["echo Main.java | \"$0\" javac @/dev/stdin", "\"$0\" javac @<(echo Main.java)"] {
        let folder = TempDir::new().unwrap();
        write(folder.path(), "Main.java", DOUBLING);
        succeeds(command("bash").args(["-c", script, env!("CARGO_BIN_EXE_loopcast")]).current_dir(folder.path()));
        assert_says(&succeeds(&mut logged(&folder)).1, &["100000 iterations on cpu"]);
    }
}

#[test]
fn objects_are_serialised_as_before() {
    let source = "public class Main implements java.io.Serializable {
        private int total;
        class Inner { void add(int[] a) { for (int value : a) total += value; } }
        public static void main(String[] arguments) { System.out.println(java.io.ObjectStreamClass.lookup(Main.class)); }
    }";
    let folder = compiled(source, &["--release", "8"]);
    let ours = succeeds(&mut logged(&folder));
    succeeds(command("javac").args(["--release", "8"]).arg(folder.path().join("Main.java")).env("LC_ALL", "C.UTF-8"));
    assert_eq!(ours, succeeds(&mut logged(&folder)));
}

#[test]
fn tasks_pick_their_devices_and_give_back_exceptions() {
    let folder = TempDir::new().unwrap();
    let source = r#"import loopcast.Device;
    public class Main {
        static int last(int n, int[] a) {
            for (int i = 0; i < n; i++) a[i] = 3 * i;
            return a[n - 1];
        }
        public static void main(String[] arguments) {
            var first = Device.named("opencl").submit(() -> last(70000, new int[70000]));
            var second = first.thenApplyAsync(it -> it + last(80000, new int[80000]), Device.named("cpu"));
            System.out.println(second.join() + " " + last(90000, new int[90000]));
            System.out.println(Device.named("opencl").submit(() -> last(9, new int[8])).handle((it, why) -> why).join());
            try { Device.named("opencl:9"); } catch (IllegalArgumentException absent) { System.out.println(absent); }
        }
    }"#;
    let jar = packed_jar(folder.path());
    succeeds(loopcast().args(["javac", "-cp"]).arg(&jar).arg(write(folder.path(), "Main.java", source)));
    let (printed, log) = succeeds(java(&[folder.path(), &jar], "Main").env("LOOPCAST_LOG", "info"));
    assert_says(&printed, &["449994 269997", "Index 8 out of bounds for length 8", "`opencl:9`"]);
    assert_says(&log, &["70000 iterations on opencl", "80000 iterations on cpu", "90000 iterations on cpu"]);
}

#[test]
fn maven_builds_the_example() {
    let folder = TempDir::new().unwrap();
    let (project, repository) = (folder.path().join("java"), folder.path().join("maven"));
    succeeds(command("cp").arg("-r").arg(root().join("examples/java")).arg(&project));
    let jar = packed_jar(&repository);
    let programs = Path::new(env!("CARGO_BIN_EXE_loopcast-javac")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    succeeds(jar::offline_maven(&project, &repository).unwrap().env("PATH", path));
    let mut example = java(&[&project.join("target/heat-1.0.jar"), &jar], "Heat");
    let (printed, log) = succeeds(example.env("LOOPCAST_LOG", "info").env("LOOPCAST_ON", "opencl"));
    assert_says(&log, &["Heat.java:12:13: 498 iterations on opencl"]);

    let source = project.join("src/main/java/Heat.java");
    succeeds(command("javac").arg("-cp").arg(&jar).arg("-d").arg(folder.path()).arg(source));
    assert_eq!(printed, succeeds(&mut java(&[folder.path(), &jar], "Heat")).0);
}
