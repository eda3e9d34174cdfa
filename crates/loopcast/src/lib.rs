//! Runs plain sequential C loops on vector lanes, cores and GPUs, and gives the sequential program's answer.
//!
//! ```
//! use loopcast::{Buffer, Math, Runtime, Source};
//!
//! let source = Source::from_text(
//!     "void saxpy(int n, float a, const float x[n], float y[n]) {
//!        for (int i = 0; i < n; i++) y[i] += a * x[i];
//!      }",
//! )?;
//! // SAFETY: the function is nothing but loops over its arrays, so all of it is checked.
//! let saxpy = unsafe { source.compile("saxpy", Math::Exact)? };
//! let device = Runtime::new()?.device("auto")?;
//!
//! let x = Buffer::from_slice(&[1.0_f32, 2.0, 3.0])?;
//! let mut y = Buffer::<f32>::zeros(3)?;
//! let arguments = [3.into(), 10.0.into(), (&x).into(), (&y).into()];
//! saxpy.call(&device, &arguments)?;
//! let fence = saxpy.enqueue(&device, &arguments, &[])?;
//! fence.wait()?;
//! assert_eq!(y.read()?, [20.0, 40.0, 60.0]);
//! # Ok::<(), loopcast::Error>(())
//! ```
//!
//! A [`Buffer`] moves to wherever it is needed, and stays there. Calls behave as if they ran one after another in the
//! order that they were made, on any devices; those that share no memory that either writes may overlap in time.
//!
//! [`stream`] calls a function block after block, in real time. [`cluster`] shares buffers among the ranks of an MPI job.

mod argument;
mod buffer;
mod builtin;
pub mod cluster;
mod error;
mod fence;
mod function;
mod kernel;
mod outcome;
mod registry;
mod rows;
mod runtime;
mod source;
pub mod stream;

pub use argument::{Argument, Number};
pub use buffer::{Buffer, Texture};
pub use builtin::BuiltinInfo;
pub use bytemuck::Pod;
pub use error::{Error, ErrorKind, Result};
pub use fence::{Fence, Gate};
pub use function::Function;
/// Runs the loops of a function on vector lanes, cores and GPUs. The function keeps its signature and its meaning, panics included.
///
/// ```
/// #[loopcast::kernel]
/// fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
///     for (y, x) in y.iter_mut().zip(x) {
///         *y += a * x;
///     }
/// }
///
/// let mut y = vec![1.0; 100_000];
/// saxpy(2.0, &[3.0; 100_000], &mut y);
/// assert_eq!(y[99_999], 7.0);
///
/// // A type of the same name calls it on buffers, which stay on their device.
/// let (x, y) = (loopcast::Buffer::from_slice(&[3.0; 4])?, loopcast::Buffer::zeros(4)?);
/// saxpy::enqueue(&loopcast::Runtime::new()?.device("auto")?, 2.0, &x, &y)?.wait()?;
/// assert_eq!(y.to_vec()?, [6.0; 4]);
/// # Ok::<(), loopcast::Error>(())
/// ```
///
/// `#[loopcast::kernel(math = "fast")]` is [`Math::Fast`]. Building it needs a C compiler, and what it does not support is a compile error.
pub use loopcast_macros::kernel;
pub use loopcast_runtime::{Options, Wait};
pub use outcome::{Launch, Outcome};
pub use runtime::{Device, DeviceInfo, Devices, MissingKind, Runtime};
pub use source::{Math, Source};

/// What loopcast's own programs and tests need besides. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use loopcast_runtime::{Cache, Calibration, Pages, Until};

    pub use crate::argument::{bytes_for, lent, number_of};
    pub use crate::buffer::{HostUse, buffer_of, host_part, pages_of, with_host_part};
    pub use crate::function::{Manner, call_in_manner, call_on_frame, load, progress};
    pub use crate::kernel::{Kernel, Plain, lend, lend_mut};
    pub use crate::registry::{Named, contract_of_id};
    pub use crate::runtime::{among, assume, device_named_by, machine_of, runtime_with_drivers, target_of};
    pub use crate::source::compiling;
}
