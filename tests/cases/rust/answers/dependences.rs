use crate::data::*;

pub fn run() {
    let (x, mut y, mut scratch) = (floats(N), floats(N + 1), vec![0.0; 67]);
    let (mut a, mut seen) = (ints(2 * N), vec![0; 2 * N]);
    show!(carried(&mut y), y);
    show!(evens_from_odds(&mut a[..N]), a);
    show!(upper_half(N, &mut a), a);
    show!(reverse(&mut a[..N]), a);
    for h in [41, 0] {
        show!(down_columns(h, 403, &mut y), y);
    }
    show!(mirror(y[..101 * 101].as_chunks_mut().0), y);
    for step in [0, 1, 17] {
        show!(shifted(N, step, &mut a), a);
    }
    for (from, to) in [(0, 0), (0, 1), (1, 0), (0, N / 2)] {
        show!(may_overlap(N / 2, from, to, &mut y), y);
    }
    show!(last_value(&x, &mut y), y);
    show!(held_over(&x, &mut y), y);
    show!(compact(&x, &mut y), y);
    for key in [77, -1] {
        show!(first_match(key, &a, &mut seen), seen);
    }
    show!(shared_scratch(&x, &mut scratch, &mut y), scratch, y);
}

// runs: in order
#[loopcast::kernel]
fn carried(a: &mut [f32]) {
    for i in 1..a.len() {
        a[i] += 0.5 * a[i - 1];
    }
}

// runs: anywhere
#[loopcast::kernel]
fn evens_from_odds(a: &mut [i32]) {
    let mut i = 0;
    while 2 * i + 1 < a.len() {
        a[2 * i] = a[2 * i + 1] + 1;
        i += 1;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn upper_half(n: usize, a: &mut [i32]) {
    for i in 0..n {
        a[i + n] = a[i] * 3;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn reverse(a: &mut [i32]) {
    let n = a.len();
    for i in 0..n / 2 {
        a.swap(i, n - 1 - i);
    }
}

// runs: anywhere
#[loopcast::kernel]
fn down_columns(h: usize, w: usize, a: &mut [f32]) {
    for y in 1..h {
        for x in 0..w {
            a[y * w + x] += a[(y - 1) * w + x];
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
fn mirror(a: &mut [[f32; 101]]) {
    for i in 0..a.len() {
        for j in 0..i {
            a[j][i] = a[i][j];
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
fn shifted(n: usize, step: usize, a: &mut [i32]) {
    for i in 0..n {
        a[i + step] = a[i] + 1;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn may_overlap(n: usize, from: usize, to: usize, a: &mut [f32]) {
    for i in 0..n {
        a[to + i] = 0.5 * a[from + i] + 1.0;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn last_value(x: &[f32], y: &mut [f32]) -> f32 {
    let (mut t, mut i) = (-1.0, 0);
    while i < x.len() {
        t = x[i] * x[i];
        y[i] = t;
        i += 3;
    }
    t + i as f32
}

// runs: in order
#[loopcast::kernel]
fn held_over(x: &[f32], y: &mut [f32]) {
    let mut held = 0.0;
    for i in 0..x.len() {
        if x[i] > 0.999 {
            held = x[i];
        }
        y[i] = held;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn compact(x: &[f32], kept: &mut [f32]) -> usize {
    let mut count = 0;
    for &value in x.iter().filter(|&&it| it > 0.5) {
        kept[count] = value;
        count += 1;
    }
    count
}

// runs: somehow
#[loopcast::kernel]
fn first_match(key: i32, x: &[i32], seen: &mut [i32]) -> isize {
    for i in 0..x.len() {
        if x[i] == key {
            return i as isize;
        }
        seen[i] = 1;
    }
    -1
}

// runs: anywhere
#[loopcast::kernel]
fn shared_scratch(x: &[f32], scratch: &mut [f32], y: &mut [f32]) {
    let m = scratch.len();
    for (row, y) in x.chunks_exact(m).zip(y) {
        for j in 0..m {
            scratch[j] = row[j] * row[j];
        }
        *y = scratch[0] - scratch[m - 1];
    }
}
