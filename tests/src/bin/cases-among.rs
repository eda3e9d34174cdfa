//! Under `mpirun`, runs case files on all ranks together. Each must end with the C compiler's very bits.

use std::path::{Path, PathBuf};

use clap::Parser;
use loopcast::internal::target_of;
use loopcast::{Device, Runtime};
use loopcast_cluster::World;
use loopcast_codegen::Isa;
use loopcast_ir::MathMode::Exact;
use loopcast_tests::cases::CaseFile;
use loopcast_tests::hosted::Hosted;
use loopcast_tests::native::Bench;

/// Runs case files on all ranks together, with even shares and with random ones
#[derive(Parser)]
struct Arguments {
    /// The devices of each rank in turn
    #[arg(long, default_value = "cpu")]
    on: Vec<String>,
    /// Also run the functions as `loopcast cc` rewrites them
    #[arg(long)]
    nests: bool,
    /// Case files
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

/// Prints how many launches of each case were divided: by their worth, at random, and as nests.
fn check(path: &Path, device: &Device, with_nests: bool, world: &World) -> Result<(), String> {
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    let (file, gcc) = (CaseFile::read(&path)?, Bench::new(Isa::Scalar, false)?);
    let nests = with_nests.then(|| file.as_nests(&gcc, Exact)).transpose()?;
    // The ranks compile a share each, and find the rest in the cache.
    for case in file.cases.iter().filter(|case| case.definition.site.line as usize % world.size() == world.rank()) {
        Hosted::load(&file.source, &case.definition, Exact)?;
    }
    world.meet_for("has compiled", &())?;
    for (number, case, expected) in file.reference(&gcc, |case| !case.is_slow)? {
        let (function, seed) = (Hosted::load(&file.source, &case.definition, Exact)?, number as u64);
        let mut runs =
            vec![function.call_among(device, &case.call, None), function.call_among(device, &case.call, Some(seed))];
        runs.extend(nests.iter().map(|nests| nests.run_among(number, &case.call, target_of(device), seed)));
        let mut counts = Vec::new();
        for (way, run) in ["even", "random", "nests"].iter().zip(runs) {
            let judged = run.and_then(|(answer, divided)| {
                answer.compare(&expected, &case.call, case.prototype.result, case.likeness(Exact)).map(|()| divided)
            });
            counts.push(judged.map_err(|problem| format!("{}, {way}: {problem}", case.title))?);
        }
        println!("{counts:?} {}", case.title);
    }
    Ok(())
}

fn main() -> Result<(), String> {
    let (Arguments { on, nests, files }, world) = (Arguments::parse(), World::join()?);
    world.print_once();
    let device =
        Runtime::new().and_then(|it| it.device(&on[world.rank() % on.len()])).map_err(|error| error.to_string())?;
    let checked = files.iter().try_for_each(|path| check(path, &device, nests, world));
    checked.and_then(|()| world.leave()).or_else(|problem| world.fail(1, "WRONG: ", &problem))
}
