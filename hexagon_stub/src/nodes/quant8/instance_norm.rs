//! The 8-bit instance normalizations, whose range follows the data.

use hexbridge_graph::nodes::quant8::statistics;
use hexbridge_graph::nodes::{NodeContext, NodeResult};
use hexbridge_graph::{Range, require};
use hexbridge_kernels::quant8::saturate_u8;
use hexbridge_kernels::try_reuse;

use super::mul_i16;
use super::short_float::ShortFloat;
use crate::nodes::out_of_memory;
use crate::simulation::{Io, Simulation};

/// The channels that the node works on at once.
const LANES: usize = 32;
/// The code with which it pads an image to an even height and a width of whole vectors. It takes
/// the padding out of the sums again, but not out of the extremes.
const PADDING: u8 = 128;

pub(crate) struct InstanceNorm {
    spec: statistics::InstanceNorm,
    /// Of each image, in order.
    channels: Vec<Channel>,
}

/// The value of a code is `code * gain - offset`.
#[derive(Clone, Copy, Default)]
struct Channel {
    gain: ShortFloat,
    offset: ShortFloat,
}

/// What the runtime's comparisons of the halves of a vector end with.
fn winner(mut lanes: [ShortFloat; LANES], beats: impl Fn(ShortFloat, ShortFloat) -> bool) -> f32 {
    for half in [16, 8, 4, 2, 1] {
        for lane in 0..half {
            if !beats(lanes[lane], lanes[lane + half]) {
                lanes[lane] = lanes[lane + half];
            }
        }
    }
    lanes[0].to_f32()
}

impl InstanceNorm {
    /// A channel of an image, and the values of its lowest and highest code.
    fn channel(&self, io: &Io, image: &[u8], channel: usize) -> (Channel, [ShortFloat; 2]) {
        let [_, height, width, depth] = self.spec.shape;
        let area = height * width;
        let padded = height.next_multiple_of(2) * width.next_multiple_of(4) - area;
        let codes =
            image[channel..].iter().step_by(depth).chain(std::iter::repeat_n(&PADDING, padded));
        let (mut sums, mut least, mut most) = ([0; 2], u8::MAX, 0);
        for &code in codes {
            sums = [sums[0] + u64::from(code), sums[1] + u64::from(code).pow(2)];
            (least, most) = (least.min(code), most.max(code));
        }
        let [sum, squares] = [1, 2].map(|power| {
            let surplus = padded as u64 * u64::from(PADDING).pow(power);
            ShortFloat::of_integer(sums[power as usize - 1]) - ShortFloat::of_integer(surplus)
        });
        let (area, epsilon) = (area as f32, area as f32 * self.spec.epsilon);
        let spread = squares * ShortFloat::of(area) - sum * sum;
        let mut gain = match ShortFloat::of(epsilon * epsilon).exceeds(spread) {
            true => ShortFloat::default(),
            false => spread.inverse_root() * ShortFloat::of(area),
        };
        let mean = sum * ShortFloat::of(area.recip());
        let mut offset = mean * gain;
        if let Some(ranges) = self.spec.affine {
            let [gamma, beta] = [(4, ranges[0]), (7, ranges[1])].map(|(input, range)| {
                ShortFloat::of(
                    f32::from(io.input::<u8>(input)[channel]).mul_add(range.step(), range.min),
                )
            });
            gain = gamma * gain;
            offset = mean * gain - beta;
        }
        let ends = [if least == most { 0 } else { least }, most];
        let [low, high] = ends.map(|code| ShortFloat::of_integer(code.into()) * gain - offset);
        let ends = match self.spec.affine {
            None => [low, high],
            Some(_) => [
                if low.exceeds(high) { high } else { low },
                if high.exceeds(low) { high } else { low },
            ],
        };
        (Channel { gain, offset }, ends)
    }

    /// Finds the channels, and gives the range of all results.
    fn measure(&mut self, io: &Io) -> NodeResult<Range> {
        let ([batches, .., depth], codes) = (self.spec.shape, io.input::<u8>(0));
        try_reuse(&mut self.channels, batches * depth).map_err(out_of_memory)?;
        let mut range = Range::new(9999.0, -9999.0);
        for image in codes.chunks_exact(codes.len() / batches) {
            for first in (0..depth).step_by(LANES) {
                // The lanes beyond the depth give zero, or the offset that stands for zero.
                let unused =
                    self.spec.affine.map_or(ShortFloat::default(), |_| ShortFloat::of(0.0));
                let mut ends = [[unused; 2]; LANES];
                for (lane, index) in ends.iter_mut().zip(first..depth) {
                    let channel;
                    (channel, *lane) = self.channel(io, image, index);
                    self.channels.push(channel);
                }
                let min = winner(ends.map(|[low, _]| low), |a, b| b.exceeds(a));
                let max = winner(ends.map(|[_, high]| high), ShortFloat::exceeds);
                range = range.union(Range::new(min, max));
            }
        }
        Ok(range)
    }
}

impl Simulation for InstanceNorm {
    type Spec<'a> = statistics::InstanceNorm;

    fn new(spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<Self> {
        Ok(Self { spec, channels: Vec::new() })
    }

    fn update(&mut self, spec: Self::Spec<'_>, _: &NodeContext) -> NodeResult<()> {
        self.spec = spec;
        Ok(())
    }

    fn run(&mut self, io: &mut Io) -> NodeResult<()> {
        let range = self.measure(io)?;
        // The runtime keeps the codes per unit in an integer, which shrinks all results a little.
        let per_unit = (255.0 / range.span()).trunc();
        let is_sound = range.max > 0.0 && (1.0..2e9).contains(&per_unit);
        require!(is_sound, D10, "the results have the range {range}");
        let (scale, origin) = (ShortFloat::of(per_unit), ShortFloat::of(range.min * per_unit));
        let ([batches, .., depth], codes) = (self.spec.shape, io.input::<u8>(0));
        let (image_len, output) = (codes.len() / batches, io.output::<u8>(0));
        for (index, channel) in self.channels.iter().enumerate() {
            let (gain, offset) = (channel.gain * scale, channel.offset * scale + origin);
            // Both are brought to halves of an output step.
            let shifts = [(gain.shift + 6).min(15), offset.shift + 14];
            let fits = [gain, offset]
                .iter()
                .zip(shifts)
                .all(|(term, shift)| shift >= 0 || term.mantissa == 0);
            require!(
                fits,
                D10,
                "channel {} has the gain {} and the offset {}",
                index % depth,
                gain.to_f32(),
                offset.to_f32()
            );
            let offset = if shifts[1] > 15 { 0 } else { offset.mantissa >> shifts[1].max(0) };
            let image = index / depth * image_len;
            for at in (image + index % depth..image + image_len).step_by(depth) {
                let negated =
                    mul_i16(gain.mantissa, -128 * i32::from(codes[at])) >> shifts[0].max(0);
                output[at] = saturate_u8((i32::from((-offset - negated) as i16) + 1) >> 1);
            }
        }
        io.set_range(1, range);
        Ok(())
    }
}
