//! How a layer will be computed, and the packed weights that layers share.

use super::banded::{Banded, Tiling};
use super::depthwise::Depthwise;
use super::gemm::Gemm;
use super::operands::{Activations, Coding, Tuning, Weights, check_len};
use super::routines::{self, Routines};
use super::sparse::{self, Sparse};
use super::winograd::Winograd;
use super::{Codes, ConvError, ConvShape, Layout};
use crate::aligned::AlignedBytes;
use crate::isa::Isa;
use crate::room::{OutOfMemory, try_collect};
use crate::simd::Format;

pub(super) enum Method {
    Gemm(Gemm),
    Depthwise(Depthwise),
    Banded(Banded),
}

impl Method {
    /// The method of a depthwise layer, unless it needs too much memory.
    fn depthwise(
        format: Format,
        shape: &ConvShape,
        activations: Activations,
        coding: Coding,
    ) -> Option<Self> {
        if format.zips && !activations.is_float() {
            let banded = Banded::new(format, shape, activations, coding);
            return shape.can_afford(banded.scratch_len()).then_some(Self::Banded(banded));
        }
        let sliding = Depthwise::new(format, shape, activations, coding);
        sliding.is_in_proportion().then_some(Self::Depthwise(sliding))
    }
}

/// A convolution's method on one instruction set. It has no constants yet, and so is cheap to make.
pub struct ConvPlan {
    pub(super) shape: ConvShape,
    pub(super) routines: &'static dyn Routines,
    pub(super) method: Method,
    /// A faster way to use the weights that the method packs.
    pub(super) winograd: Option<Winograd>,
}

/// All that packing depends on but the weights. Plans of equal forms can share a [`PackedFilter`],
/// whatever their images, scales, biases and activations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FilterForm {
    shape: ConvShape,
    format: Format,
    /// The weights in a lane.
    group: usize,
    coding: Coding,
    order: Order,
    may_be_sparse: bool,
}

/// How a [`Method`] lays out its weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Order {
    Panels,
    Slides,
    Bands(Tiling),
}

/// Weights in the order in which a [`ConvPlan`] reads them.
pub struct PackedFilter {
    pub(super) form: FilterForm,
    pub(super) weights: AlignedBytes,
    /// For each phase and channel, the sum of the weights as they are packed.
    pub(super) sums: Vec<i32>,
    /// For each vector of a sliding filter's channels, the passes that its weights need. For each panel
    /// of bytes, the two ends of the steps that have any weight.
    pub(super) extents: Vec<usize>,
    /// Takes the place of `weights` if few of them are other than zero.
    pub(super) sparse: Option<Sparse>,
}

impl PackedFilter {
    pub(super) fn parts(&self) -> Packed<'_> {
        let Self { weights, sums, extents, sparse, .. } = self;
        Packed { weights, sums, extents, sparse: sparse.as_ref() }
    }
}

/// The parts of a packed filter that a run reads, wherever they are kept.
#[derive(Clone, Copy)]
pub(super) struct Packed<'a> {
    pub weights: &'a [u8],
    pub sums: &'a [i32],
    pub extents: &'a [usize],
    pub sparse: Option<&'a Sparse>,
}

/// Room for the parts of a packed filter.
pub(super) struct PackedMut<'a> {
    pub weights: &'a mut [u8],
    pub sums: &'a mut [i32],
    pub extents: &'a mut [usize],
}

/// The sizes of what a method reads beside its input.
pub(super) struct Lens {
    /// In bytes.
    pub weights: usize,
    pub sums: usize,
    pub extents: usize,
    /// The bytes of the values that sums start from.
    pub starts: usize,
}

impl ConvPlan {
    /// For 8-bit data, with weights that are read as `codes`.
    pub fn bytes(isa: Isa, shape: &ConvShape, codes: Codes) -> Result<Self, ConvError> {
        shape.check()?;
        let routines = routines::choose(isa, shape, false);
        Ok(Self::new(routines, shape, Activations::bytes(routines.format()), Coding::of(codes)?)?)
    }

    /// For floats.
    pub fn floats(isa: Isa, shape: &ConvShape) -> Result<Self, ConvError> {
        shape.check()?;
        let routines = routines::choose(isa, shape, true);
        Ok(Self::new(routines, shape, Activations::FLOATS, Coding::default())?)
    }

