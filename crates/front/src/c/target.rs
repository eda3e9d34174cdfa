//! What the target's C compiler says of its types.

use std::collections::HashMap;

use loopcast_ir::Scalar;

/// The facts about a C compiler and its flags that decide what a program means.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub(super) pointer_bytes: u32,
    pub(super) char: Scalar,
    pub(super) long: Scalar,
    /// The alignment in a struct of `double` and `long long`.
    pub(super) wide_alignment: u64,
    pub(super) openmp: bool,
    pub(super) openacc: bool,
    /// Whether the code may go into a shared library, where another module can replace a function that is not `static`.
    pub(super) may_be_shared: bool,
    /// C leaves the order of arguments open, but users compare with their compiler.
    pub(super) last_argument_first: bool,
    /// Whether an integer beside a complex number gets an imaginary part, as it does in some versions of clang.
    pub(super) may_make_integers_complex: bool,
    /// Why nothing can be lowered for it.
    pub(super) obstacle: Option<&'static str>,
}

impl Target {
    /// Reads the output of `cc -dM -E`, run with the user's flags.
    pub fn from_macros(text: &str) -> Self {
        let macros: HashMap<&str, &str> =
            text.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' ')).collect();
        let has = |name: &str| macros.contains_key(name);
        let number = |name: &str| macros.get(name).and_then(|value| value.trim().parse::<i32>().ok());
        let is_wide = |name: &str| number(name) == Some(8);

        let usual_sizes = number("__SIZEOF_INT__") == Some(4)
            && is_wide("__SIZEOF_DOUBLE__")
            && matches!(number("__SIZEOF_POINTER__"), Some(4 | 8));
        let obstacle = if !usual_sizes {
            Some("the target does not have a 32-bit `int`, a 64-bit `double` and 32- or 64-bit pointers")
        } else if macros.get("__BYTE_ORDER__").is_some_and(|order| order.trim() != "__ORDER_LITTLE_ENDIAN__") {
            Some("the target is not little-endian")
        } else if !matches!(number("__FLT_EVAL_METHOD__"), None | Some(0 | 16)) {
            // 16 differs from 0 only for `_Float16`.
            Some("the target computes floats with extra precision (FLT_EVAL_METHOD is not 0)")
        } else {
            None
        };
        Self {
            pointer_bytes: if is_wide("__SIZEOF_POINTER__") { 8 } else { 4 },
            char: Scalar::int(8, !has("__CHAR_UNSIGNED__")),
            long: if is_wide("__SIZEOF_LONG__") { Scalar::I64 } else { Scalar::I32 },
            wide_alignment: if has("__i386__") { 4 } else { 8 },
            openmp: has("_OPENMP"),
            openacc: has("_OPENACC"),
            may_be_shared: has("__PIC__") && !has("__PIE__"),
            may_make_integers_complex: has("__clang__"),
            last_argument_first: !has("__clang__") && (has("__x86_64__") || has("__i386__")),
            obstacle,
        }
    }

    /// gcc on x86-64 Linux, for library code that does not depend on its target.
    pub fn lp64() -> Self {
        Self::from_macros(
            "#define __SIZEOF_INT__ 4\n#define __SIZEOF_LONG__ 8\n#define __SIZEOF_DOUBLE__ 8\n\
             #define __SIZEOF_POINTER__ 8\n#define __x86_64__ 1\n",
        )
    }

    /// `size_t`, or if signed, `ptrdiff_t`.
    pub(super) fn word(&self, signed: bool) -> Scalar {
        Scalar::int(self.pointer_bytes * 8, signed)
    }
}
