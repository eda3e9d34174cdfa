//! `loopcast cc` in the compiler's place.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

const SCALE: &str = "#include \"scale.h\"
void scale(int n, const float *x, float *y) {
  int i;
  for (i = 0; i < n; i++) y[i] = x[i] * FACTOR + y[i];
}
";

const MAIN: &str = "#include <stdio.h>
#include \"scale.h\"
static float x[100000], y[100000];
int main(void) {
  int i;
  double sum = 0;
  for (i = 0; i < 100000; i++) x[i] = y[i] = (float)(i % 64);
  scale(100000, x, y);
  for (i = 0; i < 100000; i++) sum += y[i];
  printf(\"%.0f\\n\", sum);
  return 0;
}
";

/// A folder with a small program in it, in which shell commands run with `loopcast` on the path.
struct Project {
    folder: TempDir,
    compiler: &'static str,
}

impl Project {
    fn new(compiler: &'static str) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap(), compiler };
        project.write("scale.h", "#define FACTOR 3\nvoid scale(int, const float *, float *);\n");
        project.write("scale.c", SCALE);
        project.write("main.c", MAIN);
        for folder in ["bin", "tmp"] {
            fs::create_dir(project.path(folder)).unwrap();
        }
        symlink(env!("CARGO_BIN_EXE_loopcast"), project.path("bin/loopcast")).unwrap();
        project
    }

    fn both() -> [Self; 2] {
        ["gcc", "clang-16"].map(Self::new)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn shell(&self, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.folder.path()).env_clear();
        shell.env("PATH", format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap()));
        shell.env("LOOPCAST_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cc-cache"));
        shell.env("TMPDIR", self.path("tmp")).env("LOOPCAST_CC", self.compiler).env("LOOPCAST_STRICT", "1");
        let output = shell.output().unwrap();
        assert_eq!(fs::read_dir(self.path("tmp")).unwrap().count(), 0, "`{script}` left temporary files");
        output
    }

    /// The output of a script that must succeed with no message.
    fn quietly(&self, script: &str) -> String {
        let output = self.shell(script);
        let stderr = text(&output.stderr);
        assert!(
            output.status.success() && stderr.is_empty(),
            "{}: `{script}`: {}\n{stderr}",
            self.compiler,
            output.status
        );
        text(&output.stdout)
    }

    /// Checks the program's answer, and gives its log of launches.
    fn launches(&self, program: &str) -> String {
        let output = self.shell(&format!("LOOPCAST_LOG=info LOOPCAST_THREADS=2 LOOPCAST_SHUFFLE=1 {program}"));
        assert_eq!(text(&output.stdout), "12597952\n", "{}", text(&output.stderr));
        text(&output.stderr)
    }

    fn builds_threaded(&self, script: &str, program: &str) {
        self.quietly(&format!("rm -f a.out *.o; {script}"));
        let log = self.launches(program);
        let is_scale = |line: &&str| line.contains(":4:") && line.ends_with("on cpu, 2 threads");
        assert_eq!(log.lines().filter(is_scale).count(), 1, "{}: `{script}`:\n{log}", self.compiler);
    }

    /// Checks that a script has the same status and output with `$CC` as the real compiler and as loopcast.
    fn same_as_the_compiler(&self, script: &str) -> Output {
        let [real, ours] = [self.compiler, "loopcast cc"].map(|cc| self.shell(&format!("CC='{cc}'; {script}")));
        let seen = |output: &Output| (output.status.code(), text(&output.stdout), text(&output.stderr));
        assert_eq!(seen(&ours), seen(&real), "{}: `{script}`", self.compiler);
        ours
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[test]
fn compiles_and_links_in_every_arrangement() {
    for project in Project::both() {
        for script in [
            "loopcast cc main.c scale.c",
            "loopcast cc -c main.c scale.c; $LOOPCAST_CC main.o scale.o",
            "loopcast cc -c scale.c -os.o; ar rcs libs.a s.o; loopcast cc main.c -L. -ls",
            "loopcast cc -r scale.c main.c -o both.o; loopcast cc both.o",
            "loopcast cc -shared -fPIC scale.c -o libs.so; loopcast cc main.c ./libs.so",
            "cp scale.c 'a \"b.txt'; loopcast cc -x c 'a \"b.txt' -x none main.c",
            "loopcast cc main.c -xc - < scale.c",
            "cat scale.c | loopcast cc -c -x c - -o s.o; loopcast cc main.c s.o",
            "loopcast cc -E scale.c -o s.i; loopcast cc main.c s.i",
            "echo \"main.c '-DA=b c' @inner\" > outer; echo scale.c > inner; loopcast cc @outer",
            "echo 'int other() { return 1; }' > other.cc; loopcast cc main.c other.cc scale.c",
        ] {
            project.builds_threaded(script, "./a.out");
        }
    }
}

#[test]
fn the_users_flags_stay_out_of_generated_code() {
    for project in Project::both() {
        for flags in [
            "-std=c89 -pedantic-errors -Wall -Wextra -Wconversion -Wmissing-prototypes -Werror",
            "-O2 -g3 -gsplit-dwarf -march=native -fvisibility=hidden -ffunction-sections -Wl,--gc-sections",
            "-O2 -static -Wl,--fatal-warnings",
            "-Ofast -fno-pie -no-pie -Dlaunch=1 -Dint64_t=x -include scale.h",
        ] {
            project.builds_threaded(&format!("loopcast cc {flags} main.c scale.c"), "./a.out");
        }
    }
    let project = Project::new("gcc");
    for flags in ["-O2 -flto", "-fopenmp"] {
        project.builds_threaded(&format!("loopcast cc {flags} -c main.c scale.c; loopcast cc {flags} *.o"), "./a.out");
    }
}

#[test]
fn cross_compiles_for_arm_as_seen_on_an_emulator() {
    for (compiler, program) in [
        ("aarch64-linux-gnu-gcc", "qemu-aarch64 ./a.out"),
        ("clang-16 --target=aarch64-linux-gnu", "qemu-aarch64 ./a.out"),
        ("arm-linux-gnueabihf-gcc", "qemu-arm ./a.out"),
    ] {
        Project::new(compiler).builds_threaded("loopcast cc -O2 -static main.c scale.c", program);
    }
}

#[test]
fn make_builds_and_tracks_headers() {
    let project = Project::new("gcc");
    project.write("Makefile", "CFLAGS = -O2 -MMD -MP\nmain: main.o scale.o\n-include *.d\n");
    project.builds_threaded("make -s CC='loopcast cc'", "./main");
    project.quietly("make -q main");
    assert_eq!(project.quietly("make -n -W scale.h").matches(" -c ").count(), 2);
}

#[test]
fn cmake_builds_and_its_scripts_may_drop_the_word_cc() {
    let project = Project::new("gcc");
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.13)\nproject(scale C)\nadd_library(scale SHARED scale.c)
         add_executable(main main.c)\ntarget_link_libraries(main scale)
         add_custom_target(expanded ALL ${CMAKE_C_COMPILER} -E ${CMAKE_SOURCE_DIR}/scale.c -o scale.i)\n",
    );
    project
        .builds_threaded("CC='loopcast cc' cmake -B build; cmake --build build; test -s build/scale.i", "build/main");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn without_march_the_processor_picks_a_version() {
    for project in Project::both() {
        let registers = |flags: &str| {
            let code = project.quietly(&format!("{flags} -O2 -c scale.c; objdump -d scale.o"));
            ["%zmm", "%ymm"].map(|name| code.contains(name))
        };
        assert_eq!(registers("loopcast cc -march=x86-64"), [false, false]);
        assert_eq!(registers("LOOPCAST_VECTORS=avx2,sse loopcast cc"), [false, true]);
        assert_eq!(registers("loopcast cc"), [true, true]);
        // Without this the caller's SSE code would be several times slower.
        assert!(project.quietly("objdump -d scale.o").contains("vzeroupper"));
        // An emulated processor refuses the instructions that it lacks, and can list those that it runs.
        project.quietly("loopcast cc -O2 main.c scale.o");
        for (cpu, variables, version) in
            [("Nehalem", "", "sse"), ("max", "", "avx2"), ("max", "LOOPCAST_VECTORS=sse", "sse")]
        {
            let ran =
                project.quietly(&format!("{variables} qemu-x86_64 -cpu {cpu} -d in_asm -D log a.out; grep ^IN: log"));
            let found =
                Vec::from_iter(["sse", "avx2", "avx512"].into_iter().filter(|it| ran.contains(&format!("_0_{it}"))));
            assert!(ran.starts_with("12597952") && found == [version], "{cpu} {variables}: {found:?}");
        }
        assert!(project.launches("./a.out").contains(":4:"));
    }
}

