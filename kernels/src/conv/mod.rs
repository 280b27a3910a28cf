//! Convolutions and matrix products.

mod params;
mod scalar;
mod shape;

pub use params::{Codes, ConvError, Filter8, FilterF32, FixedPoint, Requantize, Rescale};
pub use shape::{ConvShape, Layout};

use crate::{Isa, Pool};

fn check_len(what: &'static str, found: usize, expected: usize) -> Result<(), ConvError> {
    if found == expected { Ok(()) } else { Err(ConvError::Length { what, found, expected }) }
}

fn per_channel<T: Copy + Default>(
    what: &'static str,
    values: &[T],
    channels: usize,
) -> Result<Vec<T>, ConvError> {
    match *values {
        [] if what == "biases" => Ok(vec![T::default(); channels]),
        [one] if what != "biases" => Ok(vec![one; channels]),
        _ => check_len(what, values.len(), channels).map(|()| values.to_vec()),
    }
}

/// An 8-bit convolution that gives exact 32-bit sums.
#[derive(Clone, Debug)]
pub struct ConvSums {
    shape: ConvShape,
    weights: Vec<u8>,
    bias: Vec<i32>,
    codes: [(u8, u8); 2],
}

impl ConvSums {
    /// Checks the parameters and packs the weights.
    pub fn new(_isa: Isa, shape: &ConvShape, filter: &Filter8) -> Result<Self, ConvError> {
        shape.check()?;
        let mut conv =
            Self { shape: *shape, weights: Vec::new(), bias: Vec::new(), codes: [(0, 0); 2] };
        conv.repack(filter)?;
        Ok(conv)
    }

    /// Takes other constants for the same shape.
    pub fn repack(&mut self, filter: &Filter8) -> Result<(), ConvError> {
        check_len("weights", filter.weights.len(), self.shape.depth() * self.shape.out_channels)?;
        let read =
            |codes: Codes| Ok((codes.flip(), codes.to_unsigned("zero point", codes.zero_point)?));
        self.codes = [read(filter.input)?, read(filter.codes)?];
        self.bias = per_channel("biases", filter.bias, self.shape.out_channels)?;
        self.weights = scalar::to_ohwi(&self.shape, filter.weights, filter.layout).collect();
        Ok(())
    }

    /// The bytes of scratch memory that a run on `threads` threads needs.
    pub fn scratch_len(&self, _threads: usize) -> usize {
        0
    }

    /// Computes the output.
    pub fn run(&self, pool: &Pool, input: &[u8], output: &mut [i32], _scratch: &mut [u8]) {
        self.convolve(pool, input, output, |sum, _| sum);
    }

    fn convolve<T: Send>(
        &self,
        pool: &Pool,
        input: &[u8],
        output: &mut [T],
        finish: impl Fn(i32, usize) -> T + Sync,
    ) {
        assert_eq!((input.len(), output.len()), (self.shape.input_len(), self.shape.output_len()));
        let real = |byte: u8, (flip, zero): (u8, u8)| i32::from(byte ^ flip) - i32::from(zero);
        scalar::convolve(
            pool,
            &self.shape,
            (input, &self.weights, output),
            |sum: i32, x, w| sum.wrapping_add(real(x, self.codes[0]) * real(w, self.codes[1])),
            |sum, channel, _| finish(sum.wrapping_add(self.bias[channel]), channel),
        );
    }
}

#[derive(Clone, Debug)]
enum Stage {
    Rescale(Vec<f32>, f32),
    FixedPoint(Vec<i32>, u32, i64),
}

/// An 8-bit convolution that gives bytes.
#[derive(Clone, Debug)]
pub struct Conv8 {
    sums: ConvSums,
    stage: Stage,
    clamp: [u8; 2],
    flip: u8,
}

