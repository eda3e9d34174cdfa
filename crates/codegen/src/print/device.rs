//! Kernels in OpenCL C and CUDA. The macros of `c/opencl.h` and `c/cuda.h` hide most of what tells the two apart.

use std::collections::{BTreeSet, HashMap};

use loopcast_analysis::rewrite::has_loop;
use loopcast_ir::{Access, Expr, For, Function, MathFn, MathMode, Op, Scalar, Stmt, Var, visit};

use super::prelude::{NUMBERS, pieces_for};
use super::printer::{Printer, Source, Unit};
use super::scalar::operator;
use super::text::{call, identifier, list};
use super::value::c_type;
use crate::Isa;
use crate::gpu::Dialect;

/// The most iterations that the vendor's compiler is asked to unroll.
const MOST_UNROLLED: i128 = 16;

/// What printing for a device has to know.
pub struct Device {
    dialect: Dialect,
    is_narrow: bool,
    /// The macro that reaches each array that is not in global memory.
    spaces: HashMap<Var, &'static str>,
}

/// The kernels of one unit.
pub struct Kernels<'a> {
    pub dialect: Dialect,
    pub math: MathMode,
    /// Whether an `Index` has 32 bits.
    pub is_narrow: bool,
    /// The variables and tables.
    pub function: &'a Function,
    /// The variables that hold the number of the group, and of the work-item in it, along each axis.
    pub group: [Var; 3],
    pub item: [Var; 3],
    /// The arrays in local memory, with their bytes.
    pub arrays: &'a [(Var, i64)],
    pub entries: Vec<Entry>,
}

/// One kernel. A `Ptr` leads to global memory, unless it is a table, a `Local` or an array of the group.
pub struct Entry {
    pub name: String,
    pub parameters: Vec<Var>,
    /// Whether what is written through one parameter is reached in no other way.
    pub is_restricted: bool,
    pub items: Items,
    pub body: Vec<Stmt>,
}

/// The work-items of a group.
pub enum Items {
    Exactly([u32; 3]),
    AtMost(u32),
    /// So many along two axes, which need so many registers that only two groups fit a compute unit.
    Square(u32),
}

/// One self-contained unit.
pub fn print(kernels: &Kernels) -> String {
    let read: BTreeSet<Var> = kernels.entries.iter().flat_map(|entry| visit::read(&entry.body)).collect();
    unit(kernels, &read, |unit, source| {
        kernels.entries.iter().for_each(|entry| Printer::new(unit, source).kernel(kernels, entry));
    })
}

/// A unit whose functions, which `read` these variables, are printed by `define`.
pub(super) fn unit(kernels: &Kernels, read: &BTreeSet<Var>, define: impl FnOnce(&mut Unit, &Source)) -> String {
    let mut unit = Unit::new(Isa::Scalar, kernels.math);
    let mut spaces: HashMap<_, _> = kernels.arrays.iter().map(|(array, _)| (*array, "IN_LOCAL")).collect();
    let mut tables = HashMap::new();
    for table in kernels.function.tables.iter().filter(|table| read.contains(&table.view)) {
        let name = identifier(&kernels.function[table.view].name, table.view.id);
        let rows: String = table.bytes.chunks(24).map(|row| format!("  {},\n", list(row))).collect();
        unit.define(&format!("TABLE u8 {name}[] = {{\n{rows}  0}};"));
        spaces.insert(table.view, "IN_TABLE");
        tables.insert(table.view, name);
    }
    unit.device = Some(Device { dialect: kernels.dialect, is_narrow: kernels.is_narrow, spaces });
    let source = Source { function: kernels.function, tables, mask_widths: HashMap::new() };
    define(&mut unit, &source);
    prelude(&unit.definitions, kernels.dialect) + &unit.definitions
}

fn prelude(code: &str, dialect: Dialect) -> String {
    let (header, long, pointer) = match dialect {
        Dialect::OpenCl => (include_str!("../../c/opencl.h"), "long", "__global char"),
        Dialect::Cuda => (include_str!("../../c/cuda.h"), "long long", "char"),
    };
    let (pieces, used) = pieces_for(code, header);
    let flags = match dialect {
        Dialect::OpenCl => "-cl-fp32-correctly-rounded-divide-sqrt",
        Dialect::Cuda => "--fmad=false --prec-div=true --prec-sqrt=true --ftz=false",
    };
    let mut lines = vec![format!("/* Written by loopcast. Build with: {flags} */")];
    if dialect == Dialect::OpenCl {
        lines.push("#pragma OPENCL FP_CONTRACT OFF".into());
        lines.extend(used.contains("f64").then(|| "#pragma OPENCL EXTENSION cl_khr_fp64 : enable".into()));
    }
    lines.push(format!("typedef {pointer} *pointer;"));
    for scalar in NUMBERS.into_iter().filter(|scalar| used.contains(c_type(*scalar))) {
        let sign = if scalar.is_signed() { "signed" } else { "unsigned" };
        let standard = match scalar {
            Scalar::F32 => "float".to_owned(),
            Scalar::F64 => "double".to_owned(),
            _ => format!("{sign} {}", ["char", "short", "int", long][scalar.bits().ilog2() as usize - 3]),
        };
        lines.push(format!("typedef {standard} {};", c_type(scalar)));
    }
    [lines, pieces].concat().join("\n") + "\n"
}

