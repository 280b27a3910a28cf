//! Rewrites a float graph into the forms that quantize best. The graph computes what it did.
//!
//! Afterwards every tensor has its shape for the samples, float operators have dense float32
//! constants, and each product whose weights are constant has a bias that nothing else reads.

use std::collections::HashSet;
use std::mem;

use super::file::Builtin::*;
use super::file::{Document, Graph, Operator, Tensor, TensorId, Value, types};
use super::merge::{fuse_activations, merge_spelled_out_prelus};
use super::operators::{Kind, NO_ACTIVATION, WEIGHTS};
use crate::error::Error;
use crate::front::tflite::Code;
use crate::model::operation::Operation;
use crate::model::{Model, ModelError};

// Tags in the union `BuiltinOptions`, and slots in their tables.
const FULLY_CONNECTED_OPTIONS: u8 = 8;
const REDUCER_OPTIONS: u8 = 27;
const TRANSPOSE_CONV_OPTIONS: u8 = 49;
pub const KEEP_NUM_DIMS: u16 = 2;
const ADJOINT_X: u16 = 0;
const ADJOINT_Y: u16 = 1;
const POOL_HEIGHT_AND_WIDTH: [u16; 2] = [4, 3];
const DECOMPOSITION_SUBGRAPH: u16 = 1;

/// The operators in `spared` are not merged with others.
pub fn simplify(
    document: &Document,
    graph: &mut Graph,
    spared: &HashSet<usize>,
) -> Result<(), Error> {
    inline_composites(document, graph);
    replace_each(graph, widen_weights)?;
    learn_shapes_and_constants(document, graph)?;
    remove_constant_operators(graph);
    replace_each(graph, as_int8_operators)?;
    replace_each(graph, with_own_bias)?;
    merge_spelled_out_prelus(graph, spared);
    fuse_activations(graph, spared);
    Ok(())
}

type Replacement = Result<Vec<Operator>, Error>;

fn replace_each(
    graph: &mut Graph,
    replace: fn(&mut Graph, Operator) -> Replacement,
) -> Result<(), Error> {
    for operator in mem::take(&mut graph.operators) {
        let replacement = replace(graph, operator)?;
        graph.operators.extend(replacement);
    }
    Ok(())
}

/// The subgraph that an operator stands for, if it is a composite.
fn composite_body(operator: &Operator) -> Option<usize> {
    operator
        .is(STABLEHLO_COMPOSITE)
        .then(|| operator.option::<u32>(DECOMPOSITION_SUBGRAPH) as usize)
}

/// Opening the model has refused bodies that call themselves or do not fit their callers.
fn inline_composites(document: &Document, graph: &mut Graph) {
    let mut waiting = mem::take(&mut graph.operators);
    waiting.reverse();
    while let Some(call) = waiting.pop() {
        let Some(body) = composite_body(&call).map(|index| &document.graphs[index]) else {
            graph.operators.push(call);
            continue;
        };
        let written = HashSet::<TensorId>::from_iter(
            body.operators.iter().flat_map(|operator| operator.outputs.iter().copied()),
        );
        // An output that is also an input, a constant or another output would need a copy.
        let outputs = HashSet::from_iter(body.outputs.iter().copied());
        if outputs.len() < body.outputs.len() || !outputs.is_subset(&written) {
            graph.operators.push(call);
            continue;
        }
        let mut new_ids = Vec::from_iter(body.tensors.iter().map(|own| graph.add(own.clone())));
        let ports = body.inputs.iter().chain(&body.outputs);
        ports.zip(call.tensors()).for_each(|(&inner, outer)| new_ids[inner] = outer);
        for operator in body.operators.iter().rev() {
            let mut operator = Operator { origin: call.origin, ..operator.clone() };
            operator.renumber(|id| new_ids[id]);
            waiting.push(operator);
        }
    }
}

