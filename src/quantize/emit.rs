//! Builds the int8 graph, with a conversion wherever an 8-bit operator meets a float one.

use std::collections::HashMap;

use super::bounds::useful_bounds;
use super::file::Builtin::{self, *};
use super::file::{Graph, Operator, Tensor, TensorId, types};
use super::fit::AllWeights;
use super::network::Network;
use super::operators::{Kind, Row, WEIGHTS};
use super::ranges::{Codings, coding_of_constant};
use super::simplify::KEEP_NUM_DIMS;
use super::survey::Survey;
use super::{Io, lstm};
use crate::model::{ModelError, Quantization};

/// The origin of a conversion, which no operator of the original file stands behind.
const NO_ORIGIN: usize = usize::MAX;

/// All that turns a float network into an int8 graph.
pub struct Recipe {
    /// With equalized weights.
    pub network: Network,
    pub codings: Codings,
    pub weights: AllWeights,
}

pub struct Emitted {
    pub graph: Graph,
    /// Where the codes of each float tensor are, if it has any.
    pub coded: HashMap<TensorId, TensorId>,
    /// Where each tensor is in its own type, if that is still needed.
    pub uncoded: HashMap<TensorId, TensorId>,
}

struct Emitter<'a> {
    recipe: &'a Recipe,
    survey: &'a Survey,
    bounds: Vec<[f32; 2]>,
    new: Emitted,
}

impl Recipe {
    pub fn emit(&self, survey: &Survey, io: Io) -> Result<Emitted, ModelError> {
        let old = &self.network.graph;
        let graph = Graph { name: old.name.clone(), ..Graph::default() };
        let new = Emitted { graph, coded: HashMap::new(), uncoded: HashMap::new() };
        let mut emitter =
            Emitter { recipe: self, survey, bounds: useful_bounds(&self.network, survey), new };
        emitter.new.graph.inputs = old.inputs.iter().map(|&id| emitter.input(id, io)).collect();
        for (operator, reason) in old.operators.iter().zip(&self.network.reasons) {
            match reason {
                Some(_) => emitter.copy(operator),
                None => emitter.quantize(operator)?,
            }
        }
        emitter.new.graph.outputs = old.outputs.iter().map(|&id| emitter.output(id, io)).collect();
        let mut new = emitter.new;
        // Of a tensor's forms, the one that users see has its name.
        let ports = Vec::from_iter(new.graph.inputs.iter().chain(&new.graph.outputs).copied());
        for (id, &coded) in &new.coded {
            let plain = new.uncoded.get(id).copied();
            let is_port = old.inputs.contains(id) || old.outputs.contains(id);
            if !ports.contains(&coded) && (plain.is_some() || is_port) {
                new.graph.tensors[coded].name.push_str("_int8");
            }
            if let Some(plain) = plain.filter(|plain| is_port && !ports.contains(plain)) {
                new.graph.tensors[plain].name.push_str("_float");
            }
        }
        Ok(new)
    }
}

