//! The C runtime in built programs. The ARM builds run on an emulator.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use loopcast_runtime::{Cache, Compiler, Toolchain};

const SCENARIOS: &[&str] = &["coverage", "stealing", "failure", "callers", "rounding", "workers", "scratch", "overlap"];

fn folder() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime-programs");
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Builds a file of `tests/c` with two copies of the runtime, as a program of several objects has.
fn build(compiler: &str, source: &str, flags: &[&str], name: &str) -> PathBuf {
    let toolchain = Toolchain { compiler: Compiler::new(compiler).unwrap(), cache: Cache::at(folder().join("cache")) };
    let (program, runtime) = (folder().join(name), folder().join(format!("{name}.o")));
    fs::write(&runtime, toolchain.runtime_object(&[] as &[&str]).unwrap()).unwrap();
    let mut command = toolchain.compiler.command();
    command.args(["-O1", "-I../codegen/c", "-pthread"]).args(flags).arg(Path::new("tests/c").join(source));
    command.args([&runtime, &runtime]).args(["-lm", "-ldl", "-Wl,--fatal-warnings", "-o"]).arg(&program);
    toolchain.compiler.output(&mut command).unwrap_or_else(|error| panic!("{error}"));
    program
}

fn run(command: &[&Path], argument: &str, variables: &[(&str, &str)]) -> Output {
    let mut process = Command::new(command[0]);
    process.args(&command[1..]).arg(argument).current_dir(folder()).env_clear();
    process.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(variables.iter().copied()).output().unwrap()
}

fn stderr_of_success(output: Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{}: {stderr}", output.status);
    stderr
}

fn passes_every_scenario(command: &[&Path]) {
    let check = |scenario: &str, variables: &[(&str, &str)]| {
        println!("{scenario} {variables:?}");
        assert_eq!(stderr_of_success(run(command, scenario, variables)), "");
    };
    for scenario in SCENARIOS {
        check(scenario, &[("LOOPCAST_THREADS", "3")]);
    }
    check("shares", &[("LOOPCAST_THREADS", "2")]);
    for threads in ["1", "2", "13"] {
        for scenario in ["coverage", "failure"] {
            check(scenario, &[("LOOPCAST_THREADS", threads)]);
            check(scenario, &[("LOOPCAST_THREADS", threads), ("LOOPCAST_SHUFFLE", threads)]);
        }
    }
}

fn native(name: &str) -> PathBuf {
    build("gcc", "program.c", &[], name)
}

fn launch_once(program: &Path, variables: &[(&str, &str)]) -> String {
    stderr_of_success(run(&[program], "once", variables))
}

#[test]
fn the_pool_has_no_race_that_thread_sanitizer_can_find() {
    let program = build("gcc -fsanitize=thread", "program.c", &[], "thread-sanitizer");
    for scenario in ["coverage", "stealing", "failure", "callers", "rounding", "scratch"] {
        for count in 1..=if matches!(scenario, "coverage" | "failure") { 2 } else { 1 } {
            // One scenario asks for more memory than there is.
            let variables =
                [("TSAN_OPTIONS", "allocator_may_return_null=1"), ("LOOPCAST_THREADS", "3"), ("LOOPCAST_SHUFFLE", "7")];
            let output = run(&[&program], scenario, &variables[..=count]);
            assert_eq!(stderr_of_success(output), "", "{scenario}");
        }
    }
}

#[test]
fn gcc() {
    passes_every_scenario(&[&native("gcc")]);
}

/// Not on the emulator: qemu 7 aborts when the child of a threaded program starts a thread.
#[test]
fn a_child_of_fork_gets_workers_of_its_own() {
    stderr_of_success(run(&[&native("forks")], "forks", &[("LOOPCAST_THREADS", "3")]));
}

#[test]
fn idle_workers_end_and_are_started_again() {
    let command = [Path::new("timeout"), Path::new("-sKILL"), Path::new("100"), &native("retirement")];
    stderr_of_success(run(&command, "retirement", &[("LOOPCAST_THREADS", "5")]));
}

