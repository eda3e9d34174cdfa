//! Tests of analysis on C functions. They need gcc, for its preprocessor.

mod checked;
mod footprints;
mod guards;
mod orders;
mod preflights;
mod verdicts;

use std::io::Write;
use std::ops::Range;
use std::process::{Command, Stdio};

use loopcast_analysis::{LoopReport, Plan, explain, plan};
use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_ir::interpret::{Device, Flow, Interpreter, Memory, Outcome, Settings};
use loopcast_ir::{For, Function, MathMode, Scalar, Stmt, validate, visit};

const HEADERS: &str = "#include <math.h>\n#include <stddef.h>\n#include <stdint.h>\n";

fn gcc(flags: &[&str], input: &str) -> Vec<u8> {
    let mut command = Command::new("gcc");
    let mut child =
        command.args(flags).args(["-xc", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    output.stdout
}

/// The last function of some source, and its plan.
struct Case {
    function: Function,
    plan: Plan,
    checks: Checks,
}

#[derive(Clone)]
enum Argument {
    Number(i64),
    /// The contents of an array of its own.
    Array(Vec<u8>),
    /// So many bytes into the array of an earlier argument.
    Within(usize, u64),
}

use Argument::{Array, Number, Within};

fn floats(count: usize) -> Argument {
    let mut random = fastrand::Rng::with_seed(count as u64);
    Array((0..count).flat_map(|_| (random.f32() - 0.25).to_le_bytes()).collect())
}

fn ints(values: impl IntoIterator<Item = i32>) -> Argument {
    Array(values.into_iter().flat_map(i32::to_le_bytes).collect())
}

/// Runs launches backwards where nothing that they share depends on the order, and counts those that finish.
struct Backwards<'a> {
    plan: &'a Plan,
    finished: usize,
}

impl Device for Backwards<'_> {
    fn launch(&mut self, interpreter: &mut Interpreter, it: &For, range: Range<i64>) -> Outcome<Flow> {
        assert!(!range.is_empty());
        let launch = &self.plan.launches[it.launch.unwrap()];
        let before = launch.speculative.then(|| interpreter.memory.clone());
        let counters: Vec<_> = if launch.reductions.is_empty() { range.rev().collect() } else { range.collect() };
        for counter in counters {
            if interpreter.iterate(it, counter, counter + 1)? != Flow::Next {
                interpreter.memory = before.expect("only a speculative launch may fail");
                return Ok(Flow::Failed);
            }
        }
        self.finished += 1;
        Ok(Flow::Next)
    }
}

impl Case {
    /// As `loopcast cc` sees it, under exact maths.
    fn new(source: &str) -> Self {
        Self::with(source, MathMode::Exact, Checks::Off)
    }

    fn with(source: &str, math: MathMode, checks: Checks) -> Self {
        let target = Target::from_macros(&String::from_utf8_lossy(&gcc(&["-dM", "-E"], "")));
        let unit = Unit::new(gcc(&["-E"], &format!("{HEADERS}{source}")), &target);
        let function = unit.whole(&unit.definitions().pop().unwrap(), checks).unwrap();
        let plan = plan(&function, math);
        validate(&plan.host).unwrap();
        Self { function, plan, checks }
    }

    fn reports(&self) -> Vec<LoopReport> {
        explain(&self.function, self.plan.math)
    }

    fn changes(&self) -> String {
        self.plan.changes.iter().map(|(_, what)| what.as_str()).collect::<Vec<_>>().join("; ")
    }

    /// How many statements of a kind the launches have.
    fn count_in_launches(&self, is_wanted: impl Fn(&Stmt) -> bool) -> usize {
        let mut count = 0;
        visit::statements(&self.plan.host.body, &mut |stmt| {
            if let Stmt::For(For { launch: Some(_), body, .. }) = stmt {
                visit::statements(body, &mut |inner| count += usize::from(is_wanted(inner)));
            }
        });
        count
    }

    /// Calls a function, and returns how it ended and its arrays.
    fn call(
        &self,
        function: &Function,
        arguments: &[Argument],
        device: Option<&mut dyn Device>,
    ) -> (String, Vec<Vec<u8>>) {
        let (mut memory, mut words, mut arrays) = (Memory::default(), Vec::new(), Vec::new());
        for (argument, parameter) in arguments.iter().zip(&function.parameters) {
            words.push(match argument {
                Number(value) if parameter.ty.scalar == Scalar::F32 => (*value as f32).to_bits().into(),
                Number(value) => *value as u64,
                Array(bytes) => memory.allocate(bytes.clone()),
                Within(other, offset) => words[*other] + offset,
            });
            let address = words[words.len() - 1];
            arrays.extend((!matches!(argument, Number(_))).then(|| address..memory.allocation(address).unwrap().end));
        }
        words.extend(arrays.iter().filter(|_| self.checks == Checks::On).map(|it| it.end - it.start));
        let settings = Settings { allocations_known: self.checks == Checks::On, ..Settings::default() };
        let mut interpreter = Interpreter::new(function, memory, settings);
        interpreter.device = device.map(|device| device as &mut dyn Device);
        let ending = format!("{:?}", interpreter.call(&words));
        let contents =
            |it: &Range<u64>| interpreter.memory.bytes(it.start, (it.end - it.start) as usize).unwrap().to_vec();
        (ending, arrays.iter().map(contents).collect())
    }

    /// Holds the plan to the function's own answer, and returns how many launches ran to their end.
    #[track_caller]
    fn launches_with(&self, arguments: &[Argument]) -> usize {
        let mut device = Backwards { plan: &self.plan, finished: 0 };
        let (expected, found) =
            (self.call(&self.function, arguments, None), self.call(&self.plan.host, arguments, Some(&mut device)));
        assert!(expected.0.starts_with("Ok") || expected.0.contains("Check"), "{}", expected.0);
        assert_eq!(found.0, expected.0);
        assert!(found.1 == expected.1 || !expected.0.starts_with("Ok"), "the arrays differ");
        device.finished
    }
}
