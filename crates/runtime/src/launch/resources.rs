//! What the kernels of a launch take of a device.

use loopcast_codegen::Parcel;
use loopcast_codegen::gpu::{self, Situation};
use loopcast_drivers::Resources;

use super::packets::likenesses;
use super::stored::compiling;
use crate::Target;
use crate::machine::Choice;

/// A kernel's name and needs. Nothing is known of those of an accelerator's.
pub type KernelNeeds = (String, Option<Resources>);

impl Target {
    /// Builds a launch's kernels for long loops and separate arrays, and gives each one's name and needs. The error is a reason
    /// why it has none here.
    pub fn kernels_of(&self, parcel: &Parcel, launch: usize) -> Result<Vec<KernelNeeds>, String> {
        let Choice::Named(device) = &self.choice else { return Ok(Vec::new()) };
        if parcel.plan.launches[launch].is_spare && !device.is_accelerator() {
            return Ok(Vec::new());
        }
        if device.draws() {
            return Err("it draws with shaders, of which OpenGL ES tells nothing".into());
        }
        if device.is_accelerator() {
            let mut names = Vec::from_iter(
                compiling(|| likenesses(parcel, launch, &device.contracts))?
                    .iter()
                    .map(|it| (it.contract.name.clone(), None)),
            );
            names.dedup();
            return Ok(names);
        }
        let profile = &device.description().profile;
        compiling(|| {
            gpu::refusal(parcel, launch, profile).map_or(Ok(()), Err)?;
            let program = gpu::lower(parcel, launch, profile, &Situation::typical())?;
            let kernels = device.build(&program.source, parcel.plan.math, &program.kernels);
            let needs =
                kernels.and_then(|all| all.iter().map(|it| it.resources().map(Some)).collect::<Result<Vec<_>, _>>());
            Ok(program.kernels.into_iter().zip(needs.map_err(|fault| fault.to_string())?).collect())
        })
    }
}
