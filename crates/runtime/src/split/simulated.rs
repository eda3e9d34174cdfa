//! The balance and the ledger on members whose speeds are simulated.

use std::ops::Range;

use super::balance::{Balance, Start};
use super::ledger::{Ledger, Took};

const TRIPS: u64 = 10_000;

/// A launch that one member of speed 1 does in a second.
#[derive(Clone)]
struct Scene {
    speeds: Vec<f64>,
    latencies: Vec<f64>,
    /// The share of the work that is in the first so much of the range.
    work: fn(f64) -> f64,
    /// To move all data, if it stays with the members.
    moving_seconds: f64,
    /// How much slower each is beside the others.
    crowding: f64,
    /// Whether they take cores from each other, so that all parts take about 1.25 s, however they are cut.
    shares_cores: bool,
    key: u64,
}

struct Simulation {
    balance: Balance,
    owners: Vec<usize>,
    noise: fastrand::Rng,
    /// The iterations that have changed hands.
    moved: u64,
}

fn scene(speeds: &[f64]) -> Scene {
    Scene {
        speeds: speeds.into(),
        latencies: vec![2e-4; speeds.len()],
        work: |x| x,
        moving_seconds: 0.0,
        crowding: 1.0,
        shares_cores: false,
        key: 0,
    }
}

/// Nine tenths of the work are in a fifth of the range.
fn lump(at: f64, x: f64) -> f64 {
    0.1 * x + 0.9 * ((x - at) * 5.0).clamp(0.0, 1.0)
}

impl Simulation {
    fn new(members: usize) -> Self {
        Self {
            balance: Balance::new(members),
            owners: vec![0; TRIPS as usize],
            noise: fastrand::Rng::with_seed(1),
            moved: 0,
        }
    }

    fn took(&mut self, scene: &Scene, member: usize, part: &Range<u64>, crowding: f64) -> Took {
        let owners = &mut self.owners[part.start as usize..part.end as usize];
        let moved = owners.iter().filter(|owner| **owner != member).count() as u64;
        owners.fill(member);
        self.moved += moved;
        let work = (scene.work)(part.end as f64 / TRIPS as f64) - (scene.work)(part.start as f64 / TRIPS as f64);
        let computing = work / scene.speeds[member] * crowding * (1.0 + 0.02 * self.noise.f64());
        let moving_seconds = scene.moving_seconds * moved as f64 / TRIPS as f64;
        Took { seconds: scene.latencies[member] + computing + moving_seconds, moving_seconds }
    }

    /// Gives its time.
    fn launch(&mut self, scene: &Scene) -> f64 {
        let is_away = self.owners.iter().any(|owner| *owner != 0);
        let start = Start {
            key: scene.key,
            is_uneven: (scene.work)(0.25) != 0.25,
            size: 1.0,
            moving_seconds: Some(scene.moving_seconds),
            is_tied: is_away && scene.moving_seconds > 0.0,
        };
        let (order, members) = (self.balance.order(start), scene.speeds.len());
        let crowding = if order.only_member().is_some() { 1.0 } else { scene.crowding };
        let (mut ledger, mut running, mut now, mut done) = (Ledger::new(TRIPS, &order, members), Vec::new(), 0.0, 0);
        let mut free = Vec::from_iter(0..members);
        loop {
            for (member, part) in
                Vec::from_iter(free.drain(..).filter_map(|member| Some((member, ledger.take(member)?))))
            {
                let is_contended = scene.shares_cores && order.is_fixed && order.only_member().is_none();
                let stretch = (1.1 + 0.3 * self.noise.f64()) * scene.speeds[member] / order.shares[member];
                let took = self.took(scene, member, &part, if is_contended { stretch } else { crowding });
                running.push((now + took.seconds, member, part, took));
            }
            running.sort_by(|a, b| b.0.total_cmp(&a.0));
            let Some((end, member, part, took)) = running.pop() else {
                if ledger.is_empty() {
                    break;
                }
                free.extend(0..members);
                continue;
            };
            ledger.finish(member, &part, Some(took));
            (now, done, free) = (end, done + part.end - part.start, vec![member]);
        }
        assert_eq!(done, TRIPS);
        self.balance.record(start, order.is_fixed, Some(&ledger.measured(members, now)));
        now
    }

    /// The speed of each of some launches, as a share of the sum of the members' speeds.
    fn efficiencies(&mut self, scene: &Scene, count: usize) -> Vec<f64> {
        (0..count).map(|_| 1.0 / self.launch(scene) / scene.speeds.iter().sum::<f64>()).collect()
    }

