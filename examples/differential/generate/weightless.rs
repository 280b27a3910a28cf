//! Random operations without weights.

use hexbridge::samples::quantization_like_uint8;
use hexbridge::{
    Activation, AxisSlice, BinaryFunction, DataType, Extreme, Interpolation, LrnOptions, PadFill,
    PoolKind, PoolOptions, Reduction, Sampling, SoftmaxOptions, TensorType, UnaryFunction,
};

use super::{Built, Dice, Image, Net, activation, coding, padding, typed};

/// The input's own quantization, or another for values of about `size`.
fn same_or_other(dice: &mut Dice, x: Image, size: f32) -> Option<hexbridge::Quantization> {
    coding(dice, x.data_type, size).filter(|_| dice.one_in(2))
}

pub fn binary(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    use BinaryFunction::*;
    let function =
        dice.pick(&[Add, Add, Add, Sub, Sub, Mul, Mul, Minimum, Maximum, Prelu, SquaredDifference]);
    let broadcasts = |other: &Image| {
        other.data_type == x.data_type
            && other.shape.iter().zip(x.shape).all(|(&a, b)| a == b || a == 1 || b == 1)
    };
    let other = match net.earlier(dice, broadcasts) {
        Some(other) if function != Prelu && !dice.one_in(3) => other,
        _ => {
            let shape = x.shape.map(|size| dice.pick(&[1, 1, size, size, size.max(3)]));
            let shape = if function == Prelu { [1, 1, 1, x.shape[3]] } else { shape };
            let size = x.size * dice.factor(0.1, 4.0);
            let ty = typed(dice, x.data_type, &shape, if function == Prelu { 0.3 } else { size });
            let constant = net.constant(dice, ty)?;
            net.image(constant)?
        }
    };
    #[expect(clippy::wildcard_enum_match_arm, reason = "any estimate gives a valid model")]
    let size = match function {
        Mul => 2.0 * x.size * other.size,
        SquaredDifference => 2.0 * (x.size + other.size).powi(2),
        _ => x.size + other.size,
    };
    let (a, b) = if function != Prelu && dice.one_in(2) { (other, x) } else { (x, other) };
    net.builder.binary(function, a.id, b.id, activation(dice), coding(dice, x.data_type, size))
}

pub fn unary(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    use UnaryFunction::*;
    let [relu, relu1, relu6] = [Activation::Relu, Activation::Relu1, Activation::Relu6].map(Clamp);
    let leaky = LeakyRelu(dice.factor(0.01, 2.0));
    let function = dice.pick(&[
        relu,
        relu1,
        relu6,
        Logistic,
        Tanh,
        HardSwish,
        leaky,
        Neg,
        Abs,
        Gelu,
        Elu(1.0),
        Square,
    ]);
    let size = if matches!(function, Logistic | Tanh) { 0.5 } else { x.size };
    net.builder.unary(function, x.id, coding(dice, x.data_type, size))
}

pub fn convert(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let data_type = dice.pick(&[DataType::U8, DataType::I8, DataType::F32]);
    match coding(dice, data_type, x.size) {
        Some(quantization) => net.builder.quantize(x.id, data_type, quantization),
        None => net.builder.dequantize(x.id),
    }
}

pub fn pool(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let kind = dice.pick(&[
        PoolKind::Max,
        PoolKind::Max,
        PoolKind::Average,
        PoolKind::Average,
        PoolKind::L2,
    ]);
    let size =
        [1, 2].map(|axis| dice.pick(&[2, 2, 3, 3, 3, 1, 5, 9, 13, x.shape[axis], x.shape[axis]]));
    let options =
        PoolOptions::new(kind, size[0], size[1]).stride(dice.range(1..=3), dice.range(1..=3));
    let options = options.padding(padding(dice, size)).activation(activation(dice));
    net.builder.pool(x.id, options, same_or_other(dice, x, x.size))
}

pub fn concat(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let axis = dice.pick(&[3, 3, 3, 2, 1, 0]);
    let joins = |other: &Image| {
        other.data_type == x.data_type && (0..4).all(|a| a == axis || other.shape[a] == x.shape[a])
    };
    let mut inputs = vec![x.id];
    for _ in 0..dice.pick(&[1, 1, 1, 2, 3, 0]) {
        inputs.extend(net.earlier(dice, joins).map(|other| other.id));
    }
    net.builder.concat(&inputs, axis, same_or_other(dice, x, x.size))
}

pub fn normalize(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let axis = dice.pick(&[3, 3, 3, 2, 1, 0]);
    let exactly = |scale, zero| quantization_like_uint8(x.data_type, scale, zero);
    match dice.range(0..=3) {
        0 | 1 => net.builder.softmax(
            x.id,
            SoftmaxOptions::default().axis(axis).beta(dice.factor(1.0, 0.1)),
            exactly(1.0 / 256.0, 0),
        ),
        2 => net.builder.l2_normalize(x.id, axis, exactly(1.0 / 128.0, 128)),
        _ => {
            let options = LrnOptions::new(
                dice.range(0..=5),
                dice.factor(1.0, 9.0),
                dice.factor(1e-4, 1.0),
                dice.factor(0.5, 1.0),
            );
            net.builder.lrn(x.id, options.axis(axis), coding(dice, x.data_type, x.size))
        }
    }
}

