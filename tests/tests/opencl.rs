//! Kernels for devices: their answers and shapes on PoCL, their races under Oclgrind, and their CUDA under NVRTC.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use loopcast_codegen::gpu::{self, Dialect, Form, Profile, Situation};
use loopcast_codegen::{Isa, Parcel};
use loopcast_compiler::generate;
use loopcast_drivers::testing::Faulty;
use loopcast_drivers::{Kind, Nvrtc};
use loopcast_front::Checks;
use loopcast_front::c::{Nest, Target, Unit};
use loopcast_ir::MathMode::{self, Exact, Fast};
use loopcast_ir::Stage;
use loopcast_runtime::{CPU, Cache, LaunchRecord};
use loopcast_tests::cases::{Case, CaseFile, files_in};
use loopcast_tests::loaded::OpenCl;
use loopcast_tests::native::{Bench, output_of};

const SHAPES: &[&str] = &["tests/cases/devices"];
const CASES: &[&str] = &["tests/cases/answers", "tests/cases/kernels"];
const METHODS: &[&str] = &["tests/cases/methods"];
const BENCHMARKS: &[&str] = &["benches/further"];

/// The only reasons that a device with everything may give.
const LIMITS: &[&str] = &["`--math fast` allows that", "it follows pointers", "only the data can tell"];

/// Functions with a loop that is not shared: its histogram is too large or has no known end, or the CPU's threads share an inner
/// loop.
const WHOLE: &[&str] = &["count_picked", "highest_by_key", "by_columns"];

fn nests(path: &Path) -> (Unit, Vec<Nest>) {
    let unit = Unit::new(output_of(Command::new("gcc").arg("-E").arg(path)).unwrap(), &Target::lp64());
    let nests = unit.outline("nest", Checks::Off).into_iter().flat_map(|it| it.nests).collect();
    (unit, nests)
}

/// What became of one case.
struct Run<'a> {
    case: &'a Case,
    launches: Vec<LaunchRecord>,
    /// The text of all its kernels.
    source: String,
}

/// Runs a file's cases on the first OpenCL device in a guise. All must give gcc's answers.
fn run<'a>(file: &'a CaseFile, math: MathMode, guise: fn(Faulty) -> Faulty, wanted: fn(&Case) -> bool) -> Vec<Run<'a>> {
    run_on(file, math, guise, wanted, |driver, cache| OpenCl::of(driver, None, cache))
}

fn run_on<'a>(
    file: &'a CaseFile,
    math: MathMode,
    guise: fn(Faulty) -> Faulty,
    wanted: fn(&Case) -> bool,
    target: impl Fn(Arc<Faulty>, Cache) -> Result<OpenCl, String>,
) -> Vec<Run<'a>> {
    let bench = Bench::new(Isa::Scalar, false).unwrap();
    let loaded = file.as_nests(&bench, math).unwrap();
    let (mut runs, mut problems) = (Vec::new(), Vec::new());
    for (number, case, expected) in file.reference(&bench, wanted).unwrap() {
        // With a cache of its own, the driver sees every source.
        let (driver, cache) =
            (Arc::new(guise(Faulty::new(Kind::OpenCl.discover().unwrap().remove(0)))), tempfile::tempdir().unwrap());
        let device = target(driver.clone(), Cache::at(cache.path())).unwrap();
        let (answer, launches) =
            loaded.run(number, &case.call, &device).unwrap_or_else(|error| panic!("{}: {error}", case.title));
        let problem = answer.compare(&expected, &case.call, case.prototype.result, case.likeness(math)).err();
        problems.extend(problem.map(|problem| format!("{}, {math:?}: {problem}", case.title)));
        runs.push(Run { case, launches, source: driver.sources().concat() });
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    runs
}

/// Also demands that no loop stays on the CPU without a good reason, and that those which get threads there do not.
fn run_with_demands(folders: &[&str], math: MathMode, guise: fn(Faulty) -> Faulty, has_shapes: bool) {
    for path in files_in(folders) {
        let file = CaseFile::read(&path).unwrap();
        let runs = run(&file, math, guise, |case| !case.is_slow || case.prototype.name == "product");
        for launch in runs.iter().flat_map(|run| &run.launches) {
            let is_excused = launch.fallback.as_ref().is_some_and(|why| LIMITS.iter().any(|limit| why.contains(limit)));
            assert!(launch.device != CPU || is_excused, "{math:?}: {launch:?}");
        }
        for demand in file.demands(math) {
            let starts = file.cases.iter().map(|case| case.definition.site.line);
            let function = starts.filter(|line| *line <= demand.line).max();
            let own: Vec<_> = runs.iter().filter(|run| Some(run.case.definition.site.line) == function).collect();
            let mut launches = own.iter().flat_map(|run| &run.launches);
            let is_met = match demand.word.as_str() {
                "threads" => own.is_empty() || launches.next().is_some(),
                "cpu" => launches.any(|it| it.fallback.is_some()),
                word if word.starts_with('"') && folders == SHAPES => {
                    let word = if has_shapes { word.trim_matches('"') } else { "lc_blocks" };
                    launches.any(|it| it.device != CPU) && own.iter().any(|run| run.source.contains(word))
                }
                _ => true,
            };
            assert!(is_met, "{}, {math:?}: {demand:?} is not met", path.display());
        }
    }
}

