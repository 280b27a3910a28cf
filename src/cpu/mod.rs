//! Runs primitives on the CPU.
//!
//! A [`Preparer`] turns a primitive into a [`Kernel`]: it packs weights, fills tables and chooses a loop,
//! so that a run only computes. The loops themselves are in `hexbridge_kernels`.

mod cast;
mod control_flow;
mod convolution;
mod detection;
mod elementwise;
mod error;
mod filters;
mod format;
mod formula;
mod indexes;
mod job;
mod layer;
mod logic;
mod lstm;
mod matmul;
mod movement;
mod ranking;
mod reduction;
mod scatter;
mod sound;
mod spatial;
#[cfg(test)]
mod testing;
mod wide_product;

use std::cell::RefCell;
use std::rc::Rc;

use bytemuck::Pod;
use bytes::Bytes;
use hexbridge_kernels::cpu_float::Engine;
use hexbridge_kernels::{AlignedBytes, Isa, OutOfMemory, Pool, ensure_room};

pub(crate) use self::error::KernelError;
use self::filters::{Filter, PackedFilters, Tally};
pub(crate) use self::formula::LONGEST_FORMULA;
pub(crate) use self::job::{Form, Job};
pub(crate) use self::layer::{Layer, MOST_FUSED_SLOPES};
pub(crate) use self::matmul::reads_untransposed;
pub(crate) use self::movement::element_bytes;
use crate::memory::{self, ALIGNMENT, Reader, Writer};
use crate::model::operation::with_operation_names;
use crate::model::{LimitError, OperandId, Operands, Operation, Primitive, TensorType, limits};

/// A bound on what a kernel takes beside its weights and its tables.
const KERNEL_BYTES: usize = 4 << 10;

/// A primitive that is ready to run.
pub(crate) trait Kernel: Send + Sync {
    /// The bytes of scratch memory that a run needs.
    fn scratch_len(&self) -> usize;

    /// Writes every byte of every output. `scratch` is aligned for every data type.
    fn run(&self, inputs: Reader, outputs: Writer, scratch: &mut [u8]) -> Result<(), KernelError>;
}

type Prepared = Result<Box<dyn Kernel>, KernelError>;

/// Every operation implements this, in the file of its family.
trait Prepare {
    fn prepare(&self, context: &Context) -> Prepared;

    /// What `prepare` packs.
    fn filters(&self, _: &Context) -> Result<Vec<Filter>, KernelError> {
        Ok(Vec::new())
    }
}

/// Makes the kernels of one model, which share their packed weights.
pub(crate) struct Preparer<'a> {
    operands: &'a Operands,
    engine: Engine,
    packed: Rc<PackedFilters>,
    tally: Rc<RefCell<Tally>>,
}

impl<'a> Preparer<'a> {
    pub fn new(operands: &'a Operands, threads: &Pool) -> Self {
        let engine = Engine { isa: Isa::detect(), pool: threads.clone() };
        Self { operands, engine, packed: Rc::default(), tally: Rc::default() }
    }

    /// For another body of the same model.
    pub fn for_body<'b>(&self, operands: &'b Operands) -> Preparer<'b> {
        let (packed, tally) = (Rc::clone(&self.packed), Rc::clone(&self.tally));
        Preparer { operands, engine: self.engine.clone(), packed, tally }
    }

    /// Checks the limit on the packed weights of `primitives` and of those checked before, without packing any.
    pub fn check_packing(
        &self,
        primitives: impl Iterator<Item = &'a Primitive>,
    ) -> Result<(), LimitError> {
        let mut tally = self.tally.borrow_mut();
        for primitive in primitives {
            // `prepare` reports a filter that cannot be planned.
            let filters = preparation(primitive).filters(&self.context(primitive.outputs[0]));
            filters.iter().flatten().for_each(|filter| tally.add(filter, self.operands));
        }
        limits::check_packed(tally.bytes)
    }

    /// Makes the kernel of a primitive, at least one of whose outputs is not empty.
    pub fn prepare(&self, primitive: &Primitive) -> Prepared {
        ensure_kernel_room(primitive)?;
        preparation(primitive).prepare(&self.context(primitive.outputs[0]))
    }

    fn context(&self, output: OperandId) -> Context<'_> {
        let Self { operands, engine, packed, .. } = self;
        Context { operands, output: &operands[output].ty, engine, packed, in_place: false }
    }
}

fn ensure_kernel_room(primitive: &Primitive) -> Result<(), OutOfMemory> {
    ensure_room(KERNEL_BYTES * primitive.operation.inputs().len())
}

fn preparation(primitive: &Primitive) -> &dyn Prepare {
    macro_rules! each {
        ($($name:ident),*) => {
            match &primitive.operation { $(Operation::$name(op) => op),* }
        };
    }
    with_operation_names!(each)
}

/// Computes the results of a primitive whose inputs are all constant.
pub(crate) fn evaluate(
    operands: &Operands,
    primitive: &Primitive,
) -> Result<Vec<Bytes>, KernelError> {
    let kernel = Preparer::new(operands, &Pool::SINGLE).prepare(primitive)?;
    let padded_len = |&id: &OperandId| memory::padded_len(operands, id);
    let mut block = AlignedBytes::zeroed(primitive.outputs.iter().map(padded_len).sum())?;
    let outputs = Writer::new(operands, &primitive.outputs, &mut block);
    run_with_own_scratch(&*kernel, Reader::new(operands, &[], &[]), outputs)?;
    let mut block = Bytes::from_owner(block);
    let result = |id| block.split_to(padded_len(id)).slice(..operands[*id].ty.byte_len());
    Ok(primitive.outputs.iter().map(result).collect())
}

