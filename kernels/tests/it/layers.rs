//! Seeded layers, and the definition of a convolution in plain loops.

use fastrand::Rng;
use hexbridge_kernels::{ConvShape, Isa, Layout};

/// The instruction sets of this CPU. Says which others a test skips.
pub fn paths() -> Vec<Isa> {
    for name in Isa::NAMES.into_iter().filter(|name| Isa::named(name).is_none()) {
        eprintln!("skipping {name}: this CPU lacks it");
    }
    Isa::available().collect()
}

pub fn input_len(shape: &ConvShape) -> usize {
    shape.batch * shape.input[0] * shape.input[1] * shape.in_channels
}

pub fn output_len(shape: &ConvShape) -> usize {
    shape.batch * shape.output[0] * shape.output[1] * shape.out_channels
}

/// The weights of one output channel.
pub fn depth(shape: &ConvShape) -> usize {
    shape.kernel[0] * shape.kernel[1] * shape.in_channels / shape.groups
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A square layer that pads to keep `side / stride` pixels.
pub fn square(side: usize, kernel: usize, stride: usize, channels: [usize; 3]) -> ConvShape {
    let [inputs, outputs, groups] = channels;
    ConvShape {
        input: [side; 2],
        output: [side.div_ceil(stride); 2],
        groups,
        kernel: [kernel; 2],
        stride: [stride; 2],
        padding: [kernel / 2; 2],
        ..ConvShape::matmul(1, inputs, outputs)
    }
}

/// A small layer of any kind, with tails in every direction.
pub fn any_shape(rng: &mut Rng) -> ConvShape {
    let channels = |rng: &mut Rng| match rng.u8(..4) {
        0 => rng.usize(1..=4),
        1 => 8 * rng.usize(1..=10),
        _ => rng.usize(1..=70),
    };
    let (inputs, outputs) = (channels(rng), channels(rng));
    let (groups, inputs, outputs) = match rng.u8(..8) {
        0 => return ConvShape::matmul(rng.usize(1..40), inputs, outputs + rng.usize(..80)),
        1 => (rng.usize(2..5), inputs.div_ceil(4), outputs.div_ceil(2)),
        2 => (inputs.div_ceil(4), 1, rng.usize(2..20)),
        3 | 4 => (outputs, 1, 1),
        _ => (1, inputs.div_ceil(2), outputs),
    };
    let mut shape = ConvShape::matmul(1, groups * inputs, groups * outputs);
    (shape.batch, shape.groups, shape.transposed) = (rng.usize(1..3), groups, rng.u8(..5) == 0);
    let is_pointwise = rng.u8(..6) == 0;
    for (axis, most) in [5, 13].into_iter().enumerate() {
        shape.input[axis] = rng.usize(1..=most);
        shape.output[axis] = shape.input[axis];
        if !is_pointwise {
            shape.output[axis] = rng.usize(1..=most);
            shape.kernel[axis] = pick(rng, &[1, 2, 3, 3, 3, 4, 5, 7]);
            shape.stride[axis] = pick(rng, &[1, 1, 1, 2, 2, 3, 5]);
            shape.dilation[axis] =
                if shape.transposed { 1 } else { pick(rng, &[1, 1, 1, 2, 3, 9]) };
            shape.padding[axis] = rng.usize(..=shape.kernel[axis] * shape.dilation[axis] * 2 / 3);
        }
    }
    if inputs == 1 && rng.bool() {
        shape.kernel = [3, 3];
    }
    if rng.u8(..8) == 0 {
        (shape.input[1], shape.output[1], shape.kernel[1], shape.padding[1]) = (1, 1, 1, 0);
    }
    shape
}

/// Layers that take several blocks and tasks, and layers at the limits.
pub fn special_shapes() -> Vec<ConvShape> {
    vec![
        square(41, 3, 2, [3, 20, 1]),
        square(23, 1, 1, [24, 40, 1]),
        square(7, 1, 1, [130, 270, 1]),
        ConvShape::matmul(1, 700, 1001),
        ConvShape { input: [16, 125], output: [16, 125], ..square(1, 3, 1, [20, 20, 20]) },
        ConvShape { batch: 3, dilation: [2, 2], ..square(11, 3, 1, [72, 72, 72]) },
        ConvShape {
            kernel: [2, 4],
            input: [16, 125],
            output: [16, 125],
            ..square(1, 3, 1, [20; 3])
        },
        square(21, 3, 2, [136; 3]),
        square(13, 5, 2, [520, 520, 520]),
        square(14, 3, 1, [32, 48, 2]),
        // Winograd's tiles of every kind, in several blocks and slabs.
        ConvShape { batch: 2, ..square(27, 3, 1, [18, 21, 1]) },
        ConvShape { output: [9, 14], padding: [0, 2], ..square(11, 3, 1, [100, 90, 1]) },
        square(6, 3, 1, [250, 40, 1]),
        ConvShape { kernel: [1, 3], padding: [0, 1], ..square(13, 3, 1, [50, 44, 1]) },
        ConvShape { kernel: [3, 1], padding: [1, 0], ..square(13, 3, 1, [50, 44, 1]) },
        // Patches of long lines, and few output channels.
        ConvShape { input: [5, 460], output: [3, 230], ..square(1, 3, 2, [3, 9, 1]) },
        ConvShape { input: [9, 70], output: [9, 70], ..square(1, 7, 1, [13, 3, 1]) },
        ConvShape { transposed: true, output: [18, 18], ..square(9, 3, 2, [70, 4, 1]) },
        square(10, 3, 1, [33, 1, 1]),
        square(9, 3, 1, [60, 6, 3]),
        ConvShape::matmul(1, 333, 3),
        ConvShape {
            input: [5, 1],
            kernel: [5, 1],
            padding: [0; 2],
            ..square(1, 1, 3, [23, 24, 1])
        },
        ConvShape::matmul(11, 301, 2),
        ConvShape::matmul(2, 37, 150),
        ConvShape { input: [2, 700], output: [1, 2], ..square(1, 2, 350, [3, 6, 3]) },
        // Shallow and deep rows of many pixels and channels, with steps left over and in several blocks.
        square(15, 1, 1, [8, 32, 1]),
        square(15, 1, 1, [23, 77, 1]),
        square(7, 3, 2, [5, 64, 1]),
        square(13, 3, 2, [3, 70, 1]),
        square(13, 3, 2, [37, 41, 1]),
        square(6, 1, 1, [26, 80, 2]),
        ConvShape::matmul(99, 1030, 33),
        // Depthwise layers whose vectors run on into the next pixels, and columns.
        square(23, 3, 1, [3, 3, 3]),
        square(19, 5, 2, [24; 3]),
        square(11, 3, 1, [144; 3]),
        ConvShape {
            kernel: [9, 1],
            padding: [4, 0],
            input: [49, 1],
            output: [49, 1],
            ..square(1, 1, 1, [120; 3])
        },
        ConvShape {
            kernel: [1, 9],
            padding: [0, 4],
            input: [1, 49],
            output: [1, 25],
            ..square(1, 1, 2, [40; 3])
        },
        ConvShape { stride: [2, 3], dilation: [3, 2], ..square(17, 4, 1, [34; 3]) },
        // Depthwise filters that take several slides.
        ConvShape { input: [3, 50], output: [3, 50], ..square(1, 9, 1, [19, 19, 19]) },
        ConvShape { input: [4, 70], output: [2, 35], ..square(1, 11, 2, [3, 9, 3]) },
        ConvShape { input: [2, 90], output: [2, 90], dilation: [1, 4], ..square(1, 5, 1, [3; 3]) },
        ConvShape { input: [2, 90], output: [1, 30], ..square(1, 3, 3, [8; 3]) },
        ConvShape { transposed: true, output: [25, 26], ..square(13, 4, 2, [24, 17, 1]) },
        ConvShape { dilation: [1 << 28; 2], padding: [1 << 28; 2], ..square(3, 3, 1, [9, 9, 9]) },
        ConvShape { dilation: [1 << 28; 2], padding: [1 << 28; 2], ..square(3, 3, 1, [9, 9, 1]) },
        ConvShape { dilation: [2_000_000_000; 2], ..square(3, 1, 1, [9; 3]) },
        square(3, 3, 1 << 29, [9, 9, 9]),
        square(3, 3, 1 << 29, [9, 9, 1]),
        ConvShape { input: [0, 2], ..square(2, 3, 1, [4, 4, 4]) },
        ConvShape { input: [2, 0], ..square(2, 3, 1, [4, 4, 2]) },
        ConvShape { batch: 0, ..square(2, 3, 1, [4, 4, 1]) },
        ConvShape { transposed: true, output: [0, 3], ..square(2, 3, 1, [4, 4, 1]) },
    ]
}

/// Each pair of an input and an output coordinate that a tap joins.
fn joined(shape: &ConvShape, axis: usize, tap: usize) -> Vec<(usize, usize)> {
    let (inputs, outputs) = (shape.input[axis], shape.output[axis]);
    let reach = |from: usize, limit: usize| {
        let to = from * shape.stride[axis] + tap * shape.dilation[axis];
        to.checked_sub(shape.padding[axis]).filter(|&to| to < limit)
    };
    if shape.transposed {
        (0..inputs).filter_map(|input| Some((input, reach(input, outputs)?))).collect()
    } else {
        (0..outputs).filter_map(|output| Some((reach(output, inputs)?, output))).collect()
    }
}

/// The sums of products. They are exact for the values that the tests use.
pub fn convolve(shape: &ConvShape, input: &[f64], weights: &[f64], layout: Layout) -> Vec<f64> {
    let mut sums = vec![0.0; output_len(shape)];
    let (inputs, outputs) = (shape.in_channels / shape.groups, shape.out_channels / shape.groups);
    for tap in 0..shape.kernel[0] * shape.kernel[1] {
        let rows = joined(shape, 0, tap / shape.kernel[1]);
        let columns = joined(shape, 1, tap % shape.kernel[1]);
        for (image, &(from_y, to_y)) in
            (0..shape.batch).flat_map(|image| rows.iter().map(move |row| (image, row)))
        {
            for &(from_x, to_x) in &columns {
                let from = (image * shape.input[0] + from_y) * shape.input[1] + from_x;
                let to = (image * shape.output[0] + to_y) * shape.output[1] + to_x;
                for channel in 0..shape.out_channels {
                    let first = from * shape.in_channels + channel / outputs * inputs;
                    for (index, value) in (tap * inputs..).zip(&input[first..first + inputs]) {
                        let weight = match layout {
                            Layout::Ohwi => weights[channel * depth(shape) + index],
                            Layout::Hwio => weights[index * shape.out_channels + channel],
                        };
                        sums[to * shape.out_channels + channel] += value * weight;
                    }
                }
            }
        }
    }
    sums
}
