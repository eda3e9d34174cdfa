//! A launch for a back end that has its own way to spread it.

use loopcast_analysis::Launch;
use loopcast_ir::Function;

use super::pipeline::{run, take_out};
use super::{Dialect, Profile, Situation};
use crate::Parcel;
use crate::passes::{decide, fuse, independent, order};

/// A function whose body runs the iterations in the launch's `range`, and reads only that and the launch's inputs. Loops
/// whose iterations share no memory have a `launch` number. The last of each `Choice`'s payload is a flag, which is set
/// along with the rest.
pub fn plain_nest(parcel: &Parcel, launch: usize) -> Result<(Function, Launch), String> {
    let (profile, situation) = (Profile::typical(Dialect::OpenCl), Situation::typical());
    let (mut builder, mut kernel) = take_out(parcel, launch, &profile, &situation).ok_or("it never runs")?;
    run(&[independent::mark, order::sums_inwards, fuse::neighbours, decide::known_tests], &mut kernel, &mut builder)?;
    Ok((Function { body: kernel.body, ..builder.cx.function }, kernel.launch))
}
