//! Random valid models: chains and branches of operations.

mod dice;
mod discrete;
mod products;
mod weightless;

use hexbridge::samples::quantization_like_uint8;
use hexbridge::verify::noise;
use hexbridge::{
    Activation, DataType, Error, Model, ModelBuilder, OperandId, Padding, Quantization, TensorType,
};
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::test_runner::{Config, RngSeed};

use self::dice::Dice;

/// The numbers behind one model: those of its input, then those of each operation.
#[derive(Clone, Debug)]
pub struct RandomModel(Vec<u16>, Vec<Vec<u16>>);

/// Keeps a model quick under emulation.
const MOST_ELEMENTS: usize = 40_000;

pub fn models(most_operations: usize) -> impl Strategy<Value = RandomModel> {
    let numbers = |count| vec(any::<u16>(), count);
    (numbers(12), vec(numbers(30), 1..=most_operations))
        .prop_map(|(input, operations)| RandomModel(input, operations))
}

pub fn config(seed: u64, cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 3000,
        ..Config::default()
    }
}

/// A model under construction.
struct Net {
    builder: ModelBuilder,
    /// Every image so far, and whether an operation reads it.
    images: Vec<(OperandId, bool)>,
    /// Results that nothing reads.
    ends: Vec<OperandId>,
}

/// An image that an operation is about to read.
#[derive(Clone, Copy)]
struct Image {
    id: OperandId,
    shape: [usize; 4],
    data_type: DataType,
    /// About the size of its values.
    size: f32,
}

type Built = Result<OperandId, Error>;
type Maker = fn(&mut Net, &mut Dice, Image) -> Built;

const MAKERS: &[Maker] = &[
    products::conv,
    products::conv,
    products::conv,
    products::depthwise,
    products::depthwise,
    products::depthwise,
    products::fully_connected,
    products::transposed,
    products::batch_matmul,
    products::batch_matmul,
    weightless::binary,
    weightless::binary,
    weightless::binary,
    weightless::unary,
    weightless::unary,
    weightless::pool,
    weightless::pool,
    weightless::concat,
    weightless::concat,
    weightless::convert,
    weightless::normalize,
    weightless::reduce,
    weightless::resize,
    weightless::pad,
    weightless::slice,
    weightless::reorder,
    weightless::blocks,
    discrete::choose,
    discrete::choose,
    discrete::rank,
    discrete::integers,
    discrete::exact_floats,
];

impl RandomModel {
    /// An operation whose random parameters do not fit its input is left out.
    pub fn build(&self) -> Result<Model, Error> {
        let dice = &mut Dice::new(&self.0);
        let (batch, height, width) =
            (dice.pick(&[1, 1, 1, 2, 3]), dice.range(1..=14), dice.range(1..=19));
        let data_type = dice.pick(&[
            DataType::U8,
            DataType::U8,
            DataType::U8,
            DataType::I8,
            DataType::I8,
            DataType::I8,
            DataType::F32,
        ]);
        let (shape, size) = ([batch, height, width, dice.depth()], dice.factor(0.3, 10.0));
        let is_tiny = data_type != DataType::F32 && dice.one_in(5);
        let size = if is_tiny { size * dice.factor(1e-4, 1e-30) } else { size };
        let mut net = Net { builder: ModelBuilder::new(), images: Vec::new(), ends: Vec::new() };
        let input = net.builder.input("input", typed(dice, data_type, &shape, size))?;
        net.images.push((input, false));
        for numbers in &self.1 {
            let dice = &mut Dice::new(numbers);
            let make = dice.pick(MAKERS);
            let newest = net.images.len() - 1;
            let index = if dice.one_in(4) { dice.range(0..=newest) } else { newest };
            let image = net.image(net.images[index].0)?;
            let Ok(result) = make(&mut net, dice, image) else { continue };
            if net.keep(result)? {
                net.images[index].1 = true;
            }
        }
        let unread = net.images.iter().filter(|(_, read)| !read).map(|&(id, _)| id);
        let outputs: Vec<_> = unread.chain(net.ends).collect();
        net.builder.finish(outputs)
    }
}

impl Net {
    fn image(&self, id: OperandId) -> Result<Image, Error> {
        let ty = self.builder.ty(id)?;
        let size = ty.quantization().map_or(1.0, |quantization| quantization.scale * 64.0);
        Ok(Image {
            id,
            shape: std::array::from_fn(|axis| ty.shape()[axis]),
            data_type: ty.data_type(),
            size,
        })
    }

    /// Makes `result` part of the model, unless it is empty or large.
    fn keep(&mut self, result: OperandId) -> Result<bool, Error> {
        let ty = self.builder.ty(result)?;
        let fits = (1..=MOST_ELEMENTS).contains(&ty.element_count());
        if fits
            && ty.shape().len() == 4
            && (ty.data_type() == DataType::F32 || ty.quantization().is_some())
        {
            self.images.push((result, false));
        } else if fits {
            self.ends.push(result);
        }
        Ok(fits)
    }

    /// An earlier image that `fits`, if there is one.
    fn earlier(&self, dice: &mut Dice, fits: impl Fn(&Image) -> bool) -> Option<Image> {
        let images: Vec<_> =
            self.images.iter().filter_map(|&(id, _)| self.image(id).ok()).filter(fits).collect();
        let index = dice.range(0..=images.len().max(1) - 1);
        images.get(index).copied()
    }

    /// A constant or, once in `times`, a further input of the model.
    fn constant_or_input(&mut self, dice: &mut Dice, ty: TensorType, times: usize) -> Built {
        if dice.one_in(times) { self.builder.input("", ty) } else { self.constant(dice, ty) }
    }

    fn constant(&mut self, dice: &mut Dice, ty: TensorType) -> Built {
        self.builder.constant_tensor("", noise(&ty, &mut dice.rng())?)
    }
}

/// A quantization for values of about `size`, often with an extreme zero point. Floats have none.
fn coding(dice: &mut Dice, data_type: DataType, size: f32) -> Option<Quantization> {
    let anywhere = dice.range(0..=255) as i32;
    let zero = dice.pick(&[128, 128, 0, anywhere, anywhere, 255]);
    let scale = (size / 64.0 * dice.factor(1.0, 4.0) / 2.0).clamp(1e-35, 1e4);
    quantization_like_uint8(data_type, scale, zero)
}

fn typed(dice: &mut Dice, data_type: DataType, shape: &[usize], size: f32) -> TensorType {
    let ty = TensorType::new(data_type, shape);
    coding(dice, data_type, size).map_or(ty.clone(), |quantization| ty.quantized(quantization))
}

fn activation(dice: &mut Dice) -> Activation {
    dice.pick(&[
        Activation::None,
        Activation::None,
        Activation::None,
        Activation::Relu,
        Activation::Relu6,
        Activation::Relu1,
    ])
}

/// Any kind of padding for a window of `span`.
fn padding(dice: &mut Dice, span: [usize; 2]) -> Padding {
    let amounts = span.map(|span| [dice.range(0..=span - 1), dice.range(0..=span - 1)]);
    dice.pick(&[Padding::Same, Padding::Same, Padding::Valid, Padding::Explicit(amounts)])
}