/// Puts a `DEQUANTIZE` or a `DENSIFY` before a float operator's 8-bit or sparse weights.
fn widen_weights(graph: &mut Graph, mut operator: Operator) -> Replacement {
    let mut operators = Vec::new();
    let is_float = operator.outputs.iter().all(|&id| graph.tensors[id].is_float());
    if is_float && operator.has_weights() {
        for id in operator.inputs.iter_mut().flatten() {
            let stored = graph.tensors[*id].clone();
            let has_scale =
                stored.quantization.as_ref().is_some_and(|table| table.0.contains_key(&2));
            let widening = match (&stored.data, stored.type_code) {
                (Some(_), types::FLOAT32) if stored.sparsity.is_some() => DENSIFY,
                (Some(_), types::FLOAT32 | types::INT32) | (None, _) => continue,
                (Some(_), _) if has_scale => DEQUANTIZE,
                (Some(_), _) => continue,
            };
            // Old converters labelled such weights uint8; LiteRT reads them as symmetric int8.
            if stored.type_code == types::UINT8 {
                let tensor = &mut graph.tensors[*id];
                tensor.type_code = types::INT8;
                tensor.quantization.iter_mut().for_each(|table| {
                    table.0.insert(3, Value::list(&[0_i64]));
                });
            }
            let wide = Tensor { name: stored.name, ..Tensor::default() }.with_shape(&stored.shape);
            let narrow = mem::replace(id, graph.add(wide));
            operators.push(Operator::new(widening, &[narrow], *id, operator.origin));
        }
    }
    operators.push(operator);
    Ok(operators)
}

/// Asks the binder, by making an output of every tensor that can be one.
fn learn_shapes_and_constants(document: &Document, graph: &mut Graph) -> Result<(), Error> {
    let written = graph.operators.iter().flat_map(|operator| operator.outputs.iter().copied());
    let written = Vec::from_iter(written.filter(|&id| can_be_output(&graph.tensors[id])));
    if written.is_empty() {
        return Ok(());
    }
    let Model(body) = document.model_of(graph, &written)?;
    for (&id, port) in written.iter().zip(&body.outputs) {
        let operand = &body.operands[port.operand];
        (graph.tensors[id].shape, graph.tensors[id].folded) =
            (operand.shape().to_vec(), operand.data.clone());
    }
    Ok(())
}

fn can_be_output(tensor: &Tensor) -> bool {
    use types::*;
    [FLOAT32, FLOAT16, INT32, UINT8, INT64, BOOL, INT16, INT8].contains(&tensor.type_code)
}

/// What follows from an open axis is not constant, though it is the same for all samples.
fn remove_constant_operators(graph: &mut Graph) {
    let Graph { tensors, operators, .. } = graph;
    operators.retain(|operator| {
        let is_constant = !operator.outputs.is_empty()
            && operator.reads().all(|id| tensors[id].data.is_some())
            && operator.outputs.iter().all(|&id| tensors[id].folded.is_some());
        for &id in operator.outputs.iter().filter(|_| is_constant) {
            let tensor = mem::take(&mut tensors[id]);
            let shape = tensor.shape.clone();
            tensors[id] = Tensor { data: tensor.folded.clone(), ..tensor }.with_shape(&shape);
        }
        !is_constant
    });
}

