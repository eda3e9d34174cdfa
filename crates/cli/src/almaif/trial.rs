//! One case, on an accelerator and by the definition, and the words for how the two differ.

use loopcast::internal::number_of;
use loopcast_compiler::{Contract, Scalar};
use loopcast_drivers::{Accelerator, Driver, Fault, Operand};

use super::cases::Case;
use super::definition::Definition;
use crate::call::returned_value;

/// A kernel that is not exact may be off by this share of the largest float of an array, or by 1 in an integer.
const TOLERANCE: f64 = 1e-4;

pub struct Trial<'a> {
    contract: &'a Contract,
    case: &'a Case,
    /// The position, offset and bytes of each array.
    arrays: Vec<(usize, usize, usize)>,
}

fn bits_at(image: &[u8], offset: usize, ty: Scalar) -> u64 {
    image[offset..][..ty.bits() as usize / 8].iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte))
}

fn show(ty: Scalar, bits: u64) -> String {
    returned_value((ty, number_of(ty, bits.to_le_bytes()))).to_string()
}

impl<'a> Trial<'a> {
    pub fn new(contract: &'a Contract, case: &'a Case) -> Self {
        let array = |position: usize| {
            let bytes = contract.array_bytes(position, &case.values).expect("a case's arrays have sizes");
            (position, case.values[position] as usize, bytes as usize)
        };
        Self { contract, case, arrays: (0..case.values.len()).filter(|it| contract.is_array(*it)).map(array).collect() }
    }

    fn array(&self, position: usize) -> Option<(usize, usize)> {
        self.arrays.iter().find(|it| it.0 == position).map(|&(_, offset, bytes)| (offset, bytes))
    }

    /// The image that the definition leaves, unless one of its checks fails.
    pub fn expected(&self, definition: &mut Definition) -> Result<Vec<u8>, String> {
        let mut image = self.case.image.clone();
        let start = image.as_mut_ptr().expose_provenance();
        let array =
            |position| self.array(position).map(|(at, bytes)| start + at..start + at + bytes).ok_or_else(String::new);
        // SAFETY: all are in the image, which nothing else uses meanwhile.
        (0..self.case.repeats).try_for_each(|_| unsafe { definition.run(&self.case.values, array) }).map(|()| image)
    }

    /// The image that the accelerator leaves.
    pub fn run(&self, driver: &dyn Driver, accelerator: &dyn Accelerator) -> Result<Vec<u8>, Fault> {
        let (Self { contract, case, .. }, mut image) = (self, self.case.image.clone());
        let (memory, grid) =
            (driver.allocate(image.len() as u64)?, contract.grid_of(&case.values).map_err(Fault::Refused)?);
        driver.upload(&*memory, 0, &image)?;
        let operand = |&position: &usize| match self.array(position) {
            Some((at, bytes)) => Operand::Array {
                memory: &*memory,
                offset: at as u64,
                bytes: bytes as u64,
                is_written: contract.writes[position],
            },
            None => Operand::Number { bits: case.values[position], bytes: contract.element_bytes(position) },
        };
        let operands: Vec<_> = contract.arguments.iter().map(operand).collect();
        let ends = (0..case.repeats)
            .map(|_| accelerator.dispatch(contract.id, &grid, &operands))
            .collect::<Result<Vec<_>, _>>()?;
        ends.iter().try_for_each(|end| end.wait())?;
        driver.download(&*memory, 0, &mut image).map(|()| image)
    }

    fn name(&self, position: usize) -> &str {
        &self.contract.signature.parameters[position].name
    }

    fn ty(&self, position: usize) -> Scalar {
        self.contract.signature.parameters[position].element
    }

