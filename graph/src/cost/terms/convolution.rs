//! What prepare makes of the nodes that convolve, add a bias and requantize.

use super::layout::{d32_pad, flat_pad, from_d32, to_d32};
use super::movement::{batch_move, depth_to_space_work};
use super::supernode::Layer;
use super::{Execution, Site};
use crate::cost::work::{Sizes, Work, ceil};
use crate::nodes::conv::{ConvMethod, Inferred, Phases, prepare_pads, shapes_of_supernode};
use crate::nodes::parameters::Form;
use crate::nodes::{FULL_MARGIN, Layout, NodeResult, Stop};

/// The steps that a node expands into, with the conversions between them.
struct Expansion {
    reads_d32: bool,
    steps: Vec<Work>,
    /// The last step's result.
    tensor: Sizes,
    is_d32: bool,
}

impl Expansion {
    fn new(site: &Site) -> NodeResult<Self> {
        let is_d32 = site.has_d32_input();
        Ok(Self { reads_d32: is_d32, steps: Vec::new(), tensor: site.input(0)?, is_d32 })
    }

    /// Adds a step that reads and gives the d32 layout, or not, as `d32` says.
    fn add(&mut self, work: Work, result: Sizes, d32: [bool; 2]) {
        if self.steps.is_empty() {
            self.reads_d32 = d32[0];
        } else if self.is_d32 != d32[0] {
            self.steps.push(if d32[0] { to_d32(self.tensor) } else { from_d32(self.tensor) });
        }
        self.steps.push(work);
        (self.tensor, self.is_d32) = (result, d32[1]);
    }

    /// Adds a pad node for the padding of `layer`, and gives the layer that is left.
    fn pad(&mut self, layer: Layer, in_d32: bool) -> Layer {
        let Layer { x, before, after, .. } = layer;
        let [height, width] = [x.height + before[0] + after[0], x.width + before[1] + after[1]];
        let padded = Sizes { height, width, margin: FULL_MARGIN as f64, ..x };
        let pads = [[0.0; 2], [before[0], after[0]], [before[1], after[1]], [0.0; 2]];
        let work = if in_d32 { d32_pad(x, pads) } else { flat_pad(x, pads, 1.0) };
        self.add(work, padded, [in_d32; 2]);
        Layer { x: padded, before: [0.0; 2], after: [0.0; 2], ..layer }
    }

    fn convolve(&mut self, site: &Site, mut layer: Layer, method: ConvMethod) {
        let reads_d32 = method.is_general_or_signed() || method == ConvMethod::Depthwise;
        let is_padded = layer.before != [0.0; 2] || layer.after != [0.0; 2];
        let filter = layer.filter.map(|size| size as usize);
        if reads_d32 && is_padded && prepare_pads(filter, site.ctx.padding()) {
            layer = self.pad(layer, true);
        }
        let work = layer.work(method, site.ctx.build().chip);
        self.add(work, layer.y, [reads_d32, method.layout() != Layout::Flat]);
    }

    fn finish(mut self) -> NodeResult<Execution> {
        let own = self.steps.pop().ok_or(Stop::Unknown)?;
        Ok(Execution { d32_inputs: 0..usize::from(self.reads_d32), added: self.steps, own })
    }
}

pub fn fused(site: &mut Site, form: Form) -> NodeResult<Execution> {
    let (Inferred { geometry, method, phases, layout }, has_scales) =
        shapes_of_supernode(site.ctx, form)?;
    let float = |pair: [usize; 2]| pair.map(|size| size as f64);
    let layer = Layer {
        x: Sizes::new(geometry.input, site.ctx.layout(0)),
        y: Sizes::new(geometry.output, if form == Form::Depthwise { layout } else { Layout::Flat }),
        filter: float(geometry.filter),
        stride: float(geometry.stride),
        before: float(geometry.before),
        after: float(geometry.after),
        has_scales,
        threads: site.threads(),
    };
    let mut expansion = Expansion::new(site)?;
    match (form, phases) {
        (_, Some(phases)) => transposed(site, &mut expansion, layer, method, phases),
        (Form::Dilated, _) => {
            dilated(site, &mut expansion, layer, method, float(geometry.dilation))
        }
        (Form::Grouped, _) => return Err(Stop::Unknown),
        (Form::Dense | Form::Depthwise | Form::FullyConnected | Form::Transposed, _) => {
            expansion.convolve(site, layer, method);
        }
    }
    expansion.finish()
}

/// Each phase of the input becomes a batch.
fn dilated(site: &Site, expansion: &mut Expansion, layer: Layer, method: ConvMethod, by: [f64; 2]) {
    let apart = |whole: Sizes| Sizes {
        batches: whole.batches * by[0] * by[1],
        height: ceil(whole.height, by[0]),
        width: ceil(whole.width, by[1]),
        margin: FULL_MARGIN as f64,
        ..whole
    };
    let shrunk = |pads: [f64; 2]| [ceil(pads[0], by[0]), ceil(pads[1], by[1])];
    let (before, after) = (shrunk(layer.before), shrunk(layer.after));
    let phases = Layer { x: apart(layer.x), y: apart(layer.y), before, after, ..layer };
    let in_d32 = expansion.is_d32 && by[1] <= 4.0;
    let work = batch_move(site, [layer.x, phases.x], by, 1.0, true, in_d32);
    expansion.add(work, phases.x, [in_d32; 2]);
    expansion.convolve(site, phases, method);
    let work = batch_move(site, [layer.y, phases.y], by, 1.0, false, site.is_d32);
    expansion.add(work, layer.y, [site.is_d32; 2]);
}

/// One convolution gives a set of channels for each position within a stride.
fn transposed(
    site: &Site,
    expansion: &mut Expansion,
    layer: Layer,
    method: ConvMethod,
    phases: Phases,
) {
    let block = phases.stride.map(|size| size as f64);
    let mut layer =
        if layer.filter == [1.0; 2] { layer } else { expansion.pad(layer, expansion.is_d32) };
    if block == [1.0; 2] {
        return expansion.convolve(site, Layer { y: site.output, ..layer }, method);
    }
    if site.is_d32 {
        layer.y.depth = 32.0 * site.output.slices() * block[0] * block[1];
    }
    expansion.convolve(site, layer, method);
    let work = depth_to_space_work(site, layer.y, block, 1.0);
    expansion.add(work, site.output, [site.is_d32; 2]);
}
