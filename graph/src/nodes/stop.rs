//! Why the inference of a node ends early.

use crate::rule::Rule;
use crate::violation::Violation;

/// The result of inferring or simulating a node.
pub type NodeResult<T> = Result<T, Stop>;

/// Why the inference of a node ended early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The rest depends on something that only an execution knows.
    Unknown,
    /// A rule is broken. The caller fills in the node.
    Broken(Box<Violation>),
    /// A simulation could not allocate this many bytes. No inference gives it.
    OutOfMemory(usize),
}

impl Stop {
    #[cold]
    pub fn broken(rule: Rule, cause: impl Into<String>) -> Self {
        Self::Broken(Box::new(Violation::new(rule, cause)))
    }
}

/// Turns a value that is not known yet into `None`, so that the inference can go on.
pub fn known<T>(result: NodeResult<T>) -> NodeResult<Option<T>> {
    match result {
        Err(Stop::Unknown) => Ok(None),
        other => other.map(Some),
    }
}

/// Returns from the function with a broken rule: `refuse!(R8, "the filter is {width} wide")`.
#[doc(hidden)]
#[macro_export]
macro_rules! refuse {
    ($rule:ident, $($cause:tt)+) => {
        return Err($crate::nodes::Stop::broken($crate::Rule::$rule, format!($($cause)+)))
    };
}

/// Like [`refuse`], unless a condition holds. A NaN fails any comparison, and so is refused.
#[doc(hidden)]
#[macro_export]
macro_rules! require {
    ($condition:expr, $rule:ident, $($cause:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::refuse!($rule, $($cause)+);
        }
    }};
}
