//! The reports on the functions of a file.

use loopcast_codegen::Parcel;
use loopcast_front::Checks;
use loopcast_front::{Definition, Outlined};
use loopcast_ir::interpret::Fault;
use loopcast_ir::{Expr, Function, MathMode, Stmt};
use loopcast_runtime::{Failure, Target};

use super::{FunctionReport, Given, LoopEntry, Profile, Verdict, judge, profile};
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
            let compiler = self.unit.compiler();
            let mut report =
                FunctionReport { name: definition.name.clone(), compiler, skipped: None, loops: Vec::new() };
            if let Ok(function) = guarded(FRONT, || self.unit.whole(definition, Checks::Off))? {
                report.loops = self.loops_of(&specialised(function, values), math)?;
            } else {
                let all = match &mut outlined {
                    Some(all) => all,
                    none => none.insert(self.outline(Checks::Off)?),
                };
                for function in all.iter().filter(|it| it.definition.site == definition.site) {
                    let loops = function.nests.iter().map(|nest| self.loops_of(&nest.function, math));
                    report =
                        FunctionReport::of_outlined(function, compiler, loops.collect::<Result<Vec<_>, _>>()?.concat());
                }
            }
            reports.push(report);
        }
        Ok(reports)
    }

    /// Runs a function in order, and adds a profile to each loop of its report that is not sequential. Returns why not, if only
    /// the C compiler could run it.
    pub fn profile(
        &self,
        definition: &Definition,
        arguments: &[Given],
        report: &mut FunctionReport,
    ) -> Result<Option<String>, Error> {
        let function = match guarded(FRONT, || self.unit.whole_with_branches(definition))? {
            Ok(function) => function,
            Err(refusal) => return Ok(Some(refusal.to_string())),
        };
        let vector = (self.isa.vector_bytes() / 4).max(1);
        let empty = |LoopEntry { report, .. }: &LoopEntry| {
            let conflicts = (report.verdict == Verdict::Checked).then(Default::default);
            (report.verdict != Verdict::Sequential)
                .then(|| (report.site.clone(), Profile { vector, conflicts, ..Profile::default() }))
        };
        let wanted = report.loops.iter().filter_map(empty).collect();
        let mut profiles =
            match guarded("the interpreter", || profile::take(&function, arguments, wanted))?.map_err(|it| *it) {
                Ok(profiles) => profiles,
                Err(Fault::Check { site, message }) => {
                    return Err(Error::Check(Failure { site: site.as_deref().cloned(), message }));
                }
                Err(other) => return Ok(Some(other.to_string())),
            };
        report.loops.iter_mut().for_each(|entry| entry.profile = profiles.remove(&entry.report.site));
        Ok(None)
    }

    /// Adds to a function's report the kernels that a device would get.
    pub fn add_kernels(
        &self,
        definition: &Definition,
        math: MathMode,
        target: &Target,
        report: &mut FunctionReport,
    ) -> Result<(), Error> {
        for nest in self.nests(definition, Checks::Off)? {
            let parcel = Parcel::new(generate::plan(&nest.function, math)?);
            for (launch, site) in
                (0..parcel.terms.len()).filter_map(|it| Some((it, parcel.root(it)?.origin.0.as_ref()?)))
            {
                let entry = report.loops.iter_mut().find(|entry| entry.report.site.is_at(site));
                entry
                    .into_iter()
                    .for_each(|entry| entry.kernels.push((site.stage, target.kernels_of(&parcel, launch))));
            }
        }
        Ok(())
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
