//! Programs built with `loopcast cc` use devices through libloopcast. The device is PoCL.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use loopcast::{Buffer, Math, Options, Runtime, Source};
use loopcast_tests::native::{REFERENCE_FLAGS, library, output_of};
use serde_json::Value;
use tempfile::TempDir;

/// Built files, and what they leave.
struct Folder(TempDir);

/// A run that has succeeded.
struct Run {
    printed: String,
    notes: String,
    /// The category and bytes of each event in its trace.
    events: Vec<(String, u64)>,
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn events_of(trace: &[u8]) -> Vec<(String, u64)> {
    let trace: Value = serde_json::from_slice(trace).unwrap();
    let event = |it: &Value| Some((it["cat"].as_str()?.to_owned(), it["args"]["bytes"].as_u64().unwrap_or(0)));
    trace["traceEvents"].as_array().unwrap().iter().filter_map(event).collect()
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn compile(&self, mut command: Command, name: &str, flags: &[&str], output: &str) -> PathBuf {
        command.arg(source(name)).args(flags).args(["-pthread", "-lm", "-Wl,--fatal-warnings", "-o", output]);
        output_of(command.current_dir(self.0.path())).unwrap();
        self.path(output)
    }

    fn build(&self, compiler: &str, name: &str, flags: &[&str], output: &str) -> PathBuf {
        let mut command = Command::new(env!("CARGO_BIN_EXE_loopcast-cc"));
        command.env("LOOPCAST_CC", compiler).env("LOOPCAST_STRICT", "1").args(["-O2", "--all-loops"]);
        self.compile(command, name, flags, output)
    }

    fn reference(&self, name: &str) -> PathBuf {
        self.compile(Command::new("gcc"), name, REFERENCE_FLAGS, "reference")
    }

    /// A command that asks for OpenCL, and for a copy of all data there.
    fn command(&self, program: &Path, argument: &str) -> Command {
        let mut command = Command::new("timeout");
        command.args(["-sKILL", "300"]).arg(program).arg(argument).current_dir(self.0.path());
        command.env("LOOPCAST_ON", "opencl").env("LOOPCAST_LIBRARY", library()).env("LOOPCAST_SHARE_MEMORY", "0");
        command.env("LOOPCAST_TRACE", self.path("trace")).env_remove("LOOPCAST_STRICT").env_remove("LD_LIBRARY_PATH");
        command
    }

    fn run(&self, command: &mut Command) -> Run {
        let _ = std::fs::remove_file(self.path("trace"));
        let Output { status, stdout, stderr } = command.output().unwrap();
        assert!(status.success(), "{command:?}: {status}: {}", text(&stderr));
        let events = std::fs::read(self.path("trace")).map_or(Vec::new(), |trace| events_of(&trace));
        Run { printed: text(&stdout), notes: text(&stderr), events }
    }
}

impl Run {
    fn count(&self, category: &str) -> usize {
        self.events.iter().filter(|(it, _)| it == category).count()
    }

