//! C programs, built with pkg-config against a prefix as `cargo xtask install` fills it.

#[path = "../../../xtask/src/prefix.rs"]
mod prefix;

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

const C99: &[&str] = &["cc", "-std=c99"];

/// The program, in a prefix of its own.
struct Program(TempDir);

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl Program {
    fn build(compiler: &[&str], source: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("a prefix").tempdir().unwrap();
        let library = std::env::current_exe().unwrap().with_file_name("libloopcast_c.so");
        prefix::install_library(&library, folder.path(), Some(folder.path())).unwrap();
        let mut ask = Command::new("pkg-config");
        ask.args(["--cflags", "--libs", "loopcast"]).env("PKG_CONFIG_PATH", folder.path().join("lib/pkgconfig"));
        let mut build = Command::new(compiler[0]);
        build.args(&compiler[1..]).args(["-O1", "-pedantic", "-Wall", "-Wextra", "-Werror", source]);
        succeeds(build.args(shlex::split(&succeeds(&mut ask)).unwrap()).arg("-o").arg(folder.path().join("program")));
        Self(folder)
    }

    /// There is no compiler on its path.
    fn command(&self) -> Command {
        let mut command = Command::new(self.0.path().join("program"));
        command.env("PATH", self.0.path()).env("LOOPCAST_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.env_remove("LOOPCAST_ON").env_remove("LOOPCAST_CC").env_remove("LD_LIBRARY_PATH");
        command
    }

    /// It has a compiler, and works in its prefix.
    fn compiling(&self) -> Command {
        let mut command = self.command();
        command.env("PATH", std::env::var_os("PATH").unwrap()).current_dir(self.0.path());
        command
    }
}

#[test]
fn the_three_calls_are_exact_on_the_gpu() {
    succeeds(Program::build(C99, "tests/programs/exact.c").command().args(["gles:0", "5000003", "129"]));
}

#[test]
fn the_cpu_is_used_if_it_is_named_or_there_is_no_gpu() {
    let program = Program::build(C99, "tests/programs/exact.c");
    succeeds(program.command().args(["cpu", "5000003", "129"]).env("LOOPCAST_ON", "cpu"));
    // EGL then finds no driver.
    let mut without_gpu = program.command();
    succeeds(without_gpu.args(["cpu", "9", "9"]).env("__EGL_VENDOR_LIBRARY_FILENAMES", program.0.path().join("none")));
    let refused = program.command().args(["cpu", "9", "9"]).env("LOOPCAST_ON", "gles:7").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("LOOPCAST_ON names the device `gles:7`"), "{refused:?}");
}

#[test]
fn ten_thousand_calls_leak_nothing() {
    succeeds(&mut Program::build(C99, "tests/programs/leaks.c").command());
}

#[test]
fn chains_work_and_mistakes_are_codes_in_c_and_in_cxx() {
    for compiler in [C99, &["c++", "-std=c++11", "-x", "c++"]] {
        succeeds(&mut Program::build(compiler, "tests/programs/chains.c").command());
    }
}

#[test]
fn the_whole_runtime_is_there() {
    let program = Program::build(C99, "tests/programs/api.c");
    let source = program.0.path().join("first.c");
    std::fs::write(&source, "float first(const float *x) { return x[0]; }").unwrap();
    succeeds(program.compiling().arg(source));
}

#[cfg(feature = "mpi")]
#[test]
fn ranks_share_objects() {
    let (program, mut mpirun) = (Program::build(C99, "tests/programs/cluster.c"), Command::new("mpirun"));
    mpirun.args("--allow-run-as-root --oversubscribe --bind-to none --timeout 600 --mca pml ob1".split(' '));
    mpirun
        .args("--mca btl self,vader --mca oob_tcp_if_include lo -n 3".split(' '))
        .arg(program.0.path().join("program"));
    succeeds(mpirun.arg("opencl").env_remove("LD_LIBRARY_PATH"));
}

#[test]
fn the_benchmark_builds() {
    let program = Program::build(C99, "../../benches/gpgpu.c");
    assert!(succeeds(program.command().env("LOOPCAST_ON", "cpu")).contains("continuous"));
}

#[test]
fn streams_run_on_their_own_thread_and_on_the_callers() {
    let program = Program::build(C99, "tests/programs/stream.c");
    for device in ["cpu", "opencl:0"] {
        succeeds(program.compiling().arg(device));
    }
}

/// The pictures that `examples/camera.c` records. It is strict, so it fails unless its loop runs on the GPU.
fn sharpened(program: &Program, command: &mut Command, device: &str, pictures: usize) -> Vec<u8> {
    let report = succeeds(command.args([device, "sharp.npy", &pictures.to_string()]).env("LOOPCAST_STRICT", "1"));
    assert!(report.contains("gles:0"), "{report}");
    let file = std::fs::read(program.0.path().join("sharp.npy")).unwrap();
    file[10 + usize::from(u16::from_le_bytes([file[8], file[9]]))..].into()
}

#[test]
fn the_camera_example_sharpens_pictures_on_the_gpu() {
    let program = Program::build(C99, "../../examples/camera.c");
    let [mock, video] = ["mock.so", "video"].map(|name| program.0.path().join(name));
    succeeds(Command::new("cc").args(["-shared", "-fPIC", "../../tests/programs/mock_camera.c", "-o"]).arg(mock));
    std::fs::write(video, "").unwrap();
    let mut command = program.compiling();
    // The prefix has a space in its name, which LD_PRELOAD cannot take.
    command.env("LD_PRELOAD", "mock.so").env("LD_LIBRARY_PATH", program.0.path()).env("MOCK_CAMERA", "");

    let byte = |n: i32, y: i32, x: i32| (7 * n + 3 * y + x * x / 8) % 256;
    let pixel = |n, y: i32, x: i32| {
        let at = |dy: i32, dx: i32| byte(n, (y + dy).clamp(0, 47), 2 * (x + dx).clamp(0, 63));
        let edge = 4 * at(0, 0) - at(-1, 0) - at(1, 0) - at(0, -1) - at(0, 1);
        [(at(0, 0) + edge * 12 / 16).clamp(16, 235) as u8, byte(n, y, 2 * x + 1) as u8]
    };
    let wanted: Vec<_> = (0..6 * 48 * 64).flat_map(|i| pixel(i / (48 * 64), i / 64 % 48, i % 64)).collect();
    assert!(sharpened(&program, &mut command, "video", 6) == wanted);
}

#[test]
#[ignore = "it needs the guest of `cargo xtask rigs`"]
fn the_camera_example_sharpens_the_bars_of_vivid() {
    let program = Program::build(C99, "../../examples/camera.c");
    let pictures = sharpened(&program, &mut program.compiling(), "/dev/video0,size=320x180", 3);
    assert_eq!(pictures.len(), 3 * 180 * 320 * 2);
    for picture in pictures.chunks(180 * 320 * 2) {
        // The first bar is white and the second yellow. They meet at 40, where each overshoots.
        let brightness = |x: usize| i32::from(picture[(179 * 320 + x) * 2]);
        let (white, yellow) = (brightness(20), brightness(60));
        assert!(white.abs_diff(180) <= 1 && yellow.abs_diff(161) <= 1, "{white}, {yellow}");
        let overshoot = (white - yellow) * 12 / 16;
        assert_eq!([38, 39, 40, 41].map(brightness), [white, white + overshoot, yellow - overshoot, yellow]);
    }
}
