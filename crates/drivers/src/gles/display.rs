//! Getting a context where there may be no screen.

use std::ffi::c_void;
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex};

use khronos_egl::{self as egl, DynamicInstance, EGL1_4};

use super::INSTALL;
use crate::{library, lock};

const PLATFORM_DEVICE: u32 = 0x313F;
const PLATFORM_GBM: u32 = 0x31D7;
const PLATFORM_SURFACELESS: u32 = 0x31DD;
const RENDER_NODE: &str = "/dev/dri/renderD128";

type Egl = DynamicInstance<EGL1_4>;

/// They are never closed, and no display is ever terminated: the program may be using the same one.
static LIBRARIES: LazyLock<Result<(Egl, &'static libloading::Library), String>> = LazyLock::new(|| {
    // SAFETY: it is the system's EGL.
    let egl = unsafe { Egl::load_required() }.map_err(|cause| format!("there is no EGL 1.4 ({cause}): {INSTALL}"))?;
    let gles = library::open_any(&["libGLESv2.so.2", "libGLESv2.so"]);
    Ok((egl, gles.map_err(|cause| format!("there is no OpenGL ES ({cause}): {INSTALL}"))?))
});

/// What the thread that wants a device has to say about it.
pub struct Request {
    egl: &'static Egl,
    gles: &'static libloading::Library,
    /// The addresses of its own display and context, if it has one, with which textures are then shared.
    callers: Option<(usize, usize)>,
}

/// A context that is current on this thread until it is dropped.
pub struct Current {
    egl: &'static Egl,
    display: egl::Display,
    context: egl::Context,
    surface: Option<egl::Surface>,
    /// Whether the caller's context can see its textures.
    pub is_shared: bool,
}

impl Request {
    pub fn of_this_thread() -> Result<Self, String> {
        let (egl, gles) = LIBRARIES.as_ref().map_err(String::clone)?;
        let callers = egl.get_current_display().zip(egl.get_current_context());
        let callers = callers
            .map(|(display, context)| (display.as_ptr().expose_provenance(), context.as_ptr().expose_provenance()));
        Ok(Self { egl, gles, callers })
    }

    /// Makes a context on the first display that allows one.
    pub fn open(&self) -> Result<(Current, glow::Context), String> {
        // Not every driver sets itself up under a lock.
        static ALONE: Mutex<()> = Mutex::new(());
        let _alone = lock(&ALONE);
        // SAFETY: EGL gave these handles, and checks that they are still alive.
        let callers = self.callers.map(|(display, context)| unsafe {
            let pointer = std::ptr::with_exposed_provenance_mut;
            (egl::Display::from_ptr(pointer(display)), Some(egl::Context::from_ptr(pointer(context))))
        });
        let ways: [fn(&Self) -> Option<egl::Display>; 4] =
            [Self::of_device, Self::of_gbm, Self::surfaceless, Self::usual];
        let displays = callers.into_iter().chain(ways.iter().filter_map(|way| Some((way(self)?, None))));
        let mut why = "EGL has no display".to_owned();
        for (display, shared) in displays {
            match Current::new(self.egl, display, shared) {
                Ok(current) => {
                    // SAFETY: a context is current, and each name leads to its function or to null.
                    return Ok((current, unsafe { glow::Context::from_loader_function(|name| self.function(name)) }));
                }
                Err(cause) => why = format!("EGL gives no ES 2.0 context ({cause})"),
            }
        }
        Err(format!("{why}: {INSTALL}"))
    }

    /// Before EGL 1.5, `eglGetProcAddress` need not know the core functions.
    fn function(&self, name: &str) -> *const c_void {
        // SAFETY: only the address is taken.
        unsafe { self.gles.get::<*const c_void>(name) }.map_or(null(), |symbol| *symbol)
    }

    /// A function of an extension, if EGL has that.
    ///
    /// # Safety
    /// `T` must be its type.
    unsafe fn extension<T: Copy>(&self, extension: &str, function: &str) -> Option<T> {
        let all = self.egl.query_string(None, egl::EXTENSIONS).ok()?.to_string_lossy();
        let address = all.split(' ').find(|name| name.ends_with(extension)).and(self.egl.get_proc_address(function))?;
        // SAFETY: passed on to the caller.
        Some(unsafe { std::mem::transmute_copy(&address) })
    }

