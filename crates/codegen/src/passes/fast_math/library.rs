//! The library's C, lowered to IR when a function of it is first needed.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_ir::MathFn::{self, *};
use loopcast_ir::{Function, Scalar};

use super::straighten::straighten;

/// The functions that the library has, each for `float` and `double`.
pub const FUNCTIONS: &[MathFn] =
    &[Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Pow, Sin, Cos, Tan, Atan, Atan2, Tanh, Erf, Erfc];

/// What a template computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// One of [`FUNCTIONS`].
    Single(MathFn),
    /// Both of one angle, in that order.
    SineAndCosine,
}

macro_rules! source {
    ($($part:literal)*) => { concat!($(include_str!(concat!("../../../library/", $part, ".c"))),*) };
}

/// A routine as assignments and ifs that leave its parameters alone.
pub fn template(routine: Routine, scalar: Scalar, fused: bool) -> Arc<Function> {
    type Templates = HashMap<(Routine, Scalar, bool), Arc<Function>>;
    static TEMPLATES: LazyLock<Mutex<Templates>> = LazyLock::new(Mutex::default);
    let mut templates = TEMPLATES.lock().unwrap_or_else(PoisonError::into_inner);
    templates.entry((routine, scalar, fused)).or_insert_with(|| Arc::new(lower(routine, scalar, fused))).clone()
}

fn lower(routine: Routine, scalar: Scalar, fused: bool) -> Function {
    let variant = if fused { source!("fused") } else { source!("unfused") };
    let text = [source!("common"), variant, source!("polynomials" "exp" "log" "trig")].concat();
    // The front end expects a preprocessor's output, which has no comments.
    let code: Vec<&str> = text.lines().filter(|line| !line.starts_with("//")).collect();
    let unit = Unit::new(code.join("\n").into_bytes(), &Target::lp64());
    let definitions = unit.definitions();
    let whole = |kind: &str, math: MathFn| {
        let name = format!("{kind}_{}{}", math.name(), if scalar == Scalar::F32 { "f" } else { "" });
        let definition = definitions.iter().find(|it| it.name == name).expect("the library has every listed function");
        unit.whole(definition, Checks::Off).expect("the library is C that the front end takes")
    };
    match routine {
        Routine::Single(math) => straighten(math.name(), &[whole("fast", math)]),
        Routine::SineAndCosine => straighten("sincos", &[whole("paired", Sin), whole("paired", Cos)]),
    }
}
