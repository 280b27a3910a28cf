//! The variables that say which build of the runtime the shared library simulates.

use hexbridge_graph::Build;

/// The environment variable that names the chip, as [`Chip`](hexbridge_graph::Chip) parses it.
pub const CHIP_VARIABLE: &str = "HEXAGON_STUB_CHIP";

/// The environment variable that gives the runtime's version, as `0x20F00` or as `2.15.0`.
pub const VERSION_VARIABLE: &str = "HEXAGON_STUB_VERSION";

/// The value of a variable, which is empty if it is not set.
pub(crate) fn variable(name: &str) -> String {
    std::env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_owned()
}

/// Reads the values of [`CHIP_VARIABLE`] and [`VERSION_VARIABLE`]. An empty one is the default.
pub(crate) fn parse_build(chip: &str, version: &str) -> Result<Build, String> {
    let mut build = Build::default();
    if !chip.is_empty() {
        build.chip = chip.parse().map_err(|error| format!("{CHIP_VARIABLE}: {error}"))?;
    }
    if !version.is_empty() {
        build.version = parse_version(version).ok_or_else(|| {
            format!("{VERSION_VARIABLE}: {version:?} is not a version such as 0x20F00 or 2.15.0")
        })?;
    }
    Ok(build)
}

fn parse_version(text: &str) -> Option<u32> {
    if let Some(digits) = text.to_ascii_lowercase().strip_prefix("0x") {
        return u32::from_str_radix(digits, 16).ok();
    }
    let parts: Vec<u8> = text.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let [major, minor, patch] = parts.try_into().ok()?;
    Some(u32::from_be_bytes([0, major, minor, patch]))
}

#[cfg(test)]
mod tests {
    use hexbridge_graph::Chip;

    use super::*;

    #[test]
    fn a_build_is_read_or_the_variable_is_named() {
        assert_eq!(parse_build("", ""), Ok(Build::default()));
        for version in ["0x20F00", "0X20f00", "2.15.0"] {
            assert_eq!(
                parse_build("RB5", version),
                Ok(Build::new(Chip::V66).with_version(0x20F00))
            );
        }
        assert!(parse_build("v68", "").unwrap_err().starts_with(CHIP_VARIABLE));
        for version in ["20F00", "2.15", "2.256.0", "0x", "0x123456789"] {
            assert!(parse_build("", version).unwrap_err().starts_with(VERSION_VARIABLE));
        }
    }
}
