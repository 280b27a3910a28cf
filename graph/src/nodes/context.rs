//! One node with its operands, as a family sees it.

use bytemuck::Pod;

use super::{FULL_MARGIN, Fact, Layout, NodeResult, Stop, Values};
use crate::build::Build;
use crate::node::{OpNode, Output, Padding, Shape, elements};
use crate::range::Range;
use crate::require;
use crate::rule::Rule;
use crate::violation::Violation;

/// The inputs of one node, by index.
pub trait Operands {
    fn fact(&self, index: usize) -> &Fact;
    /// The bytes, if they are known.
    fn data(&self, index: usize) -> Option<&[u8]>;
}

/// One node: what is known of its inputs, and the facts about its outputs, to be filled in.
pub struct NodeContext<'a> {
    build: Build,
    node: &'a OpNode,
    operands: &'a dyn Operands,
    outputs: &'a mut [Fact],
    short_margin: Option<(usize, Violation)>,
}

/// The node and its inputs.
impl<'a> NodeContext<'a> {
    /// Forgets what `outputs` held.
    pub fn new(
        build: Build,
        node: &'a OpNode,
        operands: &'a dyn Operands,
        outputs: &'a mut [Fact],
    ) -> Self {
        outputs.iter_mut().for_each(|fact| *fact = Fact::declared(fact.declared));
        Self { build, node, operands, outputs, short_margin: None }
    }

    /// The runtime that runs the node.
    pub fn build(&self) -> Build {
        self.build
    }

    pub fn padding(&self) -> Padding {
        self.node.padding
    }

    pub fn input_count(&self) -> usize {
        self.node.inputs.len()
    }

    pub fn output_count(&self) -> usize {
        self.node.outputs.len()
    }

    /// Whether an optional input is there.
    pub fn has(&self, index: usize) -> bool {
        index < self.input_count()
    }

    /// Whether two inputs are one tensor.
    pub fn same_tensor(&self, a: usize, b: usize) -> bool {
        self.node.inputs.get(a) == self.node.inputs.get(b)
    }

    pub fn fact(&self, index: usize) -> NodeResult<&'a Fact> {
        require!(self.has(index), I3, "input {index} is missing");
        Ok(self.operands.fact(index))
    }

    pub fn is_constant(&self, index: usize) -> bool {
        self.fact(index).is_ok_and(|fact| fact.is_constant)
    }

    /// The sizes that the source of an input declared.
    pub fn declared(&self, index: usize) -> NodeResult<Shape> {
        Ok(self.fact(index)?.declared.max_sizes)
    }

    /// The shape of an input whose data does not matter.
    pub fn shape(&self, index: usize) -> NodeResult<Shape> {
        let shape = self.fact(index)?.shape.ok_or(Stop::Unknown)?;
        require!(!shape.contains(&0), I14, "input {index} has the shape {shape:?}");
        Ok(shape)
    }

    /// The shape of an input that is read as elements of `element_size` bytes.
    pub fn tensor(&self, index: usize, element_size: usize) -> NodeResult<Shape> {
        let shape = self.shape(index)?;
        let (len, needed) = (self.fact(index)?.len, elements(shape).saturating_mul(element_size));
        require!(len >= needed, I8, "input {index} has {len} bytes, but {shape:?} needs {needed}");
        Ok(shape)
    }

    /// The height and width of a window or a stride.
    pub fn window(&self, index: usize) -> NodeResult<[usize; 2]> {
        let shape @ [batches, height, width, depth] = self.shape(index)?;
        require!(batches == 1 && depth == 1, I18, "input {index} is {shape:?}, not [1,h,w,1]");
        Ok([height, width])
    }

    /// The bytes of a parameter. The simulator repeats the inference whenever they change.
    pub fn bytes(&self, index: usize, element_size: usize) -> NodeResult<&'a [u8]> {
        let len = elements(self.tensor(index, element_size)?) * element_size;
        self.operands.data(index).and_then(|data| data.get(..len)).ok_or(Stop::Unknown)
    }

    pub fn values<T: Pod>(&self, index: usize) -> NodeResult<Values<'a, T>> {
        self.bytes(index, size_of::<T>()).map(Values::new)
    }

    pub fn ints(&self, index: usize) -> NodeResult<Values<'a, i32>> {
        self.values(index)
    }

    pub fn floats(&self, index: usize) -> NodeResult<Values<'a, f32>> {
        self.values(index)
    }

    /// The first element of an input, whatever its shape.
    pub fn first<T: Pod>(&self, index: usize) -> NodeResult<T> {
        self.shape(index)?;
        let (len, needed) = (self.fact(index)?.len, size_of::<T>());
        require!(len >= needed, I8, "input {index} has {len} bytes, but a value needs {needed}");
        self.operands.data(index).and_then(|data| Values::new(data).get(0)).ok_or(Stop::Unknown)
    }

    pub fn int(&self, index: usize) -> NodeResult<i32> {
        self.first(index)
    }

    pub fn float(&self, index: usize) -> NodeResult<f32> {
        self.first(index)
    }

    /// The range in inputs `index` and `index + 1`.
    pub fn range(&self, index: usize) -> NodeResult<Range> {
        self.range_at(index, index + 1)
    }

    /// The range whose ends are two inputs. It is finite and in order, but may be a point.
    pub fn range_at(&self, min: usize, max: usize) -> NodeResult<Range> {
        let range = Range::new(self.float(min)?, self.float(max)?);
        let sound = range.min <= range.max && range.span().is_finite();
        require!(sound, I18, "inputs {min} and {max} give the range {range}");
        Ok(range)
    }

    pub fn layout(&self, index: usize) -> Layout {
        self.fact(index).map_or(Layout::Flat, |fact| fact.layout)
    }

    /// Demands `needed` spare columns left of an input, and returns how many there are.
    ///
    /// Too few break `rule`, but the inference goes on as if they had been restored, so that one
    /// analysis finds every place that needs it.
    pub fn require_margin(&mut self, index: usize, needed: usize, rule: Rule) -> usize {
        let layout = self.layout(index);
        let margin = if layout.lacks_rows() { 0 } else { layout.margin() };
        if margin >= needed {
            return margin;
        }
        let cause = format!("input {index} has a margin of {margin}, but {needed} is needed");
        self.short_margin = Some((index, Violation::new(rule, cause)));
        FULL_MARGIN
    }

    /// The input whose margin was too short, if any.
    pub fn into_short_margin(self) -> Option<(usize, Violation)> {
        self.short_margin
    }
}

