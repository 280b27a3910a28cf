//! What a board's owner must still do, after a load has failed.
//!
//! A load ends at its first fault. This looks at all that a DSP needs, so that one run of the
//! doctor lists everything.

mod devices;
mod files;

use super::board::Board;
use super::error::Cause;
use super::fastrpc;
use super::flavour::Flavour;
use super::search::Search;

const IS_ANDROID: bool = cfg!(target_os = "android");

/// The steps to take, in order, after a load that failed for `cause`.
pub(crate) fn advise(search: &Search, cause: Cause) -> Vec<String> {
    // This flavour takes every override, and reads no skel.
    let Ok(board) = Board::inspect(search, Flavour::Domains) else { return Vec::new() };
    if matches!(cause, Cause::ChipTooNew | Cause::BadSetting) || board.check_chip(search).is_err() {
        return Vec::new();
    }
    if !(IS_ANDROID || board.soc.is_qualcomms || fastrpc::any_device(search).is_some()) {
        let text = "This machine shows no Qualcomm chip and no FastRPC device. Run the doctor on \
                    the board, or try it on the simulator with --runtime PATH/libhexagon_stub.so.";
        return vec![text.to_owned()];
    }
    let domain = board.config.domain;
    let mut steps = Vec::new();
    if board.device.is_err() {
        steps.push(devices::reach_fastrpc(search, domain));
    }
    steps.push(devices::reach_ion(search));
    // Android's images have both, where a program may not be allowed to look.
    if !IS_ANDROID {
        steps.extend([files::get_library(search, domain, cause), files::get_shell(search, domain)]);
    }
    let is_unfit =
        matches!(cause, Cause::BadSkel | Cause::SignatureRefused | Cause::VersionMismatch);
    if is_unfit || board.skel.is_err() {
        steps.extend([files::get_skel(&board.soc), files::place_skel(search, &board)].map(Some));
    }
    steps.into_iter().flatten().collect()
}
