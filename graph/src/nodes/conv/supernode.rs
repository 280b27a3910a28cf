//! The nodes that convolve, add a bias and requantize in one.

use super::expanded::{self, Form};
use super::{
    Coding, Engine, Geometry, Phases, WEIGHTS, ZeroBy, coding, output_range, require_constants,
    require_per_channel,
};
use crate::node::elements;
use crate::nodes::{Outcome, Site, Values};
use crate::op::Op;
use crate::range::Range;
use crate::require;

const LEAST_SCALE: f32 = 1.0 / 2048.0;
const LARGEST_MULTIPLIER: f32 = 2.0;
/// In steps of the products.
const LARGEST_OFFSET: f32 = (1 << 30) as f32;

/// A node that convolves, adds a bias and requantizes.
pub struct Supernode<'a> {
    pub geometry: Geometry,
    pub engine: Engine,
    /// For a transposed convolution, how the result of `geometry` becomes the node's.
    pub phases: Option<Phases>,
    pub scaling: Scaling<'a>,
}

/// How sums of products become output codes.
pub struct Scaling<'a> {
    pub input: Coding,
    pub weights: Coding,
    pub output: Range,
    bias: Values<'a, i32>,
    bias_step: f32,
    scales: Option<Values<'a, f32>>,
}

impl Scaling<'_> {
    pub fn product_step(&self) -> f32 {
        self.input.step * self.weights.step
    }

    /// Output steps per product step.
    pub fn multiplier(&self) -> f32 {
        self.product_step() / self.output.step()
    }

    /// For each channel, its scale, and bias minus output minimum in steps of its products.
    pub fn channels(&self) -> impl Iterator<Item = (f32, f32)> + Clone {
        let per_bias = self.bias_step / self.product_step();
        let origin = -self.output.min / self.product_step();
        self.bias.iter().enumerate().map(move |(channel, bias)| {
            let scale = self.scales.and_then(|scales| scales.get(channel)).unwrap_or(1.0);
            (scale, (bias as f32 * per_bias + origin) * scale.recip())
        })
    }
}

/// Where a node keeps its operands. A range takes two inputs, and the weights' follows the data's.
struct Slots {
    range: usize,
    bias: usize,
    bias_range: usize,
    output_range: usize,
}

impl Slots {
    fn of(op: Op) -> Self {
        let [range, bias, bias_range, output_range] = match op {
            Op::SuperFC_8x8p32to8 => [2, 6, 7, 9],
            Op::QuantizedDilatedConv2d_8x8p32to8 | Op::QuantizedGroupedConv2d_8x8p32to8 => {
                [3, 2, 7, 11]
            }
            Op::QuantizedTransposeConv2d_8x8p32to8 => [2, 8, 9, 11],
            _ => [2, 7, 8, 10],
        };
        Self { range, bias, bias_range, output_range }
    }

    fn scales(&self) -> usize {
        self.output_range + 2
    }
}

pub fn supernode<'a>(site: &mut Site<'a>) -> Outcome<Supernode<'a>> {
    let slots = Slots::of(site.op());
    require_constants(site, slots.range)?;
    let asked = output_range(site, slots.output_range)?;
    let scales = channel_scales(site, slots.scales())?;

    let Form { geometry, engine, layout, phases } = form(site, &slots)?;
    let shape = phases.map_or(geometry.output, |phases| phases.output);
    site.set_output(0, shape, 1)?;
    site.set_layout(0, layout);
    let moved = asked.zero_adjusted_keeping([true; 2]);
    let output = if engine == Engine::Tiny { asked } else { moved };
    // The groups are concatenated, which would requantize them.
    require!(output == moved || geometry.groups == 1, R7, "zero is on no code of {asked}");
    site.set_range(1, output)?;
    require_per_channel(site, slots.bias, "biases", shape[3])?;
    if scales.is_some() {
        require_per_channel(site, slots.scales(), "scales", shape[3])?;
        check_scaled(&geometry, engine)?;
    }

    let (input_zero, weight_zero) = match engine {
        Engine::Tiny => (ZeroBy::Reciprocal, ZeroBy::Reciprocal),
        Engine::Depthwise => (ZeroBy::Step, ZeroBy::Reciprocal),
        _ => (ZeroBy::Step, ZeroBy::Step),
    };
    let scaling = Scaling {
        output,
        scales,
        bias: site.ints(slots.bias)?,
        bias_step: site.range(slots.bias_range)?.step_i32(),
        weights: coding(site, slots.range + 2, weight_zero)?,
        input: coding(site, slots.range, input_zero)?,
    };
    check_scaling(&scaling, engine)?;
    Ok(Supernode { geometry, engine, phases, scaling })
}