/// Replaces an operator that has no int8 form, or a poor one, with others that compute the same.
fn as_int8_operators(graph: &mut Graph, operator: Operator) -> Replacement {
    let (inputs, origin) = (Vec::from_iter(operator.reads()), operator.origin);
    let (&[output], Some(&first)) = (operator.outputs.as_slice(), inputs.first()) else {
        return Ok(vec![operator]);
    };
    if !graph.tensors[output].is_float() {
        return Ok(vec![operator]);
    }
    let second = inputs.get(1).map(|&id| graph.tensors[id].clone());
    let constant = second.filter(|tensor| tensor.is_float() && tensor.data.is_some());
    let values: Vec<f32> = constant.as_ref().map(Tensor::elements).unwrap_or_default();
    let name = graph.tensors[output].name.clone();
    let mut add_floats = |shape: &[usize], values: &[f32]| {
        Ok::<_, ModelError>(graph.add(Tensor::constant(&name, types::FLOAT32, shape, values)?))
    };
    let times = |factor, activation| {
        Operator::new(MUL, &[first, factor], output, origin).with_activation(activation)
    };
    let replacement = match &constant {
        _ if operator.is(SQUARE) || (operator.is(POW) && values == [2.0]) => {
            times(first, NO_ACTIVATION)
        }
        _ if operator.is(NEG) => times(add_floats(&[], &[-1.0])?, NO_ACTIVATION),
        Some(divisor) if operator.is(DIV) && values.iter().all(|value| value.is_normal()) => {
            let inverses = Vec::from_iter(values.iter().map(|value| value.recip()));
            times(add_floats(&divisor.shape, &inverses)?, operator.option(0))
        }
        // Only FULLY_CONNECTED has a bias, and a scale for each channel.
        Some(Tensor { shape, .. })
            if operator.is(BATCH_MATMUL)
                && shape.len() == 2
                && operator.option::<u8>(ADJOINT_X) == 0 =>
        {
            let weights = match (operator.option::<u8>(ADJOINT_Y), shape[0], shape[1]) {
                (0, rows, columns) => {
                    let transposed =
                        (0..values.len()).map(|at| values[at % rows * columns + at / rows]);
                    add_floats(&[columns, rows], &Vec::from_iter(transposed))?
                }
                _ => inputs[1],
            };
            let keep_num_dims = [(KEEP_NUM_DIMS, Value::scalar(true))].into();
            let product = Operator::new(FULLY_CONNECTED, &[first, weights], output, origin);
            Operator { version: 5, ..product.with_options(FULLY_CONNECTED_OPTIONS, keep_num_dims) }
        }
        _ if operator.is(ADD_N) => return Ok(as_additions(graph, &inputs, output, origin)),
        _ if operator.is(AVERAGE_POOL_2D) => as_mean(graph, operator)?,
        _ if matches!(&operator.code, Code::Custom(name) if name == "Convolution2DTransposeBias") =>
        {
            return as_transpose_conv(graph, operator);
        }
        Some(_) | None => operator,
    };
    Ok(vec![replacement])
}

fn as_additions(
    graph: &mut Graph,
    terms: &[TensorId],
    output: TensorId,
    origin: usize,
) -> Vec<Operator> {
    let mut sum = terms[0];
    let addition = |(place, &term)| {
        let is_last = place == terms.len() - 1;
        let result = if is_last { output } else { graph.add(graph.tensors[output].clone()) };
        Operator::new(ADD, &[mem::replace(&mut sum, result), term], result, origin)
            .with_activation(NO_ACTIVATION)
    };
    terms.iter().enumerate().skip(1).map(addition).collect()
}

/// The average of a whole image spans far less than the image, and only `MEAN` may have its own scale.
fn as_mean(graph: &mut Graph, pool: Operator) -> Result<Operator, Error> {
    let (input, output) = (pool.inputs[0].unwrap_or_default(), pool.outputs[0]);
    let image = &graph.tensors[input];
    let window = POOL_HEIGHT_AND_WIDTH.map(|slot| pool.option::<u32>(slot) as usize);
    let covers_image = image.shape[1..3] == window
        && graph.tensors[output].shape[1..3] == [1, 1]
        && !image.signature.iter().skip(1).any(|&size| size < 0);
    if !covers_image || pool.fused_activation() != NO_ACTIVATION {
        return Ok(pool);
    }
    let axes = graph.add(Tensor::constant("height and width", types::INT32, &[2], &[1, 2])?);
    let keep_dims = [(0, Value::scalar(true))].into();
    Ok(Operator::new(MEAN, &[input, axes], output, pool.origin)
        .with_options(REDUCER_OPTIONS, keep_dims))
}

