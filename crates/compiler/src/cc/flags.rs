//! What the options of gcc and clang mean to loopcast. In the lists, a final `*` matches any rest.

/// Which of loopcast's own compiler runs get an option. The user's command always gets them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It chooses the machine, the ABI or the tools: every run.
    Target,
    /// It matters only until the source is preprocessed.
    Preprocessor,
    /// It chooses the linker: joining objects, and linking.
    LinkerChoice,
    /// Linking alone.
    Linker,
    /// It asks for messages or extra files, which the user's command has given: none.
    Report,
    /// Any other: every run on the user's code.
    Source,
}

/// Options whose value is the next argument.
#[rustfmt::skip]
const TAKE_A_VALUE: &[&str] = &[
    "-o", "--output", "-x", "--language", "-D", "-U", "-I", "-A", "-B", "-F", "-L", "-l", "-T", "-Tbss", "-Tdata",
    "-Ttext", "-e", "-h", "-u", "-z", "-R", "-G", "-MF", "-MT", "-MQ", "-MJ", "-include", "-include-pch", "-imacros",
    "-isystem", "-isystem-after", "-iquote", "-idirafter", "-iprefix", "-iwithprefix", "-iwithprefixbefore",
    "-iwithsysroot", "-isysroot", "-imultilib", "-imultiarch", "-ivfsoverlay", "-Xlinker", "-Xassembler",
    "-Xpreprocessor", "-Xclang", "-Xanalyzer", "-mllvm", "-target", "-arch", "-rpath", "-specs", "--specs",
    "--sysroot", "--param", "--config", "-resource-dir", "-wrapper", "-aux-info", "-dumpbase", "-dumpbase-ext",
    "-dumpdir", "--serialize-diagnostics", "-serialize-diagnostics", "-dependency-file", "-working-directory",
    "--define-macro", "--undefine-macro", "--include", "--include-directory", "--library-directory", "--entry",
    "--std",
];

/// The first list that matches decides.
#[rustfmt::skip]
const ROLES: &[(Role, &[&str])] = &[
    (Role::Report, &[
        "-M*", "-Wp,-M*", "-dependency-file", "-v", "--verbose", "-H", "-Q", "-C", "-CC", "-P", "-dD", "-dI", "-dM",
        "-dN", "-dU", "-fdirectives-only", "-save-temps*", "--save-temps*", "-aux-info", "-dumpbase*", "-dumpdir",
        "-fdump-*", "-fopt-info*", "-ftime-*", "-fstack-usage", "-Rpass*", "-fsave-optimization-record*",
        "-foptimization-record-*", "--serialize-diagnostics", "-serialize-diagnostics", "-Wa,-a*", "-Werror*",
        "-pedantic*", "--pedantic*", "-fanalyzer", "-fcallgraph-info*", "-gsplit-dwarf*",
    ]),
    (Role::Source, &["-mllvm"]),
    (Role::Target, &[
        "-m*", "-target", "--target=*", "--sysroot*", "-isysroot*", "-B*", "--gcc-toolchain=*", "--gcc-install-dir=*",
        "-specs*", "--specs*", "--config*", "-resource-dir*", "-Wa,*", "-Xassembler", "-fpic", "-fPIC", "-fpie",
        "-fPIE", "-fno-pic", "-fno-PIC", "-fno-pie", "-fno-PIE", "-fno-plt", "-fcf-protection*",
        "-fstack-clash-protection", "-ffixed-*", "-fno-omit-frame-pointer", "-ffunction-sections", "-frounding-math",
    ]),
    (Role::Preprocessor, &[
        "-D*", "-U*", "-I*", "-include*", "-imacros*", "-isystem*", "-iquote*", "-idirafter*", "-iprefix*", "-iwith*",
        "-Wp,*", "-Xpreprocessor", "--define-macro*", "--undefine-macro*", "--include*", "-finput-charset=*",
    ]),
    (Role::LinkerChoice, &["-fuse-ld=*", "--ld-path=*"]),
    (Role::Linker, &[
        "-l*", "-L*", "-Wl,*", "-Xlinker", "-shared", "-static*", "-pie", "-no-pie", "-rdynamic", "-r", "-s",
    ]),
];

/// Options with which the compiler writes no object and links nothing.
#[rustfmt::skip]
const NO_CODE: &[&str] = &[
    "-E", "-M", "-MM", "-fsyntax-only", "-###", "--preprocess", "--dependencies", "--user-dependencies", "--analyze",
    "--version", "-help", "--help*", "--target-help", "-dumpversion", "-dumpfullversion", "-dumpmachine", "-dumpspecs",
    "-print-*", "--print-*",
];

