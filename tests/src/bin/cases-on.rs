//! Runs case files on devices, and prints whether each answer is the C compiler's. The hardware check uses it.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use clap::Parser;
use loopcast::{Device, Runtime};
use loopcast_codegen::Isa;
use loopcast_drivers::testing::tells_of_a_fault;
use loopcast_ir::MathMode;
use loopcast_tests::cases::CaseFile;
use loopcast_tests::hosted::Hosted;
use loopcast_tests::native::Bench;

/// Runs case files on devices, in both maths modes
#[derive(Parser)]
struct Arguments {
    /// A device's id, or a list of them; may be repeated [default: all]
    #[arg(long)]
    on: Vec<String>,
    /// Case files
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

/// What the calls of one file did on one device.
#[derive(Clone, Default)]
struct Tally {
    right: usize,
    wrong: Vec<String>,
    launched: usize,
    fallbacks: Vec<String>,
}

fn check(path: &Path, devices: &[Device]) -> Result<Vec<Tally>, String> {
    // gcc runs in a folder of its own.
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    let (file, gcc) = (CaseFile::read(&path)?, Bench::new(Isa::Scalar, false)?);
    let mut tallies = vec![Tally::default(); devices.len()];
    for (_, case, expected) in file.reference(&gcc, |_| true)? {
        for math in [MathMode::Exact, MathMode::Fast] {
            let function = Hosted::load(&file.source, &case.definition, math)?;
            for (device, tally) in devices.iter().zip(&mut tallies) {
                let verdict = function.call(device, &case.call).and_then(|(answer, launches)| {
                    tally.launched +=
                        launches.iter().filter(|launch| launch.device != "cpu" || device.name() == "cpu").count();
                    for why in launches.into_iter().filter_map(|launch| launch.fallback) {
                        // The CPU's right answer would hide it.
                        if tells_of_a_fault(&why) {
                            return Err(why);
                        }
                        tally.fallbacks.push(why);
                    }
                    answer.compare(&expected, &case.call, case.prototype.result, case.likeness(math))
                });
                match verdict {
                    Ok(()) => tally.right += 1,
                    Err(problem) => tally.wrong.push(format!("{}, {math:?}: {problem}", case.title)),
                }
            }
        }
    }
    Ok(tallies)
}

/// Prints a file's lines, and gives whether all was right.
fn report(path: &Path, devices: &[Device], tallies: Result<Vec<Tally>, String>) -> bool {
    let name = path.file_name().unwrap_or_default().display();
    let Ok(tallies) = tallies.inspect_err(|error| println!("{name}: FAILED: {error}")) else { return false };
    for (device, Tally { right, wrong, launched, fallbacks }) in devices.iter().zip(&tallies) {
        let (device, calls, kept) = (device.name(), right + wrong.len(), fallbacks.len());
        println!("{name:16} {device:9} {right:3} of {calls:3} right, {launched:3} loops there, {kept:2} fell back");
        wrong.iter().for_each(|problem| println!("    WRONG: {problem}"));
        fallbacks.iter().collect::<BTreeSet<_>>().iter().for_each(|why| println!("    fell back: {why}"));
    }
    tallies.iter().all(|tally| tally.wrong.is_empty())
}

fn main() -> Result<ExitCode, String> {
    let Arguments { on, files } = Arguments::parse();
    let devices = Runtime::new().and_then(|runtime| {
        let ids = if on.is_empty() { runtime.devices().present.into_iter().map(|it| it.id).collect() } else { on };
        ids.iter().map(|id| runtime.device(id)).collect()
    });
    let devices: Vec<_> = devices.map_err(|error| error.to_string())?;
    let (waiting, all_right) = (Mutex::new(files.iter()), Mutex::new(true));
    // Most of the time goes to compilers.
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZero::get).min(8) {
            scope.spawn(|| {
                for path in std::iter::from_fn(|| waiting.lock().unwrap().next()) {
                    let tallies = check(path, &devices);
                    let mut all_right = all_right.lock().unwrap();
                    *all_right &= report(path, &devices, tallies);
                }
            });
        }
    });
    Ok(if all_right.into_inner().unwrap() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
