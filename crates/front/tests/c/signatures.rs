//! What callers learn of a function's parameters.

use loopcast_front::{Dimension, Shape};
use loopcast_ir::Scalar;

use crate::Source;

#[test]
fn numbers_arrays_rows_and_structs() {
    let source = Source::new(
        "typedef struct { float at[2], mass; } body;
         _Bool f(long h, unsigned w, const unsigned char in[h + 1][2 * w][3], double *flat, body b[w], short **rows) {
           extern _Bool unknown(void);
           return unknown();
         }",
    );
    let signature = source.unit.signature(&source.last()).unwrap();
    let described = signature.parameters.iter().map(|it| {
        let lengths =
            |dimensions: &[Dimension]| Vec::from_iter(dimensions.iter().map(|it| it.evaluate(&[Some(4), Some(5)])));
        match &it.shape {
            Shape::Number => format!("{} {:?}", it.name, it.element),
            Shape::Array(dimensions) => {
                format!("{} {:?} {:?} {}", it.name, it.element, lengths(dimensions), it.is_const)
            }
            Shape::Rows(count) => format!("{} {:?} {count:?}", it.name, it.element),
        }
    });
    let expected = [
        "h I64",
        "w U32",
        "in U8 [Some(5), Some(10), Some(3)] true",
        "flat F64 [None] false",
        "b U8 [Some(5)] false",
        "rows I16 Open",
    ];
    assert_eq!(described.collect::<Vec<_>>(), expected);
    assert_eq!(signature.parameters[2].text, "const unsigned char in[h + 1][2 * w][3]");
    assert_eq!(signature.result, Some(Scalar::U8));
}

#[test]
fn a_struct_has_its_layout() {
    let source = Source::new("struct s { char a; float b[2]; }; void f(struct s *all) {}");
    let record = source.unit.signature(&source.last()).unwrap().parameters.remove(0).record.unwrap();
    let leaves = record.leaves().into_iter().map(|it| format!("{} at {}", it.path, it.offset));
    assert_eq!(leaves.collect::<Vec<_>>(), [".a at 0", ".b[0] at 4", ".b[1] at 8"]);
    assert_eq!(record.bytes(), 12);
}

#[test]
fn a_struct_with_a_pointer_is_refused_by_name() {
    let source = Source::new("struct s { int a; float *b; }; void f(int n, struct s *all) {}");
    let reason = source.unit.signature(&source.last()).unwrap_err().reason;
    assert!(reason.starts_with("the parameter `struct s *all` is neither"), "{reason}");
}

#[test]
fn types_follow_the_target() {
    let elements = |flags| {
        let source = Source::with("clang-16", flags, "void f(char c, long l) {}");
        Vec::from_iter(source.unit.signature(&source.last()).unwrap().parameters.iter().map(|it| it.element))
    };
    assert_eq!(elements(&["--target=x86_64-linux-gnu"]), [Scalar::I8, Scalar::I64]);
    assert_eq!(elements(&["--target=arm-linux-gnueabihf"]), [Scalar::U8, Scalar::I32]);
}

#[test]
fn definitions_leave_out_system_headers() {
    let source = Source::new("#include <stdlib.h>\nstatic int (*g(void))[2];\nint (*g(void))[2] { return 0; }\nf() {}");
    let found = source.unit.definitions().into_iter().map(|it| (it.name, it.is_static, it.in_main_file));
    assert_eq!(found.collect::<Vec<_>>(), [("g".into(), true, true), ("f".into(), false, true)]);
}