/// MediaPipe pads otherwise than `SAME` does, so this computes all positions and cuts them to size.
fn as_transpose_conv(graph: &mut Graph, custom: Operator) -> Replacement {
    const VALID: i8 = 1;
    let (mut inputs, output) = (Vec::from_iter(custom.reads()), custom.outputs[0]);
    let Model(body) = graph.excerpt([&custom], &inputs[..1], &[output]).into_model()?;
    let Some(Operation::TransposeConv2d(product)) = body.primitives.first().map(|p| &p.operation)
    else {
        return Ok(vec![custom]);
    };
    let (wanted, mut whole) = (graph.tensors[output].clone(), graph.tensors[output].shape.clone());
    for axis in [1, 2] {
        let [size, taps] = [0, 1].map(|position| graph.tensors[inputs[position]].shape[axis]);
        whole[axis] = (size - 1) * product.stride[axis - 1] + taps;
    }
    let mut add_sizes = |sizes: &[usize]| {
        let sizes = Vec::from_iter(sizes.iter().map(|&size| size as i32));
        Ok::<_, ModelError>(graph.add(Tensor::constant("sizes", types::INT32, &[4], &sizes)?))
    };
    let begin = add_sizes(&[0, product.before[0], product.before[1], 0])?;
    let (size, whole_size) = (add_sizes(&wanted.shape)?, add_sizes(&whole)?);
    inputs.swap(0, 1);
    inputs.insert(0, whole_size);
    let is_cut = whole != wanted.shape;
    let uncut = if is_cut { graph.add(wanted.with_shape(&whole)) } else { output };
    let [height, width] = product.stride.map(|stride| Value::scalar(stride as i32));
    let options = [(0, Value::scalar(VALID)), (1, width), (2, height)].into();
    let convolution = Operator::new(TRANSPOSE_CONV, &inputs, uncut, custom.origin);
    let cut = is_cut.then(|| Operator::new(SLICE, &[uncut, begin, size], output, custom.origin));
    Ok([convolution.with_options(TRANSPOSE_CONV_OPTIONS, options)].into_iter().chain(cut).collect())
}

fn with_own_bias(graph: &mut Graph, mut operator: Operator) -> Replacement {
    let position = operator.data_and_bias_positions().1;
    let is_float_constant = |id: TensorId| {
        let tensor = &graph.tensors[id];
        tensor.is_float() && tensor.data.is_some()
    };
    if operator.kind() == Some(Kind::Product)
        && operator.input(WEIGHTS).is_some_and(is_float_constant)
        && operator.input(position).is_none_or(is_float_constant)
    {
        let output = &graph.tensors[operator.outputs[0]];
        let (name, values) = match operator.input(position) {
            Some(id) => (graph.tensors[id].name.clone(), graph.tensors[id].elements()),
            None => (format!("{}/bias", output.name), vec![0.0_f32; output.channels()]),
        };
        let bias = graph.add(Tensor::constant(&name, types::FLOAT32, &[values.len()], &values)?);
        operator.inputs.resize(position + 1, None);
        operator.inputs[position] = Some(bias);
        if operator.is(TRANSPOSE_CONV) {
            operator.version = operator.version.max(3);
        }
    }
    Ok(vec![operator])
}

/// Empties the subgraphs that composites called in `before`, and that nothing calls in `after`.
/// Removing them would change the numbers of the others.
pub fn empty_unused_bodies(before: &Document, after: &mut Document) {
    let called = |document: &Document| -> HashSet<usize> {
        document
            .graphs
            .iter()
            .flat_map(|graph| &graph.operators)
            .filter_map(composite_body)
            .collect()
    };
    let once_called = called(before);
    // Emptying one body may leave another unused.
    while let Some(&unused) = (once_called.difference(&called(after)))
        .find(|&&index| after.graphs.get(index).is_some_and(|graph| !graph.tensors.is_empty()))
    {
        after.graphs[unused] = Graph::default();
    }
}
