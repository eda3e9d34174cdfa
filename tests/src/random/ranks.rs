//! Under `mpirun`, compiled code with its launches cut at random among the ranks.

use loopcast::internal::contract_of_id;
use loopcast_runtime::{Cache, Machine, Options};

use super::Report;
use super::interpreted::Expectation;
use crate::loaded::{Guise, Loaded, OpenCl};

/// Odd seeds give each rank a list of devices.
pub fn together(
    loaded: &Loaded,
    function: usize,
    expectations: &[Expectation],
    (guise, seed): (Guise, u64),
    report: &mut Report,
) -> Result<(), String> {
    let target = match seed % 2 {
        0 => Machine::new(Options::default(), Cache::from_env(), contract_of_id).target("cpu")?,
        _ => OpenCl::shuffled(guise.driver()?, ["0", "cpu,0"][seed as usize / 2 % 2], seed, Cache::from_env())?
            .target()
            .clone(),
    };
    // A rank that stopped early would leave the others waiting.
    let (mut verdict, mut was_divided) = (Ok(()), false);
    for (number, expectation) in expectations.iter().enumerate() {
        let (answer, divided) = loaded.run_among(function, &expectation.call, &target, seed + number as u64)?;
        verdict = verdict.and(expectation.judge(&answer).map_err(|problem| format!("on ranks: {problem}")));
        was_divided |= divided > 0;
    }
    report.count("programs with a launch divided among ranks", was_divided);
    verdict
}
