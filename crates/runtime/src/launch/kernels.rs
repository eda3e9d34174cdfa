//! Starting a piece's kernels: all at once, or in the slices that the device's arbiter grants.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use fastrand::Rng;
use loopcast_codegen::gpu::{Call, Form, Recipe};
use loopcast_drivers::{Fault, Memory, Signal};
use loopcast_ir::MathMode;

use super::builds::{Built, Work};
use super::placing::{Held, Locked};
use super::{Launch, Touched};
use crate::device::{Device, Interrupted, Run};
use crate::symbiosis::{Entrant, Grant, Shape};
use crate::tasks::Standing;
use crate::trace;

const ELASTIC: Form = Form { thinning: 1, is_elastic: true };
/// A group that takes more than this share of a compute unit's registers or local memory leaves little for others.
const BULKY: u64 = 4;
const MOST_RANDOM_SLICES: u64 = 6;

type Variant = (Arc<Built>, Recipe);

pub enum Slicing<'a> {
    Whole,
    /// For tests.
    Random(Rng),
    /// With the other forms that the arbiter may choose.
    Granted(&'a Standing, Vec<Variant>),
}

/// Kernels that are all in a queue.
pub struct Dispatched {
    /// The end of the last, if there is one.
    pub end: Option<Arc<dyn Signal>>,
    /// The slots of their report, if they have one. They have then ended.
    pub report: Vec<u64>,
    pub is_first_run: bool,
}

/// A piece whose memory is ready.
#[derive(Clone, Copy)]
pub struct Sortie<'a> {
    pub launch: &'a Launch,
    pub call: &'a Call,
    pub touched: &'a [Touched],
    pub views: &'a [(&'a Touched, &'a Held)],
    pub memories: &'a [Option<&'a dyn Memory>],
}

/// Builds what a call needs, and settles how it is to be sliced.
pub fn prepare<'a>(
    launch: &Launch,
    device: &Arc<Device>,
    (call, whole): (&Call, &Range<i64>),
    standing: Option<&'a Standing>,
) -> Result<(Work, Slicing<'a>), String> {
    let variant = |form| match launch.work(device, call, whole, form) {
        Ok(Work::Kernels(built, recipe)) => Some((built, recipe)),
        _ => None,
    };
    // Under fast maths too, the bits must not depend on what else is running.
    let rounds_alike = |form| variant(form).is_some_and(|(built, _)| !built.program.groups_floats);
    let thinned = |form| {
        (launch.math() == MathMode::Exact || (rounds_alike(Form::PLAIN) && rounds_alike(form)))
            .then(|| variant(form))?
    };
    if let Some((seed, dice)) =
        device.settings.options.shuffle.zip(device.settings.dice()).filter(|_| device.compiles())
    {
        // Each form is a build, so a loop keeps to one.
        let mut own = Rng::with_seed(seed ^ u64::from(launch.site.line) << 32 ^ launch.number() as u64);
        let form = Form { thinning: 1 << own.u32(..3), is_elastic: own.u32(..4) > 0 };
        if let Some((built, recipe)) = thinned(form).or_else(|| variant(Form { thinning: 1, ..form })) {
            return Ok((Work::Kernels(built, recipe), Slicing::Random(dice)));
        }
    }
    let work = launch.work(device, call, whole, Form::PLAIN)?;
    let (Work::Kernels(plain, recipe), Some(standing)) = (&work, standing) else { return Ok((work, Slicing::Whole)) };
    let is_empty = recipe.grids[plain.program.main].count() == 0;
    let wants_forms =
        device.arbiter.is_for(standing, launch.key, launch.size(&call.inputs, whole)).filter(|_| !is_empty);
    let others = |wants_forms: bool| {
        let (Shape { items, registers, local_bytes, .. }, capacity) =
            (shape_of(device, plain, recipe), device.description().capacity);
        let is_bulky = BULKY * items * registers > capacity.registers || BULKY * local_bytes > capacity.local_bytes;
        let thin = (wants_forms && is_bulky).then(|| thinned(Form { thinning: 2, ..ELASTIC })).flatten();
        wants_forms.then(|| variant(ELASTIC)).flatten().into_iter().chain(thin).collect()
    };
    let slicing = wants_forms.map_or(Slicing::Whole, |wants_forms| Slicing::Granted(standing, others(wants_forms)));
    Ok((work, slicing))
}

