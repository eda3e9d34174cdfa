//! The stages that the interpreter can judge: the front end's IR, the plan, and each pass.

use std::collections::BTreeSet;

use loopcast::generate;
use loopcast_analysis::Plan;
use loopcast_codegen::Lowered;
use loopcast_front::Checks;
use loopcast_ir::interpret::{Device, Fault, Interpreter, Outcome, Settings};
use loopcast_ir::{Function, Scalar, Stmt, validate, visit};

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

    fn with_call(&self, problem: impl ToString) -> String {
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
    report.count("programs with a launch", !plan.launches.is_empty());
    report.count("programs that ran on the test device", device.finished > 0);
    report.count("programs rolled back on the test device", device.rolled_back > 0);
    Ok(plan)
}

/// Runs the passes, and then the result. If that is wrong, names the pass from which on it is.
pub fn lower(plan: &Plan, expectations: &[Expectation], setup: &Setup, report: &mut Report) -> Result<Lowered, String> {
    let lowered = generate::lower(plan, setup.isa, &mut |_, _| {}).map_err(|error| error.to_string())?;
    if let Err(problem) = check(&lowered.function, expectations, setup, None) {
        // Until a pass has added the means to undo it, a speculative launch that fails is wrong in the interpreter.
        let mut culprit = None;
        let watch = &mut |pass: &str, function: &Function| {
            culprit =
                check(function, expectations, setup, None).err().map(|_| culprit.take().unwrap_or(pass.to_owned()));
        };
        generate::lower(plan, setup.isa, watch).map_err(|error| error.to_string())?;
        return Err(format!("after the pass `{}`: {problem}", culprit.unwrap_or_default()));
    }
    for (start, what) in [("lanes across", "vectorised"), ("threads across", "threaded")] {
        let loops: BTreeSet<_> =
            lowered.decisions.iter().filter(|it| it.what.starts_with(start)).map(|it| &it.site).collect();
        report.count(format!("loops {what}"), loops.len());
        report.count(format!("programs {what}"), !loops.is_empty());
    }
    lowered.decisions.iter().for_each(|decision| report.count_decision(&decision.what));
    Ok(lowered)
}
