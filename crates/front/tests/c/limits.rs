//! Code that is too large, too deep or broken is refused, and never ends in a crash.

use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_ir::validate;

use crate::Source;

fn reason(text: &str) -> String {
    let unit = Unit::new(text.into(), &Target::lp64());
    unit.outline("nest", Checks::On).pop().unwrap().skipped.map_or("none".to_owned(), |it| it.reason)
}

fn in_loop(statement: &str) -> String {
    format!("void f(int x, int *a) {{ while (x) {{ {statement}; }} }}")
}

#[test]
fn each_limit_is_named() {
    let chain = |count: usize, link: &dyn Fn(usize) -> String| (1..count).map(link).collect::<String>();
    let doubling = chain(40, &|n| format!("int h{n}(int x) {{ return h{0}(x) + h{0}(x); }}", n - 1));
    let calling = chain(1500, &|n| format!("int h{n}(int x) {{ return h{}(x); }}", n - 1));
    let typedefs = chain(1500, &|n| format!("typedef t{} t{n};", n - 1));
    for (text, words) in [
        (in_loop(&format!("x = {}x{}", "(".repeat(100_000), ")".repeat(100_000))), "brackets nest more than 100"),
        (in_loop(&format!("x = {}x", "!".repeat(100_000))), "more than 5000 tokens"),
        (in_loop(&format!("x = {}x", "!".repeat(4900))), "more than 200 deep"),
        (in_loop(&format!("x = {}x", "x + ".repeat(2400))), "more than 1000 deep"),
        (in_loop(&format!("{}x", "x = ".repeat(2400))), "more than 200 deep"),
        (in_loop(&"if (x) x++; else ".repeat(3900)), "more than 200 deep"),
        (in_loop(&"if (x) x++; else ".repeat(100_000)), "more than 4000 branches"),
        (in_loop(&chain(300, &|n| format!("int a{n}[2];"))), "more than 200 deep"),
        (in_loop("char huge[1L << 40][1L << 40]"), "too large"),
        (format!("int h0(int x) {{ return x; }} {doubling} {}", in_loop("x = h39(x)")), "more than 50000 operations"),
        (format!("int h0(int x) {{ return x; }} {calling} {}", in_loop("x = h1499(x)")), "deep"),
        (format!("typedef int t0; {typedefs} {}", in_loop("t1499 y")), "it uses `t"),
    ] {
        let found = reason(&text);
        assert!(found.contains(words), "`{found}` lacks `{words}`");
    }
    assert_eq!(reason(&in_loop(&format!("x = {}x", "a[x] + ".repeat(150)))), "none");
}

#[test]
fn an_odd_declaration_stops_only_its_users() {
    let source = Source::new(
        "#include <stdio.h>\n#include <math.h>\n
         int odd(int x) { int nested(void) { return x; } return nested(); }
         void f(int *a) { while (*a) *a = odd(*a); while (*a) a++; }",
    );
    let outlined = source.outlined(Checks::Off);
    assert_eq!((outlined.nests.len(), &*outlined.left[0].1.reason), (1, "loopcast cannot parse it, at `{`"));
}

/// Every way to drop one word from a program, or to cut it short.
#[test]
fn broken_programs_never_panic() {
    let program =
        "typedef struct s { int a [ 2 ] ; struct s * p ; } s ; enum e { A , B } ; static const char t [ ] = \"ab\" ;
        s g ( s v , int * r ) { * r = v . a [ 1 ] ; return v ; }
        int f ( int n , s a [ n ] , float b [ ] [ n ] ) { int i , k [ 2 ] = { [ 1 ] = A } ;
        for ( i = 0 ; i < n ; i ++ ) switch ( ( int ) b [ i ] [ 0 ] % 2 ) { case B : a [ i ] = g ( * a -> p , & n ) ;
        default : if ( t [ i ] && k [ 0 ] ) return sizeof * b ? - i : 'c' ; } return 0 ; }";
    let words: Vec<_> = program.split_whitespace().collect();
    let mut lowered = 0;
    for at in 0..=words.len() {
        for rest in [words.get(at + 1..).unwrap_or_default(), &[]] {
            let unit = Unit::new([&words[..at], rest].concat().join(" ").into(), &Target::lp64());
            let outlined = unit.outline("nest", Checks::On);
            let nests = outlined.iter().flat_map(|it| &it.nests);
            unit.rewrite(nests.clone());
            let whole = unit.definitions().pop().and_then(|last| unit.whole(&last, Checks::On).ok());
            for function in nests.map(|nest| &nest.function).chain(&whole) {
                validate(function).unwrap_or_else(|problem| panic!("without word {at}: {problem}"));
                lowered += 1;
            }
        }
    }
    assert!(lowered > 20, "{lowered}");
}
