//! `auto`: whether a launch gains from a device, alone or beside the CPU.
//!
//! Moving data is paid once and may be repaid by many launches, but nothing says how many will come. So a launch that
//! would not repay the move by itself stays on the CPU until it has lost as much there as the move costs.

use crate::device::Calibration;

/// A guess at a core's clock, until a launch has been timed.
const CPU_CYCLES_PER_SECOND: f64 = 3e9;

/// Sharing a launch costs about this, and must save a tenth besides.
pub const SHARING_SECONDS: f64 = 3e-4;
const SHARED_AT_MOST: f64 = 0.9;

/// The size of one start of a launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// As the CPU's code would run it, on one thread.
    pub cpu_cycles: f64,
    /// As plain scalar code.
    pub scalar_cycles: f64,
    /// About how many work-items it has.
    pub items: f64,
    pub touched_bytes: f64,
    /// What would cross if the device ran it, with its results' way home; and if the CPU did.
    pub bytes_if_device: f64,
    pub bytes_if_cpu: f64,
    /// How many devices could share it with the CPU; 0 if it cannot be divided.
    pub sharers: usize,
}

/// Where a launch goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Cpu,
    Device,
    All,
}

/// What is known of one launch.
#[derive(Debug, Default)]
pub struct History {
    /// Measured seconds for each of `cpu_cycles`.
    cpu_pace: Option<f64>,
    device_pace: Option<f64>,
    device_runs: u64,
    /// The seconds that staying on the CPU has cost since the last move.
    regret: f64,
    /// The seconds that the device has saved, less all moves.
    profit: f64,
    /// Moves in a row that were not repaid. Each doubles the wait for the next.
    bad_moves: i32,
}

pub fn guessed_cpu_seconds(cycles: f64, threads: usize) -> f64 {
    cycles / CPU_CYCLES_PER_SECOND / threads as f64
}

fn blend(pace: &mut Option<f64>, seconds: f64, cycles: f64) {
    let new = seconds / cycles.max(1.0);
    *pace = Some(pace.map_or(new, |old| (old + new) / 2.0));
}

impl History {
    /// Decides, and expects to be obeyed.
    pub fn place(&mut self, demand: &Demand, device: &Calibration, is_open: bool, threads: usize) -> Place {
        let cycles = demand.cpu_cycles;
        let on_cpu = self.cpu_pace.map_or(guessed_cpu_seconds(cycles, threads), |pace| pace * cycles);
        let modelled = || {
            let busy = (demand.items / device.busy_items).clamp(1e-9, 1.0);
            let computing = demand.scalar_cycles / (device.cycles_per_second * busy);
            computing.max(demand.touched_bytes / device.memory_bytes_per_second)
        };
        let on_device = device.latency_seconds + self.device_pace.map_or_else(modelled, |pace| pace * cycles);
        let moving = |bytes: f64| {
            if bytes > 0.0 { device.latency_seconds + bytes / device.transfer_bytes_per_second } else { 0.0 }
        };
        let opening = if is_open { 0.0 } else { device.opening_seconds };
        let building = if self.device_runs > 0 { 0.0 } else { device.build_seconds };
        let toll = opening + building + moving(demand.bytes_if_device) - moving(demand.bytes_if_cpu);

        let shared = SHARING_SECONDS + 1.0 / (1.0 / on_cpu + demand.sharers as f64 / on_device);
        let (place, seconds) = match shared < SHARED_AT_MOST * on_cpu.min(on_device) {
            true => (Place::All, shared),
            false => (Place::Device, on_device),
        };
        let gain = on_cpu - seconds;
        if gain < toll {
            self.regret += gain.max(0.0);
            if gain <= 0.0 || self.regret < toll * 2_f64.powi(self.bad_moves) {
                return Place::Cpu;
            }
            self.bad_moves += 1;
        }
        self.regret = 0.0;
        self.profit += gain - toll;
        if self.profit >= 0.0 {
            self.bad_moves = 0;
        }
        self.device_runs += 1;
        place
    }

    /// Whether the run that was just chosen should be waited for and timed. The first builds the kernel.
    pub fn wants_timing(&self) -> bool {
        self.device_runs > 1 && self.device_runs.is_power_of_two()
    }

    pub fn ran_on_cpu(&mut self, seconds: f64, cycles: f64) {
        blend(&mut self.cpu_pace, seconds, cycles);
    }

    pub fn ran_on_device(&mut self, seconds: f64, cycles: f64, device: &Calibration) {
        blend(&mut self.device_pace, (seconds - device.latency_seconds).max(0.0), cycles);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CARD: Calibration = Calibration {
        opening_seconds: 0.2,
        build_seconds: 0.05,
        latency_seconds: 1e-5,
        transfer_bytes_per_second: 1e10,
        memory_bytes_per_second: 1e12,
        cycles_per_second: 5e12,
        busy_items: 3e4,
    };

    /// 10 ms on one core, over 400 MB.
    const SWEEP: Demand = Demand {
        cpu_cycles: 3e7,
        scalar_cycles: 3e8,
        items: 1e8,
        touched_bytes: 4e8,
        bytes_if_device: 8e8,
        bytes_if_cpu: 0.0,
        sharers: 0,
    };

    /// Which of so many steps go to the device. If the host touches the data between them, it must cross each time.
    fn steps_on_device(count: usize, host_touches: bool) -> Vec<usize> {
        let (mut history, mut chosen) = (History::default(), Vec::new());
        for step in 0..count {
            let is_there = !host_touches && chosen.last().is_some_and(|last| last + 1 == step);
            let demand = if is_there { Demand { bytes_if_device: 0.0, bytes_if_cpu: 4e8, ..SWEEP } } else { SWEEP };
            let is_open = !chosen.is_empty();
            chosen.extend((history.place(&demand, &CARD, is_open, 1) == Place::Device).then_some(step));
        }
        chosen
    }

    #[test]
    fn heavy_work_moves_at_once_unless_it_is_too_narrow() {
        let heavy = Demand { cpu_cycles: 3e10, scalar_cycles: 3e11, ..SWEEP };
        assert_eq!(History::default().place(&heavy, &CARD, false, 1), Place::Device);
        assert_eq!(History::default().place(&Demand { items: 10.0, ..heavy }, &CARD, false, 1), Place::Cpu);
    }

    #[test]
    fn work_is_shared_if_each_side_has_something_to_add() {
        let place = |sharers, threads| {
            let heavy = Demand { cpu_cycles: 3e11, scalar_cycles: 3e12, sharers, ..SWEEP };
            History::default().place(&heavy, &CARD, false, threads)
        };
        assert_eq!(
            [place(1, 1), place(1, 64), place(2, 1), place(0, 64)],
            [Place::Device, Place::All, Place::All, Place::Device]
        );
    }

    #[test]
    fn a_time_loop_moves_once_it_has_lost_the_cost_of_moving_and_then_stays() {
        assert_eq!(steps_on_device(100, false), Vec::from_iter(34..100));
    }

    #[test]
    fn moves_that_are_never_repaid_grow_rare() {
        assert!(steps_on_device(10_000, true).len() <= 11);
    }

    #[test]
    fn a_measurement_overrules_the_model() {
        let (mut history, there) = (History::default(), Demand { bytes_if_device: 0.0, ..SWEEP });
        while history.place(&there, &CARD, true, 1) == Place::Cpu {}
        history.ran_on_device(1.0, there.cpu_cycles, &CARD);
        assert!((0..1000).all(|_| history.place(&there, &CARD, true, 1) == Place::Cpu));
    }
}
