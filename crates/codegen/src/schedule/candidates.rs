//! Generating the schedules of one arrangement of loops, at growing sizes of tile.

use loopcast_analysis::rewrite::{has_loop, remove_dead_code, simplify, tidy};
use loopcast_analysis::scalar_reductions;
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, For, Function, Stmt, Var, visit};

use super::drafts::Draft;
use super::{Schedule, Scheduler};
use crate::Isa;
use crate::kernel::Grain;
use crate::lanes::{self, Widths};
use crate::loops::{Band, length, weight};
use crate::memory::{Site, sites};
use crate::passes::{decide, division, hoist, indices, jam, names, narrow, regroup, reuse, share, unroll};
use crate::place::Place;

/// How many iterations may be jammed together.
const ROW_COUNTS: [i64; 4] = [2, 4, 6, 8];
const MOST_LANES: u32 = 256;
/// The most nodes that jamming may make.
const HEAVIEST: usize = 8000;
/// A tile that starts so many times worse than the best so far will not catch up by growing.
const HOPELESS: f64 = 2.2;
/// The iterations in a chunk at which half of the threads are expected to have none.
const WIDE_CHUNK: f64 = 512.0;
/// A loop that is known to have fewer groups gains less from aligned stores than a group more costs it.
const FEWEST_ALIGNED: i128 = 8;
/// A larger panel would not stay in any cache.
const LARGEST_PANEL: i128 = 8 << 20;

/// Loops of a band, by their places in it. The others go around these.
#[derive(Clone, Copy)]
pub enum Layout {
    /// Lanes across the first loop.
    Alone,
    /// A few rows at a time, each swept by lanes.
    Rows { rows: usize, lanes: usize },
    /// One strip of lanes at a time, whose operands are packed once and then serve all rows, a few at a time.
    Panels { lanes: usize, rows: usize },
}

pub struct Tile {
    pub band: Band,
    pub layout: Layout,
    /// Whether lanes may go over elements that are done already, in place of a mask.
    can_repeat: bool,
}

impl Tile {
    pub fn new(band: Band, layout: Layout, place: &Place) -> Self {
        let (all, regions) = (sites(&band.body), place.regions.with(&band.body));
        let reads_output =
            all.iter().any(|load| !load.writes && all.iter().any(|it| it.writes && regions.may_meet(load, it)));
        let can_repeat = !matches!(layout, Layout::Panels { .. }) && !has_loop(&band.body) && !reads_output;
        Self { band, layout, can_repeat }
    }

