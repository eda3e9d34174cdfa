//! Runs the random-program test. Each batch has a process of its own, so that nothing in it can end the run.

use std::fs;
use std::num::NonZeroU64;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use loopcast_codegen::Isa;
use loopcast_tests::generate::{PRELUDE, Program};
use loopcast_tests::loaded::Guise;
use loopcast_tests::native::{Sanitizer, is_emulated, native_isas, output_of};
use loopcast_tests::random::{BATCH, Failure, Options, Report, Setup, Stage, check, shrink};

/// How long a batch may take before it counts as hung.
const BATCH_SECONDS: &str = "600";

#[derive(Clone, Copy, ValueEnum)]
enum IsaName {
    Scalar,
    Sse,
    Avx2,
    Avx512,
    Neon,
}

/// Compares loopcast with gcc on random programs. To replay one seed, pass it with the same --isa, --level and --opencl.
#[derive(Parser)]
struct Arguments {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many programs
    #[arg(long, default_value_t = 1)]
    count: u64,
    /// How many batches at a time
    #[arg(long, default_value_t = 1)]
    jobs: usize,
    /// Instruction sets in place of this processor's; NEON runs under QEMU
    #[arg(long, value_delimiter = ',')]
    isa: Vec<IsaName>,
    /// The C compiler's optimisation level for generated code; 1 compiles sooner
    #[arg(long, default_value_t = 2)]
    level: u8,
    /// Run on the first OpenCL device too, which takes turns to be each of these
    #[arg(long, value_delimiter = ',', num_args = 0.., default_missing_values = ["own", "gpu", "own", "gpu", "gpu", "embedded"])]
    #[arg(value_name = "GUISES", conflicts_with_all = ["interpret", "plan"])]
    opencl: Vec<Guise>,
    /// Build with one of gcc's sanitizers
    #[arg(long, conflicts_with = "opencl")]
    sanitize: Option<Sanitizer>,
    /// Leave out compiled code, and so run much faster
    #[arg(long)]
    interpret: bool,
    /// Compile only one batch of 20 programs in so many, and interpret the others
    #[arg(long, default_value = "1")]
    compile_every: NonZeroU64,
    /// Leave out the passes too, and so test only the front end and analysis
    #[arg(long)]
    plan: bool,
    /// Make each failing program as small as it can be
    #[arg(long)]
    shrink: bool,
    /// Print the programs, and do not test them
    #[arg(long)]
    print: bool,
    /// Where failing programs are saved
    #[arg(long, default_value = "target/random")]
    out: PathBuf,
    /// Test these seeds in this process, which may be one of several ranks
    #[arg(long, hide = true, num_args = 2)]
    worker: Vec<u64>,
}

impl Arguments {
    fn options(&self) -> Options {
        let named =
            self.isa.iter().map(|&name| [Isa::Scalar, Isa::Sse, Isa::Avx2, Isa::Avx512, Isa::Neon][name as usize]);
        Options {
            isas: if self.isa.is_empty() { native_isas() } else { named.collect() },
            level: format!("-O{}", self.level),
            guises: self.opencl.clone(),
            sanitizer: self.sanitize,
        }
    }

    /// Writes a failing program to a file, and tells of it.
    fn save(&self, program: &Program, setup: &Setup, problem: &str) {
        let path = self.out.join(format!("{}.c", program.seed));
        let comment: String = problem.lines().map(|line| format!("// {line}\n")).collect();
        let text = format!("// Seed {} ({setup})\n{comment}{PRELUDE}{}", program.seed, program.source());
        let saved = fs::create_dir_all(&self.out).and_then(|()| fs::write(&path, text));
        let place = saved.map_or_else(|error| format!("not saved: {error}"), |()| path.display().to_string());
        println!("FAIL {} ({setup}; {place}): {problem}", program.seed);
    }
}

