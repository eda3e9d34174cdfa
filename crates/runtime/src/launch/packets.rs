//! One run of an accelerator's kernel, for a launch that is the same as it, or for a call of it by name.

use std::ops::Range;
use std::sync::Arc;

use loopcast_analysis::Reduction;
use loopcast_codegen::Parcel;
use loopcast_codegen::gpu::{Binding, Call};
use loopcast_codegen::reductions::merge_parts;
use loopcast_drivers::{Memory, Operand, Signal};
use loopcast_fixed::{Candidate, Contract, Filled, Likeness};
use loopcast_ir::{Expr, Var};

use super::Launch;
use super::placing::Locked;
use crate::device::Interrupted;

/// Each result has a place of this size in the report.
const RESULT_BYTES: u64 = 64;

/// Where an array is.
#[derive(Clone, PartialEq)]
enum Place {
    /// At some offsets in one of the call's allocations.
    Bound(usize, Range<u64>),
    /// At the start of the result of this number.
    Report(usize),
}

/// A run whose arguments the hardware takes.
pub struct Packet {
    contract: Arc<Contract>,
    grid: Vec<u32>,
    /// These two are by parameter.
    values: Vec<u64>,
    places: Vec<Option<Place>>,
    results: Vec<Reduction>,
}

/// The kernels of an accelerator that a launch may be. An error says why there is none.
pub fn likenesses(parcel: &Parcel, launch: usize, contracts: &[Arc<Contract>]) -> Result<Vec<Likeness>, String> {
    let root = parcel.root(launch).ok_or("it never runs")?;
    let candidate = Candidate::new(root, &parcel.plan.launches[launch], &parcel.terms[launch].inputs);
    let (mut found, mut refusal) = (Vec::new(), None);
    for likeness in contracts.iter().flat_map(|contract| candidate.likenesses(contract)) {
        match likeness.contract.ensure_suits(parcel.plan.math) {
            Ok(()) => found.push(likeness),
            Err(reason) => refusal = Some(reason),
        }
    }
    let unlike = || {
        let names: Vec<_> = contracts.iter().map(|it| it.name.as_str()).collect();
        let all = if names.len() > 4 { format!("its {} kernels", names.len()) } else { names.join(" or ") };
        format!("it is not provably the same as {all}")
    };
    if found.is_empty() { Err(refusal.unwrap_or_else(unlike)) } else { Ok(found) }
}

impl Packet {
    /// `array` gives the binding of an array parameter, and where in that the array starts. `results` has the others.
    pub fn new<'a>(
        contract: &Arc<Contract>,
        values: Vec<u64>,
        array: impl Fn(usize) -> Option<(&'a Binding, i64)>,
        results: &[(Reduction, usize)],
    ) -> Result<Self, String> {
        let name =
            |position: usize| format!("`{}` of its {}", contract.signature.parameters[position].name, contract.name);
        let place = |position: usize| {
            if let Some(number) = results.iter().position(|it| it.1 == position) {
                return Ok(Place::Report(number));
            }
            let bytes = contract.array_bytes(position, &values)?;
            let inside = array(position).and_then(|(binding, shift)| {
                let start = u64::try_from(binding.origin.checked_add(shift)?).ok()?;
                let end = start.checked_add(bytes).filter(|end| bytes > 0 && *end <= binding.bytes)?;
                Some((binding.allocation, start..end))
            });
            let outside = || format!("{} would be empty, or reach past the memory that is used", name(position));
            let (allocation, offsets) = inside.ok_or_else(outside)?;
            contract.ensure_aligned(position, offsets.start).map(|()| Place::Bound(allocation, offsets))
        };
        let grid = contract.grid_of(&values)?;
        let places = (0..values.len()).map(|position| contract.is_array(position).then(|| place(position)).transpose());
        let places = places.collect::<Result<Vec<_>, String>>()?;
        for (written, other) in (0..places.len())
            .filter(|it| contract.writes[*it])
            .flat_map(|it| (0..places.len()).map(move |other| (it, other)))
        {
            let (Some(Place::Bound(a, first)), Some(Place::Bound(b, second))) = (&places[written], &places[other])
            else {
                continue;
            };
            let is_allowed = written == other || (first == second && contract.is_elementwise());
            if a == b && first.start < second.end && second.start < first.end && !is_allowed {
                return Err(format!("{} would overlap another array", name(written)));
            }
        }
        Ok(Self {
            contract: contract.clone(),
            grid,
            values,
            places,
            results: results.iter().map(|it| it.0.clone()).collect(),
        })
    }

