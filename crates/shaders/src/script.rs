//! What a driver is told to do, and the limits that it may count on.

use std::ops::Range;
use std::sync::Arc;

/// The width of every texture, in texels of four bytes, and the greatest height.
pub const SIDE: u32 = 2048;
/// The bytes of one row.
pub const ROW_BYTES: u64 = 4 * SIDE as u64;
/// The bytes of a full texture. An allocation is a run of such *pages*, of which the last has only the rows that it needs.
pub const PAGE_BYTES: u64 = ROW_BYTES * SIDE as u64;
/// The most textures that one shader reads.
pub const MOST_SAMPLERS: usize = 8;
/// The most `vec4`s in a shader's `u`. With one more for each sampler and for `zero`, they are within an SGX530's 64.
pub const MOST_UNIFORMS: usize = 55;

/// A texture of RGBA bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Surface {
    /// A page of one of the call's allocations.
    Page {
        /// The allocation's number.
        allocation: usize,
        /// The page's.
        page: usize,
    },
    /// One of [`Script::temporaries`].
    Temporary(usize),
}

/// A rectangle of texels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    /// What it is in.
    pub surface: Surface,
    /// Never empty.
    pub columns: Range<u32>,
    /// Never empty.
    pub rows: Range<u32>,
}

/// One run of a fragment shader over a patch, with blending and dithering off.
#[derive(Clone, Debug, PartialEq)]
pub struct Draw {
    /// Its GLSL ES 1.00. It has no varyings, and may discard fragments.
    pub shader: Arc<str>,
    /// The texels to run it for. No sampler has this surface.
    pub target: Patch,
    /// The channels that are written.
    pub channels: [bool; 4],
    /// The values of `uniform vec4 u[]`.
    pub uniforms: Vec<[f32; 4]>,
    /// The textures of `s0`, `s1` and so on, with nearest sampling and clamped edges. The driver sets the uniform floats
    /// `t0`, `t1` and so on to one over their heights.
    pub samplers: Vec<Surface>,
}

/// One thing to do, after all before it.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Runs a shader.
    Draw(Draw),
    /// Copies a patch to the same columns of another surface, from a row on.
    Copy(Patch, Surface, u32),
    /// Sets the first bytes of a temporary.
    Fill(usize, Arc<[u8]>),
    /// Has two temporaries trade their textures.
    Swap(usize, usize),
    /// Repeats some steps while a channel is not zero in some texel of a patch.
    While(Patch, usize, Vec<Step>),
    /// Ends the script, with [`Performed::has_stopped`], if the first channel is not zero in some texel of a patch.
    StopIfAny(Patch),
    /// Adds the bytes of a patch, row by row, to [`Performed::read`].
    Read(Patch),
}

/// How to run one call of a launch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    /// The least height of each texture that it needs meanwhile. They start with any contents.
    pub temporaries: Vec<u32>,
    /// What to do.
    pub steps: Vec<Step>,
}

/// What a script gave.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Performed {
    /// Whether a requirement failed. No page has been written then.
    pub has_stopped: bool,
    /// What it read.
    pub read: Vec<u8>,
}

impl Script {
    /// Its draws, in order, each once.
    pub fn draws(&self) -> Vec<&Draw> {
        fn within(step: &Step) -> Vec<&Draw> {
            match step {
                Step::Draw(draw) => vec![draw],
                Step::While(_, _, steps) => steps.iter().flat_map(within).collect(),
                _ => Vec::new(),
            }
        }
        self.steps.iter().flat_map(within).collect()
    }

    /// Whether the caller must wait for what it gives.
    pub fn reports(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::StopIfAny(_) | Step::Read(_)))
    }
}
