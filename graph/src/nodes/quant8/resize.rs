//! Bilinear and nearest-neighbour resizing.

use crate::node::Shape;
use crate::nodes::{Layout, Outcome, Site};
use crate::op::Op;
use crate::{refuse, require};

/// Which of the runtime's kernels resizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    Copy,
    Nearest,
    /// Bilinear, on slices.
    Sliced,
    /// Bilinear to twice the size, on slices with this margin.
    SlicedDouble {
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
}

/// Whether a bilinear resize that declares this output works on flat data.
pub fn stays_flat([_, _, width, depth]: Shape) -> bool {
    depth <= 2 && width.is_power_of_two()
}

impl Resize {
    fn is_scaled_by(&self, factor: usize) -> bool {
        self.size == [self.input[1] * factor, self.input[2] * factor]
    }

    /// The kernel for flat data, if it is right for these sizes.
    pub fn flat_kernel(&self) -> Outcome<Kernel> {
        let Self { input: [_, height, width, depth], size: [rows, columns], align_corners } = *self;
        if self.is_scaled_by(1) {
            return Ok(Kernel::Copy);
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
            return Ok(Kernel::FlatQuadruple);
        }
        require!(!(align_corners && self.size.contains(&1)), S4, "the result is {rows}x{columns}");
        Ok(Kernel::Flat)
    }
}

pub fn resize(site: &mut Site) -> Outcome<(Resize, Kernel)> {
    let input @ [batches, _, _, depth] = site.tensor(0, 1)?;
    let Some(size @ [(1..), (1..)]) = site.ints(1)?.to_array() else {
        refuse!(I18, "input 1 is not a height and a width");
    };
    let size = size.map(|size| size as usize);
    let resize = Resize { input, size, align_corners: site.has(4) && site.int(4)? != 0 };
    site.set_output(0, [batches, size[0], size[1], depth], 1)?;
    let margin = site.layout(0).margin();
    let kernel = if site.op() == Op::ResizeNearestNeighbor_8 {
        require!(
            !(resize.align_corners && size.contains(&1)),
            S3,
            "the result is {}x{}",
            size[0],
            size[1]
        );
        Kernel::Nearest
    } else if stays_flat(site.declared_output(0).max_sizes) {
        resize.flat_kernel()?
    } else {
        require!(batches == 1 || depth.div_ceil(32) % 2 == 1, S2, "the input is {input:?}");
        site.set_layout(
            0,
            if resize.is_scaled_by(1) { Layout::D32 { margin } } else { Layout::FRESH_D32 },
        );
        match resize.is_scaled_by(2) && !resize.align_corners && margin.is_multiple_of(2) {
            true => Kernel::SlicedDouble { margin },
            false if resize.is_scaled_by(1) => Kernel::Copy,
            false => Kernel::Sliced,
        }
    };
    site.set_varying_range(1)?;
    site.set_range(1, site.range(2)?)?;
    Ok((resize, kernel))
}
