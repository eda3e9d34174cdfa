//! Whether a GPU has all that shaders count on. What it says of itself is not enough, so it is also set some sums.

use glow::HasContext;
use loopcast_codegen::gpu::{Dialect, Profile};
use loopcast_shaders::{Draw, LIBRARY, MOST_SAMPLERS, MOST_UNIFORMS, PREAMBLE, Patch, SIDE, Script, Step, Surface};

use super::studio::Studio;
use crate::{Description, Fault};

/// These GPUs use the system's memory, and do not say how much they may have. Running short is handled.
const MEMORY_BYTES: u64 = 1 << 30;
const LARGEST_ALLOCATION: u64 = 256 << 20;
const IN_SOFTWARE: [&str; 4] = ["llvmpipe", "softpipe", "SwiftShader", "Software Rasterizer"];

/// Textures are this tall, and their last rows are used, since a coarse coordinate shows only there.
const ROWS: u32 = SIDE - 1;

/// Row `k` of the target is test `k`, on the texel of the same column in the last row of `s0`.
const TESTS: &str = "
uniform vec4 u[1];
uniform sampler2D s0;
uniform float t0;

vec4 bytes_of(float x) {
  float upper = floor(x * 0.00390625), top = floor(upper * 0.00390625);
  return vec4(x - 256.0 * upper, upper - 256.0 * top, top, 0.0);
}

void main() {
  vec2 fragment = gl_FragCoord.xy;
  vec2 at = floor(fragment) - vec2(0.0, u[0].z);
  vec2 place = vec2((at.x + 0.5) / 2048.0, (u[0].w + 0.5) * t0);
  vec4 b = floor(texture2D(s0, place) * 255.0 + 0.5), answer = b;
  float x = b.r + 256.0 * b.g, y = b.b + 1.0, trips = 0.0;
  if (at.y == 1.0) answer = encode(decode(b) * u[0].x);
  if (at.y == 2.0) answer = bytes_of(x * y + both(b.r, b.a));
  if (at.y == 3.0) answer = bytes_of(floor((x + 0.5) / y));
  for (float trip = 0.0; trip < 4096.0; trip += 1.0) {
    if (at.y != 4.0 || at.x > 3.0 || trips >= u[0].y) break;
    if (floor(texture2D(s0, place + vec2(trips * zero)).a * 255.0 + 0.5) == b.a) trips += 1.0;
  }
  if (at.y == 4.0) answer = bytes_of(trips);
  if (at.y == 5.0) answer = bytes_of(floor((x + 0.5) * (x * 97.0 + y) / max(x * 97.0 + y, u[0].x)));
  if (at.y == 6.0 && b.r > 127.0) discard;
  gl_FragColor = answer / 255.0;
}
";

