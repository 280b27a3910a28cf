//! A model's inputs and outputs as users name them, and the sizes that they may still choose.

use anyhow::{Context, Result, anyhow, ensure};

use super::input::Wanted;
use crate::{Model, Port, Tensor};

/// A model whose open axes may still lack their sizes.
#[derive(Clone)]
pub struct Opened {
    /// With its signature chosen.
    pub model: Model,
    /// Whether `--shape` has set them.
    pub has_shapes: bool,
}

impl Opened {
    /// What a file for this input must fit.
    pub fn wanted(&self, input: usize) -> Wanted<'_> {
        let port = &self.model.inputs()[input];
        let open_axes = if self.has_shapes { &[] } else { port.open_axes() };
        Wanted { port, open_axes, model: &self.model, input }
    }

    /// Which input a message is about.
    pub fn describe_input(&self, input: usize) -> String {
        format!("for input {input} ({})", names(&self.model.inputs()[input]))
    }

    /// With its open axes as `inputs` have them.
    pub fn sized_for(&self, inputs: &[Tensor]) -> Result<Self> {
        let shapes = Vec::from_iter(inputs.iter().map(|tensor| tensor.ty().shape()));
        Ok(Self { model: self.model.with_input_shapes(&shapes)?, has_shapes: true })
    }

    /// The model, where no input file will set its open axes.
    pub fn at_present_sizes(self) -> Result<Model> {
        let Self { model, has_shapes } = self;
        if let Err(error) = model.check_bound() {
            return Err(match model.inputs() {
                [] => error.into(),
                ports => anyhow!("{error}\ngive --shape once for each input:{}", list(ports)),
            });
        }
        for (index, port) in model.inputs().iter().enumerate() {
            // A batch of 1 is what anybody expects.
            let (shape, open) = (port.ty().shape(), port.open_axes());
            if !has_shapes && !open.is_empty() && (open != [0] || shape.len() == 1) {
                log::warn!(
                    "input {index} is taken as {shape:?}, which has only placeholders on axes {open:?}; --shape sets them"
                );
            }
        }
        Ok(model)
    }
}

/// One of `values` for each input. Those without a name go to the remaining inputs, in order.
pub fn in_input_order<T>(
    model: &Model,
    flag: &'static str,
    noun: &str,
    values: Vec<(Option<&str>, T)>,
) -> Result<Vec<T>> {
    let (ports, given) = (model.inputs(), values.len());
    ensure!(
        given == ports.len(),
        "{flag} names {given} {noun}, but the model takes {}:{}",
        ports.len(),
        list(ports)
    );
    let (mut named, mut unnamed) = (Vec::from_iter(ports.iter().map(|_| None)), Vec::new());
    for (name, value) in values {
        let Some(name) = name else {
            unnamed.push(value);
            continue;
        };
        let index = model.input_index(name).context(flag)?;
        ensure!(named[index].replace(value).is_none(), "{flag} names input {index} twice");
    }
    let mut unnamed = unnamed.into_iter();
    Ok(named.into_iter().filter_map(|value| value.or_else(|| unnamed.next())).collect())
}

/// Which of the `stored` arrays or folders has an input's name, or else its place.
pub(super) fn member_for_input<'a>(
    model: &Model,
    input: usize,
    stored: &'a [String],
) -> Result<&'a String> {
    let stem = |member: &'a String| member.strip_suffix(".npy").unwrap_or(member);
    let by_name = |member: &&'a String| model.input_index(stem(member)).is_ok_and(|at| at == input);
    // `numpy.savez` gives such names to arrays that have none.
    let places = [format!("arr_{input}"), input.to_string()];
    let by_place = |member: &&'a String| places.iter().any(|place| place == stem(member));
    let only = stored.first().filter(|_| stored.len() == 1 && model.inputs().len() == 1);
    stored.iter().find(by_name).or(stored.iter().find(by_place)).or(only).with_context(|| {
        format!(
            "nothing in it is named for input {input} ({}); it holds {:?}",
            names(&model.inputs()[input]),
            Vec::from_iter(stored.iter().take(20).map(stem))
        )
    })
}

/// What the signature calls an input or output, and its tensor's name if that is another.
pub fn names(port: &Port) -> String {
    match port.signature_name() {
        Some(name) if name != port.name() => format!("{name:?}, tensor {:?}", port.name()),
        _ => format!("{:?}", port.name()),
    }
}

/// A line for each port.
fn list(ports: &[Port]) -> String {
    ports.iter().map(|port| format!("\n{}: {}", names(port), port.ty())).collect()
}
