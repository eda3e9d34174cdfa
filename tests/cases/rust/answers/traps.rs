use crate::data::*;

pub fn run() {
    let (mut out, mut a, mut b, mut column) = (vec![0; N], vec![0.0; N], vec![0.0; N], vec![0.0; N]);
    let (mut bins, mut count, mut cells) = ([[[0; 64]; 32]; 4], [0; 4], between(320 * 30, 0, 100));
    show!(records(&between(N, 0, 1_000_000)));
    show!(winner_used_twice(&floats(N), &floats(N), &mut a[0]), a);
    show!(moving_start(50, 40, &between(2000, -6, 3), &mut out), out);
    show!(
        rows_into_bins(&bytes(90), ints(90 * 32 * 64).as_chunks().0.as_chunks().0, &mut bins, &mut count),
        bins,
        count
    );
    show!(one_row_twice(20, cells.as_chunks_mut().0), cells);
    show!(equal_once_regrouped(&ints(N), &ints(N), &ints(N), &ints(N), &mut out), out);
    show!(step_from_an_early_return(0.25, &mut out), out);
    show!(whole_part_of_a_negative_fraction(&below(N, N), &floats(N), &mut a), a);
    show!(whole_quotients(49, &mut out, &mut column), out, column);
    show!(zero_less_zero(0, 0.0, &mut a, &mut b), a, b);
    show!(two_ways_out(5, 8));
    show!(two_ways_out(3003, 2000));
}

// runs: anywhere
#[loopcast::kernel]
fn records(a: &[i32]) -> i32 {
    let (mut most, mut count) = (-1, 0);
    for &value in a {
        if value > most {
            most = value;
            count += 1;
        }
    }
    count
}

// runs: anywhere
#[loopcast::kernel]
fn winner_used_twice(t: &[f32], c: &[f32], square: &mut f32) -> f32 {
    let (mut best, mut x, mut xx) = (1e30, 0.0, 0.0);
    for i in 0..t.len() {
        if t[i] < best {
            best = t[i];
            x = c[i] * 2.0 + 1.0;
            xx = x * x;
        }
    }
    *square = xx;
    x
}

// runs: on the CPU
#[loopcast::kernel]
fn moving_start(n: usize, m: usize, a: &[i32], out: &mut [i32]) {
    for i in 0..n {
        let mut last = 0;
        for r in 0..m {
            let first = last;
            for j in first..=r {
                out[i * m + r] += a[i * m + j];
                if a[i * m + j] > 0 {
                    last = j + 1;
                }
            }
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
fn rows_into_bins(kind: &[u8], x: &[[[i32; 64]; 32]], bins: &mut [[[i32; 64]; 32]; 4], count: &mut [i32; 4]) {
    for i in 0..kind.len() {
        let k = (kind[i] & 3) as usize;
        count[k] += 1;
        for j in 0..32 {
            let mut s = 0;
            for t in 0..64 {
                s = s * 3 + x[i][j][t];
                bins[k][j][t] += s;
            }
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
fn one_row_twice(n: usize, row: &mut [[i32; 30]]) {
    for b in 0..n {
        for r in 0..16 {
            for s in 0..16 {
                for j in 0..30 {
                    row[b * 16 + r][j] += row[b * 16 + s][0] >> 3;
                    if row[b * 16 + r][j] > 2000 {
                        break;
                    }
                }
            }
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
fn equal_once_regrouped(a: &[i32], b: &[i32], c: &[i32], d: &[i32], out: &mut [i32]) {
    for i in 0..out.len() {
        out[i] = ((a[i] + b[i] + c[i] + d[i]) >> 2) + (((a[i] + b[i]) + (c[i] + d[i])) >> 2) + a[i] + b[i];
    }
}

fn first_of_two(y: f32) -> f32 {
    for _ in 0..2 {
        if y != 0.0 {
            return 1.0 / y;
        }
    }
    1.0
}

// runs: anywhere
#[loopcast::kernel]
fn step_from_an_early_return(y: f32, out: &mut [i32]) -> i32 {
    let mut sum = 0;
    for out in out {
        *out = sum;
        sum += first_of_two(y) as i32;
    }
    sum
}

// runs: on the CPU
#[loopcast::kernel]
fn whole_part_of_a_negative_fraction(to: &[usize], a: &[f32], out: &mut [f32]) {
    for i in 0..to.len() {
        out[to[i]] = -a[i] as i32 as f32;
    }
}

// runs: anywhere
#[loopcast::kernel]
fn whole_quotients(width: i32, row: &mut [i32], column: &mut [f64]) {
    let width = f64::from(width);
    for i in 0..row.len() {
        row[i] = (i as f64 / width * 2.0) as i32;
        column[i] = i as f64 - width * ((i as f64 + 49.0) / width).floor();
    }
}

// runs: anywhere
#[loopcast::kernel]
fn zero_less_zero(k: i32, x: f32, a: &mut [f32], b: &mut [f32]) {
    for i in 0..a.len() {
        let (mut whole, mut size) = (0.0, 0.0);
        whole -= k as f32;
        size -= x.abs();
        (a[i], b[i]) = (whole, size);
    }
}

// runs: anywhere
#[loopcast::kernel]
fn two_ways_out(n: u32, most: u32) -> u32 {
    let mut total = 1;
    for tile in (2..n).step_by(7) {
        for i in tile..n.min(tile + 7) {
            let mut k = 0;
            while k < most && k <= i {
                total += 1;
                k += 1;
            }
        }
    }
    total
}
