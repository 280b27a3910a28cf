//! Functions of one and two values, and changes of scale.

use hexbridge::{BinaryFunction, UnaryFunction};

use super::assert_at_any_scale;
use super::maker::{activate, each_position};

#[test]
fn functions_of_two_values() {
    use BinaryFunction::*;
    type Definition = fn(f64, f64) -> f64;
    const FUNCTIONS: [(BinaryFunction, Definition); 8] = [
        (Add, |a, b| a + b),
        (Sub, |a, b| a - b),
        (Mul, |a, b| a * b),
        (Div, |a, b| a / b),
        (Minimum, f64::min),
        (Maximum, f64::max),
        (Prelu, |a, b| if a < 0.0 { a * b } else { a }),
        (SquaredDifference, |a, b| (a - b) * (a - b)),
    ];
    assert_at_any_scale(0.5, |m| {
        let full = m.shape();
        let [first, second] = [0.1, 0.5].map(|share| {
            let repeats = m.rng.f32() < 2.0 * share;
            full.iter()
                .map(|&size| if repeats && m.rng.bool() { 1 } else { size })
                .collect::<Vec<_>>()
        });
        let is_constant = m.rng.bool();
        let (x, y) = (m.input(&first), m.tensor(&second, is_constant));
        let [x, y] = if m.rng.u8(..4) == 0 { [y, x] } else { [x, y] };
        let ((function, definition), activation) = (m.pick(&FUNCTIONS), m.activation());
        let shape: Vec<_> = first.iter().zip(&second).map(|(a, b)| *a.max(b)).collect();
        let values =
            each_position(&shape, |at| activate(activation, definition(x.at(at), y.at(at))));
        let output = m.output(&values);
        (m.builder.binary(function, x.id, y.id, activation, output).unwrap(), values)
    });
}

#[test]
fn functions_of_one_value() {
    use UnaryFunction::*;
    assert_at_any_scale(0.5, |m| {
        let (x, activation) = (m.input(&[1, 5, 7, 40]), m.activation());
        let slope = m.pick(&[0.0_f32, 0.01, 0.3, -2.0, 200.0]);
        let functions: [(_, &dyn Fn(f64) -> f64); 10] = [
            (Abs, &f64::abs),
            (Clamp(activation), &|x| activate(activation, x)),
            (Exp, &f64::exp),
            (HardSwish, &|x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0),
            (LeakyRelu(slope), &|x| if x < 0.0 { x * f64::from(slope) } else { x }),
            (Logistic, &|x| 1.0 / (1.0 + (-x).exp())),
            (Neg, &|x| -x),
            (Sqrt, &f64::sqrt),
            (Square, &|x| x * x),
            (Tanh, &f64::tanh),
        ];
        let (function, definition) = m.pick(&functions);
        let values: Vec<_> = x.values.iter().copied().map(definition).collect();
        let output = m.output(&values);
        (m.builder.unary(function, x.id, output).unwrap(), values)
    });
}

#[test]
fn conversions_and_concatenations() {
    assert_at_any_scale(0.5, |m| {
        let shape = m.shape();
        let x = m.input(&shape);
        let output = m.output(&x.values);
        if m.rng.bool() {
            return (m.builder.quantize(x.id, m.data_type, output).unwrap(), x.values);
        }
        let y = m.input(&shape);
        (m.builder.concat(&[x.id, y.id], 0, output).unwrap(), [x.values, y.values].concat())
    });
}
