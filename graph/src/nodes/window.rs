//! Where a sliding window lies on one axis.

use super::{NodeResult, Stop};
use crate::node::Padding;
use crate::refuse;
use crate::rule::Rule;

/// A window that slides along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub input: usize,
    pub window: usize,
    pub stride: usize,
    pub output: usize,
    /// The padding before the input.
    pub before: usize,
    /// The padding after it that a window reaches.
    pub after: usize,
}

impl Axis {
    /// All sizes are at least 1. A VALID window that does not fit breaks `rule`.
    pub fn new(
        padding: Padding,
        input: usize,
        window: usize,
        stride: usize,
        rule: Rule,
    ) -> NodeResult<Self> {
        let output = match padding {
            Padding::Same | Padding::SameCaffe => input.div_ceil(stride),
            Padding::Valid if window <= input => (input - window) / stride + 1,
            Padding::Valid => {
                let cause = format!("a VALID window of {window} does not fit an input of {input}");
                return Err(Stop::broken(rule, cause));
            }
            Padding::Na | Padding::MirrorReflect | Padding::MirrorSymmetric => {
                refuse!(I18, "the padding is {padding}, not SAME, SAME_CAFFE or VALID")
            }
        };
        let total = ((output - 1) * stride).saturating_add(window).saturating_sub(input);
        let before = if padding == Padding::SameCaffe { total.div_ceil(2) } else { total / 2 };
        Ok(Self { input, window, stride, output, before, after: total - before })
    }

    /// The rows and the columns of a window over a `[b,h,w,d]` tensor.
    pub fn both(
        padding: Padding,
        input: crate::node::Shape,
        window: [usize; 2],
        stride: [usize; 2],
        rule: Rule,
    ) -> NodeResult<[Self; 2]> {
        let axis = |at: usize| Self::new(padding, input[at + 1], window[at], stride[at], rule);
        Ok([axis(0)?, axis(1)?])
    }
}
