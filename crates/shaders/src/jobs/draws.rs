//! From a job's graph to draws: in bands of rows that keep within the limits, and with long loops in several passes.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Use, Writer};
use crate::glsl::{self, MOST_LOOPS, Needed, Outputs, TRIPS_PER_DRAW};
use crate::graph::{Graph, Id, Node, Slot, Type, provenance};
use crate::numbers::{Whole, bytes_for};
use crate::{Draw, MOST_SAMPLERS, MOST_UNIFORMS, Patch, Refusal, SIDE, Step, Surface};

/// The trips of all fragments of a draw together. A driver may take a GPU that is busy for long to have hung.
const MOST_WORK: u128 = 1 << 26;

/// Some rows of fragments.
pub struct Band {
    pub first_row: u32,
    /// The number of a fragment, from the band's first row.
    pub texel: Whole,
    columns: Range<u32>,
    rows: u32,
    column: Whole,
    row: Whole,
    /// Uniforms that each draw sets: its first row, and whether it starts a long loop.
    target_row: Id,
    is_first_pass: Id,
}

/// What a job draws for a band.
pub struct Output {
    pub surface: Surface,
    pub first_row: u32,
    pub channels: [bool; 4],
    pub is_kept: Id,
    pub bytes: [Whole; 4],
}

enum Trouble {
    /// A band of fewer rows may do; if not, this is why.
    TooTall(Refusal),
    Refused(Refusal),
}

type Trace<'t> = &'t dyn Fn(&Writer, &mut Graph, &Band) -> Result<Vec<Output>, Refusal>;

impl Band {
    fn new(graph: &mut Graph, columns: Range<u32>, first_row: u32, rows: u32) -> Self {
        let [target_row, is_first_pass] = ["row", "pass"].map(|name| graph.uniform(0.5, provenance(name)));
        let column = Whole { id: graph.float("floor(fragment.x)", []), bounds: (0, (SIDE - 1).into()), zeros: 0 };
        let row = Whole { id: graph.float("floor(fragment.y) - $0", [target_row]), bounds: (0, SIDE.into()), zeros: 0 };
        let row = graph.narrowed(row, (0, (rows - 1).into()));
        let before = graph.shifted_up(row, SIDE.ilog2());
        Self { first_row, texel: graph.plus(before, column), columns, rows, column, row, target_row, is_first_pass }
    }

    fn patch(&self, surface: Surface, first_row: u32) -> Patch {
        Patch { surface, columns: self.columns.clone(), rows: first_row..first_row + self.rows }
    }
}

impl Writer<'_> {
    /// Draws some rows of a job.
    pub(super) fn in_bands(&mut self, columns: Range<u32>, mut rows: Range<u32>, trace: Trace) -> Result<(), Refusal> {
        let mut height = SIDE;
        while !rows.is_empty() {
            height = height.min(rows.end - rows.start);
            let mut graph = Graph::default();
            let band = Band::new(&mut graph, columns.clone(), rows.start, height);
            let outputs = trace(self, &mut graph, &band)?;
            match (Passes { writer: self, graph, band, replaced: FxHashMap::default() }).steps(outputs) {
                Ok(steps) => {
                    self.script.steps.extend(steps);
                    rows.start += height;
                }
                Err(Trouble::TooTall(_)) if height > 1 => height /= 2,
                Err(Trouble::TooTall(reason) | Trouble::Refused(reason)) => return Err(reason),
            }
        }
        Ok(())
    }
}

/// The draws of one band.
struct Passes<'a, 'b> {
    writer: &'a mut Writer<'b>,
    graph: Graph,
    band: Band,
    /// The results of the long loops that have been drawn, and the fetches that give them.
    replaced: FxHashMap<Id, Id>,
}

impl Passes<'_, '_> {
    fn steps(mut self, mut outputs: Vec<Output>) -> Result<Vec<Step>, Trouble> {
        outputs.retain(|output| self.graph.as_truth(output.is_kept) != Some(false));
        let roots: Vec<_> =
            outputs.iter().flat_map(|it| it.bytes.iter().map(|byte| byte.id).chain([it.is_kept])).collect();
        let mut loops = Needed::by(&self.graph, &roots, &self.replaced).slots;
        loops.retain(|looped, _| self.graph.loops[*looped].most_trips.is_none_or(|trips| trips > TRIPS_PER_DRAW));
        let mut steps = Vec::new();
        for (place, (looped, slots)) in loops.into_iter().enumerate() {
            steps.extend(self.long_loop(place, looped, Vec::from_iter(slots))?);
        }
        for output in &outputs {
            steps.push(Step::Draw(self.draw(output, false)?));
        }
        Ok(steps)
    }

