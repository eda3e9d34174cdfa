//! What `--explain` ends with: one line for each nest that was sped up, and for each that nearly was.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use loopcast_codegen::Decision;
use loopcast_ir::Site;

/// What became of a nest, or of a loop that is in none.
#[derive(Debug)]
pub enum Fate {
    SpedUp(Vec<Decision>),
    /// With what is in the way.
    Nearly(String),
    /// Unlikely to repay its building.
    Minor,
    InOrder,
    LeftToCompiler,
}

/// What was done, in a few words.
fn in_short(decisions: &[Decision]) -> String {
    let kinds =
        [("skewed", "skewed tiles"), ("register tile", "register tiles"), ("lanes", "lanes"), ("threads", "threads")];
    let done = kinds.into_iter().filter(|(word, _)| decisions.iter().any(|it| it.what.contains(word)));
    done.map(|(_, name)| name).collect::<Vec<_>>().join(", ")
}

/// The lines have the form of a compiler's, so that editors can jump to them. A file with no loops has none.
pub fn render(file: &Path, fates: &[(&str, Arc<Site>, Fate)]) -> String {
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
