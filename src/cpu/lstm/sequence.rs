//! The loop over the time steps of a sequence, which all LSTMs share.

use bytemuck::cast_slice;
use hexbridge_kernels::cpu_float::Engine;
use hexbridge_kernels::lstm::{Cell, Multiplier};
use hexbridge_kernels::{ConvF32, ConvSums, Pool};

use crate::cpu::elementwise::map;
use crate::cpu::{scratch_for, take_scratch, typed};

/// The bytes of a float or of a 32-bit sum.
const SUM_SIZE: usize = 4;

/// A product with a matrix, which gives floats or exact sums.
pub(super) enum Matrix {
    Float(ConvF32),
    Quantized(ConvSums),
}

impl Matrix {
    fn scratch_len(&self, threads: usize) -> usize {
        match self {
            Self::Float(product) => product.scratch_len(threads),
            Self::Quantized(product) => product.scratch_len(threads),
        }
    }

    fn multiply(&self, pool: &Pool, rows: &[u8], sums: &mut [u8], scratch: &mut [u8]) {
        match self {
            Self::Float(product) => product.run(pool, cast_slice(rows), typed(sums), scratch),
            Self::Quantized(product) => product.run(pool, rows, typed(sums), scratch),
        }
    }
}

pub(super) struct Projection {
    pub matrix: Matrix,
    /// How a quantized matrix's sums become the output.
    pub requantize: Option<Requantize>,
}

pub(super) struct Requantize {
    pub rescale: Multiplier,
    pub zero_point: i32,
    pub clip: [i32; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub time_steps: usize,
    pub batch: usize,
    pub time_major: bool,
    pub gates: usize,
    pub cells: usize,
    pub outputs: usize,
}

pub(super) struct Sequence {
    pub sizes: Sizes,
    /// For all time steps at once.
    pub input_matrix: Matrix,
    pub recurrent_matrix: Matrix,
    pub cell: Box<dyn Cell>,
    pub projection: Option<Projection>,
    pub engine: Engine,
}

impl Sequence {
    /// The bytes of the input's products, the last output's, the hidden values and the projection.
    fn buffer_lens(&self) -> [usize; 4] {
        let Sizes { time_steps, batch, gates, cells, outputs, .. } = self.sizes;
        [[time_steps, gates, cells], [1, gates, cells], [1, 1, cells], [1, 1, outputs]]
            .map(|sizes| sizes.into_iter().fold(batch * SUM_SIZE, usize::saturating_mul))
    }

    pub fn scratch_len(&self) -> usize {
        let projection = self.projection.as_ref().map(|projection| &projection.matrix);
        let matrices = [&self.input_matrix, &self.recurrent_matrix].into_iter().chain(projection);
        let own = matrices.map(|matrix| matrix.scratch_len(self.engine.pool.threads())).max();
        scratch_for(self.buffer_lens(), own.unwrap_or(0))
    }

    /// Advances the last `output` and the `cells` through `input`. Every time step's output goes to
    /// `sequence` too, if there is one.
    pub fn run(
        &self,
        input: &[u8],
        [output, cells]: [&mut [u8]; 2],
        mut sequence: Option<&mut [u8]>,
        mut scratch: &mut [u8],
    ) {
        let (Sizes { time_steps, batch, time_major, .. }, Engine { isa, pool }) =
            (self.sizes, &self.engine);
        if time_steps == 0 {
            return;
        }
        let [from_input, from_output, hidden, projected] =
            self.buffer_lens().map(|len| take_scratch(&mut scratch, len));
        let [sums_len, cells_len, output_len] =
            [&*from_output, cells, output].map(|all| all.len() / batch);
        let hidden_len = output_len / self.sizes.outputs * self.sizes.cells;
        let hidden = &mut hidden[..batch * hidden_len];
        self.input_matrix.multiply(pool, input, from_input, scratch);
        for time in 0..time_steps {
            let row = |item: usize| {
                if time_major { time * batch + item } else { item * time_steps + time }
            };
            self.recurrent_matrix.multiply(pool, output, from_output, scratch);
            for (item, hidden) in hidden.chunks_exact_mut(hidden_len).enumerate() {
                let from_input = &mut from_input[row(item) * sums_len..][..sums_len];
                let products = [from_input, &mut from_output[item * sums_len..][..sums_len]];
                self.cell.advance(
                    *isa,
                    products,
                    &mut cells[item * cells_len..][..cells_len],
                    hidden,
                );
            }
            match &self.projection {
                None => output.copy_from_slice(hidden),
                Some(Projection { matrix, requantize: None }) => {
                    matrix.multiply(pool, hidden, output, scratch);
                }
                Some(Projection { matrix, requantize: Some(requantize) }) => {
                    matrix.multiply(pool, hidden, projected, scratch);
                    map(cast_slice(projected), output, |sum| requantize.code(sum) as u8);
                }
            }
            if let Some(sequence) = &mut sequence {
                for (item, output) in output.chunks_exact(output_len).enumerate() {
                    sequence[row(item) * output_len..][..output_len].copy_from_slice(output);
                }
            }
        }
    }
}

impl Requantize {
    fn code(&self, sum: i32) -> i32 {
        self.rescale.apply(sum).saturating_add(self.zero_point).clamp(self.clip[0], self.clip[1])
    }
}
