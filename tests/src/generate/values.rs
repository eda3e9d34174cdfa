//! Values and conditions. A value "of" a type is a float if that is, and else an integer; C converts the rest.

use loopcast_ir::MathFn;
use loopcast_ir::Scalar::{self, F32, I32, I64, U8, U32};

use super::arrays::Contents;
use super::marks::{removable, replaceable};
use super::subscripts::{Extent, Subscript};
use super::{Generator, INTEGERS, Place, Role};
use crate::call::c_type;

/// What the name of a maths function ends with.
pub(super) fn suffix(ty: Scalar) -> &'static str {
    if ty == F32 { "f" } else { "" }
}

impl Generator {
    pub(super) fn literal(&mut self, ty: Scalar) -> String {
        if !ty.is_float() {
            let edges =
                ["127", "128", "255", "256", "32767", "65535", "2147483647", "0x80000000u", "2654435761u", "7L"];
            return match self.random.u32(..10) {
                0 | 1 => self.pick(&edges).to_owned(),
                2 => format!("(-{})", self.pick(&[1, 2, 3, 128, 32768])),
                _ => self.random.u32(..10).to_string(),
            };
        }
        let whole = ["0.0", "1.0", "2.0", "3.0", "-1.0", "-2.0"];
        let other = ["0.5", "0.25", "0.1", "-0.3", "1.7", "1e-3", "255.0", "-0.0"];
        let digits = if self.demands.whole_floats || self.chance(40) { self.pick(&whole) } else { self.pick(&other) };
        let text = format!("{digits}{}", if self.chance(94) { suffix(ty) } else { "" });
        if digits.starts_with('-') { format!("({text})") } else { text }
    }

    /// A value with at most `depth` operations on any path, which binds as tightly as a cast.
    pub(super) fn value(&mut self, ty: Scalar, depth: u32) -> String {
        if depth == 0 || self.chance(10) {
            return replaceable(self.leaf(ty));
        }
        let depth = self.random.u32(depth.saturating_sub(2)..depth);
        replaceable(match self.random.u32(..100) {
            0..45 => {
                let sign = self.pick(&["+", "+", "-", "*"]);
                let left = self.value(ty, depth);
                // gcc folds `0.0 - (double)i` to a negation, which gives a zero the wrong sign.
                let sign = if sign == "-" && left.contains("0.0") { "+" } else { sign };
                format!("({left} {sign} {})", self.value(ty, depth))
            }
            45..52 => format!("({} ? {} : {})", self.condition(0), self.value(ty, depth), self.value(ty, 0)),
            52..57 => format!("{}({}, {})", self.pick(&["MIN", "MAX"]), self.value(ty, depth), self.value(ty, 0)),
            57..59 => format!("(-{})", self.value(ty, depth)),
            59..66 => {
                let from = self.any_type();
                let value = self.value(from, depth);
                self.converted(&value, from, ty)
            }
            66..68 if !self.in_helper => self.helper_call(ty, depth),
            68..71 if !self.in_helper => self.lookup(ty),
            _ if ty.is_float() => self.float_operation(ty, depth),
            _ => self.integer_operation(ty, depth),
        })
    }

    fn leaf(&mut self, ty: Scalar) -> String {
        match self.random.u32(..100) {
            ticket if !self.places.is_empty() && (ticket < 40 || (self.in_helper && ticket < 75)) => {
                // The latest are the likeliest, so that few variables go unused.
                let at = self.random.usize(..self.places.len()).max(self.random.usize(..self.places.len()));
                let Place { text, ty: from, .. } = self.places[at].clone();
                self.fitted(&text, from, ty)
            }
            _ if self.in_helper => self.literal(ty),
            40..50 => self.literal(ty),
            50..56 if !self.counters.is_empty() => {
                let counter = self.pick(&self.counters.clone());
                self.fitted(&counter.name, counter.ty, ty)
            }
            56..62 => self.parameter("k", ty, Role::Data, 0, 0),
            _ => self.load(ty),
        }
    }

    /// An element of any array.
    pub(super) fn load(&mut self, ty: Scalar) -> String {
        let (from, subscripts) = (if self.chance(85) { ty } else { self.ty() }, self.read_subscripts());
        let element = self.source(from, &subscripts);
        self.fitted(&element, from, ty)
    }

    /// A value that is converted only if it must be.
    pub(super) fn fitted(&mut self, value: &str, from: Scalar, to: Scalar) -> String {
        if from.is_float() == to.is_float() { value.to_owned() } else { self.converted(value, from, to) }
    }

