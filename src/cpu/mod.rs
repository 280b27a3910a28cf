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
use crate::model::{OperandId, Operands, Operation, Primitive, TensorType, limits};

/// A primitive cannot run on the data that it was given.
#[derive(Clone, Debug, Error)]
#[error("{0}")]
pub(crate) struct Fault(pub String);

impl From<ConvError> for Fault {
    fn from(error: ConvError) -> Self {
        Self(error.to_string())
    }
}

impl From<OutOfMemory> for Fault {
    fn from(error: OutOfMemory) -> Self {
        Self(error.to_string())
    }
}

/// A primitive that is ready to run.
pub(crate) trait Kernel: Send + Sync {
    /// The bytes of scratch memory that a run needs.
    fn scratch_len(&self) -> usize;

    /// Writes every byte of every output. `scratch` is aligned for every data type.
    fn run(&self, inputs: Reader, outputs: Writer, scratch: &mut [u8]) -> Result<(), Fault>;
}

type Prepared = Result<Box<dyn Kernel>, Fault>;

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
    let site = &Site { operands, output, engine };
    let prepared = match &primitive.operation {
        Operation::Arg(op) => reduction::arg(site, op),
        Operation::BatchToSpace(op) => movement::batch_to_space(site, op),
        Operation::Binary(op) => elementwise::binary(site, op),
        Operation::Cast(op) => cast::cast(site, op),
        Operation::ChannelShuffle(op) => movement::channel_shuffle(site, op),
        Operation::Concat(op) => movement::concat(site, op),
        Operation::Conv2d(op) => convolution::conv_2d(site, op, None),
        Operation::Convert(op) => elementwise::convert(site, op),
        Operation::DepthToSpace(op) => movement::depth_to_space(site, op),
        Operation::DepthwiseConv2d(op) => convolution::depthwise_conv_2d(site, op),
        Operation::DetectionPostprocess(op) => detection::postprocess(site, op),
        Operation::FullyConnected(op) => convolution::fully_connected(site, op),
        Operation::Gather(op) => movement::gather(site, op),
        Operation::GatherNd(op) => movement::gather_nd(site, op),
        Operation::L2Normalize(op) => reduction::l2_normalize(site, op),
        Operation::LogSoftmax(op) => reduction::log_softmax(site, op),
        Operation::Lrn(op) => reduction::lrn(site, op),
        Operation::Lstm(op) => lstm::lstm(site, op),
        Operation::Lstm16(op) => lstm::lstm_16(site, op),
        Operation::Pad(op) => movement::pad(site, op),
        Operation::Pool(op) => spatial::pool(site, op),
        Operation::Reduce(op) => reduction::reduce(site, op),
        Operation::Reshape(op) => movement::reshape(site, op),
        Operation::Resize(op) => spatial::resize(site, op),
        Operation::Slice(op) => movement::slice(site, op),
        Operation::Softmax(op) => reduction::softmax(site, op),
        Operation::SpaceToBatch(op) => movement::space_to_batch(site, op),
        Operation::SpaceToDepth(op) => movement::space_to_depth(site, op),
        Operation::Split(op) => movement::split(site, op),
        Operation::Tile(op) => movement::tile(site, op),
        Operation::Transpose(op) => movement::transpose(site, op),
        Operation::TransposeConv2d(op) => convolution::transpose_conv_2d(site, op),
        Operation::Unary(op) => elementwise::unary(site, op),
    };
    prepared.unwrap_or_else(|fault| Box::new(fault))
}

/// Computes the results of a primitive whose inputs are all constant.
pub(crate) fn evaluate(operands: &Operands, primitive: &Primitive) -> Result<Vec<Bytes>, Fault> {
    let kernel = prepare(operands, primitive, &Pool::SINGLE);
    let padded_len = |&id: &OperandId| memory::padded_len(operands, id);
    let mut block = AlignedBytes::zeroed(primitive.outputs.iter().map(padded_len).sum())?;
    let outputs = Writer::new(operands, &primitive.outputs, &mut block);
    run_alone(&*kernel, Reader::new(operands, &[], &[]), outputs)?;
    let mut block = Bytes::from_owner(block);
    let result = |id| block.split_to(padded_len(id)).slice(..operands[*id].ty.byte_len());
    Ok(primitive.outputs.iter().map(result).collect())
}

/// Runs a kernel with scratch memory of its own.
fn run_alone(kernel: &dyn Kernel, inputs: Reader, outputs: Writer) -> Result<(), Fault> {
    limits::MEMORY_BYTES
        .check(kernel.scratch_len() as u64, || "its working memory".to_owned())
        .map_err(|limit| Fault(limit.to_string()))?;
    kernel.run(inputs, outputs, &mut AlignedBytes::zeroed(kernel.scratch_len())?)
}

/// What a kernel is made for.
#[derive(Clone, Copy)]
struct Site<'a> {
    operands: &'a Operands,
    /// The type of the first output.
    output: &'a TensorType,
    engine: &'a Engine,
}

impl Site<'_> {
    fn ty(&self, id: OperandId) -> &TensorType {
        &self.operands[id].ty
    }

    /// Calls `pack` now if all `weights` are constant. Otherwise every run calls it, and allocates.
    fn with_weights(
        &self,
        weights: impl IntoIterator<Item = OperandId>,
        pack: impl Fn(&Site, Reader) -> Prepared + Send + Sync + 'static,
    ) -> Prepared {
        if weights.into_iter().all(|id| self.operands[id].data.is_some()) {
            return pack(self, Reader::new(self.operands, &[], &[]));
        }
        let (output, engine) = (self.output.clone(), self.engine.clone());
        kernel_of_many(0, move |inputs, outputs, _| {
            let site = Site { operands: inputs.operands(), output: &output, engine: &engine };
            run_alone(&*pack(&site, inputs)?, inputs, outputs)
        })
    }
}

/// What could not be prepared says why when it runs.
impl Kernel for Fault {
    fn scratch_len(&self) -> usize {
        0
    }

    fn run(&self, _: Reader, _: Writer, _: &mut [u8]) -> Result<(), Fault> {
        Err(self.clone())
    }
}

struct Closure<F> {
    scratch_len: usize,
    run: F,
}

impl<F: Fn(Reader, Writer, &mut [u8]) -> Result<(), Fault> + Send + Sync> Kernel for Closure<F> {
    fn scratch_len(&self) -> usize {
        self.scratch_len
    }

    fn run(&self, inputs: Reader, outputs: Writer, scratch: &mut [u8]) -> Result<(), Fault> {
        (self.run)(inputs, outputs, &mut scratch[..self.scratch_len])
    }
}

/// A kernel that has several outputs, or that can fail.
fn kernel_of_many(
    scratch_len: usize,
    run: impl Fn(Reader, Writer, &mut [u8]) -> Result<(), Fault> + Send + Sync + 'static,
) -> Prepared {
    Ok(Box::new(Closure { scratch_len, run }))
}

/// A kernel with one output. `run` takes the inputs, the output and the scratch memory.
fn kernel(
    scratch_len: usize,
    run: impl Fn(Reader, &mut [u8], &mut [u8]) + Send + Sync + 'static,
) -> Prepared {
    kernel_of_many(scratch_len, move |inputs, outputs, scratch| {
        let [output] = all(outputs);
        run(inputs, output, scratch);
        Ok(())
    })
}

/// The outputs of a primitive that has `N`.
fn all<'a, const N: usize>(mut outputs: Writer<'a>) -> [&'a mut [u8]; N] {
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
        let fault =
            run_alone(&*greedy, Reader::new(none, &[], &[]), Writer::new(none, &[], &mut []));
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
