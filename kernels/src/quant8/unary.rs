//! Functions of one code, and conversions between 8-bit, 32-bit and float values.

use super::fixed::{mul_q15, mul_q31, round_shift, saturate_i16, saturate_u8};
use crate::broadcast::for_each_repeat;
use crate::isa::Isa;

#[inline(always)]
fn map<X: Copy, Y>(isa: Isa, input: &[X], out: &mut [Y], f: impl Fn(X) -> Y) {
    isa.vectorize(
        #[inline(always)]
        move || {
            for (y, &x) in out.iter_mut().zip(input) {
                *y = f(x);
            }
        },
    );
}

/// `(x * gain + bias) >> shift`, saturated to a code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Linear {
    /// Multiplies the input.
    pub gain: i32,
    /// Holds the zero codes and the rounding.
    pub bias: i32,
    /// The bits that are dropped.
    pub shift: u32,
}

impl Linear {
    /// Leaves every code as it is.
    pub const IDENTITY: Self = Self { gain: 1, bias: 0, shift: 0 };

    /// Turns the order of the codes round.
    pub const COMPLEMENT: Self = Self { gain: -1, bias: 255, shift: 0 };

    /// Multiplies the distance from one zero code by `gain / 2^shift`, rounding half up, and adds
    /// another.
    pub fn between(from_zero: u8, gain: i32, shift: u32, to_zero: u8) -> Self {
        let bias = (i32::from(to_zero) << shift) + (1 << shift >> 1) - i32::from(from_zero) * gain;
        Self { gain, bias, shift }
    }

    #[inline(always)]
    pub(super) fn of(self, code: u8) -> u8 {
        self.of_wide(code.into())
    }

    #[inline(always)]
    pub(super) fn of_wide(self, x: i32) -> u8 {
        saturate_u8(x.wrapping_mul(self.gain).wrapping_add(self.bias) >> self.shift)
    }

    /// Maps every code.
    pub fn apply(self, isa: Isa, input: &[u8], out: &mut [u8]) {
        if (self.of(0), self.of(255), self.gain) == (0, 255, 1 << self.shift) {
            return out.copy_from_slice(input);
        }
        match i16::try_from(self.gain) {
            // Known to be 16 bits wide, the gain takes a cheaper multiply.
            Ok(gain) => map(isa, input, out, move |x| Self { gain: gain.into(), ..self }.of(x)),
            Err(_) => map(isa, input, out, move |x| self.of(x)),
        }
    }
}

/// Limits every code to `low..=high`. Where the bounds cross, `high` wins.
pub fn clamp(isa: Isa, input: &[u8], low: u8, high: u8, out: &mut [u8]) {
    map(isa, input, out, move |x| x.max(low).min(high));
}

/// Copies codes into 32-bit integers.
pub fn widen(isa: Isa, input: &[u8], out: &mut [i32]) {
    map(isa, input, out, i32::from);
}

/// The lowest and the highest value, or `(i32::MAX, i32::MIN)` if there is none.
pub fn extent(isa: Isa, values: &[i32]) -> (i32, i32) {
    isa.vectorize(
        #[inline(always)]
        || values.iter().fold((i32::MAX, i32::MIN), |(low, high), &x| (low.min(x), high.max(x))),
    )
}

/// A way from 32-bit values to codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Narrow {
    /// `(x - before) * gain / 2^31 / 2^shift + after`, rounded after each division.
    Fixed {
        /// Subtracted first.
        before: i32,
        /// Below 1, with 31 bits of fraction.
        gain: i32,
        /// The bits that are dropped from the product.
        shift: u32,
        /// Added last.
        after: i32,
    },
    /// `x * gain + offset`, truncated.
    Float {
        /// Multiplies the value.
        gain: f32,
        /// Holds the zero code and the rounding.
        offset: f32,
    },
}

impl Narrow {
    /// Maps every value.
    pub fn apply(self, isa: Isa, input: &[i32], out: &mut [u8]) {
        match self {
            Self::Fixed { before, gain, shift, after } => {
                match Unsaturated::of(before, gain, shift, after) {
                    Some(way) => map(isa, input, out, move |x| way.code(x)),
                    None => {
                        map(isa, input, out, move |x| narrow_fixed(x, before, gain, shift, after))
                    }
                }
            }
            Self::Float { gain, offset } => {
                map(isa, input, out, move |x| (x as f32).mul_add(gain, offset) as u8);
            }
        }
    }
}

