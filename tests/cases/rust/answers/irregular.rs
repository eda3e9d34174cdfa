use crate::data::*;

pub fn run() {
    let (x, mut y) = (floats(N), floats(2 * N));
    let (mixed, same, next) = (shuffled(N), each(N, |i| i), each(N, |i| i + 1));
    for to in [&mixed, &below(N, 1000), &each(N, |i| mixed[i % (N - 1)])] {
        show!(scatter(to, &x, &mut y), y);
    }
    for (to, from) in [(&mixed, &each(N, |i| 2 * N - 1 - mixed[i])), (&next, &same), (&same, &next), (&mixed, &mixed)] {
        show!(shift(to, from, &mut y), y);
    }
    for mut link in [below(N, N), same] {
        show!(jump(&mut link), link);
    }
    show!(deposit(&below(N, 5000), &x, &mut y), y);
}

// runs: on the CPU
#[loopcast::kernel]
fn scatter(to: &[usize], x: &[f32], y: &mut [f32]) {
    for (&to, x) in to.iter().zip(x) {
        y[to] = x * x;
    }
}

// runs: on the CPU
#[loopcast::kernel]
fn shift(to: &[usize], from: &[usize], a: &mut [f32]) {
    for i in 0..to.len() {
        a[to[i]] = 0.5 * a[from[i]] + 1.0;
    }
}

// runs: on the CPU
#[loopcast::kernel]
fn jump(link: &mut [usize]) {
    for i in 0..link.len() {
        link[i] = link[link[i]];
    }
}

// runs: on the CPU
#[loopcast::kernel]
fn deposit(cell: &[usize], mass: &[f32], grid: &mut [f32]) {
    for i in 0..cell.len() {
        grid[cell[i]] += mass[i];
    }
}
