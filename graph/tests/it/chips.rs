//! The names of chips and builds.

use hexbridge_graph::{Build, Chip, SocFamily};

#[test]
fn a_chip_goes_by_the_names_that_users_know() {
    for &chip in Chip::ALL {
        assert_eq!(chip.to_string().parse(), Ok(chip));
    }
    for (chip, names) in [
        (Chip::V60, &["V62", "msm8998", "SDM660"][..]),
        (Chip::V65, &["V65", "sdm845", "Snapdragon 845"]),
        (Chip::V66, &["sm8150", "SM8250", "qrb5165", "RB5", " QCS-610\n"]),
    ] {
        for name in names {
            assert_eq!(name.parse(), Ok(chip), "{name}");
        }
    }
}

#[test]
fn another_name_gets_the_valid_ones() {
    for name in ["v68", "sm8350", "", "66"] {
        let message = name.parse::<Chip>().unwrap_err().to_string();
        for part in
            [&format!("{name:?}"), "V68 and later", "v60 (or v62", "; v65 (or", "; v66 (or", "rb5"]
        {
            assert!(message.contains(part), "{message}");
        }
    }
}

#[test]
fn the_kernels_id_gives_the_chip() {
    let found = |id| SocFamily::of(id).map(|family| (family.chip, family.uses_audio_dsp));
    assert_eq!(found(292), Some((Some(Chip::V60), true)));
    assert_eq!(found(321), Some((Some(Chip::V65), false)));
    assert_eq!(found(455), Some((Some(Chip::V66), false)));
    assert_eq!(found(439), Some((None, false)));
    assert_eq!(found(1), None);
}

#[test]
fn a_build_names_its_version() {
    assert_eq!(Build::default().to_string(), "hexagon_nn 2.20.1 for v60");
    assert_eq!(
        Build::new(Chip::V66).with_version(0x20F00).to_string(),
        "hexagon_nn 2.15.0 for v66"
    );
}
