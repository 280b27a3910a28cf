//! Each kind of LSTM against its equations in double precision.

use fastrand::Rng;

use crate::cpu::testing::*;
use crate::error::Error;
use crate::front::builder::{LstmOptions, LstmState, ModelBuilder};
use crate::model::operation::{Lstm16, LstmGate, LstmProjection};
use crate::model::{DataType, Element, Quantization, Tensor};
use crate::verify::largest_gap;

const BATCH: usize = 2;
const INPUTS: usize = 5;
const CELLS: usize = 32;

#[derive(Clone, Copy, Debug)]
struct Features {
    coupled: bool,
    peephole: bool,
    layer_norm: bool,
    projection: bool,
    clip: bool,
    time_major: bool,
}

struct Gate {
    matrices: [Tensor; 2],
    bias: Tensor,
    bias_step: f64,
    peephole: Option<Tensor>,
    layer_norm: Option<Tensor>,
}

fn product(matrix: &[f64], vector: &[f64]) -> Vec<f64> {
    matrix
        .chunks(vector.len())
        .map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum())
        .collect()
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

impl Gate {
    fn sums(&self, input: &[f64], output: &[f64], cells: &[f64]) -> Vec<f64> {
        let [a, b] =
            [(0, input), (1, output)].map(|(at, x)| product(&self.matrices[at].values(), x));
        let peephole = self.peephole.as_ref().map_or(vec![0.0; CELLS], Tensor::values);
        let mut sums: Vec<_> =
            (0..CELLS).map(|at| a[at] + b[at] + peephole[at] * cells[at]).collect();
        if let Some(weights) = &self.layer_norm {
            let mean = sums.iter().sum::<f64>() / CELLS as f64;
            let spread =
                (sums.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / CELLS as f64).sqrt();
            sums =
                sums.iter().zip(weights.values()).map(|(x, w)| (x - mean) / spread * w).collect();
        }
        sums.iter().zip(self.bias.values()).map(|(sum, bias)| sum + bias * self.bias_step).collect()
    }

    fn add_to(&self, b: &mut ModelBuilder) -> LstmGate {
        let mut constant = |tensor: &Tensor| b.constant_tensor("", tensor.clone()).unwrap();
        let [input, recurrent] = self.matrices.each_ref().map(&mut constant);
        let mut gate = LstmGate::new(input, recurrent, constant(&self.bias));
        gate.peephole = self.peephole.as_ref().map(&mut constant);
        gate.layer_norm = self.layer_norm.as_ref().map(constant);
        gate
    }
}

#[track_caller]
fn assert_within(found: &[f64], expected: &[f64], most: f64, case: &str) {
    let error = largest_gap(found, expected);
    assert!(error <= most, "{case}: off by {error}");
}

fn check_sequence(is_float: bool, features: Features, time_steps: usize) {
    let Features { coupled, peephole, layer_norm, projection, clip, time_major } = features;
    let typed = |data_type, scale: f32, zero| {
        if is_float { F32 } else { quantized(data_type, scale, zero) }
    };
    let (data, matrix) = (typed(DataType::I8, 1.0 / 128.0, 0), typed(DataType::I8, 1.0 / 256.0, 0));
    let (shifted, wide) =
        (typed(DataType::I8, 1.0 / 128.0, -9), typed(DataType::I16, 1.0 / 2048.0, 0));
    let (outputs, mut rng) = (if projection { 3 } else { CELLS }, Rng::with_seed(9));
    let mut draw =
        |element: &Element, shape: &[usize], most| random(&mut rng, element, shape, most);
    let (bias_type, plain_step) = if is_float { (F32, 1.0) } else { (I32, 1.0 / 32768.0) };
    let bias_step = if layer_norm && !is_float { 1.0 / 2048.0 / 1024.0 } else { plain_step };
    let gates = [0, 1, 2, 3].map(|index| Gate {
        matrices: [INPUTS, outputs].map(|depth| draw(&matrix, &[CELLS, depth], 0.4)),
        bias: draw(&bias_type, &[CELLS], 0.5 / bias_step),
        bias_step,
        peephole: (peephole && index != 2).then(|| draw(&wide, &[CELLS], 0.5)),
        layer_norm: layer_norm.then(|| draw(&wide, &[CELLS], 0.7)),
    });
    let projected =
        [draw(&matrix, &[outputs, CELLS], 0.2), draw(&bias_type, &[outputs], 0.2 / plain_step)];
    let order = |time, item| if time_major { [time, item] } else { [item, time] };
    let input = draw(&shifted, &[&order(time_steps, BATCH)[..], &[INPUTS]].concat(), 0.9);
    let state = [draw(&data, &[BATCH, outputs], 0.5), draw(&wide, &[BATCH, CELLS], 1.0)];
    let (cell_clip, output_clip) = if clip { (0.5, 0.25) } else { (f64::MAX, f64::MAX) };

    let found = try_run([&input, &state[0], &state[1]], |b, [x, output, cell]| {
        let [i, f, c, o] = gates.each_ref().map(|gate| gate.add_to(b));
        let mut options = LstmOptions::new((!coupled).then_some(i), f, c, o).time_major(time_major);
        if projection {
            let [weights, bias] = projected.clone().map(|tensor| b.constant_tensor("", tensor));
            let (bias, clip) = (Some(bias?), clip.then_some(output_clip as f32));
            options = options.projection(LstmProjection { weights: weights?, bias, clip });
            options = options.hidden(Quantization::new(1.0 / 128.0, 4));
        }
        let options = if clip { options.cell_clip(cell_clip as f32) } else { options };
        let results = b.lstm(x, LstmState::new(output, cell), options)?;
        Ok(vec![results.sequence, results.state.output, results.state.cell])
    });

    let (found, case) = (found.unwrap(), format!("{data}, {features:?}"));
    let most = if is_float { 1e-5 } else { 2.5 / 128.0 };
    let row = |tensor: &Tensor, [outer, inner]: [usize; 2]| -> Vec<f64> {
        let (value, len) = (lookup(tensor), *tensor.ty().shape().last().unwrap());
        (0..len).map(|at| value(&[outer, inner, at])).collect()
    };
    for item in 0..BATCH {
        let [mut output, mut cells] = state.each_ref().map(|state| row(state, [0, item]));
        for time in 0..time_steps {
            let x = row(&input, order(time, item));
            let [i, f, c] = [0, 1, 2].map(|gate| gates[gate].sums(&x, &output, &cells));
            for (at, cell) in cells.iter_mut().enumerate() {
                let share = if coupled { 1.0 - logistic(f[at]) } else { logistic(i[at]) };
                *cell =
                    (logistic(f[at]) * *cell + share * c[at].tanh()).clamp(-cell_clip, cell_clip);
            }
            let o = gates[3].sums(&x, &output, &cells);
            output = o.iter().zip(&cells).map(|(&o, cell)| logistic(o) * cell.tanh()).collect();
            if projection {
                let sums =
                    product(&projected[0].values(), &output).into_iter().zip(projected[1].values());
                output = sums
                    .map(|(sum, bias)| (sum + bias * plain_step).clamp(-output_clip, output_clip))
                    .collect();
            }
            assert_within(&row(&found[0], order(time, item)), &output, most, &case);
        }
        assert_within(&row(&found[1], [0, item]), &output, most, &case);
        assert_within(&row(&found[2], [0, item]), &cells, most, &case);
    }
}