    fn converted(&mut self, value: &str, from: Scalar, to: Scalar) -> String {
        let (name, f) = (c_type(to), suffix(from));
        if from.is_int() && to.is_float() && self.demands.whole_floats {
            return format!("({name})({value} % 5)");
        }
        if !from.is_float() || to.is_float() {
            return format!("({name}){value}");
        }
        // Three quarters of the range, scaled up to so that large values are met.
        let top = 0.75 * (to.limits().1 + 1) as f64;
        let bottom = if to.is_signed() { -top } else { 0.0 };
        let scale = if self.demands.whole_floats { 1.0 } else { self.pick(&[1.0, 1.0, 16.0, top / 3.0]) };
        let value = if scale == 1.0 { value.to_owned() } else { format!("{value} * {scale:?}{f}") };
        let (top, bottom) = (format!("{top:?}{f}"), format!("{bottom:?}{f}"));
        match self.random.u32(..3) {
            0 => format!("({name})fmin{f}(fmax{f}({value}, {bottom}), {top})"),
            1 => format!("({value} > {bottom} && {value} < {top} ? ({name})({value}) : 0)"),
            _ => format!("({name})MIN(MAX({value}, {bottom}), {top})"),
        }
    }

    fn float_operation(&mut self, ty: Scalar, depth: u32) -> String {
        let (a, f) = (self.value(ty, depth), suffix(ty));
        match self.random.u32(..if self.demands.whole_floats { 50 } else { 100 }) {
            0..12 => format!("fabs{f}({a})"),
            // Adding zero hides the sign of a zero, which is not promised.
            12..24 => format!("({}{f}({a}, {}) + 0)", self.pick(&["fmin", "fmax"]), self.value(ty, depth)),
            24..34 => format!("{}{f}({a})", self.pick(&["floor", "ceil", "trunc", "round", "rint"])),
            34..47 => format!("({a} * {} + {})", self.value(ty, 0), self.value(ty, 0)),
            47..50 => format!("fma{f}({a}, {}, {})", self.value(ty, 0), self.value(ty, 0)),
            50..68 => format!("({a} / {})", self.value(ty, depth)),
            68..76 => format!("sqrt{f}(fabs{f}({a}))"),
            // The sign of a NaN is not promised either.
            76..79 => format!("copysign{f}({a}, {})", self.value(I32, 0)),
            79..90 => format!("{}{f}({a})", self.pick(&["exp", "sin", "cos", "tanh", "erf", "log", "sqrt"])),
            _ => {
                let library: Vec<MathFn> = MathFn::ALL.iter().copied().filter(|it| !it.is_instruction()).collect();
                let function = self.pick(&library);
                let second = if function.arity() == 2 { format!(", {}", self.value(I32, 0)) } else { String::new() };
                format!("{}{f}({a}{second})", function.name())
            }
        }
    }

    fn integer_operation(&mut self, ty: Scalar, depth: u32) -> String {
        let a = self.value(ty, depth);
        match self.random.u32(..100) {
            0..20 => format!("({a} {} {})", self.pick(&["&", "|", "^"]), self.value(ty, depth)),
            20..34 => {
                format!("({a} {} {})", self.pick(&[">>", ">>", "<<"]), self.pick(&[1, 2, 3, 4, 7, 8, 15, 16, 31]))
            }
            34..39 => format!("({a} {} ({} & 31))", self.pick(&[">>", "<<"]), self.value(ty, 0)),
            39..42 => format!("((int64_t){a} * {} >> {})", self.value(ty, 0), self.pick(&[16, 32, 40, 63])),
            42..66 => self.division(ty, &a),
            66..70 => format!("({}{a})", self.pick(&["~", "~", "!", "(_Bool)"])),
            70..76 => format!("abs((int16_t){a} - (uint8_t){})", self.value(U8, 0)),
            76..83 => format!("clamp({a}, {})", self.pick(&["0, 255", "-128, 127", "-32768, 32767", "3, 9"])),
            83..89 => format!("(({a} + {} + 1) >> 1)", self.value(ty, 0)),
            89..94 => format!("({}){a}", c_type(self.pick(&INTEGERS))),
            _ => format!("({a} + {})", self.condition(1)),
        }
    }

