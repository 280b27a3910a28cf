//! Builds what tests load or run: the workspace's shared libraries, and C programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The simulator as a shared library.
pub fn stub_library() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| build_library("hexagon_stub"));
    &PATH
}

/// Builds the shared libraries, which `cargo test` does not, and gives the path of one.
pub fn build_library(name: &str) -> PathBuf {
    let output = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--message-format=json-render-diagnostics"])
        // These targets get the features of `cargo test --workspace`, so nothing is compiled twice.
        .args(["--workspace", "--lib", "--examples"])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    messages
        .map(Result::unwrap)
        .filter(|message| message["target"]["name"] == name && message["filenames"].is_array())
        .flat_map(|message| message["filenames"].as_array().unwrap().clone())
        .map(|name| PathBuf::from(name.as_str().unwrap()))
        .filter(|path| path.extension() == Some(std::env::consts::DLL_EXTENSION.as_ref()))
        .last()
        .unwrap_or_else(|| panic!("there is no shared library {name}"))
}

/// The linker's option with which a program finds the simulator by the name that it records.
fn search_beside_stub() -> String {
    format!("-Wl,-rpath,{}", stub_library().parent().unwrap().display())
}

/// Compiles and links `tests/c/SOURCE` against `hexagon_nn.h`, with warnings as errors.
pub fn compile_c(source: &str, output: &Path, arguments: &[&OsStr]) {
    let mut build = cc::Build::new();
    build.target(env!("TARGET")).host(env!("TARGET")).opt_level(0).cargo_metadata(false);
    build.include(env!("HEXAGON_NN_INCLUDE")).warnings(true).warnings_into_errors(true);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c").join(source);
    let result = build
        .get_compiler()
        .to_command()
        .arg(source)
        .args(arguments)
        .args(
            arguments
                .iter()
                .any(|it| Path::new(it).ends_with("libhexagon_stub.so"))
                .then(search_beside_stub),
        )
        .arg("-o")
        .arg(output)
        .output()
        .unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
}
