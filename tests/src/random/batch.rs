//! Takes several programs through every stage together, since starting a C compiler costs more than a program does.

use loopcast_codegen::{C_FLAGS, Lowered};
use loopcast_compiler::generate;
use loopcast_front::Checks;
use loopcast_front::Definition;
use loopcast_front::c::{Nest, Outlined, Target, Unit};
use loopcast_ir::interpret::Fault;
use loopcast_ir::{Function, MathMode};

use super::interpreted::{self, Expectation};
use super::{Failure, Report, Setup, Stage, opencl, ranks};
use crate::answer::Likeness;
use crate::call::Prototype;
use crate::generate::{PRELUDE, Program, Purpose};
use crate::loaded::{Guise, Loaded};
use crate::native::{Bench, Executable, REFERENCE_FLAGS, is_emulated, isa_flags, output_of};

type Trouble = (Stage, String);

fn at<E: ToString>(stage: Stage) -> impl Fn(E) -> Trouble {
    move |error| (stage, error.to_string())
}

/// Tests programs at every stage up to `last`.
pub fn check(programs: &[Program], setup: &Setup, last: Stage) -> Report {
    let mut report = Report::default();
    let Err((stage, message)) = Batch::new(programs, setup).and_then(|batch| batch.check(last, &mut report)) else {
        report.count("programs", programs.len());
        return report;
    };
    // One program has spoilt the whole file.
    report = Report::default();
    if let [program] = programs {
        report.failures.push(Failure { seed: program.seed, stage, message });
        report.count("programs", 1);
    } else {
        programs.chunks(programs.len().div_ceil(4)).for_each(|part| report.merge(check(part, setup, last)));
    }
    report
}

struct Batch<'a> {
    programs: &'a [Program],
    setup: &'a Setup,
    source: String,
    /// Always gcc, for the reference.
    gcc: Bench,
    /// The setup's compiler.
    bench: Bench,
}

/// A program that has been right so far.
struct Survivor<'a> {
    program: &'a Program,
    expectations: Vec<Expectation>,
    /// The whole function or its nests.
    lowered: Vec<Lowered>,
    nests: Vec<&'a Nest>,
}

impl<'a> Batch<'a> {
    fn new(programs: &'a [Program], setup: &'a Setup) -> Result<Self, Trouble> {
        let source = programs.iter().fold(PRELUDE.to_owned(), |source, program| source + &program.source());
        let gcc = Bench::new(setup.isa, false).map_err(at(Stage::Reference))?;
        Ok(Self {
            programs,
            setup,
            source,
            gcc,
            bench: setup
                .sanitizer
                .map_or_else(|| Bench::new(setup.isa, setup.clang), Bench::sanitized)
                .map_err(at(Stage::Reference))?,
        })
    }