fn form(site: &mut Site, slots: &Slots) -> Outcome<Form> {
    let (geometry, engine, layout) = match site.op() {
        Op::QuantizedDilatedConv2d_8x8p32to8 => return expanded::dilated(site),
        Op::QuantizedGroupedConv2d_8x8p32to8 => return expanded::grouped(site),
        Op::QuantizedTransposeConv2d_8x8p32to8 => return expanded::transposed(site),
        Op::SuperFC_8x8p32to8 => {
            let [height, width, depth, columns] = site.tensor(WEIGHTS, 1)?;
            let depth = elements([1, height, width, depth]);
            require!(depth >= 32 && depth.is_multiple_of(16), R12, "the rows are {depth} long");
            let engine = Engine::FullyConnected;
            (Geometry::product(site, depth, columns)?, engine, engine.layout())
        }
        Op::DepthwiseSupernode_8x8p32to8 => {
            let geometry = Geometry::depthwise(site)?;
            (geometry, Engine::Depthwise, geometry.depthwise_layout(site)?)
        }
        _ => {
            let geometry = Geometry::dense(site, 6, [1; 2], 1)?;
            let engine = geometry.engine(site.has(slots.scales()))?;
            (geometry, engine, geometry.supernode_layout(site, engine))
        }
    };
    Ok(Form { geometry, engine, layout, phases: None })
}

/// A single scale of 1 counts as none.
fn channel_scales<'a>(site: &Site<'a>, index: usize) -> Outcome<Option<Values<'a, f32>>> {
    if !site.has(index) {
        return Ok(None);
    }
    let scales = site.floats(index)?;
    for (channel, scale) in scales.iter().enumerate() {
        require!(
            (LEAST_SCALE..=1.0).contains(&scale),
            R3,
            "channel {channel} has the scale {scale}"
        );
    }
    Ok((scales.to_array() != Some([1.0])).then_some(scales))
}

/// The shapes for which channel scales go wrong.
fn check_scaled(geometry: &Geometry, engine: Engine) -> Outcome<()> {
    require!(engine != Engine::Tiny, R7, "the weights are 3x3x2x2, with channel scales");
    let (depth, width, stride) = (geometry.output[3], geometry.filter[1], geometry.stride[1]);
    let repeats =
        engine == Engine::Depthwise && depth > 32 && matches!((width, stride), (5, 2) | (7, 1));
    require!(
        !repeats,
        R9,
        "{depth} channels have scales, and the filter is {width} wide at stride {stride}"
    );
    Ok(())
}

fn check_scaling(scaling: &Scaling, engine: Engine) -> Outcome<()> {
    let multiplier = scaling.multiplier();
    require!(multiplier <= LARGEST_MULTIPLIER, R4, "a product step is {multiplier} output steps");
    for (channel, (_, offset)) in scaling.channels().enumerate() {
        require!(
            offset.abs() < LARGEST_OFFSET,
            R5,
            "channel {channel} is offset by {offset} product steps"
        );
    }
    // This engine counts the product steps of the range in 32 bits.
    let span = scaling.output.span() / scaling.product_step();
    require!(
        engine != Engine::Tiny || span < LARGEST_OFFSET,
        R7,
        "the output spans {span} product steps"
    );
    Ok(())
}
