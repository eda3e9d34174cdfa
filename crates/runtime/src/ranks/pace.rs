//! When the ranks compare their speeds. They must agree on that without a word, so it goes by work and not by the clock.

use std::time::Instant;

use loopcast_cluster::World;

/// About so long between comparisons. One that comes much sooner says little.
const WINDOW_SECONDS: f64 = 0.1;
const MOST_GROWTH: f64 = 8.0;

pub struct Pace {
    /// In cycles of scalar code.
    done: f64,
    due: f64,
    start: Instant,
    waited_seconds: f64,
}

/// What a comparison has shown.
pub struct Window {
    /// How long each rank has worked, if the window was long enough to tell.
    pub busy_seconds: Option<Vec<f64>>,
    /// Whether any rank wants a checkpoint.
    pub is_checkpoint_due: bool,
}

impl Pace {
    pub fn new(world: &World) -> Self {
        Self { done: 0.0, due: 1.0, start: Instant::now(), waited_seconds: world.traffic().waited_seconds }
    }

    /// Leaves out the time since the last comparison.
    pub fn restart(&mut self, world: &World) {
        *self = Self { due: self.due, ..Self::new(world) };
    }

    pub fn is_due(&self) -> bool {
        self.done >= self.due
    }

    pub fn add(&mut self, cycles: f64) {
        self.done += cycles;
    }

    pub fn compare(&mut self, world: &World, is_checkpoint_due: bool) -> Result<Window, String> {
        let seconds = self.start.elapsed().as_secs_f64();
        let busy_seconds = seconds - (world.traffic().waited_seconds - self.waited_seconds);
        let all = world.meet_for("is between two loops", &(seconds, busy_seconds, is_checkpoint_due))?;
        let longest = all.iter().map(|it| it.0).fold(0.0, f64::max);
        *self = Self { due: self.done * (WINDOW_SECONDS / longest).min(MOST_GROWTH), ..Self::new(world) };
        Ok(Window {
            busy_seconds: (longest > WINDOW_SECONDS / 2.0).then(|| all.iter().map(|it| it.1).collect()),
            is_checkpoint_due: all.iter().any(|it| it.2),
        })
    }
}
