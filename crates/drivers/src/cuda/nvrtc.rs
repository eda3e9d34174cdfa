//! NVRTC, NVIDIA's compiler as a library, after `nvrtc.h`. It needs no card and no driver.

use std::ffi::{CString, c_char};
use std::fmt;
use std::path::Path;
use std::ptr::null;

use loopcast_ir::MathMode;

use super::api::made;
use super::{Version, search};
use crate::Fault;
use crate::library::{self, Failure, Handle, functions};

functions! {
    /// What every release has.
    struct Api {
        fn nvrtcVersion(major: *mut i32, minor: *mut i32);
        fn nvrtcCreateProgram(
            program: *mut Handle, source: *const c_char, name: *const c_char, header_count: i32,
            headers: *const *const c_char, header_names: *const *const c_char,
        );
        fn nvrtcCompileProgram(program: Handle, count: i32, options: *const *const c_char);
        fn nvrtcGetProgramLogSize(program: Handle, size: *mut usize);
        fn nvrtcGetProgramLog(program: Handle, log: *mut u8);
        fn nvrtcGetPTXSize(program: Handle, size: *mut usize);
        fn nvrtcGetPTX(program: Handle, ptx: *mut u8);
        fn nvrtcDestroyProgram(program: *mut Handle);
    }
}

functions! {
    /// What releases have since 11.2.
    struct Later {
        fn nvrtcGetNumSupportedArchs(count: *mut i32);
        fn nvrtcGetSupportedArchs(capabilities: *mut u32);
        fn nvrtcGetCUBINSize(program: Handle, size: *mut usize);
        fn nvrtcGetCUBIN(program: Handle, cubin: *mut u8);
    }
}

/// The compiler of CUDA kernels.
#[derive(Clone)]
pub struct Nvrtc {
    api: Api,
    later: Option<Later>,
    version: Version,
}

/// What NVRTC made of a source.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// A cubin for an architecture such as `sm_90`, and PTX for one such as `compute_90`.
    pub code: Vec<u8>,
    /// Its warnings and remarks.
    pub log: String,
}

impl Nvrtc {
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        let library = library::open(path.as_os_str())?;
        let api = Api::find(library).map_err(|function| format!("{} lacks {function}", path.display()))?;
        // It opens its built-ins by name, and not every release looks beside itself.
        for builtins in path.parent().into_iter().flat_map(|folder| search::starting(folder, "libnvrtc-builtins.so.")) {
            let _ = library::open(builtins.as_os_str());
        }
        let mut version = (0, 0);
        // SAFETY: it stores two numbers.
        unsafe { api.nvrtcVersion(&mut version.0, &mut version.1) }.map_err(explain)?;
        Ok(Self { api, later: Later::find(library).ok(), version })
    }

    /// What to compile for, so that this card and driver can run it.
    pub(super) fn architecture(&self, capability: u32, driver: Version) -> Result<String, String> {
        let listed = self.later.as_ref().and_then(|later| {
            // SAFETY: the list has the room that was asked for.
            unsafe {
                let mut known = vec![0; made(0, |count| later.nvrtcGetNumSupportedArchs(count)).ok()?.try_into().ok()?];
                later.nvrtcGetSupportedArchs(known.as_mut_ptr()).ok().map(|()| known)
            }
        });
        choose(self.version, listed, capability, driver).map_err(|why| format!("{self} {why}"))
    }

    /// Compiles as the driver does, with more options if any are given. The log of a failure is in [`Fault::Build`].
    ///
    /// Both modes round each operation correctly: see [`crate::Driver::compile`].
    pub fn compile(&self, source: &str, architecture: &str, _: MathMode, more: &[&str]) -> Result<Compiled, Fault> {
        let standard = if self.version.0 >= 11 { 17 } else { 14 };
        let rounding = "--fmad=false --ftz=false --prec-div=true --prec-sqrt=true";
        let options = format!("--gpu-architecture={architecture} --std=c++{standard} {rounding}");
        let c_text = |text: &str| CString::new(text).map_err(|error| Fault::Build(error.to_string()));
        let options = options.split(' ').chain(more.iter().copied()).map(c_text).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (api, source, name) = (&self.api, c_text(source)?, c"loopcast.cu");
        // SAFETY: the texts end in zeros, and the program is destroyed once, after its last use.
        unsafe {
            let create = |program| api.nvrtcCreateProgram(program, source.as_ptr(), name.as_ptr(), 0, null(), null());
            let mut program = made(Handle::NONE, create).map_err(|failure| Fault::Build(explain(failure)))?;
            let code =
                api.nvrtcCompileProgram(program, options.len() as i32, options.as_ptr()).and_then(|()| {
                    match self.later.as_ref().filter(|_| architecture.starts_with("sm_")) {
                        Some(later) => output(later, program, Later::nvrtcGetCUBINSize, Later::nvrtcGetCUBIN),
                        None => output(api, program, Api::nvrtcGetPTXSize, Api::nvrtcGetPTX),
                    }
                });
            let log = output(api, program, Api::nvrtcGetProgramLogSize, Api::nvrtcGetProgramLog);
            let log = library::text(&log.unwrap_or_default());
            let _ = api.nvrtcDestroyProgram(&mut program);
            match code {
                Ok(code) => Ok(Compiled { code, log }),
                Err(failure) => Err(Fault::Build(if log.is_empty() { explain(failure) } else { log })),
            }
        }
    }
}

