//! The simulated nodes, one file per family.

mod nop;

use hexbridge_graph::Op;

use crate::kernel::{Constructor, boxed};

/// How to make the kernel of an op, if it is simulated.
pub(crate) fn constructor(op: Op) -> Option<Constructor> {
    Some(match op {
        Op::Nop => boxed::<nop::Nop>,
        // Convolutions and products

        // Other 8-bit nodes

        // Data movement, float and 16-bit nodes
        _ => return None,
    })
}
