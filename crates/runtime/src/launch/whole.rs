//! A call of a fixed kernel by name, as one packet. Its definition may be any function, even one that has no launch.

use std::sync::Arc;

use bytesize::ByteSize;
use loopcast_drivers::Signal;
use loopcast_fixed::Contract;

use super::packets::Packet;
use super::pieces::{Piece, Room};
use super::placing::Locked;
use super::{Region, Touched};
use crate::device::{Device, Interrupted};
use crate::memory::{Ranges, Residence, Slice};

/// A call whose arrays are as large as they are declared to be.
pub struct WholeCall<'a> {
    contract: &'a Arc<Contract>,
    /// By parameter. Pointers are the host's.
    values: Vec<u64>,
    touched: Vec<Touched>,
}

impl<'a> WholeCall<'a> {
    /// There is a slice for each array, in order. The numbers are in the first bytes of `slots`.
    pub fn new(
        contract: &'a Arc<Contract>,
        slots: &[u64],
        slices: &[Slice],
        regions: &[Region],
    ) -> Result<Self, String> {
        let parameters = &contract.signature.parameters;
        let value = |position: usize| {
            if contract.is_array(position) {
                slots[position]
            } else {
                parameters[position].element.wrap(slots[position])
            }
        };
        let values: Vec<_> = (0..parameters.len()).map(value).collect();
        let touched = |(input, Slice { span, .. }): (usize, &Slice)| {
            let bytes = contract.array_bytes(input, &values)?;
            if bytes > span.len() as u64 {
                return Err(format!("`{}` needs {bytes} bytes, and has {}", parameters[input].text, span.len()));
            }
            let home =
                regions.iter().find(|region| region.starts.contains(&span.start)).map_or(0, |region| region.home);
            let needed = Ranges::from(span.start..span.start + bytes as usize);
            let written = if contract.writes[input] { needed.clone() } else { Ranges::default() };
            Ok(Touched { input, home, needed, written, certain: Ranges::default() })
        };
        let touched =
            (0..values.len()).filter(|it| contract.is_array(*it)).zip(slices).map(touched).collect::<Result<_, _>>()?;
        Ok(Self { contract, values, touched })
    }

    /// Whether its grid has no work-items, which hardware need not expect.
    pub fn is_empty(&self) -> bool {
        self.contract.grid.iter().any(|position| self.values[*position] as i64 <= 0)
    }

    /// Gives its end and its work-items, or else why it has not run. With `must_end`, a failure leaves the host's data as it was.
    pub fn run(
        self,
        device: &Arc<Device>,
        homes: &[Arc<Residence>],
        (must_end, brings_home): (bool, bool),
    ) -> Result<(Arc<dyn Signal>, u64), String> {
        let mut locked = Locked::new(device, homes, false);
        let room = Room::of(device);
        let piece =
            Piece::whole(0..1, self.touched, |home| locked.copies[home].pages.as_ref().map(|pages| pages.span()), room);
        if !piece.fits(room) {
            return Err(format!(
                "its arrays have {}, and the device has room for {}",
                ByteSize(piece.bytes()),
                ByteSize(room.total)
            ));
        }
        let mirrors = locked.place(&piece.windows, true).map_err(|fault| fault.to_string())?;
        let (allocations, bindings) = locked.bind(&piece, &mirrors, &self.values);
        let array = |position| Some((bindings.iter().find(|it| it.input == position)?, 0));
        let packet = Packet::new(self.contract, self.values, array, &[])?;
        let views = piece.views(&mirrors);
        views
            .iter()
            .try_for_each(|(touched, held)| locked.supply(held, &touched.needed))
            .map_err(|fault| fault.to_string())?;

        let memories: Vec<_> = allocations.iter().map(|held| held.map(|held| &*held.allocation.memory)).collect();
        let (end, _) = packet.send(&mut locked, &memories, (&self.contract.site, must_end)).map_err(
            |Interrupted { fault, has_begun }| {
                let cause = format!("{} stopped in the middle of {}, since {fault}", device.id, self.contract.name);
                locked.abandon(if has_begun { &views } else { &[] }, Some(&cause));
                fault.to_string()
            },
        )?;
        locked.are_used_until(&views, &end);
        locked.commit(&views, brings_home);
        Ok((end, packet.items()))
    }
}
