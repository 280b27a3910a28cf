//! Lays out the command, the delegate and the simulator in `OUT_DIR` as a wheel holds them, since
//! maturin itself builds only the module.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Names a folder in which `cargo build --workspace` has put the three.
const BUILT: &str = "HEXBRIDGE_BUILT";

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed={BUILT}");
    if !cfg!(feature = "wheel") {
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let built = match env::var_os(BUILT) {
        Some(folder) => folder.into(),
        None => build_workspace(&out.join("target"))?,
    };
    // Installers put what is in this folder on the PATH.
    let scripts = format!("hexbridge-{}.data/scripts", env!("CARGO_PKG_VERSION"));
    copy_into(&out.join(scripts), &built, "hexbridge")?;
    for library in ["hexbridge_ffi", "hexagon_stub"] {
        copy_into(&out.join("hexbridge"), &built, &format!("{DLL_PREFIX}{library}{DLL_SUFFIX}"))?;
    }
    Ok(())
}

/// For maturin when it is called directly. The running cargo has locked its own target folder.
fn build_workspace(target_dir: &Path) -> Result<PathBuf> {
    let (target, profile) = (env::var("TARGET")?, env::var("PROFILE")?);
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--locked", "--workspace", "--target", &target, "--target-dir"])
        .arg(target_dir)
        .args((profile == "release").then_some("--release"))
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .env("CARGO_PROFILE_RELEASE_STRIP", "true")
        .stdout(io::stderr())
        .status()?;
    // Only that cargo knows what the three depend on. A missing file has this script run each time.
    println!("cargo::rerun-if-changed={}", target_dir.join("always").display());
    match status.success() {
        true => Ok(target_dir.join(target).join(profile)),
        false => Err(format!("building the command and the libraries ended with {status}").into()),
    }
}

fn copy_into(folder: &Path, built: &Path, name: &str) -> Result<()> {
    let source = built.join(name);
    println!("cargo::rerun-if-changed={}", source.display());
    fs::create_dir_all(folder)?;
    fs::copy(&source, folder.join(name))
        .map_err(|error| format!("cannot copy {}: {error}", source.display()))?;
    Ok(())
}
