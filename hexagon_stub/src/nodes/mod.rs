//! The simulated nodes, grouped as in `hexbridge_graph::nodes`.

mod checks;
mod conv;
mod discrete;
mod fixed16;
mod float;
mod movement;
mod nop;
mod quant8;
mod vision;

use hexbridge_graph::nodes::checks::{Close, Print};
use hexbridge_graph::nodes::conv::WEIGHTS;
use hexbridge_graph::nodes::discrete::Discrete;
use hexbridge_graph::nodes::fixed16::Fixed16;
use hexbridge_graph::nodes::float::Float;
use hexbridge_graph::nodes::movement::{Gather, Join, Move, Split, Table};
use hexbridge_graph::nodes::quant8::statistics::Moments;
use hexbridge_graph::nodes::vision::boxes::Boxes;
use hexbridge_graph::nodes::vision::regions::Sampling;
use hexbridge_graph::nodes::{NodeContext, NodeResult, Spec, Stop};
use hexbridge_kernels::OutOfMemory;

pub(crate) use self::conv::Packings;
pub(crate) use self::quant8::conversion::{auto_quantize, dequantize_from};
use self::quant8::{
    activation, add, arithmetic, conversion, instance_norm, later, multiply, pool, reciprocal,
    reduce, resize,
};
use crate::program::Tensors;
use crate::simulation::{Simulation, set_up};

