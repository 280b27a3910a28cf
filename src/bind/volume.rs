//! Convolutions of volumes, as sums of convolutions of images: one for each plane of the filter.

use super::decompositions::OperandResult;
use super::{Binder, FLOAT};
use crate::model::operation::{AxisSlice, Conv2d, Pad, PadFill, TransposeConv2d};
use crate::model::{
    Activation, BinaryFunction, DataType, ModelError, OperandId, Padding, Sweep, UnaryFunction,
    Window,
};

/// On float32 `[batch, depth, height, width, channels]`. Each triple is for depth, height and width.
#[derive(Clone, Copy)]
pub(crate) struct Conv3d {
    pub input: OperandId,
    pub filter: OperandId,
    pub bias: Option<OperandId>,
    pub stride: [usize; 3],
    pub dilation: [usize; 3],
    /// Valid or same.
    pub padding: Padding,
    pub activation: Activation,
}

impl Binder {
    /// The filter is `[depth, height, width, in, out]`.
    pub fn conv_3d(&mut self, op: Conv3d) -> OperandResult {
        let [batch, depth, height, width, _] = self.shape_array("input", op.input)?;
        let [planes, rows, columns] = self.sweeps_3d(op, 3, [depth, height, width])?;
        let window = Window {
            stride: [rows.stride, columns.stride],
            dilation: [rows.dilation, columns.dilation],
            padding: op.padding,
        };
        let (filters, mut sum) = (self.transpose(op.filter, [0, 4, 1, 2, 3])?, None);
        for (tap, filter) in self.unpack(filters, 0, planes.taps)?.into_iter().enumerate() {
            let first = (tap * planes.dilation) as isize - planes.before as isize;
            let input = self.planes_as_images(op.input, first, planes.stride, planes.output)?;
            let (bias, activation) = (op.bias.filter(|_| sum.is_none()), Activation::None);
            let term = self.add(Conv2d { input, filter, bias, window, activation }, FLOAT)?;
            sum = Some(self.accumulate(sum, term)?);
        }
        let sum = sum.ok_or_else(|| self.invalid("the filter is empty"))?;
        let out = self.shape(op.filter)[4];
        let sum = self.activate(sum, UnaryFunction::Clamp(op.activation))?;
        self.reshape(sum, [batch, planes.output, rows.output, columns.output, out])
    }

    /// The transpose of the convolution that leads from a volume of `size` to the input. The filter
    /// is `[depth, height, width, out, in]`.
    pub fn transpose_conv_3d(&mut self, op: Conv3d, size: [usize; 3]) -> OperandResult {
        let [batch, depth, height, width, _] = self.shape_array("input", op.input)?;
        let sweeps @ [planes, rows, columns] = self.sweeps_3d(op, 4, size)?;
        let (found, fitting) = ([depth, height, width], sweeps.map(|sweep| sweep.output));
        if found != fitting || size.contains(&0) {
            return Err(self.invalid(format!(
                "the input's volume is {found:?}; expected {fitting:?} for an output of {size:?}"
            )));
        }
        let filters = self.transpose(op.filter, [0, 3, 1, 2, 4])?;
        let filters = self.spread(filters, 2, rows)?;
        let filters = self.spread(filters, 3, columns)?;
        let filters = self.unpack(filters, 0, planes.taps)?;
        // Output planes that lie a stride apart are reached by the same taps, and make up one phase.
        let (phases, count) = (planes.stride.min(size[0]), size[0].div_ceil(planes.stride));
        self.check_unrolled("the stride in depth", phases)?;
        let mut terms = vec![Vec::new(); phases];
        for (tap, &filter) in filters.iter().enumerate() {
            let (shift, stride) =
                ((tap * planes.dilation) as isize - planes.before as isize, planes.stride as isize);
            if let Some(phase) = terms.get_mut(shift.rem_euclid(stride) as usize) {
                phase.push((filter, -shift.div_euclid(stride)));
            }
        }
        let (out, mut sums) = (self.shape(op.filter)[3], Vec::new());
        for mut phase in terms {
            if phase.is_empty() {
                // Planes past the input are zeros, which leave the bias.
                phase.push((filters[0], depth as isize));
            }
            let mut sum = None;
            for (filter, first) in phase {
                let convolution = TransposeConv2d {
                    input: self.planes_as_images(op.input, first, 1, count)?,
                    filter,
                    bias: op.bias.filter(|_| sum.is_none()),
                    stride: [rows.stride, columns.stride],
                    before: [rows.before, columns.before],
                    size: [size[1], size[2]],
                    activation: Activation::None,
                };
                let term = self.add(convolution, FLOAT)?;
                sum = Some(self.accumulate(sum, term)?);
            }
            sums.extend(
                sum.map(|sum| self.activate(sum, UnaryFunction::Clamp(op.activation)))
                    .transpose()?,
            );
        }
        let interleaved = self.pack(&sums, 1, FLOAT)?;
        let volume = self.reshape(interleaved, [batch, count * phases, size[1], size[2], out])?;
        self.slice_axis(volume, 1, AxisSlice::new(0, size[0]))
    }

