//! The typed tree: C with its names resolved and its conversions spelt out.

use std::rc::Rc;

use loopcast_ir::{self as ir, Op};

use super::scope::Scope;
use super::tokens::Span;
use super::types::Type;

/// Why something cannot be lowered.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub reason: String,
    pub span: Span,
    pub is_excess: bool,
}

pub type Outcome<T> = Result<T, Obstacle>;

pub fn refuse<T>(span: Span, reason: impl Into<String>) -> Outcome<T> {
    Err(Obstacle { reason: reason.into(), span, is_excess: false })
}

/// Refuses code that is past a limit.
pub fn refuse_excess<T>(span: Span, reason: String) -> Outcome<T> {
    Err(Obstacle { reason, span, is_excess: true })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Automatic,
    /// Declared `register`, so its address cannot be taken.
    Register,
    /// The hidden variable of an array's variable length.
    Length,
    /// Defined in this unit, for the whole run.
    Static,
    /// Defined elsewhere.
    Extern,
}

/// Values and their offsets in an object. The rest of it is zero.
pub type Initializer = Vec<(u64, Expr)>;

/// A variable, or the unnamed object of a literal.
#[derive(Clone)]
pub struct Object {
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
    /// The token of its name, in its first declaration.
    pub at: usize,
    pub initializer: Option<Rc<Initializer>>,
    /// For an automatic variable with no initialiser, the token before which one could be added.
    pub initializer_gap: Option<usize>,
    /// For a parameter that is declared as an array, that type.
    pub declared_as: Option<Type>,
    /// For a length, a C expression that measures it, and the token that declares the name in that expression.
    pub measure: Option<(String, usize)>,
    /// Whether a pointer to it may exist.
    pub escapes: bool,
    /// The last token of each expression that may change it.
    pub assignments: Vec<usize>,
    /// For a pointer, whether it is used other than as `*p`.
    pub is_copied: bool,
}

impl Object {
    pub fn new(name: impl Into<String>, ty: Type, storage: Storage, at: usize) -> Self {
        Self {
            name: name.into(),
            ty,
            storage,
            at,
            initializer: None,
            initializer_gap: None,
            declared_as: None,
            measure: None,
            escapes: false,
            assignments: Vec::new(),
            is_copied: false,
        }
    }

    /// Whether it can be an IR variable, and need not be memory.
    pub fn fits_register(&self) -> bool {
        self.ty.scalar().is_some() && !self.escapes
    }

    /// Whether it keeps its first value.
    pub fn is_stable(&self) -> bool {
        !self.outlives_call() && !self.escapes && self.assignments.is_empty()
    }

    pub fn outlives_call(&self) -> bool {
        matches!(self.storage, Storage::Static | Storage::Extern)
    }
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub ty: Type,
    pub kind: Kind,
    pub operands: Vec<Expr>,
    pub span: Span,
}

/// What an expression does, with its operands in brackets. The first three are places, and the rest are values.
#[derive(Clone, Debug)]
pub enum Kind {
    /// An object, after `[effect]` if it is a compound literal.
    Object(ObjectId),
    /// `[pointer, index]`
    Element,
    /// `[record]`. The last member may be an array that is longer than it was declared.
    Member {
        offset: u64,
        is_last: bool,
    },
    Const(ir::Expr),
    /// `[place]`
    Read,
    /// `[place]`
    Address,
    /// `[array]`: a pointer to its first element.
    Decay,
    /// `[value]`: the same address as another type of pointer, or any value as `void`.
    Retype,
    /// `[pointer, bytes]`: the same address, from which checks let only so many bytes be reached.
    Part,
    /// `[operands...]`
    Op(Op),
    /// `[a, b]`: `b op a`.
    Flipped(Op),
    /// `[pointer, index]`
    Advance,
    /// `[a, b]`: the elements from pointer `b` to pointer `a`.
    Difference,
    /// `[place, value]`
    Assign,
    /// `[place, operand, formula]`, where the formula gives the new value from `Old` and `Operand`.
    Update {
        yields_old: bool,
    },
    Old,
    Operand,
    /// `[place]`: sets it to zero.
    Clear,
    /// `[condition, if_true, if_false]`
    Choose,
    /// `[a, b]`
    And,
    /// `[a, b]`
    Or,
    /// `[arguments...]`
    Call(Rc<Body>),
    /// The bytes of a type of variable size.
    Size(Type),
    /// Statements, and then `[value]` if there is one.
    Block(Vec<Stmt>),
    /// Left to the C compiler. Its operands show every use that it may make of a variable.
    Unsupported(Obstacle),
}

