//! Samples of the operations that give truth values, or choose by them.

use super::Argument::{Flags, List};
use super::Field::Byte;
use super::call::parameters;
use super::{IMAGE, Sample};
use crate::error::Error;
use crate::front::builder::ModelBuilder;
use crate::model::operation::Relation::*;
use crate::model::{DataType, OperandId};

/// With `N` inputs of truth values, which are bytes and so are listed under uint8.
fn on_flags<const N: usize>(
    name: &str,
    shape: &'static [usize],
    build: fn(&mut ModelBuilder, [OperandId; N]) -> Result<OperandId, Error>,
) -> Sample {
    let sample = Sample::new(format!("{name} on bool"), move |s| {
        let inputs = (0..N).map(|_| s.flags(shape)).collect::<Result<Vec<_>, _>>()?;
        Ok(vec![build(&mut s.b, std::array::from_fn(|index| inputs[index]))?])
    });
    sample.listed_under(DataType::U8)
}

fn select(name: &str, condition: &'static [usize], if_false: &'static [usize]) -> Sample {
    Sample::new(name, move |s| {
        let (condition, a, b) = (s.flags(condition)?, s.input(IMAGE)?, s.input(if_false)?);
        Ok(vec![s.b.select(condition, a, b)?])
    })
}

pub(super) fn samples() -> Vec<Sample> {
    let comparisons = [Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual].map(|relation| {
        Sample::on_image(relation.name(), move |s, x| {
            let y = s.input(IMAGE)?;
            s.b.compare(relation, x, y)
        })
    });
    let along_rows = |sample: Sample| {
        let sample = sample.tflite(parameters([List(&[1])]).options(27, [Byte(1)]));
        sample.nnapi(parameters([List(&[1]), Flags(&[true])]))
    };
    let others = [
        Sample::on_image("GREATER than a constant", |s, x| {
            let threshold = s.weights(&[])?;
            s.b.compare(Greater, x, threshold)
        }),
        select("SELECT", IMAGE, IMAGE),
        select("SELECT_V2 with broadcasts", &[8, 1], &[32]),
        on_flags("LOGICAL_AND", IMAGE, |m, [a, b]| m.logical_and(a, b)),
        on_flags("LOGICAL_OR", IMAGE, |m, [a, b]| m.logical_or(a, b)),
        on_flags("LOGICAL_NOT", IMAGE, |m, [x]| m.logical_not(x)),
        along_rows(on_flags("REDUCE_ALL", &[64, 3], |m, [x]| m.reduce_all(x, &[1], true))),
        along_rows(on_flags("REDUCE_ANY", &[64, 3], |m, [x]| m.reduce_any(x, &[1], true))),
    ];
    comparisons.into_iter().chain(others).collect()
}
