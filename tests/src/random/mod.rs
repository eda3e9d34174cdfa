//! The random-program test: a C compiler, the interpreter, the test device, compiled code and OpenCL must all agree.

mod batch;
mod interpreted;
mod opencl;
mod ranks;
mod report;
mod setup;

pub use batch::check;
pub use report::{Failure, Report, Stage};
pub use setup::{BATCH, Options, Setup};

use crate::generate::Program;

/// The simplest program that can be reached from a failing one and fails at the same stage, with its failure.
pub fn shrink(mut program: Program, mut failure: Failure, setup: &Setup) -> (Program, Failure) {
    // A pass goes on from where it last gained, since what could not go before seldom can now.
    let (mut tried, mut gained) = (0, false);
    loop {
        let found = program.simpler().into_iter().enumerate().skip(tried).find_map(|(number, simpler)| {
            let report = check(std::slice::from_ref(&simpler), setup, failure.stage);
            Some((number, simpler, report.failures.into_iter().find(|it| it.is_like(&failure))?))
        });
        match found {
            Some(found) => ((tried, program, failure), gained) = (found, true),
            None if gained => (tried, gained) = (0, false),
            None => return (program, failure),
        }
    }
}
