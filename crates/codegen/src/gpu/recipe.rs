//! The host's side of a program: from a call to the grids and arguments of its kernels.

use loopcast_ir::{Expr, Function, Scalar, Var, evaluate};

use super::slices::{Grid, Mark, Parameter};
use super::{Argument, Call, Profile, Program, Recipe};

/// A grid that is cut into more parts is too large for its device.
const MOST_DISPATCHES: u64 = 1 << 16;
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
    /// Where in the grid a dispatch is.
    Mark(Mark, Scalar),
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
    pub is_elastic: bool,
}

impl Host {
    /// One that has no inputs, and computes nothing yet.
    pub fn new(function: &mut Function, profile: &Profile) -> Self {
        let range = ["first", "end"].map(|name| function.var(name, Scalar::Index)).into();
        let (inputs, values, limits, starts) = Default::default();
        Self {
            inputs,
            range,
            values,
            limits,
            scratch_bytes: Expr::index(0),
            starts,
            grid_extent: profile.grid_extent,
            is_elastic: false,
        }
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

    fn argument(&self, source: Source, call: &Call) -> Result<Parameter, &'static str> {
        let binding = |input| call.bindings.iter().find(|it| it.input == input).ok_or("an array is not on the device");
        let (value, ty) = match source {
            Source::Allocation(input) => return Ok(Parameter::Fixed(Argument::Allocation(binding(input)?.allocation))),
            Source::Scratch => return Ok(Parameter::Fixed(Argument::Scratch)),
            Source::Report => return Ok(Parameter::Fixed(Argument::Report)),
            Source::Origin(input, ty) => (binding(input)?.origin, ty),
            Source::Mark(mark, ty) => return Ok(Parameter::Mark(mark, ty)),
            Source::Value(var, ty, range) => {
                let fits = |value: &i64| range.is_none_or(|(least, most)| (least..=most).contains(value));
                (self.get(var).map(|bits| bits as i64).filter(fits).ok_or(TOO_LARGE)?, ty)
            }
        };
        Ok(Parameter::Fixed(Argument::of(value as u64, ty)))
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

        let grid = |start: &Start| {
            let groups = values.along_axes(&start.groups)?.map(|groups| groups.max(0) as u64);
            let extent = host.grid_extent.map(|extent| u64::from(extent.max(1)));
            groups.into_iter().try_fold(1, |all, side| side.max(1).checked_mul(all)).ok_or(TOO_LARGE)?;
            let parameters = start.arguments.iter().map(|source| values.argument(*source, call));
            let items = values.along_axes(&start.items)?.map(|it| it as u32);
            let parameters = parameters.collect::<Result<_, _>>()?;
            let grid = Grid { groups, items, extent, is_elastic: host.is_elastic, parameters };
            if grid.dispatches() <= MOST_DISPATCHES { Ok(grid) } else { Err(TOO_LARGE) }
        };
        let grids = host.starts.iter().map(grid).collect::<Result<_, &str>>()?;
        Ok(Recipe { grids, scratch_bytes: values.of(&host.scratch_bytes)? as u64 })
    }
}

impl Argument {
    pub(super) fn of(bits: u64, ty: Scalar) -> Self {
        if ty.bits() == 64 { Self::Long(bits) } else { Self::Word(bits as u32) }
    }
}
