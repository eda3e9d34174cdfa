//! What a fixed kernel computes, and how it is called.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use loopcast_analysis::written_parameters;
use loopcast_front::{Dimension, Parameter, Shape, Signature};
use loopcast_ir::{Expr, Function, MathMode, Op, Site, visit};

use crate::pattern::Pattern;

const MOST_DIMENSIONS: usize = 3;

/// What a definition cannot say for itself. Parameters go by their names.
#[derive(Clone, Debug, Default)]
pub struct Wiring {
    /// The sizes of the grid, from x on. By default they are the integers before the first array, from the last.
    pub grid: Option<Vec<String>>,
    /// By default, all the others in order.
    pub arguments: Option<Vec<String>>,
    /// The hardware takes only multiples of these.
    pub multiples: BTreeMap<String, u32>,
    /// Whether it gives the definition's very bits. By default it does unless that rounds floats.
    pub exact: Option<bool>,
    /// Values for the conformance test, in place of its own choices.
    pub samples: Vec<BTreeMap<String, f64>>,
}

/// A kernel that an accelerator may have. Parameters go by their positions in the definition, and so do their values, which
/// are bits as [`loopcast_ir::Scalar::wrap`] leaves them.
pub struct Contract {
    /// Its well-known name.
    pub name: String,
    /// What packets call it.
    pub id: u64,
    /// That of its definition.
    pub signature: Signature,
    /// Where that stands.
    pub site: Arc<Site>,
    /// The parameters that travel as the grid, from x on.
    pub grid: Vec<usize>,
    /// Those that travel as arguments, in order.
    pub arguments: Vec<usize>,
    /// Whether it may write through each parameter.
    pub writes: Vec<bool>,
    /// What each parameter must be a multiple of.
    pub multiples: Vec<u32>,
    /// Whether the hardware gives the definition's very bits.
    pub is_exact: bool,
    /// For each of [`Wiring::samples`], the parameters' values.
    pub samples: Vec<Vec<Option<f64>>>,
    definition: Function,
    pattern: OnceLock<Option<Pattern>>,
}

fn is_size(parameter: &Parameter) -> bool {
    parameter.shape == Shape::Number && parameter.element.is_int()
}

/// Whether hardware could reasonably give other bits.
fn rounds(definition: &Function) -> bool {
    let rounds = |node: &Expr| {
        let keeps = |op| matches!(op, Op::Abs | Op::Neg | Op::Select | Op::Min | Op::Max | Op::Bitcast);
        node.scalar().is_float() && node.as_op().is_some_and(|(op, _)| !keeps(op))
    };
    let mut found = false;
    visit::nodes(&definition.body, &mut |node| found |= rounds(node));
    found
}

fn ensure_callable(signature: &Signature) -> Result<(), String> {
    if signature.result.is_some() {
        return Err("it returns a value, which no packet can carry; store that in an array".into());
    }
    let has_no_size = |it: &&Parameter| match &it.shape {
        Shape::Number => false,
        Shape::Array(dimensions) => dimensions.contains(&Dimension::Open),
        Shape::Rows(_) => true,
    };
    let sizeless = |it: &Parameter| format!("`{}` has no size; declare it as in `{}[n]`", it.text, it.name);
    signature.parameters.iter().find(has_no_size).map(sizeless).map_or(Ok(()), Err)
}

impl Contract {
    /// The definition has no checks. An error is a clause that says what is wrong with it, or with the wiring.
    pub fn new(
        (name, id): (&str, u64),
        (signature, site, definition): (Signature, Arc<Site>, Function),
        wiring: &Wiring,
    ) -> Result<Self, String> {
        ensure_callable(&signature)?;
        let parameters = &signature.parameters;
        let position = |key: &str, name: &String| {
            let unknown = || format!("`{key}` has `{name}`, which is not a parameter of `{}`", signature.name);
            parameters.iter().position(|it| it.name == *name).ok_or_else(unknown)
        };
        let number = |key: &str, name: &String, is_right: fn(&Parameter) -> bool| match position(key, name)? {
            found if is_right(&parameters[found]) => Ok(found),
            found => Err(format!("`{key}` cannot have `{}`", parameters[found].text)),
        };
        let grid: Vec<_> = match &wiring.grid {
            Some(names) => names.iter().map(|name| number("grid", name, is_size)).collect::<Result<_, _>>()?,
            None => (0..parameters.iter().take_while(|it| is_size(it)).count()).rev().collect(),
        };
        let arguments: Vec<_> = match &wiring.arguments {
            Some(names) => names.iter().map(|name| position("arguments", name)).collect::<Result<_, _>>()?,
            None => (0..parameters.len()).filter(|position| !grid.contains(position)).collect(),
        };
        if grid.len() > MOST_DIMENSIONS {
            return Err(format!("its grid would have {} sizes; list at most {MOST_DIMENSIONS} in `grid`", grid.len()));
        }
        for (position, Parameter { name, .. }) in parameters.iter().enumerate() {
            match [&grid, &arguments].map(|list| list.iter().filter(|it| **it == position).count()) {
                [0, 0] => return Err(format!("`{name}` is in neither `grid` nor `arguments`")),
                [0 | 1, 0 | 1] => {}
                _ => return Err(format!("`{name}` is listed twice")),
            }
        }
        let mut multiples = vec![1; parameters.len()];
        for (name, &factor) in &wiring.multiples {
            multiples[number("multiples", name, is_size)?] =
                Some(factor).filter(|it| *it > 0).ok_or("`multiples` cannot have 0")?;
        }
        let mut samples = vec![vec![None; parameters.len()]; wiring.samples.len()];
        for (values, given) in samples.iter_mut().zip(&wiring.samples) {
            for (name, &value) in given {
                values[number("samples", name, |it| it.shape == Shape::Number)?] = Some(value);
            }
        }
        let (writes, is_exact) = (written_parameters(&definition), wiring.exact.unwrap_or(!rounds(&definition)));
        let (name, pattern) = (name.into(), OnceLock::new());
        Ok(Self {
            name,
            id,
            signature,
            site,
            grid,
            arguments,
            writes,
            multiples,
            is_exact,
            samples,
            definition,
            pattern,
        })
    }

