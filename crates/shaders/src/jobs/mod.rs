//! From one call of a launch to a script.

mod blocks;
mod draws;
mod forwarding;
mod locals;
mod sites;
mod stores;

use std::collections::BTreeMap;

use loopcast_analysis::{Launch, Reduction};
use loopcast_codegen::gpu::{Binding, Call, plain_nest};
use loopcast_codegen::{Parcel, Terms};
use loopcast_ir::{Expr, Function, MathMode, Stmt, Var, evaluate, visit};

pub use blocks::Conclusion;

use crate::graph::provenance;
use crate::trace::{Known, Value, View};
use crate::{ROW_BYTES, Refusal, Script, Step};

/// A launch, ready to be traced.
pub struct Nest {
    /// Its body runs the iterations in `launch.range`.
    function: Function,
    launch: Launch,
    terms: Terms,
    math: MathMode,
}

/// What a temporary is for. Jobs run one after another, so they can share theirs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Table(Var),
    Results,
    /// One of the two that a job's long loop goes back and forth between.
    State(usize, bool),
    /// The new contents of a page of an allocation that is also read.
    Draft(usize, usize),
}

/// A script, while it is written.
struct Writer<'a> {
    nest: &'a Nest,
    call: &'a Call,
    /// The bits of the inputs, and of the start and end of the range.
    inputs: BTreeMap<Var, u64>,
    views: BTreeMap<Var, View>,
    script: Script,
    uses: Vec<Use>,
}

impl Nest {
    /// An error is why no call of the launch can be drawn.
    pub fn new(parcel: &Parcel, number: usize) -> Result<Self, Refusal> {
        let (mut function, launch) = plain_nest(parcel, number)?;
        if launch.reductions.iter().any(|reduction| matches!(reduction, Reduction::Histogram { .. })) {
            return Err("it adds to places that the data picks, which a shader cannot do".into());
        }
        if parcel.root(number).is_some_and(|root| root.step != 1) {
            return Err("its counter moves in steps".into());
        }
        let mut body = std::mem::take(&mut function.body);
        visit::expand(&mut body, &mut |stmt| if let Stmt::Assume(_) = stmt { Vec::new() } else { vec![stmt] });
        locals::into_variables(&mut function, &mut body)?;
        let (terms, math) = (parcel.terms[number].clone(), parcel.plan.math);
        Ok(Self { function: Function { body, ..function }, launch, terms, math })
    }

    /// How to run a call, and how to get its results from what the script reads. An error keeps the call on the CPU.
    pub fn script(&self, call: &Call) -> Result<(Script, Conclusion), Refusal> {
        let mut writer = Writer::new(self, call);
        let sites = sites::Sites::new(&writer)?;
        blocks::test_requirements(&mut writer, &sites)?;
        let conclusion = blocks::reduce(&mut writer, &sites)?;
        stores::draw_all(&mut writer, &sites)?;
        Ok((writer.script, conclusion))
    }
}

impl<'a> Writer<'a> {
    fn new(nest: &'a Nest, call: &'a Call) -> Self {
        let mut inputs: BTreeMap<_, _> =
            nest.terms.inputs.iter().zip(&call.inputs).map(|(var, bits)| (*var, var.ty.scalar.wrap(*bits))).collect();
        inputs.extend([(nest.launch.range.0, call.range.start as u64), (nest.launch.range.1, call.range.end as u64)]);
        let view = |&Binding { input, allocation, bytes, origin }: &Binding| {
            (nest.terms.inputs[input], View::Allocation { number: allocation, bytes, origin })
        };
        let views = call.bindings.iter().map(view).collect();
        let mut writer = Self { nest, call, inputs, views, script: Script::default(), uses: Vec::new() };
        let read = visit::read(&nest.function.body);
        for table in nest.function.tables.iter().filter(|table| read.contains(&table.view) && !table.bytes.is_empty()) {
            let rows = (table.bytes.len() as u64).div_ceil(ROW_BYTES) as u32;
            let (temporary, bytes) = (writer.temporary(Use::Table(table.view), rows), table.bytes[..].into());
            writer.script.steps.push(Step::Fill(temporary, std::sync::Arc::clone(&bytes)));
            writer.views.insert(table.view, View::Table { temporary, bytes });
        }
        writer
    }

    /// The number of a temporary that has at least so many rows.
    fn temporary(&mut self, purpose: Use, rows: u32) -> usize {
        let number = self.uses.iter().position(|it| *it == purpose).unwrap_or(self.uses.len());
        if number == self.uses.len() {
            self.uses.push(purpose);
            self.script.temporaries.push(0);
        }
        self.script.temporaries[number] = self.script.temporaries[number].max(rows);
        number
    }

    /// The bits of a variable that no iteration changes.
    fn constant(&self, var: Var) -> Option<u64> {
        self.inputs.get(&var).copied().filter(|_| !self.nest.terms.results.contains(&var))
    }

    /// The value of an `Index` that is the same in all iterations.
    fn evaluate(&self, expr: &Expr) -> Option<i128> {
        evaluate(expr, &|var| self.constant(var)).map(|bits| (bits as i64).into())
    }

    /// The variables before the first iteration.
    fn first_values(&self) -> BTreeMap<Var, Value> {
        let known = |(var, &bits)| (var, Value::Known(Known { bits, provenance: Some(provenance(var)) }));
        self.inputs.iter().map(|(var, bits)| known((*var, bits))).collect()
    }
}
