//! The variables that say which build of the runtime the shared library simulates.

use hexbridge_graph::{Build, Chip};

/// The environment variable that names the chip, as [`Chip`](hexbridge_graph::Chip) parses it.
pub const CHIP_VARIABLE: &str = "HEXAGON_STUB_CHIP";

/// The environment variable that names the runtime: `aosp`, `tflite`, or a version such as
/// `0x20F00` or `2.15.0`.
pub const VERSION_VARIABLE: &str = "HEXAGON_STUB_VERSION";

/// The value of a variable, which is empty if it is not set.
pub(crate) fn variable(name: &str) -> String {
    std::env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_owned()
}

/// Reads the values of [`CHIP_VARIABLE`] and [`VERSION_VARIABLE`]. Without a version it is the
/// `expected` runtime.
pub(crate) fn parse_build(
    chip: &str,
    version: &str,
    expected: fn(Chip) -> Build,
) -> Result<Build, String> {
    let chip = match chip {
        "" => Chip::default(),
        name => name.parse().map_err(|error| format!("{CHIP_VARIABLE}: {error}"))?,
    };
    match version.to_ascii_lowercase().as_str() {
        "" => Ok(expected(chip)),
        "aosp" => Ok(Build::aosp(chip)),
        "tflite" => Ok(Build::tflite(chip)),
        number => {
            parse_version(number).map(|it| Build::new(chip).with_version(it)).ok_or_else(|| {
                let valid = "aosp, tflite or a version such as 0x20F00 or 2.15.0";
                format!("{VERSION_VARIABLE}: {version:?} is not {valid}")
            })
        }
    }
}

fn parse_version(text: &str) -> Option<u32> {
    if let Some(digits) = text.strip_prefix("0x") {
        return u32::from_str_radix(digits, 16).ok();
    }
    let parts: Vec<u8> = text.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let [major, minor, patch] = parts.try_into().ok()?;
    Some(u32::from_be_bytes([0, major, minor, patch]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_is_read_or_the_variable_is_named() {
        let parse_build = |chip, version| parse_build(chip, version, Build::aosp);
        assert_eq!(parse_build("", ""), Ok(Build::aosp(Chip::V60)));
        assert_eq!(parse_build("v65", "TFLite"), Ok(Build::tflite(Chip::V65)));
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
