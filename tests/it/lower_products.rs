//! Each recipe for an 8-bit product: its nodes, and that they agree with the CPU.

use hexbridge::{
    Activation, Conv2dOptions, DataType, Device, Model, ModelBuilder, OperandId, Options, Padding,
    Plan, PoolKind, PoolOptions, Target, TensorType,
};

use crate::support::models::{listing, model_of, plan_for, q, steps_apart, weights};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Dense,
    Depthwise,
    Transposed([usize; 2]),
    Matrix,
}

#[derive(Clone, Copy)]
struct Layer {
    kind: Kind,
    input: [usize; 4],
    filter: [usize; 4],
    options: Conv2dOptions,
    /// The ratio of the largest channel scale to the smallest, for int8. Else it is uint8.
    spread: Option<f32>,
    /// Input scale x weight scale / output scale, where the layer is to have a certain one.
    multiplier: Option<f32>,
}

fn layer(kind: Kind, input: [usize; 4], filter: [usize; 4]) -> Layer {
    Layer {
        kind,
        input,
        filter,
        options: Conv2dOptions::default().padding(Padding::Same),
        spread: None,
        multiplier: None,
    }
}

fn conv(input: [usize; 4], filter: [usize; 4]) -> Layer {
    layer(Kind::Dense, input, filter)
}

fn depthwise(depth: usize, [height, width]: [usize; 2]) -> Layer {
    layer(Kind::Depthwise, [1, 11, 13, depth], [1, height, width, depth])
}

impl Layer {
    fn with(self, change: impl FnOnce(Conv2dOptions) -> Conv2dOptions) -> Self {
        Self { options: change(self.options), ..self }
    }

    fn stride(self, stride: usize) -> Self {
        self.with(|options| options.stride(stride, stride))
    }

    fn dilation(self, dilation: usize) -> Self {
        self.with(|options| options.dilation(dilation, dilation))
    }

    fn per_channel(self) -> Self {
        Self { spread: Some(4.0), ..self }
    }

    fn typed(self, shape: &[usize], scale: f32) -> TensorType {
        if self.spread.is_some() {
            TensorType::i8(shape, q(scale, -9))
        } else {
            TensorType::u8(shape, q(scale, 119))
        }
    }

    fn add_to(self, b: &mut ModelBuilder, x: OperandId) -> OperandId {
        let axis = if self.kind == Kind::Depthwise { 3 } else { 0 };
        let channels = self.filter[axis];
        let terms = (self.filter.iter().product::<usize>() / channels) as f32;
        let scale = self.multiplier.unwrap_or(1.0 / (128.0 * terms.sqrt()));
        let shape =
            if self.kind == Kind::Matrix { &[channels, self.filter[3]][..] } else { &self.filter };
        let ty = self.spread.map_or(self.typed(shape, scale), |spread| {
            let scales: Vec<_> =
                (0..channels).map(|c| scale / spread.powf((c % 7) as f32 / 6.0)).collect();
            TensorType::new(DataType::I8, shape).per_channel(axis, &scales)
        });
        let filter = weights(b, ty);
        let bias: Vec<_> = (0..channels as i32).map(|channel| 37 * channel - 500).collect();
        let bias = b.constant("bias", TensorType::new(DataType::I32, [channels]), &bias).unwrap();
        let output = self.typed(&[], 0.1).quantization();
        match self.kind {
            Kind::Dense => b.conv_2d(x, filter, bias, self.options, output),
            Kind::Depthwise => b.depthwise_conv_2d(x, filter, bias, self.options, output),
            Kind::Transposed(size) => {
                b.transpose_conv_2d(x, filter, bias, size, self.options, output)
            }
            Kind::Matrix => b.fully_connected(x, filter, bias, Activation::None, output),
        }
        .unwrap()
    }

    fn model(self) -> Model {
        model_of(self.typed(&self.input, 0.1), |b, x| self.add_to(b, x))
    }
}

