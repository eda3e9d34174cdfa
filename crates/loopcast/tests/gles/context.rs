//! A caller that has a GL context of its own.

use std::num::NonZeroU32;
use std::ptr::null_mut;

use glow::HasContext;
use khronos_egl as egl;
use loopcast::{Buffer, Math};
use loopcast_drivers::testing::Operation;

use crate::{Rig, function};

const PLATFORM_SURFACELESS: u32 = 0x31DD;

#[test]
fn it_keeps_its_state_and_takes_a_result_as_a_texture() {
    // SAFETY: it is the system's EGL, the platform takes no native display, and the context is current for all GL calls.
    unsafe {
        let egl = egl::DynamicInstance::<egl::EGL1_5>::load_required().unwrap();
        let display = egl.get_platform_display(PLATFORM_SURFACELESS, null_mut(), &[egl::ATTRIB_NONE]).unwrap();
        egl.initialize(display).unwrap();
        let wanted = [egl::RENDERABLE_TYPE, egl::OPENGL_ES2_BIT, egl::SURFACE_TYPE, egl::PBUFFER_BIT, egl::NONE];
        let config = egl.choose_first_config(display, &wanted).unwrap().unwrap();
        let context = egl.create_context(display, config, None, &[egl::CONTEXT_CLIENT_VERSION, 2, egl::NONE]).unwrap();
        egl.make_current(display, None, None, Some(context)).unwrap();
        let gl = glow::Context::from_loader_function(|name| {
            egl.get_proc_address(name).map_or(null_mut(), |it| it as *mut _)
        });
        let own = gl.create_framebuffer().unwrap();
        gl.bind_framebuffer(glow::FRAMEBUFFER, Some(own));
        gl.enable(glow::BLEND);

        let (rig, x, y) = (Rig::new(), Buffer::<u32>::zeros(5000).unwrap(), Buffer::<u32>::zeros(5000).unwrap());
        function("mirror", Math::Exact).enqueue(&rig.gles, &[5000.into(), (&x).into(), (&y).into()], &[]).unwrap();
        let [texture] = y.textures(&rig.gles).unwrap()[..] else { panic!("there is one texture") };
        assert_eq!((texture.width, texture.height, rig.driver.calls(Operation::Download)), (2048, 3, 0));
        assert!(y.textures(&rig.cpu).unwrap_err().to_string().contains("use `gles`"));

        assert_eq!(egl.get_current_context(), Some(context));
        assert_eq!(gl.get_parameter_i32(glow::FRAMEBUFFER_BINDING) as u32, own.0.get());
        assert!(gl.is_enabled(glow::BLEND) && !gl.is_enabled(glow::SCISSOR_TEST));
        let (name, mut texel) = (NonZeroU32::new(texture.name).map(glow::NativeTexture), [0; 4]);
        gl.framebuffer_texture_2d(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, glow::TEXTURE_2D, name, 0);
        gl.read_pixels(7, 2, 1, 1, glow::RGBA, glow::UNSIGNED_BYTE, glow::PixelPackData::Slice(Some(&mut texel)));
        assert_eq!(u32::from_le_bytes(texel), 2 * 2048 + 7);

        drop((rig, x, y));
        assert_eq!((egl.get_current_context(), gl.get_error()), (Some(context), glow::NO_ERROR));
        egl.make_current(display, None, None, None).unwrap();
    }
}
