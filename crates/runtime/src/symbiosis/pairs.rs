//! The best way for two launches to share a device, as the model predicts it and measurements correct it.

use std::collections::HashMap;

use super::model::{Character, Hardware, Shape, contending};

/// Two run together only if their speeds add up to this.
pub const WORTHWHILE: f64 = 1.05;
/// Two that lean on different units get the benefit of this much doubt until they have run together. Cores, for one, may share
/// more than the model knows.
const DOUBT: f64 = 1.08;
/// So many corrections are kept.
const MOST_CORRECTIONS: usize = 4096;
/// Two that were kept apart so many times are tried again, so that a bad spell does not count for ever.
const LONGEST_APART: u32 = 64;

/// One of two launches.
pub struct Side<'a> {
    pub key: u64,
    pub character: Character,
    /// The share of it that is still to run.
    pub left: f64,
    /// The shapes that it can still take, by their places.
    pub shapes: Vec<(usize, &'a Shape)>,
    /// If it is running, its groups on each compute unit.
    pub resident: Option<u64>,
}

/// How one launch of a pair runs.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub shape: usize,
    /// Its groups on each compute unit.
    pub resident: u64,
    /// Its speed while the other pauses, and beside the other: as modelled, and as corrected.
    pub lone_speed: f64,
    pub modelled_speed: f64,
    pub speed: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Pairing {
    pub places: [Place; 2],
    /// Until both have ended. The one that is left has the whole device.
    pub seconds: f64,
}

impl Pairing {
    pub fn throughput(&self) -> f64 {
        self.places[0].speed + self.places[1].speed
    }
}

/// By how much the model has been wrong about the speed of one launch beside another.
pub struct Corrections {
    known: HashMap<(u64, u64), Correction>,
    /// For pairs that have not run.
    usual: f64,
}

struct Correction {
    /// From the last two times that they ran together. A busy machine only slows a launch, so the greater is believed.
    factors: [f64; 2],
    times_apart: u32,
}

impl Default for Corrections {
    fn default() -> Self {
        Self { known: HashMap::new(), usual: 1.0 }
    }
}

impl Corrections {
    pub fn of(&self, key: u64, beside: u64, are_unlike: bool) -> f64 {
        let guess = self.usual * if are_unlike { DOUBT } else { 1.0 };
        self.known.get(&(key, beside)).map_or(guess, |it| it.factors[0].max(it.factors[1]))
    }

    pub fn learn(&mut self, key: u64, beside: u64, factor: f64) {
        if self.known.len() >= MOST_CORRECTIONS {
            self.known.clear();
        }
        let last = self.known.get(&(key, beside)).map_or(self.usual, |it| it.factors[1]);
        self.usual = (0.95 * self.usual + 0.05 * factor.max(last)).min(1.0);
        self.known.insert((key, beside), Correction { factors: [last, factor], times_apart: 0 });
    }

    /// The last time, both were so many times faster than was thought.
    pub fn scale(&mut self, [a, b]: [u64; 2], by: f64) {
        for pair in [(a, b), (b, a)] {
            let unknown = Correction { factors: [self.usual; 2], times_apart: 0 };
            let factors = &mut self.known.entry(pair).or_insert(unknown).factors;
            *factors = [factors[0] * by.sqrt(), factors[1] * by];
        }
    }

    /// They have been kept apart. In the end they get another chance.
    pub fn relent(&mut self, [a, b]: [u64; 2]) {
        self.usual += (1.0 - self.usual) / f64::from(LONGEST_APART) / 10.0;
        for pair in [(a, b), (b, a)] {
            self.known.entry(pair).and_modify(|it| it.times_apart += 1);
            if let Some(it) = self.known.get_mut(&pair).filter(|it| it.times_apart == LONGEST_APART) {
                it.factors[0] = it.factors[0].max(DOUBT);
            }
        }
    }
}

/// Of all shapes that fit together, those with which both end soonest. With `as_if_elastic`, any shape can be stretched.
pub fn best(hardware: &Hardware, corrections: &Corrections, sides: [&Side; 2], as_if_elastic: bool) -> Option<Pairing> {
    let [first, second] = sides;
    let can_keep_to = |shape: &Shape, resident: u64| {
        resident > 0 && (as_if_elastic || shape.is_elastic || hardware.active(shape, resident) == shape.groups)
    };
    let (are_unlike, mut pairings) = (first.character.busiest_unit() != second.character.busiest_unit(), Vec::new());
    for (a, b) in first.shapes.iter().flat_map(|a| second.shapes.iter().map(move |b| (*a, *b))) {
        let own = first.resident.map_or(1..=hardware.resident(a.1, None), |resident| resident..=resident);
        for resident in own.map(|own| [own, hardware.resident(b.1, Some((a.1, own)))]) {
            if !(can_keep_to(a.1, resident[0]) && can_keep_to(b.1, resident[1])) {
                continue;
            }
            let lone = [0, 1].map(|side| hardware.speed(&sides[side].character, [a.1, b.1][side], resident[side]));
            let modelled = contending([&first.character, &second.character], lone);
            let places = [0, 1].map(|side| Place {
                shape: [a.0, b.0][side],
                resident: resident[side],
                lone_speed: lone[side],
                modelled_speed: modelled[side],
                speed: (modelled[side] * corrections.of(sides[side].key, sides[1 - side].key, are_unlike)).min(1.0),
            });
            let alone = sides.map(|side| side.left * side.character.seconds);
            let together = (alone[0] / places[0].speed).min(alone[1] / places[1].speed);
            let rest: f64 = (0..2).map(|side| alone[side] - together * places[side].speed).sum();
            pairings.push(Pairing { places, seconds: together + rest });
        }
    }
    pairings.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds))
}
