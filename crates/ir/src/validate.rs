//! The rules that every function keeps, between any two passes.

use std::collections::BTreeSet;

use crate::print::Printer;
use crate::{Access, Chunks, Expr, For, Function, Kind, Label, Op, Scalar, Stmt, Transpose, Type, Var, visit};

/// Checks types, lanes, labels and variables. The error quotes the statement that breaks a rule.
pub fn validate(function: &Function) -> Result<(), String> {
    let mut validator = Validator {
        function,
        types: vec![None; function.variables.len()],
        only_counters: only_counters(function),
        counters: Vec::new(),
        labels: Vec::new(),
        in_chunks: false,
    };
    validator.signature()?;
    validator.body(&function.body)
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}

/// The variables that nothing but a `For` sets.
fn only_counters(function: &Function) -> BTreeSet<Var> {
    let (mut counters, mut others) = (BTreeSet::new(), BTreeSet::from_iter(function.parameters.iter().copied()));
    visit::statements(&function.body, &mut |stmt| {
        if matches!(stmt, Stmt::For(_)) { &mut counters } else { &mut others }.extend(stmt.defines());
    });
    &counters - &others
}

struct Validator<'a> {
    function: &'a Function,
    /// The type with which each variable was first met.
    types: Vec<Option<Type>>,
    only_counters: BTreeSet<Var>,
    /// Those of the enclosing loops.
    counters: Vec<Var>,
    /// The blocks that a break may leave from here.
    labels: Vec<Label>,
    in_chunks: bool,
}

