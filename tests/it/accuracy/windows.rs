//! Convolutions, matrix products, pools and resizes.

use hexbridge::{
    Conv2dOptions, DataType, Interpolation, OperandId, Padding, PoolKind, PoolOptions,
    Quantization, Sampling, TensorType,
};

use super::assert_at_any_scale;
use super::maker::{Data, Maker, activate, each_position};

/// Windows on an image. Each pair is rows and columns.
struct Windows {
    taps: [usize; 2],
    stride: [usize; 2],
    dilation: [usize; 2],
    padding: [[usize; 2]; 2],
    count: [usize; 2],
}

impl Windows {
    fn new(m: &mut Maker, image: &[usize], taps: [usize; 2], dilations: &[usize]) -> Self {
        let (stride, dilation) = ([(); 2].map(|()| m.pick(&[1, 1, 2, 3])), [m.pick(dilations); 2]);
        let span = [0, 1].map(|axis| (taps[axis] - 1) * dilation[axis] + 1);
        let padding = [0, 1].map(|axis| {
            let is_padded = span[axis] > image[axis + 1] || m.rng.bool();
            if is_padded { [(span[axis] - 1) / 2, span[axis] / 2] } else { [0, 0] }
        });
        let count = [0, 1].map(|axis| {
            (image[axis + 1] + padding[axis][0] + padding[axis][1] - span[axis]) / stride[axis] + 1
        });
        Self { taps, stride, dilation, padding, count }
    }

    /// Each tap of the window at `at` that lies inside the image, with its pixel.
    fn inside(&self, image: &[usize], at: &[usize]) -> Vec<([usize; 2], [usize; 2])> {
        let [rows, columns] = [0, 1].map(|axis| {
            let pixel = |tap: usize| {
                (at[axis + 1] * self.stride[axis] + tap * self.dilation[axis])
                    .checked_sub(self.padding[axis][0])
            };
            let taps = (0..self.taps[axis]).filter_map(|tap| Some((tap, pixel(tap)?)));
            taps.filter(|&(_, pixel)| pixel < image[axis + 1]).collect::<Vec<_>>()
        });
        rows.iter()
            .flat_map(|row| columns.iter().map(|column| ([row.0, column.0], [row.1, column.1])))
            .collect()
    }

    fn options(&self) -> Conv2dOptions {
        let options = Conv2dOptions::default().stride(self.stride[0], self.stride[1]);
        options
            .dilation(self.dilation[0], self.dilation[1])
            .padding(Padding::Explicit(self.padding))
    }
}

struct Weights {
    filter: Data,
    bias: OperandId,
    biases: Vec<f64>,
    largest_scale: f32,
}

/// `axis` of `shape` is the output channel.
fn weights(m: &mut Maker, x: &Data, shape: &[usize], axis: usize) -> Weights {
    let (coding, spread) = (m.around(0.01, 1.0), m.pick(&[1.0_f32, 4.0, 100.0, 1e6]));
    let per_channel = m.data_type == DataType::I8 && spread > 1.0;
    let scale =
        |_| if per_channel { coding.scale / spread.powf(m.rng.f32()) } else { coding.scale };
    let scales: Vec<_> = (0..shape[axis]).map(scale).collect();
    let ty = TensorType::new(m.data_type, shape);
    let codes =
        m.codes(if per_channel { ty.per_channel(axis, &scales) } else { ty.quantized(coding) });
    let (is_constant, reach) = (m.rng.u8(..4) > 0, m.pick(&[0, 20, 20, 5000, 1 << 30]));
    let numbers: Vec<_> = scales.iter().map(|_| m.rng.i32(-reach..=reach)).collect();
    let real =
        |(&number, &scale): (&i32, &f32)| f64::from(number) * f64::from(scale) * f64::from(x.scale);
    Weights {
        filter: m.add(codes, is_constant),
        bias: m
            .builder
            .constant("", TensorType::new(DataType::I32, [scales.len()]), &numbers)
            .unwrap(),
        biases: numbers.iter().zip(&scales).map(real).collect(),
        largest_scale: scales.into_iter().fold(0.0, f32::max),
    }
}

/// Often near the step of the products, where a gain is about 1 or well above.
fn product_output(m: &mut Maker, x: &Data, weights: &Weights, values: &[f64]) -> Quantization {
    let decades = m.pick(&[0.3, 2.0]);
    if m.rng.bool() { m.output(values) } else { m.around(x.scale * weights.largest_scale, decades) }
}

