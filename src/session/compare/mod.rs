//! Holds a runtime against a reference, one operation at a time.
//!
//! Each step becomes a model of its own. The runtime computes it twice: from the reference's inputs,
//! which shows the step's own error, and from its own earlier results, which adds what it inherits.

mod unroll;

use std::collections::HashMap;
use std::sync::Arc;

use super::{Place, Plan, Session};
use crate::error::Error;
use crate::model::values::stored_numbers;
use crate::model::{
    Body, DataType, Model, OperandId, Operands, OperationId, Port, Primitive, Tensor, TensorType,
    TensorView, limits,
};
use crate::options::Device;
use crate::runtime::Runtime;

/// A float tensor has no step of its own, so this share of its largest magnitude counts as one.
const FLOAT_STEP: f64 = 1e-4;

/// About how many times a run's memory a comparison holds.
const COPIES: u64 = 4;

/// How far results are from the reference's, in steps of their tensor.
///
/// A step is one code or one integer; for floats, a ten-thousandth of the largest magnitude.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The largest.
    pub max: f64,
    /// The mean.
    pub mean: f64,
}

/// What [`Plan::compare`] found for one operation.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Layer {
    /// The operation.
    pub id: OperationId,
    /// Its error when it is fed the reference's inputs.
    pub own: Difference,
    /// The steps that its own error is documented to stay within.
    pub limit: u32,
    /// Its own error together with what it inherits.
    pub accumulated: Difference,
    /// The share of its 8-bit results at an end of their range, unless that end is the value 0.
    pub saturated: f64,
}

impl Layer {
    /// Whether its own error is beyond its limit.
    pub fn is_faulty(&self) -> bool {
        self.own.max > f64::from(self.limit)
    }

    fn severity(&self) -> (bool, f64, u32) {
        (self.is_faulty(), self.own.max, self.limit)
    }
}

/// What [`Plan::compare`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Each operation that is not folded, in the order in which they run.
    pub layers: Vec<Layer>,
    /// Each output, when the model runs whole, with the nodes that a runtime fuses fused.
    pub outputs: Vec<Difference>,
}

impl Comparison {
    /// The first operation whose own error is beyond its limit.
    pub fn first_fault(&self) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.is_faulty())
    }
}

impl Plan {
    /// Runs this plan on `runtime`, operation by operation, and measures each against `reference`,
    /// or against the CPU if there is none.
    pub fn compare(
        &self,
        runtime: &Runtime,
        reference: Option<&Runtime>,
        inputs: &[TensorView],
    ) -> Result<Comparison, Error> {
        let memory = (self.layout.len as u64).saturating_mul(COPIES);
        limits::MEMORY_BYTES.check(memory, || "a comparison".to_owned())?;
        let sides = Sides { plan: self, runtime, reference };
        let right = sides.reference_session(self)?.run(inputs)?;
        let found = self.compile(runtime)?.session().run(inputs)?;
        let outputs = found.into_iter().zip(right).map(|(a, b)| difference(&[a], &[b])).collect();
        Ok(Comparison { layers: sides.layers(inputs)?, outputs })
    }
}

struct Sides<'a> {
    plan: &'a Plan,
    runtime: &'a Runtime,
    reference: Option<&'a Runtime>,
}

/// A tensor as the reference and as the runtime have computed it.
struct Pair {
    right: Tensor,
    found: Tensor,
}

impl Sides<'_> {
    fn reference_session(&self, plan: &Plan) -> Result<Session, Error> {
        let compiled = match self.reference {
            Some(reference) => plan.compile(reference),
            None => self.planned(&plan.model, Device::Cpu)?.compile(self.runtime),
        };
        Ok(compiled?.session())
    }

    fn planned(&self, model: &Model, device: Device) -> Result<Plan, Error> {
        Plan::new(model, self.runtime.target(), &self.plan.options.clone().device(device))
    }

    fn is_offloaded(&self, step: &Primitive) -> bool {
        self.plan.operations()[step.origin.index()].place() == Place::Hexagon
    }

    /// The model in the steps that are measured one by one.
    fn body_in_steps(&self) -> Body {
        let mut body = Body::clone(&self.plan.model.0);
        for step in std::mem::take(&mut body.primitives) {
            if self.is_offloaded(&step) {
                body.primitives.extend(unroll::unroll(&mut body.operands, &step));
            } else {
                body.primitives.push(step);
            }
        }
        body
    }

    fn layers(&self, inputs: &[TensorView]) -> Result<Vec<Layer>, Error> {
        let body = &self.body_in_steps();
        let mut pairs = first_pairs(body, inputs)?;
        let mut last_reader = HashMap::new();
        for (index, step) in body.primitives.iter().enumerate() {
            last_reader.extend(step.operation.inputs().into_iter().map(|input| (input, index)));
        }
        let mut layers: Vec<Layer> = Vec::new();
        for (index, step) in body.primitives.iter().enumerate() {
            let layer = self.layer(body, step, &mut pairs)?;
            for input in step.operation.inputs().iter().filter(|id| last_reader[id] == index) {
                pairs.remove(input);
            }
            // An operation of several steps is as good as its worst, and ends with its last.
            match layers.last_mut().filter(|earlier| earlier.id == layer.id) {
                Some(earlier) if earlier.severity() > layer.severity() => {
                    *earlier = Layer { own: earlier.own, limit: earlier.limit, ..layer };
                }
                Some(earlier) => *earlier = layer,
                None => layers.push(layer),
            }
        }
        Ok(layers)
    }

    /// Measures one step, and adds its results to `pairs`.
    fn layer(
        &self,
        body: &Body,
        step: &Primitive,
        pairs: &mut HashMap<OperandId, Pair>,
    ) -> Result<Layer, Error> {
        let (model, reads) = alone(body, step);
        let device = match self.plan.options.device {
            Device::Auto if self.is_offloaded(step) => Device::Hexagon,
            Device::Auto => Device::Cpu,
            device => device,
        };
        let plan = self.planned(&model, device)?;
        let side = |pick: fn(&Pair) -> &Tensor| -> Vec<_> {
            reads.iter().map(|id| pick(&pairs[id]).view()).collect()
        };
        let right = self.reference_session(&plan)?.run(&side(|pair| &pair.right))?;
        let mut session = plan.compile(self.runtime)?.session();
        let own = difference(&session.run(&side(|pair| &pair.right))?, &right);
        let found = session.run(&side(|pair| &pair.found))?;
        let is_exact =
            |tensor: &Tensor| !is_float(tensor.ty()) && tensor.ty().quantization().is_none();
        let layer = Layer {
            id: step.origin,
            own,
            limit: if right.iter().all(is_exact) { 0 } else { plan.operations()[0].max_error },
            accumulated: difference(&found, &right),
            saturated: saturated(&found[0]),
        };
        let results = right.into_iter().zip(found).map(|(right, found)| Pair { right, found });
        pairs.extend(step.outputs.iter().copied().zip(results));
        Ok(layer)
    }
}

