//! Why an operation stays on the CPU.

use std::fmt;

/// The kind of cause that keeps an operation on the CPU. A report can group operations by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ReasonKind {
    /// The caller asked for the CPU device.
    CpuRequested,
    /// The DSP could run it, but the CPU is faster.
    SlowOnDsp,
    /// Its part of the model is too small to pay for a DSP call.
    TooLittleWork,
    /// The DSP failed, and the CPU took over.
    DspFailed,
    /// hexagon_nn has no node that computes it.
    NoNode,
    /// It needs a node that this build of hexagon_nn lacks.
    MissingNode,
    /// The DSP does not take its data type.
    DataType,
    /// A tensor is empty, too large, or has too many axes.
    Shape,
    /// A window, a padding or another parameter is beyond what the nodes take.
    Parameter,
    /// An operand that the DSP needs beforehand is computed in each run.
    NotConstant,
    /// Its scales are beyond what the nodes take.
    Scales,
    /// The DSP's result could be further off than is allowed.
    Accuracy,
    /// Its nodes would break one of the runtime's [rules](hexbridge_graph::Rule).
    Rule,
}

/// Why a primitive stays on the CPU, in words that a user can act on.
#[derive(Clone, Debug)]
pub(crate) struct Declined {
    pub kind: ReasonKind,
    pub text: String,
}

impl Declined {
    pub fn new(kind: ReasonKind, text: impl fmt::Display) -> Self {
        Self { kind, text: text.to_string() }
    }
}

pub(super) type Lowered<T = ()> = Result<T, Declined>;

/// Returns a [`Declined`] with this [`ReasonKind`] and a formatted text.
macro_rules! decline {
    ($kind:ident, $($text:tt)+) => {
        return Err($crate::lower::Declined::new($crate::lower::ReasonKind::$kind, format_args!($($text)+)))
    };
}
pub(crate) use decline;
