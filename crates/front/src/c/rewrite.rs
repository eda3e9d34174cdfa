//! Puts calls of generated functions into the preprocessed source.

use std::collections::BTreeSet;
use std::sync::Arc;

use loopcast_ir::Site;

use super::holds::{HOLD, Holds, SETTLE};
use super::tokens::Span;
use super::{Nest, Unit};

/// What the code around a nest does with one of its results.
#[derive(Clone, Debug)]
pub enum Outgoing {
    Local(String),
    /// Stored only if it has changed, as other threads may be using it.
    Static(String),
    /// Whether the nest ended in a `return`.
    Returned,
    ReturnValue,
}

/// How the code around a nest calls it.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub span: Span,
    /// A C expression for each parameter.
    pub arguments: Vec<String>,
    pub results: Vec<Outgoing>,
    /// C conditions without which the function is not called, such as those on the layout of structs.
    pub conditions: Vec<String>,
    /// The tokens that follow declarations without a value, of variables that may be passed in before they have one.
    pub initializer_gaps: Vec<usize>,
    /// Whether the code after the nest can be reached from it.
    pub completes: bool,
    /// The loops that OpenMP shares among threads where the original runs.
    pub threaded: Vec<Arc<Site>>,
}

pub fn source(unit: &Unit, nests: &[&Nest], holds: Holds) -> Vec<u8> {
    let tokens = &unit.tokens;
    // Right after the token before, so that a pragma such as `GCC unroll` stays with its loop.
    let before = |start: usize, code: String| {
        let offset = tokens.list[start - 1].end;
        let marker = |at: usize, is_system: bool| {
            let (line, flag) = (format!("\n# {} ", tokens.list[at].line), if is_system { " 3\n" } else { "\n" });
            [line.as_bytes(), &tokens.file(at).quoted, flag.as_bytes()].concat()
        };
        // Compilers give no warnings about a system header.
        let parts = [
            marker(start, true),
            code.into_bytes(),
            marker(start - 1, tokens.file(start - 1).is_system),
            vec![b' '; tokens.column(offset) - 1],
        ];
        (offset, parts.concat())
    };
    // The sort keeps this order at each place: a nest ends, holds and settles are made, and a nest begins.
    let mut insertions: Vec<_> =
        nests.iter().map(|nest| (tokens.list[nest.call.span.end - 1].end, b"}}".to_vec())).collect();
    insertions.extend(holds.insertions.into_iter().map(|(at, code)| before(at, code)));
    for nest in nests {
        let start = nest.call.span.start;
        insertions.push(before(start, opening(unit, nest, holds.nests.get(&start).map(String::as_str))));
    }
    // To pass a variable that has no value yet is undefined, even if the nest then only sets it.
    let gaps: BTreeSet<_> = nests.iter().flat_map(|nest| &nest.call.initializer_gaps).collect();
    insertions.extend(gaps.into_iter().map(|&at| (tokens.list[at].start, b" = 0".to_vec())));
    insertions.sort_by_key(|(offset, _)| *offset);

    let (mut text, mut copied) = (Vec::new(), 0);
    for (offset, insertion) in insertions.into_iter().chain([(unit.length, Vec::new())]) {
        text.extend(&tokens.text[copied..offset]);
        text.extend(insertion);
        copied = offset;
    }
    text
}

/// `{ declarations if (generated(...)) { results } else {`
///
/// A nest that runs in a hold has `before_return`.
fn opening(unit: &Unit, nest: &Nest, before_return: Option<&str>) -> String {
    let (function, call, name) = (&nest.function, &nest.call, &nest.function.name);
    let mut types: Vec<_> = function.parameters.iter().map(|&var| var.ty.scalar.c_name().to_owned()).collect();
    let mut arguments = call.arguments.clone();
    let (mut declarations, mut copies) = (String::new(), String::new());
    let (mut returned, mut value) = (None, String::new());
    for (number, (outgoing, &var)) in call.results.iter().zip(&function.results).enumerate() {
        let (ty, result) = (var.ty.scalar.c_name(), format!("{name}_result{number}"));
        types.push(format!("{ty} *"));
        arguments.push(format!("&{result}"));
        declarations += &format!("{ty} {result}; ");
        match outgoing {
            Outgoing::Local(variable) => copies += &format!("{variable} = {result}; "),
            Outgoing::Static(variable) if function.parameters.contains(&var) => {
                declarations += &format!("{ty} {result}_old = ({ty}){variable}; ");
                copies += &format!(
                    "if (__builtin_memcmp(&{result}, &{result}_old, sizeof {result})) {variable} = {result}; "
                );
                for (argument, _) in arguments.iter_mut().zip(&function.parameters).filter(|it| *it.1 == var) {
                    *argument = format!("{result}_old");
                }
            }
            Outgoing::Static(variable) => copies += &format!("{variable} = {result}; "),
            Outgoing::Returned => returned = Some(result),
            Outgoing::ReturnValue => value = result,
        }
    }
    // The compiler must see that control goes no further, or it would warn of a missing `return`.
    let leave = format!("{{ {}return {value}; }}", before_return.unwrap_or_default());
    let ending = match (returned, call.completes) {
        (Some(flag), true) => format!("if ({flag}) {leave}"),
        (Some(_), false) => leave,
        (None, true) => String::new(),
        (None, false) => "__builtin_unreachable();".to_owned(),
    };
    // Flags such as `-fpack-struct` and `-fshort-enums` change types without defining a macro.
    let usual = format!(
        "sizeof(struct {{ char c; double d; }}) == {} && sizeof(enum {{ {name}_probe }}) == 4 && sizeof 1.0 == 8",
        unit.target.wide_alignment + 8
    );
    let conditions = [&[usual], &call.conditions[..]].concat().join(" && ");
    let (types, arguments) =
        (if types.is_empty() { "void".to_owned() } else { types.join(", ") }, arguments.join(", "));
    let test = match before_return {
        // A nest that declines settles by itself.
        Some(_) => format!("{conditions} ? ({HOLD}, {name}({arguments})) : ({SETTLE}, 0)"),
        None => format!("{conditions} && {name}({arguments})"),
    };
    format!(
        "{{ extern __attribute__((__visibility__(\"hidden\"))) int {name}({types}); {declarations}\
         if ({test}) {{ {copies}{ending} }} else {{"
    )
}
