//! A convolution on the host, and the single nodes that compute one.

use hexbridge_graph::nodes::conv::ConvMethod;
use hexbridge_graph::{Op, Padding, Shape, elements};

use super::filter::Filter;
use super::scaling::Scaling;
use crate::lower::quantized::Coding;
use crate::lower::window::native_padding;
use crate::lower::{Builder, Quantized, Target};
use crate::model::Sweep;

/// What is to be computed from an input. The filter's scales already fit the output.
#[derive(Clone, Debug)]
pub(super) struct Layer {
    pub filter: Filter,
    pub sweeps: [Sweep; 2],
    pub output: Coding,
}

/// The sweep of one tap over every position.
pub(super) fn pointwise(size: usize) -> Sweep {
    Sweep { input: size, output: size, taps: 1, stride: 1, dilation: 1, before: 0 }
}

impl Layer {
    pub fn output_shape(&self, x: &Quantized) -> Shape {
        [x.shape[0], self.sweeps[0].output, self.sweeps[1].output, self.filter.out()]
    }

    pub fn is_dilated(&self) -> bool {
        self.sweeps.iter().any(|sweep| sweep.dilation > 1)
    }

    pub fn is_strided(&self) -> bool {
        self.sweeps.iter().any(|sweep| sweep.stride > 1)
    }

    /// Whether a dense node for it could hold its weights as signed bytes.
    pub fn takes_signed_kernels(&self, target: &Target) -> bool {
        let (filter, [height, width]) = (&self.filter, self.filter.taps);
        let weights = [height, width, filter.group_depth, filter.out()];
        target.takes_signed_kernels(
            weights,
            self.sweeps.map(|sweep| sweep.stride),
            filter.has_channel_scales() || self.needs_dummy_scale(),
        )
    }

    /// R6: the kernel for shallow inputs is wrong at a width stride of 3, and any scale turns it off.
    pub fn needs_dummy_scale(&self) -> bool {
        self.filter.group_depth * self.filter.groups <= 4 && self.sweeps[1].stride == 3
    }

    /// The same layer with zeros between its taps, which leave `dilation` of its own.
    pub fn spread(self, dilation: [usize; 2]) -> Self {
        let gaps = [0, 1].map(|axis| self.sweeps[axis].dilation / dilation[axis]);
        if gaps == [1, 1] {
            return self;
        }
        let sweeps = [0, 1].map(|axis| {
            let sweep = self.sweeps[axis];
            Sweep { taps: (sweep.taps - 1) * gaps[axis] + 1, dilation: dilation[axis], ..sweep }
        });
        let filter = self
            .filter
            .rearranged(sweeps.map(|sweep| sweep.taps), |[y, x]| [y * gaps[0], x * gaps[1]]);
        Self { filter, sweeps, output: self.output }
    }

    /// The same layer with zeros around its taps, placed so that it needs no padding node if that can be.
    pub fn extended(self, taps: [usize; 2]) -> Self {
        if taps == self.filter.taps {
            return self;
        }
        let shifted = |shift: [usize; 2]| {
            [0, 1].map(|axis| Sweep {
                taps: taps[axis],
                before: self.sweeps[axis].before + shift[axis],
                ..self.sweeps[axis]
            })
        };
        let [rows, columns] = [0, 1].map(|axis| 0..=taps[axis] - self.filter.taps[axis]);
        let mut shifts = rows.flat_map(|y| columns.clone().map(move |x| [y, x]));
        let shift =
            shifts.find(|&shift| native_padding(shifted(shift)).is_some()).unwrap_or([0, 0]);
        let sweeps = shifted(shift);
        let filter = self.filter.rearranged(taps, |[y, x]| [y + shift[0], x + shift[1]]);
        Self { filter, sweeps, output: self.output }
    }

    fn weights(&self, b: &mut Builder, x: Quantized, shape: Shape) -> (Quantized, Scaling) {
        let scaling = Scaling::new(b, &self.filter, x.coding, self.output);
        (b.constant8(shape, self.filter.out_last(), scaling.weights), scaling)
    }

