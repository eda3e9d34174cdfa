//! From the command line to a function's arguments.

use crate::{Folder, fails};

const ADD: &str = "void add(int count, float gain, const float x[count], const float y[count], float sum[count]) {
    for (int i = 0; i < count; i++) sum[i] = gain * x[i] + y[i];
}";

#[test]
fn sizes_are_solved_for() {
    let folder = Folder::with(
        "int border(int h, int w, int a[h + 1][w + 1]) { return 100 * h + w; }
         int twice(int n, int a[2 * n]) { return n; }
         int square(int n, int a[n * n]) { return n; }
         int valid(int n, int k, int y[n - k + 1], int x[n]) { return k; }
         int half(int n, int a[n / 2]) { return n; }
         int flat(int h, int w, int a[h * w]) { return w; }",
    );
    assert_eq!(folder.ok("run f.c --fn border a=zeros:4x6"), "305\n");
    assert_eq!(folder.ok("run f.c --fn twice a=zeros:14"), "7\n");
    assert_eq!(folder.ok("run f.c --fn twice a=zeros:0"), "0\n");
    assert_eq!(folder.ok("run f.c --fn square a=zeros:49"), "7\n");
    assert_eq!(folder.ok("run f.c --fn valid y=zeros:8 x=zeros:10"), "3\n");
    assert_eq!(folder.ok("run f.c --fn flat a=zeros:3x5 h=3"), "5\n");
    folder.fails("run f.c --fn twice a=zeros:7", 1, &["int a[2 * n]", "no value of n"]);
    // Both 6 and 7 would do.
    folder.fails("run f.c --fn half a=zeros:3", 2, &["add n=NUMBER"]);
    assert_eq!(folder.ok("run f.c --fn half a=zeros:3 n=7"), "7\n");
}

#[test]
fn shapes_that_disagree_are_both_named() {
    let folder = Folder::with(ADD);
    folder.write("x.csv", "1\n2\n3\n");
    folder.write("y.csv", "1\n2\n");
    folder.fails("run f.c gain=1 x=x.csv y=y.csv -o sum=s.npy", 1, &["y=y.csv, which is 2", "x=x.csv, which is 3"]);
    folder.fails("run f.c gain=1 x=x.csv y=x.csv count=5", 1, &["count is 5, as given"]);
    folder.fails("run f.c gain=1 x=x.csv y=zeros:3x3", 1, &["has 1 dimension", "3x3"]);
}

#[test]
fn mistakes_name_the_fix() {
    let folder = Folder::with(ADD);
    for (words, said) in [
        ("gian=2", "did you mean `gain`?"),
        ("q=2", "it has count, gain, x, y, sum"),
        ("x=random:3 y=random:3", "add gain=NUMBER"),
        ("gain=2 x=random:3", "add y=FILE"),
        ("gain=two", "takes a number"),
        ("gain=1 gain=2", "given twice"),
        ("count=1.5", "does not fit int32_t"),
        ("x=3", "zeros:SHAPE"),
        ("x=zeros:3by4", "zeros:1080x1920"),
        ("x.npy", "is not NAME=VALUE"),
        ("-o sun=s.npy", "did you mean `sum`?"),
        ("-o s.npy", "is not NAME=FILE"),
        ("-o gain=s.npy", "is a number"),
        ("-o sum=s.txt", "must end in .npy"),
        ("-o sum=s.npy -o x=./s.npy", "two arguments"),
        ("--fn ad", "did you mean `add`?"),
    ] {
        folder.fails(&format!("run f.c {words}"), 2, &[said]);
    }
    folder.fails("run f.c gain=1 x=absent.npy y=random", 1, &["x=absent.npy", "No such file"]);
}

#[test]
fn an_output_without_its_flag_is_recognised() {
    Folder::with(ADD).fails("run f.c gain=1 x=random:3 y=random sum=s.npy", 1, &["write -o sum=s.npy"]);
}

#[test]
fn a_shape_may_count_the_numbers_of_a_struct() {
    let folder = Folder::with("struct point { float x, y, z; }; int f(int n, struct point p[n]) { return n; }");
    for (shape, count) in [("5", "5\n"), ("5x3", "5\n"), ("3", "3\n")] {
        assert_eq!(folder.ok(&format!("run f.c p=random:{shape}")), count);
    }
}

