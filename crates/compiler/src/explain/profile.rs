//! What a call does in each loop that might run in parallel: how its iterations conflict, and how lanes would part ways.
//!
//! The interpreter runs the function as it was written, in order.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use loopcast_analysis::rewrite::jumps_out;
use loopcast_ir::interpret::{Event, Fault, Interpreter, Memory, Settings};
use loopcast_ir::{Function, Site, Stmt};

/// The work-items that a card runs in step.
pub const WARP: u32 = 32;
/// A profile ends after so many statements.
const MOST_STEPS: u64 = 30_000_000;

/// An argument of the call.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    /// Its bits.
    Number(u64),
    /// Its contents.
    Array(&'a [u8]),
}

/// The ways in which two iterations can touch one element, by what the later does after the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Conflict {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
}

impl Conflict {
    /// The words that users see.
    pub fn name(self) -> &'static str {
        ["read after write", "write after read", "write after write"][self as usize]
    }
}

/// A share for the lanes of a vector, and one for those of a warp.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shares([(u64, u64); 2]);

impl Shares {
    /// From 0 to 1.
    pub fn get(&self) -> [f64; 2] {
        self.0.map(|(part, whole)| part as f64 / whole.max(1) as f64)
    }

    /// Adds each group of lanes of a warp that has any on. `count` gives a part and a whole from the group's lanes.
    fn add(&mut self, vector: u32, on: u32, count: impl Fn(u32) -> (u32, u32)) {
        for (share, width) in self.0.iter_mut().zip([vector, WARP]) {
            let groups = (0..WARP).step_by(width as usize).map(|first| u32::MAX >> (WARP - width) << first);
            for (part, whole) in groups.filter(|lanes| lanes & on != 0).map(&count) {
                *share = (share.0 + u64::from(part), share.1 + u64::from(whole));
            }
        }
    }
}

/// All runs of one loop.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The lanes of a vector.
    pub vector: u32,
    /// How many were seen.
    pub iterations: u64,
    /// Whether the call went on after them.
    pub is_cut_short: bool,
    /// How many accesses had each kind, and the first two iterations that did, counted from 0. `None` if the verdict leaves no
    /// doubt.
    pub conflicts: Option<BTreeMap<Conflict, (u64, [u64; 2])>>,
    /// For each `if`, the share of its runs in which some lanes go each way.
    pub divergence: BTreeMap<Arc<Site>, Shares>,
    /// The share of lanes that are on, over all statements.
    pub live: Shares,
}

/// One run of a loop that is being watched.
struct Run {
    site: Arc<Site>,
    /// How many loops are around it.
    depth: usize,
    /// The iterations that have begun.
    begun: u64,
    /// Whether the test comes after the body. If not, the last turn only finds that the loop is over.
    tests_last: bool,
    /// By address, the last iteration that wrote it, and the last other one that has read it since.
    elements: HashMap<u64, [Option<u64>; 2]>,
    /// Memory from here on is an iteration's own.
    private_from: u64,
    /// By statement and the turns of the inner loops around it, the lanes of this warp that came to it, and those for which
    /// its condition held.
    lanes: HashMap<(usize, u64), [u32; 2]>,
    branches: HashMap<usize, Arc<Site>>,
}

struct Watcher {
    profiles: BTreeMap<Arc<Site>, Profile>,
    runs: Vec<Run>,
    /// The turn of each loop that is running.
    turns: Vec<u64>,
    /// The place of the `if` that comes next.
    marked: Option<Arc<Site>>,
}

impl Run {
    fn touch(&mut self, address: u64, writes: bool, found: &mut BTreeMap<Conflict, (u64, [u64; 2])>) {
        let (now, [writer, reader]) = (self.begun - 1, self.elements.entry(address).or_default());
        let after_write = if writes { Conflict::WriteAfterWrite } else { Conflict::ReadAfterWrite };
        for (kind, earlier) in [(after_write, *writer), (Conflict::WriteAfterRead, reader.filter(|_| writes))] {
            if let Some(earlier) = earlier.filter(|it| *it != now) {
                found.entry(kind).or_insert((0, [earlier, now])).0 += 1;
            }
        }
        match writes {
            true => (*writer, *reader) = (Some(now), None),
            false => _ = reader.get_or_insert(now),
        }
    }

