//! The kernels that come with the library.

use loopcast_builtins::{Builtin, IMAGE};
use loopcast_compiler::{Compiled, Entries, MathMode, Scalar};

use crate::{Error, ErrorKind, Function, Math, Result};

/// One built-in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuiltinInfo {
    /// What [`Function::builtin`] takes, such as `add_i32`.
    pub name: String,
    /// What it works out.
    pub summary: &'static str,
    /// The C type that it returns.
    pub result: &'static str,
    /// Its parameters, as C declares them.
    pub parameters: Vec<String>,
    /// The kinds of device that have a tuned definition of it.
    pub tuned_for: Vec<&'static str>,
}

impl Function {
    /// Loads a built-in, which needs no C compiler. All of it is checked.
    pub fn builtin(name: &str, math: Math) -> Result<Self> {
        let unknown =
            || Error::new(ErrorKind::Usage, format!("there is no built-in `{name}`; see `loopcast builtins`"));
        let builtin = Builtin::named(name).ok_or_else(unknown)?;
        // SAFETY: the module is generated code throughout, and both come from the same source.
        unsafe { crate::function::load(&compiled_builtin(&builtin, math.mode()), &builtin.signature()) }
    }

    /// Lists the built-ins.
    pub fn builtins() -> Vec<BuiltinInfo> {
        let describe = |builtin: Builtin| {
            let signature = builtin.signature();
            BuiltinInfo {
                summary: builtin.summary,
                result: signature.result.map_or("void", c_name),
                parameters: signature.parameters.into_iter().map(|parameter| parameter.text).collect(),
                tuned_for: builtin.tuned().map(|(kind, _)| kind).collect(),
                name: builtin.name,
            }
        };
        Builtin::all().map(describe).collect()
    }
}

fn c_name(result: Scalar) -> &'static str {
    match result {
        Scalar::U8 => "uint8_t",
        Scalar::I32 => "int",
        Scalar::I64 => "int64_t",
        Scalar::F32 => "float",
        _ => unreachable!("no built-in returns {result}"),
    }
}

/// A built-in's machine code.
pub fn compiled_builtin(builtin: &Builtin, math: MathMode) -> Compiled {
    let tuned = builtin.tuned().map(|(kind, function)| (kind, builtin.entry(function, math))).collect();
    Compiled::ahead_of_time(IMAGE, Entries { plain: builtin.entry(&builtin.name, math), tuned }, builtin.writes(), math)
}
