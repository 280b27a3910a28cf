//! Link options of the shared library, for the reasons that `ffi/build.rs` gives.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if matches!(std::env::var("CARGO_CFG_TARGET_OS").as_deref(), Ok("linux" | "android")) {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libhexagon_stub.so");
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
