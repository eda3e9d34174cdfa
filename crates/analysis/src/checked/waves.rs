//! Running a loop in waves. An iteration's wave comes after those of all earlier iterations that it conflicts with.

use loopcast_ir::{Access, Expr, For, Op, Scalar, Stage, Stmt, Var};

use super::flow::Vars;
use super::script::{Script, at, int, number, set};
use super::shadow::Shadow;
use super::two_pass::fold;
use crate::Reduction;
use crate::rewrite::{is_less, substitute_in, when};
use crate::symbolic::Poly;

/// Narrower waves, on average, do not even fill the lanes.
pub const NARROWEST: i128 = 32;

/// The iterations sorted by wave, after the place among them where each wave ends. All are `I32`.
pub struct Schedule {
    pub memory: Var,
    /// Where it starts in that memory.
    pub offset: Poly,
    /// How many waves there are. It is 0 if they would be too narrow.
    pub count: Var,
}

fn load(access: Access) -> Expr {
    Expr::load(Scalar::I32, access)
}

impl Schedule {
    fn most_waves(script: &Script) -> Poly {
        script.trips().with(Op::FloorDiv, &NARROWEST.into())
    }

    pub fn bytes(script: &Script) -> Poly {
        (Self::most_waves(script) + 2 + script.trips()) * 4
    }

    fn end_of(&self, wave: impl Into<Poly>) -> Access {
        at(self.memory, &self.offset + wave.into() * 4)
    }

    fn entry(&self, script: &Script, place: Poly) -> Access {
        self.end_of(Self::most_waves(script) + 2 + place)
    }

    /// Host code that makes it, and gives up past so many waves.
    pub fn make(&self, script: &mut Script, shadow: &Shadow, most: &Poly) -> Vec<Stmt> {
        // By element, the last wave that writes it and the last that reads it. Waves count from 1.
        let [written, read, waves] = ["written", "read", "waves"].map(|name| script.var(name, Scalar::Ptr));
        let wave = script.var("wave", Scalar::I32);
        let find = shadow.probe(&[wave].into(), |writes, place| {
            let earlier = [written].into_iter().chain(writes.then_some(read));
            earlier.map(|notes| fold(wave, Op::Max, &load(place(notes)))).collect()
        });
        let note = shadow.probe(&Vars::new(), |writes, place| match writes {
            true => vec![Stmt::Store(place(written), wave.into())],
            false => vec![Stmt::Store(place(read), load(place(read)).with(Op::Max, &wave.into()))],
        });
        let (given_up, limit) = (script.function.label(), script.index("limit"));
        let wave_of = at(waves, (Poly::from(script.nest.root.counter) - script.start()) * 4);
        let raise = |place: Access| Stmt::Store(place.clone(), load(place).with(Op::Add, &int(1)));
        let too_deep = when(is_less(limit, number(wave)), vec![set(self.count, 0), Stmt::Break(given_up)]);
        let tally = vec![
            set(self.count, Poly::from(self.count).with(Op::Max, &number(wave))),
            Stmt::Store(wave_of.clone(), wave.into()),
            raise(self.end_of(number(wave))),
        ];
        let next = vec![fold(wave, Op::Add, &int(1)), too_deep];
        let levels = script.over_all([vec![Stmt::Assign(wave, int(0))], find, next, note, tally].concat());

        let mut counting = |end: Poly, body: &dyn Fn(Poly) -> Vec<Stmt>| {
            let counter = script.function.var("at", Scalar::Index);
            Stmt::For(For::new(counter, Expr::index(0), end.expr(), body(counter.into())))
        };
        let clear = counting(shadow.elements.into(), &|element| {
            [written, read].map(|notes| Stmt::Store(at(notes, &element * 4), int(0))).into()
        });
        let no_waves = counting(Poly::from(limit) + 1, &|wave| vec![Stmt::Store(self.end_of(wave), int(0))]);
        // Each wave's size becomes its start, and then, as it fills, its end.
        let [sum, size] = ["sum", "size"].map(|name| script.var(name, Scalar::I32));
        let each = script.index("wave");
        let start = vec![
            Stmt::Assign(size, load(self.end_of(each))),
            Stmt::Store(self.end_of(each), sum.into()),
            fold(sum, Op::Add, &size.into()),
        ];
        let starts = For::new(each, Expr::index(0), (Poly::from(self.count) + 1).expr(), start);
        let sorted = script.over_all(vec![
            Stmt::Assign(wave, load(wave_of)),
            Stmt::Assign(size, load(self.end_of(number(wave)))),
            Stmt::Store(self.entry(script, number(size)), script.iteration()),
            raise(self.end_of(number(wave))),
        ]);
        let [levels, sorted] = [levels, sorted].map(|it| Stmt::For(script.apart(it, &[self.count].into())));
        let noting = Stmt::Local(written, shadow.bytes(), vec![Stmt::Local(read, shadow.bytes(), vec![clear, levels])]);
        let body = vec![no_waves, noting, Stmt::Assign(sum, int(0)), Stmt::For(starts), sorted];
        let block = Stmt::Block(given_up, vec![Stmt::Local(waves, (script.trips() * 4).expr(), body)]);
        vec![set(self.count, 0), set(limit, most.with(Op::Min, &Self::most_waves(script))), block]
    }

    /// A launch of the loop's body for each wave.
    pub fn run(&self, script: &mut Script, root: &For, reductions: Vec<Reduction>) -> Option<Stmt> {
        let [wave, first, last, place] = ["wave", "first", "last", "place"].map(|name| script.index(name));
        let (iteration, mut body) = (script.var("iteration", Scalar::I32), root.body.clone());
        substitute_in(&mut body, root.counter, &(script.start() + number(iteration)).expr());
        let rooms = [number(iteration), script.trips() - number(iteration) - 1];
        let fetch = Stmt::Assign(iteration, load(self.entry(script, place.into())));
        let body = [fetch].into_iter().chain(rooms.map(|room| Stmt::Assume(room.not_negative()))).chain(body).collect();
        let launch = script.launch(Stage::Waves, For::new(place, first.into(), last.into(), body), reductions)?;
        let bound = |var, wave: Poly| Stmt::Assign(var, load(self.end_of(wave)).cast(Scalar::Index));
        let body = vec![bound(first, wave.into()), bound(last, Poly::from(wave) + 1), launch];
        Some(Stmt::For(For::new(wave, Expr::index(0), self.count.into(), body)))
    }
}
