use crate::data::*;

pub fn run() {
    let (mut q, mut r, mut y, mut z) = (vec![0; N], vec![0; N], vec![0.0; N], vec![0.0; N]);
    let (mut words, mut mean, mut mixed) = (vec![0; N], vec![0; N], vec![0; N]);
    let (mut x, any) = (spread(N, -100.0, 100.0), || each(N, |_| random() as u32));
    show!(quotients(&between(N, -1000, 1001), &between(N, -7, 8), &mut q, &mut r), q, r);
    show!(scramble(&any(), &any(), &mut words), words);
    show!(promotions(&bytes(N), &each(N, |_| random() as i8), &mut mean, &mut mixed), mean, mixed);
    show!(double_literal(&x, &mut y), y);
    x[..10].copy_from_slice(&[0.5, 1.5, -2.5, -0.25, f32::NAN, f32::INFINITY, -f32::INFINITY, -0.0, 1e-42, 3e38]);
    show!(roundings(&x, &mut q, &mut y, &mut z), q, y, z);
    show!(specials(&x, &mut y, &mut q), y, q);
    let at = each(N, |i| if i % 7 > 0 { i as i32 % 2000 - 500 } else { 1 << 30 });
    show!(guarded_load(&at, &floats(1000), &mut y), y);
    for step in [3, 1, 50000] {
        show!(backwards(step, &ints(N), &mut q), q);
    }
}

// runs: anywhere
#[loopcast::kernel]
fn quotients(a: &[i32], b: &[i32], q: &mut [i32], r: &mut [i32]) {
    for i in 0..a.len() {
        if b[i] != 0 {
            q[i] = a[i] / b[i];
            r[i] = a[i] % b[i];
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
fn scramble(a: &[u32], b: &[u32], out: &mut [u32]) {
    for i in 0..a.len() {
        out[i] = a[i].wrapping_mul(b[i]).wrapping_add(0x9E37_79B9) ^ a[i].wrapping_shr(b[i]);
    }
}

// runs: anywhere
#[loopcast::kernel]
fn promotions(u: &[u8], s: &[i8], mean: &mut [u8], mixed: &mut [i16]) {
    for i in 0..u.len() {
        mean[i] = (u16::from(u[i]) + s[i] as u8 as u16).div_ceil(2) as u8;
        mixed[i] = (s[i] >> 1) as i16 * u[i] as i16 + ((s[i] as u32) < 1) as i16 + !u[i] as i16;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn roundings(x: &[f32], cut: &mut [i32], away: &mut [f32], down: &mut [f32]) {
    for i in 0..x.len() {
        cut[i] = x[i] as i32;
        away[i] = x[i].round();
        down[i] = x[i].floor() + x[i] % 3.0;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn double_literal(x: &[f32], y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = (x[i] as f64 * 0.1 + (x[i] / 3.0) as f64) as f32;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn specials(x: &[f32], y: &mut [f32], is_nan: &mut [i32]) {
    for i in 0..x.len() {
        y[i] = (x[i] * 2.0).min(1.5);
        is_nan[i] = x[i].is_nan().into();
    }
}

// runs: anywhere
#[loopcast::kernel]
fn guarded_load(at: &[i32], table: &[f32], y: &mut [f32]) {
    for (y, &at) in y.iter_mut().zip(at) {
        *y = if (0..1000).contains(&at) && table[at as usize] > 0.5 { table[at as usize] } else { -1.0 };
    }
}

// runs: anywhere
#[loopcast::kernel]
fn backwards(step: usize, x: &[i32], y: &mut [i32]) {
    for i in (0..x.len()).rev().step_by(step) {
        if x[i] & 1 == 1 {
            continue;
        }
        y[i] = x[i] + i as i32;
    }
}
