//! Link options of the shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if matches!(std::env::var("CARGO_CFG_TARGET_OS").as_deref(), Ok("linux" | "android")) {
        // So that programs record its name and not its path. Without a version, as Android
        // requires: the C API grows without breaking its callers.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libhexbridge_ffi.so");
        // After `dlclose`, its threads and the destructors of its thread-locals still run its code.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
