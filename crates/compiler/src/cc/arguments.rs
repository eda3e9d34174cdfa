//! A compiler's command line, read just far enough to repeat parts of it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use loopcast_ir::MathMode;

use super::flags::{self, Role};
use super::response;

/// How far the compiler goes. Where a command names several, the earliest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    NoCode,
    Assembly,
    Object,
    Link,
}

/// How much `--explain` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Summary,
    EachLoop,
}

/// What an input is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    PreprocessedC,
    Header,
    Other,
}

/// A file to compile or link; `-` is the standard input.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub path: PathBuf,
    /// The `-x` that is in force, or `none`.
    declared: OsString,
}

#[derive(Clone, Debug)]
enum Item {
    Input(Input),
    /// An option, and its value if that is a separate argument.
    Flag(Role, Vec<OsString>),
}

/// The arguments of `loopcast cc`.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub math: MathMode,
    pub explain: Option<Detail>,
    /// Whether `--all-loops` was given.
    pub all_loops: bool,
    pub stage: Stage,
    /// Why all loops are left to the compiler, if they are.
    pub hands_off: Option<String>,
    /// The compiler's arguments, as they came.
    given: Vec<OsString>,
    /// The same, but for `-o`, `-x` and the stage, with response files written out.
    items: Vec<Item>,
    output: Option<PathBuf>,
}

impl Input {
    pub fn language(&self) -> Language {
        let (declared, extension) = (self.declared.as_bytes(), self.path.extension().unwrap_or_default().as_bytes());
        match (declared, extension) {
            (b"c", _) | (b"none", b"c") => Language::C,
            (b"cpp-output", _) | (b"none", b"i") => Language::PreprocessedC,
            (b"c-header", _) | (b"none", b"h") => Language::Header,
            _ => Language::Other,
        }
    }

    pub fn is_stdin(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    pub fn is_source(&self) -> bool {
        matches!(self.language(), Language::C | Language::PreprocessedC)
    }
}

impl Invocation {
    /// Fails only for loopcast's own options: the compiler judges the rest.
    pub fn parse(arguments: &[OsString]) -> Result<Self, String> {
        let (mut math, mut explain, mut all_loops, mut given) = (None, None, false, Vec::new());
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy();
            if text == "--explain" {
                explain = Some(Detail::EachLoop);
            } else if let Some(detail) = text.strip_prefix("--explain=") {
                let wrong = || format!("`{text}` is not known: use `--explain` or `--explain=summary`");
                explain = Some((detail == "summary").then_some(Detail::Summary).ok_or_else(wrong)?);
            } else if text == "--all-loops" {
                all_loops = true;
            } else if text == "--math" {
                math = Some(math_mode(&arguments.next().map(|mode| mode.to_string_lossy()).unwrap_or_default())?);
            } else if let Some(mode) = text.strip_prefix("--math=") {
                math = Some(math_mode(mode)?);
            } else {
                given.push(argument.clone());
                given.extend(flags::takes_a_value(&text).then(|| arguments.next().cloned()).flatten());
            }
        }
        let (stage, items) = (Stage::Link, Vec::new());
        let mut this =
            Self { math: MathMode::Exact, explain, all_loops, stage, hands_off: None, given, items, output: None };
        this.read_items();
        this.math = math.unwrap_or_else(|| this.implied_math());
        Ok(this)
    }

