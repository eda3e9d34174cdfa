//! Running a launch on a device, piece by piece.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use loopcast_codegen::gpu::Call;
use loopcast_codegen::reductions::flag_of;
use loopcast_drivers::{Fault, Signal};

use super::builds::Work;
use super::kernels::{self, Dispatched, Sortie};
use super::pieces::{self, Piece, Room};
use super::placing::{Held, Locked};
use super::undo::{SavedOnDevice, SavedOnHost};
use super::{Address, Touched};
use crate::device::{Device, Interrupted};
use crate::memory::{Ranges, Residence};
use crate::tasks::Standing;

/// When a device has less free memory than it said, the room is halved so many times.
const HALVINGS: u32 = 5;

/// How a launch on a device ended.
pub enum Ended {
    /// The inputs that are results have their new values. The last kernel may still be running.
    Done { inputs: Vec<u64>, end: Option<Arc<dyn Signal>>, is_first_run: bool, moving: Duration },
    /// What it had written has been put back.
    RequirementFailed,
    /// The CPU must run it, for this reason. Whatever the attempt spoilt is marked as lost.
    NotRun(String),
}

/// Why a piece did not run to its end.
enum Stop {
    RequirementFailed,
    /// Nothing was changed.
    NoRoom(Fault),
    Other(String),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        if let Fault::OutOfMemory(_) = fault { Self::NoRoom(fault) } else { Self::Other(fault.to_string()) }
    }
}

/// The finer points of a start.
#[derive(Clone, Copy)]
pub struct Manner<'a> {
    /// The inputs as kernels see them. Those of the footprints may lead to other memory.
    pub values: &'a [u64],
    /// The range that this one is a part of, if any.
    pub whole: Option<&'a Range<i64>>,
    /// Whether the device may use the host's pages where they are.
    pub shares_memory: bool,
    /// That of the task, if it competes with others.
    pub standing: Option<&'a Standing>,
    /// Whether another device was named that could take over.
    pub has_stand_in: bool,
}

/// One start of a launch.
pub struct Execution<'a> {
    address: Address<'a>,
    locked: Locked<'a>,
    /// They take in each piece's results.
    inputs: Vec<u64>,
    end: Option<Arc<dyn Signal>>,
    is_first_run: bool,
    /// The time that it has spent on finding room and uploading.
    moving: Duration,
    manner: Manner<'a>,
}

/// The bytes that some pieces touch in one residence, in one way.
fn union(pieces: &[Piece], home: usize, way: fn(&Touched) -> &Ranges) -> Ranges {
    let touched = pieces.iter().flat_map(|piece| &piece.touched).filter(|it| it.home == home);
    touched.flat_map(|it| way(it).runs()).collect()
}

impl<'a> Execution<'a> {
    pub fn new(device: &'a Arc<Device>, address: Address<'a>, homes: &'a [Arc<Residence>], manner: Manner<'a>) -> Self {
        let locked = Locked::new(device, homes, manner.shares_memory);
        Self {
            address,
            locked,
            inputs: manner.values.to_vec(),
            end: None,
            is_first_run: false,
            moving: Duration::ZERO,
            manner,
        }
    }

    fn stopped_midway(&self, reason: &str) -> String {
        format!("{} stopped in the middle of a loop, since {reason}", self.locked.device.id)
    }

    /// An accelerator is not trusted with the only copy of anything, where another device could go on without it.
    fn brings_home(&self) -> bool {
        self.manner.has_stand_in && self.locked.device.is_accelerator()
    }

