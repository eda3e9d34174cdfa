//! Whether a launch is divided among the ranks, and what becomes of all that it writes. Every rank must come to the same answer,
//! so nothing here depends on addresses, times or the processor.

use std::ops::Range;
use std::sync::Arc;

use loopcast_analysis::Reduction;

use super::arrays::Array;
use super::holdings::{Holdings, Moves, Remembered};
use super::lattice::Lattice;
use super::shares::Part;
use crate::launch::{Address, Touched};
use crate::memory::Ranges;
use crate::split::Histogram;

/// Less work than this, in cycles of scalar code, does not repay a message.
const LEAST_CYCLES: f64 = 50e3;
/// The work that repays sending a byte to every rank.
const CYCLES_PER_BYTE: f64 = 16.0;
/// A launch that touches more is divided however little it does, so that no rank has to hold all of it.
const FEW_BYTES: usize = 256 << 10;
/// Where parts are drawn, every rank gets all that any of them needs.
const MOST_DRAWN_BYTES: usize = 64 << 20;
const DRAWN_CYCLES_PER_BYTE: f64 = 1000.0;
/// Every rank gets every other's histograms.
const MOST_GATHERED_BYTES: usize = 256 << 20;

pub const TOO_SMALL: &str = "it is too small to repay messages";
const UNCERTAIN: &str = "it is not known just which bytes each iteration writes";

pub struct Division {
    pub parts: Vec<Part>,
    /// Whether each part goes to the rank that is first to ask for it.
    pub is_drawn: bool,
    /// One for each array that is spread.
    pub uses: Vec<Use>,
    /// By part, what is written and goes to every rank at once.
    pub copied: Vec<Vec<Lattice>>,
    pub histograms: Vec<Histogram>,
}

/// What the ranks do with one array.
pub struct Use {
    /// By rank.
    needs: Vec<Ranges>,
    /// By rank, or by part if those are drawn, what is written and stays with its writer.
    pub stays: Vec<Ranges>,
    /// What all ranks will have written alike.
    common: Ranges,
    fetching: Remembered<Moves>,
    writing: Remembered<()>,
}

impl Use {
    pub fn fetch(&self, array: &mut Array) -> Moves {
        self.fetching.make(&mut array.holdings, |holdings| holdings.fetch(&self.needs))
    }

    /// If the parts were drawn, it takes the rank of each.
    pub fn write(&self, array: &mut Array, drawn: Option<&[usize]>) {
        let write = |holdings: &mut Holdings, stays: &[Ranges]| {
            holdings.write(stays);
            holdings.write_on_all(&self.common);
        };
        let Some(ranks) = drawn else { return self.writing.make(&mut array.holdings, |it| write(it, &self.stays)) };
        let mut stays = vec![Ranges::default(); self.needs.len()];
        ranks.iter().zip(&self.stays).for_each(|(rank, written)| stays[*rank].add(written));
        write(Arc::make_mut(&mut array.holdings), &stays);
    }
}

/// What is asked of a division.
pub struct Request<'a> {
    pub address: Address<'a>,
    pub range: &'a Range<i64>,
    pub parts: Vec<Part>,
    pub is_drawn: bool,
    pub ranks: usize,
    /// Empty if all memory is the program's own, of which every rank has all.
    pub arrays: &'a [Array],
    /// Whether it is divided even where that does not pay.
    pub is_forced: bool,
}

/// Whether a launch of this size could be divided, where no array is spread.
pub fn may_pay(cycles: f64) -> bool {
    cycles >= LEAST_CYCLES
}

fn inside<'a>(array: &Array, all: impl Iterator<Item = &'a Ranges>) -> Ranges {
    Ranges::from_iter(all.flat_map(Ranges::runs)).clipped(&array.span)
}

