//! The launches of a persistent kernel. The leader writes a launch's inputs on a *board* in local memory and offers it,
//! and all work-items take their share.

use std::collections::BTreeSet;

use loopcast_analysis::Reduction;
use loopcast_analysis::rewrite::{exposed, is_less, rename, when};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Offer, Op, Origin, Scalar, Stmt, Var, visit};

use super::memory::{Room, check_room};
use super::{effective, place_of_slot, slot, steps};
use crate::gpu::builder::Builder;
use crate::gpu::partials::{Partials, SLOT};
use crate::gpu::{nest, pipeline};
use crate::kernel::Kernel;
use crate::loops::{Band, header, length};

/// The slots of the board: the share to run, whether a requirement has failed, and whether memory has run out.
const OFFERED: usize = 0;
const FAILED: usize = 1;
const LACKED_ROOM: usize = 2;
const FIRST_INPUT: usize = 3;
/// The bytes that one iteration of a copy moves.
const COPIED_TOGETHER: i128 = 16;

pub struct Team {
    items: i128,
    /// The variables that every work-item has.
    fixed: BTreeSet<Var>,
    board: Var,
    board_bytes: i128,
    tally: Var,
    /// What each work-item does for an offer, by its number from 1.
    shares: Vec<Vec<Stmt>>,
}

impl Team {
    pub fn new(builder: &mut Builder, items: i128, fixed: BTreeSet<Var>, tally: Var) -> Self {
        Self { items, fixed, board: builder.pointer("board"), board_bytes: 0, tally, shares: Vec::new() }
    }

    /// The leader's code for a launch.
    pub fn launch(
        &mut self,
        builder: &mut Builder,
        room: &mut Room,
        number: usize,
        mut kernel: Kernel,
    ) -> Result<Vec<Stmt>, String> {
        let (from, to) = kernel.launch.range;
        let mut stmts = vec![Stmt::Assign(from, kernel.start.clone()), Stmt::Assign(to, kernel.end.clone())];
        pipeline::run(pipeline::ON_NEST, &mut kernel, builder)?;
        let work = match self.take_loops(builder, &mut kernel) {
            Some(mut loops) => {
                pipeline::on_item(&mut kernel, builder)?;
                // Ties go by the order of the source.
                if kernel.launch.reductions.is_empty() {
                    nest::order(&mut loops, &kernel.body);
                }
                self.share(builder, room, &loops, kernel.body, &kernel.launch.reductions)
            }
            None => {
                pipeline::on_item(&mut kernel, builder)?;
                visit::statements_mut(&mut kernel.body, &mut unmark);
                // Other iterations may have stored by then, so the original loop cannot take over.
                room.place_locals(builder, &mut kernel.body, 1, &|fits| vec![check_room(fits)]);
                kernel.body
            }
        };
        let undone = |work, span: &_| self.undone_on_failure(builder, room, work, span);
        stmts.extend(kernel.launch.restore.iter().fold(work, undone));

        let counts = [Poly::from(1), Poly::from(to) - from].into_iter().zip(2 * number..);
        for (count, at) in counts {
            let sum = slot(self.tally, at).with(Op::Add, &count.expr().cast(Scalar::U64));
            stmts.push(Stmt::Store(place_of_slot(self.tally, at), sum));
        }
        Ok(stmts)
    }

    /// Takes the loops that can be shared from a kernel, whose body is then one iteration of them all.
    fn take_loops(&self, builder: &Builder, kernel: &mut Kernel) -> Option<Vec<For>> {
        let [Stmt::For(root @ For { launch: Some(_), step: 1, .. })] = &kernel.body[..] else { return None };
        // A choice has a stamp too.
        let slots = kernel.results().len() + kernel.launch.reductions.len();
        let is_leader_needed = |stmt: &Stmt| matches!(stmt, Stmt::Check(_) | Stmt::Attempt(..));
        let board_bytes = SLOT * (self.items * slots as i128 + 4 * exposed(&kernel.body).len() as i128 + 64);
        if self.items == 1
            || board_bytes > builder.spare_local_bytes()
            || visit::any_statement(&root.body, &mut { is_leader_needed })
        {
            return None;
        }
        let Band { loops, body } = Band::of(root, &kernel.place())
            .unwrap_or_else(|| Band { loops: vec![header(root)], body: root.body.clone() });
        loops.iter().for_each(|it| kernel.host.count(it.counter, &Poly::of(&it.start), &Poly::of(&it.end)));
        kernel.body = body;
        Some(loops)
    }