    fn of_platform(
        &self,
        extension: &str,
        platform: u32,
        native: impl FnOnce() -> Option<*mut c_void>,
    ) -> Option<egl::Display> {
        type Get = unsafe extern "C" fn(u32, *mut c_void, *const i32) -> *mut c_void;
        // SAFETY: that is its type in EGL_EXT_platform_base, and the native display is of the platform's kind.
        unsafe {
            let display = self.extension::<Get>(extension, "eglGetPlatformDisplayEXT")?(platform, native()?, null());
            (!display.is_null()).then(|| egl::Display::from_ptr(display))
        }
    }

    /// The first of EGL's devices that is hardware.
    fn of_device(&self) -> Option<egl::Display> {
        type List = unsafe extern "C" fn(i32, *mut *mut c_void, *mut i32) -> u32;
        type Text = unsafe extern "C" fn(*mut c_void, i32) -> *const std::ffi::c_char;
        // SAFETY: these are the types in EGL_EXT_device_base, and the list has the room that it is said to have.
        self.of_platform("_platform_device", PLATFORM_DEVICE, || unsafe {
            let (mut devices, mut count) = ([null_mut(); 8], 0);
            self.extension::<List>("_device_base", "eglQueryDevicesEXT")?(8, devices.as_mut_ptr(), &mut count);
            let ask = self.extension::<Text>("_device_base", "eglQueryDeviceStringEXT")?;
            devices.into_iter().take(count as usize).find(|device| {
                let extensions = ask(*device, egl::EXTENSIONS);
                extensions.is_null()
                    || !std::ffi::CStr::from_ptr(extensions).to_string_lossy().contains("device_software")
            })
        })
    }

    fn of_gbm(&self) -> Option<egl::Display> {
        static DEVICE: LazyLock<Option<usize>> = LazyLock::new(|| {
            let node = File::options().read(true).write(true).open(RENDER_NODE).ok()?;
            // SAFETY: that is its type in gbm.h, and the file stays open for good.
            let device = unsafe {
                let gbm = library::open("libgbm.so.1".as_ref()).ok()?;
                gbm.get::<unsafe extern "C" fn(i32) -> *mut c_void>("gbm_create_device").ok()?(node.into_raw_fd())
            };
            (!device.is_null()).then(|| device.expose_provenance())
        });
        self.of_platform("_platform_gbm", PLATFORM_GBM, || DEVICE.map(std::ptr::with_exposed_provenance_mut))
    }

    fn surfaceless(&self) -> Option<egl::Display> {
        self.of_platform("_platform_surfaceless", PLATFORM_SURFACELESS, || Some(null_mut()))
    }

    /// All that a board's own driver may have.
    fn usual(&self) -> Option<egl::Display> {
        // SAFETY: the default display is always a valid one to ask for.
        unsafe { self.egl.get_display(egl::DEFAULT_DISPLAY) }
    }
}

impl Current {
    fn new(egl: &'static Egl, display: egl::Display, shared: Option<egl::Context>) -> Result<Self, egl::Error> {
        egl.initialize(display)?;
        egl.bind_api(egl::OPENGL_ES_API)?;
        let extensions = egl.query_string(Some(display), egl::EXTENSIONS)?.to_string_lossy();
        let needs_surface = !extensions.contains("EGL_KHR_surfaceless_context");
        let surfaces = if needs_surface { egl::PBUFFER_BIT } else { 0 };
        let wanted = [egl::RENDERABLE_TYPE, egl::OPENGL_ES2_BIT, egl::SURFACE_TYPE, surfaces, egl::NONE];
        let config = egl.choose_first_config(display, &wanted)?.ok_or(egl::Error::BadConfig)?;
        let context = egl.create_context(display, config, shared, &[egl::CONTEXT_CLIENT_VERSION, 2, egl::NONE])?;
        let mut current = Self { egl, display, context, surface: None, is_shared: shared.is_some() };
        if needs_surface {
            current.surface =
                Some(egl.create_pbuffer_surface(display, config, &[egl::WIDTH, 1, egl::HEIGHT, 1, egl::NONE])?);
        }
        egl.make_current(display, current.surface, current.surface, Some(context)).map(|()| current)
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // Nothing can be done about a failure here.
        let _ = self.egl.make_current(self.display, None, None, None);
        let _ = self.surface.map(|surface| self.egl.destroy_surface(self.display, surface));
        let _ = self.egl.destroy_context(self.display, self.context);
        let _ = self.egl.release_thread();
    }
}
