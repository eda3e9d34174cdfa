//! Inspecting a loop or recalling the last inspection, and running it in the way that the findings allow.

use loopcast_ir::{Expr, For, MathMode, Op, Scalar, Stage, Stmt, Var};

use super::ahead::Ahead;
use super::facts::Facts;
use super::memo::{Memo, numbers_read};
use super::script::{Script, at, int, set, typical_cycles};
use super::shadow::Shadow;
use super::survey::Survey;
use super::two_pass::inspect;
use super::waves::{NARROWEST, Schedule};
use crate::Reduction;
use crate::cost::{TICKS_PER_CYCLE, scalar_ticks, ticks};
use crate::planner::is_forced;
use crate::reduction::scalar_reductions;
use crate::rewrite::{is_less, when};
use crate::symbolic::Poly;

/// A body that takes so many times the inspector's cycles repays it at once.
const REPAYING_RATIO: f64 = 4.0;
/// One that takes at least the inspector's, and so many cycles, repays it if the findings are used again.
const LEAST_CYCLES: f64 = 20.0;
/// Such a loop first runs in order for so many times the inspector's cycles.
const PATIENCE: f64 = 24.0;
/// Its waves must each have the work to repay threads.
const WAVE_CYCLES: i128 = 100_000;
/// The runs that go without an inspection after one that was in vain, or without a copy after one that was.
const REST: i128 = 16;
/// The most elements for each iteration that get notes.
const SPARSEST: i128 = 64;

/// What a loop's earlier runs have left.
struct History {
    memory: Var,
    /// Runs since it was last reset.
    runs: Var,
    /// The runs that are still to go without a copy.
    wait: Var,
}

impl History {
    fn word(&self, var: Var) -> loopcast_ir::Access {
        at(self.memory, if var == self.runs { 0 } else { 8 })
    }

    fn put(&self, var: Var, value: impl Into<Poly>) -> Stmt {
        Stmt::Store(self.word(var), value.into().expr().cast(Scalar::I64))
    }

    fn advance(&self) -> Vec<Stmt> {
        let get = |var| Stmt::Assign(var, Expr::load(Scalar::I64, self.word(var)).cast(Scalar::Index));
        let shorter = (Poly::from(self.wait) - 1).with(Op::Max, &0.into());
        vec![
            get(self.runs),
            get(self.wait),
            self.put(self.runs, Poly::from(self.runs) + 1),
            self.put(self.wait, shorter),
        ]
    }
}

