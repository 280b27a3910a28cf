//! Nodes that compute on floats.

use hexbridge_graph::Op;
use hexbridge_graph::nodes::float::{self as family, Float, Windowed};
use hexbridge_graph::nodes::{Outcome, Site};
use hexbridge_kernels::Operands;
use hexbridge_kernels::dsp_float::{self, Binary, Lrn, Pooling, Unary, Windows};

use crate::kernel::{Io, Kernel};

pub(super) struct FloatNode {
    op: Op,
    plan: Float,
}

impl Kernel for FloatNode {
    fn new(site: &mut Site) -> Outcome<Self> {
        Ok(Self { op: site.op(), plan: family::study(site)? })
    }

    fn run(&mut self, io: &mut Io) -> Outcome<()> {
        let (x, shape, pool) = (io.input::<f32>(0), io.shape(0), io.pool());
        match self.plan {
            Float::Unary => dsp_float::unary(unary(self.op), x, io.output(0)),
            Float::Clamp([min, max]) => dsp_float::unary(Unary::Clamp(min, max), x, io.output(0)),
            Float::Binary(shapes) => {
                let operands = Operands { data: [x, io.input(1)], shapes };
                dsp_float::binary(binary(self.op), operands, io.output(0));
            }
            Float::Windowed(windowed) => slide(self.op, windowed, io),
            Float::MatMul { columns } => {
                dsp_float::multiply(pool, x, io.input(1), columns, io.output(0))
            }
            Float::Softmax { beta } => dsp_float::softmax(x, shape[3], beta, io.output(0)),
            Float::Lrn { radius, bias, alpha, beta } => {
                dsp_float::lrn(x, shape, Lrn { radius, bias, alpha, beta }, io.output(0))
            }
            Float::InstanceNorm => dsp_float::instance_norm(x, shape, io.output(0)),
            Float::Sum { summed } => dsp_float::sum(x, shape, summed, io.output(0)),
            Float::Resize { size, aligned } => {
                dsp_float::resize_bilinear(x, shape, size, aligned, io.output(0))
            }
        }
        Ok(())
    }
}

fn unary(op: Op) -> Unary {
    match op {
        Op::Neg_f => Unary::Negate,
        Op::Abs_f => Unary::Absolute,
        Op::Floor_f => Unary::Floor,
        Op::Tanh_f => Unary::Tanh,
        _ => Unary::Sigmoid,
    }
}

fn binary(op: Op) -> Binary {
    match op {
        Op::Sub_f => Binary::Subtract,
        Op::Mul_f => Binary::Multiply,
        Op::Minimum_f => Binary::Minimum,
        Op::Maximum_f => Binary::Maximum,
        Op::PRelu_f => Binary::Prelu,
        _ => Binary::Add,
    }
}

fn slide(op: Op, Windowed { image, axes, depth }: Windowed, io: &mut Io) {
    let windows = &Windows {
        image,
        count: axes.map(|axis| axis.output),
        size: axes.map(|axis| axis.window),
        stride: axes.map(|axis| axis.stride),
        before: axes.map(|axis| axis.before),
    };
    let (x, pool) = (io.input(0), io.pool());
    match op {
        Op::AvgPool_f => dsp_float::pool(Pooling::Average, x, windows, io.output(0)),
        Op::MaxPool_f => dsp_float::pool(Pooling::Max, x, windows, io.output(0)),
        Op::L2Pool_f => dsp_float::pool(Pooling::L2, x, windows, io.output(0)),
        Op::Conv2d_f => dsp_float::convolve(pool, x, windows, io.input(1), depth, io.output(0)),
        Op::Deconv_f => {
            dsp_float::convolve_transposed(x, depth, windows, io.input(1), io.output(0))
        }
        _ => dsp_float::convolve_depthwise(
            pool,
            x,
            windows,
            io.input(1),
            depth / image[3],
            io.output(0),
        ),
    }
}
