//! The nodes that hold a tensor against a reference, or print it.

use std::collections::HashSet;
use std::fmt::Write;

use bytemuck::pod_read_unaligned;
use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::checks::{Close, DEFAULT_SHARE, Print};
use hexbridge_graph::nodes::parameters::{Closeness, Integer, Notation};
use hexbridge_graph::{Range, elements, refuse, require};
use hexbridge_kernels::ensure_room;

use super::out_of_memory;
use crate::log::CAPACITY;
use crate::simulation::{Io, Stateless};

/// The elements of a tensor as floats.
fn numbers<'a>(
    io: &Io<'a>,
    index: usize,
    integer: Integer,
) -> impl Iterator<Item = f32> + Clone + use<'a> {
    let bytes = io.bytes(index);
    let read = move |at: usize| match integer {
        Integer::U8 => f32::from(bytes[at]),
        Integer::U16 => pod_read_unaligned::<u16>(&bytes[2 * at..][..2]).into(),
        Integer::I16 => pod_read_unaligned::<i16>(&bytes[2 * at..][..2]).into(),
        Integer::I32 => pod_read_unaligned::<i32>(&bytes[4 * at..][..4]) as f32,
    };
    (0..elements(io.shape(index))).map(read)
}

/// Names the first pair that `differs`.
fn compare(
    found: impl Iterator<Item = f32>,
    expected: impl Iterator<Item = f32>,
    differs: impl Fn(f32) -> bool,
) -> NodeResult<()> {
    match found.zip(expected).enumerate().find(|(_, (a, b))| differs((a - b).abs())) {
        Some((at, (a, b))) => refuse!(K1, "element {at} is {a}, but should be {b}"),
        None => Ok(()),
    }
}

/// What a code of a range means to a checking node.
fn value(integer: Integer, range: Range) -> impl Fn(f32) -> f32 {
    let (steps, origin) = match integer {
        Integer::U8 => (255.0, range.min),
        Integer::U16 | Integer::I16 => (65535.0, 0.0),
        Integer::I32 => (u32::MAX as f32, 0.0),
    };
    move |code| code.mul_add(range.span() / steps, origin)
}

impl Stateless for Close {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        let Self { reference, ranges, share, .. } = *self;
        let (found, expected) = (io.bytes(0), io.bytes(reference));
        match self.closeness {
            Closeness::Identical => {
                let at = found.iter().zip(expected).position(|(a, b)| a != b);
                require!(at.is_none(), K1, "byte {} differs", at.unwrap_or_default());
                Ok(())
            }
            Closeness::Floats => {
                let [found, expected] =
                    [0, reference].map(|index| io.input::<f32>(index).iter().copied());
                let span = expected
                    .clone()
                    .fold(Range::default(), |all, x| all.union(Range::new(x, x)))
                    .span();
                let most = (span * share).max(DEFAULT_SHARE);
                compare(found, expected, |error| error > most || error.is_nan())
            }
            Closeness::Integers(integer) => {
                let expected = numbers(io, reference, integer);
                let largest = expected.clone().fold(0.0, |most, x| x.abs().max(most));
                // The runtime compares with the double, which lies just below the float.
                compare(numbers(io, 0, integer), expected, |error| error / largest >= share)
            }
            Closeness::Values(integer) => {
                let found = numbers(io, 0, integer).map(value(integer, ranges[0]));
                let expected = numbers(io, reference, integer).map(value(integer, ranges[1]));
                compare(found, expected, |error| error / ranges[1].span() > share)
            }
            Closeness::MeanSquare => {
                let squares =
                    found.iter().zip(expected).map(|(&a, &b)| u64::from(a.abs_diff(b)).pow(2));
                let mean = squares.sum::<u64>() as f32 / found.len() as f32;
                require!(mean <= 0.5, K1, "the mean squared difference is {mean}");
                Ok(())
            }
            Closeness::Boxes => {
                ensure_room(expected.len().saturating_mul(4)).map_err(out_of_memory)?;
                let known: HashSet<_> = expected.as_chunks::<8>().0.iter().collect();
                let found = found.as_chunks::<8>().0;
                let missing = found.iter().filter(|found| !known.contains(found)).count();
                // Only every second one counts.
                let is_close = (missing / 2) as f32 / (found.len().max(1) as f32) < share;
                require!(
                    is_close,
                    K1,
                    "{missing} of {} boxes are not in the reference",
                    found.len()
                );
                Ok(())
            }
        }
    }
}

impl Stateless for Print {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        let (shape @ [_, height, width, depth], bytes) = (io.shape(0), io.bytes(0));
        let Some(log) = io.printed.as_deref_mut() else { return Ok(()) };
        let size = self.notation.size();
        for (at, element) in bytes.chunks_exact(size).take(elements(shape)).enumerate() {
            let (line, column) = (at / depth / width, at / depth % width);
            let place @ [b, y, x, z] = [line / height, line % height, column, at % depth];
            let is_chosen =
                (0..4).all(|axis| (self.start[axis]..self.end[axis]).contains(&place[axis]));
            if is_chosen && log.len() < CAPACITY {
                let text = match self.notation {
                    Notation::Byte => format!("{:#04x}", element[0]),
                    Notation::Word => format!("{:#010x}", pod_read_unaligned::<u32>(element)),
                    Notation::Float => format!("{:.6}", pod_read_unaligned::<f32>(element)),
                };
                // Writing to a string cannot fail.
                let _ = writeln!(log, "execute_new:0:[{b},{y},{x},{z}]: {text}");
            }
        }
        Ok(())
    }
}
