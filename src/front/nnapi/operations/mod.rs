//! The operations that hexbridge has. Each family's file has their rows and decoders. A decoder
//! reads the inputs in NNAPI's order and binds primitives.

mod convolution;
mod detection;
mod elementwise;
mod lstm;
mod movement;
mod reduction;
mod spatial;

use super::codes::OperationCode;
use super::cursor::{Cursor, Read};
use super::row::Row;
use crate::bind::Binder;
use crate::model::{OperandId, Operation};

/// The operation's results, in NNAPI's order.
pub(super) type Decoded = Read<Vec<OperandId>>;

const FAMILIES: &[&[Row]] = &[
    convolution::ROWS,
    detection::ROWS,
    elementwise::ROWS,
    lstm::ROWS,
    movement::ROWS,
    reduction::ROWS,
    spatial::ROWS,
];

fn rows() -> impl Iterator<Item = &'static Row> {
    FAMILIES.iter().copied().flatten()
}

/// `None` for an operation that hexbridge lacks.
pub(super) fn find(code: OperationCode) -> Option<&'static Row> {
    rows().find(|row| row.code == code)
}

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
        let bind = |binder: &mut Binder, image| binder.add(operation(image), result);
        Ok(vec![self.binder().as_nhwc(image, nchw, bind)?])
    }

    fn nhwc_sizes(&self, image: OperandId, nchw: bool) -> Read<[usize; 4]> {
        let [batch, a, b, c] = self.sizes("input", image)?;
        Ok(if nchw { [batch, b, c, a] } else { [batch, a, b, c] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_have_androids_names() {
        let names = [-1, 0, 37, 94, 101, 102]
            .map(|code| OperationCode::from_code(code).map_or("", OperationCode::name));
        assert_eq!(names, ["", "ADD", "TRANSPOSE", "RESIZE_NEAREST_NEIGHBOR", "RANK", ""]);
    }

    #[test]
    fn no_operation_has_two_rows() {
        for row in rows() {
            let count = rows().filter(|other| other.code == row.code).count();
            assert_eq!(count, 1, "{}", row.code.name());
        }
    }
}
