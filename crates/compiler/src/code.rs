//! A source's functions as IR, whatever its language.

use loopcast_front::c::Unit;
use loopcast_front::{Checks, Definition, Outlined, Refusal, Signature, Translation};
use loopcast_ir::Function;

pub(crate) enum Code {
    C(Box<Unit>),
    /// With the name of the language's own compiler. These always have checks.
    Translated(&'static str, Vec<Translation>),
}

fn whole_of(all: &[Translation], definition: &Definition) -> Result<(Signature, Function), Refusal> {
    let found = all.iter().find(|it| it.outlined.definition.site == definition.site);
    found.expect("a definition comes from its own source").whole.clone()
}

impl Code {
    /// What gets the code that loopcast leaves.
    pub fn compiler(&self) -> &'static str {
        if let Self::Translated(compiler, _) = self { compiler } else { crate::explain::C_COMPILER }
    }

    pub fn definitions(&self) -> Vec<Definition> {
        match self {
            Self::C(unit) => unit.definitions(),
            Self::Translated(_, all) => all.iter().map(|it| it.outlined.definition.clone()).collect(),
        }
    }

    pub fn signature(&self, definition: &Definition) -> Result<Signature, Refusal> {
        match self {
            Self::C(unit) => unit.signature(definition),
            Self::Translated(_, all) => whole_of(all, definition).map(|it| it.0),
        }
    }

    fn lower(
        &self,
        definition: &Definition,
        of_c: impl FnOnce(&Unit) -> Result<Function, Refusal>,
    ) -> Result<Function, Refusal> {
        match self {
            Self::C(unit) => of_c(unit),
            Self::Translated(_, all) => whole_of(all, definition).map(|it| it.1),
        }
    }

    /// See [`Unit::whole`].
    pub fn whole(&self, definition: &Definition, checks: Checks) -> Result<Function, Refusal> {
        self.lower(definition, |unit| unit.whole(definition, checks))
    }

    /// See [`Unit::whole_without_state`].
    pub fn whole_without_state(&self, definition: &Definition, checks: Checks) -> Result<Function, Refusal> {
        self.lower(definition, |unit| unit.whole_without_state(definition, checks))
    }

    /// See [`Unit::whole_with_branches`]. Other languages' branches are not marked.
    pub fn whole_with_branches(&self, definition: &Definition) -> Result<Function, Refusal> {
        self.lower(definition, |unit| unit.whole_with_branches(definition))
    }

    /// See [`Unit::outline`].
    pub fn outline(&self, prefix: &str, checks: Checks) -> Vec<Outlined> {
        match self {
            Self::C(unit) => unit.outline(prefix, checks).into_iter().map(Outlined::bare).collect(),
            Self::Translated(_, all) => all.iter().map(|it| it.outlined.clone()).collect(),
        }
    }
}