    fn check(&self, last: Stage, report: &mut Report) -> Result<(), Trouble> {
        let prototypes: Vec<Prototype> = self.programs.iter().map(Program::prototype).collect();
        let object = self.gcc.compile("reference.c", &self.source, REFERENCE_FLAGS).map_err(at(Stage::Reference))?;
        let reference = self.gcc.link("reference", &[object], &prototypes, false).map_err(at(Stage::Reference))?;
        let whole = self.unit(&["-DOPAQUE="])?;
        let is_outlined = last >= Stage::Compiled && self.setup.checks == Checks::Off;
        let opaque = is_outlined.then(|| self.unit(&[])).transpose()?;
        let outlined =
            generate::guarded("the front end", || opaque.as_ref().map(|unit| unit.outline("nest", Checks::Off)));
        let outlined = outlined.map_err(at(Stage::Front))?.unwrap_or_default();

        let mut survivors = Vec::new();
        for (number, program) in self.programs.iter().enumerate() {
            let mut survivor = Survivor { program, expectations: Vec::new(), lowered: Vec::new(), nests: Vec::new() };
            let outcome = (|| {
                survivor.expectations =
                    self.expectations(program, &reference, number, report).map_err(at(Stage::Reference))?;
                self.interpret(&mut survivor, &whole, last, report)?;
                let outlined = outlined.iter().find(|it| it.definition.name == prototypes[number].name);
                outlined.map_or(Ok(()), |outlined| self.lower_nests(&mut survivor, outlined))
            })();
            match outcome {
                Ok(()) => survivors.push(survivor),
                Err((stage, message)) => report.failures.push(Failure { seed: program.seed, stage, message }),
            }
        }
        if last < Stage::Compiled || survivors.is_empty() {
            return Ok(());
        }
        let (executable, loaded) = self.build(&survivors, opaque.as_ref(), last).map_err(at(Stage::Compiled))?;
        for (number, survivor) in survivors.iter().enumerate() {
            let (seed, expectations) = (survivor.program.seed, &survivor.expectations);
            let mut on_opencl = || {
                let Some((loaded, guise)) = loaded.as_ref().zip(self.setup.guise(seed)) else { return Ok(()) };
                if loopcast_cluster::World::joined().is_some() {
                    return ranks::together(loaded, number, expectations, (guise, seed), report);
                }
                opencl::in_process(loaded, number, expectations, (guise, seed), report)?;
                // A built program gets the device as it is, whose kernels have just been compiled.
                match (self.setup.checks, guise) {
                    (Checks::Off, Guise::Own) => opencl::built(&executable, number, expectations, report),
                    (Checks::On, Guise::Own | Guise::Gpu) => {
                        let function = self.function(survivor.program, &whole)?;
                        opencl::persistent(&function, self.setup.math, expectations, guise, report)
                    }
                    _ => Ok(()),
                }
            };
            let compiled = run_compiled(&executable, number, survivor).map_err(at(Stage::Compiled));
            if let Err((stage, message)) = compiled.and_then(|()| on_opencl().map_err(at(Stage::OpenCl))) {
                report.failures.push(Failure { seed, stage, message });
            }
        }
        Ok(())
    }

    fn unit(&self, flags: &[&str]) -> Result<Unit, Trouble> {
        self.bench.write("programs.c", &self.source).map_err(at(Stage::Reference))?;
        let text = output_of(self.bench.cc().args(flags).arg("-E").arg(self.bench.path("programs.c")))
            .map_err(at(Stage::Reference))?;
        let target = Target::from_macros(&self.bench.macros(&[]).map_err(at(Stage::Reference))?.text);
        generate::guarded("the front end", || Unit::new(text, &target)).map_err(at(Stage::Front))
    }

    /// The C compiler's answers.
    fn expectations(
        &self,
        program: &Program,
        reference: &Executable,
        number: usize,
        report: &mut Report,
    ) -> Result<Vec<Expectation>, String> {
        let inputs: Vec<_> = program.inputs(false);
        let answers = reference.run(number, &inputs.iter().map(|input| &input.call).collect::<Vec<_>>(), &[])?;
        let expectations = inputs.into_iter().zip(answers).map(|(input, answer)| {
            // Where nothing was rounded, no order of sums and no fused multiply can give another value.
            let likeness = if self.setup.math == MathMode::Exact {
                Some(Likeness::Bits)
            } else {
                (!answer.rounded).then_some(Likeness::Values)
            };
            report.count(
                if likeness.is_some() { "calls compared" } else { "calls not compared, as fast maths may round them" },
                1,
            );
            // Another processor's maths library has other last bits.
            let interpreted = input.purpose == Purpose::Small && !is_emulated(self.setup.isa);
            Expectation { call: input.call, answer, likeness, interpreted, result: program.prototype().result }
        });
        Ok(expectations.collect())
    }

    fn function(&self, program: &Program, unit: &Unit) -> Result<Function, String> {
        let name = program.prototype().name;
        let lower = |definition: &Definition| unit.whole(definition, self.setup.checks);
        let function =
            generate::guarded("the front end", || unit.definitions().iter().find(|it| it.name == name).map(lower));
        let function = function.map_err(|error| error.to_string())?.ok_or("the function was not found")?;
        function.map_err(|refusal| format!("`{}` was refused: {refusal}", refusal.site.text))
    }

