//! The cells of LSTMs on the CPU device: what happens between one time step's matrix products.
//!
//! The quantized cells have the fixed-point arithmetic of NNAPI's and TFLite's reference kernels.

mod curves;
mod fixed_point;
mod float;
mod quantized;

pub use fixed_point::Multiplier;
pub use float::{FloatCell, FloatGate};
pub use quantized::{Cell8, Cell16, Gate8, Scaled};

use crate::isa::Isa;

/// One time step of one sequence. Tensors are bytes that are aligned for their elements.
pub trait Cell: Send + Sync {
    /// Updates the cell state `cells`, and writes the value before any projection to `hidden`.
    ///
    /// `products` are those of the input and of the last output with the gates' matrices, without
    /// biases, as `f32` or `i32`. Each has the gates side by side: input (if there is one), forget,
    /// cell and output. They are overwritten.
    fn advance(&self, isa: Isa, products: [&mut [u8]; 2], cells: &mut [u8], hidden: &mut [u8]);
}

/// The gates before the output gate, which alone sees the new cell state. Gives the input gate, if
/// there is one, the forget gate and the cell gate.
fn early_gates<T>(gates: &[T], cells: usize) -> (Option<&[T]>, &[T], &[T]) {
    let (input, rest) = gates.split_at(gates.len() - 3 * cells);
    ((!input.is_empty()).then_some(input), &rest[..cells], &rest[cells..2 * cells])
}
