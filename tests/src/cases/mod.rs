//! Case files: C functions whose comments give their arguments and what must become of their loops.

mod notation;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use loopcast_compiler::{Definition, Parameter, Shape, Signature, Source};
use loopcast_ir::{Expr, MathMode, Scalar};

use crate::answer::{Answer, Likeness};
use crate::call::{Argument, Call, Layout, Prototype, bits_of, size_of};
use crate::native::{Bench, Executable, REFERENCE_FLAGS, output_of};
use notation::{Formula, Statement, Values};

/// A C file and its cases.
pub struct CaseFile {
    /// Where it is.
    pub path: PathBuf,
    /// The file, as `loopcast run` reads it.
    pub source: Source,
    /// One for each `// inputs:` line.
    pub cases: Vec<Case>,
    text: String,
}

/// One call of a function.
pub struct Case {
    /// The function and its line of inputs.
    pub title: String,
    /// The function.
    pub definition: Definition,
    /// Its type.
    pub prototype: Prototype,
    /// The arguments.
    pub call: Call,
    /// Whether it takes too long to be run in every way.
    pub is_slow: bool,
    /// Its type where `size_t` has 32 bits.
    narrow_prototype: Prototype,
    off_by: u64,
    slack: f64,
}

/// What the comment on a loop demands.
#[derive(Clone, Debug)]
pub struct Demand {
    /// The loop's line.
    pub line: u32,
    /// A verdict, `not parallel`, `lanes` or `threads`.
    pub word: String,
}

/// The files in some folders of the repository.
pub fn files_in(folders: &[&str]) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let entries = folders.iter().flat_map(|folder| root.join(folder).read_dir().expect("the folder is there"));
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.sort();
    files
}

impl CaseFile {
    /// Reads a file, and makes the arguments of its cases.
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
        let source = Source::read(path, &[]).map_err(|error| error.to_string())?;
        let (definitions, mut cases) = (source.definitions(), Vec::new());
        for (number, line) in (1..).zip(text.lines()) {
            let Some(inputs) = line.strip_prefix("// inputs: ") else { continue };
            let definition = definitions.iter().find(|it| it.in_main_file && it.site.line > number);
            let definition = definition.ok_or(format!("no function follows line {number}"))?;
            let signature = source.signature(definition).map_err(|error| error.to_string())?;
            cases.push(Case::new(definition, &signature, inputs).map_err(|error| format!("line {number}: {error}"))?);
        }
        Ok(Self { path: path.to_owned(), source, cases, text })
    }

    /// The functions of the cases, in order.
    pub fn prototypes(&self) -> Vec<Prototype> {
        self.cases.iter().map(|case| case.prototype.clone()).collect()
    }

    /// Compiles the file with a command, and makes a program of it whose entries are its cases.
    pub fn build<'a>(&self, bench: &'a Bench, command: &mut Command) -> Result<Executable<'a>, String> {
        output_of(command.arg("-c").arg(&self.path).arg("-o").arg(bench.path("cases.o")))?;
        let narrow = || self.cases.iter().map(|case| case.narrow_prototype.clone()).collect();
        bench.link("cases", &["cases.o".into()], &if bench.is_narrow { narrow() } else { self.prototypes() }, false)
    }

    /// The C compiler's answer to each case that is wanted, with the case's number.
    pub fn reference(
        &self,
        bench: &Bench,
        wanted: impl Fn(&Case) -> bool,
    ) -> Result<Vec<(usize, &Case, Answer)>, String> {
        let executable = self.build(bench, bench.cc().args(REFERENCE_FLAGS))?;
        let cases = self.cases.iter().enumerate().filter(|(_, case)| wanted(case));
        cases.map(|(number, case)| Ok((number, case, executable.run(number, &[&case.call], &[])?.remove(0)))).collect()
    }

    /// What the comments on loops demand in a maths mode. `for (...) // a, b; fast: c` demands `a` and `b` of exact
    /// maths, and `c` of fast.
    pub fn demands(&self, math: MathMode) -> Vec<Demand> {
        let mut demands = Vec::new();
        for (line, text) in (1..).zip(self.text.lines()) {
            let Some((_, comment)) = text.split_once(" // ").filter(|(code, _)| code.contains("for (")) else {
                continue;
            };
            let (exact, fast) =
                comment.split_once("; fast: ").map_or((comment, None), |(exact, fast)| (exact, Some(fast)));
            // What is parallel stays so under fast maths; what is not may become so.
            let inherited = Some(exact).filter(|exact| exact.starts_with("parallel") || exact.starts_with("reduction"));
            let words = if math == MathMode::Exact { Some(exact) } else { fast.or(inherited) };
            demands.extend(
                words.into_iter().flat_map(|words| words.split(", ")).map(|word| Demand { line, word: word.into() }),
            );
        }
        demands
    }
}

