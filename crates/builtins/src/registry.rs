//! The list of built-ins. The build script reads it too.

use loopcast_ir::MathMode;

use crate::fixed::{FIXED, Fixed};

/// Each family has a function `FAMILY_TYPE` in `c/` for each of these.
const TYPES: [&str; 3] = ["u8", "i32", "f32"];

const FAMILIES: &[(&str, &str)] = &[
    ("add", "a[i] + b[i]"),
    ("subtract", "a[i] - b[i]"),
    ("multiply", "a[i] * b[i]"),
    ("divide", "a[i] / b[i]"),
    ("add_scalar", "a[i] + b"),
    ("subtract_scalar", "a[i] - b"),
    ("multiply_scalar", "a[i] * b"),
    ("divide_scalar", "a[i] / b"),
    ("add_row", "a[y][x] + b[x]"),
    ("multiply_row", "a[y][x] * b[x]"),
    ("rescale", "in[i] * scale + offset; an integer product is first shifted right"),
    ("relu", "the larger of in[i] and zero"),
    ("convolve", "the sum of kernel[k] * in[i - k], for k <= i"),
    ("convolve2d", "convolution with a centred kernel; the edges repeat"),
    ("matmul", "the matrix product of a and b"),
    ("sum", "the sum of the elements"),
    ("dot", "the sum of a[i] * b[i]"),
    ("min", "the least element"),
    ("max", "the greatest element"),
];

/// A built-in, a kind of device, and the function in `c/tuned.c` that this kind runs in its place.
const TUNED: &[(&str, &str, &str)] = &[("relu_f32", "gles", "relu_f32_by_bits")];

/// A named kernel.
#[derive(Clone, Debug)]
pub struct Builtin {
    /// What users call it.
    pub name: String,
    /// The name of its plain C function.
    pub function: String,
    /// What it works out.
    pub summary: &'static str,
    pub(crate) fixed: Option<&'static Fixed>,
}

impl Builtin {
    /// All of them, family by family, and then those that accelerators may have.
    pub fn all() -> impl Iterator<Item = Self> {
        let member = |name: String, summary| Self { function: name.clone(), name, summary, fixed: None };
        let fixed = |it: &'static Fixed| Self {
            name: it.name.into(),
            function: it.function.into(),
            summary: it.summary,
            fixed: Some(it),
        };
        let families = FAMILIES
            .iter()
            .flat_map(move |&(family, summary)| TYPES.map(|ty| member(format!("{family}_{ty}"), summary)));
        families.chain(FIXED.iter().map(fixed))
    }

    /// Each kind of device that has a definition of its own, and the name of that function.
    pub fn tuned(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        TUNED.iter().filter(|(name, ..)| *name == self.name).map(|&(_, kind, function)| (kind, function))
    }

    /// The symbol through which one of its functions is called. Integers are the same under either maths.
    pub fn entry(&self, function: &str, math: MathMode) -> String {
        let is_fast = math == MathMode::Fast && self.fixed.map_or(self.name.ends_with("_f32"), |it| it.has_floats);
        format!("loopcast_{function}_{}", if is_fast { "fast" } else { "exact" })
    }
}