#[test]
fn a_cpu_device_gives_exact_answers() {
    run_with_demands(CASES, Exact, |pocl| pocl, false);
}

#[test]
fn a_cpu_device_gives_fast_answers() {
    run_with_demands(SHAPES, Fast, |pocl| pocl, false);
}

#[test]
fn a_card_gives_exact_answers_in_every_shape() {
    run_with_demands(SHAPES, Exact, Faulty::like_a_gpu, true);
}

#[test]
fn a_card_gives_fast_answers() {
    run_with_demands(CASES, Fast, Faulty::like_a_gpu, true);
}

/// Runs files with random parts, slices and stretches, and gives the text of all kernels. Every loop that is long enough, and
/// that the devices can take, must have run on each of them.
fn run_shuffled(folders: &[&str], math: MathMode, guise: fn(Faulty) -> Faulty, list: &str, seed: u64) -> String {
    let (mut sources, members) = (String::new(), list.split(',').count());
    for path in files_in(folders) {
        let file = CaseFile::read(&path).unwrap();
        let target = |driver, cache| OpenCl::shuffled(driver, list, seed, cache);
        for Run { case, launches, source } in run_on(&file, math, guise, |case| !case.is_slow, target) {
            for launch in launches.iter().filter(|it| it.site.stage == Stage::Proved) {
                let own = launches.iter().filter(|it| it.site == launch.site);
                let is_excused = |why: &String| LIMITS.iter().any(|limit| why.contains(limit));
                let is_short = own.clone().all(|it| it.iterations <= it.times);
                let is_right = launch.fallback.as_ref().map_or(is_short || own.count() == members, is_excused);
                assert!(
                    is_right || WHOLE.contains(&case.prototype.name.as_str()),
                    "{} on {list}: {launches:?}",
                    case.title
                );
            }
            sources += &source;
        }
    }
    sources
}

#[test]
fn the_cpu_and_a_device_share_every_loop() {
    run_shuffled(CASES, Exact, |pocl| pocl, "cpu,0", 1);
}

#[test]
fn two_devices_share_loops_of_every_shape() {
    run_shuffled(SHAPES, Fast, Faulty::like_a_gpu, "0,1", 2);
}

#[test]
fn every_shape_can_be_sliced_and_stretched() {
    let sources = [3, 4].map(|seed| run_shuffled(SHAPES, Exact, Faulty::like_a_gpu, "0", seed)).concat();
    let stretched: Vec<_> = sources.split("KERNEL(").filter(|kernel| kernel.contains(" turns")).collect();
    for shape in ["lc_grid", "lc_teams", "lc_sweep", "lc_clear", "lc_merge", "lc_finish"] {
        assert!(stretched.iter().any(|kernel| kernel.contains(shape)), "{shape} was not stretched");
    }
    for items in ["256, 1, 1", "128, 1, 1", "64, 1, 1"] {
        assert!(
            stretched.iter().any(|kernel| kernel.starts_with(items) && kernel.contains("lc_sweep")),
            "no groups of {items}"
        );
    }
}

#[test]
fn a_small_embedded_device_takes_what_it_can_and_says_why_not() {
    let cramped = |pocl: Faulty| pocl.embedded().described(|it| it.profile.grid_extent = [3, 2, 2]);
    let file = CaseFile::read(&files_in(SHAPES)[0]).unwrap();
    let refused = [
        ("folds", "64-bit"),
        ("count_in_64_bits", "64-bit"),
        ("far_counters", "64-bit"),
        ("large_products", "64-bit"),
        ("count_picked", ""),
    ];
    for Run { case, mut launches, source } in run(&file, Fast, cramped, |case| !case.is_slow) {
        launches.retain(|launch| launch.site.stage != Stage::Survey);
        let reason = refused.iter().find(|(name, _)| *name == case.prototype.name).map(|(_, reason)| *reason);
        let is_right = |launch: &LaunchRecord| match (&launch.fallback, reason) {
            (Some(why), Some(reason)) => why.contains(reason),
            (why, reason) => why.is_none() && reason.is_none(),
        };
        assert!(!launches.is_empty() && launches.iter().all(is_right), "{}: {launches:?}", case.title);
        assert!(!source.contains("typedef signed long") && !source.contains("typedef unsigned long"), "{source}");
    }
}

