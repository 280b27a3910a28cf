//! What a simulated node implements, and what it is given to run.

use std::any::Any;

use bytemuck::Pod;
use hexbridge_graph::nodes::{Fact, NodeContext, NodeResult, Stop};
use hexbridge_graph::{Range, Shape, elements};
use hexbridge_kernels::{AlignedBytes, Operands, Pool};

use crate::program::{Revision, Tensors};

/// The computation of one node, ready for the shapes and parameters that it was made for.
pub(crate) trait Simulation: Any + Send {
    /// What the node's family in `hexbridge_graph::nodes` has inferred.
    type Spec<'a>
    where
        Self: Sized;

    /// Works out whatever can be kept from one execution to the next.
    fn new(spec: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<Self>
    where
        Self: Sized;

    /// Called in place of `new` when an input's shape has changed, or a value that was read
    /// through `ctx`. A range can change on every execution, so a simulation overrides this if it
    /// allocates, has packed an input or remembers earlier executions.
    fn update(&mut self, spec: Self::Spec<'_>, ctx: &NodeContext) -> NodeResult<()>
    where
        Self: Sized,
    {
        *self = Self::new(spec, ctx)?;
        Ok(())
    }

    /// Writes every element of every output, except the scalars that the family has set.
    fn run(&mut self, io: &mut Io) -> NodeResult<()>;

    /// The bytes of scratch memory that `run` needs with this many threads.
    fn scratch_len(&self, _threads: usize) -> usize {
        0
    }

    /// Constant inputs whose data only `new` needs. It is freed once no reader needs it.
    fn packed_inputs(&self) -> &'static [usize] {
        &[]
    }
}

/// A spec that is all that its node needs to run.
pub(crate) trait Stateless: Any + Send {
    /// As [`Simulation::run`].
    fn run(&self, io: &mut Io) -> NodeResult<()>;
}

impl<S: Stateless> Simulation for S {
    type Spec<'a> = Self;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(spec)
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        Stateless::run(self, io)
    }
}

/// Updates a node's simulation, or makes it if the node has none yet.
pub(crate) fn set_up<S: Simulation>(
    simulation: &mut Option<Box<dyn Simulation>>,
    spec: S::Spec<'_>,
    ctx: &NodeContext,
) -> NodeResult<()> {
    match simulation.as_deref_mut().and_then(|old| (old as &mut dyn Any).downcast_mut::<S>()) {
        Some(existing) => existing.update(spec, ctx),
        None => S::new(spec, ctx).map(|new| *simulation = Some(Box::new(new))),
    }
}

/// The tensors of one node during one execution. Inputs can be held while an output is written.
pub(crate) struct Io<'a> {
    pub(crate) inputs: Tensors<'a>,
    pub(crate) output_facts: &'a mut [Fact],
    pub(crate) revision: &'a mut Revision,
    pub(crate) outputs: &'a mut [AlignedBytes],
    pub(crate) scratch: &'a mut [u8],
    pub(crate) pool: &'a Pool,
    /// What the nodes have printed, if the graph's log takes that.
    pub(crate) printed: Option<&'a mut String>,
}

impl<'a> Io<'a> {
    /// The elements of an input, which the family has checked with `NodeContext::tensor`.
    pub fn input<T: Pod>(&self, index: usize) -> &'a [T] {
        cast(&self.bytes(index)[..elements(self.shape(index)) * size_of::<T>()])
    }

    /// Inputs 0 and 1, which are broadcast against each other.
    pub fn operands<T: Pod>(&self, shapes: [Shape; 2]) -> Operands<'a, T> {
        Operands::new([self.input(0), self.input(1)], shapes)
    }

    /// The first element of an input, whatever its shape, which the family has read with
    /// `NodeContext::first`.
    pub fn first<T: Pod>(&self, index: usize) -> T {
        bytemuck::pod_read_unaligned(&self.bytes(index)[..size_of::<T>()])
    }

    /// All bytes of an input.
    pub fn bytes(&self, index: usize) -> &'a [u8] {
        self.inputs.bytes(index).unwrap_or_default()
    }

    pub fn shape(&self, index: usize) -> Shape {
        self.inputs.fact(index).shape.unwrap_or_default()
    }

    pub fn output_shape(&self, index: usize) -> Shape {
        self.output_facts[index].shape.unwrap_or_default()
    }

    /// The elements of an output. Their values are arbitrary.
    pub fn output<T: Pod>(&mut self, index: usize) -> &mut [T] {
        self.output_and_scratch::<T, u8>(index).0
    }

    /// An output, and at least the scratch memory that was asked for. Their values are arbitrary.
    pub fn output_and_scratch<T: Pod, S: Pod>(&mut self, index: usize) -> (&mut [T], &mut [S]) {
        let output = &mut self.outputs[index][..self.output_facts[index].len];
        (bytemuck::cast_slice_mut(output), bytemuck::cast_slice_mut(self.scratch))
    }

    /// An output whose shape follows the data, and which the family has found room for. It may be
    /// empty.
    pub fn output_of_shape<T: Pod>(&mut self, index: usize, shape: Shape) -> NodeResult<&mut [T]> {
        self.revision.advance();
        let fact = &mut self.output_facts[index];
        (fact.shape, fact.len) = (Some(shape), elements(shape) * size_of::<T>());
        self.outputs[index].grow_to(fact.len).map_err(|error| Stop::OutOfMemory(error.bytes))?;
        Ok(self.output(index))
    }

    /// Writes a range to outputs `index` and `index + 1`.
    pub fn set_range(&mut self, index: usize, range: Range) {
        self.output(index)[0] = range.min;
        self.output(index + 1)[0] = range.max;
    }

    pub fn pool(&self) -> &'a Pool {
        self.pool
    }
}

/// An empty slice may lie anywhere.
fn cast<T: Pod>(bytes: &[u8]) -> &[T] {
    if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) }
}
