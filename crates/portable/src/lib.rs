//! Ahead-of-time code for programs that keep their original loops to fall back on, as Java's and Rust's do.
//!
//! For each function `f`, a library exports `f_entry` and `f_preflight`, which take a frame as [`glue::generated_entry`] reads it.
//! The first runs the best code that the processor has the instructions for. [`IS_SUPPORTED`] says whether there is any.

use std::collections::BTreeSet;

use loopcast_analysis::Plan;
pub use loopcast_analysis::{Forecast, Preflight};
use loopcast_codegen::{C_FLAGS, Isa};
use loopcast_generate::levels::{self, Level};
use loopcast_generate::{self as generate, InternalError, glue};
use loopcast_ir::{Function, MathMode, Var, in_parallel};
use loopcast_toolchain::{Key, Macros, Toolchain};

/// The exported `int (void *unused)`.
pub const IS_SUPPORTED: &str = "loopcast_is_supported";

/// Below this many cycles, the original loop ends before a call would have begun.
pub const LEAST_CYCLES: f64 = 1500.0;

/// Each unit pays once for the headers of intrinsics.
const FUNCTIONS_IN_A_UNIT: usize = 6;

/// Why there is no library.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A variable of the environment is wrong.
    #[error("{0}")]
    Setting(String),
    /// The C compiler is absent, or failed.
    #[error(transparent)]
    Toolchain(#[from] loopcast_toolchain::Error),
    /// A bug in loopcast.
    #[error(transparent)]
    Internal(#[from] InternalError),
}

/// A function with checks, and what analysis makes of it.
pub struct Planned {
    /// The function.
    pub function: Function,
    /// Its launches.
    pub plan: Plan,
    /// What its callers ask first.
    pub preflight: Preflight,
}

impl Planned {
    /// `constants` are pointer parameters to memory that nothing changes during a call.
    pub fn new(function: Function, constants: &BTreeSet<Var>, math: MathMode) -> Result<Self, InternalError> {
        let plan = generate::plan(&function, math)?;
        let preflight = generate::guarded("analysis", || loopcast_analysis::preflight(&function, constants))?;
        Ok(Self { function, plan, preflight })
    }
}

/// A C unit that comes with the functions, and its flags.
pub type Companion = (String, Vec<String>);

/// Builds libraries for the C compiler's target.
pub struct Builder {
    /// The C compiler and the cache.
    pub toolchain: Toolchain,
    /// What the compiler predefines.
    pub macros: Macros,
    levels: Vec<Level>,
}

impl Builder {
    /// Follows `LOOPCAST_CC`, `LOOPCAST_CACHE` and `LOOPCAST_VECTORS`.
    pub fn from_env() -> Result<Self, Error> {
        let toolchain = Toolchain::from_env()?;
        let macros = toolchain.macros(&[] as &[&str])?;
        let levels = match macros.defined("__x86_64__") {
            true => levels::named().map_err(Error::Setting)?.unwrap_or_else(levels::nearby),
            false => vec![Level::only(Isa::from_macros(|name| macros.defined(name)))],
        };
        Ok(Self { levels, toolchain, macros })
    }

    /// The best instructions that it builds for.
    pub fn isa(&self) -> Isa {
        self.levels[0].isa
    }

    /// A key for whatever follows from some functions.
    pub fn key<'a>(&self, functions: impl IntoIterator<Item = &'a Function>, math: MathMode) -> Key {
        let key = self.toolchain.compiler.key("portable").with_this_build().with(format!("{:?} {math:?}", self.levels));
        functions.into_iter().fold(key, |key, function| key.with(serde_json::to_vec(function).unwrap_or_default()))
    }

    /// A shared library of functions that have one maths mode. One of the companions has the runtime.
    pub fn library(&self, functions: &[&Planned], companions: &[Companion]) -> Result<Vec<u8>, Error> {
        type Work<'a> = Box<dyn Fn() -> Result<Companion, InternalError> + Send + Sync + 'a>;
        let mut units: Vec<Work> = Vec::new();
        for level in &self.levels {
            units
                .extend(functions.chunks(FUNCTIONS_IN_A_UNIT).map(|part| Box::new(|| tuned_unit(part, level)) as Work));
        }
        units.push(Box::new(|| self.common_unit(functions)));
        units.extend(companions.iter().map(|companion| Box::new(|| Ok(companion.clone())) as Work));
        let compile = |unit: &Work| {
            let (text, flags) = unit()?;
            Ok::<_, Error>(self.toolchain.library_part(text, &flags)?)
        };
        Ok(self.toolchain.link_library(&in_parallel(&units, compile).into_iter().collect::<Result<Vec<_>, _>>()?)?)
    }

    /// What any processor of the target can run.
    fn common_unit(&self, functions: &[&Planned]) -> Result<Companion, InternalError> {
        let renamed = |it: &&Planned| Function {
            name: format!("{}_forecast", it.function.name),
            ..it.preflight.function.clone()
        };
        let preflights: Vec<_> = functions.iter().map(renamed).collect();
        let mut text =
            generate::print(preflights.iter().map(glue::as_written).collect(), Isa::Scalar, MathMode::Exact)?.c;
        let choice = |result: &dyn Fn(&Level) -> String| {
            self.levels
                .iter()
                .map(|level| format!("if ({}) return {}; ", level.test(), result(level)))
                .collect::<String>()
                + "return 0;"
        };
        for (Planned { function: Function { name, .. }, .. }, preflight) in functions.iter().zip(&preflights) {
            text += &glue::generated_entry(&format!("{name}_preflight"), preflight);
            text.extend(self.levels.iter().map(|level| format!("int {name}_{}_entry(void *);\n", level.name)));
            text += &glue::entry(
                &format!("{name}_entry"),
                &choice(&|level| format!("{name}_{}_entry(loopcast_frame)", level.name)),
            );
        }
        text += &glue::entry(IS_SUPPORTED, &choice(&|_| "1".into()));
        Ok((text, C_FLAGS.iter().map(|it| it.to_string()).collect()))
    }
}

fn tuned_unit(functions: &[&Planned], level: &Level) -> Result<Companion, InternalError> {
    let rename =
        |function: &Function| Function { name: format!("{}_{}", function.name, level.name), ..function.clone() };
    let own = |it: &&Planned| (rename(&it.function), Plan { host: rename(&it.plan.host), ..it.plan.clone() });
    let planned: Vec<_> = functions.iter().map(own).collect();
    let (mut text, _) = glue::with_checks_kept(&planned, level.isa, functions[0].plan.math)?;
    text.extend(
        planned.iter().map(|(function, _)| glue::generated_entry(&format!("{}_entry", function.name), function)),
    );
    Ok((text, level.flags().chain(C_FLAGS.iter().map(|it| it.to_string())).collect()))
}