    /// The first kernel that does what one call of a launch would.
    pub fn for_call(launch: &Launch, likenesses: &[Likeness], call: &Call) -> Result<Self, String> {
        let value_of = |expr: &Expr| launch.evaluate(expr, &call.inputs, &call.range).map(|bits| bits as u64);
        let binding = |view: Var| call.bindings.iter().find(|it| Some(it.input) == launch.place_of(view));
        let mut refusal = None;
        for likeness in likenesses {
            let Some(Filled { values, views }) = likeness.fill(&value_of) else { continue };
            let array = |position: usize| views[position].and_then(|(view, shift)| Some((binding(view)?, shift)));
            match Self::new(&likeness.contract, values, array, &likeness.results) {
                Ok(packet) => return Ok(packet),
                Err(reason) => refusal = refusal.or(Some(reason)),
            }
        }
        Err(refusal
            .unwrap_or_else(|| format!("with these values it is not the same as {}", likenesses[0].contract.name)))
    }

    /// The work-items of its grid.
    pub fn items(&self) -> u64 {
        self.grid.iter().fold(1, |all, size| all.saturating_mul((*size).into()))
    }

    fn operands<'a>(&self, memories: &[Option<&'a dyn Memory>], report: Option<&'a dyn Memory>) -> Vec<Operand<'a>> {
        let operand = |&position: &usize| {
            let bytes = self.contract.element_bytes(position);
            let (memory, offset, bytes) = match &self.places[position] {
                None => return Operand::Number { bits: self.values[position], bytes },
                Some(Place::Bound(allocation, offsets)) => {
                    (memories[*allocation], offsets.start, offsets.end - offsets.start)
                }
                Some(Place::Report(number)) => (report, *number as u64 * RESULT_BYTES, bytes as u64),
            };
            let memory = memory.expect("an array that is not empty has an allocation");
            Operand::Array { memory, offset, bytes, is_written: self.contract.writes[position] }
        };
        self.contract.arguments.iter().map(operand).collect()
    }

    /// Puts it in the queue. If it has results, or `must_end`, this waits for its end. It gives the bits of each result.
    pub(super) fn send(
        &self,
        locked: &mut Locked,
        memories: &[Option<&dyn Memory>],
        (site, must_end): (&Arc<loopcast_ir::Site>, bool),
    ) -> Result<(Arc<dyn Signal>, Vec<u64>), Interrupted> {
        let (device, unbegun) = (locked.device, |fault| Interrupted { fault, has_begun: false });
        let mut bytes = vec![0; self.results.len() * RESULT_BYTES as usize];
        let report =
            (!bytes.is_empty()).then(|| device.allocate_briefly(bytes.len() as u64)).transpose().map_err(unbegun)?;
        let end = device.send((self.contract.id, &self.grid), &self.operands(memories, report.as_deref()), site)?;
        if must_end || report.is_some() {
            let read = |()| report.as_deref().map_or(Ok(()), |report| device.download(report, 0, &mut bytes));
            locked
                .unlocked(|| device.wait(&*end))
                .and_then(read)
                .map_err(|fault| Interrupted { fault, has_begun: true })?;
        }
        let bits = |place: &[u8]| u64::from_le_bytes(*place.first_chunk().expect("a place is larger"));
        Ok((end, bytes.chunks(RESULT_BYTES as usize).map(bits).collect()))
    }

    /// The report of a launch, whose inputs these are, given the bits of each result.
    pub(super) fn report(&self, launch: &Launch, inputs: &[u64], results: &[u64]) -> Vec<u64> {
        let total = |var: &Var| {
            let mut total = [launch.place_of(*var).map_or(0, |place| inputs[place])];
            for (reduction, bits) in self.results.iter().zip(results).filter(|it| it.0.variables() == [*var]) {
                merge_parts(reduction, &mut total, 1, |_, _| *bits);
            }
            total[0]
        };
        [0].into_iter().chain(launch.terms().results.iter().map(total)).collect()
    }
}
