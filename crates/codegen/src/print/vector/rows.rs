//! Neighbouring fields at places that the data picks, as in `point[k].x` and `point[k].y`. Each lane moves its fields at once,
//! and registers are transposed, which takes a fraction of the time of a gather or scatter for each field.

use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, Op, Scalar, Stmt, Type};

use super::place::{Place, Shape, real_mask};
use super::shuffle::zip;
use super::x86;
use crate::print::printer::Printer;
use crate::print::text::{at, plus};
use crate::print::value::{Layout, Register, Value, c_type};

/// The most that one lane moves at once.
pub const ROW_BYTES: u32 = 16;

/// An access by all lanes, at `view + start + index * scale`.
#[derive(PartialEq)]
struct Field {
    ty: Type,
    writes: bool,
    view: Expr,
    index: Expr,
    scale: i64,
    start: Poly,
}

fn access_of(stmt: &Stmt) -> Option<(&Access, Type, bool)> {
    match stmt {
        Stmt::Assign(var, value) => {
            value.as_load().filter(|it| !it.offset.reads(*var)).map(|it| (it, value.ty(), false))
        }
        Stmt::Store(access, value) if !value.loads() => Some((access, value.ty(), true)),
        _ => None,
    }
}

impl Field {
    fn of(stmt: &Stmt) -> Option<Self> {
        let (access, ty, writes) = access_of(stmt)?;
        let is_plain = [32, 64].contains(&ty.scalar.bits()) && !matches!(ty.scalar, Scalar::Ptr | Scalar::Index);
        (is_plain && ty.lanes * ty.scalar.bits() >= 8 * ROW_BYTES && real_mask(access).is_none()).then_some(())?;
        let Place { base: Some(mut view), shape: Shape::Indexed { index, scale } } = Place::of(access) else {
            return None;
        };
        let mut start = Poly::default();
        while let Some((Op::Offset, [inner, bytes])) = view.as_op() {
            (start, view) = (start + Poly::of(bytes), inner.clone());
        }
        (!index.loads()).then_some(Self { ty, writes, view, index, scale, start })
    }
}

/// How many statements at the start of a list move one row, if several do.
pub fn row_length(body: &[Stmt]) -> Option<usize> {
    let first = Field::of(body.first()?)?;
    let size = first.ty.scalar.bits() / 8;
    let follows = |(stmt, number): (&Stmt, u32)| {
        Field::of(stmt).is_some_and(|it| Field { start: &it.start - i128::from(number * size), ..it } == first)
    };
    Some(body.iter().zip(0..ROW_BYTES / size).take_while(|it| follows(*it)).count()).filter(|&count| count > 1)
}

impl Printer<'_> {
    /// If `body` starts with a row, prints it, and returns the number of statements.
    pub fn row(&mut self, body: &[Stmt]) -> Option<usize> {
        let count = row_length(body).filter(|_| self.isa.vector_bytes() > 0)?;
        let (access, ty, writes) = access_of(&body[0])?;
        let bytes = self.isa.vector_bytes().min(ty.lanes * ty.scalar.bits() / 8);
        let part_lanes = 8 * bytes / ty.scalar.bits();
        let layout = Layout { ty, part_lanes, lane_bits: ty.scalar.bits() };
        self.forget_temporaries();
        let addresses = self.addresses(access, layout);
        let row = Register { bytes: ROW_BYTES, ..layout.register() };
        // The rows of one register are `row.lanes()` lanes apart.
        let places = |part: u32, register: u32| {
            let lanes = (register..part_lanes).step_by(row.lanes() as usize);
            Vec::from_iter(lanes.map(|lane| addresses.of_lane(&(part * part_lanes + lane).to_string())))
        };
        let element = |place: &str, field: usize| {
            at(c_type(ty.scalar), &plus(place, i64::from(row.element_bytes()) * field as i64))
        };
        let is_whole = count == row.lanes() as usize;
        if writes {
            let values = body[..count]
                .iter()
                .filter_map(|stmt| if let Stmt::Store(_, value) = stmt { Some(value) } else { None });
            let values = Vec::from_iter(values.map(|value| {
                let value = self.value_in(value, layout);
                self.copy_parts(&value)
            }));
            for part in 0..layout.parts() {
                let fields =
                    (0..row.lanes() as usize).map(|field| values[field.min(count - 1)].parts[part as usize].clone());
                for (rows, number) in self.transposed(layout.register(), fields.collect()).iter().zip(0..) {
                    for (place, half) in places(part, number).iter().zip(0..) {
                        let own = if bytes == ROW_BYTES {
                            rows.clone()
                        } else {
                            x86::extract(layout.register(), row, rows, half)
                        };
                        let own = self.copy(row, &own);
                        match is_whole {
                            true => self.set(&at(row, place), &own),
                            false => (0..count)
                                .for_each(|field| self.set(&element(place, field), &format!("{own}[{field}]"))),
                        }
                    }
                }
            }
            return Some(count);
        }
        let load = |place: &String| {
            if is_whole { at(row, place) } else { row.literal((0..count).map(|field| element(place, field))) }
        };
        let mut parts = Vec::new();
        for part in 0..layout.parts() {
            let rows = (0..row.lanes()).map(|number| joined(row, places(part, number).iter().map(load).collect()));
            let rows = rows.map(|text| self.copy(layout.register(), &text)).collect();
            parts.push(self.transposed(layout.register(), rows));
        }
        for (field, var) in body[..count].iter().flat_map(Stmt::defines).enumerate() {
            let value = self.regroup(
                Value::from_fn(layout, |part| parts[part][field].clone()),
                self.variable(var).layout.part_lanes,
            );
            self.assign(var, &value);
        }
        Some(count)
    }

    /// Transposes the squares that the registers' rows make.
    fn transposed(&mut self, register: Register, mut rows: Vec<String>) -> Vec<String> {
        let side = rows.len();
        for _ in 0..side.ilog2() {
            let zipped = |at: usize| {
                register.shuffle(&rows[at / 2], &rows[at / 2 + side / 2], zip(register, side as u32, at % 2 == 1))
            };
            rows = Vec::from_iter((0..side).map(zipped)).iter().map(|text| self.copy(register, text)).collect();
        }
        rows
    }
}

fn joined(register: Register, pieces: Vec<String>) -> String {
    match &pieces[..] {
        [only] => only.clone(),
        _ => {
            let pairs = pieces.chunks(2).map(|pair| x86::concatenate(register, &pair[0], &pair[1]));
            joined(Register { bytes: 2 * register.bytes, ..register }, pairs.collect())
        }
    }
}
