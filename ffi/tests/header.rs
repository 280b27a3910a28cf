//! The files that are installed with the libraries agree with the code.

use std::path::Path;

#[test]
fn the_header_is_what_cbindgen_generates() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config);
    let mut generated = Vec::new();
    builder.with_src(root.join("src/api/mod.rs")).generate().unwrap().write(&mut generated);
    let header = root.join("include/hexbridge.h");
    if std::env::var_os("HEXBRIDGE_UPDATE_HEADER").is_some() {
        std::fs::write(&header, &generated).unwrap();
    }
    assert!(std::fs::read(header).unwrap() == generated, "set HEXBRIDGE_UPDATE_HEADER=1 to update");
}

#[test]
fn pkg_config_has_the_crates_version() {
    let version = concat!("Version: ", env!("CARGO_PKG_VERSION"));
    assert!(include_str!("../hexbridge.pc").lines().any(|line| line == version));
}