/// What each test is of, and its answer for a column and its texel.
type Test = (&'static str, fn(u32, u32) -> u32);
const ANSWERS: [Test; 7] = [
    ("fetching bytes", |_, texel| texel),
    ("packing floats", |_, texel| texel),
    ("multiplying integers", |_, texel| (texel & 0xffff) * ((texel >> 16 & 255) + 1) + (texel & texel >> 24)),
    ("dividing integers", |_, texel| (texel & 0xffff) / ((texel >> 16 & 255) + 1)),
    ("long loops", |column, _| if column > 3 { 0 } else { 4096 }),
    ("dividing large numbers", |_, texel| texel & 0xffff),
    ("writing some bytes alone", |_, texel| if texel & 128 == 0 { texel & 0xff00 } else { 0 }),
];

/// Normal floats, with every exponent and both signs, that are next to a power of two or anywhere.
fn sample(column: u32) -> u32 {
    let fraction = [0, 0x7f_ffff, column.wrapping_mul(0x9e37_79b9) >> 9, column.wrapping_mul(0x85eb_ca6b) >> 9];
    (column / 1024) << 31 | (1 + column / 4 % 254) << 23 | fraction[column as usize % 4]
}

/// The first test that a GPU gets wrong.
fn failed_test(studio: &mut Studio, preamble: &str) -> Result<Option<&'static str>, Fault> {
    let samples: Vec<u8> = (0..SIDE).flat_map(|column| sample(column).to_le_bytes()).collect();
    let (tests, [input, output]) = (ANSWERS.len() as u32, [0, 1].map(Surface::Temporary));
    let patch = |surface, rows| Patch { surface, columns: 0..SIDE, rows };
    let draw = |rows, channels| {
        Step::Draw(Draw {
            shader: format!("{preamble}{LIBRARY}{TESTS}").into(),
            target: patch(output, rows),
            channels,
            uniforms: vec![[1.0, 1e6, (ROWS - tests) as f32, (ROWS - 1) as f32]],
            samplers: vec![input],
        })
    };
    let steps = vec![
        Step::Fill(2, [samples, vec![0; 4 * SIDE as usize]].concat().into()),
        Step::Copy(patch(Surface::Temporary(2), 0..1), input, ROWS - 1),
        Step::Copy(patch(Surface::Temporary(2), 1..2), output, ROWS - 1),
        draw(ROWS - tests..ROWS - 1, [true; 4]),
        draw(ROWS - 1..ROWS, [false, true, false, false]),
        Step::Read(patch(output, ROWS - tests..ROWS)),
    ];
    let script = Script { temporaries: vec![ROWS, ROWS, 2], steps };
    let stage = studio.prepare(&script, Vec::new())?;
    let read = studio.perform(&script, stage)?.read;
    studio.drop_spares();
    let is_wrong = |(row, (_, answer)): &(&[[u8; 4]], Test)| {
        (0..).zip(*row).any(|(column, texel)| u32::from_le_bytes(*texel) != answer(column, sample(column)))
    };
    Ok(read.as_chunks().0.chunks(SIDE as usize).zip(ANSWERS).find(is_wrong).map(|(_, (name, _))| name))
}

/// Describes the GPU, or says why it must not be used.
pub fn describe(studio: &mut Studio) -> Result<Description, String> {
    let gl = &studio.gl;
    // SAFETY: the context is current, and each of these has the type that it is asked for as.
    let (name, version, limits) = unsafe {
        let precision = gl.get_shader_precision_format(glow::FRAGMENT_SHADER, glow::HIGH_FLOAT);
        let limits = [
            ("bits of precision", precision.map_or(0, |format| format.precision), 23),
            ("texels along a texture", gl.get_parameter_i32(glow::MAX_TEXTURE_SIZE), SIDE as usize),
            ("samplers", gl.get_parameter_i32(glow::MAX_TEXTURE_IMAGE_UNITS), MOST_SAMPLERS),
            (
                "uniform vectors",
                gl.get_parameter_i32(glow::MAX_FRAGMENT_UNIFORM_VECTORS),
                MOST_UNIFORMS + MOST_SAMPLERS + 1,
            ),
        ];
        (gl.get_parameter_string(glow::RENDERER), gl.get_parameter_string(glow::VERSION), limits)
    };
    if let Some((what, present, needed)) = limits.into_iter().find(|&(_, present, needed)| present < needed as i32) {
        return Err(format!("{name} has {present} {what}, and exact answers need {needed}"));
    }
    if let Some(test) = failed_test(studio, PREAMBLE).map_err(|fault| format!("{name} fails its test: {fault}"))? {
        return Err(format!("{name} gives wrong answers in a test of {test}"));
    }
    let profile = Profile { doubles: false, subnormals: false, compute_units: 4, ..Profile::typical(Dialect::OpenCl) };
    let software = IN_SOFTWARE.iter().any(|known| name.contains(known));
    let (memory_bytes, largest_allocation) = (MEMORY_BYTES, LARGEST_ALLOCATION);
    let capacity = crate::Capacity::TYPICAL;
    Ok(Description {
        name,
        version,
        software,
        shares_memory: false,
        memory_bytes,
        largest_allocation,
        profile,
        capacity,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gles::display::Request;

    /// Mesa's `mediump` has 16 bits, as all floats of a Mali-400 do.
    #[test]
    fn a_gpu_with_short_floats_fails() {
        let (current, gl) = Request::of_this_thread().unwrap().open().unwrap();
        let studio = &mut Studio::new(current, gl).unwrap();
        assert_eq!(failed_test(studio, PREAMBLE), Ok(None));
        assert!(failed_test(studio, &PREAMBLE.replace("highp", "mediump")).unwrap().is_some());
    }
}
