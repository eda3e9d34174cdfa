//! Finds size parameters from the shapes of arrays, by solving their declared dimensions.

use std::borrow::Cow;

use loopcast_front::{Dimension, Parameter, Shape, Signature};
use loopcast_ir::Op;

use crate::Error;

/// No size is larger.
const LARGEST: i64 = 1 << 48;

/// A shape as users write it: `1080x1920`.
pub fn show_shape(shape: &[usize]) -> String {
    if shape.is_empty() {
        "a single number".into()
    } else {
        shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
    }
}

/// What is known of a function's integer parameters.
pub struct Sizes<'a> {
    parameters: &'a [Parameter],
    values: Vec<Option<i64>>,
    /// For each value that was solved for, the array that it came from.
    origins: Vec<Option<String>>,
    equations: Vec<Equation<'a>>,
}

/// A declared dimension and the size that an array has there.
#[derive(Clone)]
struct Equation<'a> {
    parameter: &'a Parameter,
    dimension: Cow<'a, Dimension>,
    size: i64,
    /// Such as "x=a.npy, which is 3x4".
    array: String,
}

impl<'a> Sizes<'a> {
    /// Nothing is known yet.
    pub fn new(signature: &'a Signature) -> Self {
        let (parameters, count) = (&signature.parameters[..], signature.parameters.len());
        Self { parameters, values: vec![None; count], origins: vec![None; count], equations: Vec::new() }
    }

    /// Gives the parameter at a position its value.
    pub fn set(&mut self, position: usize, value: i64) {
        self.values[position] = Some(value);
    }

    /// The value of the parameter at a position.
    pub fn get(&self, position: usize) -> Option<i64> {
        self.values[position]
    }

    /// The size of each declared dimension of an array, where it is known. `None` if the parameter takes any shape.
    pub fn declared(&self, position: usize) -> Option<Vec<Option<i64>>> {
        Some(dimensions(&self.parameters[position])?.iter().map(|dimension| dimension.evaluate(&self.values)).collect())
    }

    /// Records the shape of the array at a position. `source` says where it came from.
    pub fn observe(&mut self, position: usize, shape: &[usize], source: &str) -> Result<(), Error> {
        let parameter = &self.parameters[position];
        let Some(dimensions) = dimensions(parameter) else { return Ok(()) };
        let array = format!("{}={source}, which is {}", parameter.name, show_shape(shape));
        let long: Vec<usize> = shape.iter().copied().filter(|&size| size != 1).collect();
        let sizes = match dimensions[..] {
            _ if shape.len() == dimensions.len() => shape.to_vec(),
            // One row, one column, or a declaration like `a[h * w]`.
            [only] if long.len() <= 1 || only.parameters().len() > 1 => vec![shape.iter().product()],
            _ if long.len() == dimensions.len() => long,
            _ => {
                let (text, count) = (&parameter.text, dimensions.len());
                let plural = if count == 1 { "" } else { "s" };
                return Err(Error::Shape(format!(
                    "shapes disagree: `{text}` has {count} dimension{plural}, but is given {array}; \
                     reshape the array or change the declaration"
                )));
            }
        };
        for (dimension, size) in dimensions.into_iter().zip(sizes) {
            let dimension = Cow::Borrowed(dimension);
            self.equations.push(Equation { parameter, dimension, size: size as i64, array: array.clone() });
        }
        Ok(())
    }

    /// Records how many elements the array at a position has, or would have if the parameter at `unit` were 1. `source`
    /// says where they came from.
    pub fn observe_count(&mut self, position: usize, unit: Option<usize>, count: usize, source: &str) {
        let parameter = &self.parameters[position];
        let Some(dimensions) = dimensions(parameter).filter(|all| !all.contains(&&Dimension::Open)) else { return };
        let times = |product: Dimension, next: &Dimension| {
            Dimension::Binary(Op::Mul, product.into(), with_unit(next, unit).into())
        };
        let dimension = Cow::Owned(dimensions.into_iter().fold(Dimension::Constant(1), times));
        self.equations.push(Equation {
            parameter,
            dimension,
            size: count as i64,
            array: format!("{}={source}", parameter.name),
        });
    }