    /// Deals out the iterations of some loops in turn. Returns the leader's code.
    fn share(
        &mut self,
        builder: &mut Builder,
        room: &mut Room,
        loops: &[For],
        mut iteration: Vec<Stmt>,
        reductions: &[Reduction],
    ) -> Vec<Stmt> {
        let (board, item) = (self.board, builder.item[0]);
        let [number, total] = ["number", "total"].map(|name| builder.cx.function.var(name, Scalar::Index));
        let (mut leader, decoding) = numbered(builder, loops, number, total);

        let stop = builder.cx.function.label();
        let unless = |flag, condition: Expr| {
            let raise = Stmt::Store(place_of_slot(board, flag), Expr::int(Scalar::U64, 1));
            vec![when(condition.inverted(), vec![raise, Stmt::Break(stop)])]
        };
        visit::expand(&mut iteration, &mut |stmt| match stmt {
            Stmt::Require(condition) => unless(FAILED, condition),
            _ => vec![stmt],
        });
        visit::statements_mut(&mut iteration, &mut unmark);
        room.place_locals(builder, &mut iteration, self.items, &|fits| unless(LACKED_ROOM, fits));

        let partials = Partials::new(builder, reductions);
        let body = [decoding, iteration, partials.stamp(number)].concat();
        let own = For { step: self.items as i64, ..For::new(number, item.into(), total.into(), body) };
        let mut share = [partials.begin(), vec![Stmt::Block(stop, vec![Stmt::For(own)])]].concat();
        let partial_slots = partials.variables().len() * self.items as usize;
        let partial_of = |item: Var| {
            let (first, items) = (FIRST_INPUT as i128, self.items);
            move |at: usize| Access::new(board.into(), ((Poly::from(item) + first + at as i128 * items) * SLOT).expr())
        };
        share.extend(partials.store(&partial_of(item)));

        // The leader is one of the work-items, and must find its variables as it left them.
        let mut inputs = &exposed(&share) - &self.fixed;
        inputs.remove(&board);
        let private = &visit::assigned(&share) | &inputs;
        let copies = rename(&mut builder.cx.function, &mut share, &private);
        for (input, at) in inputs.iter().zip(FIRST_INPUT + partial_slots..) {
            let (place, scalar) = (place_of_slot(board, at), input.ty.scalar);
            let (stored, loaded) = match scalar {
                Scalar::Bool => {
                    let loaded = Expr::load(Scalar::U32, place.clone()).with(Op::Ne, &Expr::int(Scalar::U32, 0));
                    (Expr::from(*input).cast(Scalar::U32), loaded)
                }
                _ => ((*input).into(), Expr::load(scalar, place.clone())),
            };
            leader.push(Stmt::Store(place, stored));
            share.insert(0, Stmt::Assign(copies[input], loaded));
        }
        self.board_bytes = self.board_bytes.max(SLOT * (FIRST_INPUT + partial_slots + inputs.len()) as i128);
        self.shares.push(effective(share));

        let zero = Expr::int(Scalar::U64, 0);
        leader.extend([FAILED, LACKED_ROOM].map(|flag| Stmt::Store(place_of_slot(board, flag), zero.clone())));
        leader.push(offer(self.shares.len()));
        leader.push(check_room(slot(board, LACKED_ROOM).with(Op::Eq, &zero)));
        leader.push(Stmt::Require(slot(board, FAILED).with(Op::Eq, &zero)));
        if partial_slots > 0 {
            let other = builder.cx.function.var("other", Scalar::Index);
            let busy = Expr::from(total).with(Op::Min, &Expr::index(self.items as i64));
            let merging = For::new(other, Expr::index(0), busy, partials.merge(builder, &partial_of(other)));
            leader.extend([partials.begin(), vec![Stmt::For(merging)], partials.end()].concat());
        }
        leader
    }

    /// Saves a span of bytes before a speculative launch, and puts it back if that fails.
    fn undone_on_failure(
        &mut self,
        builder: &mut Builder,
        room: &mut Room,
        launch: Vec<Stmt>,
        (view, start, end): &(Var, Expr, Expr),
    ) -> Vec<Stmt> {
        let [first, bytes] = ["first", "bytes"].map(|name| builder.cx.function.var(name, Scalar::Index));
        let (saved, (spare, most)) = (builder.pointer("saved"), room.spare_for(builder, *view));
        let mut stmts = vec![
            Stmt::Assign(first, start.clone()),
            Stmt::Assign(bytes, end.with(Op::Sub, start)),
            Stmt::Require(Expr::from(bytes).with(Op::Le, &most)),
            Stmt::Assign(saved, spare),
        ];
        let places = [(*view, Poly::from(first)), (saved, Poly::from(0))];
        stmts.extend(self.copy(builder, room, &places[0], &places[1], bytes));
        let mut undoing = self.copy(builder, room, &places[1], &places[0], bytes);
        undoing.push(Stmt::Require(Expr::bool(false)));
        stmts.push(Stmt::Attempt(launch, undoing));
        stmts
    }

