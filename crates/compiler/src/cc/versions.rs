//! Generated code for each set of vector instructions that a program may meet.

use std::ffi::OsString;

use loopcast_analysis::Plan;
use loopcast_codegen::{C_FLAGS, Decision, Isa};
use loopcast_generate::levels::{self, Level};
use loopcast_generate::{self as generate, InternalError, glue};
use loopcast_ir::Function;
use loopcast_runtime::Macros;

use super::arguments::Invocation;
use super::flags::{self, Role};

/// The versions that a command's nests get, the best first.
pub struct Versions(Vec<Level>);

/// A C unit of generated code.
pub struct Version {
    pub c: String,
    /// What was done to each nest.
    pub decisions: Vec<Vec<Decision>>,
}

impl Versions {
    /// Flags that name instructions are followed to the letter: a project that passes them makes its own choice.
    pub fn of(invocation: &Invocation, macros: &Macros) -> Result<Self, String> {
        let isa = Isa::from_macros(|name| macros.defined(name));
        let target = invocation.flags(&[Role::Target]);
        match isa == Isa::Sse && !target.iter().any(|flag| flags::names_instructions(&flag.to_string_lossy())) {
            true => Ok(Self(levels::named()?.unwrap_or(levels::X86.into()))),
            false => Ok(Self(vec![Level::only(isa)])),
        }
    }

    pub fn levels(&self) -> &[Level] {
        &self.0
    }

    fn is_chosen_at_load(&self) -> bool {
        self.0.iter().any(|level| !level.features.is_empty())
    }

    fn symbol(&self, function: &Function, level: &Level) -> String {
        if self.is_chosen_at_load() { format!("{}_{}", function.name, level.name) } else { function.name.clone() }
    }

    /// The code of all plans at one level.
    pub fn generate(&self, invocation: &Invocation, plans: &[Plan], level: &Level) -> Result<Version, InternalError> {
        let lower = |plan: &Plan| {
            let host = Function { name: self.symbol(&plan.host, level), ..plan.host.clone() };
            generate::lower(&Plan { host, ..plan.clone() }, level.isa, &mut |_, _| {})
        };
        let lowered = plans.iter().map(lower).collect::<Result<Vec<_>, _>>()?;
        let decisions = lowered.iter().map(|it| it.decisions.clone()).collect();
        let weak: String = lowered.iter().map(|it| format!("#pragma weak {}\n", it.function.name)).collect();
        let c = weak + &generate::print(lowered, level.isa, invocation.math)?.c;
        Ok(Version { c, decisions })
    }

    /// What that code is compiled with.
    pub fn flags(&self, invocation: &Invocation, level: &Level) -> Vec<OsString> {
        let mut flags = invocation.machine_flags();
        flags.extend(level.flags().map(OsString::from).chain(C_FLAGS.iter().map(OsString::from)));
        // Generated code leaves the optimiser little to do, and this compiles in three fifths of the time. Without the
        // second flag gcc leaves out `vzeroupper`, and the caller's SSE code then runs several times slower.
        let sooner = ["-O1", "-fexpensive-optimizations"].map(OsString::from);
        flags.extend(sooner.into_iter().filter(|_| self.is_chosen_at_load()));
        flags
    }

    /// Preprocessed C that defines each function as a call of its best version that the processor can run. With none, it declines.
    pub fn choosers<'a>(&self, functions: impl IntoIterator<Item = &'a Function>) -> String {
        const HIDDEN: &str = "__attribute__((__visibility__(\"hidden\")))";
        let mut text = format!("\n# 1 \"<loopcast>\" 3\nextern {HIDDEN} int {};\n", levels::BEST);
        for function in functions.into_iter().filter(|_| self.is_chosen_at_load()) {
            let (parameters, arguments) = glue::signature(function);
            let mut body = String::new();
            for level in &self.0 {
                let symbol = self.symbol(function, level);
                text += &format!("extern {HIDDEN} int {symbol}({parameters});\n");
                body += &format!("if ({} >= {}) return {symbol}({arguments}); ", levels::BEST, level.rank);
            }
            text += &format!(
                "__attribute__((__weak__)) {HIDDEN} int {}({parameters}) {{ {body}return 0; }}\n",
                function.name
            );
        }
        text
    }
}
