//! What loopcast makes of each loop, in words for its author.

mod profile;
mod render;
mod source;

use std::sync::Arc;

pub use loopcast_analysis::{LoopReport, Verdict};
use loopcast_codegen::Decision;
use loopcast_front::Outlined;
use loopcast_ir::{Function, MathMode, Site, Stage};
use loopcast_runtime::KernelNeeds;

pub use profile::{Given, Profile, WARP};
pub use render::{quote, render};

pub(crate) const C_COMPILER: &str = "the C compiler";

/// The loops of one source function.
#[derive(Clone, Debug)]
pub struct FunctionReport {
    /// The function.
    pub name: String,
    /// Its language's own compiler.
    pub compiler: &'static str,
    /// Why all of it was left to that, if it was.
    pub skipped: Option<String>,
    /// Its loops, in source order.
    pub loops: Vec<LoopEntry>,
}

/// The verdict on a loop, and what was done to it.
#[derive(Clone, Debug)]
pub struct LoopEntry {
    /// What is legal, and why.
    pub report: LoopReport,
    /// What was chosen, such as "threads across this loop".
    pub done: Vec<String>,
    /// What a call did in it.
    pub profile: Option<Profile>,
    /// On a device, the kernels of each of its launches, or why one has none.
    pub kernels: Vec<(Stage, Kernels)>,
}

/// Each by its name.
pub type Kernels = Result<Vec<KernelNeeds>, String>;

impl FunctionReport {
    /// The report on a function whose nests were outlined, given the entries of the loops in those nests.
    pub fn of_outlined<Call>(function: &Outlined<Call>, compiler: &'static str, mut loops: Vec<LoopEntry>) -> Self {
        for (site, refusal) in &function.left {
            let mut entry = LoopEntry::left_to(compiler, site.clone(), refusal.reason.clone());
            entry.report.culprits.extend((refusal.site != *site).then(|| (refusal.site.clone(), "here".into())));
            loops.push(entry);
        }
        loops.sort_by(|a, b| a.report.site.cmp(&b.report.site));
        let skipped = function.skipped.as_ref().map(|refusal| format!("{refusal} (line {})", refusal.site.line));
        Self { name: function.definition.name.clone(), compiler, skipped, loops }
    }
}

impl LoopEntry {
    /// A loop that the front end could not take.
    fn left_to(compiler: &str, site: Arc<Site>, reason: String) -> Self {
        let (verdict, culprits, guards) = (Verdict::Sequential, Vec::new(), Vec::new());
        let report = LoopReport { site, verdict, reason, culprits, remedy: None, guards };
        Self { report, done: vec![format!("left to {compiler}")], profile: None, kernels: Vec::new() }
    }
}

/// Judges the loops of a function or outlined nest, given what code generation decided for it.
pub fn judge(function: &Function, math: MathMode, decisions: &[Decision]) -> Vec<LoopEntry> {
    let entry = |report: LoopReport| {
        let mut done = Vec::new();
        for decision in decisions.iter().filter(|decision| decision.site == report.site) {
            if !done.contains(&decision.what) {
                done.push(decision.what.clone());
            }
        }
        LoopEntry { report, done, profile: None, kernels: Vec::new() }
    };
    loopcast_analysis::explain(function, math).into_iter().map(entry).collect()
}