fn assert_recipes(name: &str, layers: &[(&str, Layer)]) {
    let mut listings = String::new();
    for (about, layer) in layers {
        let model = layer.model();
        listings += &format!("# {about}\n{}\n", listing(&model));
        assert!(steps_apart(&model) <= 1.0, "{about}");
    }
    insta::assert_snapshot!(name, listings);
}

#[test]
fn convolutions() {
    let plain = conv([1, 9, 10, 8], [16, 3, 3, 8]);
    let first = |taps| conv([1, 16, 16, 3], [8, taps, taps, 3]);
    assert_recipes(
        "convolutions",
        &[
            ("plain", plain),
            ("a scale per channel", plain.per_channel()),
            ("scales spread a million to one", Layer { spread: Some(1e6), ..plain }),
            (
                "padding that leads",
                plain.stride(2).with(|o| o.padding(Padding::Explicit([[1, 1], [1, 1]]))),
            ),
            ("lopsided padding", plain.with(|o| o.padding(Padding::Explicit([[2, 0], [0, 1]])))),
            ("ReLU6 within a wider range", plain.with(|o| o.activation(Activation::Relu6))),
            ("ReLU1 within a wider range", plain.with(|o| o.activation(Activation::Relu1))),
            (
                "a product step above the output's",
                Layer { multiplier: Some(5.0), ..conv([1, 4, 4, 1], [4, 1, 1, 1]) },
            ),
            ("a first layer with scales", first(3).stride(2).per_channel()),
            ("a wide first layer with scales", first(7).stride(2).per_channel()),
            ("a shallow input at stride 3", first(3).stride(3)),
            ("two channels with scales", conv([1, 6, 6, 2], [2, 3, 3, 2]).per_channel()),
            ("dilated", plain.dilation(2)),
            ("dilated, even", conv([1, 9, 10, 8], [16, 2, 2, 8]).dilation(3)),
            ("dilated and strided", plain.dilation(2).stride(2)),
            ("narrow, so pixels pair up", conv([1, 32, 32, 16], [16, 3, 3, 16]).per_channel()),
            ("narrow and strided", conv([1, 31, 64, 8], [16, 4, 5, 8]).stride(2)),
            ("pointwise on short rows", conv([1, 5, 5, 256], [256, 1, 1, 256])),
            ("a long filter on one row", conv([1, 1, 101, 1], [8, 1, 40, 1]).per_channel()),
            ("small groups", conv([1, 6, 6, 16], [16, 3, 3, 4]).per_channel()),
            ("large groups", conv([1, 6, 6, 64], [64, 3, 3, 32]).per_channel()),
        ],
    );
}

#[test]
fn depthwise_convolutions() {
    assert_recipes(
        "depthwise_convolutions",
        &[
            ("plain", depthwise(40, [3, 3])),
            ("even", depthwise(64, [2, 2])),
            ("5x5 at stride 2 with scales", depthwise(64, [5, 5]).stride(2).per_channel()),
            ("7x7 with scales", depthwise(72, [7, 7]).per_channel()),
            ("7x7 with scales, a prime depth", depthwise(37, [7, 7]).per_channel()),
            ("1x9", depthwise(64, [1, 9]).per_channel()),
            ("stride 3", depthwise(8, [3, 3]).stride(3)),
            (
                "a multiplier, shallow",
                layer(Kind::Depthwise, [1, 9, 9, 3], [1, 3, 3, 24]).stride(2),
            ),
            (
                "a multiplier, deep",
                layer(Kind::Depthwise, [1, 9, 9, 32], [1, 3, 3, 64]).per_channel(),
            ),
            ("dilation 2", depthwise(64, [3, 3]).dilation(2)),
            ("dilation 2 and stride 2", depthwise(64, [3, 3]).dilation(2).stride(2)),
            ("dilation 4", depthwise(64, [3, 3]).dilation(4)),
        ],
    );
}