#[test]
fn a_file_of_many_nests_gets_its_most_promising_ones() {
    let project = Project::new("gcc");
    let blend =
        |k| format!("void blend{k}(int n, float *a, float *b) {{ for (int i = 0; i < n; i++) a[i] += {k} * b[i]; }}\n");
    let filter = "void filter(int n, int m, float *a, float *b, float *c) {
        for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) c[i] += a[i + j] * b[j]; }";
    project.write("many.c", &((2..12).map(blend).collect::<String>() + filter));
    let summary = text(&project.shell("loopcast cc --explain=summary -c many.c").stderr);
    let is_sped_up = |name: &str| summary.contains(&format!("sped up in `{name}`"));
    assert!(is_sped_up("filter") && is_sped_up("blend2") && !is_sped_up("blend11"), "{summary}");
}

#[test]
fn the_summary_tells_what_was_sped_up_nearly_was_and_is_minor() {
    let project = Project::new("gcc");
    project.write(
        "mixed.c",
        "void show(int);
         void blend(int n, float *a, float *b) { for (int i = 0; i < n; i++) a[i] = a[i] * 0.25f + b[i] * 0.75f; }
         float total(int n, float *a) { float s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }
         void clear(int n, char *a) { for (int i = 0; i < n; i++) a[i] = 0; }
         void chain(int n, float *a) { for (int i = 1; i < n; i++) a[i] = a[i - 1] * a[i - 1] + 1; }
         void list(int n) { while (n--) show(n); }",
    );
    let summary =
        |flags: &str| text(&project.shell(&format!("loopcast cc --explain=summary {flags} -c mixed.c")).stderr);
    assert_eq!(
        summary(""),
        "mixed.c:2:50: sped up in `blend`: lanes, threads
mixed.c:3:54: nearly sped up in `total`: a float sum or product keeps its order; `--math fast` would free it
mixed.c: loop nests: 1 sped up, 1 nearly, 1 minor, 1 sequential, 1 left to the C compiler
"
    );
    for flags in ["--all-loops", "-march=native"] {
        assert!(summary(flags).contains("2 sped up, 1 nearly, 0 minor"), "{flags}");
    }
}

