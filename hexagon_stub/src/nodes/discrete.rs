//! Nodes that compare, choose or rank, and nodes on plain int32.

use bytemuck::Pod;
use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::discrete::Discrete;
use hexbridge_graph::nodes::parameters::{Conversion, IntegerOperator, Relation};
use hexbridge_graph::require;

use crate::simulation::{Io, Stateless};

impl Stateless for Discrete {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        match *self {
            Self::Compare(relation, shapes) => {
                io.operands(shapes).map(io.output(0), |a, b| u8::from(holds(relation, a, b)));
            }
            Self::Select { element_size, if_false } => select(io, element_size, if_false)?,
            Self::TopK { count } => top_k(io, count),
            Self::FloatArgMax { axis } => float_arg_max(io, axis),
            Self::IntegerBinary(operator, shapes) => {
                io.operands(shapes).map(io.output(0), |a: i32, b| match operator {
                    IntegerOperator::Add => a.wrapping_add(b),
                    IntegerOperator::Multiply => a.wrapping_mul(b),
                    IntegerOperator::And => a & b,
                    IntegerOperator::Xor => a ^ b,
                });
            }
            Self::IntegerAbsolute => map(io, i32::wrapping_abs),
            Self::IntegerProduct { multiplied } => integer_product(io, multiplied),
            Self::Cast(conversion) => cast(io, conversion)?,
            Self::IntegerToFloat => map(io, |number: i32| number as f32),
        }
        Ok(())
    }
}

fn holds(relation: Relation, a: u8, b: u8) -> bool {
    match relation {
        Relation::Equal => a == b,
        Relation::NotEqual => a != b,
        Relation::Less => a < b,
        Relation::LessEqual => a <= b,
        Relation::Greater => a > b,
        Relation::GreaterEqual => a >= b,
    }
}

fn map<X: Pod, Y: Pod>(io: &mut Io, function: impl Fn(X) -> Y) {
    let input = io.input(0);
    io.output(0).iter_mut().zip(input).for_each(|(y, &x)| *y = function(x));
}

fn cast(io: &mut Io, conversion: Conversion) -> NodeResult<()> {
    if matches!(conversion, Conversion::FloatToInt32 | Conversion::FloatToByte) {
        let position = io.input::<f32>(0).iter().position(|x| x.is_nan());
        require!(position.is_none(), T4, "element {} is a NaN", position.unwrap_or_default());
    }
    match conversion {
        Conversion::FloatToInt32 => map(io, |x: f32| x as i32),
        Conversion::FloatToByte => map(io, |x: f32| x as u8),
        Conversion::Int32ToByte => map(io, |x: i32| x.clamp(0, 255) as u8),
        Conversion::ByteToFloat => map::<u8, _>(io, f32::from),
    }
    Ok(())
}

fn integer_product(io: &mut Io, multiplied: [bool; 4]) {
    let (numbers, shape) = (io.input::<i32>(0), io.shape(0));
    let products = io.output::<i32>(0);
    products.fill(1);
    for (mut rest, &number) in numbers.iter().enumerate() {
        let (mut place, mut stride) = (0, 1);
        for axis in (0..4).rev() {
            if !multiplied[axis] {
                place += rest % shape[axis] * stride;
                stride *= shape[axis];
            }
            rest /= shape[axis];
        }
        products[place] = products[place].wrapping_mul(number);
    }
}

fn select(io: &mut Io, size: usize, if_false: usize) -> NodeResult<()> {
    let (conditions, choices) = (io.input::<u8>(0), [io.bytes(if_false), io.bytes(1)]);
    for (at, (result, &condition)) in
        io.output::<u8>(0).chunks_mut(size).zip(conditions).enumerate()
    {
        require!(condition <= 1, T3, "a condition is {condition}");
        result.copy_from_slice(&choices[usize::from(condition)][at * size..][..size]);
    }
    Ok(())
}

/// A counting sort, of which only the first `count` places are kept.
fn top_k(io: &mut Io, count: usize) {
    for (row, codes) in io.input::<u8>(0).chunks(io.shape(0)[3]).enumerate() {
        let (mut next_place, mut higher) = ([0; 256], 0);
        codes.iter().for_each(|&code| next_place[usize::from(code)] += 1);
        for place in next_place.iter_mut().rev() {
            higher += std::mem::replace(place, higher);
        }
        for (index, &code) in codes.iter().enumerate().rev() {
            let place = &mut next_place[usize::from(code)];
            if *place < count {
                io.output(0)[row * count + *place] = code;
                io.output(1)[row * count + *place] = index as i32;
            }
            *place += 1;
        }
    }
}

fn float_arg_max(io: &mut Io, axis: usize) {
    let (values, shape) = (io.input::<f32>(0), io.shape(0));
    let (len, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    for (at, result) in io.output::<i32>(0).iter_mut().enumerate() {
        let value = |index: usize| values[(at / inner * len + index) * inner + at % inner];
        *result = (1..len).fold(0, |best, next| if value(next) > value(best) { next } else { best })
            as i32;
    }
}
