//! The sets of instructions that a library is built for.

use loopcast_codegen::Isa;
use loopcast_toolchain::Macros;

const VARIABLE: &str = "LOOPCAST_VECTORS";

/// A set of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    pub name: &'static str,
    pub isa: Isa,
    /// As both `-m` and `__builtin_cpu_supports` name them.
    pub features: &'static [&'static str],
}

/// The best comes first.
const X86: [Level; 3] = [
    Level {
        name: "avx512",
        isa: Isa::Avx512,
        features: &["avx512f", "avx512bw", "avx512dq", "avx512vl", "avx2", "fma", "bmi2"],
    },
    Level { name: "avx2", isa: Isa::Avx2, features: &["avx2", "fma", "bmi2"] },
    Level { name: "sse", isa: Isa::Sse, features: &[] },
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
    0
}

/// Those for a compiler with these macros, the best first. An error says what is wrong with the environment.
pub fn chosen(macros: &Macros) -> Result<Vec<Level>, String> {
    if !macros.defined("__x86_64__") {
        return Ok(vec![Level { name: "base", isa: Isa::from_macros(|name| macros.defined(name)), features: &[] }]);
    }
    let list = std::env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(|it| it.to_string_lossy().into_owned());
    let Some(list) = list else { return Ok(X86[own_place()..=own_place().max(1)].into()) };
    let place =
        |name: &str| if name == "native" { Some(own_place()) } else { X86.iter().position(|it| it.name == name) };
    let places: Option<Vec<_>> = list.split(',').map(|name| place(name.trim())).collect();
    let places = places.ok_or(format!("{VARIABLE} is `{list}`; give a list of avx512, avx2, sse and native"))?;
    Ok((0..X86.len()).filter(|it| places.contains(it)).map(|it| X86[it]).collect())
}

impl Level {
    pub fn flags(&self) -> impl Iterator<Item = String> {
        self.features.iter().map(|feature| format!("-m{feature}"))
    }

    /// A C condition: whether the processor has it.
    pub fn test(&self) -> String {
        self.features.iter().map(|feature| format!("__builtin_cpu_supports(\"{feature}\") && ")).collect::<String>()
            + "1"
    }
}
