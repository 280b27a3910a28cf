//! Runs primitives on the CPU.
//!
//! [`prepare`] turns a primitive into a [`Kernel`]: it packs weights, fills tables and chooses a loop,
//! so that a run only computes. The loops themselves are in `hexbridge_kernels`.

mod cast;
mod convolution;
mod detection;
mod elementwise;
mod format;
mod fusion;
mod lstm;
mod movement;
mod reduction;
mod spatial;
#[cfg(test)]
mod testing;

use bytemuck::Pod;
use bytes::Bytes;
use hexbridge_kernels::cpu_float::Engine;
use hexbridge_kernels::{AlignedBytes, ConvError, Isa, OutOfMemory, Pool};
use thiserror::Error;

pub(crate) use self::fusion::Residual;
use crate::memory::{self, Reader, Writer};
use crate::model::operation::with_operation_names;
use crate::model::{OperandId, Operands, Operation, Primitive, TensorType, limits};

/// A primitive cannot run on the data that it was given.
#[derive(Clone, Debug, Error)]
#[error("{0}")]
pub(crate) struct KernelError(pub String);

impl From<ConvError> for KernelError {
    fn from(error: ConvError) -> Self {
        Self(error.to_string())
    }
}

impl From<OutOfMemory> for KernelError {
    fn from(error: OutOfMemory) -> Self {
        Self(error.to_string())
    }
}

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
}

/// Makes the kernel of a primitive, at least one of whose outputs is not empty.
pub(crate) fn prepare(
    operands: &Operands,
    primitive: &Primitive,
    threads: &Pool,
) -> Box<dyn Kernel> {
    prepare_for(operands, primitive, &engine_on(threads))
}

fn engine_on(threads: &Pool) -> Engine {
    Engine { isa: Isa::detect(), pool: threads.clone() }
}

fn prepare_for(operands: &Operands, primitive: &Primitive, engine: &Engine) -> Box<dyn Kernel> {
    let output = &operands[primitive.outputs[0]].ty;
    let context = &Context { operands, output, engine };
    macro_rules! prepare_each {
        ($($name:ident),*) => {
            match &primitive.operation { $(Operation::$name(op) => op.prepare(context)),* }
        };
    }
    with_operation_names!(prepare_each).unwrap_or_else(|error| Box::new(error))
}

/// Computes the results of a primitive whose inputs are all constant.
pub(crate) fn evaluate(
    operands: &Operands,
    primitive: &Primitive,
) -> Result<Vec<Bytes>, KernelError> {
    let kernel = prepare(operands, primitive, &Pool::SINGLE);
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
    limits::MEMORY_BYTES
        .check(kernel.scratch_len() as u64, || "its working memory".to_owned())
        .map_err(|limit| KernelError(limit.to_string()))?;
    kernel.run(inputs, outputs, &mut AlignedBytes::zeroed(kernel.scratch_len())?)
}

/// What an operation needs to know to make its kernel.
#[derive(Clone, Copy)]
struct Context<'a> {
    operands: &'a Operands,
    /// The type of the first output.
    output: &'a TensorType,
    engine: &'a Engine,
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
        if weights.into_iter().all(|id| self.operands[id].data.is_some()) {
            return pack(self, Reader::new(self.operands, &[], &[]));
        }
        let (output, engine) = (self.output.clone(), self.engine.clone());
        fallible_kernel(0, move |inputs, outputs, _| {
            let context = Context { operands: inputs.operands(), output: &output, engine: &engine };
            run_with_own_scratch(&*pack(&context, inputs)?, inputs, outputs)
        })
    }
}

/// A kernel that could not be prepared gives the reason when it runs.
impl Kernel for KernelError {
    fn scratch_len(&self) -> usize {
        0
    }

    fn run(&self, _: Reader, _: Writer, _: &mut [u8]) -> Result<(), KernelError> {
        Err(self.clone())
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
        assert!(fault.unwrap_err().0.starts_with("its working memory needs"));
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
