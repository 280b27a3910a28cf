//! Explains a failed start-up by what is known of the board.

use hexbridge_graph::status;

use super::board::Board;
use super::error::{Cause, LoadError};
use super::failure::FailedCall;
use super::host::StartError;

/// What [`status::UNABLE_TO_LOAD`] was on older firmware.
const OLD_UNABLE_TO_LOAD: i32 = -5;

/// The likeliest cause of a failed start-up. `generation` is what FastRPC says of the DSP.
pub(super) fn diagnose(board: &Board, error: StartError, generation: Option<u8>) -> LoadError {
    if let Some(generation) = generation.filter(|&generation| generation >= 0x68) {
        let detail =
            format!("the DSP is Hexagon V{generation:x}, and V68 or later is out of reach");
        return Cause::ChipTooNew.because(detail);
    }
    match error {
        StartError::Reload(error) => error,
        StartError::Version { .. } => {
            Cause::VersionMismatch.because(format!("version mismatch: {error}"))
        }
        StartError::ChipNotListed => Cause::ChipNotListed.because(error.to_string()),
        StartError::Obstructed(_) => Cause::RestartNeeded.because(error.to_string()),
        StartError::Call(failed) => {
            let (cause, finding) = explain_call(board, failed);
            cause.because(format!("{finding}; {failed}"))
        }
    }
}

fn explain_call(board: &Board, failed: FailedCall) -> (Cause, String) {
    let not_loaded = matches!(failed.status, status::UNABLE_TO_LOAD | OLD_UNABLE_TO_LOAD);
    match (&board.device, &board.skel) {
        // Calls before `init` got through, so neither the device nor the file is at fault.
        _ if failed.call == "init" && failed.status == status::REFUSED => {
            let finding = "the skel runs but makes no graph, as on a DSP of another generation";
            (Cause::VersionMismatch, finding.to_owned())
        }
        _ if failed.call == "op_id_to_name" && failed.status == status::REFUSED => {
            let finding = "the skel names none of its ops, as one of another release may not";
            (Cause::VersionMismatch, finding.to_owned())
        }
        _ if failed.process_died()
            || failed.status == status::INTERRUPTED
            || failed.is_out_of_memory() =>
        {
            (Cause::NoAnswer, "the DSP does not stay up".to_owned())
        }
        (Err(fault), _) if !not_loaded => (Cause::NoDevice, fault.clone()),
        (_, Err(fault)) => (Cause::NoSkel, fault.clone()),
        (_, Ok(skel)) if not_loaded => (
            Cause::SignatureRefused,
            format!("the DSP refuses {skel:?}, most likely for its signature"),
        ),
        _ if failed.call == "config" && failed.status == status::REFUSED => (
            Cause::NoAnswer,
            "the skel does not start, as on a DSP of another generation".to_owned(),
        ),
        _ if failed.has_no_handle() => (
            Cause::NoAnswer,
            "the device and the skel's file are in order, but the skel did not load".to_owned(),
        ),
        _ => (Cause::NoAnswer, "the device and the skel are in order".to_owned()),
    }
}
