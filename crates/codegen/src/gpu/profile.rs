//! What code generation knows of a GPU.

/// A language for kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// OpenCL C 1.2, of the full or the embedded profile.
    OpenCl,
    /// CUDA C++, as NVRTC takes it: without headers.
    Cuda,
}

/// What a device can do, as its driver reports it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Profile {
    /// Its language.
    pub dialect: Dialect,
    /// Whether it has `double`.
    pub doubles: bool,
    /// Whether it has 64-bit integers.
    pub long_integers: bool,
    /// Whether `float` rounds to nearest and has infinities and NaNs.
    pub ieee_floats: bool,
    /// Whether `float` has subnormals.
    pub subnormals: bool,
    /// Whether `float` division and square root are correctly rounded, as its driver builds code.
    pub exact_division: bool,
    /// Whether a fused multiply-add of `float` is an instruction.
    pub fma: bool,
    /// Whether work-items are loops on a CPU, and local memory is only a cache.
    pub is_cpu: bool,
    /// Its multiprocessors or cores.
    pub compute_units: u32,
    /// The most work-items in a group.
    pub group_items: u32,
    /// The most along each dimension of a group.
    pub group_extent: [u32; 3],
    /// The most groups along each dimension of a grid.
    pub grid_extent: [u32; 3],
    /// The local memory of a group.
    pub local_bytes: u32,
    /// The most constant data in a program.
    pub constant_bytes: u32,
    /// The most bytes of arguments to a kernel.
    pub argument_bytes: u32,
}

impl Profile {
    /// A usual desktop card, for code that is printed with no device at hand.
    pub fn typical(dialect: Dialect) -> Self {
        Self {
            dialect,
            doubles: true,
            long_integers: true,
            ieee_floats: true,
            subnormals: true,
            exact_division: true,
            fma: true,
            is_cpu: false,
            compute_units: 64,
            group_items: 256,
            group_extent: [256, 256, 64],
            grid_extent: [i32::MAX as u32, 65535, 65535],
            local_bytes: 32 << 10,
            constant_bytes: 64 << 10,
            argument_bytes: 1024,
        }
    }
}