/// The outputs.
impl NodeContext<'_> {
    pub fn declared_output(&self, index: usize) -> Output {
        self.outputs[index].declared
    }

    /// Gives an output its shape, which must fit the room declared for it.
    pub fn set_output(
        &mut self,
        index: usize,
        shape: Shape,
        element_size: usize,
    ) -> NodeResult<()> {
        let is_wide = self.outputs.get(index).is_some_and(|fact| fact.declared.element_size == 8);
        require!(!is_wide, I20, "output {index} has elements of {element_size} bytes");
        self.set_output_len(index, shape, elements(shape).saturating_mul(element_size))
    }

    /// Like [`Self::set_output`], for a node that does not know its element size.
    pub fn set_output_len(&mut self, index: usize, shape: Shape, len: usize) -> NodeResult<()> {
        require!(index < self.outputs.len(), I3, "output {index} is missing");
        require!(!shape.contains(&0), I14, "output {index} would have the shape {shape:?}");
        let fact = &mut self.outputs[index];
        let room = fact.declared.capacity();
        require!(
            len <= room,
            I7,
            "output {index} is {shape:?}, {len} bytes, but has room for {room}"
        );
        (fact.shape, fact.len) = (Some(shape), len);
        Ok(())
    }

    /// An output is flat unless this says otherwise.
    pub fn set_layout(&mut self, index: usize, layout: Layout) {
        self.outputs[index].layout = layout;
    }

    /// Makes an output one float. The simulator writes it; the node's simulation need not.
    pub fn set_scalar(&mut self, index: usize, value: f32) -> NodeResult<()> {
        self.set_output(index, [1; 4], 4)?;
        self.outputs[index].scalar = Some(value.to_le_bytes());
        Ok(())
    }

    /// Makes outputs `index` and `index + 1` a range. The simulator writes it; the node's
    /// simulation need not.
    pub fn set_range(&mut self, index: usize, range: Range) -> NodeResult<()> {
        self.set_scalar(index, range.min)?;
        self.set_scalar(index + 1, range.max)
    }

    /// Makes outputs `index` and `index + 1` a range that is worked out from the data.
    pub fn set_varying_range(&mut self, index: usize) -> NodeResult<()> {
        self.set_output(index, [1; 4], 4)?;
        self.set_output(index + 1, [1; 4], 4)
    }
}
