//! Nodes that compute on floats.

use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::float::{Float, Windowed};
use hexbridge_graph::nodes::parameters::{Binary, Extreme, Pooling, Unary};
use hexbridge_kernels::dsp_float::{self, Lrn, Windows};

use crate::simulation::{Io, Stateless};

impl Stateless for Float {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        let (x, shape, pool) = (io.input::<f32>(0), io.shape(0), io.pool());
        match *self {
            Float::Unary(function) => dsp_float::unary(unary(function), x, io.output(0)),
            Float::Clamp([min, max]) => {
                dsp_float::unary(dsp_float::Unary::Clamp(min, max), x, io.output(0))
            }
            Float::Binary(function, shapes) => {
                dsp_float::binary(binary(function), io.operands(shapes), io.output(0))
            }
            Float::Pool(function, spec) => {
                dsp_float::pool(pooling(function), x, &windows(spec), io.output(0))
            }
            Float::Convolution(spec) => {
                dsp_float::convolve(pool, x, &windows(spec), io.input(1), spec.depth, io.output(0))
            }
            Float::Depthwise(spec) => {
                let (filter, multiplier) = (io.input(1), spec.depth / spec.image[3]);
                dsp_float::convolve_depthwise(
                    pool,
                    x,
                    &windows(spec),
                    filter,
                    multiplier,
                    io.output(0),
                )
            }
            Float::Deconvolution(spec) => {
                let filter = io.input(1);
                dsp_float::convolve_transposed(x, spec.depth, &windows(spec), filter, io.output(0))
            }
            Float::MatMul { columns } => {
                dsp_float::multiply(pool, x, io.input(1), columns, io.output(0))
            }
            Float::Softmax { beta } => dsp_float::softmax(x, shape[3], beta, io.output(0)),
            Float::Lrn { radius, bias, alpha, beta } => {
                dsp_float::lrn(x, shape, Lrn { radius, bias, alpha, beta }, io.output(0))
            }
            Float::InstanceNorm => dsp_float::instance_norm(x, shape, io.output(0)),
            Float::Sum { summed } => dsp_float::sum(x, shape, summed, io.output(0)),
            Float::Product { multiplied } => dsp_float::product(x, shape, multiplied, io.output(0)),
            Float::Extreme { extreme: Extreme::Min, reduced } => {
                dsp_float::reduce(x, shape, reduced, io.output(0), f32::INFINITY, f32::min)
            }
            Float::Extreme { extreme: Extreme::Max, reduced } => {
                dsp_float::reduce(x, shape, reduced, io.output(0), f32::NEG_INFINITY, f32::max)
            }
            Float::LogSoftmax => dsp_float::log_softmax(x, shape[3], io.output(0)),
            Float::Resize { size, aligned } => {
                dsp_float::resize_bilinear(x, shape, size, aligned, io.output(0))
            }
        }
        Ok(())
    }
}

fn unary(function: Unary) -> dsp_float::Unary {
    match function {
        Unary::Negate => dsp_float::Unary::Negate,
        Unary::Absolute => dsp_float::Unary::Absolute,
        Unary::Floor => dsp_float::Unary::Floor,
        Unary::Round => dsp_float::Unary::Round,
        Unary::Tanh => dsp_float::Unary::Tanh,
        Unary::Sigmoid => dsp_float::Unary::Sigmoid,
    }
}

fn binary(function: Binary) -> dsp_float::Binary {
    match function {
        Binary::Add | Binary::BiasAdd => dsp_float::Binary::Add,
        Binary::Subtract => dsp_float::Binary::Subtract,
        Binary::Multiply => dsp_float::Binary::Multiply,
        Binary::Minimum => dsp_float::Binary::Minimum,
        Binary::Maximum => dsp_float::Binary::Maximum,
        Binary::Prelu => dsp_float::Binary::Prelu,
    }
}

fn pooling(function: Pooling) -> dsp_float::Pooling {
    match function {
        Pooling::Average => dsp_float::Pooling::Average,
        Pooling::Max => dsp_float::Pooling::Max,
        Pooling::L2 => dsp_float::Pooling::L2,
    }
}

fn windows(Windowed { image, axes, .. }: Windowed) -> Windows {
    Windows {
        image,
        count: axes.map(|axis| axis.output),
        size: axes.map(|axis| axis.window),
        stride: axes.map(|axis| axis.stride),
        before: axes.map(|axis| axis.before),
    }
}