/// The inputs, and the states as a first run has them.
fn first_pairs(body: &Body, inputs: &[TensorView]) -> Result<HashMap<OperandId, Pair>, Error> {
    let mut pairs = HashMap::new();
    let mut add = |id, right: Tensor| pairs.insert(id, Pair { found: right.clone(), right });
    for (port, input) in body.inputs.iter().zip(inputs) {
        add(port.operand, Tensor::from_bytes(port.ty.clone(), input.bytes)?);
    }
    for state in &body.states {
        let mut zeros = Tensor::zeros(body.operands[state.read].ty.clone())?;
        let byte = zeros.ty().zero_byte();
        zeros.as_mut().fill(byte);
        add(state.read, zeros);
    }
    Ok(pairs)
}

/// A model of just `step`, and the operands of `body` that are its inputs.
fn alone(body: &Body, step: &Primitive) -> (Model, Vec<OperandId>) {
    let (mut operands, mut renamed) = (Operands::default(), HashMap::new());
    let (mut single, mut reads) =
        (Primitive { origin: OperationId(0), ..step.clone() }, Vec::new());
    for id in single.operation.inputs_mut().into_iter().chain(&mut single.outputs) {
        *id = *renamed.entry(*id).or_insert_with(|| {
            operands.0.push(body.operands[*id].clone());
            reads.push(*id);
            OperandId(operands.0.len() as u32 - 1)
        });
    }
    reads.truncate(reads.len() - step.outputs.len());
    reads.retain(|&id| body.operands[id].data.is_none());
    let port = |id: &OperandId| {
        let (name, ty) = (body.operands[*id].name.clone(), body.operands[*id].ty.clone());
        Port { operand: renamed[id], name, ty, open_axes: Vec::new() }
    };
    let body = Body {
        inputs: reads.iter().map(port).collect(),
        outputs: step.outputs.iter().map(port).collect(),
        kinds: vec![body.kinds[step.origin.index()].clone()],
        primitives: vec![single],
        operands,
        ..Body::default()
    };
    (Model(Arc::new(body)), reads)
}

fn is_float(ty: &TensorType) -> bool {
    matches!(ty.data_type(), DataType::F32 | DataType::F16)
}

/// Converted in pieces, since a whole tensor would take up to eight times its memory.
fn numbers(tensor: &Tensor) -> impl Iterator<Item = f64> {
    tensor.as_ref().chunks(1 << 12).flat_map(|piece| stored_numbers(tensor.ty().data_type(), piece))
}

fn difference(found: &[Tensor], right: &[Tensor]) -> Difference {
    let (mut max, mut sum, mut count) = (0.0_f64, 0.0, 0);
    for (found, right) in found.iter().zip(right) {
        let magnitudes = numbers(right).filter(|value| value.is_finite()).map(f64::abs);
        let step = match is_float(right.ty()) {
            true => FLOAT_STEP * magnitudes.fold(f32::MIN_POSITIVE.into(), f64::max),
            false => 1.0,
        };
        count += right.ty().element_count();
        for (a, b) in numbers(found).zip(numbers(right)) {
            let gap = match (a - b).abs() / step {
                _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
                gap if gap.is_nan() => f64::INFINITY,
                gap => gap,
            };
            (max, sum) = (max.max(gap), sum + gap);
        }
    }
    Difference { max, mean: sum / count.max(1) as f64 }
}

fn saturated(tensor: &Tensor) -> f64 {
    let ty = tensor.ty();
    if !ty.element.is_quant8() {
        return 0.0;
    }
    let ends = if ty.data_type() == DataType::I8 { [0x80, 0x7f] } else { [0, 0xff] };
    let is_saturated = |byte: &&u8| ends.contains(byte) && **byte != ty.zero_byte();
    tensor.as_ref().iter().filter(is_saturated).count() as f64 / ty.element_count().max(1) as f64
}
