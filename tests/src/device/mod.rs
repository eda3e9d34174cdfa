//! A device that trusts a plan as a GPU or a cluster would, and notices where the plan is untrue.
//!
//! It runs each launch in random sub-ranges, in a random order, in poisoned memory of its own. Only footprints are
//! copied in and out, and private variables are poisoned before each iteration.

mod bytes;
mod merge;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::slice;

use fastrand::Rng;
use loopcast_analysis::{Footprint, Launch, Plan, Reduction};
use loopcast_ir::interpret::{Device, Fault, Flow, Interpreter, JUNK, Memory, Outcome};
use loopcast_ir::{For, Op, Scalar, Stage, Var, visit};

use crate::call::size_of;
use bytes::Bytes;

/// The test device for one plan.
pub struct PoisonedDevice<'a> {
    plan: &'a Plan,
    random: Rng,
    /// How many launches with any iterations ran to their end.
    pub finished: u64,
    /// How many were undone because a requirement failed.
    pub rolled_back: u64,
    /// The stages of those that ran to their end.
    pub stages: BTreeSet<Stage>,
}

/// The footprints of one sub-range, as addresses.
#[derive(Default)]
struct Claims {
    may_read: Bytes,
    may_write: Bytes,
    must_write: Bytes,
    /// Parts of `may_write`, of which each sub-range has a copy.
    histograms: Vec<(Bytes, Op, Scalar)>,
}

/// What one run of a sub-range did.
struct Trial {
    read: Bytes,
    written: Bytes,
    /// The last values of the reductions' variables.
    values: BTreeMap<Var, u64>,
}

/// One launch while it runs.
struct Job<'a> {
    plan: &'a Plan,
    launch: &'a Launch,
    body: &'a For,
    private: BTreeSet<Var>,
    /// The host's memory, without constant tables, which are part of the code.
    shared: Bytes,
    /// The device's memory.
    memory: Memory,
}

impl<'a> PoisonedDevice<'a> {
    /// A device whose cuts and order follow from a seed.
    pub fn new(plan: &'a Plan, seed: u64) -> Self {
        Self { plan, random: Rng::with_seed(seed), finished: 0, rolled_back: 0, stages: BTreeSet::new() }
    }

    fn cut(&mut self, range: &Range<i64>, step: i64) -> Vec<Range<i64>> {
        let trips = (range.end - range.start - 1) / step + 1;
        let mut cuts = BTreeSet::from([0, trips]);
        for _ in 0..self.random.usize(..6) {
            // Single iterations have the tightest footprints, and neighbours the likeliest conflicts.
            let cut = self.random.i64(0..trips);
            cuts.extend(cut..=cut + self.random.i64(0..2));
        }
        let bounds: Vec<i64> = cuts.into_iter().map(|cut| (range.start + cut * step).min(range.end)).collect();
        let mut parts: Vec<_> = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();
        self.random.shuffle(&mut parts);
        parts
    }
}

impl Device for PoisonedDevice<'_> {
    fn launch(&mut self, interpreter: &mut Interpreter, body: &For, range: Range<i64>) -> Outcome<Flow> {
        if range.is_empty() {
            return Ok(Flow::Next);
        }
        let (before, outside) = (interpreter.memory.clone(), interpreter.variables.clone());
        let mut job = Job::new(self.plan, body, &before)?;
        let mut results = BTreeMap::new();
        for part in self.cut(&range, body.step) {
            let trials = job.run_part(interpreter, &part)?;
            interpreter.variables.clone_from(&outside);
            let Some(trials) = trials else {
                interpreter.memory = before;
                job.poison_private(interpreter);
                self.rolled_back += 1;
                return if job.launch.speculative {
                    Ok(Flow::Failed)
                } else {
                    job.complain("fails, but is not speculative")
                };
            };
            results.insert(part.start, trials);
        }
        let (mut read, mut written) = (Bytes::default(), Bytes::default());
        for (start, trials) in results {
            let trial = &trials[0];
            let conflicts =
                trial.written.intersection(&read).union(&trial.written.union(&trial.read).intersection(&written));
            job.expect_none(
                &conflicts,
                &format!("has iterations before and from {start} that conflict at"),
                interpreter,
            )?;
            (read, written) = (read.union(&trial.read), written.union(&trial.written));
            let last_value =
                |var| Some(trial.values[&var]).filter(|value| trials.iter().all(|it| it.values[&var] == *value));
            job.launch.reductions.iter().try_for_each(|reduction| merge::take(interpreter, reduction, last_value))?;
        }
        job.poison_private(interpreter);
        self.finished += 1;
        self.stages.extend(body.origin.0.as_ref().map(|site| site.stage));
        Ok(Flow::Next)
    }
}

