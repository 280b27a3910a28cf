//! The three kinds of LSTM on the simulator, against the CPU.

use fastrand::Rng;
use hexbridge::verify::largest_tensor_gap;
use hexbridge::{
    DataType, Device, LstmGate, LstmOptions, LstmProjection, LstmState, Model, ModelBuilder,
    OperandId, Options, Plan, Quantization, Target, TensorType,
};

use crate::support::models::{compare, listing, noise, plan_for, q, run_on, steps_apart};

#[derive(Clone, Copy, Debug)]
struct Lstm {
    /// The base-2 logarithm of the cell state's scale, for an int8 LSTM. Else it is float.
    cell_exponent: Option<i32>,
    time_steps: usize,
    batch: usize,
    inputs: usize,
    cells: usize,
    time_major: bool,
    coupled: bool,
    peephole: bool,
    layer_norm: bool,
    projection: Option<usize>,
    clip: bool,
}

const PLAIN: Lstm = Lstm {
    cell_exponent: None,
    time_steps: 1,
    batch: 1,
    inputs: 3,
    cells: 4,
    time_major: false,
    coupled: false,
    peephole: false,
    layer_norm: false,
    projection: None,
    clip: false,
};

fn typed(data_type: DataType, shape: &[usize], quantization: Quantization) -> TensorType {
    TensorType::new(data_type, shape).quantized(quantization)
}

fn constant(b: &mut ModelBuilder, rng: &mut Rng, ty: TensorType) -> OperandId {
    if ty.data_type() == DataType::I32 {
        let values: Vec<_> = (0..ty.element_count()).map(|_| rng.i32(-9000..9000)).collect();
        return b.constant("", ty, &values).unwrap();
    }
    b.constant_tensor("", noise(&ty, rng.u64(..))).unwrap()
}

impl Lstm {
    fn random(rng: &mut Rng, cell_exponent: Option<i32>) -> Self {
        let most = if cell_exponent.is_some() { 70 } else { 20 };
        Self {
            cell_exponent,
            time_steps: rng.usize(1..4),
            batch: rng.usize(1..4),
            inputs: rng.usize(1..most),
            cells: rng.usize(8..most),
            time_major: rng.bool(),
            coupled: rng.bool(),
            peephole: rng.bool(),
            layer_norm: rng.bool(),
            projection: rng.bool().then(|| rng.usize(1..most)),
            clip: rng.bool(),
        }
    }

    fn ty(self, data_type: DataType, shape: &[usize], scale: f32, zero_point: i32) -> TensorType {
        match (self.cell_exponent, data_type) {
            (None, _) => TensorType::f32(shape),
            (_, DataType::I32) => TensorType::new(data_type, shape),
            _ => typed(data_type, shape, q(scale, zero_point)),
        }
    }

    fn gate(self, b: &mut ModelBuilder, rng: &mut Rng, peephole: bool) -> LstmGate {
        let (cells, scale) = (self.cells, 0.001 + 0.002 * rng.f32());
        let mut weights = |data_type, shape: &[usize], scale| {
            constant(b, rng, self.ty(data_type, shape, scale, 0))
        };
        let [input, recurrent] = [self.inputs, self.projection.unwrap_or(cells)]
            .map(|depth| weights(DataType::I8, &[cells, depth], scale));
        let mut gate = LstmGate::new(input, recurrent, weights(DataType::I32, &[cells], 0.0));
        gate.peephole = peephole.then(|| weights(DataType::I16, &[cells], 1e-5));
        if self.layer_norm {
            (gate.layer_norm, gate.sum_scale) =
                (Some(weights(DataType::I16, &[cells], 3e-5)), 1.0 / 2048.0);
        }
        gate
    }

    /// Its outputs are the sequence, the last output and the last cell state.
    fn model(self, rng: &mut Rng) -> Model {
        let (mut b, outputs) = (ModelBuilder::new(), self.projection.unwrap_or(self.cells));
        let [outer, inner] = if self.time_major {
            [self.time_steps, self.batch]
        } else {
            [self.batch, self.time_steps]
        };
        let x = b.input("x", self.ty(DataType::I8, &[outer, inner, self.inputs], 0.01, 5)).unwrap();
        let output =
            b.input("output", self.ty(DataType::I8, &[self.batch, outputs], 0.008, -2)).unwrap();
        let cell_scale = 2_f32.powi(self.cell_exponent.unwrap_or(0));
        let cell = b
            .input("cell", self.ty(DataType::I16, &[self.batch, self.cells], cell_scale, 0))
            .unwrap();
        let [input, forget, candidate, reveal] =
            [true, true, false, true].map(|peeps| self.gate(&mut b, rng, peeps && self.peephole));
        let options = LstmOptions::new((!self.coupled).then_some(input), forget, candidate, reveal);
        let mut options = options.time_major(self.time_major).hidden(q(0.008, -2));
        if self.projection.is_some() {
            let mut projection = LstmProjection::new(constant(
                &mut b,
                rng,
                self.ty(DataType::I8, &[outputs, self.cells], 0.002, 0),
            ));
            projection.bias =
                Some(constant(&mut b, rng, self.ty(DataType::I32, &[outputs], 0.0, 0)));
            projection.clip = self.clip.then_some(0.4);
            options = options.projection(projection);
        }
        let options = if self.clip { options.cell_clip(0.7) } else { options };
        let result = b.lstm(x, LstmState::new(output, cell), options).unwrap();
        b.finish([result.sequence, result.state.output, result.state.cell]).unwrap()
    }
}

