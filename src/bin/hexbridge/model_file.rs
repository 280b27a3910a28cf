//! The arguments that say which model a subcommand works on: a file, a signature and input shapes.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use hexbridge::{Model, Port};

use crate::terminal;

#[derive(Args)]
pub struct ModelFile {
    /// A .tflite file
    model: PathBuf,
    /// The file's entry point to use [default: that of its first subgraph]
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,
    /// The shape of an input with open axes, such as 1x256x256x3; once for each input, in order or by name
    #[arg(long = "shape", value_name = "[NAME=]SHAPE")]
    shapes: Vec<Shape>,
}

#[derive(Clone)]
struct Shape {
    input: Option<String>,
    sizes: Vec<usize>,
}

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (input, sizes) = match text.rsplit_once('=') {
            Some((input, sizes)) => (Some(input.to_owned()), sizes),
            None => (None, text),
        };
        let sizes = match sizes {
            "" | "scalar" => Ok(Vec::new()),
            _ => sizes.split(['x', ',']).map(|size| size.trim().parse()).collect(),
        };
        let expected = "expected sizes such as 1x256x256x3, or the word scalar";
        Ok(Self { input, sizes: sizes.map_err(|_| expected)? })
    }
}

/// A model whose open axes may still lack their sizes.
pub struct Opened {
    pub model: Model,
    /// Whether `--shape` has set them.
    pub has_shapes: bool,
}

impl ModelFile {
    pub fn path(&self) -> &Path {
        &self.model
    }

    /// Maps the file, which starts sooner than reading it and lets the system drop its pages.
    pub fn open(&self) -> Result<Opened> {
        // SAFETY: the command never writes a model, and its manual tells users not to while it runs.
        let model = self.choose_signature(unsafe { Model::map(&self.model) }?)?;
        if self.shapes.is_empty() {
            return Ok(Opened { model, has_shapes: false });
        }
        let shapes = self.shapes.iter().map(|shape| (shape.input.as_deref(), &shape.sizes[..]));
        let shapes = in_input_order(&model, "--shape", "shapes", shapes.collect())?;
        Ok(Opened { model: model.with_input_shapes(&shapes)?, has_shapes: true })
    }

    fn choose_signature(&self, model: Model) -> Result<Model> {
        let name = match (&self.signature, model.signature()) {
            (Some(name), _) => name,
            (None, Some(first)) if model.signatures().len() > 1 => {
                let all = model.signatures();
                terminal::note(format_args!(
                    "the file has the signatures {all:?}; this is {first:?}, and --signature chooses another"
                ));
                first
            }
            (None, _) => return Ok(model),
        };
        Ok(model.with_signature(name)?)
    }
}

impl Opened {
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
                terminal::note(format_args!(
                    "input {index} is taken as {shape:?}, which has only placeholders on axes {open:?}; --shape sets them"
                ));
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
