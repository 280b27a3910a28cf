//! The table of options: what a caller can choose about planning and running a model.
//!
//! A row gives a Rust method, a flag of the command, a name for the C API and the delegate, a
//! variable for NNAPI, and a line of `docs/options.md`. To add an option, add a row, read its field
//! where it takes effect, and run `UPDATE_DOCS=1 cargo test options::`.

mod choices;
mod settings;
mod syntax;

use std::path::PathBuf;
use std::time::Duration;

use hexbridge_graph::Chip;

pub use self::choices::{Device, Power};
pub use self::settings::{OptionError, OptionRow};
use self::syntax::{ChipName, Choice, FilePath, Milliseconds, Number, Switch, Syntax};
pub use self::syntax::{Form, Named};

/// The most host threads that can be asked for.
pub const MAX_THREADS: u64 = 64;

/// The threads for work that is not timed, where one for each core is the better default.
pub fn all_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS as usize)
}

/// The least time for loading and preparing where only executing has a deadline.
const LEAST_TIME_TO_PREPARE: Duration = Duration::from_secs(30);

impl Options {
    /// The deadline for loading a runtime, and for preparing one partition.
    pub(crate) fn time_to_prepare(&self) -> Option<Duration> {
        self.prepare_deadline.or(self.deadline.map(|frame| frame.max(LEAST_TIME_TO_PREPARE)))
    }
}

/// The type of a field of [`Options`]: one without a default is an `Option`.
macro_rules! field_type {
    ($ty:ty) => { Option<$ty> };
    ($ty:ty = $default:expr) => { $ty };
}

/// The value in the brackets, or `None` if they are empty.
macro_rules! or_none {
    ([]) => {
        None
    };
    ([$value:expr]) => {
        $value
    };
}

macro_rules! row {
    ($name:ident, $ty:ty, $syntax:ty, [$($help:literal)+], [$($default:expr)?]) => {
        OptionRow {
            name: stringify!($name),
            help: concat!($($help),+).trim_ascii(),
            form: <$syntax as Syntax<$ty>>::FORM,
            default: || or_none!([$(Some($default.to_string()))?]),
            parse_into: |settings, text| {
                settings.$name = Some(<$syntax>::parse(text)?);
                Some(())
            },
        }
    };
}

/// A row is `name: Type as Syntax = default;` under its help, which is plain text.
///
/// The rows under `Options` are read by planning and running. Those under `Settings` choose the
/// runtime or its target, for which Rust has other calls; they take effect in `settings.rs`.
macro_rules! options {
    (
        Options {
            $($(#[doc = $help:literal])+ $name:ident: $ty:ty as $syntax:ty $(= $default:expr)?;)*
        }
        Settings {
            $($(#[doc = $extra_help:literal])+ $extra:ident: $extra_ty:ty as $extra_syntax:ty;)*
        }
    ) => {
        /// Options for a [`Plan`](crate::Plan). Start from `Options::default()`.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct Options {
            $(pub(crate) $name: field_type!($ty $(= $default)?),)*
            /// Whether the plan is a reference, which runs each primitive as it stands.
            pub(crate) is_reference: bool,
        }

        impl Default for Options {
            fn default() -> Self {
                Self { $($name: or_none!([$($default)?]),)* is_reference: false }
            }
        }

        impl Options {
            $(
                $(#[doc = $help])+
                $(#[doc = concat!("\n The default is `", stringify!($default), "`.")])?
                pub fn $name(self, $name: $ty) -> Self {
                    Self { $name: $name.into(), ..self }
                }
            )*
        }

        /// The options that a user has given through the command or a C interface.
        #[derive(Clone, Debug, Default)]
        pub struct Settings {
            $($(#[doc = $help])+ pub $name: Option<$ty>,)*
            $($(#[doc = $extra_help])+ pub $extra: Option<$extra_ty>,)*
        }

        impl Settings {
            /// Every option.
            pub const ROWS: &[OptionRow] = &[
                $(row!($name, $ty, $syntax, [$($help)+], [$($default)?]),)*
                $(row!($extra, $extra_ty, $extra_syntax, [$($extra_help)+], []),)*
            ];

            /// `defaults`, with each option that the user has given in its place.
            pub fn options(&self, mut defaults: Options) -> Options {
                $(if let Some(value) = Clone::clone(&self.$name) {
                    defaults = defaults.$name(value);
                })*
                defaults
            }
        }
    };
}

options! {
    Options {
        /// Where the model runs. `auto` puts 8-bit work on the DSP, unless it is too small to pay
        /// for a DSP call. `hexagon` puts there all that the DSP can run, float included. `cpu`
        /// runs everything on the CPU.
        device: Device as Choice = Device::Auto;
        /// Host threads for the CPU and the simulator. Results do not depend on it.
        threads: usize as Number<1, MAX_THREADS> = 1;
        /// The multiply-adds that make a DSP call worth its cost on the `auto` device. Without it, a
        /// call needs a million, and more for the bytes that it carries and the packets that it takes.
        least_offload: u64 as Number<0, { u64::MAX }>;
        /// Keeps an operation on the CPU if the DSP could be further off than NNAPI allows, which is
        /// one step for 8-bit data. Without it, two steps are allowed.
        strict: bool as Switch = false;
        /// The clock level to ask the DSP for while the compiled model lives. `system` asks for none.
        power: Power as Choice = Power::Turbo;
        /// How long to wait for the DSP to execute one partition, including retries and other models'
        /// calls, or for a `WHILE` loop to end, before failing with a timeout. Without it there is no limit.
        deadline: Duration as Milliseconds;
        /// How long to wait for the runtime to load, and then for each partition to be prepared.
        /// Without it, the longer of `deadline` and 30 s, or no limit if that is not set either. On
        /// the command line, `--deadline` is its default.
        prepare_deadline: Duration as Milliseconds;
        /// Lets the CPU take over, with a warning in the log, if the DSP fails or misses a deadline.
        /// That is for good if loading or compiling fails; otherwise later runs try the DSP again.
        cpu_fallback: bool as Switch = false;
        /// The iterations that all `WHILE` loops of one run may make together before the run fails.
        max_iterations: u64 as Number<1, { u64::MAX }> = 1_000_000;
    }
    Settings {
        /// The hexagon_nn library to load. Without it, hexbridge takes the one that
        /// `HEXBRIDGE_RUNTIME` names, else one that is installed, else the simulator if there is no DSP.
        /// A bare name is left to the system's loader.
        runtime: PathBuf as FilePath;
        /// The chip to simulate and plan for where there is no DSP; without it, v60. A runtime's own
        /// chip is found by itself.
        chip: Chip as ChipName;
    }
}
