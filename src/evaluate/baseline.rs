//! What a model is held against, and which of its inputs and outputs are the model's.

use anyhow::{Context, Result, ensure};

use crate::data::{Opened, names};
use crate::{Model, Port};

pub(super) struct Baseline {
    pub opened: Opened,
    /// Whether it computes something else than the model.
    pub is_other_model: bool,
    /// For each of its inputs, the model's.
    pub inputs: Vec<usize>,
    /// For each output of the model, its own.
    pub outputs: Vec<usize>,
}

impl Baseline {
    /// Without an `other`, it is `model` itself, whose open axes must have their sizes.
    pub fn new(model: &Model, other: Option<&Model>) -> Result<Self> {
        let mut own = other.unwrap_or(model).clone();
        if let Some(signature) =
            model.signature().filter(|name| own.signatures().iter().any(|it| it == name))
        {
            own = own.with_signature(signature)?;
        }
        let inputs = pair_ports(own.inputs(), model.inputs()).context("its inputs")?;
        let shape = |(port, &partner): (&Port, &usize)| {
            let sized = if port.open_axes().is_empty() { port } else { &model.inputs()[partner] };
            sized.ty().shape().to_vec()
        };
        let shapes = Vec::from_iter(own.inputs().iter().zip(&inputs).map(shape));
        let own = own.with_input_shapes(&Vec::from_iter(shapes.iter().map(Vec::as_slice)))?;
        let outputs = pair_ports(model.outputs(), own.outputs()).context("its outputs")?;
        for (output, (port, &partner)) in model.outputs().iter().zip(&outputs).enumerate() {
            let partner = &own.outputs()[partner];
            ensure!(
                sizes(port) == sizes(partner),
                "the model's output {output} ({}) has the shape {:?}, but the baseline's has {:?}",
                names(port),
                port.ty().shape(),
                partner.ty().shape()
            );
        }
        let is_other_model = !computes_the_same(model, &own);
        Ok(Self {
            opened: Opened { model: own, has_shapes: true },
            is_other_model,
            inputs,
            outputs,
        })
    }
}

/// Its shape, without the axes that change nothing.
fn sizes(port: &Port) -> Vec<usize> {
    port.ty().shape().iter().copied().filter(|&size| size != 1).collect()
}

/// For each of `ports`, its place among `others`. Converters order them freely, so names decide, or
/// else shapes, and only then places.
fn pair_ports(ports: &[Port], others: &[Port]) -> Result<Vec<usize>> {
    ensure!(
        ports.len() == others.len(),
        "one model has {} and the other {}",
        ports.len(),
        others.len()
    );
    let by = |is_partner: &dyn Fn(&Port, &Port) -> bool| {
        let mut free = Vec::from_iter(0..others.len());
        let partner = |port| {
            let place = free.iter().position(|&other| is_partner(port, &others[other]))?;
            Some(free.remove(place))
        };
        ports.iter().map(partner).collect::<Option<Vec<_>>>()
    };
    let fits = |a: &Port, b: &Port| sizes(a) == sizes(b);
    let places = by(&|a, b| a.signature_name().is_some_and(|it| b.signature_name() == Some(it)))
        .or_else(|| by(&|a, b| a.name() == b.name() && fits(a, b)))
        .or_else(|| by(&fits));
    Ok(places.unwrap_or_else(|| (0..ports.len()).collect()))
}

fn computes_the_same(a: &Model, b: &Model) -> bool {
    let [own, other] = [a, b].map(|it| it.0.operands.0.iter().map(|it| (&it.ty, &it.data)));
    a.0.primitives == b.0.primitives && own.eq(other)
}
