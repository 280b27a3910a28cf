//! Random node lists of the kinds that other programs send, and that no model is lowered to.

mod chains;
mod client;
mod ends;
mod sketch;

pub use client::Callee;
use sketch::{Case, Sketch, Tensor};

/// One kind of node list.
pub struct Kind {
    pub name: &'static str,
    make: fn(Sketch) -> Case,
}

impl Kind {
    pub fn case(&self, seed: u64) -> Case {
        (self.make)(Sketch::new(seed))
    }
}

/// Sums up the results of several cases, by FNV-1a, so that a test can hold a runtime's in one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(pub u32);

impl Digest {
    pub const EMPTY: Self = Self(0x811c_9dc5);

    pub fn add(&mut self, results: &[Vec<Tensor>]) {
        for tensor in results.iter().flatten() {
            let sizes = tensor.shape.into_iter().flat_map(|size| (size as u32).to_le_bytes());
            for byte in sizes.chain(tensor.data.iter().copied()) {
                self.0 = (self.0 ^ u32::from(byte)).wrapping_mul(0x0100_0193);
            }
        }
    }
}

macro_rules! kinds {
    ($($module:ident: $($name:ident)+;)*) => {
        pub const KINDS: &[Kind] = &[$($(Kind { name: stringify!($name), make: $module::$name },)+)*];
    };
}

kinds! {
    chains: shallow_convolution convolution depthwise matrix_product scaled_channels bias_add batch_norm;
    ends: float_extremes auto_quantize converting_ends batches;
}
