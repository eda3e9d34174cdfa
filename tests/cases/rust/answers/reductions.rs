use crate::data::*;

pub fn run() {
    let (x, mut y, mut bins) = (ints(N), vec![0; N], [3; 256]);
    show!(total(&x));
    show!(total(&[]));
    show!(ordered_total(&floats(N)));
    show!(running_total(&x, &mut y), y);
    show!(alternating(&x));
    show!(alternating(&x[1..]));
    show!(hash(&bytes(N)));
    show!(first_smallest(&between(N, 0, 50)));
    let (mut late, mut first, mut zeros) = (floats(N), floats(N), spread(N, -1.0, -0.1));
    [late[5], late[15000], first[0], zeros[9], zeros[15000]] = [f32::NAN, f32::NAN, f32::NAN, -0.0, 0.0];
    for x in [late, first, zeros] {
        show!(largest(&x));
    }
    show!(truncating_total(&spread(N, -0.5, 0.5)));
    show!(count_values(&bytes(N), &mut bins), bins);
}

// runs: anywhere
#[loopcast::kernel]
fn total(x: &[i32]) -> i64 {
    x.iter().fold(7, |sum, &value| sum + i64::from(value))
}

// runs: in order
#[loopcast::kernel]
fn ordered_total(x: &[f32]) -> f32 {
    x.iter().sum()
}

// runs: anywhere
#[loopcast::kernel]
fn running_total(x: &[i32], y: &mut [i32]) -> i32 {
    let mut sum = 0;
    for i in 0..x.len() {
        sum += x[i];
        y[i] = sum;
    }
    sum
}

// runs: in order
#[loopcast::kernel]
fn alternating(x: &[i32]) -> i32 {
    x.iter().fold(0, |sum, value| value - sum)
}

// runs: in order
#[loopcast::kernel]
fn hash(x: &[u8]) -> u32 {
    x.iter().fold(5381, |h: u32, &value| h.wrapping_mul(33).wrapping_add(value.into()))
}

// runs: anywhere
#[loopcast::kernel]
fn first_smallest(x: &[i32]) -> usize {
    let (mut at, mut least) = (0, x[0]);
    for (i, &value) in x.iter().enumerate().skip(1) {
        if value < least {
            (at, least) = (i, value);
        }
    }
    at
}

// runs: anywhere
#[loopcast::kernel]
fn largest(x: &[f32]) -> f32 {
    let mut top = x[0];
    for &value in &x[1..] {
        top = if value > top { value } else { top };
    }
    top
}

// runs: in order
#[loopcast::kernel]
fn truncating_total(x: &[f32]) -> i32 {
    x.iter().fold(0, |sum, value| (sum as f32 + 10.0 * value) as i32)
}

// runs: anywhere
#[loopcast::kernel]
fn count_values(x: &[u8], bins: &mut [i32; 256]) {
    x.iter().for_each(|&value| bins[usize::from(value)] += 2);
}
