//! Which board and chip this is, and which DSP that has, by what the kernel reports.

use std::fmt;
use std::path::Path;

use hexbridge_graph::Chip::{V60, V65, V66};
use hexbridge_graph::{Chip, SocFamily};

use super::search::{Domain, Search};
use super::skel::COMMON_SKEL;

const ID_FILES: [&str; 2] = ["sys/devices/soc0/soc_id", "sys/devices/system/soc/soc0/id"];
const NAME_FILE: &str = "sys/devices/soc0/machine";
const DEVICE_TREE: &str = "sys/firmware/devicetree/base";

/// A file of `/sys`, without the line end or the device tree's NUL.
pub(super) fn kernel_text(file: &Path) -> Option<String> {
    let bytes = std::fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.trim_end_matches('\0').trim().to_owned()).filter(|text| !text.is_empty())
}

#[derive(Clone, Debug)]
pub(super) struct Soc {
    id: Option<u32>,
    /// Qualcomm's own kernels give a code name, such as KONA.
    name: Option<String>,
    /// The device tree's name for the board.
    pub board: Option<String>,
    pub is_qualcomms: bool,
    /// Nothing for a chip that is not in the table.
    pub family: Option<&'static SocFamily>,
    pub domain: Domain,
}

impl Soc {
    pub fn identify(search: &Search) -> Self {
        let read = |file: &str| kernel_text(&search.system_path(file));
        let id = ID_FILES.into_iter().find_map(|file| read(file)?.parse().ok());
        // The driver that gives the id is optional in mainline kernels. The device tree is not.
        let compatible = read(&format!("{DEVICE_TREE}/compatible")).unwrap_or_default();
        let names = compatible.split('\0').filter_map(|entry| entry.strip_prefix("qcom,"));
        let listed = names.clone().find(|name| SocFamily::named(name).is_some());
        let family = id.and_then(SocFamily::of).or(listed.and_then(SocFamily::named));
        let uses_audio_dsp = family.is_some_and(|family| family.uses_audio_dsp);
        Self {
            id,
            name: id.and_then(|_| read(NAME_FILE)).or(listed.map(str::to_uppercase)),
            board: read(&format!("{DEVICE_TREE}/model")),
            is_qualcomms: family.is_some() || names.count() > 0,
            family,
            domain: if uses_audio_dsp { Domain::Adsp } else { Domain::Cdsp },
        }
    }

    /// Whether it is known to have V68 or later, for which there is no hexagon_nn.
    pub fn is_too_new(&self) -> bool {
        self.family.is_some_and(|family| family.chip.is_none())
    }

    /// Its DSP's generation. A chip that the table lacks is probably a V66.
    pub fn likely_chip(&self) -> Chip {
        self.family.and_then(|family| family.chip).unwrap_or(V66)
    }

    /// The skel that Qualcomm builds for it.
    pub fn skel(&self) -> &'static str {
        match self.likely_chip() {
            V60 => COMMON_SKEL,
            V65 => "libhexagon_nn_skel_v65.so",
            V66 | _ => "libhexagon_nn_skel_v66.so",
        }
    }

    /// Whether it is worth asking for an unsigned process.
    pub fn may_run_unsigned(&self) -> bool {
        self.family.is_none_or(|family| family.chip == Some(V66))
    }
}

impl fmt::Display for Soc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.id, self.name.as_deref().map(str::escape_debug)) {
            (None, None) => return f.write_str("no SoC id can be read; trying all the same"),
            (None, Some(name)) => write!(f, "{name}")?,
            (Some(id), None) => write!(f, "SoC {id}")?,
            (Some(id), Some(name)) => write!(f, "SoC {id} ({name})")?,
        }
        match self.family.map(|family| family.chip) {
            None => f.write_str(" is not in the table; trying all the same"),
            Some(None) => f.write_str(" has Hexagon V68 or later"),
            Some(Some(chip)) => write!(f, " has Hexagon {chip:?}"),
        }
    }
}