#[test]
fn a_filter_that_the_compiler_unrolls_is_minor() {
    let project = Project::new("gcc");
    let nest = "for (int i = LAGS; i < n; i++) for (int j = 0; j < LAGS; j++) sums[j] += (double)x[i] * x[i - j];";
    project.write("lags.c", &format!("void lags(int n, float *x, double *sums) {{ {nest} }}"));
    for (lags, expected) in [(12, "0 nearly, 1 minor"), (16, "1 sped up"), (1024, "1 sped up")] {
        let said = text(&project.shell(&format!("loopcast cc --explain=summary -DLAGS={lags} -c lags.c")).stderr);
        assert!(said.contains(expected), "{lags}: {said}");
    }
}

#[test]
fn a_small_call_stays_out_of_generated_code_unless_launches_are_watched() {
    let project = Project::new("gcc");
    project.write(
        "spy.c",
        "#include <stdio.h>\n#include \"scale.h\"
        static float x[5000], y[5000];
        int GENERATED(int n) { printf(\"%d \", n); return 0; }
        int main(void) { scale(4, x, y); scale(5000, x, y); }",
    );
    let name = "$(nm scale.o | grep -o 'loopcast_[0-9a-f]*_0$')";
    project.quietly(&format!("loopcast cc -O2 -c scale.c; gcc -DGENERATED={name} spy.c scale.o"));
    assert_eq!(project.quietly("./a.out"), "5000 ");
    assert_eq!(project.quietly("LOOPCAST_SHUFFLE=1 ./a.out"), "4 5000 ");
}

#[test]
fn takes_struct_pointers_complex_numbers_and_openmp_and_leaves_what_others_may_watch() {
    let project = Project::new("gcc");
    project.write("kinds.c", include_str!("kinds.c"));
    let expected = project.quietly("gcc -O1 -ffp-contract=off -fopenmp kinds.c -lm; ./a.out");
    let output = project.shell("loopcast cc -O2 -g -fopenmp kinds.c -lm; LOOPCAST_LOG=info LOOPCAST_SHUFFLE=1 ./a.out");
    assert_eq!(text(&output.stdout), expected, "{}", text(&output.stderr));
    for (line, code) in (1..).zip(include_str!("kinds.c").lines()).filter(|(_, code)| code.contains("for (")) {
        assert_eq!(text(&output.stderr).contains(&format!("kinds.c:{line}:")), code.ends_with("// launched"), "{code}");
    }
}

#[test]
fn debug_information_keeps_the_lines() {
    for project in Project::both() {
        project.write("lines.c", &format!("{SCALE}\nvoid after(void) {{}}\n"));
        let script =
            "loopcast cc -g main.c lines.c; addr2line -s -e a.out $(nm a.out | sed -En 's/ T (scale|after)$//p')";
        assert_eq!(project.quietly(script), "lines.c:7\nlines.c:2\n");
    }
}

#[test]
fn messages_and_side_files_are_the_compilers_own() {
    for project in Project::both() {
        project
            .write("warns.c", &format!("{SCALE}#warning careful\nint f(int a) {{ int unset; return unset + a; }}\n"));
        project.write("broken.c", &format!("{SCALE}int f( {{\n"));
        project.write("falls.c", &format!("{SCALE}int g(int x) {{ if (x) return 1; }}\n"));
        project.write("unset.c", "int f(int n, int *a) { int sum; while (n--) sum += a[n] * 3; return sum; }\n");
        project.write("bounds.c", &format!("{SCALE}int g(void) {{ static int a[2]; int k = 2; return a[k]; }}\n"));
        for (script, succeeds) in [
            ("$CC -O2 -Wall -c unset.c; $CC -O2 -Wall -c bounds.c", true),
            ("$CC -Wall -MMD -MP -c scale.c -o s.o; cat s.d; rm s.d; stat -c %a s.o; rm s.o", true),
            ("$CC --version; $CC -dumpmachine; $CC -print-file-name=libc.so", true),
            ("$CC -E scale.c; $CC -MM main.c; $CC -fsyntax-only warns.c", true),
            ("$CC -O2 -Wall -c warns.c", true),
            ("$CC -Wall main.c warns.c", true),
            ("$CC -c scale.c -MD -MF deps -MT target -o s.o; cat deps; rm deps", true),
            ("$CC -c scale.c -Wp,-MMD,deps; cat deps; rm deps", true),
            ("$CC -MMD main.c scale.c -o program; cat *.d; ls; rm *.d", true),
            ("$CC -S scale.c; $CC -c scale.s; $CC main.c scale.o; ./a.out", true),
            ("$CC -c scale.c -o /dev/null", true),
            ("echo kept > old; ln -sf old s.o; $CC -c scale.c -o s.o; cat old; stat -c %F s.o", true),
            ("$CC -O2 -Werror=return-type -c falls.c", false),
            ("$CC -Wall -Werror -c warns.c", false),
            ("$CC -c broken.c", false),
            ("$CC -c absent.c", false),
            ("$CC -c scale.c -o absent/s.o", false),
            ("$CC -c scale.c --no-such-flag", false),
            ("$CC -c main.c scale.c -o s.o", false),
            ("$CC scale.c -o", false),
            ("$CC", false),
        ] {
            assert_eq!(project.same_as_the_compiler(script).status.success(), succeeds, "{script}");
        }
    }
}

#[test]
fn libraries_export_and_need_nothing_more() {
    for project in Project::both() {
        project.same_as_the_compiler(
            "$CC -O2 -shared -fPIC scale.c -o s.so; nm -Dj --defined-only s.so
             readelf -dlW s.so | grep -E 'NEEDED|STACK' | grep -v libc.so",
        );
    }
}

#[test]
fn objects_are_reproducible_and_link_with_their_twins() {
    let project = Project::new("gcc");
    project.write("twin.c", &SCALE.replace("void scale", "__attribute__((used)) static void twin"));
    project.builds_threaded(
        "loopcast cc -g -c twin.c -o a.o; LOOPCAST_CACHE=fresh loopcast cc -g -c twin.c -o b.o; cmp a.o b.o
         nm a.o | grep -q loopcast_hooks_v1; loopcast cc main.c scale.c a.o b.o",
        "./a.out",
    );
}

#[test]
fn many_compiles_share_one_cold_cache() {
    Project::new("gcc").builds_threaded(
        "export LOOPCAST_CACHE=cold
         for n in 1 2 3 4; do loopcast cc -c scale.c -o $n.o & done; wait
         for n in 2 3 4; do cmp 1.o $n.o; done
         for entry in cold/*/*; do truncate -s 100 $entry; done; loopcast cc -c scale.c; cmp 1.o scale.o
         LOOPCAST_CACHE=main.c/unwritable loopcast cc main.c scale.c",
        "./a.out",
    );
}

#[test]
fn sanitizers_see_the_loops_as_written() {
    let project = Project::new("gcc");
    project.write("overflow.c", &MAIN.replace("scale(100000", "scale(100001"));
    project.quietly("loopcast cc -fsanitize=address overflow.c scale.c");
    assert!(text(&project.shell("./a.out").stderr).contains("global-buffer-overflow"));
    let note = text(&project.shell("loopcast cc --explain -fsanitize=address -c scale.c").stderr);
    assert_eq!(note, "scale.c: left to the C compiler: `-fsanitize=address` instruments the code as it is written\n");
}

#[test]
fn integers_wrap_in_files_whose_nests_compute_with_them() {
    let project = Project::new("gcc");
    let wraps = |element: &str, flags: &str| {
        let nest = format!(
            "void f(int n, {element} *a) {{ int i; for (i = 0; i < n; i++) a[i] = a[i] * 4 / 2 + a[i] * a[i]; }}"
        );
        project.write("wrap.c", &nest);
        project.quietly(&format!("loopcast cc -O2 -g {flags} -c wrap.c; strings wrap.o")).contains("-fwrapv")
    };
    assert_eq!([wraps("int", ""), wraps("float", ""), wraps("float", "-march=native")], [true, false, true]);
}

#[test]
fn code_outside_nests_keeps_the_promise_too() {
    let project = Project::new("aarch64-linux-gnu-gcc");
    project.write("fuse.c", "float f(float a, float b, float c) { return a * b + c; }\n");
    let fuses = |flags| project.quietly(&format!("loopcast cc -O2 {flags} -S fuse.c -o -")).contains("fmadd");
    assert_eq!(["", "--math fast", "-ffast-math"].map(fuses), [false, true, true]);
}

#[test]
fn explain_reports_on_stderr() {
    let output = Project::new("gcc").shell("loopcast cc --explain -c scale.c; test -f scale.o");
    let report = text(&output.stderr);
    assert!(output.status.success() && output.stdout.is_empty(), "{report}");
    assert!(report.contains("scale.c:4:3") && report.contains("parallel") && report.contains("threads"), "{report}");
}

#[test]
fn a_fault_of_loopcast_costs_only_speed_unless_strict() {
    // Stand-ins for bad generated code, and for a second link that fails and takes the first's output with it.
    for sabotage in ["*loopcast.c*) echo refused >&2; exit 1", "@*) rm a.out; echo refused >&2; exit 1"] {
        let project = Project::new("sh picky");
        project.write("picky", &format!("case \"$*\" in {sabotage};; esac; exec gcc \"$@\"\n"));
        let lenient = project.shell("LOOPCAST_CACHE=cache LOOPCAST_STRICT= loopcast cc main.c scale.c");
        let warning = text(&lenient.stderr);
        assert!(lenient.status.success() && warning.starts_with("loopcast: warning: "), "{warning}");
        assert!(warning.contains("refused"), "{warning}");
        assert_eq!(project.launches("./a.out"), "");

        let strict = project.shell("LOOPCAST_CACHE=cache loopcast cc main.c scale.c");
        assert_eq!(strict.status.code(), Some(1));
        assert!(text(&strict.stderr).starts_with("loopcast: error: ") && !project.path("a.out").exists());
    }
}

#[test]
fn an_interrupt_leaves_no_temporary_files() {
    // The compiler interrupts loopcast while it builds, and ends when loopcast has.
    let project = Project::new("sh rude");
    let wait = "while kill -0 $PPID; do sleep 0.05; done; exit 1";
    project.write("rude", &format!("case \"$*\" in *-dM*) exec gcc \"$@\";; esac; kill $PPID; {wait}\n"));
    let output = project.shell("LOOPCAST_CACHE=cache loopcast cc -c scale.c || echo $?");
    assert_eq!(text(&output.stdout), "143\n");
}

#[test]
fn a_second_build_of_a_source_generates_nothing_until_its_meaning_changes() {
    let project = Project::new("sh logged");
    project.write("logged", "echo \"$*\" >> log; exec gcc \"$@\"\n");
    let units_generated = |flags: &str| {
        let build = format!(": > log; LOOPCAST_CACHE=cache loopcast cc -c scale.c {flags}; gcc main.c scale.o");
        project.builds_threaded(&build, "./a.out");
        fs::read_to_string(project.path("log")).unwrap().matches("/loopcast.c ").count()
    };
    assert!(units_generated("-fPIC -DPIC") > 0);
    // Analysis would store its outcome again, in a new file.
    let entries = || project.quietly("find cache -type f -printf '%i %p\\n' | sort");
    let before = entries();
    assert_eq!(units_generated(""), 0);
    let after = entries();
    assert!(before.lines().all(|entry| after.lines().any(|it| it == entry)), "{before}\n{after}");
    assert!(units_generated("--math fast") > 0);
    project.write("scale.h", "#define FACTOR 4\nvoid scale(int, const float *, float *);\n");
    project.quietly("LOOPCAST_CACHE=cache loopcast cc -c scale.c; gcc main.c scale.o");
    assert_eq!(project.quietly("./a.out"), "15747440\n");
}

#[test]
fn a_program_can_still_replace_a_shared_librarys_function() {
    let project = Project::new("gcc");
    let each = "void each(int n, float *a) { for (int i = 0; i < n; i++) a[i] = gain(a[i]); }";
    project.write("each.c", &format!("LINKAGE float gain(float x) {{ return x + 2; }} {each}"));
    project.write(
        "own.c",
        "void each(int, float *); float a[99999]; float gain(float x) { return x + 5; }
         int main(void) { each(99999, a); return a[9]; }",
    );
    for (flags, status, is_launched) in [("-DLINKAGE= -fPIC", 5, false), ("-DLINKAGE=static -fPIC", 2, true)] {
        project.quietly(&format!("loopcast cc -O2 --all-loops -shared {flags} each.c -o each.so; gcc own.c ./each.so"));
        let output = project.shell("LOOPCAST_LOG=info LOOPCAST_SHUFFLE=1 ./a.out");
        assert_eq!((output.status.code(), !output.stderr.is_empty()), (Some(status), is_launched), "{flags}");
    }
}

#[test]
fn an_object_does_not_depend_on_a_folder_whose_name_is_mapped() {
    let project = Project::new("gcc");
    let build = "loopcast cc -g -O2 -ffile-prefix-map=$PWD=src -c $PWD/scale.c";
    project.quietly(&format!(
        "for f in one two; do mkdir $f; cp scale.[ch] $f; (cd $f; LOOPCAST_CACHE=cache {build}); done"
    ));
    project.quietly("cmp one/scale.o two/scale.o; gcc main.c one/scale.o");
    assert!(project.launches("./a.out").contains("loopcast: src/scale.c:4:"));
}

#[test]
fn a_bad_setup_is_explained() {
    let project = Project::new("gcc");
    for (script, status, expected) in [
        ("LOOPCAST_CC=no-such-cc loopcast cc -c scale.c", 1, "`no-such-cc` was not found"),
        ("LOOPCAST_CC='loopcast cc' loopcast cc -c scale.c", 1, "set LOOPCAST_CC to the real compiler"),
        ("TMPDIR=absent loopcast cc -c scale.c", 1, "set TMPDIR to a writable folder"),
        ("TMPDIR=absent LOOPCAST_STRICT= loopcast cc -c scale.c; rm scale.o", 0, "set TMPDIR to a writable folder"),
        ("loopcast cc --math quick -c scale.c", 2, "use `exact` or `fast`"),
        ("loopcast cc -c scale.c --math", 2, "`--math` needs a mode"),
    ] {
        let output = project.shell(script);
        assert_eq!(output.status.code(), Some(status), "{script}");
        assert_eq!(text(&output.stderr).matches(expected).count(), 1, "{script}: {}", text(&output.stderr));
        assert!(!project.path("scale.o").exists());
    }
}

#[test]
fn an_old_glibc_is_linked_with_its_thread_library() {
    let project = Project::new("sh old");
    project
        .write("old", "case \"$*\" in *-dM*) gcc \"$@\" | sed 's/_MINOR__ .*/_MINOR__ 31/';; *) echo \"$@\";; esac\n");
    assert_eq!(
        project.quietly("LOOPCAST_CACHE=cache loopcast cc main.o"),
        "main.o -pthread -Wl,--push-state,--no-as-needed -ldl -Wl,--pop-state\n"
    );
}
