//! A source file, changed so that each nest first tries its native version. No line moves, and no variable changes its slot.

use std::collections::BTreeSet;

use loopcast_ir::{Scalar, Var};
use loopcast_portable::LEAST_CYCLES;

use super::estimate;
use super::native::Taken;
use crate::lower::{Call, Input, Output};
use crate::tree::{Span, Type, Unit};

const SUPPORT: &str = include_str!("Support.java.in");
/// What it takes to hold one row still.
const ROW_CYCLES: f64 = 400.0;

/// New text for a file.
pub struct Rewritten {
    pub text: String,
    /// Where each insertion was made, its length, and the number of its nest; in order.
    insertions: Vec<(usize, usize, usize)>,
}

impl Rewritten {
    /// Each nest comes with its number in the library.
    pub fn new(unit: &Unit, nests: &[(usize, &Taken)]) -> Self {
        let (class, mut edits, mut initialised) = (unit.support_class(), Vec::new(), BTreeSet::new());
        for &(number, Taken { call, .. }) in nests {
            edits.extend([
                (call.span.start, opening(&class, number, call), number),
                (call.span.end, "}".into(), number),
            ]);
            for variable in call.bare.iter().filter(|id| initialised.insert(**id)).map(|id| &unit.variables[*id]) {
                let zero = match variable.ty {
                    Type::Number(Scalar::Bool) => "false",
                    Type::Number(_) => "0",
                    _ => "null",
                };
                // A declaration ends with its comma or semicolon.
                edits.extend(variable.declaration.map(|it| (it.end - 1, format!("={zero}"), number)));
            }
        }
        edits.sort_by_key(|(at, text, _)| (*at, text != "}"));
        let (mut text, mut done) = (String::new(), 0);
        for (at, inserted, _) in &edits {
            text += &(unit.source(Span { start: std::mem::replace(&mut done, *at), end: *at }) + inserted);
        }
        text += unit.source(Span { start: done, end: unit.text.units.len() }).trim_end_matches('\u{1a}');
        let methods: String = nests.iter().map(|(number, nest)| method(&class, *number, nest)).collect();
        text += &SUPPORT.replace("SUPPORT", &class).replace("\nMETHODS", &format!("\n{methods}"));
        Self {
            text,
            insertions: edits.into_iter().map(|(at, text, number)| (at, text.encode_utf16().count(), number)).collect(),
        }
    }

    /// For a position in the new text, the nest whose insertion it is in, or else the position in the old text.
    pub fn origin(&self, mut position: usize) -> Result<usize, usize> {
        for &(at, length, number) in self.insertions.iter() {
            match position.checked_sub(at) {
                None => break,
                Some(into) if into < length => return Ok(number),
                Some(_) => position -= length,
            }
        }
        Err(position)
    }
}

fn result(ty: Type, place: usize) -> String {
    match ty {
        Type::Number(Scalar::Bool) => format!("(byte) $ran.numbers[{place}] != 0"),
        Type::Number(Scalar::F32) => format!("$ran.single({place})"),
        Type::Number(Scalar::F64) => format!("$ran.wide({place})"),
        Type::Number(_) => format!("({}) $ran.numbers[{place}]", ty.spelt()),
        _ => format!("({}) $ran.array({place})", ty.spelt()),
    }
}

