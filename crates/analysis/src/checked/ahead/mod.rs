//! Running a window of iterations at once, with their stores held back, and then giving each its turn in order.
//!
//! A load that an earlier iteration may overtake either waits for the turn too, as in `sum[k] += costly`, or is a guess. An
//! iteration's guesses are compared with memory in its turn, and if one was wrong, the source code runs it again. So only a
//! true dependence within one window, which changes a value, costs anything.

mod roles;
mod split;
mod unroll;

use std::collections::BTreeMap;

use loopcast_ir::{Expr, For, Op, Scalar, Stage, Stmt, Var};

use self::roles::Roles;
use self::split::{Parts, Splitter};
use super::facts::{Facts, forward_stores, loaded, may_overlap, view_of};
use super::flow::Vars;
use super::harden::{Hardener, Readable, readable};
use super::in_order;
use super::script::{Script, set, typical_cycles};
use super::survey::Survey;
use crate::rewrite::{Live, carried, has_requirement, is_less, jumps_to, remove_dead_code, tidy, variables, when};
use crate::symbolic::Poly;

/// The most iterations in a window: enough to repay threads, and few enough for the log to stay in a cache.
const WINDOW: i128 = 8192;
const FIRST_WINDOW: i128 = 1024;
const LEAST_WINDOW: i128 = 64;
/// After even the least window has failed, so many iterations run in order, and twice as many each further time.
const PAUSE: i128 = 4096;

/// The most of an iteration's time that its turn may take, and the least cycles that must run ahead.
const TURN_SHARE: f64 = 0.5;
const LEAST_CYCLES: f64 = 12.0;
/// A load waits if that adds no more cycles to the turn than checking it would.
const CHECK_CYCLES: f64 = 3.0;
const MOST_GUESSES: usize = 64;

pub struct Ahead {
    pub code: Vec<Stmt>,
    /// Whether iterations may have to run again.
    pub speculates: bool,
}

/// Unless the loop `is_confined` to spans that the guard keeps apart, an iteration that runs again may have written anywhere.
pub fn ahead(
    script: &mut Script,
    source: &Stmt,
    root: &For,
    contested: &Vars,
    survey: &Survey,
    is_confined: bool,
) -> Option<Ahead> {
    let kept = &loopcast_ir::visit::assigned(&root.body) & &(&carried(&root.body) | script.court.live);
    let (mut root, live) = (root.clone(), Live::of(kept.clone()));
    unroll::short_loops(script.function, &mut root.body, &live);
    forward_stores(script.function, &mut root.body, Vec::new());
    tidy(&mut root.body, &live);
    let facts = Facts::of(script.function, script.scope(), &root, contested)?;
    let readable = readable(script, &facts, survey);
    let roles = cast(&facts, &root.body, &kept, &readable);

    let (log, is_sound) = (script.var("log", Scalar::Ptr), script.var("is_sound", Scalar::Bool));
    let (first, abandoned) = (script.index("first"), script.function.label());
    let is_guess = |touch: &&crate::Touch| loaded(touch).is_some_and(|var| roles.guessed.contains(&var));
    let precedes_guess = |(at, store): &(usize, &crate::Touch)| {
        store.writes && facts.touches[*at..].iter().filter(is_guess).any(|load| may_overlap(store, load))
    };
    let stores = facts.touches.iter().enumerate().filter(precedes_guess).map(|it| (it.1.stmt, script.index("stored")));
    let (stores, doubtful) = (stores.collect(), facts.flow.affected(roles.guessed.clone()));
    let give_up = vec![Stmt::Assign(is_sound, Expr::bool(false)), Stmt::Break(abandoned)];
    let hardener = Hardener { doubtful: &doubtful, readable: &readable, give_up, fuel: None };
    let place = Poly::from(root.counter) - first;
    let mut splitter =
        Splitter { script, facts: &facts, roles: &roles, hardener, log, place, bytes: 0, is_sound, stores };
    let Parts { ahead, mut check, turn } = splitter.split(&root.body, BTreeMap::new(), false)?;

    let may_fail = jumps_to(&ahead, abandoned) || !splitter.stores.is_empty();
    let mut ahead = [splitter.opening(), vec![Stmt::Block(abandoned, ahead)]].concat();
    let so_far = if may_fail { splitter.log(&is_sound.into(), &mut ahead)? } else { Expr::bool(true) };
    let (bytes, speculates) = (splitter.bytes, may_fail || !roles.guessed.is_empty());
    tidy(&mut ahead, &Live::default());
    remove_dead_code(&mut check, &Live::of([is_sound]));
    let (all, waiting) = (typical_cycles(&root.body), typical_cycles(&check) + typical_cycles(&turn));
    (waiting <= TURN_SHARE * all && all - waiting >= LEAST_CYCLES && !has_requirement(&ahead)).then_some(())?;

    let last = script.index("last");
    let stage = if speculates { Stage::Speculate } else { Stage::Ahead };
    let launch = script.launch(stage, script.over(first, last, ahead), Vec::new())?;
    let windows = Windows { first, last, launch, kept };
    let code = match speculates {
        true => {
            let check = vec![Stmt::Assign(is_sound, so_far), when(is_sound.into(), check)];
            windows.adapting(script, source, check, is_sound, turn, is_confined)?
        }
        false => windows.steady(script, turn),
    };
    let code = [script.new_tests(), vec![Stmt::Local(log, Expr::index(bytes as i64), code)]].concat();
    Some(Ahead { code, speculates })
}

