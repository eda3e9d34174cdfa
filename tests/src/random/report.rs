//! What a run of the random test found.

use std::collections::BTreeMap;

/// Where a program went wrong, in the order of testing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The C compiler refused it, or its code crashed: a fault of the generator.
    Reference,
    /// The front end refused it, or its IR is wrong.
    Front,
    /// Analysis failed, or the plan is wrong on the test device.
    Plan,
    /// A pass failed, or the lowered IR is wrong.
    Passes,
    /// The generated C does not compile, or is wrong.
    Compiled,
    /// It is wrong with its launches on OpenCL, or a kernel does not build.
    OpenCl,
}

/// A program that went wrong.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Its seed.
    pub seed: u64,
    /// Where.
    pub stage: Stage,
    /// How.
    pub message: String,
}

impl Failure {
    /// Whether this looks like the same fault: at one stage, and both or neither a wrong number.
    pub fn is_like(&self, other: &Self) -> bool {
        self.stage == other.stage && self.message.contains("differ)") == other.message.contains("differ)")
    }
}

/// Failures, and counts that show how much was really tested.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// At most one for each program.
    pub failures: Vec<Failure>,
    /// By what is counted.
    pub counts: BTreeMap<String, u64>,
}

impl Report {
    /// Adds to a count.
    pub fn count(&mut self, what: impl Into<String>, amount: impl TryInto<u64>) {
        *self.counts.entry(what.into()).or_default() += amount.try_into().unwrap_or(0);
    }

    /// The words of a message, without numbers and quoted code.
    pub(super) fn kind_of(what: &str) -> String {
        let unquoted = what.split('`').step_by(2).collect::<Vec<_>>().join("_");
        let words = unquoted
            .split(' ')
            .map(|word| if word.starts_with(|first: char| first.is_ascii_digit()) { "N" } else { word });
        words.collect::<Vec<_>>().join(" ")
    }

    /// Takes in another report.
    pub fn merge(&mut self, other: Self) {
        self.failures.extend(other.failures);
        other.counts.into_iter().for_each(|(what, amount)| self.count(what, amount));
    }
}
