//! What the kernels of a launch take of a device.

use loopcast_codegen::Parcel;
use loopcast_codegen::gpu::{self, Situation};
use loopcast_drivers::Resources;

use super::stored::compiling;
use crate::Target;
use crate::machine::Choice;

impl Target {
    /// Builds a launch's kernels for long loops and separate arrays, and gives each one's name and needs. The error is a reason
    /// why it has none here.
    pub fn kernels_of(&self, parcel: &Parcel, launch: usize) -> Result<Vec<(String, Resources)>, String> {
        let Choice::Named(device) = &self.choice else { return Ok(Vec::new()) };
        if device.draws() {
            return Err("it draws with shaders, of which OpenGL ES tells nothing".into());
        }
        let profile = &device.description().profile;
        compiling(|| {
            gpu::refusal(parcel, launch, profile).map_or(Ok(()), Err)?;
            let program = gpu::lower(parcel, launch, profile, &Situation::typical())?;
            let kernels = device.build(&program.source, parcel.plan.math, &program.kernels);
            let needs = kernels.and_then(|all| all.iter().map(|it| it.resources()).collect::<Result<Vec<_>, _>>());
            Ok(program.kernels.into_iter().zip(needs.map_err(|fault| fault.to_string())?).collect())
        })
    }
}
