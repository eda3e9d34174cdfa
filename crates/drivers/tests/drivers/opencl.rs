//! OpenCL, on PoCL and Oclgrind.

use std::sync::Arc;

use loopcast_drivers::{Argument, Driver, Fault, Kind};
use loopcast_ir::MathMode;

use crate::{contract, run_apart};

pub fn pocl() -> Arc<dyn Driver> {
    let is_pocl = |driver: &Arc<dyn Driver>| driver.description().version.contains("Portable Computing Language");
    Kind::OpenCl.discover().unwrap().into_iter().find(is_pocl).expect("pocl-opencl-icd is installed")
}

#[test]
fn pocl_keeps_the_contract() {
    let driver = pocl();
    let description = driver.description();
    assert!(description.software && description.shares_memory && description.profile.is_cpu);
    assert!(description.profile.doubles && description.profile.long_integers && description.profile.exact_division);
    contract::keeps_the_contract(&*driver);
}

#[test]
fn a_group_that_is_too_large_is_refused() {
    let driver = pocl();
    let (adder, memory) = (contract::adder(&*driver), contract::filled(&*driver, 0));
    let arguments = [Argument::Memory(&*memory), Argument::Word(0), Argument::Long(0)];
    // SAFETY: it does not start.
    let fault = unsafe { driver.launch(0, &*adder, [1; 3], [1 << 20, 1, 1], &arguments) }.err();
    assert!(matches!(&fault, Some(Fault::Refused(why)) if why.contains("CL_INVALID_WORK_")), "{fault:?}");
}

#[test]
fn neither_mode_contracts_or_drops_nans() {
    let driver = pocl();
    let source =
        "kernel void f(global float *a) { a[0] = a[0] * a[0] - a[1]; a[1] = a[2] != a[2]; a[2] = a[3] * 0.5f; }";
    let near_one = 1.0 + 2f32.powi(-12);
    for math in [MathMode::Exact, MathMode::Fast] {
        let kernels = driver.load(&driver.compile(source, math).unwrap(), math, &["f".into()]).unwrap();
        let memory = driver.allocate(4096).unwrap();
        let inputs = [near_one, near_one * near_one, f32::NAN, f32::MIN_POSITIVE];
        driver.upload(&*memory, 0, &inputs.map(f32::to_ne_bytes).concat()).unwrap();
        // SAFETY: the kernel touches four floats.
        unsafe { driver.launch(0, &*kernels[0], [1; 3], [1; 3], &[Argument::Memory(&*memory)]) }
            .unwrap()
            .wait()
            .unwrap();
        assert_eq!(contract::numbers(&*driver, &*memory)[..3], [0.0, 1.0, f32::MIN_POSITIVE / 2.0].map(f32::to_bits));
    }
}

#[test]
fn oclgrind_finds_no_fault() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let wrapper = ["oclgrind", "--data-races", "--check-api", "--log", log.path().to_str().unwrap()];
    run_apart(&wrapper, "opencl::under_oclgrind", |command| command);
    assert_eq!(std::fs::read_to_string(log).unwrap(), "");
}

#[test]
#[ignore = "another test runs it"]
fn under_oclgrind() {
    let driver = Kind::OpenCl.discover().unwrap().remove(0);
    let description = driver.description();
    assert!(description.name.contains("Oclgrind") && description.software && !description.profile.is_cpu);
    contract::keeps_the_contract(&*driver);
}

#[test]
fn a_missing_platform_says_what_to_install() {
    let vendors = tempfile::tempdir().unwrap();
    run_apart(&[], "opencl::without_platforms", |command| {
        command.env("OCL_ICD_VENDORS", vendors.path()).env_remove("OCL_ICD_FILENAMES")
    });
}

#[test]
#[ignore = "another test runs it"]
fn without_platforms() {
    let why = Kind::OpenCl.discover().err().unwrap();
    assert!(why.contains("knows no device") && why.contains("pocl-opencl-icd"), "{why}");
}

#[test]
fn the_program_keeps_its_signal_handlers() {
    let driver = pocl();
    let (adder, memory) = (contract::adder(&*driver), contract::filled(&*driver, 0));
    contract::add(&*driver, &*adder, &*memory, 0).unwrap().wait().unwrap();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    let caught = u64::from_str_radix(caught.trim(), 16).unwrap();
    for signal in [libc::SIGFPE, libc::SIGINT, libc::SIGHUP] {
        assert_eq!(caught >> (signal - 1) & 1, 0, "signal {signal}");
    }
}