    fn total(&mut self, scene: &Scene, count: usize) -> f64 {
        (0..count).map(|_| self.launch(scene)).sum()
    }
}

#[test]
fn shares_follow_the_speeds_within_five_launches_and_again_after_they_swap() {
    for moving_seconds in [0.0, 0.5] {
        let mut simulation = Simulation::new(2);
        for speeds in [[3.0, 1.0], [1.0, 3.0], [3.0, 1.0]] {
            let found = simulation.efficiencies(&Scene { moving_seconds, ..scene(&speeds) }, 20);
            assert!(
                found[..5].iter().any(|it| *it > 0.9) && found[5..].iter().sum::<f64>() > 0.9 * 15.0,
                "{speeds:?}, {moving_seconds}: {found:?}"
            );
        }
    }
}

#[test]
fn the_first_launch_evens_out_uneven_iterations_and_later_ones_keep_that() {
    let lumps: [fn(f64) -> f64; 3] = [|x| lump(0.1, x), |x| lump(0.4, x), |x| x * x];
    for (work, speeds) in
        lumps.into_iter().flat_map(|work| [&[1.0, 1.0][..], &[1.0, 3.0], &[2.0, 1.0, 4.0]].map(|it| (work, it)))
    {
        let found = Simulation::new(speeds.len()).efficiencies(&Scene { work, ..scene(speeds) }, 40);
        assert!(found[0] > 0.85 && found.iter().sum::<f64>() > 0.85 * 40.0, "{speeds:?}: {found:?}");
    }
}

#[test]
fn work_that_shifts_from_launch_to_launch_is_shared_out_as_it_runs() {
    let mut simulation = Simulation::new(2);
    let works: [fn(f64) -> f64; 3] = [|x| lump(0.1, x), |x| lump(0.7, x), |x| lump(0.35, x)];
    let total: f64 =
        works.into_iter().cycle().take(200).map(|work| simulation.launch(&Scene { work, ..scene(&[1.0, 1.0]) })).sum();
    assert!(total < 200.0 * 0.5 / 0.85, "{total}");
}

#[test]
fn loops_over_the_same_data_keep_to_the_same_cuts() {
    let loops =
        [(0, [1.0, 4.0]), (1, [3.0, 3.0])].map(|(key, speeds)| Scene { key, moving_seconds: 3.0, ..scene(&speeds) });
    let mut simulation = Simulation::new(2);
    loops.iter().cycle().take(60).for_each(|scene| _ = simulation.launch(scene));
    let (mut total, mut moves) = (0.0, 0);
    for scene in loops.iter().cycle().take(200) {
        total += simulation.launch(scene);
        moves += u64::from(std::mem::take(&mut simulation.moved) > 0);
    }
    // The first count is of the launches before, and a trial moves data there and back.
    assert!(moves <= 3 && total < 100.0 * 0.5, "{moves} moves, in {total}");
}

#[test]
fn a_useless_device_gets_nothing_and_costs_under_a_twentieth() {
    let sluggish = Scene { latencies: vec![1e-3, 2.0], ..scene(&[1.0, 10.0]) };
    let crowded = Scene { crowding: 2.5, ..scene(&[1.0, 0.7]) };
    for scene in
        [scene(&[1.0, 0.01]), scene(&[1.0, 0.001]), sluggish, Scene { shares_cores: true, ..crowded.clone() }, crowded]
    {
        let mut simulation = Simulation::new(2);
        let total = simulation.total(&scene, 300);
        assert!(total < 300.0 * 1.05 && simulation.balance.only_member() == Some(0), "{:?}: {total}", scene.speeds);
    }
}

#[test]
fn a_device_that_has_become_fast_is_found_again() {
    let mut simulation = Simulation::new(2);
    simulation.total(&scene(&[1.0, 0.001]), 20);
    simulation.total(&scene(&[1.0, 5.0]), 100);
    assert!(simulation.total(&scene(&[1.0, 5.0]), 20) < 20.0 / 6.0 / 0.9);
}

#[test]
fn a_time_loop_moves_to_a_fast_device_behind_a_slow_link() {
    let (mut simulation, scene) = (Simulation::new(2), Scene { moving_seconds: 30.0, ..scene(&[1.0, 9.0]) });
    simulation.total(&scene, 100);
    assert!(simulation.total(&scene, 10) < 1.15);
}