/// Tests seeds of one batch, and prints failures and counts for [`supervise`].
fn work(arguments: &Arguments, seeds: Range<u64>) {
    let setup = Setup::of(seeds.start, &arguments.options());
    let is_compiled = !arguments.interpret && (seeds.start / BATCH) % arguments.compile_every == 0;
    let programs: Vec<Program> = seeds.map(|seed| setup.program(seed)).collect();
    let last = match (arguments.plan, is_compiled) {
        (true, _) => Stage::Plan,
        (_, false) => Stage::Passes,
        _ if setup.guises.is_empty() || is_emulated(setup.isa) => Stage::Compiled,
        _ => Stage::OpenCl,
    };
    let mut report = check(&programs, &setup, last);
    report.count("programs compiled", if last >= Stage::Compiled { programs.len() } else { 0 });
    for failure in std::mem::take(&mut report.failures) {
        let program = setup.program(failure.seed);
        let (program, Failure { stage, message, .. }) =
            if arguments.shrink { shrink(program, failure, &setup) } else { (program, failure) };
        arguments.save(&program, &setup, &format!("{stage:?}: {message}"));
        report.count("failures", 1);
    }
    report.counts.iter().for_each(|(what, amount)| println!("\t{amount}\t{what}"));
}

/// Has another process test seeds of one batch. If that dies, each seed gets its own.
fn supervise(arguments: &Arguments, seeds: Range<u64>, total: &Mutex<Report>) {
    let mut command = Command::new("timeout");
    command.arg(if arguments.shrink { "0" } else { BATCH_SECONDS }).args(std::env::args_os());
    // Kernels and modules that will never be used again would crowd the user's caches.
    let caches = tempfile::tempdir().ok().filter(|_| !arguments.opencl.is_empty());
    command.envs(
        caches
            .iter()
            .flat_map(|folder| ["POCL_CACHE_DIR", "LOOPCAST_CACHE"].map(|name| (name, folder.path().join(name)))),
    );
    // Or PoCL would compile a kernel again for each size of group.
    command.env("POCL_WORK_GROUP_SPECIALIZATION", "0");
    let mut report = Report::default();
    match output_of(command.arg("--worker").args([seeds.start, seeds.end].map(|seed| seed.to_string()))) {
        Ok(printed) => {
            for line in String::from_utf8_lossy(&printed).lines() {
                match line.strip_prefix('\t').and_then(|count| count.split_once('\t')) {
                    Some((amount, what)) => report.count(what, amount.parse::<u64>().unwrap_or(0)),
                    None => println!("{line}"),
                }
            }
        }
        Err(_) if seeds.end - seeds.start > 1 => seeds.for_each(|seed| supervise(arguments, seed..seed + 1, total)),
        Err(problem) => {
            let setup = Setup::of(seeds.start, &arguments.options());
            arguments.save(&setup.program(seeds.start), &setup, &format!("the test itself died or hung: {problem}"));
            ["programs", "failures"].into_iter().for_each(|what| report.count(what, 1));
        }
    }
    let mut total = total.lock().expect("no thread panics while it counts");
    let thousands = |report: &Report| report.counts.get("programs").map_or(0, |count| count / 1000);
    let before = thousands(&total);
    total.merge(report);
    if thousands(&total) > before {
        eprintln!("{} of {} programs", total.counts["programs"], arguments.count);
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let (start, end) = (arguments.seed, arguments.seed + arguments.count);
    if let [start, end] = arguments.worker[..] {
        let world = loopcast_cluster::World::join().expect("the launcher works");
        arguments.sanitize.iter().for_each(|_| loopcast_tests::call::make_room_for_sanitizers());
        loopcast_ir::on_large_stack(|| work(&arguments, start..end));
        return if world.leave().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    if arguments.print {
        let options = arguments.options();
        println!(
            "{PRELUDE}{}",
            (start..end).map(|seed| Setup::of(seed, &options).program(seed).source()).collect::<String>()
        );
        return ExitCode::SUCCESS;
    }
    let batches =
        (start / BATCH..end.div_ceil(BATCH)).map(|batch| (batch * BATCH).max(start)..((batch + 1) * BATCH).min(end));
    let (batches, total, began) = (Mutex::new(batches), Mutex::new(Report::default()), Instant::now());
    let next = || batches.lock().ok()?.next();
    thread::scope(|scope| {
        for _ in 0..arguments.jobs {
            scope.spawn(|| std::iter::from_fn(next).for_each(|seeds| supervise(&arguments, seeds, &total)));
        }
    });
    let mut counts = total.into_inner().expect("no thread panics while it counts").counts;
    let failures = *counts.entry("failures".into()).or_default();
    counts.iter().for_each(|(what, amount)| println!("{amount:8} {what}"));
    println!("{:8} seconds", began.elapsed().as_secs());
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
