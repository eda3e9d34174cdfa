//! The loads and stores of a launch, and how they bear on each other within an iteration.

use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{For, Scalar, Stmt, Var};

use super::Writer;
use crate::Refusal;
use crate::trace::{FOLLOWS_POINTERS, View};

const UNTANGLED: &str = "it reads back, or writes again, what it has written elsewhere in the same iteration";

/// Some bytes of an allocation, for each value of the counters.
#[derive(Clone, PartialEq)]
pub struct Place {
    pub allocation: usize,
    pub origin: i64,
    pub offset: Poly,
    pub ty: Scalar,
}

/// One load or store of an allocation.
pub struct Site {
    pub place: Place,
    /// The loops around it, from the outermost, by their numbers.
    pub loops: Vec<usize>,
    /// For a store, its group. For a load, the group whose value it must take, if that has stored one.
    pub group: Option<usize>,
    pub writes: bool,
}

/// The stores to one place. The last that runs gives the value.
pub struct Group {
    pub place: Place,
    /// The loops around the first of them.
    pub loops: Vec<usize>,
    /// Those whose counters are in the address.
    pub address_loops: Vec<usize>,
    /// Its sites, by their numbers.
    members: Vec<usize>,
}

/// Loops and sites are numbered in the order that they start.
pub struct Sites<'a> {
    /// `None` for one that is not counted.
    pub loops: Vec<Option<&'a For>>,
    pub sites: Vec<Site>,
    pub groups: Vec<Group>,
}

/// The view of the allocation that a statement loads or stores, if it does.
pub fn allocation_access(writer: &Writer, stmt: &Stmt) -> Option<Result<(Place, bool), Refusal>> {
    let (access, ty, writes) = match stmt {
        Stmt::Store(access, value) => (access, value.scalar(), true),
        Stmt::Assign(_, value) => (value.as_load()?, value.scalar(), false),
        _ => return None,
    };
    match access.view.as_var().and_then(|view| writer.views.get(&view)) {
        Some(View::Table { .. }) => None,
        Some(&View::Allocation { number, origin, .. }) if ty != Scalar::Ptr => {
            Some(Ok((Place { allocation: number, origin, offset: Poly::of(&access.offset), ty }, writes)))
        }
        _ => Some(Err(FOLLOWS_POINTERS.into())),
    }
}

impl Place {
    pub fn size(&self) -> i128 {
        (self.ty.bits() / 8).into()
    }
}

impl Group {
    /// Whether each store's loops begin with those of its address, so that it stays at one address until they go on.
    pub fn stays_put(&self) -> bool {
        self.loops.starts_with(&self.address_loops)
    }
}

impl<'a> Sites<'a> {
    pub fn new(writer: &Writer<'a>) -> Result<Self, Refusal> {
        let mut all = Self { loops: Vec::new(), sites: Vec::new(), groups: Vec::new() };
        all.find(writer, &writer.nest.function.body, &[])?;
        for (number, group) in all.groups.iter().enumerate() {
            let earlier = all.groups[..number].iter().flat_map(|other| &other.members);
            if earlier.into_iter().any(|&store| all.may_meet(writer, store, group) && !all.is_before(store, group)) {
                return Err(UNTANGLED.into());
            }
        }
        for load in (0..all.sites.len()).filter(|&site| !all.sites[site].writes).collect::<Vec<_>>() {
            let is_seen =
                |(_, group): &(usize, &Group)| all.may_meet(writer, load, group) && !all.is_before(load, group);
            let seen: Vec<_> = all.groups.iter().enumerate().filter(is_seen).collect();
            all.sites[load].group = match seen[..] {
                [] => None,
                [(number, group)] if group.place == all.sites[load].place && all.is_inside(load, group) => Some(number),
                _ => return Err(UNTANGLED.into()),
            };
        }
        Ok(all)
    }

    fn find(&mut self, writer: &Writer, body: &'a [Stmt], loops: &[usize]) -> Result<(), Refusal> {
        for stmt in body {
            if let Some((place, writes)) = allocation_access(writer, stmt).transpose()? {
                let group = writes.then(|| self.join(&place, loops));
                self.sites.push(Site { place, loops: loops.to_vec(), group, writes });
            }
            let mut loops = loops.to_vec();
            if let Stmt::For(_) | Stmt::Loop(..) = stmt {
                loops.push(self.loops.len());
                self.loops.push(if let Stmt::For(it) = stmt { Some(it) } else { None });
            }
            stmt.bodies().into_iter().try_for_each(|inner| self.find(writer, inner, &loops))?;
        }
        Ok(())
    }

    /// Puts the next site, which is a store, in its group.
    fn join(&mut self, place: &Place, loops: &[usize]) -> usize {
        let in_address = |looped: &usize| self.counter(*looped).is_some_and(|counter| place.offset.reads(counter));
        let address_loops: Vec<_> = loops.iter().copied().filter(in_address).collect();
        let is_own = |group: &Group| group.place == *place && group.address_loops == address_loops;
        let number = self.groups.iter().position(is_own).unwrap_or(self.groups.len());
        if number == self.groups.len() {
            self.groups.push(Group { place: place.clone(), loops: loops.to_vec(), address_loops, members: Vec::new() });
        }
        self.groups[number].members.push(self.sites.len());
        number
    }

    pub fn counter(&self, looped: usize) -> Option<Var> {
        self.loops[looped].map(|it| it.counter)
    }

    pub fn is_independent(&self, looped: usize) -> bool {
        self.loops[looped].is_some_and(|it| it.launch.is_some())
    }

    fn is_inside(&self, site: usize, group: &Group) -> bool {
        group.address_loops.iter().all(|looped| self.sites[site].loops.contains(looped))
    }

    /// Whether a site may touch bytes that a group stores. The launch's guard has kept different pointers apart, and the
    /// loops of an address are independent.
    fn may_meet(&self, writer: &Writer, site: usize, group: &Group) -> bool {
        let (a, b) = (&self.sites[site].place, &group.place);
        // Another loop in between may bring the counters round to the other address.
        let is_steady = self.is_inside(site, group) && group.stays_put();
        let gap = || writer.evaluate(&(&a.offset - &b.offset).expr()).filter(|_| is_steady);
        (a.allocation, a.origin) == (b.allocation, b.origin)
            && gap().is_none_or(|gap| -a.size() < gap && gap < b.size())
    }

    /// Whether a site always runs before any store of a group that it may meet.
    fn is_before(&self, site: usize, group: &Group) -> bool {
        group.members.iter().all(|&store| {
            let mut shared = self.sites[site].loops.iter().filter(|looped| self.sites[store].loops.contains(looped));
            site < store && shared.all(|&looped| self.is_independent(looped))
        })
    }
}
