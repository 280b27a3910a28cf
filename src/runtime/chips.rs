//! Which DSP a chip has, by the id that the kernel reports.

use std::fmt;

use super::search::{Domain, Search};
use super::skel::COMMON_SKEL;

const ID_FILES: [&str; 2] = ["sys/devices/soc0/soc_id", "sys/devices/system/soc/soc0/id"];

/// The Snapdragon 855, on which unsigned processes are reported not to work.
const SM8150: u32 = 339;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Generation {
    V60,
    V65,
    V66,
    /// V68 and on, for which there is no hexagon_nn.
    Later,
}

const CHIPS: [(Generation, Domain, &[u32]); 6] = [
    (Generation::V60, Domain::Adsp, &[246, 291, 292, 305, 310, 311, 312, 319]),
    (Generation::V60, Domain::Cdsp, &[317, 318, 324, 325, 326, 327]),
    (Generation::V65, Domain::Cdsp, &[321, 336, 337, 341, 347, 360, 365, 366, 393]),
    (Generation::V66, Domain::Cdsp, &[339, 352, 355, 356, 362, 367, 373, 377, 384, 394, 400, 407]),
    // These came after Qualcomm's own table.
    (Generation::V66, Domain::Cdsp, &[401, 406, 434, 455, 459, 507, 680]),
    (Generation::Later, Domain::Cdsp, &[439, 449, 457, 460, 461, 480, 482, 487, 497, 498, 519]),
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Chip {
    id: Option<u32>,
    /// Nothing for a chip that is not in the table.
    pub generation: Option<Generation>,
    pub domain: Domain,
}

impl Chip {
    pub fn identify(search: &Search) -> Self {
        let read =
            |file| std::fs::read_to_string(search.system_path(file)).ok()?.trim().parse().ok();
        let id = ID_FILES.into_iter().find_map(read);
        let row = CHIPS.iter().find(|(_, _, ids)| id.is_some_and(|id| ids.contains(&id)));
        Self { id, generation: row.map(|row| row.0), domain: row.map_or(Domain::Cdsp, |row| row.1) }
    }

    /// The skel that Qualcomm builds for it. A chip that the table lacks is probably a V66.
    pub fn skel(self) -> &'static str {
        match self.generation {
            Some(Generation::V60) => COMMON_SKEL,
            Some(Generation::V65) => "libhexagon_nn_skel_v65.so",
            Some(Generation::V66 | Generation::Later) | None => "libhexagon_nn_skel_v66.so",
        }
    }

    /// Whether it is worth asking for an unsigned process.
    pub fn may_run_unsigned(self) -> bool {
        matches!(self.generation, Some(Generation::V66) | None) && self.id != Some(SM8150)
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.id, self.generation) {
            (None, _) => f.write_str("no SoC id can be read; trying all the same"),
            (Some(id), None) => write!(f, "SoC {id} is not in the table; trying all the same"),
            (Some(id), Some(Generation::Later)) => write!(f, "SoC {id} has Hexagon V68 or later"),
            (Some(id), Some(generation)) => write!(f, "SoC {id} has Hexagon {generation:?}"),
        }
    }
}