    /// Finds every parameter that the shapes determine, and fails if they disagree.
    pub fn solve(&mut self) -> Result<(), Error> {
        while let Some((position, value, equation)) = self.equations.iter().find_map(|it| self.solution(it)) {
            self.origins[position] = Some(equation.array.clone());
            self.values[position] = Some(value);
        }
        self.equations.iter().try_for_each(|equation| self.verify(equation).map_err(Error::Shape))
    }

    /// The parameters of a dimension, each once.
    fn mentioned(dimension: &Dimension) -> Vec<usize> {
        let mut positions = dimension.parameters();
        positions.sort_unstable();
        positions.dedup();
        positions
    }

    fn only_unknown(&self, dimension: &Dimension) -> Option<usize> {
        let mut unknown = Self::mentioned(dimension).into_iter().filter(|&position| self.values[position].is_none());
        unknown.next().filter(|_| unknown.next().is_none())
    }

    /// Up to two values of an equation's one unknown that satisfy it, by bisection.
    fn roots(&self, equation: &Equation, position: usize) -> Vec<i64> {
        let mut values = self.values.clone();
        let mut size_at = |value: i64| {
            values[position] = Some(value);
            equation.dimension.evaluate(&values).unwrap_or(i64::MAX)
        };
        let falls = size_at(LARGEST) < size_at(0);
        let (mut low, mut high) = (0, LARGEST);
        while low < high {
            let middle = low + (high - low) / 2;
            let size = size_at(middle);
            if size != equation.size && (size < equation.size) != falls { low = middle + 1 } else { high = middle }
        }
        [low, low + 1].into_iter().filter(|&value| size_at(value) == equation.size).collect()
    }

    fn solution<'e>(&self, equation: &'e Equation<'a>) -> Option<(usize, i64, &'e Equation<'a>)> {
        let position = self.only_unknown(&equation.dimension).filter(|_| !has_remainder(&equation.dimension))?;
        if let [value] = self.roots(equation, position)[..] { Some((position, value, equation)) } else { None }
    }

    fn verify(&self, equation: &Equation) -> Result<(), String> {
        let Equation { parameter: Parameter { text, .. }, dimension, size, array } = equation;
        let mentioned = Self::mentioned(dimension);
        if let Some(position) = self.only_unknown(dimension) {
            let name = &self.parameters[position].name;
            let solvable = has_remainder(dimension) || !self.roots(equation, position).is_empty();
            let problem = || format!("shapes disagree: `{text}` is given {array}, and no value of {name} fits that");
            return if solvable { Ok(()) } else { Err(problem()) };
        }
        if **dimension == Dimension::Open || mentioned.iter().any(|&position| self.values[position].is_none()) {
            return Ok(());
        }
        let needed = match dimension.evaluate(&self.values) {
            Some(declared) if declared == *size => return Ok(()),
            Some(declared) => format!("needs {declared} in place of {size}"),
            None => "overflows or divides by zero".into(),
        };
        let because = mentioned.iter().map(|&position| {
            let origin = self.origins[position].as_ref().map_or("as given".into(), |array| format!("from {array}"));
            format!("\n  {} is {}, {origin}", self.parameters[position].name, self.values[position].unwrap_or(0))
        });
        Err(format!("shapes disagree: `{text}` is given {array}, but {needed}{}", because.collect::<String>()))
    }
}

/// The dimensions that an array must have; `None` for a bare pointer or a number.
fn dimensions(parameter: &Parameter) -> Option<Vec<&Dimension>> {
    match &parameter.shape {
        Shape::Array(dimensions) if dimensions[..] != [Dimension::Open] => Some(dimensions.iter().collect()),
        Shape::Rows(rows) => Some(vec![rows, &Dimension::Open]),
        _ => None,
    }
}

/// A dimension with 1 in the place of a parameter.
fn with_unit(dimension: &Dimension, unit: Option<usize>) -> Dimension {
    match dimension {
        &Dimension::Parameter(position) if Some(position) == unit => Dimension::Constant(1),
        Dimension::Binary(op, left, right) => {
            Dimension::Binary(*op, with_unit(left, unit).into(), with_unit(right, unit).into())
        }
        _ => dimension.clone(),
    }
}

/// Whether a dimension rises and falls, so that bisection says nothing.
fn has_remainder(dimension: &Dimension) -> bool {
    matches!(dimension, Dimension::Binary(op, left, right) if *op == Op::Rem || has_remainder(left) || has_remainder(right))
}
