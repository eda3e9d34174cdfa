//! Compares a program with its original, and its launches with the `// runs:` lines of its sources.

use std::path::PathBuf;
use std::process::Command;

use crate::succeeds;

/// A mark holds until the next.
struct Mark {
    file: String,
    lines: std::ops::Range<usize>,
    place: String,
    may_fall_back: bool,
}

fn marks_of(file: &PathBuf) -> Vec<Mark> {
    let (text, name) = (std::fs::read_to_string(file).unwrap(), file.file_name().unwrap().to_string_lossy());
    let found = (1..).zip(text.lines()).filter_map(|(line, text)| Some((line, text.trim().strip_prefix("// runs: ")?)));
    let found = Vec::from_iter(found);
    let mark = |(at, &(line, words)): (usize, &(usize, &str))| Mark {
        file: format!("/{name}:"),
        lines: line..found.get(at + 1).map_or(usize::MAX, |it| it.0),
        place: words.trim_end_matches(", or falls back").into(),
        may_fall_back: words.ends_with(", or falls back"),
    };
    found.iter().enumerate().map(mark).collect()
}

impl Mark {
    fn fault(&self, log: &str, device: &str) -> Option<String> {
        let line = |text: &str| text.split_once(&self.file)?.1.split(':').next()?.parse().ok();
        let mut own = Vec::from_iter(log.lines().filter(|it| line(it).is_some_and(|it| self.lines.contains(&it))));
        let ran_on = |device: &str| own.iter().any(|it| it.contains(&format!(" on {device}")));
        let is_placed = match &*self.place {
            "anywhere" => ran_on(device),
            "on the CPU" => ran_on("cpu") || ran_on(device),
            "in order" => own.is_empty(),
            "somehow" => !self.may_fall_back || !own.is_empty(),
            other => panic!("`{other}` is no mark"),
        };
        let fell_back = own.iter().any(|it| it.contains("so the original"));
        own.sort_unstable();
        own.dedup();
        (!is_placed || (fell_back && !self.may_fall_back)).then(|| {
            format!("{}{} runs {}, but on {device} the log has {own:#?}", self.file, self.lines.start, self.place)
        })
    }
}

/// Runs the program as users do, with every loop cut up, and on OpenCL.
#[track_caller]
pub fn compare(original: &mut Command, ours: impl Fn() -> Command, sources: &[PathBuf]) {
    let (expected, marks) = (succeeds(original).0, Vec::from_iter(sources.iter().flat_map(marks_of)));
    assert!(!marks.is_empty() && !expected.is_empty());
    let mut faults = Vec::new();
    for (setting, device) in [
        (("LOOPCAST_STRICT", "1"), None),
        (("LOOPCAST_SHUFFLE", "1"), Some("cpu")),
        (("LOOPCAST_ON", "opencl"), Some("opencl")),
    ] {
        let (printed, log) = succeeds(ours().envs([setting]).envs(device.map(|_| ("LOOPCAST_LOG", "info"))));
        assert_eq!(printed.lines().count(), expected.lines().count(), "with {setting:?}:\n{printed}");
        let wrong = printed.lines().zip(expected.lines()).filter(|(got, right)| got != right);
        faults.extend(wrong.map(|(got, right)| format!("with {setting:?}: `{got}`, not `{right}`")));
        faults.extend(marks.iter().filter_map(|mark| mark.fault(&log, device?)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
