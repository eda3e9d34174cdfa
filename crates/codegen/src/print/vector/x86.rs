//! The spelling of SSE, AVX2 and AVX-512 intrinsics.

use loopcast_ir::{MathFn, Op, Scalar};

use crate::Isa;
use crate::print::text::{at, call, plus};
use crate::print::value::Register;

fn prefix(bytes: u32) -> &'static str {
    match bytes {
        16 => "_mm",
        32 => "_mm256",
        _ => "_mm512",
    }
}

/// How names end for an element whose sign matters.
fn suffix(element: Scalar) -> String {
    match element {
        Scalar::F32 => "ps".to_owned(),
        Scalar::F64 => "pd".to_owned(),
        _ => format!("ep{}{}", if element.is_signed() { 'i' } else { 'u' }, element.bits()),
    }
}

/// The element that names an intrinsic which only moves bits.
fn signless(element: Scalar) -> Scalar {
    if element.is_float() { element } else { Scalar::int(element.bits(), true) }
}

/// A vector as an argument.
pub fn native(register: Register, text: &str) -> String {
    if register.element.is_float() { text.to_owned() } else { as_integers(register, text) }
}

fn as_integers(register: Register, text: &str) -> String {
    format!("(__m{}i){text}", register.bytes * 8)
}

/// A call of the intrinsic with this stem that makes such a vector.
fn intrinsic(register: Register, stem: &str, element: Scalar, arguments: &[impl AsRef<str>]) -> String {
    let text = call(&format!("{}_{stem}_{}", prefix(register.bytes), suffix(element)), arguments);
    if register.element.is_float() { text } else { register.cast(&text) }
}

/// The same for an intrinsic that only moves bits.
pub fn moving(register: Register, stem: &str, arguments: &[impl AsRef<str>]) -> String {
    intrinsic(register, stem, signless(register.element), arguments)
}

/// An operation that is one instruction but no C operator.
pub fn operation(isa: Isa, op: Op, register: Register, operands: &[&str]) -> Option<String> {
    let element = register.element;
    let has_width = element.is_float() || element.bits() < 64 || isa == Isa::Avx512;
    let mut arguments: Vec<_> = operands.iter().map(|operand| native(register, operand)).collect();
    let mut round = |mode| {
        arguments.push(format!("_MM_FROUND_{mode} | _MM_FROUND_NO_EXC"));
        if register.bytes == 64 { "roundscale" } else { "round" }
    };
    let stem = match op {
        Op::Min if has_width => "min",
        Op::Max if has_width => "max",
        Op::Abs if has_width && element.is_signed() => "abs",
        Op::Fma if isa.has_fma() => "fmadd",
        Op::Math(MathFn::Sqrt) => "sqrt",
        Op::Math(MathFn::Floor) => round("TO_NEG_INF"),
        Op::Math(MathFn::Ceil) => round("TO_POS_INF"),
        Op::Math(MathFn::Trunc) => round("TO_ZERO"),
        Op::Math(MathFn::Rint) => round("CUR_DIRECTION"),
        _ => return None,
    };
    Some(intrinsic(register, stem, element, &arguments))
}

/// A comparison for SSE. Given an operator, gcc 12 may turn it into one of 64-bit integers, which SSE2 lacks, and crash.
pub fn compare_doubles(op: Op, a: &str, b: &str) -> String {
    let test = if op == Op::Ne { "neq".to_owned() } else { format!("{op:?}").to_lowercase() };
    format!("(__m128i)_mm_cmp{test}_pd({a}, {b})")
}

/// Whether an [`operation`] is older than SSE4.1.
pub fn is_in_sse2(op: Op, element: Scalar) -> bool {
    match op {
        Op::Min | Op::Max => matches!(element, Scalar::F32 | Scalar::F64 | Scalar::I16 | Scalar::U8),
        _ => op == Op::Math(MathFn::Sqrt),
    }
}

/// Converts as many lanes as both registers have.
pub fn convert(from: Register, to: Register, text: &str) -> String {
    let truncates = if from.element.is_float() && to.element.is_int() { "t" } else { "" };
    let (source, target) = match (from.element.is_int() && to.element.is_int(), from.element.bits() < to.element.bits())
    {
        (true, true) => (from.element, signless(to.element)),
        (true, false) => (signless(from.element), signless(to.element)),
        (false, _) => (from.element, to.element),
    };
    let name = format!("{}_cvt{truncates}{}_{}", prefix(from.bytes.max(to.bytes)), suffix(source), suffix(target));
    to.cast(&call(&name, &[native(from, text)]))
}

