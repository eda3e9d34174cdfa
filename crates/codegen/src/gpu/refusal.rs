//! What keeps a launch off a device, whatever the call.

use std::collections::BTreeSet;

use loopcast_ir::{Expr, For, MathFn, MathMode, Op, Scalar, Stmt, visit};

use super::Profile;
use super::situation::is_size;
use crate::Parcel;
use crate::memory::sites;
use crate::passes::fast_math::is_call;

pub const NO_DOUBLES: &str =
    "it computes with `double`, which the device lacks; use `float`, and constants such as `0.5f`";
pub const NO_LONG_INTEGERS: &str = "it needs 64-bit integers, which the device lacks";

/// Why a device can take no call of a launch, and what would change that, as a clause for the user.
pub fn refusal(parcel: &Parcel, launch: usize, profile: &Profile) -> Option<String> {
    let Some(root) = parcel.root(launch) else { return Some("it never runs".into()) };
    let mut reason = of_memory(parcel, launch, root, profile);
    visit::statements(&root.body, &mut |stmt| {
        // Promises and the pointers of accesses are never computed.
        let values = stmt.expressions().into_iter().filter(|_| !matches!(stmt, Stmt::Assume(_)));
        values.for_each(|value| reason = reason.take().or_else(|| of_value(value, parcel.plan.math, profile)));
    });
    reason
}

fn of_memory(parcel: &Parcel, launch: usize, root: &For, profile: &Profile) -> Option<String> {
    let (function, launch) = (&parcel.plan.host, &parcel.plan.launches[launch]);
    let (mut locals, own) = (BTreeSet::new(), visit::assigned(&root.body));
    let mut reason = None;
    visit::statements(&root.body, &mut |stmt| match stmt {
        Stmt::Local(view, bytes, _) => {
            locals.insert(*view);
            if bytes.reads_any(|var| own.contains(&var) || var == root.counter) {
                reason = Some(format!("the size of `{}` differs from one iteration to the next", function[*view].name));
            }
        }
        Stmt::Check(_) | Stmt::Attempt(..) => reason = Some("it has a check that only the CPU can report".into()),
        _ => {}
    });
    let all = sites(&root.body);
    let is_bound = |view: &Expr| view.as_var().is_some_and(|var| locals.contains(&var) || !own.contains(&var));
    if launch.reads_elsewhere
        || launch.footprints.iter().any(|it| it.rows.is_some())
        || !all.iter().all(|site| is_bound(&site.access.view))
    {
        return Some("it follows pointers that it loads or computes, as with `float **`; use one flat array".into());
    }

    // A device has these arrays at addresses that the host's pointers cannot be compared with.
    let tables = || function.tables.iter().filter(|it| all.iter().any(|site| site.access.view == it.view.into()));
    for array in function.tables.iter().map(|table| table.view).chain(locals.iter().copied()) {
        if visit::readings(&root.body, array) > all.iter().filter(|site| site.access.view == array.into()).count() {
            return Some(format!("it uses the address of `{}` as a value", function[array].name));
        }
    }
    let constant_bytes: usize = tables().map(|table| table.bytes.len() + 16).sum();
    let too_large = || format!("its constant tables exceed the device's {} bytes", profile.constant_bytes);
    reason.or_else(|| (constant_bytes > profile.constant_bytes as usize).then(too_large))
}

/// Why a device cannot compute a value.
pub(super) fn of_value(value: &Expr, math: MathMode, profile: &Profile) -> Option<String> {
    // A size that fits is passed in 32 bits, whatever its type.
    if is_size(value) {
        return None;
    }
    let own = match value.scalar() {
        Scalar::F64 if !profile.doubles => Some(NO_DOUBLES.into()),
        Scalar::I64 | Scalar::U64 if !profile.long_integers => Some(NO_LONG_INTEGERS.into()),
        _ => of_operation(value, math, profile),
    };
    own.or_else(|| value.operands().find_map(|operand| of_value(operand, math, profile)))
}

fn of_operation(value: &Expr, math: MathMode, profile: &Profile) -> Option<String> {
    use MathFn::{Atanh, Fdim, Fmod, Nextafter, Remainder, Sqrt, Tgamma};
    let (op, operands) = value.as_op()?;
    let needs_fast = |reason: &str| (math == MathMode::Exact).then(|| format!("{reason}; `--math fast` allows that"));
    let is_single = operands.iter().chain([value]).any(|it| it.scalar() == Scalar::F32);
    let rounds = is_single && !matches!(op, Op::Select | Op::Bitcast);
    match op {
        Op::AllocationStart | Op::AllocationEnd | Op::Apart => Some("it tests where arrays lie as it runs".into()),
        Op::Math(function) if is_call(value) && !matches!(function, Fmod | Remainder | Fdim | Nextafter) => {
            let name = format!("`{}{}`", function.name(), if is_single { "f" } else { "" });
            match matches!(function, Atanh | Tgamma) || (is_single && !profile.ieee_floats) {
                true => Some(format!("the device's {name} may be more than 4 ULP off")),
                false => needs_fast(&format!("the device's {name} may differ from the C library's in the last bits")),
            }
        }
        _ if rounds && !profile.ieee_floats => needs_fast("the device's floats do not follow IEEE 754"),
        _ if rounds && !profile.subnormals => needs_fast("the device flushes subnormal floats to zero"),
        Op::Div | Op::Math(Sqrt) if is_single && !profile.exact_division => {
            needs_fast("the device does not round float division and square roots correctly")
        }
        _ => None,
    }
}
