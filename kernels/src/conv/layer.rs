//! What the convolutions of every element type share.

use super::depthwise::Depthwise;
use super::gemm::Gemm;
use super::operands::{Tuning, Weights};
use super::output::{Output, OutputCursor};
use super::routines::Routines;
use super::{ConvShape, Run};
use crate::aligned::OutOfMemory;
use crate::pool::Pool;
use crate::scratch;

#[derive(Clone)]
enum Method {
    Gemm(Gemm),
    Depthwise(Depthwise),
}

#[derive(Clone)]
pub(super) struct Layer {
    pub shape: ConvShape,
    pub routines: &'static dyn Routines,
    pub output: Output,
    method: Method,
    /// The bytes of an input element.
    input_size: usize,
}

impl Layer {
    pub fn new(
        routines: &'static dyn Routines,
        shape: &ConvShape,
        weights: &Weights,
        tuning: &Tuning,
        output: Output,
    ) -> Result<Self, OutOfMemory> {
        let (format, activations) = (routines.format(), tuning.activations);
        let method = if shape.is_depthwise() {
            Method::Depthwise(Depthwise::new(format, shape, activations)?)
        } else {
            Method::Gemm(Gemm::new(format, shape, activations)?)
        };
        let mut layer =
            Self { shape: *shape, routines, output, method, input_size: activations.size };
        layer.pack(weights, tuning);
        Ok(layer)
    }

    /// The constants are of the same element type as those that the layer was made with.
    pub fn pack(&mut self, weights: &Weights, tuning: &Tuning) {
        match &mut self.method {
            Method::Gemm(gemm) => gemm.pack(weights),
            Method::Depthwise(depthwise) => depthwise.pack(weights),
        }
        self.tune(tuning);
    }

    /// The tuning is of the same element type as the one that the layer was made with.
    pub fn tune(&mut self, tuning: &Tuning) {
        match &mut self.method {
            Method::Gemm(gemm) => gemm.tune(tuning),
            Method::Depthwise(depthwise) => depthwise.tune(tuning),
        }
    }

    /// The weights of an 8-bit layer.
    pub fn unpack(&self) -> Vec<u8> {
        let mut filter = vec![0; self.shape.weights_len()];
        match &self.method {
            Method::Gemm(gemm) => gemm.unpack(&mut filter),
            Method::Depthwise(depthwise) => depthwise.unpack(&mut filter),
        }
        filter
    }

    pub fn scratch_len(&self, threads: usize) -> usize {
        let each = match &self.method {
            Method::Gemm(gemm) => gemm.scratch_len(),
            Method::Depthwise(depthwise) => depthwise.scratch_len(),
        };
        scratch::scratch_len(each, threads)
    }

    pub fn run(
        &self,
        pool: &Pool,
        input: &[u8],
        residual: Option<&[u8]>,
        output: &mut [u8],
        scratch: &mut [u8],
    ) {
        let size = self.output.size();
        assert_eq!(input.len(), self.shape.input_len() * self.input_size, "the input's bytes");
        assert_eq!(output.len(), self.shape.output_len() * size, "the output's bytes");
        assert_eq!(
            residual.map_or(output.len(), <[u8]>::len),
            output.len(),
            "the residual's bytes"
        );
        if output.is_empty() {
            return;
        }
        let target = OutputCursor {
            start: output.as_mut_ptr(),
            residual: residual.map(<[u8]>::as_ptr),
            pitch: self.shape.out_channels * size,
            channel: 0,
        };
        let run = Run { routines: self.routines, output: &self.output, pool, input, target };
        // SAFETY: the lengths were checked, and the routines are those that the plan was made for.
        unsafe {
            match &self.method {
                Method::Gemm(gemm) => gemm.run(&run, scratch),
                Method::Depthwise(depthwise) => depthwise.run(&run, scratch),
            }
        }
    }
}

impl std::fmt::Debug for Layer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.shape.fmt(formatter)
    }
}
