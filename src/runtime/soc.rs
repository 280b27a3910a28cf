//! Which DSP a chip has, by the id that the kernel reports.

use std::fmt;

use hexbridge_graph::Chip::{V60, V65, V66};
use hexbridge_graph::SocFamily;

use super::search::{Domain, Search};
use super::skel::COMMON_SKEL;

const ID_FILES: [&str; 2] = ["sys/devices/soc0/soc_id", "sys/devices/system/soc/soc0/id"];

#[derive(Clone, Copy, Debug)]
pub(super) struct Soc {
    id: Option<u32>,
    /// Nothing for a chip that is not in the table.
    pub family: Option<&'static SocFamily>,
    pub domain: Domain,
}

impl Soc {
    pub fn identify(search: &Search) -> Self {
        let read =
            |file| std::fs::read_to_string(search.system_path(file)).ok()?.trim().parse().ok();
        let id = ID_FILES.into_iter().find_map(read);
        let family = id.and_then(SocFamily::of);
        let uses_audio_dsp = family.is_some_and(|family| family.uses_audio_dsp);
        Self { id, family, domain: if uses_audio_dsp { Domain::Adsp } else { Domain::Cdsp } }
    }

    /// Whether it is known to have V68 or later, for which there is no hexagon_nn.
    pub fn is_too_new(self) -> bool {
        self.family.is_some_and(|family| family.chip.is_none())
    }

    /// The skel that Qualcomm builds for it. A chip that the table lacks is probably a V66.
    pub fn skel(self) -> &'static str {
        match self.family.and_then(|family| family.chip) {
            Some(V60) => COMMON_SKEL,
            Some(V65) => "libhexagon_nn_skel_v65.so",
            Some(_) | None => "libhexagon_nn_skel_v66.so",
        }
    }

    /// Whether it is worth asking for an unsigned process.
    pub fn may_run_unsigned(self) -> bool {
        self.family.is_none_or(|family| family.chip == Some(V66))
    }
}

impl fmt::Display for Soc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.id, self.family.map(|family| family.chip)) {
            (None, _) => f.write_str("no SoC id can be read; trying all the same"),
            (Some(id), None) => write!(f, "SoC {id} is not in the table; trying all the same"),
            (Some(id), Some(None)) => write!(f, "SoC {id} has Hexagon V68 or later"),
            (Some(id), Some(Some(chip))) => write!(f, "SoC {id} has Hexagon {chip:?}"),
        }
    }
}
