//! The generations of the DSP, and the systems on a chip that have them.

use std::fmt;
use std::str::FromStr;

/// The generation of Hexagon that a runtime was built for, which decides its arithmetic.
///
/// It parses from `v60`, `v65` and `v66`, and from names such as `sdm845`, `RB5` or
/// `Snapdragon 855`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Chip {
    /// V60 and V62: Snapdragon 660, 820 and 835. Such a build also runs on V65 and V66.
    #[default]
    V60,
    /// Snapdragon 670 and 845.
    V65,
    /// Snapdragon 855 and 865, the RB5 and the QCS610.
    V66,
}

impl Chip {
    /// Every generation, the oldest first.
    pub const ALL: &[Self] = &[Self::V60, Self::V65, Self::V66];

    /// The threads among which hexagon_nn shares vector work.
    pub const fn vector_threads(self) -> u32 {
        match self {
            Self::V60 | Self::V65 => 2,
            Self::V66 => 4,
        }
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::V60 => "v60",
            Self::V65 => "v65",
            Self::V66 => "v66",
        })
    }
}

impl FromStr for Chip {
    type Err = UnknownChip;

    fn from_str(name: &str) -> Result<Self, UnknownChip> {
        let chip = SocFamily::named(name).and_then(|family| family.chip);
        chip.ok_or_else(|| UnknownChip { name: name.into() })
    }
}

/// A name that is not that of a [`Chip`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownChip {
    name: String,
}

impl fmt::Display for UnknownChip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is no chip that hexagon_nn is known to run on. ", self.name)?;
        f.write_str("V68 and later chips are out of scope. The valid values are")?;
        for (index, &chip) in Chip::ALL.iter().enumerate() {
            let families = FAMILIES.iter().filter(|family| family.chip == Some(chip));
            let names: Vec<_> = families.flat_map(|family| family.names).copied().collect();
            let separator = if index == 0 { "" } else { ";" };
            write!(f, "{separator} {} (or {})", names[0], names[1..].join(", "))?;
        }
        Ok(())
    }
}

impl std::error::Error for UnknownChip {}

/// Systems on a chip that have the same DSP, and reach it in the same way.
#[derive(Debug)]
#[doc(hidden)]
pub struct SocFamily {
    /// Nothing for V68 and later, for which there is no hexagon_nn.
    pub chip: Option<Chip>,
    /// Whether the vector unit is in the audio DSP, not in a compute DSP.
    pub uses_audio_dsp: bool,
    /// As the kernel reports them in `soc_id`.
    ids: &'static [u32],
    /// In lower case, without separators. A chip's first name is its own.
    names: &'static [&'static str],
}

impl SocFamily {
    /// The family of the SoC to which the kernel gives this id.
    pub fn of(id: u32) -> Option<&'static Self> {
        FAMILIES.iter().find(|family| family.ids.contains(&id))
    }

    /// The family of a SoC or board with this name, in any case and with any separators.
    pub fn named(name: &str) -> Option<&'static Self> {
        let key = name.to_ascii_lowercase().replace([' ', '-', '_'], "");
        FAMILIES.iter().find(|family| family.names.contains(&key.trim()))
    }
}

#[rustfmt::skip]
const FAMILIES: &[SocFamily] = &[
    SocFamily {
        chip: Some(Chip::V60),
        uses_audio_dsp: true,
        ids: &[246, 291, 292, 305, 310, 311, 312, 319],
        names: &["v60", "v62", "msm8996", "apq8096", "msm8998", "apq8098", "snapdragon820", "snapdragon821", "snapdragon835"],
    },
    SocFamily {
        chip: Some(Chip::V60),
        uses_audio_dsp: false,
        ids: &[317, 318, 324, 325, 326, 327],
        names: &["sdm630", "sda630", "sdm658", "sda658", "sdm660", "sda660", "snapdragon630", "snapdragon660"],
    },
    SocFamily {
        chip: Some(Chip::V65),
        uses_audio_dsp: false,
        ids: &[321, 336, 337, 341, 347, 360, 365, 366, 393],
        names: &["v65", "sdm670", "sdm845", "sda845", "sm7150", "rb3", "snapdragon670", "snapdragon845"],
    },
    SocFamily {
        chip: Some(Chip::V66),
        uses_audio_dsp: false,
        // Those from 401 on, but for 407, came after Qualcomm's own table.
        ids: &[339, 352, 355, 356, 362, 367, 373, 377, 384, 394, 400, 401, 406, 407, 434, 455, 459, 496, 507, 680],
        names: &[
            "v66", "sm6125", "sm6350", "sm6375", "sm7225", "sm7250", "sm8150", "sm8250", "sa8155", "qcs410", "qcs610",
            "qcs615", "qrb5165", "rb5", "snapdragon855", "snapdragon865",
        ],
    },
    SocFamily {
        chip: None,
        uses_audio_dsp: false,
        ids: &[439, 449, 457, 460, 461, 480, 482, 487, 497, 498, 519],
        names: &[],
    },
];
