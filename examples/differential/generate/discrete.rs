//! Random operations whose results jump. They read codes, since a float that differs in its last
//! bit would be no fault of a runtime.

use hexbridge::{
    Activation, BinaryFunction, DataType, Extreme, Quantization, Reduction, Relation, TensorType,
    UnaryFunction,
};

use super::{Built, Dice, Image, Net, coding, typed};

/// `x` itself, unless it is float.
fn codes(net: &mut Net, x: Image) -> Result<Image, hexbridge::Error> {
    if x.data_type != DataType::F32 {
        return Ok(x);
    }
    let codes = net.builder.quantize(x.id, DataType::U8, Quantization::new(x.size / 64.0, 128))?;
    net.image(codes)
}

/// A constant of the type of `like`, with a shape that broadcasts to `shape`.
fn partner(net: &mut Net, dice: &mut Dice, like: hexbridge::OperandId, shape: [usize; 4]) -> Built {
    let (ty, pattern) = (net.builder.ty(like)?, dice.range(0..=23));
    let shape: [_; 4] =
        std::array::from_fn(|axis| if pattern.min(15) >> axis & 1 == 1 { shape[axis] } else { 1 });
    let plain = TensorType::new(ty.data_type(), shape);
    let ty = ty.quantization().into_iter().fold(plain, TensorType::quantized);
    net.constant(dice, ty)
}

pub fn choose(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    use Relation::*;
    let compared = codes(net, x)?;
    let condition = |net: &mut Net, dice: &mut Dice| {
        let other = if dice.one_in(2) {
            partner(net, dice, compared.id, x.shape)?
        } else {
            let ty = typed(dice, compared.data_type, &[], compared.size);
            net.constant(dice, ty)?
        };
        let (a, b) = dice.pick(&[(compared.id, other), (other, compared.id)]);
        net.builder.compare(
            dice.pick(&[Greater, GreaterEqual, Less, LessEqual, Equal, NotEqual]),
            a,
            b,
        )
    };
    let (first, second) = (condition(net, dice)?, condition(net, dice)?);
    let holds = match dice.range(0..=5) {
        0 => first,
        1 => net.builder.logical_and(first, second)?,
        2 => net.builder.logical_or(first, second)?,
        3 => net.builder.logical_not(first)?,
        4 => net.builder.reduce_any(first, &[dice.range(0..=3)], true)?,
        _ => {
            return net
                .builder
                .cast(first, dice.pick(&[DataType::F32, DataType::I32, DataType::I8]));
        }
    };
    let other = partner(net, dice, x.id, x.shape)?;
    net.builder.select(holds, x.id, other)
}

pub fn rank(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let input = codes(net, x)?.id;
    let top = net.builder.top_k(input, dice.range(1..=x.shape[3]))?;
    net.keep(top.indices)?;
    Ok(top.values)
}

pub fn integers(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    use BinaryFunction::*;
    let input = codes(net, x)?.id;
    let mut numbers = net.builder.cast(input, DataType::I32)?;
    for _ in 0..2 {
        let other = partner(net, dice, numbers, x.shape)?;
        let (a, b) = dice.pick(&[(numbers, other), (other, numbers)]);
        let function = dice.pick(&[Add, Sub, Mul, BitwiseXor, SquaredDifference]);
        numbers = net.builder.binary(function, a, b, Activation::None, None)?;
    }
    let function = dice.pick(&[UnaryFunction::Abs, UnaryFunction::Neg, UnaryFunction::Square]);
    numbers = net.builder.unary(function, numbers, None)?;
    let axes = dice.pick(&[&[3][..], &[1, 2], &[0, 2]]);
    let products = net.builder.reduce(Reduction::Product, numbers, axes, true, None)?;
    numbers = net.builder.binary(Add, numbers, products, Activation::None, None)?;
    let result = net.builder.wrapping_cast(
        numbers,
        dice.pick(&[DataType::I32, DataType::F32, DataType::U8, DataType::I8]),
    )?;
    // As floats, they are too large for an image.
    net.builder.reshape(result, &[x.shape.iter().product()])
}

pub fn exact_floats(net: &mut Net, dice: &mut Dice, x: Image) -> Built {
    let (input, axis) = (codes(net, x)?, dice.pick(&[3, 3, 2, 1, 0]));
    let values = net.builder.dequantize(input.id)?;
    match dice.range(0..=5) {
        0 => net.builder.arg(dice.pick(&[Extreme::Max, Extreme::Min]), values, axis, DataType::I32),
        1 => net.builder.unary(UnaryFunction::Round, values, None),
        2 => net.builder.fake_quant(values, -x.size, 2.0 * x.size, dice.pick(&[2, 8, 16])),
        3 => {
            let factors = net.builder.unary(UnaryFunction::Tanh, values, None)?;
            net.builder.reduce(Reduction::Product, factors, &[axis], true, None)
        }
        4 => net.builder.log_softmax(values, axis, None),
        _ => net.builder.log_softmax(input.id, axis, coding(dice, input.data_type, 4.0)),
    }
}