    fn draw(&self, output: &Output, is_first_pass: bool) -> Result<Draw, Trouble> {
        let outputs =
            Outputs { is_kept: output.is_kept, bytes: output.bytes.map(|byte| byte.id), replaced: &self.replaced };
        let shader = glsl::print(&self.graph, outputs);
        let trips = |looped: &usize| self.graph.loops[*looped].most_trips.unwrap_or(u128::MAX).min(TRIPS_PER_DRAW);
        let work =
            shader.loops.iter().map(trips).sum::<u128>() * u128::from(self.band.rows) * self.band.columns.len() as u128;
        if shader.loops.len() > MOST_LOOPS || shader.uniforms.len() > 4 * MOST_UNIFORMS {
            return Err(Trouble::Refused("it has too many loops or sizes for one shader".into()));
        } else if shader.samplers.len() > MOST_SAMPLERS {
            let reason = format!("one value needs more than the device's {MOST_SAMPLERS} textures of 16 MiB each");
            return Err(Trouble::TooTall(reason));
        } else if work > MOST_WORK && self.band.rows > 1 {
            return Err(Trouble::TooTall(String::new()));
        }
        let value = |id: &Id| match self.graph[*id] {
            _ if *id == self.band.target_row => output.first_row as f32,
            _ if *id == self.band.is_first_pass => is_first_pass.into(),
            Node::Uniform(bits, _) => f32::from_bits(bits),
            _ => 0.0,
        };
        let uniforms =
            shader.uniforms.chunks(4).map(|ids| [0, 1, 2, 3].map(|at| ids.get(at).map_or(0.0, value))).collect();
        let target = self.band.patch(output.surface, output.first_row);
        Ok(Draw { shader: shader.text.into(), target, channels: output.channels, uniforms, samplers: shader.samplers })
    }

    /// The bytes of a slot's value after a pass.
    fn pack(&mut self, id: Id, slot: Slot) -> Vec<Whole> {
        match slot.range {
            Some(bounds) => self.graph.digits(&Whole { id, bounds, zeros: 0 }.into(), bytes_for(bounds)),
            None if self.graph.type_of(id) == Type::Bool => vec![self.graph.count_of(id)],
            None => self.graph.encode(&id.into()).into(),
        }
    }

    fn unpack(&mut self, bytes: &[Whole], slot: Slot) -> Id {
        match (slot.range, <[_; 4]>::try_from(bytes)) {
            (Some(bounds), _) => {
                let int = self.graph.of_digits(bytes, bounds.0 < 0);
                let int = self.graph.within(&int, bounds);
                self.graph.nearest_float(&int)
            }
            (None, Ok(bytes)) => self.graph.decode(bytes).id,
            (None, Err(_)) => self.graph.test("$0 > 0.0", [bytes[0].id]),
        }
    }

    /// Runs a loop to its end, with its slots kept in a texture between passes. A draw gives four bytes of them.
    fn long_loop(&mut self, place: usize, looped: usize, slots: Vec<usize>) -> Result<Vec<Step>, Trouble> {
        let finals = slots.iter().map(|number| {
            let slot = self.graph.loops[looped].slots[number];
            (*number, slot, self.graph.add(Node::Final(looped, *number), self.graph.type_of(slot.first)))
        });
        let finals: Vec<_> = finals.collect();
        let mut packed: Vec<_> =
            finals.into_iter().map(|(number, slot, id)| (number, slot, id, self.pack(id, slot))).collect();
        // Floats stay within one word, so that each is computed by one draw.
        packed.sort_by_key(|(.., bytes)| bytes.len() != 4);
        let bytes: Vec<_> = packed.iter().flat_map(|(.., bytes)| bytes.clone()).collect();
        let (words, rows) = (bytes.len().div_ceil(4) as u32, self.band.rows);
        if words * rows > SIDE {
            return Err(Trouble::TooTall("its inner loop has too many variables".into()));
        }
        let [old, new] = [false, true].map(|which| self.writer.temporary(Use::State(place, which), words * rows));

        let fetch = |word: u32| {
            let before = self.graph.whole((word * rows).into(), Some(provenance(("word", word))));
            let row = self.graph.plus(before, self.band.row);
            let texel = self.graph.add(Node::Fetch(Surface::Temporary(old), self.band.column.id, row.id), Type::Bytes);
            self.graph.channels(texel)
        };
        let fetched: Vec<_> = (0..words).flat_map(fetch).collect();
        let (mut at, mut goes_on, mut stored) = (0, 0, Vec::new());
        let is_first_pass = self.graph.test("$0 > 0.0", [self.band.is_first_pass]);
        for (number, slot, id, bytes) in packed {
            let value = self.unpack(&fetched[at..][..bytes.len()], slot);
            let first = self.graph.select(is_first_pass, slot.first, value);
            self.graph.loops[looped].slots.insert(number, Slot { first, ..slot });
            stored.push((id, value));
            (goes_on, at) = (if number == 0 { at } else { goes_on }, at + bytes.len());
        }

        let is_kept = self.graph.truth(true);
        let pass = |is_first: bool| {
            let word = |(word, bytes): (u32, &[Whole])| {
                let bytes = [0, 1, 2, 3].map(|channel| bytes[channel % bytes.len()]);
                let output = Output {
                    surface: Surface::Temporary(new),
                    first_row: word * rows,
                    channels: [true; 4],
                    is_kept,
                    bytes,
                };
                self.draw(&output, is_first).map(Step::Draw)
            };
            (0..).zip(bytes.chunks(4)).map(word).chain([Ok(Step::Swap(old, new))]).collect::<Result<Vec<_>, _>>()
        };
        let (mut steps, later) = (pass(true)?, pass(false)?);
        steps.push(Step::While(
            self.band.patch(Surface::Temporary(old), goes_on as u32 / 4 * rows),
            goes_on % 4,
            later,
        ));
        self.replaced.extend(stored);
        Ok(steps)
    }
}