#[test]
fn convolutions() {
    assert_at_any_scale(0.4, |m| {
        // The first sums over 10,000 terms.
        let is_deep = m.rng.u8(..6) == 0;
        let shape = if is_deep { vec![1, 3, 3, m.rng.usize(1120..1500)] } else { m.image() };
        let taps = if is_deep { [3, 3] } else { [(); 2].map(|()| m.pick(&[1, 1, 2, 3, 5])) };
        let (x, windows, activation) =
            (m.input(&shape), Windows::new(m, &shape, taps, &[1, 1, 2, 3]), m.activation());
        let is_depthwise = !is_deep && m.rng.u8(..3) == 0;
        let groups = if is_depthwise { shape[3] } else { m.pick(&[1, 1, 2 - shape[3] % 2]) };
        let (depth, each) = (shape[3] / groups, m.rng.usize(1..if is_depthwise { 3 } else { 5 }));
        let out = groups * each;
        let w = match is_depthwise {
            true => weights(m, &x, &[1, taps[0], taps[1], out], 3),
            false => weights(m, &x, &[out, taps[0], taps[1], depth], 0),
        };
        let values = each_position(&[shape[0], windows.count[0], windows.count[1], out], |at| {
            let mut sum = w.biases[at[3]];
            for (tap, pixel) in windows.inside(&shape, at) {
                for channel in 0..depth {
                    let weight = w.filter.at(&[
                        at[3],
                        tap[0],
                        tap[1],
                        if is_depthwise { at[3] } else { channel },
                    ]);
                    sum +=
                        weight * x.at(&[at[0], pixel[0], pixel[1], at[3] / each * depth + channel]);
                }
            }
            activate(activation, sum)
        });
        let (options, output) =
            (windows.options().activation(activation), product_output(m, &x, &w, &values));
        let result = match is_depthwise {
            true => m.builder.depthwise_conv_2d(x.id, w.filter.id, w.bias, options, output),
            false => m.builder.conv_2d(x.id, w.filter.id, w.bias, options, output),
        };
        (result.unwrap(), values)
    });
}

#[test]
fn transposed_convolutions() {
    assert_at_any_scale(0.4, |m| {
        let (shape, out) = (m.image(), m.rng.usize(1..5));
        let [taps, stride] = [5, 4].map(|end| [(); 2].map(|()| m.rng.usize(1..end)));
        let x = m.input(&shape);
        let w = weights(m, &x, &[out, taps[0], taps[1], shape[3]], 0);
        let size = [0, 1].map(|axis| (shape[axis + 1] - 1) * stride[axis] + taps[axis]);
        let values = each_position(&[shape[0], size[0], size[1], out], |at| {
            let terms = each_position(&[taps[0], taps[1], shape[3]], |tap| {
                let pixel = [0, 1].map(|axis| {
                    let spaced = at[axis + 1]
                        .checked_sub(tap[axis])
                        .filter(|spaced| spaced % stride[axis] == 0)?;
                    Some(spaced / stride[axis]).filter(|&pixel| pixel < shape[axis + 1])
                });
                let [Some(row), Some(column)] = pixel else { return 0.0 };
                x.at(&[at[0], row, column, tap[2]]) * w.filter.at(&[at[3], tap[0], tap[1], tap[2]])
            });
            w.biases[at[3]] + terms.iter().sum::<f64>()
        });
        let options = Conv2dOptions::default().stride(stride[0], stride[1]).padding(Padding::Valid);
        let output = product_output(m, &x, &w, &values);
        (
            m.builder.transpose_conv_2d(x.id, w.filter.id, w.bias, size, options, output).unwrap(),
            values,
        )
    });
}

#[test]
fn batches_of_matrix_products() {
    assert_at_any_scale(0.5, |m| {
        let [rows, columns] = [(); 2].map(|()| m.pick(&[1, 2, 4, 7, 32, 35]));
        let (depth, adjoint) = (m.pick(&[1, 7, 32, 100]), [m.rng.bool(), m.rng.bool()]);
        let batches =
            m.pick(&[[[1, 2], [1, 2]], [[2, 1], [1, 3]], [[1, 1], [2, 1]], [[2, 1], [1, 1]]]);
        let place = |side: usize, batch: &[usize], mut matrix: [usize; 2]| {
            matrix.rotate_left(adjoint[side].into());
            [batch, &matrix].concat()
        };
        let constant = m.pick(&[None, None, Some(0), Some(1)]);
        let x = m.tensor(&place(0, &batches[0], [rows, depth]), constant == Some(0));
        let y = m.tensor(&place(1, &batches[1], [depth, columns]), constant == Some(1));
        let [outer, inner] = [0, 1].map(|axis| batches[0][axis].max(batches[1][axis]));
        let values = each_position(&[outer, inner, rows, columns], |at| {
            let term =
                |k| x.at(&place(0, &at[..2], [at[2], k])) * y.at(&place(1, &at[..2], [k, at[3]]));
            (0..depth).map(term).sum()
        });
        let step = (x.scale * y.scale).clamp(1e-33, 1e30);
        let output = if m.rng.u8(..3) > 0 { m.output(&values) } else { m.around(step, 1.0) };
        (m.builder.batch_matmul(x.id, y.id, adjoint, output).unwrap(), values)
    });
}

