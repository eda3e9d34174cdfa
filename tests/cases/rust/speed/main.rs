//! The loops of the benchmark, at small and odd sizes.

#![expect(clippy::needless_range_loop, reason = "they follow the C loops")]

#[path = "../data.rs"]
mod data;
#[path = "../../../../benches/rust/src/kernels.rs"]
mod kernels;

use data::*;
use kernels::*;

fn main() {
    let (h, w) = (67, 131);
    let (x, mut y, mut out, mut counts) = (floats(N), floats(N), vec![0.0; N], vec![0; N]);
    let (pixels, mut image) = (bytes(3 * h * w), vec![0; 3 * h * w]);
    let wide = |x: &[f32]| each(N, |i| f64::from(x[i]));
    show!(biquads(w, h, spread(5 * h, -0.4, 0.4).as_chunks().0, &x, &mut out), out);
    show!(blur(h, w, pixels.as_chunks().0, image.as_chunks_mut().0), image);
    show!(distance(&wide(&x), &wide(&y)));
    show!(fir(&x, &floats(31), &mut out), out);
    show!(heat(3, w, &mut y, &mut out), y, out);
    show!(histogram(&pixels, &mut counts), counts);
    show!(mandelbrot(h, w, 100, &mut counts), counts);
    show!(matmul(h, w, 45, &x, &y, &mut out), out);
    show!(nbody(x[..4 * 301].as_chunks().0, out.as_chunks_mut().0), out);
    show!(nearest(12, &x, &y[..17 * 12], &mut counts), counts);
    show!(options(0.02, 0.3, &spread(N, 5.0, 30.0), &spread(N, 1.0, 100.0), &spread(N, 0.25, 10.0), &mut out), out);
    show!(saxpy(2.5, &x, &mut y), y);
    show!(sobel(h, w, &pixels, &mut image), image);
    show!(softmax(w, &x, &mut out), out);
    let (start, column) = (each(1001, |r| (r * r / 60) as u32), each(N, |_| random() as u32 % N as u32));
    show!(spmv(&start, &column, &x, &y, &mut out[..1000]), out);
    show!(transpose(h, w, &x, &mut out), out);
}
