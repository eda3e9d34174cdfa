//! A context, with its compiled shaders and spare textures, and running scripts on it.

use std::collections::HashMap;
use std::sync::Arc;

use glow::{HasContext, UniformLocation};
use loopcast_shaders::{Draw, MOST_SAMPLERS, Patch, Performed, Script, Step, Surface};

use super::display::Current;
use super::textures::{Page, corner_and_size};
use crate::Fault;

/// One triangle that covers any viewport.
const CORNERS: [f32; 6] = [-1.0, -1.0, 3.0, -1.0, -1.0, 3.0];
const VERTEX_SHADER: &str =
    "#version 100\nattribute vec2 corner;\nvoid main() { gl_Position = vec4(corner, 0.0, 1.0); }\n";
/// When there are more, all are dropped.
const MOST_PROGRAMS: usize = 512;
/// The rows of temporaries that are kept for the next script.
const SPARE_ROWS: u32 = 2048;

pub struct Studio {
    pub gl: glow::Context,
    vertex_shader: glow::Shader,
    corners: glow::Buffer,
    programs: HashMap<Arc<str>, Arc<Program>>,
    /// Scripts that are ready but have not run. They count on their programs.
    stages: usize,
    spares: Vec<Page>,
    /// It comes last, so as to be dropped last.
    pub current: Current,
}

struct Program {
    name: glow::Program,
    values: Option<UniformLocation>,
    scales: Vec<Option<UniformLocation>>,
}

/// All that a script needs, so that it cannot fail for want of anything.
pub struct Stage {
    allocations: Vec<Vec<Page>>,
    temporaries: Vec<Page>,
}

impl Stage {
    /// Only a fetch that no fragment uses has none.
    fn page(&self, surface: Surface) -> Option<Page> {
        match surface {
            Surface::Page { allocation, page } => self.allocations.get(allocation)?.get(page).copied(),
            Surface::Temporary(number) => self.temporaries.get(number).copied(),
        }
    }

    fn page_of(&self, surface: Surface) -> Result<Page, Fault> {
        self.page(surface).ok_or_else(|| Fault::Lost(format!("a script names {surface:?}, which it was not given")))
    }
}

/// # Safety
/// The context must be current.
unsafe fn compile(gl: &glow::Context, kind: u32, text: &str) -> Result<glow::Shader, Fault> {
    // SAFETY: passed on to the caller.
    unsafe {
        let shader = gl.create_shader(kind).map_err(Fault::Refused)?;
        gl.shader_source(shader, text);
        gl.compile_shader(shader);
        if gl.get_shader_compile_status(shader) {
            return Ok(shader);
        }
        let log = gl.get_shader_info_log(shader);
        gl.delete_shader(shader);
        Err(Fault::Build(log))
    }
}

impl Studio {
    pub fn new(current: Current, gl: glow::Context) -> Result<Self, Fault> {
        // SAFETY: `current` is, and the attribute reads the three corners that its buffer has.
        let (vertex_shader, corners) = unsafe {
            gl.bind_framebuffer(glow::FRAMEBUFFER, Some(gl.create_framebuffer().map_err(Fault::Refused)?));
            let corners = gl.create_buffer().map_err(Fault::Refused)?;
            gl.bind_buffer(glow::ARRAY_BUFFER, Some(corners));
            gl.buffer_data_u8_slice(
                glow::ARRAY_BUFFER,
                CORNERS.map(f32::to_ne_bytes).as_flattened(),
                glow::STATIC_DRAW,
            );
            gl.vertex_attrib_pointer_f32(0, 2, glow::FLOAT, false, 0, 0);
            gl.enable_vertex_attrib_array(0);
            gl.disable(glow::DITHER);
            gl.enable(glow::SCISSOR_TEST);
            (compile(&gl, glow::VERTEX_SHADER, VERTEX_SHADER)?, corners)
        };
        Ok(Self { gl, vertex_shader, corners, programs: HashMap::new(), stages: 0, spares: Vec::new(), current })
    }