#[inline(always)]
fn narrow_fixed(x: i32, before: i32, gain: i32, shift: u32, after: i32) -> u8 {
    let scaled = round_shift(mul_q31(x.saturating_sub(before), gain), shift);
    saturate_u8(scaled.saturating_add(after))
}

/// [`Narrow::Fixed`] as one unsigned product, for values that are first limited to where the codes end.
#[derive(Clone, Copy)]
struct Unsaturated {
    limits: [i32; 2],
    /// Both have 32 bits of fraction, and count from the lower limit.
    gain: u32,
    offset: u64,
    shift: u32,
}

impl Unsaturated {
    /// There is none if a step could saturate within those limits.
    fn of(before: i32, gain: i32, shift: u32, after: i32) -> Option<Self> {
        let beyond = (257 + i64::from(after).abs()) << shift.min(30);
        let reach = (beyond < 1 << 28 && gain > 0).then(|| (beyond << 31) / i64::from(gain))?;
        let reach = i32::try_from(reach).ok()?;
        let limits = [before.checked_sub(reach)?, before.checked_add(reach)?];
        let rounding = (1 << 30) + (i64::from((after << shift) + (1 << shift >> 1)) << 31);
        let offset = 2 * (rounding - i64::from(reach) * i64::from(gain));
        Some(Self { limits, gain: 2 * gain as u32, offset: offset as u64, shift })
    }

    #[inline(always)]
    fn code(self, x: i32) -> u8 {
        let distance =
            x.max(self.limits[0]).min(self.limits[1]).wrapping_sub(self.limits[0]) as u32;
        let scaled = (u64::from(distance) * u64::from(self.gain)).wrapping_add(self.offset) >> 32;
        saturate_u8(scaled as i32 >> self.shift)
    }
}

/// Writes each code times its channel's gain plus its offset. That is cut by `shifts[0]` bits,
/// saturated to 16, and rounded by `shifts[1]` more.
pub fn scale_channels(
    isa: Isa,
    input: &[u8],
    channels: &[[i32; 2]],
    shifts: [u32; 2],
    out: &mut [u8],
) {
    let last = Linear::between(0, 1, shifts[1], 0);
    map_channels(isa, input, channels, out, move |x, [gain, offset]| {
        last.of_wide(saturate_i16(offset.wrapping_add(gain.wrapping_mul(x.into())) >> shifts[0]))
    });
}

#[inline(always)]
fn map_channels<C: Copy>(
    isa: Isa,
    input: &[u8],
    channels: &[C],
    out: &mut [u8],
    f: impl Fn(u8, C) -> u8,
) {
    isa.vectorize(
        #[inline(always)]
        move || {
            for_each_repeat(
                channels,
                input.len(),
                #[inline(always)]
                move |start, channels| {
                    for ((y, &x), &channel) in
                        out[start..].iter_mut().zip(&input[start..]).zip(channels)
                    {
                        *y = f(x, channel);
                    }
                },
            );
        },
    );
}

/// Quantizes floats by integer work on their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuantizeFloats {
    /// The exponent field that all values are shifted to.
    exponent: i32,
    offset: i32,
    gain: i32,
}

fn exponent_field(x: f32) -> i32 {
    (x.to_bits() >> 23 & 0xff) as i32
}

fn mantissa(x: f32) -> i32 {
    (x.to_bits() & 0x7f_ffff | 0x80_0000) as i32
}

impl QuantizeFloats {
    /// Prepares for a range that holds zero.
    pub fn new(min: f32, max: f32) -> Self {
        let span = (max - min) * (256.0 / 255.0);
        let exponent = exponent_field(span) + 4;
        let span_units = mantissa(span) >> 4;
        let min_units = mantissa(min) >> (exponent - exponent_field(min)).clamp(0, 24);
        let gain = (u32::MAX / span_units as u32) as i32;
        Self { exponent, offset: min_units + (span_units >> 9), gain }
    }

    /// Quantizes values that lie within 1500 spans of the range.
    pub fn apply(self, isa: Isa, input: &[f32], out: &mut [u8]) {
        map(isa, input, out, move |x| {
            let shift = (self.exponent - exponent_field(x)).clamp(-7, 24);
            let size = mantissa(x) << 7 >> (shift + 7);
            let units = if x.is_sign_negative() { -size } else { size } + self.offset;
            saturate_u8(((i64::from(units) * i64::from(self.gain)) >> 24) as i32)
        });
    }
}

