//! How fast a kernel runs on a part of a device, and beside another.
//!
//! A device has three kinds of unit. Each takes so many work-items to fill, and a kernel's further work-items gain it nothing.
//! So two kernels can both run near full speed, if each has enough work-items for its own busiest unit and they do not
//! ask more of any unit than it has.

use std::array::from_fn;

use loopcast_drivers::{Capacity, Description};

/// The kinds of unit.
pub const UNITS: [&str; 3] = ["arithmetic", "branch", "memory"];
pub type ByUnit = [f64; 3];

/// What a core, or a card's compute unit, gets through in a second: operations, branches and bytes. Only their ratios
/// matter much, since each kernel's time is measured.
const CORE_PEAKS: ByUnit = [4e10, 8e9, 1.2e10];
const CARD_PEAKS: ByUnit = [2e11, 6e10, 1.5e10];
/// The cores that use up the memory's bandwidth.
const CORES_TO_FILL_MEMORY: f64 = 6.0;
/// The share of a card's work-items that hides the latency of each unit.
const CARD_FILLING: ByUnit = [0.25, 0.25, 0.5];
/// What an access at a random place fetches.
const GATHER_BYTES: f64 = 32.0;
/// The share of a measured time that the busiest unit is taken to explain. The rest is waiting that more work-items hide.
const LEAST_EXPLAINED: f64 = 0.7;
const MOST_EXPLAINED: f64 = 0.95;

/// A device, as the model sees it.
#[derive(Clone, Debug)]
pub struct Hardware {
    pub units: u64,
    pub capacity: Capacity,
    peaks: ByUnit,
    filling: ByUnit,
}

/// What a whole launch does, as counted from its IR and its footprints.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demands {
    pub arithmetic: f64,
    pub branches: f64,
    pub gathers: f64,
    pub bytes: f64,
    /// Whether all but the bytes depend on the data.
    pub are_guessed: bool,
}

/// One way to run a launch's main kernel.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub groups: u64,
    /// What each group takes.
    pub items: u64,
    pub registers: u64,
    pub local_bytes: u64,
    /// Whether it can keep to any number of active groups.
    pub is_elastic: bool,
    /// How many times smaller its groups may be than usual. Shapes that agree in this number their groups alike.
    pub thinning: u32,
    /// Whether it has run before. A first run may include the driver's compiler.
    pub is_warm: bool,
}

/// How a launch runs alone.
#[derive(Clone, Copy, Debug)]
pub struct Character {
    pub seconds: f64,
    /// The share of that time for which each unit is busy.
    pub busy: ByUnit,
    /// The share of the device's work-items that it has.
    occupancy: f64,
}

impl Character {
    pub fn busiest_unit(&self) -> usize {
        (0..3).max_by(|a, b| self.busy[*a].total_cmp(&self.busy[*b])).unwrap_or(0)
    }
}

impl Shape {
    /// So many pieces of work, each for one core.
    pub fn on_cores(groups: u64) -> Self {
        Self { groups, items: 1, registers: 0, local_bytes: 0, is_elastic: true, thinning: 1, is_warm: true }
    }
}

impl Hardware {
    /// All cores are one compute unit, which has room for a group on each.
    pub fn cores(count: u64) -> Self {
        let (cores, memory_cores) = (count as f64, CORES_TO_FILL_MEMORY.min(count as f64));
        Self {
            units: 1,
            capacity: Capacity { groups: count, items: count, registers: u64::MAX, local_bytes: u64::MAX },
            peaks: from_fn(|unit| CORE_PEAKS[unit] * [cores, cores, memory_cores][unit]),
            filling: [1.0, 1.0, memory_cores / cores],
        }
    }

    pub fn card(units: u64, capacity: Capacity) -> Self {
        Self { units, capacity, peaks: CARD_PEAKS.map(|peak| peak * units as f64), filling: CARD_FILLING }
    }

    pub fn of(Description { profile, capacity, .. }: &Description) -> Self {
        let units = profile.compute_units.max(1).into();
        if profile.is_cpu { Self::cores(units) } else { Self::card(units, *capacity) }
    }