/// Runs a kernel with scratch memory of its own.
fn run_with_own_scratch(
    kernel: &dyn Kernel,
    inputs: Reader,
    outputs: Writer,
) -> Result<(), KernelError> {
    limits::MEMORY_BYTES.check(kernel.scratch_len() as u64, || "its working memory".to_owned())?;
    kernel.run(inputs, outputs, &mut AlignedBytes::zeroed(kernel.scratch_len())?)
}

/// What an operation needs to know to make its kernel.
#[derive(Clone, Copy)]
struct Context<'a> {
    operands: &'a Operands,
    /// The type of the first output.
    output: &'a TensorType,
    engine: &'a Engine,
    packed: &'a PackedFilters,
    /// Whether the output already holds the input that the operation updates, which cannot be read.
    in_place: bool,
}

impl Context<'_> {
    fn ty(&self, id: OperandId) -> &TensorType {
        &self.operands[id].ty
    }

    /// Calls `pack` now if all `weights` are constant. Otherwise every run calls it, and allocates.
    fn with_weights(
        &self,
        weights: impl IntoIterator<Item = OperandId>,
        pack: impl Fn(&Context, Reader) -> Prepared + Send + Sync + 'static,
    ) -> Prepared {
        let late = weights.into_iter().filter(|&id| self.operands[id].data.is_none());
        let Some(longest) = late.map(|id| self.ty(id).byte_len()).max() else {
            return pack(self, Reader::new(self.operands, &[], &[]));
        };
        let (output, engine) = (self.output.clone(), self.engine.clone());
        let pack_anew = move |weights: Reader| {
            let (operands, packed) = (weights.operands(), &PackedFilters::default());
            pack(
                &Context { operands, output: &output, engine: &engine, packed, in_place: false },
                weights,
            )
        };
        // A trial on zeros finds now whatever would fail in every run.
        let trial = pack_anew(Reader::new(self.operands, &[], &AlignedBytes::zeroed(longest)?))?;
        fallible_kernel(trial.scratch_len(), move |inputs, outputs, scratch| {
            pack_anew(inputs)?.run(inputs, outputs, scratch)
        })
    }
}

struct Closure<F> {
    scratch_len: usize,
    run: F,
}

impl<F: Fn(Reader, Writer, &mut [u8]) -> Result<(), KernelError> + Send + Sync> Kernel
    for Closure<F>
{
    fn scratch_len(&self) -> usize {
        self.scratch_len
    }

    fn run(&self, inputs: Reader, outputs: Writer, scratch: &mut [u8]) -> Result<(), KernelError> {
        (self.run)(inputs, outputs, &mut scratch[..self.scratch_len])
    }
}

/// A kernel that can fail, with any number of outputs.
fn fallible_kernel(
    scratch_len: usize,
    run: impl Fn(Reader, Writer, &mut [u8]) -> Result<(), KernelError> + Send + Sync + 'static,
) -> Prepared {
    Ok(Box::new(Closure { scratch_len, run }))
}

/// A kernel with one output. `run` takes the inputs, the output and the scratch memory.
fn kernel(
    scratch_len: usize,
    run: impl Fn(Reader, &mut [u8], &mut [u8]) + Send + Sync + 'static,
) -> Prepared {
    fallible_kernel(scratch_len, move |inputs, outputs, scratch| {
        let [output] = output_array(outputs);
        run(inputs, output, scratch);
        Ok(())
    })
}

/// The outputs of a primitive that has `N`.
fn output_array<'a, const N: usize>(mut outputs: Writer<'a>) -> [&'a mut [u8]; N] {
    std::array::from_fn(|_| outputs.next().unwrap_or_default())
}

/// The scratch memory for buffers of `lens`, and `rest` bytes after them.
fn scratch_for<const N: usize>(lens: [usize; N], rest: usize) -> usize {
    lens.map(|len| len.saturating_add(ALIGNMENT)).into_iter().fold(rest, usize::saturating_add)
}

/// Takes a buffer from the front of `scratch`, which stays aligned.
fn take_scratch<'a>(scratch: &mut &'a mut [u8], len: usize) -> &'a mut [u8] {
    &mut scratch.split_off_mut(..len.next_multiple_of(ALIGNMENT)).unwrap_or_default()[..len]
}

/// Bytes as elements. An empty slice need not be aligned.
fn typed<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    if bytes.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::front::builder::{ModelBuilder, PoolOptions};
    use crate::model::Padding;
    use crate::model::operation::{Interpolation, PoolKind, Sampling};

    #[test]
    fn working_memory_past_the_limit_is_refused_before_it_is_allocated() {
        let (greedy, none) = (kernel(usize::MAX, |_, _, _| {}).unwrap(), &Operands::default());
        let fault = run_with_own_scratch(
            &*greedy,
            Reader::new(none, &[], &[]),
            Writer::new(none, &[], &mut []),
        );
        assert!(fault.unwrap_err().to_string().starts_with("its working memory needs"));
    }

    #[test]
    fn a_side_too_long_for_a_table_of_its_pixels_is_refused() {
        let (mut b, long) = (ModelBuilder::new(), (1 << 24) + 1);
        let [dot, line] =
            [1, long].map(|width| b.input("", TensorType::f32([1, 1, width, 1])).unwrap());
        let options = PoolOptions::new(PoolKind::Max, 1, 2).padding(Padding::Same);
        let resized = b.resize(dot, [1, long], Interpolation::Bilinear, Sampling::HalfPixel);
        for result in [resized, b.pool(line, options, None)] {
            let message = result.unwrap_err().to_string();
            assert!(message.contains("expected sides of at most 16777216"), "{message}");
        }
    }
}
