//! Random calls, reads and writes on overlapping parts of buffers, over devices of every sort, against the CPU alone.

use std::sync::Arc;

use loopcast::internal::runtime_with_drivers;
use loopcast::{Argument, Buffer, Fence, Options};
use loopcast_drivers::Driver;

use crate::{buffer, cache, function, pocl};

const LENGTH: usize = 40_000;
const STEPS: usize = 1000;

#[test]
fn every_use_sees_what_the_calls_in_order_would_have_left() {
    let drivers = [pocl(), pocl().like_a_gpu(), pocl().like_a_gpu().with_memory(150_000)];
    let drivers = drivers.map(|driver| Arc::new(driver) as Arc<dyn Driver>).to_vec();
    let runtime = runtime_with_drivers(Options::default(), cache(), drivers);
    let lists = ["cpu,opencl:0", "opencl:1,opencl:0", "opencl:2=1,cpu=1,opencl:1=2"];
    let names = ["cpu", "opencl:0", "opencl:1", "opencl:2"].into_iter().chain(lists);
    let devices: Vec<_> = names.map(|name| runtime.device(name).unwrap()).collect();
    let functions = ["copy", "smooth", "odd_ones", "mixed", "staged", "on_heap"].map(function);
    let [mut tested, mut model] = [(); 2].map(|()| [1, 2, 3].map(|seed| buffer(LENGTH, seed)));
    let (mut random, mut results): (_, Vec<(Fence, _)>) = (fastrand::Rng::with_seed(1), Vec::new());
    for step in 0..STEPS {
        let (which, at) = (random.usize(..3), random.usize(..LENGTH));
        match random.u8(..20) {
            0 => assert!(tested[which].read().unwrap() == model[which].read().unwrap(), "step {step}"),
            1 => [&mut tested, &mut model].into_iter().for_each(|side| side[which].write().unwrap()[at] = at as u32),
            _ => {}
        }
        // Few sizes, since each may have kernels of its own.
        let (function, count) = (&functions[random.usize(..functions.len())], [1000, 30_000][random.usize(..2)]);
        let arrays = if function.name() == "on_heap" { 1 } else { 2 };
        let parts: Vec<_> =
            (0..arrays).map(|_| (random.usize(..3), 32 * random.usize(..=(LENGTH - count) / 32))).collect();
        fn arguments<'a>(side: &'a [Buffer<u32>; 3], parts: &[(usize, usize)], count: usize) -> Vec<Argument<'a>> {
            [count.into()]
                .into_iter()
                .chain(parts.iter().map(|&(which, at)| side[which].part(at..at + count)))
                .collect()
        }
        let expected = function.call(&devices[0], &arguments(&model, &parts, count)).unwrap().result;
        let device = &devices[random.usize(..devices.len())];
        // Urgent launches take the device's other queues.
        let device = &if random.u8(..4) == 0 { device.urgent() } else { device.clone() };
        results.push((function.enqueue(device, &arguments(&tested, &parts, count), &[]).unwrap(), expected));
    }
    let mut launches = Vec::new();
    for (step, (fence, expected)) in results.into_iter().enumerate() {
        let outcome = fence.wait().unwrap();
        assert_eq!(outcome.result, expected, "step {step}");
        launches.extend(outcome.launches);
    }
    assert!(tested.iter().zip(&model).all(|(tested, model)| tested.to_vec().unwrap() == model.to_vec().unwrap()));
    for device in &devices[1..4] {
        assert!(launches.iter().filter(|launch| launch.device == device.name()).count() > STEPS / 8, "{device:?}");
    }
}
