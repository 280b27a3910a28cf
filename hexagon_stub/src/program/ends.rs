//! The two ends of a graph: how a caller's tensors get in, and what it is given back.

use hexbridge_graph::nodes::Fact;
use hexbridge_graph::{Range, Rule, Shape, Violation, elements};
use hexbridge_kernels::AlignedBytes;

use super::node::{Memory, ProgramNode, failure};
use super::store::Tensors;
use crate::error::Result;
use crate::nodes::{auto_quantize, dequantize_from};

/// One input of an execution.
#[derive(Clone, Copy)]
pub(crate) struct InputTensor<'a> {
    pub shape: Shape,
    pub data: &'a [u8],
    /// How much of `data` the caller says is valid.
    pub valid_len: usize,
}

/// What the caller of an execution passes.
pub(crate) struct Request<'a> {
    pub input_count: usize,
    pub input: &'a dyn Fn(usize) -> InputTensor<'a>,
    pub output_count: usize,
    /// What an output's buffer holds beforehand. Only flags are read from there.
    pub output_buffer: &'a dyn Fn(usize) -> &'a [u8],
}

/// One result of an execution. Without a shape, the caller is not told its length either.
pub(crate) type Delivery<'a> = (Option<Shape>, &'a [u8]);

/// A result that is not simply a tensor of the graph.
#[derive(Default)]
pub(super) struct Staged {
    shape: Option<Shape>,
    bytes: AlignedBytes,
    len: usize,
}

impl Staged {
    /// Gives it a shape and a length, and returns the bytes to fill.
    pub fn reset(&mut self, shape: Option<Shape>, len: usize) -> Result<&mut [u8]> {
        self.len = 0;
        self.bytes.grow_to(len)?;
        (self.shape, self.len) = (shape, len);
        Ok(self.bytes_mut())
    }

    pub fn set(&mut self, shape: Option<Shape>, data: &[u8]) -> Result<()> {
        self.reset(shape, data.len()).map(|bytes| bytes.copy_from_slice(data))
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }

    pub fn delivery(&self) -> Delivery<'_> {
        (self.shape, &self.bytes[..self.len])
    }
}

impl ProgramNode {
    pub(super) fn ensure(
        &self,
        holds: bool,
        rule: Rule,
        cause: impl FnOnce() -> String,
    ) -> Result<()> {
        if holds { Ok(()) } else { Err(Violation::new(rule, cause()).at(&self.definition).into()) }
    }

    /// Checks the number of tensors that an execution passes for this end.
    pub(super) fn expect_count(&self, passed: usize) -> Result<()> {
        let expected = self.op_node().exchanged();
        self.ensure(passed == expected, Rule::I13, || {
            format!("it has {expected} tensors, but the execution passes {passed}")
        })
    }

