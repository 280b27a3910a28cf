//! Which files a board lacks, where they come from and where they go.

use std::path::PathBuf;

use super::IS_ANDROID;
use crate::runtime::board::Board;
use crate::runtime::error::Cause;
use crate::runtime::fastrpc;
use crate::runtime::search::{Domain, Search};
use crate::runtime::skel::{COMMON_SKEL, system_folders};
use crate::runtime::soc::Soc;

/// `None` if the board has FastRPC's library.
pub(super) fn get_library(search: &Search, domain: Domain, cause: Cause) -> Option<String> {
    let names = fastrpc::library_names(domain);
    let has_it = |folder: &PathBuf| names.iter().any(|name| folder.join(name).exists());
    (cause == Cause::NoFastRpc || !search.folders().iter().any(has_it)).then(|| {
        format!(
            "Install FastRPC's library for Linux, {}: from the board's image, or for a mainline \
             kernel from the package fastrpc or github.com/qualcomm/fastrpc.",
            names[0].display()
        )
    })
}

/// `None` if the board has the shell: the program on the DSP that loads skels.
pub(super) fn get_shell(search: &Search, domain: Domain) -> Option<String> {
    let name = format!("fastrpc_shell_{}", domain.id());
    let has_it = |folder: PathBuf| {
        folder.join(&name).exists() || folder.join(domain.name()).join(&name).exists()
    };
    (!system_folders(search).into_iter().any(has_it)).then(|| {
        format!(
            "Install {name}, which loads skels on the DSP and must match its firmware: from the \
             board's image, or for linux-firmware from github.com/linux-msm/hexagon-dsp-binaries."
        )
    })
}

pub(super) fn get_skel(soc: &Soc) -> String {
    let chip = soc.likely_chip();
    let without_signature = match soc.may_run_unsigned() {
        true => "needs firmware that grants unsigned processes",
        false => "on this chip needs a test signature from the Hexagon SDK",
    };
    let doubt = match soc.family {
        Some(_) => "",
        None => " That generation is a guess, and no skel runs on V68 or later.",
    };
    format!(
        "Get a skel for Hexagon {chip:?}.{doubt} {} from hexagon_nn_skel.run, on the page of \
         TFLite's Hexagon delegate, is signed. third_party/nnlib/{chip}/{COMMON_SKEL} from \
         github.com/XiaoMi/mace is not, and {without_signature}.",
        soc.skel()
    )
}

pub(super) fn place_skel(search: &Search, board: &Board) -> String {
    let place = match &board.skel {
        Ok(present) => format!("in place of {present:?}"),
        Err(_) if IS_ANDROID => "beside the program, or in an app's jniLibs".to_owned(),
        Err(_) => format!("in {:?}", search.system_path("usr/lib/rfsa/adsp")),
    };
    format!(
        "Put the skel {place}, or name its file with --runtime. It needs no host library, and \
         one that is there must be of the same release."
    )
}
