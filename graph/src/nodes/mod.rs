//! What each family of nodes demands of its operands, and what it gives. For the simulator only.
//!
//! A family is a function from a [`Site`] to whatever its kernel needs to know. `analyze` calls it
//! on declared shapes and constants, and the simulator on the real ones. It should set the output
//! shapes first and read ranges last, since a value that is not known yet ends it early.

pub mod conv;
mod fact;
pub mod fixed16;
pub mod float;
pub mod movement;
pub mod nop;
pub mod quant8;
mod site;
mod stop;
mod values;
pub mod window;

pub use fact::{FULL_MARGIN, Fact, Layout};
pub use site::{Operands, Site};
pub use stop::{Outcome, Stop, known};
pub use values::Values;

use crate::op::Op;

/// Applies the rules of the node's family and sets its outputs.
pub(crate) fn infer(site: &mut Site) -> Outcome<()> {
    match site.op() {
        Op::Nop => nop::nop(site),
        // Convolutions and products
        Op::Supernode_8x8p32to8
        | Op::DepthwiseSupernode_8x8p32to8
        | Op::SuperFC_8x8p32to8
        | Op::QuantizedDilatedConv2d_8x8p32to8
        | Op::QuantizedGroupedConv2d_8x8p32to8
        | Op::QuantizedTransposeConv2d_8x8p32to8 => conv::supernode(site).map(drop),
        Op::QuantizedConv2d_8x8to32
        | Op::QuantizedDepthwiseConv2d_8x8to32
        | Op::QuantizedMatMul_8x8to32 => conv::sums::sums(site).map(drop),
        Op::QuantizedChannelScale_32xf => conv::sums::channel_scale(site),
        Op::QuantizedBiasAdd_32p32to32 => conv::sums::bias_add(site).map(drop),
        Op::QuantizedBatchNorm_8x8p32to8 => conv::batch_norm::batch_norm(site).map(drop),

        // Data movement, float and 16-bit nodes
        Op::QuantizedConcat_8 | Op::QuantizedPack_8 | Op::Concat_f => {
            movement::join(site).map(drop)
        }
        Op::QuantizedSplit_8 | Op::QuantizedUnpack_8 | Op::Split_f => {
            movement::split(site).map(drop)
        }
        Op::Gather_8 | Op::Gather_f => movement::gather(site).map(drop),
        Op::Table_8 => movement::table(site).map(drop),
        op if movement::covers(op) => movement::study(site).map(drop),
        op if float::covers(op) => float::study(site).map(drop),
        op if fixed16::covers(op) => fixed16::study(site).map(drop),
        // Other 8-bit nodes
        _ => quant8::infer(site),
    }
}