impl Printer<'_> {
    fn kernel(mut self, kernels: &Kernels, entry: &Entry) {
        let read = visit::read(&entry.body);
        for (ids, builtin) in [(kernels.group, "GROUP"), (kernels.item, "ITEM")] {
            for (axis, id) in ids.into_iter().enumerate().filter(|(_, id)| read.contains(id)) {
                self.assign_scalar(id, &format!("{builtin}({axis}, {})", ["x", "y", "z"][axis]));
            }
        }
        for (array, bytes) in kernels.arrays.iter().filter(|(array, _)| read.contains(array)) {
            self.array("LOCAL_ARRAY", *array, (*bytes).into());
        }
        self.declared.extend(&entry.parameters);
        self.declare_incoming(&entry.body, &[]);
        self.statements(&entry.body);

        let parameter = |var: &Var| {
            let ty = match self.held(var.ty.scalar) {
                Scalar::Ptr if entry.is_restricted => "pointer RESTRICT",
                short if short.bits() < 32 => "int",
                scalar => c_type(scalar),
            };
            format!("{ty} {}", self.variable(*var).parts[0])
        };
        let kind = match entry.items {
            Items::Exactly(items) => format!("FIXED_KERNEL({})", list(items)),
            Items::Square(side) => format!("SQUARE_KERNEL({side})"),
            Items::AtMost(items) => format!("KERNEL({items})"),
        };
        let header = format!("{kind} {}({})", entry.name, list(entry.parameters.iter().map(parameter)));
        self.finish(&header);
    }

    fn array(&mut self, kind: &str, array: Var, bytes: i128) {
        self.line(format!("{kind} char {}[{}];", self.variable(array).parts[0], bytes.max(1)));
        self.declared.push(array);
    }

    /// Prints a `Local`, whose size is a constant.
    pub fn private_array(&mut self, array: Var, bytes: &Expr, body: &[Stmt]) {
        self.unit.device.iter_mut().for_each(|device| _ = device.spaces.insert(array, "IN_PRIVATE"));
        self.braces("", |this| {
            this.array("PRIVATE_ARRAY", array, bytes.as_int().expect("other arrays are in scratch memory"));
            this.statements(body);
        });
    }

    /// The type that holds the values of another.
    pub fn held(&self, scalar: Scalar) -> Scalar {
        let is_narrow = self.unit.device.as_ref().is_some_and(|device| device.is_narrow);
        if scalar == Scalar::Index && is_narrow { Scalar::I32 } else { scalar }
    }

    /// The macro for an access through a pointer, if that is not the usual one.
    pub fn space_of(&self, view: &Expr) -> Option<&'static str> {
        self.unit.device.as_ref()?.spaces.get(&view.as_var()?).copied()
    }

    fn dialect(&self) -> Option<Dialect> {
        self.unit.device.as_ref().map(|device| device.dialect)
    }

    /// A C constant. OpenCL's `long` has 64 bits.
    pub fn in_dialect(&self, constant: String) -> String {
        if self.dialect() == Some(Dialect::OpenCl) { constant.replace("LL", "L") } else { constant }
    }

    /// Comes before a loop.
    pub fn ask_to_unroll(&mut self, it: &For) {
        let trips = it.end.as_int().zip(it.start.as_int()).map(|(end, start)| end - start);
        if self.dialect().is_some() && trips.is_some_and(|trips| trips <= MOST_UNROLLED) && !has_loop(&it.body) {
            self.line("#pragma unroll");
        }
    }

    pub fn atomic(&mut self, op: Op, access: &Access, value: &Expr) {
        let name = match self.dialect() {
            Some(Dialect::Cuda) => format!("atomic{op:?}"),
            _ => format!("atomic_{op:?}").to_lowercase(),
        };
        let (place, text) = (self.element(access, value.scalar()), self.text(value));
        self.line(format!("{name}(&{place}, ({}){text});", c_type(value.scalar())));
    }

    /// An operation that a device spells in its own way.
    pub fn device_operation(&mut self, expr: &Expr) -> Option<String> {
        let (dialect, (op, operands), scalar) = (self.dialect()?, expr.as_op()?, expr.scalar());
        // No flag makes these compilers wrap, and they promote short factors to `int`.
        let may_overflow = scalar.is_int() && scalar != Scalar::Index && (scalar.is_signed() || scalar.bits() < 32);
        let (ty, unsigned) = (c_type(scalar), c_type(Scalar::int(scalar.bits().max(32), false)));
        let function = match (op, operands) {
            (Op::Add | Op::Sub | Op::Mul, [a, b]) if may_overflow => {
                let (a, b) = (self.text(a), self.text(b));
                return Some(format!("({ty})(({unsigned}){a} {} ({unsigned}){b})", operator(op)?));
            }
            (Op::Shl, [value, count]) if may_overflow => {
                return Some(format!("({ty})(({unsigned}){} << {})", self.text(value), self.shift_count(count)));
            }
            (Op::Neg, [value]) if may_overflow => return Some(format!("({ty})(-({unsigned}){})", self.text(value))),
            // Out of range, a GPU would saturate where a CPU keeps the low bits.
            (Op::Cast, [value]) if value.scalar().is_float() && scalar.bits() < 32 => {
                return Some(format!("({ty})(int){}", self.text(value)));
            }
            (Op::Abs, _) if scalar.is_float() => "fabs",
            (Op::Fma, _) => "fma",
            (Op::Math(MathFn::Fmin | MathFn::Fmax), _) => return None,
            (Op::Math(function), _) => function.name(),
            _ => return None,
        };
        let suffix = if dialect == Dialect::Cuda && scalar == Scalar::F32 { "f" } else { "" };
        let texts: Vec<_> = operands.iter().map(|operand| self.text(operand)).collect();
        Some(call(&format!("{function}{suffix}"), &texts))
    }
}
