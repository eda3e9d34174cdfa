//! A fixed kernel's definition, run on this thread.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use loopcast::internal::Named;
use loopcast_compiler::{Contract, MathMode, Passed, frame_of};
use loopcast_formats::text::suggest;
use loopcast_runtime::blocks::{Steady, Workers};

use crate::Usage;

pub struct Definition {
    pub contract: Arc<Contract>,
    code: Steady,
}

impl Definition {
    /// That of a name or an id.
    pub fn of(word: &str) -> Result<Self> {
        let all: Vec<_> = Named::all()?.filter(|it| it.id().is_some()).collect();
        let found = all.iter().find(|it| it.name() == word || it.id() == word.parse().ok());
        let unknown = || {
            Usage(format!(
                "no kernel has the name or id `{word}`; {}",
                suggest(word, all.iter().map(Named::name), "there are")
            ))
        };
        Self::load(found.ok_or_else(unknown)?)
    }

    pub fn load(named: &Named) -> Result<Self> {
        let contract = named.contract()?.context("it has no id")?;
        // SAFETY: a definition is generated code throughout.
        let code = unsafe { named.compile(MathMode::Exact)?.load_steady(1, Workers::default())? };
        Ok(Self { contract, code })
    }

    /// Runs it on the numbers among `values`, and on the addresses that `array` gives for each other parameter. An error is a check
    /// that failed.
    ///
    /// # Safety
    /// The arrays must all be in one allocation, to which no reference exists.
    pub unsafe fn run(
        &mut self,
        values: &[u64],
        array: impl Fn(usize) -> Result<Range<usize>, String>,
    ) -> Result<(), String> {
        let pass = |(position, bits): (usize, &u64)| match self.contract.is_array(position) {
            true => array(position).map(Passed::Array),
            false => Ok(Passed::Number(bits.to_le_bytes())),
        };
        let passed = values.iter().enumerate().map(pass).collect::<Result<Vec<_>, _>>()?;
        let hull = passed.iter().filter_map(Passed::array).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        // SAFETY: the frame fits the signature, and all accesses are checked against these arrays.
        let has_succeeded = unsafe { self.code.run(&mut Vec::from_iter(frame_of(&passed)), hull.into_iter()) };
        if has_succeeded {
            Ok(())
        } else {
            Err(self.code.outcome().result.err().map_or("it declined the call".into(), |it| it.message))
        }
    }
}
