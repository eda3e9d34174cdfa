//! The C toolchain, the cache of compiled code, and loading it.
