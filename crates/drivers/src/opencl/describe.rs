//! From a device's answers to its description.

use loopcast_codegen::gpu::{Dialect, Profile};

use crate::{Capacity, Description, library};

const TYPE: u32 = 0x1000;
const MAX_COMPUTE_UNITS: u32 = 0x1002;
const MAX_WORK_GROUP_SIZE: u32 = 0x1004;
const MAX_WORK_ITEM_SIZES: u32 = 0x1005;
const ADDRESS_BITS: u32 = 0x100D;
const MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
const MAX_PARAMETER_SIZE: u32 = 0x1017;
const SINGLE_FP_CONFIG: u32 = 0x101B;
const GLOBAL_MEM_SIZE: u32 = 0x101F;
const MAX_CONSTANT_BUFFER_SIZE: u32 = 0x1020;
const LOCAL_MEM_SIZE: u32 = 0x1023;
const ENDIAN_LITTLE: u32 = 0x1026;
const AVAILABLE: u32 = 0x1027;
const COMPILER_AVAILABLE: u32 = 0x1028;
const NAME: u32 = 0x102B;
const DRIVER_VERSION: u32 = 0x102D;
const PROFILE: u32 = 0x102E;
const EXTENSIONS: u32 = 0x1030;
const DOUBLE_FP_CONFIG: u32 = 0x1032;
const HOST_UNIFIED_MEMORY: u32 = 0x1035;
const OPENCL_C_VERSION: u32 = 0x103D;

const TYPE_CPU: u64 = 1 << 1;
const TYPE_GPU: u64 = 1 << 2;

const FP_DENORM: u64 = 1;
const FP_INF_NAN: u64 = 1 << 1;
const FP_ROUND_TO_NEAREST: u64 = 1 << 2;
const FP_FMA: u64 = 1 << 5;
const FP_SOFT_FLOAT: u64 = 1 << 6;
const FP_CORRECTLY_ROUNDED_DIVIDE_SQRT: u64 = 1 << 7;

