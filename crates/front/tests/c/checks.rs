//! What checked code says of a bad subscript or division.

use loopcast_front::Checks;
use loopcast_ir::interpret::{Fault, Interpreter, Memory, Settings};
use loopcast_ir::{Function, Scalar};

use crate::Source;

/// Runs a function with 40 bytes for each array and 10 for each other parameter.
fn failure_of(function: &Function) -> Option<String> {
    let mut memory = Memory::default();
    let arguments = function.parameters.iter().map(|&var| match var.ty.scalar {
        Scalar::Ptr => memory.allocate(vec![0; 40]),
        _ if function[var].name.ends_with("_size") => 40,
        _ => 10,
    });
    let arguments: Vec<_> = arguments.collect();
    match *Interpreter::new(function, memory, Settings::default()).call(&arguments).err()? {
        Fault::Check { site, message } => Some(format!("{}: {message}", site.unwrap().text)),
        other => panic!("{other}"),
    }
}

fn failure(text: &str) -> Option<String> {
    failure_of(&Source::new(text).whole(Checks::On).unwrap())
}

#[test]
fn subscripts_name_the_array_the_index_and_the_iteration() {
    for (text, message) in [
        (
            "void f(int n, int a[n]) { for (int i = 0; i < n; i++) a[i + 1] = 0; }",
            "a[i + 1]: index 10 is out of bounds for `a`, whose length is 10, when i = 9",
        ),
        (
            "void f(short *a) { for (int y = 0; y < 5; y++) for (int x = 0; x < 5; x++) a[y * 5 + x]++; }",
            "a[y * 5 + x]: index 20 is out of bounds for `a`, whose length is 20, when y = 4, x = 0",
        ),
        (
            "void f(int a[2][5]) { int j = 0; while (j <= 5) { a[0][j] = 1; j++; } }",
            "a[0][j]: index 5 is out of bounds for `a[0]`, whose length is 5, when j = 5",
        ),
        (
            "void f(int *p) { for (int i = 0; i < 99; i++) *p++ = i; }",
            "*p++: index 10 is out of bounds for `p`, whose length is 10, when i = 10",
        ),
        (
            "static int at(int *row, int i) { return row[i]; } int f(int *a) { return at(a + 2, -3); }",
            "row[i]: index -1 is out of bounds for `a`, whose length is 10",
        ),
        (
            "int f(int n) { static const int t[3] = {1}; return t[n]; }",
            "t[n]: index 10 is out of bounds for `t`, whose length is 3",
        ),
        (
            "int g[4]; int f(int n) { return *(g + n); }",
            "*(g + n): index 10 is out of bounds for `g`, whose length is 4",
        ),
        (
            "int f(int *a) { int small[2], *p = a, *q = small, *t = p; p = q; q = t; return q[9] + p[2]; }",
            "p[2]: index 2 is out of bounds for `p`, whose length is 2",
        ),
        (
            "int f(int *a, int n) { int *rows[2] = {a, a + 5}; return rows[1][n]; }",
            "rows[1][n]: index 15 is out of bounds for `rows[1]`, whose length is 10",
        ),
        (
            "struct s { int v[2], w; }; int f(struct s *a) { return a[2].v[1] + a[3].w; }",
            "a[3]: index 3 is out of bounds for `a`, whose length is 3",
        ),
        (
            "int f(int *a, unsigned long n) { return a[n - 11]; }",
            "a[n - 11]: index -1 is out of bounds for `a`, whose length is 10",
        ),
        ("int f(void) { int *p = 0; return *p; }", "*p: index 0 is out of bounds for `p`, whose length is 0"),
        ("void f(int n, int a[n + 1]) {}", "int a[n + 1]: `a` is shorter than it is declared to be"),
        ("void f(int n) { int a[-n]; }", "a: `a` has a negative length"),
    ] {
        assert_eq!(failure(text).as_deref(), Some(message), "{text}");
    }
}

#[test]
fn divisions() {
    assert_eq!(
        failure("void f(int *a) { for (int i = 3;; i--) a[i] %= i; }").as_deref(),
        Some("a[i] %= i: division by zero in `a[i] %= i`, when i = 0")
    );
    assert_eq!(
        failure("int f(int n) { return (n << 30 << 0) / (9 - n); }").as_deref(),
        Some("(n << 30 << 0) / (9 - n): the division of -2147483648 by -1 overflows in `(n << 30 << 0) / (9 - n)`")
    );
}

#[test]
fn what_is_never_accessed_is_no_error() {
    for text in [
        "int f(int n, int a[n]) { int s = 0; for (int *p = a; p < &a[n]; p++) s += *p; return s; }",
        "int f(int a[2][5]) { int s = 0; for (int *p = a[0]; p < a[2]; p++) s += *p; return s; }",
        "int f(int n, int *a) { return n < 10 && a[n] ? a[n] : a[0] ? 1 / a[0] : sizeof a[n]; }",
        "int f(int n, int *a) { int *from_one = a - 1; return from_one[n]; }",
        "struct s { int n, rest[]; }; int f(struct s *a) { return a->rest[8]; }",
    ] {
        assert_eq!(failure(text), None, "{text}");
    }
}

#[test]
fn nests_ask_for_the_limits_of_their_pointers() {
    let source = Source::new("void g(void); void f(int n, int *a) { g(); for (int i = 0; i <= n; i++) a[i] = 1; }");
    assert_eq!(source.whole(Checks::On).unwrap_err().reason, "it calls `g`, whose code is not in this file");
    assert_eq!(
        failure_of(&source.outlined(Checks::On).nests[0].function).as_deref(),
        Some("a[i]: index 10 is out of bounds for `a`, whose length is 10, when i = 10")
    );
}
