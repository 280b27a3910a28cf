//! What a simulated node implements, and what it is given to run.

use bytemuck::Pod;
use hexbridge_graph::nodes::{Fact, Outcome, Site};
use hexbridge_graph::{Range, Shape, elements};
use hexbridge_kernels::{AlignedBytes, Pool};

use crate::program::Tensors;

/// One node, ready to run on the shapes and parameters that it was made for.
pub(crate) trait Kernel: Send + 'static {
    /// Calls the node's family in `hexbridge_graph::nodes`, and prepares whatever can be kept.
    fn new(site: &mut Site) -> Outcome<Self>
    where
        Self: Sized;

    /// Called in place of `new` when an input's shape has changed, or a value that was read
    /// through the site. A range can change on every execution, so a kernel that allocates, has
    /// absorbed an input or remembers earlier executions overrides this.
    fn update(&mut self, site: &mut Site) -> Outcome<()>
    where
        Self: Sized,
    {
        *self = Self::new(site)?;
        Ok(())
    }

    /// Writes every element of every output, except the scalars that the family has set.
    fn run(&mut self, io: &mut Io) -> Outcome<()>;

    /// The bytes of scratch memory that `run` needs with this many threads.
    fn scratch_len(&self, _threads: usize) -> usize {
        0
    }

    /// Constant inputs whose data only `new` needs. It is freed once all readers say so.
    fn absorbed(&self) -> &'static [usize] {
        &[]
    }
}

/// A kernel whose type is forgotten.
pub(crate) trait AnyKernel: Kernel {
    fn update_any(&mut self, site: &mut Site) -> Outcome<()>;
}

impl<K: Kernel> AnyKernel for K {
    fn update_any(&mut self, site: &mut Site) -> Outcome<()> {
        self.update(site)
    }
}

pub(crate) type Constructor = fn(&mut Site) -> Outcome<Box<dyn AnyKernel>>;

/// The [`Constructor`] of a kernel.
pub(crate) fn boxed<K: Kernel>(site: &mut Site) -> Outcome<Box<dyn AnyKernel>> {
    Ok(Box::new(K::new(site)?))
}

/// The tensors of one node during one execution. Inputs can be held while an output is written.
pub(crate) struct Io<'a> {
    pub(crate) inputs: Tensors<'a>,
    pub(crate) output_facts: &'a [Fact],
    pub(crate) outputs: &'a mut [AlignedBytes],
    pub(crate) scratch: &'a mut [u8],
    pub(crate) pool: &'a Pool,
}

impl<'a> Io<'a> {
    /// The elements of an input, which the family has checked with `Site::tensor`.
    pub fn input<T: Pod>(&self, index: usize) -> &'a [T] {
        cast(&self.bytes(index)[..elements(self.shape(index)) * size_of::<T>()])
    }

    /// The first element of an input, whatever its shape, which the family has read with `Site::first`.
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

    /// The elements of an output. They hold leftovers.
    pub fn output<T: Pod>(&mut self, index: usize) -> &mut [T] {
        self.output_and_scratch::<T, u8>(index).0
    }

    /// An output, and at least the scratch memory that the kernel asked for. Both hold leftovers.
    pub fn output_and_scratch<T: Pod, S: Pod>(&mut self, index: usize) -> (&mut [T], &mut [S]) {
        let output = &mut self.outputs[index][..self.output_facts[index].len];
        (bytemuck::cast_slice_mut(output), bytemuck::cast_slice_mut(self.scratch))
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
