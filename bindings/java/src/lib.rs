//! The native methods of `loopcast.Device`.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use jni_sys::{JNIEnv, jclass, jobject, jstring};
// Built classes look for this in the library that the jar has loaded.
pub use loopcast_c::loopcast_program_devices_v1;
use loopcast_runtime::{Target, on_device_of_program, program_target};

/// The devices of a name, or else `None` with an exception pending.
///
/// # Safety
/// `env` must be this thread's, and the name a string.
unsafe fn target(env: *mut JNIEnv, name: jstring) -> Option<Target> {
    // SAFETY: passed on to the caller. The characters are a C string until they are released.
    unsafe {
        let (jni, mut unused) = ((**env).v1_1, std::ptr::null());
        let characters = Some((jni.GetStringUTFChars)(env, name, null_mut())).filter(|it| !it.is_null())?;
        // It also has the timeline written when the program ends.
        loopcast_program_devices_v1(&raw mut unused);
        let found = program_target(loopcast::internal::contract_of_id, &CStr::from_ptr(characters).to_string_lossy());
        (jni.ReleaseStringUTFChars)(env, name, characters);
        let failure = |why: &String| {
            let class =
                Some((jni.FindClass)(env, c"java/lang/IllegalArgumentException".as_ptr())).filter(|it| !it.is_null());
            class.map(|class| {
                (jni.ThrowNew)(env, class, CString::new(why.replace('\0', "")).unwrap_or_default().as_ptr())
            });
        };
        found.inspect_err(failure).ok()
    }
}

/// `private static native void runOn(String name, Runnable task)`, where the task may be null.
///
/// # Safety
/// Only the JVM calls it.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn Java_loopcast_Device_runOn(env: *mut JNIEnv, _: jclass, name: jstring, task: jobject) {
    // SAFETY: the JVM passes this thread's `env`, and the Java side a string and a `Runnable`. An exception stays pending.
    unsafe {
        let (jni, Some(target)) = ((**env).v1_1, target(env, name).filter(|_| !task.is_null())) else { return };
        let run = (jni.GetMethodID)(env, (jni.GetObjectClass)(env, task), c"run".as_ptr(), c"()V".as_ptr());
        if !run.is_null() {
            on_device_of_program(&target, || (jni.CallVoidMethodA)(env, task, run, std::ptr::null()));
        }
    }
}