    /// One group, no dilation.
    pub fn supernode(&self, b: &mut Builder, x: Quantized) -> Quantized {
        let ([height, width], depth) = (self.filter.taps, self.filter.group_depth);
        self.fused(b, x, Op::Supernode_8x8p32to8, [height, width, depth, self.filter.out()])
    }

    /// A group per channel, no dilation, and a shape that rules R8 and R9 allow.
    pub fn depthwise_supernode(&self, b: &mut Builder, x: Quantized) -> Quantized {
        let [height, width] = self.filter.taps;
        self.fused(b, x, Op::DepthwiseSupernode_8x8p32to8, [height, width, self.filter.out(), 1])
    }

    fn fused(&self, b: &mut Builder, x: Quantized, op: Op, weight_shape: Shape) -> Quantized {
        let method =
            if op == Op::Supernode_8x8p32to8 { ConvMethod::General } else { ConvMethod::Depthwise };
        let (x, padding) = match b.windowed(x, self.sweeps) {
            (x, padding)
                if padding != Padding::Valid
                    && b.target.overruns_rows(method, self.sweeps, padding) =>
            {
                (b.pad_for(x, self.sweeps), Padding::Valid)
            }
            windowed => windowed,
        };
        let (w, scaling) = self.weights(b, x, weight_shape);
        let stride = b.window(self.sweeps[0].stride, self.sweeps[1].stride);
        let mut inputs = vec![x.data, w.data, x.min, x.max, w.min, w.max, stride];
        inputs.extend(scaling.bias);
        inputs.extend(b.range(scaling.output));
        inputs.extend(
            scaling.channel_scales.or_else(|| self.needs_dummy_scale().then(|| b.scalar(1.0))),
        );
        b.node8(op, padding, &inputs, self.output_shape(&x), self.output)
    }

    /// One group at stride 1.
    pub fn dilated_node(&self, b: &mut Builder, x: Quantized) -> Quantized {
        // R13: the node misplaces the `SAME` window of an even filter, and fails on a low image.
        let is_high = self.sweeps[0].taps == 1 || x.shape[1] > self.sweeps[0].dilation;
        let odd = self.sweeps.iter().all(|sweep| sweep.taps % 2 == 1);
        let (x, padding) = match native_padding(self.sweeps) {
            Some(Padding::Same) if odd && is_high => (x, Padding::Same),
            _ => (b.pad_for(x, self.sweeps), Padding::Valid),
        };
        let [height, width] = self.filter.taps;
        let (w, scaling) =
            self.weights(b, x, [height, width, self.filter.group_depth, self.filter.out()]);
        let [bias, bias_min, bias_max] = scaling.bias;
        let mut inputs = vec![x.data, w.data, bias, x.min, x.max, w.min, w.max, bias_min, bias_max];
        inputs.extend([b.window(1, 1), b.sizes(&self.sweeps.map(|sweep| sweep.dilation))]);
        inputs.extend(b.range(scaling.output));
        inputs.extend(scaling.channel_scales);
        b.node8(
            Op::QuantizedDilatedConv2d_8x8p32to8,
            padding,
            &inputs,
            self.output_shape(&x),
            self.output,
        )
    }

    /// Whether [`Self::super_fc`] can compute it (rule R12).
    pub fn fits_super_fc(&self) -> bool {
        let depth = self.filter.group_depth;
        self.sweeps.iter().all(|sweep| *sweep == pointwise(sweep.input))
            && !self.filter.has_channel_scales()
            && depth >= 32
            && depth.is_multiple_of(16)
    }

    pub fn super_fc(&self, b: &mut Builder, x: Quantized) -> Quantized {
        let (depth, out) = (self.filter.group_depth, self.filter.out());
        let (w, scaling) = self.weights(b, x, [1, 1, depth, out]);
        let mut inputs = vec![x.data, w.data, x.min, x.max, w.min, w.max];
        inputs.extend(scaling.bias);
        inputs.extend(b.range(scaling.output));
        let rows = b.node8(
            Op::SuperFC_8x8p32to8,
            Padding::Na,
            &inputs,
            [1, 1, elements(x.shape) / depth, out],
            self.output,
        );
        b.reshape(rows, self.output_shape(&x))
    }
}