    /// Makes room for output `index` of an input node, and returns its `len` bytes. The runtime
    /// copies all that were `passed`.
    fn admit<'a>(
        &self,
        memory: &'a mut Memory,
        index: usize,
        shape: Shape,
        [len, passed]: [usize; 2],
    ) -> Result<&'a mut [u8]> {
        let tensor = self.outputs.start + index;
        let declared = memory.facts[tensor].declared;
        self.ensure(!shape.contains(&0), Rule::I14, || {
            format!("input {index} has the shape {shape:?}")
        })?;
        self.ensure(passed <= declared.capacity(), Rule::I7, || {
            format!("input {index} has {passed} bytes, but {declared} was declared")
        })?;
        self.ensure(len >= elements(shape), Rule::I8, || {
            format!("input {index} has {len} valid bytes, too few for {shape:?}")
        })?;
        let slot = memory.store.slot(tensor);
        slot.grow_to(len)?;
        let fact = Fact::input(declared, shape, len);
        if std::mem::replace(&mut memory.facts[tensor], fact) != fact {
            memory.revision.advance();
        }
        Ok(&mut slot[..len])
    }

    /// Copies a tensor to output `index` of an input node.
    pub(super) fn load(&self, memory: &mut Memory, index: usize, input: InputTensor) -> Result<()> {
        let InputTensor { shape, data, valid_len } = input;
        let len = valid_len.min(data.len());
        self.admit(memory, index, shape, [len, data.len()])
            .map(|slot| slot.copy_from_slice(&data[..len]))
    }

    pub(super) fn load_all(&self, memory: &mut Memory, request: &Request) -> Result<()> {
        match self.op_node().converts() {
            true => {
                (0..request.input_count / 4).try_for_each(|set| self.load_set(memory, set, request))
            }
            false => (0..request.input_count)
                .try_for_each(|index| self.load(memory, index, (request.input)(index))),
        }
    }

    /// The first four bytes of a minimum, a maximum or a flag.
    fn word(&self, bytes: &[u8], what: &str, set: usize) -> Result<[u8; 4]> {
        let word = bytes.first_chunk().copied();
        self.ensure(word.is_some(), Rule::E5, || {
            format!("the {what} of tensor {set} has {} bytes", bytes.len())
        })?;
        Ok(word.unwrap_or_default())
    }

    /// Loads the codes and the range that `QuantizeINPUT_f_to_8` makes of four tensors.
    fn load_set(&self, memory: &mut Memory, set: usize, request: &Request) -> Result<()> {
        let [data, min, max, flag] = [0, 1, 2, 3].map(|part| (request.input)(4 * set + part));
        let has_floats = self.word(flag.data, "flag", set)? != [0; 4];
        let (shape, len, count) = (data.shape, data.data.len(), elements(data.shape));
        self.ensure(len == count.saturating_mul(if has_floats { 4 } else { 1 }), Rule::E5, || {
            format!("tensor {set} is {shape:?}, and has {len} bytes")
        })?;
        let ends = if has_floats {
            // The caller's floats need not be aligned.
            let mut floats = std::mem::take(&mut memory.scratch);
            floats.grow_to(len)?;
            floats[..len].copy_from_slice(data.data);
            let codes = self.admit(memory, 3 * set, shape, [count; 2])?;
            let range = auto_quantize(bytemuck::cast_slice(&floats[..len]), codes);
            memory.scratch = floats;
            let range = range.map_err(|stop| failure(&self.definition, stop))?;
            [range.min, range.max].map(f32::to_le_bytes)
        } else {
            self.load(memory, 3 * set, InputTensor { valid_len: len, ..data })?;
            [self.word(min.data, "minimum", set)?, self.word(max.data, "maximum", set)?]
        };
        (1..).zip(ends).try_for_each(|(part, end)| {
            let end = InputTensor { shape: [1; 4], data: &end, valid_len: 4 };
            self.load(memory, 3 * set + part, end)
        })
    }

    /// Stages the four results that `DequantizeOUTPUT_8tof` makes of each three tensors.
    pub(super) fn convert(
        &self,
        tensors: Tensors,
        request: &Request,
        staged: &mut [Staged],
    ) -> Result<()> {
        for (set, results) in staged.chunks_exact_mut(4).enumerate() {
            let [data, min, max] =
                [0, 1, 2].map(|part| tensors.bytes(3 * set + part).unwrap_or_default());
            let wants_floats =
                self.word((request.output_buffer)(4 * set + 3), "flag", set)? != [0; 4];
            let ends = [self.word(min, "minimum", set)?, self.word(max, "maximum", set)?];
            let range = Range::new(f32::from_le_bytes(ends[0]), f32::from_le_bytes(ends[1]));
            self.ensure(range.step() < 2f32.powi(121), Rule::I18, || {
                format!("tensor {set} has the range {range}")
            })?;
            let shape = tensors.fact(3 * set).shape;
            let count = elements(shape.unwrap_or_default());
            let is_sound = data.len() == count || (data.len() == 4 * count && !wants_floats);
            self.ensure(is_sound, Rule::E5, || {
                format!("tensor {set} has {count} elements in {} bytes", data.len())
            })?;
            if wants_floats {
                let values = results[0].reset(shape, 4 * count)?;
                dequantize_from(range, data, bytemuck::cast_slice_mut(values));
            } else {
                results[0].set(shape, data)?;
            }
            results[1].set(Some([1; 4]), &ends[0])?;
            results[2].set(Some([1; 4]), &ends[1])?;
        }
        Ok(())
    }
}
