//! Finding an NVRTC that suits a card and its driver.

use std::path::{Path, PathBuf};

use super::{Nvrtc, Version};

const VARIABLE: &str = "LOOPCAST_NVRTC";
const SONAMES: [&str; 9] = ["13", "12", "11.2", "11.1", "11.0", "10.2", "10.1", "10.0", "9.0"];

impl Nvrtc {
    /// The one that `LOOPCAST_NVRTC` names, or else the first on the usual paths.
    pub fn find() -> Result<Self, String> {
        first(|nvrtc| Ok(nvrtc.clone())).map_err(|why| format!("{why}: {}", advice("")))
    }
}

/// With the architecture to compile for.
pub fn for_card(capability: u32, driver: Version) -> Result<(Nvrtc, String), String> {
    first(|nvrtc| Ok((nvrtc.clone(), nvrtc.architecture(capability, driver)?)))
        .map_err(|why| format!("{why}: {}", advice(&format!(" of CUDA {}.{} or a little older", driver.0, driver.1))))
}

fn advice(release: &str) -> String {
    format!("install NVRTC{release}, from the toolkit or pip, and set {VARIABLE} to its libnvrtc.so if it is not found")
}

/// The error is about the first that could be opened.
fn first<T>(suits: impl Fn(&Nvrtc) -> Result<T, String>) -> Result<T, String> {
    if let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        return suits(&Nvrtc::open(path.as_ref()).map_err(|why| format!("{VARIABLE} names no NVRTC ({why})"))?);
    }
    let mut objection = None;
    for nvrtc in usual_places().filter_map(|path| Nvrtc::open(&path).ok()) {
        match suits(&nvrtc) {
            Ok(found) => return Ok(found),
            Err(why) => objection = objection.or(Some(why)),
        }
    }
    Err(objection.unwrap_or_else(|| "NVRTC, the compiler of CUDA kernels, is missing".into()))
}

/// A toolkit that the user named, then wherever the dynamic linker looks, then where installers put toolkits.
fn usual_places() -> impl Iterator<Item = PathBuf> {
    let in_toolkit =
        |top: PathBuf| ["lib64", "lib"].into_iter().flat_map(move |lib| starting(&top.join(lib), "libnvrtc.so"));
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let sonames = SONAMES.into_iter().map(|version| format!("libnvrtc.so.{version}")).chain(["libnvrtc.so".into()]);
    let installed = ["/usr/local", "/opt"].into_iter().flat_map(|folder| starting(folder.as_ref(), "cuda"));
    let named = named.filter(|top| top.is_absolute()).flat_map(in_toolkit);
    named.chain(sonames.map(PathBuf::from)).chain(installed.flat_map(in_toolkit))
}

/// The entries of a folder whose names start so, with the later versions first.
pub fn starting(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let found = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    let mut paths: Vec<_> = found.map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}
