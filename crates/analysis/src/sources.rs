//! Which objects a function's pointers may lead to, wherever in it they are used.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Expr, Function, Kind, Op, Scalar, Stmt, Var, visit};

/// An object that a pointer may have been derived from. Constant tables are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// Whatever the caller passed for this parameter.
    Argument(Var),
    /// The memory of a `Local`.
    Local(Var),
    /// The pointer was loaded, or made from a number.
    Anywhere,
}

/// The sources of every pointer variable.
pub struct Sources {
    known: BTreeMap<Var, BTreeSet<Source>>,
    /// Whether a loaded pointer counts as a part of its table.
    includes_rows: bool,
}

impl Sources {
    /// Follows assignments, in any order, until nothing changes.
    pub fn new(function: &Function) -> Self {
        Self::follow(function, false)
    }

    fn follow(function: &Function, includes_rows: bool) -> Self {
        let known = function.parameters.iter().map(|&var| (var, [Source::Argument(var)].into())).collect();
        let mut sources = Self { known, includes_rows };
        let mut assignments = Vec::new();
        visit::statements(&function.body, &mut |stmt| match stmt {
            Stmt::Local(var, ..) => _ = sources.known.entry(*var).or_default().insert(Source::Local(*var)),
            Stmt::Assign(var, value) if var.ty.scalar == Scalar::Ptr => assignments.push((*var, value)),
            _ => {}
        });
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (var, value) in &assignments {
                for source in sources.of(value) {
                    changed |= sources.known.entry(*var).or_default().insert(source);
                }
            }
        }
        sources
    }

    /// The sources of a pointer.
    pub fn of(&self, pointer: &Expr) -> BTreeSet<Source> {
        match pointer.kind() {
            Kind::Const(0) => BTreeSet::new(),
            Kind::Var(var) => self.known.get(var).cloned().unwrap_or_default(),
            Kind::Op(Op::Offset | Op::Select | Op::Min | Op::Max | Op::Broadcast, operands) => {
                operands.iter().filter(|it| it.scalar() == Scalar::Ptr).flat_map(|it| self.of(it)).collect()
            }
            Kind::Load(access) if self.includes_rows => self.of(&access.view),
            _ => [Source::Anywhere].into(),
        }
    }
}

/// For each parameter, whether the function may write through it.
pub fn written_parameters(function: &Function) -> Vec<bool> {
    written(function, &Sources::new(function))
}

/// The same for a function that stores no pointers, where a table stands for its rows too.
pub fn written_with_rows(function: &Function) -> Vec<bool> {
    written(function, &Sources::follow(function, true))
}

fn written(function: &Function, sources: &Sources) -> Vec<bool> {
    let mut written = BTreeSet::new();
    visit::statements(&function.body, &mut |stmt| {
        if let Stmt::Store(access, _) = stmt {
            written.extend(sources.of(&access.view));
        }
    });
    let is_written = |&var| written.contains(&Source::Argument(var)) || written.contains(&Source::Anywhere);
    function.parameters.iter().map(is_written).collect()
}
