//! The typed tree, as `reader/` writes it. Structs are lists there, so the order of fields matters.

use std::sync::Arc;

use loopcast_front::Refusal;
use loopcast_ir::{Scalar, Site};
use serde::{Deserialize, Deserializer};

/// In UTF-16 units, as javac counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

/// Why something cannot be lowered.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub reason: String,
    pub span: Span,
}

pub type Outcome<T> = Result<T, Obstacle>;

pub fn refuse<T>(span: Span, reason: impl Into<String>) -> Outcome<T> {
    Err(Obstacle { reason: reason.into(), span })
}

/// A source file.
#[derive(Deserialize)]
pub struct Unit {
    pub file: Arc<str>,
    /// Whether the command line names it.
    pub is_given: bool,
    pub package: String,
    pub text: Text,
    /// Lambdas and initialisers too.
    pub methods: Vec<Method>,
    pub variables: Vec<Variable>,
    /// The name of each class that has one.
    pub classes: Vec<Option<String>>,
}

pub struct Text {
    pub units: Vec<u16>,
    line_starts: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Type {
    Void,
    Number(Scalar),
    Array(Scalar),
    Rows(Scalar),
    /// Anything else.
    Object,
}

#[derive(Deserialize)]
pub struct Method {
    pub name: String,
    pub span: Span,
    pub class: usize,
    pub is_static: bool,
    pub is_private: bool,
    pub parameters: Vec<usize>,
    /// `None` for a lambda or an initialiser.
    pub result: Option<Type>,
    pub body: Stmt,
}

/// A local variable, a parameter or a field.
#[derive(Deserialize)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub declaration: Option<Span>,
    /// Whether it is a local variable that is declared without a value.
    pub is_bare: bool,
    pub is_changed: bool,
    pub reads: Vec<usize>,
    /// The `for` statements that start by assigning it.
    pub resets: Vec<Span>,
    /// Its elements, if they are constants and this file never changes them.
    pub table: Option<Vec<Expr>>,
    pub field: Option<Field>,
}

#[derive(Deserialize)]
pub struct Field {
    /// Its class, if an object can be cast to that to reach it.
    pub owner: Option<String>,
    pub is_private: bool,
}

#[derive(Deserialize)]
pub struct Expr {
    pub span: Span,
    pub ty: Type,
    pub kind: Kind,
}

#[derive(Deserialize)]
pub enum Kind {
    /// A number's bits.
    Constant(i64),
    Null,
    Local(usize),
    /// The enclosing object of a class.
    This(usize),
    Field(usize, Option<Box<Expr>>),
    Index(Box<Expr>, Box<Expr>),
    Length(Box<Expr>),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    Update(Binary, Box<Expr>, Box<Expr>),
    Cast(Box<Expr>),
    Choose(Box<Expr>, Box<Expr>, Box<Expr>),
    Switch(Box<Switch>),
    /// A method of this file, its object, whether nothing can override it, and the arguments.
    Call(usize, Option<Box<Expr>>, bool, Vec<Expr>),
    /// Such as `Math.abs`, with the types of its parameters.
    Library(String, Vec<Type>, Vec<Expr>),
    New(Box<Expr>),
    List(Vec<Expr>),
    /// Why it is left to Java.
    Other(String),
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Unary {
    #[serde(rename = "UNARY_PLUS")]
    Plus,
    #[serde(rename = "UNARY_MINUS")]
    Minus,
    BitwiseComplement,
    LogicalComplement,
    PrefixIncrement,
    PrefixDecrement,
    PostfixIncrement,
    PostfixDecrement,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Binary {
    Plus,
    Minus,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    LeftShift,
    RightShift,
    UnsignedRightShift,
    EqualTo,
    NotEqualTo,
    LessThan,
    LessThanEqual,
    GreaterThan,
    GreaterThanEqual,
    ConditionalAnd,
    ConditionalOr,
}

#[derive(Deserialize)]
pub struct Stmt {
    pub span: Span,
    pub action: Action,
}

/// A jump has the start of its target, and its label.
#[derive(Deserialize)]
pub enum Action {
    Effect(Expr),
    Declare(usize, Option<Expr>),
    Block(Vec<Stmt>),
    If(Expr, Box<Stmt>, Option<Box<Stmt>>),
    Loop(Box<Loop>),
    Labelled(Box<Stmt>),
    Switch(Box<Switch>),
    Break(usize, Option<String>),
    Continue(usize, Option<String>),
    Yield(usize, Expr),
    Return(Option<Expr>),
    Throw,
    Assert(Expr),
    /// Why it is left to Java, and the statements inside it.
    Other(String, Vec<Stmt>),
}

#[derive(Deserialize)]
pub struct Loop {
    /// Where its first label starts, or else itself.
    pub labelled_start: usize,
    pub head: Head,
    pub body: Stmt,
}

#[derive(Deserialize)]
pub enum Head {
    /// The three parts of a `for`, or the test of a `while`.
    Counted(Vec<Stmt>, Option<Expr>, Vec<Stmt>),
    /// The test of a `do`.
    Tail(Expr),
    Each(usize, Expr),
}

#[derive(Deserialize)]
pub struct Switch {
    pub selector: Expr,
    pub arms: Vec<Arm>,
}

#[derive(Deserialize)]
pub struct Arm {
    /// None for `default`.
    pub cases: Vec<Expr>,
    pub body: Vec<Stmt>,
    /// Whether it has an arrow, and so does not fall through.
    pub is_rule: bool,
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let units = Vec::from_iter(String::deserialize(input)?.encode_utf16());
        let ends_line = |at: &usize| units[*at] == 10 || (units[*at] == 13 && units.get(at + 1) != Some(&10));
        let line_starts = [0].into_iter().chain((0..units.len()).filter(ends_line).map(|at| at + 1)).collect();
        Ok(Self { units, line_starts })
    }
}

impl Span {
    pub fn contains(self, position: usize) -> bool {
        (self.start..self.end).contains(&position)
    }
}

impl Stmt {
    /// The statements directly inside it.
    pub fn inner(&self) -> Vec<&Stmt> {
        match &self.action {
            Action::Block(all) | Action::Other(_, all) => all.iter().collect(),
            Action::If(_, first, second) => [first].into_iter().chain(second).map(|it| &**it).collect(),
            Action::Loop(it) => vec![&it.body],
            Action::Labelled(it) => vec![it],
            Action::Switch(it) => it.arms.iter().flat_map(|arm| &arm.body).collect(),
            _ => Vec::new(),
        }
    }

