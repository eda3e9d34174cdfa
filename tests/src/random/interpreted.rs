//! The stages that the interpreter can judge: the front end's IR, the plan, and each pass.

use std::collections::BTreeSet;

use loopcast_analysis::Plan;
use loopcast_codegen::{Lowered, lower_at_random};
use loopcast_compiler::generate;
use loopcast_front::Checks;
use loopcast_ir::interpret::{Device, Fault, Interpreter, Outcome, Settings};
use loopcast_ir::{Expr, Function, Scalar, Stmt, Var, validate, visit};

use super::{Report, Setup};
use crate::answer::{Answer, Likeness};
use crate::call::Call;
use crate::device::PoisonedDevice;

/// A call, and what it must do.
pub struct Expectation {
    pub call: Call,
    pub answer: Answer,
    /// `None` where fast maths may give another answer, so that only a crash counts.
    pub likeness: Option<Likeness>,
    /// Whether the interpreter runs it too.
    pub interpreted: bool,
    pub result: Option<Scalar>,
}

impl Expectation {
    pub fn judge(&self, answer: &Answer) -> Result<(), String> {
        let Some(likeness) = self.likeness else { return Ok(()) };
        answer.compare(&self.answer, &self.call, self.result, likeness).map_err(|difference| self.with_call(difference))
    }

    pub fn with_call(&self, problem: impl ToString) -> String {
        format!("{} with {}", problem.to_string(), self.call)
    }
}

/// Runs a function as the setup's caller would.
pub fn interpret(function: &Function, call: &Call, setup: &Setup, device: Option<&mut dyn Device>) -> Outcome<Answer> {
    let checked = setup.checks == Checks::On;
    let words = call.words(checked);
    let seed = words.iter().fold(0, |seed: u64, word| seed.rotate_left(7) ^ word);
    let settings = Settings { seed, allocations_known: checked, ..Settings::default() };
    let mut interpreter = Interpreter::new(function, call.memory(), settings);
    interpreter.device = device.map(|device| device as &mut dyn Device);
    let ending = match interpreter.call(&words).map_err(|fault| *fault) {
        Ok(Some(results)) => Ok(results.first().copied().unwrap_or(0)),
        Ok(None) => return Err(Fault::BadOperand("the function declined the call".into()).into()),
        Err(Fault::Check { site, message }) => {
            let (line, column) = site.map_or((0, 0), |site| (site.line, site.column));
            Err(format!("{line}:{column}: {message}"))
        }
        Err(fault) => return Err(fault.into()),
    };
    let contents = |address, length| interpreter.memory.bytes(address, length).unwrap_or_default().to_vec();
    Ok(Answer {
        ending,
        memory: call.allocations.iter().map(|it| contents(it.address, it.bytes.len())).collect(),
        rounded: false,
    })
}

/// Holds a function to every expectation that is small enough.
pub fn check(
    function: &Function,
    expectations: &[Expectation],
    setup: &Setup,
    mut device: Option<&mut PoisonedDevice>,
) -> Result<(), String> {
    validate(function)?;
    expectations.iter().filter(|it| it.interpreted).try_for_each(|expectation| {
        let device = device.as_deref_mut().map(|device| device as &mut dyn Device);
        expectation.judge(
            &interpret(function, &expectation.call, setup, device).map_err(|fault| expectation.with_call(fault))?,
        )
    })
}

/// Plans a function, and runs the plan on the test device.
pub fn plan(
    function: &Function,
    expectations: &[Expectation],
    setup: &Setup,
    report: &mut Report,
) -> Result<Plan, String> {
    let plan = generate::plan(function, setup.math).map_err(|error| error.to_string())?;
    let mut device = PoisonedDevice::new(&plan, function.variables.len() as u64);
    check(&plan.host, expectations, setup, Some(&mut device))?;
    let mut loops = 0;
    visit::statements(&function.body, &mut |stmt| loops += u64::from(matches!(stmt, Stmt::Loop(..))));
    report.count("loops", loops);
    report.count("launches", plan.launches.len());
    report.count("launches with reductions", plan.launches.iter().filter(|it| !it.reductions.is_empty()).count());
    report.count("programs with tiles", plan.launches.iter().any(|it| it.tiles.is_some()));
    report.count("programs with a launch", !plan.launches.is_empty());
    report.count("programs that ran on the test device", device.finished > 0);
    report.count("programs rolled back on the test device", device.rolled_back > 0);
    device.stages.iter().for_each(|stage| report.count(format!("programs that ran the stage {}", stage.name()), 1));
    Ok(plan)
}

/// Runs the passes. Seven functions in eight get a schedule that is picked at random, and not by its cost.
pub fn schedule(plan: &Plan, setup: &Setup, watch: &mut dyn FnMut(&str, &Function)) -> Result<Lowered, String> {
    let seed = plan.host.variables.len() as u64;
    let lowered = match seed % 8 {
        0 => return generate::lower(plan, setup.isa, watch).map_err(|error| error.to_string()),
        _ => generate::guarded("code generation", || lower_at_random(plan, setup.isa, seed, watch)),
    };
    lowered.map_err(|error| error.to_string())?.map_err(|error| format!("`{}`: {}", error.pass, error.message))
}

/// Runs the passes, and then the result. If that is wrong, names the pass from which on it is.
pub fn lower(
    plan: &Plan,
    original: &Function,
    expectations: &[Expectation],
    setup: &Setup,
    report: &mut Report,
) -> Result<Lowered, String> {
    let check = |function: &Function| check(&or_else(function, original), expectations, setup, None);
    let mut lowered = schedule(plan, setup, &mut |pass, _| report.count(format!("pass: {pass}"), 1))?;
    if let Err(problem) = check(&lowered.function) {
        let mut culprit = None;
        schedule(plan, setup, &mut |pass, function| {
            culprit = check(function).err().map(|_| culprit.take().unwrap_or(pass.to_owned()));
        })?;
        return Err(format!("after the pass `{}`: {problem}", culprit.unwrap_or_default()));
    }
    lowered.function = or_else(&lowered.function, original);
    for (start, what) in [("lanes across", "vectorised"), ("threads across", "threaded")] {
        let loops: BTreeSet<_> =
            lowered.decisions.iter().filter(|it| it.what.starts_with(start)).map(|it| &it.site).collect();
        report.count(format!("loops {what}"), loops.len());
        report.count(format!("programs {what}"), !loops.is_empty());
    }
    lowered
        .decisions
        .iter()
        .for_each(|decision| report.count(format!("decision: {}", Report::kind_of(&decision.what)), 1));
    Ok(lowered)
}

/// A lowered function that does what its caller would if it declined: run the original on the same arguments.
fn or_else(lowered: &Function, original: &Function) -> Function {
    let mut function = lowered.clone();
    let saved: Vec<_> = original.parameters.iter().map(|&var| (var, function.var_like(var, var.ty))).collect();
    let changed = visit::assigned(&lowered.body);
    let first_value = |var: &Var| match saved.iter().find(|(parameter, _)| parameter == var) {
        Some((_, copy)) => Stmt::Assign(*var, (*copy).into()),
        None => Stmt::Assign(*var, Expr::bits(var.ty.scalar, 0)),
    };
    let own = visit::assigned(&original.body);
    let is_variable = |var: &&Var| own.contains(var) && original[**var].object_bytes.is_none();
    let again = changed.iter().filter(is_variable).map(first_value).chain(original.body.clone()).collect();
    function.body = saved.iter().map(|(var, copy)| Stmt::Assign(*copy, (*var).into())).collect();
    function.body.push(Stmt::Attempt(lowered.body.clone(), again));
    function
}