    pub(crate) fn pattern(&self) -> Option<&Pattern> {
        self.pattern.get_or_init(|| Pattern::of(&self.definition, &self.signature)).as_ref()
    }

    /// Whether a loop can be the same as it. Only then can it run a part of a call.
    pub fn has_loop_form(&self) -> bool {
        self.pattern().is_some()
    }

    /// Whether it works out each element of one array from the same element of others. Its output may then be one of its inputs.
    pub fn is_elementwise(&self) -> bool {
        self.pattern().is_some_and(|pattern| pattern.is_elementwise)
    }

    /// Whether its definition's launch tells all of a call: it is element-wise, and its one number is its length.
    pub fn is_told_by_launch(&self) -> bool {
        self.is_elementwise() && (0..self.writes.len()).filter(|position| !self.is_array(*position)).count() == 1
    }

    /// Fails, with the reason, if the hardware cannot keep the promise of a maths mode.
    pub fn ensure_suits(&self, math: MathMode) -> Result<(), String> {
        let rounds = || format!("its {} may round floats differently; `--math fast` allows that", self.name);
        if self.is_exact || math == MathMode::Fast { Ok(()) } else { Err(rounds()) }
    }

    /// The size of a parameter's number, or of one of its elements.
    pub fn element_bytes(&self, position: usize) -> usize {
        let Parameter { record, element, .. } = &self.signature.parameters[position];
        record.as_ref().map_or(element.bits().div_ceil(8) as usize, |record| record.bytes())
    }

    /// Whether a parameter is an array.
    pub fn is_array(&self, position: usize) -> bool {
        self.signature.parameters[position].shape != Shape::Number
    }

    fn is_flag(&self, position: usize) -> bool {
        self.signature.parameters[position].is_bool && !self.is_array(position)
    }

    /// Fails unless an array that starts at this address is aligned to its elements, as hardware may expect.
    pub fn ensure_aligned(&self, position: usize, address: u64) -> Result<(), String> {
        let parameter = &self.signature.parameters[position];
        match address.is_multiple_of(parameter.alignment() as u64) {
            true => Ok(()),
            false => Err(format!("`{}` of its {} would not be aligned to its elements", parameter.name, self.name)),
        }
    }

    /// The bytes that an array is declared to have.
    pub fn array_bytes(&self, position: usize, values: &[u64]) -> Result<u64, String> {
        let (parameter, values) =
            (&self.signature.parameters[position], Vec::from_iter(values.iter().map(|it| Some(*it as i64))));
        let dimensions = if let Shape::Array(dimensions) = &parameter.shape { &dimensions[..] } else { &[] };
        let times =
            |bytes: u64, dimension: &Dimension| bytes.checked_mul(dimension.evaluate(&values)?.try_into().ok()?);
        let bytes = dimensions.iter().try_fold(self.element_bytes(position) as u64, times);
        bytes.ok_or_else(|| format!("these values give `{}` no size", parameter.text))
    }

    /// The grid of a call, or why the hardware cannot take that call.
    pub fn grid_of(&self, values: &[u64]) -> Result<Vec<u32>, String> {
        let cannot = |position: usize, wanted: String| {
            let name = &self.signature.parameters[position].name;
            format!("its {} takes {wanted} for `{name}`, not {}", self.name, values[position] as i64)
        };
        if let Some(odd) = (0..values.len()).find(|it| values[*it] as i64 % i64::from(self.multiples[*it]) != 0) {
            return Err(cannot(odd, format!("multiples of {}", self.multiples[odd])));
        }
        if let Some(flag) = (0..values.len()).find(|it| self.is_flag(*it) && values[*it] > 1) {
            return Err(cannot(flag, "0 or 1".into()));
        }
        let size = |&position: &usize| {
            u32::try_from(values[position])
                .ok()
                .filter(|size| *size > 0)
                .ok_or_else(|| cannot(position, format!("1 to {}", u32::MAX)))
        };
        if self.grid.is_empty() { Ok(vec![1]) } else { self.grid.iter().map(size).collect() }
    }

    /// Sets the parameters that only a grid gives. The last of them takes in any further dimensions.
    pub fn take_grid(&self, grid: [u64; MOST_DIMENSIONS], values: &mut [u64]) -> Result<(), String> {
        for (axis, &position) in self.grid.iter().enumerate().filter(|(_, position)| !self.arguments.contains(position))
        {
            let sizes = if axis + 1 == self.grid.len() { &grid[axis..] } else { &grid[axis..=axis] };
            let Parameter { element, text, .. } = &self.signature.parameters[position];
            let size = sizes.iter().try_fold(1_u64, |all, size| all.checked_mul(*size));
            let size = size.filter(|size| i128::from(*size) <= element.limits().1);
            values[position] = size.ok_or_else(|| format!("the grid {grid:?} is too large for `{text}`"))?;
        }
        Ok(())
    }
}