/// What goes before a loop. A brace follows the loop.
fn opening(class: &str, number: usize, call: &Call) -> String {
    let arguments = Vec::from_iter(call.inputs.iter().map(|it| it.source.as_str())).join(", ");
    let guards: String = call.guards.iter().map(|it| format!("!({it}) ? null : ")).collect();
    let is_number = |it: &&Input| matches!(it.ty, Type::Number(_));
    let (mut after, mut place, mut returned) =
        (String::new(), call.inputs.iter().filter(is_number).count(), String::new());
    for output in &call.outputs {
        match output {
            Output::Assigned(position) => {
                let Input { source, ty, is_field, .. } = &call.inputs[*position];
                // Another thread may have set a field that the loop has left alone.
                after += &match ty {
                    _ if !is_field => String::new(),
                    Type::Number(it) => format!("if ($ran.differs({place}, {position}, {})) ", it.bits().max(8)),
                    _ => format!(
                        "if ($ran.array({place}) != $ran.arrays[{}]) ",
                        position - call.inputs.iter().filter(is_number).count()
                    ),
                };
                after += &format!("{source} = {}; ", result(*ty, place));
                place += usize::from(!matches!(ty, Type::Number(_)));
            }
            Output::Returned(ty) => returned = format!("return {};", result(*ty, place)),
            Output::Exit(statements) => {
                let taken = result(Type::Number(Scalar::I32), place);
                after.extend(
                    statements
                        .iter()
                        .zip(1..)
                        .map(|(it, count)| format!("if ({taken} == {count}) {} ", it.as_ref().unwrap_or(&returned))),
                );
            }
        }
        place += 1;
    }
    let end =
        if call.completes { format!("break $loop{number};") } else { "throw new java.lang.AssertionError();".into() };
    format!(
        "$loop{number}: {{ {{ {class} $ran = {guards}{class}.nest{number}({arguments}); if ($ran != null) {{ {after}{end} }} }} "
    )
}

/// The method of the support class that runs a nest, or gives null.
fn method(class: &str, number: usize, Taken { call, versions }: &Taken) -> String {
    let inputs = || call.inputs.iter().zip((0..).map(|place| format!("a{place}")));
    let is_number = |(input, _): &(&Input, String)| matches!(input.ty, Type::Number(_));
    let parameters = Vec::from_iter(inputs().map(|(input, name)| format!("{} {name}", input.ty.spelt()))).join(", ");
    let length = |name: &str| format!("({name} == null ? 0.0 : {name}.length)");
    let name_of = |var: Var| {
        let (input, name) = inputs().find(|(input, _)| input.parameters.contains(&var))?;
        match (input.ty, input.parameters.iter().position(|it| *it == var)?) {
            (Type::Number(Scalar::Bool), _) => Some(format!("({name} ? 1.0 : 0.0)")),
            (Type::Number(_), _) => Some(format!("((double) {name})")),
            (_, 1) => Some(length(&name)),
            (_, 2) => {
                Some(format!("({} == 0 ? 0.0 : {})", length(&name), length(&format!("{name}[{name}.length / 2]"))))
            }
            _ => None,
        }
    };
    let rows = inputs().filter(|(input, _)| matches!(input.ty, Type::Rows(_)));
    let least: String = rows.map(|(_, name)| format!(" + {ROW_CYCLES} * {}", length(&name))).collect();
    let work = versions[0].preflight.work.as_ref().and_then(|work| estimate::in_java(work, &name_of));
    let refusal =
        work.map(|work| format!("if (!IS_FORCED && {work} < {LEAST_CYCLES}{least}) return null; ")).unwrap_or_default();

    let bits = |(input, name): (&Input, String)| match input.ty {
        Type::Number(Scalar::Bool) => format!("{name} ? 1 : 0, "),
        Type::Number(Scalar::F32) => format!("java.lang.Float.floatToRawIntBits({name}), "),
        Type::Number(Scalar::F64) => format!("java.lang.Double.doubleToRawLongBits({name}), "),
        _ => format!("{name}, "),
    };
    let numbers =
        inputs().filter(is_number).map(bits).collect::<String>() + &"0, ".repeat(versions[0].function.results.len());
    let arrays: String = inputs().filter(|it| !is_number(it)).map(bits).collect();
    format!(
        "    static {class} nest{number}({parameters}) {{ {refusal}return call({number}, new long[] {{{numbers}}}, new java.lang.Object[] {{{arrays}}}); }}\n"
    )
}
