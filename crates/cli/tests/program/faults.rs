//! Bad sources, and functions that go wrong.

use crate::{Folder, fails, succeeds};

#[test]
fn sources_that_cannot_be_built() {
    let folder = Folder::with("void f(int n) {\n  int a = n\n}\n");
    for command in ["run f.c n=1", "explain f.c", "emit f.c --target c"] {
        folder.fails(command, 1, &["f.c does not compile", "expected"]);
    }
    folder.fails("run absent.c", 1, &["absent.c", "No such file"]);
    folder.write("wide.c", b"\xff\xfei\0n\0t\0");
    folder.fails("run wide.c", 1, &["UTF-16", "save it as UTF-8"]);
    folder.write("empty.c", "");
    folder.fails("run empty.c", 1, &["defines no function"]);
    fails(folder.command("run f.c").env("LOOPCAST_CC", "no-such-cc"), 1, &["no-such-cc", "install"]);
}

#[test]
fn only_what_is_called_must_be_defined() {
    let folder =
        Folder::with("int other(void); int f(void) { return other(); } int g(int n) { return n ? 1 + g(n - 1) : 0; }");
    folder.fails("run f.c --fn f", 1, &["`f` needs `other`"]);
    assert_eq!(folder.ok("run f.c --fn g n=3 --check").lines().next(), Some("3"));
}

#[test]
fn the_first_bad_index_is_reported() {
    let folder = Folder::with(
        "void f(int n, int k, const float x[n], float y[n]) {\n  for (int i = 0; i < n; i++)\n    y[i] = x[i + k];\n}",
    );
    let parts = ["f.c:3", "y[i] = x[i + k];", "^^^^^^^^", "`x`", "1000000", "i = 400000"];
    folder.fails("run f.c k=600000 x=random:1000000 -o y=y.npy", 1, &parts);
}

#[test]
fn a_bad_index_that_an_inner_loop_does_not_change_is_reported() {
    let folder = Folder::with(
        "void f(int n, const int *at, const float x[n], float y[n][n]) {\n  for (int i = 0; i < n; i++) {\n    int j = 0;\n    \
         do y[i][j] = x[at[i] - 2000000000]; while (++j < n);\n  }\n}",
    );
    folder.fails("run f.c at=zeros:300 x=random:300 -o y=y.npy", 1, &["f.c:4", "`x`", "-2000000000", "i = 0"]);
}

#[test]
fn division_by_zero_is_reported() {
    let folder =
        Folder::with("void f(int n, int y[n]) {\n  for (int i = 0; i < n; i++)\n    y[i] = 7 / (i - 5000);\n}");
    folder.fails("run f.c n=100000 -o y=y.npy", 1, &["f.c:3", "zero", "i = 5000"]);
}

#[test]
fn loops_among_other_code_keep_their_checks() {
    let folder = Folder::with(
        "#include <stdio.h>\nvoid f(int n, int y[n]) {\n  puts(\"start\");\n  for (int i = 0; i <= n; i++) y[i] = i;\n}",
    );
    folder.fails("run f.c n=100 -o y=y.npy", 1, &["`puts`", "f.c:4", "i = 100"]);
}

#[test]
fn allocated_arrays_have_checks_too() {
    let folder = Folder::with(
        "#include <stdlib.h>
         int f(int n) {
           int *t = ALLOCATE, sum = 0;
           for (int i = 0; i < n; i++) t[i] = 1;
           for (int i = 0; i < n; i++) sum += t[i];
           free(t);
           return sum;
         }",
    );
    for compiler in ["gcc", "clang-16"] {
        for allocate in ["malloc(64)", "calloc(16,4)", "realloc(malloc(4),64)", "aligned_alloc(32,64)"] {
            let command = |count| folder.command(&format!("run f.c -DALLOCATE={allocate} n={count}"));
            assert_eq!(succeeds(command(16).env("LOOPCAST_CC", compiler)), "16\n");
            fails(command(17).env("LOOPCAST_CC", compiler), 1, &["f.c:4", "index 16", "`t`", "i = 16"]);
        }
    }
}

#[test]
fn memory_that_is_allocated_again_has_its_new_size() {
    let folder = Folder::with(
        "#include <stdlib.h>
         void f(int last) {
           for (int n = 1; n <= 200; n++) {
             int size = n < 100 ? n : 201 - n, count = n == 200 ? last : size;
             char *t = malloc(size);
             for (int i = 0; i < count; i++) t[i] = 1;
             free(t);
           }
         }",
    );
    folder.ok("run f.c last=1");
    folder.fails("run f.c last=2", 1, &["f.c:6", "index 1 ", "length is 1"]);
}

#[test]
fn a_block_that_the_c_library_grew_is_not_held_to_its_old_size() {
    let folder = Folder::with(
        "#include <stdio.h>\n#include <stdlib.h>
         int f(void) {
           FILE *file = fopen(\"line.txt\", \"r\");
           size_t room = 8;
           char *line = malloc(room);
           int length = getline(&line, &room, file), count = 0;
           for (int i = 0; i < length; i++) count += line[i] == 'x';
           return count;
         }",
    );
    folder.write("line.txt", "x".repeat(40));
    assert_eq!(folder.ok("run f.c"), "40\n");
}

#[test]
fn a_fault_on_a_thread_of_the_functions_own_is_reported() {
    let folder = Folder::with(
        "#include <pthread.h>
         static void *fill(void *y) { for (int i = 0; i < 5; i++) ((int *)y)[i] = i; return 0; }
         void f(int y[4]) { pthread_t thread; pthread_create(&thread, 0, fill, y); pthread_join(thread, 0); }",
    );
    folder.fails("run f.c -o y=y.npy", 1, &["f.c:2", "index 4", "No output"]);
}

#[test]
fn code_without_checks_cannot_crash_the_program() {
    let folder = Folder::with(
        "#include <stdlib.h>
         void fault(int n, int y[4]) { if (n) fault(n - 1, y); else *(volatile int *)(long)y[0] = 1; }
         void divide(int n, int y[4]) { if (n) divide(n - 1, y); else y[0] = y[2] / y[1]; }
         void leave(int n, int y[4]) { exit(0); }
         void stop(int n, int y[4]) { abort(); }
         void overrun(int n, int y[4]) { if (n < 100) overrun(n + 1, y + 1); *y = 1; }",
    );
    let mut cases =
        vec![("fault", "outside its arrays"), ("leave", "exit()"), ("stop", "aborted"), ("overrun", "crashed")];
    // Other processors give a quotient.
    cases.extend(cfg!(target_arch = "x86_64").then_some(("divide", "division by zero")));
    for (function, said) in cases {
        folder.fails(&format!("run f.c --fn {function} n=1 -o y=y.npy"), 1, &[function, said, "No output"]);
    }
}
