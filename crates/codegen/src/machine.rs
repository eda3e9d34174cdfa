//! What code generation knows of a processor.

/// A set of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// No vector unit that keeps the promise: threads only.
    Scalar,
    /// SSE2, and whatever later SSE the compiler's flags allow.
    Sse,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
    /// The NEON of 64-bit ARM.
    Neon,
}

impl Isa {
    /// The best set that a C compiler may use, given whether it predefines a macro.
    pub fn from_macros(defined: impl Fn(&str) -> bool) -> Self {
        let all = |names: &[&str]| names.iter().all(|name| defined(name));
        if all(&["__x86_64__", "__FMA__", "__AVX512F__", "__AVX512BW__", "__AVX512DQ__", "__AVX512VL__"]) {
            Self::Avx512
        } else if all(&["__x86_64__", "__FMA__", "__AVX2__"]) {
            Self::Avx2
        } else if all(&["__x86_64__", "__SSE2__"]) {
            Self::Sse
        } else if all(&["__aarch64__", "__ARM_NEON"]) {
            Self::Neon
        } else {
            Self::Scalar
        }
    }

    /// The name that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Sse => "SSE",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
            Self::Neon => "NEON",
        }
    }

    /// The size of a vector register, or 0.
    pub fn vector_bytes(self) -> u32 {
        match self {
            Self::Scalar => 0,
            Self::Sse | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    /// The number of vector registers.
    pub fn registers(self) -> u32 {
        if matches!(self, Self::Avx512 | Self::Neon) { 32 } else { 16 }
    }

    /// Whether a fused multiply-add is one instruction.
    pub fn has_fma(self) -> bool {
        matches!(self, Self::Avx2 | Self::Avx512 | Self::Neon)
    }
}
