//! One launch on one device: what it touches, how it is cut to fit, and running it.

mod builds;
mod footprints;
mod pieces;
mod placing;
mod resources;
mod run;
mod stored;
mod textures;
mod undo;

pub use builds::Work;
pub use footprints::{Address, Region, Touched};
pub use run::{Ended, Execution};
pub use stored::{Launch, Plans, RawParcel, compiling, nowhere};
