//! NNAPI's operations. Each family's file has their rows and decoders. A decoder reads the inputs
//! in NNAPI's order and binds primitives.

mod control_flow;
mod convolution;
mod declined;
mod detection;
mod elementwise;
mod logic;
mod lstm;
mod movement;
mod recurrent;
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
    control_flow::ROWS,
    convolution::ROWS,
    declined::ROWS,
    detection::ROWS,
    elementwise::ROWS,
    logic::ROWS,
    lstm::ROWS,
    movement::ROWS,
    recurrent::ROWS,
    reduction::ROWS,
    spatial::ROWS,
];

fn rows() -> impl Iterator<Item = &'static Row> {
    FAMILIES.iter().copied().flatten()
}

pub(super) fn find(code: OperationCode) -> Option<&'static Row> {
    rows().find(|row| row.code == code)
}

/// The name and the code of each operation that hexbridge runs.
pub fn decoded_operations() -> impl Iterator<Item = (&'static str, i32)> {
    rows().filter(|row| row.decode.is_some()).map(|row| (row.code.name(), row.code as i32))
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
        let names = [-1, 0, 37, 94, 105, 106]
            .map(|code| OperationCode::from_code(code).map_or("", OperationCode::name));
        assert_eq!(names, ["", "ADD", "TRANSPOSE", "RESIZE_NEAREST_NEIGHBOR", "REVERSE", ""]);
    }

    #[test]
    fn each_operation_has_one_row() {
        for code in (0..).map_while(OperationCode::from_code) {
            assert_eq!(rows().filter(|row| row.code == code).count(), 1, "{}", code.name());
        }
    }
}