    /// Copies bytes between two views, each with an offset.
    fn copy(
        &mut self,
        builder: &mut Builder,
        room: &mut Room,
        from: &(Var, Poly),
        to: &(Var, Poly),
        bytes: Var,
    ) -> Vec<Stmt> {
        let together = if self.items == 1 { 1 } else { COPIED_TOGETHER };
        let piece = builder.cx.function.var("piece", Scalar::Index);
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for within in 0..together {
            // The last piece copies its last byte several times.
            let at = (Poly::from(piece) * together + within).with(Op::Min, &(Poly::from(bytes) - 1));
            let place = |(view, start): &(Var, Poly)| Access::new((*view).into(), (start + &at).expr());
            let byte = builder.cx.function.var("byte", Scalar::U8);
            loads.push(Stmt::Assign(byte, Expr::load(Scalar::U8, place(from))));
            stores.push(Stmt::Store(place(to), byte.into()));
        }
        let (body, pieces) = ([loads, stores].concat(), Poly::from(bytes).divided_up(together).expr());
        match self.items {
            1 => vec![Stmt::For(For::new(piece, Expr::index(0), pieces, body))],
            _ => self.share(builder, room, &[For::new(piece, Expr::index(0), pieces, Vec::new())], body, &[]),
        }
    }

    /// The code of every work-item, given the leader's.
    pub fn run(self, builder: &mut Builder, leader: Vec<Stmt>) -> Vec<Stmt> {
        if self.items == 1 {
            return leader;
        }
        builder.arrays.push((self.board, self.board_bytes.max(SLOT) as i64));
        let function = &mut builder.cx.function;
        let ([offered, taken], done) =
            (["offered", "taken"].map(|name| function.var(name, Scalar::I32)), function.label());
        let (place, barrier) = (place_of_slot(self.board, OFFERED), Stmt::Barrier { is_global: true });
        let is_taken = |number: usize| Expr::from(taken).with(Op::Eq, &Expr::int(Scalar::I32, number as i64));
        let mut leader = steps::resumable(function, leader, offered);
        leader.push(Stmt::Store(place.clone(), offered.into()));
        let mut round = vec![
            when(is_less(builder.item[0], 1), leader),
            barrier.clone(),
            Stmt::Assign(taken, Expr::load(Scalar::I32, place)),
        ];
        round.extend(self.shares.into_iter().zip(1..).map(|(share, number)| when(is_taken(number), share)));
        round.extend([barrier, when(is_taken(0), vec![Stmt::Break(done)])]);
        vec![Stmt::Block(done, vec![Stmt::Loop(Origin::default(), round)])]
    }
}

/// No jump may leave a loop that is marked as independent.
fn unmark(stmt: &mut Stmt) {
    if let Stmt::For(it) = stmt {
        it.launch = None;
    }
}

fn offer(share: usize) -> Stmt {
    // An offer with nothing inside would pass for dead code.
    let (otherwise, cycles) = (vec![Stmt::Barrier { is_global: true }], Expr::float(Scalar::F64, 0.0));
    let (inputs, results, origin) = Default::default();
    Stmt::Offer(Offer { launch: share, inputs, results, cycles, otherwise, origin })
}

/// Numbers the iterations of some loops. The first statements set `total`, and the second set the counters from `number`.
fn numbered(builder: &mut Builder, loops: &[For], number: Var, total: Var) -> (Vec<Stmt>, Vec<Stmt>) {
    let (mut counting, mut decoding) = (Vec::new(), Vec::new());
    let (mut product, mut rest) = (Expr::index(1), number);
    for (depth, it) in loops.iter().enumerate().rev() {
        let [trips, outer] = ["trips", "outer"].map(|name| builder.cx.function.var(name, Scalar::Index));
        let count = length(it).with(Op::Max, &0.into()).expr();
        counting.push(Stmt::Assign(trips, count.clone()));
        let trips = if count.as_int().is_some_and(|count| count > 0) { count } else { trips.into() };
        product = product.with(Op::Mul, &trips);
        let mut within = Poly::from(rest);
        if depth > 0 {
            decoding.push(Stmt::Assign(outer, Expr::from(rest).with(Op::Div, &trips)));
            (within, rest) = (within - Poly::of(&trips) * outer, outer);
        }
        decoding.push(Stmt::Assign(it.counter, (Poly::of(&it.start) + within).expr()));
    }
    counting.push(Stmt::Assign(total, product));
    (counting, decoding)
}
