//! The core loops, with the outer one given to rayon.

use rayon::prelude::*;

use crate::kernels::normal_cdf;

/// An array whose columns are written by different threads, which slices cannot express.
struct Columns(*mut f32);

// SAFETY: each thread writes elements of its own.
unsafe impl Sync for Columns {}

pub fn biquads(frames: usize, channels: usize, k: &[[f32; 5]], input: &[f32], out: &mut [f32]) {
    let out = &Columns(out[..frames * channels].as_mut_ptr());
    (0..channels).into_par_iter().for_each(|c| {
        let (mut z1, mut z2) = (0.0, 0.0);
        for t in 0..frames {
            let x = input[t * channels + c];
            let y = k[c][0] * x + z1;
            z1 = k[c][1] * x - k[c][3] * y + z2;
            z2 = k[c][2] * x - k[c][4] * y;
            // SAFETY: it is in the slice, and in this thread's column.
            unsafe { *out.0.add(t * channels + c) = y };
        }
    });
}

const WEIGHT: [i32; 5] = [1, 4, 6, 4, 1];

pub fn blur(h: usize, w: usize, input: &[[u8; 3]], out: &mut [[u8; 3]]) {
    out.par_chunks_exact_mut(w).enumerate().for_each(|(y, out)| {
        for x in 0..w {
            for c in 0..3 {
                let mut sum = 0;
                for dy in 0..5 {
                    for dx in 0..5 {
                        let row = (y + dy).saturating_sub(2).min(h - 1);
                        let col = (x + dx).saturating_sub(2).min(w - 1);
                        sum += WEIGHT[dy] * WEIGHT[dx] * input[row * w + col][c] as i32;
                    }
                }
                out[x][c] = ((sum + 128) >> 8) as u8;
            }
        }
    });
}

pub fn distance(x: &[f64], y: &[f64]) -> f64 {
    x.par_iter().zip(y).map(|(a, b)| (a - b) * (a - b)).sum()
}

pub fn fir(x: &[f32], h: &[f32], y: &mut [f32]) {
    y.par_iter_mut().enumerate().for_each(|(i, y)| {
        let mut sum = 0.0;
        for k in 0..h.len().min(i + 1) {
            sum += h[k] * x[i - k];
        }
        *y = sum;
    });
}

pub fn heat(steps: usize, n: usize, u: &mut [f32], next: &mut [f32]) {
    let inner = n..n * (n - 1);
    for _ in 0..steps {
        next[inner.clone()].par_chunks_exact_mut(n).enumerate().for_each(|(i, next)| {
            let [above, here, below] = [i, i + 1, i + 2].map(|row| &u[row * n..][..n]);
            for j in 1..n - 1 {
                next[j] = 0.2 * (here[j] + above[j] + below[j] + here[j - 1] + here[j + 1]);
            }
        });
        let rows = u[inner.clone()].par_chunks_exact_mut(n).zip(next[inner.clone()].par_chunks_exact(n));
        rows.for_each(|(u, next)| u[1..n - 1].copy_from_slice(&next[1..n - 1]));
    }
}

pub fn histogram(pixel: &[u8], bins: &mut [i32]) {
    let count = |part: &[u8]| {
        let mut own = [0; 256];
        part.iter().for_each(|&value| own[value as usize] += 1);
        own
    };
    for own in pixel.par_chunks(1 << 18).map(count).collect::<Vec<_>>() {
        bins.iter_mut().zip(own).for_each(|(bin, own)| *bin += own);
    }
}

pub fn mandelbrot(h: usize, w: usize, limit: i32, count: &mut [i32]) {
    count.par_chunks_exact_mut(w).enumerate().for_each(|(row, count)| {
        for col in 0..w {
            let (cr, ci) = (-2.0 + 3.0 * col as f32 / w as f32, -1.0 + 2.0 * row as f32 / h as f32);
            let (mut zr, mut zi, mut k) = (0.0, 0.0, 0);
            while k < limit && zr * zr + zi * zi <= 4.0 {
                (zr, zi) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci);
                k += 1;
            }
            count[col] = k;
        }
    });
}

