//! The interfaces, shapes and places of outlined nests, and the source that calls them.

use std::process::Command;

use loopcast_front::Checks;
use loopcast_ir::{Stmt, Var, visit};

use crate::{Source, output};

/// Each nest of the last function, as `parameters -> results`.
fn interfaces(text: &str) -> Vec<String> {
    let nests = Source::new(text).outlined(Checks::Off).nests;
    let interfaces = nests.iter().map(|nest| {
        let names = |vars: &[Var]| Vec::from_iter(vars.iter().map(|&var| nest.function[var].name.as_str())).join(" ");
        format!("{} -> {}", names(&nest.function.parameters), names(&nest.function.results)).trim().to_owned()
    });
    interfaces.collect()
}

fn printed(text: &str) -> String {
    Source::new(text).outlined(Checks::Off).nests[0].function.to_string()
}

#[test]
fn only_live_variables_cross() {
    let text = "void g(int); int f(int n, int m, float a[n][m]) {
        int i, j; float t, sum = 0;
        for (i = 0; i < n; i++) for (j = 0; j < m; j++) { t = a[i][j]; sum += t; }
        g(sum);
        for (i = 0; i < n; i++) a[i][0] = t = 0;
        for (j = 0; j < m; j++) a[0][j] = 1;
        return j;
    }";
    assert_eq!(interfaces(text), ["n m a sum -> sum", "n a m -> j"]);
}

#[test]
fn a_length_is_measured_if_its_variable_may_have_changed() {
    let text = "void f(int n, int m, float a[n][m]) { m = 1; for (int i = 0; i < n; i++) a[i][0] = 0; }";
    assert_eq!(interfaces(text), ["n a length ->"]);
}

#[test]
fn scalars_are_memory_only_if_a_pointer_can_reach_them() {
    let text = printed(
        "static int own, leaked; int shared, *p = &leaked;
         static void bump(int *x) { ++*x; }
         int f(void) { int lent = 0; for (int i = 0; i < 9; i++) own += leaked + shared, bump(&lent); return lent; }",
    );
    for parameter in ["own: i32", "leaked: ptr", "shared: ptr", "lent: i32"] {
        assert!(text.lines().next().unwrap().contains(parameter), "{text}");
    }
}

#[test]
fn choices_are_selects_where_nothing_new_is_loaded() {
    let branches = |statement: &str| {
        let source = Source::new(format!("void f(int n, int a[][9], int *b) {{ for (int i = 0;; i++) {statement}; }}"));
        let mut count = 0;
        let function = &source.outlined(Checks::Off).nests[0].function;
        visit::statements(&function.body, &mut |stmt| count += usize::from(matches!(stmt, Stmt::If(..))));
        count
    };
    assert_eq!(branches("b[i] = a[n][i] < b[i] ? a[n][i] : b[i]"), 0);
    assert_eq!(branches("b[i] = i > 0 && i / 2 < n || !n"), 0);
    assert_eq!(branches("b[i] = i < n ? b[n] : 0"), 1);
    assert_eq!(branches("b[i] = n && i / n"), 1);
    assert_eq!(branches("if (i > 0 && i < n && b[i] > 0 && b[i] < 9) b[i] = 0"), 2);
}

#[test]
fn only_inner_dimensions_are_promised() {
    let text = printed("void f(int n, int m, int a[n][m]) { for (int i = 0, j = 0; i < n; i++) a[i][j] += a[i][j]; }");
    let promises: Vec<_> = text.lines().map(str::trim).filter(|line| line.starts_with("assume")).collect();
    assert_eq!(promises, ["assume 0 <= (i64)j && (i64)j < (i64)m"]);
}

#[test]
fn sites_are_in_the_file_as_it_was_saved() {
    let text = b"\xEF\xBB\xBF#define N (100 + 1)\r\n#define AT(i) a[i]\r\n/* caf\xE9 */\r\nvoid f(int *a) {\r\n\
        \x20 a[0] = N; /* x */   for (int i = 0;   i < N; i++)\r\n\tAT(i) =   N *   a[N - i];\r\n}\r\n";
    for compiler in ["gcc", "clang-16"] {
        let source = Source::with(compiler, &[], text);
        let nest = &source.outlined(Checks::Off).nests[0];
        let mut sites = vec![nest.site.clone()];
        visit::statements(&nest.function.body, &mut |stmt| {
            if let Stmt::Store(access, value) = stmt {
                sites.extend(access.origin.0.clone());
                value.walk(&mut |node| sites.extend(node.as_load().and_then(|load| load.origin.0.clone())));
            }
        });
        assert!(sites.iter().all(|site| source.path.to_str() == Some(&site.file)));
        let places: Vec<_> = sites.iter().map(|site| (site.line, site.column, site.text.as_str())).collect();
        assert_eq!(places, [(5, 23, "for (int i = 0; i < N; i++)"), (6, 2, "a[i]"), (6, 18, "a[N - i]")]);
    }
}

