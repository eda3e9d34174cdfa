//! Times that are measured again and again.

/// The last two measurements. A busy machine only ever adds to a time, so the lesser is believed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Samples([Option<f64>; 2]);

impl Samples {
    pub fn add(&mut self, value: f64) {
        self.0 = [self.0[1], Some(value)];
    }

    pub fn get(&self) -> Option<f64> {
        self.0.into_iter().flatten().reduce(f64::min)
    }
}