/// The piece with this number, of a register cut into smaller ones.
pub fn extract(from: Register, to: Register, text: &str, piece: u32) -> String {
    let (whole, prefix) = (as_integers(from, text), prefix(from.bytes));
    let stem = match (from.bytes, to.bytes) {
        _ if piece == 0 => return to.cast(&format!("{prefix}_castsi{}_si{}({whole})", from.bytes * 8, to.bytes * 8)),
        (32, _) => "extracti128_si256",
        (_, 16) => "extracti32x4_epi32",
        _ => "extracti64x4_epi64",
    };
    to.cast(&format!("{prefix}_{stem}({whole}, {piece})"))
}

/// Two registers as the halves of a larger one.
pub fn concatenate(half: Register, low: &str, high: &str) -> String {
    let (low, high) = (as_integers(half, low), as_integers(half, high));
    Register { bytes: 2 * half.bytes, ..half }.cast(&match half.bytes {
        16 => format!("_mm256_inserti128_si256(_mm256_castsi128_si256({low}), {high}, 1)"),
        _ => format!("_mm512_inserti64x4(_mm512_castsi256_si512({low}), {high}, 1)"),
    })
}

/// Chooses lanes by a vector mask. For the blends of floats, gcc 12 would compare the mask with zero first.
pub fn blend(register: Register, mask: &str, if_true: &str, if_false: &str) -> String {
    let arguments = [if_false, if_true, mask].map(|text| as_integers(register, text));
    register.cast(&call(&format!("{}_blendv_epi8", prefix(register.bytes)), &arguments))
}

/// The high halves of the products of 16-bit lanes.
pub fn multiply_high(register: Register, a: &str, b: &str) -> String {
    intrinsic(register, "mulhi", register.element, &[a, b].map(|text| native(register, text)))
}

/// The products of the low halves of 64-bit lanes, which have the type `half`.
pub fn multiply_low_halves(register: Register, half: Scalar, a: &str, b: &str) -> String {
    intrinsic(register, "mul", half, &[a, b].map(|text| native(register, text)))
}

/// An AVX-512 comparison or its opposite, perhaps of only the lanes of a mask.
pub fn compare(op: Op, opposite: bool, register: Register, within: Option<&str>, a: &str, b: &str) -> String {
    let (float, int) = match (op, opposite) {
        (Op::Eq, false) | (Op::Ne, true) => ("EQ_OQ", "EQ"),
        (Op::Lt, false) => ("LT_OQ", "LT"),
        (Op::Lt, true) => ("NLT_UQ", "NLT"),
        (Op::Le, false) => ("LE_OQ", "LE"),
        (Op::Le, true) => ("NLE_UQ", "NLE"),
        _ => ("NEQ_UQ", "NE"),
    };
    let predicate = if register.element.is_float() { format!("_CMP_{float}") } else { format!("_MM_CMPINT_{int}") };
    let stem = if within.is_some() { "mask_cmp" } else { "cmp" };
    let arguments = within.map(str::to_owned).into_iter().chain([native(register, a), native(register, b), predicate]);
    call(
        &format!("{}_{stem}_{}_mask", prefix(register.bytes), suffix(register.element)),
        &arguments.collect::<Vec<_>>(),
    )
}

/// An operation on AVX-512 masks of so many bits.
pub fn on_masks(stem: &str, bits: u32, arguments: &[&str]) -> String {
    call(&format!("_k{stem}_mask{bits}"), arguments)
}

/// Whether two AVX-512 masks have a bit set between them.
pub fn any_bit(bits: u32, a: &str, b: &str) -> String {
    format!("(!{})", call(&format!("_kortestz_mask{bits}_u8"), &[a, b]))
}

/// Two AVX-512 masks of so many bits as one.
pub fn concatenate_masks(bits: u32, low: &str, high: &str) -> String {
    call(&format!("_mm512_kunpack{}", ["b", "w", "d"][bits.ilog2() as usize - 3]), &[high, low])
}

/// The AVX-512 mask of the lanes that are negative.
pub fn to_bit_mask(register: Register, text: &str) -> String {
    call(&format!("{}_mov{}_mask", prefix(register.bytes), suffix(register.element)), &[native(register, text)])
}

/// The sign of each lane of a vector mask, as the bits of an integer.
pub fn signs(register: Register, text: &str) -> String {
    let (half, prefix) = (Register { bytes: 16, ..register }, prefix(register.bytes));
    match (register.element.bits(), register.bytes) {
        (8, _) => format!("(u32){prefix}_movemask_epi8({})", native(register, text)),
        (16, 16) => format!("_mm_movemask_epi8(_mm_packs_epi16({}, _mm_setzero_si128()))", native(register, text)),
        (16, _) => {
            let [low, high] = [0, 1].map(|piece| native(half, &extract(register, half, text, piece)));
            format!("_mm_movemask_epi8(_mm_packs_epi16({low}, {high}))")
        }
        (32, _) => format!("{prefix}_movemask_ps({})", register.of(Scalar::F32).cast(text)),
        _ => format!("{prefix}_movemask_pd({})", register.of(Scalar::F64).cast(text)),
    }
}

