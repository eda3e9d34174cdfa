//! One call of a compiled function on bound arguments.

use std::ops::Range;

use anyhow::{Context, Result};
use loopcast_compiler::{Argument, Compiled, Kernel, Progress, Returned, Shape, Signature};

use crate::array::Array;
use crate::bind::Bound;
use crate::buffer::Buffer;
use crate::crash::{self, Printing};
use crate::progress;

/// A loaded function.
pub struct Callable<'a> {
    kernel: Kernel,
    signature: &'a Signature,
    /// What it is called in messages.
    label: String,
    /// Whether loops too small for threads are reported as launches.
    pub report_all: bool,
}

impl<'a> Callable<'a> {
    pub fn load(compiled: &Compiled, signature: &'a Signature, label: String) -> Result<Self> {
        // SAFETY: running the user's code is what the user asked for.
        Ok(Self { kernel: unsafe { compiled.load()? }, signature, label, report_all: false })
    }

    /// Calls it, with its progress shown and a crash turned into an error.
    pub fn call(&self, arguments: &mut [Bound], printing: Printing) -> Result<Returned> {
        let mut tables = Vec::new();
        for (parameter, argument) in self.signature.parameters.iter().zip(&*arguments) {
            tables.push(match (&parameter.shape, argument) {
                (Shape::Rows(_), Bound::Array(array)) => Some(Rows::spread(array)?),
                _ => None,
            });
        }
        let rows: Vec<_> = tables.iter().flatten().flat_map(Rows::addresses).collect();
        let passed = arguments.iter_mut().zip(&mut tables).map(|(argument, rows)| match (argument, rows) {
            (_, Some(rows)) => Argument::Array(&mut rows.table),
            (Bound::Array(array), None) => Argument::Array(&mut array.bytes),
            (Bound::Number(bytes), None) => Argument::Number(*bytes),
        });
        let mut passed: Vec<_> = passed.collect();
        // SAFETY: the arguments were bound to this signature, and the rows are ours. Code without checks is the user's
        // to vouch for; if it faults, the process ends before any output is written.
        let call = || unsafe { self.kernel.call(&mut passed, &rows, self.report_all) };
        let returned = progress::during(|| self.status(), || crash::contain(&self.label, printing, call))??;

        for ((parameter, argument), rows) in self.signature.parameters.iter().zip(arguments).zip(&tables) {
            if let (Bound::Array(array), Some(rows)) = (argument, rows) {
                let problem = || format!("after the call, `{}` points at rows that it was not given", parameter.name);
                rows.gather(array, &tables).with_context(problem)?;
            }
        }
        Ok(returned)
    }

    fn status(&self) -> String {
        let Progress { launches, site, fraction } = self.kernel.progress();
        let place =
            site.map(|site| format!(": line {}, {:.0}%, {launches} launches done", site.line, 100.0 * fraction));
        format!("running {}{}", self.label, place.unwrap_or_default())
    }
}

/// An array as `float **` has it. The rows lie apart, so that each has bounds of its own.
struct Rows {
    table: Buffer,
    data: Buffer,
    length: usize,
    stride: usize,
}

impl Rows {
    fn spread(array: &Array) -> Result<Self> {
        let count = array.shape[0];
        let length = array.bytes.len().checked_div(count).unwrap_or(0);
        let stride = (length + 1).next_multiple_of(64);
        let mut data = Buffer::zeros(count.saturating_mul(stride))?;
        let mut table = Buffer::zeros(count * size_of::<usize>())?;
        for (index, (row, pointer)) in data.chunks_exact_mut(stride).zip(table.as_chunks_mut().0).enumerate() {
            row[..length].copy_from_slice(&array.bytes[index * length..][..length]);
            *pointer = row.as_mut_ptr().expose_provenance().to_ne_bytes();
        }
        Ok(Self { table, data, length, stride })
    }

    fn addresses(&self) -> impl Iterator<Item = Range<usize>> {
        self.data.chunks_exact(self.stride).map(|row| row.as_ptr().addr()..row.as_ptr().addr() + self.length)
    }

    /// Copies the rows back by way of the table, whose pointers the function may have swapped, with other tables too.
    fn gather(&self, array: &mut Array, all: &[Option<Self>]) -> Option<()> {
        for (row, pointer) in array.bytes.chunks_exact_mut(self.length.max(1)).zip(self.table.as_chunks().0) {
            let address = usize::from_ne_bytes(*pointer);
            let mut candidates = all.iter().flatten().map(|rows| &rows.data);
            let found =
                candidates.find_map(|data| data.get(address.checked_sub(data.as_ptr().addr())?..)?.get(..row.len()));
            row.copy_from_slice(found?);
        }
        Some(())
    }
}
