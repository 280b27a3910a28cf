//! Operations that compute positions, decomposed into arithmetic on indexes and a gather, a choice
//! or a scatter. Those check the indexes in each run.

use super::decompositions::OperandResult;
use super::{BOOL, Binder, FLOAT, INT32};
use crate::model::BinaryFunction::{Add, Minimum, Sub};
use crate::model::operation::{
    Cast, Concat, CumSum, Gather, Pad, PadFill, Reduction, Relation, Scatter,
};
use crate::model::{Element, OperandId};

impl Binder {
    /// `count` numbers: the scalar `start`, and each further one `step` above the one before.
    pub fn progression(
        &mut self,
        start: OperandId,
        step: OperandId,
        count: usize,
    ) -> OperandResult {
        let first = self.broadcast(start, &[count.min(1)])?;
        let steps = self.broadcast(step, &[count.saturating_sub(1)])?;
        let input =
            self.add(Concat { inputs: vec![first, steps], axis: 0 }, self.element(start))?;
        self.add(CumSum { input, axis: 0, exclusive: false, reverse: false }, self.element(start))
    }

    /// The constant 0, `step`, `2 * step` and so on.
    fn multiples(&mut self, step: i64, count: usize, element: Element) -> OperandResult {
        let (zero, step) =
            (self.numbers(&[], &[0], element.clone())?, self.numbers(&[], &[step], element)?);
        self.progression(zero, step, count)
    }

    fn gather(
        &mut self,
        input: OperandId,
        indices: OperandId,
        axis: usize,
        batch_axes: usize,
    ) -> OperandResult {
        self.add(Gather { input, indices, axis, batch_axes }, self.element(input))
    }

    /// Element `at` of a list, as a list of one.
    pub fn entry(&mut self, list: OperandId, at: usize) -> OperandResult {
        self.slice(list, &[at as i64], &[1])
    }

    /// An index of an axis of `size`, of which a negative one counts from the end.
    pub fn wrap_index(&mut self, index: OperandId, size: usize) -> OperandResult {
        let (zero, size) = (self.number_like(index, 0)?, self.number_like(index, size as i64)?);
        let (is_negative, wrapped) =
            (self.compare(Relation::Less, index, zero)?, self.binary(Add, index, size)?);
        self.select(is_negative, wrapped, index)
    }

    /// `count` indexes of `axis`, from the computed `start` on.
    pub fn take_run(
        &mut self,
        input: OperandId,
        axis: usize,
        start: OperandId,
        count: usize,
        step: i64,
    ) -> OperandResult {
        let size = self.shape(input)[axis];
        if (count.saturating_sub(1) as u64).saturating_mul(step.unsigned_abs())
            >= size.max(1) as u64
        {
            return Err(self.invalid(format!(
                "{count} indexes with stride {step} do not fit a size of {size}"
            )));
        }
        let offsets = self.multiples(step, count, self.element(start))?;
        let indices = self.binary(Add, start, offsets)?;
        self.gather(input, indices, axis, 0)
    }

    /// As [`Self::slice`], from a `begin` that may be computed.
    pub fn slice_from(
        &mut self,
        mut input: OperandId,
        begin: OperandId,
        sizes: &[i64],
    ) -> OperandResult {
        let (terms, shape) = (self.terms("begin", begin)?, self.shape(input).to_vec());
        let starts: Vec<_> = terms.iter().map(|term| term.constant().unwrap_or(0)).collect();
        if starts.len() == shape.len() && sizes.len() == shape.len() {
            let mut computed: Vec<_> =
                (0..shape.len()).filter(|&axis| terms[axis].constant().is_none()).collect();
            // Whole axes come last, when there is least to copy.
            computed.sort_by_key(|&axis| sizes[axis] == shape[axis] as i64);
            for axis in computed {
                if sizes[axis] == -1 {
                    return Err(self.not_constant("size of a slice that runs to the end"));
                }
                let start = self.entry(begin, axis)?;
                input = self.take_run(input, axis, start, self.size("size", sizes[axis])?, 1)?;
            }
        }
        self.slice(input, &starts, sizes)
    }

    /// Pads with a `value` that is computed.
    pub fn pad_with(
        &mut self,
        input: OperandId,
        amounts: Vec<[usize; 2]>,
        value: OperandId,
    ) -> OperandResult {
        let pad = |binder: &mut Self, input| {
            let operation = Pad { input, amounts: amounts.clone(), fill: PadFill::Value(0.0) };
            binder.add(operation, binder.element(input))
        };
        let padded = pad(self, input)?;
        let sizes = self.shape(input).iter().zip(&amounts);
        let shape: Vec<_> =
            sizes.map(|(&size, &amount)| if amount == [0, 0] { 1 } else { size }).collect();
        let yes = self.numbers(&[], &[1], BOOL)?;
        let inside = self.broadcast(yes, &shape)?;
        let (is_inside, value) = (pad(self, inside)?, self.reshape(value, [])?);
        self.select(is_inside, padded, value)
    }

    /// A new `axis` of size `depth`, with the first of the two `values` at each index and the second elsewhere.
    pub fn one_hot(
        &mut self,
        indices: OperandId,
        depth: usize,
        axis: i64,
        values: [OperandId; 2],
    ) -> OperandResult {
        self.require_integers("index tensor", indices)?;
        let indices = self.expand_dims(indices, axis)?;
        let mut shape = vec![1; self.shape(indices).len()];
        let axis = self.axis(axis, shape.len())?;
        shape[axis] = depth;
        let places = self.multiples(1, depth, self.element(indices))?;
        let places = self.reshape(places, shape)?;
        let (on, off) = (self.reshape(values[0], [])?, self.reshape(values[1], [])?);
        let is_hot = self.compare(Relation::Equal, indices, places)?;
        self.select(is_hot, on, off)
    }

