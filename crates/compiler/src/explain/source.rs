//! The reports on the functions of a C file.

use loopcast_front::Checks;
use loopcast_front::c::{Definition, Outlined};
use loopcast_ir::{Expr, Function, MathMode, Stmt};

use super::{FunctionReport, LoopEntry, judge};
use crate::generate::{self, guarded};
use crate::source::FRONT;
use crate::{Error, Source};

impl Source {
    /// Judges the loops of some functions. `values` are the bits of the parameters, by position, that are to be
    /// taken as constants; they have no effect on a function that is not lowered whole.
    pub fn explain(
        &self,
        definitions: &[Definition],
        values: &[Option<u64>],
        math: MathMode,
    ) -> Result<Vec<FunctionReport>, Error> {
        let mut outlined: Option<Vec<Outlined>> = None;
        let mut reports = Vec::new();
        for definition in definitions {
            let mut report = FunctionReport { name: definition.name.clone(), skipped: None, loops: Vec::new() };
            if let Ok(function) = guarded(FRONT, || self.unit.whole(definition, Checks::Off))? {
                report.loops = self.loops_of(&specialised(function, values), math)?;
            } else {
                let all = match &mut outlined {
                    Some(all) => all,
                    none => none.insert(self.outline(Checks::Off)?),
                };
                for function in all.iter().filter(|it| it.definition.name == definition.name) {
                    let loops = function.nests.iter().map(|nest| self.loops_of(&nest.function, math));
                    report = FunctionReport::of_outlined(function, loops.collect::<Result<Vec<_>, _>>()?.concat());
                }
            }
            reports.push(report);
        }
        Ok(reports)
    }

    fn loops_of(&self, function: &Function, math: MathMode) -> Result<Vec<LoopEntry>, Error> {
        let lowered = generate::lower(&generate::plan(function, math)?, self.isa, &mut |_, _| {})?;
        Ok(guarded("analysis", || judge(function, math, &lowered.decisions))?)
    }
}

fn specialised(mut function: Function, values: &[Option<u64>]) -> Function {
    let given = function.parameters.iter().zip(values);
    let assignments = given.filter_map(|(&var, &bits)| Some(Stmt::Assign(var, Expr::bits(var.ty.scalar, bits?))));
    function.body.splice(..0, assignments);
    function
}
