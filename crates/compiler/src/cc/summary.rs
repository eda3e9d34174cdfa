//! What `--explain` prints. It ends with one line for each nest that was sped up, and for each that nearly was.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use loopcast_analysis::{Plan, Verdict};
use loopcast_codegen::Decision;
use loopcast_front::c::{Nest, Outlined};
use loopcast_ir::{MathMode, Site};

use super::arguments::Detail;
use super::worth;
use crate::explain::{self, FunctionReport};
use crate::generate;

/// What became of a nest, or of a loop that is in none.
#[derive(Debug)]
enum Fate {
    SpedUp(Vec<Decision>),
    /// With what is in the way.
    Nearly(String),
    /// Unlikely to repay its building.
    Minor,
    InOrder,
    LeftToCompiler,
}

/// `done` has the nests that were built, each with what was done to it.
pub fn explanation(
    file: &Path,
    functions: &[Outlined],
    done: &[(&Nest, Vec<Decision>)],
    math: MathMode,
    detail: Detail,
) -> String {
    let mut fates = Vec::new();
    for Outlined { definition, nests, left, .. } in functions {
        let fate = |nest: &Nest| match done.iter().find(|it| std::ptr::eq(it.0, nest)) {
            Some((_, decisions)) => Fate::SpedUp(decisions.clone()),
            None if worth::plan(nest, math).is_ok_and(|plan| plan.is_some()) => Fate::Minor,
            None => obstacle(nest, math).map_or(Fate::InOrder, Fate::Nearly),
        };
        fates.extend(nests.iter().map(|nest| (&*definition.name, nest.site.clone(), fate(nest))));
        fates.extend(left.iter().map(|(site, _)| (&*definition.name, site.clone(), Fate::LeftToCompiler)));
    }
    let decisions: Vec<_> = done.iter().flat_map(|(_, decisions)| decisions.iter().cloned()).collect();
    let loops = if detail == Detail::EachLoop { each_loop(functions, &decisions, math) } else { String::new() };
    loops + &render(file, &fates)
}

/// The one thing that keeps a nest in order, where its author could take that away.
fn obstacle(nest: &Nest, math: MathMode) -> Option<String> {
    if let Ok(Plan { excess: Some(limit), .. }) = generate::plan(&nest.function, math) {
        return Some(limit + "; split it");
    }
    if math == MathMode::Exact && worth::plan(nest, MathMode::Fast).is_ok_and(|plan| plan.is_some()) {
        return Some("a float sum or product keeps its order; `--math fast` would free it".into());
    }
    let checked =
        loopcast_analysis::explain(&nest.function, math).into_iter().find(|it| it.verdict == Verdict::Checked);
    checked.map(|it| [Some(it.reason), it.remedy].into_iter().flatten().collect::<Vec<_>>().join("; "))
}

/// The report on every function that has loops.
fn each_loop(functions: &[Outlined], decisions: &[Decision], math: MathMode) -> String {
    let report = |function: &Outlined| {
        let judged = function.nests.iter().flat_map(|nest| explain::judge(&nest.function, math, decisions));
        FunctionReport::of_outlined(function, explain::C_COMPILER, judged.collect())
    };
    let reports: Vec<_> =
        functions.iter().map(report).filter(|one| one.skipped.is_some() || !one.loops.is_empty()).collect();
    explain::render(&reports)
}

/// What was done, in a few words.
fn in_short(decisions: &[Decision]) -> String {
    let kinds =
        [("skewed", "skewed tiles"), ("register tile", "register tiles"), ("lanes", "lanes"), ("threads", "threads")];
    let done = kinds.into_iter().filter(|(word, _)| decisions.iter().any(|it| it.what.contains(word)));
    done.map(|(_, name)| name).collect::<Vec<_>>().join(", ")
}

/// The lines have the form of a compiler's, so that editors can jump to them. A file with no loops has none.
fn render(file: &Path, fates: &[(&str, Arc<Site>, Fate)]) -> String {
    let (mut text, mut counts) = (String::new(), [0; 5]);
    for (function, site, fate) in fates {
        let (kind, line) = match fate {
            Fate::SpedUp(decisions) => (0, Some(format!("sped up in `{function}`: {}", in_short(decisions)))),
            Fate::Nearly(why) => (1, Some(format!("nearly sped up in `{function}`: {why}"))),
            Fate::Minor => (2, None),
            Fate::InOrder => (3, None),
            Fate::LeftToCompiler => (4, None),
        };
        counts[kind] += 1;
        line.iter().for_each(|line| _ = writeln!(text, "{}:{}:{}: {line}", site.file, site.line, site.column));
    }
    let [sped_up, nearly, minor, in_order, left] = counts;
    if !fates.is_empty() {
        let others = format!("{minor} minor, {in_order} sequential, {left} left to the C compiler");
        _ = writeln!(text, "{}: loop nests: {sped_up} sped up, {nearly} nearly, {others}", file.display());
    }
    text
}
