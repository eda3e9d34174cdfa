//! The policy's decisions on models of two cards. No figure here is a measurement.
//!
//! The cards have their makers' peaks, and their own law for a kernel's speed, neither of which the policy knows.

use loopcast_drivers::Capacity;

use super::model::{Demands, Hardware, Shape};
use super::policy::{Entrant, Grant, Policy, Precedence, Verdict};

const LAUNCH_SECONDS: f64 = 1e-5;

struct Card {
    name: &'static str,
    units: u64,
    capacity: Capacity,
    /// Operations, branches and bytes in a second.
    peaks: [f64; 3],
    /// How much two kernels slow each other in ways that no count shows, as by sharing a cache.
    friction: f64,
}

const R9_290X: Card = Card {
    name: "a model of an R9 290X",
    units: 44,
    capacity: Capacity { groups: 40, items: 2560, registers: 64 << 10, local_bytes: 64 << 10 },
    peaks: [5.6e12, 2.8e12, 320e9],
    friction: 1.05,
};

const H100: Card = Card {
    name: "a model of an H100",
    units: 132,
    capacity: Capacity { groups: 32, items: 2048, registers: 64 << 10, local_bytes: 228 << 10 },
    peaks: [67e12, 7.4e12, 3350e9],
    friction: 1.05,
};

/// The milliseconds that it would take each unit at its peak, its groups, and each one's registers and local memory.
type Kernel = (&'static str, [f64; 3], u64, u64, u64);

const KERNELS: [Kernel; 8] = [
    ("arithmetic", [6.0, 0.5, 0.1], 40_000, 32, 0),
    ("tiles", [5.0, 0.2, 0.6], 4096, 128, 16 << 10),
    ("branches", [1.5, 5.0, 0.1], 40_000, 24, 0),
    ("copy", [0.1, 0.1, 6.0], 100_000, 16, 0),
    ("stencil", [1.0, 0.3, 5.0], 60_000, 32, 0),
    ("histogram", [0.6, 0.6, 4.0], 2048, 24, 8 << 10),
    ("balanced", [4.0, 1.0, 4.0], 30_000, 40, 4 << 10),
    ("narrow", [0.6, 0.2, 0.05], 16, 64, 0),
];

struct Running {
    id: u64,
    kernel: usize,
    shape: Shape,
    active: u64,
    /// The share of the whole kernel that its slice has left.
    left: f64,
}

struct Simulation<'a> {
    card: &'a Card,
    policy: Policy,
    now: f64,
    waiting: Vec<(u64, usize, Vec<Shape>)>,
    running: Vec<Running>,
    grants: Vec<(usize, f64, Grant)>,
    verdicts: Vec<Verdict>,
    ranks: u64,
}

fn plain(kernel: usize) -> Shape {
    let (_, _, groups, registers, local_bytes) = KERNELS[kernel];
    Shape { groups, items: 256, registers, local_bytes, is_elastic: false, thinning: 1, is_warm: true }
}

impl Card {
    fn hardware(&self) -> Hardware {
        Hardware::card(self.units, self.capacity)
    }

    /// Whole kernels in a second, with so many active groups and nothing beside them.
    fn rate(&self, kernel: usize, shape: &Shape, active: u64) -> f64 {
        let occupancy = (active * shape.items) as f64 / (self.units * self.capacity.items) as f64;
        let time = |(work, needed): (f64, f64)| work * 1e-3 * (1.0 + (needed / occupancy).powi(3)).cbrt();
        1.0 / KERNELS[kernel].1.into_iter().zip([0.18, 0.2, 0.35]).map(time).fold(0.0, f64::max)
            / f64::from(shape.thinning).powf(0.2)
    }

    fn seconds_alone(&self, kernel: usize) -> f64 {
        let (hardware, shape) = (self.hardware(), plain(kernel));
        LAUNCH_SECONDS + 1.0 / self.rate(kernel, &shape, hardware.active(&shape, hardware.resident(&shape, None)))
    }
}

impl<'a> Simulation<'a> {
    fn new(card: &'a Card) -> Self {
        let (waiting, running, grants, verdicts) = Default::default();
        Self { card, policy: Policy::new(card.hardware()), now: 0.0, waiting, running, grants, verdicts, ranks: 0 }
    }

