//! The parameters of operations that have many. Each method sets one and returns the options.

use crate::model::operation::PoolKind;
use crate::model::{Activation, Padding, Window};

/// How a convolution moves. The default has stride 1, and no dilation, padding or activation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Conv2dOptions {
    pub(super) window: Window,
    pub(super) activation: Activation,
}

impl Default for Conv2dOptions {
    fn default() -> Self {
        Self { window: Window::new([1, 1], Padding::Valid), activation: Activation::None }
    }
}

impl Conv2dOptions {
    /// The distance between windows.
    pub fn stride(mut self, rows: usize, columns: usize) -> Self {
        self.window.stride = [rows, columns];
        self
    }

    /// The distance between the filter's taps.
    pub fn dilation(mut self, rows: usize, columns: usize) -> Self {
        self.window.dilation = [rows, columns];
        self
    }

    /// The zeros around the input.
    pub fn padding(mut self, padding: Padding) -> Self {
        self.window.padding = padding;
        self
    }

    /// The clamp on the result.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }
}

/// What a pool computes, and how it moves.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct PoolOptions {
    pub(super) kind: PoolKind,
    pub(super) size: [usize; 2],
    pub(super) window: Window,
    pub(super) activation: Activation,
}

impl PoolOptions {
    /// A window of `height` by `width`, with stride 1, and no padding or activation.
    pub fn new(kind: PoolKind, height: usize, width: usize) -> Self {
        let Conv2dOptions { window, activation } = Conv2dOptions::default();
        Self { kind, size: [height, width], window, activation }
    }

    /// The distance between windows.
    pub fn stride(mut self, rows: usize, columns: usize) -> Self {
        self.window.stride = [rows, columns];
        self
    }

    /// How far windows may reach past the input. Only what lies inside counts.
    pub fn padding(mut self, padding: Padding) -> Self {
        self.window.padding = padding;
        self
    }

    /// The clamp on the result.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }
}

/// The parameters of a softmax. The default is along the last axis, with a beta of 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct SoftmaxOptions {
    pub(super) axis: Option<usize>,
    pub(super) beta: f32,
}

impl Default for SoftmaxOptions {
    fn default() -> Self {
        Self { axis: None, beta: 1.0 }
    }
}

impl SoftmaxOptions {
    /// The axis along which the results add up to 1.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// The factor on the input, above zero.
    pub fn beta(self, beta: f32) -> Self {
        Self { beta, ..self }
    }
}

/// The parameters of `x / (bias + alpha * s)^beta`, where `s` sums the squares near `x`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct LrnOptions {
    pub(super) axis: Option<usize>,
    pub(super) radius: usize,
    pub(super) bias: f32,
    pub(super) alpha: f32,
    pub(super) beta: f32,
}

impl LrnOptions {
    /// Sums `radius` neighbours on each side, along the last axis.
    pub fn new(radius: usize, bias: f32, alpha: f32, beta: f32) -> Self {
        Self { axis: None, radius, bias, alpha, beta }
    }

    /// The axis along which the neighbours lie.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }
}

/// How a running sum goes. By default it starts at index 0 and includes each element itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CumSumOptions {
    pub(super) exclusive: bool,
    pub(super) reverse: bool,
}

impl CumSumOptions {
    /// Whether an element is left out of its own sum.
    pub fn exclusive(self, exclusive: bool) -> Self {
        Self { exclusive, ..self }
    }

    /// Whether the sum runs from the end.
    pub fn reverse(self, reverse: bool) -> Self {
        Self { reverse, ..self }
    }
}
