//! The C that joins generated functions to their callers.

use loopcast_analysis::Plan;
use loopcast_codegen::{Isa, Lowered};
use loopcast_ir::{Function, MathMode, Scalar, Stmt};

use crate::{InternalError, lower, print};

/// The exported `int ENTRY(void *frame)`. A frame is an array of 8-byte slots: the arguments, the size in bytes of
/// each array among them, and the result.
pub const ENTRY: &str = "loopcast_entry";

fn slot(number: usize, scalar: Scalar) -> String {
    format!("*({} *)((char *)loopcast_frame + {})", scalar.c_name(), 8 * number)
}

/// An exported function of a frame.
pub fn entry(symbol: &str, body: &str) -> String {
    format!("\n__attribute__((visibility(\"default\"))) int {symbol}(void *loopcast_frame) {{ {body} }}\n")
}

/// The entry that calls a generated function, whose parameters and then results are the slots of a frame.
pub fn generated_entry(symbol: &str, function: &Function) -> String {
    let parameters = function.parameters.iter().enumerate().map(|(number, var)| slot(number, var.ty.scalar));
    let result = (function.parameters.len()..)
        .take(function.results.len())
        .map(|number| format!("(void *)&{}", slot(number, Scalar::U8)));
    entry(symbol, &format!("return {}({});", function.name, parameters.chain(result).collect::<Vec<_>>().join(", ")))
}

/// The entry that calls a function of the user's, to follow its definition.
pub fn source_entry(name: &str, parameters: &[Scalar], result: Option<Scalar>) -> String {
    let arguments: Vec<_> = parameters.iter().enumerate().map(|(number, &scalar)| slot(number, scalar)).collect();
    let last = parameters.len() + parameters.iter().filter(|&&scalar| scalar == Scalar::Ptr).count();
    let keep = result.map_or(String::new(), |scalar| format!("{} = ", slot(last, scalar)));
    // The declaration gives an `inline` function an external definition.
    let call = entry(ENTRY, &format!("{keep}{name}({}); return 1;", arguments.join(", ")));
    format!("\nextern __typeof__({name}) {name};{call}")
}

/// Tuned C for functions with checks, and their plans. Where the tuned code may decline a call, the function as it was written follows
/// it, so that the checks are made all the same. It comes with the packed plan of each.
pub fn with_checks_kept(
    functions: &[(Function, Plan)],
    isa: Isa,
    math: MathMode,
) -> Result<(String, Vec<Vec<u8>>), InternalError> {
    let (mut printed, mut joins, mut parcels) = (Vec::new(), String::new(), Vec::new());
    for (function, plan) in functions {
        let mut tuned = lower(plan, isa, &mut |_, _| {})?;
        parcels.extend(tuned.function.parcel.as_deref().map(Vec::from));
        if may_decline(&tuned.function.body) {
            tuned.function.name += "_tuned";
            printed.push(as_written(&Function { name: format!("{}_plain", function.name), ..function.clone() }));
            joins += &either(function);
        }
        printed.push(tuned);
    }
    Ok((print(printed, isa, math)?.c + &joins, parcels))
}

/// A function with no pass applied.
pub fn as_written(function: &Function) -> Lowered {
    Lowered { function: function.clone(), decisions: Vec::new() }
}

fn may_decline(body: &[Stmt]) -> bool {
    body.iter().any(|stmt| match stmt {
        Stmt::Require(_) => true,
        Stmt::Attempt(_, otherwise) => may_decline(otherwise),
        _ => stmt.bodies().into_iter().any(|body| may_decline(body)),
    })
}

/// A generated function's parameter list, and the arguments that pass it on.
pub fn signature(function: &Function) -> (String, String) {
    let inputs = function.parameters.iter().map(|var| (var.ty.scalar.c_name().to_owned(), ""));
    let results = function.results.iter().map(|var| (format!("{} *", var.ty.scalar.c_name()), "(void *)"));
    let each = inputs.chain(results).zip(0..).map(|((ty, cast), k)| (format!("{ty} a{k}"), format!("{cast}a{k}")));
    let (declared, passed): (Vec<_>, Vec<_>) = each.unzip();
    (if declared.is_empty() { "void".into() } else { declared.join(", ") }, passed.join(", "))
}

fn either(function: &Function) -> String {
    let (name, (declared, passed)) = (&function.name, signature(function));
    format!("\nint {name}({declared}) {{ return {name}_tuned({passed}) || {name}_plain({passed}); }}\n")
}
