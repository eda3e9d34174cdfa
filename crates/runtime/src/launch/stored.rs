//! The plans that compiled code carries.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use loopcast_analysis::cost::{cycles, scalar_ticks, ticks};
use loopcast_analysis::units::{self, Counts};
use loopcast_codegen::gpu::{Call, Form};
use loopcast_codegen::{Parcel, Terms};
use loopcast_ir::{Expr, MathMode, Site, Stmt, Var, evaluate};

use super::Touched;
use super::builds::{Builds, Work};
use crate::device::Device;
use crate::lock;
use crate::placement::History;
use crate::symbiosis::Demands;

/// `lc_parcel`.
#[repr(C)]
pub struct RawParcel {
    bytes: *const u8,
    length: i64,
    state: AtomicPtr<Unpacked>,
}

/// By number. Analysis may have dropped some after numbering them.
type Unpacked = Result<Vec<Option<Launch>>, String>;

/// Owns what the parcels of some compiled code point at.
#[derive(Default)]
pub struct Plans(Mutex<Vec<Arc<Unpacked>>>);

/// One launch of a plan.
pub struct Launch {
    parcel: Arc<Parcel>,
    number: usize,
    /// No other launch in the process has it.
    pub key: u64,
    step: i64,
    /// Its work, in cycles of scalar code.
    work: Expr,
    counts: Counts,
    may_store_addresses: bool,
    is_triangular: bool,
    shaping_places: Vec<usize>,
    pub site: Arc<Site>,
    builds: Mutex<Vec<(Weak<Device>, Builds)>>,
    pub history: Mutex<History>,
}

/// Stands for a loop that has no place in the source.
pub fn nowhere() -> Site {
    Site { file: "".into(), line: 0, column: 0, text: String::new(), stage: Default::default() }
}

/// Runs a part of the compiler, and turns its panic into an error.
pub fn compiling<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    let ended = loopcast_ir::on_large_stack(|| catch_unwind(AssertUnwindSafe(work)));
    ended.unwrap_or_else(|_| Err("loopcast failed to make a kernel of it; please report this".into()))
}

impl Plans {
    /// A launch of a parcel, which is unpacked the first time.
    ///
    /// # Safety
    /// The parcel must be as generated code defines it, and be used with no other `Plans`.
    pub unsafe fn launch(&self, raw: &RawParcel, number: usize) -> Result<&Launch, String> {
        if raw.state.load(Ordering::Acquire).is_null() {
            // SAFETY: they are a string constant beside the parcel.
            let bytes = unsafe { slice::from_raw_parts(raw.bytes, raw.length as usize) };
            let unpacked = Arc::new(compiling(|| {
                let parcel = Arc::new(Parcel::unpack(bytes)?);
                Ok((0..parcel.terms.len()).map(|number| Launch::new(&parcel, number)).collect())
            }));
            raw.state.store(Arc::as_ptr(&unpacked).cast_mut(), Ordering::Release);
            lock(&self.0).push(unpacked);
        }
        // SAFETY: `self` keeps all that it has stored there.
        let launches = unsafe { &*raw.state.load(Ordering::Acquire) }.as_ref().map_err(String::clone)?;
        let launch = launches.get(number).and_then(Option::as_ref);
        launch.ok_or_else(|| "the program's description of its loops lacks it".into())
    }
}

impl Launch {
    fn new(parcel: &Arc<Parcel>, number: usize) -> Option<Self> {
        static KEYS: AtomicU64 = AtomicU64::new(0);
        let root = parcel.root(number)?;
        let (nest, shaping) = ([Stmt::For(root.clone())], parcel.plan.launches[number].inputs());
        let inputs = &parcel.terms[number].inputs;
        Some(Self {
            parcel: parcel.clone(),
            number,
            key: KEYS.fetch_add(1, Ordering::Relaxed),
            step: root.step,
            work: cycles(&ticks(&nest, &scalar_ticks)),
            counts: units::count(&nest),
            may_store_addresses: super::parts::may_store_addresses(&nest),
            is_triangular: super::parts::is_triangular(root),
            shaping_places: (0..inputs.len()).filter(|place| shaping.contains(&inputs[*place])).collect(),
            site: root.origin.0.clone().unwrap_or_else(|| nowhere().into()),
            builds: Mutex::default(),
            history: Mutex::default(),
        })
    }

    pub fn facts(&self) -> &loopcast_analysis::Launch {
        &self.parcel.plan.launches[self.number]
    }

    pub fn terms(&self) -> &Terms {
        &self.parcel.terms[self.number]
    }

    pub fn math(&self) -> MathMode {
        self.parcel.plan.math
    }

    /// Its number in its plan.
    pub fn number(&self) -> usize {
        self.number
    }

