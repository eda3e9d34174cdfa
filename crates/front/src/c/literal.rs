//! The values of literals.

use lang_c::ast::{Float, FloatBase, Integer, IntegerBase, IntegerSize};
use loopcast_ir::{Expr, Scalar};

/// The bytes of a narrow string or character literal, given with its quotes.
pub fn bytes(literal: &[u8]) -> Option<Vec<u8>> {
    let ([b'"', rest @ .., b'"'] | [b'\'', rest @ .., b'\''] | [b'u', b'8', b'"', rest @ .., b'"']) = literal else {
        return None;
    };
    let (mut rest, mut bytes) = (rest, Vec::new());
    while let Some((&first, after)) = rest.split_first() {
        let (byte, after) = if first == b'\\' { escape(after)? } else { (first, after) };
        bytes.push(byte);
        rest = after;
    }
    Some(bytes)
}

/// The byte that an escape means, and the text after it.
fn escape(text: &[u8]) -> Option<(u8, &[u8])> {
    fn digits(text: &[u8], radix: u32, most: usize) -> Option<(u8, &[u8])> {
        let count = text.iter().take(most).take_while(|&&digit| char::from(digit).is_digit(radix)).count();
        Some((u8::from_str_radix(str::from_utf8(&text[..count]).ok()?, radix).ok()?, &text[count..]))
    }
    let (&first, rest) = text.split_first()?;
    let byte = match first {
        b'0'..=b'7' => return digits(text, 8, 3),
        b'x' => return digits(rest, 16, usize::MAX),
        b'a' => 7,
        b'b' => 8,
        b'e' => 27,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 11,
        b'\\' | b'\'' | b'"' | b'?' => first,
        _ => return None,
    };
    Some((byte, rest))
}

/// An integer literal, in the first type that can hold it.
pub fn integer(literal: &Integer, long: Scalar) -> Option<Expr> {
    let radix = match literal.base {
        IntegerBase::Binary => 2,
        IntegerBase::Octal => 8,
        IntegerBase::Decimal => 10,
        IntegerBase::Hexadecimal => 16,
    };
    let value = u64::from_str_radix(&literal.number, radix).ok().filter(|_| !literal.suffix.imaginary)?;
    let least_bits = match literal.suffix.size {
        IntegerSize::Int => 32,
        IntegerSize::Long => long.bits(),
        IntegerSize::LongLong => 64,
    };
    let allowed = |ty: Scalar| if literal.suffix.unsigned { !ty.is_signed() } else { ty.is_signed() || radix != 10 };
    [Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64]
        .into_iter()
        .find(|&ty| ty.bits() >= least_bits && allowed(ty) && i128::from(value) <= ty.limits().1)
        .map(|ty| Expr::bits(ty, value))
}

/// A floating literal, rounded once to `F32` or `F64`.
pub fn float(literal: &Float, ty: Scalar) -> Option<Expr> {
    let value = match (&literal.base, ty) {
        _ if literal.suffix.imaginary => return None,
        (FloatBase::Decimal, Scalar::F32) => literal.number.parse::<f32>().ok()?.into(),
        (FloatBase::Decimal, _) => literal.number.parse().ok()?,
        (FloatBase::Hexadecimal, _) => hexadecimal(&literal.number)?,
    };
    Some(Expr::float(ty, value))
}

/// A value such as `1.8p-3`, if its digits fit a `double`.
fn hexadecimal(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let mantissa = u64::from_str_radix(&format!("0{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?;
    let fits = mantissa.leading_zeros() + mantissa.trailing_zeros() >= 64 - 53 && exponent.unsigned_abs() < 1500;
    // The first factor is exact, so a subnormal is rounded only once.
    let power = |exponent: i32| f64::from_bits(((1023 + exponent) as u64) << 52);
    fits.then(|| mantissa as f64 * power(exponent / 2) * power(exponent - exponent / 2))
}
