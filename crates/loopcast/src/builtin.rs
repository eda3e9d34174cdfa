//! Kernels that go by a name.

use loopcast_compiler::Scalar;

use crate::registry::Named;
use crate::{Error, ErrorKind, Function, Math, Result};

/// One built-in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuiltinInfo {
    /// What [`Function::builtin`] takes, such as `add_i32`.
    pub name: String,
    /// What it works out.
    pub summary: String,
    /// The C type that it returns.
    pub result: String,
    /// Its parameters, as C declares them.
    pub parameters: Vec<String>,
    /// The kinds of device that have a tuned definition of it.
    pub tuned_for: Vec<String>,
    /// Its id, if accelerators may have it.
    pub id: Option<u64>,
}

impl Function {
    /// Loads a built-in, which needs no C compiler, or a kernel that `LOOPCAST_KERNELS` registers. All of it is checked.
    pub fn builtin(name: &str, math: Math) -> Result<Self> {
        let unknown =
            || Error::new(ErrorKind::Usage, format!("there is no built-in `{name}`; see `loopcast builtins`"));
        let named = Named::find(name)?.ok_or_else(unknown)?;
        // SAFETY: the module is generated code throughout, and both come from the same source.
        unsafe { crate::function::load(&named.compile(math.mode())?, &named.signature()?) }
    }

    /// Lists the built-ins, and then the registered kernels. It fails only if one of those is wrong.
    pub fn builtins() -> Result<Vec<BuiltinInfo>> {
        let describe = |named: Named| {
            let signature = named.signature()?;
            Ok(BuiltinInfo {
                name: named.name().into(),
                summary: named.summary().into(),
                result: signature.result.map_or("void", c_name).into(),
                parameters: signature.parameters.into_iter().map(|parameter| parameter.text).collect(),
                tuned_for: named.tuned_for().into_iter().map(String::from).collect(),
                id: named.id(),
            })
        };
        Named::all()?.map(describe).collect()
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