#[test]
fn a_refusal_names_what_the_device_lacks() {
    let full = Profile::typical(Dialect::OpenCl);
    let cases = [
        ("x[i] * 0.1", Profile { doubles: false, ..full }, "`double`", "`double`"),
        ("x[i] + 1", Profile { subnormals: false, ..full }, "subnormal", ""),
        ("x[i] + 1", Profile { ieee_floats: false, ..full }, "IEEE", ""),
        ("1 / x[i]", Profile { exact_division: false, ..full }, "division", ""),
        ("(long)x[i] >> 40", Profile { long_integers: false, ..full }, "64-bit", "64-bit"),
        ("table[i & 63]", Profile { constant_bytes: 100, ..full }, "tables", "tables"),
        ("expf(x[i])", full.clone(), "`expf` may differ", ""),
        ("tgammaf(x[i])", full.clone(), "4 ULP", "4 ULP"),
        ("rows[i][0]", full.clone(), "`float **`", "`float **`"),
    ];
    for (value, profile, exact, fast) in cases {
        let text = format!(
            "float expf(float), tgammaf(float);
             void f(int n, const float *x, float **rows, float *y) {{
               static const float table[64] = {{1, 2}};
               for (int i = 0; i < n; i++) y[i] = {value};
             }}"
        );
        let unit = Unit::new(text.into_bytes(), &Target::lp64());
        let function = unit.whole(&unit.definitions()[0], Checks::Off).unwrap();
        for (math, words) in [(Exact, exact), (Fast, fast)] {
            let why =
                gpu::refusal(&Parcel::new(generate::plan(&function, math).unwrap()), 0, &profile).unwrap_or_default();
            assert!(why.contains(words) && why.is_empty() == words.is_empty(), "{value}, {math:?}: {why}");
            assert_eq!(why.contains("--math fast"), math == Exact && fast.is_empty(), "{value}: {why}");
        }
    }
}

#[test]
fn oclgrind_finds_no_race_and_no_stray_access() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut oclgrind = Command::new("oclgrind");
    oclgrind.arg("--data-races").arg("--log").arg(log.path()).arg(std::env::current_exe().unwrap());
    let report = output_of(oclgrind.args(["--ignored", "under_oclgrind"])).unwrap();
    assert!(String::from_utf8_lossy(&report).contains(" 1 passed"));
    assert_eq!(std::fs::read_to_string(log).unwrap(), "");
}

#[test]
#[ignore = "another test runs it"]
fn under_oclgrind() {
    let file = CaseFile::read(&files_in(SHAPES)[0]).unwrap();
    let simulator = |device: Faulty| device.described(|it| assert!(it.name.contains("Oclgrind") && !it.profile.is_cpu));
    let shuffled = |driver, cache| OpenCl::shuffled(driver, "0", 5, cache);
    let wanted = |case: &Case| !case.is_slow;
    for Run { case, launches, .. } in
        run(&file, Fast, simulator, wanted).into_iter().chain(run_on(&file, Fast, simulator, wanted, shuffled))
    {
        let may_stay = case.prototype.name == "count_picked";
        assert!(may_stay || launches.iter().any(|it| it.device != CPU), "{}: {launches:?}", case.title);
    }
}

fn nvrtc_compiles_every_launch(architecture: &str, folders: &[&str], form: Form) -> usize {
    let (nvrtc, profile, mut sources) = (Nvrtc::find().unwrap(), Profile::typical(Dialect::Cuda), BTreeSet::new());
    for path in files_in(folders) {
        for (nest, math) in nests(&path).1.iter().flat_map(|nest| [(nest, Exact), (nest, Fast)]) {
            let parcel = Parcel::new(generate::plan(&nest.function, math).unwrap());
            for launch in (0..parcel.terms.len()).filter(|launch| gpu::refusal(&parcel, *launch, &profile).is_none()) {
                let source = gpu::lower(&parcel, launch, &profile, &Situation::typical().in_form(form)).unwrap().source;
                // The first line only names the flags.
                if !sources.insert(source.split_once('\n').unwrap().1.to_owned()) {
                    continue;
                }
                let compiled = nvrtc.compile(&source, architecture, math, &["--ptxas-options=-v"]);
                let log = compiled.unwrap_or_else(|fault| panic!("{}: {fault}\n{source}", path.display())).log;
                let spills = !log.contains(" 0 bytes spill stores");
                assert!(!(source.contains("lc_tiles") && spills), "{}, {math:?}: {log}", path.display());
            }
        }
    }
    sources.len()
}

#[test]
fn nvrtc_compiles_every_launch_for_a_jetson() {
    assert!(nvrtc_compiles_every_launch("sm_62", &[SHAPES, CASES, BENCHMARKS].concat(), Form::PLAIN) > 100);
}

#[test]
fn nvrtc_compiles_every_launch_for_an_h100() {
    assert!(nvrtc_compiles_every_launch("sm_90", &[SHAPES, CASES, BENCHMARKS, METHODS].concat(), Form::PLAIN) > 100);
}

#[test]
fn nvrtc_compiles_every_shape_thinned_and_stretched() {
    assert!(nvrtc_compiles_every_launch("sm_90", SHAPES, Form { thinning: 2, is_elastic: true }) > 20);
}