#[test]
fn matrix_products() {
    assert_at_any_scale(0.35, |m| {
        let (rows, depth, out) =
            (m.pick(&[1, 2, 9]), m.pick(&[7, 32, 100, 1024, 10_016, 12_001]), m.rng.usize(1..5));
        let (x, activation) = (m.input(&[rows, depth]), m.activation());
        let w = weights(m, &x, &[out, depth], 0);
        let values = each_position(&[rows, out], |at| {
            let terms =
                x.values[at[0] * depth..][..depth].iter().zip(&w.filter.values[at[1] * depth..]);
            activate(activation, w.biases[at[1]] + terms.map(|(x, weight)| x * weight).sum::<f64>())
        });
        let output = product_output(m, &x, &w, &values);
        (m.builder.fully_connected(x.id, w.filter.id, w.bias, activation, output).unwrap(), values)
    });
}

#[test]
fn pools() {
    assert_at_any_scale(0.5, |m| {
        let shape = m.image();
        let (x, taps, activation) =
            (m.input(&shape), [1, 2].map(|axis| m.rng.usize(1..=shape[axis])), m.activation());
        let windows = Windows::new(m, &shape, taps, &[1]);
        type Definition = fn(&[f64]) -> f64;
        let (kind, definition) = m.pick::<(_, Definition)>(&[
            (PoolKind::Average, |terms| terms.iter().sum::<f64>() / terms.len() as f64),
            (PoolKind::Max, |terms| terms.iter().copied().fold(f64::MIN, f64::max)),
            (PoolKind::L2, |terms| {
                (terms.iter().map(|x| x * x).sum::<f64>() / terms.len() as f64).sqrt()
            }),
        ]);
        let values =
            each_position(&[shape[0], windows.count[0], windows.count[1], shape[3]], |at| {
                let terms = windows
                    .inside(&shape, at)
                    .into_iter()
                    .map(|(_, pixel)| x.at(&[at[0], pixel[0], pixel[1], at[3]]));
                activate(activation, definition(&terms.collect::<Vec<_>>()))
            });
        let options =
            PoolOptions::new(kind, taps[0], taps[1]).stride(windows.stride[0], windows.stride[1]);
        let options = options.padding(Padding::Explicit(windows.padding)).activation(activation);
        let output = m.rng.bool().then(|| m.output(&values));
        (m.builder.pool(x.id, options, output).unwrap(), values)
    });
}

#[test]
fn bilinear_resizes() {
    assert_at_any_scale(0.7, |m| {
        let (shape, factor) = (m.image(), m.pick(&[0, 0, 0, 2, 2, 3, 4]));
        let size =
            [1, 2].map(|axis| if factor > 0 { shape[axis] * factor } else { m.rng.usize(2..20) });
        // Where an output pixel lies, among `from` input pixels, if there are `to` of its own.
        type Definition = fn(f64, f64, f64) -> f64;
        let (sampling, position) = m.pick::<(_, Definition)>(&[
            (Sampling::Asymmetric, |at, from, to| at * from / to),
            (Sampling::AlignCorners, |at, from, to| at * (from - 1.0) / (to - 1.0)),
            (Sampling::HalfPixel, |at, from, to| (at + 0.5) * from / to - 0.5),
        ]);
        let x = m.input(&shape);
        let values = each_position(&[shape[0], size[0], size[1], shape[3]], |at| {
            let [rows, columns] = [1, 2].map(|axis| {
                let last = shape[axis] as f64 - 1.0;
                let position =
                    position(at[axis] as f64, last + 1.0, size[axis - 1] as f64).clamp(0.0, last);
                [
                    (position as usize, 1.0 - position.fract()),
                    (position.ceil() as usize, position.fract()),
                ]
            });
            let term = |row: (usize, f64), column: (usize, f64)| {
                row.1 * column.1 * x.at(&[at[0], row.0, column.0, at[3]])
            };
            rows.iter().flat_map(|&row| columns.map(|column| term(row, column))).sum()
        });
        (m.builder.resize(x.id, size, Interpolation::Bilinear, sampling).unwrap(), values)
    });
}
