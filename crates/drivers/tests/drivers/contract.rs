//! What every driver must do.

use loopcast_codegen::gpu::Dialect;
use loopcast_drivers::{Argument, Driver, Fault, Kernel, LANES, Memory, Signal};
use loopcast_ir::MathMode;

/// Adds `word + wide` to each of an array's numbers.
pub fn adder(driver: &dyn Driver) -> Box<dyn Kernel> {
    let source = match driver.description().profile.dialect {
        Dialect::OpenCl => {
            "kernel void add(global uint *a, uint word, ulong wide) {
                a[get_global_id(1) * get_global_size(0) + get_global_id(0)] += word + (wide >> 32);
            }"
        }
        Dialect::Cuda => {
            "extern \"C\" __global__ void add(unsigned *a, unsigned word, unsigned long long wide) {
                a[(blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x] += word + (wide >> 32);
            }"
        }
    };
    let code = driver.compile(source, MathMode::Exact).unwrap();
    let names = ["add".to_owned()];
    // The second is loaded as code from the cache would be.
    drop(driver.load(&code, MathMode::Exact, &names).unwrap());
    driver.load(&code, MathMode::Exact, &names).unwrap().remove(0)
}

/// Adds `amount + 1` to the first 1024 numbers.
pub fn add(driver: &dyn Driver, adder: &dyn Kernel, to: &dyn Memory, amount: u32) -> Result<Box<dyn Signal>, Fault> {
    add_in(0, driver, adder, to, amount)
}

fn add_in(
    lane: usize,
    driver: &dyn Driver,
    adder: &dyn Kernel,
    to: &dyn Memory,
    amount: u32,
) -> Result<Box<dyn Signal>, Fault> {
    let arguments = [Argument::Memory(to), Argument::Word(amount), Argument::Long(1 << 32)];
    // SAFETY: every caller gives a page or more.
    unsafe { driver.launch(lane, adder, [8, 2, 1], [64, 1, 1], &arguments) }
}

pub fn filled(driver: &dyn Driver, number: u32) -> Box<dyn Memory> {
    let memory = driver.allocate(4096).unwrap();
    driver.upload(&*memory, 0, &number.to_ne_bytes().repeat(1024)).unwrap();
    memory
}

pub fn numbers(driver: &dyn Driver, memory: &dyn Memory) -> Vec<u32> {
    let mut bytes = [0; 4096];
    driver.download(memory, 0, &mut bytes).unwrap();
    bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect()
}

pub fn keeps_the_contract(driver: &dyn Driver) {
    driver.start_timing().unwrap();
    let adder = adder(driver);
    the_queue_runs_in_order(driver, &*adder);
    threads_share_a_kernel(driver, &*adder);
    transfers_keep_to_their_ranges(driver);
    bad_requests_do_no_harm(driver, &*adder);
    if driver.description().shares_memory {
        shared_memory_goes_back_and_forth(driver, &*adder);
    }
}

fn the_queue_runs_in_order(driver: &dyn Driver, adder: &dyn Kernel) {
    let (first, second) = (filled(driver, 5), filled(driver, 0));
    add(driver, adder, &*first, 9).unwrap();
    driver.copy((&*first, 8), (&*second, 4), 8).unwrap();
    let last = add(driver, adder, &*second, 99).unwrap();
    while !last.has_ended().unwrap() {
        std::thread::yield_now();
    }
    assert_eq!(numbers(driver, &*second)[..4], [100, 115, 115, 100]);
    let (start, end) = last.times().unwrap();
    assert!(start <= end);
}

fn threads_share_a_kernel(driver: &dyn Driver, adder: &dyn Kernel) {
    std::thread::scope(|scope| {
        for amount in 0..2 * LANES as u32 {
            scope.spawn(move || {
                let memory = filled(driver, 0);
                for round in 1..=10 {
                    let end = add_in(amount as usize % LANES, driver, adder, &*memory, amount).unwrap();
                    end.wait().unwrap();
                    assert!(end.times().is_some());
                    assert_eq!(numbers(driver, &*memory), [round * (amount + 1); 1024]);
                }
            });
        }
    });
}

fn transfers_keep_to_their_ranges(driver: &dyn Driver) {
    let size = (21 << 20) + 3;
    let memory = driver.allocate(size as u64 + 2).unwrap();
    let data: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
    driver.upload(&*memory, 0, &[255]).unwrap();
    driver.upload(&*memory, size as u64 + 1, &[254]).unwrap();
    driver.upload(&*memory, 1, &data).unwrap();
    driver.upload(&*memory, 1, &[]).unwrap();
    driver.download(&*memory, 1, &mut []).unwrap();
    let mut back = vec![0; size + 2];
    driver.download(&*memory, 0, &mut back).unwrap();
    assert!(back == [&[255], &data[..], &[254]].concat());
    driver.download(&*memory, 7, &mut back[..size - 6]).unwrap();
    assert!(back[..size - 6] == data[6..]);
}

fn bad_requests_do_no_harm(driver: &dyn Driver, adder: &dyn Kernel) {
    let is_refused = |fault| matches!(fault, Some(Fault::Refused(_)));
    let memory = filled(driver, 1);
    assert!(matches!(driver.allocate(u64::MAX).err(), Some(Fault::OutOfMemory(_))));
    assert!(is_refused(driver.upload(&*memory, 4095, &[0; 2]).err()));
    assert!(is_refused(driver.download(&*memory, u64::MAX, &mut [0]).err()));
    assert!(is_refused(driver.copy((&*memory, 4000), (&*filled(driver, 0), 0), 100).err()));
    assert!(is_refused(driver.load(b"nonsense", MathMode::Exact, &["add".into()]).err()));
    let Err(Fault::Build(log)) = driver.compile("\nint x = undeclared_name;", MathMode::Fast) else { panic!() };
    assert!(log.contains("undeclared_name"), "{log}");
    add(driver, adder, &*memory, 1).unwrap().wait().unwrap();
    assert_eq!(numbers(driver, &*memory), [3; 1024]);
}

fn shared_memory_goes_back_and_forth(driver: &dyn Driver, adder: &dyn Kernel) {
    #[repr(align(4096))]
    struct Page([u32; 1024]);
    let mut page = Box::new(Page([1; 1024]));
    let start = page.0.as_mut_ptr();
    // SAFETY: the page outlives the allocation.
    let shared = unsafe { driver.share(start.cast(), 4096) }.unwrap().unwrap();
    for round in 1..=3 {
        add_in(round as usize - 1, driver, adder, &*shared, 9).unwrap().wait().unwrap();
        driver.reclaim(&*shared).unwrap();
        // SAFETY: the host has the page.
        assert_eq!(unsafe { start.add(1023).replace(100 * round) }, if round == 1 { 11 } else { 100 * round - 90 });
        driver.lend(&*shared).unwrap();
    }
    driver.reclaim(&*shared).unwrap();
    drop(shared);
    assert_eq!(page.0[0], 31);
}
