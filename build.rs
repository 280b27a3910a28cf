//! Checks the C header against the layouts that the Rust types assert for themselves.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LAYOUTS: &str = r#"
#include <stddef.h>
#include "hexagon_nn.h"
#define HOLDS(condition) _Static_assert(condition, #condition)
HOLDS(sizeof(hexagon_nn_padding_type) == 4);
HOLDS(sizeof(hexagon_nn_input) == 8);
HOLDS(sizeof(hexagon_nn_output) == 48);
HOLDS(offsetof(hexagon_nn_output, elementsize) == 36);
HOLDS(sizeof(hexagon_nn_perfinfo) == 16);
HOLDS(sizeof(hexagon_nn_tensordef) == (sizeof(void *) == 8 ? 40 : 32));
HOLDS(offsetof(hexagon_nn_tensordef, data) == 16);
HOLDS(offsetof(hexagon_nn_tensordef, dataLen) == 16 + sizeof(void *));
HOLDS(offsetof(hexagon_nn_tensordef, data_valid_len) == 20 + sizeof(void *));
"#;

fn main() -> Result<()> {
    let include = PathBuf::from(env::var("DEP_HEXBRIDGE_GRAPH_INCLUDE")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed={}", include.display());
    // For the tests that compile C.
    println!("cargo::rustc-env=HEXAGON_NN_INCLUDE={}", include.display());
    println!("cargo::rustc-env=TARGET={}", env::var("TARGET")?);

    // A C compiler for the target is optional, so only a failure of one that works is an error.
    if compile("#include <stdint.h>\n", &include, &out, false).is_ok() {
        compile(LAYOUTS, &include, &out, true)?;
    }
    #[cfg(feature = "bindgen")]
    generate_bindings(&include, &out)?;
    Ok(())
}

fn compile(source: &str, include: &Path, out: &Path, show_errors: bool) -> Result<()> {
    let file = out.join("layouts.c");
    fs::write(&file, source)?;
    cc::Build::new()
        .file(file)
        .include(include)
        .cargo_warnings(show_errors)
        .try_compile_intermediates()?;
    Ok(())
}

/// Writes what `graph/src/sys.rs` should hold.
#[cfg(feature = "bindgen")]
fn generate_bindings(include: &Path, out: &Path) -> Result<()> {
    bindgen::builder()
        .header(include.join("hexagon_nn.h").to_string_lossy())
        .allowlist_item("hex(agon|nn)_.*")
        .merge_extern_blocks(true)
        .prepend_enum_name(false)
        .use_core()
        .derive_default(true)
        .no_default("hexagon_nn_(tensordef|string_option|execute_info|op_node|const_node)")
        .layout_tests(false)
        .disable_header_comment()
        .generate()?
        .write_to_file(out.join("sys.rs"))?;
    Ok(())
}
