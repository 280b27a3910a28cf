//! The simulated nodes, one file per family.

mod conv;
mod fixed16;
mod float;
mod movement;
mod nop;
mod quant8;

use hexbridge_graph::{Op, nodes as family};

use crate::kernel::{Constructor, boxed};

/// How to make the kernel of an op, if it is simulated.
pub(crate) fn constructor(op: Op) -> Option<Constructor> {
    Some(match op {
        Op::Nop => boxed::<nop::Nop>,
        // Convolutions and products
        Op::Supernode_8x8p32to8
        | Op::DepthwiseSupernode_8x8p32to8
        | Op::SuperFC_8x8p32to8
        | Op::QuantizedDilatedConv2d_8x8p32to8
        | Op::QuantizedGroupedConv2d_8x8p32to8
        | Op::QuantizedTransposeConv2d_8x8p32to8 => boxed::<conv::Supernode>,
        Op::QuantizedConv2d_8x8to32
        | Op::QuantizedDepthwiseConv2d_8x8to32
        | Op::QuantizedMatMul_8x8to32 => boxed::<conv::Sums>,
        Op::QuantizedChannelScale_32xf => boxed::<conv::ChannelScale>,
        Op::QuantizedBiasAdd_32p32to32 => boxed::<conv::BiasAdd>,
        Op::QuantizedBatchNorm_8x8p32to8 => boxed::<conv::BatchNorm>,

        // Data movement, float and 16-bit nodes
        Op::QuantizedConcat_8 | Op::QuantizedPack_8 | Op::Concat_f => {
            boxed::<family::movement::Join>
        }
        Op::QuantizedSplit_8 | Op::QuantizedUnpack_8 | Op::Split_f => {
            boxed::<family::movement::Split>
        }
        Op::Gather_8 | Op::Gather_f => boxed::<family::movement::Gather>,
        Op::Table_8 => boxed::<family::movement::Table>,
        op if family::movement::covers(op) => boxed::<family::movement::Move>,
        op if family::float::covers(op) => boxed::<float::FloatNode>,
        op if family::fixed16::covers(op) => boxed::<family::fixed16::Fixed16>,
        // Other 8-bit nodes
        _ => return quant8::constructor(op),
    })
}
