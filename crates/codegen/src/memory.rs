//! The loads and stores of a kernel: which may meet, and when each certainly happens.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use loopcast_analysis::Region;
pub use loopcast_analysis::rewrite::change_accesses;
use loopcast_analysis::rewrite::{has_requirement, jumps_out, may_trap, simplify, substitute};
use loopcast_analysis::symbolic::{Poly, Scope, literals};
use loopcast_ir::{Access, Expr, For, Op, Scalar, Stmt, Var, visit};

use crate::loops::is_entered;

/// One load or store.
#[derive(Clone)]
pub struct Site<'a> {
    pub stmt: &'a Stmt,
    pub access: &'a Access,
    pub offset: Poly,
    pub element: Scalar,
    pub writes: bool,
    /// The counted loops around it, from the outermost.
    pub loops: Vec<&'a For>,
    /// What must hold for it to be reached, and is enough. `None` if a jump or a requirement has a say too.
    pub conditions: Option<Vec<Expr>>,
}

/// The access that a statement makes, the type of its value, and whether it writes. Loads are whole assignments.
pub fn access_of(stmt: &Stmt) -> Option<(&Access, Scalar, bool)> {
    match stmt {
        Stmt::Assign(_, value) => Some((value.as_load()?, value.scalar(), false)),
        Stmt::Store(access, value) => Some((access, value.scalar(), true)),
        _ => None,
    }
}

/// Whether there is a store at any depth.
pub fn has_store(body: &[Stmt]) -> bool {
    visit::any_statement(body, &mut |stmt| matches!(stmt, Stmt::Store(..) | Stmt::Transpose(_)))
}

/// The accesses of some scalar statements, in order.
pub fn sites(body: &[Stmt]) -> Vec<Site<'_>> {
    fn find<'a>(body: &'a [Stmt], loops: &[&'a For], mut conditions: Option<Vec<Expr>>, found: &mut Vec<Site<'a>>) {
        for stmt in body {
            found.extend(Site::of(stmt).map(|site| Site {
                loops: loops.to_vec(),
                conditions: conditions.clone(),
                ..site
            }));
            let with = |more: Vec<Expr>| conditions.clone().map(|known| [known, more].concat());
            match stmt {
                Stmt::For(it) => find(&it.body, &[loops, &[it]].concat(), with(vec![is_entered(it)]), found),
                Stmt::If(test, first, second) => {
                    find(first, loops, with(literals(test, true)), found);
                    find(second, loops, with(literals(test, false)), found);
                }
                _ => stmt.bodies().into_iter().for_each(|inner| find(inner, loops, conditions.clone(), found)),
            }
            conditions.take_if(|_| may_leave(std::slice::from_ref(stmt)));
        }
    }
    let mut found = Vec::new();
    find(body, &[], Some(Vec::new()), &mut found);
    found
}

/// Whether some statements may jump out or fail.
pub fn may_leave(body: &[Stmt]) -> bool {
    jumps_out(body) || has_requirement(body)
}

impl<'a> Site<'a> {
    /// The access of one statement, taken by itself.
    pub fn of(stmt: &'a Stmt) -> Option<Self> {
        let (access, element, writes) = access_of(stmt)?;
        let offset = Poly::of(&access.offset);
        Some(Self { stmt, access, offset, element, writes, loops: Vec::new(), conditions: Some(Vec::new()) })
    }

    /// The size of the value. That of a pointer is an upper bound.
    pub fn bytes(&self) -> i128 {
        (self.element.bits() / 8).into()
    }

    /// Whether two are written alike.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.access.view == other.access.view && self.offset == other.offset && self.element == other.element
    }

    /// Whether the address reads a variable for which `test` holds.
    pub fn reads_any(&self, mut test: impl FnMut(Var) -> bool) -> bool {
        self.access.view.reads_any(&mut test) || self.offset.reads_any(test)
    }

    /// The bytes that it moves with each step of a counter, if that is always the same.
    pub fn stride(&self, counter: Var) -> Option<Poly> {
        Some(self.offset.linear_in(counter).filter(|_| !self.access.view.reads(counter))?.0)
    }

    /// For a site in the body of `it`: a test, made before the loop, of whether the site will be reached.
    pub fn reached(&self, it: &For, scope: &Scope) -> Option<Expr> {
        let own = visit::assigned(&it.body);
        let conditions = self.conditions.as_ref()?;
        if conditions.iter().any(|test| may_trap(test) || test.reads_any(|var| own.contains(&var))) {
            return None;
        }
        let (moving, mut fixed): (Vec<_>, Vec<_>) = conditions.iter().cloned().partition(|test| test.reads(it.counter));
        fixed.push(is_entered(it));
        if !moving.is_empty() {
            // The first and last iterations are the only witnesses that are tried.
            let (test, last) = (all_of(moving), (Poly::of(&it.end) - 1).expr());
            let [first, last] = [&it.start, &last].map(|value| substitute(&test, it.counter, value));
            let neither = scope.inside_loop(it).given(&first, false).given(&last, false);
            (it.step == 1 && !jumps_out(&it.body) && neither.decides(&test, false)).then_some(())?;
            fixed.push(first.with(Op::Or, &last));
        }
        fixed.retain(|test| !scope.decides(test, true));
        Some(all_of(fixed))
    }
}

