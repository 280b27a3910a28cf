//! A format's numbered list of operations, as an enum.

/// Declares an enum whose variants have the format's own names, in the order of their codes from 0.
macro_rules! operation_codes {
    ($enum:ident: $($name:ident)+) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[expect(non_camel_case_types, clippy::upper_case_acronyms, reason = "the format's names")]
        pub(crate) enum $enum { $($name),+ }

        impl $enum {
            pub fn from_code(code: i32) -> Option<Self> {
                const ALL: &[$enum] = &[$($enum::$name),+];
                ALL.get(usize::try_from(code).ok()?).copied()
            }

            pub fn name(self) -> &'static str {
                const NAMES: &[&str] = &[$(stringify!($name)),+];
                NAMES[self as usize]
            }
        }
    };
}
pub(super) use operation_codes;
