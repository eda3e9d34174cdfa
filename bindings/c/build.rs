//! Names the library as it is installed, and keeps it loaded for the sake of its threads.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libloopcast.so,-z,nodelete");
}
