//! Block transposes in registers.
//!
//! One helper function moves as many rows as a register has lanes. It takes square blocks where those fit the
//! registers, then blocks 16 bytes wide, which need no shuffle across 16-byte boundaries, and then the last columns.

use loopcast_ir::{Access, Expr, Op, Scalar, Transpose};

use super::shuffle::{unzip, zip};
use super::strided::LONGEST_STRIDE;
use super::x86;
use crate::Isa;
use crate::print::printer::Printer;
use crate::print::text::{at, bare, call, plus};
use crate::print::value::{Layout, Register, Value};

/// The most registers that a square block may take.
const LARGEST_SQUARE: u32 = 16;

/// A helper for at most so many columns is written out in its caller, where its vectors can stay in registers.
const MOST_INLINED: i64 = 16;

/// What one helper function is specialised for.
#[derive(Clone, Copy)]
struct Helper {
    register: Register,
    to_vectors: bool,
    /// The bytes from one vector to the next.
    pitch: i64,
    count: Option<i64>,
    all_live: bool,
}

impl Helper {
    fn is_inlined(self) -> bool {
        self.all_live && self.count.is_some_and(|count| count <= MOST_INLINED)
    }
}

impl Printer<'_> {
    pub fn transpose(&mut self, transpose: &Transpose) {
        let [rows, row_stride, vectors, count, live] =
            [&transpose.rows, &transpose.row_stride, &transpose.vectors, &transpose.count, &transpose.live].map(|it| {
                // Stores must not change an operand that loads.
                self.share(it)
            });
        let it = Transpose { rows, row_stride, vectors, count, live, ..*transpose };
        let (layout, size) = (self.layout(it.ty), self.source.function.bytes_of(it.ty.scalar));
        let pitch = size * i64::from(it.ty.lanes);
        let count = it.count.as_int().map(|count| count as i64);
        if self.isa == Isa::Scalar || !layout.fills_registers() {
            return self.column_by_column(&it, "0", pitch);
        }
        match count {
            Some(..=0) => {}
            Some(count @ ..=LONGEST_STRIDE)
                if it.row_stride.as_int() == Some((count * size).into()) && count * size < 16 =>
            {
                self.packed_rows(&it, count, pitch);
            }
            _ => {
                let helper =
                    Helper { register: layout.register(), to_vectors: it.to_vectors, pitch, count, all_live: true };
                self.call_helpers(&it, helper);
            }
        }
    }

    /// The two sides of one column.
    fn column(&self, it: &Transpose, column: &Expr, pitch: i64) -> (Access, Access) {
        let (size, offsets) = (self.source.function.bytes_of(it.ty.scalar), Scalar::Index.times(it.ty.lanes));
        let ramp = |bytes, step| Expr::typed(offsets, Op::Ramp, [column.with(Op::Mul, &Expr::index(bytes)), step]);
        let mask = Expr::typed(Scalar::Bool.times(it.ty.lanes), Op::FirstLanes, [it.live.clone()]);
        let rows = Access { mask: Some(mask), ..Access::new(it.rows.clone(), ramp(size, it.row_stride.clone())) };
        (rows, Access::new(it.vectors.clone(), ramp(pitch, Expr::index(size))))
    }

    fn column_by_column(&mut self, it: &Transpose, first: &str, pitch: i64) {
        let (name, count) = (self.fresh("column"), self.text(&it.count));
        self.braces(&format!("for (i64 {name} = {first}; {name} < {count}; {name}++)"), |this| {
            let column = this.name(Value::scalar(Scalar::Index, name.clone()));
            let (rows, vector) = this.column(it, &column, pitch);
            let (from, to) = if it.to_vectors { (rows, vector) } else { (vector, rows) };
            this.store_vector(&to, &Expr::load(it.ty, from));
        });
    }

    /// Short rows with no gaps between them are strided accesses.
    fn packed_rows(&mut self, it: &Transpose, count: i64, pitch: i64) {
        let (mut slots, first) = (Vec::new(), self.column(it, &Expr::index(0), pitch).0);
        for column in 0..count {
            let (rows, vector) = self.column(it, &Expr::index(column), pitch);
            if it.to_vectors {
                self.store_vector(&vector, &Expr::load(it.ty, rows));
            } else {
                slots.push(Some(self.bound(&Expr::load(it.ty, vector))));
            }
        }
        if !it.to_vectors {
            let layout = self.layout(it.ty);
            let addresses = self.addresses(&first, layout);
            self.store_slots(&addresses, layout, &slots);
        }
    }

    fn call_helpers(&mut self, it: &Transpose, helper: Helper) {
        let [rows, stride, vectors, count, live] =
            [&it.rows, &it.row_stride, &it.vectors, &it.count, &it.live].map(|it| self.text(it));
        let (lane, lanes, size) = (self.fresh("lane"), helper.register.lanes(), helper.register.element_bytes());
        let arguments = [
            format!("{rows} + {lane} * {stride}"),
            stride,
            format!("{vectors} + {lane} * {size}"),
            count,
            format!("{live} - {lane}"),
        ];
        let whole = call(&self.transposer(helper), &arguments);
        if helper.is_inlined() && it.live.as_int().is_some() {
            self.line("#pragma GCC unroll 4");
        }
        self.braces(&format!("for (i64 {lane} = 0; {lane} < {live}; {lane} += {lanes})"), |this| {
            if it.live.as_int().is_some_and(|live| live % i128::from(lanes) == 0) {
                return this.line(format!("{whole};"));
            }
            let partial = call(&this.transposer(Helper { all_live: false, ..helper }), &arguments);
            this.line(format!("if ({live} - {lane} >= {lanes}) {whole};"));
            this.line(format!("else {partial};"));
        });
    }

    /// Defines a helper unless the unit has it, and returns its name.
    fn transposer(&mut self, helper: Helper) -> String {
        let Helper { register, to_vectors, pitch, count, all_live } = helper;
        let name = format!(
            "lc_{}_{}_rows_{register}_pitch{pitch}{}",
            if to_vectors { "read" } else { "write" },
            if all_live { "all" } else { "some" },
            count.map_or(String::new(), |count| format!("_count{count}")),
        );
        if self.unit.helpers.insert(name.clone()) {
            let mut inner = Printer::new(self.unit, self.source);
            inner.transposer_body(helper);
            let inline = if helper.is_inlined() { "inline __attribute__((always_inline)) " } else { "" };
            inner.finish(&format!(
                "static {inline}void {name}(pointer rows, i64 stride, pointer vectors, i64 count, i64 live)"
            ));
        }
        name
    }

    fn transposer_body(&mut self, helper: Helper) {
        let (lanes, narrow) = (helper.register.lanes(), 16 / helper.register.element_bytes());
        let mut left = helper.count;
        if let Some(count) = helper.count {
            self.line(format!("count = {count};"));
        }
        self.line("i64 done = 0;");
        let square = Some(lanes).filter(|&lanes| narrow < lanes && lanes <= LARGEST_SQUARE && helper.all_live);
        for columns in square.into_iter().chain([narrow]) {
            if left.is_none_or(|left| left >= columns.into()) {
                if helper.is_inlined() {
                    self.line("#pragma GCC unroll 4");
                }
                let header = format!("for (; done + {columns} <= count; done += {columns})");
                self.braces(&header, |this| this.block(helper, columns, None));
            }
            left = left.map(|left| left % i64::from(columns));
        }
        if left == Some(0) {
            return;
        }
        if helper.count.is_some_and(|count| count >= narrow.into()) {
            // The last block overlaps the one before.
            self.line(format!("done = count - {narrow};"));
            return self.block(helper, narrow, None);
        }
        if self.isa == Isa::Avx512 {
            return self.braces("if (done < count)", |this| {
                let mask = this.copy("u16", "(1 << (count - done)) - 1");
                this.block(helper, narrow, Some(&mask));
            });
        }
        let mut name = |scalar, text: &str| self.name(Value::scalar(scalar, text.to_owned()));
        let [rows, vectors] = ["rows", "vectors"].map(|text| name(Scalar::Ptr, text));
        let [row_stride, count, live] = ["stride", "count", "live"].map(|text| name(Scalar::Index, text));
        let live = if helper.all_live { Expr::index(lanes.into()) } else { live };
        let (ty, to_vectors) = (helper.register.element.times(lanes), helper.to_vectors);
        self.column_by_column(
            &Transpose { ty, to_vectors, rows, row_stride, vectors, count, live },
            "done",
            helper.pitch,
        );
    }

    /// Moves some columns from number `done` on; with an AVX-512 mask, only the first of those.
    ///
    /// On the rows' side, register `r` holds the segments of rows `r`, `r + columns` and so on.
    fn block(&mut self, helper: Helper, columns: u32, mask: Option<&str>) {
        let Helper { register, pitch, .. } = helper;
        let whole = self.layout(register.element.times(register.lanes()));
        let segments = Layout { part_lanes: columns, ..whole };
        let segment = segments.register();
        let rows = self.copy("pointer", &format!("rows + done * {}", register.element_bytes()));
        let vectors = self.copy("pointer", &format!("vectors + done * {pitch}"));
        let row = |number: u32| match helper.all_live || !helper.to_vectors {
            true => format!("({rows} + {number} * stride)"),
            false => format!("({rows} + ({number} < live ? {number} : 0) * stride)"),
        };
        let vector = |number: u32| at(register, &plus(&vectors, i64::from(number) * pitch));
        let is_column = |number: u32| mask.filter(|_| number > 0).map(|_| format!("done + {number} < count"));
        let guard = |condition: Option<String>| condition.map_or(String::new(), |it| format!("if ({it}) "));

        let mut load = |number: u32| {
            let text = if helper.to_vectors {
                let loaded = Value::from_fn(segments, |k| match (mask, row(number + k as u32 * columns)) {
                    (Some(mask), address) => x86::masked_load(self.isa, segment, &address, mask),
                    (None, address) => at(segment, &address),
                });
                self.regroup(loaded, whole.part_lanes).parts.remove(0)
            } else {
                is_column(number).map_or(vector(number), |it| format!("{it} ? {} : {}", vector(number), vector(0)))
            };
            self.copy(register, &text)
        };
        let loaded = (0..columns).map(&mut load).collect();
        for (number, result) in (0..).zip(self.transpose_registers(register, loaded)) {
            if helper.to_vectors {
                self.set(&(guard(is_column(number)) + &vector(number)), &result);
                continue;
            }
            for (k, part) in (0..).zip(self.regroup(Value { layout: whole, parts: vec![result] }, columns).parts) {
                let number = number + k * columns;
                let store = match mask {
                    Some(mask) => x86::masked_store(self.isa, segment, &row(number), mask, &part),
                    None => format!("{} = {};", at(segment, &row(number)), bare(&part)),
                };
                self.line(guard((!helper.all_live).then(|| format!("{number} < live"))) + &store);
            }
        }
    }

    /// Transposes each square that the registers make side by side.
    fn transpose_registers(&mut self, register: Register, mut rows: Vec<String>) -> Vec<String> {
        let (count, narrow) = (rows.len(), 16 / register.element_bytes() as usize);
        let pieces = count / narrow;
        // Zipping the first half of a square's rows with the second, once for each bit of a row's number, transposes
        // it.
        for _ in 0..narrow.ilog2() {
            let mut zipped = |row: usize| {
                let first = row / narrow * narrow + row % narrow / 2;
                let picks = zip(register, narrow as u32, row % 2 == 1);
                self.copy(register, &register.shuffle(&rows[first], &rows[first + narrow / 2], picks))
            };
            rows = (0..count).map(&mut zipped).collect();
        }
        // So does the reverse, here on 16-byte pieces.
        for _ in 0..pieces.ilog2() {
            let mut unzipped = |row: usize| {
                let first = row / narrow % (pieces / 2) * 2 * narrow + row % narrow;
                let picks = unzip(register, narrow as u32, row / narrow >= pieces / 2);
                self.copy(register, &register.shuffle(&rows[first], &rows[first + narrow], picks))
            };
            rows = (0..count).map(&mut unzipped).collect();
        }
        rows
    }
}