    /// Validates a convolution whose filter has the input's channels on `channel_axis`, and gives
    /// that filter's movement over a volume of `size`.
    fn sweeps_3d(
        &self,
        op: Conv3d,
        channel_axis: usize,
        size: [usize; 3],
    ) -> Result<[Sweep; 3], ModelError> {
        let mut filter: [usize; 5] = self.shape_array("filter", op.filter)?;
        filter[channel_axis] = self.shape(op.input)[4];
        self.require_type(&[op.input], DataType::F32)?;
        self.expect("filter", op.filter, DataType::F32, &filter)?;
        self.check_unrolled("the filter's depth", filter[0])?;
        let sweep = |axis: usize| {
            let (stride, dilation) = ([op.stride[axis], 1], [op.dilation[axis], 1]);
            let sweeps = Window { stride, dilation, padding: op.padding }
                .validate(&[1, size[axis], 1], [filter[axis], 1]);
            sweeps
                .map(|[own, _]| own)
                .map_err(|reason| self.invalid(format!("along axis {}, {reason}", axis + 1)))
        };
        Ok([sweep(0)?, sweep(1)?, sweep(2)?])
    }

    /// `count` planes of each volume, from `first` on and `step` apart, as one batch of images.
    /// Those outside the volume are zeros.
    fn planes_as_images(
        &mut self,
        volumes: OperandId,
        first: isize,
        step: usize,
        count: usize,
    ) -> OperandResult {
        let [batch, depth, height, width, channels] = self.shape_array("input", volumes)?;
        let steps_to = |edge: isize| ((edge - first).max(0) as usize).div_ceil(step).min(count);
        let (start, end) = (steps_to(0), steps_to(depth as isize));
        let inside = AxisSlice::new((first + (start * step) as isize).max(0) as usize, end - start);
        // In four axes, which the DSP takes.
        let planes = self.reshape(volumes, [batch, depth, height * width, channels])?;
        let input = self.slice_axis(planes, 1, inside.step(step as isize))?;
        let input = self.pad_axis(input, 1, [start, count - end])?;
        self.reshape(input, [batch.saturating_mul(count), height, width, channels])
    }

    /// A filter with zeros between its taps along `axis`, in place of the sweep's dilation.
    fn spread(&mut self, filter: OperandId, axis: usize, sweep: Sweep) -> OperandResult {
        let mut shape = self.shape(filter).to_vec();
        shape[axis] *= sweep.dilation;
        let taps = self.expand_dims(filter, axis as i64 + 1)?;
        let padded = self.pad_axis(taps, axis + 1, [0, sweep.dilation - 1])?;
        let joined = self.reshape(padded, shape)?;
        self.slice_axis(joined, axis, AxisSlice::new(0, sweep.span()))
    }

    fn pad_axis(&mut self, input: OperandId, axis: usize, zeros: [usize; 2]) -> OperandResult {
        if zeros == [0; 2] {
            return Ok(input);
        }
        let mut amounts = vec![[0; 2]; self.shape(input).len()];
        amounts[axis] = zeros;
        self.add(Pad { input, amounts, fill: PadFill::Value(0.0) }, FLOAT)
    }

    fn accumulate(&mut self, sum: Option<OperandId>, term: OperandId) -> OperandResult {
        sum.map_or(Ok(term), |sum| self.binary(BinaryFunction::Add, sum, term))
    }
}