    /// Sums up a warp. Only the lanes in `exist` had iterations.
    fn end_warp(&mut self, exist: u32, profile: &mut Profile) {
        for ((statement, _), [on, taken]) in self.lanes.drain() {
            let on = on & exist;
            profile.live.add(profile.vector, on, |lanes| ((on & lanes).count_ones(), (exist & lanes).count_ones()));
            if let Some(site) = self.branches.get(&statement) {
                let parts = |lanes: u32| (u32::from(taken & on & lanes != 0 && on & !taken & lanes != 0), 1);
                profile.divergence.entry(site.clone()).or_default().add(profile.vector, on, parts);
            }
        }
    }
}

impl Watcher {
    fn reach(&mut self, stmt: &Stmt, side: usize) {
        for run in &mut self.runs {
            let turns = BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.turns[run.depth + 1..]);
            let statement = std::ptr::from_ref(stmt).addr();
            run.lanes.entry((statement, turns)).or_default()[side] |= 1 << ((run.begun - 1) % u64::from(WARP));
            if let (Stmt::If(..), Some(site)) = (stmt, &self.marked) {
                run.branches.entry(statement).or_insert_with(|| site.clone());
            }
        }
    }

    fn end_loop(&mut self) {
        self.turns.pop();
        if let Some(mut run) = self.runs.pop_if(|run| run.depth == self.turns.len()) {
            let (last, profile) = (run.begun - 1, self.profiles.get_mut(&run.site).expect("it is watched"));
            run.end_warp(((1u64 << (last % u64::from(WARP) + u64::from(run.tests_last))) - 1) as u32, profile);
            profile.iterations += last + u64::from(run.tests_last);
        }
    }

    fn see(&mut self, event: Event) {
        match event {
            Event::Statement(Stmt::Check(check)) => {
                self.marked = check.origin.0.clone().filter(|_| check.condition.as_int() == Some(1))
            }
            Event::Statement(stmt) => {
                self.reach(stmt, 0);
                self.marked = None;
                if let Stmt::Loop(origin, body) = stmt {
                    let tests_last = jumps_out(&body[body.len().saturating_sub(1)..]);
                    let (depth, (elements, lanes, branches)) = (self.turns.len(), Default::default());
                    let site = origin.0.clone().filter(|site| self.profiles.contains_key(site));
                    let run = |site| Run {
                        site,
                        depth,
                        begun: 0,
                        tests_last,
                        elements,
                        private_from: u64::MAX,
                        lanes,
                        branches,
                    };
                    self.runs.extend(site.map(run));
                    self.turns.push(0);
                }
            }
            Event::Taken(stmt) => self.reach(stmt, 1),
            Event::Turn => {
                let depth = self.turns.len() - 1;
                self.turns[depth] += 1;
                if let Some(run) = self.runs.last_mut().filter(|run| run.depth == depth) {
                    if run.begun.is_multiple_of(WARP.into()) {
                        run.end_warp(u32::MAX, self.profiles.get_mut(&run.site).expect("it is watched"));
                    }
                    run.begun += 1;
                }
            }
            Event::LoopEnded => self.end_loop(),
            Event::Local(address) => {
                self.runs.iter_mut().for_each(|run| run.private_from = run.private_from.min(address))
            }
            Event::Access { address, writes } => {
                for run in self.runs.iter_mut().filter(|run| address < run.private_from) {
                    let profile = self.profiles.get_mut(&run.site).expect("it is watched");
                    profile.conflicts.iter_mut().for_each(|found| run.touch(address, writes, found));
                }
            }
        }
    }
}

/// Fills in the profiles of some loops, for a function that has checks and marked branches.
pub fn take(
    function: &Function,
    arguments: &[Given],
    profiles: BTreeMap<Arc<Site>, Profile>,
) -> Result<BTreeMap<Arc<Site>, Profile>, Box<Fault>> {
    let (mut memory, mut values, mut sizes) = (Memory::default(), Vec::new(), Vec::new());
    for argument in arguments {
        values.push(match argument {
            Given::Number(bits) => *bits,
            Given::Array(bytes) => {
                sizes.push(bytes.len() as u64);
                memory.allocate(bytes.to_vec())
            }
        });
    }
    let mut watcher = Watcher { profiles, runs: Vec::new(), turns: Vec::new(), marked: None };
    let mut see = |event: Event| watcher.see(event);
    let mut interpreter = Interpreter::new(function, memory, Settings { steps: MOST_STEPS, ..Settings::default() });
    interpreter.observer = Some(&mut see);
    match interpreter.call(&[values, sizes].concat()) {
        Err(fault) if !matches!(*fault, Fault::OutOfSteps) => return Err(fault),
        Err(_) => watcher.profiles.values_mut().for_each(|profile| profile.is_cut_short = true),
        Ok(_) => {}
    }
    while !watcher.turns.is_empty() {
        watcher.end_loop();
    }
    Ok(watcher.profiles)
}