    fn read_items(&mut self) {
        let mut declared = OsString::from("none");
        let mut arguments = response::expand(&self.given).into_iter();
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy().into_owned();
            if text.starts_with('@') {
                self.hands_off.get_or_insert(format!("the response file `{text}` is not a plain file"));
            }
            if !text.starts_with('-') || text == "-" {
                self.items.push(Item::Input(Input { path: argument.into(), declared: declared.clone() }));
                continue;
            }
            let next = flags::takes_a_value(&text).then(|| arguments.next()).flatten();
            let value_of = |short: &str, long: &str| {
                if text == short || text == long {
                    return next.clone();
                }
                let bytes = argument.as_bytes();
                let joined = bytes.strip_prefix(format!("{long}=").as_bytes()).or(bytes.strip_prefix(short.as_bytes()));
                joined.map(|value| OsStr::from_bytes(value).to_owned())
            };
            if let Some(output) = value_of("-o", "--output") {
                self.output = Some(output.into());
            } else if let Some(language) = value_of("-x", "--language") {
                declared = language;
            } else if let Some(stage) = stage_of(&text) {
                self.stage = self.stage.min(stage);
            } else {
                self.hands_off = self.hands_off.take().or_else(|| flags::hands_off(&text));
                self.items.push(Item::Flag(flags::role(&text), [argument].into_iter().chain(next).collect()));
            }
        }
    }

    /// As in gcc, the last `-O` counts, and an explicit `-ffast-math` or its opposite overrides it.
    fn implied_math(&self) -> MathMode {
        let options = self.flags(&[Role::Source]);
        let explicit = options.iter().rfind(|option| *option == "-ffast-math" || *option == "-fno-fast-math");
        let level = || options.iter().rfind(|option| option.as_bytes().starts_with(b"-O"));
        match explicit.or_else(level).map(|option| option.as_bytes()) {
            Some(b"-ffast-math" | b"-Ofast") => MathMode::Fast,
            _ => MathMode::Exact,
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.items.iter().filter_map(|item| match item {
            Item::Input(input) => Some(input),
            Item::Flag(..) => None,
        })
    }

    /// The options that have any of some roles, in order.
    pub fn flags(&self, roles: &[Role]) -> Vec<OsString> {
        let words = self.items.iter().filter_map(|item| match item {
            Item::Flag(role, words) if roles.contains(role) => Some(words),
            _ => None,
        });
        words.flatten().cloned().collect()
    }

    /// The flags for loopcast's own code. Unless the user forbids it, the same object serves programs and shared libraries.
    pub fn machine_flags(&self) -> Vec<OsString> {
        let mut target = self.flags(&[Role::Target]);
        if !target.iter().any(|flag| flags::fixes_position(&flag.to_string_lossy())) {
            target.retain(|flag| !flags::frees_position(&flag.to_string_lossy()));
            target.push("-fPIC".into());
        }
        target
    }

    /// Gives a file's name as `__FILE__` has it. The last map that fits decides.
    pub fn shown_names(&self) -> impl Fn(&str) -> String {
        let flags = self.flags(&[Role::Source]);
        move |file| {
            let mut maps = flags.iter().rev().filter_map(|flag| flags::prefix_map(flag.to_str()?));
            maps.find_map(|(old, new)| Some(format!("{new}{}", file.strip_prefix(old)?))).unwrap_or_else(|| file.into())
        }
    }

    /// The flags that give the user's own code the meaning that generated code has. They go first, so that the user's
    /// can override them.
    pub fn promise_flags(&self) -> &'static [&'static str] {
        match self.math {
            _ if self.hands_off.is_some() || self.inputs().all(|input| input.language() == Language::Other) => &[],
            MathMode::Exact if self.takes_all_nests() => &["-ffp-contract=off", "-fwrapv"],
            MathMode::Fast if self.takes_all_nests() => &["-fwrapv"],
            // `-fwrapv` slows down loops whose subscripts are `int`, so here only files that need it get it.
            MathMode::Exact => &["-ffp-contract=off"],
            MathMode::Fast => &[],
        }
    }

    /// To name a processor shows that speed counts for more than the time to build.
    pub fn takes_all_nests(&self) -> bool {
        self.all_loops || self.flags(&[Role::Target]).iter().any(|flag| flags::names_processor(&flag.to_string_lossy()))
    }

    /// Whether the command only makes one object, and perhaps its dependency file.
    pub fn is_plain_compile(&self) -> bool {
        let is_plain = |item: &Item| match item {
            Item::Flag(Role::Report, words) => flags::needs_only_syntax(&words[0].to_string_lossy()),
            _ => true,
        };
        self.stage == Stage::Object && self.inputs().count() == 1 && self.items.iter().all(is_plain)
    }

    /// The user's command.
    pub fn as_given(&self) -> Vec<OsString> {
        self.promise_flags().iter().map(OsString::from).chain(self.given.iter().cloned()).collect()
    }

    /// The user's link, with objects in place of some inputs.
    pub fn link_with<'a>(&self, object_of: impl Fn(&Input) -> Option<&'a Path>) -> Vec<OsString> {
        let mut arguments: Vec<_> = self.promise_flags().iter().map(OsString::from).collect();
        for item in &self.items {
            match item {
                Item::Flag(Role::Report, _) => {}
                Item::Flag(_, words) => arguments.extend(words.iter().cloned()),
                Item::Input(input) => arguments.extend(match object_of(input) {
                    Some(object) => ["-x".into(), "none".into(), object.into()],
                    None => ["-x".into(), input.declared.clone(), input.path.clone().into()],
                }),
            }
        }
        arguments.extend(self.output.iter().flat_map(|output| ["-o".into(), output.into()]));
        arguments
    }

    /// The file that an input's code ends up in.
    pub fn output_of(&self, input: &Input) -> PathBuf {
        self.output.clone().unwrap_or_else(|| match self.stage {
            Stage::Link => "a.out".into(),
            _ => Path::new(input.path.file_name().unwrap_or_default()).with_extension("o"),
        })
    }
}

fn stage_of(option: &str) -> Option<Stage> {
    match option {
        "-c" | "--compile" => Some(Stage::Object),
        "-S" | "--assemble" => Some(Stage::Assembly),
        _ => flags::makes_no_code(option).then_some(Stage::NoCode),
    }
}

fn math_mode(name: &str) -> Result<MathMode, String> {
    match name {
        "exact" => Ok(MathMode::Exact),
        "fast" => Ok(MathMode::Fast),
        "" => Err("`--math` needs a mode: `exact` or `fast`".into()),
        _ => Err(format!("`--math {name}` is not a mode: use `exact` or `fast`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn fast_maths_is_implied_as_the_compiler_sees_it() {
        for line in ["-ffast-math", "-O2 -Ofast", "-ffast-math -O2", "--math fast", "-O2 --math=fast"] {
            assert_eq!(parse(line).math, MathMode::Fast, "{line}");
        }
        for line in ["-O3", "-Ofast -O2", "-fno-fast-math -Ofast", "--math exact -Ofast", "-D --math"] {
            assert_eq!(parse(line).math, MathMode::Exact, "{line}");
        }
    }

    #[test]
    fn values_of_options_are_not_inputs() {
        let invocation = parse("-include a.c -MF b.c -oc.c -x c d.txt -xnone e.cc -Xlinker f.c g.i");
        let inputs: Vec<_> =
            invocation.inputs().map(|input| (input.path.to_str().unwrap(), input.language())).collect();
        assert_eq!(inputs, [("d.txt", Language::C), ("e.cc", Language::Other), ("g.i", Language::PreprocessedC)]);
        assert_eq!(invocation.output, Some("c.c".into()));
    }

    #[test]
    fn generated_code_gets_the_target_and_nothing_else() {
        let invocation =
            parse("-std=c89 -Werror -march=native -mllvm -polly -fPIC --sysroot /s -ffast-math -DN=1 -flto");
        assert_eq!(invocation.flags(&[Role::Target]), ["-march=native", "-fPIC", "--sysroot", "/s"]);
    }
}
