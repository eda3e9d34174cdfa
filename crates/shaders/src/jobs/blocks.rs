//! Reductions and requirements as jobs: each fragment runs one block of the range, and the host merges what they find.

use loopcast_analysis::Reduction;
use loopcast_analysis::rewrite::has_requirement;
use loopcast_codegen::reductions::{merge_parts, start_of_part};
use loopcast_ir::Var;

use super::draws::Output;
use super::forwarding::{Goal, Slice};
use super::sites::Sites;
use super::{Use, Writer};
use crate::graph::provenance;
use crate::trace::{Known, Path, Tracer, Value};
use crate::{Patch, Refusal, SIDE, Step, Surface};

/// That keeps any ES 2.0 GPU busy, and leaves the host little to do.
const MOST_BLOCKS: u64 = 4 * SIDE as u64;

/// Turns what a script has read into the results of its launch.
#[derive(Clone, Debug, Default)]
pub struct Conclusion {
    reductions: Vec<Reduction>,
    /// The reductions' variables, with their values before the launch.
    variables: Vec<(Var, u64)>,
    results: Vec<Var>,
    blocks: usize,
    /// The texels that were read for each four bytes of the variables.
    texels: usize,
}

fn words_of(var: Var) -> usize {
    var.ty.scalar.bits().div_ceil(32) as usize
}

/// Draws the last values of some variables, four bytes after four bytes. Gives all that, and the number of blocks.
fn draw_blocks(
    writer: &mut Writer,
    slice: &Slice,
    wanted: &[Var],
    starts: &[(Var, u64)],
) -> Result<(Patch, u64), Refusal> {
    let (range, (from, to)) = (writer.call.range.clone(), writer.nest.launch.range);
    let trips = range.end.abs_diff(range.start);
    let each = trips.div_ceil(MOST_BLOCKS);
    let blocks = trips.div_ceil(each);
    let (columns, rows) = (0..blocks.min(SIDE.into()) as u32, blocks.div_ceil(SIDE.into()) as u32);
    let all_rows = rows * wanted.iter().map(|var| words_of(*var) as u32).sum::<u32>();
    let surface = Surface::Temporary(writer.temporary(Use::Results, all_rows));
    writer.in_bands(columns.clone(), 0..rows, &|writer, graph, band| {
        let first = i128::from(range.start) + i128::from(each) * i128::from(band.first_row * SIDE);
        let [first, length, end] = [(first, 0), (each.into(), 1), (range.end.into(), 2)]
            .map(|(value, which)| graph.integer(value, Some(provenance(("blocks", which)))));
        let before = graph.multiply(&band.texel.into(), &length);
        let start = graph.add_ints(&first, &before);
        let start = graph.extreme(&start, &end, false);
        let after = graph.add_ints(&start, &length);
        let mut values = writer.first_values();
        values.extend(starts.iter().map(|&(var, bits)| (var, Value::Known(Known::literal(bits)))));
        values.extend([(to, Value::Int(graph.extreme(&after, &end, false))), (from, Value::Int(start))]);

        let is_kept = graph.truth(true);
        let mut tracer = Tracer::new(graph, writer.nest.math, &writer.views, Path { is_taken: is_kept, values });
        tracer.promise_trips(from, each.into());
        tracer.run(&slice.body)?;
        let mut words = Vec::new();
        for var in wanted {
            let bytes = tracer.bytes(&tracer.get(*var), var.ty.scalar)?;
            words.extend(bytes.chunks(4).map(|word| [0, 1, 2, 3].map(|channel| word[channel % word.len()])));
        }
        let output = |(word, bytes)| Output {
            surface,
            first_row: word * rows + band.first_row,
            channels: [true; 4],
            is_kept,
            bytes,
        };
        Ok((0..).zip(words).map(output).collect())
    })?;
    Ok((Patch { surface, columns, rows: 0..all_rows }, blocks))
}

/// Stops the script if a requirement fails. It comes before all else, so that nothing has to be put back.
pub fn test_requirements(writer: &mut Writer, sites: &Sites) -> Result<(), Refusal> {
    if has_requirement(&writer.nest.function.body) {
        let slice = Slice::new(writer, sites, Goal::Requirements)?;
        let failures = draw_blocks(writer, &slice, &[slice.has_failed], &[])?.0;
        writer.script.steps.push(Step::StopIfAny(failures));
    }
    Ok(())
}

pub fn reduce(writer: &mut Writer, sites: &Sites) -> Result<Conclusion, Refusal> {
    let reductions = writer.nest.launch.reductions.clone();
    let wanted: Vec<_> = reductions.iter().flat_map(Reduction::variables).collect();
    if wanted.is_empty() {
        return Ok(Conclusion::default());
    }
    let starts: Vec<_> = reductions.iter().filter_map(start_of_part).collect();
    let slice = Slice::new(writer, sites, Goal::Variables(&wanted))?;
    let (partials, blocks) = draw_blocks(writer, &slice, &wanted, &starts)?;
    let texels = partials.columns.len() * blocks.div_ceil(SIDE.into()) as usize;
    writer.script.steps.push(Step::Read(partials));
    let variables = wanted.into_iter().map(|var| (var, writer.inputs.get(&var).copied().unwrap_or(0))).collect();
    Ok(Conclusion {
        reductions,
        variables,
        results: writer.nest.terms.results.clone(),
        blocks: blocks as usize,
        texels,
    })
}

impl Conclusion {
    fn place(&self, var: Var) -> usize {
        self.variables.iter().position(|(other, _)| *other == var).unwrap_or(0)
    }

    /// The bits of each of [`loopcast_codegen::Terms::results`], given all that the script read.
    pub fn results(&self, read: &[u8]) -> Vec<u64> {
        let mut totals: Vec<_> = self.variables.iter().map(|(_, bits)| *bits).collect();
        let partial = |var: Var, block: usize| {
            let first: usize = self.variables[..self.place(var)].iter().map(|(var, _)| words_of(*var)).sum();
            let words = (first..first + words_of(var)).map(|word| read.as_chunks().0[word * self.texels + block]);
            var.ty.scalar.wrap(words.rfold(0, |high, word| high << 32 | u64::from(u32::from_le_bytes(word))))
        };
        for reduction in &self.reductions {
            let first = reduction.variables().first().map_or(0, |var| self.place(*var));
            merge_parts(reduction, &mut totals[first..], self.blocks, partial);
        }
        self.results.iter().map(|var| totals[self.place(*var)]).collect()
    }
}
