//! Reports as compiler messages, with the source lines that they speak of.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use codespan_reporting::diagnostic::{Diagnostic, Label, LabelStyle};
use codespan_reporting::files::{Files, SimpleFiles};
use codespan_reporting::term::{self, Chars, Config};
use loopcast_ir::{Site, Stage};
use loopcast_runtime::Resources;

use super::{FunctionReport, Kernels, LoopEntry, Profile, WARP};

/// The reports as text. Source lines are read from the files that the sites name.
pub fn render(functions: &[FunctionReport]) -> String {
    let mut sources = Sources::new();
    let mut text = String::new();
    for FunctionReport { name, compiler, skipped, loops } in functions {
        text += &match (skipped, loops.len()) {
            (Some(reason), _) => format!("function `{name}`: left to {compiler}: {reason}\n\n"),
            (None, 0) => format!("function `{name}`: no loops\n\n"),
            (None, 1) => format!("function `{name}`: 1 loop\n\n"),
            (None, count) => format!("function `{name}`: {count} loops\n\n"),
        };
        text.extend(loops.iter().map(|entry| sources.entry(entry)));
    }
    text
}

/// A message, and under it the source line of a site with the site underlined.
pub fn quote(message: &str, site: &Site) -> String {
    Sources::new().message(message, &[(site, "")], Vec::new()).trim_end().into()
}

fn findings(profile: &Profile) -> Vec<String> {
    let Profile { vector, iterations, is_cut_short, conflicts, divergence, live } = profile;
    let seen = format!("{iterations} iterations{}", if *is_cut_short { ", in the first part of the call" } else { "" });
    if *iterations == 0 {
        return vec![seen];
    }
    let shares =
        |[a, b]: [f64; 2]| format!("{:.0}% in vectors of {vector}, {:.0}% in warps of {WARP}", 100.0 * a, 100.0 * b);
    let mut lines = vec![seen];
    lines.extend(conflicts.as_ref().filter(|all| all.is_empty()).map(|_| "no conflicts".into()));
    for (kind, (count, [earlier, later])) in conflicts.iter().flatten() {
        lines.push(format!("{}: {count}, the first between iterations {earlier} and {later}", kind.name()));
    }
    lines.extend(
        divergence.iter().map(|(at, it)| format!("`{}` on line {} diverges: {}", at.text, at.line, shares(it.get()))),
    );
    lines.push(format!("live lanes: {}", shares(live.get())));
    lines
}

fn needs(stage: Stage, kernels: &Kernels) -> Vec<String> {
    let heading = if stage == Stage::Proved { "kernel".into() } else { format!("kernel ({})", stage.name()) };
    let line = |(name, needs): &(String, _)| {
        let Some(Resources { registers, local_bytes, private_bytes }) = needs else {
            return format!("{heading}: the accelerator's `{name}`, where a call's sizes and strides agree with it");
        };
        let registers = registers.map_or(String::new(), |count| format!("{count} registers, "));
        format!("{heading}: `{name}` takes {registers}{local_bytes} bytes of local memory, {private_bytes} of private")
    };
    kernels
        .as_ref()
        .map_or_else(|why| vec![format!("{heading}: none, since {why}")], |all| all.iter().map(line).collect())
}

/// The source files, each read once.
struct Sources {
    files: SimpleFiles<Arc<str>, String>,
    ids: HashMap<Arc<str>, usize>,
}

impl Sources {
    fn new() -> Self {
        Self { files: SimpleFiles::new(), ids: HashMap::new() }
    }

    fn entry(&mut self, LoopEntry { report, done, profile, kernels }: &LoopEntry) -> String {
        let mut sites = vec![(&*report.site, "")];
        sites.extend(report.culprits.iter().map(|(site, part)| (&**site, part.as_str())));
        let guards = report.guards.iter().map(|guard| format!("guard: {guard}"));
        let remedy = report.remedy.iter().map(|remedy| format!("help: {remedy}"));
        let mut notes: Vec<_> = guards.chain(remedy).chain(done.iter().map(|what| format!("done: {what}"))).collect();
        notes.extend(profile.iter().flat_map(findings).map(|line| format!("profile: {line}")));
        notes.extend(kernels.iter().flat_map(|(stage, kernels)| needs(*stage, kernels)));
        self.message(&format!("{}: {}", report.verdict.name(), report.reason), &sites, notes)
    }

    /// The first site is the subject. One whose line cannot be shown is named in a note.
    fn message(&mut self, heading: &str, sites: &[(&Site, &str)], notes: Vec<String>) -> String {
        let mut diagnostic = Diagnostic::note();
        for (at, &(site, part)) in sites.iter().enumerate() {
            let style = if at == 0 { LabelStyle::Primary } else { LabelStyle::Secondary };
            match self.locate(site) {
                Some((file, range)) => diagnostic.labels.push(Label::new(style, file, range).with_message(part)),
                None => diagnostic.notes.push(format!("{}:{}: `{}` {part}", site.file, site.line, site.text)),
            }
        }
        diagnostic.notes.extend(notes);
        let config = Config { chars: Chars::ascii(), ..Config::default() };
        let text = term::emit_into_string(&config, &self.files, &diagnostic).unwrap_or_default();
        // The library's first line names a severity; ours names the verdict.
        format!("{heading}\n{}", text.split_once('\n').map_or("", |(_, rest)| rest))
    }

    fn locate(&mut self, site: &Site) -> Option<(usize, Range<usize>)> {
        let id = *self.ids.entry(site.file.clone()).or_insert_with(|| {
            // Reading a pipe or a terminal a second time would block.
            let path = std::path::Path::new(&*site.file);
            let bytes = if path.is_file() { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
            let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
            self.files.add(site.file.clone(), text.trim_start_matches('\u{feff}').into())
        });
        let line = self.files.line_range(id, (site.line as usize).checked_sub(1)?).ok()?;
        let found = find(&self.files.source(id).ok()?[line.clone()], site);
        (!found.is_empty()).then(|| (id, line.start + found.start..line.start + found.end))
    }
}

/// Where a site's text is in its line. The preprocessor moves columns and spaces, so this takes the nearest match
/// without regard to spaces, or the whole line if a macro has changed the text.
fn find(line: &str, site: &Site) -> Range<usize> {
    let wanted: Vec<char> = site.text.chars().filter(|c| !c.is_whitespace()).collect();
    let present: Vec<(usize, char)> = line.char_indices().filter(|(_, c)| !c.is_whitespace()).collect();
    let range = |part: &[(usize, char)]| match (part.first(), part.last()) {
        (Some(first), Some(last)) => first.0..last.0 + last.1.len_utf8(),
        _ => 0..0,
    };
    let matches = present.windows(wanted.len().max(1)).filter(|part| part.iter().map(|(_, c)| c).eq(&wanted));
    range(matches.min_by_key(|part| (part[0].0 + 1).abs_diff(site.column as usize)).unwrap_or(&present))
}
