//! Gives a primitive with tiny or huge scales others, under which it computes the same codes.
//!
//! A result depends on the ratios of the scales, and the ranges that nodes are given are constants, so
//! no neighbour notices. A ratio beyond which an input saturates the result, or no longer shows in
//! it, is brought to that point.

use super::fragment::Definition;
use super::quantized::{Coding, STEPS};
use super::{Context, Fragment, Lowered};
use crate::model::operation::{Reduction, Unary};
use crate::model::{
    Activation, BinaryFunction, DataType, Encoding, OperandId, Operands, Operation, Primitive,
    TensorType, UnaryFunction,
};

/// The step of a recoded result. It leaves the inputs room on both sides.
const OUTPUT_STEP: f64 = 64.0;
/// The most output steps by which raising an input's step may move a result.
const MOST_DRIFT: f64 = 1.0 / 64.0;
/// From this gain on, every code but zero saturates.
const SATURATING_GAIN: f64 = 512.0;

/// A primitive on operands of its own, which are numbered as its inputs and then its result.
pub(super) struct Recoded {
    operands: Operands,
    primitive: Primitive,
    /// What each operand stands for.
    originals: Vec<OperandId>,
}

/// `None` unless the type has 8-bit codes.
pub(super) fn largest_step(ty: &TensorType) -> Option<f32> {
    let is_8_bit = matches!(ty.data_type(), DataType::U8 | DataType::I8);
    match &ty.element.encoding {
        Encoding::PerTensor(quantization) if is_8_bit => Some(quantization.scale),
        Encoding::PerChannel { scales, .. } if is_8_bit => scales.iter().copied().reduce(f32::max),
        Encoding::Plain | Encoding::PerTensor(_) | Encoding::PerChannel { .. } => None,
    }
}

impl Recoded {
    /// `None` if the DSP takes the scales as they are, or if the operation has no others.
    pub fn new(operands: &Operands, primitive: &Primitive) -> Option<Self> {
        let originals = [primitive.operation.inputs(), primitive.outputs.clone()].concat();
        let mut steps = originals.iter().filter_map(|&id| largest_step(&operands[id].ty));
        if steps.all(|step| STEPS.contains(&step)) {
            return None;
        }
        let (mut primitive, mut own) = (primitive.clone(), Operands::default());
        for id in primitive.operation.inputs_mut().into_iter().chain(&mut primitive.outputs) {
            *id = own.push(operands[*id].clone());
        }
        let mut scales = Scales { operands: &mut own, result: primitive.outputs[0] };
        scales.recode(&mut primitive.operation)?;
        Some(Self { operands: own, primitive, originals })
    }

    /// The fragments that `lower` makes of it, in terms of the model's operands.
    pub fn lower(
        &self,
        context: &mut Context,
        lower: impl FnOnce(&Operands, &Primitive, &mut Context) -> Lowered<Vec<Fragment>>,
    ) -> Lowered<Vec<Fragment>> {
        let renumbered = context.supply.renumbered(&self.originals);
        let supply = std::mem::replace(&mut context.supply, renumbered);
        let lowered = lower(&self.operands, &self.primitive, context);
        context.supply = supply;
        let (mut fragments, restore) =
            (lowered?, |id: &mut OperandId| *id = self.originals[id.index()]);
        for fragment in &mut fragments {
            fragment.inputs.iter_mut().for_each(|(id, _)| restore(id));
            for (id, definition) in &mut fragment.outputs {
                restore(id);
                if let Definition::Alias(source) = definition {
                    restore(source);
                }
            }
        }
        Ok(fragments)
    }
}

/// The operands of one primitive, whose scales are being changed.
struct Scales<'a> {
    operands: &'a mut Operands,
    result: OperandId,
}

/// How the stored numbers of an input make up a result that is proportional to its scale.
#[derive(Clone, Copy)]
struct Terms {
    /// The most that are added up.
    summed: f64,
    /// The most that are averaged.
    averaged: f64,
}

impl Terms {
    const ONE: Self = Self { summed: 1.0, averaged: 1.0 };