/// Describes a device, or says why it cannot be used. `ask` gives no bytes for what the device does not answer.
pub fn describe(platform: &str, ask: impl Fn(u32) -> Vec<u8>) -> Result<Description, String> {
    let text = |name| library::text(&ask(name));
    let number = |name| unsigned(&ask(name));
    let limit = |name| saturated(number(name));
    let has = |name, bits| number(name) & bits == bits;
    let (name, language) = (text(NAME), text(OPENCL_C_VERSION));

    let lacks = [
        (number(AVAILABLE) == 0, "is not available"),
        (number(COMPILER_AVAILABLE) == 0, "has no compiler"),
        (version(&language) < Some((1, 2)), "does not have OpenCL C 1.2"),
        ((number(ENDIAN_LITTLE) != 0) != cfg!(target_endian = "little"), "orders bytes unlike the host"),
    ];
    if let Some((_, lack)) = lacks.into_iter().find(|(holds, _)| *holds) {
        return Err(format!("{name} {lack}"));
    }

    let mut group_extent = [1; 3];
    for (extent, size) in group_extent.iter_mut().zip(ask(MAX_WORK_ITEM_SIZES).chunks(size_of::<usize>())) {
        *extent = saturated(unsigned(size));
    }
    let group_items = limit(MAX_WORK_GROUP_SIZE).max(1);
    // OpenCL only limits the work-items along a dimension, to the narrower `size_t`. NVIDIA's has CUDA's limits too.
    let is_wide = number(ADDRESS_BITS) >= 64 && usize::BITS >= 64;
    let groups = if is_wide { i32::MAX as u32 } else { (u32::MAX / group_items).min(i32::MAX as u32) };
    let tests_gpu_shapes = std::env::var_os("LOOPCAST_SHAPES").is_some_and(|shapes| shapes == "gpu");
    let profile = Profile {
        dialect: Dialect::OpenCl,
        doubles: has(DOUBLE_FP_CONFIG, FP_DENORM | FP_INF_NAN | FP_ROUND_TO_NEAREST),
        long_integers: text(PROFILE) == "FULL_PROFILE"
            || text(EXTENSIONS).split_whitespace().any(|extension| extension == "cles_khr_int64"),
        ieee_floats: has(SINGLE_FP_CONFIG, FP_INF_NAN | FP_ROUND_TO_NEAREST),
        subnormals: has(SINGLE_FP_CONFIG, FP_DENORM),
        exact_division: has(SINGLE_FP_CONFIG, FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        fma: has(SINGLE_FP_CONFIG, FP_FMA) && !has(SINGLE_FP_CONFIG, FP_SOFT_FLOAT),
        // A simulator claims every type, and is there to run what a GPU would.
        is_cpu: has(TYPE, TYPE_CPU) && !has(TYPE, TYPE_GPU) && !tests_gpu_shapes,
        compute_units: limit(MAX_COMPUTE_UNITS).max(1),
        group_items,
        group_extent,
        grid_extent: [groups, groups.min(65535), groups.min(65535)],
        local_bytes: limit(LOCAL_MEM_SIZE),
        constant_bytes: limit(MAX_CONSTANT_BUFFER_SIZE),
        argument_bytes: limit(MAX_PARAMETER_SIZE),
    };
    Ok(Description {
        name,
        version: format!("{platform}, driver {}, {language}", text(DRIVER_VERSION)),
        software: has(TYPE, TYPE_CPU),
        shares_memory: number(HOST_UNIFIED_MEMORY) != 0,
        memory_bytes: number(GLOBAL_MEM_SIZE),
        largest_allocation: number(MAX_MEM_ALLOC_SIZE).min(isize::MAX as u64),
        profile,
        capacity: Capacity::TYPICAL,
    })
}

fn unsigned(bytes: &[u8]) -> u64 {
    let word = || bytes.try_into().map(u32::from_ne_bytes).map_or(0, u64::from);
    bytes.try_into().map_or_else(|_| word(), u64::from_ne_bytes)
}

fn saturated(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

/// Of `OpenCL C <major>.<minor> <the vendor's words>`.
fn version(language: &str) -> Option<(u32, u32)> {
    let (major, rest) = language.strip_prefix("OpenCL C ")?.split_once('.')?;
    Some((major.parse().ok()?, rest.chars().next()?.to_digit(10)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A DSP with the least that the embedded profile allows, but for some answers.
    fn embedded(but: &[(u32, &[u8])]) -> Result<Description, String> {
        describe("Platform", |name| match (but.iter().find(|(changed, _)| *changed == name), name) {
            (Some((_, answer)), _) => answer.to_vec(),
            (_, NAME) => b"DSP \0".into(),
            (_, PROFILE) => b"EMBEDDED_PROFILE\0".into(),
            (_, OPENCL_C_VERSION) => b"OpenCL C 1.2 v1\0".into(),
            (_, AVAILABLE | COMPILER_AVAILABLE | ENDIAN_LITTLE) => 1u32.to_ne_bytes().into(),
            (_, ADDRESS_BITS) => 32u32.to_ne_bytes().into(),
            (_, MAX_WORK_GROUP_SIZE) => 64usize.to_ne_bytes().into(),
            (_, MAX_WORK_ITEM_SIZES) => [64usize, 8, 2].map(usize::to_ne_bytes).concat(),
            (_, TYPE | SINGLE_FP_CONFIG) => 8u64.to_ne_bytes().into(),
            _ => Vec::new(),
        })
    }

    #[test]
    fn an_embedded_device_has_only_what_it_says() {
        let Description { name, software, profile: least, .. } = embedded(&[]).unwrap();
        assert_eq!((name.as_str(), software, least.group_extent), ("DSP", false, [64, 8, 2]));
        assert!(!(least.doubles || least.long_integers || least.ieee_floats || least.subnormals || least.fma));
        assert!(least.grid_extent[0].checked_mul(least.group_items).is_some());

        let floats = (FP_INF_NAN | FP_ROUND_TO_NEAREST | FP_FMA).to_ne_bytes();
        let more = embedded(&[(EXTENSIONS, b"cl_khr_icd cles_khr_int64\0"), (SINGLE_FP_CONFIG, &floats)]).unwrap();
        assert_eq!(more.profile, Profile { long_integers: true, ieee_floats: true, fma: true, ..least });
    }

    #[test]
    fn a_device_that_cannot_be_used_says_why() {
        assert_eq!(embedded(&[(COMPILER_AVAILABLE, &[0; 4])]).unwrap_err(), "DSP has no compiler");
        for language in [&b"OpenCL C 1.1 \0"[..], b""] {
            assert_eq!(embedded(&[(OPENCL_C_VERSION, language)]).unwrap_err(), "DSP does not have OpenCL C 1.2");
        }
    }
}
