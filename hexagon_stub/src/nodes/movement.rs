//! Data movement, on floats and on 8- and 16-bit codes.

use hexbridge_graph::nodes::NodeResult;
use hexbridge_graph::nodes::movement::{Gather, Join, Move, Movement, Split, Table};
use hexbridge_graph::{Range, elements, refuse};
use hexbridge_kernels::movement::{self, Mirror, Span};

use crate::simulation::{Io, Stateless};

impl Stateless for Move {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        let Self { input, shape, element_size: size, how } = *self;
        let (x, y) = (&io.bytes(input)[..elements(shape) * size], io.output::<u8>(0));
        match how {
            Movement::Copy => y.copy_from_slice(x),
            Movement::Transpose(order) => movement::transpose(x, &shape, &order, y, size),
            Movement::Slice { start, count, stride } => {
                let spans = [0, 1, 2, 3].map(|i| Span {
                    start: start[i],
                    count: count[i],
                    stride: stride[i],
                });
                movement::slice(x, &shape, &spans, y, size);
            }
            Movement::Tile(multiples) => movement::tile(x, &shape, &multiples, y, size),
            Movement::Shuffle { axis, groups } => {
                movement::shuffle(x, &shape, axis, groups, y, size)
            }
            Movement::Pad { pads, fill } => movement::pad(x, &shape, &pads, &fill[..size], y),
            Movement::Mirror { pads, repeats_edge } => {
                let mode = if repeats_edge { Mirror::Symmetric } else { Mirror::Reflect };
                movement::mirror_pad(x, &shape, &pads, mode, y, size);
            }
            Movement::SpaceToDepth { block } => movement::space_to_depth(x, shape, block, y, size),
            Movement::DepthToSpace { block, crops } => {
                movement::depth_to_space(x, shape, block, crops, y, size)
            }
            Movement::SpaceToBatch { block, pads, fill } => {
                movement::space_to_batch(x, shape, block, pads, &fill[..size], y)
            }
            Movement::BatchToSpace { block, crops } => {
                movement::batch_to_space(x, shape, block, crops, y, size)
            }
        }
        Ok(())
    }
}

impl Stateless for Split {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        let (whole, count) = (io.bytes(self.input), self.shape[self.axis] / self.pieces);
        for piece in 0..self.pieces {
            let output = io.output(piece * self.spacing);
            movement::extract(
                whole,
                &self.shape,
                self.axis,
                piece * count,
                count,
                output,
                self.element_size,
            );
        }
        Ok(())
    }
}

impl Stateless for Join {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        let (shape, axis) = (self.shape, self.axis);
        let mut start = 0;
        for input in 1..=self.inputs {
            let (piece, count) =
                (io.bytes(input), elements(io.shape(input)) / (elements(shape) / shape[axis]));
            let end = |which: usize| io.first(which * self.inputs + input);
            match self.has_ranges().then(|| self.rescale(Range::new(end(1), end(2)))).flatten() {
                Some(rescale) => movement::insert_rescaled(
                    io.output(0),
                    &shape,
                    axis,
                    start,
                    count,
                    piece,
                    rescale,
                ),
                None => movement::insert(
                    io.output(0),
                    &shape,
                    axis,
                    start,
                    count,
                    piece,
                    self.element_size,
                ),
            }
            start += count;
        }
        Ok(())
    }
}

fn clamped(index: i32, count: usize) -> usize {
    (index.max(0) as usize).min(count - 1)
}

impl Stateless for Gather {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        let (indices, table, count) = (io.input::<i32>(0), io.bytes(1), self.table[self.axis]);
        if self.checked
            && let Some(index) = indices.iter().find(|&&index| !(0..count as i32).contains(&index))
        {
            refuse!(I18, "the index {index} lies outside a table of {count}, under padding SAME");
        }
        movement::gather_clamped(
            table,
            &self.table,
            self.axis,
            indices,
            io.output(0),
            self.element_size,
        );
        Ok(())
    }
}

impl Stateless for Table {
    fn run(&self, io: &mut Io) -> NodeResult<()> {
        let (indices, table) = (io.input::<i32>(0), io.bytes(1));
        let lookups = indices.iter().zip(self.parts.iter().cycle());
        for (result, (&index, part)) in io.output::<u8>(0).chunks_exact_mut(self.entry).zip(lookups)
        {
            result.copy_from_slice(
                &table[(part.start + clamped(index, part.len())) * self.entry..][..self.entry],
            );
        }
        Ok(())
    }
}
