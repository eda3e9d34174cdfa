//! Loops that may stop early. Launches find the first iteration that would, those before it run as any other loop, and the
//! source code takes over from there.

use loopcast_ir::{Expr, For, Label, Op, Scalar, Stage, Stmt, Var, visit};

use super::facts::Facts;
use super::flow::{Flow, Vars, mapped, slice};
use super::harden::{Hardener, readable};
use super::in_order;
use super::script::{Script, int, number, set};
use super::two_pass::fold;
use crate::Reduction;
use crate::judge::Court;
use crate::planner::Version;
use crate::planner::is_forced;
use crate::rewrite::{carried, is_less, jumps_out, variables, when};
use crate::symbolic::Poly;
use crate::version::leaves;

/// So many iterations are tried one by one, since many searches end at once.
const FIRST_FEW: i64 = 256;
/// The same where launches are wanted even if the CPU gains nothing.
const FORCED_FEW: i64 = 8;
/// Each launch tries as many as have been tried before, within these limits.
const LEAST_TRIED: i128 = 512;
const MOST_TRIED: i128 = 1 << 20;

/// The body with other code in place of each way out. `branch` is given the condition of one and the other arm.
fn without_exits(
    body: &[Stmt],
    is_exit: &impl Fn(Label) -> bool,
    exit: &[Stmt],
    branch: &impl Fn(Expr, Vec<Stmt>) -> Vec<Stmt>,
) -> Vec<Stmt> {
    let only_leaves = |arm: &[Stmt]| match arm.split_last() {
        Some((Stmt::Break(label), before)) => is_exit(*label) && !jumps_out(before),
        _ => false,
    };
    mapped(body, &mut |stmt| match stmt {
        Stmt::Break(label) if is_exit(*label) => Some(exit.into()),
        Stmt::If(test, a, b) if only_leaves(a) => Some(branch(test.clone(), without_exits(b, is_exit, exit, branch))),
        Stmt::If(test, a, b) if only_leaves(b) => {
            Some(branch(test.inverted(), without_exits(a, is_exit, exit, branch)))
        }
        _ => None,
    })
}

/// `needed` has the variables that the source loop reads before it sets them, or leaves for what follows.
pub fn search(mut script: Script, source: &Stmt, needed: &Vars) -> Option<Version> {
    let (nest, is_exit) = (script.nest, |label| leaves(source, label));
    let (found, stop, left) = (script.var("found", Scalar::I32), script.index("stop"), script.function.label());
    let exit = vec![fold(found, Op::Min, &script.iteration()), Stmt::Break(left)];
    let leave = [Stmt::Break(left)];
    let mut body = without_exits(&nest.root.body, &is_exit, &leave, &|test, rest| {
        [vec![when(test, leave.to_vec())], rest].concat()
    });
    let last = body.iter().rposition(|stmt| jumps_out(std::slice::from_ref(stmt)))?;
    let marked = mapped(&body[..=last], &mut |stmt| (*stmt == leave[0]).then(|| exit.clone()));
    let finder = finder(&mut script, marked, found, exit, left)?;

    // The finder has stopped at any of these that fails.
    visit::statements_mut(&mut body[..=last], &mut |stmt| {
        if let Stmt::Require(condition) = stmt {
            *stmt = Stmt::Assume(condition.clone());
        }
    });
    let body = without_exits(&body, &|label| label == left, &[], &|test, rest| {
        [vec![Stmt::Assume(test.inverted())], rest].concat()
    });
    let resumption = nest.resumption.as_ref()?;
    let renamed = needed.iter().filter_map(|old| resumption.renamed.get(old));
    let live: Vars = renamed.filter(|new| !resumption.counted.contains_key(new)).copied().collect();
    let has_effects = !visit::assigned(&body).is_disjoint(&live)
        || visit::any_statement(&body, &mut |stmt| matches!(stmt, Stmt::Store(..) | Stmt::Require(_)));

    // The last iteration is left to the source, which may end a loop after it.
    let (end, tests) = (script.end() - 1, script.new_tests());
    let mut code = find(&mut script, finder, found, &end)?;
    code.push(set(stop, (script.start() + number(found)).with(Op::Min, &end)));
    if has_effects {
        let before = script.over(script.start(), stop, body);
        let before = script.apart(before, &live);
        script.guard.scope.add_fact(&end - stop);
        let court = Court { live: &live, ..*script.court };
        let launches = court.judge(script.function, &mut script.guard, before).ok()?;
        let mut stmts = script.new_tests();
        for (it, launch) in launches {
            stmts.push(Stmt::For(For { launch: Some(script.launches.len()), ..it }));
            script.launches.push(launch);
        }
        code.push(when(is_less(script.start(), stop), stmts));
    }
    code.extend(in_order::rest(&mut script, source, &stop.into())?);
    script.note("searched in parallel for the first iteration that stops it");
    Some(script.finish(tests, code))
}

