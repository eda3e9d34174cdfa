//! The generated code, for people to read or build.

use std::collections::BTreeSet;

use loopcast_codegen::Parcel;
use loopcast_codegen::gpu::{self, Dialect, Profile, Situation};
use loopcast_front::Checks;
use loopcast_front::Definition;
use loopcast_ir::{Expr, Function, MathMode, Scalar, Var, evaluate};
use loopcast_runtime::NATIVE_FLAGS;

use crate::generate::{self, guarded};
use crate::source::{FRONT, nests_with_helpers};
use crate::{Error, Source};

/// What keeps the answer the same under the flags that people usually build with.
const PROLOGUE: &str = r#"#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifdef __FAST_MATH__
#error "build this file without -ffast-math; `loopcast emit --math fast` does that job"
#endif
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off", "wrapv", "no-strict-aliasing")
#endif
"#;

const RESERVED: &str = "asm auto break case char const continue default defined do double else enum extern float for \
    goto if inline int long register restrict return short signed sizeof static struct switch typedef typeof union \
    unsigned void volatile while";

/// A call in which every number is 100, and every array is separate and fills one texture.
fn small_call(parcel: &Parcel, launch: usize) -> gpu::Call {
    const SIZE: i64 = 100;
    let variables = &parcel.terms[launch].inputs;
    let value = |var: &Var| match var.ty.scalar {
        Scalar::Ptr => u64::from(var.id + 1) << 32,
        scalar => evaluate(&Expr::int(scalar, SIZE), &|_| None).unwrap_or(0),
    };
    let bound = |expr: &Expr| evaluate(expr, &|var| Some(value(&var))).map(|bits| bits as i64);
    let range = parcel.root(launch).and_then(|root| Some(bound(&root.start)?..bound(&root.end)?));
    let views = (0..variables.len()).filter(|&input| variables[input].ty.scalar == Scalar::Ptr);
    let binding =
        |(allocation, input)| gpu::Binding { input, allocation, bytes: loopcast_shaders::PAGE_BYTES, origin: 0 };
    gpu::Call {
        inputs: variables.iter().map(value).collect(),
        range: range.filter(|range| !range.is_empty()).unwrap_or(0..SIZE),
        bindings: views.enumerate().map(binding).collect(),
    }
}

impl Source {
    /// A function's IR as it is printed as C, or with `every_pass`, after each step that changes it.
    pub fn emit_ir(&self, definition: &Definition, math: MathMode, every_pass: bool) -> Result<String, Error> {
        let functions = match guarded(FRONT, || self.unit.whole(definition, Checks::Off))? {
            Ok(function) => vec![function],
            Err(refusal) => match self.nests(definition, Checks::Off)? {
                nests if nests.is_empty() => return Ok(format!("// `{}` has no IR: {refusal}\n", definition.name)),
                nests => nests.into_iter().map(|nest| nest.function).collect(),
            },
        };
        let mut text = String::new();
        for function in &functions {
            let mut last = String::new();
            let mut watch = |pass: &str, function: &Function| {
                if every_pass {
                    let now = function.to_string();
                    text += &if now == last {
                        format!("// {pass}: no change\n")
                    } else {
                        format!("// after {pass}\n{now}\n")
                    };
                    last = now;
                }
            };
            watch("the front end", function);
            let plan = generate::plan(function, math)?;
            watch("analysis", &plan.host);
            let lowered = generate::lower(&plan, self.isa, &mut watch)?;
            if !every_pass {
                text += &lowered.function.to_string();
            }
        }
        Ok(text)
    }

    /// The kernels of each launch of a function, for a usual card and long loops. A comment says why a launch has none.
    pub fn emit_kernels(&self, definition: &Definition, math: MathMode, dialect: Dialect) -> Result<String, Error> {
        let profile = Profile::typical(dialect);
        self.emit_launches(definition, math, |parcel, launch| match gpu::refusal(parcel, launch, &profile) {
            Some(reason) => Err(reason),
            None => gpu::lower(parcel, launch, &profile, &Situation::typical()).map(|program| program.source),
        })
    }

    /// The fragment shaders of a function's launches, as they are for small sizes.
    pub fn emit_shaders(&self, definition: &Definition, math: MathMode) -> Result<String, Error> {
        self.emit_launches(definition, math, |parcel, launch| {
            let (script, _) = loopcast_shaders::Nest::new(parcel, launch)?.script(&small_call(parcel, launch))?;
            let mut shaders: Vec<&str> = Vec::new();
            for draw in script.draws() {
                shaders.extend((!shaders.contains(&&*draw.shader)).then_some(&*draw.shader));
            }
            Ok(shaders.join("\n"))
        })
    }

    fn emit_launches(
        &self,
        definition: &Definition,
        math: MathMode,
        lower: impl Fn(&Parcel, usize) -> Result<String, String>,
    ) -> Result<String, Error> {
        let mut units = Vec::new();
        for nest in self.nests(definition, Checks::Off)? {
            let parcel = Parcel::new(generate::plan(&nest.function, math)?);
            for (launch, root) in (0..parcel.terms.len()).filter_map(|launch| Some((launch, parcel.root(launch)?))) {
                let line = root.origin.0.as_ref().map_or(0, |site| site.line);
                units.push(match guarded("code generation", || lower(&parcel, launch))? {
                    Ok(source) => format!("// The loop at line {line}\n{source}"),
                    Err(reason) => format!("// The loop at line {line} stays on the CPU: {reason}\n"),
                });
            }
        }
        Ok(if units.is_empty() { format!("// `{}` has no launch\n", definition.name) } else { units.join("\n") })
    }

