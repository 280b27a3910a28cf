//! Constant and mirror padding.

use super::{Move, Movement, finish, moved_shape, read_margins, with_margins};
use crate::node::{Padding, Shape};
use crate::nodes::{Layout, Outcome, Site};
use crate::op::Op;
use crate::require;

/// Pads `[1,1,k,2]` for the last `k` axes, and the padded shape.
fn padded(site: &Site, input: usize, least_rows: usize) -> Outcome<([[usize; 2]; 4], Shape)> {
    let (shape, listed) = (moved_shape(site, 0)?, site.shape(input)?);
    let sound = matches!(listed, [1, 1, rows, 2] if (least_rows..=4).contains(&rows));
    require!(sound, I18, "the pads are {listed:?}, not [1,1,k,2] with k from {least_rows} to 4");
    let mut pads = [[0; 2]; 4];
    read_margins(site, input, &mut pads[4 - listed[2]..])?;
    Ok((pads, [0, 1, 2, 3].map(|axis| with_margins(shape[axis], pads[axis]))))
}

pub fn pad(site: &mut Site) -> Outcome<Move> {
    let (pads, result) = padded(site, if site.op() == Op::Pad_f { 1 } else { 3 }, 1)?;
    let keeps_slices = site.layout(0) != Layout::Flat && site.is_constant(3) && pads[3] == [0, 0];
    if site.op() == Op::QuantizedPad_8 && keeps_slices {
        site.set_layout(0, Layout::FRESH_D32);
    }
    let moved = finish(site, result, 1, Movement::Copy)?;
    let code = match site.op() {
        Op::QuantizedPad_8 => fill_code(site, 255, 2)?,
        Op::QuantizedPad_V2_8 => site.first::<u8>(4)?.into(),
        Op::QuantizedPad_16 if site.has(4) => fill_code(site, 65536, 1536)?.min(0xFFFF) - 0x8000,
        _ => 0,
    };
    Ok(Move { how: Movement::Pad { pads, fill: code.to_le_bytes() }, ..moved })
}

/// The pad value as one of `steps` steps above the range's minimum. It may lie `slack` steps outside.
fn fill_code(site: &Site, steps: i32, slack: i32) -> Outcome<i32> {
    let (range, value) = (site.range(1)?, if site.has(4) { site.float(4)? } else { 0.0 });
    let strict = site.has(5) && site.int(5)? != 0;
    let position = steps as f32 * (value - range.min) / range.span();
    let near =
        value.is_infinite() || (-slack as f32..=(steps + slack) as f32).contains(&position.round());
    let inside = if strict { (range.min..=range.max).contains(&value) } else { near };
    require!(inside, L8, "the value {value} lies outside {range}");
    Ok(((position + 0.5) as i32).clamp(0, steps))
}

pub fn mirror_pad(site: &mut Site) -> Outcome<Move> {
    let padding = site.padding();
    let mirrors = matches!(padding, Padding::MirrorReflect | Padding::MirrorSymmetric);
    require!(mirrors, L10, "the padding is {padding}");
    let (shape, (pads, result)) = (site.shape(0)?, padded(site, 1, 4)?);
    let fits = (0..4).all(|axis| pads[axis].iter().all(|&amount| amount < shape[axis]));
    require!(fits, L7, "it pads {shape:?} by {pads:?}");
    finish(
        site,
        result,
        2,
        Movement::Mirror { pads, repeats_edge: padding == Padding::MirrorSymmetric },
    )
}