    /// Runs a range, which touches so much.
    pub fn run(mut self, range: &Range<i64>, touched: Vec<Touched>) -> Ended {
        let device = self.locked.device;
        let mut room = Room::of(device);
        let (mut touched, mut first_fault) = (Some(touched), None);
        for halvings in 0.. {
            let buffer = |home: usize| self.locked.copies[home].pages.as_ref().map(|pages| pages.span());
            let touched = touched.take().map_or_else(|| self.address.touched(range), Ok);
            let mut pieces = match touched.and_then(|touched| pieces::cut(self.address, range, touched, buffer, room)) {
                Ok(pieces) => pieces,
                Err(reason) => return Ended::NotRun(first_fault.unwrap_or(reason)),
            };
            match self.run_pieces(&mut pieces) {
                Ok(()) => break,
                Err(Stop::RequirementFailed) => return Ended::RequirementFailed,
                Err(Stop::NoRoom(fault)) if halvings < HALVINGS => {
                    room.total = room.total.min(pieces[0].bytes().saturating_mul(pieces.len() as u64)) / 2;
                    first_fault.get_or_insert(fault.to_string());
                }
                Err(Stop::NoRoom(fault)) => return Ended::NotRun(fault.to_string()),
                Err(Stop::Other(reason)) => return Ended::NotRun(reason),
            }
        }
        Ended::Done { inputs: self.inputs, end: self.end, is_first_run: self.is_first_run, moving: self.moving }
    }

    fn run_pieces(&mut self, pieces: &mut Vec<Piece>) -> Result<(), Stop> {
        // The bytes of a part are put back along with those of the others.
        let is_part = self.manner.whole.is_some();
        let mut restored = Ranges::default();
        if let [piece] = &pieces[..] {
            restored = if is_part { restored } else { self.address.restored().map_err(Stop::Other)? };
            return self.run_piece(piece, &restored, true);
        }
        for piece in pieces.iter().filter(|_| !is_part) {
            restored.add(&self.address.restored_in_parts(&piece.touched).map_err(Stop::Other)?);
        }
        self.locked.reserve_room();
        // An accelerator has little room, and may stop at any time.
        let is_certain = |piece: &Piece| piece.touched.iter().all(|it| it.written == it.certain);
        let (mut saved, can_undo) = (Vec::new(), self.locked.device.is_accelerator() && pieces.iter().all(is_certain));
        for (home, copies) in self.locked.copies.iter_mut().enumerate() {
            if can_undo {
                restored.add(&union(pieces, home, |it| &it.needed));
            }
            let restored = union(pieces, home, |it| &it.written).within(&restored);
            saved.push(SavedOnHost::new(copies, &restored).map_err(Stop::Other)?);
        }
        let (mut done, mut halvings) = (0, 0);
        while let Some(piece) = pieces.get(done) {
            let Err(stop) = self.run_piece(piece, &Ranges::default(), false) else {
                done += 1;
                continue;
            };
            let reason = match stop {
                Stop::RequirementFailed => {
                    saved.iter().zip(&mut self.locked.copies).for_each(|(saved, copies)| saved.put_back(copies));
                    return Err(stop);
                }
                _ if done == 0 => return Err(stop),
                Stop::NoRoom(_)
                    if halvings < HALVINGS
                        && let Ok(smaller) = self.cut_smaller(&pieces[done..]) =>
                {
                    pieces.splice(done.., smaller);
                    halvings += 1;
                    continue;
                }
                Stop::NoRoom(fault) => fault.to_string(),
                Stop::Other(reason) => reason,
            };
            // The CPU starts again from the beginning. That is right unless it reads what has been written over.
            if can_undo {
                saved.iter().zip(&mut self.locked.copies).for_each(|(saved, copies)| saved.put_back(copies));
                return Err(Stop::Other(reason));
            }
            let cause = self.stopped_midway(&reason);
            for (home, copies) in self.locked.copies.iter_mut().enumerate() {
                let written = union(&pieces[..done], home, |it| &it.written);
                copies.lose(&written.within(&union(pieces, home, |it| &it.needed)), &cause);
            }
            return Err(Stop::Other(reason));
        }
        Ok(())
    }

    /// The same iterations, in pieces that need less room than the first of these.
    fn cut_smaller(&self, pieces: &[Piece]) -> Result<Vec<Piece>, String> {
        let range = pieces[0].range.start..pieces[pieces.len() - 1].range.end;
        let largest = self.locked.device.description().largest_allocation;
        let room = Room { total: pieces[0].bytes().saturating_sub(1), largest };
        pieces::cut(self.address, &range, self.address.touched(&range)?, |_| None, room)
    }

