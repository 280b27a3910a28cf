//! The typed operations: their operands, what makes them valid, and the shapes of their results.

pub(crate) mod checks;
mod control_flow;
mod convolution;
mod detection;
mod elementwise;
mod logic;
mod lstm;
mod matmul;
mod movement;
mod ranking;
mod reduction;
mod scatter;
mod sound;
mod spatial;

pub(crate) use control_flow::*;
pub(crate) use convolution::*;
pub use detection::*;
pub(crate) use elementwise::*;
pub use logic::*;
pub use lstm::*;
pub(crate) use matmul::*;
pub use movement::*;
pub(crate) use ranking::*;
pub use reduction::*;
pub(crate) use scatter::*;
pub use sound::*;
pub use spatial::*;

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

    /// The input of which the one result is a copy with a part replaced.
    fn updated_input(&self) -> Option<OperandId> {
        None
    }
}

/// Calls a macro with the name of every operation. This is the one list of them.
macro_rules! with_operation_names {
    ($callback:ident) => {
        $callback! {
            Arg, BatchToSpace, Binary, Cast, ChannelShuffle, Concat, Conv2d, Convert, DepthToSpace,
            DepthwiseConv2d, DetectionPostprocess, FullyConnected, Gather, GatherNd, L2Normalize,
            LogSoftmax, Lrn, Lstm, Lstm16, MatMul, Pad, Pool, Reduce, Reshape, Resize, Slice, Softmax,
            SpaceToBatch, SpaceToDepth, Split, Tile, Transpose, TransposeConv2d, Unary,
            Bitcast, Compare, CumSum, NonMaxSuppression, Scatter, Select, TopK, UpdateSlice,
            ControlFlow, ReplaceRows, FromComplex, Mfcc, Rfft2d, Spectrogram, Lookup
        }
    };
}
pub(crate) use with_operation_names;

macro_rules! define_operation {
    ($($name:ident),*) => {
        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(test, derive(strum::VariantNames))]
        pub(crate) enum Operation {
            $($name($name)),*
        }

        impl Operation {
            fn signature(&self) -> &dyn Signature {
                match self { $(Self::$name(operation) => operation),* }
            }

            /// The variant's name.
            pub fn name(&self) -> &'static str {
                match self { $(Self::$name(_) => stringify!($name)),* }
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

with_operation_names!(define_operation);

impl Operation {
    pub fn inputs(&self) -> Vec<OperandId> {
        self.clone().inputs_mut().into_iter().map(|id| *id).collect()
    }

    pub fn infer(&self, operands: &Operands, results: &[Element]) -> Inferred {
        self.signature().infer(operands, results)
    }

    pub fn updated_input(&self) -> Option<OperandId> {
        self.signature().updated_input()
    }
}

impl super::Primitive {
    /// The input whose bytes are those of the one result.
    pub fn aliased_input(&self, operands: &Operands) -> Option<OperandId> {
        let (Operation::Reshape(Reshape { input, .. }) | Operation::Cast(Cast { input, .. })) =
            self.operation
        else {
            return None;
        };
        (operands[input].ty.data_type() == operands[self.outputs[0]].ty.data_type())
            .then_some(input)
    }

    pub fn control_flow(&self) -> Option<&ControlFlow> {
        if let Operation::ControlFlow(flow) = &self.operation { Some(flow) } else { None }
    }

    /// Whether it multiplies by a filter or a matrix, so that it counts towards a model's size.
    pub fn is_product(&self) -> bool {
        use Operation::*;
        matches!(
            self.operation,
            Conv2d(_)
                | DepthwiseConv2d(_)
                | TransposeConv2d(_)
                | FullyConnected(_)
                | MatMul(_)
                | Lstm(_)
                | Lstm16(_)
        )
    }

    /// Roughly the arithmetic that the primitive takes.
    pub fn multiply_adds(&self, operands: &Operands) -> u64 {
        let elements =
            self.outputs.first().map_or(0, |&output| element_count(operands[output].shape()));
        (elements as u64)
            .saturating_mul(self.operation.signature().work_per_element(operands) as u64)
    }
}