    pub fn lanes(&self) -> &For {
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
    pub fn shares_loads(&self) -> bool {
        let Some(rows) = self.rows() else { return false };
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
pub fn at_loops(counter: Var, body: &mut Vec<Stmt>, place: &Place, change: &mut dyn FnMut(For, &Place) -> Vec<Stmt>) {
    place.outermost_loops(body, &mut |mut it, place| {
        if it.counter == counter {
            return change(it, place);
        }
        let inside = place.inside_loop(&it);
        at_loops(counter, &mut it.body, &inside, change);
        vec![Stmt::For(it)]
    });
}

/// Makes the main part of a tile run only if a condition holds, and returns that part.
fn only_if<'a>(body: &'a mut Vec<Stmt>, rows: i64, condition: &Expr) -> Option<&'a mut Vec<Stmt>> {
    if rows == 1 {
        let nest = body.pop()?;
        body.push(Stmt::If(condition.clone(), vec![nest.clone()], vec![nest]));
        return body.last_mut()?.bodies_mut().into_iter().next();
    }
    let Some(at) = body.iter().position(|stmt| matches!(stmt, Stmt::For(it) if it.step == rows)) else {
        return body.iter_mut().flat_map(Stmt::bodies_mut).find_map(|inner| only_if(inner, rows, condition));
    };
    // Otherwise all rows go to the loop over those left over.
    let [Stmt::For(groups), Stmt::For(rest), ..] = &mut body[at..] else { return None };
    let unless = |value: &Expr| simplify(&condition.inverted().select(&groups.start, value));
    (groups.end, rest.start) = (unless(&groups.end), unless(&rest.start));
    Some(&mut groups.body)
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
    indices::in_32_bits(&mut it, place);
    narrow::integers(function, &mut it, place);
    let mut stmts = vec![Stmt::For(it)];
    hoist::everywhere(function, &mut stmts, place);
    tidy(&mut stmts, &place.live);
    stmts
}

impl Scheduler<'_> {
    /// The best schedule of a tile. The search gives up where it cannot hope to beat the `rival` score.
    pub(super) fn search(&mut self, tile: &Tile, rival: f64, place: &Place) -> Option<Schedule> {
        let longest = tile.rows().map_or(1, |rows| length(rows).as_constant().unwrap_or(i128::MAX));
        let fits = |rows: &i64| *rows as usize * weight(&tile.band.body) <= HEAVIEST && i128::from(*rows) <= longest;
        let counts: Vec<_> =
            if tile.rows().is_some() { ROW_COUNTS.into_iter().filter(fits).collect() } else { vec![1] };
        let counts = match &mut self.cx.dice {
            Some(dice) => Vec::from_iter(dice.choice(&counts[..counts.len().min(2)]).copied()),
            None => counts,
        };
        let mut best: Option<(Schedule, Draft, Widths)> = None;
        for rows in counts {
            let mut is_improving = false;
            for draft in self.drafts(tile, rows, place) {
                let Some((own, widths)) = self.widest_that_pays(tile, &draft) else { continue };
                if best.as_ref().is_none_or(|best| own.score < best.0.score) {
                    is_improving = own.score < HOPELESS * rival;
                    best = Some((own, draft, widths));
                }
            }
            if !is_improving || self.fuel == 0 {
                break;
            }
        }
        let (mut best, draft, widths) = best?;
        let spare = Poly::from(LARGEST_PANEL) - &draft.packed * i128::from(widths.whole);
        if !place.scope.proves(&spare) {
            let own = visit::assigned(&draft.stmts);
            (!spare.reads_any(|var| own.contains(&var))).then_some(())?;
            let plain = self.draft(tile, 1, place)?;
            let plain = self.with_lanes(tile, &plain, Widths { whole: widths.rest?, ..widths })?;
            best.stmts = vec![Stmt::If(spare.not_negative(), best.stmts, plain.stmts)];
        }
        Some(best)
    }

    pub(super) fn draft(&mut self, tile: &Tile, rows: i64, place: &Place) -> Option<Draft> {
        let (mut stmts, function, math) = (tile.nest(), &mut self.cx.function, self.cx.math);
        if let Some(jammed) = tile.rows().filter(|_| rows > 1) {
            at_loops(jammed.counter, &mut stmts, place, &mut |it, place| {
                let [mut groups, rest] = jam::in_groups(function, &it, rows, place);
                // Two copies must spell an element alike to share it.
                let scope = place.scope.inside_loop(&groups);
                decide::decide(&mut groups.body, scope);
                vec![Stmt::For(groups), Stmt::For(rest)]
            });
        }
        let mut reductions = Some(Vec::new());
        at_loops(tile.lanes().counter, &mut stmts, place, &mut |it, place| {
            let mut stmts = prepare(function, it, place);
            if let (Layout::Alone, Some(Stmt::For(it))) = (tile.layout, stmts.last()) {
                reductions = scalar_reductions(&it.body, &place.live.after, math).ok();
            } else {
                share::repeated_values(function, &mut stmts);
            }
            stmts
        });
        Some(Draft { stmts, rows, reductions: reductions?, packed: Poly::default(), notes: Vec::new() })
    }

