//! The effects of statements.

use super::{Event, Fault, Flow, Interpreter, JUNK, Outcome};
use crate::{Access, Check, Chunks, Expr, For, Stmt, Transpose, Var};

/// A `Local` of more bytes finds no memory.
const LARGEST_LOCAL: i64 = 1 << 30;

impl Interpreter<'_> {
    /// Runs statements until one leaves them.
    pub fn run(&mut self, body: &[Stmt]) -> Outcome<Flow> {
        self.spend(body.len() as u64 + 1)?;
        for stmt in body {
            match self.statement(stmt)? {
                Flow::Next => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    /// Runs the iterations of a loop from `start` up to `end`, here and in order.
    pub fn iterate(&mut self, it: &For, start: i64, end: i64) -> Outcome<Flow> {
        let mut counter = start;
        while counter < end {
            self.assign(it.counter, counter as u64)?;
            match self.run(&it.body)? {
                Flow::Next => {}
                flow => return Ok(flow),
            }
            let overflow = || Fault::IndexOverflow(self.function[it.counter].name.clone());
            counter = counter.checked_add(it.step).ok_or_else(overflow)?;
        }
        self.set(it.counter, JUNK);
        Ok(Flow::Next)
    }

    fn spend(&mut self, steps: u64) -> Outcome<()> {
        self.settings.steps = self.settings.steps.checked_sub(steps).ok_or(Fault::OutOfSteps)?;
        Ok(())
    }

    fn statement(&mut self, stmt: &Stmt) -> Outcome<Flow> {
        self.tell(Event::Statement(stmt));
        match stmt {
            Stmt::Assign(var, value) if var.ty.is_vector() => {
                self.variables.vectors[var.id as usize] = self.lanes(value)?;
            }
            Stmt::Assign(var, value) => {
                let bits = self.value(value)?;
                self.assign(*var, bits)?;
            }
            Stmt::Store(access, value) => self.store_value(access, value)?,
            Stmt::If(test, first, second) => {
                let holds = self.value(test)? != 0;
                holds.then(|| self.tell(Event::Taken(stmt)));
                return self.run(if holds { first } else { second });
            }
            Stmt::Block(label, body) => {
                return self.run(body).map(|flow| if flow == Flow::Break(*label) { Flow::Next } else { flow });
            }
            Stmt::Break(label) => return Ok(Flow::Break(*label)),
            Stmt::Loop(_, body) => loop {
                self.tell(Event::Turn);
                let flow = self.run(body)?;
                if flow != Flow::Next {
                    self.tell(Event::LoopEnded);
                    return Ok(flow);
                }
            },
            Stmt::For(it) => return self.counted(it),
            Stmt::Local(var, bytes, body) => return self.local(*var, bytes, body),
            Stmt::Check(check) => self.check(check)?,
            Stmt::Assume(test) => {
                if self.value(test)? == 0 {
                    return Err(Fault::FalseAssumption(self.function.show(test)).into());
                }
            }
            Stmt::Attempt(first, second) => {
                self.attempts += 1;
                let flow = self.run(first);
                self.attempts -= 1;
                return if flow == Ok(Flow::Failed) { self.run(second) } else { flow };
            }
            Stmt::Require(test) => return Ok(if self.value(test)? == 0 { Flow::Failed } else { Flow::Next }),
            Stmt::Chunks(chunks) => return self.chunks(chunks),
            Stmt::Transpose(transpose) => self.transpose(transpose)?,
            Stmt::Offer(offer) => return self.run(&offer.otherwise),
            Stmt::Acquire(_) | Stmt::Barrier { .. } => {}
            Stmt::Atomic(op, access, value) => {
                let combined = op.map(|op| Expr::load(value.ty(), access.clone()).with(op, value));
                self.store_value(access, combined.as_ref().unwrap_or(value))?;
            }
        }
        Ok(Flow::Next)
    }

    fn store_value(&mut self, access: &Access, value: &Expr) -> Outcome<()> {
        if !value.ty().is_vector() {
            let address = self.value(&access.view)?.wrapping_add(self.value(&access.offset)?);
            let bits = self.value(value)?;
            return self.store(access, value.scalar(), address, bits);
        }
        for (address, bits) in self.addresses(access)?.into_iter().zip(self.lanes(value)?) {
            if let Some(address) = address {
                self.store(access, value.scalar(), address, bits)?;
            }
        }
        Ok(())
    }

    fn counted(&mut self, it: &For) -> Outcome<Flow> {
        let (start, end) = (self.integer(&it.start)?, self.integer(&it.end)?);
        let Some(device) = self.device.take_if(|_| it.launch.is_some()) else {
            return self.iterate(it, start, end);
        };
        let flow = device.launch(self, it, start..end);
        self.device = Some(device);
        flow
    }

    fn local(&mut self, var: Var, bytes: &Expr, body: &[Stmt]) -> Outcome<Flow> {
        let bytes = self.integer(bytes)?;
        if !(0..=LARGEST_LOCAL).contains(&bytes) {
            return if self.attempts > 0 { Ok(Flow::Failed) } else { Err(Fault::OutOfMemory(bytes).into()) };
        }
        let mut contents = vec![JUNK as u8; bytes as usize];
        match self.kept.remove(&var) {
            Some(kept) if kept.len() == contents.len() => contents = kept,
            _ if self.function[var].is_kept => contents[..crate::KEPT_HEAD as usize].fill(0),
            _ => {}
        }
        let address = self.memory.allocate(contents);
        self.tell(Event::Local(address));
        self.set(var, address);
        let flow = self.run(body);
        if let Some(left) = self.memory.bytes(address, bytes as usize).filter(|_| self.function[var].is_kept) {
            self.kept.insert(var, left.into());
        }
        self.memory.free(address);
        flow
    }

    fn check(&mut self, check: &Check) -> Outcome<()> {
        if self.value(&check.condition)? != 0 {
            return Ok(());
        }
        let mut message = check.message[0].clone();
        for (value, piece) in check.values.iter().zip(&check.message[1..]) {
            message += &format!("{}{piece}", self.integer(value)?);
        }
        Err(Fault::Check { site: check.origin.0.clone(), message }.into())
    }

    fn chunks(&mut self, it: &Chunks) -> Outcome<Flow> {
        let (mut start, end, grain) = (self.integer(&it.start)?, self.integer(&it.end)?, self.integer(&it.grain)?);
        self.value(&it.cycles)?;
        if grain <= 0 {
            return Err(Fault::BadOperand(format!("the grain `{}` is {grain}", self.function.show(&it.grain))).into());
        }
        let mut pieces = Vec::new();
        while start < end {
            self.spend(1)?;
            let any = self.random.i64(1..=end.saturating_sub(start));
            let length = match (it.fixed, self.random.bool()) {
                (true, _) => grain,
                (false, true) => (any / grain).max(1) * grain,
                (false, false) => any,
            };
            let stop = end.min(start.saturating_add(length));
            pieces.push((start, stop));
            start = stop;
        }
        self.random.shuffle(&mut pieces);
        let outside = self.variables.clone();
        for (start, end) in pieces {
            self.assign(it.range.0, start as u64)?;
            self.assign(it.range.1, end as u64)?;
            let flow = self.run(&it.body)?;
            self.variables.clone_from(&outside);
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn transpose(&mut self, it: &Transpose) -> Outcome<()> {
        let (rows, vectors, stride) = (self.value(&it.rows)?, self.value(&it.vectors)?, self.integer(&it.row_stride)?);
        let (count, live, lanes) = (self.integer(&it.count)?, self.integer(&it.live)?, i64::from(it.ty.lanes));
        if count > 0 && !(1..=lanes).contains(&live) {
            return Err(Fault::BadOperand(format!("a transpose of {} has {live} live lanes", it.ty)).into());
        }
        let (scalar, size) = (it.ty.scalar, self.function.bytes_of(it.ty.scalar));
        let [row_side, vector_side] = [&it.rows, &it.vectors].map(|view| Access::new(view.clone(), Expr::index(0)));
        for (element, lane) in (0..count).flat_map(|element| (0..lanes).map(move |lane| (element, lane))) {
            let in_row = rows.wrapping_add_signed(lane.wrapping_mul(stride).wrapping_add(element * size));
            let in_vector = vectors.wrapping_add_signed((element * lanes + lane) * size);
            if it.to_vectors {
                let bits = if lane < live { self.load(&row_side, scalar, in_row)? } else { JUNK };
                self.store(&vector_side, scalar, in_vector, bits)?;
            } else if lane < live {
                let bits = self.load(&vector_side, scalar, in_vector)?;
                self.store(&row_side, scalar, in_row, bits)?;
            }
        }
        Ok(())
    }
}
