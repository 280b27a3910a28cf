//! The nodes that rank boxes by their scores, and suppress those that overlap a better one.

use super::{box_count, finite, flag, matrix, positive, require_count, require_shape};
use crate::chip::Chip;
use crate::node::elements;
use crate::nodes::{NodeContext, NodeResult};
use crate::range::Range;
use crate::{refuse, require};

/// `Proposal_f` spreads its lists over 144 bytes for each box, but asks for less than that.
const MOST_FLOAT_PROPOSALS: usize = 50_000;
/// `Proposal_q8q16` numbers its boxes in 16 bits.
const MOST_PROPOSALS: usize = 1 << 15;

/// What such a node does.
#[derive(Clone, Copy, Debug)]
pub enum Detection {
    Proposals { ranking: Ranking, stride: f32, corrects_ends: bool, counts: bool },
    QuantizedProposals { ranking: Ranking, strides: [f32; 2], deltas: Range },
    ByClass(ByClass),
    Soft(Soft),
    SingleShot(SingleShot),
}

/// How proposals are chosen among anchors at each position of a feature map.
#[derive(Clone, Copy, Debug)]
pub struct Ranking {
    /// The most boxes before the suppression, and after it.
    pub most: [usize; 2],
    /// The share of their union from which two boxes count as one.
    pub overlap: f32,
    pub least_side: f32,
}

/// The best boxes of each image, with a limit for each class.
#[derive(Clone, Copy, Debug)]
pub struct ByClass {
    pub least_score: u8,
    pub overlap: f32,
    pub most_per_class: usize,
    pub most: usize,
}

/// What an overlap does to the score of the worse box.
#[derive(Clone, Copy, Debug)]
pub enum Decay {
    Hard,
    Linear,
    Gaussian { sigma: f32 },
}

/// The best boxes of one image, where an overlap lowers a score.
#[derive(Clone, Copy, Debug)]
pub struct Soft {
    pub scores: Range,
    /// What a score must exceed at first, and keep as it decays.
    pub least_scores: [f32; 2],
    pub most: usize,
    pub overlap: f32,
    pub decay: Decay,
}

/// How a single-shot detector's predictions relate to its prior boxes.
#[derive(Clone, Copy, Debug)]
pub enum BoxCode {
    Corners,
    CentreAndSize,
    CornersBySize,
}

#[derive(Clone, Copy, Debug)]
pub struct SingleShot {
    pub locations: Range,
    pub scores: Range,
    pub classes: usize,
    pub background: i32,
    pub code: BoxCode,
    /// Whether the predictions are still to be multiplied by variances, which follow the priors.
    pub has_variances: bool,
    pub least_score: f32,
    pub overlap: f32,
    /// The factor by which an overlap above 1/2 tightens with each box that is kept.
    pub tightening: f32,
    /// The most boxes of a class before the suppression, and of all after it.
    pub most: [usize; 2],
}

/// Checks a proposal node's scores in input 0, and its deltas and anchors. Gives the number of boxes.
fn anchored_boxes(
    ctx: &NodeContext,
    [deltas, anchors]: [usize; 2],
    sizes: [usize; 2],
    most: usize,
) -> NodeResult<usize> {
    let ([_, height, width, depth], anchors) = (ctx.shape(0)?, box_count(ctx, anchors, sizes[1])?);
    // Float scores may come with as many for the background before them.
    let depth = if sizes[0] == 4 && depth == 2 * anchors { depth } else { anchors };
    require_shape(ctx, 0, sizes[0], [1, height, width, depth])?;
    require_shape(ctx, deltas, sizes[0], [1, height, width, 4 * anchors])?;
    let count = height * width * anchors;
    require!(count <= most, X8, "there are {count} boxes");
    Ok(count)
}

pub fn proposals(ctx: &mut NodeContext) -> NodeResult<Detection> {
    anchored_boxes(ctx, [1, 3], [4, 4], MOST_FLOAT_PROPOSALS)?;
    require_count(ctx, 2, 4, 3)?;
    let most = [positive(ctx, 6)?, positive(ctx, 5)?];
    require!(most[0] <= 4 * MOST_FLOAT_PROPOSALS, X8, "up to {} boxes are ranked", most[0]);
    ctx.set_output(0, [1, 1, most[1], 5], 4)?;
    ctx.set_output(1, [1, 1, 1, most[1]], 4)?;
    let counts = ctx.output_count() == 3;
    if counts {
        ctx.set_output(2, [1; 4], 4)?;
    }
    let ranking = Ranking { most, overlap: finite(ctx, 7)?, least_side: finite(ctx, 8)? };
    let corrects_ends = ctx.has(9) && flag(ctx, 9)?;
    Ok(Detection::Proposals { ranking, stride: finite(ctx, 4)?, corrects_ends, counts })
}