impl Request<'_> {
    fn touched(&self, trips: &Range<u64>) -> Result<Vec<Touched>, String> {
        match self.arrays {
            [] => Ok(Vec::new()),
            _ => self.address.touched(&self.address.launch.part(self.range, trips.clone())),
        }
    }

    /// An error says why every rank must run all of it.
    pub fn divide(self) -> Result<Division, String> {
        let Self { address: address @ Address { launch, inputs, .. }, range, ranks, arrays, .. } = self;
        launch.ensure_divisible_among_ranks()?;
        let (whole, cycles) = (self.touched(&(0..launch.trips(range)))?, launch.size(inputs, range));
        let spread = whole.iter().filter(|it| it.home > 0).map(|it| it.needed.bytes() + it.written.bytes());
        let pays = self.parts.len() > 1 && (self.is_forced || may_pay(cycles) || spread.sum::<usize>() > FEW_BYTES);
        if ranks < 2 || !(pays || launch.is_for_one_rank()) {
            return Err(TOO_SMALL.into());
        }
        let histograms = self.histograms(&whole)?;
        let needed_bytes = whole.iter().filter(|it| it.home > 0).map(|it| it.needed.bytes()).sum::<usize>();
        let is_light = needed_bytes <= MOST_DRAWN_BYTES && needed_bytes as f64 * DRAWN_CYCLES_PER_BYTE <= cycles;
        if self.is_drawn && (launch.facts().speculative || !histograms.is_empty() || !(is_light || self.is_forced)) {
            return Err("its parts cannot go to any rank".into());
        }
        let is_counted = |touched: &Touched| histograms.iter().any(|it| it.input == touched.input);
        let touched = self.parts.iter().map(|(_, trips)| self.touched(trips)).collect::<Result<Vec<_>, _>>()?;

        let mut uses = Vec::new();
        for array in arrays {
            let takers = if self.is_drawn { self.parts.len() } else { ranks };
            let (mut needed, mut written) = (vec![Ranges::default(); takers], vec![Ranges::default(); takers]);
            for ((rank, _), own) in self.parts.iter().zip(&touched) {
                needed[*rank].add(&inside(array, own.iter().map(|it| &it.needed)));
                written[*rank].add(&inside(array, own.iter().filter(|it| !is_counted(it)).map(|it| &it.written)));
            }
            let (mut alike, all) = (
                inside(array, whole.iter().filter(|it| is_counted(it)).map(|it| &it.written)),
                inside(array, written.iter()),
            );
            if alike.meets(&all) {
                return Err("it writes among the bins of its histogram".into());
            } else if written.iter().map(Ranges::bytes).sum::<usize>() > all.bytes() {
                alike.add(&all);
                written.fill(Ranges::default());
            }
            if self.is_drawn {
                needed = vec![inside(array, needed.iter()); ranks];
            }
            needed.iter_mut().for_each(|needed| needed.add(&alike));
            let (fetching, writing) = Default::default();
            uses.push(Use { needs: needed, stays: written, common: alike, fetching, writing });
        }

        let mut copied = Vec::from_iter(self.parts.iter().map(|_| Vec::new()));
        for footprint in launch.facts().footprints.iter().filter(|it| !it.may_write.is_empty()) {
            let own = whole.iter().find(|it| Some(it.input) == launch.place_of(footprint.view) && it.home > 0);
            if own.is_some_and(|own| is_counted(own) || !uses.iter().any(|it| it.common.meets(&own.written))) {
                continue;
            } else if own.is_none() && launch.may_store_addresses() {
                return Err("it may store addresses, which differ from rank to rank".into());
            }
            for ((_, trips), lattices) in self.parts.iter().zip(&mut copied) {
                lattices
                    .extend(Lattice::all_of(address, footprint, &launch.part(range, trips.clone())).ok_or(UNCERTAIN)?);
            }
        }
        let copied_bytes: f64 = copied.iter().flatten().map(|it| it.bytes() as f64).sum();
        if !self.is_forced && copied_bytes > 0.0 && !may_pay(cycles - CYCLES_PER_BYTE * copied_bytes) {
            return Err("sending its results to every rank would take longer than working them out".into());
        }
        Ok(Division { parts: self.parts, is_drawn: self.is_drawn, uses, copied, histograms })
    }

    fn histograms(&self, whole: &[Touched]) -> Result<Vec<Histogram>, String> {
        let Address { launch, inputs, .. } = self.address;
        let wanted = launch.facts().reductions.iter().filter(|it| matches!(it, Reduction::Histogram { .. })).count();
        let all = Histogram::all_of(launch, inputs, whole);
        let bytes: usize = all.iter().map(|it| it.span.len()).sum();
        match all.len() == wanted && all.iter().all(|it| it.home > 0) && bytes <= MOST_GATHERED_BYTES / self.ranks {
            true => Ok(all),
            false => Err("its histogram is too large, or has no known end".into()),
        }
    }
}

impl Division {
    /// Whether the ranks must meet when they have run their parts.
    pub fn ends_in_meeting(&self, address: Address) -> bool {
        let facts = address.launch.facts();
        facts.speculative
            || self.is_drawn
            || !facts.reductions.is_empty()
            || self.uses.is_empty()
            || self.copied.iter().any(|it| !it.is_empty())
    }
}

/// The middle of a part, which touches nothing that is still on its way. `None` if that would be less than half of it.
pub fn interior(address: Address, range: &Range<i64>, part: &Range<u64>, incoming: &Ranges) -> Option<Range<u64>> {
    let is_clear = |trips: Range<u64>| {
        let touched = address.touched(&address.launch.part(range, trips));
        touched.is_ok_and(|all| !all.iter().any(|it| it.needed.meets(incoming) || it.written.meets(incoming)))
    };
    let (middle, most) = (part.start.midpoint(part.end), (part.end - part.start) / 4);
    let margins = || (0..63).map(|power| 1_u64 << power >> 1).take_while(move |margin| most > 0 && *margin <= most);
    let start = margins().map(|margin| part.start + margin).find(|start| is_clear(*start..middle))?;
    margins().map(|margin| start..part.end - margin).find(|inside| is_clear(inside.clone()))
}