    /// For a loop, all that comes before its body.
    pub fn header(&self) -> Span {
        Span { end: self.inner().first().map_or(self.span.end, |body| body.span.start), ..self.span }
    }
}

impl Unit {
    /// The simple name of the class that calls its native code.
    pub fn support_class(&self) -> String {
        let stem = std::path::Path::new(&*self.file).file_stem().unwrap_or_default().to_string_lossy();
        let name: String = stem
            .chars()
            .map(|it| if it.is_ascii_alphanumeric() { it.to_string() } else { format!("_{:x}", it as u32) })
            .collect();
        format!("{}{name}$$Loops", if name.starts_with(char::is_numeric) { "_" } else { "" })
    }

    pub fn source(&self, Span { start, end }: Span) -> String {
        String::from_utf16_lossy(self.text.units.get(start..end).unwrap_or_default())
    }

    /// The source of a span, on one line.
    pub fn shown(&self, span: Span) -> String {
        Vec::from_iter(self.source(span).split_whitespace()).join(" ")
    }

    pub fn site(&self, span: Span) -> Arc<Site> {
        let line = self.text.line_starts.partition_point(|&start| start <= span.start);
        let column = self.source(Span { start: self.text.line_starts[line - 1], end: span.start }).len() + 1;
        Site {
            file: self.file.clone(),
            line: line as u32,
            column: column as u32,
            text: self.shown(span),
            stage: Default::default(),
        }
        .into()
    }

    pub fn refusal(&self, Obstacle { reason, span }: Obstacle) -> Refusal {
        Refusal { reason, site: self.site(span), is_excess: false }
    }
}

impl Type {
    /// As Java writes it.
    pub fn spelt(self) -> String {
        let names = [
            (Scalar::Bool, "boolean"),
            (Scalar::I8, "byte"),
            (Scalar::U16, "char"),
            (Scalar::I16, "short"),
            (Scalar::I32, "int"),
            (Scalar::I64, "long"),
            (Scalar::F32, "float"),
        ];
        match self {
            Self::Void => "void".into(),
            Self::Number(scalar) => names.iter().find(|it| it.0 == scalar).map_or("double", |it| it.1).into(),
            Self::Array(scalar) => Self::Number(scalar).spelt() + "[]",
            Self::Rows(scalar) => Self::Array(scalar).spelt() + "[]",
            Self::Object => "Object".into(),
        }
    }
}
