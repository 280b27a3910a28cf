//! Operations on the height and width of an image, without weights.

use super::Decoded;
use crate::front::nnapi::codes::OperationCode::*;
use crate::front::nnapi::cursor::{Cursor, Read};
use crate::front::nnapi::row::{FLOATS, FLOATS_AND_QUANT8, PADDING, PAIR, Row, row};
use crate::front::nnapi::signature::Slot::{self, Data, Either, Flag, Float, Int, List, Optional};
use crate::model::operation::{
    BatchToSpace, DepthToSpace, Interpolation, Pool, PoolKind, Resize, Sampling, SpaceToBatch,
    SpaceToDepth,
};
use crate::model::{Padding, Window};

pub(super) const ROWS: &[Row] = &[
    row(AVERAGE_POOL_2D, FLOATS_AND_QUANT8, POOL_INPUTS, |c| pool(c, PoolKind::Average)),
    row(L2_POOL_2D, FLOATS, POOL_INPUTS, |c| pool(c, PoolKind::L2)),
    row(MAX_POOL_2D, FLOATS_AND_QUANT8, POOL_INPUTS, |c| pool(c, PoolKind::Max)),
    row(RESIZE_BILINEAR, FLOATS_AND_QUANT8, BILINEAR_INPUTS, |c| {
        resize(c, Interpolation::Bilinear)
    }),
    row(RESIZE_NEAREST_NEIGHBOR, FLOATS_AND_QUANT8, NEAREST_INPUTS, |c| {
        resize(c, Interpolation::Nearest)
    }),
    row(BATCH_TO_SPACE_ND, FLOATS_AND_QUANT8, &[Data, List, Optional, Flag], batch_to_space),
    row(DEPTH_TO_SPACE, FLOATS_AND_QUANT8, &[Data, Int, Optional, Flag], depth_to_space),
    row(SPACE_TO_BATCH_ND, FLOATS_AND_QUANT8, &[Data, List, List, Optional, Flag], space_to_batch),
    row(SPACE_TO_DEPTH, FLOATS_AND_QUANT8, &[Data, Int, Optional, Flag], space_to_depth),
];

/// Width and height, or the factors of both.
const NEW_SIZE: Slot = Either(&[PAIR], &[Float, Float]);
const POOL_INPUTS: &[Slot] = &[Data, PADDING, PAIR, PAIR, Int, Optional, Flag];
const BILINEAR_INPUTS: &[Slot] = &[Data, NEW_SIZE, Optional, Flag, Optional, Flag, Optional, Flag];
const NEAREST_INPUTS: &[Slot] = &[Data, NEW_SIZE, Flag, Optional, Flag, Optional, Flag];

/// Explicit padding starts a run of at least this many int32 inputs: four amounts, two strides and
/// an activation. A padding scheme starts a shorter run.
const INTS_WITH_AMOUNTS: usize = 7;

pub(super) fn padding(c: &mut Cursor) -> Read<Padding> {
    if c.ints_ahead() < INTS_WITH_AMOUNTS {
        return padding_scheme(c);
    }
    let [left, right, top, bottom] = c.several(|c| c.size("padding"))?;
    Ok(Padding::Explicit([[top, bottom], [left, right]]))
}

pub(super) fn padding_scheme(c: &mut Cursor) -> Read<Padding> {
    match c.int()? {
        1 => Ok(Padding::Same),
        2 => Ok(Padding::Valid),
        code => Err(c.invalid(format!("the padding scheme is {code}; expected 1 or 2"))),
    }
}

fn pool(c: &mut Cursor, kind: PoolKind) -> Decoded {
    let (input, padding) = (c.tensor()?, padding(c)?);
    let (window, size) = (Window::new(c.size_pair("stride")?, padding), c.size_pair("window")?);
    let (activation, nchw) = (c.activation()?, c.flag()?);
    c.image_primitive(input, nchw, |input| Pool { input, kind, size, window, activation })
}

fn resize(c: &mut Cursor, interpolation: Interpolation) -> Decoded {
    let (input, by_factor) = (c.tensor()?, c.ints_ahead() == 0);
    let ([width, height], nchw) = (c.several(Cursor::number)?, c.flag()?);
    let sampling = match c.several(Cursor::flag)? {
        [false, false] => Sampling::Asymmetric,
        [true, false] => Sampling::AlignCorners,
        [false, true] => Sampling::HalfPixel,
        [true, true] => return Err(c.invalid("it both aligns corners and centres on half pixels")),
    };
    let [_, rows, columns, _] = c.nhwc_sizes(input, nchw)?;
    let size = [(height, rows), (width, columns)].map(|(number, old)| {
        // Single precision decides where a product rounds, as on Android.
        if by_factor { (old as f32 * number as f32) as usize } else { number as usize }
    });
    c.image_primitive(input, nchw, |input| Resize { input, interpolation, sampling, size })
}

fn depth_to_space(c: &mut Cursor) -> Decoded {
    let (input, block, nchw) = (c.tensor()?, c.size("block size")?, c.flag()?);
    c.image_primitive(input, nchw, |input| DepthToSpace { input, block })
}

fn space_to_depth(c: &mut Cursor) -> Decoded {
    let (input, block, nchw) = (c.tensor()?, c.size("block size")?, c.flag()?);
    c.image_primitive(input, nchw, |input| SpaceToDepth { input, block })
}

fn batch_to_space(c: &mut Cursor) -> Decoded {
    let (input, block, nchw) = (c.tensor()?, c.tensor()?, c.flag()?);
    let block = c.binder().size_array("block", block)?;
    c.image_primitive(input, nchw, |input| BatchToSpace { input, block, crops: [[0; 2]; 2] })
}

fn space_to_batch(c: &mut Cursor) -> Decoded {
    let ([input, block, padding], nchw) = (c.several(Cursor::tensor)?, c.flag()?);
    let block = c.binder().size_array("block", block)?;
    let [top, bottom, left, right] = c.binder().size_array("padding", padding)?;
    let padding = [[top, bottom], [left, right]];
    c.image_primitive(input, nchw, |input| SpaceToBatch { input, block, padding })
}
