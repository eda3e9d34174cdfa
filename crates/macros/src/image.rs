//! A kernel's machine code.

use loopcast_ir::MathMode;
use loopcast_portable::{Builder, Error, Planned};
use loopcast_rust::Kernel;
use loopcast_toolchain::hooks::{self, Caller};

use crate::rustc::Invocation;

/// A module, and what the library must know of it.
#[derive(Default)]
pub struct Image {
    /// Empty where no code is wanted.
    pub bytes: Vec<u8>,
    /// Without any, the function's own body is as good.
    pub has_launches: bool,
}

pub fn build(kernel: &Kernel, math: MathMode, rustc: &Invocation) -> Result<Image, Error> {
    let builder = Builder::from_env()?;
    if !builder.macros.defined(&rustc.macro_of_target()) {
        let (compiler, target) = (builder.toolchain.compiler.name(), &rustc.architecture);
        return Err(Error::Setting(format!(
            "the C compiler `{compiler}` does not compile for {target}; name one that does in LOOPCAST_CC"
        )));
    }
    let key = builder.key([&kernel.function], math).with(format!("{:?}", kernel.constants));
    // An entry is the module, and a byte for its launches.
    let mut bytes = builder.toolchain.cache.get_or_make(&key, || {
        let planned = Planned::new(kernel.function.clone(), &kernel.constants, math)?;
        let runtime = (hooks::source(Caller::Host), hooks::FLAGS.iter().map(|it| it.to_string()).collect());
        let library = builder.library(&[&planned], &[runtime])?;
        Ok::<_, Error>([library, vec![u8::from(!planned.plan.launches.is_empty())]].concat())
    })?;
    Ok(Image { has_launches: bytes.pop() == Some(1), bytes })
}
