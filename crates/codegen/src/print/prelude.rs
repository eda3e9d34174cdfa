//! What comes before the functions: only the headers, types and helpers that they use.

use std::collections::HashSet;

use loopcast_ir::{MathFn, Scalar};

use super::text::{list, words};
use super::value::{Register, c_type};
use crate::Isa;

/// The C header of the table that generated code calls, and that the runtime defines.
pub const HOOKS: &str = include_str!("../../c/hooks.h");
const PIECES: &str = include_str!("../../c/prelude.h");

/// Warnings about what the source program does, which its own compilation reports. The first two let each compiler
/// pass over the other's names.
const SILENCED: &str = "pragmas unknown-warning-option unused-variable unused-but-set-variable unused-parameter \
    unused-but-set-parameter type-limits tautological-compare tautological-constant-out-of-range-compare bool-compare \
    constant-logical-operand self-assign div-by-zero overflow integer-overflow shift-overflow shift-negative-value \
    sign-compare array-bounds uninitialized maybe-uninitialized null-dereference null-pointer-arithmetic \
    xor-used-as-pow dangling-pointer aggressive-loop-optimizations";

pub const NUMBERS: [Scalar; 10] = {
    use Scalar::*;
    [I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
};

/// The pieces of a header that `code` needs, and all words of both.
pub fn pieces_for<'a>(code: &'a str, header: &'a str) -> (Vec<String>, HashSet<&'a str>) {
    // The user's text is in strings and comments, and nothing after one on its line needs the prelude.
    let lines = code.lines().filter_map(|line| line.split('"').next()?.split("/*").next());
    let mut used: HashSet<&str> = lines.flat_map(words).collect();
    let mut pieces = Vec::new();
    for piece in header.rsplit("\n\n") {
        if defined_name(piece).is_some_and(|name| used.contains(name)) {
            used.extend(words(piece));
            pieces.insert(0, piece.trim_end().to_owned());
        }
    }
    (pieces, used)
}

/// Everything that `code` needs before it.
pub fn needed_by(code: &str, isa: Isa) -> String {
    let (pieces, used) = pieces_for(code, PIECES);
    let title = format!("/* Written by loopcast ({}). Compile with: {} */", isa.name(), super::C_FLAGS.join(" "));
    let pragmas = SILENCED.split(' ').map(|warning| format!("#pragma GCC diagnostic ignored \"-W{warning}\""));
    let start = [title].into_iter().chain(pragmas).chain(intrinsics_header(&used, isa).map(str::to_owned));
    let sections =
        [start.collect::<Vec<_>>().join("\n"), HOOKS.trim_end().to_owned(), types(&used), maths_prototypes(&used)];
    sections.into_iter().chain(pieces).filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn defined_name(piece: &str) -> Option<&str> {
    let macro_name = piece.split_once("#define ").and_then(|(_, rest)| words(rest).next());
    macro_name.or_else(|| words(piece).find(|word| word.starts_with("lc_")))
}

/// These headers take longer to compile than most units do.
fn intrinsics_header(used: &HashSet<&str>, isa: Isa) -> Option<&'static str> {
    let x86 = || used.iter().any(|word| word.starts_with("_mm") || word.starts_with("_k"));
    match isa {
        Isa::Sse if x86() => Some("#include <smmintrin.h>"),
        Isa::Avx2 | Isa::Avx512 if x86() => Some("#include <immintrin.h>"),
        Isa::Neon if used.iter().any(|word| word.contains('x') && word.ends_with("_t")) => {
            Some("#include <arm_neon.h>")
        }
        _ => None,
    }
}

fn types(used: &HashSet<&str>) -> String {
    let define = |name: &str, base: &str, attribute: &str| {
        format!("typedef {base} {name}{attribute}; typedef {name} {name}_unaligned __attribute__((aligned(1)));")
    };
    let mut lines = vec![define("pointer", "char *", "")];
    for scalar in NUMBERS {
        let (name, bits) = (c_type(scalar), scalar.bits());
        let standard = match scalar {
            Scalar::F32 => "float".to_owned(),
            Scalar::F64 => "double".to_owned(),
            _ => format!("{}int{bits}_t", if scalar.is_signed() { "" } else { "u" }),
        };
        lines.push(define(name, &standard, ""));
        for register in [16, 32, 64].map(|bytes| Register { element: scalar, bytes }) {
            let (vector, size) = (register.to_string(), format!(" __attribute__((vector_size({})))", register.bytes));
            if used.contains(&*vector) {
                lines.push(define(&vector, name, &size));
                lines.extend(used.contains("SHUFFLE").then(|| format!("typedef i{bits} {vector}_picks{size};")));
            }
        }
    }
    lines.join("\n")
}

fn maths_prototypes(used: &HashSet<&str>) -> String {
    let mut lines = Vec::new();
    for function in MathFn::ALL.iter().filter(|function| !function.is_instruction()) {
        for (ty, suffix) in [("float", "f"), ("double", "")] {
            let name = format!("{}{suffix}", function.name());
            if used.contains(&*name) {
                lines.push(format!("{ty} {name}({}) __attribute__((const));", list(vec![ty; function.arity()])));
            }
        }
    }
    lines.join("\n")
}
