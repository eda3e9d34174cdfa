//! Loops that only the data can free give the C compiler's answers, each by the method that suits its data.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use loopcast::{Options, Runtime};
use loopcast_codegen::Isa;
use loopcast_drivers::Kind;
use loopcast_drivers::testing::Faulty;
use loopcast_ir::MathMode::{self, Exact, Fast};
use loopcast_runtime::Cache;
use loopcast_tests::answer::Answer;
use loopcast_tests::cases::{Case, CaseFile};
use loopcast_tests::hosted::Hosted;
use loopcast_tests::loaded::OpenCl;
use loopcast_tests::native::Bench;

/// For each call, in order: its function, the stages that run its iterations on the CPU under `run`, and those on a device
/// under `cc`.
const METHODS: &[(&str, &str, &str)] = &[
    ("scatter", "parallel", "parallel"),
    ("scatter", "ahead", "waves"),
    ("scatter", "ahead", "waves"),
    ("bare_deposit", "parallel", "parallel"),
    ("bare_deposit", "ahead", "ahead"),
    ("move", "parallel", "parallel"),
    // Each only overwrites what the one before has read.
    ("move", "speculate", "speculate"),
    ("move", "waves", "waves"),
    ("move", "speculate", "speculate"),
    ("move", "waves", "waves"),
    ("in_time", "parallel", "parallel"),
    ("in_time", "parallel speculate", "parallel waves"),
    ("jump", "speculate", "waves"),
    ("jump", "speculate", "speculate"),
    ("stale", "speculate", "speculate"),
    ("stale", "speculate", "speculate"),
    ("solve", "parallel", "parallel"),
    ("solve", "waves", "waves"),
    // In order, with its inner loop launched.
    ("solve", "proved", "proved"),
    ("cheap", "", "parallel"),
    ("cheap", "", "waves"),
    ("gather", "proved", "proved"),
    ("prefix", "scan", "scan"),
    ("in_place", "scan", "scan"),
    ("compact", "scan", "scan"),
    ("compact", "scan", "scan"),
    // Under `cc` nothing says that the elements past a match exist.
    ("find", "search", ""),
    ("find", "", ""),
    ("find", "search", ""),
    ("until", "proved search", ""),
];

/// The launches and the iterations of each stage.
type Stages = BTreeMap<&'static str, (u64, u64)>;

fn file() -> CaseFile {
    CaseFile::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("cases/methods/methods.c")).unwrap()
}

/// Makes every call, and gives what each launched.
fn run_all(math: MathMode, on_device: bool, mut call: impl FnMut(usize, &Case) -> (Answer, Stages)) -> Vec<Stages> {
    let (file, mut problems, mut all) = (file(), Vec::new(), Vec::new());
    let expected = file.reference(&Bench::new(Isa::Scalar, false).unwrap(), |_| true).unwrap();
    assert_eq!(expected.len(), METHODS.len());
    for ((number, case, expected), (name, cpu, device)) in expected.into_iter().zip(METHODS) {
        assert_eq!(case.prototype.name, *name);
        let (answer, stages) = call(number, case);
        let wrong = answer.compare(&expected, &case.call, case.prototype.result, case.likeness(math)).err();
        let preparations = ["survey", "compare", "inspect", "totals"];
        let method = Vec::from_iter(stages.keys().copied().filter(|it| !preparations.contains(it))).join(" ");
        let is_other = method != *if on_device { device } else { cpu };
        let other = is_other.then(|| format!("it ran as {stages:?}"));
        problems.extend(wrong.into_iter().chain(other).map(|problem| format!("{}: {problem}", case.title)));
        all.push(stages);
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    all
}

fn first_of(name: &str) -> usize {
    METHODS.iter().position(|it| it.0 == name).unwrap()
}

#[test]
fn the_cpu_picks_a_method_by_the_data() {
    let (source, cpu) = (file().source, Runtime::with_options(Options::default()).device("cpu").unwrap());
    let all = run_all(Exact, false, |_, case| {
        let (answer, launches) =
            Hosted::load(&source, &case.definition, Exact).unwrap().call(&cpu, &case.call).unwrap();
        let stages =
            launches.iter().flat_map(|it| it.stages.iter().map(|(name, times)| (*name, (*times, it.iterations))));
        (answer, stages.collect())
    });
    // Of five steps, the first two inspect and the others compare.
    let (once, in_time) = (all[first_of("move")]["inspect"].0, &all[first_of("in_time")]);
    assert_eq!((in_time["inspect"].0, in_time["parallel"].0), (2 * once, 5));
    // False dependences cost no second try, and a chain is soon left alone.
    assert_eq!(all[first_of("move") + 1]["speculate"].1, 20003);
    assert!(all[first_of("move") + 3]["speculate"].1 < 2000);
}

fn on_opencl(math: MathMode, guise: fn(Faulty) -> Faulty) {
    let file = file();
    let loaded = file.as_nests(&Bench::new(Isa::Scalar, false).unwrap(), math).unwrap();
    let driver = Arc::new(guise(Faulty::new(Kind::OpenCl.discover().unwrap().remove(0))));
    let device = OpenCl::of(driver, None, Cache::from_env()).unwrap();
    run_all(math, true, |number, case| {
        let (answer, launches) = loaded.run(number, &case.call, &device).unwrap();
        assert!(launches.iter().all(|it| it.device == "opencl:0"), "{}: {launches:?}", case.title);
        (answer, launches.iter().map(|it| (it.site.stage.name(), (it.times, it.iterations))).collect())
    });
}

#[test]
fn a_cpu_device_runs_every_stage() {
    on_opencl(Exact, |pocl| pocl);
}

#[test]
fn a_card_runs_every_stage() {
    on_opencl(Fast, Faulty::like_a_gpu);
}