fn copy(bytes: &Bytes, from: &Memory, to: &mut Memory) {
    for run in bytes.runs() {
        let length = (run.end - run.start) as usize;
        if let (Some(from), Some(to)) = (from.bytes(run.start, length), to.bytes_mut(run.start, length)) {
            to.copy_from_slice(from);
        }
    }
}

fn elements(bytes: &Bytes, ty: Scalar) -> impl Iterator<Item = u64> {
    bytes.runs().flat_map(move |run| run.step_by(size_of(ty)))
}

impl<'a> Job<'a> {
    fn new(plan: &'a Plan, body: &'a For, host: &Memory) -> Outcome<Self> {
        let launch = body.launch.and_then(|number| plan.launches.get(number));
        let launch = launch.ok_or_else(|| Fault::Device("a loop names a launch that the plan lacks".into()))?;
        let kept: BTreeSet<Var> = launch.reductions.iter().flat_map(Reduction::variables).collect();
        let private = &visit::assigned(&body.body) - &kept;
        Ok(Self { plan, launch, body, private, shared: host.writable().collect(), memory: host.clone() })
    }

    fn complain<T>(&self, complaint: &str) -> Outcome<T> {
        let site = self.body.origin.0.as_ref().map_or("a loop", |site| &site.text);
        Err(Fault::Device(format!("the launch of `{site}` {complaint}")).into())
    }

    /// Complains of the first byte, if there is one, by its offset from the nearest view.
    fn expect_none(&self, bytes: &Bytes, complaint: &str, interpreter: &Interpreter) -> Outcome<()> {
        let Some(address) = bytes.first() else { return Ok(()) };
        let views = self.launch.footprints.iter().map(|it| it.view).chain(self.plan.host.parameters.iter().copied());
        let offsets =
            views.map(|view| (address.wrapping_sub(interpreter.get(view)) as i64, &self.plan.host[view].name));
        let (offset, name) =
            offsets.min_by_key(|(offset, _)| offset.unsigned_abs()).map_or((0, "?"), |(at, name)| (at, name));
        self.complain(&format!("{complaint} byte {offset} of `{name}`"))
    }

    fn poison_private(&self, interpreter: &mut Interpreter) {
        self.private.iter().for_each(|&var| interpreter.set(var, JUNK));
    }

    fn claims(&self, interpreter: &mut Interpreter) -> Outcome<Claims> {
        let mut claims = Claims::default();
        if self.launch.reads_elsewhere {
            claims.may_read = self.shared.clone();
        }
        let bounds = self.shared.first().unwrap_or(0)..self.shared.runs().last().map_or(0, |run| run.end);
        for Footprint { view, may_read, may_write, must_write, rows } in &self.launch.footprints {
            let mut pointers = vec![interpreter.get(*view)];
            if let Some(rows) = rows {
                let table = Bytes::of_boxes(interpreter, slice::from_ref(rows), &pointers, bounds.clone())?
                    .intersection(&self.shared);
                pointers =
                    elements(&table, Scalar::Ptr).filter_map(|address| interpreter.memory.read(address, 8)).collect();
                claims.may_read = claims.may_read.union(&table);
            }
            let whole: Bytes = pointers.iter().filter_map(|&pointer| interpreter.memory.allocation(pointer)).collect();
            let mut cover = |boxes, bounds| Bytes::of_boxes(interpreter, boxes, &pointers, bounds);
            let read =
                may_read.as_ref().map_or(Ok(whole), |boxes| cover(boxes, bounds.clone()))?.intersection(&self.shared);
            let written = cover(may_write, bounds.clone())?.intersection(&self.shared);
            claims.must_write = claims.must_write.union(&cover(must_write, 0..u64::MAX)?);
            (claims.may_read, claims.may_write) = (claims.may_read.union(&read), claims.may_write.union(&written));
            claims.histograms.extend(self.launch.reductions.iter().find_map(|reduction| match *reduction {
                Reduction::Histogram { view: bins, element, op } if bins == *view => {
                    Some((written.clone(), op, element))
                }
                _ => None,
            }));
        }
        Ok(claims)
    }

