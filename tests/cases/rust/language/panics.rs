use crate::data::*;

pub fn run() {
    let (mut x, mut y, mut at) = (between(N, 1, 256), vec![0; N], shuffled(N));
    show!(too_short(&x, &mut y), y);
    show!(too_short(&x[100..], &mut y), y);
    for is_faulty in [false, true] {
        if is_faulty {
            (x[12345], x[17000], at[15000]) = (0, i32::MAX, usize::MAX);
        }
        show!(divides(&x, &mut y), y);
        show!(gathers(&at, &x, &mut y), y);
        show!(asserts(&x, &mut y), y);
        show!(overflows(&x, &mut y), y);
        show!(steps(usize::from(!is_faulty), &mut y), y);
        show!(behind(usize::from(!is_faulty), &x, &mut y), y);
    }
}

// runs: anywhere, or falls back
#[loopcast::kernel]
fn too_short(x: &[i32], y: &mut [i32]) {
    for i in 0..y.len() {
        y[i] ^= x[i];
    }
}

// runs: anywhere, or falls back
#[loopcast::kernel]
fn divides(x: &[i32], y: &mut [i32]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y ^= 1;
        *y ^= 1000 / x;
    }
}

// runs: anywhere, or falls back
#[loopcast::kernel]
fn gathers(at: &[usize], x: &[i32], y: &mut [i32]) {
    for i in 0..y.len() {
        y[i] ^= x[at[i]];
    }
}

// runs: anywhere, or falls back
#[loopcast::kernel]
fn asserts(x: &[i32], y: &mut [i32]) {
    for i in 0..y.len() {
        assert!(x[i] != 0, "a zero at {i}");
        y[i] ^= x[i];
    }
}

// runs: anywhere, or falls back
#[loopcast::kernel]
fn overflows(x: &[i32], y: &mut [i32]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y ^= x * 2;
    }
}

// runs: anywhere, or falls back
#[loopcast::kernel]
fn steps(step: usize, y: &mut [i32]) {
    y[0] ^= 5;
    for y in y.iter_mut().step_by(step) {
        *y ^= 3;
    }
}

// runs: anywhere, or falls back
#[loopcast::kernel]
fn behind(first: usize, x: &[i32], y: &mut [i32]) {
    for i in first..y.len() {
        y[i] ^= x[i - 1];
    }
}
