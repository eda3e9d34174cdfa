//! C's types.

use std::rc::Rc;

use loopcast_ir::Scalar;

use super::tree::ObjectId;

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub form: Form,
    pub is_const: bool,
    /// Also set for `_Atomic`.
    pub is_volatile: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Void,
    /// An `int` that is 0 or 1, such as the result of a comparison.
    Truth,
    Bool,
    Number(Scalar),
    Pointer(Rc<Type>),
    Array(Rc<Type>, Length),
    Record(RecordId),
    /// With the type of its result.
    Function(Rc<Type>),
    /// A type that is left to the C compiler, with the reason.
    Opaque(Rc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    Unknown,
    Fixed(u64),
    /// Held by a hidden variable, which is set where the type is declared.
    Variable(ObjectId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordId(pub usize);

/// A struct or union.
pub enum Record {
    /// Not defined yet, though a file-scope item may define it.
    Incomplete(Option<usize>),
    Complete(Rc<Layout>),
    Opaque(Rc<str>),
}

pub struct Layout {
    pub is_union: bool,
    pub fields: Vec<Field>,
    pub bytes: u64,
    pub alignment: u64,
    /// The token at which it becomes complete.
    pub end: usize,
}

pub struct Field {
    /// None for an anonymous struct or union.
    pub name: Option<String>,
    pub ty: Type,
    pub offset: u64,
}

impl From<Form> for Type {
    fn from(form: Form) -> Self {
        Self { form, is_const: false, is_volatile: false }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        if scalar == Scalar::Bool { Form::Truth } else { Form::Number(scalar) }.into()
    }
}

impl Type {
    pub fn opaque(reason: impl Into<Rc<str>>) -> Self {
        Form::Opaque(reason.into()).into()
    }

    pub fn pointer(&self) -> Self {
        Form::Pointer(Rc::new(self.clone())).into()
    }

    /// The type of its values in the IR, if they fit a register.
    pub fn scalar(&self) -> Option<Scalar> {
        match self.form {
            Form::Truth => Some(Scalar::Bool),
            Form::Bool => Some(Scalar::U8),
            Form::Number(scalar) => Some(scalar),
            Form::Pointer(_) => Some(Scalar::Ptr),
            _ => None,
        }
    }

    /// The type of a number after the integer promotions.
    pub fn promoted(&self) -> Option<Scalar> {
        self.scalar().filter(|&it| it != Scalar::Ptr).map(|it| if it.bits() < 32 { Scalar::I32 } else { it })
    }

    pub fn pointee(&self) -> Option<&Type> {
        if let Form::Pointer(target) = &self.form { Some(target) } else { None }
    }

    /// The type itself, or for an array, that of its innermost elements.
    pub fn innermost(&self) -> &Type {
        if let Form::Array(element, _) = &self.form { element.innermost() } else { self }
    }

    /// The type with more qualifiers, which for an array belong to its elements.
    pub fn qualified(&self, is_const: bool, is_volatile: bool) -> Self {
        let form = match &self.form {
            Form::Array(element, length) => Form::Array(Rc::new(element.qualified(is_const, is_volatile)), *length),
            form => form.clone(),
        };
        Self { form, is_const: self.is_const || is_const, is_volatile: self.is_volatile || is_volatile }
    }

    pub fn unqualified(&self) -> Self {
        self.form.clone().into()
    }

    /// The type, and those that it points at or is an array of, outermost first.
    pub fn layers(&self) -> impl Iterator<Item = &Type> {
        std::iter::successors(Some(self), |ty| match &ty.form {
            Form::Pointer(inner) | Form::Array(inner, _) => Some(inner),
            _ => None,
        })
    }
}
