//! Recognising the shape of a vector access.

use loopcast_ir::{Access, Expr, Op, Scalar};

use crate::print::expand::{uniform, uniform_int};

/// Where the lanes of an access are.
pub struct Place {
    /// A scalar pointer, which is missing where each lane has its own.
    pub base: Option<Expr>,
    pub shape: Shape,
}

/// The bytes from a base to each lane.
pub enum Shape {
    /// Lane `k` is at `k * step`.
    Strided { step: Expr },
    /// A vector of integers, times a constant.
    Indexed { index: Expr, scale: i64 },
}

impl Place {
    pub fn of(access: &Access) -> Self {
        let Some(view) = uniform(&access.view) else {
            let addresses = access.view.with(Op::Offset, &access.offset);
            let index = Expr::typed(Scalar::U64.times(addresses.ty().lanes), Op::Bitcast, [addresses]);
            return Self { base: None, shape: Shape::Indexed { index, scale: 1 } };
        };
        let (mut base, mut index, mut scale) = (view.clone(), &access.offset, 1i64);
        let scaled = |value: &Expr, scale: i64| match value.as_int() {
            Some(value) => Expr::index((value as i64).wrapping_mul(scale)),
            None if scale == 1 => value.clone(),
            None => value.with(Op::Mul, &Expr::int(value.scalar(), scale)),
        };
        let shape = loop {
            match index.as_op() {
                Some((Op::Ramp, [start, step])) => {
                    base = base.with(Op::Offset, &scaled(start, scale));
                    break Shape::Strided { step: scaled(step, scale) };
                }
                Some((Op::Broadcast, [start])) => {
                    base = base.with(Op::Offset, &scaled(start, scale));
                    break Shape::Strided { step: Expr::index(0) };
                }
                Some((Op::Add, [rest, start] | [start, rest])) if let Some(start) = uniform(start) => {
                    (base, index) = (base.with(Op::Offset, &scaled(start, scale)), rest);
                }
                Some((Op::Mul, [rest, factor] | [factor, rest])) if let Some(factor) = uniform_int(factor) => {
                    (index, scale) = (rest, scale.wrapping_mul(factor as i64));
                }
                Some((Op::Cast, [narrow])) if narrow.scalar().is_int() && narrow.scalar().bits() < 64 => {
                    break Shape::Indexed { index: narrow.clone(), scale };
                }
                _ => break Shape::Indexed { index: index.clone(), scale },
            }
        };
        Self { base: Some(base), shape }
    }

    /// The distance between lanes, if it is a constant number of elements of this size.
    pub fn stride(&self, size: u32) -> Option<i64> {
        let Shape::Strided { step } = &self.shape else { return None };
        let (step, size) = (step.as_int()? as i64, i64::from(size));
        (step % size == 0).then_some(step / size)
    }
}

/// The mask of an access, unless it plainly lets every lane through.
pub fn real_mask(access: &Access) -> Option<&Expr> {
    access.mask.as_ref().filter(|mask| match mask.as_op() {
        Some((Op::FirstLanes, [count])) => count.as_int().is_none_or(|count| count < mask.ty().lanes.into()),
        _ => uniform_int(mask) != Some(1),
    })
}