impl Validator<'_> {
    fn printer(&self) -> Printer<'_> {
        Printer::exact(self.function)
    }

    fn signature(&mut self) -> Result<(), String> {
        let function = self.function;
        ensure!(matches!(function.pointer_bytes, 4 | 8), "a pointer has {} bytes", function.pointer_bytes);
        for &var in function.parameters.iter().chain(&function.results) {
            self.var(var)?;
            let passable = !var.ty.is_vector() && var.ty.scalar != Scalar::Bool;
            ensure!(passable, "the parameter or result `{}` is a {}", function[var].name, var.ty);
        }
        let distinct = BTreeSet::from_iter(&function.parameters).len() == function.parameters.len();
        ensure!(distinct, "a parameter appears twice");
        for table in &function.tables {
            self.var(table.view)?;
            ensure!(table.view.ty == Scalar::Ptr.into(), "the table `{}` is no pointer", function[table.view].name);
        }
        Ok(())
    }

    fn var(&mut self, var: Var) -> Result<(), String> {
        ensure!((var.id as usize) < self.types.len(), "there is no variable {}", var.id);
        ensure!(var.ty.lanes.is_power_of_two(), "{} lanes are not a power of two", var.ty.lanes);
        let first = *self.types[var.id as usize].get_or_insert(var.ty);
        ensure!(first == var.ty, "`{}` is both {first} and {}", self.printer().name(var), var.ty);
        Ok(())
    }

    fn body(&mut self, body: &[Stmt]) -> Result<(), String> {
        for stmt in body {
            self.statement(stmt).map_err(|problem| format!("{problem}, in `{}`", self.printer().header(stmt)))?;
            let outside = (self.labels.clone(), self.counters.len(), self.in_chunks);
            match stmt {
                Stmt::Block(label, _) => self.labels.push(*label),
                Stmt::For(it) => self.counters.push(it.counter),
                Stmt::Chunks(_) => self.in_chunks = true,
                _ => {}
            }
            if matches!(stmt, Stmt::Chunks(_) | Stmt::For(For { launch: Some(_), .. })) {
                self.labels.clear();
            }
            stmt.bodies().into_iter().try_for_each(|inner| self.body(inner))?;
            (self.labels, self.in_chunks) = (outside.0, outside.2);
            self.counters.truncate(outside.1);
        }
        Ok(())
    }

    /// Checks a statement, but not those inside it.
    fn statement(&mut self, stmt: &Stmt) -> Result<(), String> {
        stmt.expressions().into_iter().try_for_each(|expr| self.expr(expr))?;
        for var in stmt.defines() {
            self.var(var)?;
            ensure!(!self.counters.contains(&var), "the counter of an enclosing loop is set");
            let fixed = self.function[var].object_bytes.is_some() && !matches!(stmt, Stmt::Local(..));
            ensure!(!fixed && self.function.table(var).is_none(), "a pointer to a known object is set");
        }
        let all = |scalar: Scalar, types: &[Type]| match types.iter().find(|&&ty| ty != scalar.into()) {
            Some(ty) => Err(format!("found {ty} where {scalar} belongs")),
            None => Ok(()),
        };
        match stmt {
            Stmt::Assign(var, value) => {
                ensure!(var.ty == value.ty(), "the value is {}", value.ty());
            }
            Stmt::Store(place, value) => access(place, value.ty())?,
            Stmt::If(test, ..) | Stmt::Assume(test) | Stmt::Require(test) => all(Scalar::Bool, &[test.ty()])?,
            Stmt::Block(label, _) => {
                ensure!(label.0 < self.function.labels, "the label was never handed out");
            }
            Stmt::Break(label) => {
                ensure!(self.labels.contains(label), "no such block encloses it within its chunk or launch");
            }
            Stmt::Loop(..) | Stmt::Attempt(..) | Stmt::Barrier { .. } => {}
            Stmt::Atomic(_, place, value) => {
                access(place, value.ty())?;
                ensure!(matches!(value.scalar(), Scalar::I32 | Scalar::U32), "the value is {}", value.ty());
            }
            Stmt::For(For { counter, start, end, step, .. }) => {
                all(Scalar::Index, &[counter.ty, start.ty(), end.ty()])?;
                ensure!(*step > 0, "the step is not positive");
            }
            Stmt::Local(var, bytes, _) => {
                all(Scalar::Ptr, &[var.ty])?;
                ensure!(is_bytes(bytes.ty(), 1), "the size is {}", bytes.ty());
            }
            Stmt::Check(check) => {
                all(Scalar::Bool, &[check.condition.ty()])?;
                all(Scalar::I64, &check.values.iter().map(Expr::ty).collect::<Vec<_>>())?;
                ensure!(!self.in_chunks, "a chunk has a check");
                ensure!(!check.values.iter().any(Expr::loads), "a value of the message loads");
                ensure!(check.message.len() == check.values.len() + 1, "the message does not fit its values");
            }
            Stmt::Chunks(Chunks { range, start, end, grain, cycles, .. }) => {
                all(Scalar::Index, &[range.0.ty, range.1.ty, start.ty(), end.ty(), grain.ty()])?;
                all(Scalar::F64, &[cycles.ty()])?;
                ensure!(range.0 != range.1, "one variable is both start and end");
                ensure!(grain.as_int().is_none_or(|grain| grain > 0), "the grain is not positive");
            }
            Stmt::Transpose(Transpose { ty, rows, row_stride, vectors, count, live, .. }) => {
                all(Scalar::Ptr, &[rows.ty(), vectors.ty()])?;
                all(Scalar::Index, &[row_stride.ty(), count.ty(), live.ty()])?;
                ensure!(ty.is_vector() && ty.lanes.is_power_of_two() && ty.scalar != Scalar::Bool, "the type is wrong");
            }
            Stmt::Offer(offer) => {
                all(Scalar::F64, &[offer.cycles.ty()])?;
                ensure!(!offer.inputs.iter().any(|input| input.ty().is_vector()), "an input is a vector");
                ensure!(offer.results.iter().all(|&var| offer.inputs.contains(&var.into())), "a result is no input");
            }
            Stmt::Acquire(acquire) => {
                all(Scalar::Ptr, &Vec::from_iter(acquire.view.as_ref().map(Expr::ty)))?;
                all(Scalar::Index, &Vec::from_iter(acquire.span.iter().flat_map(|(a, b)| [a.ty(), b.ty()])))?;
                ensure!(acquire.view.is_some() || acquire.span.is_none(), "a span has no view");
            }
        }
        Ok(())
    }

    fn expr(&mut self, expr: &Expr) -> Result<(), String> {
        expr.operands().try_for_each(|operand| self.expr(operand))?;
        let ty = expr.ty();
        ensure!(ty.lanes.is_power_of_two(), "{} lanes are not a power of two", ty.lanes);
        match expr.kind() {
            Kind::Const(bits) => {
                ensure!(!ty.is_vector() && ty.scalar.wrap(*bits) == *bits, "{bits:#x} is no constant of {ty}");
            }
            Kind::Var(var) => {
                self.var(*var)?;
                ensure!(var.ty == ty, "`{}` is read as {ty}", self.printer().name(*var));
                let stale = self.only_counters.contains(var) && !self.counters.contains(var);
                ensure!(!stale, "the counter `{}` is read outside its loop", self.printer().name(*var));
            }
            Kind::Load(place) => access(place, ty)?,
            Kind::Op(op, operands) => {
                let types: Vec<Type> = operands.iter().map(Expr::ty).collect();
                ensure!(
                    is_typed(*op, &types, ty),
                    "{op:?} cannot make {ty} from ({}) at `{}`",
                    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", "),
                    self.printer().expr(expr)
                );
            }
        }
        Ok(())
    }
}