/// The code that tells whether an iteration stops the loop, or fails one of these statements' requirements.
fn finder(script: &mut Script, body: Vec<Stmt>, found: Var, exit: Vec<Stmt>, left: Label) -> Option<Vec<Stmt>> {
    let unknown = carried(&script.nest.root.body);
    // An inner loop that runs to its end is better off as a launch of its own.
    let is_in_the_way = &mut |stmt: &Stmt| match stmt {
        Stmt::For(it) => !jumps_out(&it.body) && (Poly::of(&it.end) - Poly::of(&it.start)).as_constant().is_none(),
        _ => matches!(stmt, Stmt::Store(..)),
    };
    (!visit::any_statement(&body, is_in_the_way)).then_some(())?;
    let body = vec![Stmt::Block(left, body)];
    let unknown = Flow::of(&body).affected(unknown);
    let (mut tested, mut required) = (Vec::new(), 0);
    visit::statements(&body, &mut |stmt| required += usize::from(matches!(stmt, Stmt::Require(_))));
    let body = slice(&body, &unknown, &[found].into(), &mut |stmt, _| match stmt {
        Stmt::Require(condition) => vec![Stmt::Require(tested.push_mut(condition.clone()).clone())],
        _ => Vec::new(),
    });
    (!unknown.contains(&found) && tested.len() == required && variables(&tested).is_disjoint(&unknown)).then_some(())?;

    // The program need not reach any access, so only what is known of the objects makes one safe.
    let it = script.over_all(body);
    let facts = Facts::of(script.function, script.scope(), &it, &Vars::new())?;
    let mut readable = readable(script, &facts, &Default::default());
    let is_object = |view: Var| script.function.table(view).is_some() || script.function[view].object_bytes.is_some();
    readable.retain(|view, _| script.has_checks || is_object(*view));
    let [Stmt::Block(_, inner)] = &it.body[..] else { return None };
    let mut hardener = Hardener { doubtful: &Vars::new(), readable: &readable, give_up: exit, fuel: None };
    let mut hardened = hardener.body(script, inner, true)?;
    script.scope().inside_loop(&it).expand(&mut hardened, &mut |stmt, scope| match &stmt {
        Stmt::If(test, _, second) if second.is_empty() && scope.decides(test, false) => Vec::new(),
        _ => vec![stmt],
    });
    Some(hardener.opening().into_iter().chain([Stmt::Block(left, hardened)]).collect())
}

/// Sets `found` to the number of the first iteration before `end` that stops the loop, or else to a greater one.
fn find(script: &mut Script, finder: Vec<Stmt>, found: Var, end: &Poly) -> Option<Vec<Stmt>> {
    let ([first, last], done) = (["first", "last"].map(|name| script.index(name)), script.function.label());
    let nothing = int(i32::MAX.into());
    let if_found = when(Expr::from(found).with(Op::Ne, &nothing), vec![Stmt::Break(done)]);
    let few = script.over(script.start(), last, [finder.clone(), vec![if_found.clone()]].concat());
    let few = Stmt::For(script.apart(few, &[found].into()));
    let count =
        (Poly::from(first) - script.start()).with(Op::Max, &LEAST_TRIED.into()).with(Op::Min, &MOST_TRIED.into());
    let least = vec![Reduction::Fold { var: found, op: Op::Min }];
    let round = vec![
        set(first, last),
        when(is_less(first, end).inverted(), vec![Stmt::Break(done)]),
        set(last, (count + first).with(Op::Min, end)),
        script.launch(Stage::Search, script.over(first, last, finder), least)?,
        if_found,
    ];
    let at_first = Poly::of(&is_forced().select(&Expr::index(FORCED_FEW), &Expr::index(FIRST_FEW)));
    let start = set(last, (script.start() + at_first).with(Op::Min, end));
    Some(vec![Stmt::Assign(found, nothing), start, Stmt::Block(done, vec![few, Stmt::Loop(Default::default(), round)])])
}