    fn enter(&mut self, kernel: usize, is_urgent: bool) -> u64 {
        let ((name, work, ..), shape) = (KERNELS[kernel], plain(kernel));
        let [arithmetic, branches, bytes] = [0, 1, 2].map(|unit| work[unit] * 1e-3 * self.card.peaks[unit]);
        let (elastic, mut shapes) = (Shape { is_elastic: true, ..shape }, vec![shape]);
        if self.policy.wants_shapes(kernel as u64) {
            let thin = Shape {
                groups: 4 * shape.groups,
                items: 64,
                local_bytes: shape.local_bytes / 2,
                thinning: 2,
                ..elastic
            };
            shapes.extend([elastic].into_iter().chain((name == "tiles").then_some(thin)));
        }
        let demands = Demands { arithmetic, branches, bytes, ..Demands::default() };
        let entrant = Entrant { key: kernel as u64, label: name.into(), size: 1.0, demands, shapes: shapes.clone() };
        self.ranks += 1;
        let id = self.policy.enter(entrant, Precedence { rank: self.ranks, is_urgent, expects_rivals: false });
        self.waiting.push((id, kernel, shapes));
        id
    }

    /// Starts all that may start, and goes on until a slice ends. Says whether one did.
    fn step(&mut self) -> bool {
        let hardware = self.card.hardware();
        for &(id, kernel, ref shapes) in self.waiting.iter().chain(&self.waiting) {
            let is_running = self.running.iter().any(|it| it.id == id);
            let Some(grant) = (!is_running).then(|| self.policy.grant(id, self.now)).flatten() else { continue };
            let (shape, groups) = (shapes[grant.shape], grant.groups.end - grant.groups.start);
            let width = grant.width.filter(|_| shape.is_elastic).unwrap_or(u64::MAX);
            let active = hardware.active(&shape, hardware.resident(&shape, None)).min(groups).min(width);
            let left = groups as f64 / shape.groups as f64 + LAUNCH_SECONDS * self.card.rate(kernel, &shape, active);
            self.running.push(Running { id, kernel, shape, active, left });
            self.grants.push((kernel, self.now, grant));
        }
        let Capacity { groups, items, registers, local_bytes } = self.card.capacity;
        let taken = |need: fn(&Shape) -> u64| {
            self.running.iter().map(|it| it.active.div_ceil(self.card.units) * need(&it.shape)).sum::<u64>()
        };
        assert!(taken(|_| 1) <= groups && taken(|it| it.items) <= items && taken(|it| it.local_bytes) <= local_bytes);
        assert!(taken(|it| it.items * it.registers) <= registers);

        let rates: Vec<_> = self.running.iter().map(|it| self.card.rate(it.kernel, &it.shape, it.active)).collect();
        let asked = |unit: usize| {
            self.running.iter().zip(&rates).map(|(it, rate)| rate * 1e-3 * KERNELS[it.kernel].1[unit]).sum::<f64>()
        };
        let slowdown = (0..3).map(asked).fold(1.0, f64::max) * if rates.len() > 1 { self.card.friction } else { 1.0 };
        let Some(seconds) =
            self.running.iter().zip(&rates).map(|(it, rate)| it.left * slowdown / rate).reduce(f64::min)
        else {
            return false;
        };
        self.now += seconds;
        self.running.iter_mut().zip(rates).for_each(|(it, rate)| it.left -= seconds * rate / slowdown);
        self.running.extract_if(.., |it| it.left < 1e-12).for_each(|it| self.policy.end_slice(it.id, self.now));
        self.waiting.retain(|(id, ..)| self.policy.has(*id));
        self.verdicts.extend(self.policy.closed_verdicts());
        true
    }

    /// How many times faster than one after the other some kernels are.
    fn gain(&mut self, kernels: &[usize]) -> f64 {
        let start = self.now;
        kernels.iter().for_each(|kernel| _ = self.enter(*kernel, false));
        while self.step() {}
        assert!(self.waiting.is_empty());
        kernels.iter().map(|kernel| self.card.seconds_alone(*kernel)).sum::<f64>() / (self.now - start)
    }

