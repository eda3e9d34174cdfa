//! Where a translation could easily mean something else.

use crate::data::*;

const SEVENS: [i64; 40] = [7; 40];

pub fn run() {
    let mut out = vec![0; N];
    show!(constants_outlive_loops(&mut out), out);
    show!(temporaries_are_copies(&mut out), out);
    show!(types_come_from_idle_code(5, &mut out), out);
    show!(closures_have_one_type(&mut out), out);
    show!(dead_code_stays_dead(&mut out), out);
    show!(moves_and_swaps(&mut out), out);
}

// runs: on the CPU
#[loopcast::kernel]
fn constants_outlive_loops(out: &mut [i64]) {
    let (mut named, mut written) = (&[1; 40][..], &[2; 40][..]);
    for round in 0..out.len().min(20) {
        if round == 2 {
            (named, written) = (&SEVENS, &[9; 40]);
        }
    }
    for i in 0..out.len() {
        out[i] = named[i % 40] * 100 + written[i % 40];
    }
}

fn row(rows: &[[i64; 4]], at: usize) -> [i64; 4] {
    rows[at]
}

// runs: anywhere
#[loopcast::kernel]
fn temporaries_are_copies(out: &mut [i64]) {
    for (i, out) in out.iter_mut().enumerate() {
        let mut rows = [[1, 2, 3, i as i64]; 2];
        for (j, value) in row(&rows, 0).iter().enumerate() {
            rows[0][3 - j] = *value;
        }
        let mut first = rows[0][0];
        let earlier = &(first, 1).0;
        first += 7;
        *out = earlier * 10 + first + rows[0][1];
        for value in [1, 2].iter_mut() {
            *value += i as i64;
            *out += *value;
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
fn types_come_from_idle_code(n: usize, out: &mut [i64]) {
    let (mut sum, tenth) = (0, 0.1);
    for _ in 0..n {
        sum += 800_000_000;
    }
    debug_assert!(sum >= n);
    assert!(n > 0, "{}", tenth * 2.0_f32);
    for out in out {
        *out += sum as i64 + (tenth as f64 * 1e12) as i64;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn closures_have_one_type(out: &mut [i64]) {
    let square = |x| x * x;
    for i in 0..out.len() {
        let wide: usize = square(i);
        out[i] = wide as i64 + square(60_000) as i64;
    }
}

const NONE: i64 = 0;

// runs: anywhere
#[loopcast::kernel]
#[allow(unconditional_panic)]
fn dead_code_stays_dead(out: &mut [i64]) {
    assert!(!out.is_empty(), "{:?}", out.first());
    for out in out {
        *out = if NONE != 0 { (100 / NONE).min(*out) } else { *out >> 1 };
    }
}

// runs: anywhere
#[loopcast::kernel]
fn moves_and_swaps(out: &mut [i64]) {
    let mut step = 3;
    let scaled = move |x: i64| x << step;
    step += 1;
    for (i, out) in out.iter_mut().enumerate() {
        let (mut a, mut b) = (([1, 2], 1), ([i as i64, 4], 2));
        std::mem::swap(&mut a, &mut b);
        *out = scaled(a.0[0]) ^ (b.0[0] << step) ^ a.1;
    }
}