    fn averaged(count: f64) -> Self {
        Self { averaged: count, ..Self::ONE }
    }
}

impl Scales<'_> {
    fn recode(&mut self, operation: &mut Operation) -> Option<()> {
        let count = |id| self.operands[id].ty.element_count() as f64;
        let mut no_activation = Activation::None;
        #[expect(clippy::wildcard_enum_match_arm, reason = "what keeps its scales may be declined")]
        match operation {
            Operation::Conv2d(op) => self.product(op.input, op.filter, &mut op.activation),
            Operation::DepthwiseConv2d(op) => self.product(op.input, op.filter, &mut op.activation),
            Operation::TransposeConv2d(op) => self.product(op.input, op.filter, &mut op.activation),
            Operation::FullyConnected(op) => self.product(op.input, op.weights, &mut op.activation),
            Operation::MatMul(op) => self.product(op.left, op.right, &mut no_activation),
            Operation::Binary(op) => self.binary(op.function, [op.a, op.b], &mut op.activation),
            Operation::Concat(op) => self.proportional(&op.inputs, Terms::ONE, &mut no_activation),
            Operation::Convert(op) => {
                self.proportional(&[op.input], Terms::ONE, &mut no_activation)
            }
            Operation::Unary(Unary { input, function: UnaryFunction::Clamp(activation) }) => {
                self.proportional(&[*input], Terms::ONE, activation)
            }
            Operation::Unary(Unary {
                input,
                function: UnaryFunction::Abs | UnaryFunction::Neg,
            }) => self.proportional(&[*input], Terms::ONE, &mut no_activation),
            Operation::Pool(op) => {
                self.proportional(&[op.input], Terms::averaged(count(op.input)), &mut op.activation)
            }
            Operation::Resize(op) => {
                self.proportional(&[op.input], Terms::averaged(f64::INFINITY), &mut no_activation)
            }
            Operation::Reduce(op) => {
                let count = count(op.input) / count(self.result);
                let terms = match op.reduction {
                    Reduction::Sum => Terms { summed: count, ..Terms::ONE },
                    Reduction::Mean => Terms::averaged(count),
                    Reduction::Max | Reduction::Min => Terms::ONE,
                    Reduction::Product => return None,
                };
                self.proportional(&[op.input], terms, &mut no_activation)
            }
            Operation::Softmax(op) => {
                let beta = f64::from(op.beta) * self.step(op.input)?;
                op.beta = beta.min(f32::MAX.into()) as f32;
                self.set_step(op.input, 1.0)
            }
            Operation::Arg(op) => self.set_step(op.input, 1.0),
            _ => None,
        }
    }

    /// `None` unless the operand has 8-bit codes with one scale.
    fn step(&self, id: OperandId) -> Option<f64> {
        let element = &self.operands[id].ty.element;
        element.quantization().filter(|_| element.is_quant8()).map(|coding| coding.scale.into())
    }

    fn set_step(&mut self, id: OperandId, step: f64) -> Option<()> {
        self.step(id)?;
        self.map_steps(id, |_| step);
        Some(())
    }

    fn map_steps(&mut self, id: OperandId, new: impl Fn(f64) -> f64) {
        let new = |step: f32| new(step.into()) as f32;
        match &mut self.operands.0[id.index()].ty.element.encoding {
            Encoding::PerTensor(quantization) => quantization.scale = new(quantization.scale),
            Encoding::PerChannel { scales, .. } => {
                *scales = scales.iter().copied().map(new).collect()
            }
            Encoding::Plain => {}
        }
    }

    /// Gives the result another step, under which `activation` lets the same codes through. Returns
    /// the old step and the new one.
    fn recode_result(&mut self, activation: &mut Activation) -> Option<[f64; 2]> {
        let (old, coding) = (self.step(self.result)?, Coding::of(&self.operands[self.result].ty));
        let same = |free: &Activation| coding.bounds(*free) == coding.bounds(*activation);
        let new = match [Activation::None, Activation::Relu].into_iter().find(same) {
            Some(free) => {
                *activation = free;
                OUTPUT_STEP
            }
            // From this step on, 6 has the code of 0.
            None => old.min(OUTPUT_STEP),
        };
        self.set_step(self.result, new)?;
        Some([old, new])
    }

    /// As [`Self::set_step`], but raises a step that is too small if that does no harm. One unit of
    /// the operand's values moves a result by up to `influence` steps.
    fn set_or_raise_step(&mut self, id: OperandId, step: f64, influence: f64) -> Option<()> {
        let (least, operand) = (f64::from(*STEPS.start()), &mut self.operands.0[id.index()]);
        let codes_off = if operand.data.is_some() { 0.5 } else { 255.0 };
        if step >= least || codes_off * least * influence > MOST_DRIFT {
            return self.set_step(id, step);
        }
        if let Some(bytes) = &mut operand.data {
            let (zero, is_signed) =
                (operand.ty.zero_point(), operand.ty.data_type() == DataType::I8);
            let coarser = |&byte: &u8| {
                let code = if is_signed { i32::from(byte as i8) } else { byte.into() };
                (zero + (f64::from(code - zero) * step / least).round() as i32) as u8
            };
            *bytes = bytes.iter().map(coarser).collect();
        }
        self.set_step(id, least)
    }

    fn product(
        &mut self,
        input: OperandId,
        weights: OperandId,
        activation: &mut Activation,
    ) -> Option<()> {
        let (step, [old, new]) = (self.step(input)?, self.recode_result(activation)?);
        // Below this multiplier no sum of 32 bits shows.
        let multiplier =
            |weights: f64| (step * weights / old).clamp(2f64.powi(-42), SATURATING_GAIN);
        self.map_steps(weights, |weights| multiplier(weights) * new);
        self.set_step(input, 1.0)
    }

    /// For a result of which each element comes from one of `inputs`, and grows with its scale.
    fn proportional(
        &mut self,
        inputs: &[OperandId],
        terms: Terms,
        activation: &mut Activation,
    ) -> Option<()> {
        let [old, new] = self.recode_result(activation)?;
        inputs.iter().try_for_each(|&id| {
            let gain = (self.step(id)? / old).min(SATURATING_GAIN * terms.averaged);
            self.set_or_raise_step(id, gain * new, terms.summed / new)
        })
    }

    fn binary(
        &mut self,
        function: BinaryFunction,
        ids: [OperandId; 2],
        activation: &mut Activation,
    ) -> Option<()> {
        let (a, b, [old, new]) =
            (self.step(ids[0])?, self.step(ids[1])?, self.recode_result(activation)?);
        let gain = |step: f64, other: f64| (step / old).min(SATURATING_GAIN * (1.0 + other / old));
        // Each operand's step, with its influence.
        #[expect(clippy::wildcard_enum_match_arm, reason = "what keeps its scales may be declined")]
        let steps = match function {
            BinaryFunction::Add | BinaryFunction::Sub => {
                [gain(a, b), gain(b, a)].map(|gain| (gain * new, 1.0 / new))
            }
            BinaryFunction::Maximum | BinaryFunction::Minimum => {
                [a, b].map(|step| (gain(step, 0.0) * new, 1.0 / new))
            }
            BinaryFunction::Mul => {
                let gain = (a * b / old).clamp(2f64.powi(-24), SATURATING_GAIN);
                [((gain * new).sqrt(), f64::INFINITY); 2]
            }
            BinaryFunction::Div => {
                let gain = (a / b / old).clamp(2f64.powi(-17), 255.0 * SATURATING_GAIN);
                [0.5, -0.5].map(|power| ((gain * new).powf(power), f64::INFINITY))
            }
            BinaryFunction::SquaredDifference => {
                [a, b].map(|step| (step * (new / old).sqrt(), 2.0 * (256.0 / new).sqrt()))
            }
            BinaryFunction::Prelu => {
                [(a / old * new, (255.0 * b).max(1.0) / new), (b, 255.0 * a / old)]
            }
            _ => return None,
        };
        let mut recoded = ids.into_iter().zip(steps);
        recoded.try_for_each(|(id, (step, influence))| self.set_or_raise_step(id, step, influence))
    }
}
