//! The kinds of host library, which their symbols tell apart.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flavour {
    Domains,
    Tflite,
    Mace,
    Aosp,
    /// The functions of `hexagon_nn.h` and no more: a build of Qualcomm's sources.
    Plain,
    Simulator,
    /// No library: hexbridge packs the calls for a skel itself.
    Direct,
}

impl Flavour {
    pub fn of(exports: &dyn Fn(&str) -> bool) -> Self {
        let marker = hexbridge_stub::MARKER_SYMBOL.to_str().unwrap_or_default();
        // A library with plain functions may be a wrapper that also exports the domain calls it makes.
        let markers: [(Self, &[&str]); 6] = [
            // It has the calls of the next three too.
            (Self::Simulator, &[marker]),
            (Self::Aosp, &["hexagon_nn_controller_init", "hexagon_nn_controller_prepare"]),
            (Self::Tflite, &["hexagon_nn_global_init", "hexagon_nn_hexagon_interface_version"]),
            (Self::Mace, &["hexagon_nn_append_node_list", "hexagon_nn_set_clocks"]),
            (Self::Domains, &["hexagon_nn_domains_open"]),
            (Self::Plain, &["hexagon_nn_init"]),
        ];
        let marked =
            markers.iter().find(|(_, symbols)| symbols.iter().any(|symbol| exports(symbol)));
        let unmarked = if exports("hexagon_nn_domains_init") { Self::Domains } else { Self::Plain };
        marked.map_or(unmarked, |&(flavour, _)| flavour)
    }

    pub fn prefix(self) -> &'static str {
        match self {
            Self::Aosp => "hexagon_nn_controller_",
            Self::Domains => "hexagon_nn_domains_",
            Self::Tflite | Self::Mace | Self::Plain | Self::Simulator | Self::Direct => {
                "hexagon_nn_"
            }
        }
    }

    /// The functions without which it cannot be started and shut down.
    pub fn required(self) -> &'static [&'static str] {
        match self {
            Self::Aosp => &["version"],
            Self::Tflite => &["global_init", "global_teardown", "version"],
            Self::Domains => &["open", "close"],
            Self::Mace | Self::Plain | Self::Simulator | Self::Direct => &[],
        }
    }

    /// Whether we open the handle, and so choose the skel and the DSP.
    pub fn takes_uri(self) -> bool {
        matches!(self, Self::Domains | Self::Direct)
    }
}

impl fmt::Display for Flavour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Domains => "a vendor image's domains stub",
            Self::Tflite => "TFLite's interface library",
            Self::Mace => "MACE's controller",
            Self::Aosp => "AOSP's controller",
            Self::Plain => "plain hexagon_nn",
            Self::Simulator => "the simulator, not a DSP",
            Self::Direct => "direct, with no host library",
        })
    }
}