    /// The groups of a shape that are active on a compute unit, beside so many of another.
    pub fn resident(&self, shape: &Shape, beside: Option<(&Shape, u64)>) -> u64 {
        let needs = |it: &Shape| [1, it.items, it.items * it.registers, it.local_bytes];
        let (Capacity { groups, items, registers, local_bytes }, own) = (self.capacity, needs(shape));
        let taken = beside.map_or([0; 4], |(other, count)| needs(other).map(|each| each * count));
        let fit = |(resource, all): (usize, u64)| all.saturating_sub(taken[resource]).checked_div(own[resource]);
        let most = [groups, items, registers, local_bytes].into_iter().enumerate().filter_map(fit).min().unwrap_or(0);
        most.min(shape.groups.div_ceil(self.units)).max(beside.is_none().into())
    }

    /// Those on the whole device.
    pub fn active(&self, shape: &Shape, resident: u64) -> u64 {
        shape.groups.min(resident * self.units)
    }

    fn occupancy(&self, shape: &Shape, resident: u64) -> f64 {
        (self.active(shape, resident) * shape.items) as f64 / (self.units * self.capacity.items) as f64
    }

    /// The time that the busiest unit takes for some work, which is given in time at each unit's peak.
    fn bound(&self, work: ByUnit, occupancy: f64) -> f64 {
        (0..3).map(|unit| work[unit] / (occupancy / self.filling[unit]).min(1.0)).fold(f64::MIN_POSITIVE, f64::max)
    }

    /// The counts say which units a launch uses most. Its time, if that has been measured, says how much.
    pub fn character(&self, demands: &Demands, plain: &Shape, seconds: Option<f64>) -> Character {
        let Demands { arithmetic, branches, gathers, bytes, are_guessed } = *demands;
        let occupancy = self.occupancy(plain, self.resident(plain, None));
        let at_peak = |counts: ByUnit| from_fn(|unit| counts[unit] / self.peaks[unit]);
        let mut work: ByUnit = at_peak([arithmetic.max(1.0), branches, gathers * GATHER_BYTES]);
        if let Some(seconds) = seconds.filter(|_| are_guessed) {
            let trips = (LEAST_EXPLAINED * seconds / self.bound(work, occupancy)).max(1.0);
            work = work.map(|time| time * trips);
        }
        work[2] = work[2].max(bytes / self.peaks[2]);
        let bound = self.bound(work, occupancy);
        let seconds = seconds.unwrap_or(bound / LEAST_EXPLAINED).max(1e-9);
        let explained = (bound / seconds).clamp(LEAST_EXPLAINED, MOST_EXPLAINED);
        Character { seconds, busy: work.map(|time| time / bound * explained), occupancy }
    }

    /// Its speed with so many groups on each compute unit and nothing beside it, where its usual speed is 1.
    pub fn speed(&self, character: &Character, shape: &Shape, resident: u64) -> f64 {
        let (occupancy, explained) = (self.occupancy(shape, resident), self.bound(character.busy, character.occupancy));
        let time = self.bound(character.busy, occupancy) + (1.0 - explained) * character.occupancy / occupancy;
        // Smaller groups share fewer loads.
        1.0 / time.max(1.0) / (1.0 + 0.1 * f64::from(shape.thinning.ilog2()))
    }
}

/// The speeds of two kernels together, given those that each would have on its part of the device alone.
pub fn contending(characters: [&Character; 2], speeds: [f64; 2]) -> [f64; 2] {
    let asked = |unit: usize| (0..2).map(|side| speeds[side] * characters[side].busy[unit]).sum::<f64>();
    // No unit does more for two than the model lets it do for one.
    let most = |unit: usize| characters[0].busy[unit].max(characters[1].busy[unit]).max(LEAST_EXPLAINED);
    let slowdown = (0..3).map(|unit| asked(unit) / most(unit)).fold(1.0, f64::max);
    speeds.map(|speed| speed / slowdown)
}
