//! Random operations with weights.

use hexbridge::{Conv2dOptions, DataType, Error, OperandId, Quantization, TensorType};

use super::{Built, Dice, Image, Net, activation, coding, padding, typed};

/// Weights, a bias, and the quantization of the result.
type Weights = (OperandId, Option<OperandId>, Option<Quantization>);

/// `axis` of `shape` is the output channel. int8 weights mostly have a scale per channel.
fn weights(
    net: &mut Net,
    dice: &mut Dice,
    x: Image,
    shape: &[usize],
    axis: usize,
) -> Result<Weights, Error> {
    let channels = shape[axis];
    let terms = (shape.iter().product::<usize>() / channels) as f32;
    let (scale, anywhere) =
        (dice.factor(0.5, 2.0) / (64.0 * terms.sqrt()), dice.range(0..=255) as i32);
    let (zero, spread) = (
        dice.pick(&[128, anywhere, anywhere, 0, 255]),
        dice.pick(&[1.0_f32, 4.0, 4.0, 100.0, 1e5]),
    );
    let mut rng = dice.rng();
    let scales: Vec<_> = (0..channels).map(|_| scale / spread.powf(rng.f32())).collect();
    #[expect(
        clippy::wildcard_enum_match_arm,
        reason = "the builder refuses weights that do not fit"
    )]
    let ty = match x.data_type {
        DataType::U8 => TensorType::u8(shape, Quantization::new(scale, zero)),
        DataType::I8 if spread == 1.0 => {
            TensorType::i8(shape, Quantization::new(scale, zero - 128))
        }
        DataType::I8 => TensorType::new(DataType::I8, shape).per_channel(axis, &scales),
        other => TensorType::new(other, shape),
    };
    let filter = net.constant_or_input(dice, ty, 5)?;
    let bias = if x.data_type == DataType::F32 {
        net.constant(dice, TensorType::f32([channels]))?
    } else {
        let reach = (4096.0 * terms.sqrt()) as i32;
        let values: Vec<_> = (0..channels).map(|_| rng.i32(-reach..=reach)).collect();
        net.builder.constant("", TensorType::new(DataType::I32, [channels]), &values)?
    };
    // Now and then the output's step is near or below that of a product.
    let size = if dice.one_in(12) { x.size * scale * dice.factor(4.0, 0.2) } else { x.size * 2.0 };
    Ok((filter, (!dice.one_in(5)).then_some(bias), coding(dice, x.data_type, size)))
}

fn geometry(dice: &mut Dice) -> ([usize; 2], Conv2dOptions) {
    let mut pair = |choices: &[usize]| {
        let (first, second) = (dice.pick(choices), dice.pick(choices));
        [first, if dice.one_in(3) { second } else { first }]
    };
    let (taps, stride) =
        (pair(&[1, 1, 3, 3, 3, 2, 5, 5, 4, 7, 9]), pair(&[1, 1, 1, 1, 2, 2, 2, 3, 4]));
    let dilation = pair(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3, 4]);
    let span = [0, 1].map(|axis| (taps[axis] - 1) * dilation[axis] + 1);
    let options =
        Conv2dOptions::default().stride(stride[0], stride[1]).dilation(dilation[0], dilation[1]);
    (taps, options.padding(padding(dice, span)).activation(activation(dice)))
}

pub fn conv(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let (([height, width], options), depth) = (geometry(dice), x.shape[3]);
    let groups = Some(dice.pick(&[1, 1, 1, 1, 1, 2, 3, 4]))
        .filter(|&groups| depth.is_multiple_of(groups))
        .unwrap_or(1);
    let shape = [dice.depth().next_multiple_of(groups), height, width, depth / groups];
    let (filter, bias, output) = weights(net, dice, x, &shape, 0)?;
    net.builder.conv_2d(x.id, filter, bias, options, output)
}

pub fn depthwise(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let ([height, width], options) = geometry(dice);
    let shape = [1, height, width, x.shape[3] * dice.pick(&[1, 1, 1, 1, 1, 2, 3])];
    let (filter, bias, output) = weights(net, dice, x, &shape, 3)?;
    net.builder.depthwise_conv_2d(x.id, filter, bias, options, output)
}

pub fn transposed(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let taps = [dice.range(1..=5), dice.range(1..=5)];
    let stride = [dice.pick(&[2, 2, 1, 3, 4]), dice.pick(&[2, 2, 1, 3, 4])];
    let size =
        [0, 1].map(|axis| x.shape[axis + 1] * stride[axis] - dice.range(0..=stride[axis] - 1));
    let options = Conv2dOptions::default()
        .stride(stride[0], stride[1])
        .padding(padding(dice, taps))
        .activation(activation(dice));
    let shape = [dice.depth(), taps[0], taps[1], x.shape[3]];
    let (filter, bias, output) = weights(net, dice, x, &shape, 0)?;
    net.builder.transpose_conv_2d(x.id, filter, bias, size, options, output)
}

pub fn fully_connected(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let outer = dice.range(1..=3);
    let (row, out) = (x.shape[outer..].iter().product(), dice.depth());
    let (matrix, bias, output) = weights(net, dice, x, &[out, row], 0)?;
    let rows = net.builder.fully_connected(x.id, matrix, bias, activation(dice), output)?;
    let shape = [0, 1, 2].map(|axis| if axis < outer { x.shape[axis] } else { 1 });
    net.builder.reshape(rows, &[shape[0], shape[1], shape[2], out])
}

pub fn batch_matmul(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let adjoint = [dice.one_in(3), dice.one_in(2)];
    let depth = x.shape[if adjoint[0] { 2 } else { 3 }];
    let [outer, inner] = [0, 1].map(|axis| match x.shape[axis] {
        1 => dice.pick(&[1, 2, 3]),
        size => dice.pick(&[size, size, 1]),
    });
    let mut matrix = [depth, dice.depth()];
    matrix.rotate_left(adjoint[1].into());
    let (right, right_size) = if adjoint[0] != adjoint[1] && dice.one_in(3) {
        (x.id, x.size)
    } else {
        let ty = typed(dice, x.data_type, &[outer, inner, matrix[0], matrix[1]], 1.0);
        let right = net.constant_or_input(dice, ty, 2)?;
        (right, 1.0)
    };
    // Now and then the output's step is near or below that of a product.
    let terms = if dice.one_in(8) { dice.factor(0.1, 0.002) } else { 2.0 * (depth as f32).sqrt() };
    let output = coding(dice, x.data_type, x.size * right_size * terms);
    net.builder.batch_matmul(x.id, right, adjoint, output)
}
