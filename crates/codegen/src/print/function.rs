//! C functions: the entry point of an IR function, and one for each `Chunks`.

use loopcast_ir::{Chunks, Expr, Function, Op, Stmt, Table, Var, visit};

use super::offer::{self, IF_DEVICES};
use super::printer::{Printer, Source, Unit};
use super::stmt::Frame;
use super::text::{call, declaration, list};
use super::value::c_type;
use super::{scope, vector};

/// Adds a function, and all that it needs, to the unit.
pub fn define(unit: &mut Unit, function: &Function) {
    let tables = function.tables.iter().map(|table| (table.view, define_table(unit, table))).collect();
    if let Some(parcel) = function.parcel.as_ref().filter(|_| offer::has_offer(&function.body)) {
        offer::define_parcel(unit, &function.name, parcel);
    }
    let source = Source { function, tables, mask_widths: vector::mask_widths(&function.body) };
    let mut opening = function.body[..opening_length(function)].to_vec();
    let mut printer = Printer::new(unit, &source);
    let (parameters, arguments) = printer.signature();
    let entry = format!("__attribute__((visibility(\"hidden\"))) int {}({parameters})", function.name);
    if opening.is_empty() {
        printer.whole_function(&function.body);
        return printer.finish(&entry);
    }

    // A declined call must not pay for the body's prologue, so the opening requirements get a function to themselves.
    // The body repeats them: it then takes the same arguments, and the call is a jump.
    printer.whole_function(&function.body);
    let accepted = format!("lc_{}_accepted", function.name);
    printer.finish(&format!("__attribute__((noinline)) static int {accepted}({parameters})"));

    let mut printer = Printer::new(unit, &source);
    if function.parcel.is_some() {
        printer.line(format!("{IF_DEVICES} return {};", call(&accepted, &arguments)));
        visit::expand(&mut opening, &mut |stmt| if let Stmt::Acquire(_) = stmt { Vec::new() } else { vec![stmt] });
    }
    printer.declare_incoming(&opening, &[]);
    for stmt in &opening {
        if let Stmt::Require(condition) = stmt {
            let condition = printer.text(condition);
            printer.line(format!("if (!{condition}) return 0;"));
        } else {
            printer.statement(stmt);
        }
    }
    printer.line(format!("return {};", call(&accepted, &arguments)));
    printer.finish(&entry);
}

/// The number of statements up to the `Require` that turns small work away, or else the last one. They must be cheap
/// and have no effect.
fn opening_length(function: &Function) -> usize {
    let is_heavy = |node: &Expr| {
        let calls = |op| matches!(op, Op::Apart | Op::AllocationStart | Op::AllocationEnd | Op::Math(_));
        node.ty().is_vector() || node.as_op().is_some_and(|(op, _)| calls(op))
    };
    let ends_opening = |stmt: &Stmt| match stmt {
        _ if stmt.expressions().iter().any(|expr| expr.any(&mut |node| is_heavy(node))) => true,
        Stmt::Assign(var, _) => function.parameters.contains(var),
        Stmt::Require(_) | Stmt::Assume(_) | Stmt::If(..) | Stmt::Acquire(_) => false,
        _ => true,
    };
    let mut length = 0;
    for (place, stmt) in function.body.iter().enumerate() {
        if visit::any_statement(std::slice::from_ref(stmt), &mut { ends_opening }) {
            break;
        }
        if let Stmt::Require(condition) = stmt {
            length = place + 1;
            if condition.any(&mut |node| matches!(node.as_op(), Some((Op::Worthwhile, _)))) {
                break;
            }
        }
    }
    length
}

/// Returns a pointer to the data, which is padded so that whole registers can be loaded from it.
fn define_table(unit: &mut Unit, table: &Table) -> String {
    let name = unit.fresh("lc_table");
    let size = table.bytes.len().max(1).next_multiple_of(vector::TABLE_PADDING);
    let rows: String = table.bytes.chunks(24).map(|row| format!("  {},\n", list(row))).collect();
    unit.define(&format!("static const u8 {name}[{size}] __attribute__((aligned(64))) = {{\n{rows}}};"));
    format!("(pointer){name}")
}