    fn bytes(&self, category: &str) -> u64 {
        self.events.iter().filter(|(it, _)| it == category).map(|(_, bytes)| bytes).sum()
    }
}

fn printed(program: &Path, arguments: &[&str]) -> String {
    text(&output_of(Command::new(program).args(arguments)).unwrap())
}

#[test]
fn the_orbits_come_back_only_when_they_are_printed() {
    let (folder, stars) = (Folder::new(), 67);
    let program = folder.build("gcc", "cases/orbit.c", &[], "orbit");
    let run = folder.run(folder.command(&program, &stars.to_string()).env("LOOPCAST_STRICT", "1"));
    assert_eq!(run.printed, printed(&folder.reference("cases/orbit.c"), &[&stars.to_string()]));
    assert_eq!(run.notes, "");
    assert!(run.count("kernel") >= 300 && run.count("cpu") == 0, "{} kernels", run.count("kernel"));
    // It prints three times, and has two arrays.
    let (crossings, array_bytes) = (3 * 2, stars * 56);
    assert_eq!(run.count("download"), crossings, "{:?}", run.events);
    for direction in ["upload", "download"] {
        assert!((1..=crossings as u64 * array_bytes).contains(&run.bytes(direction)), "{}", run.bytes(direction));
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn programs_that_releases_built_run_with_this_library() {
    let (folder, mut loops) = (Folder::new(), 0);
    for release in source("stored").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let listing = release.join("loops.c");
        let expected = printed(&folder.reference(listing.to_str().unwrap()), &[]);
        for devices in ["cpu=1,opencl=1", "opencl"] {
            let mut command = folder.command(&release.join("loops"), "");
            let run = folder.run(command.env("LOOPCAST_ON", devices).env("LOOPCAST_LOG", "info"));
            assert_eq!(run.printed, expected, "{release:?} on {devices}");
            let text = std::fs::read_to_string(&listing).unwrap();
            for (line, _) in (1..).zip(text.lines()).filter(|(_, it)| it.ends_with("// device")) {
                let is_launch = |it: &str| it.contains(&format!("loops.c:{line}:")) && it.contains("on opencl");
                assert!(run.notes.lines().any(is_launch), "line {line} of {listing:?}: {}", run.notes);
                loops += 1;
            }
        }
    }
    assert!(loops >= 18, "{loops}");
}

#[test]
fn a_list_shares_the_orbits() {
    let folder = Folder::new();
    let program = folder.build("gcc", "cases/orbit.c", &[], "orbit");
    let run =
        folder.run(folder.command(&program, "67").env("LOOPCAST_ON", "cpu=1,opencl=1").env("LOOPCAST_STRICT", "1"));
    assert_eq!(run.printed, printed(&folder.reference("cases/orbit.c"), &["67"]));
    assert!(["kernel", "cpu", "split"].iter().all(|it| run.count(it) >= 300), "{:?}", run.events);
}

#[test]
fn putting_back_a_histogram_leaves_its_neighbours_alone() {
    let folder = Folder::new();
    let program = folder.build("gcc", "programs/tallies.c", &[], "tallies");
    let expected = printed(&folder.reference("programs/tallies.c"), &[]);
    for (devices, memory) in [("opencl=1,cpu=1", "1GB"), ("cpu=1,opencl=1", "1GB"), ("opencl", "500kB")] {
        let run =
            folder.run(folder.command(&program, "").env("LOOPCAST_ON", devices).env("LOOPCAST_DEVICE_MEMORY", memory));
        assert_eq!(run.printed, expected, "on {devices}");
        assert!(run.count("kernel") > 0, "{}", run.notes);
    }
}

#[test]
fn data_stays_on_the_device_until_the_host_may_touch_it() {
    let folder = Folder::new();
    let (reference, listing) = (folder.reference("programs/holds.c"), source("programs/holds.c"));
    let listing = std::fs::read_to_string(listing).unwrap();
    let mut limits = 0;
    for compiler in ["gcc", "clang-16"] {
        let program = folder.build(compiler, "programs/holds.c", &[], compiler);
        for case in printed(&reference, &[]).lines() {
            let run = folder.run(&mut folder.command(&program, case));
            assert_eq!(run.printed, printed(&reference, &[case]), "{case}, built by {compiler}");
            assert!(run.count("kernel") > 0 && run.count("download") > 0, "{case}: {}", run.notes);
            let heading = format!("static void {case}(void) {{ // crossings: ");
            if let Some(most) = listing.lines().find_map(|line| line.strip_prefix(&heading)) {
                let crossings = run.count("upload") + run.count("download");
                assert!(run.count("kernel") >= 24 && crossings <= most.parse().unwrap(), "{case}: {:?}", run.events);
                limits += 1;
            }
        }
    }
    assert_eq!(limits, 2 * listing.matches("// crossings: ").count());
}

#[test]
fn the_environment_picks_the_library_and_the_device() {
    let folder = Folder::new();
    let program = folder.build("gcc", "programs/process.c", &[], "process");
    let expected = printed(&folder.reference("programs/process.c"), &["plain"]);
    let with = |variables: &[(&str, &str)]| {
        let mut command = folder.command(&program, "plain");
        command.envs(variables.iter().copied());
        command
    };
    let runs = |variables: &[(&str, &str)], on_device: bool| {
        let run = folder.run(&mut with(variables));
        assert_eq!((&run.printed, run.count("kernel") > 0), (&expected, on_device), "{variables:?}: {}", run.notes);
        run.notes
    };
    let fails = |variables: &[(&str, &str)], words: &str| {
        let Output { status, stdout, stderr } = with(variables).output().unwrap();
        assert!(status.code() == Some(1) && stdout.is_empty() && text(&stderr).contains(words), "{}", text(&stderr));
    };
    let (missing, strict) = (("LOOPCAST_LIBRARY", "./missing.so"), ("LOOPCAST_STRICT", "1"));

    assert_eq!(runs(&[strict], true), "");
    std::os::unix::fs::symlink(library(), folder.path("libloopcast.so")).unwrap();
    assert_eq!(runs(&[strict, ("LOOPCAST_LIBRARY", ""), ("LD_LIBRARY_PATH", ".")], true), "");
    assert_eq!(runs(&[strict, missing, ("LOOPCAST_ON", "cpu")], false), "");
    assert_eq!(runs(&[strict, missing, ("LOOPCAST_ON", "auto")], false), "");
    // PoCL is a GPU in software, which `auto` leaves out.
    assert_eq!(runs(&[strict, ("LOOPCAST_ON", "auto")], false), "");
    for (path, words) in [("./missing.so", "missing.so"), ("libm.so.6", "loopcast_program_devices_v1")] {
        let note = runs(&[("LOOPCAST_LIBRARY", path)], false);
        assert!(note.lines().count() == 1 && note.contains(words) && note.ends_with("running on the CPU\n"), "{note}");
    }
    fails(&[strict, missing], "libloopcast is not at hand");
    fails(&[("LOOPCAST_ON", "opencl:99")], "`opencl:99`, which is absent");
    fails(&[("LOOPCAST_WAIT", "never")], "LOOPCAST_WAIT is `never`");
}

#[test]
fn a_static_or_privileged_program_keeps_to_the_cpu() {
    let folder = Folder::new();
    let expected = printed(&folder.reference("programs/process.c"), &["plain"]);
    for (flags, words) in [(&["-static", "-DSTATIC"][..], "cannot load libraries"), (&["-DSETUID"], "")] {
        let run = folder.run(&mut folder.command(&folder.build("gcc", "programs/process.c", flags, "it"), "plain"));
        assert_eq!((&run.printed, run.events.len()), (&expected, 0));
        assert!(run.notes.contains(words) && run.notes.is_empty() == words.is_empty(), "{}", run.notes);
    }
}

#[test]
fn forks_signals_and_modules_work_as_without_a_device() {
    let folder = Folder::new();
    let flags = ["-shared", "-fPIC", "-DMODULE"];
    let cases = [("fork", 2), ("fork_first", 1), ("signals", 1), ("modules", 4)];
    folder.compile(Command::new("gcc"), "programs/process.c", &flags, "module.so");
    let reference = folder.reference("programs/process.c");
    let expected = cases.map(|(case, _)| folder.run(&mut folder.command(&reference, case)).printed);

    folder.build("gcc", "programs/process.c", &flags, "module.so");
    let program = folder.build("gcc", "programs/process.c", &[], "process");
    for ((case, kernels), expected) in cases.into_iter().zip(expected) {
        let run = folder.run(folder.command(&program, case).env("LOOPCAST_STRICT", "1").env("LOOPCAST_LOG", "info"));
        assert_eq!(run.printed, expected, "{case}");
        // Every process writes to the log, but the trace is of the first one's library alone.
        assert_eq!((run.notes.matches(" on opencl:0").count(), run.count("kernel")), (kernels, kernels), "{case}");
    }
}

#[test]
fn a_function_that_is_not_lowered_whole_holds_its_data_too() {
    let text = "#include <stdio.h>
        static void step(int n, const int *from, int *to) { for (int i = 0; i < n; i++) to[i] = from[i] + i; }
        int f(int n, int a[n], int b[n]) {
          int seen = 0;
          for (int t = 1; t <= 40; t++) {
            step(n, a, b);
            int *swap = a;
            a = b, b = swap;
            if (t % 20 == 0) seen += a[5] + fflush(stdout);
          }
          return seen;
        }";
    // SAFETY: it keeps to its arrays.
    let function = unsafe { Source::from_text(text).unwrap().compile("f", Math::Exact).unwrap() };
    assert!(function.unchecked().is_some());
    let mut options = Options::default();
    (options.trace, options.strict) = (true, true);
    let (runtime, mut trace) = (Runtime::with_options(options), Vec::new());
    let [mut a, b] = [(); 2].map(|()| Buffer::<i32>::zeros(1000).unwrap());
    let outcome = function.call(&runtime.device("opencl").unwrap(), &[1000.into(), (&a).into(), (&b).into()]).unwrap();
    assert_eq!((outcome.result.unwrap().to_f64(), a.read().unwrap()[999]), (300.0, 40 * 999));
    runtime.write_trace(&mut trace).unwrap();
    let run = Run { printed: String::new(), notes: String::new(), events: events_of(&trace) };
    assert_eq!(["kernel", "upload", "download"].map(|category| run.count(category)), [40, 2, 4]);
}