    /// `matrices`, which broadcast to `rows` by `columns`, with these `diagonals`.
    pub fn with_diagonals(
        &mut self,
        matrices: OperandId,
        diagonals: OperandId,
        [rows, columns]: [usize; 2],
    ) -> OperandResult {
        let (row, column) = (self.multiples(1, rows, INT32)?, self.multiples(1, columns, INT32)?);
        let row = self.expand_dims(row, -1)?;
        let is_diagonal = self.compare(Relation::Equal, row, column)?;
        let diagonals = self.expand_dims(diagonals, if rows <= columns { -1 } else { -2 })?;
        self.select(is_diagonal, diagonals, matrices)
    }

    /// Reverses the first `lengths[i]` indexes of `axis`, for each index `i` of `batch_axis`.
    pub fn reverse_sequence(
        &mut self,
        mut input: OperandId,
        lengths: OperandId,
        axis: usize,
        batch_axis: usize,
    ) -> OperandResult {
        self.require_integers("list of lengths", lengths)?;
        let (shape, given) = (self.shape(input).to_vec(), self.shape(lengths));
        if axis == batch_axis
            || axis >= shape.len()
            || shape.get(batch_axis..=batch_axis) != Some(given)
        {
            return Err(self.invalid(format!(
                "shape {shape:?} has no sequences along axis {axis} for lengths of shape {given:?} along axis {batch_axis}"
            )));
        }
        let (lengths, one) = (self.expand_dims(lengths, 1)?, self.number_like(lengths, 1)?);
        let forwards = self.multiples(1, shape[axis], self.element(lengths))?;
        let last = self.binary(Sub, lengths, one)?;
        let backwards = self.binary(Sub, last, forwards)?;
        let is_within = self.compare(Relation::Less, forwards, lengths)?;
        let indices = self.select(is_within, backwards, forwards)?;
        if batch_axis == 0 {
            return self.gather(input, indices, axis, 1);
        }
        let mut order = Vec::from_iter(0..shape.len());
        order.swap(0, batch_axis);
        input = self.transpose(input, order.clone())?;
        let reversed = self.gather(input, indices, order[axis], 1)?;
        self.transpose(reversed, order)
    }

    /// Zeros of `shape`, to which `updates` are added at the positions `indices`.
    pub fn scatter_nd(
        &mut self,
        indices: OperandId,
        updates: OperandId,
        shape: Vec<usize>,
    ) -> OperandResult {
        let (initial, merge) = (self.number_like(updates, 0)?, Some(Reduction::Sum));
        self.add(
            Scatter { initial, indices, updates, shape, merge, drops_negative: false },
            self.element(updates),
        )
    }

    /// Reduces the parts of `data` that have the same id, for each id below `count`.
    pub fn reduce_segments(
        &mut self,
        reduction: Reduction,
        data: OperandId,
        ids: OperandId,
        count: usize,
    ) -> OperandResult {
        let element = self.element(data);
        let initial = match (reduction, element.data_type.is_float()) {
            (Reduction::Sum | Reduction::Mean, _) => self.number_like(data, 0),
            (Reduction::Product, _) => self.number_like(data, 1),
            (Reduction::Max, false) => self.number_like(data, i64::MIN),
            (Reduction::Min, false) => self.number_like(data, i64::MAX),
            (Reduction::Max, true) => self.floats(&[], &[f32::MIN]),
            (Reduction::Min, true) => self.floats(&[], &[f32::MAX]),
        }?;
        let part = self.shape(data).get(self.shape(ids).len()..).unwrap_or_default();
        let (shape, indices) = ([&[count], part].concat(), self.expand_dims(ids, -1)?);
        let merge = Some(reduction);
        self.add(
            Scatter { initial, indices, updates: data, shape, merge, drops_negative: true },
            element,
        )
    }

    /// For each element, the int32 number of `boundaries` that are not above it, by a binary search.
    pub fn bucketize(&mut self, input: OperandId, boundaries: &[f32]) -> OperandResult {
        let (element, count) = (self.element(input), boundaries.len());
        if element.quantization().is_some() {
            return Err(
                self.invalid(format!("the input is {element}; expected float or plain integers"))
            );
        }
        if !boundaries.is_sorted() {
            return Err(self.invalid("the boundaries do not ascend"));
        }
        let values = self.add(Cast::saturating(input), FLOAT)?;
        // Entry `i` is the boundary that the result `i` needs to be passed.
        let table = self.floats(&[count + 1], &[&[f32::NEG_INFINITY], boundaries].concat())?;
        let (mut passed, all) =
            (self.numbers(&[], &[0], INT32)?, self.numbers(&[], &[count as i64], INT32)?);
        for bit in (0..=count.max(1).ilog2()).rev() {
            let step = self.number_like(passed, 1 << bit)?;
            let further = self.binary(Add, passed, step)?;
            let further = self.binary(Minimum, further, all)?;
            let boundary = self.gather(table, further, 0, 0)?;
            let is_below = self.compare(Relation::Less, values, boundary)?;
            passed = self.select(is_below, passed, further)?;
        }
        Ok(passed)
    }
}
