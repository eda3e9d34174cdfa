//! An array as `float **` has it.

use std::ops::Range;

use loopcast_runtime::Pages;

use crate::{Error, Result};

/// A table of pointers, and rows that lie apart, so that each has bounds of its own.
pub struct Rows {
    pub table: Pages,
    data: Pages,
    length: usize,
    stride: usize,
}

impl Rows {
    pub fn spread(array: &[u8], count: usize) -> Result<Self> {
        let length = array.len().checked_div(count).unwrap_or(0);
        let stride = (length + 1).next_multiple_of(64);
        let mut data = Pages::zeros(count.saturating_mul(stride)).map_err(Error::system)?;
        let mut table = Pages::zeros(count * size_of::<usize>()).map_err(Error::system)?;
        for (index, (row, pointer)) in data.chunks_exact_mut(stride).zip(table.as_chunks_mut().0).enumerate() {
            row[..length].copy_from_slice(&array[index * length..][..length]);
            *pointer = row.as_mut_ptr().expose_provenance().to_ne_bytes();
        }
        Ok(Self { table, data, length, stride })
    }

    /// The addresses of the table and of each row.
    pub fn allocations(&self) -> impl Iterator<Item = Range<usize>> {
        self.data.span().step_by(self.stride).map(|start| start..start + self.length).chain([self.table.span()])
    }

    /// Copies the rows back by way of the table, whose pointers the function may have swapped, with other tables too.
    pub fn gather(&self, array: &mut [u8], all: &[Option<Self>]) -> Option<()> {
        for (row, pointer) in array.chunks_exact_mut(self.length.max(1)).zip(self.table.as_chunks().0) {
            let address = usize::from_ne_bytes(*pointer);
            let mut candidates = all.iter().flatten().map(|rows| &rows.data);
            let found =
                candidates.find_map(|data| data.get(address.checked_sub(data.span().start)?..)?.get(..row.len()));
            row.copy_from_slice(found?);
        }
        Some(())
    }
}
