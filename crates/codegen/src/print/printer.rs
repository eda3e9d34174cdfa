//! The state of printing, and the lines and temporaries that everything else is made of.

use std::collections::{HashMap, HashSet};

use loopcast_ir::{Expr, Function, Kind, MathMode, Scalar, Type, Var};

use super::device::Device;
use super::stmt::Frame;
use super::text::{bare, declaration, identifier, is_atom};
use super::value::{Layout, Value};
use crate::Isa;

/// An operand whose text is longer goes into a temporary. That keeps lines readable and nesting shallow.
const LONGEST_OPERAND: usize = 64;

/// The C file being written.
pub struct Unit {
    isa: Isa,
    math: MathMode,
    /// Finished definitions, each after those that it uses.
    pub definitions: String,
    /// The helper functions among them.
    pub helpers: HashSet<String>,
    /// Set if this is no C for the host, but kernels.
    pub device: Option<Device>,
    serial: u32,
}

impl Unit {
    pub fn new(isa: Isa, math: MathMode) -> Self {
        Self { isa, math, definitions: String::new(), helpers: HashSet::new(), device: None, serial: 0 }
    }

    /// A name that is new in the file.
    pub fn fresh(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}{}", self.serial)
    }

    pub fn define(&mut self, definition: &str) {
        self.definitions += &format!("\n{definition}\n");
    }
}

/// What the C functions printed for one IR function have in common.
pub struct Source<'a> {
    pub function: &'a Function,
    /// The C expression that points at each table.
    pub tables: HashMap<Var, String>,
    /// The lane width of `Bool` vectors.
    pub mask_widths: HashMap<Var, u32>,
}

/// The body of one C function being written.
pub struct Printer<'a> {
    pub unit: &'a mut Unit,
    pub source: &'a Source<'a>,
    pub isa: Isa,
    pub math: MathMode,
    /// The statements that a jump from here could leave, outermost first.
    pub frames: Vec<Frame>,
    /// The variables in scope, in order of declaration.
    pub declared: Vec<Var>,
    code: String,
    depth: usize,
    serial: u32,
    /// Temporaries by type and text, while no variable or memory has changed.
    temporaries: HashMap<(String, String), String>,
    /// Values that expressions can refer to, as variables numbered after the function's own.
    named: Vec<Value>,
}

impl<'a> Printer<'a> {
    pub fn new(unit: &'a mut Unit, source: &'a Source<'a>) -> Self {
        Self {
            isa: unit.isa,
            math: unit.math,
            unit,
            source,
            frames: Vec::new(),
            declared: Vec::new(),
            code: String::new(),
            depth: 1,
            serial: 0,
            temporaries: HashMap::new(),
            named: Vec::new(),
        }
    }

    /// Adds the function to the unit.
    pub fn finish(self, header: &str) {
        let width = if self.isa == Isa::Avx512 { "FULL_WIDTH " } else { "" };
        self.unit.define(&format!("{width}{header} {{\n{}}}", self.code));
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.code += &format!("{:1$}{2}\n", "", 2 * self.depth, line.as_ref());
    }

    /// Writes `header { ... }`.
    pub fn braces(&mut self, header: &str, inside: impl FnOnce(&mut Self)) {
        self.line(format!("{header} {{").trim_start());
        let declared = self.declared.len();
        self.depth += 1;
        inside(self);
        self.depth -= 1;
        self.declared.truncate(declared);
        self.forget_temporaries();
        self.line("}");
    }

    /// Writes `target = value;`.
    pub fn set(&mut self, target: &str, value: &str) {
        self.line(format!("{target} = {};", bare(value)));
        self.forget_temporaries();
    }

    pub fn forget_temporaries(&mut self) {
        self.temporaries.clear();
    }

