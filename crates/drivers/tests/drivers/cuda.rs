//! CUDA's host side, with the real NVRTC and a mock of the driver.

use std::path::{Path, PathBuf};
use std::process::Command;

use loopcast_codegen::gpu::persistent::Program;
use loopcast_drivers::{Driver, Fault, Kind, Memory, Nvrtc, Persistence, Resources, library};
use loopcast_ir::MathMode;

use crate::contract::{self, add, adder, filled};
use crate::run_apart;

fn nvrtc_path() -> PathBuf {
    std::env::var_os("LOOPCAST_NVRTC").expect("`cargo xtask test` installs NVRTC and sets LOOPCAST_NVRTC").into()
}

/// A folder that has the mock as `libcuda.so.1`.
fn mock(flags: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut gcc = Command::new("gcc");
    gcc.args(["-std=c2x", "-Wall", "-Werror", "-shared", "-fPIC", "-pthread"]).args(flags);
    gcc.arg("-I").arg(nvrtc_path().ancestors().nth(3).unwrap().join("cuda_runtime/include"));
    gcc.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/drivers/mock_cuda.c"));
    assert!(gcc.arg("-o").arg(folder.path().join("libcuda.so.1")).status().unwrap().success());
    folder
}

fn run_on(mock: &tempfile::TempDir, test: &str, settings: &[(&str, &str)]) {
    run_apart(&[], test, |command| command.env("LD_LIBRARY_PATH", mock.path()).envs(settings.iter().copied()));
}

#[test]
fn cards_keep_the_contract() {
    let mock = mock(&[]);
    let toolkit = nvrtc_path().ancestors().nth(2).unwrap().to_str().unwrap().to_owned();
    for settings in [
        &[("EXPECTED", "CUDA 13.0, NVRTC 12.9 for sm_90")][..],
        &[("MOCK_DISPLAY", "1"), ("EXPECTED", "for sm_90")],
        &[("MOCK_CAPABILITY", "87"), ("MOCK_INTEGRATED", "1"), ("MOCK_VERSION", "12020"), ("EXPECTED", "for sm_87")],
        &[("MOCK_CAPABILITY", "150"), ("LOOPCAST_NVRTC", ""), ("CUDA_HOME", &toolkit), ("EXPECTED", "for compute_")],
    ] {
        run_on(&mock, "cuda::on_a_card", settings);
    }
}

#[test]
#[ignore = "another test runs it"]
fn on_a_card() {
    let driver = Kind::Cuda.discover().unwrap().remove(0);
    let (description, profile) = (driver.description(), &driver.description().profile);
    assert!(description.version.contains(&std::env::var("EXPECTED").unwrap()), "{}", description.version);
    assert_eq!(description.shares_memory, std::env::var_os("MOCK_INTEGRATED").is_some());
    assert_eq!((profile.group_extent, profile.grid_extent), ([1024, 512, 64], [3000, 2000, 1000]));
    assert_eq!((profile.compute_units, profile.local_bytes, profile.constant_bytes), (132, 48 << 10, 60 << 10));
    let capacity = loopcast_drivers::Capacity { groups: 32, items: 1536, registers: 60000, local_bytes: 228 << 10 };
    assert_eq!(description.capacity, capacity);
    assert!(matches!(driver.allocate(description.memory_bytes).err(), Some(Fault::OutOfMemory(_))));
    contract::keeps_the_contract(&*driver);
    let resources = Resources { registers: Some(24), local_bytes: 512, private_bytes: 16 };
    assert_eq!(adder(&*driver).resources().unwrap(), resources);
    match driver.persistence() {
        Ok(way) if std::env::var_os("MOCK_DISPLAY").is_none() => starts_a_kernel_to_stay(way),
        refused => assert!(refused.err().unwrap().contains("watchdog")),
    }

    let (adder, memory) = (adder(&*driver), filled(&*driver, 0));
    copies_to_gl(&*driver, &*memory);
    let lost = Fault::Lost("cuEventSynchronize gave CUDA_ERROR_ILLEGAL_ADDRESS".into());
    assert_eq!(add(&*driver, &*adder, &*memory, 666).unwrap().wait(), Err(lost.clone()));
    assert_eq!(driver.download(&*memory, 0, &mut [0]), Err(lost));
}

