//! Picks the largest loop nests that can be lowered.

use loopcast_front::{Definition, Nest, Outlined};
use loopcast_ir::MathMode;

use crate::lower::{self, Call};
use crate::tree::{Action, Method, Span, Stmt, Unit};

/// One for each method, in order.
pub fn all(unit: &Unit, math: MathMode) -> Vec<Outlined<Call>> {
    let outline = |method: &Method| {
        let site = unit.site(Span { end: method.body.span.start.max(method.span.start + 1), ..method.span });
        let definition = Definition {
            name: method.name.clone(),
            site,
            is_static: method.is_private || !method.is_static,
            in_main_file: true,
        };
        let mut outlined = Outlined { definition, skipped: None, nests: Vec::new(), left: Vec::new() };
        search(unit, method, &method.body, math, &mut outlined);
        outlined.skipped = outlined.left.first().filter(|_| outlined.nests.is_empty()).map(|it| it.1.clone());
        outlined
    };
    unit.methods.iter().map(outline).collect()
}

fn search(unit: &Unit, method: &Method, stmt: &Stmt, math: MathMode, outlined: &mut Outlined<Call>) {
    if let Action::Loop(_) = stmt.action {
        let site = unit.site(stmt.header());
        match lower::nest(unit, method, stmt, math) {
            Ok((function, call)) => return outlined.nests.push(Nest { function, site, call }),
            Err(obstacle) => outlined.left.push((site, unit.refusal(obstacle))),
        }
    }
    stmt.inner().into_iter().for_each(|inner| search(unit, method, inner, math, outlined));
}
