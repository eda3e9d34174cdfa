//! The application's own GL context, which has no window, and colours what loopcast has computed.

use std::fs::File;
use std::num::NonZeroU32;
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Context, Error, Result, ensure};
use glow::{HasContext, PixelPackData, PixelUnpackData};
use khronos_egl as egl;
use loopcast::{Buffer, Device};

pub const SIDE: usize = 256;
/// The size of a texture that has a buffer's bytes in order, as loopcast's own do.
const TEXELS: (i32, i32) = (2048, 32);
const PLATFORM_SURFACELESS: u32 = 0x31DD;

const CORNERS: &str = "attribute vec2 corner; void main() { gl_Position = vec4(corner, 0, 1); }";
const COLOURS: &str = "precision highp float;
    uniform sampler2D light;
    void main() {
      vec2 pixel = floor(gl_FragCoord.xy);
      vec2 texel = vec2(mod(pixel.y, 8.0) * 256.0 + pixel.x, floor(pixel.y / 8.0));
      float glow = texture2D(light, (texel + 0.5) / vec2(2048, 32)).r;
      gl_FragColor = vec4(glow * glow, glow, sqrt(glow), 1);
    }";

/// Its context is current on the thread that has opened it.
pub struct Screen {
    gl: glow::Context,
    /// For the ways that give no texture.
    texture: glow::Texture,
    pixels: glow::Buffer,
}

fn context() -> Result<glow::Context> {
    // SAFETY: it is the system's EGL, which stays loaded, and the platform takes no native display.
    unsafe {
        let egl = Box::leak(Box::new(egl::DynamicInstance::<egl::EGL1_5>::load_required()?));
        let display = egl.get_platform_display(PLATFORM_SURFACELESS, null_mut(), &[egl::ATTRIB_NONE])?;
        egl.initialize(display)?;
        let wanted = [egl::RENDERABLE_TYPE, egl::OPENGL_ES2_BIT, egl::SURFACE_TYPE, egl::PBUFFER_BIT, egl::NONE];
        let config = egl.choose_first_config(display, &wanted)?.context("EGL has no OpenGL ES 2")?;
        let context = egl.create_context(display, config, None, &[egl::CONTEXT_CLIENT_VERSION, 2, egl::NONE])?;
        egl.make_current(display, None, None, Some(context))?;
        Ok(glow::Context::from_loader_function(|name| egl.get_proc_address(name).map_or(null_mut(), |it| it as *mut _)))
    }
}

fn new_texture(gl: &glow::Context, (width, height): (i32, i32)) -> Result<glow::Texture> {
    // SAFETY: the context is current.
    unsafe {
        let (texture, nothing) = (gl.create_texture().map_err(Error::msg)?, PixelUnpackData::Slice(None));
        gl.bind_texture(glow::TEXTURE_2D, Some(texture));
        gl.tex_image_2d(
            glow::TEXTURE_2D,
            0,
            glow::RGBA as i32,
            width,
            height,
            0,
            glow::RGBA,
            glow::UNSIGNED_BYTE,
            nothing,
        );
        gl.tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MIN_FILTER, glow::NEAREST as i32);
        gl.tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MAG_FILTER, glow::NEAREST as i32);
        Ok(texture)
    }
}

impl Screen {
    pub fn open() -> Result<Self> {
        let gl = context()?;
        // SAFETY: the context is current.
        unsafe {
            let program = gl.create_program().map_err(Error::msg)?;
            for (kind, source) in [(glow::VERTEX_SHADER, CORNERS), (glow::FRAGMENT_SHADER, COLOURS)] {
                let shader = gl.create_shader(kind).map_err(Error::msg)?;
                gl.shader_source(shader, source);
                gl.compile_shader(shader);
                gl.attach_shader(program, shader);
            }
            gl.bind_attrib_location(program, 0, "corner");
            gl.link_program(program);
            ensure!(gl.get_program_link_status(program), "{}", gl.get_program_info_log(program));
            gl.use_program(Some(program));

            let pixels = gl.create_buffer().map_err(Error::msg)?;
            gl.bind_buffer(glow::ARRAY_BUFFER, Some(pixels));
            gl.buffer_data_size(glow::ARRAY_BUFFER, 4 * TEXELS.0 * TEXELS.1, glow::STREAM_DRAW);
            gl.bind_buffer(glow::ARRAY_BUFFER, Some(gl.create_buffer().map_err(Error::msg)?));
            let triangle = [-1.0_f32, -1.0, 3.0, -1.0, -1.0, 3.0];
            gl.buffer_data_u8_slice(glow::ARRAY_BUFFER, bytemuck::cast_slice(&triangle), glow::STATIC_DRAW);
            gl.vertex_attrib_pointer_f32(0, 2, glow::FLOAT, false, 0, 0);
            gl.enable_vertex_attrib_array(0);

            let picture = Some(new_texture(&gl, (SIDE as i32, SIDE as i32))?);
            gl.bind_framebuffer(glow::FRAMEBUFFER, Some(gl.create_framebuffer().map_err(Error::msg)?));
            gl.framebuffer_texture_2d(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, glow::TEXTURE_2D, picture, 0);
            gl.viewport(0, 0, SIDE as i32, SIDE as i32);
            Ok(Self { texture: new_texture(&gl, TEXELS)?, pixels, gl })
        }
    }

    /// Draws a buffer, straight from a device where that can be, and says which way it came.
    pub fn draw(&self, light: &Buffer<i32>, interop: Option<&Device>) -> Result<&'static str> {
        let (gl, (width, height)) = (&self.gl, TEXELS);
        // SAFETY: the context is current, and each source of texels has as many as the texture.
        unsafe {
            let fill = |from| {
                gl.tex_sub_image_2d(glow::TEXTURE_2D, 0, 0, 0, width, height, glow::RGBA, glow::UNSIGNED_BYTE, from)
            };
            gl.bind_texture(glow::TEXTURE_2D, Some(self.texture));
            let way = match interop {
                Some(device) if device.name().starts_with("gles") => {
                    let name = NonZeroU32::new(light.textures(device)?[0].name);
                    gl.bind_texture(glow::TEXTURE_2D, name.map(glow::NativeTexture));
                    "from its texture"
                }
                Some(device) if device.name().starts_with("cuda") => {
                    light.copy_to_gl(device, self.pixels.0.get())?;
                    gl.bind_buffer(glow::PIXEL_UNPACK_BUFFER, Some(self.pixels));
                    fill(PixelUnpackData::BufferOffset(0));
                    gl.bind_buffer(glow::PIXEL_UNPACK_BUFFER, None);
                    "from a GL buffer"
                }
                _ => {
                    fill(PixelUnpackData::Slice(Some(bytemuck::cast_slice(&light.to_vec()?))));
                    "through the host"
                }
            };
            gl.draw_arrays(glow::TRIANGLES, 0, 3);
            Ok(way)
        }
    }

    pub fn save(&self, file: &Path) -> Result<()> {
        let (mut bytes, side) = (vec![0; 4 * SIDE * SIDE], SIDE as i32);
        // SAFETY: the context is current, and the bytes have room for the picture.
        unsafe {
            self.gl.read_pixels(
                0,
                0,
                side,
                side,
                glow::RGBA,
                glow::UNSIGNED_BYTE,
                PixelPackData::Slice(Some(&mut bytes)),
            )
        };
        let mut encoder = png::Encoder::new(File::create(file)?, side as u32, side as u32);
        encoder.set_color(png::ColorType::Rgba);
        Ok(encoder.write_header()?.write_image_data(&bytes)?)
    }
}