    /// A variable's place among the inputs. A constant table has none.
    pub fn place_of(&self, var: Var) -> Option<usize> {
        self.terms().inputs.iter().position(|input| input.id == var.id)
    }

    /// The value of an expression over the inputs and a part of the range.
    pub fn evaluate(&self, expr: &Expr, inputs: &[u64], part: &Range<i64>) -> Option<i64> {
        let (start, end) = self.facts().range;
        let value_of = |var| match var {
            _ if var == start => Some(part.start as u64),
            _ if var == end => Some(part.end as u64),
            _ => Some(inputs[self.place_of(var)?]),
        };
        evaluate(expr, &value_of).map(|bits| bits as i64)
    }

    /// The part of a range that has some of its iterations, which are counted from 0.
    pub fn part(&self, range: &Range<i64>, trips: Range<u64>) -> Range<i64> {
        let bound =
            |trips| (i128::from(range.start) + i128::from(trips) * i128::from(self.step)).min(range.end.into()) as i64;
        bound(trips.start)..bound(trips.end)
    }

    pub fn trips(&self, range: &Range<i64>) -> u64 {
        if range.is_empty() { 0 } else { range.end.abs_diff(range.start).div_ceil(self.step as u64) }
    }

    /// The cycles that plain scalar code would take.
    pub fn scalar_cycles(&self, inputs: &[u64]) -> Option<f64> {
        self.amount(&self.work, inputs)
    }

    fn amount(&self, count: &Expr, inputs: &[u64]) -> Option<f64> {
        self.evaluate(count, inputs, &(0..0)).map(|bits| f64::from_bits(bits as u64))
    }

    /// Whether its data decides how long an iteration takes.
    pub fn is_uneven(&self) -> bool {
        self.counts.are_guessed
    }

    /// Whether equal parts of its range may be far from equal work.
    pub fn is_lopsided(&self) -> bool {
        self.is_uneven() || self.is_triangular
    }

    /// The places of the inputs that its footprints depend on.
    pub fn shaping_places(&self) -> &[usize] {
        &self.shaping_places
    }

    /// Whether what it stores may have a meaning only in this process.
    pub fn may_store_addresses(&self) -> bool {
        self.may_store_addresses
    }

    /// A measure of the work of a range, for comparing one start with another.
    pub fn size(&self, inputs: &[u64], range: &Range<i64>) -> f64 {
        self.scalar_cycles(inputs).unwrap_or(0.0).max(self.trips(range) as f64).max(1.0)
    }

    /// What the whole range asks of each unit, if it touches so much.
    pub fn demands(&self, inputs: &[u64], touched: &[Touched]) -> Demands {
        let Counts { arithmetic, branches, gathers, are_guessed } = &self.counts;
        let [arithmetic, branches, gathers] =
            [arithmetic, branches, gathers].map(|it| self.amount(it, inputs).unwrap_or(0.0).max(0.0));
        let bytes = touched.iter().map(|it| (it.needed.bytes() + it.written.bytes()) as f64).sum();
        Demands { arithmetic, branches, gathers, bytes, are_guessed: *are_guessed }
    }

    fn with_builds<T>(&self, device: &Arc<Device>, work: impl FnOnce(&mut Builds) -> T) -> T {
        let mut all = lock(&self.builds);
        all.retain(|(device, _)| device.strong_count() > 0);
        let place = all.iter().position(|(other, _)| other.as_ptr() == Arc::as_ptr(device)).unwrap_or(all.len());
        if place == all.len() {
            all.push((Arc::downgrade(device), Builds::new(&self.parcel, self.number, device)));
        }
        work(&mut all[place].1)
    }

    /// Fails, with the reason, if the device can take no call of this launch.
    pub fn ensure_suits(&self, device: &Arc<Device>) -> Result<(), String> {
        if self.facts().tiles.is_some() {
            return Err("its tiles are cut for a CPU's caches".into());
        }
        self.with_builds(device, |builds| builds.ensure_suits())
    }

    /// Whether the device would take some of the source's loops, if this launch, which merges or turns them, were turned down.
    pub fn hides_loops_from(&self, device: &Arc<Device>) -> bool {
        device.is_accelerator()
            && device.ensure_alive().is_ok()
            && self.with_builds(device, |it| matches!(it, Builds::RefusedAsMerged(_)))
    }

    /// What the device must do for a call. Its kernels suit the `whole` range, so that parts of any length share them.
    pub(super) fn work(
        &self,
        device: &Arc<Device>,
        call: &Call,
        whole: &Range<i64>,
        form: Form,
    ) -> Result<Work, String> {
        self.with_builds(device, |builds| builds.work((&self.parcel, self), device, (call, whole), form))
    }
}
