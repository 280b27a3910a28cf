//! One function per operation: it reads the inputs in NNAPI's order and binds typed primitives.

pub(super) mod convolution;
pub(super) mod detection;
pub(super) mod elementwise;
pub(super) mod lstm;
pub(super) mod movement;
pub(super) mod reduction;
pub(super) mod spatial;

use super::cursor::{Cursor, Read};
use crate::model::{OperandId, Operation};

/// The operation's results, in NNAPI's order.
type Decoded = Read<Vec<OperandId>>;

pub(super) type Decoder = fn(&mut Cursor) -> Decoded;

impl Cursor<'_, '_> {
    /// Binds an operation that is one primitive with one result.
    fn primitive(&mut self, operation: impl Into<Operation>) -> Decoded {
        let result = self.output(0);
        self.binder().add_many(operation.into(), &[result])
    }

    /// As [`Self::primitive`], for an NHWC primitive on an image that is NCHW if `nchw`.
    fn image_primitive<O: Into<Operation>>(
        &mut self,
        image: OperandId,
        nchw: bool,
        operation: impl FnOnce(OperandId) -> O,
    ) -> Decoded {
        self.nhwc_sizes(image, nchw)?;
        let result = self.output(0);
        let bind = |binder: &mut crate::bind::Binder, image| binder.add(operation(image), result);
        Ok(vec![self.binder().as_nhwc(image, nchw, bind)?])
    }

    fn nhwc_sizes(&self, image: OperandId, nchw: bool) -> Read<[usize; 4]> {
        let [batch, a, b, c] = self.sizes("input", image)?;
        Ok(if nchw { [batch, b, c, a] } else { [batch, a, b, c] })
    }
}