#[test]
fn the_caller_does_the_work_of_threads_that_cannot_start() {
    stderr_of_success(run(&[&native("starved")], "starved", &[("LOOPCAST_THREADS", "5")]));
}

#[test]
fn clang_static() {
    passes_every_scenario(&[&build("clang-16", "program.c", &["-static"], "clang")]);
}

#[test]
fn aarch64() {
    let program = build("aarch64-linux-gnu-gcc", "program.c", &["-static"], "aarch64");
    passes_every_scenario(&[Path::new("qemu-aarch64"), &program]);
}

#[test]
fn armhf() {
    let program = build("arm-linux-gnueabihf-gcc", "program.c", &["-static"], "armhf");
    passes_every_scenario(&[Path::new("qemu-arm"), &program]);
}

#[test]
fn a_library_with_workers_outlives_dlclose() {
    let library = build("gcc", "unload.c", &["-DPLUGIN", "-shared", "-fPIC"], "plugin.so");
    let host = build("gcc", "unload.c", &[], "host");
    stderr_of_success(run(&[&host], library.to_str().unwrap(), &[("LOOPCAST_THREADS", "3")]));
}

#[test]
fn the_log_names_each_launch() {
    assert_eq!(
        launch_once(&native("log"), &[("LOOPCAST_LOG", "info"), ("LOOPCAST_THREADS", "5")]),
        "loopcast: loop.c:7:3: 10 iterations on cpu, 1 thread\nloopcast: loop.c:7:3: 1000 iterations on cpu, 5 threads\n"
    );
}

#[test]
fn threads_follow_affinity() {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let first = allowed.trim().split([',', '-']).next().unwrap();
    let command = [Path::new("taskset"), Path::new("-c"), Path::new(first), &native("affinity")];
    let log = stderr_of_success(run(&command, "once", &[("LOOPCAST_LOG", "info")]));
    assert!(log.ends_with("1000 iterations on cpu, 1 thread\n"), "{log}");
}

#[test]
fn threads_follow_the_tightest_control_group() {
    let program = build("gcc", "cgroup.c", &[], "cgroup");
    let allowed = |membership: &str, files: &[(&str, &str)]| {
        let root = tempfile::tempdir().unwrap();
        for (name, contents) in files.iter().chain(&[("membership", membership)]) {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), contents).unwrap();
        }
        String::from_utf8(run(&[&program, &root.path().join("membership")], root.path().to_str().unwrap(), &[]).stdout)
    };
    assert_eq!(allowed("0::/a/b\n", &[("a/b/cpu.max", "max 100000"), ("a/cpu.max", "250000 100000")]).unwrap(), "3");
    assert_eq!(allowed("0::/not/mounted\n", &[("cpu.max", "50000 100000")]).unwrap(), "1");
    assert_eq!(allowed("0::/\n", &[("cpu.max", "max 100000")]).unwrap(), "1024");
    let old = [("cpu/a/cpu.cfs_quota_us", "400"), ("cpu/a/cpu.cfs_period_us", "100"), ("cpu/cpu.cfs_quota_us", "-1")];
    assert_eq!(allowed("3:cpuset:/b\n2:cpuacct,cpu:/a\n", &old).unwrap(), "4");
}

#[test]
fn a_bad_thread_count_is_named() {
    let program = native("count");
    for count in ["0", "-2", "many", "2x", "99999999999999999999"] {
        let expected = format!("loopcast: ignoring LOOPCAST_THREADS={count}: give a number from 1 to 1024\n");
        assert_eq!(launch_once(&program, &[("LOOPCAST_THREADS", count)]), expected);
    }
}

#[test]
fn a_failed_check_ends_the_program_with_its_place() {
    let output = run(&[&native("fail")], "fail", &[]);
    assert!(!output.status.success());
    assert_eq!(String::from_utf8_lossy(&output.stderr), "loopcast: loop.c:7:3: index -1 of %s 9223372036854775807\n");
}
