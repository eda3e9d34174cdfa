//! Expressions: shared, immutable trees without effects.

use std::cmp::Ordering;
use std::fmt::{self, Debug, Formatter};
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Op, Origin, Scalar, Type, Var};

/// A typed expression. Cloning is cheap, and equality is structural.
#[derive(Clone)]
pub struct Expr(Arc<Node>);

/// Passes hash, compare and search the same trees many times, so each node sums up what is below it.
struct Node {
    ty: Type,
    kind: Kind,
    hash: u64,
    /// One bit for each variable that is read, by its id modulo 64.
    variables: u64,
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.0.hash == other.0.hash && self.ty() == other.ty() && self.kind() == other.kind())
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0.hash);
    }
}

impl PartialOrd for Expr {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Expr {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            Ordering::Equal
        } else {
            (self.ty(), self.kind()).cmp(&(other.ty(), other.kind()))
        }
    }
}

impl Debug for Expr {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        (self.ty(), self.kind()).fmt(out)
    }
}

impl Serialize for Expr {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (self.scalar(), self.ty().lanes, self.kind()).serialize(out)
    }
}

impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (scalar, lanes, kind) = Deserialize::deserialize(input)?;
        Ok(Self::new(Type { scalar, lanes }, kind))
    }
}

/// What an expression computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    /// A scalar's bits, as [`Scalar::wrap`] leaves them.
    Const(u64),
    /// A variable's present value.
    Var(Var),
    /// An operation on operands.
    Op(Op, Vec<Expr>),
    /// A value from memory, at any alignment.
    Load(Access),
}

/// A place in memory; for a vector, one place for each lane.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Access {
    /// A pointer. It is a vector only where lanes have different pointers.
    pub view: Expr,
    /// Bytes from `view`, as `I64` or `Index`, with as many lanes as the value.
    pub offset: Expr,
    /// For a vector, the lanes that touch memory. The others load some value and store nothing.
    /// Where lanes store to one address, the highest wins.
    pub mask: Option<Expr>,
    /// The access as the user wrote it.
    pub origin: Origin,
}

impl Access {
    /// An unmasked access that has no place in the source.
    pub fn new(view: Expr, offset: Expr) -> Self {
        Self { view, offset, mask: None, origin: Origin::default() }
    }

    /// The view, the offset and any mask.
    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        [&self.view, &self.offset].into_iter().chain(&self.mask)
    }

    /// The same access with each operand replaced.
    pub fn map(&self, mut change: impl FnMut(&Expr) -> Expr) -> Self {
        let (view, offset) = (change(&self.view), change(&self.offset));
        Self { view, offset, mask: self.mask.as_ref().map(change), origin: self.origin.clone() }
    }
}

impl Expr {
    /// An expression of the given type.
    pub fn new(ty: impl Into<Type>, kind: Kind) -> Self {
        let ty = ty.into();
        let variables = match &kind {
            Kind::Const(_) => 0,
            Kind::Var(var) => 1 << (var.id % 64),
            Kind::Op(_, operands) => operands.iter().fold(0, |all, it| all | it.0.variables),
            Kind::Load(access) => access.operands().fold(0, |all, it| all | it.0.variables),
        };
        Self(Arc::new(Node { ty, hash: FxBuildHasher.hash_one((ty, &kind)), variables, kind }))
    }

    /// Whether it reads this variable.
    pub fn reads(&self, var: Var) -> bool {
        self.0.variables >> (var.id % 64) & 1 == 1
            && (self.as_var() == Some(var) || self.operands().any(|operand| operand.reads(var)))
    }

    /// Whether two are the very same node, and not merely equal.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The type.
    #[inline]
    pub fn ty(&self) -> Type {
        self.0.ty
    }

    /// The type of one lane.
    #[inline]
    pub fn scalar(&self) -> Scalar {
        self.ty().scalar
    }

    /// What it computes.
    #[inline]
    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    /// A constant from its bits.
    pub fn bits(scalar: Scalar, bits: u64) -> Self {
        Self::new(scalar, Kind::Const(scalar.wrap(bits)))
    }

