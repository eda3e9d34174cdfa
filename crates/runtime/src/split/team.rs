//! The devices that share launches, and what is known of their speeds.

use std::sync::{Arc, Mutex};

use super::balance::{Balance, Measured, Order, Start};
use crate::device::Device;
use crate::memory::Ranges;
use crate::{CPU, lock};

const MOST_LAYOUTS: usize = 64;
/// A loop keeps its layout while its length stays within this factor, and joins another's within the second.
const SAME_LOOP: f64 = 2.0;
const SAME_DATA: f64 = 1.25;

#[derive(Clone)]
pub enum Member {
    Cpu,
    Device(Arc<Device>),
}

pub struct Team {
    /// Such as `cpu,opencl:0`.
    pub name: String,
    pub members: Vec<Member>,
    /// The user's own shares, if there are any.
    pub weights: Option<Vec<f64>>,
    /// The one that was used last comes last.
    layouts: Mutex<Vec<Layout>>,
}

/// Loops of about the same length over the same data.
struct Layout {
    /// The members that can run them.
    able: Vec<usize>,
    trips: u64,
    ground: Ranges,
    balance: Arc<Mutex<Balance>>,
}

/// One start of a loop, with the balance that it belongs to.
pub struct Booking {
    balance: Arc<Mutex<Balance>>,
    start: Start,
    pub order: Order,
    pub wants_timing: bool,
}

impl Member {
    pub fn id(&self) -> &str {
        self.device().map_or(CPU, |device| &device.id)
    }

    pub fn device(&self) -> Option<&Arc<Device>> {
        if let Self::Device(device) = self { Some(device) } else { None }
    }
}

impl Layout {
    fn is_within(&self, factor: f64, trips: u64) -> bool {
        trips.max(self.trips) as f64 <= factor * trips.min(self.trips) as f64
    }

    fn has(&self, key: u64, trips: u64) -> bool {
        self.is_within(SAME_LOOP, trips) && lock(&self.balance).knows(key)
    }

    fn is_near(&self, trips: u64, ground: &Ranges) -> bool {
        self.is_within(SAME_DATA, trips) && self.ground.meets(ground)
    }
}

impl Team {
    pub fn new(members: Vec<Member>, weights: Option<Vec<f64>>) -> Self {
        let word = |(place, member): (usize, &Member)| match &weights {
            Some(weights) => format!("{}={}", member.id(), weights[place]),
            None => member.id().to_owned(),
        };
        let name = Vec::from_iter(members.iter().enumerate().map(word)).join(",");
        Self { name, members, weights, layouts: Mutex::default() }
    }

    /// Whether it has shared a loop, or is sharing others over these bytes.
    pub fn is_at_work_on(&self, key: u64, trips: u64, ground: &Ranges) -> bool {
        let is_spread = |it: &Layout| it.is_near(trips, ground) && lock(&it.balance).only_member().is_none();
        lock(&self.layouts).iter().any(|it| it.has(key, trips) || is_spread(it))
    }

    /// The order for a loop that it knows, and that the CPU gets all of. That takes no look at the loop's data.
    pub fn book_for_cpu(&self, able: &[usize], trips: u64, start: Start) -> Option<Booking> {
        let layouts = lock(&self.layouts);
        let layout = layouts.iter().rfind(|it| it.able == able && it.has(start.key, trips))?;
        let only = lock(&layout.balance).only_member()?;
        self.members[able[only]].device().is_none().then(|| Booking::new(layout, start))
    }

    /// The order for a loop of so many iterations, which touches `ground`. Its shares are those of the members that are `able`.
    pub fn book(&self, able: &[usize], trips: u64, ground: Ranges, start: Start) -> Booking {
        let mut layouts = lock(&self.layouts);
        let find = |test: &dyn Fn(&Layout) -> bool| layouts.iter().rposition(|it| it.able == able && test(it));
        let found = find(&|it| it.has(start.key, trips)).or_else(|| find(&|it| it.is_near(trips, &ground)));
        let balance =
            found.map_or_else(|| Arc::new(Balance::new(able.len()).into()), |place| layouts.remove(place).balance);
        if layouts.len() == MOST_LAYOUTS {
            layouts.remove(0);
        }
        Booking::new(layouts.push_mut(Layout { able: able.into(), trips, ground, balance }), start)
    }
}

impl Booking {
    fn new(layout: &Layout, start: Start) -> Self {
        let mut balance = lock(&layout.balance);
        Self {
            order: balance.order(start),
            wants_timing: balance.wants_timing(),
            balance: layout.balance.clone(),
            start,
        }
    }

    /// The launch is over.
    pub fn record(self, measured: Option<&Measured>) {
        lock(&self.balance).record(self.start, self.order.is_fixed, measured);
    }
}