fn shape_of(device: &Device, built: &Built, recipe: &Recipe) -> Shape {
    let Built { program, kernels, form, has_run, resources } = built;
    let (grid, resources) =
        (&recipe.grids[program.main], resources.get_or_init(|| kernels[program.main].resources().ok()));
    let on_card = Shape {
        groups: grid.count(),
        items: grid.items.into_iter().map(u64::from).product(),
        registers: resources.and_then(|it| it.registers).unwrap_or(program.registers),
        local_bytes: resources.map_or(0, |it| it.local_bytes),
        is_elastic: form.is_elastic,
        thinning: form.thinning,
        is_warm: has_run.load(Ordering::Relaxed),
    };
    if device.description().profile.is_cpu {
        Shape { items: 1, registers: 0, local_bytes: 0, ..on_card }
    } else {
        on_card
    }
}

/// The kernels of one sortie that have been started so far.
struct Flight<'a, 'l> {
    sortie: &'a Sortie<'a>,
    locked: &'a mut Locked<'l>,
    lane: usize,
    end: Option<Arc<dyn Signal>>,
    is_first_run: bool,
}

impl Sortie<'_> {
    /// Starts all kernels, and if they have a report, waits and reads that.
    ///
    /// # Safety
    /// The recipes must be for these memories.
    pub unsafe fn start(
        &self,
        locked: &mut Locked,
        plain: Variant,
        slicing: Slicing,
    ) -> Result<Dispatched, Interrupted> {
        let device = locked.device;
        let mut flight = Flight { sortie: self, locked, lane: 0, end: None, is_first_run: false };
        let report = match slicing {
            Slicing::Whole => flight.at_once(&plain, |groups| vec![(0..groups, u64::MAX)]),
            Slicing::Random(mut dice) => flight.at_once(&plain, |groups| at_random(groups, &mut dice)),
            Slicing::Granted(standing, others) => {
                flight.as_granted(standing, [plain].into_iter().chain(others).collect())
            }
        };
        let Flight { end, is_first_run, .. } = flight;
        report.map(|report| Dispatched { end: end.clone(), report, is_first_run }).map_err(|fault| {
            let waited = end.as_ref().map_or(Ok(()), |end| device.wait(&**end));
            Interrupted { has_begun: end.is_some(), fault: waited.err().unwrap_or(fault) }
        })
    }
}

/// Runs of so many groups in a random order, each with a random width.
fn at_random(groups: u64, dice: &mut Rng) -> Vec<(Range<u64>, u64)> {
    let mut cuts = Vec::from_iter((0..dice.u64(..MOST_RANDOM_SLICES)).map(|_| dice.u64(..=groups)).chain([0, groups]));
    cuts.sort_unstable();
    let mut slices: Vec<_> =
        cuts.windows(2).map(|it| (it[0]..it[1], (it[1] - it[0]).div_ceil(dice.u64(1..10)))).collect();
    dice.shuffle(&mut slices);
    slices
}