impl Conv8 {
    /// Checks the parameters and packs the weights.
    pub fn new(
        isa: Isa,
        shape: &ConvShape,
        filter: &Filter8,
        requantize: &Requantize,
    ) -> Result<Self, ConvError> {
        let sums = ConvSums::new(isa, shape, filter)?;
        Ok(match *requantize {
            Requantize::Rescale(Rescale { scales, output, clamp }) => {
                let zero = output.to_unsigned("zero point", output.zero_point)?;
                let stage =
                    Stage::Rescale(per_channel("scales", scales, shape.out_channels)?, zero.into());
                let clamp = [
                    output.to_unsigned("clamp", clamp[0])?,
                    output.to_unsigned("clamp", clamp[1])?,
                ];
                Self { sums, stage, clamp, flip: output.flip() }
            }
            Requantize::FixedPoint(FixedPoint { left_shift, multipliers, round, clamp }) => {
                let multipliers = per_channel("multipliers", multipliers, shape.out_channels)?;
                Self {
                    sums,
                    stage: Stage::FixedPoint(multipliers, left_shift, i64::from(round) << 30),
                    clamp,
                    flip: 0,
                }
            }
        })
    }

    /// Takes other weights and biases for the same shape and requantization.
    pub fn repack(&mut self, filter: &Filter8) -> Result<(), ConvError> {
        self.sums.repack(filter)
    }

    /// The bytes of scratch memory that a run on `threads` threads needs.
    pub fn scratch_len(&self, _threads: usize) -> usize {
        0
    }

    /// Computes the output.
    pub fn run(&self, pool: &Pool, input: &[u8], output: &mut [u8], _scratch: &mut [u8]) {
        self.sums.convolve(pool, input, output, |sum, channel| {
            let code = match &self.stage {
                Stage::Rescale(scales, zero) => {
                    (sum as f32).mul_add(scales[channel], *zero).round_ties_even() as i64
                }
                Stage::FixedPoint(multipliers, left, rounding) => {
                    (i64::from(sum << left) * i64::from(multipliers[channel]) + rounding) >> 31
                }
            };
            code.max(self.clamp[0].into()).min(self.clamp[1].into()) as u8 ^ self.flip
        });
    }
}

/// A float convolution.
#[derive(Clone, Debug)]
pub struct ConvF32 {
    shape: ConvShape,
    weights: Vec<f32>,
    bias: Vec<f32>,
    clamp: [f32; 2],
}

impl ConvF32 {
    /// Checks the parameters and packs the weights.
    pub fn new(_isa: Isa, shape: &ConvShape, filter: &FilterF32) -> Result<Self, ConvError> {
        shape.check()?;
        let mut conv =
            Self { shape: *shape, weights: Vec::new(), bias: Vec::new(), clamp: filter.clamp };
        conv.repack(filter)?;
        Ok(conv)
    }

    /// Takes other constants for the same shape.
    pub fn repack(&mut self, filter: &FilterF32) -> Result<(), ConvError> {
        check_len("weights", filter.weights.len(), self.shape.depth() * self.shape.out_channels)?;
        self.bias = per_channel("biases", filter.bias, self.shape.out_channels)?;
        self.weights = scalar::to_ohwi(&self.shape, filter.weights, filter.layout).collect();
        self.clamp = filter.clamp;
        Ok(())
    }

    /// The bytes of scratch memory that a run on `threads` threads needs.
    pub fn scratch_len(&self, _threads: usize) -> usize {
        0
    }

    /// Computes the output.
    pub fn run(&self, pool: &Pool, input: &[f32], output: &mut [f32], scratch: &mut [u8]) {
        self.run_adding(pool, input, None, output, scratch);
    }

    /// Computes the output, and adds `residual`, which has the output's shape, before the clamp.
    pub fn run_adding(
        &self,
        pool: &Pool,
        input: &[f32],
        residual: Option<&[f32]>,
        output: &mut [f32],
        _scratch: &mut [u8],
    ) {
        assert_eq!((input.len(), output.len()), (self.shape.input_len(), self.shape.output_len()));
        let [low, high] = self.clamp;
        scalar::convolve(
            pool,
            &self.shape,
            (input, &self.weights, output),
            |sum: f32, x, w| sum + x * w,
            |sum, channel, index| {
                let sum =
                    sum + self.bias[channel] + residual.map_or(0.0, |residual| residual[index]);
                if sum < low {
                    low
                } else if sum > high {
                    high
                } else {
                    sum
                }
            },
        );
    }
}