/// The number of elements that a parameter is declared with.
fn declared_length(parameter: &Parameter, signature: &Signature, values: &Values) -> Result<usize, String> {
    let numbers: Vec<_> =
        signature.parameters.iter().map(|it| values.number(&it.name).map(|value| value as i64)).collect();
    let Shape::Array(dimensions) = &parameter.shape else { return Ok(1) };
    let lengths = dimensions.iter().map(|dimension| Some(dimension.evaluate(&numbers)?.max(0) as usize));
    lengths.product::<Option<usize>>().ok_or_else(|| format!("the length of `{}` is not known", parameter.name))
}

fn encode(ty: Scalar, value: f64) -> u64 {
    bits_of(&if ty.is_float() { Expr::float(ty, value) } else { Expr::int(ty, value as i64) })
}

impl Case {
    fn new(definition: &Definition, signature: &Signature, inputs: &str) -> Result<Self, String> {
        let (mut values, mut aliases) = (Values::new(), HashMap::new());
        for statement in notation::parse(inputs)? {
            match statement {
                Statement::Alias(name, other, at) => _ = aliases.insert(name, (other, values.evaluate(&at, 0)? as u64)),
                Statement::Set(Formula::Name(name), value) => {
                    let parameter = signature.parameters.iter().find(|it| it.name == name);
                    values.fill(
                        &name,
                        parameter.map_or(Ok(1), |it| declared_length(it, signature, &values))?,
                        &value,
                    )?;
                }
                Statement::Set(Formula::Call(name, length), value) => {
                    let length = values.evaluate(&length[0], 0)?;
                    values.fill(&name, length as usize, &value)?;
                }
                Statement::Set(Formula::Element(name, at), value) => {
                    let at = values.evaluate(&at, 0)?;
                    values.set(&name, at as usize, &value)?;
                }
                Statement::Set(Formula::Number(number), _) => return Err(format!("{number} cannot be set")),
            }
        }
        let call = Self::call(signature, &mut values, &aliases)?;
        let (parameters, setting) =
            (call.arguments.iter().map(|it| it.ty).collect(), |name| values.number(name).unwrap_or(0.0));
        let prototype = Prototype { name: signature.name.clone(), parameters, result: signature.result };
        let mut narrow_prototype = prototype.clone();
        for (ty, parameter) in narrow_prototype.parameters.iter_mut().zip(&signature.parameters) {
            if *ty == Scalar::U64 && parameter.text.contains("size_t ") {
                *ty = Scalar::U32;
            }
        }
        Ok(Self {
            title: format!("{} ({inputs})", signature.name),
            definition: definition.clone(),
            prototype,
            narrow_prototype,
            call,
            is_slow: setting("slow") != 0.0,
            off_by: setting("off_by") as u64,
            slack: setting("slack"),
        })
    }

    fn call(
        signature: &Signature,
        values: &mut Values,
        aliases: &HashMap<String, (String, u64)>,
    ) -> Result<Call, String> {
        let mut call = Call::default();
        for parameter @ Parameter { name, element, .. } in &signature.parameters {
            if parameter.shape == Shape::Number || aliases.contains_key(name) {
                continue;
            }
            if !values.named.contains_key(name) {
                let formula = match (parameter.is_const, element.is_float()) {
                    (false, _) => Formula::Number(0.0),
                    (true, true) => Formula::Name("uniform".into()),
                    (true, false) => Formula::Call("below".into(), vec![Formula::Number(256.0)]),
                };
                values.fill(name, declared_length(parameter, signature, values)?, &formula)?;
            }
            let (layout, numbers) = (Layout::of([*element]), &values.named[name]);
            call.allocate(name, layout.clone(), layout.encode(numbers.len(), |at, ty| encode(ty, numbers[at])), true);
        }
        for Parameter { name, element, shape, .. } in &signature.parameters {
            let (home, at) = aliases.get(name).map_or((name, 0), |(home, at)| (home, at * size_of(*element) as u64));
            let (ty, bits, bytes) = match (call.allocations.iter().find(|it| it.name == *home), values.number(name)) {
                (Some(home), _) => (Scalar::Ptr, home.address + at, home.bytes.len() as u64 - at),
                (None, Some(number)) if *shape == Shape::Number => (*element, encode(*element, number), 0),
                _ => return Err(format!("`{home}` has no value")),
            };
            call.arguments.push(Argument { name: name.clone(), ty, bits, bytes });
        }
        Ok(call)
    }

    /// How close an answer must be to the C compiler's.
    pub fn likeness(&self, math: MathMode) -> Likeness {
        if math == MathMode::Exact {
            Likeness::Bits
        } else {
            Likeness::Close { off_by: self.off_by, slack: self.slack }
        }
    }

    /// Whether some arrays share memory.
    pub fn overlaps(&self) -> bool {
        self.call.arguments.iter().filter(|it| it.ty == Scalar::Ptr).count() > self.call.allocations.len()
    }
}
