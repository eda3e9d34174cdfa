//! The test device accepts true plans, and finds each kind of lie.

use loopcast_analysis::{Beats, Footprint, Launch, Plan, Reduction, StridedBox};
use loopcast_ir::Scalar::{Index, Ptr, U8};
use loopcast_ir::interpret::{Interpreter, Memory, Settings};
use loopcast_ir::{Access, Expr, For, Function, MathMode, Op, Stmt, Var, validate};
use loopcast_tests::device::PoisonedDevice;

const DATA: [u8; 9] = [3, 1, 7, 0, 7, 2, 1, 3, 5];

/// A launch of `i` from 0 to 8 over the array `a`, which holds [`DATA`], with the results `x` and `y`.
struct Fixture {
    host: Function,
    launch: Launch,
    i: Var,
    x: Var,
    y: Var,
}

impl Fixture {
    /// At first, each iteration may read and write its own element.
    fn new() -> Self {
        let mut host = Function::new("f", 8);
        let [i, start, end, y] = ["i", "start", "end", "y"].map(|name| host.var(name, Index));
        let (view, x) = (host.var("a", Ptr), host.var("x", U8));
        (host.parameters, host.results) = (vec![view], vec![x, y]);
        let own = vec![StridedBox {
            start: start.into(),
            bytes: Expr::from(end).with(Op::Sub, &start.into()),
            repeats: vec![],
        }];
        let footprint = Footprint { view, may_read: Some(own.clone()), may_write: own, must_write: vec![], rows: None };
        let launch = Launch {
            range: (start, end),
            reductions: vec![],
            footprints: vec![footprint],
            reads_elsewhere: false,
            marks: None,
            is_spare: false,
            tiles: None,
            speculative: false,
            restore: vec![],
            spans: Default::default(),
        };
        Self { host, launch, i, x, y }
    }

    fn at(&self, shift: i64) -> Access {
        Access::new(self.host.parameters[0].into(), Expr::from(self.i).with(Op::Add, &Expr::index(shift)))
    }

    fn load(&self, shift: i64) -> Expr {
        Expr::load(U8, self.at(shift))
    }

    fn increment(&self, access: Access) -> Stmt {
        Stmt::Store(access.clone(), Expr::load(U8, access).with(Op::Add, &Expr::int(U8, 1)))
    }

    /// The array and the results, which must be the same for every way of cutting, or the first complaint.
    fn run(&self, body: Vec<Stmt>) -> Result<(Vec<u8>, Vec<u64>), String> {
        let launch = For { launch: Some(0), ..For::new(self.i, Expr::index(0), Expr::index(8), body) };
        let host = Function { body: vec![Stmt::Attempt(vec![Stmt::For(launch)], vec![])], ..self.host.clone() };
        validate(&host)?;
        let plan =
            Plan { excess: None, host, launches: vec![self.launch.clone()], math: MathMode::Exact, changes: vec![] };
        let run = |seed| {
            let (mut memory, mut device) = (Memory::default(), PoisonedDevice::new(&plan, seed));
            let address = memory.allocate(DATA.to_vec());
            let mut interpreter = Interpreter::new(&plan.host, memory, Settings::default());
            interpreter.device = Some(&mut device);
            let results = interpreter.call(&[address]).map_err(|fault| fault.to_string())?;
            Ok((interpreter.memory.bytes(address, DATA.len()).unwrap().to_vec(), results.unwrap()))
        };
        let mut answers = (0..20).map(run).collect::<Result<Vec<_>, String>>()?;
        answers.dedup();
        if answers.len() == 1 { Ok(answers.remove(0)) } else { Err("the answer depends on the cuts".into()) }
    }
}

#[test]
fn a_true_plan_gives_the_sequential_answer() {
    let fixture = Fixture::new();
    assert_eq!(fixture.run(vec![fixture.increment(fixture.at(0))]).unwrap().0, [4, 2, 8, 1, 8, 3, 2, 4, 5]);
}

#[test]
fn untrue_footprints_and_conflicts_are_found() {
    let mut fixture = Fixture::new();
    let complaint = |fixture: &Fixture, body: Stmt| fixture.run(vec![body]).unwrap_err();
    let shift = Stmt::Store(fixture.at(0), fixture.load(1));
    assert!(complaint(&fixture, shift.clone()).contains("reads outside"));
    assert!(complaint(&fixture, Stmt::Store(fixture.at(1), fixture.load(0))).contains("writes outside"));
    fixture.launch.footprints[0].may_read = None;
    assert!(complaint(&fixture, shift).contains("conflict"));
    fixture.launch.footprints[0].must_write = fixture.launch.footprints[0].may_write.clone();
    assert!(complaint(&fixture, Stmt::Assume(Expr::bool(true))).contains("claims to write"));
}

#[test]
fn a_carried_variable_is_poisoned_unless_it_is_a_reduction() {
    let mut fixture = Fixture::new();
    let sum = vec![Stmt::Assign(fixture.x, Expr::from(fixture.x).with(Op::Add, &fixture.load(0)))];
    assert_ne!(fixture.run(sum.clone()).unwrap().1[0], 24);
    fixture.launch.reductions = vec![Reduction::Fold { var: fixture.x, op: Op::Add }];
    assert_eq!(fixture.run(sum).unwrap().1[0], 24);
}

#[test]
fn choices_keep_the_first_or_the_last_of_a_tie() {
    for (on_tie, op, place) in [(false, Op::Lt, 2), (true, Op::Le, 4)] {
        let mut fixture = Fixture::new();
        let Fixture { i, x, y, .. } = fixture;
        fixture.launch.reductions =
            vec![Reduction::Choice { key: Some((x, Beats { greater: true, on_tie })), payload: vec![y] }];
        let take = vec![Stmt::Assign(x, fixture.load(0)), Stmt::Assign(y, i.into())];
        assert_eq!(
            fixture.run(vec![Stmt::If(Expr::from(x).with(op, &fixture.load(0)), take, vec![])]).unwrap().1,
            [7, place]
        );
    }
}

#[test]
fn histograms_are_merged() {
    let mut fixture = Fixture::new();
    let view = fixture.host.parameters[0];
    fixture.launch.reductions = vec![Reduction::Histogram { view, element: U8, op: Op::Add }];
    fixture.launch.footprints[0].may_write =
        vec![StridedBox { start: Expr::index(0), bytes: Expr::index(3), repeats: vec![] }];
    let bin = Access::new(view.into(), Expr::from(fixture.i).with(Op::Rem, &Expr::index(3)));
    assert_eq!(fixture.run(vec![fixture.increment(bin)]).unwrap().0, [6, 4, 9, 0, 7, 2, 1, 3, 5]);
}

#[test]
fn only_a_speculative_launch_may_fail_and_it_is_undone() {
    let mut fixture = Fixture::new();
    let body =
        vec![fixture.increment(fixture.at(0)), Stmt::Require(Expr::from(fixture.i).with(Op::Ne, &Expr::index(5)))];
    assert!(fixture.run(body.clone()).unwrap_err().contains("not speculative"));
    fixture.launch.speculative = true;
    assert_eq!(fixture.run(body).unwrap().0, DATA);
}