impl<'a, 'l: 'a> Flight<'a, 'l> {
    fn begin(&mut self, (built, recipe): &Variant) -> Result<Run<'a>, Fault> {
        let launch = self.sortie.launch;
        let slots = if built.program.reports { 1 + launch.terms().results.len() } else { 0 };
        self.locked.device.begin(self.lane, recipe.scratch_bytes, slots, &launch.site)
    }

    /// Waits for what other queues do with its memory.
    fn admit(&mut self) -> Result<(), Fault> {
        self.sortie
            .views
            .iter()
            .try_for_each(|(touched, held)| self.locked.mirror(held).admit(self.lane, !touched.written.is_empty()))
    }

    fn start(
        &mut self,
        run: &mut Run,
        (built, recipe): &Variant,
        kernel: usize,
        (groups, width): (Range<u64>, u64),
    ) -> Result<(), Fault> {
        let grid = &recipe.grids[kernel];
        self.is_first_run |= !built.has_run.swap(true, Ordering::Relaxed);
        for dispatch in grid.slice(groups, width) {
            // SAFETY: by the promise of `Sortie::start`, and the run was begun for this recipe.
            let end = unsafe { run.start(&*built.kernels[kernel], (dispatch, grid.items), self.sortie.memories) }?;
            for (touched, held) in self.sortie.views {
                self.locked.mirror(held).is_used_until(self.lane, &end, !touched.written.is_empty());
            }
            self.end = Some(end);
        }
        Ok(())
    }

    fn finish(&mut self, run: Run, (built, _): &Variant) -> Result<Vec<u64>, Fault> {
        if built.program.reports { self.locked.unlocked(|| run.finish()) } else { run.finish() }
    }

    /// `cut` gives the slices of a kernel of so many groups, and the width of each.
    fn at_once(
        &mut self,
        variant: &Variant,
        mut cut: impl FnMut(u64) -> Vec<(Range<u64>, u64)>,
    ) -> Result<Vec<u64>, Fault> {
        self.admit()?;
        let mut run = self.begin(variant)?;
        for (kernel, grid) in variant.1.grids.iter().enumerate() {
            cut(grid.count()).into_iter().try_for_each(|slice| self.start(&mut run, variant, kernel, slice))?;
        }
        self.finish(run, variant)
    }

    /// The kernels before the main one go with its first slice, and those after it follow its last.
    fn as_granted(&mut self, standing: &Standing, variants: Vec<Variant>) -> Result<Vec<u64>, Fault> {
        let (Sortie { launch, call, touched, views, .. }, device) = (*self.sortie, self.locked.device);
        // What it must wait for is no part of its own time. It has no queue yet, so all are others.
        self.lane = usize::MAX;
        self.admit()?;
        let entrant = Entrant {
            key: launch.key,
            label: trace::label(&launch.site),
            size: launch.size(&call.inputs, &call.range),
            demands: launch.demands(&call.inputs, touched),
            shapes: variants.iter().map(|(built, recipe)| shape_of(device, built, recipe)).collect(),
        };
        let mut entry = self.locked.unlocked(|| device.arbiter.enter(standing, entrant));
        let mut grant = self.locked.unlocked(|| entry.next());
        self.lane = entry.lane;
        // Later slices may be of another form, but that has the same groups and the same scratch memory.
        let first = &variants[grant.as_ref().map_or(0, |grant| grant.shape)];
        let (mut run, main) = (self.begin(first)?, first.0.program.main);
        let whole = |kernel: usize| (0..first.1.grids[kernel].count(), u64::MAX);
        while let Some(Grant { shape, groups, width, .. }) = grant {
            // Another task may have taken shared memory back meanwhile.
            views.iter().try_for_each(|(touched, held)| self.locked.supply(held, &touched.needed))?;
            self.admit()?;
            let before = if groups.start == 0 { 0..main } else { 0..0 };
            let after = if groups.end == whole(main).0.end { main + 1..first.1.grids.len() } else { 0..0 };
            before.into_iter().try_for_each(|kernel| self.start(&mut run, first, kernel, whole(kernel)))?;
            self.start(&mut run, &variants[shape], main, (groups, width.unwrap_or(u64::MAX)))?;
            after.into_iter().try_for_each(|kernel| self.start(&mut run, first, kernel, whole(kernel)))?;
            let end = self.end.as_ref();
            grant = self.locked.unlocked(|| end.map_or(Ok(()), |end| device.wait(&**end)).map(|()| entry.next()))?;
        }
        self.finish(run, first)
    }
}