#[test]
fn a_loop_under_openmp_is_taken_unless_the_pragma_could_show() {
    for (pragma, after, reason) in [
        ("parallel for", "", None),
        ("parallel for simd schedule(static, 4) num_threads(n) if(n >= 9) private(t)", "", None),
        ("simd reduction(+ : t)", "*a = t;", None),
        ("parallel for lastprivate(t, i)", "*a = t + i;", None),
        ("parallel for private(t)", "*a = t;", Some("keep `t`")),
        ("parallel for private(t)", "*a = i;", Some("keep `i`")),
        ("parallel for private(t, few)", "", Some("keep `few`")),
        ("parallel for private(t, shared)", "", Some("`shared` private")),
        ("parallel for num_threads(n++)", "", Some("obeys")),
        ("parallel for ordered", "", Some("obeys")),
        ("for", "", Some("obeys")),
    ] {
        let text = format!(
            "int shared; void f(int n, int *a) {{ int i = 7, t = 0, few[2];
             #pragma omp {pragma}
             for (i = 0; i < n; i++) t = a[i], a[i] = t * t; {after} }}"
        );
        let live = Source::with("gcc", &["-fopenmp"], &text).outlined(Checks::Off);
        let found = live.left.first().map(|(_, refusal)| &refusal.reason);
        assert!(
            found.is_some() == reason.is_some() && found.zip(reason).is_none_or(|(a, b)| a.contains(b)),
            "{pragma}: {found:?}"
        );
        assert!(Source::new(&text).outlined(Checks::Off).left.is_empty());
    }
}

#[test]
fn loops_inside_a_parallel_region_are_left() {
    let text = "void f(int n, int *a) {
        int threads = 0;
        for (int i = 0; i < n; i++) threads++;
        #pragma omp parallel num_threads(threads)
        { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i] += j; }
    }";
    let live = Source::with("gcc", &["-fopenmp"], text).outlined(Checks::Off);
    assert_eq!((live.nests.len(), live.nests[0].function.results.len(), live.left.len()), (1, 1, 2));
    assert!(live.left.iter().all(|(_, refusal)| refusal.reason.contains("OpenMP")));
}

#[test]
fn an_unusual_target_is_left_to_its_compiler() {
    for (target, words) in [("--target=s390x-linux-gnu", "little-endian"), ("--target=avr", "32-bit `int`")] {
        let source = Source::with("clang-16", &[target], "void f(int *a) { while (*a) a++; }");
        assert!(source.outlined(Checks::Off).skipped.unwrap().reason.contains(words));
        assert!(source.whole(Checks::Off).is_err());
    }
}

/// Writes the source with all its nests rewritten, and gives a command that compiles it.
fn compile_rewritten(compiler: &str, flags: &[&str], source: &Source) -> Command {
    let outlined = source.unit.outline("nest", Checks::Off);
    assert!(outlined.iter().all(|it| !it.nests.is_empty()));
    let path = source.folder.path().join("rewritten.i");
    std::fs::write(&path, source.unit.rewrite(outlined.iter().flat_map(|it| &it.nests))).unwrap();
    let mut command = Command::new(compiler);
    command.args(flags).args(["-S", "-o", "-"]).arg(path);
    command
}

#[test]
fn the_rewritten_source_draws_no_warnings() {
    let text = "struct s { char c; double d; }; static long count;
        static long find(const struct s *a, int n) { int i; for (i = 0; ; i++) if (a[i].d > n) return a[i].c; }
        long f(const struct s *a, int n) {
          int i, last; const struct s *at = a;
          for (i = 0; i < n; i++) last = i, at++, count++;
          return n > 0 ? last + at->c + find(a, n) : count;
        }\n";
    let strict = ["-std=c89", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wcast-qual", "-Wnested-externs"];
    for (compiler, own) in [("gcc", "-O2"), ("clang-16", "-Wno-gnu-line-marker")] {
        let flags = [&strict[..], &["-Werror", own]].concat();
        let assembly = output(&mut compile_rewritten(compiler, &flags, &Source::with(compiler, &flags, text)));
        assert!(String::from_utf8_lossy(&assembly).contains("nest1"));
    }
}

#[test]
fn the_users_own_warnings_keep_their_place() {
    let source =
        Source::new("void f(int *a) {\n  a[0] = 0; for (int i = 0; i < 9; i++) { int unused;\n}\n  int idle;\n}");
    let errors = compile_rewritten("gcc", &["-Wall"], &source).output().unwrap().stderr;
    let errors = String::from_utf8_lossy(&errors);
    assert!(errors.contains("näme.c:2:47: warning") && errors.contains("näme.c:4:7: warning"), "{errors}");
}

#[test]
fn a_flag_that_changes_layouts_keeps_the_original_loop() {
    let source = Source::new("struct s { char c; int i; }; void f(struct s *a) { while (a->c) a++->i = 0; }");
    for (flag, is_called) in [("-O1", true), ("-fpack-struct", false), ("-fshort-enums", false)] {
        let assembly = output(&mut compile_rewritten("gcc", &[flag], &source));
        assert_eq!(String::from_utf8_lossy(&assembly).contains("nest0"), is_called, "{flag}");
    }
}

#[test]
fn a_call_is_made_in_a_hold_only_if_it_must_reach_the_rewritten_function() {
    for (specifiers, flag, is_held) in [
        ("", "-fPIE", true),
        ("static inline", "-fPIC", true),
        ("", "-fPIC", false),
        ("inline", "-fPIE", false),
        ("__attribute__((weak))", "-fPIE", false),
    ] {
        let text = format!(
            "{specifiers} void step(int *a) {{ for (int i = 0; i < 99; i++) a[i]++; }}
             void twice(int *a) {{ step(a); step(a); }}"
        );
        let unit = Source::with("gcc", &[flag], text).unit;
        let rewritten = unit.rewrite(unit.outline("nest", Checks::Off).iter().flat_map(|it| &it.nests));
        assert_eq!(String::from_utf8_lossy(&rewritten).contains("loopcast_hold_v1()"), is_held, "{specifiers} {flag}");
    }
}
