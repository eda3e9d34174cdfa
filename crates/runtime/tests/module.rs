//! Modules loaded into this process.

use std::ffi::c_void;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use loopcast_runtime::{Cache, Call, Compiler, Error, Module, Outcome, Toolchain};

fn load() -> Module {
    static IMAGE: OnceLock<Vec<u8>> = OnceLock::new();
    let image = IMAGE.get_or_init(|| {
        let cache = Cache::at(Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime-modules"));
        let toolchain = Toolchain { compiler: Compiler::new("cc").unwrap(), cache };
        let source = toolchain
            .compiler
            .preprocess(&["-I../codegen/c"], loopcast_runtime::Input::File(Path::new("tests/c/module.c")))
            .unwrap();
        toolchain.build_module(&[(&source.text, vec!["-O0"])]).unwrap()
    });
    // SAFETY: `module.c` has no constructors.
    unsafe { Module::load(image) }.unwrap()
}

fn call(module: &Module, entry: &str, argument: *mut c_void, call: Call) -> Outcome {
    // SAFETY: each test gives its entry what `module.c` expects.
    unsafe { module.call(entry, argument, call) }.unwrap()
}

#[test]
fn launches_are_recorded_for_each_call() {
    let module = load();
    let records = |report_every_launch| {
        let outcome = call(&module, "launches", null_mut(), Call { report_every_launch, ..Call::default() });
        assert_eq!(outcome.result, Ok(42));
        assert!(outcome.launches.iter().all(|launch| &*launch.site.file == "loop.c" && launch.threads >= 1));
        outcome.launches.iter().map(|launch| (launch.site.line, launch.iterations, launch.times)).collect::<Vec<_>>()
    };
    assert_eq!(records(true), [(7, 3000, 3), (9, 2, 1)]);
    assert_eq!(records(false), [(7, 3000, 3)]);
}

#[test]
fn a_failed_check_comes_back_and_leaves_the_module_usable() {
    let module = load();
    for _ in 0..2 {
        let outcome = call(&module, "fails", null_mut(), Call::default());
        let failure = outcome.result.unwrap_err();
        assert_eq!(failure.message, "index -1 is outside %s 0..10");
        assert_eq!(failure.site.map(|site| (site.line, site.column, site.text)), Some((9, 5, "a[i]".into())));
        assert_eq!(outcome.launches.len(), 1);
    }
    assert_eq!(call(&module, "launches", null_mut(), Call::default()).result, Ok(42));
}

#[test]
fn a_pointer_finds_the_allocation_that_it_is_in_or_just_past() {
    let module = load();
    let limits = |address: usize| {
        let mut pointers = [address, 0];
        let allocations = &[500..600, 100..200, 300..300];
        call(&module, "limits", pointers.as_mut_ptr().cast(), Call { allocations, ..Call::default() });
        pointers
    };
    assert_eq!([100, 200, 300, 599].map(limits), [[100, 200], [100, 200], [300, 300], [500, 600]]);
    for [start, end] in [99, 201, 601].map(limits) {
        assert!(start == 0 && end > &raw const module as usize);
    }
}

#[test]
fn long_work_shows_progress() {
    let (module, go) = (load(), AtomicI32::new(0));
    let midway = std::thread::scope(|scope| {
        scope.spawn(|| call(&module, "long_work", go.as_ptr().cast(), Call::default()));
        let began = Instant::now();
        while module.progress().fraction < 0.2 && began.elapsed() < Duration::from_secs(100) {
            std::thread::sleep(Duration::from_millis(1));
        }
        let midway = module.progress();
        go.store(1, Ordering::SeqCst);
        midway
    });
    assert!((0.2..=0.9).contains(&midway.fraction), "{midway:?}");
    assert_eq!((midway.launches, midway.site.unwrap().line), (0, 7));
    assert_eq!((module.progress().launches, module.progress().fraction), (1, 1.0));
}

#[test]
fn a_module_calls_its_own_functions() {
    let module = load();
    assert_eq!(call(&module, "own_function", null_mut(), Call::default()).result, Ok(7));
    // SAFETY: nothing is called.
    let missing = unsafe { module.call("no_such_entry", null_mut(), Call::default()) };
    assert!(matches!(missing, Err(Error::NoSymbol(_))));
}

#[test]
fn dropped_modules_leave_no_code_behind() {
    for _ in 0..100 {
        call(&load(), "launches", null_mut(), Call::default()).result.unwrap();
    }
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    // The other tests may have a module each.
    assert!(maps.lines().filter(|line| line.contains("r-xp") && line.contains("/loopcast-")).count() < 10, "{maps}");
}