    /// Turns GL's error, if it has one, into a fault.
    pub fn check(&self, call: &str, fault: fn(String) -> Fault) -> Result<(), Fault> {
        // SAFETY: the context is current.
        match unsafe { self.gl.get_error() } {
            glow::NO_ERROR => Ok(()),
            error => Err(fault(format!("{call}: error {error:#x}"))),
        }
    }

    pub fn finish(&self) -> Result<(), Fault> {
        // SAFETY: the context is current.
        unsafe { self.gl.finish() };
        self.check("glFinish", Fault::Lost)
    }

    fn link(&self, text: &str) -> Result<Program, Fault> {
        let gl = &self.gl;
        // SAFETY: the context is current.
        unsafe {
            let shader = compile(gl, glow::FRAGMENT_SHADER, text)?;
            let name = gl.create_program().map_err(Fault::Refused)?;
            [self.vertex_shader, shader].into_iter().for_each(|shader| gl.attach_shader(name, shader));
            // It goes when the program does.
            gl.delete_shader(shader);
            gl.bind_attrib_location(name, 0, "corner");
            gl.link_program(name);
            if !gl.get_program_link_status(name) {
                let log = gl.get_program_info_log(name);
                gl.delete_program(name);
                return Err(Fault::Build(log));
            }
            gl.use_program(Some(name));
            let sampler = |unit: usize| {
                gl.uniform_1_i32(gl.get_uniform_location(name, &format!("s{unit}")).as_ref(), unit as i32);
                gl.get_uniform_location(name, &format!("t{unit}"))
            };
            Ok(Program {
                name,
                scales: (0..MOST_SAMPLERS).map(sampler).collect(),
                values: gl.get_uniform_location(name, "u"),
            })
        }
    }

    fn drop_programs(&mut self) {
        // SAFETY: the context is current.
        self.programs.drain().for_each(|(_, program)| unsafe { self.gl.delete_program(program.name) });
    }

    pub fn drop_spares(&mut self) {
        std::mem::take(&mut self.spares).into_iter().for_each(|page| self.delete(page));
    }

    /// Compiles a script's shaders, and finds its temporaries. A failure changes no page.
    pub fn prepare(&mut self, script: &Script, allocations: Vec<Vec<Page>>) -> Result<Stage, Fault> {
        if self.programs.len() > MOST_PROGRAMS && self.stages == 0 {
            self.drop_programs();
        }
        for Draw { shader, .. } in script.draws() {
            if !self.programs.contains_key(shader) {
                self.programs.insert(shader.clone(), self.link(shader)?.into());
            }
        }
        let mut temporaries = Vec::new();
        for &rows in &script.temporaries {
            let fitting = (0..self.spares.len()).filter(|&at| self.spares[at].rows >= rows);
            let spare = fitting.min_by_key(|&at| self.spares[at].rows).map(|at| self.spares.remove(at));
            match spare.map_or_else(|| self.new_page(rows), Ok) {
                Ok(page) => temporaries.push(page),
                Err(fault) => {
                    temporaries.append(&mut self.spares);
                    temporaries.into_iter().for_each(|page| self.delete(page));
                    return Err(fault);
                }
            }
        }
        self.stages += 1;
        Ok(Stage { allocations, temporaries })
    }

    /// Runs a script to its end.
    pub fn perform(&mut self, script: &Script, mut stage: Stage) -> Result<Performed, Fault> {
        let mut performed = Performed::default();
        let ran = self.run(&script.steps, &mut stage, &mut performed).and_then(|()| self.finish());
        self.stages -= 1;
        self.spares.append(&mut stage.temporaries);
        while self.spares.iter().map(|page| page.rows).sum::<u32>() > SPARE_ROWS {
            let oldest = self.spares.remove(0);
            self.delete(oldest);
        }
        ran.map(|()| performed)
    }

