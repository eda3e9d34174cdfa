//! Measures how launches are shared among devices, and devices among launches. It prints JSON for `scheduling.py`.

mod cores;
mod pairs;
mod sharing;

use std::error::Error;
use std::time::Instant;

use loopcast::{Function, Math, Source};

type Outcome<T = serde_json::Value> = Result<T, Box<dyn Error>>;

fn compiled(text: &str, name: &str, math: Math) -> Outcome<Function> {
    // SAFETY: the benchmarks' functions are nothing but loops over their arrays.
    Ok(unsafe { Source::from_text(text)?.compile(name, math) }?)
}

fn seconds<T>(work: impl FnOnce() -> loopcast::Result<T>) -> Outcome<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Outcome<()> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let result = match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["slowed"] => sharing::slowed(),
        ["uneven"] => sharing::uneven(),
        ["useless", list] => sharing::useless(list),
        ["tasks"] => sharing::tasks(),
        ["pairs", device, rounds] => pairs::all(device, rounds.parse()?),
        ["once", device, kernel, size] => pairs::once(device, kernel, size.parse()?),
        _ => Err("give slowed, uneven, useless LIST, tasks, pairs DEVICE ROUNDS or once DEVICE KERNEL SIZE".into()),
    };
    println!("{}", result?);
    Ok(())
}