    fn division(&mut self, ty: Scalar, dividend: &str) -> String {
        let sign = self.pick(&["/", "/", "%"]);
        let divisor = match (self.random.u32(..100), self.counters.last().cloned()) {
            (0..25, _) if !self.in_helper => {
                let ty = if ty.bits() < 32 { I32 } else { ty };
                self.parameter("d", ty, Role::Divisor, 0, 0)
            }
            (25..40, Some(counter)) => self.special(I32, Contents::Divisors, counter.plain()),
            (40..55, _) => {
                let divisor = self.value(ty, 0);
                let guard = self.pick(&[format!("{divisor} > 0"), format!("{divisor} && {divisor} != -1")]);
                return format!("({guard} ? {dividend} {sign} {divisor} : {})", self.literal(ty));
            }
            // Never 1: under `-fwrapv`, gcc 12 may move a minus sign into this divisor, and then traps on -1.
            (55..62, _) => format!("(({} & 15) + 2)", self.value(ty, 0)),
            _ => self.pick(&["2", "3", "4", "7", "9", "10", "16", "255", "1000", "-2", "-5", "3u", "65537"]).to_owned(),
        };
        format!("({dividend} {sign} {divisor})")
    }

    /// A load at a place that the data picks, perhaps only where that is in range.
    fn lookup(&mut self, ty: Scalar) -> String {
        let Some(counter) = self.counters.last().cloned().filter(|_| self.chance(50)) else {
            let subscript = self.hashed();
            return self.source(ty, &[subscript]);
        };
        let (size, element) = (self.size(), self.pick(&[I32, I32, I64]));
        self.limit(size, 0, i64::MAX);
        let at = self.special(element, Contents::WildSubscripts(Extent::of(size)), counter.plain());
        let n = self.signed_size(size);
        let guard = self.pick(&[format!("{at} >= 0 && {at} < {n}"), format!("(size_t){at} < (size_t){n}")]);
        format!("({guard} ? {} : {})", self.source(ty, &[Subscript::within(size, at)]), self.literal(ty))
    }

    /// A call of a new function, which may return early and may loop.
    fn helper_call(&mut self, ty: Scalar, depth: u32) -> String {
        let (name, c) = (self.global_name("helper"), c_type(ty));
        let arguments = format!("{}, {}", self.value(ty, depth), self.value(ty, 0));
        let parameters = ["x", "y"].map(|text| Place { text: text.into(), ty, rank: None }).to_vec();
        let outside = (std::mem::replace(&mut self.places, parameters), std::mem::take(&mut self.counters));
        self.in_helper = true;
        let exit = removable(format!("if ({}) return {};\n", self.condition(1), self.value(ty, 1)));
        let update = removable(format!("x = {};\n", self.value(ty, 2)));
        let body = match self.random.u32(..4) {
            0 => format!("for (int k = 0; k < {}; k++) {{\n{update}{exit}}}\n", self.random.u32(1..5)),
            1 => update,
            _ => exit,
        };
        let last = self.value(ty, 2);
        self.preamble += &removable(format!("static {c} {name}({c} x, {c} y) {{\n{body}return {last};\n}}\n"));
        ((self.places, self.counters), self.in_helper) = (outside, false);
        format!("{name}({arguments})")
    }

    /// A truth value in brackets.
    pub(super) fn condition(&mut self, depth: u32) -> String {
        let comparison = self.pick(&["<", "<", ">", ">", "<=", ">=", "==", "!="]);
        let counter = self.random.choice(self.counters.clone());
        replaceable(match (self.random.u32(..100), counter) {
            (0..25, _) if depth > 0 => {
                format!("({} {} {})", self.condition(depth - 1), self.pick(&["&&", "&&", "||", "&"]), self.condition(0))
            }
            (25..30, _) if depth > 0 => format!("(!{})", self.condition(0)),
            (30..48, Some(counter)) => {
                let (i, n, j) = (counter.signed(), self.signed_size(counter.size), self.pick(&self.counters.clone()));
                self.pick(&[
                    format!("({i} {comparison} {})", j.signed()),
                    format!("({i} {comparison} {n} / 2)"),
                    format!("({i} {comparison} {n} - 2)"),
                    format!("({i} {comparison} 3)"),
                    format!("({i} == 0 || {i} == {n} - 1)"),
                    format!("({i} % 3 {comparison} 1)"),
                    format!("(({i} + {}) & 1)", j.signed()),
                ])
            }
            (48..54, _) if !self.in_helper => format!("({} != 0)", self.parameter("flag", I32, Role::Bounded, 0, 2)),
            (54..60, _) => {
                let ty = self.pick(&[I32, U32, U8]);
                format!("(({} & {}) != 0)", self.value(ty, 0), self.pick(&[1, 3, 4]))
            }
            (60..63, _) => {
                let ty = self.float_type();
                let value = self.value(ty, 0);
                self.pick(&[
                    format!("({value} != {value})"),
                    format!("(!({value} <= 1))"),
                    format!("(!isnan({value}))"),
                ])
            }
            _ => {
                let ty = self.ty();
                let other = if self.chance(50) { self.literal(ty) } else { self.value(ty, 0) };
                format!("({} {comparison} {other})", self.value(ty, depth))
            }
        })
    }
}
