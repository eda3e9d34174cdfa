//! Loads, as fetches of texels.

use std::sync::Arc;

use loopcast_ir::{Access, Scalar};

use super::{Known, Tracer, Value};
use crate::graph::{Node, Type, provenance};
use crate::numbers::{Int, Whole};
use crate::{Refusal, SIDE, Surface};

pub const FOLLOWS_POINTERS: &str =
    "it follows pointers that it loads or computes, as with `float **`; use one flat array";

/// What a pointer leads to.
#[derive(Clone)]
pub enum View {
    /// A place in an allocation of so many bytes.
    Allocation { number: usize, bytes: u64, origin: i64 },
    /// Constant data, which is also in a temporary.
    Table { temporary: usize, bytes: Arc<[u8]> },
}

impl View {
    fn bytes(&self) -> i128 {
        match self {
            Self::Allocation { bytes, .. } => (*bytes).into(),
            Self::Table { bytes, .. } => bytes.len() as i128,
        }
    }

    fn page(&self, page: usize) -> Surface {
        match *self {
            Self::Allocation { number, .. } => Surface::Page { allocation: number, page },
            Self::Table { temporary, .. } => Surface::Temporary(temporary),
        }
    }
}

impl Tracer<'_> {
    pub fn load(&mut self, access: &Access, ty: Scalar) -> Result<Value, Refusal> {
        let (var, view) =
            access.view.as_var().and_then(|var| self.views.get_key_value(&var)).ok_or(FOLLOWS_POINTERS)?;
        let (offset, size) = (self.value(&access.offset)?, ty.bits() as usize / 8);
        let origin = match (view, &offset) {
            _ if ty == Scalar::Ptr => return Err(FOLLOWS_POINTERS.into()),
            (View::Table { bytes, .. }, Value::Known(at)) => {
                let element = bytes.iter().skip(at.bits as usize).take(size);
                let bits = ty.wrap(element.rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
                return Ok(Value::Known(Known { bits, provenance: at.provenance.map(|at| provenance((var, at))) }));
            }
            (View::Table { .. }, _) => 0,
            (View::Allocation { origin, .. }, _) => *origin,
        };
        let (offset, origin) =
            (self.int(&offset, access.offset.scalar())?, self.graph.integer(origin.into(), Some(provenance(var))));
        let address = self.graph.add_ints(&offset, &origin);
        // No iteration reaches outside, so only the low bits of a large index matter.
        let alignment = 1 << address.zeros().min(2);
        let address = self.graph.within(&address, (0, (view.bytes() - size as i128).max(0) / alignment * alignment));

        let (mut bytes, unit) = (Vec::new(), size.min(alignment as usize));
        for start in (0..size).step_by(unit) {
            let start = self.graph.integer(start as i128, None);
            let address = self.graph.add_ints(&address, &start);
            let (texel, lane) = self.graph.split_int(&address, 2);
            let (channels, lane) = (self.fetch(view, &texel)?, lane.single().ok_or(TOO_LARGE)?);
            bytes.extend((0..unit).map(|byte| self.graph.pick(lane, &channels[byte..=4 - unit + byte])));
        }
        Ok(self.of_bytes(&bytes, ty))
    }

    /// The texel that has a number. It is fetched from each page that its range allows.
    fn fetch(&mut self, view: &View, texel: &Int) -> Result<[Whole; 4], Refusal> {
        let graph = &mut *self.graph;
        let (row, column) = graph.split_int(texel, SIDE.ilog2());
        let (row, column) = row.single().zip(column.single()).ok_or(TOO_LARGE)?;
        let (page, row) = graph.split(row, SIDE.ilog2());
        // The middle of the texel is what is fetched.
        let column = graph.before_half(column, 0);
        let fetched = (page.bounds.0..=page.bounds.1).fold(None, |earlier, number| {
            let fetched = graph.add(Node::Fetch(view.page(number as usize), column.id, row.id), Type::Bytes);
            let number = graph.whole(number, Some(provenance((page.id, number - page.bounds.0))));
            let is_earlier = graph.is_below(page, number);
            Some(earlier.map_or(fetched, |earlier| graph.select(is_earlier, earlier, fetched)))
        });
        Ok(graph.channels(fetched.ok_or(TOO_LARGE)?))
    }
}

const TOO_LARGE: &str = "its arrays are too large for the device";
