//! The operations of expressions.

use serde::{Deserialize, Serialize};

/// An operation, lane by lane. Unless a variant says otherwise, operands and result have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Op {
    /// Integers wrap, at every width.
    Add,
    /// Integers wrap.
    Sub,
    /// Integers wrap.
    Mul,
    /// Integers round towards zero. A zero divisor or an overflow is undefined, in any lane.
    Div,
    /// The remainder of integer `Div`.
    Rem,
    /// `Index` division that rounds down, by a positive divisor.
    FloorDiv,
    /// Wraps for integers, flips the sign bit of floats.
    Neg,
    /// Wraps for integers, clears the sign bit of floats.
    Abs,
    /// `a < b ? a : b`, for floats too.
    Min,
    /// `a > b ? a : b`, for floats too.
    Max,
    /// On integers or `Bool`.
    And,
    /// On integers or `Bool`.
    Or,
    /// On integers or `Bool`.
    Xor,
    /// On integers or `Bool`.
    Not,
    /// The count is taken modulo the width.
    Shl,
    /// Arithmetic for signed types. The count is taken modulo the width.
    Shr,
    /// Gives `Bool`. Pointers compare as unsigned addresses.
    Eq,
    /// Gives `Bool`; true if either is NaN.
    Ne,
    /// Gives `Bool`.
    Lt,
    /// Gives `Bool`.
    Le,
    /// `condition, if_true, if_false`.
    Select,
    /// Converts a number or `Bool` to a number, as C does. A float out of the integer's range gives some value.
    Cast,
    /// The same bits as another type of that width. Also converts between `Ptr` and `U64`.
    Bitcast,
    /// `a * b + c`, rounded once.
    Fma,
    /// A function of the C maths library, on `F32` or `F64`.
    Math(MathFn),
    /// `pointer, bytes`: the pointer moved by an `I64` or `Index` count of bytes.
    Offset,
    /// `a, b`: the bytes from pointer `b` to pointer `a`, as `I64`.
    Distance,
    /// The start of the allocation that a pointer is in or just past; null where that is not known.
    AllocationStart,
    /// The end of that allocation; the last user-space address where it is not known.
    AllocationEnd,
    /// Whether no written span overlaps another span. Each five operands are `pointer: Ptr, rows: Index, low: Index,
    /// high: Index, written: Bool`. With negative `rows` the span is bytes `low..high` from `pointer`. Otherwise
    /// `pointer` is a table of that many pointers, and each has such a span.
    Apart,
    /// Whether work of this many cycles (`F64`) repays a launch. Always true when testing or reporting launches.
    /// See also [`FORCED_CYCLES`].
    Worthwhile,
    /// What a [`Setting`] is in this call, as an `Index`. The operand is its number.
    Setting,
    /// A scalar in every lane.
    Broadcast,
    /// `base, step`, both scalar integers: lane `k` holds `base + k * step`.
    Ramp,
    /// Whether any lane of a `Bool` vector is true.
    Any,
    /// A `Bool` vector whose first `n` lanes are true, for any scalar `Index` `n`.
    FirstLanes,
    /// The lower half of a vector; of two lanes, a scalar.
    LowHalf,
    /// The upper half of a vector; of two lanes, a scalar.
    HighHalf,
}

/// Work that is `Worthwhile` only when a device is named, or chunks are shuffled for a test.
pub const FORCED_CYCLES: f64 = -1.5;

/// Something that the surroundings of a call decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// How many threads may share a launch.
    Threads,
    /// 0 if only the CPU is in use, 1 if the scheduler may pick a device, and 2 if one is named.
    Devices,
}

impl Setting {
    /// Its value.
    pub fn read(self) -> crate::Expr {
        crate::Expr::op(Op::Setting, [crate::Expr::index(self as i64)])
    }

    /// The one that an operand of [`Op::Setting`] stands for.
    pub fn numbered(number: i128) -> Self {
        if number == Self::Threads as i128 { Self::Threads } else { Self::Devices }
    }
}

impl Op {
    /// Whether this gives `Bool` from two values of another type.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le)
    }
}

macro_rules! math_functions {
    ($($variant:ident $name:literal $arity:literal,)*) => {
        /// A function of `math.h` whose operands and result have one floating type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[allow(missing_docs)]
        pub enum MathFn { $($variant,)* }

        impl MathFn {
            /// Every function.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The C name of the `double` version.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The number of operands.
            pub fn arity(self) -> usize {
                match self { $(Self::$variant => $arity,)* }
            }
        }
    };
}

math_functions! {
    Sqrt "sqrt" 1, Floor "floor" 1, Ceil "ceil" 1, Trunc "trunc" 1, Round "round" 1, Rint "rint" 1,
    Fmin "fmin" 2, Fmax "fmax" 2, Copysign "copysign" 2, Fmod "fmod" 2, Remainder "remainder" 2, Fdim "fdim" 2,
    Exp "exp" 1, Exp2 "exp2" 1, Expm1 "expm1" 1, Log "log" 1, Log2 "log2" 1, Log10 "log10" 1, Log1p "log1p" 1,
    Pow "pow" 2, Cbrt "cbrt" 1, Hypot "hypot" 2, Erf "erf" 1, Erfc "erfc" 1, Tgamma "tgamma" 1,
    Sin "sin" 1, Cos "cos" 1, Tan "tan" 1, Asin "asin" 1, Acos "acos" 1, Atan "atan" 1, Atan2 "atan2" 2,
    Sinh "sinh" 1, Cosh "cosh" 1, Tanh "tanh" 1, Asinh "asinh" 1, Acosh "acosh" 1, Atanh "atanh" 1,
    Nextafter "nextafter" 2,
}

impl MathFn {
    /// Whether a few instructions give the exact result, so that no library is called.
    pub fn is_instruction(self) -> bool {
        use MathFn::*;
        matches!(self, Sqrt | Floor | Ceil | Trunc | Round | Rint | Fmin | Fmax | Copysign)
    }
}
