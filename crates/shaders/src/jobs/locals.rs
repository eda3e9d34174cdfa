//! Small local arrays become variables. A subscript chooses among them, which costs nothing once it is a constant.

use loopcast_ir::{Access, Expr, Function, Op, Scalar, Stmt, Var, visit};

use crate::Refusal;

const MOST_ELEMENTS: i128 = 32;

pub fn into_variables(function: &mut Function, body: &mut Vec<Stmt>) -> Result<(), Refusal> {
    let mut refusal = None;
    visit::expand(body, &mut |stmt| {
        let Stmt::Local(array, bytes, mut inside) = stmt else { return vec![stmt] };
        if replace(function, array, &bytes, &mut inside).is_none() {
            let name = &function[array].name;
            refusal = Some(format!("`{name}` is not an array of at most {MOST_ELEMENTS} numbers of one type"));
        }
        inside
    });
    refusal.map_or(Ok(()), Err)
}

fn access_to(array: Var, stmt: &Stmt) -> Option<(&Access, Scalar)> {
    let found = match stmt {
        Stmt::Store(access, value) => Some((access, value.scalar())),
        Stmt::Assign(_, value) => value.as_load().map(|access| (access, value.scalar())),
        _ => None,
    };
    found.filter(|(access, _)| access.view.as_var() == Some(array))
}

fn replace(function: &mut Function, array: Var, bytes: &Expr, body: &mut Vec<Stmt>) -> Option<()> {
    let mut accesses = Vec::new();
    visit::statements(body, &mut |stmt| accesses.extend(access_to(array, stmt)));
    let ty = accesses.first().map_or(Scalar::U64, |(_, ty)| *ty);
    let size = i128::from(ty.bits() / 8);
    let is_element = |(access, other): &(&Access, Scalar)| {
        *other == ty
            && loopcast_analysis::symbolic::Poly::of(&access.offset).terms().all(|(_, factor)| factor % size == 0)
    };
    let count =
        Some(bytes.as_int()? / size).filter(|count| *count <= MOST_ELEMENTS && accesses.iter().all(is_element))?;
    let elements: Vec<_> = (0..count).map(|_| function.var_like(array, ty)).collect();
    visit::expand(body, &mut |stmt| {
        let Some((access, _)) = access_to(array, &stmt) else { return vec![stmt] };
        let is_at = |place: usize| {
            access.offset.with(Op::Eq, &Expr::int(access.offset.scalar(), (place as i128 * size) as i64))
        };
        let places = elements.iter().enumerate().map(|(place, element)| (is_at(place), *element));
        match &stmt {
            Stmt::Assign(var, _) => {
                let value =
                    places.fold(Expr::bits(ty, 0), |others, (is_at, element)| is_at.select(&element.into(), &others));
                vec![Stmt::Assign(*var, value)]
            }
            Stmt::Store(_, value) => {
                // The value and the subscript may read the elements that are being set.
                let (chosen, stored) = (function.var("chosen", access.offset.ty()), function.var("stored", ty));
                let set = |(place, element): (usize, &Var)| {
                    let is_at =
                        Expr::from(chosen).with(Op::Eq, &Expr::int(chosen.ty.scalar, (place as i128 * size) as i64));
                    Stmt::Assign(*element, is_at.select(&stored.into(), &(*element).into()))
                };
                let first = [Stmt::Assign(chosen, access.offset.clone()), Stmt::Assign(stored, value.clone())];
                first.into_iter().chain(elements.iter().enumerate().map(set)).collect()
            }
            _ => vec![stmt],
        }
    });
    body.splice(..0, elements.iter().map(|element| Stmt::Assign(*element, Expr::bits(ty, 0))));
    (!visit::read(body).contains(&array)).then_some(())
}
