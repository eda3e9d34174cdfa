//! Case files, random programs and built programs on several ranks.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use loopcast_tests::cases::files_in;
use loopcast_tests::native::{REFERENCE_FLAGS, library, output_of};
use loopcast_tests::ranks::mpirun;
use tempfile::TempDir;

const CASES: &[&str] = &["tests/cases/answers", "tests/cases/kernels", "tests/cases/methods"];

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// For each way of running, the percentage of cases in which a launch was divided.
fn divided_percent(ranks: usize, words: &[&str], folders: &[&str]) -> Vec<usize> {
    let printed = text(
        &output_of(mpirun(ranks).arg(env!("CARGO_BIN_EXE_cases-among")).args(words).args(files_in(folders))).unwrap(),
    );
    let counts: Vec<Vec<u64>> =
        printed.lines().map(|line| serde_json::from_str(line.split_inclusive(']').next().unwrap()).unwrap()).collect();
    let percent = |way: usize| 100 * counts.iter().filter(|case| case[way] > 0).count() / counts.len();
    (0..counts[0].len())
        .map(percent)
        .inspect(|percent| println!("{ranks} ranks, {} cases: {percent}%", counts.len()))
        .collect()
}

#[test]
fn cases_have_the_same_bits_on_1_to_4_ranks() {
    let percents = divided_percent(3, &["--nests"], CASES);
    assert!(percents[0] >= 30 && percents[1] >= 50 && percents[2] >= 30, "{percents:?}");
    for (ranks, folders) in [(2, &CASES[..1]), (4, &CASES[1..])] {
        assert!(divided_percent(ranks, &[], folders)[1] >= 50);
    }
    assert_eq!(divided_percent(1, &[], &CASES[..1]), [0, 0]);
}

#[test]
fn ranks_may_have_different_devices() {
    assert!(
        divided_percent(3, &["--on", "opencl", "--on", "cpu", "--on", "cpu=1,opencl=1"], &["tests/cases/kernels"])[1]
            >= 50
    );
}

/// The seeds are of two batches, one for each path.
#[test]
fn random_programs_agree_with_gcc() {
    for seeds in [["50", "60"], ["60", "70"]] {
        let mut command = mpirun(2);
        command.arg(env!("CARGO_BIN_EXE_random")).args(["--level", "1", "--opencl", "gpu", "--worker"]).args(seeds);
        let printed =
            text(&output_of(command.args(["--out", concat!(env!("CARGO_TARGET_TMPDIR"), "/random")])).unwrap());
        let divided = printed.lines().find_map(|line| line.strip_suffix("programs with a launch divided among ranks"));
        assert!(!printed.contains("FAIL") && divided.unwrap().trim().parse::<u64>().unwrap() >= 3, "{printed}");
    }
}

/// A program as loopcast builds it, and as gcc does.
struct Built {
    _folder: TempDir,
    ours: PathBuf,
    theirs: PathBuf,
}

impl Built {
    fn new(name: &str) -> Self {
        let (folder, source) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join(name));
        let [ours, theirs] = ["ours", "theirs"].map(|name| folder.path().join(name));
        let mut loopcast = Command::new(env!("CARGO_BIN_EXE_loopcast-cc"));
        output_of(
            loopcast
                .env("LOOPCAST_STRICT", "1")
                .args(["-O2", "--all-loops"])
                .arg(&source)
                .args(["-pthread", "-lm", "-o"])
                .arg(&ours),
        )
        .unwrap();
        output_of(Command::new("gcc").args(REFERENCE_FLAGS).arg(source).args(["-pthread", "-lm", "-o"]).arg(&theirs))
            .unwrap();
        Self { _folder: folder, ours, theirs }
    }

    fn command(&self, ranks: usize, argument: &str) -> Command {
        let mut command = mpirun(ranks);
        command.arg(&self.ours).arg(argument).env("LOOPCAST_ON", "mpi").env("LOOPCAST_LIBRARY", library());
        command.env("LOOPCAST_LOG", "info").env("LOOPCAST_THREADS", "1");
        command
    }

    /// Gives the log of a run that prints what gcc's program does.
    fn log(&self, command: &mut Command, argument: &str) -> String {
        let Output { status, stdout, stderr } = command.output().unwrap();
        assert!(status.success(), "{status}: {}", text(&stderr));
        assert_eq!(text(&stdout), text(&output_of(Command::new(&self.theirs).arg(argument)).unwrap()));
        text(&stderr)
    }
}