pub fn matmul(n: usize, m: usize, p: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c[..n * m].par_chunks_exact_mut(m).enumerate().for_each(|(i, c)| {
        for j in 0..m {
            let mut sum = 0.0;
            for k in 0..p {
                sum += a[i * p + k] * b[k * m + j];
            }
            c[j] = sum;
        }
    });
}

pub fn nbody(body: &[[f32; 4]], accel: &mut [[f32; 3]]) {
    body.par_iter().zip(accel).for_each(|(own, accel)| {
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for other in body {
            let (dx, dy, dz) = (other[0] - own[0], other[1] - own[1], other[2] - own[2]);
            let r2 = dx * dx + dy * dy + dz * dz + 0.01;
            let pull = other[3] / (r2 * r2.sqrt());
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        *accel = [ax, ay, az];
    });
}

pub fn nearest(d: usize, point: &[f32], centre: &[f32], label: &mut [i32]) {
    point.par_chunks_exact(d).zip(label).for_each(|(point, label)| {
        let mut best = f32::MAX;
        for (c, centre) in centre.chunks_exact(d).enumerate() {
            let dist: f32 = point.iter().zip(centre).map(|(a, b)| (a - b) * (a - b)).sum();
            if dist < best {
                best = dist;
                *label = c as i32;
            }
        }
    });
}

pub fn options(rate: f32, vol: f32, spot: &[f32], strike: &[f32], years: &[f32], call: &mut [f32]) {
    (call, spot, strike, years).into_par_iter().for_each(|(call, spot, strike, years)| {
        let spread = vol * years.sqrt();
        let d1 = ((spot / strike).ln() + (rate + 0.5 * vol * vol) * years) / spread;
        *call = spot * normal_cdf(d1) - strike * (-rate * years).exp() * normal_cdf(d1 - spread);
    });
}

pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    y.par_iter_mut().zip(x).for_each(|(y, x)| *y += a * x);
}

pub fn sobel(h: usize, w: usize, src: &[u8], dst: &mut [u8]) {
    let s = |at: usize| src[at] as i32;
    dst[..(h - 1) * w].par_chunks_exact_mut(w).enumerate().skip(1).for_each(|(y, dst)| {
        for x in 1..w - 1 {
            let at = y * w + x;
            let gx = s(at - w + 1) + 2 * s(at + 1) + s(at + w + 1) - s(at - w - 1) - 2 * s(at - 1) - s(at + w - 1);
            let gy = s(at + w - 1) + 2 * s(at + w) + s(at + w + 1) - s(at - w - 1) - 2 * s(at - w) - s(at - w + 1);
            dst[x] = ((gx * gx + gy * gy) as f32).sqrt() as u8;
        }
    });
}

pub fn softmax(cols: usize, x: &[f32], y: &mut [f32]) {
    x.par_chunks_exact(cols).zip(y.par_chunks_exact_mut(cols)).for_each(|(x, y)| {
        let (mut top, mut total) = (x[0], 0.0);
        for &value in x {
            if value > top {
                top = value;
            }
        }
        for (y, x) in y.iter_mut().zip(x) {
            *y = (x - top).exp();
            total += *y;
        }
        for y in y {
            *y /= total;
        }
    });
}

pub fn spmv(start: &[u32], column: &[u32], value: &[f32], x: &[f32], y: &mut [f32]) {
    y.par_iter_mut().enumerate().for_each(|(r, y)| {
        let mut sum = 0.0;
        for e in start[r] as usize..start[r + 1] as usize {
            sum += value[e] * x[column[e] as usize];
        }
        *y = sum;
    });
}

pub fn transpose(n: usize, m: usize, a: &[f32], t: &mut [f32]) {
    t.par_chunks_exact_mut(n).enumerate().for_each(|(j, t)| {
        for i in 0..n {
            t[i] = a[i * m + j];
        }
    });
}
