//! From IR functions to C text: the step that `run`, `emit`, `cc` and the built-ins share.

pub mod glue;
pub mod levels;
pub mod scattered;

use std::panic::{AssertUnwindSafe, catch_unwind};

use loopcast_analysis::Plan;
use loopcast_codegen::{Decision, Isa, Lowered};
use loopcast_ir::{Function, MathMode};

/// A bug in loopcast, and no fault of the user's source.
#[derive(Clone, Debug, thiserror::Error)]
#[error("internal error in {stage}: {message}")]
pub struct InternalError {
    /// The part that failed, such as "analysis".
    pub stage: String,
    /// What went wrong.
    pub message: String,
}

/// A C unit, to be compiled with [`loopcast_codegen::C_FLAGS`].
#[derive(Clone, Debug)]
pub struct Generated {
    /// The text.
    pub c: String,
    /// What was done to each source loop.
    pub decisions: Vec<Decision>,
}

/// Plans, lowers and prints functions, whether or not they have launches.
pub fn generate(functions: &[Function], isa: Isa, math: MathMode) -> Result<Generated, InternalError> {
    let lowered = functions.iter().map(|function| lower(&plan(function, math)?, isa, &mut |_, _| {}));
    print(lowered.collect::<Result<_, _>>()?, isa, math)
}

/// Finds a function's launches.
pub fn plan(function: &Function, math: MathMode) -> Result<Plan, InternalError> {
    guarded("analysis", || loopcast_analysis::plan(function, math))
}

/// Runs the passes, and shows `watch` the name and result of each.
pub fn lower(plan: &Plan, isa: Isa, watch: &mut dyn FnMut(&str, &Function)) -> Result<Lowered, InternalError> {
    let mut lowered = guarded("code generation", || loopcast_codegen::lower(plan, isa, watch))?
        .map_err(|error| InternalError { stage: format!("the pass `{}`", error.pass), message: error.message })?;
    lowered.decisions.splice(..0, plan.changes.iter().cloned().map(|(site, what)| Decision { site, what }));
    Ok(lowered)
}

/// Prints lowered functions as one unit.
pub fn print(lowered: Vec<Lowered>, isa: Isa, math: MathMode) -> Result<Generated, InternalError> {
    let (functions, decisions): (Vec<_>, Vec<_>) = lowered.into_iter().map(|one| (one.function, one.decisions)).unzip();
    let c = guarded("the C printer", || loopcast_codegen::print_c(&functions, isa, math))?;
    Ok(Generated { c, decisions: decisions.concat() })
}

/// Runs a stage of the compiler, and turns its panic into an error.
pub fn guarded<T>(stage: &str, work: impl FnOnce() -> T) -> Result<T, InternalError> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        InternalError { stage: stage.to_owned(), message: text.unwrap_or("a panic").to_owned() }
    })
}