fn is_bytes(ty: Type, lanes: u32) -> bool {
    matches!(ty.scalar, Scalar::I64 | Scalar::Index) && ty.lanes == lanes
}

fn access(Access { view, offset, mask, .. }: &Access, ty: Type) -> Result<(), String> {
    ensure!(ty.scalar != Scalar::Bool, "a bool is in memory");
    let is_view = view.scalar() == Scalar::Ptr && [1, ty.lanes].contains(&view.ty().lanes);
    ensure!(is_view, "an access of {ty} has a view of {}", view.ty());
    ensure!(is_bytes(offset.ty(), ty.lanes), "an access of {ty} has an offset of {}", offset.ty());
    if let Some(mask) = mask {
        let is_mask = ty.is_vector() && mask.ty() == Scalar::Bool.times(ty.lanes);
        ensure!(is_mask, "an access of {ty} has a mask of {}", mask.ty());
    }
    Ok(())
}

/// Whether `op` makes a `result` from such operands.
fn is_typed(op: Op, operands: &[Type], result: Type) -> bool {
    use Scalar::{Bool, F64, I64, Index, Ptr, U64};
    let Type { scalar, lanes } = result;
    let alike = |count: usize| operands.len() == count && operands.iter().all(|&ty| ty == result);
    let is_number = scalar.is_int() || scalar.is_float();
    let pointer = Ptr.times(lanes);
    match (op, operands) {
        (Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Min | Op::Max, _) => alike(2) && is_number,
        (Op::Rem | Op::Shl | Op::Shr, _) => alike(2) && scalar.is_int(),
        (Op::FloorDiv, _) => alike(2) && scalar == Index,
        (Op::Neg | Op::Abs, _) => alike(1) && is_number,
        (Op::And | Op::Or | Op::Xor, _) => alike(2) && (scalar.is_int() || scalar == Bool),
        (Op::Not, _) => alike(1) && (scalar.is_int() || scalar == Bool),
        (Op::Fma, _) => alike(3) && scalar.is_float(),
        (Op::Math(function), _) => alike(function.arity()) && scalar.is_float(),
        (Op::Eq | Op::Ne | Op::Lt | Op::Le, &[a, b]) => a == b && result == Bool.times(a.lanes),
        (Op::Select, &[test, a, b]) => test == Bool.times(lanes) && a == result && b == result,
        (Op::Cast, &[a]) => a.lanes == lanes && a.scalar != Ptr && is_number,
        (Op::Bitcast, &[a]) if a.scalar == Ptr || scalar == Ptr => {
            a.lanes == lanes && matches!((a.scalar, scalar), (Ptr, U64) | (U64, Ptr))
        }
        (Op::Bitcast, &[a]) => a.lanes == lanes && a.scalar.bits() == scalar.bits() && is_number,
        (Op::Offset, &[a, bytes]) => a == pointer && result == pointer && is_bytes(bytes, lanes),
        (Op::Distance, &[a, b]) => a == pointer && b == pointer && scalar == I64,
        (Op::AllocationStart | Op::AllocationEnd, _) => alike(1) && scalar == Ptr,
        (Op::Apart, _) => {
            result == Bool.into()
                && operands.chunks(5).all(|span| span == [Ptr, Index, Index, Index, Bool].map(Type::from))
        }
        (Op::Setting, _) => alike(1) && result == Index.into(),
        (Op::Worthwhile, &[cycles]) => cycles == F64.into() && result == Bool.into(),
        (Op::Broadcast, &[a]) => a == scalar.into() && result.is_vector(),
        (Op::Ramp, &[base, step]) => base == scalar.into() && step == base && scalar.is_int() && result.is_vector(),
        (Op::Any, &[a]) => a.scalar == Bool && a.is_vector() && result == Bool.into(),
        (Op::FirstLanes, &[count]) => count == Index.into() && scalar == Bool && result.is_vector(),
        (Op::LowHalf | Op::HighHalf, &[a]) => a == scalar.times(2 * lanes),
        _ => false,
    }
}
