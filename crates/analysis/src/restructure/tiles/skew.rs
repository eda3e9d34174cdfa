//! How far dependences reach, and so how far each sweep's places must be moved.

use loopcast_ir::{Function, Var};

use super::shape::{Shape, is_in};
use crate::dependence::Question;
use crate::guard::Guard;
use crate::judge::{Court, require_clauses};
use crate::symbolic::Poly;
use crate::touch::{Touch, touches};

/// A dependence that reaches further is taken to have no bound.
const FARTHEST: i128 = 8;

/// The directions in which dependences must be short.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Backwards,
    BothWays,
}

/// Sweep `k` of step `n`, counted from 0, moves by `slope * n + shifts[k]`.
pub struct Skew {
    pub slope: i128,
    pub shifts: Vec<i128>,
}

/// The reaches between two sweeps.
struct Survey<'a> {
    all: Vec<Touch<'a>>,
    shape: &'a Shape,
    hints: &'a [Poly],
    reach: Reach,
    /// What must not be negative for rows to be rows.
    needs: Vec<Poly>,
}

impl Survey<'_> {
    /// How many places lie at most between an access in one sweep and a later one in another that depends on it.
    fn reach(&mut self, earlier: usize, later: usize, in_same_step: bool) -> Option<i128> {
        let [first, second] = [earlier, later].map(|at| &self.shape.sweeps[at].looped);
        let signs: &[i128] = if self.reach == Reach::BothWays { &[1, -1] } else { &[1] };
        let (step, mut reach) = (Poly::from(self.shape.steps.counter), 0);
        let of = |it| self.all.iter().filter(move |touch| is_in(touch, it));
        for (a, b) in of(first).flat_map(|a| of(second).map(move |b| (a, b))) {
            for sign in signs {
                loop {
                    let order = |twin: &dyn Fn(&Poly) -> Poly| {
                        let place = |counter: Var| Poly::from(counter);
                        let back = (place(first.counter) - twin(&place(second.counter))) * *sign - reach - 1;
                        let steps = twin(&step) - &step;
                        if in_same_step { vec![back, -&steps, steps] } else { vec![back, steps - 1] }
                    };
                    let Some(mut question) = Question::when(a, b, order) else { break };
                    if let Some(needs) = question.settle_by_rows(self.hints) {
                        self.needs.extend(needs);
                        break;
                    }
                    reach = Some(reach + 1).filter(|it| *it <= FARTHEST)?;
                }
            }
        }
        Some(reach)
    }
}

impl Skew {
    /// Gives each single sweep a place, and has the guard make sure of what the reaches rest on.
    pub fn find(
        function: &Function,
        court: &Court,
        guard: &mut Guard,
        shape: &mut Shape,
        reach: Reach,
    ) -> Option<Self> {
        let main = shape.main;
        let mut needs = Vec::new();
        let mut survey = |shape: &Shape, ask: &mut dyn FnMut(&mut Survey) -> Option<()>| {
            let nest = shape.nest();
            let all = touches(function, &guard.scope, &nest);
            let mut survey = Survey { all, shape, hints: court.hints, reach, needs: Vec::new() };
            ask(&mut survey).map(|()| needs.extend(survey.needs))
        };
        for at in (0..shape.sweeps.len()).filter(|at| shape.sweeps[*at].is_single).collect::<Vec<_>>() {
            let along = &shape.sweeps[main].looped;
            let mut places = [Poly::of(&along.start), Poly::of(&along.end)];
            places.rotate_left(usize::from(at > main));
            places.into_iter().find_map(|place| {
                let single = &mut shape.sweeps[at].looped;
                (single.start, single.end) = (place.expr(), (place + 1).expr());
                survey(shape, &mut |it| {
                    let pairs = [(at.min(main), at.max(main), true), (at, main, false), (main, at, false)];
                    pairs.into_iter().try_for_each(|(a, b, in_same_step)| it.reach(a, b, in_same_step).map(drop))
                })
            })?;
        }

        let (count, mut skew) = (shape.sweeps.len(), Self { slope: 0, shifts: Vec::new() });
        survey(shape, &mut |it| {
            for later in 0..count {
                let shifts = (0..later).map(|earlier| Some(skew.shifts[earlier] + it.reach(earlier, later, true)?));
                skew.shifts.push(shifts.collect::<Option<Vec<_>>>()?.into_iter().max().unwrap_or(0));
                // Only waves keep the order within a sweep.
                (reach == Reach::Backwards || it.reach(later, later, true)? == 0).then_some(())?;
            }
            for (earlier, later) in (0..count).flat_map(|earlier| (0..count).map(move |later| (earlier, later))) {
                let needed = skew.shifts[earlier] - skew.shifts[later] + it.reach(earlier, later, false)?;
                skew.slope = skew.slope.max(needed);
            }
            Some(())
        })?;
        needs.sort();
        needs.dedup();
        guard.scope.allows(&needs).then_some(())?;
        require_clauses(function, guard, needs.into_iter().map(|need| vec![need]).collect());
        Some(skew)
    }

    /// How far a sweep is moved after so many steps.
    pub fn of(&self, sweep: usize, steps: &Poly) -> Poly {
        steps * self.slope + self.shifts[sweep]
    }

    /// The greatest of the shifts.
    pub fn spread(&self) -> i128 {
        self.shifts.iter().copied().max().unwrap_or(0)
    }
}
