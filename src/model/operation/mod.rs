//! The typed operations: their operands, what makes them valid, and the shapes of their results.

mod checks;
mod convolution;
mod detection;
mod elementwise;
mod lstm;
mod movement;
mod reduction;
mod spatial;

pub(crate) use convolution::{Conv2d, DepthwiseConv2d, FullyConnected, TransposeConv2d};
pub use detection::DetectionOptions;
pub(crate) use detection::DetectionPostprocess;
pub(crate) use elementwise::{Binary, Cast, Convert, Unary};
pub(crate) use lstm::{Lstm, Lstm16};
pub use lstm::{LstmGate, LstmProjection};
pub use movement::{AxisSlice, PadFill};
pub(crate) use movement::{
    ChannelShuffle, Concat, Gather, GatherNd, Pad, Reshape, Slice, Split, Tile, Transpose,
};
pub(crate) use reduction::{Arg, L2Normalize, LogSoftmax, Lrn, Reduce, Softmax};
pub use reduction::{Extreme, Reduction};
pub(crate) use spatial::{BatchToSpace, DepthToSpace, Pool, Resize, SpaceToBatch, SpaceToDepth};
pub use spatial::{Interpolation, PoolKind, Sampling};

use super::{Element, OperandId, Operands, element_count};

/// The shape of each result, or what is wrong.
type Inferred = Result<Vec<Vec<usize>>, String>;

/// What every operation says about itself.
trait Signature {
    /// The tensors that it reads.
    fn inputs_mut(&mut self) -> Vec<&mut OperandId>;

    /// Validates operands, parameters and the types of the `results`, and works out their shapes.
    fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred;

    /// The multiply-adds behind one element of the first result.
    fn work_per_element(&self, _operands: &Operands) -> usize {
        1
    }
}

macro_rules! operations {
    ($($name:ident),* $(,)?) => {
        #[derive(Clone, Debug)]
        pub(crate) enum Operation {
            $($name($name)),*
        }

        impl Operation {
            fn signature(&self) -> &dyn Signature {
                match self { $(Self::$name(operation) => operation),* }
            }

            pub fn inputs_mut(&mut self) -> Vec<&mut OperandId> {
                match self { $(Self::$name(operation) => operation.inputs_mut()),* }
            }
        }

        $(impl From<$name> for Operation {
            fn from(operation: $name) -> Self {
                Self::$name(operation)
            }
        })*
    };
}

operations! {
    Arg, BatchToSpace, Binary, Cast, ChannelShuffle, Concat, Conv2d, Convert, DepthToSpace,
    DepthwiseConv2d, DetectionPostprocess, FullyConnected, Gather, GatherNd, L2Normalize,
    LogSoftmax, Lrn, Lstm, Lstm16, Pad, Pool, Reduce, Reshape, Resize, Slice, Softmax, SpaceToBatch,
    SpaceToDepth, Split, Tile, Transpose, TransposeConv2d, Unary,
}

impl Operation {
    pub fn inputs(&self) -> Vec<OperandId> {
        self.clone().inputs_mut().into_iter().map(|id| *id).collect()
    }

    pub fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        self.signature().infer(operands, results)
    }
}

impl super::Primitive {
    /// Roughly the arithmetic that the primitive takes.
    pub fn multiply_adds(&self, operands: &Operands) -> u64 {
        let elements =
            self.outputs.first().map_or(0, |&output| element_count(operands[output].shape()));
        (elements as u64)
            .saturating_mul(self.operation.signature().work_per_element(operands) as u64)
    }
}