    /// The gains of all ordered pairs, after so many rounds of them.
    fn all_pairs(&mut self, rounds: usize) -> Vec<([&'static str; 2], f64)> {
        let pairs = || (0..8).flat_map(|a| (0..8).map(move |b| [a, b])).filter(|[a, b]| a != b);
        (0..rounds).flat_map(|_| pairs()).for_each(|pair| _ = self.gain(&pair));
        self.verdicts.clear();
        pairs().map(|pair| (pair.map(|kernel| KERNELS[kernel].0), self.gain(&pair))).collect()
    }
}

#[test]
fn kernels_that_need_different_units_run_together_and_those_that_would_fight_do_not() {
    for card in [R9_290X, H100] {
        let mut simulation = Simulation::new(&card);
        let gains = simulation.all_pairs(4);
        let verdict = |pair| simulation.verdicts.iter().find(|it| it.labels == pair).unwrap().resident.is_some();
        let gain = |pair| gains.iter().find(|(names, _)| *names == pair).unwrap().1;
        for pair in [["arithmetic", "copy"], ["stencil", "branches"], ["copy", "tiles"], ["narrow", "arithmetic"]] {
            assert!(verdict(pair) && gain(pair) > 1.15, "{}: {pair:?} gains {}", card.name, gain(pair));
        }
        for pair in [["copy", "stencil"], ["arithmetic", "tiles"], ["histogram", "copy"]] {
            assert!(!verdict(pair), "{}: {pair:?}", card.name);
        }
        assert!(gains.iter().all(|(_, gain)| *gain > 0.95), "{}: {gains:?}", card.name);
        let mut errors: Vec<_> =
            simulation.verdicts.iter().map(|it| (it.predicted_seconds / it.measured_seconds - 1.0).abs()).collect();
        errors.sort_by(f64::total_cmp);
        assert!(errors.len() == 56 && errors[28] < 0.2, "{}: {errors:?}", card.name);
        let (mean, best) =
            gains.iter().fold((1.0, 0.0), |(mean, best), it| (mean * it.1.powf(1.0 / 56.0), it.1.max(best)));
        println!("{}: mean {mean:.2}, best {best:.2}, median error {:.2}", card.name, errors[28]);
    }
}

#[test]
fn measurements_part_the_pairs_that_the_model_got_wrong() {
    let mut simulation = Simulation::new(&Card { friction: 2.5, ..H100 });
    simulation.all_pairs(2);
    assert!(simulation.grants.iter().any(|(.., grant)| grant.reason == "paired"));
    // It tries a pair again now and then.
    let rounds: Vec<_> = (0..50).map(|_| simulation.all_pairs(0)).collect();
    for (pair, (names, _)) in rounds[0].iter().enumerate() {
        let gain = rounds.len() as f64 / rounds.iter().map(|round| round[pair].1.recip()).sum::<f64>();
        assert!(gain > 0.95, "{names:?}: {gain}");
    }
}

#[test]
fn the_oldest_launch_runs_and_takes_the_partner_that_suits_it_best() {
    let mut simulation = Simulation::new(&H100);
    simulation.all_pairs(3);
    simulation.grants.clear();
    simulation.gain(&[3, 4, 5, 0]);
    let first: Vec<_> =
        simulation.grants[..2].iter().map(|(kernel, _, grant)| (KERNELS[*kernel].0, grant.reason)).collect();
    assert_eq!(first, [("copy", "paired"), ("arithmetic", "paired")]);
    assert!(simulation.grants[..2].iter().all(|(.., grant)| grant.width.unwrap() < grant.groups.end / 4));
}

#[test]
fn an_urgent_launch_waits_for_one_slice_and_a_stream_of_them_starves_nobody() {
    for card in [R9_290X, H100] {
        let mut simulation = Simulation::new(&card);
        simulation.all_pairs(3);
        let ordinary = [0, 3, 4].map(|kernel| simulation.enter(kernel, false));
        simulation.step();
        for _ in 0..200 {
            let (seen, urgent) = (simulation.grants.len(), simulation.enter(7, true));
            while simulation.policy.has(urgent) {
                simulation.step();
            }
            assert!(simulation.grants[seen..].iter().position(|(.., grant)| grant.reason == "urgent").unwrap() <= 1);
        }
        assert!(!ordinary.iter().any(|id| simulation.policy.has(*id)), "{}", card.name);
    }
}
