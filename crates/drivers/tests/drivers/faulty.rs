//! The driver that fails on demand.

use loopcast_drivers::testing::{Faulty, Operation, Trouble, tells_of_a_fault};
use loopcast_drivers::{Driver, Fault};

use crate::contract::{self, add, adder, filled, numbers};
use crate::opencl::pocl;

#[test]
fn left_alone_it_keeps_the_contract() {
    let driver = Faulty::new(pocl());
    contract::keeps_the_contract(&driver);
    assert_eq!((driver.faults(), driver.bytes_in_use()), (0, 0));
    assert!(Operation::ALL.iter().all(|&operation| driver.calls(operation) > 0));
}

#[test]
fn memory_is_poisoned_and_runs_out() {
    let driver = Faulty::new(pocl()).with_memory(8000);
    let first = driver.allocate(4096).unwrap();
    assert_eq!(numbers(&driver, &*first), [u32::from_ne_bytes([Faulty::POISON; 4]); 1024]);
    assert!(matches!(driver.allocate(4096).err(), Some(Fault::OutOfMemory(_))));
    drop(first);
    assert!(driver.allocate(4096).is_ok());
}

#[test]
fn a_refusal_passes_and_a_loss_stays() {
    let driver = Faulty::new(pocl());
    let (adder, memory) = (adder(&driver), filled(&driver, 0));
    driver.fail(Operation::Launch, 2, Trouble::Refused);
    driver.fail(Operation::Wait, 3, Trouble::Lost);
    let step = || add(&driver, &*adder, &*memory, 0)?.wait();
    assert!(matches!([step(), step(), step()], [Ok(()), Err(Fault::Refused(_)), Ok(())]));
    assert_eq!(numbers(&driver, &*memory), [2; 1024]);
    assert!(matches!(step(), Err(Fault::Lost(_))));
    assert!(matches!(driver.download(&*memory, 0, &mut [0]), Err(Fault::Lost(_))));
    assert_eq!((driver.faults(), driver.calls(Operation::Launch), driver.bytes(Operation::Upload)), (2, 4, 4096));
}

#[test]
fn every_fault_is_recognised_in_a_note() {
    for fault in [Fault::OutOfMemory, Fault::Build, Fault::Refused, Fault::Lost] {
        assert!(tells_of_a_fault(&format!("this loop cannot run there: {}", fault("why".into()))));
    }
    assert!(!tells_of_a_fault("this loop cannot run there: it has no `double`"));
}