// The inputs that limit the boxes of the two nodes whose results have a size that follows the data.
pub const PROPOSAL_LIMIT: usize = 15;
pub const SOFT_LIMIT: usize = 4;

/// The limit in an input, and checks that outputs have room for so many results of these sizes.
fn limit(ctx: &NodeContext, index: usize, outputs: &[(usize, usize)]) -> NodeResult<usize> {
    require!(ctx.is_constant(index), X9, "input {index} is not a constant");
    let most = positive(ctx, index)?;
    for &(output, size) in outputs {
        let room = ctx.declared_output(output).capacity();
        require!(
            most.saturating_mul(size) <= room,
            I7,
            "output {output} has no room for {most} results"
        );
    }
    Ok(most)
}

pub fn quantized_proposals(ctx: &mut NodeContext) -> NodeResult<Detection> {
    let kept = limit(ctx, PROPOSAL_LIMIT, &[(0, 1), (3, 8), (6, 4)])?;
    let count = anchored_boxes(ctx, [3, 6], [1, 2], MOST_PROPOSALS)?;
    require_count(ctx, 9, 2, 2)?;
    ctx.set_range(4, Range::new(0.0, 8191.875))?;
    ctx.set_range(1, ctx.range(1)?)?;
    let ranked = usize::try_from(ctx.int(14)?).ok().filter(|&most| most > 0).unwrap_or(count);
    require!(ranked <= 8 * MOST_PROPOSALS, X8, "up to {ranked} boxes are ranked");
    let ranking =
        Ranking { most: [ranked, kept], overlap: finite(ctx, 16)?, least_side: finite(ctx, 17)? };
    let strides = [finite(ctx, 12)?, finite(ctx, 13)?];
    Ok(Detection::QuantizedProposals { ranking, strides, deltas: ctx.range(4)? })
}

pub fn suppress_softly(ctx: &mut NodeContext) -> NodeResult<Detection> {
    let most = limit(ctx, SOFT_LIMIT, &[(0, 1), (1, 8), (2, 4), (3, 4)])?;
    let [boxes, classes] = matrix(ctx, 0, 1)?;
    require_shape(ctx, 1, 2, [1, 1, boxes, 4 * classes])?;
    require_shape(ctx, 2, 4, [1, 1, 1, boxes])?;
    let scores = ctx.range(9)?;
    require!(
        scores.min <= 0.0 && scores.step().is_normal(),
        I18,
        "the scores have the range {scores}"
    );
    ctx.set_range(4, scores)?;
    ctx.set_range(6, ctx.range(11)?)?;
    let decay = match ctx.int(5)? {
        1 => Decay::Linear,
        2 => Decay::Gaussian { sigma: ctx.float(7)? },
        _ => Decay::Hard,
    };
    require!(
        !matches!(decay, Decay::Gaussian { sigma } if sigma <= 0.0),
        I18,
        "sigma is not above 0"
    );
    let least_scores = [finite(ctx, 3)?, finite(ctx, 8)?];
    Ok(Detection::Soft(Soft { scores, least_scores, most, overlap: finite(ctx, 6)?, decay }))
}

/// For the nodes that keep the declared shapes of their outputs. Each is an index and its elements
/// for one result, with their bytes.
fn keep_declared(
    ctx: &mut NodeContext,
    results: usize,
    outputs: &[(usize, usize, usize)],
) -> NodeResult<()> {
    for &(index, each, size) in outputs {
        let (declared, count) = (ctx.declared_output(index), results.saturating_mul(each));
        let is_exact = elements(declared.max_sizes) == count && declared.element_size == size;
        require!(
            is_exact,
            X11,
            "output {index} is declared as {declared}, but has {count} elements of {size} bytes"
        );
        ctx.set_output(index, declared.max_sizes, size)?;
    }
    Ok(())
}

