//! Every kernel that has a name: the built-ins, and those that users register.

mod own;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use loopcast_builtins::{Builtin, IMAGE};
use loopcast_compiler::{Build, Compiled, Contract, Definition, Entries, MathMode, Signature, Source};

use self::own::{Own, VARIABLE};
use crate::source::compiling;
use crate::{Error, Result};

/// One of them.
#[derive(Clone)]
pub struct Named(Origin);

#[derive(Clone)]
enum Origin {
    Builtin(Builtin),
    Own(&'static Own),
}

impl Named {
    fn builtins() -> impl Iterator<Item = Self> {
        Builtin::all().map(|it| Self(Origin::Builtin(it)))
    }

    /// The built-ins, and then the users'.
    pub fn all() -> Result<impl Iterator<Item = Self>> {
        Ok(Self::builtins().chain(Own::all()?.iter().map(|it| Self(Origin::Own(it)))))
    }

    /// A built-in is found even if a user's registry is wrong.
    fn first(is_it: impl Fn(&Self) -> bool) -> Result<Option<Self>> {
        Self::builtins().find(&is_it).map_or_else(|| Ok(Self::all()?.find(&is_it)), |found| Ok(Some(found)))
    }

    /// The one of that name.
    pub fn find(name: &str) -> Result<Option<Self>> {
        Self::first(|it| it.name() == name)
    }

    /// What users call it.
    pub fn name(&self) -> &str {
        match &self.0 {
            Origin::Builtin(builtin) => &builtin.name,
            Origin::Own(own) => &own.name,
        }
    }

    /// What accelerators call it.
    pub fn id(&self) -> Option<u64> {
        match &self.0 {
            Origin::Builtin(builtin) => builtin.id(),
            Origin::Own(own) => Some(own.id),
        }
    }

    pub(crate) fn summary(&self) -> &'static str {
        match self.0 {
            Origin::Builtin(ref builtin) => builtin.summary,
            Origin::Own(own) => &own.summary,
        }
    }

    pub(crate) fn tuned_for(&self) -> Vec<&'static str> {
        if let Origin::Builtin(builtin) = &self.0 {
            builtin.tuned().map(|(kind, _)| kind).collect()
        } else {
            Vec::new()
        }
    }

    /// How to call it.
    pub fn signature(&self) -> Result<Signature> {
        match &self.0 {
            Origin::Builtin(builtin) => Ok(builtin.signature()),
            Origin::Own(own) => Ok(own.read()?.contract.signature.clone()),
        }
    }

    /// How an accelerator is to be called, if one may have it.
    pub fn contract(&self) -> Result<Option<Arc<Contract>>> {
        static MADE: Mutex<BTreeMap<u64, Option<Arc<Contract>>>> = Mutex::new(BTreeMap::new());
        match &self.0 {
            Origin::Builtin(builtin) => {
                let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
                Ok(builtin
                    .id()
                    .and_then(|id| made.entry(id).or_insert_with(|| builtin.contract().map(Arc::new)).clone()))
            }
            Origin::Own(own) => Ok(Some(own.read()?.contract.clone())),
        }
    }

    /// Its machine code.
    pub fn compile(&self, math: MathMode) -> Result<Compiled> {
        let compiled = match &self.0 {
            Origin::Builtin(builtin) => {
                let tuned = builtin.tuned().map(|(kind, function)| (kind, builtin.entry(function, math))).collect();
                let entries = Entries { plain: builtin.entry(&builtin.function, math), tuned };
                Compiled::ahead_of_time(IMAGE, entries, builtin.writes(), math)
            }
            Origin::Own(own) => {
                own.read().and_then(|it| compiling(|| it.source.compile(&it.definition, Build::Reusable(math))))?
            }
        };
        Ok(compiled.defining(self.contract()?))
    }

    /// Its C source, and its function there. This needs a C compiler.
    pub fn source(&self) -> Result<(Source, Definition)> {
        match &self.0 {
            Origin::Builtin(builtin) => {
                let source = Source::from_text(loopcast_builtins::SOURCE).map_err(Error::of_compiler)?;
                let definition = source.definitions().into_iter().find(|it| it.name == builtin.function);
                Ok((source, definition.expect("each built-in has its function")))
            }
            Origin::Own(own) => own.source(),
        }
    }
}

/// The kernel that an accelerator is said to have.
pub fn contract_of_id(id: u64) -> std::result::Result<Arc<Contract>, String> {
    let found = Named::first(|it| it.id() == Some(id)).and_then(|named| named.map_or(Ok(None), |it| it.contract()));
    let unknown = || format!("no kernel has the id {id}; see `loopcast builtins`, or register one through {VARIABLE}");
    found.map_err(|error| error.to_string())?.ok_or_else(unknown)
}
