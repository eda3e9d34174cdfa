//! Cutting a launch into pieces whose data fits a device.

use std::ops::Range;

use bytesize::ByteSize;

use super::placing::Held;
use super::{Address, Touched};
use crate::device::Device;
use crate::memory::{Mirror, Span};

const MOST_PIECES: u64 = 1 << 16;

/// Host memory that must be in one allocation.
pub struct Window {
    pub home: usize,
    pub span: Span,
}

pub struct Piece {
    pub range: Range<i64>,
    pub touched: Vec<Touched>,
    /// No two overlap.
    pub windows: Vec<Window>,
}

/// How much a device can hold.
#[derive(Clone, Copy)]
pub struct Room {
    pub total: u64,
    pub largest: u64,
}

impl Room {
    pub fn of(device: &Device) -> Self {
        Self { total: device.room, largest: device.description().largest_allocation }
    }
}

impl Piece {
    /// Buffers that fit are placed whole, since other launches will want other parts of them. `buffer` gives a residence's
    /// addresses.
    pub fn whole(range: Range<i64>, touched: Vec<Touched>, buffer: impl Fn(usize) -> Option<Span>, room: Room) -> Self {
        let whole = Self::new(range, touched, buffer);
        if whole.fits(room) { whole } else { Self::new(whole.range, whole.touched, |_| None) }
    }

    /// `whole` gives the window to use for all views of a residence, if there is one.
    fn new(range: Range<i64>, touched: Vec<Touched>, whole: impl Fn(usize) -> Option<Span>) -> Self {
        let window =
            |it: &Touched| it.hull().map(|hull| Window { home: it.home, span: whole(it.home).unwrap_or(hull) });
        let mut windows: Vec<_> = touched.iter().filter_map(window).collect();
        windows.sort_unstable_by_key(|window| (window.home, window.span.start));
        windows.dedup_by(|next, kept| {
            let overlaps = next.home == kept.home && next.span.start < kept.span.end;
            kept.span.end = if overlaps { kept.span.end.max(next.span.end) } else { kept.span.end };
            overlaps
        });
        Self { range, touched, windows }
    }

    fn of(address: Address, range: Range<i64>) -> Result<Self, String> {
        Ok(Self::new(range.clone(), address.touched(&range)?, |_| None))
    }

    fn sizes(&self) -> impl Iterator<Item = u64> {
        self.windows.iter().map(|window| Mirror::bytes_for(&window.span))
    }

    pub fn bytes(&self) -> u64 {
        self.sizes().fold(0, u64::saturating_add)
    }

    pub fn fits(&self, room: Room) -> bool {
        self.bytes() <= room.total && self.sizes().all(|bytes| bytes <= room.largest)
    }

    /// The place of the window that holds what a view touches, if it touches anything.
    pub fn window_of(&self, touched: &Touched) -> Option<usize> {
        let start = touched.hull()?.start;
        self.windows.iter().position(|window| window.home == touched.home && window.span.contains(&start))
    }

    /// The views that touch anything, each with its mirror among those of the windows.
    pub fn views<'a>(&'a self, mirrors: &'a [Held]) -> Vec<(&'a Touched, &'a Held)> {
        self.touched.iter().filter_map(|touched| Some((touched, &mirrors[self.window_of(touched)?]))).collect()
    }
}

/// The pieces of a range that touches so much. `buffer` is as for [`Piece::whole`].
pub fn cut(
    address: Address,
    range: &Range<i64>,
    touched: Vec<Touched>,
    buffer: impl Fn(usize) -> Option<Span>,
    room: Room,
) -> Result<Vec<Piece>, String> {
    let whole = Piece::whole(range.clone(), touched, buffer, room);
    if whole.fits(room) {
        return Ok(vec![whole]);
    }
    let trips = address.launch.trips(range);
    let too_large = |piece: &Piece| {
        let (needed, most) = (ByteSize(piece.bytes()), ByteSize(room.total.min(room.largest)));
        format!("even its smallest piece needs {needed} of memory, and the device has room for {most}")
    };
    let first = Piece::of(address, address.launch.part(range, 0..1))?;
    if !first.fits(room) {
        return Err(too_large(&first));
    }
    let evenly = |count: u64| {
        let before = |piece: u64| (u128::from(trips) * u128::from(piece) / u128::from(count)) as u64;
        (0..count)
            .map(|k| Piece::of(address, address.launch.part(range, before(k)..before(k + 1))))
            .collect::<Result<Vec<_>, _>>()
    };
    let (most, mut count) = (trips.min(MOST_PIECES), 1);
    loop {
        count = most.min(2 * count);
        match evenly(count)?.iter().find(|piece| !piece.fits(room)) {
            // At half the size, one piece's data can move while another's kernel runs.
            None => return evenly(most.min(2 * count)),
            Some(piece) if count == most => return Err(too_large(piece)),
            Some(_) => {}
        }
    }
}