impl fmt::Display for Nvrtc {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "NVRTC {}.{}", self.version.0, self.version.1)
    }
}

/// # Safety
/// The program must be alive, and the functions a pair.
unsafe fn output<T>(
    table: &T,
    program: Handle,
    size: unsafe fn(&T, Handle, *mut usize) -> Result<(), Failure>,
    read: unsafe fn(&T, Handle, *mut u8) -> Result<(), Failure>,
) -> Result<Vec<u8>, Failure> {
    // SAFETY: the buffer has the room that was asked for.
    unsafe {
        let mut bytes = vec![0; made(0, |bytes| size(table, program, bytes))?.max(1)];
        read(table, program, bytes.as_mut_ptr()).map(|()| bytes)
    }
}

fn explain(Failure { call, status }: Failure) -> String {
    format!("{call} gave error {status}")
}

/// A driver takes the cubins of any NVRTC up to its own major release, but no PTX that is later than itself.
fn choose(
    version: Version,
    listed: Option<Vec<u32>>,
    capability: u32,
    driver: Version,
) -> Result<String, &'static str> {
    if version.0 <= driver.0 && listed.as_ref().is_some_and(|known| known.contains(&capability)) {
        return Ok(format!("sm_{capability}"));
    }
    if version > driver {
        return Err("is too new for the driver");
    }
    let latest = match version {
        (..=9, _) => 70,
        (10, _) => 75,
        _ => 80,
    };
    let unlisted =
        || [35, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80].into_iter().filter(|&known| known <= latest).collect();
    let nearest = listed.unwrap_or_else(unlisted).into_iter().filter(|&known| known <= capability).max();
    nearest.map(|known| format!("compute_{known}")).ok_or("is too new for the GPU")
}

#[cfg(test)]
mod tests {
    use super::choose;

    #[test]
    fn the_architecture_suits_card_and_driver() {
        let twelve = |capability, driver| choose((12, 9), Some(vec![50, 62, 90]), capability, driver);
        assert_eq!(twelve(90, (12, 0)).unwrap(), "sm_90");
        assert_eq!(twelve(130, (13, 0)).unwrap(), "compute_90");
        assert_eq!(twelve(130, (12, 8)), Err("is too new for the driver"));
        assert_eq!(twelve(62, (10, 2)), Err("is too new for the driver"));
        assert_eq!(twelve(35, (13, 0)), Err("is too new for the GPU"));
        assert_eq!(choose((10, 2), None, 62, (10, 2)).unwrap(), "compute_62");
        assert_eq!(choose((10, 2), None, 90, (12, 0)).unwrap(), "compute_75");
    }
}