    /// One C file that takes the source file's place: its code with the loop nests of a function cut out, the tuned
    /// code for them, and the runtime. For another language, it is the tuned code alone.
    pub fn emit_c(&self, definition: &Definition, math: MathMode) -> Result<Vec<u8>, Error> {
        let Some(unit) = self.as_c() else {
            let nests = self.nests(definition, Checks::On)?.into_iter().enumerate();
            let functions = nests.map(|(number, it)| Function { name: format!("loopcast_{number}"), ..it.function });
            return Ok(generate::generate(&Vec::from_iter(functions), self.isa, math)?.c.into());
        };
        let nests = nests_with_helpers(self.outline_c(unit, Checks::Off)?, definition);
        let functions: Vec<_> = nests.iter().map(|nest| nest.function.clone()).collect();
        let generated = generate::generate(&functions, self.isa, math)?.c;
        let (own, system) = with_includes(&guarded(FRONT, || unit.rewrite(&nests))?);
        // The generated code has the hooks' header already.
        let runtime = loopcast_runtime::program_source().replace(loopcast_codegen::HOOKS, "");
        let ours: Vec<_> =
            generated.lines().chain(runtime.lines()).filter(|line| !line.starts_with("#line ")).collect();

        // The user's code, ours and the system's headers now share one scope. What follows the user's code takes other
        // names: our own, and any word of the user's, such as `signal`, that a header of ours might declare.
        let mut shared = words(&own);
        let code = bare_code(&ours);
        let (system, used) = (words(&system), words(code.as_bytes()));
        shared.retain(|word| !system.contains(word) && !used.contains(word));
        let definitions = self.definitions();
        shared.extend(definitions.iter().map(|it| it.name.as_str()));
        shared.extend(ours.iter().filter_map(|line| declared_name(line)));
        shared.extend(ours.iter().filter(|line| line.starts_with("enum {")).flat_map(|line| words(line.as_bytes())));
        shared.extend(functions.iter().map(|function| function.name.as_str()));
        let renames: String = shared.iter().map(|name| format!("#define {name} own_{name}\n")).collect();
        // A nest's two declarations spell its types differently, so only the assembler may know that they are one.
        let links =
            functions.iter().map(|Function { name, .. }| format!("#pragma redefine_extname {name} own_{name}\n"));

        let flags = format!("-O2 {} -fwrapv -fno-strict-aliasing -fno-builtin -pthread -lm", NATIVE_FLAGS.join(" "));
        let heading = format!("/* Generated by loopcast for {}. Build it with\n   {flags} */\n", self.isa.name());
        let before = heading + PROLOGUE + &links.collect::<String>() + "\n";
        Ok([before.as_bytes(), &own, format!("\n{renames}\n{}\n", ours.join("\n")).as_bytes()].concat())
    }
}

/// Our C without its comments and `#include` lines.
fn bare_code(lines: &[&str]) -> String {
    let text: String =
        lines.iter().filter(|line| !line.starts_with("#include")).flat_map(|line| [line, "\n"]).collect();
    text.split("/*").map(|part| part.split_once("*/").map_or(part, |(_, code)| code)).collect()
}

/// The words of some C that a program may use as names.
fn words(text: &[u8]) -> BTreeSet<&str> {
    let all = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').flat_map(str::from_utf8);
    let reserved: Vec<_> = RESERVED.split(' ').collect();
    all.filter(|word| word.starts_with(char::is_alphabetic) && !reserved.contains(word)).collect()
}

/// Preprocessed text with the system's headers folded back into `#include` lines and no line markers, and the text of
/// those headers.
fn with_includes(text: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut kept, mut folded) = (Vec::new(), Vec::new());
    // How deep in system headers a line is, and whether it is in the compiler's own preamble.
    let (mut depth, mut in_preamble) = (0_u32, false);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let marker = line.strip_prefix(b"# ").filter(|rest| rest.first().is_some_and(u8::is_ascii_digit));
        let Some(marker) = marker.map(String::from_utf8_lossy) else {
            if !line.trim_ascii().is_empty() {
                if depth == 0 { &mut kept } else { &mut folded }.extend(line);
            }
            continue;
        };
        let (file, flags) = marker.split_once('"').and_then(|(_, rest)| rest.rsplit_once('"')).unwrap_or_default();
        if flags.contains('1') && (depth > 0 || flags.contains('3')) {
            if depth == 0 && !in_preamble && !file.starts_with('<') {
                kept.extend(format!("#include <{}>\n", header_name(file)).bytes());
            }
            depth += 1;
        } else if flags.contains('2') {
            depth = depth.saturating_sub(1);
        }
        if depth == 0 {
            in_preamble = file.starts_with('<');
        }
    }
    (kept, folded)
}

/// How a system header is named in an `#include`.
fn header_name(path: &str) -> &str {
    let name = path.rsplit_once("/include/").map_or(path, |(_, name)| name);
    name.split_once('/').filter(|(folder, _)| folder.contains("-linux-")).map_or(name, |(_, name)| name)
}

/// The file-scope name that a line of our C declares, if any.
fn declared_name(line: &str) -> Option<&str> {
    let declaration = ["static ", "typedef ", "} "].iter().find_map(|start| line.strip_prefix(start))?;
    let before = declaration[..declaration.find(['(', '=', ';', '['])?].trim_end_matches("__attribute__");
    let name = before
        .trim_end()
        .rsplit_once([' ', '*'])
        .map_or(line.starts_with('}').then_some(before), |(_, name)| Some(name));
    name.filter(|name| name.starts_with(|c: char| c.is_ascii_lowercase()))
}