#[test]
fn transposed_and_matrix_products() {
    let transposed =
        |size, taps| layer(Kind::Transposed([size, size]), [1, 5, 5, 8], [6, taps, taps, 8]);
    let matrix = |rows, depth| layer(Kind::Matrix, [1, 1, rows, depth], [48, 1, 1, depth]);
    assert_recipes(
        "transposed_and_matrix_products",
        &[
            ("transposed", transposed(10, 3).stride(2).per_channel()),
            ("transposed at stride 1", transposed(5, 3)),
            ("transposed with gaps", transposed(15, 2).stride(3)),
            ("one row", matrix(1, 64)),
            ("one short row", matrix(1, 12)),
            ("one row with scales", matrix(1, 64).per_channel()),
            ("many rows", matrix(64, 64)),
        ],
    );
}

#[test]
fn a_bias_that_arrives_with_each_run_stays_unfused_and_off_the_automatic_device() {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::u8([1, 40, 40, 16], q(0.1, 119))).unwrap();
    let filter = b.input("filter", TensorType::u8([8, 3, 3, 16], q(0.001, 130))).unwrap();
    let bias = b.input("bias", TensorType::new(DataType::I32, [8])).unwrap();
    let y = b.conv_2d(x, filter, bias, Conv2dOptions::default(), q(0.1, 100)).unwrap();
    let model = b.finish([y]).unwrap();
    insta::assert_snapshot!(listing(&model));
    assert!(steps_apart(&model) <= 1.0);
    let plan = plan_for(&model, Device::Auto);
    assert!(plan.operations()[0].reason().unwrap().contains("not constant"));
}

#[test]
fn a_large_multiplier_with_channel_scales_takes_a_second_node_unless_two_steps_will_do() {
    let nodes = |multiplier, target: Target| {
        let layer = conv([1, 4, 4, 64], [4, 3, 3, 64]).per_channel();
        let model = Layer { multiplier: Some(multiplier), ..layer }.model();
        let plan = Plan::new(&model, &target, &Options::default().device(Device::Hexagon)).unwrap();
        plan.partitions()[0]
            .graph()
            .iter()
            .filter(|node| node.op_name().contains("Supernode"))
            .count()
    };
    assert_eq!(nodes(1.5, Target::default()), 1);
    assert_eq!(nodes(1.5, Target::default().strict()), 2);
    assert_eq!(nodes(3.0, Target::default()), 2);
}

#[test]
fn a_short_margin_is_restored_once_and_only_for_readers_that_need_it() {
    let first = depthwise(32, [3, 3]);
    let mut b = ModelBuilder::new();
    let x = b.input("x", first.typed(&first.input, 0.1)).unwrap();
    let short = first.add_to(&mut b, x);
    let pointwise = conv(first.input, [8, 1, 1, 32]).add_to(&mut b, short);
    let strided = first.stride(2).add_to(&mut b, short);
    let pooled = b.pool(short, PoolOptions::new(PoolKind::Max, 3, 3), None).unwrap();
    let model = b.finish([pointwise, strided, pooled]).unwrap();
    insta::assert_snapshot!(listing(&model));
    assert!(steps_apart(&model) <= 2.0);
}

#[test]
fn weights_that_two_layers_share_are_sent_once() {
    let layer = conv([1, 4, 4, 32], [32, 3, 3, 32]);
    let twice = model_of(layer.typed(&layer.input, 0.1), |b, x| {
        let y = layer.add_to(b, x);
        layer.add_to(b, y)
    });
    let bytes = |model| plan_for(model, Device::Hexagon).partitions()[0].const_bytes();
    assert_eq!(bytes(&twice), bytes(&layer.model()));
}

#[test]
fn a_residual_block_stays_in_the_shape_that_its_first_layer_chose() {
    let layer = conv([1, 32, 32, 16], [16, 3, 3, 16]);
    let model = model_of(layer.typed(&layer.input, 0.1), |b, x| {
        let first = layer.add_to(b, x);
        let second = layer.add_to(b, first);
        b.add(first, second, q(0.2, 119)).unwrap()
    });
    assert!(!listing(&model).contains("Reshape"));
    assert!(steps_apart(&model) <= 2.0);
}