/// Writes `(code - zero) * step`, with halves rounded away from zero.
pub fn dequantize(isa: Isa, input: &[u8], zero: u8, step: f32, out: &mut [f32]) {
    const DROPPED: u64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
    map(isa, input, out, move |x| {
        let exact = (f64::from(x) - f64::from(zero)) * f64::from(step);
        f64::from_bits((exact.to_bits() + DROPPED.div_ceil(2)) & !DROPPED) as f32
    });
}

/// The table from a code of `[0, x]` to the code of its root in `[0, sqrt(x)]`.
pub fn square_roots() -> [u8; 256] {
    std::array::from_fn(|code| (code as f32 * 255.0).sqrt().round() as u8)
}

/// A parametric ReLU, with one slope for each channel.
#[derive(Clone, Copy, Debug)]
pub struct Prelu<'a> {
    /// The input's zero code.
    pub in_zero: u8,
    /// The output's zero code.
    pub out_zero: u8,
    /// The slope below zero for each channel, on the scale that the method gives.
    pub slopes: &'a [i16],
}

impl Prelu<'_> {
    /// Works in 16 bits: `gain` and the slopes have `8 + shift` bits of fraction.
    pub fn apply(self, isa: Isa, input: &[u8], gain: i16, shift: u32, out: &mut [u8]) {
        let last = Linear::between(0, 1, shift, self.out_zero);
        self.map(isa, input, out, move |x, slope| {
            // The lowest code's distance is -255, so the product's high half has 16 bits.
            let scaled = mul_q15((x * 128).into(), if x < 0 { slope } else { gain }.into()) as i16;
            saturate_u8((i32::from(scaled) + last.bias) >> shift)
        });
    }

    /// Works in 32 bits. Each side of zero has a left shift, and a gain with 31 bits of fraction.
    pub fn apply_wide(self, isa: Isa, input: &[u8], sides: [(u32, i32); 2], out: &mut [u8]) {
        let ([below, above], out_zero) = (sides, i32::from(self.out_zero));
        self.map(isa, input, out, move |x, slope| {
            let (factor, (shift, gain)) = if x < 0 { (slope, below) } else { (1, above) };
            let scaled = mul_q31((i32::from(x) * i32::from(factor)).wrapping_shl(shift), gain);
            saturate_u8(scaled.saturating_add(out_zero))
        });
    }

    #[inline(always)]
    fn map(self, isa: Isa, input: &[u8], out: &mut [u8], f: impl Fn(i16, i16) -> u8) {
        let zero = i16::from(self.in_zero);
        map_channels(isa, input, self.slopes, out, move |x, slope| f(i16::from(x) - zero, slope));
    }
}

/// One of the two S-shaped curves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SCurve {
    /// From 0 to 1, in steps of 1/255.
    Sigmoid,
    /// From -1 to 1, in steps of 1/127.
    Tanh,
}

/// The constant, linear and square terms of 16 pieces of each curve's upper half.
#[rustfmt::skip]
const SIGMOID_PIECES: [[i16; 16]; 3] = [
    [0, 6443, 12403, 17531, 21675, 24859, 27210, 28898, 30083, 30904, 31466, 31848, 32107, 32282, 32399, 32479],
    [26275, 25197, 22371, 18553, 14542, 10905, 7910, 5601, 3899, 2681, 1829, 1240, 838, 565, 380, 255],
    [-8026, -21738, -29770, -31605, -28910, -23970, -18584, -13757, -9865, -6921, -4785, -3275, -2226, -1506, -1015, -680],
];
#[rustfmt::skip]
const TANH_PIECES: [[i16; 16]; 3] = [
    [0, 6418, 12354, 17462, 21590, 24761, 27104, 28784, 29965, 30782, 31342, 31723, 31981, 32155, 32272, 32351],
    [26172, 25098, 22283, 18480, 14485, 10862, 7879, 5579, 3883, 2671, 1822, 1236, 835, 563, 378, 254],
    [-7994, -21652, -29653, -31481, -28797, -23876, -18511, -13703, -9826, -6894, -4766, -3262, -2217, -1500, -1011, -677],
];