#[test]
fn impossible_sizes_are_refused() {
    let folder = Folder::with("void f(long h, long w, double a[h][w]) {}  void g(char n, char a[n]) {}");
    folder.fails("run f.c --fn f h=4000000 w=4000000", 1, &["cannot make `a`", "of memory"]);
    folder.fails("run f.c --fn f h=9000000000000 w=9000000000000", 1, &["larger than any memory"]);
    folder.fails("run f.c --fn f h=-1 w=2", 1, &["cannot be negative"]);
    folder.fails("run f.c --fn g a=zeros:300", 1, &["`n` is 300", "wider type"]);
}

#[test]
fn a_bare_pointer_keeps_the_shape_that_it_was_given() {
    let folder = Folder::with("void count(int n, int *a) { for (int i = 0; i < n; i++) a[i] = i; }");
    folder.ok("run f.c n=6 a=zeros:2x3 -o a=a.csv");
    assert_eq!(folder.lines("a.csv"), "0,1,2 3,4,5");
    folder.fails("run f.c n=6 -o a=b.csv", 2, &["the size of `int *a` is not known", "a=zeros:SHAPE"]);
}

#[test]
fn rows_are_saved_in_the_order_that_the_function_left() {
    let folder = Folder::with(
        "void f(int h, int w, float **a) {
            for (int y = 0; y < h; y++) for (int x = 0; x < w; x++) a[y][x] *= 2;
            float *first = a[0]; a[0] = a[1]; a[1] = first;
        }",
    );
    folder.write("a.csv", "1,2,3\n4,5,6\n");
    folder.ok("run f.c h=2 w=3 a=a.csv -o a=b.csv --check");
    assert_eq!(folder.lines("b.csv"), "8.0,10.0,12.0 2.0,4.0,6.0");
    folder.fails("run f.c h=2 w=4 a=a.csv", 1, &["f.c:2", "y = 0", "x = 3"]);
}

#[test]
fn random_arrays_differ_from_each_other_but_not_between_runs() {
    let folder = Folder::with(ADD);
    folder.ok("run f.c gain=1 x=random:50 y=random -o x=x1.csv -o y=y.csv");
    folder.ok("run f.c gain=1 x=random:50 y=random -o x=x2.csv");
    assert_eq!(folder.read("x1.csv"), folder.read("x2.csv"));
    assert_ne!(folder.read("x1.csv"), folder.read("y.csv"));
    assert!(folder.lines("y.csv").split(' ').all(|number| (0.0..1.0).contains(&number.parse::<f32>().unwrap())));
}

#[test]
fn the_function_is_chosen_or_asked_for() {
    let folder = Folder::with("static int one(void) { return 1; } int two(void) { return 2; } int main(void) {}");
    assert_eq!(folder.ok("run f.c"), "2\n");
    assert_eq!(folder.ok("run f.c --fn one"), "1\n");
    folder.write("f.c", "void a(void) {} void b(void) {}");
    folder.fails("run f.c", 2, &["--fn: a, b"]);
}

#[test]
fn headers_and_macros_are_followed_through_the_cache() {
    let folder = Folder::with("#include <k.h>\nint f(void) { return K + L; }");
    folder.write("k.h", "#define K 10");
    assert_eq!(folder.ok("run f.c -I . -DL=1"), "11\n");
    assert_eq!(folder.ok("run f.c -I. -D L=2"), "12\n");
    folder.write("k.h", "#define K 20");
    assert_eq!(folder.ok("run f.c -I. -DL=2"), "22\n");
}

#[test]
fn absent_devices_are_errors() {
    let folder = Folder::with("int f(void) { return 1; }");
    assert_eq!(folder.ok("run f.c --on cpu --strict"), "1\n");
    folder.fails("run f.c --on cpu,cuda:0", 1, &["`cuda:0`", "absent"]);
    fails(folder.command("run f.c").env("LOOPCAST_ON", "gles:7"), 1, &["LOOPCAST_ON", "`gles:7`"]);
    let listed = &folder.json("devices")["devices"][0];
    assert_eq!((listed["id"].as_str(), listed["software"].as_bool()), (Some("cpu"), Some(false)));
}

#[test]
fn the_man_page_and_the_completions_know_the_commands() {
    let folder = Folder::with("");
    let page = folder.ok("man");
    crate::assert_says(
        &page,
        &[".SS \"loopcast run\"", ".SS \"loopcast almaif conform\"", "checkpoint", "LOOPCAST_ON"],
    );
    folder.write(
        "complete.sh",
        folder.ok("completions bash")
            + "\nCOMP_WORDS=(loopcast run --stri) COMP_CWORD=2\n_loopcast loopcast --stri run\necho $COMPREPLY",
    );
    assert_eq!(crate::succeeds(std::process::Command::new("bash").arg(folder.path("complete.sh"))), "--strict\n");
}