/// For the nodes that plan from the declared shape of an input, and from the values of others.
fn require_planned(ctx: &NodeContext, shapes: &[usize], values: &[usize]) -> NodeResult<()> {
    for &index in values {
        require!(ctx.is_constant(index), X11, "input {index} is not a constant");
    }
    for &index in shapes {
        let (shape, declared) = (ctx.shape(index)?, ctx.declared(index)?);
        require!(
            shape == declared,
            X11,
            "input {index} is {shape:?}, but was declared as {declared:?}"
        );
    }
    Ok(())
}

pub fn suppress_by_class(ctx: &mut NodeContext) -> NodeResult<Detection> {
    require_planned(ctx, &[0, 1], &[6])?;
    let [batches, _, boxes, classes] = ctx.shape(1)?;
    require_shape(ctx, 0, 4, [batches, 1, boxes, 4])?;
    require_shape(ctx, 1, 1, [batches, 1, boxes, classes])?;
    let (most_per_class, most) = (positive(ctx, 6)?, positive(ctx, 7)?);
    let fits = classes < 1 << 16 && most_per_class.saturating_mul(classes) <= 1 << 24;
    require!(fits, X8, "there are {classes} classes of up to {most_per_class} boxes");
    keep_declared(ctx, batches.saturating_mul(most), &[(0, 4, 4), (1, 1, 1), (4, 1, 4)])?;
    let (scores, threshold) = (ctx.range(2)?, ctx.float(4)?);
    ctx.set_range(2, scores)?;
    let code = threshold * 255.0 / scores.span();
    let is_sound = scores.min == 0.0 && (0.0..256.0).contains(&code);
    require!(is_sound, X12, "the least score is {threshold}, in the range {scores}");
    // V65 and V66 never take a score of 0.
    let least_score = (code as u8).max(u8::from(threshold > 0.0 || ctx.build().chip != Chip::V60));
    Ok(Detection::ByClass(ByClass { least_score, overlap: finite(ctx, 5)?, most_per_class, most }))
}

pub fn single_shot(ctx: &mut NodeContext) -> NodeResult<Detection> {
    require_planned(ctx, &[0], &[13, 15])?;
    let (priors, classes) = (ctx.shape(0)?[3].div_ceil(4), positive(ctx, 6)?);
    // It shares the classes out among its threads, and never ends if a share is empty.
    let threads = if ctx.build().chip == Chip::V66 { 4 } else { 2 };
    require!(classes >= threads, X13, "there are {classes} classes for {threads} threads");
    require!(flag(ctx, 7)?, X13, "each class has its own locations");
    require_shape(ctx, 0, 1, [1, 1, 1, 4 * priors])?;
    require_count(ctx, 3, 1, priors.saturating_mul(classes))?;
    let has_variances = !flag(ctx, 15)?;
    let values = elements(ctx.tensor(13, 4)?);
    require!(
        values >= priors * if has_variances { 8 } else { 4 },
        X1,
        "input 13 has only {values} values"
    );
    let most = [positive(ctx, 10)?, positive(ctx, 14)?];
    let fits = priors.max(most[0]).max(most[1]).saturating_mul(classes) <= 1 << 24;
    require!(fits, X8, "there are {classes} classes of {priors} boxes, with the limits {most:?}");
    let batches = ctx.declared_output(1).max_sizes[0];
    require!(batches == 1, X13, "output 1 has {batches} batches");
    let results = [(0, 1, 4), (1, 1, 4), (2, 1, 1), (5, 1, 4), (6, 1, 4), (7, 1, 4), (8, 1, 4)];
    keep_declared(ctx, most[1], &results)?;
    let scores = ctx.range(4)?;
    ctx.set_range(3, scores)?;
    let code = match ctx.int(12)? {
        0 => BoxCode::Corners,
        1 => BoxCode::CentreAndSize,
        2 => BoxCode::CornersBySize,
        other => refuse!(I18, "the code type is {other}, not 0 to 2"),
    };
    Ok(Detection::SingleShot(SingleShot {
        locations: ctx.range(1)?,
        scores,
        classes,
        background: ctx.int(8)?,
        code,
        has_variances,
        least_score: finite(ctx, 16)?,
        overlap: finite(ctx, 9)?,
        tightening: finite(ctx, 11)?,
        most,
    }))
}
