use std::ops::Range;

use loopcast_analysis::{Footprint, StridedBox};
use loopcast_ir::interpret::{Interpreter, Memory, Settings};

use crate::Case;

impl Case {
    fn footprint(&self, name: &str) -> &Footprint {
        self.plan.launches[0].footprints.iter().find(|it| self.plan.host[it.view].name == name).unwrap()
    }

    /// The four-byte elements that some boxes cover in a sub-range, where the first parameter is 10.
    fn elements(&self, boxes: &[StridedBox], part: Range<u64>) -> Vec<i64> {
        let (host, range) = (&self.plan.host, self.plan.launches[0].range);
        let mut interpreter = Interpreter::new(host, Memory::default(), Settings::default());
        for (var, value) in [(host.parameters[0], 10), (range.0, part.start), (range.1, part.end)] {
            interpreter.set(var, value);
        }
        let mut value = |expr| interpreter.integer(expr).unwrap();
        let mut elements = Vec::new();
        for StridedBox { start, bytes, repeats } in boxes {
            let mut offsets: Vec<_> = (value(start)..value(start) + value(bytes)).step_by(4).collect();
            for (stride, count) in repeats.iter().map(|(stride, count)| (value(stride), value(count))) {
                offsets = offsets.iter().flat_map(|offset| (0..count).map(move |at| offset + at * stride)).collect();
            }
            elements.extend(offsets.iter().map(|offset| offset / 4));
        }
        elements.sort();
        elements.dedup();
        elements
    }
}

fn sweep(body: &str) -> Case {
    Case::new(&format!("void f(int n, float *a, float *b, int *k) {{ for (int i = 0; i < n; i++) {{ {body} }} }}"))
}

#[test]
fn a_stencil_reads_its_halo_and_must_write_its_own() {
    let case = sweep("b[i] = a[i] + a[i + 2];");
    assert_eq!(case.elements(case.footprint("a").may_read.as_ref().unwrap(), 3..5), [3, 4, 5, 6]);
    assert_eq!(case.elements(&case.footprint("b").must_write, 3..5), [3, 4]);
    assert!(case.footprint("a").may_write.is_empty());
}

#[test]
fn columns_are_strided_boxes() {
    let case = sweep("for (int y = 0; y < 3; y++) b[y * n + i] = 1;");
    assert_eq!(case.elements(&case.footprint("b").must_write, 1..3), [1, 2, 11, 12, 21, 22]);
}

#[test]
fn a_store_under_a_condition_is_no_must_write_unless_both_arms_have_it() {
    let case = sweep("if (a[i] > 0) b[i] = 1;");
    assert!(case.footprint("b").must_write.is_empty());
    assert_eq!(case.elements(&case.footprint("b").may_write, 3..5), [3, 4]);
    let case = sweep("if (a[i] > 0) b[i] = sinf(a[i]); else b[i] = 0;");
    assert_eq!(case.elements(&case.footprint("b").must_write, 3..5), [3, 4]);
}

#[test]
fn a_clamp_bounds_what_is_read() {
    let case = sweep("b[i] = a[i < 2 ? 0 : i - 2] + a[i + 2 > n - 1 ? n - 1 : i + 2];");
    let read = |part| case.elements(case.footprint("a").may_read.as_ref().unwrap(), part);
    assert_eq!(read(0..10), (0..10).collect::<Vec<_>>());
    assert_eq!(read(5..6), [3, 7]);
}

#[test]
fn a_gather_is_surveyed_and_still_tested() {
    let case = sweep("b[i] = a[k[i]];");
    assert!(case.footprint("a").may_read.is_some() && case.plan.launches.len() == 2);
    assert!(case.plan.launches[0].speculative && !case.plan.launches[0].reads_elsewhere);
}

#[test]
fn rows_have_a_run_of_their_table_or_no_footprint() {
    let rows = |row| {
        Case::new(&format!("void f(int n, int **a, int *b) {{ for (int i = 0; i < n; i++) b[i] = a[{row}][1]; }}"))
    };
    let case = rows("i");
    let footprint = case.plan.launches[0].footprints.iter().find(|it| it.rows.is_some()).unwrap();
    assert_eq!(case.elements(footprint.rows.as_slice(), 3..4), [6, 7]);
    assert_eq!(case.elements(footprint.may_read.as_ref().unwrap(), 3..4), [1]);
    assert!(rows("b[i]").plan.launches[0].reads_elsewhere);
}