    /// A constant of any scalar type with the given value.
    pub fn int(scalar: Scalar, value: i64) -> Self {
        if scalar.is_float() { Self::float(scalar, value as f64) } else { Self::bits(scalar, value as u64) }
    }

    /// An `F32` or `F64` constant.
    pub fn float(scalar: Scalar, value: f64) -> Self {
        Self::bits(scalar, if scalar == Scalar::F32 { (value as f32).to_bits().into() } else { value.to_bits() })
    }

    /// An `Index` constant.
    pub fn index(value: i64) -> Self {
        Self::int(Scalar::Index, value)
    }

    /// A `Bool` constant.
    pub fn bool(value: bool) -> Self {
        Self::bits(Scalar::Bool, value.into())
    }

    /// A value from memory.
    pub fn load(ty: impl Into<Type>, access: Access) -> Self {
        Self::new(ty, Kind::Load(access))
    }

    /// An operation whose type follows from its operands. Casts and those that make vectors need [`Expr::typed`].
    pub fn op(op: Op, operands: impl Into<Vec<Expr>>) -> Self {
        let operands = operands.into();
        let first = operands[0].ty();
        let ty = match op {
            Op::Eq | Op::Ne | Op::Lt | Op::Le => Scalar::Bool.times(first.lanes),
            Op::Any | Op::Apart | Op::Worthwhile => Scalar::Bool.into(),
            Op::Distance => Scalar::I64.times(first.lanes),
            Op::LowHalf | Op::HighHalf => first.scalar.times(first.lanes / 2),
            Op::Select => operands[1].ty(),
            _ => first,
        };
        Self::typed(ty, op, operands)
    }

    /// An operation with the given type.
    pub fn typed(ty: impl Into<Type>, op: Op, operands: impl Into<Vec<Expr>>) -> Self {
        Self::new(ty, Kind::Op(op, operands.into()))
    }

    /// `self op other`.
    pub fn with(&self, op: Op, other: &Expr) -> Self {
        Self::op(op, [self.clone(), other.clone()])
    }

    /// The logical or bitwise complement.
    pub fn inverted(&self) -> Self {
        Self::op(Op::Not, [self.clone()])
    }

    /// `self ? if_true : if_false`.
    pub fn select(&self, if_true: &Expr, if_false: &Expr) -> Self {
        Self::op(Op::Select, [self.clone(), if_true.clone(), if_false.clone()])
    }

    /// This value converted, unless it has that type already.
    pub fn cast(&self, to: Scalar) -> Self {
        if self.scalar() == to {
            self.clone()
        } else {
            Self::typed(to.times(self.ty().lanes), Op::Cast, [self.clone()])
        }
    }

    /// This value in every lane, unless it has that many already.
    pub fn broadcast(&self, lanes: u32) -> Self {
        if self.ty().lanes == lanes {
            return self.clone();
        }
        Self::typed(self.scalar().times(lanes), Op::Broadcast, [self.clone()])
    }

    /// The value of an integer or `Bool` constant.
    pub fn as_int(&self) -> Option<i128> {
        match *self.kind() {
            Kind::Const(bits) if self.scalar().is_signed() => Some((bits as i64).into()),
            Kind::Const(bits) if !self.scalar().is_float() => Some(bits.into()),
            _ => None,
        }
    }

    /// The value of a floating constant.
    pub fn as_float(&self) -> Option<f64> {
        match (self.kind(), self.scalar()) {
            (&Kind::Const(bits), Scalar::F32) => Some(f32::from_bits(bits as u32).into()),
            (&Kind::Const(bits), Scalar::F64) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The variable, if this is one.
    #[inline]
    pub fn as_var(&self) -> Option<Var> {
        if let Kind::Var(var) = self.kind() { Some(*var) } else { None }
    }

    /// The operation and its operands, if this is one.
    #[inline]
    pub fn as_op(&self) -> Option<(Op, &[Expr])> {
        if let Kind::Op(op, operands) = self.kind() { Some((*op, operands)) } else { None }
    }

    /// The access, if this is a load.
    #[inline]
    pub fn as_load(&self) -> Option<&Access> {
        if let Kind::Load(access) = self.kind() { Some(access) } else { None }
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Self {
        Self::new(var.ty, Kind::Var(var))
    }
}