/// The condition that all of some conditions hold.
pub fn all_of(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    simplify(&conditions.into_iter().fold(Expr::bool(true), |all, test| all.with(Op::And, &test)))
}

/// The condition that any of some conditions holds.
pub fn any_of(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    simplify(&conditions.into_iter().fold(Expr::bool(false), |any, test| any.with(Op::Or, &test)))
}

/// Where the pointers lead that a kernel sets itself. Any other is a view of its own.
#[derive(Clone)]
pub struct Regions {
    pointers: Rc<BTreeMap<Var, Region>>,
    /// The offsets at which the launch used each view. The guard lets two be one array if they had one and the same,
    /// and it moved with every loop around it.
    offsets: Rc<BTreeMap<Var, BTreeSet<Poly>>>,
}

impl Regions {
    /// For a launch as it was planned.
    pub fn of_launch(body: &[Stmt]) -> Self {
        let mut offsets: BTreeMap<Var, BTreeSet<Poly>> = BTreeMap::new();
        let mut revisited = BTreeSet::new();
        for site in sites(body) {
            let Some(view) = site.access.view.as_var() else { continue };
            offsets.entry(view).or_default().insert(site.offset.clone());
            revisited.extend(site.loops.iter().any(|it| !site.offset.reads(it.counter)).then_some(view));
        }
        offsets.retain(|view, _| !revisited.contains(view));
        Self { pointers: Rc::default(), offsets: Rc::new(offsets) }
    }

    /// These, and the pointers that `body` sets.
    pub fn with(&self, body: &[Stmt]) -> Self {
        let mut all = self.clone();
        visit::statements(body, &mut |stmt| {
            let (pointer, region) = match stmt {
                Stmt::Local(view, ..) => (*view, Region::Private(*view)),
                Stmt::Assign(var, value) if var.ty.scalar == Scalar::Ptr && value.as_int().is_none() => {
                    match value.as_load().map(|access| all.of(&access.view)) {
                        Some(Region::View(table)) => (*var, Region::Rows(table)),
                        _ => (*var, Region::Unknown),
                    }
                }
                _ => return,
            };
            match all.pointers.get(&pointer) {
                Some(known) if *known == region => {}
                known => {
                    let region = known.map_or(region, |_| Region::Unknown);
                    Rc::make_mut(&mut all.pointers).insert(pointer, region);
                }
            }
        });
        all
    }

    /// Where a pointer leads.
    pub fn of(&self, view: &Expr) -> Region {
        view.as_var().map_or(Region::Unknown, |var| self.pointers.get(&var).copied().unwrap_or(Region::View(var)))
    }

    /// Whether two accesses may touch the same memory, at any time.
    pub fn may_meet(&self, a: &Site, b: &Site) -> bool {
        match (self.of(&a.access.view), self.of(&b.access.view)) {
            (Region::Unknown, _) | (_, Region::Unknown) => true,
            (Region::View(first), Region::View(second)) if first != second => {
                let lone = |view: Var| self.offsets.get(&view).filter(|offsets| offsets.len() == 1);
                a.offset == b.offset && lone(first).is_some() && lone(first) == lone(second)
            }
            (first, second) => first == second,
        }
    }

    /// Whether two accesses may overlap while no variable of their addresses changes.
    pub fn may_overlap(&self, a: &Site, b: &Site) -> bool {
        let gap = (&a.offset - &b.offset).as_constant().filter(|_| a.access.view == b.access.view);
        self.may_meet(a, b) && gap.is_none_or(|gap| gap < b.bytes() && -gap < a.bytes())
    }

    /// Whether an access in the body of `it`, whose address is fixed, may overlap another in any iteration.
    pub fn may_overlap_in(&self, fixed: &Site, other: &Site, it: &For, scope: &Scope) -> bool {
        if !self.may_overlap(fixed, other) || fixed.access.view != other.access.view {
            return self.may_overlap(fixed, other);
        }
        let mut scope = scope.inside_loop(it);
        other.loops.iter().for_each(|inner| scope = scope.inside_loop(inner));
        let gap = &fixed.offset - &other.offset;
        scope.allows(&[&gap + (fixed.bytes() - 1), -gap + (other.bytes() - 1)])
    }
}