impl Printer<'_> {
    /// The parameter list, and the names in it.
    fn signature(&self) -> (String, Vec<String>) {
        let Function { parameters, results, .. } = self.source.function;
        let inputs =
            parameters.iter().map(|&var| (c_type(var.ty.scalar).to_owned(), self.variable(var).parts.remove(0)));
        let outputs =
            results.iter().zip(0..).map(|(var, k)| (format!("{} *", c_type(var.ty.scalar)), format!("result{k}")));
        let (declarations, names): (Vec<_>, Vec<_>) =
            inputs.chain(outputs).map(|(ty, name)| (declaration(&ty, &name), name)).unzip();
        (if names.is_empty() { "void".to_owned() } else { list(declarations) }, names)
    }

    fn whole_function(&mut self, body: &[Stmt]) {
        let results = &self.source.function.results;
        self.declare_incoming(body, results);
        self.function_body(body);
        for (k, &result) in results.iter().enumerate() {
            let value = self.text(&result.into());
            self.set(&format!("*result{k}"), &value);
        }
        self.line("return 1;");
    }

    pub fn declare_incoming(&mut self, body: &[Stmt], results: &[Var]) {
        self.declared.extend(&self.source.function.parameters);
        for var in scope::incoming(body, results) {
            if !self.declared.contains(&var) && !self.source.tables.contains_key(&var) {
                let zero = self.variable(var);
                let is_vector = zero.layout.part_lanes > 1 && !zero.layout.is_bit_mask(self.isa);
                self.assign(var, &zero.map(zero.layout, |_| if is_vector { "{0}" } else { "0" }.to_owned()));
            }
        }
    }

    /// Outlines the body, and launches it.
    pub fn chunks(&mut self, chunks: &Chunks) {
        let mut captured = scope::captured(chunks);
        captured.retain(|var| !self.source.tables.contains_key(var));
        let name = self.unit.fresh("lc_chunk");
        let mut fields = Vec::new();
        let mut members = String::new();
        for value in captured.iter().map(|&var| self.variable(var)) {
            members += &format!("  {} {};\n", value.layout.c_type(self.isa), list(&value.parts));
            fields.extend(value.parts);
        }
        if !fields.is_empty() {
            self.unit.define(&format!("struct {name} {{\n{members}}};"));
        }

        let mut inner = Printer::new(self.unit, self.source);
        inner.frames.push(Frame::Chunk);
        if !fields.is_empty() {
            inner.line(format!("const struct {name} *captured = captures;"));
        }
        for &var in &captured {
            let value = inner.variable(var);
            inner.assign(var, &value.map(value.layout, |part| format!("captured->{part}")));
        }
        inner.assign_scalar(chunks.range.0, "start");
        inner.assign_scalar(chunks.range.1, "end");
        inner.statements(&chunks.body);
        inner.line("return 1;");
        inner.finish(&format!("static int {name}(const void *captures, i64 start, i64 end)"));

        self.describe(&chunks.origin);
        let [start, end] = [&chunks.start, &chunks.end].map(|bound| self.atom(bound));
        self.braces(&format!("if ({start} < {end})"), |this| {
            let captures = if fields.is_empty() {
                "0".to_owned()
            } else {
                format!("&{}", this.copy(format!("struct {name}"), &format!("{{{}}}", list(&fields))))
            };
            let (site, grain, cycles) =
                (this.site(&chunks.origin), this.text(&chunks.grain), this.text(&chunks.cycles));
            let fixed = u8::from(chunks.fixed).to_string();
            let launch =
                call("loopcast_hooks_v1.launch", &[&site, &name, &captures, &start, &end, &grain, &fixed, &cycles]);
            this.unless(&launch, Self::fail_attempt);
        });
    }
}
