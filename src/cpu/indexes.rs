//! Reads the tensors that hold positions in others.

use hexbridge_kernels::cpu_float::Integers;

use super::format::integers;
use super::{Context, KernelError};
use crate::memory::Reader;
use crate::model::OperandId;

/// A tensor of plain integers.
#[derive(Clone, Copy)]
pub(super) struct Indexes {
    id: OperandId,
    ty: Integers,
    count: usize,
}

impl Indexes {
    pub fn new(context: &Context, id: OperandId) -> Result<Self, KernelError> {
        Ok(Self { id, ty: integers(context.ty(id))?, count: context.ty(id).element_count() })
    }

    /// Gives the number at each place.
    pub fn read(self, inputs: Reader<'_>) -> impl Fn(usize) -> i64 + Copy {
        let (wide, narrow): (Option<&[i64]>, &[i32]) = match self.ty {
            Integers::I64 => (Some(inputs.get(self.id)), &[]),
            Integers::I32 => (None, inputs.get(self.id)),
        };
        move |at| wide.map_or_else(|| narrow[at].into(), |wide| wide[at])
    }

    /// The numbers, if they have 32 bits and are all positions along an axis of `size`.
    pub fn within(self, inputs: Reader<'_>, size: usize) -> Option<&[i32]> {
        let numbers = (self.ty == Integers::I32).then(|| inputs.get::<i32>(self.id))?;
        let size = i32::try_from(size).ok()?;
        numbers.iter().fold(true, |all, number| all & (0..size).contains(number)).then_some(numbers)
    }

    /// Reads rows with an index for each of `sizes`, and gives each row's position in those axes
    /// taken as one, or `None` if an index is negative. It fails if one is below `least` or too large.
    pub fn positions<'a>(
        self,
        inputs: Reader<'a>,
        sizes: &'a [usize],
        least: i64,
    ) -> Result<impl Fn(usize) -> Option<usize> + Copy + 'a, KernelError> {
        let index = self.read(inputs);
        for (index, &size) in (0..self.count).map(index).zip(sizes.iter().cycle()) {
            if !(least..size as i64).contains(&index) {
                return Err(KernelError::Invalid(format!(
                    "index {index} is out of range for a size of {size}"
                )));
            }
        }
        Ok(move |row: usize| {
            let mut numbered = sizes.iter().zip(row * sizes.len()..);
            numbered.try_fold(0, |position, (size, at)| {
                Some(position * size + usize::try_from(index(at)).ok()?)
            })
        })
    }
}
