//! Times the shader that loopcast makes of a float addition, beside a hand-written one with the same packing.
//!
//! Both draw from the same textures, in turns. Only the draws are timed, and the fastest of each counts.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use loopcast_codegen::Parcel;
use loopcast_codegen::gpu::{Binding, Call};
use loopcast_compiler::generate;
use loopcast_drivers::Kind;
use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_ir::{MathMode, Scalar};
use loopcast_shaders::{Draw, LIBRARY, Nest, PREAMBLE, Patch, SIDE, Script, Step, Surface};

const ROWS: u32 = 128;
const LENGTH: u64 = (ROWS * SIDE) as u64;
const BYTES: u64 = 4 * LENGTH;
const ROUNDS: usize = 200;

const LOOP: &str = "void add(int n, const float a[n], const float b[n], float c[n]) {
  for (int i = 0; i < n; i++) c[i] = a[i] + b[i];
}";

const BY_HAND: &str = "
uniform sampler2D s0, s1;
uniform float t0;

void main() {
  vec2 at = gl_FragCoord.xy * vec2(1.0 / 2048.0, t0);
  float a = decode(floor(texture2D(s0, at) * 255.0 + 0.5)), b = decode(floor(texture2D(s1, at) * 255.0 + 0.5));
  gl_FragColor = encode(a + b) / 255.0;
}
";

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Each array has an allocation of its own.
fn generated() -> Outcome<Script> {
    let outlined = Unit::new(LOOP.into(), &Target::lp64()).outline("nest", Checks::Off);
    let nest = outlined.into_iter().flat_map(|function| function.nests).next().ok_or("the loop was not taken")?;
    let parcel = Parcel::new(generate::plan(&nest.function, MathMode::Fast)?);
    let is_array: Vec<_> = parcel.terms[0].inputs.iter().map(|var| var.ty.scalar == Scalar::Ptr).collect();
    let arrays = (0..is_array.len()).filter(|&input| is_array[input]).enumerate();
    let call = Call {
        inputs: (1..).zip(&is_array).map(|(number, &is_array)| if is_array { number << 28 } else { LENGTH }).collect(),
        range: 0..LENGTH as i64,
        bindings: arrays.map(|(allocation, input)| Binding { input, allocation, bytes: BYTES, origin: 0 }).collect(),
    };
    Ok(Nest::new(&parcel, 0)?.script(&call)?.0)
}

fn by_hand(result: usize) -> Script {
    let page = |allocation| Surface::Page { allocation, page: 0 };
    let draw = Draw {
        shader: format!("{PREAMBLE}{LIBRARY}{BY_HAND}").into(),
        target: Patch { surface: page(result), columns: 0..SIDE, rows: 0..ROWS },
        channels: [true; 4],
        uniforms: Vec::new(),
        samplers: (0..3).filter(|&allocation| allocation != result).map(page).collect(),
    };
    Script { temporaries: Vec::new(), steps: vec![Step::Draw(draw)] }
}

/// A software device draws on this process's threads. Their time does not grow when the machine is busy.
fn cpu_time() -> Duration {
    // SAFETY: zeros are a valid `timespec`, which the call may write.
    let mut now: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: as above.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

fn main() -> Outcome<()> {
    let driver = Kind::Gles.discover()?.remove(0);
    let canvas = driver.canvas().ok_or("the device does not draw")?;
    driver.start_timing()?;
    let generated = generated()?;
    let Some(Surface::Page { allocation: result, .. }) = generated.draws().last().map(|draw| draw.target.surface)
    else {
        return Err("the script does not end by drawing into an array".into());
    };
    let scripts = [generated, by_hand(result)].map(Arc::new);

    // Exponents and signs vary, so that no branch of the packing is idle.
    let value = |array: usize, at: u64| ((at * 7919 + array as u64 * 104_729) % 20_011) as f32 * 0.37 - 3000.1;
    let memories = (0..3).map(|_| driver.allocate(BYTES)).collect::<Result<Vec<_>, _>>()?;
    let bytes = |values: &dyn Fn(u64) -> f32| Vec::from_iter((0..LENGTH).flat_map(|at| values(at).to_le_bytes()));
    for (array, memory) in memories.iter().enumerate() {
        driver.upload(&**memory, 0, &bytes(&|at| value(array, at)))?;
    }
    let draw = |script: &Arc<Script>| -> Outcome<Duration> {
        let (signal, _) = canvas.perform(script, &Vec::from_iter(memories.iter().map(|memory| Some(&**memory))))?;
        signal.wait()?;
        Ok(signal.times().map(|(start, end)| end - start).ok_or("the draw was not timed")?)
    };

    for script in &scripts {
        let mut sums = vec![0; BYTES as usize];
        driver.upload(&*memories[result], 0, &sums)?;
        draw(script)?;
        driver.download(&*memories[result], 0, &mut sums)?;
        for (at, sum) in (0..).zip(sums.as_chunks().0) {
            let (sum, expected) = (f32::from_le_bytes(*sum), value((result + 1) % 3, at) + value((result + 2) % 3, at));
            if sum.is_nan() || (sum - expected).abs() > 1e-3 {
                return Err(format!("sum {at} is {sum}, not {expected}").into());
            }
        }
    }

    let (mut elapsed, mut used) = ([Duration::MAX; 2], [Duration::MAX; 2]);
    for turn in (0..2).cycle().take(2 * ROUNDS) {
        let before = cpu_time();
        elapsed[turn] = draw(&scripts[turn])?.min(elapsed[turn]);
        used[turn] = (cpu_time() - before).min(used[turn]);
    }
    let device = driver.description();
    println!("{LENGTH} floats on {}{}", device.name, if device.software { " (software, not a GPU)" } else { "" });
    for (clock, [ours, theirs]) in
        [("elapsed", elapsed)].into_iter().chain(device.software.then_some(("CPU time", used)))
    {
        println!(
            "{clock}: generated {ours:.2?}, hand-written {theirs:.2?}: {:.2} times",
            ours.div_duration_f64(theirs)
        );
    }
    Ok(())
}
