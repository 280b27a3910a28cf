//! Turns a subgraph's tensors into operands, each when it is first needed.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use bytes::Bytes;
use hexbridge_kernels::{AlignedBytes, ensure_room};

use super::sparse;
use super::subgraph::{HANDLES, Operator, Subgraph, Tensor};
use crate::bind::Binder;
use crate::model::operation::Cast;
use crate::model::{
    Constants, DataType, Element, ModelError, OperandId, Quantization, TensorType, limits,
};

impl Tensor {
    /// Names the tensor in a message.
    pub(super) fn label(&self, index: usize) -> String {
        match self.name.as_str() {
            "" => format!("tensor {index}"),
            name => format!("tensor {index} ({name:?})"),
        }
    }

    pub(super) fn is_handle(&self) -> bool {
        self.data_type.as_ref().is_err_and(|lack| lack == HANDLES)
    }

    /// The axes whose stored size is only a placeholder.
    pub(super) fn open_axes(&self) -> Vec<usize> {
        (0..self.shape.len()).filter(|&axis| self.signature.get(axis) == Some(&-1)).collect()
    }
}

pub(super) struct Tensors<'a> {
    subgraph: &'a Subgraph,
    /// What each tensor holds at this point of a run.
    operands: Vec<Option<OperandId>>,
    /// What each variable holds when a run starts.
    states: HashMap<usize, OperandId>,
    /// The float form of dynamic-range weights, which operators may share.
    dequantized: HashMap<OperandId, OperandId>,
    /// The tensors that a `QUANTIZE` or a `DEQUANTIZE` reads or writes.
    converted: HashSet<i32>,
    expanded: Rc<RefCell<Expanded>>,
    /// Whether variable tensors are states of the body that is being bound. If the subgraph is only
    /// a part of that, they start from zero in each call.
    owns_body: bool,
}

/// The dense form of the sparse and packed constants of all subgraphs.
#[derive(Default)]
struct Expanded {
    constants: Constants,
    bytes: u64,
}

impl<'a> Tensors<'a> {
    /// Every index that the methods are given must be in range.
    pub fn new(subgraph: &'a Subgraph) -> Self {
        let conversions = subgraph.operators.iter().filter(|operator| operator.converts());
        let converted =
            conversions.flat_map(|operator| operator.inputs.iter().chain(&operator.outputs));
        Self {
            subgraph,
            converted: converted.copied().collect(),
            operands: vec![None; subgraph.tensors.len()],
            states: HashMap::new(),
            dequantized: HashMap::new(),
            expanded: Rc::default(),
            owns_body: true,
        }
    }

    /// The tensors of a subgraph that this one calls.
    pub fn of_called(&self, subgraph: &'a Subgraph, owns_body: bool) -> Self {
        Self { expanded: Rc::clone(&self.expanded), owns_body, ..Self::new(subgraph) }
    }

    pub fn label(&self, index: usize) -> String {
        self.subgraph.tensors[index].label(index)
    }

    fn malformed(&self, index: usize, reason: &str) -> ModelError {
        ModelError::Malformed(format!("{} {reason}", self.label(index)))
    }

    /// The type that the subgraph declares.
    pub fn ty(&self, index: usize) -> Result<TensorType, ModelError> {
        let tensor = &self.subgraph.tensors[index];
        limits::RANK.check(tensor.shape.len() as u64, || self.label(index))?;
        tensor
            .ty(self.converted.contains(&(index as i32)))
            .map_err(|reason| self.malformed(index, &reason))
    }

    /// Makes a tensor the model's next input, with `shape` in place of its own.
    pub fn input(
        &mut self,
        binder: &mut Binder,
        index: usize,
        shape: Option<&[usize]>,
    ) -> Result<(), ModelError> {
        if self.operands[index].is_some() {
            return Err(self.malformed(index, "is listed twice among the model's inputs"));
        }
        let (tensor, mut ty) = (&self.subgraph.tensors[index], self.ty(index)?);
        ty.shape = shape.map_or(ty.shape, <[usize]>::to_vec);
        let port = binder.input_port(&tensor.name, ty.clone())?;
        (port.open_axes, port.normalization) = (tensor.open_axes(), tensor.normalization.clone());
        self.operands[index] = Some(port.operand);
        Ok(())
    }

    /// Makes `operand` what an input of a called subgraph holds.
    pub fn give(
        &mut self,
        binder: &mut Binder,
        index: usize,
        operand: OperandId,
    ) -> Result<(), ModelError> {
        // With no operator to read them, codes are only passed on and need no cast.
        if self.subgraph.operators.is_empty() {
            self.operands[index] = Some(operand);
            return Ok(());
        }
        self.write(binder, index, operand)
    }

    /// What an output of the subgraph holds at its end.
    pub fn output(&mut self, binder: &mut Binder, index: usize) -> Result<OperandId, ModelError> {
        let missing = |this: &Self| format!("the model's output {}", this.missing(index));
        let operand =
            self.read(binder, index)?.ok_or_else(|| ModelError::Malformed(missing(self)))?;
        // It may have been passed to a subgraph or a variable since, and named there.
        binder.rename(operand, &self.subgraph.tensors[index].name);
        Ok(operand)
    }

