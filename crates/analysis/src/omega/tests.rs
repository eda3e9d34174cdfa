use fastrand::Rng;

use super::{Stop, System};

fn between(system: &mut System, terms: &[(usize, i128)], low: i128, high: i128) {
    system.at_least_zero(terms, -low);
    system.at_least_zero(&terms.iter().map(|&(var, factor)| (var, -factor)).collect::<Vec<_>>(), high);
}

fn holds(system: &System, point: &[i128]) -> bool {
    system.constraints.iter().all(|it| {
        let value = it.terms.iter().map(|&(var, factor)| factor * point[var]).sum::<i128>() + it.constant;
        value >= 0
    })
}

fn has_point_within(system: &System, variables: u32, radius: i128) -> bool {
    let side = 2 * radius + 1;
    let point = |number: i128| (0..variables).map(|var| number / side.pow(var) % side - radius).collect::<Vec<_>>();
    (0..side.pow(variables)).any(|number| holds(system, &point(number)))
}

fn random_terms(rng: &mut Rng, variables: usize, largest: i128) -> Vec<(usize, i128)> {
    (0..rng.usize(1..=4)).map(|_| (rng.usize(..variables), rng.i128(-largest..=largest))).collect()
}

/// The same question with `var` replaced by `var + factor * other + shift`, which hides bounds on single variables.
fn shear(system: &mut System, var: usize, other: usize, factor: i128, shift: i128) {
    for it in &mut system.constraints {
        let coefficient: i128 = it.terms.iter().filter(|term| term.0 == var).map(|term| term.1).sum();
        it.terms.push((other, coefficient * factor));
        it.constant += coefficient * shift;
    }
}

#[test]
fn agrees_with_brute_force() {
    let mut rng = Rng::with_seed(1);
    let (cases, mut solvable) = (6000, 0);
    for _ in 0..cases {
        let (variables, radius) = [(2, 12), (3, 4), (4, 2)][rng.usize(..3)];
        let largest = [1, 3, 7, 20][rng.usize(..4)];
        let mut system = System::default();
        for _ in 0..rng.usize(1..=5) {
            let (terms, constant) = (random_terms(&mut rng, variables, largest), rng.i128(-2 * largest..=2 * largest));
            match rng.u8(..8) {
                0 => between(&mut system, &terms, constant, constant),
                1..=3 => between(&mut system, &terms, constant, constant + rng.i128(0..=largest)),
                _ => system.at_least_zero(&terms, constant),
            }
        }
        let unbounded = system.clone();
        (0..variables).for_each(|var| between(&mut system, &[(var, 1)], -radius, radius));
        let expected = if has_point_within(&system, variables as u32, radius) { Ok(()) } else { Err(Stop::Empty) };
        assert_eq!(system.decide(), expected, "{system:?}");
        assert!(expected.is_err() || unbounded.is_satisfiable(), "{unbounded:?}");
        for var in 0..variables {
            shear(&mut system, var, (var + 1) % variables, rng.i128(-2..=2), rng.i64(..).into());
        }
        assert_eq!(system.decide(), expected, "{system:?}");
        solvable += usize::from(expected.is_ok());
    }
    assert!((cases / 4..cases * 3 / 4).contains(&solvable), "{solvable} of {cases} had a solution");
}

#[test]
fn decides_large_sparse_systems_with_type_ranges() {
    let mut rng = Rng::with_seed(2);
    let mut proved = 0;
    for _ in 0..200 {
        let point: Vec<i128> = (0..rng.usize(5..=40)).map(|_| rng.i128(-50..=50)).collect();
        let mut system = System::default();
        for var in 0..point.len() {
            let limit = 1 << [31, 63][rng.usize(..2)];
            between(&mut system, &[(var, 1)], -limit, limit - 1);
        }
        let (mut sum, mut least) = (Vec::new(), 0);
        for _ in 0..point.len() * 3 / 2 {
            let mut terms = vec![(rng.usize(..point.len()), 1), (rng.usize(..point.len()), -1)];
            if rng.u8(..4) == 0 {
                terms.push((rng.usize(..point.len()), [1, -1, 2, 4][rng.usize(..4)]));
            }
            let low = terms.iter().map(|&(var, factor)| factor * point[var]).sum::<i128>() - rng.i128(0..20);
            system.at_least_zero(&terms, -low);
            if rng.u8(..8) == 0 {
                sum.extend(terms.iter().map(|&(var, factor)| (var, -factor)));
                least += low;
            }
        }
        assert_eq!(system.decide(), Ok(()), "{system:?}");
        system.at_least_zero(&sum, least - 1);
        proved += usize::from(!system.is_satisfiable());
    }
    assert_eq!(proved, 200);
}

#[test]
fn a_region_with_real_points_may_hold_no_integer() {
    let mut system = System::default();
    between(&mut system, &[(0, 11), (1, 13)], 27, 45);
    between(&mut system, &[(0, 7), (1, -9)], -10, 4);
    assert!(!system.is_satisfiable());
}

#[test]
fn rows_of_a_flat_array_do_not_meet() {
    let (y, x, other_y, other_x) = (3, 100, 7, 12);
    for (last_x, meet) in [(3999, false), (4000, true)] {
        let mut system = System::default();
        between(&mut system, &[(y, 16000), (x, 4), (other_y, -16000), (other_x, -4)], 0, 0);
        system.at_least_zero(&[(other_y, 1), (y, -1)], -1);
        between(&mut system, &[(x, 1)], 0, last_x);
        between(&mut system, &[(other_x, 1)], 0, last_x);
        assert_eq!(system.is_satisfiable(), meet);
    }
}

#[test]
fn constants_alone_decide() {
    let mut system = System::default();
    assert!(system.is_satisfiable());
    between(&mut system, &[(0, 1), (0, -1)], 0, 0);
    assert!(system.is_satisfiable());
    system.at_least_zero(&[], -1);
    assert!(!system.is_satisfiable());
}

#[test]
fn extreme_numbers_never_give_a_false_proof() {
    let mut rng = Rng::with_seed(3);
    let mut gave_up = 0;
    for _ in 0..300 {
        let mut system = System::default();
        let mut huge = || [i128::MIN, i128::MAX, 1, -1, rng.i128(..), rng.i64(..).into()][rng.usize(..6)];
        // Every constraint holds at the origin.
        (0..5).for_each(|_| system.at_least_zero(&[(0, huge()), (1, huge()), (2, huge())], huge() & i128::MAX));
        between(&mut system, &[(0, huge() | 1), (1, huge() | 1)], 0, 0);
        assert!(system.is_satisfiable(), "{system:?}");
        gave_up += usize::from(system.decide().is_err());
    }
    assert!(gave_up > 0);
}

#[test]
fn a_dense_system_exhausts_the_budget() {
    let mut rng = Rng::with_seed(4);
    let mut system = System::default();
    for _ in 0..60 {
        system.at_least_zero(&(0..20).map(|var| (var, rng.i128(-1..=1))).collect::<Vec<_>>(), 5);
    }
    assert_eq!(system.decide(), Err(Stop::GaveUp));
    assert!(system.is_satisfiable());
}
