//! One launch on one device: what it touches, how it is cut to fit, and running it.

mod builds;
mod footprints;
mod kernels;
mod packets;
mod parts;
mod pieces;
mod placing;
mod resources;
mod run;
mod stored;
mod textures;
mod undo;
mod whole;

pub use footprints::{Address, Region, Touched, ready_for_cpu};
pub use resources::KernelNeeds;
pub use run::{Ended, Execution, Manner};
pub use stored::{Launch, Plans, RawParcel, compiling, nowhere};
pub use undo::SavedOnHost;
pub use whole::WholeCall;