    fn new(
        routines: &'static dyn Routines,
        shape: &ConvShape,
        activations: Activations,
        coding: Coding,
    ) -> Result<Self, OutOfMemory> {
        // A depthwise dot product takes neighbours in a column, which outweighs a tile of two pixels.
        let is_short = shape.is_depthwise() && shape.output[0] <= 2;
        let (shape, format) =
            (if is_short { *shape } else { shape.laid_flat() }, routines.format());
        let depthwise = || Method::depthwise(format, &shape, activations, coding);
        let method = match shape.is_depthwise().then(depthwise).flatten() {
            Some(method) => method,
            None => Method::Gemm(Gemm::new(format, &shape, activations, coding)?),
        };
        let winograd = Winograd::new(format, &shape, activations, coding);
        Ok(Self { shape, routines, method, winograd })
    }

    pub(super) fn activations(&self) -> Activations {
        match &self.method {
            Method::Gemm(gemm) => gemm.activations,
            Method::Depthwise(depthwise) => depthwise.activations,
            Method::Banded(banded) => banded.activations,
        }
    }

    pub(super) fn lens(&self) -> Lens {
        match &self.method {
            Method::Gemm(gemm) => gemm.lens(),
            Method::Depthwise(depthwise) => depthwise.lens(),
            Method::Banded(banded) => banded.lens(),
        }
    }

    /// The form of the filter that it needs.
    pub fn form(&self) -> FilterForm {
        let (coding, order) = match &self.method {
            // A product takes the zero point off as it runs.
            Method::Gemm(gemm) => (Coding { zero: 0, ..gemm.coding }, Order::Panels),
            Method::Depthwise(depthwise) => (depthwise.coding, Order::Slides),
            Method::Banded(banded) => (banded.coding, Order::Bands(banded.tiling)),
        };
        let (shape, format, activations) =
            (self.shape.of_filter(), self.routines.format(), self.activations());
        let may_be_sparse = activations.is_float() && sparse::suits(format, &self.shape);
        FilterForm { shape, format, group: activations.group, coding, order, may_be_sparse }
    }

    /// The most bytes of its packed filter.
    pub fn packed_bytes(&self) -> u64 {
        let lens = self.lens();
        lens.weights as u64 + 4 * lens.sums as u64 + size_of::<usize>() as u64 * lens.extents as u64
    }

    /// The bytes of the biases and scales that each layer has to itself.
    pub fn own_bytes(&self) -> u64 {
        self.lens().starts as u64 + 4 * self.shape.out_channels as u64
    }

    /// Packs the bytes of `weights`.
    pub fn pack(&self, weights: &[u8], layout: Layout) -> Result<PackedFilter, ConvError> {
        let (weights, lens) = (self.checked(weights, layout)?, self.lens());
        let form = self.form();
        let sparse = if form.may_be_sparse {
            Sparse::pack(form.format, &self.shape, &weights)?
        } else {
            None
        };
        let mut packed = PackedFilter {
            form,
            weights: AlignedBytes::zeroed(if sparse.is_some() { 0 } else { lens.weights })?,
            sums: try_collect(std::iter::repeat_n(0, lens.sums))?,
            extents: try_collect(std::iter::repeat_n(0, lens.extents))?,
            sparse,
        };
        if packed.sparse.is_none() {
            self.pack_into(&weights, &mut packed);
        }
        Ok(packed)
    }

