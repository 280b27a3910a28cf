//! How the value of an option is written as text.

use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use hexbridge_graph::Chip;

/// The values that an option takes. It displays as the words after "expected" in an error.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// True or false.
    Switch,
    /// One of the names that the function gives.
    Choice(fn() -> Vec<&'static str>),
    /// A whole number from the first to the second.
    Number(u64, u64),
    /// A time.
    Milliseconds,
    /// A file.
    Path,
    /// A generation of the DSP, or a product that has it.
    Chip,
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Switch => f.write_str("true or false"),
            Self::Choice(names) => f.write_str(&alternatives(&names())),
            Self::Number(min, u64::MAX) => write!(f, "a whole number from {min}"),
            Self::Number(min, max) => write!(f, "a whole number from {min} to {max}"),
            Self::Milliseconds => f.write_str("a whole number of milliseconds from 1"),
            Self::Chip => f.write_str("v60, v65 or v66, or a name such as sdm845, sm8150, qrb5165 or qcs610 (V68 and later are out of scope)"),
            Self::Path => f.write_str("a path"),
        }
    }
}

/// "a, b or c".
pub(super) fn alternatives(names: &[&str]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// A way to write a `T`.
pub(super) trait Syntax<T> {
    const FORM: Form;

    fn parse(text: &OsStr) -> Option<T>;
}

/// An enum whose values are chosen by name.
pub trait Named: Copy + 'static {
    /// The C API numbers them in this order, so a new one goes last.
    const VALUES: &[Self];

    /// The text that chooses it.
    fn name(self) -> &'static str;
}

pub(super) struct Switch;
pub(super) struct Choice;
pub(super) struct Number<const MIN: u64, const MAX: u64>;
pub(super) struct Milliseconds;
pub(super) struct FilePath;
pub(super) struct ChipName;

/// Case and surrounding space do not count, so that Python's `True` or a line with a CR is read.
fn normalized(text: &OsStr) -> Option<String> {
    Some(text.to_str()?.trim().to_ascii_lowercase())
}

impl Syntax<bool> for Switch {
    const FORM: Form = Form::Switch;

    fn parse(text: &OsStr) -> Option<bool> {
        match normalized(text)?.as_str() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        }
    }
}

impl<T: Named> Syntax<T> for Choice {
    const FORM: Form = Form::Choice(|| T::VALUES.iter().map(|value| value.name()).collect());

    fn parse(text: &OsStr) -> Option<T> {
        let name = normalized(text)?;
        T::VALUES.iter().copied().find(|value| value.name() == name)
    }
}

impl<T: TryFrom<u64>, const MIN: u64, const MAX: u64> Syntax<T> for Number<MIN, MAX> {
    const FORM: Form = Form::Number(MIN, MAX);

    fn parse(text: &OsStr) -> Option<T> {
        let number =
            normalized(text)?.parse().ok().filter(|number| (MIN..=MAX).contains(number))?;
        T::try_from(number).ok()
    }
}

impl Syntax<Duration> for Milliseconds {
    const FORM: Form = Form::Milliseconds;

    fn parse(text: &OsStr) -> Option<Duration> {
        Number::<1, { u64::MAX }>::parse(text).map(Duration::from_millis)
    }
}

impl Syntax<PathBuf> for FilePath {
    const FORM: Form = Form::Path;

    fn parse(text: &OsStr) -> Option<PathBuf> {
        (!text.is_empty()).then(|| text.into())
    }
}

impl Syntax<Chip> for ChipName {
    const FORM: Form = Form::Chip;

    fn parse(text: &OsStr) -> Option<Chip> {
        text.to_str()?.parse().ok()
    }
}
