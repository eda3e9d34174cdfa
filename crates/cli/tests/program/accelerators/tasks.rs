//! An accelerator's tasks, beside those of the CPU.

use loopcast::{Buffer, Function, Math, Source};
use serde_json::Value;

use super::{Running, number_at, wait_until};
use crate::Folder;

#[test]
fn a_chain_of_tasks_is_all_in_the_queue_before_its_first_has_run() {
    let folder = Folder::with("");
    let emulator = Running::emulator(&folder, "");
    let device = emulator.runtime(120.0, |options| options.strict = true).device("almaif").unwrap();
    let [add, multiply, count] =
        ["pocl.add.i32", "pocl.mul.i32", "pocl.countred"].map(|name| Function::builtin(name, Math::Exact).unwrap());
    let (x, [sum, product, red]) =
        (Buffer::from_slice(&[3, 8, 9]).unwrap(), [3, 3, 1].map(|n| Buffer::<i32>::zeros(n).unwrap()));
    emulator.signal(libc::SIGSTOP);
    let first = add.enqueue(&device, &[3.into(), (&x).into(), (&x).into(), (&sum).into()], &[]).unwrap();
    multiply.enqueue(&device, &[3.into(), (&sum).into(), (&x).into(), (&product).into()], &[&first]).unwrap();
    let last = count.enqueue(&device, &[3.into(), (&product).into(), (&red).into()], &[]).unwrap();
    let get = |offset: u64, bytes| number_at(&folder, "device", 0x400 + offset, bytes);
    wait_until(|| get(40, 4) == 5);
    assert_eq!([1, 2, 3, 4, 5].map(|slot| get(64 * slot, 2)), [0x0104, 0x0108, 0x0104, 0x0108, 0x0104]);
    assert!(get(48, 4) == 0 && !first.is_reached());

    // Nothing here touches the runtime until the device is done.
    emulator.signal(libc::SIGCONT);
    wait_until(|| get(48, 4) == 5);
    assert!(last.is_reached());
    assert_eq!((product.to_vec().unwrap(), red.to_vec().unwrap()), (vec![18, 128, 162], vec![2]));
}

#[test]
fn a_pipeline_overlaps_the_cpu_s_tasks_with_the_accelerator_s() {
    const LENGTH: usize = 1 << 20;
    let source = "void make(int n, unsigned seed, unsigned x[n]) {
        for (int i = 0; i < n; i++) { unsigned v = seed + i; for (int k = 0; k < 40; k++) v = v * 5 + (v >> 9); x[i] = v; }
      }
      void square(int n, const unsigned x[n], unsigned y[n]) { for (int i = 0; i < n; i++) y[i] = x[i] * x[i]; }
      unsigned total(int n, const unsigned y[n]) { unsigned sum = 0; for (int i = 0; i < n; i++) sum += y[i] ^ i; return sum; }";
    let (folder, source) = (Folder::with(""), Source::from_text(source).unwrap());
    // SAFETY: all are loops over their arrays.
    let [make, square, total] =
        ["make", "square", "total"].map(|name| unsafe { source.compile(name, Math::Exact) }.unwrap());
    let emulator = Running::emulator(&folder, "2");
    let runtime = emulator.runtime(120.0, |options| (options.strict, options.trace) = (true, true));
    let [cpu, accelerator] = ["cpu", "almaif"].map(|name| runtime.device(name).unwrap());
    let totals = |middle| {
        let block = |seed: u32| {
            let [x, y] = [(); 2].map(|()| Buffer::<u32>::zeros(LENGTH).unwrap());
            make.enqueue(&cpu, &[LENGTH.into(), seed.into(), (&x).into()], &[]).unwrap();
            square.enqueue(middle, &[LENGTH.into(), (&x).into(), (&y).into()], &[]).unwrap();
            total.enqueue(&cpu, &[LENGTH.into(), (&y).into()], &[]).unwrap()
        };
        Vec::from_iter(Vec::from_iter((0..24).map(block)).iter().map(|fence| fence.wait().unwrap().result))
    };
    assert_eq!(totals(&accelerator), totals(&cpu));

    let mut trace = Vec::new();
    runtime.write_trace(&mut trace).unwrap();
    let trace: Value = serde_json::from_slice(&trace).unwrap();
    let spans = |category: &str| {
        let events = trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["cat"] == category);
        Vec::from_iter(
            events.map(|it| (it["ts"].as_f64().unwrap(), it["ts"].as_f64().unwrap() + it["dur"].as_f64().unwrap())),
        )
    };
    let (kernels, on_cpu) = (spans("kernel"), spans("cpu"));
    let overlapped =
        kernels.iter().filter(|(start, end)| on_cpu.iter().any(|other| other.0.max(*start) < other.1.min(*end)));
    assert!(kernels.len() == 24 && overlapped.count() >= 12, "{kernels:?}\n{on_cpu:?}");
}
