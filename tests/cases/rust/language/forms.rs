use crate::data::*;

type Sample = f32;
const TAPS: usize = 3;
static KERNEL: [Sample; TAPS] = [0.25, 0.5, 0.25];

pub fn run() {
    let (x, mut y, whole, mut out) = (floats(N), vec![0.0; N], ints(N), vec![0; N]);
    let mut flags = vec![false; N];
    show!(uneven_chunks(7, &x, &mut y), y);
    show!(smooth(&x, &mut y), y);
    show!(classify(&whole, &mut out, &mut flags), out, flags);
    show!(labelled(&whole, &mut out), out);
    show!(halves(&mut y), y);
    show!(local_arrays(&x, &mut y), y);
    show!(inferred(&mut out), out);
    show!(float_methods(&spread(N, -9.0, 9.0), &mut y), y);
    show!(counted(&whole));
    let in_an_impl = Filter::scale;
    show!(in_an_impl(3.0, &mut y), y);
}

// runs: anywhere
#[loopcast::kernel]
fn uneven_chunks(size: usize, x: &[Sample], y: &mut [Sample]) {
    for (from, to) in x.chunks(size).zip(y.chunks_mut(size)) {
        for (to, from) in to.iter_mut().zip(from.iter().rev()) {
            *to = *from;
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
fn smooth(x: &[Sample], y: &mut [Sample]) {
    for (window, y) in x.windows(TAPS).zip(&mut y[1..]) {
        *y = window.iter().zip(KERNEL).map(|(a, b)| a * b).sum();
    }
}

// runs: anywhere
#[loopcast::kernel]
fn classify(x: &[i32], class: &mut [i32], is_odd: &mut [bool]) {
    for i in 0..x.len() {
        class[i] = match x[i] {
            0 => -1,
            1 | 2 => 7,
            small @ 3..=99 if small % 2 == 0 => small / 2,
            other => {
                let other = other as u8 as i8;
                if other < 0 { other.unsigned_abs().into() } else { 1000 }
            }
        };
        is_odd[i] = x[i] & 1 == 1;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn labelled(x: &[i32], y: &mut [i32]) {
    'next: for (y, &x) in y.iter_mut().zip(x) {
        let mut a = 1;
        *y = 'search: loop {
            for b in a..16 {
                if a * b == x {
                    break 'search a;
                }
            }
            a += 1;
            if a * a > x {
                continue 'next;
            }
        };
    }
}

// runs: anywhere
#[loopcast::kernel]
fn halves(a: &mut [f32]) {
    let (low, high) = a.split_at_mut(a.len() / 2);
    for (low, high) in low.iter_mut().zip(high) {
        std::mem::swap(low, high);
    }
}

// runs: anywhere
#[loopcast::kernel]
fn local_arrays(x: &[f32], y: &mut [f32]) {
    for i in 0..x.len() - 4 {
        let mut window = [0.0; 4];
        for k in 0..4 {
            window[(k + i) & 3] += x[i + k];
        }
        let [first, .., last] = window;
        y[i] = first - last;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn inferred(out: &mut [i32]) {
    for i in 0..out.len() {
        // Only the last line says that this is a `u8`.
        let mut bits = !0;
        bits >>= i & 7;
        let default = 0.1 + 0.2;
        out[i] = u8::count_ones(bits) as i32 + (default * 1e8) as i32;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn float_methods(x: &[f32], y: &mut [f32]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y =
            x.mul_add(x, 0.1) + x.powi(3) - x.clamp(-1.0, 2.0) * x.signum() + x.fract() + x.rem_euclid(2.5) + x.recip();
    }
}

// runs: anywhere
#[loopcast::kernel]
fn counted(x: &[i32]) -> u32 {
    x.iter().fold(0, |count: u32, &it| count.wrapping_add((it > 100).into()))
}

struct Filter;

impl Filter {
    // runs: anywhere
    #[loopcast::kernel]
    fn scale(factor: f32, x: &mut [f32]) {
        x.iter_mut().for_each(|x| *x *= factor);
    }
}
