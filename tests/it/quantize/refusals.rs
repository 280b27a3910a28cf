//! Samples and models from which no good file can be made.

use std::ops::ControlFlow;

use hexbridge::Tensor;
use hexbridge::quantize::{QuantizeOptions, Quantizer};

use super::networks::*;
use crate::support::tflite::{F32, colour_classifier, tensor};

#[track_caller]
fn assert_refused(file: Vec<u8>, samples: &[Vec<Tensor>], expected: &str) {
    let message =
        quantize_from(file, &QuantizeOptions::default(), samples).unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

#[test]
fn bad_samples_are_named_for_their_cause() {
    let (file, good) = (classifier().bytes(), noise(&classifier().model(), 0..8));
    assert_refused(file.clone(), &good[..3], "3 samples are too few");
    assert_refused(file.clone(), &[], "0 samples are too few");
    assert_refused(file.clone(), &vec![good[0].clone(); 8], "the input \"x\" is constant");
    assert_refused(file.clone(), &[vec![]], "0 inputs were given; expected 1");
    for bad in [f32::NAN, f32::INFINITY] {
        let mut samples = good.clone();
        samples[5][0].as_mut()[8..12].copy_from_slice(&bad.to_le_bytes());
        assert_refused(file.clone(), &samples, &format!("sample 5 holds {bad} in the input \"x\""));
    }
}

#[test]
fn models_without_work_or_without_ranges_are_refused() {
    let coded = colour_classifier();
    assert_refused(coded.bytes(), &noise(&coded.model(), 0..8), "no float operation");
    let (mut net, x) = Network::with_input(&[1, 4]);
    let roots = net.add("SQRT", &[x], 0, []);
    let y = net.dense(roots, [4, 4]);
    let file = net.finish(&[y]);
    assert_refused(file.bytes(), &noise(&file.model(), 0..8), "\"SQRT 0\" holds NaN or infinity");
    let (mut net, x) = Network::with_input(&[1, 2]);
    let weights = net.file.constant(tensor(F32, &[1, 2]).named("w"), &[1.0, f32::NAN]);
    let y = net.add("FULLY_CONNECTED", &[x, weights], 8, []);
    let file = net.finish(&[y]);
    assert_refused(file.bytes(), &noise(&file.model(), 0..8), "\"w\" holds NaN or infinity");
    let unknown = Quantizer::new(file.bytes(), &QuantizeOptions::default().keep_float("CONV_2D"));
    assert!(unknown.unwrap_err().to_string().contains("\"CONV_2D\" is not the number"));
}

#[test]
fn progress_rises_and_can_stop_the_work() {
    let mut quantizer = Quantizer::new(classifier().bytes(), &QuantizeOptions::default()).unwrap();
    noise(quantizer.model(), 0..8).iter().for_each(|sample| quantizer.add(sample).unwrap());
    let mut shares = Vec::new();
    let outcome = quantizer.finish(|share| {
        shares.push(share);
        if share < 0.5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert_eq!(outcome.unwrap_err().to_string(), "quantizing was interrupted");
    assert!(shares.len() > 2 && shares.is_sorted(), "{shares:?}");
}
