//! Keeps the library loaded, for the sake of its threads.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libloopcast_opencl.so,-z,nodelete");
}
