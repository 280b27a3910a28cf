//! Inputs that set how an operation works, which refuses most values. Noise would not do for them.

use crate::cpu::element_bytes;
use crate::error::Error;
use crate::model::operation::{Argument, Cast, Convert, Reshape};
use crate::model::{Body, Model, OperandId, Operation, Tensor};

/// In hertz: what most models of speech are made for.
const USUAL_SAMPLE_RATE: f64 = 16_000.0;

/// Gives each of `inputs` that is such a setting a value that `model` takes.
pub(crate) fn correct_settings(model: &Model, inputs: &mut [Tensor]) -> Result<(), Error> {
    let values = settings(&model.0);
    for (input, port) in inputs.iter_mut().zip(model.inputs()) {
        if let Some(value) = values[port.operand.index()] {
            let bytes = element_bytes(&port.ty.element, value).repeat(port.ty.element_count());
            *input = Tensor::from_bytes(port.ty.clone(), &bytes)?;
        }
    }
    Ok(())
}

/// For each operand, a value that its readers take, if they refuse some. They take any higher one too.
#[expect(clippy::wildcard_enum_match_arm, reason = "the rest take any value, or 0 as an index")]
fn settings(body: &Body) -> Vec<Option<f64>> {
    let mut values: Vec<Option<f64>> = vec![None; body.operands.0.len()];
    for primitive in body.primitives.iter().rev() {
        let needs: Vec<(OperandId, Option<f64>)> = match &primitive.operation {
            Operation::Mfcc(mfcc) => {
                let least = (2.0 * mfcc.options.frequency_limits[1]).ceil();
                vec![(mfcc.sample_rate, Some(least.max(USUAL_SAMPLE_RATE)))]
            }
            Operation::NonMaxSuppression(suppression) => vec![(suppression.sigma, Some(0.0))],
            Operation::Reshape(Reshape { input, .. })
            | Operation::Cast(Cast { input, .. })
            | Operation::Convert(Convert { input }) => {
                vec![(*input, values[primitive.outputs[0].index()])]
            }
            Operation::ControlFlow(flow) => {
                let outer = |argument: &Argument| match *argument {
                    Argument::Carried(place) => flow.carried[place],
                    Argument::Fixed(id) => id,
                };
                let of_bodies = flow.bodies.iter().flat_map(|inner| {
                    let values = settings(&inner.model.0);
                    let ports = inner.model.inputs().iter();
                    let needed = ports.map(move |port| values[port.operand.index()]);
                    inner.arguments.iter().map(outer).zip(needed)
                });
                of_bodies.collect()
            }
            _ => continue,
        };
        for (id, needed) in needs {
            let value = &mut values[id.index()];
            *value = value.iter().copied().chain(needed).reduce(f64::max);
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use crate::front::builder::ModelBuilder;
    use crate::model::operation::MfccOptions;
    use crate::model::{DataType, Tensor, TensorType};
    use crate::session::Session;
    use crate::verify::{noise, noise_inputs};

    #[test]
    fn a_sample_rate_suits_the_bands_and_other_inputs_keep_their_noise() {
        for (rate_type, highest, expected) in
            [(DataType::I32, 4000.0, 16_000.0), (DataType::F32, 20_000.3, 40_001.0)]
        {
            let (mut b, spectra_type) = (ModelBuilder::new(), TensorType::f32([1, 2, 129]));
            let rate = b.input("rate", TensorType::new(rate_type, [1])).unwrap();
            let spectra = b.input("spectra", spectra_type.clone()).unwrap();
            let rate = b.cast(rate, DataType::I32).unwrap();
            let options = MfccOptions { frequency_limits: [20.0, highest], ..Default::default() };
            let cepstra = b.mfcc(spectra, rate, options).unwrap();
            let model = b.finish([cepstra]).unwrap();
            let inputs = noise_inputs(&model, 0).unwrap();
            assert_eq!(inputs[0].values(), [expected]);
            assert_eq!(inputs[1], noise(&spectra_type, &mut fastrand::Rng::with_seed(1)).unwrap());
            let views = Vec::from_iter(inputs.iter().map(Tensor::view));
            Session::new(&model).unwrap().run(&views).unwrap();
        }
    }
}
