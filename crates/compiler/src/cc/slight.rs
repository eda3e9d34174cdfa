//! The sizes at which a nest's generated code would only decline. Its caller tests them, which costs less than the call.

use std::collections::BTreeSet;

use loopcast_analysis::symbolic::Scope;
use loopcast_front::c::Nest;
use loopcast_ir::{Expr, Function, Op, Stmt, Var, visit};
use loopcast_runtime::LEAST_CYCLES;
use serde::{Deserialize, Serialize};

/// No loop of more trips is that quick.
const MOST_TRIPS: i64 = 512;

/// Nothing is launched while each of some parameters, which may be none, is between 0 and `most`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slight {
    /// Their positions.
    sizes: Vec<usize>,
    most: i64,
}

impl Slight {
    /// `host` is a plan's.
    pub fn of(host: &Function) -> Option<Self> {
        let deciding = deciding_variables(&host.body);
        let is_size = |(_, var): &(usize, Var)| deciding.contains(var) && var.ty.scalar.is_int();
        let (sizes, variables): (Vec<_>, Vec<_>) = host.parameters.iter().copied().enumerate().filter(is_size).unzip();
        let declines = |most: &i64| {
            let (mut scope, mut all_decline) = (Scope::default(), true);
            variables.iter().for_each(|var| scope.define(*var, Some((0, (*most).into()))));
            scope.walk(&host.body, &mut |stmt, scope| {
                all_decline &=
                    work_tested(stmt).is_none_or(|work| bounds(work, scope).is_some_and(|it| it.1 < LEAST_CYCLES));
            });
            all_decline
        };
        declines(&1).then_some(())?;
        let most = Vec::from_iter(1..=MOST_TRIPS).partition_point(declines) as i64;
        Some(Self { sizes, most })
    }

    /// The C condition for a call. The runtime lowers its threshold when launches are logged, tested or offered to a device.
    pub fn is_exceeded(&self, nest: &Nest) -> String {
        let is_large = |at: &usize| format!("(unsigned long long)({}) > {}u || ", nest.call.arguments[*at], self.most);
        format!(
            "__extension__({{ extern __attribute__((__visibility__(\"hidden\"))) const double *const loopcast_least_cycles_v1; \
             {}*loopcast_least_cycles_v1 < {LEAST_CYCLES}; }})",
            self.sizes.iter().map(is_large).collect::<String>()
        )
    }
}

/// The cycles of the work that a statement turns away if they are few.
fn work_tested(stmt: &Stmt) -> Option<&Expr> {
    let Stmt::Require(condition) = stmt else { return None };
    let Some((Op::Worthwhile, [work])) = condition.as_op() else { return None };
    Some(work)
}

/// The variables that those cycles are computed from, at any remove.
fn deciding_variables(body: &[Stmt]) -> BTreeSet<Var> {
    let mut found = BTreeSet::new();
    loop {
        let before = found.len();
        visit::statements(body, &mut |stmt| {
            if work_tested(stmt).is_some() || stmt.defines().iter().any(|var| found.contains(var)) {
                stmt.expressions().into_iter().for_each(|expr| expr.walk(&mut |node| found.extend(node.as_var())));
            }
        });
        if found.len() == before {
            return found;
        }
    }
}

/// The least and most that a polynomial in floats can be.
fn bounds(expr: &Expr, scope: &Scope) -> Option<(f64, f64)> {
    match expr.as_op() {
        None => expr.as_float().map(|value| (value, value)),
        Some((Op::Cast, [whole])) if whole.scalar().is_int() => {
            Some(scope.range(whole)).map(|it| (it.0 as f64, it.1 as f64))
        }
        Some((op, [a, b])) => {
            let apply: fn(f64, f64) -> f64 = match op {
                Op::Add => |a, b| a + b,
                Op::Sub => |a, b| a - b,
                Op::Mul => |a, b| a * b,
                _ => return None,
            };
            let (a, b) = (bounds(a, scope)?, bounds(b, scope)?);
            let corners = [apply(a.0, b.0), apply(a.0, b.1), apply(a.1, b.0), apply(a.1, b.1)];
            corners.into_iter().reduce(f64::min).zip(corners.into_iter().reduce(f64::max))
        }
        Some(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use loopcast_front::Checks;
    use loopcast_front::c::{Target, Unit};
    use loopcast_ir::MathMode;

    use super::*;

    /// The names of the sizes of a function's one nest, and the most that they may be.
    fn slight(body: &str) -> Option<(String, i64)> {
        let source = format!("void f(int n, int m, int row, int *lengths, double *a, double *b) {{ {body} }}");
        let outlined = Unit::new(source.into(), &Target::lp64()).outline("nest", Checks::Off);
        let nest = &outlined.last().unwrap().nests[0];
        let plan = loopcast_analysis::plan(&nest.function, MathMode::Exact);
        assert!(!plan.launches.is_empty());
        let Slight { sizes, most } = Slight::of(&plan.host)?;
        let names = BTreeSet::from_iter(sizes.iter().map(|at| plan.host[plan.host.parameters[*at]].name.as_str()));
        Some((Vec::from_iter(names).join(" "), most))
    }

    #[test]
    fn only_the_parameters_that_bound_loops_are_sizes() {
        let (names, most) =
            slight("for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i * row + j] += b[j];").unwrap();
        assert!(names == "m n" && (8..20).contains(&most), "{names}: {most}");
        let (names, most) = slight("for (int i = 0; i < n; i++) a[i] += b[i * row];").unwrap();
        assert!(names == "n" && (80..400).contains(&most), "{names}: {most}");
    }

    #[test]
    fn a_short_launch_is_slight_however_often_it_runs() {
        let (names, _) =
            slight("for (int i = 12; i < n; i++) for (int j = 0; j < 12; j++) a[j] += b[i] * b[i - j];").unwrap();
        assert_eq!(names, "");
    }

    #[test]
    fn long_work_that_no_parameter_bounds_is_never_slight() {
        assert_eq!(slight("for (int i = 0; i < 1000; i++) a[i] += b[i];"), None);
        assert_eq!(slight("for (int i = 0; i < n; i++) for (int j = 0; j < 1000; j++) a[i * 1000 + j] += b[j];"), None);
        assert_eq!(slight("for (int i = 0; i < lengths[n]; i++) a[i] += b[i];"), None);
    }
}