/// The code for a loop whose contested addresses can all be foreseen. `preparation` surveys it and keeps its views apart.
pub fn inspected(
    script: &mut Script,
    facts: &Facts,
    root: &For,
    (survey, preparation): (&Survey, &[Stmt]),
    ahead: Option<&Ahead>,
) -> Option<Vec<Stmt>> {
    let reductions = scalar_reductions(&root.body, script.court.live, script.court.math).ok()?;
    let shadow = Shadow::of(script, facts, root)?;
    let inspection = inspect(script, &shadow)?;
    let in_parallel = script.launch(Stage::Parallel, root.clone(), reductions.clone())?;

    // The findings are a number of waves: one if there is no conflict, and none if waves would not pay.
    let (waves, differs) = (script.index("waves"), script.var("differs", Scalar::I32));
    let mut inputs =
        shadow.probe(&Default::default(), |_, place| vec![Stmt::Require(is_less(0, Poly::of(&place(waves).offset)))]);
    inputs = vec![Stmt::For(script.over_all(inputs))];
    let memo = Memo::of(script, facts, survey, numbers_read(&inputs), vec![waves])?;
    let schedule = Schedule { memory: memo.memory, offset: memo.end.into(), count: waves };
    let has_ties = reductions.iter().any(|it| matches!(it, Reduction::Choice { .. }));
    let in_waves = script.attempt(|script| schedule.run(script, root, reductions).filter(|_| !has_ties));

    let (body, probe) = (typical_cycles(&root.body), inspection.cycles);
    // Under fast maths the ways round differently, so the choice must not depend on earlier runs.
    let is_exact = script.court.math == MathMode::Exact;
    let patience = match body / probe {
        REPAYING_RATIO.. => Some(0),
        1.0.. if is_exact && body >= LEAST_CYCLES => Some((PATIENCE * probe / body) as i128),
        _ => None,
    };
    let history =
        History { memory: script.var("history", Scalar::Ptr), runs: script.index("runs"), wait: script.index("wait") };
    script.function[history.memory].is_kept = true;
    let is_due = patience.map_or(Expr::bool(false), |runs| is_less(runs - 1, history.runs)).with(Op::Or, &is_forced());

    let mut on_conflict = vec![set(waves, 0)];
    if in_waves.is_some() {
        let work = ticks(&[Stmt::For(root.clone())], &scalar_ticks);
        let repaying = work.with(Op::FloorDiv, &(WAVE_CYCLES * TICKS_PER_CYCLE).into());
        let lanes_full = script.trips().with(Op::FloorDiv, &NARROWEST.into());
        let most = if patience == Some(0) {
            lanes_full
        } else {
            Poly::of(&is_forced().select(&lanes_full.expr(), &repaying.expr()))
        };
        let are_better =
            ahead.map_or(Expr::bool(true), |it| Expr::bool(it.speculates).with(Op::And, &inspection.is_dense));
        on_conflict.push(when(are_better.with(Op::Or, &is_forced()), schedule.make(script, &shadow, &most)));
    }
    let mut find = inspection.code;
    find.push(Stmt::If(inspection.is_clean, vec![set(waves, 1)], on_conflict));
    let is_compact = is_less(shadow.elements, script.trips() * SPARSEST + 4096);
    let is_repeated = Expr::from(history.runs).with(Op::Ne, &Expr::index(0)).with(Op::And, &is_less(history.wait, 1));
    let afresh = vec![memo.empty(), set(waves, 0), when(is_compact, find), when(is_repeated, memo.fill(script))];

    let has_changed = Expr::from(differs).with(Op::Ne, &int(0));
    let mut recall = memo.recall(script, differs)?;
    recall.push(when(
        has_changed.clone(),
        vec![history.put(history.runs, 0), history.put(history.wait, REST), set(history.wait, REST)],
    ));
    let mut decide = vec![Stmt::Assign(differs, int(1)), when(memo.is_filled(), recall), when(has_changed, afresh)];
    decide.extend(is_exact.then(|| when(is_less(waves, 1), vec![history.put(history.runs, -REST)])));
    decide.push(when(
        is_less(0, waves),
        vec![Stmt::If(is_less(waves, 2), vec![in_parallel], Vec::from_iter(in_waves.clone()))],
    ));
    let bytes = in_waves.as_ref().map_or(0.into(), |_| Schedule::bytes(script)) + memo.end;
    let decide =
        [shadow.sizing.clone(), memo.sizing.clone(), vec![Stmt::Local(memo.memory, bytes.expr(), decide)]].concat();

    let mut code = history.advance();
    code.extend(ahead.is_none().then(|| Stmt::Require(is_due.clone())));
    code.extend(preparation.iter().cloned().chain([set(waves, 0), when(is_due, decide)]));
    code.push(match ahead {
        Some(ahead) => when(is_less(waves, 1), ahead.code.clone()),
        None => Stmt::Require(is_less(0, waves)),
    });
    script.note(match patience {
        Some(0) => "inspected for conflicts, and run in parallel if it has none",
        Some(_) => "inspected for conflicts once it has run a few times, and then run in parallel if it has none",
        None => {
            "inspected for conflicts only on a device that is named, since its body is too cheap for the CPU to gain"
        }
    });
    in_waves.iter().for_each(|_| script.note("with conflicts, run in waves where those are wide enough"));
    let gate = (patience.is_none() && ahead.is_none()).then(|| Stmt::Require(is_forced()));
    Some(gate.into_iter().chain([Stmt::Local(history.memory, Expr::index(16), code)]).collect())
}