    /// Runs a sub-range and copies its writes to the host. Gives `None` if a requirement failed.
    fn run_part(&mut self, interpreter: &mut Interpreter, part: &Range<i64>) -> Outcome<Option<Vec<Trial>>> {
        interpreter.set(self.launch.range.0, part.start as u64);
        interpreter.set(self.launch.range.1, part.end as u64);
        let claims = self.claims(interpreter)?;
        let has_payload = |it: &Reduction| matches!(it, Reduction::Choice { payload, .. } if !payload.is_empty());
        let mut trials = Vec::new();
        for number in 0..=u8::from(self.launch.reductions.iter().any(has_payload)) {
            self.launch.reductions.iter().for_each(|it| merge::start(interpreter, &self.plan.host, it, number == 1));
            let Some(trial) = self.trial(interpreter, part, &claims)? else { return Ok(None) };
            trials.push(trial);
        }
        let bins: Bytes = claims.histograms.iter().flat_map(|(bins, ..)| bins.runs()).collect();
        copy(&claims.may_write.minus(&bins), &self.memory, &mut interpreter.memory);
        for (bins, op, ty) in &claims.histograms {
            for address in elements(bins, *ty) {
                let [total, share] =
                    [&interpreter.memory, &self.memory].map(|memory| memory.read(address, size_of(*ty)));
                let Some((total, share)) = total.zip(share) else {
                    return self.complain("has a histogram that ends in mid-bin");
                };
                interpreter.memory.write(address, size_of(*ty), merge::combine(*op, *ty, total, share)?);
            }
        }
        trials[0].read = trials[0].read.minus(&bins);
        trials[0].written = trials[0].written.minus(&bins);
        if self.launch.marks.is_some() {
            trials[0].written = Bytes::default();
        }
        Ok(Some(trials))
    }

    /// Fills the device's memory, runs a sub-range there, and holds what it touched to the claims.
    fn trial(&mut self, interpreter: &mut Interpreter, part: &Range<i64>, claims: &Claims) -> Outcome<Option<Trial>> {
        self.memory.fill(JUNK as u8);
        copy(
            &claims.may_read.union(&claims.may_write.minus(&claims.must_write)),
            &interpreter.memory,
            &mut self.memory,
        );
        for (bins, op, ty) in &claims.histograms {
            elements(bins, *ty)
                .for_each(|address| _ = self.memory.write(address, size_of(*ty), merge::identity(*op, *ty)));
        }
        std::mem::swap(&mut interpreter.memory, &mut self.memory);
        interpreter.touches = Some(Vec::new());
        for counter in part.clone().step_by(self.body.step as usize) {
            self.poison_private(interpreter);
            if interpreter.iterate(self.body, counter, counter + 1)? != Flow::Next {
                interpreter.touches = None;
                return Ok(None);
            }
        }
        let touches = interpreter.touches.take().unwrap_or_default();
        std::mem::swap(&mut interpreter.memory, &mut self.memory);

        let [read, written] = [false, true].map(|written| {
            let runs = touches
                .iter()
                .filter(|touch| touch.written == written)
                .map(|it| it.address..it.address + it.bytes as u64);
            runs.collect::<Bytes>().intersection(&self.shared)
        });
        for (bytes, complaint) in [
            (read.minus(&claims.may_read).minus(&written), "reads outside its footprints, at"),
            (written.minus(&claims.may_write), "writes outside its footprints, at"),
            (claims.must_write.minus(&written), "claims to write, but does not,"),
        ] {
            self.expect_none(&bytes, &format!("over {part:?} {complaint}"), interpreter)?;
        }
        let values = self
            .launch
            .reductions
            .iter()
            .flat_map(Reduction::variables)
            .map(|var| (var, interpreter.get(var)))
            .collect();
        Ok(Some(Trial { read, written, values }))
    }
}
