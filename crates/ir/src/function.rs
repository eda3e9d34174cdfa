//! Functions and their variables.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Expr, Label, Scalar, Stmt, Type};

/// How freely floating-point arithmetic may be changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MathMode {
    /// The same bits as the sequential program.
    #[default]
    Exact,
    /// Sums may be reordered, multiplies and adds fused, and library functions approximated.
    Fast,
}

/// A variable of a [`Function`]. It lives as long as the call, and starts as zero unless it is a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Var {
    /// Its place in [`Function::variables`].
    pub id: u32,
    /// The type of its values.
    pub ty: Type,
}

/// The bytes of a kept `Local` that start as zeros. It has at least so many.
pub const KEPT_HEAD: i64 = 16;

/// What is known of a variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// The source's name for it, or a hint. Any text, and not unique.
    pub name: String,
    /// Bounds on every value that an integer is ever given, both included.
    pub range: Option<(i64, i64)>,
    /// For a pointer that is never assigned, the size of the object that it is known to point at the start of.
    pub object_bytes: Option<u64>,
    /// For a pointer that is never assigned, the `I64` size that the source gives its array, over parameters that are
    /// never assigned either. It is no promise, only a good guess for analysis to test.
    pub declared_bytes: Option<Expr>,
    /// For a `Local` of host code: it has either all that one earlier run of it left, perhaps in another call and with another
    /// size, or zeros in its first [`KEPT_HEAD`] bytes. Only the host writes to it.
    #[serde(default)]
    pub is_kept: bool,
}

/// Constant data that belongs to a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// A pointer to it, never assigned.
    pub view: Var,
    /// The contents, little-endian.
    pub bytes: Vec<u8>,
}

/// A whole source function, or a loop nest outlined from one.
///
/// In C it is `int name(parameters..., pointers to results...)`. It returns 1, or 0 if it declined the call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// A C identifier.
    pub name: String,
    /// Variables that the caller sets. None is `Bool`.
    pub parameters: Vec<Var>,
    /// Variables whose last values the caller receives. None is `Bool`; one may also be a parameter.
    pub results: Vec<Var>,
    /// Every variable, by id.
    pub variables: Vec<Variable>,
    /// Constant data.
    pub tables: Vec<Table>,
    /// The code.
    pub body: Vec<Stmt>,
    /// The size of a pointer in the target's memory.
    pub pointer_bytes: u32,
    /// How many labels have been handed out.
    pub labels: u32,
    /// If it works with devices, the packed plan that its [`Stmt::Offer`]s refer to.
    #[serde(skip)]
    pub parcel: Option<Arc<[u8]>>,
}

impl Function {
    /// A function that does nothing yet.
    pub fn new(name: impl Into<String>, pointer_bytes: u32) -> Self {
        Self {
            name: name.into(),
            parameters: Vec::new(),
            results: Vec::new(),
            variables: Vec::new(),
            tables: Vec::new(),
            body: Vec::new(),
            pointer_bytes,
            labels: 0,
            parcel: None,
        }
    }

    /// Adds a variable.
    pub fn var(&mut self, name: impl Into<String>, ty: impl Into<Type>) -> Var {
        let (range, object_bytes, declared_bytes, is_kept) = Default::default();
        self.variables.push(Variable { name: name.into(), range, object_bytes, declared_bytes, is_kept });
        Var { id: self.variables.len() as u32 - 1, ty: ty.into() }
    }

    /// Adds a variable with the name and range of another.
    pub fn var_like(&mut self, other: Var, ty: impl Into<Type>) -> Var {
        self.variables.push(Variable { object_bytes: None, declared_bytes: None, ..self[other].clone() });
        Var { id: self.variables.len() as u32 - 1, ty: ty.into() }
    }

    /// A label that is not in use.
    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// The size of a value in memory.
    pub fn bytes_of(&self, scalar: Scalar) -> i64 {
        if scalar == Scalar::Ptr { self.pointer_bytes.into() } else { scalar.bits().div_ceil(8).into() }
    }

    /// The table that a variable points at, if any.
    pub fn table(&self, view: Var) -> Option<&Table> {
        self.tables.iter().find(|table| table.view == view)
    }
}

impl std::ops::Index<Var> for Function {
    type Output = Variable;

    fn index(&self, var: Var) -> &Variable {
        &self.variables[var.id as usize]
    }
}

impl std::ops::IndexMut<Var> for Function {
    fn index_mut(&mut self, var: Var) -> &mut Variable {
        &mut self.variables[var.id as usize]
    }
}