/// Whether loads and stores of such lanes can be masked.
pub fn has_masked_moves(isa: Isa, register: Register) -> bool {
    isa == Isa::Avx512 || (isa == Isa::Avx2 && register.element.bits() >= 32)
}

/// A load that gives zero in lanes that are masked off.
pub fn masked_load(isa: Isa, register: Register, address: &str, mask: &str) -> String {
    match isa {
        Isa::Avx512 => moving(register, "maskz_loadu", &[mask, address]),
        _ => moving(register, "maskload", &[format!("(const void *){address}"), as_integers(register, mask)]),
    }
}

/// A statement that stores the lanes of a mask.
pub fn masked_store(isa: Isa, register: Register, address: &str, mask: &str, value: &str) -> String {
    let (stem, address, mask) = match isa {
        Isa::Avx512 => ("mask_storeu", address.to_owned(), mask.to_owned()),
        _ => ("maskstore", format!("(void *){address}"), as_integers(register, mask)),
    };
    let name = format!("{}_{stem}_{}", prefix(register.bytes), suffix(signless(register.element)));
    let may_be_extracted = isa == Isa::Avx512 && register.bytes < 64;
    let value = if may_be_extracted { call("IN_REGISTER", &[value]) } else { value.to_owned() };
    call(&name, &[address, mask, native(register, &value)]) + ";"
}

/// The lanes of a mask at `base + index * scale`.
#[derive(Clone, Copy)]
pub struct Indexed<'a> {
    pub base: &'a str,
    /// The type of `index`.
    pub register: Register,
    pub index: &'a str,
    pub scale: i64,
    pub mask: &'a str,
}

impl Indexed<'_> {
    /// The name of an intrinsic for such data, and the base, index and scale as its arguments.
    fn spell(self, data: Register, masking: &str, stem: &str) -> [String; 4] {
        let (prefix, bits) = (prefix(data.bytes.max(self.register.bytes)), self.register.element.bits());
        let name = format!("{prefix}_{masking}_i{bits}{stem}_{}", suffix(signless(data.element)));
        [name, format!("(void *){}", self.base), native(self.register, self.index), self.scale.to_string()]
    }
}

pub fn gather(isa: Isa, register: Register, from: Indexed) -> String {
    let is_short = register.bytes.max(from.register.bytes) < 64;
    let [name, base, index, scale] =
        from.spell(register, if isa == Isa::Avx512 && is_short { "mmask" } else { "mask" }, "gather");
    let zero = native(register, &register.literal([0]));
    register.cast(&match isa {
        Isa::Avx512 => call(&name, &[zero, from.mask.to_owned(), index, base, scale]),
        _ => call(&name, &[zero, base, index, native(register, &register.cast(from.mask)), scale]),
    })
}

/// A statement, for AVX-512.
pub fn scatter(register: Register, to: Indexed, value: &str) -> String {
    let [name, base, index, scale] = to.spell(register, "mask", "scatter");
    call(&name, &[base, to.mask.to_owned(), index, native(register, value), scale]) + ";"
}

/// Entries of the table at an address: of 128 bytes with AVX-512; with AVX2, of 16 bytes or eight 32-bit lanes.
pub fn look_up(isa: Isa, register: Register, address: &str, index: &str) -> String {
    let (index, is_bytes) = (as_integers(register, index), register.element.bits() == 8);
    let load =
        |bytes, address: &str| native(Register { bytes, ..register }, &at(Register { bytes, ..register }, address));
    match (isa, register.bytes) {
        (Isa::Avx512, bytes) => {
            let full = Register { bytes: 64, ..register };
            let index = if bytes < 64 { format!("_mm512_zextsi{}_si512({index})", 8 * bytes) } else { index };
            let arguments = [load(64, address), index, load(64, &plus(address, 64))];
            let found = if is_bytes {
                full.cast(&call("lc_look_up_bytes", &arguments))
            } else {
                moving(full, "permutex2var", &arguments)
            };
            if bytes < 64 { extract(full, register, &found, 0) } else { found }
        }
        (_, 16) => moving(register, "shuffle", &[load(16, address), index]),
        _ if is_bytes => {
            moving(register, "shuffle", &[format!("_mm256_broadcastsi128_si256({})", load(16, address)), index])
        }
        _ => moving(register, "permutevar8x32", &[load(32, address), index]),
    }
}

/// The reciprocal of the square root to 14 bits, for AVX-512: of a register of `F32`, or else of a scalar.
pub fn estimate_reciprocal_root(register: Option<Register>, text: &str) -> String {
    match register {
        Some(register) => moving(register, "rsqrt14", &[text]),
        None => format!("_mm_cvtss_f32(_mm_rsqrt14_ps(_mm_set1_ps({text})))"),
    }
}