/// Makes or updates the simulation of a node, from what its family has inferred.
pub(crate) fn simulate(
    simulation: &mut Option<Box<dyn Simulation>>,
    spec: Spec,
    ctx: &NodeContext,
    inputs: Tensors,
) -> NodeResult<()> {
    match spec {
        Spec::Nop(spec) => set_up::<nop::Nop>(simulation, spec, ctx),
        Spec::Batching(spec) => set_up::<nop::Idle>(simulation, spec, ctx),
        Spec::Supernode(spec) if spec.adapts() => {
            set_up::<conv::AdaptiveSupernode>(simulation, (spec, inputs.packings(WEIGHTS)), ctx)
        }
        Spec::Supernode(spec) => {
            set_up::<conv::Supernode>(simulation, (spec, inputs.packings(WEIGHTS)), ctx)
        }
        Spec::Sums(spec) => set_up::<conv::Sums>(simulation, (spec, inputs.packings(WEIGHTS)), ctx),
        Spec::ChannelScale(spec) => set_up::<conv::ChannelScale>(simulation, spec, ctx),
        Spec::BiasAdd(spec) => set_up::<conv::BiasAdd>(simulation, spec, ctx),
        Spec::BatchNorm(spec) => set_up::<conv::BatchNorm>(simulation, spec, ctx),
        Spec::PanelProduct(spec) => set_up::<conv::PanelProduct>(simulation, spec, ctx),
        Spec::Add(spec) => set_up::<add::Add>(simulation, spec, ctx),
        Spec::Multiply(spec) => set_up::<multiply::Multiply>(simulation, spec, ctx),
        Spec::Arithmetic32(spec) => set_up::<arithmetic::Arithmetic32>(simulation, spec, ctx),
        Spec::MinOrMax(spec) => set_up::<arithmetic::MinOrMax>(simulation, spec, ctx),
        Spec::Divide(spec) => set_up::<arithmetic::Divide>(simulation, spec, ctx),
        Spec::Negate(spec) => set_up::<arithmetic::Negate>(simulation, spec, ctx),
        Spec::SquareRoot(spec) => set_up::<arithmetic::SquareRoot>(simulation, spec, ctx),
        Spec::Requantize(spec) => set_up::<conversion::Requantize>(simulation, spec, ctx),
        Spec::Narrow(spec) => set_up::<conversion::Narrowing>(simulation, spec, ctx),
        Spec::Quantize(spec) => set_up::<conversion::Quantize>(simulation, spec, ctx),
        Spec::AutoQuantize(spec) => set_up::<conversion::AutoQuantize>(simulation, spec, ctx),
        Spec::Dequantize(spec) => set_up::<conversion::Dequantize>(simulation, spec, ctx),
        Spec::CastToInt32(spec) => set_up::<conversion::CastToInt32>(simulation, spec, ctx),
        Spec::Clamp(spec) => set_up::<activation::Clamp>(simulation, spec, ctx),
        Spec::SCurve(spec) => set_up::<activation::SCurve>(simulation, spec, ctx),
        Spec::Softmax(spec) => set_up::<activation::Softmax>(simulation, spec, ctx),
        Spec::Prelu(spec) => set_up::<activation::Prelu>(simulation, spec, ctx),
        Spec::QuantizedPrelu(spec) => set_up::<activation::QuantizedPrelu>(simulation, spec, ctx),
        Spec::MaxPool(spec) => set_up::<pool::Max>(simulation, spec, ctx),
        Spec::AveragePool(spec) => set_up::<pool::Average>(simulation, spec, ctx),
        Spec::L2Pool(spec) => set_up::<pool::RootMeanSquare>(simulation, spec, ctx),
        Spec::ReduceSum(spec) => set_up::<reduce::Sum>(simulation, spec, ctx),
        Spec::ReduceExtreme(spec) => set_up::<reduce::ReduceExtreme>(simulation, spec, ctx),
        Spec::ArgExtreme(spec) => set_up::<reduce::ArgExtreme>(simulation, spec, ctx),
        Spec::L2Normalize(spec) => set_up::<reduce::L2Normalize>(simulation, spec, ctx),
        Spec::Lrn(spec) => set_up::<reduce::Lrn>(simulation, spec, ctx),
        Spec::Resize(spec) => set_up::<resize::Resize>(simulation, spec, ctx),
        Spec::Recode(spec) => set_up::<later::Recode>(simulation, spec, ctx),
        Spec::Move(spec) => set_up::<Move>(simulation, spec, ctx),
        Spec::Join(spec) => set_up::<Join>(simulation, spec, ctx),
        Spec::Split(spec) => set_up::<Split>(simulation, spec, ctx),
        Spec::Gather(spec) => set_up::<Gather>(simulation, spec, ctx),
        Spec::Table(spec) => set_up::<Table>(simulation, spec, ctx),
        Spec::Float(spec) => set_up::<Float>(simulation, spec, ctx),
        Spec::Correlation(spec) => set_up::<conv::Correlation>(simulation, spec, ctx),
        Spec::Reciprocal(spec) => set_up::<reciprocal::Reciprocal>(simulation, spec, ctx),
        Spec::Moments(spec) => set_up::<Moments>(simulation, spec, ctx),
        Spec::InstanceNorm(spec) => set_up::<instance_norm::InstanceNorm>(simulation, spec, ctx),
        Spec::Sampling(spec) => set_up::<Sampling>(simulation, spec, ctx),
        Spec::Keypoints(spec) => set_up::<vision::Keypoints>(simulation, spec, ctx),
        Spec::Boxes(spec) => set_up::<Boxes>(simulation, spec, ctx),
        Spec::Detection(spec) => set_up::<vision::Detection>(simulation, spec, ctx),
        Spec::Close(spec) => set_up::<Close>(simulation, spec, ctx),
        Spec::Print(spec) => set_up::<Print>(simulation, spec, ctx),
        Spec::Discrete(spec) => set_up::<Discrete>(simulation, spec, ctx),
        Spec::Fixed16(spec) => set_up::<Fixed16>(simulation, spec, ctx),
    }
}

fn out_of_memory(error: OutOfMemory) -> Stop {
    Stop::OutOfMemory(error.bytes)
}

/// The `e` for which `x / 2^e` lies from 1/2 to below 1. For 0 it is -126.
fn exponent(x: f32) -> i32 {
    (x.to_bits() >> 23 & 0xff) as i32 - 126
}
