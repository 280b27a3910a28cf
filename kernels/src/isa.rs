//! The choice of an instruction set at run time.

use std::sync::OnceLock;

use crate::simd::Simd;

/// The environment variable that forces an instruction set.
const VARIABLE: &str = "HEXBRIDGE_ISA";

/// An instruction set that this CPU has. A value exists only after that has been checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
    #[cfg(target_arch = "aarch64")]
    NeonDot,
}

/// Every instruction set of this architecture, slowest first.
const KINDS: &[Kind] = &[
    Kind::Scalar,
    #[cfg(target_arch = "x86_64")]
    Kind::Avx2,
    #[cfg(target_arch = "x86_64")]
    Kind::Avx512,
    #[cfg(target_arch = "aarch64")]
    Kind::Neon,
    #[cfg(target_arch = "aarch64")]
    Kind::NeonDot,
];

/// Evaluates `$body` with `$simd` as a constant: the [`Simd`] of an [`Isa`].
macro_rules! with_simd {
    ($isa:expr, $simd:ident => $body:expr) => {{
        use $crate::isa::Kind;
        use $crate::simd;
        match $isa.kind() {
            Kind::Scalar => {
                const $simd: simd::Portable = simd::Portable;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => $crate::isa::with_simd!(@assume $simd: simd::Avx2, $body),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => $crate::isa::with_simd!(@assume $simd: simd::Avx512, $body),
            #[cfg(target_arch = "aarch64")]
            Kind::Neon => $crate::isa::with_simd!(@assume $simd: simd::Neon<false>, $body),
            #[cfg(target_arch = "aarch64")]
            Kind::NeonDot => $crate::isa::with_simd!(@assume $simd: simd::Neon<true>, $body),
        }
    }};
    (@assume $simd:ident: $type:ty, $body:expr) => {{
        // SAFETY: an `Isa` of this kind exists only where the CPU has the instructions.
        const $simd: $type = unsafe { <$type>::assume() };
        $body
    }};
}
pub(crate) use with_simd;

impl Kind {
    fn is_present(self) -> bool {
        match self {
            Self::Scalar => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => crate::simd::Avx2::is_present(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => crate::simd::Avx512::is_present(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => crate::simd::Neon::<false>::is_present(),
            #[cfg(target_arch = "aarch64")]
            Self::NeonDot => crate::simd::Neon::<true>::is_present(),
        }
    }
}

impl Isa {
    /// Plain Rust, which every CPU runs.
    pub const SCALAR: Self = Self(Kind::Scalar);

    /// The name of every instruction set, on any architecture.
    pub const NAMES: [&str; 5] = ["scalar", "avx2", "avx512", "neon", "neon-dot"];

    /// The instruction set that `HEXBRIDGE_ISA` names, or else the fastest of this CPU.
    ///
    /// The variable is read once. A name that this CPU lacks is logged as a warning and ignored.
    pub fn detect() -> Self {
        static CHOSEN: OnceLock<Isa> = OnceLock::new();
        *CHOSEN.get_or_init(|| Self::choose(&std::env::var(VARIABLE).unwrap_or_default()))
    }

    fn choose(name: &str) -> Self {
        Self::named(name).unwrap_or_else(|| {
            let best = Self::available().last().unwrap_or(Self::SCALAR);
            if !name.is_empty() {
                let names: Vec<_> = Self::available().map(Self::name).collect();
                log::warn!(
                    "{VARIABLE} is {name:?}, but this CPU has only {}; using {}",
                    names.join(", "),
                    best.name()
                );
            }
            best
        })
    }

    /// The instruction sets of this CPU, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        KINDS.iter().copied().filter(|kind| kind.is_present()).map(Self)
    }

    /// The instruction set of this name, if the CPU has it.
    pub fn named(name: &str) -> Option<Self> {
        Self::available().find(|isa| isa.name().eq_ignore_ascii_case(name.trim()))
    }

    /// One of [`Isa::NAMES`].
    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Scalar => "scalar",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => "avx512",
            #[cfg(target_arch = "aarch64")]
            Kind::Neon => "neon",
            #[cfg(target_arch = "aarch64")]
            Kind::NeonDot => "neon-dot",
        }
    }

    /// Compiles `body` once for each instruction set, and runs the copy for this one.
    ///
    /// Only code that is inlined gains, so mark the closure, and the functions that its loop
    /// calls, `#[inline(always)]`.
    ///
    /// ```
    /// let mut values = [1.0_f32; 100];
    /// hexbridge_kernels::Isa::detect().vectorize(
    ///     #[inline(always)]
    ///     || values.iter_mut().for_each(|value| *value *= 2.0),
    /// );
    /// assert_eq!(values, [2.0; 100]);
    /// ```
    #[inline]
    pub fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        with_simd!(self, SIMD => SIMD.enter(body))
    }

    /// This instruction set, or the part of it whose vectors have eight lanes.
    pub(crate) fn of_eight_lanes(self) -> Self {
        match self.0 {
            // Its test for presence includes that of AVX2.
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => Self(Kind::Avx2),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => self,
            #[cfg(target_arch = "aarch64")]
            Kind::Neon | Kind::NeonDot => self,
            Kind::Scalar => self,
        }
    }

    pub(crate) fn kind(self) -> Kind {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_forces_any_path_that_the_cpu_has() {
        for isa in Isa::available() {
            assert!(Isa::NAMES.contains(&isa.name()));
            assert_eq!(Isa::choose(isa.name()), isa);
        }
    }

    #[test]
    fn another_name_gives_the_fastest_path() {
        for name in ["", "mmx"] {
            assert_eq!(Some(Isa::choose(name)), Isa::available().last());
        }
    }
}