    /// What a tensor holds, or `None` if nothing has given it a value.
    pub fn read(
        &mut self,
        binder: &mut Binder,
        index: usize,
    ) -> Result<Option<OperandId>, ModelError> {
        let tensor = &self.subgraph.tensors[index];
        if self.operands[index].is_none() {
            if tensor.is_variable {
                if tensor.data.is_some() {
                    return Err(self.malformed(index, "is a variable with data; expected none"));
                }
                let (name, ty) = (&tensor.name, self.ty(index)?);
                let state =
                    if self.owns_body { binder.state(name, ty) } else { binder.zeros(name, ty) }?;
                self.states.insert(index, state);
                self.operands[index] = Some(state);
            } else if tensor.data.is_some()
                || tensor.sparsity.is_some()
                || tensor.shape.contains(&0)
            {
                self.operands[index] = Some(self.constant(binder, index)?);
            }
        }
        Ok(self.operands[index])
    }

    fn constant(&mut self, binder: &mut Binder, index: usize) -> Result<OperandId, ModelError> {
        let (tensor, ty) = (&self.subgraph.tensors[index], self.ty(index)?);
        limits::check_tensor(&tensor.name, &ty)?;
        let mut data = tensor.data.clone().unwrap_or_default();
        if tensor.sparsity.is_some() || tensor.packing.is_some() {
            let mut expanded = self.expanded.borrow_mut();
            expanded.bytes += ty.byte_len() as u64;
            limits::MEMORY_BYTES
                .check(expanded.bytes, || "expanding the sparse and packed constants".to_owned())?;
            let mut dense = AlignedBytes::zeroed(ty.byte_len())?;
            let malformed = |reason: String| self.malformed(index, &reason);
            if let Some(sparsity) = &tensor.sparsity {
                ensure_room(sparse::working_bytes(&ty, sparsity, &data))?;
                sparse::expand(&ty, sparsity, &data, &mut dense).map_err(malformed)?;
            } else if let Some(packing) = tensor.packing {
                packing.unpack(&data, &mut dense).map_err(malformed)?;
            }
            data = expanded.constants.share(Bytes::from_owner(dense))?;
        }
        // LiteRT takes a buffer that is longer than its tensor.
        data.truncate(ty.byte_len());
        binder.constant(&tensor.name, ty, data).map_err(|error| {
            if let ModelError::Tensor { reason, .. } = &error {
                return self.malformed(index, reason);
            }
            error
        })
    }

    /// Makes `operand` what the current operator writes to a tensor.
    pub fn write(
        &mut self,
        binder: &mut Binder,
        index: usize,
        mut operand: OperandId,
    ) -> Result<(), ModelError> {
        let tensor = &self.subgraph.tensors[index];
        if self.operands[index].is_some() || tensor.data.is_some() || tensor.is_variable {
            let label = self.label(index);
            return Err(binder.invalid(format!("it writes {label}, which already has a value")));
        }
        let (declared, found) = (self.ty(index)?.element, binder.element(operand));
        if declared.data_type != found.data_type {
            let (label, declared) = (self.label(index), declared.data_type);
            return Err(binder.invalid(format!("{label} is {declared}; expected {found}")));
        }
        // LiteRT's operators that move data copy the codes, whatever the output's scale.
        if declared != found {
            operand = binder.add(Cast::saturating(operand), declared)?;
        }
        binder.rename(operand, &tensor.name);
        self.operands[index] = Some(operand);
        Ok(())
    }

    /// Makes `operand` what a variable that has been read holds from now on.
    pub fn update(
        &mut self,
        binder: &mut Binder,
        index: usize,
        operand: OperandId,
    ) -> Result<(), ModelError> {
        let before = self.operands[index].replace(operand);
        // The delegate leaves a state in LiteRT's tensor, by making that an input and an output.
        let is_passed_through = self.subgraph.tensors[index].is_variable
            && self.subgraph.outputs.contains(&(index as i32));
        match (self.states.get(&index), before) {
            (Some(&state), _) if self.owns_body => binder.keep_state(state, operand),
            (Some(&state), _) => binder.check_state(state, operand),
            (None, Some(before)) if is_passed_through => binder.check_state(before, operand),
            (None, _) => {
                Err(binder.invalid(format!("its state, {}, is no variable", self.label(index))))
            }
        }
    }

    /// The float form of the 8-bit weights of a dynamic-range operator.
    pub fn dequantize(
        &mut self,
        binder: &mut Binder,
        weights: OperandId,
    ) -> Result<OperandId, ModelError> {
        if let Some(&float) = self.dequantized.get(&weights) {
            return Ok(float);
        }
        let (operand, mut input) = (binder.operand(weights), weights);
        // Old converters labelled such weights uint8; LiteRT reads them as symmetric int8.
        if let (DataType::U8, Some(quantization), Some(data)) =
            (operand.ty.data_type(), operand.ty.quantization(), operand.data.clone())
        {
            let ty = TensorType::i8(operand.shape(), Quantization::new(quantization.scale, 0));
            input = binder.constant("", ty, data)?;
        }
        let float = binder.convert(input, Element::plain(DataType::F32))?;
        self.dequantized.insert(weights, float);
        Ok(float)
    }

    /// Says why a tensor that is read has no value.
    pub fn missing(&self, index: usize) -> String {
        let writes = |operator: &Operator| operator.outputs.contains(&(index as i32));
        let label = self.label(index);
        match self.subgraph.operators.iter().position(writes) {
            _ if self.subgraph.tensors[index].is_handle() => {
                format!("{label} is a handle; expected a value")
            }
            Some(writer) => format!(
                "{label} is read before operation {writer} writes it: the operators form a cycle or are out of order"
            ),
            None => format!("{label} has no data, is no input, and no operator writes it"),
        }
    }
}