/// Its outputs are the output and the cell state.
fn lstm_16bit(rng: &mut Rng, [batch, inputs, cells]: [usize; 3]) -> Model {
    let (mut b, weights) =
        (ModelBuilder::new(), q(*rng.choice(&[0.002, 0.008, 0.05]).unwrap(), rng.i32(100..150)));
    let [x, output] = [inputs, cells]
        .map(|depth| b.input("", TensorType::u8([batch, depth], q(1.0 / 128.0, 128))).unwrap());
    let cell = b.input("cell", typed(DataType::I16, &[batch, cells], q(1.0 / 2048.0, 0))).unwrap();
    let gates = [(); 4].map(|()| {
        let [input, recurrent] = [inputs, cells]
            .map(|depth| constant(&mut b, rng, TensorType::u8([cells, depth], weights)));
        LstmGate::new(
            input,
            recurrent,
            constant(&mut b, rng, TensorType::new(DataType::I32, [cells])),
        )
    });
    let state = b.lstm_16bit(x, LstmState::new(output, cell), gates).unwrap();
    b.finish([state.output, state.cell]).unwrap()
}

/// By how many steps the devices differ in the first output, and in the last.
fn output_and_cell_apart(model: &Model) -> [f64; 2] {
    assert_eq!(plan_for(model, Device::Hexagon).operations()[0].reason(), None);
    let (dsp, cpu) = (run_on(model, Device::Hexagon), run_on(model, Device::Cpu));
    [0, dsp.len() - 1].map(|at| largest_tensor_gap(&dsp[at..=at], &cpu[at..=at]))
}

#[test]
fn one_time_step_of_each_kind_has_its_nodes() {
    let rng = &mut Rng::with_seed(0);
    let int8 = Lstm { cell_exponent: Some(-11), ..PLAIN };
    let models = [
        ("float", PLAIN.model(rng)),
        ("int8", int8.model(rng)),
        ("16-bit", lstm_16bit(rng, [2, 5, 20])),
    ];
    insta::assert_snapshot!(
        models.map(|(name, model)| format!("# {name}\n{}\n", listing(&model))).concat()
    );
}

#[test]
fn random_float_lstms_agree_with_the_cpu() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..40 {
        let lstm = Lstm::random(rng, None);
        let model = lstm.model(rng);
        assert!(listing(&model).contains("MatMul_f"));
        assert!(steps_apart(&model) < 1e-5, "{lstm:?}");
    }
}

/// Prints the largest errors of `count` models, and holds them to `limits`.
fn assert_within(name: &str, limits: [f64; 2], count: usize, mut model: impl FnMut() -> Model) {
    let errors = (0..count).map(|_| output_and_cell_apart(&model()));
    let [output, cell] =
        errors.fold([0.0_f64; 2], |most, error| [0, 1].map(|index| most[index].max(error[index])));
    println!("{name}: output {output}, cell state {cell}");
    assert!(output <= limits[0] && cell <= limits[1], "{name}");
}

#[test]
fn one_quantized_time_step_stays_within_the_admitted_error() {
    let rng = &mut Rng::with_seed(2);
    for (name, layer_norm, limit) in [("int8", false, 16.0), ("int8 with layer norm", true, 64.0)] {
        assert_within(name, [1.0, limit], 50, || {
            let exponent = rng.i32(-15..=-9);
            Lstm { time_steps: 1, layer_norm, ..Lstm::random(rng, Some(exponent)) }.model(rng)
        });
    }
    assert_within("16-bit", [1.0, 16.0], 30, || {
        let sizes = [rng.usize(1..5), rng.usize(1..40), rng.usize(1..70)];
        lstm_16bit(rng, sizes)
    });
}

#[test]
fn quantized_sequences_stay_within_the_admitted_error() {
    let rng = &mut Rng::with_seed(3);
    assert_within("8 time steps", [2.0, 8.0 * 16.0], 10, || {
        Lstm { time_steps: 8, ..Lstm::random(rng, Some(-11)) }.model(rng)
    });
}

fn reason(model: &Model, target: &Target) -> Option<String> {
    let plan = Plan::new(model, target, &Options::default().device(Device::Hexagon)).unwrap();
    plan.operations()[0].reason().map(str::to_owned)
}

#[test]
fn a_strict_target_takes_only_the_float_lstm() {
    let (rng, strict) = (&mut Rng::with_seed(4), Target::default().strict());
    assert_eq!(reason(&PLAIN.model(rng), &strict), None);
    for model in [Lstm { cell_exponent: Some(-11), ..PLAIN }.model(rng), lstm_16bit(rng, [1, 2, 4])]
    {
        assert!(reason(&model, &strict).unwrap().contains("cell state"));
    }
}

#[test]
fn a_sequence_past_the_limit_is_declined() {
    let rng = &mut Rng::with_seed(5);
    assert!(
        reason(&Lstm { time_steps: 1025, ..PLAIN }.model(rng), &Target::default())
            .unwrap()
            .contains("1024 is the limit")
    );
}

#[test]
fn a_comparison_counts_what_the_state_carries_along_as_inherited() {
    let rng = &mut Rng::with_seed(6);
    let model = Lstm { time_steps: 30, cell_exponent: Some(-11), ..PLAIN }.model(rng);
    let comparison = compare(&model, &plan_for(&model, Device::Hexagon), 1).unwrap();
    let [layer] = comparison.layers[..] else { panic!("{comparison:?}") };
    assert!(!layer.is_faulty() && layer.own.max > 0.0, "{layer:?}");
    assert_eq!(layer.accumulated, comparison.outputs[0]);
}
