//! Witnesses: single iterations in which an access certainly happens, which show that its bytes can be read.

use loopcast_ir::{Expr, For, Op, Var};

use crate::footprint::Span;
use crate::rewrite::{may_trap, simplify, substitute};
use crate::symbolic::Poly;
use crate::touch::Touch;

/// What every symbol is taken to be when a witness is picked. The guard then tests the pick.
const TYPICAL: i64 = 120;

/// Deeper nests have too many corners to try.
const DEEPEST: usize = 5;

/// One access in one iteration.
#[derive(Clone)]
pub struct Witness {
    /// What it takes for the program to get there, over symbols.
    pub conditions: Vec<Expr>,
    pub span: Span,
}

fn typical_value(expr: &Expr) -> Option<i128> {
    let mut typical =
        |node: &Expr| node.as_var().filter(|it| it.ty.scalar.is_int()).map(|_| Expr::int(node.scalar(), TYPICAL));
    simplify(&expr.replace(&mut typical)).as_int()
}

/// Whether a condition holds for typical sizes.
pub fn is_typical(condition: &Expr) -> bool {
    typical_value(condition) == Some(1)
}

impl Witness {
    /// Those at the corners of an access's loops, and where a counter is 0, as in the middle of a stencil.
    pub fn all(touch: &Touch, root: &For) -> Vec<Self> {
        let Some(conditions) = touch.conditions.clone().filter(|_| touch.loops.len() <= DEEPEST) else {
            return Vec::new();
        };
        let mut found =
            vec![Self { conditions, span: Span { start: touch.offset.clone(), end: &touch.offset + touch.bytes } }];
        let whole = (Poly::of(&root.start), Poly::of(&root.end));
        for (depth, (counter, start, end)) in touch.loops.iter().enumerate().rev() {
            let (start, end) = if depth == 0 { (&whole.0, &whole.1) } else { (start, end) };
            let mut values = vec![start.clone(), end - 1];
            values.extend((depth > 0 && !start.is_zero()).then(Poly::default));
            found = found.iter().flat_map(|it| values.iter().map(|value| it.at(*counter, value, start, end))).collect();
        }
        let is_usable = |expr: &Expr| touch.scope.rank_of(expr) == 0 && !may_trap(expr);
        found.retain(|it| {
            is_usable(&it.span.start.expr()) && it.conditions.iter().all(|it| is_usable(it) && is_typical(it))
        });
        found
    }

    /// The lowest and the highest of all.
    pub fn ends(touches: &[&Touch], root: &For) -> Option<(Self, Self)> {
        let all = touches.iter().flat_map(|touch| Self::all(touch, root));
        let placed: Vec<_> = all.filter_map(|it| Some((typical_value(&it.span.start.expr())?, it))).collect();
        let low = placed.iter().min_by_key(|it| it.0)?;
        let high = placed.iter().max_by_key(|it| it.0)?;
        Some((low.1.clone(), high.1.clone()))
    }

    fn at(&self, counter: Var, value: &Poly, start: &Poly, end: &Poly) -> Self {
        let mut conditions = vec![start.expr().with(Op::Le, &value.expr()), value.expr().with(Op::Lt, &end.expr())];
        conditions.extend(self.conditions.iter().map(|it| substitute(it, counter, &value.expr())));
        let span =
            Span { start: self.span.start.with_var(counter, value), end: self.span.end.with_var(counter, value) };
        Self { conditions, span }
    }
}
