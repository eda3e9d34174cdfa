//! Statements. Every jump is a forward `goto` that first gives back the memory of the `Local`s that it leaves.

use loopcast_ir::{Check, Expr, For, Label, Op, Origin, Scalar, Site, Stage, Stmt, Var, visit};

use super::printer::Printer;
use super::text::{bare, call, comment, list, string, words};
use super::value::{Value, c_type};

/// The largest `Local` that goes on the stack, and the most that nested ones may take there.
const LARGEST_ON_STACK: i128 = 16 << 10;
const TOTAL_ON_STACK: i128 = 64 << 10;

/// A statement that is being printed, as far as leaving it matters.
pub enum Frame {
    Block(Label, Target),
    /// The first body of an `Attempt`.
    Attempt(Target),
    Chunk,
    Stack {
        bytes: i128,
    },
    Heap {
        release: String,
    },
}

/// A C label, which is written only if something jumps to it.
pub struct Target {
    name: String,
    used: bool,
}

impl Printer<'_> {
    pub fn statements(&mut self, mut body: &[Stmt]) {
        let (shifts, length) = (super::shifts(body, self.isa), body.len());
        while let Some(first) = body.first() {
            let printed = self.row(body).or_else(|| self.interleaved_stores(body)).unwrap_or_else(|| {
                let shifted = shifts.get(&(length - body.len())).and_then(|by| self.shifted_load(first, *by));
                shifted.unwrap_or_else(|| self.statement(first));
                1
            });
            body = &body[printed..];
        }
    }

    pub fn statement(&mut self, stmt: &Stmt) {
        self.forget_temporaries();
        match stmt {
            Stmt::Assign(var, value) => {
                let value = self.value_in(value, self.variable(*var).layout);
                self.assign(*var, &value);
            }
            Stmt::Store(access, value) if value.ty().is_vector() => self.store_vector(access, value),
            Stmt::Store(access, value) => {
                let (place, text) = (self.element(access, value.scalar()), self.scalar(value));
                self.set(&place, &text);
            }
            Stmt::If(condition, then, otherwise) if then.is_empty() => {
                let condition = self.scalar(condition);
                self.braces(&format!("if (!{condition})"), |this| this.statements(otherwise));
            }
            Stmt::If(condition, then, otherwise) => {
                let condition = self.scalar(condition);
                self.braces(&format!("if ({})", bare(&condition)), |this| this.statements(then));
                if !otherwise.is_empty() {
                    self.braces("else", |this| this.statements(otherwise));
                }
            }
            Stmt::Block(label, body) => {
                let target = self.target("done");
                if let Some(done) = self.framed(Frame::Block(*label, target), body) {
                    self.line(format!("{done}:;"));
                }
            }
            Stmt::Break(label) => self.leave(|frame| matches!(frame, Frame::Block(name, _) if name == label)),
            Stmt::Loop(origin, body) => {
                self.describe(origin);
                self.braces("for (;;)", |this| this.statements(body));
            }
            Stmt::For(it) => self.counted_loop(it),
            Stmt::Local(var, bytes, body) if self.unit.device.is_some() => self.private_array(*var, bytes, body),
            Stmt::Local(var, bytes, body) => self.braces("", |this| this.local(*var, bytes, body)),
            Stmt::Check(check) => self.check(check),
            Stmt::Assume(_) => {}
            Stmt::Attempt(first, second) => {
                if let Some(failed) = self.attempt(first) {
                    let done = self.fresh("done");
                    self.line(format!("goto {done};"));
                    self.braces(&format!("{failed}:"), |this| this.statements(second));
                    self.line(format!("{done}:;"));
                }
            }
            Stmt::Require(condition) => {
                let condition = self.scalar(condition);
                self.unless(&condition, Self::fail_attempt);
            }
            Stmt::Chunks(chunks) => self.chunks(chunks),
            Stmt::Transpose(transpose) => self.transpose(transpose),
            Stmt::Offer(offer) => self.offer(offer),
            Stmt::Barrier { is_global } => self.line(if *is_global { "GLOBAL_BARRIER;" } else { "BARRIER;" }),
            Stmt::Atomic(Some(op), access, value) => self.atomic(*op, access, value),
            Stmt::Atomic(None, access, value) => {
                let (address, text) = (self.address(access), self.scalar(value));
                self.line(format!(
                    "__atomic_store_n(({} *)({address}), {text}, __ATOMIC_RELAXED);",
                    c_type(value.scalar())
                ));
            }
            Stmt::Acquire(acquire) => self.acquire(acquire),
        }
    }

    /// Sets a variable, and declares it if it is not in scope.
    pub fn assign(&mut self, var: Var, value: &Value) {
        let names = self.variable(var).parts;
        let reads_earlier_part =
            |(k, part): (usize, &String)| words(part).any(|word| names[..k].iter().any(|name| name == word));
        let parts =
            if value.parts.iter().enumerate().any(reads_earlier_part) { self.copy_parts(value) } else { value.clone() };
        let ty = self.declare(var);
        for (name, part) in names.iter().zip(&parts.parts) {
            self.set(&format!("{ty}{name}"), part);
        }
    }

    pub fn assign_scalar(&mut self, var: Var, text: &str) {
        self.assign(var, &Value::scalar(var.ty.scalar, text.to_owned()));
    }

    /// Brings a variable into scope. Returns what to write before its name.
    fn declare(&mut self, var: Var) -> String {
        if self.declared.contains(&var) {
            return String::new();
        }
        self.declared.push(var);
        self.variable(var).layout.c_type(self.isa) + " "
    }

    fn counted_loop(&mut self, it: &For) {
        self.describe(&it.origin);
        let mut end = self.text(&it.end);
        let is_steady = |var| var != it.counter && !visit::assigned(&it.body).contains(&var);
        if it.end.as_int().is_none() && !it.end.as_var().is_some_and(is_steady) {
            end = self.copy(c_type(self.held(Scalar::Index)), &end);
        }
        let (start, counter) = (self.text(&it.start), self.text(&it.counter.into()));
        let outer = self.declared.len();
        let ty = self.declare(it.counter);
        let header = format!("for ({ty}{counter} = {}; {counter} < {end}; {counter} += {})", bare(&start), it.step);
        self.ask_to_unroll(it);
        self.braces(&header, |this| this.statements(&it.body));
        self.declared.truncate(outer);
    }

    fn local(&mut self, var: Var, bytes: &Expr, body: &[Stmt]) {
        let taken: i128 = self.frames.iter().map(|it| if let Frame::Stack { bytes } = it { *bytes } else { 0 }).sum();
        let memory = self.fresh("memory");
        let is_kept = self.source.function[var].is_kept;
        let frame = match bytes.as_int().map(|bytes| bytes.max(1)) {
            _ if is_kept => {
                let (bytes, kept) = (self.scalar(bytes), self.copy("static lc_kept", "{0, 0, 0, 0, 0}"));
                let bytes = self.copy("i64", &bytes);
                self.line(format!("pointer {memory} = loopcast_hooks_v1.take_kept(&{kept}, {bytes});"));
                self.unless(&memory, Self::run_out_of_memory);
                Frame::Heap { release: format!("loopcast_hooks_v1.leave_kept(&{kept}, {memory}, {bytes});") }
            }
            Some(bytes) if bytes <= LARGEST_ON_STACK.min(TOTAL_ON_STACK - taken) => {
                self.line(format!("char {memory}[{bytes}] __attribute__((aligned(64)));"));
                Frame::Stack { bytes }
            }
            _ => {
                let bytes = self.scalar(&bytes.with(Op::Max, &Expr::int(bytes.scalar(), 1)));
                let bytes = self.copy("i64", &bytes);
                self.line(format!("pointer {memory} = loopcast_hooks_v1.scratch({bytes});"));
                self.unless(&memory, Self::run_out_of_memory);
                Frame::Heap { release: format!("loopcast_hooks_v1.release({memory}, {bytes});") }
            }
        };
        self.assign_scalar(var, &memory);
        self.frames.push(frame);
        // A device may keep its copy too, since it only reads that.
        if is_kept {
            self.statements(body)
        } else {
            self.local_body(&memory, bytes, body)
        }
        self.release_from(self.frames.len() - 1);
        self.frames.pop();
    }

    fn run_out_of_memory(&mut self) {
        // Other chunks may have written already, so the original loop cannot take over.
        if let Some(Frame::Chunk) = self.frames.first() {
            self.line("__builtin_abort();");
        } else if self.frames.iter().any(|frame| matches!(frame, Frame::Attempt(_))) {
            self.fail_attempt();
        } else {
            self.fail_call(&Origin::default(), &["there is not enough memory for a local array".to_owned()], &[]);
        }
    }

    fn check(&mut self, check: &Check) {
        let condition = self.scalar(&check.condition);
        self.unless(&condition, |this| this.fail_call(&check.origin, &check.message, &check.values));
    }

    fn fail_call(&mut self, origin: &Origin, message: &[String], values: &[Expr]) {
        let texts: Vec<_> = values.iter().map(|value| self.text(&value.cast(Scalar::I64))).collect();
        let pieces = self.fresh("pieces");
        self.line(format!("static const char *const {pieces}[] = {{{}}};", list(message.iter().map(|it| string(it)))));
        let array = if texts.is_empty() { "0".to_owned() } else { format!("(const i64[]){{{}}}", list(texts)) };
        self.release_from(0);
        let site = self.site(origin);
        self.line(call("loopcast_hooks_v1.fail", &[site, pieces, array, values.len().to_string()]) + ";");
        self.line("__builtin_unreachable();");
    }

    /// Writes what happens in the rare case that a condition is false.
    pub fn unless(&mut self, condition: &str, otherwise: impl FnOnce(&mut Self)) {
        self.braces(&format!("if (UNLIKELY(!{condition}))"), otherwise);
    }

    /// Writes a body that may fail. Returns the label that it then jumps to, if it can.
    pub fn attempt(&mut self, body: &[Stmt]) -> Option<String> {
        let target = self.target("failed");
        self.framed(Frame::Attempt(target), body)
    }

    pub fn fail_attempt(&mut self) {
        self.leave(|frame| matches!(frame, Frame::Attempt(_)));
    }

    /// Jumps to the target of the innermost such frame; without one, returns 0.
    fn leave(&mut self, wanted: impl Fn(&Frame) -> bool) {
        let depth = self.frames.iter().rposition(wanted);
        self.release_from(depth.unwrap_or(0));
        let jump = match depth.map(|depth| &mut self.frames[depth]) {
            Some(Frame::Block(_, target) | Frame::Attempt(target)) => {
                target.used = true;
                format!("goto {};", target.name)
            }
            _ => "return 0;".to_owned(),
        };
        self.line(jump);
    }

    fn release_from(&mut self, depth: usize) {
        for frame in (depth..self.frames.len()).rev() {
            if let Frame::Heap { release } = &self.frames[frame] {
                self.line(release.clone());
            }
        }
    }

    fn target(&mut self, stem: &str) -> Target {
        Target { name: self.fresh(stem), used: false }
    }

    /// Writes a body inside a frame. Returns the frame's label if something jumped to it.
    fn framed(&mut self, frame: Frame, body: &[Stmt]) -> Option<String> {
        self.frames.push(frame);
        match body {
            // These declare no variable, so they need no scope of their own.
            [Stmt::Loop(..) | Stmt::For(_) | Stmt::Block(..)] => self.statements(body),
            _ => self.braces("", |this| this.statements(body)),
        }
        match self.frames.pop() {
            Some(Frame::Block(_, target) | Frame::Attempt(target)) if target.used => Some(target.name),
            _ => None,
        }
    }

    /// Writes a comment that names a source loop.
    pub fn describe(&mut self, origin: &Origin) {
        if let Some(site) = &origin.0 {
            self.line(comment(&format!("line {}: {}", site.line, site.text)));
        }
    }

    /// Defines an `lc_site`, and returns a pointer to it.
    pub fn site(&mut self, origin: &Origin) -> String {
        let fields = origin.0.as_ref().map_or("\"\", \"\", 0, 0, 0".to_owned(), |site| {
            let Site { file, text, line, column, stage } = &**site;
            let stage = if *stage == Stage::Proved { "0".into() } else { string(stage.name()) };
            format!("{}, {}, {line}, {column}, {stage}", string(file), string(text))
        });
        format!("&{}", self.copy("static const lc_site", &format!("{{{fields}}}")))
    }
}