    pub(super) fn checked<'a>(
        &self,
        bytes: &'a [u8],
        layout: Layout,
    ) -> Result<Weights<'a>, ConvError> {
        check_len("weights", bytes.len() / self.activations().size, self.shape.weights_len())?;
        Ok(Weights { bytes, layout })
    }

    /// `packed` was made for this plan, if perhaps with another coding.
    pub(super) fn pack_into(&self, weights: &Weights, packed: &mut PackedFilter) {
        packed.form = self.form();
        let PackedFilter { weights: bytes, sums, extents, .. } = packed;
        self.pack_parts(weights, &mut PackedMut { weights: bytes, sums, extents });
    }

    /// `packed` has the sizes of [`Self::lens`], and its weights are zero where no filter reaches.
    pub(super) fn pack_parts(&self, weights: &Weights, packed: &mut PackedMut) {
        match &self.method {
            Method::Gemm(gemm) => gemm.pack(weights, packed),
            Method::Depthwise(depthwise) => depthwise.pack(weights, packed),
            Method::Banded(banded) => banded.pack(weights, packed),
        }
    }

    pub(super) fn set_activations(&mut self, activations: Activations) {
        match &mut self.method {
            Method::Gemm(gemm) => gemm.activations = activations,
            Method::Depthwise(depthwise) => depthwise.activations = activations,
            Method::Banded(banded) => banded.activations = activations,
        }
    }

    /// Writes what each sum starts from, given the `sums` of a packed filter.
    pub(super) fn write_starts(&self, tuning: &Tuning, sums: &[i32], starts: &mut [u8]) {
        match &self.method {
            Method::Gemm(gemm) => gemm.write_starts(tuning, sums, starts),
            Method::Depthwise(_) => {
                tuning.write_starts(0..self.shape.out_channels, |channel| sums[channel], starts)
            }
            Method::Banded(banded) => banded.write_starts(tuning, sums, starts),
        }
    }

    pub(super) fn set_coding(&mut self, coding: Coding) {
        match &mut self.method {
            Method::Gemm(gemm) => gemm.coding = coding,
            Method::Depthwise(depthwise) => depthwise.coding = coding,
            Method::Banded(banded) => banded.coding = coding,
        }
    }

    /// This plan's 8-bit weights as they were given, in the order [`Layout::Hwio`].
    pub(super) fn unpack(&self, packed: &PackedFilter) -> Result<AlignedBytes, OutOfMemory> {
        let mut filter = AlignedBytes::zeroed(self.shape.weights_len())?;
        match &self.method {
            Method::Gemm(gemm) => gemm.unpack(&packed.weights, &mut filter),
            Method::Depthwise(depthwise) => depthwise.unpack(&packed.weights, &mut filter),
            Method::Banded(banded) => banded.unpack(&packed.weights, &mut filter),
        }
        Ok(filter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(side: usize, kernel: usize, [inputs, outputs]: [usize; 2]) -> ConvShape {
        let (input, output) = ([side + kernel - 1; 2], [side; 2]);
        ConvShape { input, output, kernel: [kernel; 2], ..ConvShape::matmul(1, inputs, outputs) }
    }

    #[test]
    fn winograds_method_takes_layers_with_enough_tiles() {
        for isa in Isa::available() {
            let takes = |shape| ConvPlan::floats(isa, &shape).unwrap().winograd.is_some();
            assert!(takes(image(16, 3, [114, 32])) && !takes(image(2, 3, [114, 32])));
            let bytes = ConvPlan::bytes(isa, &image(16, 3, [226, 32]), Codes::signed(0)).unwrap();
            assert_eq!(bytes.winograd.is_some(), bytes.activations().widens());
        }
    }

    #[test]
    fn few_output_channels_do_not_fill_a_vector_of_weights_each() {
        for isa in Isa::available() {
            let plan = ConvPlan::floats(isa, &image(9, 3, [64, 1])).unwrap();
            assert_eq!(plan.lens().weights, 4 * plan.shape.weights_len());
        }
    }

    #[test]
    fn a_depthwise_layer_that_skips_most_of_its_input_needs_little_scratch_memory() {
        let wide = ConvShape {
            input: [1, 1 << 16],
            stride: [1, 1 << 16],
            groups: 2,
            ..ConvShape::matmul(1, 2, 2)
        };
        let tall_filter = ConvShape { kernel: [4096, 1], padding: [2047, 0], ..wide };
        for shape in [tall_filter, ConvShape { out_channels: 8192, ..wide }] {
            for isa in Isa::available() {
                for plan in
                    [ConvPlan::floats(isa, &shape), ConvPlan::bytes(isa, &shape, Codes::signed(0))]
                {
                    assert!(plan.unwrap().scratch_len(1) < 1 << 20, "{shape:?} on {isa:?}");
                }
            }
        }
    }
}
