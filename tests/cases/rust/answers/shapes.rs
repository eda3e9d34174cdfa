use crate::data::*;

pub fn run() {
    let (x, mut y, mut step, mut rounds) = (ints(N), vec![0; N], vec![0; 1001], between(1100, 0, 100));
    let (mut a, mut touched) = (vec![[1; 260]; 131], 0);
    rounds[1050] = 70000;
    show!(two_updates(&x));
    show!(all_infinite(&vec![f64::INFINITY; N]));
    show!(must_not_fuse(1001, &mut y, &mut step), y, step);
    show!(odd_start_inclusive_end(130, 259, &mut a), a);
    for (h, w) in [(-10, -20), (0, 20), (7, 1)] {
        show!(empty_ranges(h, w, &mut touched), touched);
    }
    show!(past_two_billion(66000));
    show!(early_return(&x, &mut y), y);
    show!(long_inner_loop(&rounds, &mut y), y);
}

// runs: anywhere
#[loopcast::kernel]
fn two_updates(x: &[i32]) -> i32 {
    let mut count = 2;
    for &value in x {
        count += 1;
        if value > 100 {
            count += 1;
        }
    }
    count
}

// runs: anywhere
#[loopcast::kernel]
fn all_infinite(x: &[f64]) -> f64 {
    x.iter().copied().fold(f64::INFINITY, f64::min)
}

// runs: anywhere
#[loopcast::kernel]
fn must_not_fuse(n: usize, built: &mut [i32], step: &mut [i32]) {
    for i in 0..n {
        for k in 0..i {
            built[i] += k as i32 & 3;
        }
    }
    for (step, pair) in step.iter_mut().zip(built.windows(2)) {
        *step = pair[1] - pair[0];
    }
}

// runs: anywhere
#[loopcast::kernel]
fn odd_start_inclusive_end(h: usize, w: usize, a: &mut [[i32; 260]]) {
    for y in (3..=h).step_by(2) {
        for x in 1..=w {
            a[y][x] += 5;
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
fn empty_ranges(h: i32, w: i32, touched: &mut i32) -> i32 {
    let mut count = 0;
    for _ in 0..h {
        for _ in 0..w {
            count += 1;
            *touched = 1;
        }
    }
    count
}

// runs: anywhere
#[loopcast::kernel]
fn past_two_billion(n: i32) -> i64 {
    let mut count = 0;
    for y in 0..n {
        for x in 0..n {
            count += ((x ^ y) & 1) as i64;
        }
    }
    count
}

fn signed_scale(v: i32) -> i32 {
    let sign = if v / 128 != 0 { 1 } else { -1 };
    if v & 1 == 1 {
        return 2 * sign;
    }
    3 * sign
}

// runs: anywhere
#[loopcast::kernel]
fn early_return(x: &[i32], y: &mut [i32]) {
    for i in 0..x.len() {
        y[i] = signed_scale(x[i]);
    }
}

// runs: anywhere
#[loopcast::kernel]
fn long_inner_loop(rounds: &[i32], y: &mut [i32]) {
    for i in 0..rounds.len() {
        y[i] = (0..rounds[i]).fold(0, |v, k| (v * 3 + k) % 10007);
    }
}