#[test]
fn float_and_int8_sequences_follow_the_equations_with_any_features() {
    for bits in 0..64 {
        let [coupled, peephole, layer_norm, projection, clip, time_major] =
            std::array::from_fn(|bit| bits >> bit & 1 == 1);
        let features = Features { coupled, peephole, layer_norm, projection, clip, time_major };
        // An empty sequence passes the state through.
        let time_steps = if bits == 0 { 0 } else { 3 };
        check_sequence(true, features, time_steps);
        check_sequence(false, features, time_steps);
    }
}

#[test]
fn the_16_bit_lstm_applies_its_joined_matrices_as_nnapi_does() {
    let (matrix, mut rng) = (quantized(DataType::U8, 1.0 / 256.0, 100), Rng::with_seed(10));
    let gates = [(); 4].map(|()| Gate {
        matrices: [INPUTS, CELLS].map(|depth| random(&mut rng, &matrix, &[CELLS, depth], 0.35)),
        bias: random(&mut rng, &I32, &[CELLS], 20000.0),
        bias_step: 1.0 / 32768.0,
        peephole: None,
        layer_norm: None,
    });
    let [input, output] =
        [INPUTS, CELLS].map(|len| random(&mut rng, &Lstm16::OUTPUT, &[1, len], 0.9));
    let cells = random(&mut rng, &Lstm16::CELL, &[1, CELLS], 3.0);
    let found = try_run([&input, &output, &cells], |b, [x, output, cell]| -> Result<_, Error> {
        let gates = gates.each_ref().map(|gate| gate.add_to(b));
        let state = b.lstm_16bit(x, LstmState::new(output, cell), gates)?;
        Ok(vec![state.output, state.cell])
    });
    let [i, f, c, o] = gates.map(|Gate { matrices, bias, bias_step, .. }| {
        let [own, recurrent] = matrices.map(|matrix| matrix.values());
        let rows = recurrent.chunks(CELLS).zip(own.chunks(INPUTS));
        let joined: Vec<_> = rows.flat_map(|(left, right)| [left, right].concat()).collect();
        let sums = product(&joined, &[input.values(), output.values()].concat());
        sums.iter().zip(bias.values()).map(|(sum, bias)| sum + bias * bias_step).collect::<Vec<_>>()
    });
    let (found, old) = (found.unwrap(), cells.values());
    let cells: Vec<_> =
        (0..CELLS).map(|at| logistic(f[at]) * old[at] + logistic(i[at]) * c[at].tanh()).collect();
    let output: Vec<_> = (0..CELLS).map(|at| logistic(o[at]) * cells[at].tanh()).collect();
    assert_within(&found[0].values(), &output, 0.6 / 128.0, "output");
    assert_within(&found[1].values(), &cells, 2.5 / 2048.0, "cell state");
}
