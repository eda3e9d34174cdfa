//! From nested, relative ranges to workers that tile `0..1`.

use std::ops::Range;

use crate::compounds::{Compound, Work};
use crate::names::quote;
use crate::{Error, Worker};

/// Ends this close are one: a third may be written .333333 on one side and .333334 on the other.
const SLACK: f64 = 1.5e-6;

/// A worker, with its range relative to the compound that is being put together.
struct Piece<'c> {
    compound: &'c Compound<'c>,
    work: Work<'c>,
    range: Range<f64>,
}

/// The workers of a compound and all below it.
struct Group<'c> {
    pieces: Vec<Piece<'c>>,
    /// The file says which part of its parent's range they take.
    is_placed: bool,
}

pub fn assign(root: &Compound, layout: Option<&str>) -> Result<Vec<Worker>, Error> {
    let working = || root.all().filter_map(|compound| Some(Piece { compound, work: compound.work?, range: 0.0..0.0 }));
    let any_computes = working().any(|piece| piece.work.has_compute);
    let takes_range = |work: &Work| work.has_compute || !any_computes;

    let mut pieces = gather(root, &takes_range).pieces;
    if pieces.is_empty() {
        let within = layout.map(|name| format!(" of the layout {}", quote(name))).unwrap_or_default();
        return Err(root.place.error(format!("no compound{within} computes or draws")));
    }
    tile(&mut pieces)?;
    pieces.extend(working().filter(|piece| !takes_range(&piece.work)));
    sort(&mut pieces);
    let worker = |Piece { compound, work, range }| Worker {
        node: work.target.node,
        pipe: work.target.pipe,
        range,
        line: compound.place.line,
        draws: work.draws,
        computes_first: work.computes_first,
    };
    Ok(pieces.into_iter().map(worker).collect())
}

fn gather<'c>(compound: &'c Compound, takes_range: &impl Fn(&Work) -> bool) -> Group<'c> {
    // An inner compound that works counts as the first of its own children.
    let own = compound.work.filter(takes_range).map(|work| Piece { compound, work, range: 0.0..1.0 });
    let own = own.map(|piece| Group { pieces: vec![piece], is_placed: false });
    let children = compound.children.iter().map(|child| gather(child, takes_range));
    let mut groups: Vec<_> = own.into_iter().chain(children).filter(|group| !group.pieces.is_empty()).collect();

    let is_placed = groups.iter().any(|group| group.is_placed);
    if !is_placed {
        let count = groups.len() as f64;
        for (index, group) in groups.iter_mut().enumerate() {
            scale(&mut group.pieces, &(index as f64 / count..(index + 1) as f64 / count));
        }
    }
    let mut pieces: Vec<_> = groups.into_iter().flat_map(|group| group.pieces).collect();
    if let Some(range) = &compound.range {
        scale(&mut pieces, range);
    }
    Group { pieces, is_placed: is_placed || compound.range.is_some() }
}

fn scale(pieces: &mut [Piece], within: &Range<f64>) {
    let at = |part: f64| (within.start + part * (within.end - within.start)).min(within.end);
    for piece in pieces {
        piece.range = at(piece.range.start)..at(piece.range.end);
    }
}

fn sort(pieces: &mut [Piece]) {
    pieces.sort_by(|a, b| a.range.start.total_cmp(&b.range.start).then(a.range.end.total_cmp(&b.range.end)));
}

/// Makes each range start exactly where the last one ended, or says why it cannot.
fn tile(pieces: &mut [Piece]) -> Result<(), Error> {
    sort(pieces);
    let (mut reached, mut last) = (0.0, None);
    for index in 0..pieces.len() {
        let piece = &pieces[index];
        let Range { start, end } = piece.range;
        if piece.range.is_empty() {
            continue;
        }
        if (start - reached).abs() > SLACK {
            let both = |before: usize| format!("{} and {}", pieces[before].show(), piece.show());
            return Err(piece.compound.place.error(match last {
                Some(last) if start < reached => format!("{} overlap {}", both(last), span(start, end.min(reached))),
                Some(last) => format!("{} leave a gap {}", both(last), span(reached, start)),
                None => format!("there is a gap {}, before {}", span(0.0, start), piece.show()),
            }));
        }
        pieces[index].range = reached..end.max(reached);
        if end > reached {
            (reached, last) = (end, Some(index));
        }
    }
    let Some(last) = last.map(|index| &mut pieces[index]) else {
        return Err(pieces[0].compound.place.error("every range is empty, which leaves a gap from 0 to 1"));
    };
    if 1.0 - reached > SLACK {
        return Err(last.compound.place.error(format!("there is a gap {}, after {}", span(reached, 1.0), last.show())));
    }
    last.range.end = 1.0;
    Ok(())
}

impl Piece<'_> {
    fn show(&self) -> String {
        let target = self.work.target;
        let name = match self.compound.name {
            Some(name) => quote(name),
            None => format!("of {} {}", if target.is_channel { "channel" } else { "pipe" }, quote(target.name)),
        };
        let unwritten = if self.compound.range.is_none() { "no `range`, so " } else { "" };
        let range = span(self.range.start, self.range.end);
        format!("the compound {name} (line {}, {unwritten}{range})", self.compound.place.line)
    }
}

fn span(start: f64, end: f64) -> String {
    // Enough digits for any gap above the slack, and none of the noise of scaling.
    let [start, end] = [start, end].map(|end| (end * 1e7).round() / 1e7);
    format!("from {start} to {end}")
}