/// Options under which every loop is left to the compiler, and why.
#[rustfmt::skip]
const HANDS_OFF: &[(&[&str], &str)] = &[
    (
        &["-fsanitize=*", "--coverage", "-coverage", "-fprofile-arcs", "-ftest-coverage", "-fprofile-generate*",
          "-fprofile-instr-generate*", "-fcs-profile-generate*", "-finstrument-functions*", "-ftrapv"],
        "instruments the code as it is written",
    ),
    (
        &["-fprofile-use*", "-fprofile-instr-use*", "-fbranch-probabilities"],
        "uses a profile of the code as it is written",
    ),
    (
        &["-ffreestanding", "-nostdlib", "-nodefaultlibs", "-nolibc", "-nostdinc", "-mcmodel=kernel",
          "-mgeneral-regs-only"],
        "builds without the C library, which loopcast's threads need",
    ),
    (
        &["-fshort-enums", "-fpack-struct*", "-malign-double", "-fsingle-precision-constant", "-funsigned-bitfields",
          "-fexec-charset=*", "-fsso-struct=*", "-fsignaling-nans", "-traditional*", "-mabi=ms", "-mrtd",
          "-mregparm=*", "-fcx-limited-range", "-fcx-fortran-rules"],
        "changes the meaning of C in a way that loopcast does not follow",
    ),
    (&["-emit-llvm", "-working-directory*"], "changes what the compiler writes, or where"),
];

/// The `-m` options that objects must agree on to be linked, on x86 and 64-bit ARM.
#[rustfmt::skip]
const ABI: &[&str] = &[
    "-m32", "-m64", "-mx32", "-mabi=*", "-mcmodel=*", "-mbranch-protection=*", "-mlittle-endian", "-mmusl", "-mglibc",
    "-mstackrealign", "-mno-omit-leaf-frame-pointer",
];

fn is_among(option: &str, patterns: &[&str]) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern.strip_suffix('*').map_or(option == *pattern, |start| option.starts_with(start)))
}

/// Whether the next argument belongs to this option.
pub fn takes_a_value(option: &str) -> bool {
    TAKE_A_VALUE.contains(&option)
}

/// Where an option goes.
pub fn role(option: &str) -> Role {
    ROLES.iter().find(|(_, patterns)| is_among(option, patterns)).map_or(Role::Source, |(role, _)| *role)
}

/// Whether an option makes the compiler produce no machine code.
pub fn makes_no_code(option: &str) -> bool {
    is_among(option, NO_CODE)
}

/// Why loops are left alone under an option, if they are.
pub fn hands_off(option: &str) -> Option<String> {
    HANDS_OFF.iter().find(|(patterns, _)| is_among(option, patterns)).map(|(_, why)| format!("`{option}` {why}"))
}

/// Whether an option asks for code that works at any address.
pub fn frees_position(option: &str) -> bool {
    is_among(option, &["-fpic", "-fPIC", "-fpie", "-fPIE"])
}

/// Whether an option asks for code that works at one address.
pub fn fixes_position(option: &str) -> bool {
    is_among(option, &["-fno-pic", "-fno-PIC", "-fno-pie", "-fno-PIE"])
}

/// The beginning of files' names that an option replaces in `__FILE__`, and with what.
pub fn prefix_map(option: &str) -> Option<(&str, &str)> {
    ["-ffile-prefix-map=", "-fmacro-prefix-map="].iter().find_map(|name| option.strip_prefix(name))?.rsplit_once('=')
}

/// Whether an option names the processor to build for.
pub fn names_processor(option: &str) -> bool {
    is_among(option, &["-march=*", "-mcpu=*"])
}

/// Whether an option of [`Role::Report`] does all that it would in a run that makes no code.
pub fn needs_only_syntax(option: &str) -> bool {
    is_among(option, &["-MD", "-MMD", "-MF*", "-MT*", "-MQ*", "-MP", "-Wp,-M*", "-Werror*", "-pedantic*"])
}

/// Whether an option says which vector instructions of x86 there are, or are not.
pub fn names_instructions(option: &str) -> bool {
    is_among(
        option,
        &["-march=*", "-mavx*", "-mfma*", "-msse3", "-mssse3", "-msse4*", "-mno-sse*", "-mno-avx*", "-mno-fma*"],
    )
}

/// Whether a target option only adds or tunes instructions, on x86 and 64-bit ARM.
pub fn only_picks_instructions(option: &str) -> bool {
    option.starts_with("-m") && !is_among(option, ABI)
}