    fn interpret(&self, survivor: &mut Survivor, unit: &Unit, last: Stage, report: &mut Report) -> Result<(), Trouble> {
        if last == Stage::Reference {
            return Ok(());
        }
        let (setup, program) = (self.setup, survivor.program);
        let function = self.function(program, unit).map_err(at(Stage::Front))?;
        interpreted::check(&function, &survivor.expectations, setup, None).map_err(at(Stage::Front))?;
        for input in program.inputs(true).into_iter().filter(|_| !is_emulated(setup.isa)) {
            // The unplanned function says which fault comes first.
            let answer = match interpreted::interpret(&function, &input.call, setup, None) {
                Err(fault) if *fault == Fault::OutOfSteps => continue,
                answer => answer
                    .map_err(|fault| (Stage::Front, format!("no check caught that {fault} with {}", input.call)))?,
            };
            report.count(if answer.ending.is_err() { "faults compared" } else { "calls compared" }, 1);
            let result = program.prototype().result;
            survivor.expectations.push(Expectation {
                call: input.call,
                answer,
                likeness: Some(Likeness::Bits),
                interpreted: true,
                result,
            });
        }
        if last >= Stage::Plan {
            let plan = interpreted::plan(&function, &survivor.expectations, setup, report).map_err(at(Stage::Plan))?;
            if last >= Stage::Passes {
                survivor.lowered = vec![
                    interpreted::lower(&plan, &function, &survivor.expectations, setup, report)
                        .map_err(at(Stage::Passes))?,
                ];
            }
        }
        Ok(())
    }

    fn lower_nests<'b>(&self, survivor: &mut Survivor<'b>, outlined: &'b Outlined) -> Result<(), Trouble> {
        if let Some(refusal) = &outlined.skipped {
            return Err((Stage::Compiled, format!("the function was not outlined: {refusal}")));
        }
        survivor.nests = outlined.nests.iter().collect();
        let lower = |nest: &Nest| {
            let plan = generate::plan(&nest.function, self.setup.math).map_err(|error| error.to_string())?;
            interpreted::schedule(&plan, self.setup, &mut |_, _| {})
        };
        survivor.lowered = outlined.nests.iter().map(lower).collect::<Result<_, _>>().map_err(at(Stage::Compiled))?;
        Ok(())
    }

    /// Compiles the survivors: whole, or as nests that a rewritten unit calls. OpenCL needs them as a library too.
    fn build(
        &self,
        survivors: &[Survivor],
        unit: Option<&Unit>,
        last: Stage,
    ) -> Result<(Executable<'_>, Option<Loaded>), String> {
        let Setup { isa, math, level, .. } = self.setup;
        let lowered = survivors.iter().flat_map(|survivor| survivor.lowered.clone()).collect();
        let generated = generate::print(lowered, *isa, *math).map_err(|error| error.to_string())?.c;
        let rewritten = unit.map(|unit| unit.rewrite(survivors.iter().flat_map(|it| it.nests.iter().copied())));
        let mut units = vec![(generated.as_bytes(), [isa_flags(*isa), C_FLAGS, &[level.as_str()]].concat())];
        units.extend(rewritten.as_deref().map(|text| (text, [REFERENCE_FLAGS, &["-O0"]].concat())));

        let mut objects = vec![self.bench.runtime()?];
        for ((text, flags), name) in units.iter().zip(["generated.c", "rewritten.i"]) {
            objects.push(self.bench.compile(name, text, flags)?);
        }
        let prototypes: Vec<Prototype> = survivors.iter().map(|survivor| survivor.program.prototype()).collect();
        let loaded = (last == Stage::OpenCl).then(|| self.bench.module(&units, &prototypes, unit.is_none()));
        Ok((self.bench.link("compiled", &objects, &prototypes, unit.is_none())?, loaded.transpose()?))
    }
}

fn run_compiled(
    executable: &Executable,
    number: usize,
    Survivor { program, expectations, .. }: &Survivor,
) -> Result<(), String> {
    let calls: Vec<_> = expectations.iter().map(|expectation| &expectation.call).collect();
    let shuffled =
        [("LOOPCAST_SHUFFLE", program.seed.to_string()), ("LOOPCAST_THREADS", (1 + program.seed % 3).to_string())];
    for (manner, environment) in [("shuffled", &shuffled[..]), ("not shuffled", &[])] {
        let judge = |answers: Vec<_>| {
            expectations.iter().zip(&answers).try_for_each(|(expectation, answer)| expectation.judge(answer))
        };
        executable
            .run(number, &calls, environment)
            .and_then(judge)
            .map_err(|problem| format!("{manner}: {problem}"))?;
    }
    Ok(())
}
