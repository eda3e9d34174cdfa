//! The core loops, as they are written for one thread. The tests read the `runs:` lines.

// runs: anywhere
#[loopcast::kernel]
pub fn biquads(frames: usize, channels: usize, k: &[[f32; 5]], input: &[f32], out: &mut [f32]) {
    for c in 0..channels {
        let (mut z1, mut z2) = (0.0, 0.0);
        for t in 0..frames {
            let x = input[t * channels + c];
            let y = k[c][0] * x + z1;
            z1 = k[c][1] * x - k[c][3] * y + z2;
            z2 = k[c][2] * x - k[c][4] * y;
            out[t * channels + c] = y;
        }
    }
}

const WEIGHT: [i32; 5] = [1, 4, 6, 4, 1];

// runs: anywhere
#[loopcast::kernel]
pub fn blur(h: usize, w: usize, input: &[[u8; 3]], out: &mut [[u8; 3]]) {
    for y in 0..h {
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
                out[y * w + x][c] = ((sum + 128) >> 8) as u8;
            }
        }
    }
}

// runs: in order
#[loopcast::kernel]
pub fn distance(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(a, b)| (a - b) * (a - b)).sum()
}

// runs: anywhere
#[loopcast::kernel]
pub fn fir(x: &[f32], h: &[f32], y: &mut [f32]) {
    for (i, y) in y.iter_mut().enumerate() {
        let mut sum = 0.0;
        for k in 0..h.len().min(i + 1) {
            sum += h[k] * x[i - k];
        }
        *y = sum;
    }
}

// runs: anywhere
#[loopcast::kernel]
pub fn heat(steps: usize, n: usize, u: &mut [f32], next: &mut [f32]) {
    for _ in 0..steps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let at = i * n + j;
                next[at] = 0.2 * (u[at] + u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
            }
        }
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                u[i * n + j] = next[i * n + j];
            }
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
pub fn histogram(pixel: &[u8], bins: &mut [i32]) {
    for &value in pixel {
        bins[value as usize] += 1;
    }
}

// runs: anywhere
#[loopcast::kernel]
pub fn mandelbrot(h: usize, w: usize, limit: i32, count: &mut [i32]) {
    for row in 0..h {
        for col in 0..w {
            let (cr, ci) = (-2.0 + 3.0 * col as f32 / w as f32, -1.0 + 2.0 * row as f32 / h as f32);
            let (mut zr, mut zi, mut k) = (0.0, 0.0, 0);
            while k < limit && zr * zr + zi * zi <= 4.0 {
                (zr, zi) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci);
                k += 1;
            }
            count[row * w + col] = k;
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
pub fn matmul(n: usize, m: usize, p: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..m {
            let mut sum = 0.0;
            for k in 0..p {
                sum += a[i * p + k] * b[k * m + j];
            }
            c[i * m + j] = sum;
        }
    }
}

// runs: anywhere
#[loopcast::kernel]
pub fn nbody(body: &[[f32; 4]], accel: &mut [[f32; 3]]) {
    for (own, accel) in body.iter().zip(accel) {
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
    }
}

// runs: anywhere
#[loopcast::kernel]
pub fn nearest(d: usize, point: &[f32], centre: &[f32], label: &mut [i32]) {
    for (point, label) in point.chunks_exact(d).zip(label) {
        let mut best = f32::MAX;
        for (c, centre) in centre.chunks_exact(d).enumerate() {
            let dist: f32 = point.iter().zip(centre).map(|(a, b)| (a - b) * (a - b)).sum();
            if dist < best {
                best = dist;
                *label = c as i32;
            }
        }
    }
}

/// Rust has no stable `erf`, so this is formula 26.2.17 of Abramowitz and Stegun.
pub fn normal_cdf(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.231_641_9 * x.abs());
    let series = t * (0.319_381_53 + t * (-0.356_563_78 + t * (1.781_477_9 + t * (-1.821_255_9 + t * 1.330_274_5))));
    let tail = 0.398_942_3 * (-0.5 * x * x).exp() * series;
    if x < 0.0 { tail } else { 1.0 - tail }
}

// runs: on the CPU
#[loopcast::kernel]
pub fn options(rate: f32, vol: f32, spot: &[f32], strike: &[f32], years: &[f32], call: &mut [f32]) {
    for i in 0..call.len() {
        let spread = vol * years[i].sqrt();
        let d1 = ((spot[i] / strike[i]).ln() + (rate + 0.5 * vol * vol) * years[i]) / spread;
        call[i] = spot[i] * normal_cdf(d1) - strike[i] * (-rate * years[i]).exp() * normal_cdf(d1 - spread);
    }
}

// runs: anywhere
#[loopcast::kernel]
pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += a * x;
    }
}

// runs: anywhere
#[loopcast::kernel]
pub fn sobel(h: usize, w: usize, src: &[u8], dst: &mut [u8]) {
    let s = |at: usize| src[at] as i32;
    for y in 1..h - 1 {
        for x in 1..w - 1 {
            let at = y * w + x;
            let gx = s(at - w + 1) + 2 * s(at + 1) + s(at + w + 1) - s(at - w - 1) - 2 * s(at - 1) - s(at + w - 1);
            let gy = s(at + w - 1) + 2 * s(at + w) + s(at + w + 1) - s(at - w - 1) - 2 * s(at - w) - s(at - w + 1);
            dst[at] = ((gx * gx + gy * gy) as f32).sqrt() as u8;
        }
    }
}

// runs: on the CPU
#[loopcast::kernel]
pub fn softmax(cols: usize, x: &[f32], y: &mut [f32]) {
    for (x, y) in x.chunks_exact(cols).zip(y.chunks_exact_mut(cols)) {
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
    }
}

// runs: anywhere
#[loopcast::kernel]
pub fn spmv(start: &[u32], column: &[u32], value: &[f32], x: &[f32], y: &mut [f32]) {
    for (r, y) in y.iter_mut().enumerate() {
        let mut sum = 0.0;
        for e in start[r] as usize..start[r + 1] as usize {
            sum += value[e] * x[column[e] as usize];
        }
        *y = sum;
    }
}

// runs: anywhere
#[loopcast::kernel]
pub fn transpose(n: usize, m: usize, a: &[f32], t: &mut [f32]) {
    for i in 0..n {
        for j in 0..m {
            t[j * n + i] = a[i * m + j];
        }
    }
}