fn copies_to_gl(driver: &dyn Driver, memory: &dyn Memory) {
    driver.upload(memory, 4, &[7, 0, 0, 0, 8, 0, 0, 0]).unwrap();
    driver.copy_to_gl((memory, 4), 5, 8).unwrap();
    let mock = library::open_any(&["libcuda.so.1"]).unwrap();
    // SAFETY: the mock defines it so.
    let word: extern "C" fn(i32) -> u32 = unsafe { library::symbol(mock, "mock_gl_word") }.unwrap();
    assert_eq!([word(0), word(1), word(2)], [7, 8, 0]);
    assert_eq!(
        driver.copy_to_gl((memory, 0), 5, 20),
        Err(Fault::Refused("the GL buffer has 16 bytes, and needs 20".into()))
    );
    assert!(matches!(driver.copy_to_gl((memory, 0), 6, 4), Err(Fault::Refused(_))));
}

fn starts_a_kernel_to_stay(way: &dyn Persistence) {
    let program = Program { items: 1, ..Program::default() };
    let code = way.prepare("extern \"C\" __global__ void add() {}", MathMode::Exact).unwrap();
    // SAFETY: the mock's kernel touches one word.
    let resident = unsafe { way.start(&program, &code, 64) }.unwrap();
    resident.end().wait().unwrap();
    // SAFETY: it has ended.
    assert_eq!(unsafe { *resident.shared().cast::<[u32; 2]>() }, [1, 0]);
}

#[test]
fn what_is_missing_is_named() {
    let whole = mock(&[]);
    for settings in [
        &[("MOCK_INIT", "100"), ("EXPECTED", "finds no GPU")][..],
        &[("MOCK_INIT", "803"), ("EXPECTED", "does not work (cuInit gave error 803)")],
        &[("MOCK_VERSION", "10020"), ("EXPECTED", "NVRTC 12.9 is too new for the driver: install NVRTC of CUDA 10.2")],
        &[("LOOPCAST_NVRTC", "/no/such/file"), ("EXPECTED", "LOOPCAST_NVRTC names no NVRTC (/no/such/file")],
        &[("LOOPCAST_NVRTC", "libcuda.so.1"), ("EXPECTED", "lacks nvrtcVersion")],
    ] {
        run_on(&whole, "cuda::without_a_card", settings);
    }
    run_on(&mock(&["-DcuLaunchKernel=other"]), "cuda::without_a_card", &[("EXPECTED", "libcuda lacks cuLaunchKernel")]);
}

#[test]
#[ignore = "another test runs it"]
fn without_a_card() {
    let why = Kind::Cuda.discover().err().unwrap();
    assert!(why.contains(&std::env::var("EXPECTED").unwrap()), "{why}");
}

#[test]
fn both_modes_round_each_operation() {
    let source = r#"extern "C" __global__ void f(float *a) { a[0] = sqrtf(a[0] * a[1] + 0x1.8p-3f) / a[3]; }"#;
    let nvrtc = Nvrtc::find().unwrap();
    for math in [MathMode::Exact, MathMode::Fast] {
        let ptx = String::from_utf8(nvrtc.compile(source, "compute_62", math, &[]).unwrap().code).unwrap();
        assert!(["mul.rn.f32", "add.rn.f32", "sqrt.rn.f32", "div.rn.f32"].iter().all(|it| ptx.contains(it)), "{ptx}");
    }

    let compiled = nvrtc.compile(source, "sm_90", MathMode::Exact, &["--ptxas-options=-v"]).unwrap();
    assert!(compiled.code.starts_with(b"\x7fELF") && compiled.log.contains("registers"), "{}", compiled.log);
}
