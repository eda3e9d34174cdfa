//! Generating the schedules of one arrangement of loops, at growing sizes of tile.

use loopcast_analysis::rewrite::{has_loop, remove_dead_code, tidy};
use loopcast_analysis::scalar_reductions;
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{For, Function, Stmt, Var, visit};

use super::{MARGIN, Schedule, Scheduler, estimate};
use crate::kernel::Grain;
use crate::lanes::{self, Widths};
use crate::loops::{Band, length, weight};
use crate::memory::{Site, sites};
use crate::passes::{division, hoist, jam, names, narrow, regroup, reuse, stage, unroll};
use crate::place::Place;

/// How many iterations may be jammed together.
const ROW_COUNTS: [i64; 4] = [2, 4, 6, 8];
const MOST_LANES: u32 = 256;
/// Limits on code, in nodes before lanes and in instructions after, which keep compiling quick.
const HEAVIEST: usize = 6000;
const MOST_INSTRUCTIONS: f64 = 900.0;
/// A larger panel would not stay in any cache.
const LARGEST_PANEL: i128 = 8 << 20;

/// Loops of a band, by their places in it. The others go around these.
#[derive(Clone, Copy)]
pub enum Layout {
    /// Lanes across the first loop.
    Alone,
    /// A few rows at a time, each swept by lanes.
    Rows { rows: usize, lanes: usize },
    /// One strip of lanes at a time, through all rows, a few at a time.
    Panels { lanes: usize, rows: usize },
}

pub struct Tile {
    pub band: Band,
    pub layout: Layout,
}

/// Scalar code that only lacks its lanes.
#[derive(Clone)]
struct Draft {
    stmts: Vec<Stmt>,
    rows: i64,
    /// The bytes that are packed for each lane.
    packed: Poly,
    is_transposed: bool,
}

impl Tile {
    fn lanes(&self) -> &For {
        match self.layout {
            Layout::Alone => &self.band.loops[0],
            Layout::Rows { lanes, .. } | Layout::Panels { lanes, .. } => &self.band.loops[lanes],
        }
    }

    fn rows(&self) -> Option<&For> {
        match self.layout {
            Layout::Alone => None,
            Layout::Rows { rows, .. } | Layout::Panels { rows, .. } => Some(&self.band.loops[rows]),
        }
    }

    fn nest(&self) -> Vec<Stmt> {
        let inner = match self.layout {
            Layout::Alone => vec![0],
            Layout::Rows { rows, lanes } => vec![rows, lanes],
            Layout::Panels { lanes, rows } => vec![lanes, rows],
        };
        let outer = (0..self.band.loops.len()).filter(|at| !inner.contains(at));
        self.band.nested(&outer.chain(inner.clone()).collect::<Vec<_>>())
    }

    /// Whether neighbouring rows load some of the same elements.
    fn shares_loads(&self, rows: &For) -> bool {
        let loads: Vec<_> = sites(&self.band.body).into_iter().filter(|site| !site.writes).collect();
        let follows = |site: &Site| {
            let next = site.offset.with_var(rows.counter, &(Poly::from(rows.counter) + 1));
            let is_repeated = site.offset.reads(self.lanes().counter) || !site.loops.is_empty();
            is_repeated && loads.iter().any(|other| other.access.view == site.access.view && other.offset == next)
        };
        loads.iter().any(follows)
    }
}

/// Replaces the loops that have a given counter.
fn at_loops(counter: Var, body: &mut Vec<Stmt>, place: &Place, change: &mut dyn FnMut(For, &Place) -> Vec<Stmt>) {
    place.outermost_loops(body, &mut |mut it, place| {
        if it.counter == counter {
            return change(it, place);
        }
        let inside = place.inside_loop(&it);
        at_loops(counter, &mut it.body, &inside, change);
        vec![Stmt::For(it)]
    });
}

/// Removes repeated loads and needless arithmetic from a loop's body.
pub fn streamline(function: &mut Function, body: &mut Vec<Stmt>, place: &Place) {
    names::name_values(function, body);
    reuse::loads(body, &place.regions);
    tidy(body, &place.live);
    regroup::sums(body);
    remove_dead_code(body, &place.live);
}

/// Does to a loop all that helps its lanes, however many they are.
fn prepare(function: &mut Function, mut it: For, place: &Place) -> Vec<Stmt> {
    let inside = place.inside_loop(&it);
    unroll::innermost(function, &mut it.body, &inside);
    streamline(function, &mut it.body, &inside);
    division::of_integers(&mut it);
    narrow::integers(function, &mut it, place);
    let mut stmts = vec![Stmt::For(it)];
    hoist::everywhere(function, &mut stmts, place);
    tidy(&mut stmts, &place.live);
    stmts
}