    fn bytes_of(&self, patch: &Patch, stage: &Stage) -> Result<Vec<u8>, Fault> {
        let mut bytes = vec![0; 4 * patch.columns.len() * patch.rows.len()];
        self.read(stage.page_of(patch.surface)?, &(patch.columns.clone(), patch.rows.clone()), &mut bytes);
        self.check("glReadPixels", Fault::Lost).map(|()| bytes)
    }

    fn has_any(&self, patch: &Patch, channel: usize, stage: &Stage) -> Result<bool, Fault> {
        Ok(self.bytes_of(patch, stage)?.chunks(4).any(|texel| texel[channel] != 0))
    }

    fn run(&self, steps: &[Step], stage: &mut Stage, performed: &mut Performed) -> Result<(), Fault> {
        for step in steps {
            match step {
                Step::Draw(draw) => self.draw(draw, stage)?,
                Step::Copy(from, to, row) => {
                    let [x, y, width, height] = corner_and_size(&(from.columns.clone(), from.rows.clone()));
                    self.attach(stage.page_of(from.surface)?);
                    // SAFETY: the context is current.
                    unsafe {
                        self.gl.bind_texture(glow::TEXTURE_2D, Some(stage.page_of(*to)?.name));
                        self.gl.copy_tex_sub_image_2d(glow::TEXTURE_2D, 0, x, *row as i32, x, y, width, height);
                    }
                }
                Step::Fill(number, bytes) => self.upload(&[stage.page_of(Surface::Temporary(*number))?], 0, bytes)?,
                Step::Swap(a, b) => stage.temporaries.swap(*a, *b),
                Step::While(patch, channel, steps) => {
                    while self.has_any(patch, *channel, stage)? {
                        self.run(steps, stage, performed)?;
                    }
                }
                Step::StopIfAny(patch) if self.has_any(patch, 0, stage)? => {
                    performed.has_stopped = true;
                    break;
                }
                Step::StopIfAny(_) => {}
                Step::Read(patch) => performed.read.extend(self.bytes_of(patch, stage)?),
            }
        }
        Ok(())
    }

    fn draw(&self, Draw { shader, target, channels, uniforms, samplers }: &Draw, stage: &Stage) -> Result<(), Fault> {
        let (gl, program) = (&self.gl, &self.programs[shader]);
        let [x, y, width, height] = corner_and_size(&(target.columns.clone(), target.rows.clone()));
        self.attach(stage.page_of(target.surface)?);
        // SAFETY: the context is current, and the one attribute has three corners.
        unsafe {
            gl.use_program(Some(program.name));
            if !uniforms.is_empty() {
                gl.uniform_4_f32_slice(program.values.as_ref(), uniforms.as_flattened());
            }
            for (unit, page) in samplers.iter().map(|surface| stage.page(*surface)).enumerate().rev() {
                gl.active_texture(glow::TEXTURE0 + unit as u32);
                gl.bind_texture(glow::TEXTURE_2D, page.map(|page| page.name));
                gl.uniform_1_f32(program.scales[unit].as_ref(), 1.0 / page.map_or(1, |page| page.rows) as f32);
            }
            gl.viewport(x, y, width, height);
            gl.scissor(x, y, width, height);
            gl.color_mask(channels[0], channels[1], channels[2], channels[3]);
            gl.draw_arrays(glow::TRIANGLES, 0, 3);
            // Some drivers copy by drawing.
            gl.color_mask(true, true, true, true);
            gl.scissor(0, 0, loopcast_shaders::SIDE as i32, loopcast_shaders::SIDE as i32);
            gl.flush();
        }
        self.check("glDrawArrays", Fault::Lost)
    }
}

impl Drop for Studio {
    /// They would outlive the context if a caller's shares them.
    fn drop(&mut self) {
        self.drop_programs();
        self.drop_spares();
        // SAFETY: the context is current.
        unsafe {
            self.gl.delete_shader(self.vertex_shader);
            self.gl.delete_buffer(self.corners);
        }
    }
}
