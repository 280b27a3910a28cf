//! The flavour with no host library: hexbridge packs each call for FastRPC itself.
//!
//! Method numbers differ between skels, and a wrong one calls another function. So [`choice`]
//! finds the file that the DSP will load, [`image`] and [`table`] read its list of methods, and
//! [`interface`] refuses one that differs from what [`packing`] sends through [`remote`].

mod choice;
mod image;
mod interface;
pub(super) mod packing;
mod remote;
mod table;

pub(super) use self::choice::SkelFiles;
use self::interface::MOST_SKEL_BYTES;
pub(super) use self::interface::{DOMAINS_DISPATCHER, Interface};
pub(super) use self::remote::Remote;

/// Why a skel cannot be called. Each message completes "the skel".
#[derive(Debug, thiserror::Error)]
pub(super) enum SkelFault {
    #[error("cannot be read: {0}")]
    Unreadable(std::io::Error),
    #[error("is larger than the limit of {} MiB", MOST_SKEL_BYTES >> 20)]
    TooLarge,
    #[error("is not a library for Hexagon")]
    NotForHexagon,
    #[error("is cut short")]
    CutShort,
    #[error("is damaged: its table of methods cannot be followed")]
    Damaged,
    #[error("is for another interface: it exports no hexagon_nn dispatcher with its table")]
    OtherInterface,
    #[error("lacks the method {0}")]
    LacksMethod(&'static str),
    #[error("lists the method {0} twice")]
    ListedTwice(&'static str),
    #[error("has the method {method}({found}); expected {method}({expected})")]
    OtherParameters { method: &'static str, found: String, expected: &'static str },
}
