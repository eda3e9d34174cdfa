//! The host's side of a program: from a call to the grids and arguments of its kernels.

use loopcast_ir::{Expr, Function, Scalar, Var, evaluate};

use super::{Argument, Call, Dispatch, Profile, Program, Recipe};

/// A grid that is cut into more parts is too large for its device.
const MOST_DISPATCHES: usize = 1 << 16;
pub const TOO_LARGE: &str = "its sizes are too large for the device";

/// Where the value of a kernel's parameter comes from.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// A value of the host's, the type that it is passed as, and the range that the kernel counts on.
    Value(Var, Scalar, Option<(i64, i64)>),
    /// The allocation of the view at this place among the inputs.
    Allocation(usize),
    /// That view's offset in it.
    Origin(usize, Scalar),
    /// The number of the dispatch's first group along an axis.
    FirstGroup(usize, Scalar),
    Scratch,
    Report,
}

/// How to start one kernel.
#[derive(Clone, Debug)]
pub struct Start {
    pub groups: [Expr; 3],
    pub items: [Expr; 3],
    pub arguments: Vec<Source>,
}

/// What is computed for each call.
#[derive(Clone, Debug)]
pub struct Host {
    pub inputs: Vec<Var>,
    /// These hold the call's range.
    pub range: (Var, Var),
    /// Each may read those before it.
    pub values: Vec<(Var, Expr)>,
    /// Conditions on a call, each with the reason to give if it fails.
    pub limits: Vec<(Expr, &'static str)>,
    pub scratch_bytes: Expr,
    pub starts: Vec<Start>,
    pub grid_extent: [u32; 3],
}

impl Host {
    /// One that has no inputs, and computes nothing yet.
    pub fn new(function: &mut Function, profile: &Profile) -> Self {
        let range = ["first", "end"].map(|name| function.var(name, Scalar::Index)).into();
        let (inputs, values, limits, starts) = Default::default();
        Self { inputs, range, values, limits, scratch_bytes: Expr::index(0), starts, grid_extent: profile.grid_extent }
    }
}

struct Values(Vec<(u32, u64)>);

impl Values {
    fn get(&self, var: Var) -> Option<u64> {
        self.0.iter().rfind(|(id, _)| *id == var.id).map(|(_, bits)| *bits)
    }

    fn of(&self, expr: &Expr) -> Result<i64, &'static str> {
        evaluate(expr, &|var| self.get(var)).map(|bits| bits as i64).ok_or(TOO_LARGE)
    }

    fn along_axes(&self, [x, y, z]: &[Expr; 3]) -> Result<[i64; 3], &'static str> {
        Ok([self.of(x)?, self.of(y)?, self.of(z)?])
    }

    fn argument(&self, source: Source, call: &Call, first: [i64; 3]) -> Result<Argument, &'static str> {
        let binding = |input| call.bindings.iter().find(|it| it.input == input).ok_or("an array is not on the device");
        let (value, ty) = match source {
            Source::Allocation(input) => return Ok(Argument::Allocation(binding(input)?.allocation)),
            Source::Scratch => return Ok(Argument::Scratch),
            Source::Report => return Ok(Argument::Report),
            Source::Origin(input, ty) => (binding(input)?.origin, ty),
            Source::FirstGroup(axis, ty) => (first[axis], ty),
            Source::Value(var, ty, range) => {
                let fits = |value: &i64| range.is_none_or(|(least, most)| (least..=most).contains(value));
                (self.get(var).map(|bits| bits as i64).filter(fits).ok_or(TOO_LARGE)?, ty)
            }
        };
        Ok(if ty.bits() == 64 { Argument::Long(value as u64) } else { Argument::Word(value as u32) })
    }
}

impl Program {
    /// How to run a call that is in this program's situation.
    pub fn recipe(&self, call: &Call) -> Result<Recipe, String> {
        let host = &self.host;
        let mut values = Values(Vec::with_capacity(host.inputs.len() + 2 + host.values.len()));
        values.0.extend(host.inputs.iter().zip(&call.inputs).map(|(var, bits)| (var.id, var.ty.scalar.wrap(*bits))));
        values.0.extend([(host.range.0.id, call.range.start as u64), (host.range.1.id, call.range.end as u64)]);
        for (var, value) in &host.values {
            let bits = values.of(value)? as u64;
            values.0.push((var.id, bits));
        }
        if let Some((_, reason)) = host.limits.iter().find(|(limit, _)| values.of(limit) != Ok(1)) {
            return Err((*reason).into());
        }

        let mut dispatches = Vec::with_capacity(host.starts.len());
        for (kernel, start) in host.starts.iter().enumerate() {
            let (all, items) =
                (values.along_axes(&start.groups)?, values.along_axes(&start.items)?.map(|it| it as u32));
            let extent = host.grid_extent.map(|extent| i64::from(extent.max(1)));
            let firsts = |axis: usize| (0..all[axis]).step_by(extent[axis] as usize);
            let corners = firsts(2).flat_map(|z| firsts(1).flat_map(move |y| firsts(0).map(move |x| [x, y, z])));
            for first in corners.take_while(|_| all.iter().all(|groups| *groups > 0)) {
                if dispatches.len() == MOST_DISPATCHES {
                    return Err(TOO_LARGE.into());
                }
                let groups = [0, 1, 2].map(|axis| (all[axis] - first[axis]).min(extent[axis]) as u32);
                let arguments = start.arguments.iter().map(|source| values.argument(*source, call, first));
                dispatches.push(Dispatch { kernel, groups, items, arguments: arguments.collect::<Result<_, _>>()? });
            }
        }
        Ok(Recipe { dispatches, scratch_bytes: values.of(&host.scratch_bytes)? as u64 })
    }
}
