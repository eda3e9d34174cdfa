//! Running a launch on a device, piece by piece.

use std::ops::Range;
use std::sync::Arc;

use loopcast_codegen::gpu::{Binding, Call};
use loopcast_drivers::{Fault, Signal};

use super::pieces::{self, Piece, Room};
use super::placing::{Locked, Place};
use super::undo::{SavedOnDevice, SavedOnHost};
use super::{Address, Touched, Work};
use crate::device::{Device, Dispatched, Interrupted};
use crate::memory::{Mirror, Ranges, Residence};

/// When a device has less free memory than it said, the room is halved so many times.
const HALVINGS: u32 = 5;

/// How a launch on a device ended.
pub enum Ended {
    /// The inputs that are results have their new values. The last kernel may still be running.
    Done { inputs: Vec<u64>, end: Option<Arc<dyn Signal>> },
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

/// One start of a launch.
pub struct Execution<'a> {
    address: Address<'a>,
    locked: Locked<'a>,
    /// They take in each piece's results.
    inputs: Vec<u64>,
    end: Option<Arc<dyn Signal>>,
}

/// The bytes that some pieces touch in one residence, in one way.
fn union(pieces: &[Piece], home: usize, way: fn(&Touched) -> &Ranges) -> Ranges {
    let touched = pieces.iter().flat_map(|piece| &piece.touched).filter(|it| it.home == home);
    touched.flat_map(|it| way(it).runs()).collect()
}

impl<'a> Execution<'a> {
    pub fn new(device: &'a Arc<Device>, address: Address<'a>, homes: &'a [Arc<Residence>]) -> Self {
        Self { address, locked: Locked::new(device, homes), inputs: address.inputs.to_vec(), end: None }
    }

    fn mirror(&self, (home, at): Place) -> &Mirror {
        &self.locked.copies[home].mirrors[at]
    }

    fn stopped_midway(&self, reason: &str) -> String {
        format!("{} stopped in the middle of a loop, since {reason}", self.locked.device.id)
    }

    /// Runs a range, which touches so much.
    pub fn run(mut self, range: &Range<i64>, touched: Vec<Touched>) -> Ended {
        let device = self.locked.device;
        let mut room = Room { total: device.room, largest: device.description().largest_allocation };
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
        Ended::Done { inputs: self.inputs, end: self.end }
    }

    fn run_pieces(&mut self, pieces: &mut Vec<Piece>) -> Result<(), Stop> {
        let restored = self.address.restored().map_err(Stop::Other)?;
        if let [piece] = &pieces[..] {
            return self.run_piece(piece, &restored, true);
        }
        self.locked.reserve_room();
        let mut saved = Vec::new();
        for (home, copies) in self.locked.copies.iter_mut().enumerate() {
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
        let places = self.locked.place(&piece.windows, is_alone)?;
        let place_of = |touched: &Touched| piece.window_of(touched).map(|window| places[window]);
        let (allocations, bindings) = self.bind(&piece.touched, place_of);
        let call = Call { inputs: self.inputs.clone(), range: piece.range.clone(), bindings };
        let work = launch.work(device, &call).map_err(Stop::Other)?;

        let views: Vec<_> = piece.touched.iter().filter_map(|touched| Some((touched, place_of(touched)?))).collect();
        for &(touched, (home, at)) in &views {
            self.locked.copies[home].supply(at, &touched.needed)?;
        }
        let mut saved = Vec::new();
        // Shaders test their requirements before they write anything.
        for &(touched, place) in views.iter().filter(|_| !restored.is_empty() && !device.draws()) {
            let copy = SavedOnDevice::new(self.mirror(place), &touched.written.within(restored))?;
            saved.extend(copy.map(|copy| (copy, place)));
        }

        let memories: Vec<_> = allocations.iter().map(|place| place.map(|place| self.mirror(place).memory())).collect();
        let started = match &work {
            Work::Kernels(built, recipe) => {
                let slots = if built.program.reports { 1 + launch.terms().results.len() } else { 0 };
                // SAFETY: the recipe was made for these kernels, and for allocations that hold the footprints.
                unsafe { device.dispatch(&built.kernels, recipe, &memories, slots, &launch.site) }
            }
            Work::Draws(script, conclusion) => device.draw(script, conclusion, &memories, &launch.site),
        };
        let fault = match started {
            Ok(Dispatched { end, report }) if report.first().is_none_or(|&failed| failed == 0) => {
                self.commit(&views, end, &report);
                return Ok(());
            }
            Ok(_) => saved.iter().try_for_each(|(saved, place)| saved.put_back(self.mirror(*place))).err(),
            Err(Interrupted { fault, has_begun: false }) => return Err(fault.into()),
            Err(Interrupted { fault, has_begun: true }) => Some(fault),
        };
        let reason = fault.map(|fault| fault.to_string());
        self.abandon(&views, reason.as_deref());
        Err(reason.map_or(Stop::RequirementFailed, Stop::Other))
    }

    /// Numbers the mirrors as allocations. A view that touches nothing has none.
    fn bind(
        &self,
        touched: &[Touched],
        place_of: impl Fn(&Touched) -> Option<Place>,
    ) -> (Vec<Option<Place>>, Vec<Binding>) {
        let mut allocations = Vec::new();
        let binding = |touched: &Touched| {
            let (place, view) = (place_of(touched), self.inputs[touched.input] as usize);
            let allocation =
                allocations.iter().position(|it| place.is_some() && *it == place).unwrap_or(allocations.len());
            allocations.extend((allocation == allocations.len()).then_some(place));
            let (bytes, origin) = place
                .map(|place| self.mirror(place))
                .map_or((0, (view % 64) as i64), |mirror| (Mirror::bytes_for(&mirror.window), mirror.offset_of(view)));
            Binding { input: touched.input, allocation, bytes, origin }
        };
        let bindings = touched.iter().map(binding).collect();
        (allocations, bindings)
    }

    fn commit(&mut self, views: &[(&Touched, Place)], end: Option<Arc<dyn Signal>>, report: &[u64]) {
        for &(touched, (home, at)) in views {
            self.locked.copies[home].commit(at, &touched.written, &touched.certain);
            end.iter().for_each(|end| self.locked.copies[home].mirrors[at].is_used_until(end));
        }
        self.end = end.or(self.end.take());
        let launch = self.address.launch;
        for (&var, &bits) in launch.terms().results.iter().zip(report.iter().skip(1)) {
            if let Some(place) = launch.place_of(var) {
                self.inputs[place] = var.ty.scalar.wrap(bits);
            }
        }
    }

    /// Drops what unfinished kernels wrote, where the host has the old value. After a fault, the rest is lost.
    fn abandon(&mut self, views: &[(&Touched, Place)], fault: Option<&str>) {
        let cause = fault.map(|fault| self.stopped_midway(fault));
        for &(touched, (home, at)) in views {
            let copies = &mut self.locked.copies[home];
            let spoilt = copies.mirrors[at].at_risk(&touched.written);
            copies.mirrors[at].forget(&touched.written.without(&spoilt));
            copies.changes += u64::from(copies.mirrors[at].is_shared() && !spoilt.is_empty());
            cause.iter().for_each(|cause| copies.lose(&spoilt, cause));
        }
    }
}