    /// A name that is new in the function.
    pub fn fresh(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}{}", self.serial)
    }

    /// A new temporary, which keeps its value whatever is assigned or stored later.
    pub fn copy(&mut self, ty: impl ToString, text: &str) -> String {
        let name = self.fresh("t");
        self.line(format!("{} = {};", declaration(&ty.to_string(), &name), bare(text)));
        name
    }

    /// A name for the value, so that it can be used twice.
    pub fn bind(&mut self, ty: impl ToString, text: &str) -> String {
        if is_atom(text) {
            return text.to_owned();
        }
        let key = (ty.to_string(), text.to_owned());
        if let Some(name) = self.temporaries.get(&key) {
            return name.clone();
        }
        let name = self.copy(&key.0, text);
        self.temporaries.insert(key, name.clone());
        name
    }

    pub fn bind_parts(&mut self, value: &Value) -> Value {
        let ty = value.layout.c_type(self.isa);
        value.map(value.layout, |part| self.bind(&ty, part))
    }

    pub fn copy_parts(&mut self, value: &Value) -> Value {
        let ty = value.layout.c_type(self.isa);
        value.map(value.layout, |part| self.copy(&ty, part))
    }

    /// The usual layout of a type.
    pub fn layout(&self, ty: Type) -> Layout {
        let ty = self.held(ty.scalar).times(ty.lanes);
        Layout::new(self.isa, ty, if ty.scalar == Scalar::Bool { 32 } else { ty.scalar.bits() })
    }

    /// The C names of a variable's parts.
    pub fn variable(&self, var: Var) -> Value {
        let Source { function, tables, mask_widths } = self.source;
        if let Some(place) = (var.id as usize).checked_sub(function.variables.len()) {
            return self.named[place].clone();
        }
        if let Some(table) = tables.get(&var) {
            return Value::scalar(Scalar::Ptr, table.clone());
        }
        let layout = mask_widths.get(&var).map_or(self.layout(var.ty), |&bits| Layout::new(self.isa, var.ty, bits));
        let name = identifier(&function[var].name, var.id);
        Value::from_fn(layout, |part| if layout.parts() == 1 { name.clone() } else { format!("{name}p{part}") })
    }

    /// An expression that stands for some C text.
    pub fn name(&mut self, value: Value) -> Expr {
        let var = Var { id: (self.source.function.variables.len() + self.named.len()) as u32, ty: value.layout.ty };
        self.named.push(value);
        var.into()
    }

    /// An expression with the same value that is cheap to use many times.
    pub fn share(&mut self, expr: &Expr) -> Expr {
        match expr.kind() {
            Kind::Const(_) => expr.clone(),
            Kind::Op(loopcast_ir::Op::Broadcast, operands) => self.share(&operands[0]).broadcast(expr.ty().lanes),
            _ => {
                let value = self.bound(expr);
                self.name(value)
            }
        }
    }

    /// Any expression, in the usual layout of its type; a mask, in the layout that comes cheapest.
    pub fn value(&mut self, expr: &Expr) -> Value {
        match expr.kind() {
            Kind::Var(var) => self.variable(*var),
            _ if expr.ty().is_vector() => self.vector(expr),
            _ => Value::scalar(self.held(expr.scalar()), self.scalar(expr)),
        }
    }

    /// A value whose parts are short.
    pub fn operand(&mut self, expr: &Expr) -> Value {
        let value = self.value(expr);
        self.shorten(value)
    }

    pub fn shorten(&mut self, value: Value) -> Value {
        if value.parts.iter().any(|part| part.len() > LONGEST_OPERAND) { self.bind_parts(&value) } else { value }
    }

    /// A value whose parts are names.
    pub fn bound(&mut self, expr: &Expr) -> Value {
        let value = self.value(expr);
        self.bind_parts(&value)
    }

    /// The short text of a scalar.
    pub fn text(&mut self, expr: &Expr) -> String {
        self.operand(expr).parts.remove(0)
    }

    /// A name for a scalar.
    pub fn atom(&mut self, expr: &Expr) -> String {
        self.bound(expr).parts.remove(0)
    }
}
