//! How the compiler that runs the macro is set. No stable `cfg` tells of overflow checks, so this reads its command line.

use loopcast_rust::Settings;

/// One run of `rustc`.
pub struct Invocation {
    pub settings: Settings,
    /// The first word of the target's name, such as `x86_64`.
    pub architecture: String,
    /// False for `cargo check`, and in an editor.
    pub makes_code: bool,
}

impl Invocation {
    pub fn of_this_process() -> Self {
        let expand =
            |argument: String| match argument.strip_prefix('@').and_then(|file| std::fs::read_to_string(file).ok()) {
                Some(text) => text.lines().map(String::from).collect(),
                None => vec![argument],
            };
        let is_rustc = std::env::current_exe()
            .is_ok_and(|it| it.file_stem().is_some_and(|name| name == "rustc" || name == "clippy-driver"));
        let parsed = Self::parse(&Vec::from_iter(
            std::env::args_os().map(|it| it.to_string_lossy().into_owned()).flat_map(expand),
        ));
        Self { makes_code: parsed.makes_code && is_rustc, ..parsed }
    }

    fn parse(arguments: &[String]) -> Self {
        let values = |options: &[&str]| {
            let value = |(at, argument): (usize, &String)| {
                let rest = options.iter().find_map(|option| argument.strip_prefix(option))?;
                Some(
                    if rest.is_empty() { arguments.get(at + 1)? } else { rest.trim_start_matches('=') }
                        .replace('_', "-"),
                )
            };
            Vec::from_iter(arguments.iter().enumerate().filter_map(value))
        };
        let options = values(&["-C", "--codegen"]);
        let option =
            |name: &str| options.iter().rev().find_map(|it| it.strip_prefix(name)).map(|it| it.trim_start_matches('='));
        let flag = |name| option(name).map(|it| matches!(it, "" | "y" | "yes" | "on" | "true"));
        let optimises = option("opt-level").map_or(arguments.iter().any(|it| it == "-O"), |level| level != "0");
        let asserts_in_debug = flag("debug-assertions").unwrap_or(!optimises);

        let target = values(&["--target"]).pop().map(|it| it.replace("x86-64", "x86_64"));
        let architecture =
            target.as_deref().and_then(|it| it.split('-').next()).unwrap_or(std::env::consts::ARCH).to_owned();
        let pointer_bytes = if architecture.contains("64") || architecture == "s390x" { 8 } else { 4 };
        let outputs = values(&["--emit"]).join(",");
        let makes_code = outputs.is_empty()
            || outputs.split(',').any(|it| !it.starts_with("dep-info") && !it.starts_with("metadata"));
        let settings = Settings {
            checks_overflow: flag("overflow-checks").unwrap_or(asserts_in_debug),
            asserts_in_debug,
            pointer_bytes,
        };
        Self { settings, architecture, makes_code }
    }

    /// The macro that a C compiler for the same target defines.
    pub fn macro_of_target(&self) -> String {
        let families = [("armv", "arm"), ("thumb", "arm"), ("riscv", "riscv"), ("i686", "i386"), ("i586", "i386")];
        let family =
            families.iter().find(|it| self.architecture.starts_with(it.0)).map_or(&*self.architecture, |it| it.1);
        if family == "riscv" { "__riscv".into() } else { format!("__{family}__") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(&Vec::from_iter(line.split(' ').map(String::from)))
    }

    #[test]
    fn overflow_checks_follow_debug_assertions_which_follow_optimisation() {
        for (line, asserts, checks) in [
            ("rustc a.rs", true, true),
            ("rustc -O a.rs", false, false),
            ("rustc -C opt-level=3 -C overflow-checks=on", false, true),
            ("rustc -Copt-level=1 --codegen debug-assertions -C overflow_checks=off", true, false),
            ("rustc -C opt-level=3 -C opt-level=0", true, true),
        ] {
            let settings = parse(line).settings;
            assert_eq!((settings.asserts_in_debug, settings.checks_overflow), (asserts, checks), "{line}");
        }
    }

    #[test]
    fn a_check_makes_no_code_and_a_target_gives_the_size_of_pointers() {
        assert!(
            !parse("rustc --emit=dep-info,metadata").makes_code
                && parse("rustc --emit=dep-info,metadata,link").makes_code
        );
        let board = parse("rustc --target armv7-unknown-linux-gnueabihf");
        assert_eq!((board.settings.pointer_bytes, board.macro_of_target()), (4, "__arm__".into()));
        assert_eq!(parse("rustc --target=x86_64-unknown-linux-gnu").macro_of_target(), "__x86_64__");
    }
}
