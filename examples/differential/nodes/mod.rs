//! Random node lists of the kinds that other programs send, and that no model is lowered to.

mod chains;
mod checks;
mod client;
mod detection;
mod ends;
mod images;
mod plain;
mod programs;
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
    plain: cast axis_shuffle crop drop_alpha reciprocal moments instance_norm correlation;
    images: transform glimpse region_pool region_align keypoints;
    detection: decode_boxes transform_boxes transform_box_codes proposals quantized_proposals
        suppress_by_class suppress_softly single_shot;
    checks: check;
    programs: network scaled_convolution;
}