    /// Such as "n=7, out in the place of a".
    pub fn circumstances(&self) -> String {
        let numbers = (0..self.case.values.len()).filter(|it| !self.contract.is_array(*it));
        let mut words: Vec<_> =
            numbers.map(|it| format!("{}={}", self.name(it), show(self.ty(it), self.case.values[it]))).collect();
        for (place, &(position, offset, _)) in self.arrays.iter().enumerate() {
            let twin = self.arrays[..place].iter().find(|it| it.1 == offset);
            words.extend(twin.map(|twin| format!("{} in the place of {}", self.name(position), self.name(twin.0))));
        }
        words.extend(
            self.arrays.iter().any(|it| it.1 % 64 > 0).then(|| "arrays one element past a multiple of 64 bytes".into()),
        );
        words.extend((self.case.repeats > 1).then(|| format!("{} runs in a row", self.case.repeats)));
        words.join(", ")
    }

    /// The first thing that is wrong with an image, if anything is.
    pub fn difference(&self, expected: &[u8], found: &[u8]) -> Option<String> {
        let outputs = || self.arrays.iter().filter(|it| self.contract.writes[it.0]);
        let is_output = |at: &usize| outputs().any(|(_, offset, bytes)| (*offset..offset + bytes).contains(at));
        let stray = || {
            (0..found.len())
                .filter(|at| found[*at] != expected[*at])
                .find(|at| !is_output(at))
                .map(|at| self.trespass(at))
        };
        outputs().find_map(|array| self.wrong_element(*array, expected, found)).or_else(stray)
    }

    fn wrong_element(
        &self,
        (position, offset, bytes): (usize, usize, usize),
        expected: &[u8],
        found: &[u8],
    ) -> Option<String> {
        let ty = self.ty(position);
        let (size, number) = (ty.bits() as usize / 8, |bits: u64| number_of(ty, bits.to_le_bytes()).to_f64());
        let pair = |index: usize| [expected, found].map(|image| bits_at(image, offset + index * size, ty));
        let finite = (0..bytes / size).map(|index| number(pair(index)[0]).abs()).filter(|it| it.is_finite());
        let slack = if ty.is_float() { TOLERANCE * finite.fold(0.0, f64::max) } else { 1.0 };
        let differs = |index: &usize| {
            let [wanted, got] = pair(*index);
            let is_near = !self.contract.is_exact && (number(wanted) - number(got)).abs() <= slack;
            wanted != got && !is_near && !(number(wanted).is_nan() && number(got).is_nan())
        };
        let wrong: Vec<_> = (0..bytes / size).filter(differs).collect();
        let (&index, name) = (wrong.first()?, self.name(position));
        let input = |&(other, at, bytes): &(usize, usize, usize)| {
            let (ty, within) = (self.ty(other), index * self.ty(other).bits() as usize / 8);
            (other != position && within < bytes).then(|| {
                format!("{}[{index}] is {}", self.name(other), show(ty, bits_at(&self.case.image, at + within, ty)))
            })
        };
        let inputs: Vec<_> = self.arrays.iter().filter(|_| self.contract.is_elementwise()).filter_map(input).collect();
        let inputs = if inputs.is_empty() { String::new() } else { format!(", where {}", inputs.join(" and ")) };
        let [wanted, got] = pair(index).map(|bits| show(ty, bits));
        Some(format!(
            "{name}[{index}] is {got}, and should be {wanted}{inputs}; {} of {} elements differ",
            wrong.len(),
            bytes / size
        ))
    }

    /// What became of a byte that is no output's.
    fn trespass(&self, at: usize) -> String {
        let distance = |&&(_, offset, bytes): &&(usize, usize, usize)| {
            offset.saturating_sub(at).max((at + 1).saturating_sub(offset + bytes))
        };
        match self.arrays.iter().min_by_key(distance) {
            Some(&(position, offset, _)) if at < offset => {
                format!("it writes at byte -{} of {}", offset - at, self.name(position))
            }
            Some(&(position, offset, bytes)) if at >= offset + bytes => {
                format!("it writes at byte {} of {}, which has only {bytes}", at - offset, self.name(position))
            }
            Some(&(position, offset, _)) => {
                format!("it writes at byte {} of {}, which is an input", at - offset, self.name(position))
            }
            None => "it writes to memory".into(),
        }
    }
}
