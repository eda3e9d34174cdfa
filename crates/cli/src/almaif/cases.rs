//! The calls with which a kernel is tested.

use fastrand::Rng;
use loopcast_compiler::{Contract, Scalar, Shape};

/// Round numbers and their neighbours, where hardware that works in bursts goes wrong.
const SIZES: [u64; 14] = [1, 2, 3, 4, 7, 8, 15, 16, 17, 64, 65, 255, 1000, 70_001];
/// The product of all sizes, which bounds the time of most kernels.
const MOST_WORK: u64 = 1 << 18;
/// Before and after each array, there are so many bytes that must stay as they are.
pub const MARGIN: u64 = 64;
const REPEATS: usize = 40;

/// One call. All its arrays are in one image of memory.
#[derive(Clone)]
pub struct Case {
    /// By parameter, a number's bits or an array's offset in the image.
    pub values: Vec<u64>,
    pub image: Vec<u8>,
    /// How often it is sent before anything is waited for.
    pub repeats: usize,
}

fn bits_of(ty: Scalar, value: f64) -> u64 {
    match ty {
        Scalar::F32 => (value as f32).to_bits().into(),
        Scalar::F64 => value.to_bits(),
        _ => ty.wrap(value as i64 as u64),
    }
}

/// A kernel that is exact gets any bits, and often the extremes. Another gets values whose sums stay finite.
fn element(ty: Scalar, is_exact: bool, random: &mut Rng) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    match (is_exact, ty.is_float()) {
        (true, _) if random.u8(..4) == 0 => [0, 1, u64::MAX, sign, sign - 1][random.usize(..5)],
        (true, false) => random.u64(..),
        (true, true) if random.bool() => random.u64(..),
        (_, true) => bits_of(ty, 2.0 * random.f64() - 1.0),
        // It may be a float of 16 bits.
        (false, false) => random.u64(..) & !(sign >> 1),
    }
}

/// The parameters that travel in the grid or give an array its size.
fn sizes_of(contract: &Contract) -> Vec<usize> {
    let dimensions = contract
        .signature
        .parameters
        .iter()
        .flat_map(|it| if let Shape::Array(all) = &it.shape { &all[..] } else { &[] });
    let mut sizes: Vec<_> = dimensions.flat_map(|it| it.parameters()).chain(contract.grid.iter().copied()).collect();
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

/// Each size in turn is the long one, and the others are short.
fn samples_of(contract: &Contract, random: &mut Rng) -> Vec<Vec<Option<f64>>> {
    let sizes = sizes_of(contract);
    let sample = |(number, length): (usize, u64)| {
        let (mut values, mut work) = (vec![None; contract.multiples.len()], 1);
        for (place, &position) in sizes.iter().cycle().skip(number).take(sizes.len()).enumerate() {
            let most = (MOST_WORK / work).max(1).min(contract.signature.parameters[position].element.limits().1 as u64);
            let wanted =
                if place == 0 { length.min(if sizes.len() > 1 { 300 } else { length }) } else { random.u64(1..=20) };
            let size = wanted.min(most).next_multiple_of(contract.multiples[position].into());
            (values[position], work) = (Some(size as f64), work.saturating_mul(size));
        }
        values
    };
    if contract.samples.is_empty() {
        SIZES.into_iter().enumerate().map(sample).collect()
    } else {
        contract.samples.clone()
    }
}

impl Case {
    /// `None` if the values give an array no size, or the arrays need more than `room`. Arrays that are `shifted` start one element
    /// past a multiple of 64.
    fn new(
        contract: &Contract,
        sample: &[Option<f64>],
        (is_shifted, room): (bool, u64),
        random: &mut Rng,
    ) -> Option<Self> {
        let parameters = &contract.signature.parameters;
        let mut number = |position: usize| match (sample[position], parameters[position].element) {
            (Some(value), ty) => bits_of(ty, value),
            (None, ty) if ty.is_float() => bits_of(ty, f64::from(random.u8(1..32)) / 4.0),
            (None, _) if parameters[position].is_bool => random.u64(..2),
            (None, ty) => ty.wrap(random.u64(1..8) * u64::from(contract.multiples[position])),
        };
        let mut values: Vec<_> = (0..parameters.len()).map(&mut number).collect();
        contract.grid_of(&values).ok()?;
        let mut image = Vec::new();
        let pad =
            |image: &mut Vec<u8>, length: u64, random: &mut Rng| image.resize_with(length as usize, || random.u8(..));
        for position in (0..parameters.len()).filter(|it| contract.is_array(*it)) {
            let (bytes, ty) =
                (contract.array_bytes(position, &values).ok().filter(|it| *it > 0)?, parameters[position].element);
            let shift = if is_shifted { contract.element_bytes(position) as u64 } else { 0 };
            values[position] = (image.len() as u64 + MARGIN).next_multiple_of(MARGIN) + shift;
            let end = values[position].checked_add(bytes).filter(|end| end.saturating_add(MARGIN) <= room)?;
            pad(&mut image, values[position], random);
            while (image.len() as u64) < end {
                let bits =
                    if parameters[position].is_bool { random.u64(..2) } else { element(ty, contract.is_exact, random) };
                image.extend(&bits.to_le_bytes()[..ty.bits() as usize / 8]);
            }
        }
        let length = image.len() as u64 + MARGIN;
        pad(&mut image, length, random);
        Some(Self { values, image, repeats: 1 })
    }

    /// The same with the output in the place of each input that is as large.
    fn in_place(&self, contract: &Contract) -> Vec<Self> {
        let arrays = || (0..self.values.len()).filter(|it| contract.is_array(*it));
        let Some(output) = arrays().find(|it| contract.writes[*it]).filter(|_| contract.is_elementwise()) else {
            return Vec::new();
        };
        let is_alike = |input: &usize| {
            *input != output && contract.array_bytes(*input, &self.values) == contract.array_bytes(output, &self.values)
        };
        let merged = |input: usize| {
            let mut case = self.clone();
            case.values[output] = self.values[input];
            case
        };
        arrays().filter(is_alike).map(merged).collect()
    }

    /// The cases whose memory fits in so many bytes. They are the same on every run.
    pub fn all(contract: &Contract, room: u64) -> Vec<Self> {
        let (random, mut cases) = (&mut Rng::with_seed(contract.id), Vec::new());
        for sample in samples_of(contract, random) {
            cases.extend(
                [false, true]
                    .into_iter()
                    .filter_map(|is_shifted| Self::new(contract, &sample, (is_shifted, room), random)),
            );
        }
        let in_place: Vec<_> = cases.iter().step_by(5).flat_map(|case| case.in_place(contract)).collect();
        // Each run waits for the last, so this sends barriers and fills the queue. In place, a run that is lost or repeated shows.
        let chain = in_place
            .last()
            .filter(|_| contract.is_exact)
            .or(cases.last())
            .map(|case| Self { repeats: REPEATS, ..case.clone() });
        [cases, in_place, Vec::from_iter(chain)].concat()
    }
}