impl Expr {
    pub fn new(ty: impl Into<Type>, kind: Kind, operands: impl Into<Vec<Expr>>, span: Span) -> Self {
        Self { ty: ty.into(), kind, operands: operands.into(), span }
    }

    pub fn constant(value: ir::Expr, span: Span) -> Self {
        Self::new(value.scalar(), Kind::Const(value), [], span)
    }

    /// An expression with this one as its only operand.
    pub fn wrapped(self, ty: impl Into<Type>, kind: Kind) -> Self {
        let span = self.span;
        Self::new(ty, kind, [self], span)
    }

    pub fn as_const(&self) -> Option<&ir::Expr> {
        if let Kind::Const(value) = &self.kind { Some(value) } else { None }
    }

    pub fn as_int(&self) -> Option<i128> {
        self.as_const()?.as_int()
    }

    pub fn as_object(&self) -> Option<ObjectId> {
        if let (Kind::Object(id), []) = (&self.kind, &self.operands[..]) { Some(*id) } else { None }
    }

    /// The variable whose value this is.
    pub fn as_read(&self) -> Option<ObjectId> {
        matches!(self.kind, Kind::Read).then(|| self.operands[0].as_object())?
    }

    /// The variable `p`, if this is `*p` or `p[0]`.
    pub fn as_dereference(&self) -> Option<ObjectId> {
        (matches!(self.kind, Kind::Element) && self.operands[1].as_int() == Some(0))
            .then(|| self.operands[0].as_read())?
    }

    /// The variable that this expression itself assigns.
    pub fn assigns(&self) -> Option<ObjectId> {
        matches!(self.kind, Kind::Assign | Kind::Update { .. } | Kind::Clear).then(|| self.operands[0].as_object())?
    }

    pub fn is_place(&self) -> bool {
        matches!(self.kind, Kind::Object(_) | Kind::Element | Kind::Member { .. })
    }

    /// Calls `visit` on every node, but not within statements.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        self.operands.iter().for_each(|operand| operand.walk(visit));
    }
}

#[derive(Clone, Debug)]
pub enum Stmt {
    Expr(Expr),
    Declare(ObjectId),
    Block(Vec<Stmt>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Loop(Box<Loop>),
    Switch(Expr, Vec<Arm>),
    Break(Span),
    Continue(Span),
    Return(Option<Expr>, Span),
    Goto(Span),
    /// A label, or a `case` that is not directly in its `switch`.
    Label(Span),
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub init: Vec<Stmt>,
    pub test: Option<Expr>,
    /// False for `do`.
    pub tests_first: bool,
    pub step: Option<Expr>,
    pub body: Vec<Stmt>,
    pub header: Span,
    pub span: Span,
    /// The names that are visible just before it.
    pub scope: Scope,
    /// Whether an OpenMP or OpenACC pragma governs a statement around it.
    pub is_under_pragma: bool,
}

impl Loop {
    /// False for the `do ... while (0)` of a macro.
    pub fn repeats(&self) -> bool {
        self.tests_first || self.test.as_ref().and_then(Expr::as_int) != Some(0)
    }
}

/// The statements from one run of `case` labels to the next.
#[derive(Clone, Debug, Default)]
pub struct Arm {
    /// Ranges of values, with both ends included.
    pub cases: Vec<(ir::Expr, ir::Expr)>,
    pub is_default: bool,
    pub body: Vec<Stmt>,
}

impl Stmt {
    /// Its own expressions, without initialisers or those of nested statements.
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Expr(it) | Self::If(it, ..) | Self::Switch(it, _) | Self::Return(Some(it), _) => vec![it],
            Self::Loop(it) => it.test.iter().chain(&it.step).collect(),
            _ => Vec::new(),
        }
    }

    /// The statement lists directly inside it.
    pub fn bodies(&self) -> Vec<&[Stmt]> {
        match self {
            Self::Block(body) => vec![body],
            Self::If(_, first, second) => vec![first, second],
            Self::Loop(it) => vec![&it.init, &it.body],
            Self::Switch(_, arms) => arms.iter().map(|arm| &arm.body[..]).collect(),
            _ => Vec::new(),
        }
    }
}

/// A function's definition.
#[derive(Debug)]
pub struct Body {
    pub name: String,
    pub parameters: Vec<(ObjectId, Span)>,
    pub result: Type,
    /// The declarations of the lengths in the parameters' types.
    pub prologue: Vec<Stmt>,
    pub statements: Vec<Stmt>,
    pub span: Span,
    /// Whether it uses variables in ways that the tree does not show, as pragmas do.
    pub has_hidden_uses: bool,
}
