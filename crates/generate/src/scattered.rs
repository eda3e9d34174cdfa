//! Calling a function on arrays whose elements lie anywhere, and may be each other's.

use loopcast_ir::{Access, Expr, Function, Op, Scalar, Stmt, Var, visit};

/// The function with three `U64` parameters after its first `own`: the start and the size of an arena, and a map.
///
/// Its arrays are to lie in the arena, which is never touched. For each `grain` of bytes there, the map has the true address.
pub fn through_map(mut function: Function, own: usize, grain: u64) -> Function {
    let added: [Var; 3] = ["arena", "arena_bytes", "map"].map(|name| function.var(name, Scalar::U64));
    function.parameters.splice(own..own, added);
    let [arena, bytes, map] = added.map(Expr::from);
    let (grain, slot) = (Expr::bits(Scalar::U64, grain), Expr::bits(Scalar::U64, 8));
    let pointer = |address: Expr| Expr::typed(Scalar::Ptr, Op::Bitcast, [address]);
    let redirect = |access: &Access| {
        let address = Expr::typed(Scalar::U64, Op::Bitcast, [access.view.with(Op::Offset, &access.offset)]);
        let inset = address.with(Op::Sub, &arena);
        let is_inside = inset.with(Op::Lt, &bytes);
        // Local arrays are outside, and read the first entry in vain.
        let entry = is_inside.select(&inset.with(Op::Div, &grain), &Expr::bits(Scalar::U64, 0)).with(Op::Mul, &slot);
        let mapped = Expr::load(Scalar::U64, Access::new(pointer(map.clone()), entry.cast(Scalar::I64)));
        let view = pointer(is_inside.select(&mapped.with(Op::Add, &inset.with(Op::Rem, &grain)), &address));
        Access { view, offset: Expr::int(Scalar::I64, 0), ..access.clone() }
    };
    let mut body = std::mem::take(&mut function.body);
    loopcast_analysis::name_loads(&mut function, &mut body);
    visit::statements_mut(&mut body, &mut |stmt| match stmt {
        Stmt::Store(access, _) => *access = redirect(access),
        Stmt::Assign(_, value) if let Some(access) = value.as_load() => {
            *value = Expr::load(value.ty(), redirect(access))
        }
        _ => {}
    });
    Function { body, ..function }
}