impl SCurve {
    /// The result for every code. `gain / 2^shift` takes the distance from `zero` to a position
    /// on the pieces, each of which is 2048 long.
    pub fn table(self, zero: u8, gain: i32, shift: u32) -> [u8; 256] {
        let (pieces, middle) = match self {
            Self::Sigmoid => (&SIGMOID_PIECES, 255 * 128),
            Self::Tanh => (&TANH_PIECES, 254 * 128),
        };
        std::array::from_fn(|code| {
            let distance = code as i32 - i32::from(zero);
            let position = saturate_i16(round_shift(distance.abs() * gain, shift));
            let [c0, c1, c2] = pieces.each_ref().map(|c| i32::from(c[position as usize >> 11]));
            let x = position & 0x7ff;
            let half = saturate_i16(c0 + mul_q15(x * 4, c1 + mul_q15(x, c2)));
            let signed = if distance < 0 { !half } else { half };
            saturate_u8(round_shift(round_shift(signed + middle, 1), 7))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_codes() -> Vec<u8> {
        (0..=255).chain(0..7).collect()
    }

    #[test]
    fn linear_maps_round_and_saturate_on_every_path() {
        let (input, mut out) = (all_codes(), all_codes());
        for isa in Isa::available() {
            for (gain, zero) in [(4096, 100), (4096, 7), (1000, 0), (9000, 255), (60000, 128)] {
                Linear::between(100, gain, 12, zero).apply(isa, &input, &mut out);
                let exact = |&x: &u8| (f64::from(x) - 100.0) * f64::from(gain) / 4096.0;
                let want = input.iter().map(|x| (exact(x) + 0.5 + f64::from(zero)) as u8);
                assert!(want.eq(out.iter().copied()), "{gain} on {}", isa.name());
            }
        }
    }

    #[test]
    fn floats_come_back_as_their_codes_and_saturate() {
        for isa in Isa::available() {
            for (step, zero) in [(0.1, 0), (3e-5, 128), (70.0, 255)] {
                let (input, mut out) = (all_codes(), vec![0; 265]);
                let mut floats = vec![0.0; input.len()];
                dequantize(isa, &input, zero, step, &mut floats);
                let quantize = QuantizeFloats::new(floats[0], floats[255]);
                floats.extend([-1400.0, 1400.0].map(|spans| spans * 255.0 * step));
                quantize.apply(isa, &floats, &mut out);
                assert_eq!(out, [input, vec![0, 255]].concat());
            }
        }
    }

    #[test]
    fn curves_are_within_a_step() {
        // A step of 1/32 is 320 units of position for tanh, and half that for the sigmoid.
        let (sigmoid, tanh) = (SCurve::Sigmoid.table(128, 160, 0), SCurve::Tanh.table(128, 320, 0));
        for code in 0..256 {
            let x = (code as f32 - 128.0) / 32.0;
            assert!((f32::from(sigmoid[code]) - 255.0 / (1.0 + (-x).exp())).abs() < 1.0);
            assert!((f32::from(tanh[code]) - 127.0 * (1.0 + x.tanh())).abs() < 1.0);
        }
    }

    #[test]
    fn the_unsigned_way_to_narrow_gives_the_same_codes() {
        let (mut rng, mut unsigned) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..3000 {
            let mut any = |most: u32| rng.i32(..) >> rng.u32(31 - most..32);
            let (before, gain, after) = (any(31), any(31) & i32::MAX, any(10));
            let near: Vec<_> = (0..99).map(|_| before.wrapping_add(any(31))).collect();
            let (input, shift) = ([&near[..], &[i32::MIN, i32::MAX]].concat(), rng.u32(..24));
            let mut codes = vec![0; input.len()];
            Narrow::Fixed { before, gain, shift, after }.apply(Isa::detect(), &input, &mut codes);
            let expected = input.iter().map(|&x| narrow_fixed(x, before, gain, shift, after));
            assert!(expected.eq(codes), "{before}, {gain}, {shift}, {after}");
            unsigned += usize::from(Unsaturated::of(before, gain, shift, after).is_some());
        }
        assert!(unsigned > 300, "{unsigned}");
    }

    #[test]
    fn each_code_gets_its_own_channel_however_long_the_tensor() {
        for (depth, pixels) in [(3, 2), (3, 400), (300, 5)] {
            let channels: Vec<_> = (0..depth).map(|channel| [channel, 4 * (channel % 7)]).collect();
            let input: Vec<_> = (0..depth * pixels).map(|index| (index % 5) as u8).collect();
            let mut codes = vec![0; input.len()];
            scale_channels(Isa::detect(), &input, &channels, [1, 1], &mut codes);
            for (index, &code) in (0..).zip(&codes) {
                let sum = index % 5 * (index % depth) + 4 * (index % depth % 7);
                assert_eq!(i32::from(code), ((sum + 2) / 4).min(255), "{index} of {depth}");
            }
        }
    }
}
