//! The sets of instructions that code is built for ahead of time.

use loopcast_codegen::Isa;

const VARIABLE: &str = "LOOPCAST_VECTORS";

/// The runtime's `int` that holds the best [`Level::rank`] of the processor that a built program runs on.
pub const BEST: &str = "loopcast_vectors_v1";

/// A set of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// As in `LOOPCAST_VECTORS`.
    pub name: &'static str,
    /// What code generation makes of it.
    pub isa: Isa,
    /// A processor that has one level has those of lower rank too.
    pub rank: usize,
    /// As both `-m` and `__builtin_cpu_supports` name them.
    pub features: &'static [&'static str],
}

/// The best comes first.
pub const X86: [Level; 3] = [
    Level {
        name: "avx512",
        isa: Isa::Avx512,
        rank: 2,
        features: &["avx512f", "avx512bw", "avx512dq", "avx512vl", "avx2", "fma", "bmi2"],
    },
    Level { name: "avx2", isa: Isa::Avx2, rank: 1, features: &["avx2", "fma", "bmi2"] },
    Level { name: "sse", isa: Isa::Sse, rank: 0, features: &[] },
];

/// The place in [`X86`] of this machine's best.
fn own_place() -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        let has_avx2 = has!("avx2") && has!("fma") && has!("bmi2");
        let has_avx512 = has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
        if has_avx2 { usize::from(!has_avx512) } else { 2 }
    }
    #[cfg(not(target_arch = "x86_64"))]
    2
}

/// This machine's best for x86-64, and AVX2 if that is less.
pub fn nearby() -> Vec<Level> {
    X86[own_place()..=own_place().max(1)].into()
}

/// Those for x86-64 that the environment asks for, the best first. An error says what is wrong with it.
pub fn named() -> Result<Option<Vec<Level>>, String> {
    let list = std::env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(|it| it.to_string_lossy().into_owned());
    let Some(list) = list else { return Ok(None) };
    let place =
        |name: &str| if name == "native" { Some(own_place()) } else { X86.iter().position(|it| it.name == name) };
    let places: Option<Vec<_>> = list.split(',').map(|name| place(name.trim())).collect();
    let places = places.ok_or(format!("{VARIABLE} is `{list}`; give a list of avx512, avx2, sse and native"))?;
    Ok(Some((0..X86.len()).filter(|it| places.contains(it)).map(|it| X86[it]).collect()))
}

impl Level {
    /// What a compiler uses with no further flags.
    pub fn only(isa: Isa) -> Self {
        Self { name: "base", isa, rank: 0, features: &[] }
    }

    /// The flags that let a compiler use it.
    pub fn flags(&self) -> impl Iterator<Item = String> {
        self.features.iter().map(|feature| format!("-m{feature}"))
    }

    /// A C condition that needs no runtime: whether the processor has it.
    pub fn test(&self) -> String {
        self.features.iter().map(|feature| format!("__builtin_cpu_supports(\"{feature}\") && ")).collect::<String>()
            + "1"
    }
}
