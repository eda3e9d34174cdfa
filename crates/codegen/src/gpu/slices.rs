//! Slicing: any run of a kernel's groups can be started by itself, and a program can be made for smaller groups.

use std::ops::Range;

use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Scalar, Stmt, Var, visit};

use super::builder::{Builder, GROUP_ITEMS, Stage};
use super::{Argument, Profile};

/// Groups are not made smaller than this, nor is their local memory.
const LEAST_ITEMS: u32 = 16;
const LEAST_LOCAL_BYTES: u32 = 1024;

/// How a program's kernels share a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    /// A group may have this many times fewer work-items, and less local memory. Tiles shrink with it.
    pub thinning: u32,
    /// Whether one group can do the work of several.
    pub is_elastic: bool,
}

impl Form {
    /// For a device that runs nothing else.
    pub const PLAIN: Self = Self { thinning: 1, is_elastic: false };

    /// The part of a device that a group may have.
    pub(super) fn limits(self, device: &Profile) -> Profile {
        let thinned = |all: u32, least: u32| (all / self.thinning.max(1)).max(least).min(all);
        let group_items = thinned(device.group_items.min(GROUP_ITEMS), LEAST_ITEMS);
        Profile { group_items, local_bytes: thinned(device.local_bytes, LEAST_LOCAL_BYTES), ..device.clone() }
    }
}

/// What a kernel is told of the dispatch that it is in.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// The number of its first group along an axis. An elastic kernel numbers all groups along the first.
    First(usize),
    /// The groups whose work it does, and those that it has for that.
    Count,
    Width,
}

#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Fixed(Argument),
    Mark(Mark, Scalar),
}

/// All the groups of one kernel in one call. They are numbered in one run, in which the first axis changes fastest.
#[derive(Clone, Debug)]
pub struct Grid {
    pub(super) groups: [u64; 3],
    /// The work-items of a group along each axis.
    pub items: [u32; 3],
    /// The most groups of one dispatch.
    pub(super) extent: [u64; 3],
    /// Whether it can be stretched.
    pub is_elastic: bool,
    pub(super) parameters: Vec<Parameter>,
}

/// One start of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// The groups along each axis.
    pub groups: [u32; 3],
    /// Its arguments.
    pub arguments: Vec<Argument>,
}

impl Grid {
    /// How many groups it has.
    pub fn count(&self) -> u64 {
        self.groups.iter().product()
    }

    /// The dispatches that do the work of some groups. If it is elastic, at most `width` groups share that among them.
    pub fn slice(&self, mut groups: Range<u64>, width: u64) -> impl Iterator<Item = Dispatch> {
        std::iter::from_fn(move || {
            let (start, left) = (groups.start, groups.end.checked_sub(groups.start).filter(|left| *left > 0)?);
            let (first, sides) = match self.is_elastic {
                true => ([start, 0, 0], [left.min(width.max(1)).min(self.extent[0]), 1, 1]),
                false => self.next_box(start, left),
            };
            let count = if self.is_elastic { left } else { sides.iter().product() };
            groups.start += count;
            let argument = |parameter: &Parameter| match *parameter {
                Parameter::Fixed(argument) => argument,
                Parameter::Mark(Mark::First(axis), ty) => Argument::of(first[axis], ty),
                Parameter::Mark(Mark::Count, ty) => Argument::of(count, ty),
                Parameter::Mark(Mark::Width, ty) => Argument::of(sides[0], ty),
            };
            Some(Dispatch {
                groups: sides.map(|it| it as u32),
                arguments: self.parameters.iter().map(argument).collect(),
            })
        })
    }

    /// The corner and the sides of the largest box of at most so many groups in a run.
    fn next_box(&self, start: u64, most: u64) -> ([u64; 3], [u64; 3]) {
        let [x, y, _] = self.groups;
        let (first, mut sides, mut each) = ([start % x, start / x % y, start / (x * y)], [1; 3], 1);
        for axis in 0..3 {
            sides[axis] = (self.groups[axis] - first[axis]).min(self.extent[axis]).min(most / each);
            each *= sides[axis];
            if sides[axis] < self.groups[axis] {
                break;
            }
        }
        (first, sides)
    }

    /// How many dispatches all of it takes.
    pub(super) fn dispatches(&self) -> u64 {
        let too_long = (0..3).find(|&axis| self.groups[axis] > self.extent[axis]).filter(|_| !self.is_elastic);
        too_long.map_or(1, |axis| {
            self.groups[axis].div_ceil(self.extent[axis]) * self.groups[axis + 1..].iter().product::<u64>()
        })
    }
}

/// Has a kernel number its groups from wherever its dispatch starts. Gives the parameters that this takes.
pub(super) fn from_any_group(builder: &mut Builder, stage: &mut Stage) -> Vec<(Var, Mark)> {
    let (read, mut marks) = (visit::read(&stage.body), Vec::new());
    for (axis, id) in builder.group.into_iter().enumerate().filter(|(_, id)| read.contains(id)) {
        let [first, group] = [0; 2].map(|_| builder.cx.function.var_like(id, Scalar::Index));
        visit::replace(&mut stage.body, &mut |node| (node.as_var() == Some(id)).then(|| group.into()));
        stage.body.insert(0, Stmt::Assign(group, (Poly::from(first) + id).expr()));
        marks.push((first, Mark::First(axis)));
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_starts_each_of_its_groups_once_and_within_the_limits() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [groups, extent] = [6, 8].map(|most| [0; 3].map(|_| random.u64(1..most)));
            let parameters = (0..3).map(|axis| Parameter::Mark(Mark::First(axis), Scalar::I64)).collect();
            let grid = Grid { groups, items: [1; 3], extent, is_elastic: false, parameters };
            assert_eq!(grid.slice(0..grid.count(), 1).count() as u64, grid.dispatches());
            let (start, mut started) = (random.u64(..grid.count()), Vec::new());
            let wanted = start..random.u64(start..=grid.count());
            for Dispatch { groups: sides, arguments } in grid.slice(wanted.clone(), 1) {
                let along = |axis: usize| {
                    let Argument::Long(first) = arguments[axis] else { panic!("{arguments:?}") };
                    assert!(u64::from(sides[axis]) <= extent[axis]);
                    first..first + u64::from(sides[axis])
                };
                let rows = along(2).flat_map(|z| along(1).map(move |y| (z * groups[1] + y) * groups[0]));
                started.extend(rows.flat_map(|row| along(0).map(move |x| row + x)));
            }
            assert_eq!(started, Vec::from_iter(wanted));
        }
    }
}
