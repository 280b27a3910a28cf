//! How to get at the kernel's devices. Each function gives `None` if it sees nothing to do.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::IS_ANDROID;
use crate::runtime::fastrpc;
use crate::runtime::search::{Domain, Search};
use crate::runtime::soc::kernel_text;

/// For a system on which no FastRPC device of `domain` opens.
pub(super) fn reach_fastrpc(search: &Search, domain: Domain) -> Option<String> {
    // SELinux may forbid even a look at it.
    let may_exist = |device: &&PathBuf| device.try_exists().unwrap_or(true);
    match fastrpc::devices(search, domain).iter().find(may_exist) {
        Some(device) => get_permission(search, device),
        None => Some(bring_up(search, domain)),
    }
}

/// On Qualcomm's own kernels, FastRPC cannot start a DSP process without memory from ION.
pub(super) fn reach_ion(search: &Search) -> Option<String> {
    get_permission(search, &search.system_path("dev/ion"))
}

/// A mainline kernel makes a DSP's device only once its firmware runs.
fn bring_up(search: &Search, domain: Domain) -> String {
    let dsp = domain.name();
    let Some((folder, firmware)) = remote_processor(search, domain) else {
        return "Boot a kernel that has the DSP in its device tree, and the FastRPC driver: \
                CONFIG_QCOM_FASTRPC, or CONFIG_MSM_ADSPRPC in Qualcomm's own. In a container, \
                pass the device in."
            .to_owned();
    };
    let switch = folder.join("state");
    match kernel_text(&switch).unwrap_or_default().as_str() {
        "running" | "attached" => format!(
            "The {dsp} runs, but has no device. Load the driver with `modprobe fastrpc`. In a \
             container, pass /dev/fastrpc-{dsp} in."
        ),
        state => format!(
            "The state of the {dsp} is {state:?}. Install its firmware {firmware:?} under \
             /lib/firmware, from linux-firmware, and reboot. If it still is, dmesg says why."
        ),
    }
}

/// The DSP's folder in `/sys`, and its firmware. That tells it apart: its own name may be an address.
fn remote_processor(search: &Search, domain: Domain) -> Option<(PathBuf, String)> {
    let folders = search.system_path("sys/class/remoteproc").read_dir().ok()?.flatten();
    folders.map(|entry| entry.path()).find_map(|folder| {
        let firmware = kernel_text(&folder.join("firmware"))?;
        firmware.contains(domain.name()).then_some((folder, firmware))
    })
}

/// FastRPC opens its devices for reading alone.
#[cfg(unix)]
fn get_permission(search: &Search, device: &Path) -> Option<String> {
    use std::os::unix::fs::MetadataExt;

    File::open(device).err().filter(|error| error.kind() == ErrorKind::PermissionDenied)?;
    let denial = format!("This user may not read {device:?}");
    let by_policy = "Let SELinux, or the container, allow it.";
    let Ok(metadata) = device.metadata() else { return Some(format!("{denial}. {by_policy}")) };
    let (mode, group) = (metadata.mode() & 0o777, group_name(search, metadata.gid()));
    let name = device.file_name()?.display();
    let step = if mode & 0o004 != 0 {
        by_policy.to_owned()
    } else if IS_ANDROID {
        "Run as root, or change its mode in the image's ueventd.rc.".to_owned()
    } else if mode & 0o040 != 0 && metadata.gid() != 0 {
        format!("Run `sudo usermod -aG {group} $USER`, and log in again.")
    } else {
        format!(
            "Run as root. Or create and join the group fastrpc, put `KERNEL==\"{name}\", \
             GROUP=\"fastrpc\", MODE=\"0660\"` in /etc/udev/rules.d/99-fastrpc.rules, and reboot."
        )
    };
    Some(format!("{denial}, which has mode {mode:04o} and group {group}. {step}"))
}

#[cfg(not(unix))]
fn get_permission(_: &Search, _: &Path) -> Option<String> {
    None
}

/// Its number if it has no name, which `usermod` takes too.
fn group_name(search: &Search, id: u32) -> String {
    let (id, groups) = (id.to_string(), std::fs::read_to_string(search.system_path("etc/group")));
    let groups = groups.unwrap_or_default();
    let line = groups.lines().find(|line| line.split(':').nth(2) == Some(&id));
    line.and_then(|line| line.split(':').next()).unwrap_or(&id).to_owned()
}
