//! Measures a Julia set.

use loopcast::{Buffer, Runtime};

const SIDE: usize = 800;
const LIMIT: u32 = 200;

#[loopcast::kernel]
fn julia(cr: f32, ci: f32, steps: &mut [u32]) {
    for (y, row) in steps.chunks_exact_mut(SIDE).enumerate() {
        for (x, steps) in row.iter_mut().enumerate() {
            let (mut r, mut i) = (3.0 * x as f32 / SIDE as f32 - 1.5, 3.0 * y as f32 / SIDE as f32 - 1.5);
            let mut count = 0;
            while count < LIMIT && r * r + i * i <= 4.0 {
                (r, i) = (r * r - i * i + cr, 2.0 * r * i + ci);
                count += 1;
            }
            *steps = count;
        }
    }
}

fn main() -> loopcast::Result<()> {
    let mut steps = vec![0; SIDE * SIDE];
    julia(-0.8, 0.156, &mut steps);
    println!("{} points stay", steps.iter().filter(|&&it| it == LIMIT).count());

    let device = Runtime::new()?.default_device()?;
    let mut buffer = Buffer::zeros(SIDE * SIDE)?;
    julia::enqueue(&device, -0.8, 0.156, &buffer)?;
    assert_eq!(buffer.read()?, steps);
    Ok(())
}
