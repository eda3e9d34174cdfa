//! What a sweep finds, and what follows from it. All times are in seconds.

/// A smaller lead may be noise.
const LEAD: f64 = 1.05;

pub struct Figures {
    pub function: String,
    /// The parameters that took each size in turn. With none, each series has one point.
    pub swept: Vec<String>,
    pub cpu: Series,
    pub others: Vec<Series>,
}

/// One device, at the first few of the CPU's sizes.
#[derive(Default)]
pub struct Series {
    pub id: String,
    pub name: String,
    pub software: bool,
    pub points: Vec<Point>,
    /// What cut it short, other than a limit on time or memory.
    pub failure: Option<String>,
}

/// One call at one size.
#[derive(Clone, Default)]
pub struct Point {
    pub size: u64,
    /// With the device opened and closed for it.
    pub single_shot: f64,
    /// With the device kept open. The arrays still go there and back.
    pub continuous: f64,
    pub upload: f64,
    pub compute: f64,
    pub read_back: f64,
    /// What all threads of the process use in a continuous call.
    pub cpu_time: f64,
    /// Whether any loop ran on the device.
    pub ran_there: bool,
    /// Why some did not.
    pub fallbacks: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Use {
    SingleShot,
    Continuous,
}

/// Where a device is faster than the CPU, among the sizes that were measured.
#[derive(Debug, PartialEq)]
pub enum Crossover {
    /// At none.
    None,
    /// At all.
    Always,
    /// At `from` and all larger ones, but not at `after`, which is the one before.
    Between { after: u64, from: u64 },
    /// At these, but not at the largest.
    Passing(Vec<u64>),
}

impl Use {
    pub const BOTH: [Self; 2] = [Self::Continuous, Self::SingleShot];

    pub fn name(self) -> &'static str {
        match self {
            Self::SingleShot => "single-shot",
            Self::Continuous => "continuous",
        }
    }
}

impl Point {
    pub fn time(&self, manner: Use) -> f64 {
        match manner {
            Use::SingleShot => self.single_shot,
            Use::Continuous => self.continuous,
        }
    }

    /// The parts of a single-shot call.
    pub fn parts(&self) -> [f64; 4] {
        [(self.single_shot - self.continuous).max(0.0), self.upload, self.compute, self.read_back]
    }
}

/// The names of [`Point::parts`].
pub const PARTS: [&str; 4] = ["set-up", "upload", "compute", "read-back"];

impl Series {
    /// Its id, with a warning if it is no real GPU.
    pub fn label(&self) -> String {
        format!("{}{}", self.id, if self.software { " (software, not a GPU)" } else { "" })
    }

    /// The points at which the device did some of the work.
    pub fn own_points(&self) -> impl Iterator<Item = &Point> {
        self.points.iter().filter(|point| point.ran_there)
    }

    pub fn crossover(&self, cpu: &Self, manner: Use) -> Crossover {
        let race =
            |(own, cpu): (&Point, &Point)| (own.size, own.ran_there && own.time(manner) * LEAD < cpu.time(manner));
        let wins: Vec<_> = self.points.iter().zip(&cpu.points).map(race).collect();
        let won: Vec<_> = wins.iter().filter(|(_, has_won)| *has_won).map(|(size, _)| *size).collect();
        match wins.iter().rposition(|(_, has_won)| !has_won) {
            _ if won.is_empty() => Crossover::None,
            None => Crossover::Always,
            Some(last) if last + 1 == wins.len() => Crossover::Passing(won),
            Some(last) => Crossover::Between { after: wins[last].0, from: wins[last + 1].0 },
        }
    }
}

impl Figures {
    /// Such as `h = w`.
    pub fn size_name(&self) -> String {
        self.swept.join(" = ")
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Continuous times at sizes 10, 100 and so on. Set-up takes 50 more.
    pub fn series(id: &str, times: &[f64]) -> Series {
        let set_up = if id == "cpu" { 0.0 } else { 50.0 };
        let point = |(power, &time): (u32, &f64)| Point {
            size: 10_u64.pow(power),
            single_shot: time + set_up,
            continuous: time,
            compute: time,
            cpu_time: if id == "cpu" { time } else { 1.0 },
            ran_there: true,
            ..Point::default()
        };
        Series { id: id.into(), points: (1..).zip(times).map(point).collect(), ..Series::default() }
    }

    #[test]
    fn the_crossover_is_where_a_device_gets_ahead_for_good() {
        let cpu = series("cpu", &[1.0, 10.0, 100.0, 1000.0]);
        let found = |times: &[f64], manner| series("gpu", times).crossover(&cpu, manner);
        let between = |after, from| Crossover::Between { after, from };
        assert_eq!(found(&[5.0, 6.0, 15.0, 100.0], Use::Continuous), between(10, 100));
        assert_eq!(found(&[5.0, 6.0, 15.0, 100.0], Use::SingleShot), between(100, 1000));
        assert_eq!(found(&[0.5, 20.0, 15.0, 100.0], Use::Continuous), between(100, 1000));
        assert_eq!(found(&[0.5, 5.0], Use::Continuous), Crossover::Always);
        assert_eq!(found(&[5.0, 6.0, 15.0, 2000.0], Use::Continuous), Crossover::Passing(vec![100, 1000]));
        assert_eq!(found(&[5.0, 9.9, 99.0, 990.0], Use::Continuous), Crossover::None);
        assert_eq!(found(&[], Use::Continuous), Crossover::None);
    }

    #[test]
    fn a_call_that_fell_back_to_the_cpu_wins_nothing() {
        let mut device = series("gpu", &[0.1, 0.1]);
        device.points.iter_mut().for_each(|point| point.ran_there = false);
        assert_eq!(device.crossover(&series("cpu", &[1.0, 1.0]), Use::Continuous), Crossover::None);
    }
}
