//! Quantizes the bodies of loops and branches, each as a model with float inputs and outputs. Its
//! samples are the values that it is called with.

use std::collections::HashSet;

use super::calibration::Calibration;
use super::file::Builtin::{IF, VAR_HANDLE, WHILE};
use super::file::{Document, Graph, Operator};
use super::runner::Runner;
use super::samples::Sample;
use super::{FEWEST_SAMPLES, Io, QuantizeOptions, Watcher};
use crate::error::Error;
use crate::model::{Model, Tensor};

/// The subgraphs that an operator may run for their results.
pub fn bodies_of(operator: &Operator) -> Vec<usize> {
    let slots: &[u16] = match operator {
        _ if operator.is(WHILE) => &[1],
        _ if operator.is(IF) => &[0, 1],
        _ => &[],
    };
    slots.iter().map(|&slot| operator.option::<u32>(slot) as usize).collect()
}

/// Whether a body has products and one caller, and can run without the rest of its model.
pub fn is_worth_quantizing(document: &Document, body: usize) -> bool {
    let operators = &document.graphs[body].operators;
    let calls = document.graphs.iter().flat_map(|graph| &graph.operators).flat_map(bodies_of);
    calls.filter(|&called| called == body).count() == 1
        && operators.iter().any(Operator::has_weights)
        && !operators.iter().any(|operator| operator.is(VAR_HANDLE))
}

/// The int8 forms of the bodies that `graph` calls, with their places. `samples` start with its inputs.
pub fn quantize_bodies(
    document: &Document,
    graph: &Graph,
    spared: &HashSet<usize>,
    samples: &[Sample],
    options: &QuantizeOptions,
    watcher: &mut Watcher,
) -> Result<Vec<(usize, Graph)>, Error> {
    let (options, mut quantized) = (options.clone().io(Io::Float), Vec::new());
    for call in graph.operators.iter().filter(|call| !spared.contains(&call.origin)) {
        for body in bodies_of(call).into_iter().filter(|&body| is_worth_quantizing(document, body))
        {
            let document = &with_constants_inside(document, graph, call, body);
            let calibration = match calibrate(document, graph, call, body, samples, &options) {
                // It needs its caller to know its shapes, or has nothing for 8 bits.
                Err(Error::Model(_) | Error::Quantize(super::QuantizeError::NothingToDo)) => {
                    continue;
                }
                outcome => outcome?,
            };
            if calibration.sample_count() >= FEWEST_SAMPLES {
                let (recipe, survey, _) = calibration.best_recipe(document, &options, watcher)?;
                quantized.push((body, recipe.emit(&survey, Io::Float)?.graph));
            }
        }
    }
    Ok(quantized)
}

/// Converters pass weights to a body as arguments that never change. Here it reads them as constants.
fn with_constants_inside(
    document: &Document,
    graph: &Graph,
    call: &Operator,
    body: usize,
) -> Document {
    let mut document = document.clone();
    let body = &mut document.graphs[body];
    for (place, argument) in call.reads().skip(first_argument(call)).enumerate() {
        let (input, argument) = (body.inputs[place], &graph.tensors[argument]);
        if argument.data.is_some() && (call.is(IF) || body.outputs[place] == input) {
            let constant = body.add(argument.clone());
            let replace = |id| if id == input { constant } else { id };
            body.operators.iter_mut().for_each(|operator| operator.renumber(replace));
        }
    }
    document
}

/// An IF has its condition before the arguments.
fn first_argument(call: &Operator) -> usize {
    call.is(IF).into()
}

fn calibrate(
    document: &Document,
    graph: &Graph,
    call: &Operator,
    body: usize,
    samples: &[Sample],
    options: &QuantizeOptions,
) -> Result<Calibration, Error> {
    let arguments = document.model_of(graph, &Vec::from_iter(call.reads()))?;
    let ports = &arguments.outputs()[first_argument(call)..];
    let model_of = |place: usize| -> Result<Model, Error> {
        let mut called = document.graphs[place].clone();
        for (&id, port) in called.inputs.iter().zip(ports) {
            called.tensors[id].shape = port.ty().shape().to_vec();
        }
        document.model_of(&called, &called.outputs)
    };
    let runner = |model: &Model| Runner::new(model, options.threads);
    let is_true = |flag: &Tensor| flag.as_ref().iter().any(|&byte| byte != 0);
    let model = model_of(body)?;
    let mut calibration = Calibration::new(document, body, &model, &HashSet::new(), options)?;
    let (mut caller, mut step, first) =
        (runner(&arguments)?, runner(&model)?, call.option::<u32>(0) as usize);
    let mut condition = call.is(WHILE).then(|| runner(&model_of(first)?)).transpose()?;
    for sample in samples {
        let mut values = caller.run(&sample[..graph.inputs.len()])?.to_vec();
        match &mut condition {
            // The whole model has ended on this sample, so the loop does.
            Some(condition) => {
                while is_true(&condition.run(&values)?[0]) {
                    calibration.add(&values)?;
                    values = step.run(&values)?.to_vec();
                }
            }
            None if is_true(&values[0]) == (body == first) => calibration.add(&values[1..])?,
            None => {}
        }
    }
    Ok(calibration)
}