    fn run_piece(&mut self, piece: &Piece, restored: &Ranges, is_alone: bool) -> Result<(), Stop> {
        let (launch, device) = (self.address.launch, self.locked.device);
        let mirrors = self.moving(|locked| locked.place(&piece.windows, is_alone))?;
        let (allocations, bindings) = self.locked.bind(piece, &mirrors, self.address.inputs);
        let call = Call { inputs: self.inputs.clone(), range: piece.range.clone(), bindings };
        let (whole, standing) =
            (self.manner.whole.unwrap_or(&piece.range), self.manner.standing.filter(|_| self.locked.can_unlock()));
        let (work, slicing) =
            self.locked.unlocked(|| kernels::prepare(launch, device, (&call, whole), standing)).map_err(Stop::Other)?;

        let views = piece.views(&mirrors);
        self.moving(|locked| views.iter().try_for_each(|(touched, held)| locked.supply(held, &touched.needed)))?;
        let mut saved = Vec::new();
        // Shaders test their requirements before they write anything.
        for &(touched, held) in views.iter().filter(|_| !restored.is_empty() && !device.draws()) {
            let copy = SavedOnDevice::new(self.locked.mirror(held), &touched.written.within(restored))?;
            saved.extend(copy.map(|copy| (copy, held)));
        }

        let memories: Vec<_> = allocations.iter().map(|held| held.map(|held| &*held.allocation.memory)).collect();
        let started = match work {
            Work::Kernels(built, recipe) => {
                let sortie =
                    Sortie { launch, call: &call, touched: &piece.touched, views: &views, memories: &memories };
                // SAFETY: the recipes were made for allocations that hold the footprints.
                unsafe { sortie.start(&mut self.locked, (built, recipe), slicing) }
            }
            Work::Draws(script, conclusion, is_first_run) => {
                let drawn = self.locked.unlocked(|| device.draw(&script, &conclusion, &memories, &launch.site));
                drawn.map(|(end, report)| {
                    self.locked.are_used_until(&views, &end);
                    Dispatched { end: Some(end), report, is_first_run }
                })
            }
            Work::Packet(packet) => {
                let must_end = self.brings_home();
                packet.send(&mut self.locked, &memories, (&launch.site, must_end)).map(|(end, results)| {
                    self.locked.are_used_until(&views, &end);
                    Dispatched {
                        end: Some(end),
                        report: packet.report(launch, &call.inputs, &results),
                        is_first_run: false,
                    }
                })
            }
        };
        let fault = match started {
            Ok(dispatched) if dispatched.report.first().is_none_or(|&failed| failed == 0) => {
                self.commit(&views, dispatched);
                return Ok(());
            }
            Ok(_) => saved.iter().try_for_each(|(saved, held)| saved.put_back(self.locked.mirror(held))).err(),
            Err(Interrupted { fault, has_begun: false }) => return Err(fault.into()),
            Err(Interrupted { fault, has_begun: true }) => Some(fault),
        };
        let reason = fault.map(|fault| fault.to_string());
        let cause = reason.as_deref().map(|reason| self.stopped_midway(reason));
        self.locked.abandon(&views, cause.as_deref());
        Err(reason.map_or(Stop::RequirementFailed, Stop::Other))
    }

    /// Only the time of a part is of any use.
    fn moving<T>(&mut self, work: impl FnOnce(&mut Locked) -> T) -> T {
        let (start, result) = (self.manner.whole.map(|_| Instant::now()), work(&mut self.locked));
        self.moving += start.map_or(Duration::ZERO, |start| start.elapsed());
        result
    }

    fn commit(&mut self, views: &[(&Touched, &Held)], Dispatched { end, report, is_first_run }: Dispatched) {
        self.locked.commit(views, self.brings_home());
        self.end = end.or(self.end.take());
        self.is_first_run |= is_first_run;
        let launch = self.address.launch;
        for (&var, &bits) in launch.terms().results.iter().zip(report.iter().skip(1)) {
            // An earlier piece may have made a choice where this one makes none.
            let is_flag = launch.facts().reductions.iter().any(|reduction| flag_of(reduction) == Some(var));
            if let Some(place) = launch.place_of(var) {
                self.inputs[place] = var.ty.scalar.wrap(bits) | if is_flag { self.inputs[place] } else { 0 };
            }
        }
    }
}