/// Lets each load wait that cheaply can.
fn cast(facts: &Facts, body: &[Stmt], kept: &Vars, readable: &BTreeMap<Var, Readable>) -> Roles {
    let contested: Vars = facts.contested().filter_map(loaded).collect();
    let with = |guessed: &Vars| {
        let mut late = kept | &(&contested - guessed);
        late.extend(facts.after_own_stores().filter_map(loaded).filter(|var| !guessed.contains(var)));
        let doubtful = facts.flow.affected(guessed.clone());
        for load in facts.touches.iter().filter(|touch| !readable.contains_key(&view_of(touch))) {
            let inputs = facts.control(load.stmt) | &variables([&load.access.offset]);
            late.extend(loaded(load).filter(|_| !inputs.is_disjoint(&doubtful)));
        }
        let roles = Roles::of(body, late, guessed);
        (typical_cycles(&roles.late_part(body)), roles)
    };
    let (mut cycles, mut best) = with(&contested.iter().copied().take(MOST_GUESSES).collect());
    for var in best.guessed.clone() {
        let (more, roles) = with(&(&best.guessed - &[var].into()));
        if more - cycles <= CHECK_CYCLES * (best.guessed.len() - roles.guessed.len()) as f64 {
            (cycles, best) = (more, roles);
        }
    }
    best
}

/// The launch for iterations `first..last`.
struct Windows {
    first: Var,
    last: Var,
    launch: Stmt,
    /// The variables that outlast an iteration.
    kept: Vars,
}

impl Windows {
    /// The loop over windows, of which each `body` runs one and may move `last`.
    fn each(&self, script: &mut Script, width: Poly, body: Vec<Stmt>) -> Vec<Stmt> {
        let done = script.function.label();
        let opening = vec![
            set(self.first, self.last),
            when(is_less(self.first, script.end()).inverted(), vec![Stmt::Break(done)]),
            set(self.last, (width + self.first).with(Op::Min, &script.end())),
            self.launch.clone(),
        ];
        let all = Stmt::Loop(Default::default(), [opening, body].concat());
        vec![set(self.last, script.start()), Stmt::Block(done, vec![all])]
    }

    fn steady(&self, script: &mut Script, turn: Vec<Stmt>) -> Vec<Stmt> {
        let turns = script.apart(script.over(self.first, self.last, turn), &self.kept);
        self.each(script, WINDOW.into(), vec![Stmt::For(turns)])
    }

    /// Windows shrink while guesses fail, and grow while they hold.
    fn adapting(
        &self,
        script: &mut Script,
        source: &Stmt,
        mut body: Vec<Stmt>,
        is_sound: Var,
        mut turn: Vec<Stmt>,
        is_confined: bool,
    ) -> Option<Vec<Stmt>> {
        let [width, tried, held, pause] = ["width", "tried", "held", "pause"].map(|name| script.index(name));
        let (counter, spoilt) = (Poly::from(script.nest.root.counter), script.function.label());
        let mut again = in_order::stretch(script, source, &counter, &1.into())?;
        if !is_confined {
            again.extend([set(self.last, counter + 1), Stmt::Break(spoilt)]);
        }
        turn.push(set(held, Poly::from(held) + 1));
        body.push(Stmt::If(is_sound.into(), turn, again));
        let turns = Stmt::For(script.over(self.first, Poly::from(self.first) + tried, body));

        let mut rest = vec![set(pause, (Poly::from(pause) * 2 + PAUSE).with(Op::Min, &(script.end() - self.last)))];
        let mut stretch = in_order::stretch(script, source, &self.last.into(), &pause.into())?;
        stretch.push(set(self.last, Poly::from(self.last) + pause));
        rest.push(when(is_less(0, pause), stretch));
        let shrink = set(width, Poly::from(width).with(Op::FloorDiv, &4.into()).with(Op::Max, &LEAST_WINDOW.into()));
        let grow = vec![set(width, (Poly::from(width) * 2).with(Op::Min, &WINDOW.into())), set(pause, 0)];
        let adapt = Stmt::If(
            is_less(Poly::from(held) * 2, tried),
            vec![Stmt::If(is_less(LEAST_WINDOW, width), vec![shrink], rest)],
            vec![when(is_less(Poly::from(tried) * 7, Poly::from(held) * 8), grow)],
        );
        let count = set(tried, Poly::from(self.last) - self.first);
        let windows =
            self.each(script, width.into(), vec![count, set(held, 0), Stmt::Block(spoilt, vec![turns]), adapt]);
        Some([vec![set(width, FIRST_WINDOW), set(pause, 0)], windows].concat())
    }
}