impl Emitter<'_> {
    fn old(&self, id: TensorId) -> &Tensor {
        &self.recipe.network.graph.tensors[id]
    }

    fn add_like(&mut self, id: TensorId, type_code: i8, coding: Quantization) -> TensorId {
        let tensor = Tensor { folded: None, is_variable: false, ..self.old(id).clone() };
        self.new.graph.add(tensor.with_coding(type_code, coding))
    }

    fn add_coded(&mut self, id: TensorId) -> TensorId {
        let coded = self.add_like(id, types::INT8, self.recipe.codings[&id]);
        self.new.coded.insert(id, coded);
        coded
    }

    fn add_unsigned(&mut self, id: TensorId) -> TensorId {
        let Quantization { scale, zero_point } = self.recipe.codings[&id];
        self.add_like(id, types::UINT8, Quantization::new(scale, zero_point + 128))
    }

    fn convert(&mut self, code: Builtin, from: TensorId, to: TensorId) -> TensorId {
        let version = if code == DEQUANTIZE { 2 } else { 1 };
        self.new
            .graph
            .operators
            .push(Operator { version, ..Operator::new(code, &[from], to, NO_ORIGIN) });
        to
    }

    /// A tensor in its own type, dequantized if only its codes exist.
    fn uncoded(&mut self, id: TensorId) -> TensorId {
        if let Some(&known) = self.new.uncoded.get(&id) {
            return known;
        }
        let copy = self.new.graph.add(self.old(id).clone());
        self.new.uncoded.insert(id, copy);
        self.new.coded.get(&id).copied().map_or(copy, |coded| self.convert(DEQUANTIZE, coded, copy))
    }

    /// An activation as int8.
    fn coded(&mut self, id: TensorId) -> TensorId {
        self.new.coded.get(&id).copied().unwrap_or_else(|| {
            let (float, coded) = (self.uncoded(id), self.add_coded(id));
            self.convert(QUANTIZE, float, coded)
        })
    }

    fn input(&mut self, id: TensorId, io: Io) -> TensorId {
        match if self.old(id).is_activation() { io } else { Io::Float } {
            Io::Float => self.uncoded(id),
            Io::Int8 => self.add_coded(id),
            Io::Uint8 => {
                let (unsigned, coded) = (self.add_unsigned(id), self.add_coded(id));
                self.convert(QUANTIZE, unsigned, coded);
                unsigned
            }
        }
    }

    fn output(&mut self, id: TensorId, io: Io) -> TensorId {
        match if self.old(id).is_activation() { io } else { Io::Float } {
            Io::Float => self.uncoded(id),
            Io::Int8 => self.coded(id),
            Io::Uint8 => {
                let (coded, unsigned) = (self.coded(id), self.add_unsigned(id));
                self.convert(QUANTIZE, coded, unsigned)
            }
        }
    }

    fn copy(&mut self, operator: &Operator) {
        let mut operator = operator.clone();
        operator.renumber(|id| self.uncoded(id));
        self.new.graph.operators.push(operator);
    }

    fn quantize(&mut self, old: &Operator) -> Result<(), ModelError> {
        let mut new = old.clone();
        new.version = Row::of(old).map_or(old.version, |row| row.version.max(int8_version(old)));
        let mut replaced = self.replace_constants(old, &mut new)?.into_iter();
        for input in &mut new.inputs {
            *input = match (replaced.next().flatten(), *input) {
                (Some(tensor), _) => Some(self.new.graph.add(tensor)),
                (None, Some(id)) if self.old(id).is_activation() => Some(self.coded(id)),
                (None, id) => id.map(|id| self.uncoded(id)),
            };
        }
        for id in &mut new.outputs {
            *id = if self.old(*id).is_float() { self.add_coded(*id) } else { self.uncoded(*id) };
        }
        let wanted = new.outputs[0];
        match old.kind() {
            Some(Kind::Fixed(coding)) if coding != self.recipe.codings[&old.outputs[0]] => {
                let fixed = self.add_like(old.outputs[0], types::INT8, coding);
                self.new.graph.tensors[fixed].name.push_str("_fixed");
                self.new.graph.operators.push(Operator { outputs: vec![fixed], ..new });
                self.convert(QUANTIZE, fixed, wanted);
            }
            Some(_) | None => self.new.graph.operators.push(new),
        }
        Ok(())
    }

    /// For each input of `old`, the tensor that takes the place of a float constant or of a state.
    fn replace_constants(
        &mut self,
        old: &Operator,
        new: &mut Operator,
    ) -> Result<Vec<Option<Tensor>>, ModelError> {
        let (Recipe { network, codings, weights }, output) = (self.recipe, old.outputs[0]);
        let mut replaced = vec![None; old.inputs.len()];
        if let Some([data, float_weights, float_bias]) = old.product_inputs() {
            let (fitted, axis) = (&weights[&output], if old.is(DEPTHWISE_CONV_2D) { 3 } else { 0 });
            let mut codes =
                self.old(float_weights).clone().with_scales(types::INT8, &fitted.scales, 0, axis);
            codes.set_data(&fitted.codes)?;
            let scales =
                Vec::from_iter(fitted.scales.iter().map(|scale| scale * codings[&data].scale));
            let mut bias = self.old(float_bias).clone().with_scales(types::INT32, &scales, 0, 0);
            let bias_codes =
                fitted.bias.iter().zip(&scales).map(|(bias, scale)| (bias / scale).round() as i32);
            bias.set_data(&Vec::from_iter(bias_codes))?;
            (replaced[WEIGHTS], replaced[old.data_and_bias_positions().1]) =
                (Some(codes), Some(bias));
        } else if let (Some(Kind::Lstm), Some(data), Some(cells)) =
            (old.kind(), old.input(0), old.input(lstm::CELL_STATE))
        {
            let (inputs, intermediates) = lstm::tensors(
                &network.graph,
                old,
                [codings[&data], codings[&output]],
                self.survey.extremes(cells),
            )?;
            replaced.splice(1.., inputs);
            new.intermediates =
                intermediates.into_iter().map(|tensor| self.new.graph.add(tensor)).collect();
        } else {
            for (slot, &id) in replaced.iter_mut().zip(&old.inputs) {
                let Some(id) =
                    id.filter(|&id| self.old(id).is_float() && self.old(id).data.is_some())
                else {
                    continue;
                };
                let values = self.old(id).elements::<f32>();
                let coding = if old.kind() == Some(Kind::Moves) {
                    codings[&output]
                } else {
                    coding_of_constant(self.old(id), self.bounds[id])
                };
                let codes =
                    values.iter().map(|&value| coding.code(value.into()).clamp(-128, 127) as i8);
                slot.insert(self.old(id).clone().with_coding(types::INT8, coding))
                    .set_data(&Vec::from_iter(codes))?;
            }
        }
        Ok(replaced)
    }
}

/// The version that an operator's options and shapes need. That of a float file with 8-bit weights
/// says nothing about them.
fn int8_version(operator: &Operator) -> i32 {
    match operator.version {
        _ if operator.is(FULLY_CONNECTED) => {
            5 * i32::from(operator.option::<u8>(KEEP_NUM_DIMS) != 0)
        }
        6 if operator.is(CONV_2D) => 6,
        version if operator.is(TRANSPOSE_CONV) || !operator.has_weights() => version,
        _ => 1,
    }
}