    fn widest_that_pays(&mut self, tile: &Tile, draft: &Draft) -> Option<(Schedule, Widths)> {
        let trips = length(tile.lanes()).as_constant().map(|trips| trips.clamp(0, MOST_LANES.into()) as u32);
        let most = trips.map_or(Some(MOST_LANES), |trips| (trips > 2).then(|| trips.next_power_of_two()))?;
        let natural = lanes::natural_width(&For { body: tile.band.body.clone(), ..tile.lanes().clone() }, self.cx.isa);
        let most = if self.kernel.spares_clock { most.min(natural / 2).max(2) } else { most };
        // Narrow elements that are computed in wide lanes may be best in part of a register.
        let useful = (self.sizes.trips(tile.lanes()) as u32 / 2).next_power_of_two().max(4);
        let rest = natural.min(self.cx.isa.vector_bytes() / 2).min(trips.map_or(useful.min(most), |_| most)).max(2);
        if let Some(dice) = &mut self.cx.dice {
            let widths = Widths { whole: (rest << dice.u32(..2)).min(most), rest: Some(rest) };
            return Some((self.with_lanes(tile, draft, widths)?, widths));
        }
        let has_free_masks = self.cx.isa == Isa::Avx512 && has_loop(&tile.band.body);
        let mut best: Option<(Schedule, Widths)> = None;
        for whole in (0..).map(|doublings| rest << doublings).take_while(|whole| *whole <= most) {
            // Where masks are free, the last lanes should keep as many registers busy.
            let widths = Widths { whole, rest: Some(if has_free_masks { rest.max(whole / 2) } else { rest }) };
            let own = self.with_lanes(tile, draft, widths)?;
            if best.as_ref().is_some_and(|(best, _)| own.score > 0.98 * best.score) {
                break;
            }
            best = Some((own, widths));
        }
        best
    }

    fn with_lanes(&mut self, tile: &Tile, draft: &Draft, widths: Widths) -> Option<Schedule> {
        let (mut stmts, mut next, mut is_possible) = (draft.stmts.clone(), widths, true);
        let mut widen = |body: &mut Vec<Stmt>, may_overlap: bool| {
            visit::expand(body, &mut |stmt| match stmt {
                Stmt::For(it) if it.counter == tile.lanes().counter => {
                    let own = Widths { rest: next.rest.filter(|_| !may_overlap), ..next };
                    let widened = lanes::across(&mut self.cx.function, &it, &draft.reductions, own);
                    is_possible &= widened.is_some();
                    // The rows that are left over are not worth as much code.
                    next = Widths { whole: widths.rest.unwrap_or(widths.whole), ..widths };
                    widened.unwrap_or_default()
                }
                _ => vec![stmt],
            });
        };
        let is_long =
            length(tile.lanes()).as_constant().is_none_or(|trips| trips >= FEWEST_ALIGNED * i128::from(widths.whole));
        // Half a register does not repay keeping each group within the ends.
        if tile.can_repeat && draft.reductions.is_empty() && is_long && !self.kernel.spares_clock {
            let has_group = (length(tile.lanes()) - i128::from(widths.whole)).not_negative();
            if let Some(guarded) = only_if(&mut stmts, draft.rows, &has_group) {
                widen(guarded, true);
            }
        }
        widen(&mut stmts, false);
        is_possible.then_some(())?;

        let (lanes, isa) = (tile.lanes(), self.cx.isa.name());
        let mut notes =
            vec![(lanes.origin.clone(), format!("lanes across this loop, {} at a time ({isa})", widths.whole))];
        notes.extend(draft.notes.iter().map(|note| (lanes.origin.clone(), (*note).to_owned())));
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
        // A loop with much inside may well be short, and then wide chunks leave threads idle.
        let idleness = if has_loop(&tile.band.body) { grain.unit as f64 / WIDE_CHUNK } else { 0.0 };
        // A row whose last group overlaps the one before it does half a group twice.
        let spare = widths.whole.saturating_sub(widths.rest.unwrap_or(widths.whole));
        let repeated = if tile.can_repeat && draft.rows == 1 { f64::from(spare / 2) } else { 0.0 };
        let waste = idleness + repeated / self.sizes.trips(lanes).max(1.0);
        let schedule = self.priced(stmts, notes, grain);
        let length = (!is_threaded(lanes)).then(|| length(lanes));
        Some(Schedule { score: schedule.score * (1.0 + waste), length, ..schedule })
    }
}
