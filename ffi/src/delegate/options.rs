//! Reads the parameter structs of builtin operators, from the layouts of `builtin_op_data.h`.

use std::ffi::c_void;

use hexbridge::Padding;
use hexbridge::front::tflite::Options;

/// The fields of a struct: words of four bytes, some of which hold up to four flags.
#[derive(Clone, Copy)]
struct Fields(*const i32);

impl Fields {
    fn int(self, word: usize) -> i32 {
        // SAFETY: `read` names only fields that the operator's struct has.
        unsafe { self.0.add(word).read() }
    }

    fn float(self, word: usize) -> f32 {
        f32::from_bits(self.int(word) as u32)
    }

    fn flag(self, word: usize, byte: usize) -> bool {
        // SAFETY: as in `int`.
        unsafe { self.0.add(word).cast::<u8>().add(byte).read() != 0 }
    }

    /// A height and a width. The struct has the width first.
    fn pair(self, word: usize) -> [i32; 2] {
        [self.int(word + 1), self.int(word)]
    }

    /// The padding and the stride, with which every struct of a sliding window starts.
    fn window(self) -> (Padding, [i32; 2]) {
        (if self.int(0) == 1 { Padding::Same } else { Padding::Valid }, self.pair(1))
    }
}

/// LSTMs have none here, since their state keeps them in LiteRT.
///
/// # Safety
/// `data` must be null or point to the struct of the builtin `operator`.
pub unsafe fn read(operator: &str, data: *const c_void) -> Options {
    let (f, mut o) = (Fields(data.cast()), Options::default());
    match operator {
        _ if data.is_null() => {}
        "CONV_2D" => {
            ((o.padding, o.stride), o.activation, o.dilation) = (f.window(), f.int(3), f.pair(4));
        }
        "DEPTHWISE_CONV_2D" => {
            ((o.padding, o.stride), o.activation, o.dilation) = (f.window(), f.int(4), f.pair(5));
        }
        "AVERAGE_POOL_2D" | "L2_POOL_2D" | "MAX_POOL_2D" => {
            ((o.padding, o.stride), o.filter, o.activation) = (f.window(), f.pair(3), f.int(5));
        }
        "TRANSPOSE_CONV" => ((o.padding, o.stride), o.activation) = (f.window(), f.int(3)),
        "FULLY_CONNECTED" => {
            (o.activation, o.shuffled_weights, o.keep_dims) =
                (f.int(0), f.int(1) != 0, f.flag(2, 0));
        }
        "BATCH_MATMUL" => o.adjoint = [f.flag(0, 0), f.flag(0, 1)],
        "ADD" | "DIV" | "L2_NORMALIZATION" | "MUL" | "SUB" => o.activation = f.int(0),
        "GELU" => o.approximate = f.flag(0, 0),
        "LEAKY_RELU" => o.alpha = f.float(0),
        "SOFTMAX" => o.beta = f.float(0),
        "LOCAL_RESPONSE_NORMALIZATION" => {
            (o.radius, o.bias, o.alpha, o.beta) = (f.int(0), f.float(1), f.float(2), f.float(3));
        }
        "MEAN" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_PROD" | "SUM" => o.keep_dims = f.flag(0, 0),
        "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR" => {
            (o.align_corners, o.half_pixel_centers) = (f.flag(0, 0), f.flag(0, 1));
        }
        "CONCATENATION" => (o.axis, o.activation) = (f.int(0), f.int(1)),
        "DEPTH_TO_SPACE" | "SPACE_TO_DEPTH" => o.block_size = f.int(0),
        "GATHER" => (o.axis, o.batch_dims) = (f.int(0), f.int(1)),
        "MIRROR_PAD" => o.symmetric = f.int(0) == 2,
        "PACK" | "UNPACK" => o.axis = f.int(1),
        "RESHAPE" | "SQUEEZE" => {
            o.dims = (0..f.int(8).clamp(0, 8) as usize).map(|word| f.int(word)).collect();
        }
        "STRIDED_SLICE" => {
            (o.begin_mask, o.end_mask, o.ellipsis_mask) = (f.int(0), f.int(1), f.int(2));
            (o.new_axis_mask, o.shrink_axis_mask, o.offset) = (f.int(3), f.int(4), f.flag(5, 0));
        }
        _ => {}
    }
    o
}
