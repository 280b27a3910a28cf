//! For each node: which of the runtime's kernels runs it, and how often that goes through its loops.
//!
//! The cases follow the source of hexagon_nn 2.20.1. After a change here, run the example `refit`.

mod convolution;
mod elementwise;
mod layout;
mod movement;
mod products;
mod reductions;
mod supernode;
mod transpose;
mod windows;

use std::ops::Range;

pub(super) use layout::{d32_pad, from_d32, threaded_copy, to_d32};

use super::work::{Sizes, Work};
use crate::nodes::parameters::{Element, Product};
use crate::nodes::{Family, Layout, NodeContext, NodeResult, Stop};
use crate::op::Op;

/// A node in its graph.
pub(super) struct Site<'a, 'b> {
    pub ctx: &'b mut NodeContext<'a>,
    pub op: Op,
    /// Its first output.
    pub output: Sizes,
    /// Whether that is in the d32 layout.
    pub is_d32: bool,
    /// Whether it is a concatenation whose sources write straight into its result.
    pub joins_in_place: bool,
}

impl Site<'_, '_> {
    fn input(&self, index: usize) -> NodeResult<Sizes> {
        Ok(Sizes::new(self.ctx.shape(index)?, self.ctx.layout(index)))
    }

    fn has_d32_input(&self) -> bool {
        self.ctx.layout(0) != Layout::Flat
    }

    fn ints(&self, index: usize) -> NodeResult<Vec<f64>> {
        Ok(self.ctx.ints(index)?.iter().map(f64::from).collect())
    }

    /// An input that names an axis, perhaps from the end.
    fn axis(&self, index: usize) -> NodeResult<usize> {
        Ok(self.ctx.int(index)?.rem_euclid(4) as usize)
    }

    fn window(&self, index: usize) -> NodeResult<[f64; 2]> {
        Ok(self.ctx.window(index)?.map(|size| size as f64))
    }

    /// The vector threads of the kernels that use all of them.
    fn threads(&self) -> f64 {
        self.ctx.build().chip.vector_threads().into()
    }

    /// A path through the node's own kernel.
    fn work(&self, path: &'static str) -> Work {
        Work::new(self.op.name(), path)
    }

    /// The same, for a path that goes once through the d32 result.
    fn d32_work(&self, path: &'static str) -> Work {
        self.work(path).with(self.output.d32_terms(self.threads()))
    }
}

/// How the runtime executes a node.
pub(super) struct Execution {
    /// The inputs that it reads in the d32 layout.
    pub d32_inputs: Range<usize>,
    /// The nodes that prepare puts before it, besides the conversions of those inputs.
    pub added: Vec<Work>,
    pub own: Work,
}

impl Work {
    /// As the one step of a node that reads these inputs in the d32 layout.
    fn reading_d32(self, d32_inputs: Range<usize>) -> Execution {
        Execution { d32_inputs, added: Vec::new(), own: self }
    }

    /// As the one step of a node that reads everything flat.
    fn reading_flat(self) -> Execution {
        self.reading_d32(0..0)
    }
}

/// A node that has no terms, or whose parameters are known only in an execution, gets a kernel that
/// has no coefficients.
pub(super) fn execution(site: &mut Site) -> Execution {
    known_execution(site)
        .unwrap_or_else(|_| site.work("unknown").reading_d32(0..usize::from(site.is_d32)))
}

#[expect(
    clippy::wildcard_enum_match_arm,
    reason = "a node that lowering never emits needs no terms"
)]
fn known_execution(site: &mut Site) -> NodeResult<Execution> {
    use Family::*;
    match site.op.family().ok_or(Stop::Unknown)? {
        Supernode(form, _) => convolution::fused(site, form),
        Sums(Product::Dense) | FloatConvolution => products::convolution(site, false),
        Sums(Product::Depthwise) | FloatDepthwise => products::convolution(site, true),
        FloatDeconvolution => products::deconvolution(site),
        Sums(Product::Matrix) | FloatMatMul => products::matrix(site),
        MatMul16(_) => products::matrix_to_16_bits(site),
        PanelProduct => products::panels(site),

        Add(_) | Multiply | FloatBinary(_) => elementwise::pair(site, false),
        Arithmetic32(_) | IntegerBinary(_) | Add16(_) | Multiply16 => elementwise::pair(site, true),
        MinOrMax(_) | Compare(_) => elementwise::choice(site),
        Nop | Reshape => elementwise::copy(site),
        BatchNorm(_) | Prelu | QuantizedPrelu | Negate | Requantize | SCurve(_) | Clamp(_)
        | SquareRoot | Divide | Narrow(_) | Quantize | Dequantize | CastToInt32 | ChannelScale
        | BiasAdd | FloatUnary(_) | FloatClamp(_) | Select(_) | IntegerAbsolute
        | IntegerToFloat | SCurve16(_) | Quantize16 | Dequantize16 | Widen8To16 | Narrow16To8
        | LstmInput | LstmOutput | FloatSoftmax | FloatLogSoftmax | FloatInstanceNorm => {
            Ok(elementwise::single(site))
        }

        MaxPool => windows::max_pool(site),
        AveragePool => windows::average_pool(site),
        L2Pool => windows::flat_pool(site, 3),
        FloatPool(_) => windows::flat_pool(site, 1),
        Lrn => windows::lrn(site, 3),
        FloatLrn => windows::lrn(site, 1),
        Resize(_) | FloatResize => windows::resize(site),

        Softmax => Ok(reductions::softmax(site)),
        ReduceSum(_) => reductions::codes(site, true),
        ReduceExtreme(_) => reductions::codes(site, false),
        FloatSum | FloatProduct | IntegerProduct => reductions::scalars(site),
        ArgExtreme(_) | FloatArgMax => reductions::position(site),
        L2Normalize(_) => reductions::l2_normalize(site),
        TopK => reductions::top_k(site),

        Transpose(element) => movement::transpose(site, element),
        Tile(_) => movement::tile(site),
        Shuffle(_) => movement::shuffle(site),
        Slice(element) => movement::slice(site, element),
        StridedSlice(element) => movement::strided_slice(site, element),
        Pad(element, _) => movement::pad(site, element),
        MirrorPad(element) => movement::mirror_pad(site, element),
        SpaceToDepth(element) => movement::space_to_depth(site, element),
        DepthToSpace(element) => movement::depth_to_space(site, element),
        SpaceToBatch(element) => movement::between_space_and_batch(site, element, true),
        BatchToSpace(element) => movement::between_space_and_batch(site, element, false),
        Concat(element) => movement::concat(site, element, site.ctx.input_count() - 1),
        QuantizedConcat => movement::concat(site, Element::U8, (site.ctx.input_count() - 1) / 3),
        Split(element) => movement::split(site, element),
        Gather(element) => movement::gather(site, element),
        _ => Err(Stop::Unknown),
    }
}