pub fn reduce(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    if dice.one_in(4) {
        // Ties between floats that differ in their last bit would be no fault of a runtime.
        let input = if x.data_type == DataType::F32 { convert(net, dice, x)? } else { x.id };
        let (extreme, index_type) =
            (dice.pick(&[Extreme::Max, Extreme::Min]), dice.pick(&[DataType::I32, DataType::I64]));
        return net.builder.arg(extreme, input, dice.pick(&[3, 3, 2, 1, 0]), index_type);
    }
    let reduction = dice.pick(&[
        Reduction::Mean,
        Reduction::Mean,
        Reduction::Sum,
        Reduction::Max,
        Reduction::Min,
    ]);
    let axes: &[usize] = dice.pick(&[
        &[1, 2][..],
        &[1, 2],
        &[3],
        &[2],
        &[1],
        &[0],
        &[0, 2],
        &[1, 3],
        &[1, 2, 3],
        &[0, 1, 2, 3],
    ]);
    let count = axes.iter().map(|&axis| x.shape[axis]).product::<usize>() as f32;
    let size = if reduction == Reduction::Sum { x.size * count.powf(0.75) } else { x.size };
    net.builder.reduce(reduction, x.id, axes, true, same_or_other(dice, x, size))
}

pub fn resize(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let doubled = [2 * x.shape[1], 2 * x.shape[2]];
    let any = [dice.range(1..=24), dice.range(1..=24)];
    let interpolation = dice.pick(&[Interpolation::Bilinear, Interpolation::Nearest]);
    let sampling = dice.pick(&[Sampling::Asymmetric, Sampling::AlignCorners, Sampling::HalfPixel]);
    net.builder.resize(x.id, dice.pick(&[doubled, any]), interpolation, sampling)
}

pub fn pad(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let amounts = [dice.one_in(6), true, true, dice.one_in(4)]
        .map(|padded| [(); 2].map(|()| if padded { dice.pick(&[0, 1, 1, 2, 3, 6]) } else { 0 }));
    let value = PadFill::Value(x.size.into());
    let fill = dice.pick(&[
        PadFill::Value(0.0),
        PadFill::Value(0.0),
        value,
        PadFill::Reflect,
        PadFill::Symmetric,
    ]);
    net.builder.pad(x.id, &amounts, fill)
}

pub fn slice(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let axis = dice.pick(&[3, 3, 2, 1, 0]);
    match dice.range(0..=3) {
        0 => {
            let (size, parts) = (x.shape[axis], dice.range(2..=4));
            let mut sizes = vec![size / parts; parts];
            sizes[0] += size % parts;
            let mut parts = net.builder.split(x.id, axis, &sizes)?;
            let last = parts.remove(0);
            parts.into_iter().try_for_each(|part| net.keep(part).map(drop))?;
            Ok(last)
        }
        1 => {
            let (count, mut rng) = (dice.range(1..=9), dice.rng());
            let values: Vec<_> = (0..count).map(|_| rng.i32(0..x.shape[axis] as i32)).collect();
            let indices =
                net.builder.constant("", TensorType::new(DataType::I32, [count]), &values)?;
            net.builder.gather(x.id, indices, axis)
        }
        _ => {
            let axes = x.shape.map(|size| {
                let (start, stride) =
                    (dice.range(0..=size - 1), dice.pick(&[1_isize, 1, 1, 1, 2, -1]));
                let most = if stride < 0 {
                    start + 1
                } else {
                    (size - start).div_ceil(stride.unsigned_abs())
                };
                let part = AxisSlice::new(start, dice.range(1..=most)).step(stride);
                dice.pick(&[AxisSlice::new(0, size), part])
            });
            net.builder.slice(x.id, &axes)
        }
    }
}

pub fn reorder(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let mut order = [0, 1, 2, 3];
    dice.rng().shuffle(&mut order);
    match dice.range(0..=3) {
        0 => net.builder.reshape(x.id, &order.map(|axis| x.shape[axis])),
        1 => net.builder.transpose(x.id, &order),
        2 => net.builder.tile(x.id, &[(); 4].map(|()| dice.pick(&[1, 1, 1, 2, 3]))),
        _ => net.builder.channel_shuffle(x.id, dice.pick(&[3, 3, 3, 2]), dice.range(2..=4)),
    }
}

pub fn blocks(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let block = [dice.pick(&[2, 2, 1, 3, 5]), dice.pick(&[2, 2, 1, 3, 5])];
    let amounts = [0, 1].map(|axis| {
        let (before, size) = (dice.range(0..=2), x.shape[axis + 1]);
        [before, (before + size).next_multiple_of(block[axis]) - before - size]
    });
    match dice.range(0..=3) {
        0 => net.builder.depth_to_space(x.id, dice.pick(&[2, 2, 4])),
        1 => net.builder.space_to_depth(x.id, block[0]),
        2 => net.builder.space_to_batch(x.id, block, amounts),
        _ => {
            let apart = net.builder.space_to_batch(x.id, block, amounts)?;
            net.builder.batch_to_space(apart, block, [[amounts[0][1], amounts[0][0]], amounts[1]])
        }
    }
}
