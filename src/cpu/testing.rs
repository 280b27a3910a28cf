//! Runs small models on every instruction set, for the tests of the CPU device.

use hexbridge_kernels::cpu_float::Engine;
use hexbridge_kernels::{AlignedBytes, Isa, Pool};

use super::{KernelError, Preparer};
use crate::error::Error;
use crate::front::builder::ModelBuilder;
use crate::memory::{self, Places, Reader};
use crate::model::{DataType, Element, Model, OperandId, Quantization, Tensor, element_count};
use crate::verify::gap;

pub const F32: Element = Element::plain(DataType::F32);
pub const I32: Element = Element::plain(DataType::I32);
pub const I64: Element = Element::plain(DataType::I64);
pub const U8: Element = quantized(DataType::U8, 1.0 / 32.0, 120);
pub const I8: Element = quantized(DataType::I8, 0.03, -5);
pub const I16: Element = quantized(DataType::I16, 1.0 / 4096.0, -300);

/// The types that arithmetic takes.
pub const REAL_TYPES: [Element; 4] = [F32, U8, I8, I16];

pub const fn quantized(data_type: DataType, scale: f32, zero_point: i32) -> Element {
    Element::quantized(data_type, Quantization::new(scale, zero_point))
}

/// Another quantization for a result, if `element` has one.
pub fn rescaled(element: &Element, factor: f32) -> Option<Quantization> {
    element.quantization().map(|old| Quantization::new(old.scale * factor, old.zero_point - 9))
}

/// The tensor that is nearest to `values`.
pub fn tensor(element: &Element, shape: &[usize], values: &[f64]) -> Tensor {
    let bytes = values.iter().flat_map(|&value| super::movement::element_bytes(element, value));
    Tensor::from_bytes(element.clone().shaped(shape), &bytes.collect::<Vec<_>>()).unwrap()
}

/// Values from `-most` to `most`.
pub fn random(rng: &mut fastrand::Rng, element: &Element, shape: &[usize], most: f64) -> Tensor {
    let values = (0..element_count(shape)).map(|_| (2.0 * rng.f64() - 1.0) * most);
    tensor(element, shape, &values.collect::<Vec<_>>())
}

/// The indexes of every element of `shape`, in order.
pub fn positions(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..element_count(shape)).map(|at| {
        (0..shape.len()).map(|axis| at / element_count(&shape[axis + 1..]) % shape[axis]).collect()
    })
}

/// Gives the value at a position, which broadcasts.
pub fn lookup(tensor: &Tensor) -> impl Fn(&[usize]) -> f64 {
    let (values, shape) = (tensor.values(), tensor.ty().shape());
    move |position| {
        let own = &position[position.len() - shape.len()..];
        values[own.iter().zip(shape).fold(0, |at, (index, size)| at * size + index % size)]
    }
}

/// Asserts that each element is the one nearest to its `expected` value, but for float rounding.
/// The code for NaN is that of the value 0.
#[track_caller]
pub fn assert_nearest(found: &Tensor, expected: impl Fn(&[usize]) -> f64, case: &str) {
    let ty = found.ty();
    for (position, found) in positions(ty.shape()).zip(found.values()) {
        let expected = expected(&position);
        let right = match (ty.quantization(), ty.data_type().codes()) {
            (Some(q), Some(codes)) => {
                let value = if expected.is_nan() { 0.0 } else { expected };
                let saturated = value.clamp(q.value(*codes.start()), q.value(*codes.end()));
                // Single precision has only eight bits more than the widest codes.
                let rounding = if ty.element.is_quant16() { 0.02 } else { 0.001 };
                gap(found, saturated) <= (0.5 + rounding) * f64::from(q.scale)
            }
            _ => is_close(found, expected),
        };
        assert!(right, "{case}, {ty} at {position:?}: {found}, not {expected}");
    }
}

fn is_close(found: f64, expected: f64) -> bool {
    let allowed = if expected.is_finite() { 1e-5 * (1.0 + expected.abs()) } else { 0.0 };
    gap(found, expected) <= allowed
}

/// As [`try_run`], for one result and no fault.
pub fn run<const N: usize>(
    inputs: [&Tensor; N],
    build: impl FnOnce(&mut ModelBuilder, [OperandId; N]) -> Result<OperandId, Error>,
) -> Tensor {
    try_run(inputs, |b, ids| Ok(vec![build(b, ids)?])).unwrap().remove(0)
}

/// Builds a model of `inputs` and runs it. Every instruction set, on one thread and on three, must
/// give the same integers, and floats that differ by rounding at most.
pub fn try_run<const N: usize>(
    inputs: [&Tensor; N],
    build: impl FnOnce(&mut ModelBuilder, [OperandId; N]) -> Result<Vec<OperandId>, Error>,
) -> Result<Vec<Tensor>, KernelError> {
    static THREADS: std::sync::LazyLock<Pool> = std::sync::LazyLock::new(|| Pool::new(3));
    let mut builder = ModelBuilder::new();
    let ids = inputs.map(|input| builder.input("", input.ty().clone()).unwrap());
    let outputs = build(&mut builder, ids).unwrap();
    let model = builder.finish(outputs).unwrap();
    let plain = execute(&model, &inputs, &Engine { isa: Isa::SCALAR, pool: Pool::SINGLE })?;
    for isa in Isa::available() {
        let results = execute(&model, &inputs, &Engine { isa, pool: THREADS.clone() })?;
        for (found, expected) in results.iter().zip(&plain).filter(|(a, b)| a != b) {
            assert_eq!(found.ty().data_type(), DataType::F32, "{isa:?} gives other integers");
            let mut pairs = found.values().into_iter().zip(expected.values());
            assert!(pairs.all(|(a, b)| is_close(a, b)), "{isa:?} gives other floats");
        }
    }
    Ok(plain)
}

fn execute(model: &Model, inputs: &[&Tensor], engine: &Engine) -> Result<Vec<Tensor>, KernelError> {
    let stale = |len| AlignedBytes::copy_of(&vec![0xa5_u8; len]).unwrap();
    let (operands, mut offsets) = (&model.0.operands, vec![0]);
    for id in 0..operands.0.len() {
        offsets.push(offsets[id] + memory::padded_len(operands, OperandId(id as u32)));
    }
    let mut arena = stale(offsets[operands.0.len()]);
    for (port, input) in model.inputs().iter().zip(inputs) {
        let start = offsets[port.operand.index()];
        arena.as_mut()[start..][..port.ty.byte_len()].copy_from_slice(input.as_ref());
    }
    let preparer = Preparer { engine: engine.clone(), ..Preparer::new(operands, &engine.pool) };
    for primitive in &model.0.primitives {
        let kernel = preparer.prepare(primitive)?;
        let (inputs, outputs) = memory::split(
            operands,
            Places { offsets: &offsets, lens: &[] },
            arena.as_mut(),
            &primitive.outputs,
        );
        kernel.run(inputs, outputs, stale(kernel.scratch_len()).as_mut())?;
    }
    let results = Reader::new(operands, &offsets, arena.as_ref());
    let outputs = model.outputs().iter();
    Ok(outputs
        .map(|port| Tensor::from_bytes(port.ty.clone(), results.bytes(port.operand)).unwrap())
        .collect())
}
