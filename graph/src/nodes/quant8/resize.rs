//! Bilinear and nearest-neighbour resizing.

use crate::node::Shape;
use crate::nodes::parameters::Interpolation;
use crate::nodes::{FULL_MARGIN, Layout, NodeContext, NodeResult};
use crate::{refuse, require};

/// Which of the runtime's implementations resizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResizeMethod {
    Copy,
    Nearest,
    /// Bilinear, on d32 data.
    D32,
    /// Bilinear to twice the size, on d32 data with this margin.
    D32Double {
        margin: usize,
    },
    /// Bilinear, on flat data.
    Flat,
    /// Bilinear to four times the width with aligned corners, on flat data.
    FlatQuadruple,
}

/// A change of height and width.
#[derive(Clone, Copy, Debug)]
pub struct Resize {
    pub input: Shape,
    pub size: [usize; 2],
    pub align_corners: bool,
    pub half_pixel_centers: bool,
}

/// Whether a bilinear resize that declares this output works on flat data.
pub fn stays_flat([_, _, width, depth]: Shape) -> bool {
    depth <= 2 && width.is_power_of_two()
}

impl Resize {
    /// The result of a d32 resize gets new spare columns, but inherits the spare rows.
    fn layout(&self, input: Layout) -> Layout {
        if self.is_scaled_by(1) {
            input.to_d32()
        } else if input.lacks_rows() || (self.input[1] == 1 && input.margin() < FULL_MARGIN) {
            Layout::D32WithoutRows { margin: FULL_MARGIN }
        } else {
            Layout::D32_FULL_MARGIN
        }
    }

    fn is_scaled_by(&self, factor: usize) -> bool {
        self.size == [self.input[1] * factor, self.input[2] * factor]
    }

    /// The method for flat data, if it is right for these sizes.
    pub fn flat_method(&self) -> NodeResult<ResizeMethod> {
        let Self { input: [_, height, width, depth], size: [rows, columns], align_corners, .. } =
            *self;
        if self.is_scaled_by(1) {
            return Ok(ResizeMethod::Copy);
        }
        if align_corners && columns == 4 * width && width % 3 == 1 && width * depth < 384 {
            // Two or four threads each take a share of the rows that is rounded, perhaps down.
            for threads in [2, 4].map(|threads| height.min(threads)) {
                let done = (rows + threads / 2) / threads * threads;
                require!(
                    done >= rows && rows >= threads * threads,
                    S4,
                    "{threads} threads cannot share {rows} rows"
                );
            }
            return Ok(ResizeMethod::FlatQuadruple);
        }
        require!(!(align_corners && self.size.contains(&1)), S4, "the result is {rows}x{columns}");
        Ok(ResizeMethod::Flat)
    }
}

pub fn resize(
    ctx: &mut NodeContext,
    interpolation: Interpolation,
) -> NodeResult<(Resize, ResizeMethod)> {
    let input @ [batches, _, _, depth] = ctx.tensor(0, 1)?;
    let Some(size @ [(1..), (1..)]) = ctx.ints(1)?.to_array() else {
        refuse!(I18, "input 1 is not a height and a width");
    };
    let size = size.map(|size| size as usize);
    let align_corners = ctx.has(4) && ctx.int(4)? != 0;
    let half_pixel_centers = ctx.has(5) && ctx.int(5)? != 0;
    require!(
        !(align_corners && half_pixel_centers),
        I18,
        "it has aligned corners and half-pixel centres"
    );
    let resize = Resize { input, size, align_corners, half_pixel_centers };
    ctx.set_output(0, [batches, size[0], size[1], depth], 1)?;
    let margin = ctx.layout(0).margin();
    let method = match interpolation {
        Interpolation::Nearest => {
            require!(
                !(resize.align_corners && size.contains(&1)),
                S3,
                "the result is {}x{}",
                size[0],
                size[1]
            );
            ResizeMethod::Nearest
        }
        Interpolation::Bilinear if stays_flat(ctx.declared_output(0).max_sizes) => {
            resize.flat_method()?
        }
        Interpolation::Bilinear => {
            require!(batches == 1 || depth.div_ceil(32) % 2 == 1, S2, "the input is {input:?}");
            ctx.set_layout(0, resize.layout(ctx.layout(0)));
            match resize.is_scaled_by(2) && !resize.align_corners && margin.is_multiple_of(2) {
                // How the later runtime rounds these is not known.
                _ if half_pixel_centers => ResizeMethod::Flat,
                true => ResizeMethod::D32Double { margin },
                false if resize.is_scaled_by(1) => ResizeMethod::Copy,
                false => ResizeMethod::D32,
            }
        }
    };
    ctx.set_varying_range(1)?;
    ctx.set_range(1, ctx.range(2)?)?;
    Ok((resize, method))
}