/// The iterations of each launch that a rank has had a part in.
fn parts(log: &str, rank: usize) -> Vec<u64> {
    log.split(&format!("rank {rank} has "))
        .skip(1)
        .map(|rest| rest.split(' ').next().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn three_ranks_print_the_orbits_once_and_do_a_third_each() {
    let (orbit, config) = (Built::new("cases/orbit.c"), tempfile::NamedTempFile::new().unwrap());
    // Ranks that share cores differ in speed, so only the first launch is sure to be even unless a file fixes the ranges.
    let log = orbit.log(&mut orbit.command(3, "600"), "600");
    assert!((0..3).all(|rank| parts(&log, rank).len() == 300 && parts(&log, rank)[0] == 200), "{log}");

    let nodes = "appNode { pipe { name \"a\" } } node { pipe { name \"b\" } } node { pipe { name \"opencl\" } }";
    let compounds = "compound { pipe \"a\" } compound { pipe \"b\" } compound { pipe \"opencl\" }";
    std::fs::write(&config, format!("server {{ config {{ {nodes} {compounds} }} }}")).unwrap();
    let log =
        orbit.log(orbit.command(3, "600").env("LOOPCAST_CONFIG", config.path()).env("LOOPCAST_STRICT", "1"), "600");
    assert!((0..3).all(|rank| parts(&log, rank) == [200; 300]), "{log}");
    assert_eq!([" 200 iterations on cpu", " 200 iterations on opencl:0"].map(|it| log.matches(it).count()), [600, 300]);
}

#[test]
fn threads_forks_and_addresses_stay_on_their_rank() {
    let program = Built::new("programs/ranks.c");
    assert_eq!(parts(&program.log(&mut program.command(2, "others"), "others"), 1), [600]);
    let log = program.log(&mut program.command(2, "pointers"), "pointers");
    assert!(
        log.matches("every rank runs all of this loop: it may store addresses").count() == 3 && parts(&log, 1) == [600],
        "{log}"
    );
}

#[test]
fn ranks_recall_the_same_inspections() {
    let program = Built::new("programs/ranks.c");
    let log = program.log(&mut program.command(2, "recall"), "recall");
    assert!(log.matches("compare: ").count() >= 6, "{log}");
}

#[test]
fn ranks_that_have_diverged_end_with_one_message() {
    let program = Built::new("programs/ranks.c");
    let fails = |command: &mut Command, words: &[&str]| {
        let Output { status, stderr, .. } = command.env_remove("LOOPCAST_LOG").output().unwrap();
        let said = text(&stderr);
        assert!(status.code() == Some(1) && said.matches("loopcast: ").count() == 1, "{status}: {said}");
        assert!(words.iter().all(|words| said.contains(words)), "{said}");
    };
    fails(
        &mut program.command(3, "trips"),
        &["ranks.c:14 with 1200 iterations, but rank 1 is at", "with 1201 iterations"],
    );
    fails(&mut program.command(3, "values"), &["like rank 0, but with other values"]);
    fails(&mut program.command(3, "early"), &["but rank 1 has come to its end"]);
    fails(
        program.command(1, "this").args([":", "-n", "1"]).arg(&program.ours).arg("that"),
        &["rank 1 has the arguments [\"that\"]"],
    );
    fails(program.command(3, "any").env("LOOPCAST_ON", "mpi,opencl:9"), &["`opencl:9`, which is absent"]);
}
