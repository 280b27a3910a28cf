//! Convolutions and matrix products, all of which are one [`ConvShape`].

use hexbridge_kernels::{
    Codes, Conv8, ConvF32, ConvShape, Filter8, FilterF32, Layout, Requantize, Rescale,
};

use super::{Prepared, Site, kernel, typed};
use crate::memory::Reader;
use crate::model::operation::{Conv2d, DepthwiseConv2d, FullyConnected, TransposeConv2d};
use crate::model::{Activation, DataType, OperandId, Sweep, TensorType};

pub(super) fn conv_2d(site: &Site, op: &Conv2d) -> Prepared {
    let &Conv2d { input, filter, bias, activation, .. } = op;
    let shape = swept(site, input, op.sweeps(site.operands), op.groups(site.operands));
    Product { input, filter, bias, activation, shape, layout: Layout::Ohwi }.prepare(site)
}

pub(super) fn depthwise_conv_2d(site: &Site, op: &DepthwiseConv2d) -> Prepared {
    let &DepthwiseConv2d { input, filter, bias, activation, .. } = op;
    let shape = swept(site, input, op.sweeps(site.operands), site.ty(input).shape()[3]);
    Product { input, filter, bias, activation, shape, layout: Layout::Hwio }.prepare(site)
}

pub(super) fn transpose_conv_2d(site: &Site, op: &TransposeConv2d) -> Prepared {
    let &TransposeConv2d { input, filter, bias, activation, .. } = op;
    let sweeps = [0, 1].map(|axis| Sweep {
        input: site.ty(input).shape()[axis + 1],
        output: op.size[axis],
        taps: site.ty(filter).shape()[axis + 1],
        stride: op.stride[axis],
        dilation: 1,
        before: op.before[axis],
    });
    let shape = ConvShape { transposed: true, ..swept(site, input, sweeps, 1) };
    Product { input, filter, bias, activation, shape, layout: Layout::Ohwi }.prepare(site)
}

pub(super) fn fully_connected(site: &Site, op: &FullyConnected) -> Prepared {
    let &FullyConnected { input, weights: filter, bias, activation } = op;
    let weights = site.ty(filter).shape();
    let shape = ConvShape::matmul(site.output.shape()[0], weights[1], weights[0]);
    Product { input, filter, bias, activation, shape, layout: Layout::Ohwi }.prepare(site)
}

fn swept(site: &Site, input: OperandId, sweeps: [Sweep; 2], groups: usize) -> ConvShape {
    ConvShape {
        batch: site.output.shape()[0],
        input: sweeps.map(|sweep| sweep.input),
        output: sweeps.map(|sweep| sweep.output),
        in_channels: site.ty(input).shape()[3],
        out_channels: site.output.shape()[3],
        groups,
        kernel: sweeps.map(|sweep| sweep.taps),
        stride: sweeps.map(|sweep| sweep.stride),
        dilation: sweeps.map(|sweep| sweep.dilation),
        padding: sweeps.map(|sweep| sweep.before),
        transposed: false,
    }
}

/// How the bytes of an 8-bit tensor are read.
pub(super) fn codes(ty: &TensorType) -> Codes {
    Codes { signed: ty.data_type() == DataType::I8, zero_point: ty.zero_point() }
}

#[derive(Clone, Copy)]
struct Product {
    input: OperandId,
    filter: OperandId,
    bias: Option<OperandId>,
    activation: Activation,
    shape: ConvShape,
    layout: Layout,
}

impl Product {
    fn prepare(self, site: &Site) -> Prepared {
        site.with_weights([self.filter].into_iter().chain(self.bias), move |site, weights| {
            match site.output.data_type() {
                DataType::F32 => self.float(site, weights),
                _ => self.quantized(site, weights),
            }
        })
    }

    fn float(self, site: &Site, weights: Reader) -> Prepared {
        let filter = FilterF32 {
            weights: weights.get(self.filter),
            layout: self.layout,
            bias: self.bias.map_or(&[], |bias| weights.get(bias)),
            clamp: self.activation.bounds().into(),
        };
        let conv = ConvF32::new(site.engine.isa, &self.shape, &filter)?;
        let threads = site.engine.pool.clone();
        kernel(conv.scratch_len(threads.threads()), move |inputs, output, scratch| {
            conv.run(&threads, inputs.get(self.input), typed(output), scratch);
        })
    }

    fn quantized(self, site: &Site, weights: Reader) -> Prepared {
        let (input, filter_type) = (site.ty(self.input), site.ty(self.filter));
        let filter = Filter8 {
            input: codes(input),
            weights: weights.bytes(self.filter),
            codes: codes(filter_type),
            layout: self.layout,
            bias: self.bias.map_or(&[], |bias| weights.get(bias)),
        };
        let ratio = f64::from(input.channel_scale(0)) / f64::from(site.output.channel_scale(0));
        let scales: Vec<_> = (0..self.shape.out_channels)
            .map(|channel| ratio * f64::from(filter_type.channel_scale(channel)))
            // From 2^16 on, every sum but zero saturates alike.
            .map(|scale| scale.min(65536.0) as f32)
            .collect();
        let requantize = Requantize::Rescale(Rescale {
            scales: &scales,
            output: codes(site.output),
            clamp: self.activation.code_bounds(&site.output.element).into(),
        });
        let conv = Conv8::new(site.engine.isa, &self.shape, &filter, &requantize)?;
        let threads = site.engine.pool.clone();
        kernel(conv.scratch_len(threads.threads()), move |inputs, output, scratch| {
            conv.run(&threads, inputs.bytes(self.input), output, scratch);
        })
    }
}