impl Scheduler<'_> {
    /// The best of a schedule and those of a tile.
    pub(super) fn better(&mut self, mut best: Schedule, tile: &Tile, place: &Place) -> Schedule {
        let counts = match tile.rows() {
            None => &[1][..],
            Some(rows) if tile.shares_loads(rows) => &ROW_COUNTS,
            Some(_) => &[],
        };
        let longest = tile.rows().and_then(|rows| length(rows).as_constant()).unwrap_or(i128::MAX);
        let mut last = f64::INFINITY;
        for &rows in counts {
            if rows > 1 && (rows as usize * weight(&tile.band.body) > HEAVIEST || i128::from(rows) > longest) {
                break;
            }
            let drafts = self.drafts(tile, rows, place);
            let schedules = drafts.iter().filter_map(|draft| self.widest_that_pays(tile, draft, place));
            let Some(own) = schedules.reduce(|a, b| if b.cycles < MARGIN * a.cycles { b } else { a }) else { break };
            let is_improving = own.cycles < MARGIN * last && own.cycles < 2.5 * best.cycles;
            last = own.cycles;
            if own.cycles < MARGIN * best.cycles {
                best = own;
            }
            if !is_improving {
                break;
            }
        }
        best
    }

    /// The tile with so many rows, without private copies of any array and with them.
    fn drafts(&mut self, tile: &Tile, rows: i64, place: &Place) -> Vec<Draft> {
        let plain = self.draft(tile, rows, place);
        let (mut staged, function) = (plain.clone(), &mut self.cx.function);
        at_loops(tile.lanes().counter, &mut staged.stmts, place, &mut |mut it, place| {
            if has_loop(&it.body) {
                if !matches!(tile.layout, Layout::Rows { .. }) {
                    staged.packed = stage::pack(function, &mut it, place, &self.sizes);
                }
                staged.is_transposed |= stage::transpose_blocks(function, &mut it, place);
            }
            vec![Stmt::For(it)]
        });
        if staged.stmts == plain.stmts { vec![plain] } else { vec![plain, staged] }
    }

    fn draft(&mut self, tile: &Tile, rows: i64, place: &Place) -> Draft {
        let (mut stmts, function) = (tile.nest(), &mut self.cx.function);
        if let Some(jammed) = tile.rows().filter(|_| rows > 1) {
            at_loops(jammed.counter, &mut stmts, place, &mut |it, place| {
                jam::in_groups(function, &it, rows, place).map(Stmt::For).into()
            });
        }
        at_loops(tile.lanes().counter, &mut stmts, place, &mut |it, place| prepare(function, it, place));
        Draft { stmts, rows, packed: Poly::default(), is_transposed: false }
    }

    fn widest_that_pays(&mut self, tile: &Tile, draft: &Draft, place: &Place) -> Option<Schedule> {
        let trips = length(tile.lanes()).as_constant().map(|trips| trips.clamp(0, MOST_LANES.into()) as u32);
        let most = trips.map_or(MOST_LANES, u32::next_power_of_two);
        let natural = lanes::natural_width(&For { body: tile.band.body.clone(), ..tile.lanes().clone() }, self.cx.isa);
        let rest = natural.min(most);
        let mut best: Option<(Schedule, Widths)> = None;
        // Narrow elements that are computed in wide lanes may be best in part of a register.
        let mut whole = rest.min(self.cx.isa.vector_bytes() / 4).max(2);
        while whole <= most && trips.is_none_or(|trips| trips > 2) {
            let widths = Widths { whole, rest: rest.clamp(2, whole) };
            let own = self.with_lanes(tile, draft, widths, place)?;
            let is_large = estimate::instructions(&own.stmts, self.cx.isa) > MOST_INSTRUCTIONS;
            match &best {
                Some((best, _)) if is_large && (whole > rest || own.cycles > 0.6 * best.cycles) => break,
                None if is_large && draft.rows > 1 => break,
                Some((best, _)) if own.cycles >= MARGIN * best.cycles && whole >= rest => break,
                _ => best = Some((own, widths)),
            }
            whole *= 2;
        }
        let (mut best, widths) = best?;
        let spare = Poly::from(LARGEST_PANEL) - &draft.packed * i128::from(widths.whole);
        if !place.scope.proves(&spare) {
            let own = visit::assigned(&draft.stmts);
            (!spare.reads_any(|var| own.contains(&var))).then_some(())?;
            let plain = self.draft(tile, 1, place);
            let plain = self.with_lanes(tile, &plain, Widths { whole: widths.rest, ..widths }, place)?;
            best.stmts = vec![Stmt::If(spare.not_negative(), best.stmts, plain.stmts)];
        }
        Some(best)
    }

    fn with_lanes(&mut self, tile: &Tile, draft: &Draft, widths: Widths, place: &Place) -> Option<Schedule> {
        let (mut stmts, mut widths_now, mut is_possible) = (draft.stmts.clone(), widths, true);
        at_loops(tile.lanes().counter, &mut stmts, place, &mut |it, place| {
            let reductions = scalar_reductions(&it.body, &place.live.after, self.cx.math).ok();
            let widened = reductions.and_then(|all| lanes::across(&mut self.cx.function, &it, &all, widths_now));
            is_possible &= widened.is_some();
            // The rows that are left over are not worth as much code.
            widths_now.whole = widths.rest;
            widened.unwrap_or_default()
        });
        is_possible.then_some(())?;
        remove_dead_code(&mut stmts, &place.live);

        let (lanes, isa) = (tile.lanes(), self.cx.isa.name());
        let mut notes =
            vec![(lanes.origin.clone(), format!("lanes across this loop, {} at a time ({isa})", widths.whole))];
        notes.extend(
            (!draft.packed.is_zero()).then(|| (lanes.origin.clone(), "operands packed into panels".to_owned())),
        );
        notes.extend(draft.is_transposed.then(|| (lanes.origin.clone(), "rows transposed in blocks".to_owned())));
        let rows =
            tile.rows().map(|it| (it.origin.clone(), format!("{} iterations share a register tile", draft.rows)));
        notes.extend(rows);

        let is_threaded = |it: &For| self.kernel.is_range(&it.start) || self.kernel.is_range(&it.end);
        let grain = match tile.rows() {
            _ if is_threaded(lanes) => Grain { is_coarse: false, unit: widths.whole.into() },
            Some(rows) if is_threaded(rows) => {
                Grain { is_coarse: matches!(tile.layout, Layout::Panels { .. }), unit: draft.rows }
            }
            _ => Grain::FINE,
        };
        Some(Schedule { cycles: self.cycles(&stmts), stmts, notes, grain })
    }
}
